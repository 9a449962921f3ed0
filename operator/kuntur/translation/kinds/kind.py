"""The interface behind which each kind of workload sits."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple

from kuntur.api.fields.gang import Gang

Body = Mapping[str, Any]


class Eviction(Enum):
    """How a pod is stopped so that its owner does not take that for a failure."""

    COUNT = auto()
    """Delete the pod. Kuntur counts the attempt itself, and makes the next pod."""
    DELETE = auto()
    """Delete the pod, and leave the rest to its owner."""
    UNTRACK = auto()
    """Remove the finalizer by which the Job controller would count the pod, and then delete the pod."""
    SUSPEND = auto()
    """As UNTRACK, and set the owner's `spec.suspend` until the pods have ended."""


class Reference(NamedTuple):
    """An object in the pod's namespace."""

    api_version: str
    kind: str
    name: str
    uid: str = ""
    """Empty if the pod names the object only in a label."""

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def __str__(self) -> str:
        """Spell the object as kubectl does, such as job.batch/train."""
        return f"{self.kind.lower()}{self.group and '.'}{self.group}/{self.name}"


class Resource(NamedTuple):
    """A type of object that a kind reads."""

    api_version: str
    plural: str
    essence: Callable[[Body], Body]
    """Returns the part of an object that the kind needs. Only that part is kept."""


Lookup = Callable[[Resource, str], Body | None]
"""Returns the essence of the object that has this name in the job's namespace, or None if there is none."""


class Membership(NamedTuple):
    """Which job a pod belongs to, and how the pod is treated. It follows from the pod's metadata alone."""

    kind: Kind
    namespace: str
    name: str
    """The name that users see, such as job.batch/train."""
    key: str
    """The same for all pods of the job, and different for a later job of that name if the pods can tell."""
    owner: Reference | None
    """The object that stands for the job. A pod group of Kueue has none."""
    is_recreated: bool
    """Whether something makes a new pod when this one is evicted."""
    eviction: Eviction
    role: str = ""
    """The name of the pod's `Role` in its gang."""
    detail: str = ""
    """Whatever else the kind has read from the pod, for its own `gang`."""

    @property
    def short_name(self) -> str:
        """The name without its kind, such as train."""
        return self.name.partition("/")[2]

    @property
    def is_bare(self) -> bool:
        """Whether the job is named after a pod, as a pod without an owner is."""
        return self.name.startswith("pod/")


class OwnerNotFoundError(ValueError):
    def __init__(self, member: Membership) -> None:
        super().__init__(f"the gang's size is not known, because {member.name} was not found")


class Role(NamedTuple):
    """Members of a gang that are made from one template."""

    name: str
    size: int
    template: Body
    is_late: bool
    """Whether the pods are created only after other members run. The gang cannot wait for such pods."""


class Roster(NamedTuple):
    """The members that must start together."""

    size: int
    """How many there are. The gang's further pods, if any, join it one by one."""
    roles: tuple[Role, ...] = ()
    """All the members by role, if their owner describes them."""
    name: str = ""
    """Tells apart the gangs that one job runs one after another."""
    counts_succeeded: bool = True
    """Whether `size` includes the members that have already succeeded, and will not run again."""


class Kind(ABC):
    suspends: ClassVar[Resource | None] = None
    """The type of the owners, if their pods are evicted by `Eviction.SUSPEND`."""
    is_always_gang: ClassVar[bool] = False
    """Whether a pod is a member of a gang even without the setting `gang`."""

    @abstractmethod
    def claim(self, metadata: Body) -> Membership | None:
        """Return the membership of the pod that has this metadata, or None if it is of another kind."""

    def gang(self, member: Membership, asked: Gang | None, find: Lookup) -> Roster | None:
        """Return the pod's gang, or None if the pod starts by itself. `asked` is the pod's setting `gang`.

        Raise ValueError, with a message for the user, if the gang's size cannot be known.
        """
        if asked is None:
            return None
        if asked.size is None:
            raise ValueError(f"the setting gang needs a size, because {member.name} does not state one")
        return Roster(asked.size)

    def selector(self, member: Membership) -> str | None:
        """Return the label selector of the job's pods, if there is one, for advice about kubectl."""
        return None

    def member_of(
        self, owner: Reference, metadata: Body, *, is_recreated: bool, eviction: Eviction = Eviction.DELETE
    ) -> Membership:
        """Return the membership of a pod in the job that this object stands for."""
        namespace, name = metadata["namespace"], str(owner)
        # Users can write any UID into a pod, so the UID alone could name a job of another namespace.
        key = f"{namespace}/{name}/{owner.uid}"
        return Membership(self, namespace, name, key, owner, is_recreated, eviction)


def controller_of(metadata: Body) -> Reference | None:
    """Return the owner that manages the object, if one does."""
    owners = metadata.get("ownerReferences") or ()
    return next((reference_to(each) for each in owners if each.get("controller")), None)


def reference_to(owner: Body) -> Reference:
    return Reference(owner["apiVersion"], owner["kind"], owner["name"], owner["uid"])


def label(metadata: Body, key: str) -> str:
    return str((metadata.get("labels") or {}).get(key, ""))


def annotation(metadata: Body, key: str) -> str:
    return str((metadata.get("annotations") or {}).get(key, ""))
