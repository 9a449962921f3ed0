"""The statuses that a kubelet writes for a pod, as strategic patches."""

from collections.abc import Callable, Mapping
from itertools import takewhile

from kuntur.api.files import is_sidecar
from kuntur.api.notations.times import format_time
from kuntur.api.pods.growth import KILLED
from kuntur.kube.client import Object

CONTAINER_LISTS = {"initContainers": "initContainerStatuses", "containers": "containerStatuses"}
_START_ERROR = 128
_SIGNALLED = 143
_UNKNOWN = {
    "exitCode": KILLED,
    "reason": "ContainerStatusUnknown",
    "message": "The container could not be located when the pod was terminated",
}
OVERDUE = {
    "phase": "Failed",
    "reason": "DeadlineExceeded",
    "message": "Pod was active on the node longer than the specified deadline",
}


def waiting(pod: Object, obstacles: Mapping[str, Object], now: float) -> Object:
    """Return the status of a pending pod.

    `obstacles` has the reason and message for each container that cannot start. If it is empty, no container
    starts.
    """
    before, free = _states(pod), _free_to_start(pod, obstacles) if obstacles else []

    def state(container: Object) -> Object:
        if container not in free:
            return {"waiting": obstacles.get(container["name"], _usual(pod))}
        return _started(pod, container, before, now)

    return _status(pod, "Pending", now, state)


def running(pod: Object, now: float) -> Object:
    before = _states(pod)
    return _status(pod, "Running", now, lambda container: _started(pod, container, before, now))


def ended(pod: Object, exit_code: int, now: float, reason: str = "") -> Object:
    before = _states(pod)

    def state(container: Object) -> Object:
        earlier = before[container["name"]]
        if "running" not in earlier:
            return earlier
        code = exit_code if container in pod["spec"]["containers"] else _SIGNALLED
        shows_log = code and container["terminationMessagePolicy"] == "FallbackToLogsOnError"
        log = {"message": f"emulated container exited with code {code}\n"} if shows_log else {}
        cause = {"reason": reason} if reason and code == exit_code else {}
        return terminated(code, earlier["running"]["startedAt"], now, **log, **cause)

    return _status(pod, "Failed" if exit_code else "Succeeded", now, state)


def start_failed(pod: Object, message: str, now: float) -> Object:
    return _status(pod, "Failed", now, lambda _: start_error(message, now)) | {"message": message}


def start_error(message: str, now: float) -> Object:
    """Return the state of a container whose command could not be started."""
    return terminated(_START_ERROR, format_time(now), now, reason="StartError", message=message)


def observed(pod: Object, phase: str, states: Mapping[str, Object], now: float) -> Object:
    """Return the status of a pod whose containers really run. Those that have no state have not started."""
    deleted = "deletionTimestamp" in pod["metadata"]
    usual = {"terminated": _UNKNOWN} if phase == "Failed" and deleted else {"waiting": _usual(pod)}
    return _status(pod, phase, now, lambda container: states.get(container["name"], usual))


def interrupted(pod: Object, now: float) -> Object:
    """Return the status of a pod whose node was shut down under it."""
    cause = {"message": "Pod was terminated in response to imminent node shutdown."}
    status = never_started(pod, now)
    disruption = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet", **cause}
    status["conditions"].append(disruption | {"lastTransitionTime": format_time(now)})
    return status | {"reason": "Terminated", **cause}


def never_started(pod: Object, now: float) -> Object:
    """Return the status of a pod that was deleted while it was pending."""
    before = _states(pod)

    def state(container: Object) -> Object:
        earlier = before.get(container["name"], {})
        if "running" in earlier:
            return terminated(_SIGNALLED, earlier["running"]["startedAt"], now)
        return earlier if "terminated" in earlier else {"terminated": _UNKNOWN}

    return _status(pod, "Failed", now, state)


def rejected(reason: str, message: str, now: float) -> Object:
    return {"phase": "Failed", "reason": reason, "message": message, "startTime": format_time(now)}


def _usual(pod: Object) -> Object:
    """Why a container waits when nothing is wrong."""
    return {"reason": "PodInitializing" if pod["spec"].get("initContainers") else "ContainerCreating"}


def _states(pod: Object) -> dict[str, Object]:
    statuses = (each for key in CONTAINER_LISTS.values() for each in pod["status"].get(key, []))
    return {each["name"]: each["state"] for each in statuses}


def _free_to_start(pod: Object, obstacles: Mapping[str, Object]) -> list[Object]:
    """Return the containers that can start.

    Init containers start in order, and then the rest independently.
    """
    first = pod["spec"].get("initContainers", [])
    free = list(takewhile(lambda each: each["name"] not in obstacles, first))
    if free == first:
        free += (each for each in pod["spec"]["containers"] if each["name"] not in obstacles)
    return free


def _started(pod: Object, container: Object, before: Mapping[str, Object], now: float) -> Object:
    earlier = before.get(container["name"])
    if earlier and "waiting" not in earlier:
        return earlier
    if _only_prepares(pod, container):
        return terminated(0, format_time(now), now)
    return {"running": {"startedAt": format_time(now)}}


def _only_prepares(pod: Object, container: Object) -> bool:
    """Whether the container is an init container, and not a sidecar."""
    return container not in pod["spec"]["containers"] and not is_sidecar(container)


def terminated(exit_code: int, started: str, now: float, **details: str) -> Object:
    reason = "Error" if exit_code else "Completed"
    times = {"startedAt": started, "finishedAt": format_time(now)}
    return {"terminated": {"exitCode": exit_code, "reason": reason, **times, **details}}


def _status(pod: Object, phase: str, now: float, state_of: Callable[[Object], Object]) -> Object:
    status: Object = {"phase": phase, "startTime": pod["status"].get("startTime") or format_time(now)}
    for containers, statuses in CONTAINER_LISTS.items():
        if containers in pod["spec"]:
            status[statuses] = [_container(each, state_of(each)) for each in pod["spec"][containers]]
    uninitialized = any(
        "waiting" in state or (_only_prepares(pod, each) and state.get("terminated", {}).get("exitCode") != 0)
        for each in pod["spec"].get("initContainers", ())
        for state in [state_of(each)]
    )
    return status | {"conditions": _changed_conditions(pod, phase, now, uninitialized=uninitialized)}


def _container(container: Object, state: Object) -> Object:
    return {
        "name": container["name"],
        "image": container["image"],
        "imageID": "",
        "state": state,
        "lastState": {},
        "ready": "running" in state,
        "started": "running" in state,
        "restartCount": 0,
    }


def _changed_conditions(pod: Object, phase: str, now: float, *, uninitialized: bool) -> list[Object]:
    unready = {"Pending": "ContainersNotReady", "Succeeded": "PodCompleted", "Failed": "PodFailed"}.get(phase)
    objections = {
        "PodScheduled": None,
        "Initialized": "ContainersNotInitialized" if uninitialized else None,
        "ContainersReady": unready,
        "Ready": unready,
    }
    before = {
        each["type"]: (each["status"], each.get("reason")) for each in pod["status"].get("conditions", [])
    }
    return [
        {"type": kind, "status": status, "reason": reason, "lastTransitionTime": format_time(now)}
        for kind, reason in objections.items()
        if before.get(kind) != (status := "False" if reason else "True", reason)
    ]
