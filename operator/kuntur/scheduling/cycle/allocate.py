"""The rounds that hand out free room."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

from kuntur.scheduling.cycle.booking import Booking
from kuntur.scheduling.cycle.fair_order import Round, line_up
from kuntur.scheduling.cycle.gang_sets import offer_to_leads
from kuntur.scheduling.cycle.misfits import Misfits
from kuntur.scheduling.cycle.placement import best_machine
from kuntur.scheduling.cycle.reserve import Reserver, outranked_reservations
from kuntur.scheduling.cycle.reserve_limits import may_reserve_limits, reserve_limits
from kuntur.scheduling.cycle.shortlist import Shortlist
from kuntur.scheduling.cycle.start_gangs import GangStarter
from kuntur.scheduling.fairshare.job_queue import MinimumDemand
from kuntur.scheduling.matchmaking.match_caches import Match
from kuntur.scheduling.model.changes import FreedRoom
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine_set import MachineSet, without
from kuntur.scheduling.model.resources import Resources
from kuntur.scheduling.model.submitter import Submitter
from kuntur.scheduling.pool.pool import Pool

Step = Callable[[Pool, float], None]
_SEARCHES_BEFORE_A_SHORTLIST = 8


def share_room(pool: Pool, now: float) -> None:
    """Start tasks in fair-share order, until no waiting task can use the offered room.

    The round ends early if a start releases kept room or a reserved limit.
    """
    if not pool.machines.room.offered:
        return
    releases = pool.changes.releases
    offer_to_leads(pool)
    _Share(pool, now).run()
    if releases == pool.changes.releases:
        pool.machines.room.withdraw_offers()


def share_room_among(jobs: list[Job], pool: Pool, now: float) -> None:
    """Like `share_room` for some of the jobs. The room that they leave stays on offer."""
    _Share(pool, now).run(jobs)


def serve_favourites(pool: Pool, now: float) -> None:
    """Give each machine's room to the job that it ranks highest above 0, regardless of fair share."""
    line_up(pool, now)
    if pool.machines.ranking:
        hand_out(pool, now, _serve_by_rank)


def _serve_by_rank(pool: Pool, now: float) -> None:
    machines, releases = pool.machines, pool.changes.releases
    anything_changed = pool.changes.jobs or pool.changes.machines
    among = machines.ranking & (machines.room.offered | (machines.reserved if anything_changed else 0))
    for rank, jobs in favourites(pool, among, now):
        if releases == pool.changes.releases:
            _Favourites(pool, now, rank).run(jobs)


def hand_out(pool: Pool, now: float, rounds: Step, after_release: Step = line_up) -> None:
    """Run the rounds, and begin again whenever a start releases kept room or a reserved limit.

    The jobs that have already been passed over come first for that room. `after_release` runs before each
    new beginning.
    """
    while True:
        releases = pool.changes.releases
        rounds(pool, now)
        if releases == pool.changes.releases:
            return
        after_release(pool, now)


def favourites(pool: Pool, among: MachineSet, now: float) -> list[tuple[float, list[Job]]]:
    """Group the waiting jobs by the ranks above 0 that these machines give them, highest rank first."""
    survey = _RankSurvey(pool, now, among)
    survey.run()
    return sorted(survey.by_rank.items(), reverse=True)


def reuse_room(pool: Pool, now: float) -> None:
    """Within `claimWorklife`, give a finished task's room straight to its submitter's next task."""
    freed, pool.changes.freed = pool.changes.freed, []
    for each in freed:
        submitter = pool.submitters.active.get(each.submitter)
        if submitter and each.machine.room and now < each.claimed_at + pool.policy.claim_worklife:
            pool.jobs.line_up(now)
            _Reuse(pool, now, each).run_for(submitter)


