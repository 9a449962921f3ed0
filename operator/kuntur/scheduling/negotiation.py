"""The negotiation cycle. Its cost goes by what changed since the last one."""

import math
from dataclasses import dataclass
from itertools import takewhile

from kuntur.scheduling import evictions
from kuntur.scheduling.job import Attempt, Job
from kuntur.scheduling.machine import Machine
from kuntur.scheduling.machineset import without
from kuntur.scheduling.pool import Pool
from kuntur.scheduling.sharing import ruled_out, share_room
from kuntur.scheduling.waiting import own_wait, wait_for_room

_SECONDS_PER_JOB = 0.0005


@dataclass(frozen=True, slots=True)
class Decisions:
    starts: list[Attempt]
    """Already booked. Unbook one that cannot be carried out."""
    stops: list[Attempt]
    """Each says why in `stopping`, and keeps its room until it has ended."""
    changed: list[Job]
    """Jobs whose counts, phase or `wait` may be different."""
    machines: list[Machine]
    """Those that have opened or closed, or whose reason is different."""
    next_cycle: float
    """When the next cycle is due if nothing happens first."""


def negotiate(pool: Pool, now: float) -> Decisions:
    stops, machines = evictions.review(pool, now)
    pool.matchmaker.refresh(now)
    _wake_jobs(pool, now)
    _queue_jobs(pool)
    _offer_room(pool, now)
    pool.submitters.line_up(now)
    starts = share_room(pool, now)
    _queue_jobs(pool)
    changed = _explain_waits(pool, now)
    return Decisions(starts, stops, changed, machines, _next_cycle(pool, now))


def _wake_jobs(pool: Pool, now: float) -> None:
    for job in pool.wake_ups.pop_due(now):
        if job.paused_until is not None and job.paused_until <= now:
            job.paused_until = None
        for name, _ in list(takewhile(lambda avoided: avoided[1] <= now, job.avoided.items())):
            del job.avoided[name]
        pool.plan_wake_up(job)
        pool.touch(job, fresh=True)


def _queue_jobs(pool: Pool) -> None:
    for job in pool.touched:
        wants_room = job.wants_room
        if wants_room and job.turn is None:
            pool.touch(job, fresh=True)
        pool.submitters.requeue(job, wants_room=wants_room)


def _offer_room(pool: Pool, now: float) -> None:
    """Machines that gained room are on offer already. Add those that were free, but of no use until now."""
    room = pool.machines.room
    for ceiling in pool.submitters.moved_ceilings:
        if ceiling.allocated < ceiling.settled and ceiling.binds_at(ceiling.settled):
            room.offer()
    for job, fresh in pool.touched.items():
        if room.offered == room.machines:
            break
        if fresh and job.turn is not None and (match := pool.matchmaker.match(job)):
            unoffered = without(match.machines & room.machines, room.offered | ruled_out(pool, job, now))
            if unoffered and room.tightest(unoffered, job.requests):
                room.offer(unoffered)


def _explain_waits(pool: Pool, now: float) -> list[Job]:
    touched, pool.touched = pool.touched, {}
    changed = []
    for job in dict.fromkeys((*touched, *_affected_jobs(pool, now))):
        if job.turn is None:
            wait = own_wait(job)
        elif match := pool.matchmaker.match(job):
            wait = wait_for_room(pool, job, match, now)
        else:
            pool.touch(job, fresh=True)
            wait = job.wait
        if wait != job.wait or job in touched:
            job.wait = wait
            changed.append(job)
    return changed


def _affected_jobs(pool: Pool, now: float) -> list[Job]:
    """Jobs that did not change themselves, but may now wait for another reason."""
    affected: list[Job] = []
    for ceiling in pool.submitters.moved_ceilings:
        if ceiling.allocated != ceiling.settled and ceiling.binds_at(max(ceiling.allocated, ceiling.settled)):
            affected += ceiling.jobs
        ceiling.settled = ceiling.allocated
    pool.submitters.moved_ceilings.clear()
    if _all_explained_again(pool) <= now:
        pool.explained = pool.machines_version, now
        return list(pool.jobs)
    return affected


def _all_explained_again(pool: Pool) -> float:
    """A change to a machine may change any job's reason, but is not worth a pass over them each time."""
    version, at = pool.explained
    return at + len(pool.jobs) * _SECONDS_PER_JOB if version != pool.machines_version and pool.jobs else math.inf


def _next_cycle(pool: Pool, now: float) -> float:
    if pool.touched:
        return now
    return min(
        pool.overruns.earliest(),
        pool.wake_ups.earliest(),
        pool.machines.reviews.earliest(),
        pool.matchmaker.next_tick(),
        _all_explained_again(pool),
    )
