"""Making the history's rows. A row is stored in the backlog before its pod or Job changes or is removed.

If a pod's end is not yet in its Job's status, the next operator counts the pod again and makes its row again.
Once the status records the end, the row can no longer be rebuilt. So the status is written only after the row
is stored.
"""

from __future__ import annotations

import math
import uuid
from typing import TYPE_CHECKING, NamedTuple

from kuntur import clock
from kuntur.api.names import RUN_ANNOTATION
from kuntur.controller.history.backlog import Backlog
from kuntur.controller.history.delivery import Delivery
from kuntur.controller.history.pages import NoRoomError
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.runtime.work_queue import Lane
from kuntur.controller.tracking.pod_state import TERMINAL_PHASES, PodState
from kuntur.controller.tracking.records import JobRecord, TaskPod
from kuntur.history.rows import ABANDONED, AttemptRow, JobRow, Row
from kuntur.scheduling.dag.steps import Run
from kuntur.scheduling.model.allocation import Attempt
from kuntur.scheduling.model.reasons import Wait
from kuntur.scheduling.model.submitter import Submitter
from kuntur.scheduling.model.workload import Owner
from kuntur.scheduling.pool.outcomes import Ending, Outcome

if TYPE_CHECKING:
    from kuntur.history.writing import Writer

_LONGEST_TEXT = 1024
_STORE_SECONDS = 0.5
_STALL_AT, _RESUME_BELOW = 0.75, 0.5
_STALL = Wait(
    "HistoryBacklogFull",
    "no task starts until the backlog of history rows can be written to the database; tell an administrator",
)


class EndedPod(NamedTuple):
    uid: str
    name: str
    job_uid: str | None
    state: PodState | None
    seen_at: float | None = None
    """When the operator saw the end, if that was not just now."""


class History:
    """Records finished attempts and Jobs. Without a writer, it records nothing."""

    def __init__(self, runtime: Runtime, writer: Writer | None) -> None:
        self.backlog = Backlog(
            runtime.client,
            runtime.namespace,
            may_drop=lambda: runtime.drops_backlogs,
            changed=runtime.pool_changed.set,
        )
        self.delivery = Delivery(self.backlog, writer) if writer else None
        self.kept = writer is not None
        self._runtime = runtime

    @property
    def is_failing(self) -> bool:
        return self.delivery is not None and self.delivery.trouble is not None

    def attempt_ended(self, task: TaskPod, attempt: Attempt, ending: Ending, outcome: Outcome | None) -> None:
        if self.kept:
            task.history_mark = self._add(_task_row(task, attempt, ending, outcome))
            if task.record:
                task.record.history_mark = task.history_mark

    def external_ended(self, pod: EndedPod, attempt: Attempt, ending: Ending, outcome: Outcome) -> None:
        """Add the row of another controller's pod.

        Its name stands for the task, because its index in the pool would not outlast a restart.
        """
        if self.kept:
            submitter = attempt.submitter or self._submitter_of(attempt.owner)
            row = _attempt_row(pod, attempt, submitter, ending, outcome)
            self._add(row._replace(job=row.job[:_LONGEST_TEXT], task_index=0, attempt=0, item=pod.name))

    def follow(self, record: JobRecord) -> None:
        """Add the row for a Job that has just finished.

        If the Job's stored status already says that it has finished, its row was added before.
        """
        finished = record.job.finished_at is not None and "completionTime" not in record.status
        if self.kept and finished and not record.in_history:
            record.in_history = True
            record.history_mark = self._add(self._job_row(record))

    async def store_rows_of(self, record: JobRecord) -> None:
        self.follow(record)
        try:
            await self.backlog.store(record.history_mark)
        except NoRoomError:
            # The new counts must wait for their rows, but the Job can say why.
            if self._runtime.pool.jobs.stall and record.status.get("reason") != _STALL.reason:
                await self._runtime.client.patch(f"{record.url}/status", {"status": _STALL._asdict()})
                record.status = {**record.status, **_STALL._asdict()}
            raise

    def pace_the_pool(self) -> None:
        """Keep tasks from starting while the backlog is nearly full.

        The running tasks need the rest of the backlog for their rows.
        """
        backlog, pool = self.backlog, self._runtime.pool
        nearly_full = backlog.fullness >= (_RESUME_BELOW if pool.jobs.stall else _STALL_AT)
        stalls = (nearly_full or (backlog.blocked and self.is_failing)) and not self._runtime.drops_backlogs
        pool.jobs.set_stall(_STALL if stalls else None)

    def _add(self, row: Row) -> int:
        # A status write or a finalizer's removal usually stores the row sooner, but a pod that has vanished
        # causes neither.
        self._runtime.work_queue.submit(Lane("saving history"), self, self.backlog.store, _STORE_SECONDS)
        return self.backlog.add(row)

    def _submitter_of(self, owner: Owner) -> Submitter:
        """Find the submitter of work that has finished, and so has none any more."""
        submitters = self._runtime.pool.submitters
        submitter = submitters.enrol(owner, clock.now())
        submitters.release(submitter, owner)
        return submitter

    def _job_row(self, record: JobRecord) -> JobRow:
        job = record.job
        assert job.finished_at is not None
        submitter, tasks = self._submitter_of(job.owner), job.tasks
        return JobRow(
            job_uid=job.uid,
            namespace=job.owner.namespace,
            job=job.owner.job,
            workflow=job.owner.workflow,
            step=_step(record),
            user_name=job.owner.user,
            submitter=submitter.name,
            group_name=submitter.group_name or None,
            submitted_at=int(job.created),
            ended_at=int(job.finished_at),
            outcome=job.phase,
            reason=job.explanation.reason if job.explanation else None,
            tasks=len(tasks.selected),
            succeeded=len(tasks.succeeded),
            failed=len(tasks.failed),
            evictions=tasks.evictions,
        )


