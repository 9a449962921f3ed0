"""The condition that records on a pod that Kuntur has stopped it, and why."""

from kuntur import clock
from kuntur.api import names
from kuntur.api.notations.times import format_time
from kuntur.controller.tracking.pod_state import PodState
from kuntur.controller.tracking.status import shorten
from kuntur.kube.client import Client, Object
from kuntur.scheduling.model.allocation import Attempt, StopReason
from kuntur.scheduling.pool.run_limits import describe_limit

STOP_MESSAGES = {
    StopReason.SUSPEND: "the Job was suspended",
    StopReason.RANK: "the machine ranks a waiting job higher, and the task's retirement time is over",
    StopReason.FAIR_SHARE: "its submitter or group is over its share, and the task's retirement time is over",
    StopReason.PREEMPT: "the machine's preempt expression is true, and the task's retirement time is over",
    StopReason.DRAIN: "a closure of the machine has begun, or its drainBy time has passed",
    StopReason.WINDOW: "the machine's window is closing",
    StopReason.OWNER: "the machine's owner is back, or its agent is silent",
    StopReason.DATA_CLASS: "the machine denies a data class that the task carries",
    StopReason.NODE_LOST: "the node is gone, or was not ready for longer than the Policy's lostAfter",
    StopReason.NODE_REMOVED: "the node is about to be removed or shut down",
    StopReason.JOB_FAILED: "more of the Job's tasks failed than spec.maxFailures allows",
    StopReason.CANCELLED: "spec.cancel names the task",
    StopReason.GANG: "another member of its gang has ended or was stopped",
}


def why_stopped(attempt: Attempt) -> str:
    assert attempt.stopping is not None
    if attempt.stopping is StopReason.MAX_RUNTIME:
        return f"it ran for longer than {describe_limit(attempt)}"
    return STOP_MESSAGES[attempt.stopping]


async def mark_stopped(
    client: Client,
    url: str,
    state: PodState,
    reason: str,
    message: str,
    status: Object | None = None,
    *,
    disrupts: bool = False,
) -> None:
    """Give the pod our stop condition and this `status`. Only a lost node replaces an earlier reason.

    With `disrupts`, the condition by which Kubernetes tells other controllers of an eviction is set too.
    """
    if state.told_to_stop is None or (reason == StopReason.NODE_LOST != state.told_to_stop):
        condition = {
            "type": names.STOP_CONDITION,
            "status": "True",
            "reason": reason,
            "message": shorten(message),
            "lastTransitionTime": format_time(clock.now()),
        }
        # With the resourceVersion, the patch fails if the pod has ended or started since we last saw it.
        metadata: Object = {"resourceVersion": state.version}
        if reason == StopReason.NODE_LOST:  # the pod lingers, and DNS must not lead its successors to it
            metadata["labels"] = {names.SERVICE_LABEL: None}
        conditions = [condition, {**condition, "type": "DisruptionTarget"}] if disrupts else [condition]
        patch = {"metadata": metadata, "status": {"conditions": conditions, **(status or {})}}
        await client.patch(f"{url}/status", patch, "strategic")
