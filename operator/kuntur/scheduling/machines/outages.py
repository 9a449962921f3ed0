"""Deciding when the tasks on a node that does not answer are given up.

When many nodes fall silent together, the fault is more likely in the control plane or the network, and their
tasks are probably still running. Kubernetes slows its own evictions for the same reason.
"""

import math
from enum import IntEnum

from kuntur.scheduling.model.machine import Machine, Node
from kuntur.scheduling.model.machine_set import MachineSet, with_slot

_MOST_NODES = 0.55
_FEWEST_IN_AN_OUTAGE = 3
_SECONDS_APART = 100.0
_NOT_COUNTED = ("node-role.kubernetes.io/control-plane", "node.kubernetes.io/exclude-disruption")
"""Labels of nodes that can stay ready while the control plane is cut off from all the others."""


class _Extent(IntEnum):
    FEW = 0
    MOST = 1
    ALL = 2


class Outages:
    """Tracks how many nodes are not ready, and sets the time at which each one's tasks are given up."""

    def __init__(self) -> None:
        self._counted: MachineSet = 0
        self._unready: MachineSet = 0
        self._extent = _Extent.FEW
        self._eased_at = -math.inf
        """When an outage last shrank. The nodes that are still silent then get the whole wait again."""
        self._next_loss = -math.inf

    def note(self, machine: Machine) -> None:
        """Take in a change to the machine's node."""
        node, slot = machine.node, machine.slot
        counted = node is not None and machine.profile.in_pool and node.labels.keys().isdisjoint(_NOT_COUNTED)
        self._counted = with_slot(self._counted, slot, counted)
        self._unready = with_slot(self._unready, slot, node is not None and node.unready_since is not None)

    def reassess(self, now: float) -> MachineSet:
        """Measure the outage, and return the machines whose `lost_at` has changed as a result."""
        if not (self._unready or self._extent):
            return 0
        known, self._extent = self._extent, self._measure()
        if self._extent < known:
            self._eased_at = now
        return self._unready if self._extent != known else 0

    def lost_at(self, node: Node | None, lost_after: float) -> float:
        """When the tasks on this node are given up."""
        if node is None or node.removal == "Done":
            return -math.inf
        if node.unready_since is None or self._extent is _Extent.ALL:
            return math.inf
        due = max(node.unready_since, self._eased_at) + lost_after
        return max(due, self._next_loss) if self._extent is _Extent.MOST else due

    def note_loss(self, now: float) -> None:
        """Record that a silent node's tasks are given up now.

        In a large outage, the next node has to wait.
        """
        self._next_loss = now + _SECONDS_APART

    def _measure(self) -> _Extent:
        silent = self._unready & self._counted
        if not silent:
            return _Extent.FEW
        if silent == self._counted:
            return _Extent.ALL
        most = max(_FEWEST_IN_AN_OUTAGE, _MOST_NODES * self._counted.bit_count())
        return _Extent.MOST if silent.bit_count() >= most else _Extent.FEW
