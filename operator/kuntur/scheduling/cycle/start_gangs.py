"""Starts gangs in free room, and remembers for one round how many members of each kind did not fit."""

from bisect import bisect_left
from collections.abc import Hashable
from functools import cached_property
from itertools import accumulate
from operator import or_

from kuntur.scheduling.cycle.booking import Booking
from kuntur.scheduling.cycle.gang_bounds import GangBounds
from kuntur.scheduling.cycle.gang_plan import members_that_fit, plan_gang
from kuntur.scheduling.cycle.gang_seats import seats_now
from kuntur.scheduling.cycle.gang_sets import by_set, plan_sets
from kuntur.scheduling.matchmaking.gang_domains import required_label
from kuntur.scheduling.matchmaking.match_caches import Match
from kuntur.scheduling.matchmaking.seats import Taken
from kuntur.scheduling.model.downtime import stay_before_downtime
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine_set import MachineSet, set_of, without
from kuntur.scheduling.pool.pool import Pool


class GangStarter:
    """Starts the gangs of one round. What it remembers stays true for as long as no machine gains room."""

    def __init__(self, pool: Pool, now: float) -> None:
        self._pool = pool
        self._now = now
        self._bounds = GangBounds(pool)
        self._at_most: dict[Hashable, int] = {}

    def start(self, job: Job, match: Match, among: MachineSet) -> bool:
        """Start the job's next gang if all its members fit on these machines, and return whether they did.

        If the free room is too little, a short gang may also backfill reserved machines.
        """
        if self.rules_out(job, among):
            return False
        if self._start(job, match, among, 0):
            return True
        gaps = self._gaps_for(job) & (-1 if job.demand.companions else among)
        return bool(gaps) and self._start(job, match, among, gaps)

    def rules_out(self, job: Job, among: MachineSet) -> bool:
        """A quick test. It returns True only if the job's gang does not fit on these machines."""
        gaps = self._gaps_for(job)
        if self._bounds.rule_out(job, among, among & gaps):
            return True
        for each in job.in_gang.companions if job.in_gang else ():
            machines = self._pool.matchmaker.known_machines(each)
            if machines is not None and self._bounds.rule_out(each, machines, machines & gaps):
                return True
        return False

    def _start(self, job: Job, match: Match, among: MachineSet, gaps: MachineSet) -> bool:
        pool, now, size = self._pool, self._now, job.demand.members
        if self._at_most.get(key := (kind_of(pool, job, among), gaps), size) < size:
            return False
        ends, lent = now + (job.start_runtime or 0), pool.nominations.gaps
        machines = (each for each in pool.machines.among(gaps) if each in lent)
        own = {each: each.free for each in machines if ends <= lent[each][1]}
        withheld = without(match.machines, among) | without(gaps, set_of([each.slot for each in own]))
        self._at_most[key] = 0

        def plan(each: Job, matched: Match, usable: MachineSet, taken: Taken) -> Booking | None:
            seats = seats_now(pool, each, usable, own, taken)
            if not ((found := plan_gang(pool, each, matched, seats, now)) or job.demand.companions):
                self._at_most[key] = members_that_fit(pool, job, match, seats, now)
            return found

        usable = by_set(
            pool, job, lambda each, its: pool.matchmaker.usable_by_gang(each, without(its, withheld), now)
        )
        if booking := plan_sets(pool, usable, plan, now):
            del self._at_most[key]
            booking.start(pool, now, backfills=bool(gaps))
        return booking is not None

    def _gaps_for(self, job: Job) -> MachineSet:
        """Return the reserved machines whose room is not needed before the job's `maxRuntime` is over."""
        if not (self._pool.nominations.gaps and (runtime := job.start_runtime)):
            return 0
        ends, lasting = self._gaps_by_end
        return lasting[len(ends) - bisect_left(ends, self._now + runtime)]

    @cached_property
    def _gaps_by_end(self) -> tuple[list[float], list[MachineSet]]:
        """The times at which the gaps end, in order, and for each n the machines of the n longest gaps."""
        gaps = sorted((until, each.slot) for each, (_, until) in self._pool.nominations.gaps.items())
        longest = (1 << slot for _, slot in reversed(gaps))
        return [until for until, _ in gaps], list(accumulate(longest, or_, initial=0))


def shape_of(pool: Pool, job: Job) -> Hashable:
    """Gangs of one shape have equally many seats in the same room, whatever their sizes."""
    demand, gang = job.demand, job.workload.gang
    assert gang is not None
    return (
        pool.kept_room.kind(job),
        gang.one_per_machine,
        required_label(job),
        demand.job_class,
        demand.neighbours,
        job.storage.exclusive,
        demand.varying and (demand.varying, tuple(demand.factors.items())),
        pool.machines.devices.machines and pool.kept_room.without_devices(job),
    )


def kind_of(pool: Pool, job: Job, among: MachineSet) -> Hashable:
    """Gangs of one kind have the same shape, and the filters leave them the same of these machines."""
    demand, machines = job.demand, pool.machines
    is_special = (
        demand.companions or demand.neighbours or demand.varying or job.exclusive or job.storage.pending
    )
    has_history = job.pacing.avoided or job.tasks.waits or job.suspicion.suspect or job.suspicion.paused
    if is_special or has_history or job.unmodelled:
        return job, among
    return (
        shape_of(pool, job),
        among,
        machines.shunned_by.under(job.workload.owner.namespace),
        machines.closing and (job.stay, stay_before_downtime(job)),
        machines.preemptible and job.is_protected and (job.workload.max_runtime,),
    )