def _task_row(task: TaskPod, attempt: Attempt, ending: Ending, outcome: Outcome | None) -> AttemptRow:
    assert attempt.submitter is not None
    record = task.record
    job_uid = record.uid if record else task.job_uid
    # An attempt whose pod name was taken by another pod has no pod UID, so one is derived.
    uid = task.uid or str(uuid.uuid5(uuid.NAMESPACE_URL, f"{job_uid}/{task.name}"))
    pod = EndedPod(uid, task.name, job_uid, task.state, task.ended_at)
    row = _attempt_row(pod, attempt, attempt.submitter, ending, outcome)
    return (
        row._replace(step=_step(record), item=record.describe_item(attempt.index) or None) if record else row
    )


def _attempt_row(
    pod: EndedPod, attempt: Attempt, submitter: Submitter, ending: Ending, outcome: Outcome | None
) -> AttemptRow:
    owner, requests = attempt.owner, attempt.requests
    stopped = ending.told_to_stop and str(ending.told_to_stop)[:_LONGEST_TEXT]
    evicted = outcome in (Outcome.EVICTED, None)
    return AttemptRow(
        pod_uid=pod.uid,
        namespace=owner.namespace,
        job=owner.job,
        job_uid=pod.job_uid,
        workflow=owner.workflow,
        step=None,
        task_index=attempt.index,
        attempt=attempt.number,
        user_name=owner.user,
        submitter=submitter.name,
        group_name=submitter.group_name or None,
        machine=attempt.machine.name,
        pod=pod.name,
        matched_at=int(attempt.booked_at),
        started_at=None if attempt.running_since is None else int(attempt.running_since),
        ended_at=int(_ended_at(pod, attempt)),
        cpu_millis=requests.cpu,
        memory_bytes=requests.memory,
        disk_bytes=requests.disk,
        gpus=requests.gpus,
        outcome=outcome.name.capitalize() if outcome else ABANDONED,
        exit_code=ending.exit_code,
        reason=stopped
        or (None if ending.exit_code == 0 or ending.refusal else ending.reason[:_LONGEST_TEXT]),
        eviction_reason=stopped if evicted else None,
        log_tail=(ending.refusal or ending.log_tail)[-_LONGEST_TEXT:],
    )


def _step(record: JobRecord) -> str | None:
    run = Run.parse(record.notes.get(RUN_ANNOTATION, ""))
    return run.name[:_LONGEST_TEXT] if run and record.job.owner.workflow else None


def _ended_at(pod: EndedPod, attempt: Attempt) -> float:
    """Return when the attempt ended.

    The time that the pod reports is preferred, because an operator may first see the pod hours later.
    """
    state = pod.state
    reported = state.finished_at if state and state.phase in TERMINAL_PHASES else None
    return max(min(reported or math.inf, pod.seen_at or clock.now()), attempt.started)
