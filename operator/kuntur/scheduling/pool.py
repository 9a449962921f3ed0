"""The pool: everything that a cycle decides on. The operator and the simulator tell it what happens."""

import itertools
from collections.abc import Iterator
from contextlib import suppress

from kuntur.api.job import JobSpec
from kuntur.api.pods import Needs
from kuntur.api.policy import PolicySpec
from kuntur.classad import compile_expression
from kuntur.scheduling import holds, outcomes, quarantine
from kuntur.scheduling.accountant import Accountant
from kuntur.scheduling.ads import next_minute
from kuntur.scheduling.deadlines import Deadlines
from kuntur.scheduling.job import Attempt, Job, Wait
from kuntur.scheduling.machines import Machines
from kuntur.scheduling.matchmaking import Matchmaker
from kuntur.scheduling.outcomes import Ending, Outcome
from kuntur.scheduling.resources import Resources, weigh
from kuntur.scheduling.submitters import Submitters


class Pool:
    def __init__(self) -> None:
        self.policy = PolicySpec()
        self.machines = Machines(self.policy)
        self.matchmaker = Matchmaker(self.machines)
        self.accountant = Accountant(self.policy.fair_share.half_life)
        self.submitters = Submitters(self.policy, self.accountant)
        self.jobs: dict[Job, None] = {}
        """The unfinished ones."""

        # What the next cycle has to look at.
        self.touched: dict[Job, bool] = {}
        """Jobs that changed; true for those that may now use room that they could not use before."""
        self.halted: dict[Job, None] = {}
        """Jobs whose live attempts must stop."""
        self.wake_ups: Deadlines[Job] = Deadlines()
        self.overruns: Deadlines[Attempt] = Deadlines()
        self.explained = (0, 0.0)
        """The version of the machines, and the time, at which every job's wait was last explained."""

        self._doubted: frozenset[str] | None = None
        self._serial = itertools.count(1)

    @property
    def machines_version(self) -> int:
        return self.matchmaker.epoch + self.machines.version

    def attempts(self) -> Iterator[Attempt]:
        for machine in self.machines.by_name.values():
            yield from machine.attempts

    def touch(self, job: Job, *, fresh: bool = False) -> None:
        if fresh or job not in self.touched:
            self.touched[job] = fresh

    def set_policy(self, policy: PolicySpec, now: float) -> None:
        """Weights, factors and the very names of submitters may change, so everything is charged anew."""
        attempts = list(self.attempts())
        for attempt in attempts:
            self._discharge(attempt, now)
        for job in self.jobs:
            self._withdraw(job)
        self.policy = policy
        self.machines.set_policy(policy)
        self.accountant.set_half_life(policy.fair_share.half_life, now)
        self.submitters = Submitters(policy, self.accountant)
        for job in self.jobs:
            self._enrol(job, now)
        for attempt in attempts:
            self._charge(attempt, now)

    def doubt_data_classes(self, namespaces: frozenset[str] | None) -> None:
        """An invalid Policy would have changed what is barred where, so the one in force cannot be trusted.

        Jobs that carry a data class are held, and so are those of these namespaces. None ends that.
        """
        if namespaces != self._doubted:
            self._doubted = namespaces
            for job in self.jobs:
                self._review(job)

    # Jobs

    def add_job(self, job: Job, now: float) -> None:
        """Take in a job, which may have run before. It starts nothing until it is admitted."""
        job.serial, job.served = next(self._serial), (job.created, 0)
        if not job.spec.items_from:
            with suppress(ValueError):  # the flaw names it
                self.size_job(job, len(job.spec.items or ()) or job.spec.count)
        if job.finished_at is None:
            self.jobs[job] = None
            self._enrol(job, now)
            self.update_job(job, job.spec, now)

    def update_job(self, job: Job, spec: JobSpec, now: float) -> None:
        job.spec = spec
        if job in self.jobs:
            job.flaw = holds.flaw(spec)
            if job.flaw is None:
                job.requirements, job.rank = map(compile_expression, (spec.requirements, spec.rank))
            self._review(job)
            if spec.suspend:
                self.halted[job] = None
            self._conclude(job, now)

    def size_job(self, job: Job, size: int) -> None:
        """Say how many tasks the array has. Raises ValueError if `indexes` does not suit that."""
        job.tasks.selected = job.spec.selected(size)
        self.touch(job)

    def admit_job(self, job: Job, needs: Needs) -> None:
        """Say what the job's pods ask for, as admission leaves them."""
        if job in self.jobs and needs != job.needs:
            job.needs, job.requests = needs, Resources.of_pod(needs.requests)
            self._review(job)

    def refuse_job(self, job: Job, refusal: Wait | None, *, trial: bool = False) -> None:
        """Hold a job for a cause in the cluster, or say that the cause is gone."""
        job.refusal, job.trial = refusal, trial
        self.touch(job)

    def recount_job(self, job: Job, now: float) -> None:
        """Its tasks were restored from a record that knew more."""
        if job in self.jobs:
            self.touch(job)
            self._conclude(job, now)

    def remove_job(self, job: Job) -> None:
        """Its live attempts keep their room, and are charged, until they end."""
        for attempt in job.tasks.live.values():
            attempt.job = None
        job.tasks.live.clear()
        self._retire(job)

    def _enrol(self, job: Job, now: float) -> None:
        job.submitter = self.submitters.claim(job.owner, now)
        for ceiling in job.submitter.ceilings:
            ceiling.jobs[job] = None
        self._review(job)

    def _withdraw(self, job: Job) -> None:
        assert job.submitter is not None
        self.submitters.requeue(job, wants_room=False)
        for ceiling in job.submitter.ceilings:
            del ceiling.jobs[job]
        self.submitters.release(job.submitter)
        job.submitter = None

    def _retire(self, job: Job) -> None:
        if job in self.jobs:
            del self.jobs[job]
            self._withdraw(job)
            self.wake_ups.cancel(job)
            job.match = job.requirements = job.rank = None

    def _review(self, job: Job) -> None:
        """Work out what follows from the job's spec and needs under the Policy."""
        assert job.submitter is not None
        job.carries, job.match = job.owner.carries(self.policy), None
        if job.needs is not None:
            job.weight = weigh(job.requests, self.policy.fair_share.resource_weights)
        for ceiling in job.submitter.ceilings:
            ceiling.heaviest = max(ceiling.heaviest, job.weight)
        job.breach = holds.breach(job, self.policy, self._doubted)
        self.touch(job, fresh=True)

    def _conclude(self, job: Job, now: float) -> None:
        """Halt or finish the job if its spec or its counts call for that."""
        tasks = job.tasks
        if len(tasks.failed) > job.spec.max_failures and not job.given_up:
            job.given_up = True
            self.halted[job] = None
        if not tasks.live and (job.given_up or (tasks.selected and tasks.idle <= 0)):
            job.finished_at = now
            self._retire(job)

    # Attempts

    def book(self, attempt: Attempt, now: float) -> None:
        """Give room to an attempt: one that a cycle starts, or one that was found running."""
        attempt.machine.attempts[attempt] = None
        self.machines.occupy(attempt.machine, attempt.requests)
        if attempt.machine.preempt:
            self.machines.reviews.set_at_latest(attempt.machine, next_minute(now))
        self._charge(attempt, now)
        assert attempt.submitter is not None
        attempt.submitter.served = now, next(self._serial)
        if job := attempt.job:
            job.tasks.live[attempt.index] = attempt
            job.served, job.trial = attempt.submitter.served, False
            self.touch(job)

    def adopt(self, attempt: Attempt, now: float) -> None:
        """Book an attempt that no cycle of this pool decided on."""
        self.book(attempt, now)
        self.machines.review_now(attempt.machine)
        if attempt.job and (attempt.job.spec.suspend or attempt.job.given_up):
            self.halted[attempt.job] = None

    def began(self, attempt: Attempt, at: float) -> None:
        """Its containers run. Time spent pulling an image does not count toward `maxRuntime`."""
        attempt.running_since = at
        if attempt.max_runtime is not None:
            self.overruns.set(attempt, at + attempt.max_runtime)

    def unbook(self, attempt: Attempt, now: float) -> None:
        """Take back a start that never happened. The task's next attempt has the same number."""
        self._release(attempt, now)
        if job := attempt.job:
            job.tasks.put_back(attempt.index, job.tasks.tries(attempt.index))
            self._conclude(job, now)

    def end(self, attempt: Attempt, ending: Ending, now: float) -> Outcome | None:
        """Free the attempt's room and count it. None if its job is gone, or has counted it already."""
        self._release(attempt, now)
        job = attempt.job
        if job is None:
            return None
        outcome = None
        if job.tasks.is_counted(attempt.index, attempt.number):
            job.tasks.put_back(attempt.index, job.tasks.tries(attempt.index))
        else:
            outcome = outcomes.count(job, attempt, ending, now)
        if outcome is Outcome.SUCCEEDED:
            quarantine.note_success(self, job, attempt.machine, now)
        elif outcome in (Outcome.RETRIED, Outcome.FAILED):
            quarantine.note_failure(self, job, attempt.machine, now)
        if job.paused_until or job.avoided:
            self.plan_wake_up(job)
        self._conclude(job, now)
        return outcome

    def plan_wake_up(self, job: Job) -> None:
        # Machines are forgiven in the order in which they refused, so the first is the earliest.
        times = (job.paused_until, next(iter(job.avoided.values()), None))
        if due := [time for time in times if time is not None]:
            self.wake_ups.set(job, min(due))

    def _release(self, attempt: Attempt, now: float) -> None:
        assert attempt.submitter is not None
        attempt.submitter.served = now, attempt.submitter.served[1]
        self._discharge(attempt, now)
        del attempt.machine.attempts[attempt]
        self.machines.vacate(attempt.machine, attempt.requests)
        self.overruns.cancel(attempt)
        if job := attempt.job:
            del job.tasks.live[attempt.index]
            job.served = now, job.served[1]
            self.touch(job)

    def _charge(self, attempt: Attempt, now: float) -> None:
        job = attempt.job
        if job is not None and attempt.requests is job.requests:
            attempt.weight = job.weight
        else:
            attempt.weight = weigh(attempt.requests, self.policy.fair_share.resource_weights)
        attempt.submitter = self.submitters.claim(attempt.owner, now)
        self.submitters.charge(attempt.submitter, attempt.weight, now)
        if job is not None:
            job.allocated += attempt.weight

    def _discharge(self, attempt: Attempt, now: float) -> None:
        assert attempt.submitter is not None
        self.submitters.charge(attempt.submitter, -attempt.weight, now)
        self.submitters.release(attempt.submitter)
        if attempt.job is not None:
            attempt.job.allocated -= attempt.weight
