"""Reading from a pod's status what its containers are doing, and which of them are the task's own."""

from typing import NamedTuple

from kuntur.api import names
from kuntur.api.files import is_sidecar
from kuntur.kube.client import Object

_LOST = ((255, "Unknown"), (137, "ContainerStatusUnknown"))
"""The exit codes and reasons that stand in for the real ones when a node has lost track of a container."""


class Container(NamedTuple):
    name: str
    state: Object

    @property
    def end(self) -> Object:
        return self.state.get("terminated") or {}

    @property
    def has_failed(self) -> bool:
        return bool(self.end.get("exitCode"))

    @property
    def is_lost(self) -> bool:
        return (self.end.get("exitCode"), self.end.get("reason")) in _LOST


class Containers(NamedTuple):
    """The containers that the kubelet has reported on, by the part that they play in the task."""

    own: list[Container]
    """The containers that the template lists under `containers`."""
    injected: list[Container]
    """The containers that admission has added to that list."""
    init: list[Container]
    """The init containers that run to their end."""
    sidecars: list[Container]
    """The init containers that the kubelet keeps running until the other containers have ended."""
    receiving: list[Container]
    """Kuntur's container that brings the inputs, if the pod has one."""
    returning: list[Container]
    """Kuntur's container that waits for the task to end and returns its outputs, if the pod has one."""

    @property
    def states(self) -> list[Object]:
        return [each.state for group in self for each in group]

    @property
    def task_states(self) -> list[Object]:
        """The states that tell when the task ran. Moving its files is not part of that time."""
        return [each.state for each in (*self.own, *self.injected, *self.init, *self.sidecars)]

    @property
    def at_work(self) -> bool:
        return any("running" in each.state for each in (*self.own, *self.init, *self.receiving))

    @property
    def own_have_ended(self) -> bool:
        return bool(self.own) and all(each.end for each in self.own)

    @property
    def is_returning(self) -> bool:
        """Whether the task's work is done, and its outputs are still on their way."""
        return self.own_have_ended and not all(each.end for each in self.returning)

    @property
    def have_succeeded(self) -> bool:
        needed = (*self.own, *self.returning)
        return bool(self.own) and all(each.end and not each.has_failed for each in needed)

    @property
    def failed(self) -> Container | None:
        """The container whose failure is the task's. A real exit code counts before a lost container."""
        failed = [each for each in (*self.own, *self.init) if each.has_failed]
        failed = failed or [each for each in (*self.receiving, *self.returning) if each.has_failed]
        return min(failed, key=lambda each: each.is_lost, default=None)

    @property
    def decisive(self) -> Container | None:
        """The container whose end has decided the attempt, if another container keeps the pod from ending."""
        if self.is_returning or all(each.end for each in (*self.own, *self.injected)):
            return None
        failed = (each for each in (*self.own, *self.returning) if each.has_failed)
        return self.own[0] if self.have_succeeded else next(failed, None)


def read_containers(pod: Object) -> Containers:
    status, found = pod.get("status", {}), Containers([], [], [], [], [], [])
    listed = pod["metadata"].get("annotations", {}).get(names.CONTAINERS_ANNOTATION, "").split(",")
    # If the annotation names none of the containers, there is no telling them apart, and all are the task's.
    own = {each["name"] for each in pod["spec"]["containers"]}.intersection(listed)
    for each in status.get("containerStatuses", ()):
        added = found.returning if each["name"] == names.OUTPUTS_CONTAINER else found.injected
        (found.own if not own or each["name"] in own else added).append(_container(each))
    init = pod["spec"].get("initContainers", ())
    sidecars = {each["name"] for each in init if is_sidecar(each)}
    for each in status.get("initContainerStatuses", ()):
        passing = found.receiving if each["name"] == names.INPUTS_CONTAINER else found.init
        (found.sidecars if each["name"] in sidecars else passing).append(_container(each))
    return found


def _container(status: Object) -> Container:
    return Container(status["name"], status.get("state", {}))
