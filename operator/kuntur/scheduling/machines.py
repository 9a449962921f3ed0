"""All the machines: which are in the pool, on what terms, and with how much room."""

import heapq
from collections.abc import Iterator

from kuntur.api.machine import MachineSpec
from kuntur.api.policy import PolicySpec
from kuntur.scheduling.ads import machine_ad
from kuntur.scheduling.deadlines import Deadlines
from kuntur.scheduling.machine import NO_TERMS, Machine, Node
from kuntur.scheduling.machineset import MachineSet, slots_of
from kuntur.scheduling.resources import Resources
from kuntur.scheduling.room import Room


class Machines:
    def __init__(self, policy: PolicySpec) -> None:
        self.by_name: dict[str, Machine] = {}
        self.by_slot: list[Machine] = []
        self.room = Room(self.by_slot)
        self.members: MachineSet = 0
        """Those in the pool."""
        self.open: MachineSet = 0
        """Those where tasks may start."""
        self.changed: MachineSet = 0
        """Those that matchmaking must look at again."""
        self.losses: Deadlines[Machine] = Deadlines()
        self._policy = policy
        self._spare_slots: list[int] = []

    def among(self, machines: MachineSet) -> Iterator[Machine]:
        return map(self.by_slot.__getitem__, slots_of(machines))

    def named(self, name: str) -> Machine:
        machine = self.by_name.get(name)
        if machine is None:
            slot = heapq.heappop(self._spare_slots) if self._spare_slots else len(self.by_slot)
            machine = self.by_name[name] = Machine(name, slot)
            self.by_slot[slot : slot + 1] = [machine]
        return machine

    def set_policy(self, policy: PolicySpec) -> None:
        self._policy = policy
        for machine in list(self.by_name.values()):
            self._derive(machine)

    def set_node(self, name: str, node: Node | None) -> bool:
        """Record a node, or that it is gone. False if that is no news, as with most heartbeats."""
        known = self.by_name.get(name)
        if node == (known.node if known else None):
            return False
        machine = self.named(name)
        machine.node = node
        self._derive(machine)
        return True

    def set_terms(self, name: str, terms: MachineSpec = NO_TERMS, problem: str | None = None) -> None:
        """Record a machine's own terms, or why they are invalid."""
        machine = self.named(name)
        terms = terms if terms.model_fields_set else NO_TERMS
        if terms is not machine.own_terms or problem != machine.problem:
            machine.own_terms, machine.problem = terms, problem
            self._derive(machine)
        else:
            self._drop_if_unused(machine)

    def occupy(self, machine: Machine, requests: Resources) -> None:
        machine.used = machine.used.plus(requests)
        if machine.room is not None:
            self.room.update(machine, machine.room.less(requests), offer=False)

    def vacate(self, machine: Machine, requests: Resources) -> None:
        machine.used = machine.used.less(requests)
        if machine.closed_because:
            self._drop_if_unused(machine)
        else:
            self.room.update(machine, machine.free, offer=True)

    def expect_loss(self, machine: Machine) -> None:
        """Set the time at which the machine's tasks are given up, if its node is not answering."""
        if machine.node is None:
            self.losses.set(machine, 0)
        elif machine.node.unready_since is None:
            self.losses.cancel(machine)
        else:
            self.losses.set(machine, machine.node.unready_since + self._policy.lost_after)

    def _derive(self, machine: Machine) -> None:
        """Work out all that follows from the node, the machine's own terms and the Policy."""
        node, policy, bit = machine.node, self._policy, 1 << machine.slot
        machine.in_pool = node is not None and policy.node_selector.selects(node.labels)
        machine.machine_class, machine.terms, machine.ad = None, machine.own_terms, {}
        if node is not None and machine.in_pool:
            for machine_class in policy.machine_classes:
                if machine_class.node_selector.selects(node.labels):
                    machine.machine_class = machine_class.name
                    machine.terms = machine.own_terms.over(machine_class.spec)
                    break
            machine.ad = machine_ad(node, machine.terms)
        is_open = not machine.closed_because
        self.members = self.members | bit if machine.in_pool else self.members & ~bit
        self.open = self.open | bit if is_open else self.open & ~bit
        self.changed |= bit
        self.room.update(machine, machine.free if is_open else None, offer=True)
        self.expect_loss(machine)
        self._drop_if_unused(machine)

    def _drop_if_unused(self, machine: Machine) -> None:
        if not (machine.node or machine.used.pods or machine.problem) and machine.own_terms is NO_TERMS:
            del self.by_name[machine.name]
            self.losses.cancel(machine)
            heapq.heappush(self._spare_slots, machine.slot)
