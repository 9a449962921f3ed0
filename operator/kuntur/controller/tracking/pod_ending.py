"""Reading from a pod's status how its attempt ended."""

import re

from kuntur.api import names
from kuntur.api.notations.quantities import parse_quantity
from kuntur.api.pods.binding import is_bound_directly
from kuntur.controller.tracking.pod_containers import Container, Containers
from kuntur.controller.tracking.pod_trouble import is_unmodelled
from kuntur.kube.client import Object
from kuntur.scheduling.pool.outcomes import Ending

# Beside StopReason, these are the reasons with which a pod that has not started is told to stop.
MACHINE_REFUSED = "MachineRefused"
MACHINE_TIMED_OUT = "MachineTimedOut"
CANNOT_START = "CannotStart"

FINISHED = "Finished"
"""The reason with which a pod is told to stop when its task is over but one of its containers lives on."""

LEADER_SUCCEEDED = "the leader of its gang has succeeded"
"""One message of a member's stop condition. From the message, the gateway knows which outputs to return."""
MEMBER_FAILED = "of its gang has failed"

# The reasons given to a stop that someone else brought about.
DELETED = "Deleted"
DISRUPTED = "Disrupted"
NODE_RESTARTED = "NodeRestarted"

_LOG_TAIL = 1024
_TRANSFER_FAILED = {names.INPUTS_CONTAINER: "InputsFailed", names.OUTPUTS_CONTAINER: "OutputsFailed"}
_SHUT_DOWN = ("Terminated", "NodeShutdown")
"""The reasons that a kubelet gives the pods that it ends when its node shuts down."""
_VERDICT = re.compile(r"container (\S+) exited with (-?\d{1,10})")
_OVER_REQUEST = re.compile(
    r"(?:Container|Pod) (\S+) was using (\d{1,20}(?:[KMGT]i|[kMGT])?),"
    r" (?:request is|which exceeds its request of) (\w+)"
)
_NEXT_TO_NOTHING = 10 * 2**20
"""The bytes that a container with no request may use without blame, since even a log line exceeds 0."""


def if_true(conditions: dict[str, Object], kind: str) -> Object:
    found = conditions.get(kind, {})
    return found if found.get("status") == "True" else {}


def verdict_of(decisive: Container) -> str:
    """Return the message of the stop condition FINISHED.

    The message keeps the outcome, which could not be told later from the exit codes that the stop causes.
    """
    return f"container {decisive.name} exited with {decisive.end['exitCode']}"


def member_failed(index: int) -> str:
    """Return the message of the stop condition for the other members of a failed task's gang."""
    return f"task {index} {MEMBER_FAILED}"


def read_ending(pod: Object, conditions: dict[str, Object], containers: Containers) -> Ending:
    status, stop = pod.get("status", {}), if_true(conditions, names.STOP_CONDITION)
    told, message = stop.get("reason"), status.get("message", "")
    if told in (MACHINE_REFUSED, MACHINE_TIMED_OUT, CANNOT_START):
        refusal, unbound = (
            stop.get("message", ""),
            told == MACHINE_REFUSED and not pod["spec"].get("nodeName"),
        )
        return Ending(
            refusal=refusal,
            machine_at_fault=told != CANNOT_START,
            timed_out=told == MACHINE_TIMED_OUT,
            unbound=unbound,
            unmodelled=unbound and is_unmodelled(refusal),
        )
    if told == FINISHED and (verdict := _VERDICT.fullmatch(stop.get("message", ""))):
        return _as_decided(verdict[1], int(verdict[2]), containers)
    if message.startswith("Pod was rejected"):
        crowded_out = is_bound_directly(pod) and _lacked_room(status.get("reason", ""), message)
        return Ending(refusal=message, machine_at_fault=not crowded_out, crowded_out=crowded_out)
    if told is None and not _used_too_much(status, containers):
        told = _disruption(pod, conditions)
    # The pod has a reason of its own if the kubelet ended it, for example at a limit on its storage.
    reason = status.get("reason")
    if status.get("phase") == "Succeeded" or (containers.have_succeeded and not reason):
        return Ending(0, told_to_stop=told)
    failed = containers.failed or Container("", {})
    if reason in _SHUT_DOWN or (failed.is_lost and not reason):
        told = told or NODE_RESTARTED
    ending = _failure(failed, failed.end.get("exitCode"), told)
    return ending._replace(
        reason=reason or ending.reason,
        log_tail=message[-_LOG_TAIL:] or ending.log_tail,
        short_of_memory=reason == "Evicted" and "low on resource: memory" in message,
    )


def _lacked_room(reason: str, message: str) -> bool:
    """Return whether a kubelet rejected a pod because resources, host ports or devices were taken."""
    return reason.startswith("OutOf") or reason == "NodePorts" or "number of devices unavailable" in message


def _as_decided(name: str, exit_code: int, containers: Containers) -> Ending:
    """Return the ending of a pod that Kuntur stopped because the named container had exited."""
    if exit_code == 0:
        return Ending(0)
    deciding = (*containers.own, *containers.returning)
    same = (each for each in deciding if (each.name, each.end.get("exitCode")) == (name, exit_code))
    failed = next(same, Container(name, {}))
    return _failure(failed, exit_code, NODE_RESTARTED if failed.is_lost else None)


def _failure(failed: Container, exit_code: int | None, told: str | None) -> Ending:
    log_tail = (failed.end.get("message") or "")[-_LOG_TAIL:]
    if reason := _TRANSFER_FAILED.get(failed.name):  # the Job's `exitCodes` are not about Kuntur's programs
        return Ending(None, reason, log_tail or failed.end.get("reason", ""), told)
    return Ending(exit_code, failed.end.get("reason") or "Error", log_tail, told)


def _used_too_much(status: Object, containers: Containers) -> bool:
    """Return whether the kubelet evicted the pod under pressure because it used more than it requested."""
    if status.get("reason") != "Evicted":
        return False
    injected = {each.name for each in (*containers.injected, *containers.receiving, *containers.returning)}
    return any(
        name not in injected and (requested != "0" or parse_quantity(used) > _NEXT_TO_NOTHING)
        for name, used, requested in _OVER_REQUEST.findall(status.get("message", ""))
    )


def _disruption(pod: Object, conditions: dict[str, Object]) -> str | None:
    """Return the reason if something other than Kuntur stopped the pod, or may have stopped it.

    A pod that was deleted after its end looks the same as one that a deletion cut short, since the kubelet's
    own final deletion moves the timestamp. So the task runs again, unless the operator saw the pod end before
    it saw the deletion. A member may wait long for its gang, so the operator notes that on its pod.
    """
    if names.ENDED_ANNOTATION in pod["metadata"].get("annotations", {}):
        return None
    if if_true(conditions, "DisruptionTarget"):
        return DISRUPTED
    return DELETED if "deletionTimestamp" in pod["metadata"] else None
