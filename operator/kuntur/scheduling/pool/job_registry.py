"""The unfinished jobs: what each may do, and where it stands in line."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from kuntur.api.notations.indexes import IndexSet
from kuntur.api.pods.needs import Needs
from kuntur.api.policy import PolicySpec
from kuntur.classad import compile_expression
from kuntur.scheduling.fairshare.queues import Queues
from kuntur.scheduling.fairshare.submitters import Submitters
from kuntur.scheduling.matchmaking.matchmaker import Matchmaker
from kuntur.scheduling.model.changes import Changes
from kuntur.scheduling.model.costs import Capacity
from kuntur.scheduling.model.deadlines import Deadlines
from kuntur.scheduling.model.dedication import names_dedicated_host
from kuntur.scheduling.model.gate import Gate
from kuntur.scheduling.model.job import Expressions, Flow, Job
from kuntur.scheduling.model.reasons import Wait, invalid
from kuntur.scheduling.model.resources import WEIGHT_UNIT
from kuntur.scheduling.model.storage import Exclusive, Storage
from kuntur.scheduling.model.workload import Workload
from kuntur.scheduling.pool.allocations import Allocations
from kuntur.scheduling.pool.demands import Demands
from kuntur.scheduling.pool.dependencies import Dependencies
from kuntur.scheduling.pool.nominations import Nominations
from kuntur.scheduling.pool.progress import Progress
from kuntur.scheduling.pool.quarantine import Quarantine

_NO_LIMIT = 2**31


class JobRegistry:
    """The pool's unfinished jobs. A job can start tasks once `add`, `vet` and `admit` have seen it."""

    def __init__(
        self,
        submitters: Submitters,
        queues: Queues,
        matchmaker: Matchmaker,
        allocations: Allocations,
        nominations: Nominations,
        quarantine: Quarantine,
        changes: Changes,
    ) -> None:
        self.wake_ups: Deadlines[Job] = Deadlines()
        self.stall: Wait | None = None
        self.cancelling: dict[Job, None] = {}
        """The jobs that may have unfinished tasks among those that their user has cancelled."""
        self._submitters = submitters
        self._queues = queues
        self._matchmaker = matchmaker
        self._allocations = allocations
        self._nominations = nominations
        self._quarantine = quarantine
        self._changes = changes
        self._dependencies = Dependencies(changes)
        self._jobs: dict[Job, None] = {}
        self.demands = Demands(self._jobs, submitters, matchmaker, allocations, nominations, changes)
        self._serial = itertools.count(1)

    def __iter__(self) -> Iterator[Job]:
        return iter(self._jobs)

    def __reversed__(self) -> Iterator[Job]:
        return reversed(self._jobs)

    def __contains__(self, job: Job) -> bool:
        return job in self._jobs

    def __len__(self) -> int:
        return len(self._jobs)

    # Events from the operator or the simulator

    def add(self, job: Job, now: float) -> None:
        """Add a job, which may have run before. The job starts nothing until it is vetted and admitted."""
        job.standing.serial = next(self._serial)
        self._dependencies.note(job)
        if job.finished_at is None:
            self._jobs[job], job.pacing.stall = None, self.stall
            job.submitter = self._submitters.enrol(job.owner, now)
            for flow in job.flows:
                flow.jobs[job] = None
            self._quarantine.enrol(job)
            self._take_in_workload(job, now)

    def update(self, job: Job, workload: Workload, now: float) -> None:
        """Take in an edit. A job whose expressions or attributes have changed has to be vetted again."""
        known = job.workload
        job.workload = replace(workload, indexes=known.indexes, pod=known.pod)
        if job in self._jobs:
            if known.expected_runtime != workload.expected_runtime:
                self._changes.retimed.update(each.machine.slot for each in self._allocations.of(job).values())
            if job.holds.spec_error or _vetted_part(known) != _vetted_part(workload):
                job.holds.spec_error = job.expressions = None
            self._take_in_workload(job, now)

    def vet(self, job: Job, problems: Iterable[str]) -> None:
        """Hold the job if there are `problems`, or else compile its expressions. Both can be slow."""
        if job not in self._jobs or job.is_vetted:
            return
        job.holds.spec_error = invalid(problems)
        if job.holds.spec_error is None:
            requirements, rank = map(compile_expression, (job.workload.requirements, job.workload.rank))
            job.expressions = Expressions(
                requirements.lean(), rank.lean(), names_dedicated_host(requirements)
            )
        self._changes.touch(job, fresh=True)

    def reject(self, job: Job, spec_error: Wait) -> None:
        """Hold the job until it is next edited."""
        job.holds.spec_error = spec_error
        self._changes.touch(job)

    def set_indexes(self, job: Job, indexes: IndexSet) -> None:
        """Say which tasks the job has, if that was unknown when it was translated."""
        job.workload = replace(job.workload, indexes=indexes)
        job.tasks.select(indexes, job.workload.gang_size)
        if job in self._jobs:
            self._quarantine.enrol(job)
            if job.workload.gang:  # its size may be the number of tasks
                self.demands.review(job)
        self._changes.touch(job)

    def add_task(self, job: Job) -> int:
        """Give an open job one more task, and return its index. The task leaves when its attempt ends."""
        tasks = job.tasks
        fresh = tasks.ready <= job.standing.nominated  # or else it has a task for any machine already
        index = tasks.arrive()
        self._quarantine.enrol(job)
        self._changes.touch(job, fresh=fresh)
        return index

    def remove_task(self, job: Job, index: int) -> None:
        """Take an idle task from an open job."""
        job.tasks.leave(index)
        self._changes.touch(job)

    def admit(self, job: Job, needs: Needs) -> None:
        """Record what the job's pods ask for, after the cluster's admission control has changed them."""
        if job in self._jobs and needs != job.workload.pod.needs:
            job.workload = replace(job.workload, pod=job.workload.pod._replace(needs=needs))
            self.demands.review(job)

    def set_storage(self, job: Job, storage: Storage) -> None:
        """Record the state of the job's claims."""
        if storage == job.storage:
            return
        claims, namespace = self._allocations.claims, job.owner.namespace
        job.storage = storage
        job.exclusive = tuple(
            Exclusive(name, how, claims.of(namespace, name)) for name, how in storage.exclusive
        )
        for allocation in (*self._allocations.of(job).values(), *self._nominations.of(job)):
            claims.add(allocation)
        self.demands.review(job)

    def refuse(self, job: Job, admission_error: Wait | None, *, trial: bool = False) -> None:
        """Hold the job because the cluster refuses its pods. With None, release that hold."""
        job.holds.admission_error, job.holds.trial = admission_error, trial
        self._changes.touch(job)

    def restore(self, job: Job, progress: Progress, now: float) -> None:
        """Merge the job's stored progress into the job, before or after `add`."""
        job.tasks.restore(progress.tasks)
        job.learned_runtime = max(job.learned_runtime, progress.learned_runtime)
        if progress.finished_at is not None:
            job.given_up = progress.given_up
        self._dependencies.remember(job, progress.earlier_ends or {})
        if job in self._jobs:
            self._take_in_times(job, now)
            self._changes.touch(job)
            self.conclude(job, now)
        if progress.finished_at is not None and job not in self._jobs:
            job.finished_at = progress.finished_at

    def remove(self, job: Job, now: float) -> None:
        """Remove a job that was deleted. Its live attempts keep their room until they end."""
        self._dependencies.forget(job)
        self._retire(job, now)

    def _retire(self, job: Job, now: float) -> None:
        self._allocations.disown(job)
        if job not in self._jobs:
            return
        self._nominations.drop_all(job, now)
        del self._jobs[job]
        self.cancelling.pop(job, None)
        self._leave_submitter(job)
        for flow in job.flows:
            del flow.jobs[job]
        self.wake_ups.cancel(job)
        self._changes.touch(job)
        self._quarantine.withdraw(job, now)
        self._matchmaker.forget(job)
        job.expressions = None
        job.pacing.accepted.clear()

    def set_flow(self, job: Job, flow: Flow | None, now: float) -> None:
        """Set the Workflow of a job that is already in the pool."""
        if job not in self._jobs or flow is job.flow:
            return
        self._queues.requeue(job, wants_room=False)
        for each in job.flows:
            del each.jobs[job]
        job.flow = flow
        for each in job.flows:
            each.jobs[job] = None
        self.demands.review(job)
        if job.suspension:
            self._changes.halted[job] = None
        self._allocations.recount([*self._allocations.of(job).values(), *self._nominations.of(job)], now)

    def set_gate(self, job: Job, gate: Gate, now: float) -> None:
        """Say which of the job's tasks may start. The job finishes if it skips all that it has left."""
        if job in self._jobs:
            job.tasks.set_gate(gate)
            self._changes.touch(job, fresh=True)
            self.conclude(job, now)

    def let_pass(self, job: Job, indexes: Iterable[int]) -> None:
        """Let more of the job's tasks through its gate."""
        if job in self._jobs:
            tasks = job.tasks
            # Otherwise the job already has a task for any machine that these could use.
            fresh = tasks.ready - len(tasks.waits) <= job.standing.nominated
            for index in indexes:
                tasks.let_pass(index)
            self._changes.touch(job, fresh=fresh)

    def update_flow(self, flow: Flow, *, priority: int, suspended: bool, max_running: int | None) -> None:
        flow.standing.serial = flow.standing.serial or next(self._serial)
        flow.priority, flow.suspended = priority, suspended
        flow.running.most = WEIGHT_UNIT * (_NO_LIMIT if max_running is None else max_running)
        for job in flow.jobs:
            self._changes.touch(job, fresh=True)
            if suspended:
                self._changes.halted[job] = None

    def set_stall(self, stall: Wait | None) -> None:
        """Keep every job from starting tasks, with `stall` as the reason. With None, let them start again."""
        if stall != self.stall:
            self.stall = stall
            for job in self._jobs:
                job.pacing.stall = stall
                self._changes.touch(job, fresh=True)

    def doubt_data_classes(self, namespaces: frozenset[str] | None) -> None:
        """Hold the jobs that carry a data class, and all the jobs of `namespaces`. With None, release them.

        This is for an invalid Policy that would have changed which data is barred from which machines. The
        Policy in force cannot be trusted for these jobs.
        """
        if namespaces != self.demands.doubted:
            self.demands.doubted = namespaces
            for job in self._jobs:
                self.demands.review(job)

    # Calls from the pool and from a cycle

    def leave_submitters(self) -> None:
        """Detach every job from its submitter before a change of Policy, which can rename submitters."""
        for job in self._jobs:
            self._leave_submitter(job)

    def join_submitters(self, policy: PolicySpec, now: float) -> None:
        """Attach every job to its submitter under the new Policy."""
        self.demands.policy = policy
        for job in self._jobs:
            job.submitter = self._submitters.enrol(job.owner, now)
            self.demands.review(job)

    def review_namespace(self, namespace: str) -> None:
        for job in self._jobs:
            if job.owner.namespace == namespace:
                self.demands.review(job)

    def set_capacity(self, capacity: Capacity) -> None:
        """Work out the groups' quotas from the size of the pool, and review the jobs that this affects."""
        groups = self._submitters.groups
        if groups.capacity == capacity:
            return
        scarce, known = groups.scarce, {limit: (limit.most, limit.withheld) for limit in groups.limits()}
        groups.set_capacity(capacity)
        affected: dict[Job, None] = {}
        if scarce != groups.scarce:
            affected = {job: None for job in self._jobs if job.demand.requests.extended}
        for limit, (most, withheld) in known.items():
            self._changes.loosened |= limit.most > most
            if limit.most + limit.withheld != most + withheld:
                affected |= self.demands.under(limit)
        for job in affected:
            self.demands.review(job)

    def catch_up(self, now: float) -> None:
        """Review the deferred jobs, and those whose delay is over or whose dependencies have changed."""
        changes = self._changes
        self.demands.reprice(now)
        deferred, changes.deferred = changes.deferred, {}
        for job in deferred:
            changes.touch(job, fresh=True)
        for job, awaited, hold in self._dependencies.review():
            job.holds.dependency = hold
            self._keep_back(job, awaited, now)
            changes.touch(job, fresh=True)
        for job in self.wake_ups.pop_due(now):
            pacing = job.pacing
            self._keep_back(job, pacing.awaited, now)
            job.tasks.end_delays(now)
            if pacing.paused_until is not None and pacing.paused_until <= now:
                pacing.paused_until = None
            pacing.avoided = dict(itertools.dropwhile(lambda each: each[1] <= now, pacing.avoided.items()))
            job.tasks.end_waits(lambda wait: wait.until <= now)
            self.plan_wake_up(job)
            changes.touch(job, fresh=True)
        for job in [each for each in changes.out_of_line if each.wrong_size and each in self._jobs]:
            self.demands.review(job)

    def resume_wait(self, job: Job, since: float) -> None:
        """Count the job's wait from a time before the operator started."""
        job.standing.waiting_since = since
        self._changes.touch(job, fresh=True)

    def line_up(self, now: float) -> None:
        """Put the jobs and submitters that have changed where they now belong."""
        changes = self._changes
        for job in changes.out_of_line:
            wants_room, standing = job.wants_room, job.standing
            if wants_room and standing.sort_key is None:
                changes.fresh[job] = None
            if not (wants_room or standing.nominated):
                if job.demand.needs and job.is_vetted and not job.pacing.stall:  # or else the wait goes on
                    standing.waiting_since = None
            elif standing.waiting_since is None:
                standing.waiting_since = job.created if standing.served == (job.created, 0) else now
            if job.demand.members > 1 and wants_room:
                self._wake_to_reserve(job, now)
            self._queues.requeue(job, wants_room=wants_room)
            if job.wrong_size and job in self._jobs:
                changes.deferred[job] = None  # a job's demand never changes in the middle of a cycle
        changes.out_of_line.clear()
        self._queues.line_up(now)

    def _wake_to_reserve(self, job: Job, now: float) -> None:
        """Give a gang a turn when it may reserve. The room that it needs may be free, with no end to come."""
        if now < (due := (job.standing.waiting_since or 0) + self.demands.policy.reserve_after):
            self.wake_ups.set_at_latest(job, due)

    def conclude(self, job: Job, now: float) -> None:
        """Give the job up if it has exceeded maxFailures, and finish it if nothing is left to run."""
        if job.workload.is_open:
            return
        tasks = job.tasks
        if tasks.own_failures > job.workload.max_failures and not job.given_up:
            job.given_up = True
            self._changes.halted[job] = None
        if not tasks.live and (job.given_up or (tasks.selected and tasks.idle <= tasks.skipped)):
            job.finished_at = now
            tasks.end_delays(math.inf)
            self._dependencies.note(job)
            self._retire(job, now)

    def cancel_idle(self, job: Job, now: float) -> None:
        """Fail the idle tasks that the job's user has cancelled."""
        cancel = job.workload.cancelled
        if not any(index in cancel for index in job.tasks.live):
            del self.cancelling[job]
        if job.tasks.cancel_idle(cancel):
            self._changes.touch(job, fresh=True)
            self.conclude(job, now)

    def learn_runtime(self, job: Job, seconds: int) -> None:
        job.learned_runtime = max(job.learned_runtime, seconds)
        self._changes.touch(job)

    def plan_wake_up(self, job: Job) -> None:
        # `avoided` is kept in the order in which its entries expire.
        times = [job.pacing.paused_until, next(iter(job.pacing.avoided.values()), None)]
        times += (wait.until for wait in job.tasks.waits.values())
        times += job.pacing.begins_at, min(job.tasks.delays.values(), default=None)
        if due := [time for time in times if time is not None]:
            self.wake_ups.set(job, min(due))

    def _keep_back(self, job: Job, awaited: Wait | None, now: float) -> None:
        """Apply `after` and `notBefore`. A job that they release has waited for room only from now."""
        pacing, standing, not_before = job.pacing, job.standing, job.workload.not_before
        was_early, is_due = job.is_early, not_before is None or not_before <= now
        pacing.awaited, pacing.begins_at = awaited, None if is_due else not_before
        if was_early and not job.is_early:
            standing.released_at, standing.served = now, (now, standing.served[1])

    def _take_in_times(self, job: Job, now: float) -> None:
        """Apply the fields that make tasks wait. A shorter `retryDelay` also shortens present waits."""
        workload, tasks = job.workload, job.tasks
        self._dependencies.follow(job)
        self._keep_back(job, job.pacing.awaited, now)
        for index, until in tasks.delays.items():
            tasks.delay(index, min(until, now + workload.delay_after(tasks.tries(index).failures)))
        self.plan_wake_up(job)

    def _take_in_workload(self, job: Job, now: float) -> None:
        self._take_in_times(job, now)
        self.demands.review(job)
        if job.suspension:
            self._changes.halted[job] = None
        if job.workload.cancel:
            self.cancelling[job] = None
        self.conclude(job, now)

    def _leave_submitter(self, job: Job) -> None:
        assert job.submitter is not None
        self._queues.requeue(job, wants_room=False)
        self.demands.withdraw(job)
        self._submitters.release(job.submitter, job.owner)
        job.submitter = None


def _vetted_part(workload: Workload) -> tuple[object, ...]:
    """The fields that can have a spec error, and can be edited."""
    return workload.requirements, workload.rank, workload.attributes
