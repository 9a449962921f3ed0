"""The statuses that a kubelet writes for a pod, as strategic patches."""

from collections.abc import Callable, Mapping

from kuntur.api.emulation import KILLED
from kuntur.api.times import format_time
from kuntur.kube.client import Object

CONTAINER_LISTS = {"initContainers": "initContainerStatuses", "containers": "containerStatuses"}
_START_ERROR = 128


def waiting(pod: Object, obstacles: Mapping[str, Object], now: float) -> Object:
    """`obstacles` has the reason and message for each container that has one of its own."""
    usual = {"reason": "PodInitializing" if pod["spec"].get("initContainers") else "ContainerCreating"}
    return _status(
        pod, "Pending", now, lambda container: {"waiting": obstacles.get(container["name"], usual)}
    )


def running(pod: Object, now: float) -> Object:
    def state(container: Object) -> Object:
        if _only_prepares(pod, container):
            return _terminated(0, format_time(now), now)
        return {"running": {"startedAt": format_time(now)}}

    return _status(pod, "Running", now, state)


def ended(pod: Object, exit_code: int, now: float) -> Object:
    before = {
        each["name"]: each["state"] for key in CONTAINER_LISTS.values() for each in pod["status"].get(key, [])
    }

    def state(container: Object) -> Object:
        earlier: Object = before[container["name"]]
        if "running" not in earlier:
            return earlier
        code = exit_code if container in pod["spec"]["containers"] else 0
        shows_log = code and container["terminationMessagePolicy"] == "FallbackToLogsOnError"
        log = {"message": f"emulated container exited with code {code}\n"} if shows_log else {}
        return _terminated(code, earlier["running"]["startedAt"], now, **log)

    return _status(pod, "Failed" if exit_code else "Succeeded", now, state)


def start_failed(pod: Object, message: str, now: float) -> Object:
    state = _terminated(_START_ERROR, format_time(now), now, reason="StartError", message=message)
    return _status(pod, "Failed", now, lambda _: state) | {"message": message}


def never_started(pod: Object, now: float) -> Object:
    """For a pod that was deleted while it was pending."""
    unknown = {
        "exitCode": KILLED,
        "reason": "ContainerStatusUnknown",
        "message": "The container could not be located when the pod was terminated",
    }
    return _status(pod, "Failed", now, lambda _: {"terminated": unknown})


def rejected(reason: str, message: str, now: float) -> Object:
    return {"phase": "Failed", "reason": reason, "message": message, "startTime": format_time(now)}


def _only_prepares(pod: Object, container: Object) -> bool:
    """Whether this is an init container and no sidecar."""
    return container not in pod["spec"]["containers"] and container.get("restartPolicy") != "Always"


def _terminated(exit_code: int, started: str, now: float, **details: str) -> Object:
    reason = "Error" if exit_code else "Completed"
    times = {"startedAt": started, "finishedAt": format_time(now)}
    return {"terminated": {"exitCode": exit_code, "reason": reason, **times, **details}}


def _status(pod: Object, phase: str, now: float, state_of: Callable[[Object], Object]) -> Object:
    status = {
        "phase": phase,
        "startTime": pod["status"].get("startTime") or format_time(now),
        "conditions": _changed_conditions(pod, phase, now),
    }
    for containers, statuses in CONTAINER_LISTS.items():
        if containers in pod["spec"]:
            status[statuses] = [_container(each, state_of(each)) for each in pod["spec"][containers]]
    return status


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


def _changed_conditions(pod: Object, phase: str, now: float) -> list[Object]:
    unready = {"Pending": "ContainersNotReady", "Succeeded": "PodCompleted", "Failed": "PodFailed"}.get(phase)
    uninitialized = phase == "Pending" and "initContainers" in pod["spec"]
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
