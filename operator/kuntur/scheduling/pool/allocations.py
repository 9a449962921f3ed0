"""Records who holds which room: on each machine, for each job, and in fair share."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from kuntur.api.pods.footprint import Footprint
from kuntur.scheduling.fairshare.submitters import Submitters
from kuntur.scheduling.machines.ads import job_ad, next_minute
from kuntur.scheduling.machines.registry import Machines
from kuntur.scheduling.matchmaking.neighbourhood import Neighbourhood
from kuntur.scheduling.model.allocation import Allocation, Attempt
from kuntur.scheduling.model.changes import Changes
from kuntur.scheduling.model.charge_factors import scaled_charges
from kuntur.scheduling.model.deadlines import Deadlines
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.occupancy import Occupancy
from kuntur.scheduling.model.reasons import Wait
from kuntur.scheduling.model.resources import Resources
from kuntur.scheduling.pool.claim_users import ClaimUsers
from kuntur.scheduling.pool.limit_users import LimitUsers
from kuntur.scheduling.pool.recent_starts import RecentStarts

_SIZES_REMEMBERED = 8


class Allocations:
    """Books and releases attempts, and charges attempts and nominations to their submitters."""

    def __init__(
        self, machines: Machines, submitters: Submitters, neighbourhood: Neighbourhood, changes: Changes
    ) -> None:
        self.neighbourhood = neighbourhood
        self.claims = ClaimUsers(changes)
        self.limits = LimitUsers()
        self.starts = RecentStarts()
        self.overruns: Deadlines[Attempt] = Deadlines()
        """When each running attempt reaches its maxRuntime."""
        self._machines = machines
        self._submitters = submitters
        self._changes = changes
        self._on: dict[Machine, Occupancy] = {}
        self._of: defaultdict[Job, dict[int, Attempt]] = defaultdict(dict)
        self._serial = itertools.count(1)
        machines.on_new_machine(self.open)  # spares the cycle that fills thousands of machines

    def on(self, machine: Machine) -> Occupancy:
        """Return the machine's occupancy, for reading only."""
        return self._on.get(machine) or Occupancy(machine)

    def attempts_on(self, machine: Machine) -> Collection[Attempt]:
        occupancy = self._on.get(machine)
        return occupancy.attempts if occupancy else ()

    def open(self, machine: Machine) -> Occupancy:
        """Return the machine's occupancy, for a part of the pool that will change it or keep a reference."""
        if (occupancy := self._on.get(machine)) is None:
            occupancy = self._on[machine] = Occupancy(machine)
        return occupancy

    def forget(self, machine: Machine) -> None:
        """Discard the occupancy of a machine that has been dropped."""
        self._on.pop(machine, None)

    def of(self, job: Job) -> dict[int, Attempt]:
        """The job's live attempts by index, in the order in which they were booked."""
        return self._of.get(job) or {}

    def attempts(self) -> Iterator[Attempt]:
        for machine in self._machines.by_name.values():
            if occupancy := self._on.get(machine):
                yield from occupancy.attempts

    def book(self, attempt: Attempt, now: float) -> None:
        machine, requests, booked_at = attempt.machine, attempt.requests, attempt.booked_at
        occupancy = self._on.get(machine) or self.open(machine)
        occupancy.attempts[attempt] = None
        self._machines.occupy(machine, requests)
        if attempt.neighbours:
            self.neighbourhood.enter(attempt.neighbours, machine)
        starts = occupancy.last_starts
        known = starts.pop(requests, 0) if starts else 0
        starts[requests] = known if known > booked_at else booked_at
        self.starts.note(machine.slot, starts)
        if len(starts) > _SIZES_REMEMBERED:
            del starts[next(iter(starts))]
        if machine.profile.preempt:
            self._machines.reviews.set_at_latest(machine, next_minute(now))
        self.charge(attempt, now)
        attempt.serial = self.note_served(attempt, now)
        if job := attempt.job:
            job.tasks.begin(attempt.index)
            self._of[job][attempt.index] = attempt

    def release(self, attempt: Attempt, now: float) -> None:
        assert attempt.submitter is not None
        user = attempt.submitter.users[attempt.owner.user]
        attempt.submitter.served, user.served = (now, attempt.submitter.served[1]), (now, user.served[1])
        if flow := attempt.flow:
            flow.standing.served = now, flow.standing.served[1]
        self.discharge(attempt, now)
        occupancy = self._on[attempt.machine]
        del occupancy.attempts[attempt]
        if attempt.running_since is not None and not attempt.stopping:
            occupancy.last_runtime = now - attempt.running_since
        self._machines.vacate(attempt.machine, attempt.requests)
        if attempt.neighbours:
            self.neighbourhood.leave(attempt.neighbours, attempt.machine)
        self.overruns.cancel(attempt)
        if job := attempt.job:
            job.tasks.live.remove(attempt.index)
            del self._of[job][attempt.index]
            if job.cut_short:
                job.cut_short.pop(attempt.index, None)
            job.standing.served = now, job.standing.served[1]
            self._changes.touch(job)

    def resize(self, attempt: Attempt, requests: Resources, footprint: Footprint, now: float) -> None:
        if is_leaving := attempt.is_leaving:
            self._submitters.charge_leaving(attempt, -1)
        self.discharge(attempt, now)
        self._machines.occupy(attempt.machine, requests)
        self._machines.vacate(attempt.machine, attempt.requests)
        attempt.requests, attempt.footprint = requests, footprint
        self._changes.retimed.add(attempt.machine.slot)
        self.charge(attempt, now)
        if is_leaving:
            self._submitters.charge_leaving(attempt, 1)
        if attempt.job:
            self._changes.touch(attempt.job)

    def limit_runtime(self, attempt: Attempt, max_runtime: float | None, shortfall: Wait | None) -> None:
        """Set how long a live attempt may run, and why that is less than its job asks for, if it is."""
        job, machine = attempt.job, attempt.machine
        assert job is not None
        if shortfall:
            job.cut_short = job.cut_short or {}
            job.cut_short[attempt.index] = shortfall
        elif job.cut_short:
            job.cut_short.pop(attempt.index, None)
        if max_runtime == attempt.max_runtime:
            return
        attempt.first_runtime, attempt.max_runtime = attempt.first_runtime or attempt.max_runtime, max_runtime
        self._changes.retimed.add(machine.slot)
        if machine.is_nominated:
            self._changes.unsettled[machine] = None
        if max_runtime is None:
            self.overruns.cancel(attempt)
        elif attempt.running_since is not None and not (attempt.is_returning or attempt.stopping):
            self.overruns.set(attempt, attempt.running_since + max_runtime)

    def disown(self, job: Job) -> None:
        """Detach the live attempts of a job that leaves. They keep their room and charges until they end."""
        for attempt in self._of.pop(job, {}).values():
            attempt.job = None
            self._changes.retimed.add(attempt.machine.slot)
        job.tasks.live.clear()
        job.cut_short = None

    def charge(self, allocation: Allocation, now: float) -> None:
        job, submitters = allocation.job, self._submitters
        if job and job.exclusive:
            self.claims.add(allocation)
        if (
            job
            and allocation.job_class != job.demand.job_class
            and allocation.job_class not in submitters.limits.classes
            and _may_join_class(allocation, job)
        ):
            allocation.job_class = job.demand.job_class
        self._price(allocation, _factor(allocation) if allocation.machine.profile.charge else 1.0)
        is_plain = job and allocation.factor == 1 == job.demand.least_factor
        if is_plain and job and job.submitter and allocation.matches(job.demand):
            # The allocation matches its job's demand, so reuse the job's charges.
            allocation.submitter = submitter = job.submitter
            submitters.retain(submitter, allocation.owner, now)
            allocation.charges, allocation.flow = job.demand.charges, job.flow
            submitters.charge(allocation, 1, now)
            if allocation.charges:
                self.limits.add(allocation)
        else:
            allocation.submitter = submitters.enrol(allocation.owner, now)
            self._count(allocation, now)

    def discharge(self, allocation: Allocation, now: float) -> None:
        assert allocation.submitter is not None
        self._submitters.charge(allocation, -1, now)
        self._submitters.release(allocation.submitter, allocation.owner)
        self.claims.remove(allocation)
        if allocation.charges:
            self.limits.remove(allocation)

    def recount(self, allocations: Collection[Allocation], now: float) -> None:
        """Charge these allocations again, after the limits that they are under have changed."""
        for allocation in allocations:
            self._submitters.charge(allocation, -1, now)
            self.limits.remove(allocation)
        for allocation in allocations:
            self._count(allocation, now)

    def reprice(self, allocations: Iterable[Allocation], now: float) -> None:
        """From now on, charge these allocations by the factors that their machines give them now."""
        for allocation in allocations:
            if (factor := _factor(allocation)) == allocation.factor:
                continue
            victim = allocation if isinstance(allocation, Attempt) and allocation.is_leaving else None
            if victim:
                self._submitters.charge_leaving(victim, -1)
            self._submitters.charge(allocation, -1, now)
            self.limits.remove(allocation)
            self._price(allocation, factor)
            self._count(allocation, now)
            if victim:
                self._submitters.charge_leaving(victim, 1)
            if allocation.job:
                self._changes.touch(allocation.job)
            if allocation.machine.is_nominated:
                self._changes.unsettled[allocation.machine] = None

    def note_served(self, allocation: Allocation, now: float) -> int:
        """Record a turn, and return its serial number.

        The allocation's job, Workflow, user, submitter and groups then go last in a tie.
        """
        assert allocation.submitter is not None
        served = allocation.submitter.served = now, next(self._serial)
        allocation.submitter.users[allocation.owner.user].served = served
        for group in allocation.submitter.group.path:
            group.served = served[1]
        if allocation.flow:
            allocation.flow.standing.served = served
        if job := allocation.job:
            job.standing.served = served
            self._changes.touch(job)
        return served[1]

    def _price(self, allocation: Allocation, factor: float) -> None:
        cost = self._submitters.cost(allocation.requests, allocation.machine)
        allocation.factor, allocation.full_weight = factor, cost.weight
        allocation.weight, allocation.portions = cost if factor == 1 else cost.times(factor)

    def _count(self, allocation: Allocation, now: float) -> None:
        assert allocation.submitter is not None
        flow = allocation.flow = allocation.job.flow if allocation.job else allocation.flow
        charges = self._submitters.charges(
            allocation.submitter,
            allocation.owner,
            allocation.requests,
            allocation.licences,
            allocation.footprint,
            flow,
            allocation.job_class,
        )
        allocation.charges = scaled_charges(charges, allocation.factor)
        self._submitters.charge(allocation, 1, now)
        self.limits.add(allocation)


def _may_join_class(allocation: Allocation, job: Job) -> bool:
    """A user cannot bring a task that started in no class into one by naming that class afterwards."""
    return bool(allocation.job_class or not job.workload.job_class or not isinstance(allocation, Attempt))


def _factor(allocation: Allocation) -> float:
    """Return the machine's factor for the allocation. One whose job has left keeps the factor that it had."""
    if (term := allocation.machine.profile.charge) is None:
        return 1.0
    return term.factor(job_ad(allocation.job)) if allocation.job else allocation.factor
