"""What each task of a job takes under the Policy: its class, its run time and its charges."""

import copy
from collections.abc import Iterable
from dataclasses import replace

from kuntur.api.pods.footprint import NO_FOOTPRINT
from kuntur.api.policy import PolicySpec
from kuntur.scheduling.fairshare.submitters import Submitters
from kuntur.scheduling.matchmaking.matchmaker import Matchmaker
from kuntur.scheduling.model.allocation import Attempt
from kuntur.scheduling.model.changes import Changes
from kuntur.scheduling.model.charge_factors import scaled
from kuntur.scheduling.model.demand import Demand
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.limits import Limit, licences_of
from kuntur.scheduling.model.resources import Resources
from kuntur.scheduling.pool import run_limits
from kuntur.scheduling.pool.allocations import Allocations
from kuntur.scheduling.pool.gang_jobs import GangJobs
from kuntur.scheduling.pool.hold_reasons import policy_violation
from kuntur.scheduling.pool.job_factors import JobFactors
from kuntur.scheduling.pool.nominations import Nominations


class Demands:
    """Keeps each job's `demand` and its Policy violation current, and knows the jobs under each limit."""

    def __init__(
        self,
        jobs: Iterable[Job],
        submitters: Submitters,
        matchmaker: Matchmaker,
        allocations: Allocations,
        nominations: Nominations,
        changes: Changes,
    ) -> None:
        self.policy = PolicySpec()
        self.doubted: frozenset[str] | None = None
        """The argument of the latest `JobRegistry.doubt_data_classes`."""
        self.privileged: dict[Job, None] = {}
        """The jobs whose class is express or has headroom."""
        self.gangs = GangJobs(changes)
        self._jobs = jobs
        self._submitters = submitters
        self._matchmaker = matchmaker
        self._allocations = allocations
        self._nominations = nominations
        self._changes = changes
        self._factors = JobFactors(matchmaker.caches.machines)
        self._repriced: dict[Job, None] = {}
        """The jobs whose allocations may have another `chargeFactor` than when they were charged."""
        self._under: dict[Limit, dict[Job, None]] = {}
        self._latest = Demand()
        """Equal jobs that arrive together share this, to save memory."""

    def under(self, limit: Limit) -> dict[Job, None]:
        return self._under.get(limit) or {}

    def express(self) -> list[Job]:
        """The waiting jobs whose class is express."""
        return [job for job in self.privileged if job.is_express and job.wants_room]

    def review(self, job: Job) -> None:
        """Recompute the job's demand and its Policy violation from its workload and the Policy."""
        assert job.submitter is not None
        self._classify(job)
        for attempt in self._allocations.of(job).values():
            self.apply_max_runtime(attempt)
        if job.wrong_size:
            job.tasks.set_memory(job.tasks.next_memory)
        self._set_demand(job, self._demand(job, job.tasks.memory))
        if job.demand.members > 1 and not (job.in_gang and job.in_gang.lead):
            self.gangs.jobs[job] = None
        elif job in self.gangs.jobs:
            del self.gangs.jobs[job]
            self.gangs.hold(job, None)
        if self._matchmaker.caches.machines.charging:
            self._repriced[job] = None
        job.holds.policy_violation = policy_violation(
            job, self.policy, self._submitters.groups, self._matchmaker.caches.machines, self.doubted
        )
        self._matchmaker.forget(job)
        self._changes.touch(job, fresh=True)

    def withdraw(self, job: Job) -> None:
        """Take the job from under its limits and out of its class, until it is next reviewed."""
        self.privileged.pop(job, None)
        self.gangs.jobs.pop(job, None)
        if job.demand.charges or job.demand.varying:
            self._set_demand(job, replace(job.demand, charges=(), varying=()))

    def reprice(self, now: float) -> None:
        """Apply `chargeFactor` again where a machine or a job has changed."""
        if not (self._changes.repriced or self._repriced):
            return
        machines, self._changes.repriced = self._changes.repriced, {}
        if machines and self._factors.refresh():
            for job in self._jobs:
                self.review(job)
        for machine in machines:
            occupancy = self._allocations.on(machine)
            self._allocations.reprice((*occupancy.attempts, *occupancy.nominations), now)
        for job in self._repriced:
            self._allocations.reprice((*self._allocations.of(job).values(), *self._nominations.of(job)), now)
        self._repriced.clear()

    def apply_max_runtime(self, attempt: Attempt) -> None:
        """Give a live attempt as much of its job's present `maxRuntime` as it may have."""
        if job := attempt.job:
            self._allocations.limit_runtime(attempt, *run_limits.limit_for(attempt, job, self.policy))

    def obstacle_to_growth(self, job: Job, memory: int, now: float) -> str | None:
        """Return why a task of the job could never start with this memory, if that is known."""
        if job.demand.needs is None or job.expressions is None:
            return None
        grown = copy.copy(job)
        grown.demand = self._demand(job, memory)
        hold = policy_violation(
            grown, self.policy, self._submitters.groups, self._matchmaker.caches.machines, None
        )
        if hold and hold.reason.startswith("Exceeds"):
            return hold.message.removeprefix("spec.template: ")
        if not self._matchmaker.can_never_match(grown, now):
            return None
        is_single = job.demand.members == 1
        return "no machine takes a task of that size" if is_single else "the gang would not fit the pool then"

    def _demand(self, job: Job, memory: int) -> Demand:
        """Return what a task of the job takes that has grown to this memory, or with 0 has not grown."""
        assert job.submitter is not None
        workload, known, submitters = job.workload, job.demand, self._submitters
        needs, licences = workload.needs_at(memory), licences_of(workload.concurrency_limits)
        requests = (
            known.requests if needs is None or needs is known.needs else Resources.of_pod(needs.requests)
        )
        weight = submitters.cost(requests).weight if needs else 0
        footprint, neighbours = (needs.footprint, needs.neighbours) if needs else (NO_FOOTPRINT, None)
        job_class = job.job_class.name if job.job_class else None
        charges = submitters.charges(
            job.submitter, job.owner, requests, licences, footprint, job.flow, job_class
        )
        classes, resource = workload.owner.carries(self.policy), submitters.groups.resource_for(requests)
        members, companions = workload.gang_size, tuple[Demand, ...]()
        if job.in_gang and job.in_gang.members:
            companions = tuple(each.demand for each in job.in_gang.companions)
            members = job.in_gang.members + sum(each.members for each in companions)
        demand = Demand(
            needs,
            requests,
            weight,
            licences,
            charges,
            classes,
            resource,
            footprint,
            neighbours,
            job_class,
            members,
            companions=companions,
        )
        if needs:
            if needs is self._latest.needs and demand == self._latest:
                demand = self._latest
            self._latest = demand
        return self._factors.priced(job, demand)

    def _classify(self, job: Job) -> None:
        """Find the job's class, and give the job the maxRuntime that follows from it."""
        workload = job.workload
        job.job_class = job_class = self.policy.job_class(workload.job_class, workload.owner.namespace)
        if job_class and (job_class.express or job_class.headroom):
            self.privileged[job] = None
        elif self.privileged:
            self.privileged.pop(job, None)
        max_runtime = job_class.runtime_for(workload.asked_runtime) if job_class else workload.asked_runtime
        if max_runtime != workload.max_runtime:
            job.workload = replace(workload, max_runtime=max_runtime)

    def _set_demand(self, job: Job, demand: Demand) -> None:
        for limit in dict(job.demand.charges + job.demand.varying):
            del self._under[limit][job]
            if not self._under[limit]:
                del self._under[limit]
        job.demand = demand
        dearest = ((limit, scaled(n, max(demand.factors.values()))) for limit, n in demand.varying)
        for limit, amount in (*demand.charges, *dearest):
            self._under.setdefault(limit, {})[job] = None
            limit.largest = max(limit.largest, amount * demand.members)
        for limit, amount in demand.start_charges if demand.companions else ():
            limit.largest = max(limit.largest, amount)
