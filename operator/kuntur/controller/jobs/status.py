"""Storing each Job's status. A pod is released only after its attempt's end is stored in the status."""

import math
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import islice

from kuntur import clock
from kuntur.api.job import MOST_TASKS, JobSpec, JobStatus
from kuntur.api.notations.indexes import IndexSet
from kuntur.api.notations.times import format_duration, format_time, parse_time
from kuntur.api.statuses import read_job_status
from kuntur.controller.observability.events import Events
from kuntur.controller.pods.admission import Admission
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.runtime.work_queue import Lane
from kuntur.controller.tracking.records import JobRecord, TaskPod
from kuntur.controller.tracking.status import (
    as_stored,
    next_report,
    progress,
    restoring,
    signature,
    unreadable,
)
from kuntur.controller.tracking.status_store import StatusStore
from kuntur.kube.client import Object
from kuntur.scheduling.model.reasons import RESTORING, UNCHECKED, UNREADABLE
from kuntur.scheduling.pool.pool import Pool
from kuntur.scheduling.pool.progress import Progress
from kuntur.translation.progress import read_tasks, write_tasks
from kuntur.translation.storage import write_reach

_BATCH = 200
"""How many Jobs are reported at a time after a restart. The namespaces share this number."""


def build_status(record: JobRecord, pool: Pool) -> Object:
    job, expected_start = record.job, pool.nominations.expected_start(record.job)
    return as_stored(
        JobStatus,
        {
            **write_tasks(job.tasks, record.describe_item),
            **progress(record, job.phase, job.explanation),
            **signature(record, job.owner.namespace, job.owner.job),
            "expectedStart": format_time(expected_start) if expected_start < math.inf else None,
            "dependencies": job.earlier_ends or None,
            **_class_of(record),
            "gangSize": job.workload.gang_size if job.workload.gang and job.knows_its_tasks else None,
            "learnedRuntime": job.learned_runtime or None,
            "volumes": write_reach(job.storage) or None,
            "itemSources": record.item_uids,
            "itemCount": record.item_count,
            "completionTime": job.finished_at and format_time(job.finished_at),
        },
        record.status,
    )


def _class_of(record: JobRecord) -> Object:
    """A Job that has finished keeps the class that it had, whatever becomes of the Policy."""
    if record.status.get("completionTime"):
        return {field: record.status.get(field) for field in ("jobClass", "defaultRuntime")}
    workload = record.job.workload
    runtime = None if workload.asked_runtime else workload.max_runtime
    return {"jobClass": record.job.demand.job_class, "defaultRuntime": runtime and format_duration(runtime)}


def restore_status(
    record: JobRecord,
    body: Object,
    pool: Pool,
    read_status: Callable[[Object, JobSpec], JobStatus] = read_job_status,
) -> None:
    """Restore the Job's progress from its stored status, or record why the status cannot be used."""
    stored = body.get("status", {})
    if hold := restoring(body):
        record.unreadable = hold
        _size_by_items(record, pool)
        return
    try:
        status = read_status(stored, record.spec)
    except ValueError as error:
        record.unreadable = unreadable(error)
        _size_by_items(record, pool)
    else:
        record.status, record.unreadable = stored, None
        record.item_uids = record.item_uids or status.item_sources
        record.item_count = record.item_count or status.item_count
        _size_by_items(record, pool)
        pool.jobs.restore(record.job, _progress(status, record), clock.now())


def _size_by_items(record: JobRecord, pool: Pool) -> None:
    if record.spec.items_from:
        indexes = IndexSet()
        # While the number of items is unknown, a pod with any index may be one of the job's tasks.
        if size := record.item_count or (record.unreadable and MOST_TASKS):
            with suppress(ValueError):  # admission reads the items again, and names the cause
                indexes = record.spec.selected(size)
        pool.jobs.set_indexes(record.job, indexes)


def _progress(status: JobStatus, record: JobRecord) -> Progress:
    tasks = read_tasks(status)
    # While the status was unreadable, the hold took the place of the reason for the Job's end.
    cut_short = status.idle > 0 and not record.job.tasks.gate
    stopped = cut_short or len(tasks.failed) - len(tasks.cancelled) > record.spec.max_failures
    return Progress(
        tasks,
        status.learned_runtime or 0,
        parse_time(status.completion_time) if status.completion_time else None,
        given_up=stopped if status.reason in (UNREADABLE, RESTORING) else status.reason == "MaxFailures",
        earlier_ends=status.dependencies,
    )


