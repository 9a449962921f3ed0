"""Which of a Workflow's steps get a Job, and when. The operator and the simulator make the Jobs."""

from collections import Counter
from typing import Any

from kuntur.api.job import Phase
from kuntur.api.names import FAILED_VARIABLE, RETRY_VARIABLE
from kuntur.api.notations.indexes import IndexSet
from kuntur.api.notations.times import parse_time
from kuntur.api.plan import Plan, job_name
from kuntur.api.step_parts import as_retried, script_of
from kuntur.api.workflow import Step, StepPhase, WorkflowSpec, WorkflowStatus
from kuntur.scheduling.dag import variables
from kuntur.scheduling.dag.chains import Chains
from kuntur.scheduling.dag.nesting import HALTED, Position
from kuntur.scheduling.dag.prerequisites import Prerequisites
from kuntur.scheduling.dag.ready import ReadySteps, RunningSteps, Turn
from kuntur.scheduling.dag.stages import Result, judge, judge_exit, next_stage
from kuntur.scheduling.dag.step_tasks import all_tasks, is_cut_off, tasks_left
from kuntur.scheduling.dag.steps import Progress, Run
from kuntur.scheduling.model import reasons
from kuntur.scheduling.model.job import Flow, Job
from kuntur.scheduling.model.limits import Limit
from kuntur.scheduling.model.reasons import DEPENDENCY_FAILED, SUSPENDED, Wait

_UNTRIED = Progress()
_LONGEST_MESSAGE = 1000


