"""One machine: a node, its terms and what runs there."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from kuntur.api.machine import MachineSpec, State
from kuntur.api.selectors import Taint
from kuntur.classad import Value
from kuntur.scheduling.resources import Resources

if TYPE_CHECKING:
    from kuntur.scheduling.job import Attempt

NO_TERMS = MachineSpec()


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    allocatable: Resources
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    """Those that keep pods off."""
    cordoned: bool = False
    unready_since: float | None = None


@dataclass(slots=True, eq=False)
class Machine:
    """It exists as soon as anything names it, since pods, nodes and terms arrive in any order."""

    name: str
    slot: int
    node: Node | None = None
    in_pool: bool = False
    own_terms: MachineSpec = NO_TERMS
    problem: str | None = None
    """What is wrong with its own terms."""
    machine_class: str | None = None
    terms: MachineSpec = NO_TERMS
    ad: dict[str, Value] = field(default_factory=dict)
    used: Resources = field(default_factory=Resources)
    room: Resources | None = None
    """What is free, if a task could start here at all. `Room` keeps it."""
    attempts: dict[Attempt, None] = field(default_factory=dict)

    @property
    def free(self) -> Resources:
        return self.node.allocatable.less(self.used) if self.node else Resources()

    @property
    def closed_because(self) -> str | None:
        """Why no task may start here, however much is free."""
        if self.problem:
            return self.problem
        if self.node is None:
            return "there is no node of this name"
        if not self.in_pool:
            return "the Policy's nodeSelector leaves the node out"
        if self.node.unready_since is not None:
            return "the node is not ready"
        return "the node is cordoned" if self.node.cordoned else None

    @property
    def state(self) -> State:
        if self.closed_because:
            return "Invalid" if self.problem else "Offline"
        return "Claimed" if self.attempts else "Unclaimed"