class _Share(Round):
    """Starts a job's task on the best offered machine, or else tries to reserve a machine for it."""

    starts_tasks = True

    def __init__(self, pool: Pool, now: float) -> None:
        super().__init__(pool, now)
        self._changes = pool.changes
        self._room = pool.machines.room
        self._releases = pool.changes.releases
        self._reserver = Reserver(pool, now)
        self._misfits = Misfits(pool)
        self._most: Resources | None = None
        """An upper bound on any offered machine's room, set after a failed search to skip hopeless ones."""
        self._most_is_exact = False
        self._shortlist: Shortlist | None = None
        self._searches = 0
        self._next_shortlist = _SEARCHES_BEFORE_A_SHORTLIST

    @cached_property
    def _gangs(self) -> GangStarter:
        return GangStarter(self.pool, self.now)

    def goes_on(self) -> bool:
        if not self._room.has_offers() or self._releases != self._changes.releases:
            return False
        return not (self.pool.machines.reserved and self._none_can_be_served())

    def may_serve(self, submitter: Submitter, minimum: MinimumDemand) -> bool:
        if not (
            self._may_fit(minimum.requests)
            or self._reserver.may_try(submitter, minimum.waiting_since, minimum.common_machines)
        ):
            return False
        closing = self.pool.machines.closing_before(self.now + minimum.stay)
        return bool(minimum.machines & without(self._room.offered, closing))

    def may_serve_job(self, job: Job) -> bool:
        if job.demand.neighbours or not (match := self.pool.matchmaker.match(job)):
            return True
        if job.demand.members > 1:
            return self._may_serve_gang(job, match)
        if self._shortlist and self._shortlist.machine_for(job, match):
            return True
        requests, offered = job.demand.requests, match.machines & self._room.offered
        if self._may_fit(requests) and not self._misfits.rule_out(job, offered):
            return True
        return self._reserver.may_try_job(job, match)

    def serve(self, job: Job, match: Match) -> bool:
        if job.demand.members > 1:
            return self._may_serve_gang(job, match) and self._serve_gang(job, match)
        if self._shortlist and (machine := self._shortlist.machine_for(job, match)):
            self._shortlist.start(job, machine)
            self._most_is_exact = False
            return True
        offered = self.pool.matchmaker.usable(job, match.machines & self._room.offered, self.now)
        if offered and self._may_fit(job.demand.requests):
            machine = self._misfits.best_machine(job, match, offered)
            if machine is None and not self._most_is_exact:
                self._most = self._room.most_offered()
            self._most_is_exact = machine is None
            if machine:
                self.pool.start(job, machine, self.now)
                if job.demand.neighbours:  # the start of a spread task offers more machines
                    self._most = None
                self._renew_shortlist(job, match)
                return True
        return bool(offered) and self._reserver.reserve(job, match, match.machines)

    def serve_at_limit(self, job: Job) -> bool:
        reserve_limits(self.pool, job, self.now)
        return False

    def minds_limits(self, submitter: Submitter, minimum: MinimumDemand) -> bool:
        return may_reserve_limits(self.pool, submitter, minimum, self.now)

    def _renew_shortlist(self, job: Job, match: Match) -> None:
        """Count a start that took a search. Where shortlists do not last, they are made ever less often."""
        self._shortlist = None
        self._searches += 1
        if self._searches >= self._next_shortlist:
            self._next_shortlist *= 2
            self._shortlist = Shortlist(self.pool, job, match, self.now)

    def _may_serve_gang(self, job: Job, match: Match) -> bool:
        may_fit = match.machines & self._room.offered and not self._gangs.rules_out(job, match.machines)
        return bool(may_fit) or self._reserver.may_try_job(job, match)

    def _serve_gang(self, job: Job, match: Match) -> bool:
        """A gang did not fit when the last cycle ended, so a member must fit in the offered room.

        The others may then go anywhere.
        """
        offered = self.pool.matchmaker.usable_by_gang(job, match.machines & self._room.offered, self.now)
        if not offered:
            return False
        if self._room.tightest(offered, job.demand.requests) and self._gangs.start(
            job, match, match.machines
        ):
            self._most = None
            return True
        return self._reserver.reserve(job, match, match.machines)

    def _none_can_be_served(self) -> bool:
        """Whether the sizes alone show that no queued job can start, or reserve a machine or a limit."""
        if not self._reserver.is_used_up(self.pool.machines.members):
            return False
        if (sizes := self.queued_sizes()) is None:
            return False
        most = self._room.most_offered()
        if any(alike.limited or most.covers(size) for size, alike in sizes.items()):
            return False
        return all(map(self._reserver.is_used_up, {alike.common_machines for alike in sizes.values()}))

    def _may_fit(self, requests: Resources) -> bool:
        return self._most is None or self._most.covers(requests)


