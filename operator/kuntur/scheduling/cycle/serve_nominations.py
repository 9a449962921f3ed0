"""Serving nominations: starting their tasks, signalling their victims, and dropping lapsed ones."""

from operator import attrgetter

from kuntur.scheduling.cycle.misfits import Misfits
from kuntur.scheduling.cycle.preemption_policy import Preemptor
from kuntur.scheduling.cycle.rebook_gangs import spare_victims
from kuntur.scheduling.cycle.reserve import is_in_time
from kuntur.scheduling.cycle.serve_gangs import (
    machines_still_suit,
    start_gangs_elsewhere,
    start_nominated_gang,
)
from kuntur.scheduling.fairshare.holdings import Holdings
from kuntur.scheduling.machines.ads import next_minute
from kuntur.scheduling.model.allocation import Attempt, GangNomination, Nomination, StopReason
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.occupancy import Occupancy
from kuntur.scheduling.pool.pool import Pool

_is_stopping = attrgetter("stopping")


def check_nominations(pool: Pool, now: float) -> list[Machine]:
    """Drop the nominations that are no longer valid, and return the machines that were checked.

    A machine is checked when something on it has changed. Every nominated machine is checked once a minute.
    """
    nominations, changes = pool.nominations, pool.changes
    due = dict.fromkeys(nominations.signals.pop_due(now))
    if pool.machines.nominated:
        due.update((each.machine, None) for job in changes.jobs for each in nominations.of(job))
        due.update((each.machine, None) for each in nominations.held_up)
    stamp = changes.version, next_minute(now)
    nominations.limits.review(now, everything=pool.passes.nominations_checked != stamp)
    if pool.passes.nominations_checked != stamp:
        pool.passes.nominations_checked, changes.gaps = stamp, -1
        due.update((each.machine, None) for each in nominations.all())
    due |= changes.unsettled
    if not due:
        return []
    review, known = _Review(pool, now), list(filter(pool.machines.has, due))
    reserved: dict[GangNomination, None] = {}
    for machine in known:
        for nomination in pool.allocations.on(machine).nominations[::-1]:
            gang = nomination.gang
            if gang and gang.reason is None:
                reserved[gang] = None
            elif (gang is None or gang in nominations.gangs) and not review.stands(nomination):
                review.drop(nomination)
        nominations.update(machine, now)
        if machine.node is None:
            pool.machines.review_now(machine)
    for gang in reserved:
        if not review.gang_stands(gang):
            review.drop(gang.members[0])
    nominations.time_gangs(now)
    changes.unsettled = {}
    return known


def start_in_freed_room(pool: Pool, machines: list[Machine], now: float, *, reserved: bool) -> None:
    """Start the nominated tasks that now fit: the reservations if `reserved`, or else the others."""
    if not machines:
        return
    gangs: dict[GangNomination, None] = {}
    for occupancy in map(pool.allocations.on, machines):
        for each in list(occupancy.nominations):
            if each.gang:
                gangs[each.gang] = None
                continue
            if (each.reason is None) == reserved and occupancy.has_room_for(each) and _may_start(pool, each):
                # Since the last check, another task may have left the emptiest domain or taken a claim.
                may_lapse = each.neighbours or (each.job and each.job.exclusive)
                if may_lapse and not pool.matchmaker.usable_for(each, 1 << each.machine.slot, now):
                    pool.nominations.drop(each, now)
                else:
                    pool.start_nominated(each, occupancy.machine, now)
    for gang in gangs:
        if (gang.reason is None) == reserved:
            start_nominated_gang(pool, gang, now)


