"""Storing each Workflow's status. A step's Job is released only after its outcome is stored there."""

from collections.abc import Awaitable, Callable

import orjson

from kuntur import clock
from kuntur.api.notations.times import format_time
from kuntur.api.statuses import without_unknown
from kuntur.api.workflow import WorkflowStatus
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.tracking.records import JobRecord
from kuntur.controller.tracking.status import (
    as_stored,
    is_restoring,
    next_report,
    progress,
    restoring,
    signature,
)
from kuntur.controller.tracking.status_store import StatusStore
from kuntur.controller.workflows.records import WorkflowRecord
from kuntur.kube.client import Object
from kuntur.scheduling.dag.steps import Run
from kuntur.scheduling.model.reasons import Wait


def too_large(record: WorkflowRecord) -> Wait | None:
    least = sum(len(step.name) + len('"",') for step in record.workflow.spec.steps)
    message = "the Workflow is too large to store with its status; use spec.templates, or split the Workflow"
    return Wait("TooLarge", message) if least > record.room else None


def build_status(record: WorkflowRecord) -> Object:
    workflow, steps = record.workflow, _entries(record)
    refusal = next(filter(None, record.making.values()), None)
    phase = "Held" if refusal and not workflow.flow.jobs else workflow.phase
    return as_stored(
        WorkflowStatus,
        {
            **progress(record, phase, refusal or workflow.explanation or _hold_inside(record)),
            **signature(record, record.namespace, workflow.name),
            **workflow.counts(),
            "attempt": workflow.attempt,
            "abortedBy": workflow.aborted_by,
            "succeededSteps": [name for name, each in steps.items() if each is None] or None,
            "steps": [each for each in steps.values() if each] or None,
            "completionTime": workflow.finished_at and format_time(workflow.finished_at),
        },
        record.status,
    )


def _hold_inside(record: WorkflowRecord) -> Wait | None:
    for step, runs in record.inner.items():
        inner = runs.get(record.workflow.of(step).runs)
        if inner and inner.status.get("phase") == "Held":
            return Wait(inner.status["reason"], f"step {step}: {inner.status['message']}")
    return None


def _entries(record: WorkflowRecord) -> dict[str, Object | None]:
    """Return the status entry to store for each step. None stands for a name in `succeededSteps`.

    If a step's new entry does not fit, its old entry stays. The step's Job then keeps our finalizer and
    serves as the record of the outcome.
    """
    known = without_unknown(WorkflowStatus, record.status)
    workflow, entries = record.workflow, _stored_entries(known)
    news: dict[str, Object | None] = {}
    for name, each in workflow.progress.items():
        entry: Object | None = {"name": name, **each.saved()}
        if name in record.making:
            entry = {"name": name, **each.saved(), "phase": "Idle"}
        elif each.phase == "Running":
            entry = {"name": name, **each.saved(), "job": workflow.job_name(name, each.runs)}
        elif each.phase == "Succeeded" and name != workflow.final:
            entry = None
        if entry != entries.get(name, {}):
            news[name] = entry

    def size(name: str, entry: Object | None) -> int:
        return len(orjson.dumps(entry or name)) + 1

    def growth(name: str) -> int:
        return size(name, news[name]) - (size(name, entries[name]) if name in entries else 0)

    unknown = len(orjson.dumps(record.status)) - len(orjson.dumps(known))
    room = record.room - unknown - sum(size(*each) for each in entries.items())
    for more, name in sorted((growth(name), name) for name in news):
        if more <= max(0, room):
            entries[name], room = news[name], room - more
    return entries


def is_on_record(status: Object) -> Callable[[Run], bool]:
    entries = _stored_entries(status)
    return lambda run: (entry := entries.get(run.step, {})) is None or entry.get("runs", 0) > run.number


def _stored_entries(status: Object) -> dict[str, Object | None]:
    return dict.fromkeys(status.get("succeededSteps", ())) | {
        each["name"]: each for each in status.get("steps", ())
    }


class WorkflowStatuses(StatusStore[WorkflowRecord]):
    def __init__(
        self,
        runtime: Runtime,
        *,
        saved: Callable[[JobRecord], None],
        gone: Callable[[str], None],
        corrected: Callable[[WorkflowRecord, WorkflowStatus], None],
        find_jobs: Callable[[WorkflowRecord], Awaitable[None]],
        stop: Callable[[JobRecord], None],
        stored: Callable[[WorkflowRecord], None],
    ) -> None:
        super().__init__(runtime, gone)
        self._saved = saved
        self._corrected = corrected
        self._find_jobs = find_jobs
        self._stop = stop
        self._stored = stored

    def report(self, record: WorkflowRecord) -> None:
        just_finished = record.workflow.finished_at and "completionTime" not in record.status
        just_aborted = record.workflow.aborted_by and "abortedBy" not in record.status
        delay = 0 if just_finished or just_aborted else record.next_report - clock.monotonic()
        self._submit(record, delay)

    async def _store(self, record: WorkflowRecord) -> bool:
        status = build_status(record)
        record.next_report = next_report(record.size)
        if status != record.status and not await self._swap(record, status):
            return False
        covered = is_on_record(status)
        for run, job in list(record.held.values()):
            if covered(run):
                del record.held[job.uid]
                self._saved(job)
            elif "abortedBy" in status and record.workflow.must_stop(run):
                # Only now, or a restarted operator would think that a user had deleted the Job.
                self._stop(job)
        self._stored(record)
        return True

    async def _take_in(self, record: WorkflowRecord, found: Object) -> None:
        if is_restoring(record) and not restoring(found):
            # The watch may lag, and a step whose Job has not been seen would count as deleted.
            await self._find_jobs(record)
            if any(map(is_restoring, (record.unplaced or {}).values())):
                return
        was_unreadable, status = record.unreadable, record.read(found)
        if status and was_unreadable:
            self._corrected(record, status)
