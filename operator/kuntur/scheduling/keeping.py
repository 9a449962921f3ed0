"""Keeping promises: starting their tasks, signalling their victims, and undoing those that have lapsed."""

from kuntur.scheduling.ads import next_minute
from kuntur.scheduling.holdings import Promise
from kuntur.scheduling.justice import Taker
from kuntur.scheduling.machine import Machine
from kuntur.scheduling.placement import best_machine, usable
from kuntur.scheduling.pool import Pool
from kuntur.scheduling.promises import awaited_by, coming_free, kept_for, room_expected
from kuntur.scheduling.resources import total


def check_promises(pool: Pool, now: float) -> list[Machine]:
    """Look at the machines on which something changed, and at all once a minute. Returns those."""
    promises = pool.promises
    due = dict.fromkeys(promises.signals.pop_due(now))
    due.update((each.machine, None) for job in pool.touched for each in job.promises)
    if promises.checked != (stamp := (pool.machines_version, next_minute(now))):
        promises.checked = stamp
        due.update((each.machine, None) for each in promises.all())
    due |= pool.machines.unsettled
    for machine in due:
        for promise in machine.promises[::-1]:
            if not _stands(pool, promise, now):
                promises.drop(promise, now)
        promises.update(machine, now)
        if machine.node is None:
            pool.machines.review_now(machine)
    pool.machines.unsettled = {}
    return list(due)


def start_in_freed_room(pool: Pool, machines: list[Machine], now: float, *, reserved: bool) -> None:
    for machine in machines:
        for promise in list(machine.promises):
            if (promise.reason is None) == reserved and _has_room(promise) and _is_matched(pool, promise):
                pool.promises.keep(promise, machine, now)


def start_elsewhere(pool: Pool, now: float) -> bool:
    """A task with a promise has had its turn, so it takes free room before those that wait.

    True if any did, which may have freed the room that was kept for it.
    """
    room, started = pool.machines.room, False
    for promise in sorted(pool.promises.all(), key=lambda each: each.serial) if room.offered else ():
        job = promise.job
        if job and room.offered and (match := pool.match(job)):
            offered = usable(pool, job, match.machines & room.offered, now)
            if machine := best_machine(pool, job, match, offered):
                pool.promises.keep(promise, machine, now)
                started = True
    return started


def signal_victims(pool: Pool, machines: list[Machine], now: float) -> None:
    """One task's victims are signalled together, when the last of their retirements ends."""
    promises, due = pool.promises, []
    for promise in (each for machine in dict.fromkeys(machines) for each in machine.promises):
        if all(victim.stopping for victim in promise.victims):
            continue
        if now < promise.signal_at:
            promises.signals.set_at_latest(promise.machine, promise.signal_at)
        else:
            due.append(promise)
    lapsed = next((each for each in reversed(due) if not _stands(pool, each, now)), None)
    if lapsed:
        promises.drop(lapsed, now)
    # That, or room that has just been offered, may make other victims needless. The next cycle will see.
    unsure = lapsed or pool.machines.room.offered
    for promise in due:
        if unsure or not _is_matched(pool, promise):
            promises.signals.set(promise.machine, now)
        elif promise.reason:
            promise.signal_at, promise.signalled = now, True
            for victim in promise.victims:
                pool.stop(victim, promise.reason)
            promise.machine.promises.sort(key=lambda each: not each.signalled)
            promises.update(promise.machine, now)


def _is_matched(pool: Pool, promise: Promise) -> bool:
    """False while its job's match is put off to a later cycle."""
    return bool(promise.job and pool.match(promise.job))


def _has_room(promise: Promise) -> bool:
    """Those whose victims have gone start in order. One whose victims remain takes nobody else's room."""
    promises = promise.machine.promises
    others = (
        [each for each in promises if each is not promise]
        if promise.victims
        else promises[: promises.index(promise)]
    )
    return promise.machine.free.less(total(map(kept_for, others))).covers(promise.requests)


def _stands(pool: Pool, promise: Promise, now: float) -> bool:
    job, machine = promise.job, promise.machine
    assert job is not None
    if (
        job.vacancies < 0
        or not job.may_start
        or (job.requests, job.licences) != (promise.requests, promise.licences)
    ):
        return False
    match, bit = pool.match(job), 1 << machine.slot
    if match is None:
        return True
    if not usable(pool, job, match.machines & pool.machines.open & bit, now):
        return False
    promise.rank = match.rank_by(machine)
    if promise.reason is None:
        return not _over_limit(promise) and room_expected(machine, promise.requests) is not None
    if not coming_free(machine).covers(total(each.requests for each in machine.promises)):
        return False
    # Once its victims have been signalled the harm is done, and the room is the task's.
    if promise.signalled:
        return True
    waiting = [victim for victim in awaited_by(promise) if not victim.stopping]
    if not waiting or _has_room(promise):
        return True
    return not _over_limit(promise) and Taker(pool, job, promise.reason, now).may_evict(
        waiting, promise.rank, gain=0
    )


def _over_limit(promise: Promise) -> bool:
    return any(limit.taken > limit.most for limit, _ in promise.takes)
