"""The pool: everything that a cycle decides on. The operator and the simulator tell it what happens."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from kuntur.api.job import JobSpec
from kuntur.api.pods import Needs
from kuntur.api.policy import PolicySpec
from kuntur.classad import compile_expression
from kuntur.scheduling import holds, outcomes, quarantine
from kuntur.scheduling.accountant import Accountant
from kuntur.scheduling.ads import next_minute
from kuntur.scheduling.deadlines import Deadlines
from kuntur.scheduling.decisions import Decisions
from kuntur.scheduling.holdings import Attempt, Holding, Notice, StopReason
from kuntur.scheduling.job import Job, Wait
from kuntur.scheduling.limits import Takes, licences_of
from kuntur.scheduling.machine import Machine
from kuntur.scheduling.machines import Machines
from kuntur.scheduling.matchmaking import Match, Matchmaker
from kuntur.scheduling.outcomes import Ending, Outcome
from kuntur.scheduling.promises import Promises
from kuntur.scheduling.resources import Resources, weigh
from kuntur.scheduling.submitters import Submitters

_SIZES_REMEMBERED = 8


class Reusable(NamedTuple):
    """The room of a task that has just finished."""

    submitter: tuple[str, str]
    machine: Machine
    requests: Resources
    claimed_at: float


class Pool:
    def __init__(self) -> None:
        self.policy = PolicySpec()
        self.machines = Machines(self.policy)
        self.matchmaker = Matchmaker(self.machines)
        self.accountant = Accountant(self.policy.fair_share.half_life)
        self.group_accountant = Accountant(self.policy.fair_share.half_life)
        self.submitters = Submitters(self.policy, self.accountant, self.group_accountant)
        self.promises = Promises(self)
        self.jobs: dict[Job, None] = {}
        """The unfinished ones."""
        self.decisions = Decisions()
        """Those that the next cycle will return."""

        # What the next cycle has to look at.
        self.touched: dict[Job, None] = {}
        self.fresh: dict[Job, None] = {}
        """Jobs that may now use room that they could not use before."""
        self.deferred: dict[Job, None] = {}
        """Jobs whose namespace had used up the last cycle's evaluation steps."""
        self.halted: dict[Job, None] = {}
        """Jobs whose live attempts must stop."""
        self.reusable: list[Reusable] = []
        self.wake_ups: Deadlines[Job] = Deadlines()
        self.overruns: Deadlines[Attempt] = Deadlines()
        self.explained = (0, 0.0)
        """The version of the machines, and the time, at which every job's wait was last explained."""
        self.searched = (0.0, 0)
        """The time, and the version of the machines, at which victims were last searched for."""
        self.next_search = math.inf

        self._out_of_line: dict[Job, None] = {}
        self._doubted: frozenset[str] | None = None
        self._serial = itertools.count(1)

    @property
    def machines_version(self) -> int:
        return self.matchmaker.epoch + self.machines.version

    def attempts(self) -> Iterator[Attempt]:
        for machine in self.machines.by_name.values():
            yield from machine.attempts

    def touch(self, job: Job, *, fresh: bool = False) -> None:
        self.touched[job] = self._out_of_line[job] = None
        if fresh:
            self.fresh[job] = None

    def match(self, job: Job) -> Match | None:
        match = self.matchmaker.match(job)
        if match is None:
            self.deferred[job] = None
        return match

    def catch_up(self, now: float) -> None:
        """Begin a cycle: take in the time, and the changes to the machines."""
        self.matchmaker.refresh(now)
        for quota in self.submitters.groups.set_capacity(self.machines.weight):
            for job in list(quota.jobs):
                self._review(job)
        deferred, self.deferred = self.deferred, {}
        for job in deferred:
            self.touch(job, fresh=True)
        for job in self.wake_ups.pop_due(now):
            if job.paused_until is not None and job.paused_until <= now:
                job.paused_until = None
            job.avoided = dict(itertools.dropwhile(lambda avoided: avoided[1] <= now, job.avoided.items()))
            self._plan_wake_up(job)
            self.touch(job, fresh=True)

    def line_up(self, now: float) -> None:
        """Put the jobs and submitters that changed where they now belong."""
        for job in self._out_of_line:
            wants_room = job.wants_room
            if wants_room and job.turn is None:
                self.fresh[job] = None
            if not (wants_room or job.promises):
                job.waiting_since = None
            elif job.waiting_since is None:
                job.waiting_since = job.created if job.served == (job.created, 0) else now
            self.submitters.requeue(job, wants_room=wants_room)
        self._out_of_line.clear()
        self.submitters.line_up(now)

    def set_policy(self, policy: PolicySpec, now: float) -> None:
        """Weights, factors and the very names of submitters may change, so everything is charged anew."""
        holdings = [*self.attempts(), *self.promises.all()]
        for holding in holdings:
            self.discharge(holding, now)
        for job in self.jobs:
            self._withdraw(job)
        self.policy = policy
        self.machines.set_policy(policy)
        for accountant in (self.accountant, self.group_accountant):
            accountant.set_half_life(policy.fair_share.half_life, now)
        self.submitters = Submitters(policy, self.accountant, self.group_accountant)
        self.submitters.groups.set_capacity(self.machines.weight)
        for job in self.jobs:
            self._enrol(job, now)
        for holding in holdings:
            self.charge(holding, now)
            if isinstance(holding, Attempt) and holding.promised_to:
                self.submitters.charge_leaving(holding, 1)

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

    def remove_job(self, job: Job, now: float) -> None:
        """Its live attempts keep their room, and are charged, until they end."""
        for attempt in job.tasks.live.values():
            attempt.job = None
        job.tasks.live.clear()
        self._take_out(job, now)

    def _enrol(self, job: Job, now: float) -> None:
        job.submitter = self.submitters.enrol(job.owner, now)
        self._review(job)

    def _withdraw(self, job: Job) -> None:
        assert job.submitter is not None
        self.submitters.requeue(job, wants_room=False)
        self._set_takes(job, ())
        self.submitters.release(job.submitter)
        job.submitter = None

    def _take_out(self, job: Job, now: float) -> None:
        if job in self.jobs:
            for promise in list(job.promises):
                self.promises.drop(promise, now)
            del self.jobs[job]
            self._withdraw(job)
            self.wake_ups.cancel(job)
            job.match = job.requirements = job.rank = None

    def _review(self, job: Job) -> None:
        """Work out what follows from the job's spec and needs under the Policy."""
        assert job.submitter is not None
        job.carries, job.match = job.owner.carries(self.policy), None
        job.licences = licences_of(job.spec.concurrency_limits)
        if job.needs is not None:
            job.weight = weigh(job.requests, self.policy.fair_share.resource_weights)
        self._set_takes(job, self.submitters.takes(job.submitter, job.weight, job.licences))
        job.breach = holds.breach(job, self.policy, self.submitters.groups, self._doubted)
        self.touch(job, fresh=True)

    def _set_takes(self, job: Job, takes: Takes) -> None:
        for limit, _ in job.takes:
            del limit.jobs[job]
        job.takes = takes
        for limit, amount in takes:
            limit.jobs[job], limit.largest = None, max(limit.largest, amount)

    def _conclude(self, job: Job, now: float) -> None:
        """Halt or finish the job if its spec or its counts call for that."""
        tasks = job.tasks
        if len(tasks.failed) > job.spec.max_failures and not job.given_up:
            job.given_up = True
            self.halted[job] = None
        if not tasks.live and (job.given_up or (tasks.selected and tasks.idle <= 0)):
            job.finished_at = now
            self._take_out(job, now)

    # Attempts

    def start(self, job: Job, machine: Machine, now: float) -> Attempt:
        """Decide to start the job's next task."""
        index = job.tasks.next_idle()
        number, limit = job.tasks.tries(index).ended, job.spec.max_runtime
        attempt = Attempt(job, job.owner, machine, job.requests, job.licences, index, number, now, limit, now)
        self._book(attempt, now)
        self.decisions.starts.append(attempt)
        job.trial = False
        return attempt

    def stop(self, attempt: Attempt, reason: StopReason) -> bool:
        """Decide to stop it, unless that is decided. On a lost node, the earlier decision has no effect."""
        if attempt.stopping and (attempt.stopping is reason or reason is not StopReason.NODE_LOST):
            return False
        attempt.stopping = reason
        self.decisions.stops.append(attempt)
        return True

    def give_notice(self, attempt: Attempt, notice: Notice | None) -> None:
        if notice != attempt.notice:
            attempt.notice = notice
            self.decisions.notices[attempt] = self.decisions.machines[attempt.machine] = None

    def adopt(self, attempt: Attempt, now: float) -> None:
        """Book an attempt that no cycle of this pool decided on."""
        self._book(attempt, now)
        self.machines.review_now(attempt.machine)
        if attempt.job and (attempt.job.spec.suspend or attempt.job.given_up):
            self.halted[attempt.job] = None

    def began(self, attempt: Attempt, at: float) -> None:
        """Its containers run. Time spent pulling an image does not count toward `maxRuntime`."""
        attempt.running_since = at
        if attempt.machine.promises:
            self.machines.unsettled[attempt.machine] = None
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
        if self.policy.claim_worklife and (submitter := attempt.submitter) and not attempt.stopping:
            key = submitter.name, submitter.group_name
            self.reusable.append(Reusable(key, attempt.machine, attempt.requests, attempt.claimed_at))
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
            self._plan_wake_up(job)
        self._conclude(job, now)
        return outcome

    def _plan_wake_up(self, job: Job) -> None:
        # Machines are forgiven in the order in which they refused, so the first is the earliest.
        times = (job.paused_until, next(iter(job.avoided.values()), None))
        if due := [time for time in times if time is not None]:
            self.wake_ups.set(job, min(due))

    def _book(self, attempt: Attempt, now: float) -> None:
        machine = attempt.machine
        machine.attempts[attempt] = None
        self.machines.occupy(machine, attempt.requests)
        machine.last_starts[attempt.requests] = max(
            machine.last_starts.pop(attempt.requests, 0), attempt.booked_at
        )
        if len(machine.last_starts) > _SIZES_REMEMBERED:
            del machine.last_starts[next(iter(machine.last_starts))]
        if machine.preempt:
            self.machines.reviews.set_at_latest(machine, next_minute(now))
        self.charge(attempt, now)
        self.note_served(attempt, now)
        if attempt.job:
            attempt.job.tasks.live[attempt.index] = attempt

    def _release(self, attempt: Attempt, now: float) -> None:
        assert attempt.submitter is not None
        attempt.submitter.served = now, attempt.submitter.served[1]
        if attempt.promised_to:
            self.promises.spare(attempt)
        self.discharge(attempt, now)
        del attempt.machine.attempts[attempt]
        self.machines.vacate(attempt.machine, attempt.requests)
        self.overruns.cancel(attempt)
        self.decisions.notices.pop(attempt, None)
        if job := attempt.job:
            del job.tasks.live[attempt.index]
            job.served = now, job.served[1]
            self.touch(job)

    # Holdings

    def charge(self, holding: Holding, now: float) -> None:
        job = holding.job
        if job is not None and holding.requests is job.requests:
            holding.weight = job.weight
        else:
            holding.weight = weigh(holding.requests, self.policy.fair_share.resource_weights)
        holding.submitter = self.submitters.enrol(holding.owner, now)
        holding.takes = self.submitters.takes(holding.submitter, holding.weight, holding.licences)
        self.submitters.charge(holding, 1, now)

    def discharge(self, holding: Holding, now: float) -> None:
        assert holding.submitter is not None
        self.submitters.charge(holding, -1, now)
        self.submitters.release(holding.submitter)

    def note_served(self, holding: Holding, now: float) -> None:
        assert holding.submitter is not None
        served = holding.submitter.served = now, next(self._serial)
        for group in holding.submitter.group.path:
            group.served = served[1]
        if job := holding.job:
            job.served = served
            self.touch(job)
