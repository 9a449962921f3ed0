"""Pods that a label joins into a gang, as Kueue and the coscheduling plug-in of kube-scheduler define it."""

from abc import abstractmethod
from collections.abc import Callable

from kuntur.api.fields.gang import Gang
from kuntur.translation.kinds.kind import (
    Body,
    Kind,
    Lookup,
    Membership,
    OwnerNotFoundError,
    Reference,
    Resource,
    Roster,
    annotation,
    label,
)

_COSCHEDULING_NAME = "scheduling.x-k8s.io/pod-group"

POD_GROUPS = Resource(
    "scheduling.x-k8s.io/v1alpha1",
    "podgroups",
    lambda group: {"size": (group.get("spec") or {}).get("minMember")},
)


class _PodGroups(Kind):
    is_always_gang = True

    def __init__(self, alone: Callable[[Body], Membership]) -> None:
        """A group does not make its pods, so each is recreated and evicted as `alone` says."""
        self._alone = alone

    @abstractmethod
    def gang(self, member: Membership, asked: Gang | None, find: Lookup) -> Roster: ...

    def _in_group(self, group: Reference, metadata: Body) -> Membership:
        alone = self._alone(metadata)
        return self.member_of(group, metadata, is_recreated=alone.is_recreated, eviction=alone.eviction)


class _StatedGroups(_PodGroups):
    """Groups that have no object, because each pod states the size in an annotation or a label."""

    name_key: str
    size_key: str

    def claim(self, metadata: Body) -> Membership | None:
        if not (name := label(metadata, self.name_key)):
            return None
        size = annotation(metadata, self.size_key) or label(metadata, self.size_key)
        member = self._in_group(Reference("", "PodGroup", name), metadata)
        return member._replace(owner=None, detail=size[:20])

    def selector(self, member: Membership) -> str:
        return f"{self.name_key}={member.short_name}"

    def gang(self, member: Membership, asked: Gang | None, find: Lookup) -> Roster:
        if not (member.detail.isdecimal() and int(member.detail)):
            found = f", not {member.detail!r}" if member.detail else ""
            raise ValueError(f"the pod's {self.size_key} must be the number of pods in its group{found}")
        return Roster(int(member.detail))


class KueueGroups(_StatedGroups):
    name_key = "kueue.x-k8s.io/pod-group-name"
    size_key = "kueue.x-k8s.io/pod-group-total-count"


class OlderCoschedulingGroups(_StatedGroups):
    name_key = "pod-group.scheduling.sigs.k8s.io/name"
    size_key = "pod-group.scheduling.sigs.k8s.io/min-available"


class CoschedulingGroups(_PodGroups):
    def claim(self, metadata: Body) -> Membership | None:
        if not (name := label(metadata, _COSCHEDULING_NAME)):
            return None
        return self._in_group(Reference(POD_GROUPS.api_version, "PodGroup", name), metadata)

    def selector(self, member: Membership) -> str:
        return f"{_COSCHEDULING_NAME}={member.short_name}"

    def gang(self, member: Membership, asked: Gang | None, find: Lookup) -> Roster:
        assert member.owner is not None
        if (group := find(POD_GROUPS, member.owner.name)) is None:
            raise OwnerNotFoundError(member)
        return Roster(max(1, group["size"] or 1))
