"""The life of a task's pod, as two state machines.

`Stage` follows the attempt, from the decision to start it until its end is counted. `Cleanup` follows the
two requests that remove the pod: one deletes it, and the other takes our finalizer off. The machines are
separate because a pod can be deleted before its attempt ends, and kept long after.

Each table gives the next state for a state and an event. A pair that is not listed is a bug in the operator.
"""

from collections.abc import Mapping
from enum import Enum, auto
from typing import TypeVar

State = TypeVar("State", bound=Enum)
Event = TypeVar("Event", bound=Enum)


class Stage(Enum):
    BOOKED = auto()
    """The attempt has its room, and its pod has not been requested yet."""
    REQUESTED = auto()
    """A request to create the pod has gone out, and may have taken effect."""
    FOUND = auto()
    """The pod exists, but this operator did not book it and counts no attempt for it."""
    LIVE = auto()
    """The pod exists, and its attempt has room."""
    ENDED = auto()
    """The attempt is over, and the pool has been told how it ended."""
    UNBOOKED = auto()
    """The room was given back before a pod was made, so the attempt does not count."""


class StageEvent(Enum):
    REQUEST = auto()
    APPEAR = auto()
    """A reply or the watch shows the pod. Both may do so, in either order."""
    ADOPT = auto()
    END = auto()
    UNBOOK = auto()


STAGES: Mapping[Stage, Mapping[StageEvent, Stage]] = {
    Stage.BOOKED: {
        StageEvent.REQUEST: Stage.REQUESTED,
        StageEvent.APPEAR: Stage.LIVE,  # an earlier operator's request came in late
        StageEvent.UNBOOK: Stage.UNBOOKED,
    },
    Stage.REQUESTED: {
        StageEvent.REQUEST: Stage.REQUESTED,
        StageEvent.APPEAR: Stage.LIVE,
        StageEvent.END: Stage.ENDED,  # another pod has its name
        StageEvent.UNBOOK: Stage.UNBOOKED,
    },
    Stage.FOUND: {StageEvent.ADOPT: Stage.LIVE},
    Stage.LIVE: {StageEvent.APPEAR: Stage.LIVE, StageEvent.END: Stage.ENDED},
    Stage.ENDED: {},
    Stage.UNBOOKED: {},
}


class Cleanup(Enum):
    PROTECTED = auto()
    """The finalizer must stay, because the pod's outcome is not stored yet."""
    PROTECTED_DELETED = auto()
    """We have deleted the pod in order to stop it, and the finalizer must stay."""
    RELEASABLE = auto()
    """Nothing is lost if the pod goes, so the finalizer is to be removed."""
    RELEASABLE_UNWANTED = auto()
    """The pod is to be deleted, and then the finalizer is to be removed."""
    RELEASABLE_DELETED = auto()
    """We have deleted the pod, and the finalizer is to be removed."""
    RELEASED = auto()
    """We have removed the finalizer. The pod stays for its logs, or for the garbage collector."""
    RELEASED_UNWANTED = auto()
    """We have removed the finalizer, and the pod is to be deleted."""
    DONE = auto()
    """Both requests have succeeded, or the pod is gone."""

    @property
    def wants_release(self) -> bool:
        return self in (Cleanup.RELEASABLE, Cleanup.RELEASABLE_UNWANTED, Cleanup.RELEASABLE_DELETED)

    @property
    def wants_deletion(self) -> bool:
        return self in (Cleanup.RELEASABLE_UNWANTED, Cleanup.RELEASED_UNWANTED)

    @property
    def is_deleted(self) -> bool:
        return self in (Cleanup.PROTECTED_DELETED, Cleanup.RELEASABLE_DELETED, Cleanup.DONE)


class CleanupEvent(Enum):
    SETTLE = auto()
    """The pod's outcome has been stored, or is of no interest."""
    DISCARD = auto()
    """The pod is not to be kept for its logs."""
    RELEASE = auto()
    """The request to remove the finalizer has succeeded."""
    DELETE = auto()
    """The request to delete the pod has succeeded."""
    VANISH = auto()
    """The watch says that the pod is gone."""


CLEANUPS: Mapping[Cleanup, Mapping[CleanupEvent, Cleanup]] = {
    Cleanup.PROTECTED: {
        CleanupEvent.SETTLE: Cleanup.RELEASABLE,
        CleanupEvent.DELETE: Cleanup.PROTECTED_DELETED,
        CleanupEvent.VANISH: Cleanup.DONE,
    },
    Cleanup.PROTECTED_DELETED: {
        CleanupEvent.SETTLE: Cleanup.RELEASABLE_DELETED,
        CleanupEvent.VANISH: Cleanup.DONE,
    },
    Cleanup.RELEASABLE: {
        CleanupEvent.SETTLE: Cleanup.RELEASABLE,
        CleanupEvent.DISCARD: Cleanup.RELEASABLE_UNWANTED,
        CleanupEvent.RELEASE: Cleanup.RELEASED,
        CleanupEvent.DELETE: Cleanup.RELEASABLE_DELETED,
        CleanupEvent.VANISH: Cleanup.DONE,
    },
    Cleanup.RELEASABLE_UNWANTED: {
        CleanupEvent.SETTLE: Cleanup.RELEASABLE_UNWANTED,
        CleanupEvent.DISCARD: Cleanup.RELEASABLE_UNWANTED,
        CleanupEvent.RELEASE: Cleanup.RELEASED_UNWANTED,
        CleanupEvent.DELETE: Cleanup.RELEASABLE_DELETED,
        CleanupEvent.VANISH: Cleanup.DONE,
    },
    Cleanup.RELEASABLE_DELETED: {
        CleanupEvent.SETTLE: Cleanup.RELEASABLE_DELETED,
        CleanupEvent.DISCARD: Cleanup.RELEASABLE_DELETED,
        CleanupEvent.RELEASE: Cleanup.DONE,
        CleanupEvent.VANISH: Cleanup.DONE,
    },
    Cleanup.RELEASED: {
        CleanupEvent.SETTLE: Cleanup.RELEASED,
        CleanupEvent.DISCARD: Cleanup.RELEASED_UNWANTED,
        CleanupEvent.DELETE: Cleanup.DONE,
        CleanupEvent.VANISH: Cleanup.DONE,
    },
    Cleanup.RELEASED_UNWANTED: {
        CleanupEvent.SETTLE: Cleanup.RELEASED_UNWANTED,
        CleanupEvent.DISCARD: Cleanup.RELEASED_UNWANTED,
        CleanupEvent.DELETE: Cleanup.DONE,
        CleanupEvent.VANISH: Cleanup.DONE,
    },
    # The watch can report that the pod is gone before the reply to any request arrives.
    Cleanup.DONE: dict.fromkeys(CleanupEvent, Cleanup.DONE),
}


class ImpossibleTransitionError(RuntimeError):
    """An event came in a state in which it cannot happen."""


def next_state(table: Mapping[State, Mapping[Event, State]], state: State, event: Event, pod: str) -> State:
    if event not in table[state]:
        raise ImpossibleTransitionError(f"pod {pod} is {state.name}, so {event.name} cannot happen to it")
    return table[state][event]