def start_elsewhere(pool: Pool, now: float) -> bool:
    """Start nominated tasks in any free room, and return whether one started.

    A nominated task has already had its turn, so it goes before the waiting tasks. Its start may release the
    room that was set aside for it.
    """
    room = pool.machines.room
    started = bool(pool.nominations.gangs and room.offered) and start_gangs_elsewhere(pool, now)
    if not (pool.nominations.by_size and room.offered):
        return started
    fitting = [
        each
        for size, nominations in pool.nominations.by_size.items()
        if room.tightest(room.offered, size)
        for each in nominations
    ]
    too_large, misfits = set(), Misfits(pool)
    for nomination in sorted(fitting, key=lambda each: each.serial):
        job = nomination.job
        if nomination.requests in too_large or not _may_start(pool, nomination):
            continue
        if job and room.offered and (match := pool.matchmaker.match(job)):
            offered = pool.matchmaker.usable_for(nomination, match.machines & room.offered, now)
            if machine := misfits.best_machine(job, match, offered):
                pool.start_nominated(nomination, machine, now)
                started, misfits = True, Misfits(pool)
            elif not room.tightest(room.offered, nomination.requests):
                too_large.add(nomination.requests)
    return started


def signal_victims(pool: Pool, checked: list[Machine], now: float) -> None:
    """Stop the victims that are due. Those of one task or gang stop together, when the last has retired."""
    if not pool.machines.nominated:
        return
    nominations, due, gangs = pool.nominations, [], dict[GangNomination, None]()
    nominations.time_gangs(now)
    machines = (each for each in dict.fromkeys((*checked, *pool.changes.machines)) if each.is_nominated)
    for nomination in (each for machine in machines for each in pool.allocations.on(machine).nominations):
        if nomination.gang:
            gangs[nomination.gang] = None
        elif _is_due(pool, nomination, nomination.victims, now):
            due.append(nomination)
    for gang in gangs:
        is_due = gang.reason and _is_due(pool, gang.members[0], gang.victims, now)
        if is_due and not (gang.made_at < now and spare_victims(pool, gang, now)):
            due += gang.members
    if not due:
        return
    review = _Review(pool, now)
    lapsed = next((each for each in reversed(due) if not review.stands(each)), None)
    if lapsed:
        nominations.drop(lapsed, now)
    # A dropped nomination or newly offered room may spare other victims, so leave them to the next cycle.
    unsure, signalled = lapsed or pool.machines.room.offered, []
    for nomination in due:
        if unsure or not _is_matched(pool, nomination):
            nominations.signals.set(nomination.machine, now)
        elif nomination.reason:
            signalled.append(nomination)
    pool.stops.evict(signalled)
    nominations.note_signalled(signalled, now)


def _is_due(pool: Pool, nomination: Nomination, victims: list[Attempt], now: float) -> bool:
    """Whether victims are to be signalled now. If that is for later, a cycle is planned for then."""
    if all(map(_is_stopping, victims)):
        return False
    if now < nomination.signal_at:
        pool.nominations.signals.set_at_latest(nomination.machine, nomination.signal_at)
    return now >= nomination.signal_at


def _may_start(pool: Pool, nomination: Nomination) -> bool:
    """Whether the task may start if it has room. Its limits may have been lent, or may have shrunk."""
    return not pool.allocations.limits.blocking(nomination) and _is_matched(pool, nomination)


def _is_matched(pool: Pool, nomination: Nomination) -> bool:
    """Whether the job's match is up to date. False while matching is deferred to a later cycle."""
    return bool(nomination.job and pool.matchmaker.match(nomination.job))


