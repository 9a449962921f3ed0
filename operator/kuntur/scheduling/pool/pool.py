"""The pool: all the state that a cycle decides on. The operator and the simulator tell the pool what happens.

Each part of the pool keeps one kind of record, and other code asks that part for a change. A change that
concerns several parts is a method of the pool itself.
"""

from collections.abc import Iterable, Iterator, Sequence

from kuntur.api.pods.footprint import Footprint
from kuntur.api.pods.resource_quota import ResourceQuotaSpec
from kuntur.api.policy import PolicySpec
from kuntur.scheduling.fairshare.queues import Queues
from kuntur.scheduling.fairshare.submitters import Submitters
from kuntur.scheduling.filters.order import FILTERS
from kuntur.scheduling.machines.registry import Machines
from kuntur.scheduling.matchmaking.matchmaker import Matchmaker
from kuntur.scheduling.model.allocation import (
    Attempt,
    GangNomination,
    Nomination,
    Placed,
    RuntimeBound,
    StopReason,
)
from kuntur.scheduling.model.changes import Changes, FreedRoom
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.machine_set import set_of
from kuntur.scheduling.model.reasons import Wait
from kuntur.scheduling.model.resources import Resources
from kuntur.scheduling.pool import offers, run_limits
from kuntur.scheduling.pool.allocations import Allocations
from kuntur.scheduling.pool.decisions import Decisions
from kuntur.scheduling.pool.forecasts import Forecasts
from kuntur.scheduling.pool.headroom import Headroom
from kuntur.scheduling.pool.job_registry import JobRegistry
from kuntur.scheduling.pool.launches import Launches
from kuntur.scheduling.pool.node_groups import NodeGroups
from kuntur.scheduling.pool.nominations import Nominations
from kuntur.scheduling.pool.open_gangs import OpenGangs
from kuntur.scheduling.pool.outcomes import Ending, Outcome
from kuntur.scheduling.pool.passes import Passes
from kuntur.scheduling.pool.quarantine import Quarantine
from kuntur.scheduling.pool.settlement import Settled, Settlement
from kuntur.scheduling.pool.stops import Stops
from kuntur.scheduling.pool.streaks import Streak
from kuntur.scheduling.pool.turnover import Turnover
from kuntur.scheduling.pool.ungated import Ungated


