"""Telling people what became of attempts, through Events, metrics, the history and the Machines."""

from collections.abc import Callable

from kuntur import clock
from kuntur.api.pods.growth import format_memory
from kuntur.controller.history.recorder import History
from kuntur.controller.observability.events import Events
from kuntur.controller.observability.metrics import Metrics
from kuntur.controller.pods.retirement import describe_notice
from kuntur.controller.pods.stop_condition import STOP_MESSAGES
from kuntur.controller.tracking.pod_ending import DELETED, DISRUPTED, NODE_RESTARTED
from kuntur.controller.tracking.records import JobRecord, TaskPod
from kuntur.scheduling.model.allocation import Attempt, StopReason
from kuntur.scheduling.model.resources import WEIGHT_UNIT
from kuntur.scheduling.pool.growth import was_killed_for_memory
from kuntur.scheduling.pool.outcomes import Ending, Outcome
from kuntur.scheduling.pool.run_limits import describe_limit
from kuntur.scheduling.reports.amounts import in_units

_BY_OTHERS = {
    DELETED: "its pod was deleted",
    DISRUPTED: "Kubernetes evicted its pod",
    NODE_RESTARTED: "its node restarted, or lost track of its containers",
}
_EVICTIONS = {
    **{str(reason): words for reason, words in STOP_MESSAGES.items() if reason is not StopReason.CANCELLED},
    **_BY_OTHERS,
}


class Reports:
    def __init__(
        self, events: Events, metrics: Metrics, history: History, machine_changed: Callable[[str], None]
    ) -> None:
        self.history = history
        self.machine_changed = machine_changed
        self._events = events
        self._metrics = metrics
        # Prometheus sees no increase in a series that first appears at a high value.
        for reason in _EVICTIONS:
            metrics.evictions.labels(reason)

    def started(self, record: JobRecord, attempt: Attempt) -> None:
        self.machine_changed(attempt.machine.name)
        if attempt.number == 0:
            self.count_wait(attempt.booked_at - record.job.standing.released_at)
        self._events.note(record, "Matched", _named(attempt))

    def retiring(self, record: JobRecord, attempt: Attempt) -> None:
        assert attempt.notice is not None
        self._events.note(record, "Retiring", f"{_named(attempt)} {describe_notice(attempt.notice)}")

    def ended(
        self, pod: TaskPod, attempt: Attempt, ending: Ending, outcome: Outcome | None, *, decides: bool = True
    ) -> None:
        """Report the end of an attempt. Of a launch, only the member that `decides` its fate has an Event."""
        self.machine_changed(attempt.machine.name)
        self.history.attempt_ended(pod, attempt, ending, outcome)
        if (record := pod.record) is None:
            return
        if outcome is Outcome.EVICTED:
            self.count_lost_work(attempt, pod.ended_at or clock.now())
        if decides:
            self._announce(record, attempt, ending, outcome)

    def count_wait(self, seconds: float) -> None:
        self._metrics.task_wait.observe(max(0, seconds))

    def count_lost_work(self, attempt: Attempt, ended_at: float) -> None:
        ran = 0 if attempt.running_since is None else max(0, ended_at - attempt.running_since)
        self._metrics.evicted_work.inc(attempt.full_weight / WEIGHT_UNIT * ran)
        for name, amount in in_units(attempt.requests).items():
            self._metrics.evicted_amount.labels(name).inc(amount * ran)

    def count_eviction(self, ending: Ending) -> str:
        """Count an eviction in the metrics, and return its cause in words."""
        # Only known reasons become labels. Otherwise anyone who may write a pod's status could create new
        # metric series.
        reason = ending.told_to_stop if ending.told_to_stop in _EVICTIONS else DISRUPTED
        self._metrics.evictions.labels(reason).inc()
        return _EVICTIONS[reason or ""]

    def _announce(self, record: JobRecord, attempt: Attempt, ending: Ending, outcome: Outcome | None) -> None:
        task = _named(attempt)
        match outcome:
            case Outcome.EVICTED:
                cause = self.count_eviction(ending)
                self._events.note(record, "Evicted", f"{task} was stopped: {cause}")
            case Outcome.REFUSED:
                self._events.note(
                    record, "Withdrawn", f"{task} could not start: {ending.refusal}", warning=True
                )
            case Outcome.REQUEUED if (terms := record.spec.grow_memory) and _has_grown(
                record, attempt, ending
            ):
                memory = format_memory(min(record.job.tasks.tries(attempt.index).memory, terms.most))
                self._events.note(
                    record, "MemoryGrown", f"{task} ran out of memory; it runs again with {memory}"
                )
            case Outcome.REQUEUED:
                cause = (
                    f"reached {describe_limit(attempt)}"
                    if ending.told_to_stop
                    else f"exited with {ending.exit_code}"
                )
                self._events.note(record, "Requeued", f"{task} {cause}")
            case Outcome.RETRIED | Outcome.FAILED:
                code = "" if ending.exit_code is None else f", exit code {ending.exit_code}"
                reason = "Retrying" if outcome is Outcome.RETRIED else "TaskFailed"
                cause = ending.told_to_stop or ending.reason
                if cause == StopReason.MAX_RUNTIME:
                    code += f"; it reached {describe_limit(attempt)}"
                if item := record.describe_item(attempt.index):
                    task = f"{task} ({item})"
                self._events.note(record, reason, f"{task} failed: {cause}{code}", warning=True)


def _has_grown(record: JobRecord, attempt: Attempt, ending: Ending) -> bool:
    return bool(record.job.tasks.tries(attempt.index).memory) and was_killed_for_memory(attempt, ending)


def _named(attempt: Attempt) -> str:
    gang = f" (gang {launch.indexes[0]}-{launch.indexes[-1]})" if (launch := attempt.launch) else ""
    return f"task {attempt.index} on {attempt.machine.name}{gang}"