class _Review:
    """Decides which nominations are still valid. It caches answers, so make changes only through `drop`."""

    def __init__(self, pool: Pool, now: float) -> None:
        self._pool = pool
        self._now = now
        self._covered: dict[Machine, bool] = {}
        self._wanted: dict[Job, bool] = {}
        """Whether each job could start a task for every one of its nominations."""
        self._gangs: dict[GangNomination, bool] = {}
        """Whether each gang may still have its victims."""
        self._preemptors: dict[tuple[Job, StopReason], Preemptor] = {}

    def drop(self, nomination: Nomination) -> None:
        self._pool.nominations.drop(nomination, self._now)
        for machine in nomination.gang.machines if nomination.gang else (nomination.machine,):
            self._covered.pop(machine, None)
        self._wanted.clear()
        self._gangs.clear()

    def gang_stands(self, reservation: GangNomination) -> bool:
        """Like `stands`, for all the members of a gang's reservation at once."""
        pool, leader = self._pool, reservation.members[0]
        firsts = (
            {each.job: each for each in reservation.members}.values() if reservation.is_mixed else (leader,)
        )
        if not all(map(self._is_wanted, firsts)) or pool.allocations.limits.is_over_limit(leader):
            return False
        if (match := pool.matchmaker.match(reservation.job)) is None:
            return True
        if not machines_still_suit(pool, reservation, self._now):
            return False
        for member in reservation.members if pool.machines.ranking or leader.rank else ():
            pool.nominations.set_rank(member, match.rank_by(member.machine))
        return True

    def stands(self, nomination: Nomination) -> bool:
        pool, job, machine = self._pool, nomination.job, nomination.machine
        assert job is not None
        if not self._is_wanted(nomination):
            return False
        match, occupancy = pool.matchmaker.match(job), pool.allocations.on(machine)
        if match is None:
            return True
        if not pool.matchmaker.usable_for(nomination, match.machines & 1 << machine.slot, self._now):
            return False
        pool.nominations.set_rank(nomination, match.rank_by(machine))
        if nomination.reason is None:
            forecast = pool.forecasts.on(machine, job, self._now)
            is_in_vain = forecast is None or not is_in_time(pool, job, forecast)
            return not (is_in_vain or pool.allocations.limits.is_over_limit(nomination))
        if not nomination.victims and pool.allocations.limits.is_over_limit(nomination):
            return False
        if machine not in self._covered:
            self._covered[machine] = occupancy.coming_free.covers(occupancy.nominated)
        # An eviction cannot be undone, so once the victims are signalled the task keeps its nomination.
        return self._covered[machine] and (nomination.signalled or self._may_evict(nomination, occupancy))

    def _is_wanted(self, nomination: Nomination) -> bool:
        job = nomination.job
        assert job is not None
        if job not in self._wanted:
            self._wanted[job] = job.vacancies >= 0 and job.may_start
        return (
            self._wanted[job]
            and nomination.matches(job.demand)
            and job.demand.neighbours == nomination.neighbours
            and (nomination.signalled or not job.unmodelled or nomination.machine.name in job.pacing.accepted)
        )

    def _may_evict(self, nomination: Nomination, occupancy: Occupancy) -> bool:
        if gang := nomination.gang:
            if gang not in self._gangs:
                self._gangs[gang] = self._gang_may_evict(gang)
            return self._gangs[gang]
        waiting = [victim for victim in occupancy.awaited_by(nomination) if not victim.stopping]
        if not waiting or (
            occupancy.has_room_for(nomination) and not self._pool.allocations.limits.blocking(nomination)
        ):
            return True
        if nomination.charges and self._pool.allocations.limits.is_over_limit(nomination):
            return False
        return self._preemptor(nomination).may_evict(waiting, nomination.rank, None)

    def _gang_may_evict(self, gang: GangNomination) -> bool:
        leader, allocations = gang.members[0], self._pool.allocations
        if (match := self._pool.matchmaker.match(gang.job)) is None:
            return True
        for job, machines in gang.by_set.items():
            own = self._pool.matchmaker.match(job)
            if own and not all(own.machines >> each.slot & 1 for each in machines):
                return False
        parts = [
            (waiting, match.rank_by(each.machine))
            for each in gang.members
            if (waiting := [v for v in allocations.on(each.machine).awaited_by(each) if not v.stopping])
        ]
        if not parts:
            return True
        is_over_limit = allocations.limits.is_over_limit(leader)
        return not is_over_limit and self._preemptor(leader).may_evict_all(parts, None)

    def _preemptor(self, nomination: Nomination) -> Preemptor:
        job, reason = nomination.job, nomination.reason
        assert job is not None
        assert reason is not None
        if (job, reason) not in self._preemptors:
            self._preemptors[job, reason] = Preemptor(self._pool, job, reason, self._now, Holdings())
        return self._preemptors[job, reason]
