"""Keeping each Workflow in step with its object and with its Jobs."""

from collections import defaultdict
from functools import partial

from kuntur import clock
from kuntur.api import names
from kuntur.api.notations.indexes import IndexSet
from kuntur.api.workflow import WorkflowSpec, WorkflowStatus
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.tracking.expiry import plan_deletion
from kuntur.controller.tracking.finalizers import release_job
from kuntur.controller.tracking.records import JobRecord
from kuntur.controller.tracking.resync import Resync
from kuntur.controller.tracking.status import is_restoring, size_without_status
from kuntur.controller.workflows import nested
from kuntur.controller.workflows.records import WorkflowRecord, new_workflow, read_spec
from kuntur.controller.workflows.status import WorkflowStatuses, too_large
from kuntur.controller.workflows.step_jobs import StepJobs, run_of
from kuntur.kube.client import Object
from kuntur.scheduling.dag.chains import lasting_gate
from kuntur.scheduling.dag.steps import Run
from kuntur.scheduling.model import reasons
from kuntur.scheduling.model.reasons import Wait
from kuntur.translation.jobs import edit_flow, open_gates

_LATE = Wait(
    "Superseded", "the Workflow has already recorded this run of the step, so this Job is not needed"
)
_LATE_WORKFLOW = Wait("Superseded", "this run of the step is over; resume the outermost Workflow instead")

_Carrier = JobRecord | WorkflowRecord | None
"""What carries out a run, or None if that has been deleted."""


