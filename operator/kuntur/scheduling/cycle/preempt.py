"""The rounds that make room by eviction, for tasks that no free room can take."""

import math
from abc import abstractmethod
from collections.abc import Iterable

from kuntur.scheduling.cycle.allocate import favourites
from kuntur.scheduling.cycle.booking import Booking
from kuntur.scheduling.cycle.expected_room import ExpectedRoom
from kuntur.scheduling.cycle.fair_order import Round, line_up
from kuntur.scheduling.cycle.gang_bounds import EvictionBounds
from kuntur.scheduling.cycle.gang_preemption import GangSearch
from kuntur.scheduling.cycle.givers import Givers
from kuntur.scheduling.cycle.placement import best_machine
from kuntur.scheduling.cycle.preemption_policy import Preemptor
from kuntur.scheduling.cycle.serve_gangs import start_nominated_gang
from kuntur.scheduling.cycle.victims import VictimSearch
from kuntur.scheduling.fairshare.holdings import Holdings
from kuntur.scheduling.fairshare.job_queue import MinimumDemand
from kuntur.scheduling.machines.ads import next_minute
from kuntur.scheduling.matchmaking.match_caches import Match
from kuntur.scheduling.model.allocation import Attempt, GangNomination, Nomination, StopReason
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine_set import MachineSet, without
from kuntur.scheduling.model.submitter import Submitter
from kuntur.scheduling.pool.pool import Pool

_STEPS_A_SECOND = 25
"""After a pass, the next one waits a second for each so many steps of work, and a minute at most."""
_STEPS_A_SEARCH = 25_000
"""A search stops after this many steps, so that the cycle stays short, and continues a second later."""