class Pool:
    """The machines, jobs, submitters and allocations that `negotiate` works on."""

    def __init__(self) -> None:
        self.policy = PolicySpec()
        self.changes = changes = Changes()
        self.passes = Passes()
        self.turnover = Turnover()
        self.launches = Launches()
        self._decisions = Decisions()
        self.stops = Stops(self.launches, self._decisions)
        self.machines = machines = Machines(self.policy, changes)
        self.matchmaker = Matchmaker(machines, changes, FILTERS)
        self.node_groups = NodeGroups(self.matchmaker, changes)
        self.neighbourhood = self.matchmaker.caches.neighbourhood
        self.kept_room = self.matchmaker.caches.kept_room
        self.submitters = submitters = Submitters(self.policy, changes)
        self.queues = Queues(submitters, changes)
        self.allocations = allocations = Allocations(machines, submitters, self.neighbourhood, changes)
        self.ungated = Ungated(allocations)
        self.headroom = Headroom(machines, allocations, changes)
        self.forecasts = Forecasts(machines, allocations, self.kept_room, changes)
        self.nominations = Nominations(
            machines, submitters, allocations, self.forecasts, self.kept_room, changes, self._decisions
        )
        self.quarantine = Quarantine(self.policy.quarantine, self.matchmaker.caches, allocations, changes)
        self.jobs = JobRegistry(
            submitters, self.queues, self.matchmaker, allocations, self.nominations, self.quarantine, changes
        )
        self.open_gangs = OpenGangs(self.jobs, allocations, self.nominations, self.launches, changes)
        self._settlement = Settlement(self.jobs, self.launches, self.quarantine, changes)

    def attempts(self) -> Iterator[Attempt]:
        return self.allocations.attempts()

    def charged(self) -> list[Attempt]:
        """Return all that counts as usage: the attempts, and the ungated pods of managed namespaces."""
        return [*self.attempts(), *self.ungated.attempts]

    # Events from the operator or the simulator

    def set_policy(self, policy: PolicySpec, now: float) -> None:
        """Apply a new Policy.

        Every allocation is charged again, because weights, factors and even the names of submitters may
        change.
        """
        allocations = [*self.charged(), *self.nominations.all()]
        for allocation in allocations:
            self.allocations.discharge(allocation, now)
        self.jobs.leave_submitters()
        self.queues.line_up(now)
        self.policy = policy
        self.machines.set_policy(policy)
        self.node_groups.set_policy(policy, now)
        self.quarantine.set_terms(policy.quarantine)
        self.submitters.set_policy(policy, now)
        self.submitters.groups.set_capacity(self.node_groups.grown(self.machines.capacity))
        self.jobs.join_submitters(policy, now)
        for allocation in allocations:
            self.allocations.charge(allocation, now)
            if isinstance(allocation, Attempt) and allocation.is_leaving:
                self.submitters.charge_leaving(allocation, 1)
        self.headroom.set_policy(policy)

    def set_quota(self, namespace: str, name: str, spec: ResourceQuotaSpec | None, now: float) -> None:
        """Apply a new or edited ResourceQuota, or with None remove it. Running tasks go on in any case."""
        self.submitters.set_quota(namespace, name, spec)
        self.jobs.review_namespace(namespace)
        allocations = (*self.attempts(), *self.nominations.all())
        self.allocations.recount([each for each in allocations if each.owner.namespace == namespace], now)

    def may_adopt(self, job: Job, index: int, number: int) -> bool:
        """Whether no other attempt of the task, and no other launch of its gang, is in the way."""
        launch = self.launches.of(job, index)
        return self.launches.admits(launch, index, number) if launch else index not in job.tasks.live

    def adopt(self, attempt: Attempt, now: float) -> None:
        """Book an attempt that this pool did not start, such as a pod that is found after a restart.

        A member joins its gang's launch. The next cycle stops a launch that still lacks a member.
        """
        job = attempt.job
        if job and job.tasks.gang_size > 1:
            if (earlier := self.launches.of(job, attempt.index)) and earlier.number != attempt.number:
                self._settlement.supersede(earlier, now)
            self.launches.join(job, attempt)
        self._book(attempt, now)
        if attempt.launch:
            self.nominations.notices.joined(attempt, attempt.launch)
        self.machines.review_now(attempt.machine)
        self.jobs.demands.apply_max_runtime(attempt)
        if attempt.job and (attempt.job.suspension or attempt.job.given_up):
            self.changes.halted[attempt.job] = None

    def began(self, attempt: Attempt, at: float) -> None:
        """Record that the attempt's containers run.

        Time spent pulling an image is not part of `maxRuntime`.
        """
        if at != attempt.started:
            self.changes.retimed.add(attempt.machine.slot)
        attempt.running_since = at
        self.quarantine.began(attempt, at)
        attempt.alternatives = ()
        if attempt.job:
            attempt.job.pacing.accepted[attempt.machine.name] = at
        if attempt.machine.is_nominated:
            self.changes.unsettled[attempt.machine] = None
        if attempt.max_runtime is not None:
            self.allocations.overruns.set(attempt, at + attempt.max_runtime)

    def work_done(self, attempt: Attempt) -> None:
        """Record that the attempt only has its outputs left to return, which `maxRuntime` does not limit."""
        attempt.is_returning = True
        self.allocations.overruns.cancel(attempt)

    def resize(self, attempt: Attempt, requests: Resources, footprint: Footprint, now: float) -> None:
        """Record that the attempt's pod was resized in place. From now it is charged at its new size."""
        if nomination := attempt.victim_of:
            self.nominations.evictions.reprieve(attempt)
        self.headroom.count(attempt, -1)
        self.allocations.resize(attempt, requests, footprint, now)
        self.headroom.count(attempt, 1)
        if nomination:
            self.nominations.evictions.add_victim(attempt, nomination)
            self.nominations.update(nomination.machine, now)

    def confirm_offer(self, attempt: Attempt, permitted: Iterable[Machine]) -> None:
        """Offer only those of the `permitted` alternatives that later starts have left room on."""
        job = attempt.job
        attempt.alternatives = tuple(
            each for each in permitted if job and each.room and self.kept_room.fits(job, each, each.room)
        )

    def move(self, attempt: Attempt, machine: Machine, now: float) -> None:
        """Move the attempt's booking to the machine to which kube-scheduler has bound its pod."""
        self._release(attempt, now)
        if job := attempt.job:
            job.tasks.put_back(attempt.index, job.tasks.tries(attempt.index))
        attempt.machine, attempt.alternatives, attempt.notice = machine, (), None
        self.adopt(attempt, now)

    def unbook(self, attempt: Attempt, now: float) -> None:
        """Take back a start that never happened. The task's next attempt has the same number.

        The next cycle stops the other members of its launch, unless the member has been adopted again.
        """
        self._release(attempt, now)
        if (launch := attempt.launch) and launch.is_open:
            self.launches.remove(launch, attempt)
        if launch := attempt.launch:
            self.launches.leave(launch, attempt)
            self._settlement.settle_launch(launch, now)
        elif job := attempt.job:
            job.tasks.put_back(attempt.index, job.tasks.tries(attempt.index))
            self.jobs.conclude(job, now)

    def end(self, attempt: Attempt, ending: Ending, now: float) -> Outcome | None:
        """Free the attempt's room, and return its outcome.

        Return None if the job is gone, or has already counted this attempt. A member's outcome is PENDING
        until its launch is over, and `take_settled` then has the outcomes of all the members.
        """
        if self.policy.claim_worklife and (submitter := attempt.submitter) and not attempt.stopping:
            key = submitter.name, submitter.group_name
            self.changes.freed.append(FreedRoom(key, attempt.machine, attempt.requests, attempt.claimed_at))
        if self.policy.preemption.fair_share:
            self.turnover.record(attempt, now, self.policy.preemption.patience)
        launch = attempt.launch
        self._release(attempt, now, is_pending=launch is not None and not launch.is_open)
        if launch and launch.is_open:
            self.launches.remove(launch, attempt, succeeded=ending.exit_code == 0 and not ending.told_to_stop)
        elif launch:
            self.launches.end(launch, attempt, ending, now)
            return self._settlement.settle_launch(launch, now)
        return self._settlement.settle_attempt(attempt.job, attempt, ending, now) if attempt.job else None

    def take_settled(self) -> list[Settled]:
        """Return the members of the launches that have been counted since the last call.

        In each launch, the member that decided its fate comes first. Call this after `end`, `unbook`, `adopt`
        and each cycle.
        """
        return self._settlement.take()

    # Calls from a cycle

    def close_launches(self, now: float) -> None:
        """Stop the launches that lack a member, or in which the end of one member stops the rest."""
        for launch, must_stop in self.launches.take_due():
            if must_stop:
                self.stops.stop_members(launch, StopReason.GANG)
            self._settlement.settle_launch(launch, now)

    def review_machines(self, now: float) -> Iterator[Machine]:
        """Open or close each machine that is due, and yield those that have attempts."""
        for machine in self.machines.due_for_review(now):
            attempts = self.allocations.attempts_on(machine)
            has_tasks = bool(attempts) and any(each.stopping is not StopReason.NODE_LOST for each in attempts)
            self.machines.review(machine, now, has_tasks=has_tasks)
            if machine.node is None and not self.machines.has(machine):
                self.allocations.forget(machine)
            elif attempts:
                yield machine
        self.machines.finish_review()

    def catch_up(self, now: float) -> None:
        """Bring the matches, quotas, jobs and quarantines up to date with the time and the machines."""
        self.headroom.note_profiles(self.changes.unmatched)
        self.node_groups.catch_up(now)
        self.matchmaker.refresh(now)
        self.jobs.set_capacity(self.node_groups.grown(self.machines.capacity))
        self.jobs.catch_up(now)
        self.quarantine.review(now)

    def start(
        self,
        job: Job,
        machine: Machine,
        now: float,
        claimed_at: float | None = None,
        *,
        backfills: bool = False,
    ) -> None:
        """Decide to start the job's next task. `claimed_at` is for room that its submitter reuses."""
        streak = self.quarantine.probing(job, machine, now)
        index = job.tasks.far_from_next(streak.failed_probes) if streak else None
        if index is None:
            index = job.tasks.next_idle(machine.slot)
        self._start(job, index, machine, now, claimed_at, streak, backfills=backfills)

    def start_gang(
        self, job: Job, machines: Sequence[Machine], now: float, *, backfills: bool = False
    ) -> None:
        """Decide to start the job's next gang, with the member of rank r on `machines[r]`."""
        if job.in_gang:
            for member, machine in zip(job.member_jobs, machines, strict=True):
                self.start(member, machine, now, backfills=backfills)
        else:
            gang = job.tasks.next_gang(set_of([each.slot for each in machines]) if job.tasks.waits else 0)
            for index, machine in zip(gang, machines, strict=True):
                streak = self.quarantine.probing(job, machine, now)
                attempt = self._start(job, index, machine, now, None, streak, backfills=backfills)
                if len(machines) > 1:
                    self.launches.join(job, attempt)
        self.nominations.gang_line.leave(job)

    def _start(
        self,
        job: Job,
        index: int,
        machine: Machine,
        now: float,
        claimed_at: float | None,
        streak: Streak | None,
        *,
        backfills: bool,
    ) -> Attempt:
        workload, demand, number = job.workload, job.demand, job.tasks.tries(index).ended
        attempt = Attempt(
            job,
            workload.owner,
            machine,
            demand.requests,
            demand.licences,
            index,
            number,
            now,
            workload.max_runtime,
            now if claimed_at is None else claimed_at,
            footprint=demand.footprint,
            neighbours=demand.neighbours,
            job_class=demand.job_class,
        )
        if backfills:
            attempt.bound = RuntimeBound(Placed.RESERVED)
        elif workload.max_runtime:
            attempt.bound = run_limits.bound_for(job, machine, self.nominations.limits, self.kept_room)
        if job.unmodelled and not streak and job.tasks.gang_size == 1 and not job.in_gang:
            attempt.alternatives = offers.alternatives(self.matchmaker, job, index, machine, now)
        self._book(attempt, now)
        if job.in_gang:
            self.open_gangs.started(job, attempt)
        if streak:
            self.quarantine.probe_started(streak, attempt, now)
        self._decisions.starts.append(attempt)
        job.holds.trial = False
        if job in self.nominations.limits.by_job:
            self.nominations.limits.drop(job)
        return attempt

    def start_nominated(self, nomination: Nomination, machine: Machine, now: float) -> None:
        """Remove the nomination and start its task on `machine`, unless a lowered limit forbids the start."""
        job = nomination.job
        assert job is not None
        is_allowed = not self.allocations.limits.blocking(nomination)
        self.nominations.remove(nomination, now)
        if job.vacancies > 0 and is_allowed:
            self.start(job, machine, now)
        self.nominations.update(nomination.machine, now)

    def start_nominated_gang(self, gang: GangNomination, machines: Sequence[Machine], now: float) -> None:
        """Like `start_nominated` for a gang, with the member of rank r on `machines[r]`."""
        is_allowed = not self.allocations.limits.blocking(gang.members[0])
        self.nominations.remove_gang(gang, now)
        if gang.job.vacancies > 0 and is_allowed:
            self.start_gang(gang.job, machines, now)
        self.nominations.update_all(gang.machines, now)

    def explain(self, job: Job, wait: Wait | None) -> None:
        """Record why the job waits, and tell the caller that the job has changed."""
        job.wait = wait
        self._decisions.changed.append(job)

    def take_decisions(self, next_cycle: float) -> Decisions:
        self.nominations.notices.announce()
        machines, self.changes.machines = self.changes.machines, {}
        return self._decisions.take(machines, next_cycle)

    def _book(self, attempt: Attempt, now: float) -> None:
        self.allocations.book(attempt, now)
        self.quarantine.booked(attempt)
        if attempt.job_class:
            self.headroom.booked(attempt)

    def _release(self, attempt: Attempt, now: float, *, is_pending: bool = False) -> None:
        if attempt.victim_of:
            self.nominations.evictions.reprieve(attempt)
        if attempt.launch:
            self.nominations.notices.released(attempt)
        if attempt.job_class:
            self.headroom.count(attempt, -1)
        self.allocations.release(attempt, now)
        if not is_pending:  # a probe is undecided until its launch is counted
            self.quarantine.released(attempt, now)
        self._decisions.notices.pop(attempt, None)