class Workflows:
    def __init__(self, runtime: Runtime, jobs: Resync) -> None:
        self._runtime = runtime
        self._records: dict[str, WorkflowRecord] = {}
        self.resync = Resync(runtime, "workflows", self)
        self._steps = StepJobs(runtime, jobs, self.resync, changed=self._advance)
        self._statuses = WorkflowStatuses(
            runtime,
            saved=self._release,
            gone=self.forget,
            corrected=self._resume,
            find_jobs=self._steps.find,
            stop=self._steps.stop,
            stored=self._pass_on,
        )
        self._found_at_start: dict[str, JobRecord] | None = {}

    def observe(self, body: Object) -> None:
        metadata = body["metadata"]
        record = self._records.get(metadata["uid"])
        if "deletionTimestamp" in metadata:
            self.forget(metadata["uid"])
        elif record is None or metadata["generation"] > record.generation:
            spec, problems = read_spec(body)
            record = record or self._add(body, spec)
            record.generation, record.size = metadata["generation"], size_without_status(body)
            record.next_report, workflow = 0, record.workflow
            workflow.update(spec)
            workflow.reject(reasons.invalid(problems) or workflow.spec_error or too_large(record))
            edit_flow(self._runtime.pool, workflow.flow, spec)
            self._runtime.pool_changed.set()
            self._tell_outer(record)
            self._advance_all(record)
        elif record.unreadable:  # the status may have been corrected
            self._advance(record)

    def forget(self, uid: str) -> None:
        if record := self._records.pop(uid, None):
            record.gone = True
            plan_deletion(self._runtime, record)
            for job in (*(job for _, job in record.held.values()), *(record.unplaced or {}).values()):
                self._release(job)
            nested.unlink(record)
            self._tell_outer(record)

    def follow(self, job: JobRecord) -> None:
        """Update a Job's Workflow after the Job was seen, had its status stored, or was deleted."""
        if not (
            job.workflow_uid or job.job.flow or job.job.tasks.gate or names.STEP_FINALIZER in job.finalizers
        ):
            return
        if self._found_at_start is not None:
            self._found_at_start[job.uid] = job
        elif record := self._take_in(job):
            self._advance(record)

    def take_over(self) -> None:
        """Match the Jobs that existed at start-up with their Workflows.

        Call this once every Job and Workflow has been listed, because a Job that is still missing counts as
        deleted.
        """
        assert self._found_at_start is not None
        found, self._found_at_start = self._found_at_start, None
        self._link_found()
        runs: defaultdict[WorkflowRecord, list[tuple[Run, _Carrier]]] = defaultdict(list)
        for job in found.values():
            record = self._records.get(job.workflow_uid or "")
            if record and record.unplaced is None and (run := run_of(job, record.workflow)):
                runs[record].append((run, job))
            else:
                self._take_in(job)
        for record in self._records.values():
            self._replay(record, runs[record])
        for record in self._records.values():
            self._advance(record)

    def _link_found(self) -> None:
        for record in self._records.values():
            nested.link(record, self._records)
        for record in self._records.values():
            if record.outer:
                nested.inherit_progress(record)
                self._replan(record)

    def _resume(self, record: WorkflowRecord, status: WorkflowStatus) -> None:
        """Continue a Workflow whose stored status has become readable again."""
        if record.unplaced is not None:
            workflow, jobs, record.unplaced = record.workflow, record.unplaced.values(), None
            if record.status:
                workflow.restore(status)
            self._replan(record)
            self._replay(record, [(run, job) for job in jobs if (run := run_of(job, workflow))])
        self._advance(record)

    def _replan(self, record: WorkflowRecord) -> None:
        workflow, spec_error = record.workflow, record.workflow.spec_error
        workflow.update(workflow.spec)
        workflow.reject(spec_error)

    def _replay(self, record: WorkflowRecord, runs: list[tuple[Run, _Carrier]]) -> None:
        if record.unplaced is None:
            runs += ((each.origin.run, each) for each in record.nested if each.origin)
        workflow, there = record.workflow, {run[:2] for run, _ in runs}
        for name, each in workflow.progress.items():
            if each.phase == "Running" and (name, each.runs) not in there:
                runs.append((Run(name, each.runs, record.status.get("attempt", 0)), None))
        for run, job in sorted(runs, key=lambda each: workflow.order(each[0])):
            if isinstance(job, WorkflowRecord):
                self._take_in_nested(job)
            elif job:
                self._take_in(job)
            elif workflow.begin(run):
                workflow.end(run, None)

    def _add(self, body: Object, spec: WorkflowSpec) -> WorkflowRecord:
        metadata, stored = body["metadata"], body.get("status", {})
        workflow = new_workflow(metadata, spec)
        record = WorkflowRecord(workflow, metadata["namespace"], metadata["resourceVersion"], {})
        if (status := record.read(body)) is None:
            record.unplaced = {}
        elif stored:
            workflow.restore(status)
        self._records[workflow.uid], record.origin = record, nested.origin_of(metadata)
        if self._found_at_start is None:
            nested.link(record, self._records)
            nested.inherit_progress(record)
        return record

    def _take_in(self, job: JobRecord) -> WorkflowRecord | None:
        record, pool = self._records.get(job.workflow_uid or ""), self._runtime.pool
        run = record and run_of(job, record.workflow)
        if not (record and run):
            if job.workflow_uid is None:  # orphaned on purpose; a Job with a deleted owner is about to go
                pool.jobs.set_flow(job.job, None, clock.now())
                if (gate := job.job.tasks.gate) and gate.expected is not gate.passed:
                    pool.jobs.set_gate(job.job, lasting_gate(gate), clock.now())
                self._runtime.pool_changed.set()
            if not is_restoring(job):  # a write would get in the way of the backup tool's
                self._release(job)
            return None
        if record.unplaced is not None:
            record.unplaced[job.uid] = job
            pool.jobs.set_flow(job.job, record.workflow.flow, clock.now())
            return record
        workflow, over = record.workflow, job.gone or "completionTime" in job.status
        if names.STEP_FINALIZER in job.finalizers:
            record.held[job.uid] = run, job
        if workflow.begin(run):
            record.making.pop(run.step, None)
            if run.stage == "job":
                workflow.of(run.step).note_items(job.notes.get(names.DIGEST_ANNOTATION))
            pool.jobs.set_flow(job.job, workflow.flow, clock.now())
            if over:
                workflow.end(run, job.job, job.item_count)
            elif run.stage == "job":
                if job.status.get("phase") == "Held" and not job.job.suspension:
                    self._steps.tell_of_hold(record, run)
                # Only a success that is stored is sure never to be run again.
                stored = partial(IndexSet.parse, job.status.get("succeededIndexes", ""))
                workflow.chains.observe(run.step, job.job, stored)
        elif not over:  # the request to create this Job arrived late
            pool.jobs.reject(job.job, _LATE)
        return record

    def _take_in_nested(self, inner: WorkflowRecord) -> bool:
        """Return whether the Workflow carries out the present run of its step, or has just ended it."""
        if not (inner.origin and (outer := inner.outer)) or outer.unplaced is not None:
            return False
        run = inner.origin.run
        if not outer.workflow.begin(run):
            if not inner.is_over and not inner.unreadable:
                inner.workflow.reject(_LATE_WORKFLOW)
            return False
        outer.making.pop(run.step, None)
        if inner.is_over:
            outer.workflow.end_nested(run, inner.workflow)
        return True

    def _tell_outer(self, inner: WorkflowRecord) -> None:
        if self._found_at_start is None and inner.outer and self._take_in_nested(inner):
            self._advance(inner.outer)

    def _pass_on(self, record: WorkflowRecord) -> None:
        """Act on a status that has been stored, in the Workflows around and inside."""
        self._tell_outer(record)
        for inner in record.nested if "abortedBy" in record.status else ():
            if inner.origin and record.workflow.must_stop(inner.origin.run):
                self._steps.stop_nested(inner)

    def _advance_all(self, record: WorkflowRecord) -> None:
        self._advance(record)
        for inner in record.nested:
            self._advance_all(inner)

    def _advance(self, record: WorkflowRecord) -> None:
        if self._found_at_start is None and not (record.gone or record.is_adrift):
            for run in () if record.unreadable else record.workflow.advance(clock.now()):
                self._steps.make(record, run)
            if not record.unreadable and open_gates(self._runtime.pool, record.workflow, clock.now()):
                self._runtime.pool_changed.set()
            self._statuses.report(record)
            if not record.unreadable and (due := record.workflow.wake_at) is not None:
                wake, lane = partial(self._wake, record), record.lane("waking workflows")
                self._runtime.work_queue.submit(lane, (record, "wake"), wake, due - clock.now())

    async def _wake(self, record: WorkflowRecord) -> None:
        self._advance(record)

    def _release(self, job: JobRecord) -> None:
        if names.STEP_FINALIZER in job.finalizers:
            job.finalizers -= {names.STEP_FINALIZER}
            release = partial(release_job, self._runtime.client, job.url, job.uid, [names.STEP_FINALIZER])
            self._runtime.work_queue.submit(job.lane("releasing jobs"), (job.uid, Workflows), release)