def search_for_victims(pool: Pool, now: float) -> None:
    """Nominate waiting tasks for room that evictions can free, first by rank and then by fair share.

    A search is due after any change. It is also due once a minute, since priorities and run times change.
    """
    changes, searches, fair_share = pool.changes, pool.passes.victims, pool.policy.preemption.fair_share
    evicts = fair_share or pool.machines.evicting_for_rank
    if not (evicts and (pool.queues.waiting or pool.machines.reserved)):
        searches.rest()
        return
    if changes.jobs or changes.machines or searches.version != changes.version or searches.due == math.inf:
        searches.hasten()
    if now < searches.due or pool.machines.room.offered:
        return
    for rank, jobs in favourites(pool, pool.machines.evicting_for_rank & pool.machines.open, now):
        by_rank = _ForRank(pool, now, rank)
        by_rank.run(jobs)
        if not by_rank.goes_on():
            searches.continue_at(now + 1)
            return
    for gang in pool.nominations.reserved_gangs() if pool.machines.evicting_for_rank else ():
        _evict_by_rank_instead(pool, gang, now)
    line_up(pool, now)
    steps = 0
    if fair_share:
        search = _ForFairShare(pool, now)
        search.serve_reservations()
        search.run()
        if not search.goes_on():
            searches.continue_at(now + 1)
            return
        steps = search.givers.steps
    searches.end_pass(changes.version, now + max(1, steps // _STEPS_A_SECOND), next_minute(now))


def _evict_by_rank_instead(pool: Pool, reservation: GangNomination, now: float) -> None:
    """A gang may have reserved only because it could not yet evict on enough machines."""
    match = pool.matchmaker.match(reservation.job)
    if match and match.favoured & pool.machines.evicting_for_rank:
        for rank in sorted((each for each in match.machine_rank.groups if each > 0), reverse=True):
            if reservation in pool.nominations.gangs:
                _ForRank(pool, now, rank).serve_reserved_gang(reservation, match)


class _Preemption(Round):
    """A round that makes room for a job's task or gang by choosing victims and making a nomination."""

    reason: StopReason
    victims: VictimSearch

    def __init__(self, pool: Pool, now: float) -> None:
        super().__init__(pool, now)
        self.holdings = Holdings()
        self.givers = Givers(pool, now, self.holdings)
        self._preemptors: dict[Job, Preemptor] = {}
        self._in_vain = pool.passes.victims.in_vain
        self._known = len(self._in_vain)
        self._has_served_gang = False
        self._bounds = EvictionBounds(pool, self.givers)

    def goes_on(self) -> bool:
        # Every search rules out at least one kind of task or serves a gang, so that a pass comes to an end.
        return self.givers.steps < _STEPS_A_SEARCH or not (
            self._has_served_gang or len(self._in_vain) > self._known
        )

    def preemptor(self, job: Job) -> Preemptor:
        if job not in self._preemptors:
            self._preemptors[job] = Preemptor(self.pool, job, self.reason, self.now, self.holdings)
        return self._preemptors[job]

    def commit(self, match: Match, booking: Booking | None) -> bool:
        """Nominate the tasks of the booking, and return whether there was one."""
        if booking is None:
            return False
        nominations = booking.nominate(self.pool, match, self.now, self.reason)
        if (gang := nominations[0].gang) and not gang.victims:  # only reservations may have been in its way
            start_nominated_gang(self.pool, gang, self.now)
        for nomination in nominations:
            self.victims.note_nomination(nomination.machine)
        if len(booking.allocations) > 1:
            self._has_served_gang, self._bounds = True, EvictionBounds(self.pool, self.givers)
        return True

    def serve_reserved_gang(self, reservation: GangNomination, match: Match) -> None:
        """Give up a gang's reservation if evictions can now make room for all of it."""
        pool, job, leader = self.pool, reservation.job, reservation.members[0]
        if pool.allocations.limits.blocking(leader):
            return
        preemptor = Preemptor(pool, job, self.reason, self.now, self.holdings, reservation)
        with pool.matchmaker.in_place_of(reservation):
            booking = self.book_gang(preemptor, match)
        if booking:
            pool.nominations.drop(leader, self.now)
            self.commit(match, booking)

    @abstractmethod
    def book_gang(self, preemptor: Preemptor, match: Match) -> Booking | None:
        """Plan the evictions that this round's reason allows for a gang."""

    def plan_gang(
        self,
        preemptor: Preemptor,
        match: Match,
        among: MachineSet,
        evictable: MachineSet = -1,
        ending: Iterable[Attempt] = (),
    ) -> Booking | None:
        """Find victims for a whole gang, unless it will fit once the tasks in `ending` have ended."""
        kind, size = (self.victims.kind(preemptor, match, among), evictable), preemptor.job.demand.members
        too_large = self.pool.passes.victims.too_large
        is_out_of_reach = not (among & evictable or preemptor.job.demand.companions)
        if is_out_of_reach or size >= too_large.get(kind, math.inf) or (kind, size) in self._in_vain:
            return None
        if self._bounds.rule_out(preemptor, among):
            too_large[kind] = size
            self._in_vain.add((kind, size))
            return None
        search = GangSearch(self.pool, self.now, self.victims, self.givers, preemptor, match, among)
        if not search.fits_after(ending):
            if found := search.find(evictable):
                return found
            too_large[kind] = size
        self._in_vain.add((kind, size))
        return None


class _ForRank(_Preemption):
    reason = StopReason.RANK

    def __init__(self, pool: Pool, now: float, rank: float) -> None:
        super().__init__(pool, now)
        self.victims = VictimSearch(pool, now, self.givers)
        self._rank = rank

    def serve(self, job: Job, match: Match) -> bool:
        if job.demand.members > 1:
            return self.goes_on() and self.commit(match, self.book_gang(self.preemptor(job), match))
        machines, preemptor = self.pool.machines, self.preemptor(job)
        among = match.ranking_it(self._rank) & machines.evicting_for_rank & machines.open
        among = self.pool.matchmaker.nominable(job, among, self.now)
        found = self.victims.in_surplus(preemptor, match, among) or self.victims.find(preemptor, match, among)
        return self.commit(match, found)

    def book_gang(self, preemptor: Preemptor, match: Match) -> Booking | None:
        """A gang evicts on the machines that rank it at least this high, and uses free room on any."""
        machines, welcoming = self.pool.machines, 0
        for rank, alike in match.machine_rank.groups.items():
            welcoming |= alike if rank >= self._rank else 0
        among = self.pool.matchmaker.nominable(preemptor.job, match.machines & machines.open, self.now)
        return self.plan_gang(preemptor, match, among, welcoming & machines.evicting_for_rank)


class _ForFairShare(_Preemption):
    reason = StopReason.FAIR_SHARE

    def __init__(self, pool: Pool, now: float) -> None:
        super().__init__(pool, now)
        self._expected = ExpectedRoom(pool, now, self.holdings, self.givers)
        self.victims = VictimSearch(pool, now, self.givers, self._expected.claimed)
        self._hopeless: dict[tuple[Submitter, str], int] = {}
        """For each submitter and resource, the least weight of a task or gang for which it found no giver."""

    def may_serve(self, submitter: Submitter, minimum: MinimumDemand) -> bool:
        return self.goes_on()

    def may_serve_job(self, job: Job) -> bool:
        assert job.submitter is not None
        demand = job.demand
        return demand.start_weight < self._hopeless.get((job.submitter, demand.resource), math.inf)

    def serve(self, job: Job, match: Match) -> bool:
        assert job.submitter is not None
        if not (self.may_serve_job(job) and self.goes_on()):
            return False
        self.givers.steps += 4
        preemptor = self.preemptor(job)
        among = self.pool.matchmaker.nominable(job, match.machines & self.pool.machines.open, self.now)
        if job.demand.members > 1:
            if self.victims.with_surplus or (self.pool.machines.reserved and preemptor.has_unused_quota()):
                return self.commit(match, self._plan(preemptor, match, among, job.vacancies))
        elif surplus := self.victims.in_surplus(preemptor, match, among):
            return self.commit(match, surplus)
        elif self.pool.machines.reserved and self._start_in_reserved_room(preemptor, match, among):
            return True
        if not self.givers.first(preemptor):
            if not (
                self.victims.with_surplus or preemptor.has_unused_quota() or self.victims.sight(preemptor)
            ):
                self._hopeless[job.submitter, job.demand.resource] = job.demand.start_weight
            return False
        return self.commit(match, self._plan(preemptor, match, among, job.vacancies))

    def minds_limits(self, submitter: Submitter, minimum: MinimumDemand) -> bool:
        return any(limit.kind == "Quota" for charges in minimum.all_charges for limit, _ in charges)

    def serve_at_limit(self, job: Job) -> bool:
        """Take quota back from a sibling group that has filled a hard quota above them both."""
        pool, users, charges = self.pool, self.pool.allocations.limits, job.demand.start_charges
        self.givers.steps += 4
        others = tuple(each for each in charges if each[0].kind != "Quota")
        lacking = {
            limit: short
            for limit, amount in charges
            if limit.kind == "Quota" and (short := users.excess(limit) + amount) > 0
        }
        if not lacking or self._limits.exceeded_by(others, math.inf, self.now) or not self.goes_on():
            return False
        preemptor, match = self.preemptor(job), pool.matchmaker.match(job)
        preemptor.only_reclaims = True
        if match is None or not self.givers.first(preemptor):
            return False
        among = pool.matchmaker.nominable(job, match.machines & pool.machines.open, self.now)
        if job.demand.members > 1:
            ending = list(self._expected.ending_soon(preemptor))
            is_coming = all(
                sum(dict(each.charges).get(limit, 0) for each in ending) >= short
                for limit, short in lacking.items()
            )
            room = None if is_coming else self.plan_gang(preemptor, match, among)
        elif self._expected.serves(preemptor, among, job.vacancies):
            return False
        else:
            free = best_machine(pool, job, match, without(among, pool.machines.reserved))
            room = Booking.single(job, free) if free else self.victims.find(preemptor, match, among)
        return self.commit(match, room and self.victims.within_quota(preemptor, match, room, lacking))

    def serve_reservations(self) -> None:
        """Let a gang, or a task within its group's quota, evict if its reservation would take too long."""
        for reservation in self.pool.nominations.reservations():
            if (
                self.goes_on()
                and reservation.job
                and (reservation.gang is None or reservation is reservation.gang.members[0])
                and reservation in self.pool.nominations.of(reservation.job)
            ):
                self._serve_reservation(reservation.job, reservation)

    def _serve_reservation(self, job: Job, reservation: Nomination) -> None:
        pool, patience = self.pool, self.pool.policy.preemption.patience
        ready_at = (reservation.gang or reservation).ready_at
        if ready_at <= self.now + patience or not (match := pool.matchmaker.match(job)):
            return
        if reservation.gang:
            self.serve_reserved_gang(reservation.gang, match)
            return
        preemptor = Preemptor(pool, job, self.reason, self.now, self.holdings)
        preemptor.only_reclaims = True
        if preemptor.has_unused_quota() and not pool.allocations.limits.blocking(reservation):
            among = pool.matchmaker.nominable(job, match.machines & pool.machines.open, self.now)
            if booking := self._plan(preemptor, match, among, 1):
                pool.nominations.drop(reservation, self.now)
                self.commit(match, booking)

    def book_gang(self, preemptor: Preemptor, match: Match) -> Booking | None:
        if not (preemptor.has_unused_quota() or self.givers.first(preemptor)):
            return None
        among = self.pool.matchmaker.nominable(
            preemptor.job, match.machines & self.pool.machines.open, self.now
        )
        return self._plan(preemptor, match, among, 1)

    def _plan(self, preemptor: Preemptor, match: Match, among: MachineSet, tasks: int) -> Booking | None:
        """Find victims for one task or gang, unless the job will soon have room without an eviction."""
        if preemptor.job.demand.members > 1:
            return self.plan_gang(preemptor, match, among, ending=self._expected.ending_soon(preemptor))
        if not among or self._expected.serves(preemptor, among, tasks):
            return None
        if self._in_vain and self.victims.kind(preemptor, match, among) in self._in_vain:
            return None
        if (found := self.victims.find(preemptor, match, among)) is None:
            self._in_vain.add(self.victims.kind(preemptor, match, among))
        return found

    def _start_in_reserved_room(self, preemptor: Preemptor, match: Match, among: MachineSet) -> bool:
        """Start the task in free room that a reservation holds beyond its group's quota."""
        pool, job = self.pool, preemptor.job
        reserved = among & pool.machines.reserved
        for machine in pool.machines.among(reserved) if reserved and preemptor.has_unused_quota() else ():
            self.givers.steps += 1
            if not pool.kept_room.fits(job, machine, machine.free):
                continue
            reservation = pool.allocations.on(machine).nominations[0]
            is_distant = reservation.ready_at > self.now + pool.policy.preemption.patience
            if (
                is_distant
                and reservation.job is not job
                and preemptor.displaces(reservation, match.rank_by(machine))
            ):
                if self._expected.serves(preemptor, among, job.vacancies) and self.givers.first(preemptor):
                    return False
                pool.nominations.drop(reservation, self.now)
                Booking.single(job, machine).start(pool, self.now)
                return True
        return False