class _RankSurvey(Round):
    """Records how the machines rank each waiting job. This round starts nothing."""

    def __init__(self, pool: Pool, now: float, among: MachineSet) -> None:
        super().__init__(pool, now)
        self.by_rank: defaultdict[float, list[Job]] = defaultdict(list)
        self._among = among

    def goes_on(self) -> bool:
        return bool(self._among)

    def may_serve(self, submitter: Submitter, minimum: MinimumDemand) -> bool:
        return bool(minimum.favoured & self._among)

    def serve(self, job: Job, match: Match) -> bool:
        if favoured := match.favoured & self._among:
            if job.demand.members > 1:  # the other members may need machines that rank the job lower
                favoured = match.favoured
            for rank, machines in match.machine_rank.groups.items():
                if machines & favoured:
                    self.by_rank[rank].append(job)
        return False


class _Favourites(Round):
    """Starts tasks on, or reserves, the machines that give their job one particular rank."""

    starts_tasks = True

    def __init__(self, pool: Pool, now: float, rank: float) -> None:
        super().__init__(pool, now)
        self._rank = rank
        self._releases = pool.changes.releases
        self._reserver = Reserver(pool, now)
        self._gangs = GangStarter(pool, now)

    def goes_on(self) -> bool:
        return self._releases == self.pool.changes.releases

    def serve(self, job: Job, match: Match) -> bool:
        pool, now, offered = self.pool, self.now, self.pool.machines.room.offered
        if job.demand.members > 1:  # out of turn, a gang gets only machines that favour it at least as much
            ranks = (each for each in match.machine_rank.groups if each >= self._rank)
            return self._gangs.start(job, match, sum(map(match.ranking_it, ranks)))
        welcoming = pool.matchmaker.usable(job, match.ranking_it(self._rank) & pool.machines.open, now)
        machine = best_machine(pool, job, match, welcoming & offered)
        if machine is None:
            for reservation in outranked_reservations(pool, welcoming, self._rank):
                if pool.kept_room.fits(job, reservation.machine, reservation.machine.free):
                    pool.nominations.drop(reservation, now)
                    machine = reservation.machine
                    break
        if machine:
            Booking.single(job, machine).start(pool, now)
            return True
        fits_elsewhere = best_machine(
            pool, job, match, pool.matchmaker.usable(job, match.machines & offered, now)
        )
        return not fits_elsewhere and self._reserver.reserve(job, match, welcoming, rank=self._rank)


class _Reuse(Round):
    """Fills the room of one finished task with tasks of the same submitter."""

    starts_tasks = True

    def __init__(self, pool: Pool, now: float, freed: FreedRoom) -> None:
        super().__init__(pool, now)
        self._freed = freed
        # Several small tasks may follow one large task, so the number of pods must not limit them.
        self._left = freed.requests._replace(pods=freed.requests.pods + 999)

    def goes_on(self) -> bool:
        return bool(self._left.cpu and self._freed.machine.room)

    def may_serve(self, submitter: Submitter, minimum: MinimumDemand) -> bool:
        return self._left.covers(minimum.requests) and bool(minimum.machines >> self._freed.machine.slot & 1)

    def serve(self, job: Job, match: Match) -> bool:
        machine = self._freed.machine
        fits = (
            machine.room
            and job.demand.members == 1
            and self.pool.kept_room.fits(job, machine, machine.room)
            and self._left.covers(job.demand.requests)
        )
        if not (fits and self.pool.matchmaker.usable(job, match.machines & 1 << machine.slot, self.now)):
            return False
        self._left = self._left.less(job.demand.requests)
        Booking.single(job, machine).start(self.pool, self.now, self._freed.claimed_at)
        return True