class Workflow:
    """The state of one Workflow: its stored record, plus the Jobs that the record does not cover yet.

    After a restart, call `restore` and `update`. Then call `begin` and `end` for each of the Workflow's Jobs,
    sorted by `order`.
    """

    def __init__(self, uid: str, name: str, created: float, spec: WorkflowSpec) -> None:
        self.uid, self.name, self.spec = uid, name, spec
        self.flow = Flow(Limit("MaxRunning", name, 0), created)
        self.position = Position(name)
        self.plan: Plan | None = None
        """The plan of the latest valid spec."""
        self.spec_error: Wait | None = None
        self.attempt = spec.attempt
        self.finished_at: float | None = None
        self.progress: dict[str, Progress] = {}
        """The progress of each step that has had a Job, including steps that an edit has since removed."""
        self.final: str | None = None
        self.aborted_by: str | None = None
        self._deferred: dict[str, float] = {}
        self.chains = Chains(self.of)
        self._steps: dict[str, Step] = {}
        self._running = RunningSteps()
        self._after: Prerequisites[str] = Prerequisites()
        self._ready = ReadySteps(self._is_due, self._is_full)
        self._places: dict[str, int] = {}

    def reject(self, spec_error: Wait | None) -> None:
        """Hold the Workflow until its next edit, for an error that its plan does not show.

        None does nothing.
        """
        self.spec_error = spec_error or self.spec_error

    def nest_in(self, outer: "Workflow", step: str) -> None:
        """Make this the Workflow of a step of `outer`. Call this before it has Jobs, and then `update`."""
        self.flow.nest_in(outer.flow)
        self.position = outer.position.inside(step)

    def restore(self, status: WorkflowStatus) -> None:
        self.attempt, self.aborted_by = status.attempt, status.aborted_by
        self.finished_at = parse_time(status.completion_time) if status.completion_time else None
        self.progress = {name: Progress("Succeeded") for name in status.succeeded_steps or ()}
        self.progress |= {each.name: Progress.restored(each) for each in status.steps or ()}

    def update(self, spec: WorkflowSpec) -> None:
        self.spec = spec
        try:
            self.plan, self.spec_error = Plan(spec, len(self.flow.around)), None
        except ValueError as error:
            self.spec_error = reasons.invalid(error.args)
        if spec.attempt > self.attempt:
            self.attempt, self.finished_at, self.aborted_by = spec.attempt, None, None
            for progress in self.progress.values():
                progress.failures = 0
                if progress.phase == "Failed":
                    progress.phase, progress.cancelled, progress.exit_code = "Idle", IndexSet(), 0
        self._take_stock()

    def advance(self, now: float) -> list[Run]:
        """Return the runs whose Jobs should be made now. Their steps count as running from here on."""
        runs = []
        for name in [name for name, due in self._deferred.items() if due <= now]:
            del self._deferred[name]
            self.progress[name].not_before = None
            self._offer(name)
        while self.plan and self.finished_at is None and not self.hold and (step := self._next(self.plan)):
            progress = self.of(step.name)
            run = Run(step.name, progress.runs, self.attempt, next_stage(step, progress))
            if run.stage == "job" and step.noop:
                self._occupy(step.name)
                self._conclude(run, Result.SUCCEEDED, 0)
                continue
            self.begin(run)
            progress = self.progress[step.name]
            if run.stage == "job" and tasks_left(self.plan, step, progress) == "":
                self._complete(step.name)
            elif step.after_each and is_cut_off(self.plan, step, progress, self.chains.expected(step.name)):
                progress.reason = DEPENDENCY_FAILED
                self._settle(step.name, "Failed")
            else:
                runs.append(run)
        over = self._at_rest() and (self.final is None or self.of(self.final).phase != "Idle")
        if over and self.finished_at is None and not self.spec_error:
            self.finished_at = now
        return runs

    def begin(self, run: Run) -> bool:
        """Record that the run has a Job, or will have one. Return False if its end is already recorded."""
        progress, final = self.progress.setdefault(run.step, Progress()), self.final
        if run.number < progress.runs or (progress.phase == "Succeeded" and run.step != final):
            return False
        progress.runs, progress.message = run.number, None
        self._occupy(run.step)
        if final and self.of(final).phase != "Running" and self.of(final).runs:
            self.progress[final] = Progress(runs=self.of(final).runs)  # it is no longer the last to have run
            self._deferred.pop(final, None)
        return True

    def end(self, run: Run, job: Job | None, item_count: int | None = None) -> None:
        """Record that the run's Job has finished or was deleted.

        `job` is None if nothing is known about it.
        """
        progress, step = self.progress[run.step], self._steps.get(run.step)
        progress.runs += 1
        if job and run.stage == "job":
            progress.done.update(job.tasks.succeeded)
            progress.cancelled.update(job.tasks.cancelled)
            progress.item_count = item_count or progress.item_count
        if job and job.phase == "Failed" and not job.tasks.failed:
            self._settle(run.step, "Idle")  # it has only skipped tasks, so `advance` decides what follows
        elif job and job.finished_at is not None:
            result, exit_code = judge(step, progress, run.stage, job)
            if result is Result.FAILED and (failure := job.explanation):
                progress.reason = failure.reason if run.stage == "job" else f"{run.stage.title()}Failed"
            self._conclude(run, result, exit_code)
        elif self.must_stop(run):
            progress.reason = "Aborted"
            self._start_over(run.step, "Idle")
        else:  # whoever deletes a step's Job wants it stopped, not retried
            progress.reason = "Deleted"
            self._fail(run, may_retry=False)

    def end_nested(self, run: Run, inner: "Workflow") -> None:
        """Record that the run's Workflow has finished or was deleted."""
        if inner.finished_at is None:
            self.end(run, None)
            return
        if (exit_code := inner.exit_code) and (failure := inner.explanation):
            self.progress[run.step].reason = failure.reason
        self.end_without_job(run, exit_code, inner.finished_at)

    def end_without_job(self, run: Run, exit_code: int, now: float) -> None:
        """Record the end of a run that had a Workflow, or a file that left it nothing to do."""
        progress = self.progress[run.step]
        progress.runs += 1
        self._conclude(run, *judge_exit(self._steps.get(run.step), progress, run.stage, exit_code, {}, now))

    def refuse(self, run: Run, cause: Wait) -> None:
        """Fail a run because of the file from which it takes its items or its Workflow."""
        progress = self.progress[run.step]
        progress.runs += 1
        progress.reason, progress.message = cause.reason, cause.message[:_LONGEST_MESSAGE]
        self._fail(run, may_retry=True)

    def nesting_step(self, run: Run) -> Step | None:
        """Return the run's step if the run is to have a Workflow in place of a Job."""
        step = self.plan.steps.get(run.step) if self.plan else None
        if not (step and step.nests and run.stage == "job") or self.must_stop(run):
            return None
        return as_retried(step, self.of(run.step).failures)

    @property
    def exit_code(self) -> int:
        """The exit code that a finished Workflow has for the step that ran it."""
        if self._has_succeeded():
            return 0
        step = self._steps.get(self.aborted_by or "")
        if step and step.abort_on:
            return step.abort_on.exit_with or step.abort_on.exit_code or 1
        return next(filter(None, (self.of(name).exit_code for name in sorted(self._failed()))), 1)

    def must_stop(self, run: Run) -> bool:
        """Whether the run's Job is to be deleted unless it has finished, because the Workflow is aborted."""
        return self.aborted_by is not None and run.step != self.final

    @property
    def wake_at(self) -> float | None:
        """When to call `advance` even if nothing has happened."""
        return min(self._deferred.values(), default=None)

    def order(self, run: Run) -> tuple[int, bool, int]:
        """Return a key that sorts runs in the order in which they began, wherever that order matters."""
        return run.attempt, run.step == self.final, run.number

    def take_back(self, run: Run) -> None:
        """Make the run's step idle again, because its Job was not made."""
        self._settle(run.step, "Idle")

    def job_name(self, step: str, number: int) -> str:
        return job_name(self.name, self.uid, step, number)

    def job_spec(self, run: Run) -> dict[str, Any] | None:
        """Return the manifest spec of the run's Job, or None if an edit left the step nothing to run."""
        step = self.plan and self.plan.steps.get(run.step)
        if not (self.plan and step) or self.must_stop(run):
            return None
        if run.stage != "job":
            return self.script_spec(run.step, run.stage)
        if step.noop or (left := tasks_left(self.plan, step, self.of(run.step))) == "":
            return None
        spec = self._written(step, as_retried(step, self.of(run.step).failures), {})
        return {**spec, "indexes": left} if left else spec

    def script_spec(self, name: str, script: str) -> dict[str, Any] | None:
        """Return the manifest spec of the Job of a step's script, or None if there is no such script."""
        step = self.plan and self.plan.steps.get(name)
        if not (self.plan and step and (part := script_of(step, script))):
            return None
        if script != "post":
            return self._written(step, part, {})
        tasks = all_tasks(self.plan, step, self.of(name))
        return self._written(step, part, variables.of_result(step, self.of(name), tasks))

    def is_gated(self, run: Run) -> bool:
        """Whether the run's Job must be made with a closed gate."""
        return run.step in self._steps and bool(self._steps[run.step].after_each)

    def of(self, step: str) -> Progress:
        return self.progress.get(step, _UNTRIED)

    def counts(self) -> dict[str, int]:
        tally = Counter(self.of(step.name).phase for step in self.spec.steps)
        return {phase.lower(): tally[phase] for phase in ("Idle", "Running", "Succeeded", "Failed")}

    @property
    def hold(self) -> Wait | None:
        if self.spec.suspend:
            return SUSPENDED
        return HALTED if any(each.suspended for each in self.flow.around) else self.spec_error

    @property
    def phase(self) -> Phase:
        if self.finished_at is not None:
            return "Succeeded" if self._has_succeeded() else "Failed"
        jobs = self.flow.jobs
        if self.hold or (jobs and len(jobs) >= self._running.total() and all(job.hold for job in jobs)):
            return "Held"
        return "Running" if self._running.total() else "Idle"

    @property
    def explanation(self) -> Wait | None:
        failed = self._failed()
        listed = ", ".join(failed[:10]) + (f" and {len(failed) - 10} more" if len(failed) > 10 else "")
        if cause := next((self.of(name).message for name in failed if self.of(name).message), None):
            listed += f" ({cause})"
        advice = f"to try again, run kuntur resume {self.position.outermost}"
        steps = "steps" if len(failed) > 1 else "step"
        failure = Wait("StepsFailed", f"{steps} {listed} did not succeed; {advice}") if failed else None
        if self.aborted_by:
            failure = Wait("Aborted", f"step {self.aborted_by} exited with the code in its abortOn")
        if self.finished_at is not None:
            return None if self._has_succeeded() and not self.aborted_by else failure
        held = (
            Wait(job.hold.reason, f"Job {job.owner.job}: {job.hold.message}")
            for job in self.flow.jobs
            if job.hold
        )
        paused = Wait("MaxJobs", "spec.maxJobs or the limit of a category allows no Job to start")
        stuck = not self._running.total() and bool(self._ready)
        name = next(iter(self._deferred), None)
        deferred = Wait("Deferred", f"a script of step {name} has asked to run again later") if name else None
        return self.hold or next(held, failure) or (paused if stuck else deferred)

    def _has_succeeded(self) -> bool:
        failed = self._failed()
        if self.final and (self.final in failed or self._steps[self.final].decides_result):
            return self.final not in failed
        if self.aborted_by:
            return bool(self.plan and self.plan.succeeds_if_aborted_by(self.aborted_by))
        return not failed

    def _written(self, step: Step, part: Step, given: dict[str, object]) -> dict[str, Any]:
        assert self.plan is not None
        if step.retries:
            given[RETRY_VARIABLE] = self.of(step.name).failures
        if step.progress_vars:
            given |= variables.of_workflow(self.plan, self.progress, self.aborted_by, step)
        elif step.final:
            given[FAILED_VARIABLE] = int(bool(self._failed()))
        written = self.plan.written(part, {name: str(value) for name, value in given.items()})
        return self.position.resolve(written)

    def _failed(self) -> list[str]:
        return [name for name, progress in self.progress.items() if progress.phase == "Failed"]

    def _take_stock(self) -> None:
        self._steps = {step.name: step for step in (self.plan or self).spec.steps}
        self.final = next((name for name, step in self._steps.items() if step.final), None)
        self._running, self._deferred = RunningSteps(), {}
        self._ready.clear()
        self.chains.replan(self.plan)
        for name, progress in self.progress.items():
            if progress.phase == "Running":
                progress.category = self._category(name)
                self._running.add(progress.category)
        steps = self.plan.spec.steps if self.plan else ()
        self._places = {step.name: place for place, step in enumerate(steps)}
        self._after = Prerequisites()
        for step in steps:
            unmet = (parent for parent in step.after if self.of(parent).phase != "Succeeded")
            self._after.expect(step.name, dict.fromkeys(unmet, "Succeeded"))
        for step in steps:
            self._offer(step.name)

    def _occupy(self, name: str) -> None:
        progress = self.progress.setdefault(name, Progress())
        if progress.phase != "Running":
            progress.phase, progress.category, progress.not_before = "Running", self._category(name), None
            self._running.add(progress.category)
            self._deferred.pop(name, None)
            self.chains.began(name)
            for follower in self.chains.followers(name):
                self._offer(follower)

    def _conclude(self, run: Run, result: Result, exit_code: int | None) -> None:
        """Act on the end of one stage of a step."""
        step = self._steps.get(run.step)
        aborts = bool(step and step.abort_on and exit_code == step.abort_on.exit_code)
        # A failure from before the Workflow was resumed is tried again instead.
        if aborts and not self.aborted_by and (run.attempt == self.attempt or not exit_code):
            self.aborted_by = run.step
            self._ready.clear()
            self._deferred.clear()
        if result is Result.FAILED or (aborts and exit_code):
            self._fail(run, may_retry=not (aborts or (step and exit_code == step.unless_exit)))
            if step and step.passes_exit_code and self.of(run.step).phase == "Failed":
                self.progress[run.step].exit_code = exit_code or 0
        elif result is Result.GOES_ON:
            self._settle(run.step, "Idle")
        elif run.stage == "job":
            self._complete(run.step)
        else:
            self._settle(run.step, "Succeeded")

    def _fail(self, run: Run, *, may_retry: bool) -> None:
        progress, step = self.progress[run.step], self._steps.get(run.step)
        progress.failures += run.attempt == self.attempt
        retried = may_retry and step and progress.failures <= step.retries
        self._start_over(run.step, "Idle" if retried or run.attempt < self.attempt else "Failed")

    def _complete(self, name: str) -> None:
        """End a step that has no task left to run."""
        progress = self.progress[name]
        if progress.cancelled:
            progress.reason = "Cancelled"
        self._start_over(name, "Failed" if progress.cancelled else "Succeeded")

    def _start_over(self, name: str, phase: StepPhase) -> None:
        step = self._steps.get(name)
        self.progress[name].start_over(whole=bool(step and (step.retry_all or step.post)))
        self._settle(name, phase)

    def _settle(self, name: str, phase: StepPhase) -> None:
        progress = self.progress[name]
        self._running.remove(progress.category)
        self._ready.reconsider(progress.category)
        self.chains.ended(name)
        progress.phase = phase
        self._offer(name)
        if phase == "Succeeded":
            self.progress[name] = Progress(phase, progress.runs)
            for child in self._after.ended(name, phase):
                self._offer(child)

    def _offer(self, name: str) -> None:
        step = self.plan and self.plan.steps.get(name)
        if not (self.plan and step) or self.of(name).phase != "Idle" or (self.aborted_by and not step.final):
            return
        if (due := self.of(name).not_before) is not None:
            self._deferred[name] = due
        elif not step.final and not self._after.unmet(name):
            # A retry keeps its place if the Jobs that follow the step would otherwise give up on it.
            awaited = bool(self.chains.followers(name) and self.of(name).failures)
            order = not awaited, -self.plan.job_spec(step).priority, self._places[name]
            self._ready.add(Turn(order, name, step.category))

    def _next(self, plan: Plan) -> Step | None:
        most, final = plan.spec.max_jobs, self.final
        is_full = most is not None and self._running.total() >= most
        if is_full or (final and self.of(final).phase == "Running"):
            return None
        if first := self._ready.first():
            return plan.steps[first]
        return plan.steps[final] if final and self._at_rest() and self.of(final).phase == "Idle" else None

    def _at_rest(self) -> bool:
        """Whether no step is running, and no step but the final one is ready."""
        return not (self._running.total() or self._deferred or self._ready)

    def _is_due(self, name: str) -> bool:
        return self.of(name).phase == "Idle" and name not in self._deferred and self.chains.may_begin(name)

    def _is_full(self, category: str) -> bool:
        assert self.plan is not None
        return self._running.of(category) >= self.plan.spec.categories[category]

    def _category(self, name: str) -> str | None:
        return step.category if (step := self._steps.get(name)) else None
