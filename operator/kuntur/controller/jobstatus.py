"""Storing each Job's status. Only once an attempt's end is stored there may its pod go."""

import logging
import math
import time
from collections.abc import Awaitable, Callable
from functools import partial

from kuntur.api.job import JobStatus
from kuntur.api.times import format_time, parse_time
from kuntur.controller.events import Events
from kuntur.controller.expiry import plan_deletion
from kuntur.controller.records import JobRecord, TaskPod
from kuntur.controller.runtime import Runtime
from kuntur.controller.status import as_stored, next_report, progress, replace_status
from kuntur.kube.client import ApiError, Object
from kuntur.scheduling.waiting import UNCHECKED

log = logging.getLogger(__name__)


def build_status(record: JobRecord) -> Object:
    job = record.job
    return as_stored(
        JobStatus,
        {
            **job.tasks.save(),
            **progress(record, job.phase, job.explanation),
            "expectedStart": format_time(job.expected_start) if job.expected_start < math.inf else None,
            "learnedRuntime": job.learned_runtime or None,
            "itemSources": record.item_uids,
            "itemCount": record.item_count,
            "completionTime": job.finished_at and format_time(job.finished_at),
        },
    )


def restore_status(record: JobRecord) -> None:
    """Add what the stored status knows to the job."""
    job = record.job
    try:
        status = JobStatus.model_validate(record.status)
        job.tasks.restore(status)
    except ValueError as error:
        log.error("the status of Job %s/%s is unreadable: %s", job.owner.namespace, job.owner.job, error)
        return
    job.learned_runtime = max(job.learned_runtime, status.learned_runtime or 0)
    record.item_uids = record.item_uids or status.item_sources
    record.item_count = record.item_count or status.item_count
    if status.completion_time and job.submitter is None:
        job.finished_at = parse_time(status.completion_time)
        job.given_up = status.reason == "MaxFailures"


class JobStatuses:
    def __init__(
        self,
        runtime: Runtime,
        events: Events,
        *,
        saved: Callable[[TaskPod], None],
        stored: Callable[[JobRecord], None],
        gone: Callable[[str], None],
    ) -> None:
        self.prerequisites: list[Callable[[JobRecord], Awaitable[None]]] = []
        """Each is awaited between the making of a status and its storing."""
        self._runtime = runtime
        self._events = events
        self._saved = saved
        self._stored = stored
        self._gone = gone

    def report(self, record: JobRecord) -> None:
        if not self._runtime.loaded.is_set():
            return
        # A check that takes the usual moment is not worth a write.
        delay = 5 if record.job.explanation is UNCHECKED else record.next_report - time.monotonic()
        if record.job.finished_at is not None:  # others wait for this one
            delay = 0
        self._runtime.writes.submit(record.lane("status"), record, partial(self._write, record), delay)

    async def _write(self, record: JobRecord) -> None:
        if record.gone:
            return
        status, covered = build_status(record), len(record.unsaved)
        for prerequisite in self.prerequisites:
            await prerequisite(record)
        if status != record.status:
            size = len(status["succeededIndexes"]) + len(status["failedIndexes"]) + record.size
            record.next_report = next_report(size)
            try:
                stored = await replace_status(
                    self._runtime.client, record.url, status, version=record.version
                )
            except ApiError as error:
                if error.status not in (404, 409):
                    raise
                await self._catch_up(record)
                return
            self._announce(record, status)
            record.status, record.version = status, stored["metadata"]["resourceVersion"]
        saved, record.unsaved = record.unsaved[:covered], record.unsaved[covered:]
        for task in saved:
            self._saved(task)
        self._stored(record)
        plan_deletion(self._runtime, record)

    async def _catch_up(self, record: JobRecord) -> None:
        """The Job changed under us: mostly its spec, or by a write of ours whose reply was lost."""
        found = await self._runtime.client.find(record.url)
        if found is None or found["metadata"]["uid"] != record.job.uid:
            self._gone(record.job.uid)
            return
        stored = found.get("status", {})
        record.version, record.next_report = found["metadata"]["resourceVersion"], 0
        if stored != record.status:
            record.status = stored
            restore_status(record)
            self._runtime.pool.recount_job(record.job, time.time())
            self._runtime.pool_changed.set()
        self.report(record)

    def _announce(self, record: JobRecord, status: Object) -> None:
        phase, before = status["phase"], record.status
        cause = f"{status.get('reason')}: {status.get('message')}"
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
