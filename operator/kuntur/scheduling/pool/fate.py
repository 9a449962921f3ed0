"""Decides, from the ends of its members, which one end stands for a whole launch."""

from collections.abc import Sequence
from typing import NamedTuple

from kuntur.api.pods.growth import KILLED, OOM_KILLED
from kuntur.scheduling.model.allocation import Attempt, StopReason
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.pool.outcomes import Ending, Outcome, judge

_KILLED_BY_SIGNAL = 128
_INCOMPLETE = "its gang was stopped before all the members had started"
_TERMINATED = _KILLED_BY_SIGNAL + 15


class End(NamedTuple):
    """The end of one member."""

    attempt: Attempt
    ending: Ending
    seen_at: float

    @property
    def time(self) -> float:
        """When the member went wrong, as nearly as is known."""
        attempt, ending = self.attempt, self.ending
        if ending.told_to_stop == StopReason.MAX_RUNTIME and attempt.max_runtime:
            return attempt.started + attempt.max_runtime
        return self.seen_at if ending.finished_at is None else ending.finished_at


def end_of(attempt: Attempt, ending: Ending, now: float) -> End:
    """A member that was stopped with its gang may turn out to have been on a lost node all along."""
    if attempt.stopping is StopReason.NODE_LOST and ending.told_to_stop == StopReason.GANG:
        ending = ending._replace(told_to_stop=StopReason.NODE_LOST)
    return End(attempt, ending, now)


def stops_the_rest(job: Job, end: End) -> bool:
    """Whether the other members must stop now that this one has ended."""
    if not _ends_with_leader(job):
        return judge(job, end.ending) is not Outcome.SUCCEEDED
    return _is_leader(job, end) or end.ending.told_to_stop is not None or end.ending.refusal is not None


def decide(job: Job, ends: Sequence[End]) -> End:
    """Return the end that the whole launch counts as. `ends` lacks the members that never had a pod.

    Members fail when they lose a peer, and can be reported before it. So whatever took a member away
    excuses every failure, and otherwise the earliest failure counts.
    """
    by_verdict: dict[Outcome, list[End]] = {}
    for end in ends:
        if end.ending.told_to_stop != StopReason.GANG:
            by_verdict.setdefault(judge(job, end.ending), []).append(end)
    succeeded, failed = by_verdict.get(Outcome.SUCCEEDED, []), by_verdict.get(Outcome.FAILED, [])
    leader = next((each for each in ends if _is_leader(job, each)), None) if _ends_with_leader(job) else None
    if leader and leader in succeeded:
        return leader
    if len(succeeded) == job.workload.gang_size:
        return succeeded[-1]
    cancelled = [each for each in failed if each.ending.is_cancelled]
    if taken_away := cancelled or by_verdict.get(Outcome.EVICTED) or by_verdict.get(Outcome.REFUSED):
        return min(taken_away, key=lambda each: each.ending.told_to_stop != StopReason.NODE_LOST)
    causes = [*failed, *by_verdict.get(Outcome.REQUEUED, ())]
    if leader:
        causes = _causes_under(leader, causes, job)
    if causes and len(ends) == job.workload.gang_size:
        return _first(causes, ends)
    withdrawn = min(ends, key=lambda each: each.attempt.running_since is not None)  # the one that held it up
    if withdrawn.attempt.running_since is None:
        return withdrawn._replace(ending=Ending(refusal=_INCOMPLETE, machine_at_fault=False))
    return withdrawn._replace(ending=withdrawn.ending._replace(told_to_stop=StopReason.GANG))


def _causes_under(leader: End, causes: list[End], job: Job) -> list[End]:
    """With `endsWith: Leader`, another member's exit matters only as the cause of the leader's failure."""
    if leader not in causes:
        return [each for each in causes if each.ending.told_to_stop]
    workload = job.workload
    if (
        leader.ending.told_to_stop
        or leader.ending.exit_code in workload.requeue_codes + workload.no_retry_codes
    ):
        return [leader]
    return [each for each in causes if judge(job, each.ending) is Outcome.FAILED]


def _first(causes: list[End], ends: Sequence[End]) -> End:
    first = min(causes, key=_precedence)
    # A member can be told to stop when it has already failed, if its kubelet is slow to report that.
    overtaken = [
        each._replace(ending=each.ending._replace(told_to_stop=None))
        for each in ends
        if each.ending.told_to_stop == StopReason.GANG
        and each.time < first.time
        and _failed_by_itself(each.ending)
    ]
    return min([first, *overtaken], key=_precedence)


def _failed_by_itself(ending: Ending) -> bool:
    """The time alone does not show this, since the clock of the member's node may be behind."""
    return ending.reason == OOM_KILLED or ending.exit_code not in (None, 0, KILLED, _TERMINATED)


def _precedence(end: End) -> tuple[bool, float, bool]:
    """The loss of a peer makes no member run out of memory, and seldom kills one with a signal.

    Kubernetes gives times in whole seconds, so ties are common.
    """
    ending = end.ending
    return ending.reason != OOM_KILLED, end.time, (ending.exit_code or 0) <= _KILLED_BY_SIGNAL


def _ends_with_leader(job: Job) -> bool:
    return job.workload.gang is not None and job.workload.gang.ends_with == "Leader"


def _is_leader(job: Job, end: End) -> bool:
    return end.attempt.index % job.workload.gang_size == 0
