"""The Policy's node groups: which machines each has, and what a further one would be like."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from kuntur.api.fields.node_groups import HOSTNAME_LABEL, NodeGroup, group_of
from kuntur.api.policy import PolicySpec
from kuntur.scheduling.filters.dearer_machines import TooDear
from kuntur.scheduling.filters.order import FILTERS
from kuntur.scheduling.filters.past_failures import FailedThere, Suspect
from kuntur.scheduling.machines.registry import Machines
from kuntur.scheduling.matchmaking.match_caches import Match
from kuntur.scheduling.matchmaking.matchmaker import Matchmaker
from kuntur.scheduling.model.changes import Changes
from kuntur.scheduling.model.costs import Capacity
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine, Node
from kuntur.scheduling.model.machine_set import MachineSet, with_slot, without
from kuntur.scheduling.model.resources import Resources, total
from kuntur.scheduling.pool.deliveries import Deliveries

_FILTERS = [each for each in FILTERS if not isinstance(each, FailedThere | Suspect | TooDear)]
"""The others read what a job has recorded about the machines that exist."""
_USUAL_LABELS = {"kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux"}


def node_of(group: NodeGroup, name: str) -> Node:
    """Return a node of the group as the Policy describes it."""
    labels = {**_USUAL_LABELS, HOSTNAME_LABEL: name, **group.labels}
    return Node(name, Resources.of(group.allocatable), labels, group.barring_taints)


@dataclass(slots=True, eq=False, repr=False)
class Supply:
    """What one node group has, and can add."""

    group: NodeGroup
    sample: Machine
    """The machine that a new node would be. Its slot is one of `NodeGroups.machines`."""
    node: Node
    existing: MachineSet = 0
    """The pool's machines that belong to the group."""

    @property
    def spare(self) -> int:
        return max(0, self.group.max - self.existing.bit_count())


class NodeGroups:
    """Keeps one sample machine for each group, apart from the pool's machines but under the same filters."""

    def __init__(self, real: Matchmaker, changes: Changes) -> None:
        self.supplies: list[Supply] = []
        """The groups that may have nodes, in the Policy's order, which is that of their samples' slots."""
        self.deliveries = Deliveries()
        self._real = real
        self._real_changes = changes
        self.unready: MachineSet = 0
        self._groups: list[NodeGroup] = []
        self._sizes: tuple[Resources, Resources] | None = None
        self._take_in(PolicySpec())

    def set_policy(self, policy: PolicySpec, now: float) -> None:
        if policy.node_groups or self._groups:
            self._take_in(policy)
            self.catch_up(now)

    def _take_in(self, policy: PolicySpec) -> None:
        self._changes, self._groups = Changes(), policy.node_groups
        self.machines = Machines(policy, self._changes)
        self.matchmaker = Matchmaker(self.machines, self._changes, _FILTERS)
        self.neighbourhood = self.matchmaker.caches.neighbourhood
        self.supplies = []
        for group in (each for each in self._groups if each.max):
            node = node_of(group, f"a new node of {group.name}")
            self.machines.set_node(node.name, node)
            self.supplies.append(Supply(group, self.machines.by_name[node.name], node))
        self._real.twin = self.matchmaker if self.supplies else None
        self._real_changes.version += 1

    def catch_up(self, now: float) -> None:
        """Take in the time, and the pool's nodes that have changed."""
        if not self.supplies:
            return
        version = self._changes.version
        for sample in self.machines.due_for_review(now):
            self.machines.review(sample, now, has_tasks=False)
        self.machines.finish_review()
        self.matchmaker.refresh(now)
        if version != self._changes.version:
            self._real_changes.version += 1
            self._sizes = None
        if changed := self._real_changes.regrouped:
            self._real_changes.regrouped = 0
            self._count(changed)

    def _count(self, changed: MachineSet) -> None:
        self._sizes, by_name = None, {each.group.name: each for each in self.supplies}
        for supply in self.supplies:
            supply.existing = without(supply.existing, changed)
        for machine in self._real.caches.machines.among(changed):
            node = machine.node
            group = node and group_of(self._groups, node.labels)
            if group and group.max:
                by_name[group.name].existing |= 1 << machine.slot
            is_unready = node is not None and node.unready_since is not None
            self.unready = with_slot(self.unready, machine.slot, is_unready)

    def next_change(self) -> float:
        """When the time alone can next change what a new node would take."""
        if not self.supplies:
            return math.inf
        return min(self.machines.reviews.earliest(), self.matchmaker.caches.next_tick())

    def grown(self, capacity: Capacity) -> Capacity:
        """Add what the groups would bring if each had its `max` of nodes, and all of those were ready."""
        if not self.supplies:
            return capacity
        if self._sizes is None:
            coming = (
                each.node.allocatable.multiplied(each.spare + (each.existing & self.unready).bit_count())
                for each in self.among(self.machines.open)
            )
            spare = (each.node.allocatable.multiplied(each.spare) for each in self.supplies)
            self._sizes = total(coming), total(spare)
        return capacity._replace(coming=self._sizes[0], addable=self._sizes[1])

    def among(self, samples: MachineSet) -> Iterator[Supply]:
        return (self.supplies[each.slot] for each in self.machines.among(samples))

    def match(self, job: Job) -> Match | None:
        """Return the job's match with the samples, or None if that has to wait for the next cycle."""
        if (match := self.matchmaker.match(job)) is None:
            self._changes.deferred.clear()
            self._real_changes.deferred[job] = None
        return match
