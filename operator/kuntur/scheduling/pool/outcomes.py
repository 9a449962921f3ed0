"""What the end of an attempt means for its task and its job."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from kuntur.backoff import backoff
from kuntur.scheduling.model.allocation import Attempt, StopReason
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.task_history import Failure
from kuntur.scheduling.pool import refusals

_BRIEF_SECONDS = 10.0
_LONGEST_PAUSE = 300.0
_CANNOT_RECUR = frozenset(StopReason) - {StopReason.PREEMPT, StopReason.MAX_RUNTIME, StopReason.GANG}
"""Stop reasons that need no backoff, because no task starts where the same cause would stop it again."""


class Ending(NamedTuple):
    """What was seen when an attempt ended."""

    exit_code: int | None = None
    reason: str = "Error"
    log_tail: str = ""
    told_to_stop: str | None = None
    """Why the attempt was told to stop, by Kuntur or by anyone else."""
    refusal: str | None = None
    """Why the attempt could not start."""
    machine_at_fault: bool = True
    """Whether the refusal was particular to the machine, so that another machine might accept the pod."""
    crowded_out: bool = False
    """Whether the pod was bound directly, and the kubelet found its room taken."""
    timed_out: bool = False
    """Whether the machine took too long to start the pod, and the job has other machines to try."""
    unbound: bool = False
    """Whether the refusal was kube-scheduler's, and so holds for every machine that it was offered."""
    unmodelled: bool = False
    """Whether kube-scheduler gave a cause that Kuntur could not have foreseen."""
    short_of_memory: bool = False
    """Whether the kubelet evicted the pod because its node ran short of memory."""
    finished_at: float | None = None
    """When the task's process ended, if that is known. It tells which member of a gang failed first."""
    has_successor: bool = False
    """Whether an earlier operator has started the task again, and so did not take this end as final."""

    @property
    def is_cancelled(self) -> bool:
        return self.told_to_stop == StopReason.CANCELLED


class Outcome(Enum):
    SUCCEEDED = auto()
    FAILED = auto()
    RETRIED = auto()
    REQUEUED = auto()
    EVICTED = auto()
    REFUSED = auto()
    PENDING = auto()
    """The attempt is a member of a launch that is not over. See `Pool.take_settled`."""


def count(
    job: Job, attempt: Attempt, ending: Ending, outcome: Outcome, now: float, *, excused: bool
) -> Outcome:
    """Record the end of an attempt, which `judge` gave this outcome. An excused failure uses no retry.

    The end of a member is recorded for its whole gang.
    """
    tasks, indexes = job.tasks, _sharing_fate(attempt)
    refusals.forgive(job, attempt)
    if outcome is Outcome.SUCCEEDED:
        for index in indexes:
            tasks.finish(index, succeeded=True)
        job.pacing.pauses = 0
        return outcome
    if outcome is Outcome.FAILED and ending.is_cancelled:
        for index in indexes:
            tasks.finish(index, succeeded=False)
            tasks.cancelled.add(index)
        return outcome
    tries = tasks.tries(attempt.index)
    if outcome is Outcome.FAILED:
        is_final = ending.told_to_stop is None and ending.exit_code in job.workload.no_retry_codes
        has_retry = tries.failures < job.workload.retries
        excused = excused or (ending.has_successor and not has_retry)
        if not is_final and (excused or has_retry):
            outcome = Outcome.RETRIED
        tries = tries._replace(failures=tries.failures + (not excused)).after_failing_on(attempt.machine.name)
        tasks.note_failure(_failure(attempt, ending))
    tries = tries._replace(ended=attempt.number + 1)
    for index in indexes:
        if outcome is Outcome.FAILED:
            tasks.finish(index, succeeded=False)
        else:
            tasks.put_back(index, tries)
        if outcome is Outcome.RETRIED and job.workload.retry_delay and not excused:
            tasks.delay(index, now + job.workload.delay_after(tries.failures))
    if outcome is Outcome.EVICTED:
        tasks.evictions += 1
    note_refusal(job, attempt, ending, now)
    _pace(job, attempt, ending, outcome, now)
    return outcome


def note_refusal(job: Job, attempt: Attempt, ending: Ending, now: float) -> None:
    """Keep the job off the attempt's machine for a while, if the machine has refused the attempt."""
    if ending.refusal is not None and ending.machine_at_fault:
        job.pacing.unschedulable |= ending.unmodelled
        refusals.avoid(job, attempt, now, unbound=ending.unbound, timed_out=ending.timed_out)
        job.pacing.last_refusal = ending.refusal
    elif ending.refusal is not None and ending.crowded_out:
        refusals.give_way(job, attempt, now)
        job.pacing.last_refusal = ending.refusal


def count_growth(job: Job, attempt: Attempt, memory: int) -> Outcome:
    """Record the end of an attempt whose task runs again with more memory. Its machine is not to blame."""
    refusals.forgive(job, attempt)
    tries = job.tasks.tries(attempt.index)._replace(ended=attempt.number + 1, memory=memory)
    for index in _sharing_fate(attempt):
        job.tasks.put_back(index, tries)
    return Outcome.REQUEUED


def judge(job: Job, ending: Ending) -> Outcome:
    """Return the attempt's outcome, ignoring retries.

    `count` turns FAILED into RETRIED if a retry is left.
    """
    if ending.refusal is not None:
        return Outcome.REFUSED
    if ending.is_cancelled:
        return Outcome.FAILED
    if ending.told_to_stop is None:
        if ending.exit_code == 0:
            return Outcome.SUCCEEDED
        if ending.exit_code in job.workload.requeue_codes:
            return Outcome.REQUEUED
    elif ending.told_to_stop != StopReason.MAX_RUNTIME:
        return Outcome.EVICTED
    elif job.workload.resumable:
        return Outcome.REQUEUED
    return Outcome.FAILED


def _sharing_fate(attempt: Attempt) -> Sequence[int]:
    return attempt.launch.indexes if attempt.launch else (attempt.index,)


def _failure(attempt: Attempt, ending: Ending) -> Failure:
    reason = str(ending.told_to_stop or ending.reason)
    return Failure(
        attempt.index, attempt.number, attempt.machine.name, ending.exit_code, reason, ending.log_tail
    )


def _pace(job: Job, attempt: Attempt, ending: Ending, outcome: Outcome, now: float) -> None:
    """Pause a job whose attempts return to the queue at once, for longer each time.

    These returns use no retry, so nothing else limits them.
    """
    ran = 0 if attempt.running_since is None else now - attempt.running_since
    if ran >= _BRIEF_SECONDS:
        job.pacing.pauses = 0
    elif outcome is Outcome.REFUSED and (ending.machine_at_fault or ending.crowded_out):
        # The next attempt goes to another machine, or waits for room on this one.
        job.pacing.paused_until = job.pacing.paused_until or now + 1
    elif (
        outcome in (Outcome.REQUEUED, Outcome.EVICTED, Outcome.REFUSED)
        and ending.told_to_stop not in _CANNOT_RECUR
        and job.pacing.paused_until is None
    ):
        job.pacing.paused_until = now + backoff(job.pacing.pauses, first=1, longest=_LONGEST_PAUSE)
        job.pacing.pauses += 1