class JobStatuses(StatusStore[JobRecord]):
    def __init__(
        self,
        runtime: Runtime,
        events: Events,
        admission: Admission,
        *,
        saved: Callable[[TaskPod], None],
        stored: Callable[[JobRecord], None],
        gone: Callable[[str], None],
    ) -> None:
        self.prerequisites: list[Callable[[JobRecord], Awaitable[None]]] = []
        """Callbacks that are awaited after a status is built and before it is stored."""
        super().__init__(runtime, gone)
        self._events = events
        self._admission = admission
        self._saved = saved
        self._stored = stored
        self._unreviewed: dict[Lane, dict[JobRecord, None]] = {}
        """The Jobs that were found at start-up, and whose turn to be reported has yet to come."""

    def report_all(self, records: Iterable[JobRecord]) -> None:
        """Report Jobs a batch at a time. Few need a write, and those few should not queue behind the rest.

        Each namespace has its own batches, so that its backlog of writes delays no other.
        """
        for record in records:
            if record.pods:
                self.report(record)
            else:
                self._unreviewed.setdefault(record.lane("status"), {})[record] = None
        for lane in self._unreviewed:
            self._plan_batch(lane)

    def _plan_batch(self, lane: Lane) -> None:
        self._runtime.work_queue.submit(lane, (self, lane), partial(self._report_batch, lane))

    async def _report_batch(self, lane: Lane) -> None:
        left = self._unreviewed[lane]
        for record in list(islice(left, max(lane.width, _BATCH // len(self._unreviewed)))):
            del left[record]
            self.report(record)
        if left:
            self._plan_batch(lane)
        else:
            del self._unreviewed[lane]

    def report(self, record: JobRecord) -> None:
        awaits_batch = not record.pods and record in self._unreviewed.get(record.lane("status"), ())
        if awaits_batch or not self._runtime.loaded.is_set():
            return
        # Admission usually takes only a moment, so the reason Checking is written only if it lasts.
        delay = 5 if record.job.explanation is UNCHECKED else record.next_report - clock.monotonic()
        if record.job.finished_at is not None:  # Workflows and users wait for the final status
            delay = 0
        self._submit(record, delay)

    async def _store(self, record: JobRecord) -> bool:
        status, covered = build_status(record, self._runtime.pool), len(record.unsaved)
        for prerequisite in self.prerequisites:
            await prerequisite(record)
        if status != (before := record.status):
            size = len(status["succeededIndexes"]) + len(status["failedIndexes"]) + record.size
            record.next_report = next_report(size)
            if not await self._swap(record, status):
                return False
            self._announce(record, before, status)
        saved, record.unsaved = record.unsaved[:covered], record.unsaved[covered:]
        for task in saved:
            self._saved(task)
        self._stored(record)
        return True

    async def _take_in(self, record: JobRecord, found: Object) -> None:
        stored = found.get("status", {})
        if stored != record.status or record.unreadable:
            self._restore(record, found)
        if (hold := record.unreadable) and hold.reason != RESTORING and stored.get("message") != hold.message:
            self._events.note(record, "Held", f"{hold.reason}: {hold.message}", warning=True)

    def _restore(self, record: JobRecord, found: Object) -> None:
        before = record.unreadable
        restore_status(record, found, self._runtime.pool)
        if record.unreadable != before:
            self._admission.restore_hold(record)
            self._admission.check(record)
        self._runtime.pool_changed.set()

    def _announce(self, record: JobRecord, before: Object, status: Object) -> None:
        phase = status["phase"]
        cause = f"{status.get('reason')}: {status.get('message')}"
        kept = record.job.kept_runtime
        if (
            kept
            and kept.message in status.get("message", "")
            and kept.message not in before.get("message", "")
        ):
            self._events.note(record, kept.reason, kept.message, warning=True)
        if phase == "Held" and status.get("reason") != before.get("reason"):
            self._events.note(record, "Held", cause, warning=True)
        elif phase == before.get("phase"):
            return
        elif phase == "Succeeded":
            self._events.note(record, "Completed", f"all {status['succeeded']} tasks succeeded")
        elif phase == "Failed":
            self._events.note(record, "Failed", cause, warning=True)
        elif before.get("phase") == "Held":
            self._events.note(record, "Released", f"no longer held for {before.get('reason')}")
