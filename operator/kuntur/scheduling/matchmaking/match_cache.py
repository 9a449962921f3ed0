"""Machines sorted into groups, so that a question is asked once for each group and not for each machine."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import reduce
from itertools import accumulate, groupby
from operator import or_
from typing import Generic, TypeVar

from kuntur.classad import Context
from kuntur.scheduling.machines.registry import Machines
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.machine_set import MachineSet, set_of, without
from kuntur.scheduling.model.resources import Resources, least_of

K = TypeVar("K", bound=Hashable)

_STEPS_PER_GROUP = 8
"""The cost of finding a group, in the steps by which expressions are metered."""


class Partition(Generic[K]):
    """The pool's machines, grouped by a key. Keys are computed on demand, and only for changed machines."""

    def __init__(self, machines: Machines, key: Callable[[Machine], K]) -> None:
        self._machines = machines
        self._key = key
        self._groups: dict[K, MachineSet] = {}
        self.unsorted = machines.members
        self.stale: MachineSet = 0

    def forget(self, changed: MachineSet) -> None:
        if changed:
            self.stale = self.stale | changed if self.stale else changed

    def _drop_stale(self) -> None:
        if stale := self.stale:
            for key, group in list(self._groups.items()):
                if rest := without(group, stale):
                    self._groups[key] = rest
                else:
                    del self._groups[key]
            self.unsorted = (self.unsorted | stale) & self._machines.members
            self.stale = 0


class Column(Partition[K]):
    """A partition by a key that is cheap to read from each machine."""

    @property
    def groups(self) -> dict[K, MachineSet]:
        self._drop_stale()
        if self.unsorted:
            for key, found in self._sort(self.unsorted).items():
                self._groups[key] = self._groups.get(key, 0) | found
            self.unsorted = 0
        return self._groups

    def _sort(self, machines: MachineSet) -> dict[K, MachineSet]:
        alike: defaultdict[K, list[Machine]] = defaultdict(list)
        for key, run in groupby(self._machines.among(machines), self._key):
            alike[key] += run
        if len(alike) == 1:  # most columns have one value for the whole pool
            return dict.fromkeys(alike, machines)
        return {key: set_of([each.slot for each in group]) for key, group in alike.items()}

    def like(self, machine: Machine) -> MachineSet:
        return self.groups[self._key(machine)]


Autocluster = Callable[[Machine], MachineSet]


class MatchCache(Partition[K]):
    """A partition by a key that is costly to compute, such as the value of an expression.

    The key is computed for one machine of each autocluster, and applies to all of them.
    """

    def __init__(
        self,
        machines: Machines,
        judge: Callable[[Machine], K],
        autoclusters: Callable[[], Iterable[Autocluster]],
        *,
        ticks: bool = False,
        steps_to_load: int = 0,
    ) -> None:
        super().__init__(machines, judge)
        self.groups = self._groups
        """The machines for each answer. Some may be missing until `complete` has returned True."""
        self.ticks = ticks
        """Whether the passing of time alone can change an answer."""
        self._autoclusters = autoclusters
        self._steps_to_load = steps_to_load
        self._best_first: list[MachineSet] | None = None
        self._asked: dict[Machine, K] = {}

    def complete(self, context: Context, last_step: float) -> bool:
        """Compute the missing answers. Return False if the steps run out first; the work done is kept."""
        if not (self.stale or self.unsorted):
            return True
        if context.steps > last_step:
            return False
        self._drop_stale()
        self._best_first, self._asked = None, {}
        autoclusters = list(self._autoclusters())
        while self.unsorted and context.steps <= last_step:
            machine = self._machines.by_slot[self.unsorted.bit_length() - 1]
            alike = self.unsorted
            for like in autoclusters:
                alike &= like(machine)
            verdict = self._key(machine)
            self._groups[verdict] = self._groups.get(verdict, 0) | alike
            self.unsorted ^= alike
            context.steps += _STEPS_PER_GROUP + 2 * len(autoclusters)
        context.steps += self._steps_to_load
        return not self.unsorted

    def like(self, machine: Machine) -> MachineSet:
        if machine not in self._asked:
            self._asked[machine] = self._key(machine)
        return self._groups[self._asked[machine]]

    def best_first(self: "MatchCache[float]") -> list[MachineSet]:
        if self._best_first is None:
            self._best_first = [self._groups[rank] for rank in sorted(self._groups, reverse=True)]
        return self._best_first


class Sizes:
    """Which machines are large enough for a request, when empty."""

    def __init__(self, machines: Machines) -> None:
        self._machines = machines
        self._column = Column(
            machines, lambda machine: machine.node.allocatable if machine.node else Resources()
        )
        self._ladders: dict[str, tuple[list[int], list[MachineSet]]] | None = None
        self._smallest: Resources | None = None
        """What every machine in the pool has."""

    def forget(self, changed: MachineSet) -> None:
        self._column.forget(changed)
        self._ladders = self._smallest = None

    def at_least(self, resource: str, amount: int) -> MachineSet:
        if self._ladders is None:
            self._ladders = self._build_ladders()
        amounts, machines = self._ladders.get(resource, ((), (0,)))
        return machines[bisect_left(amounts, amount)]

    def holding(self, requests: Resources, among: MachineSet) -> MachineSet:
        """Return the machines in `among` that have enough of every resource."""
        if self._smallest is None:
            self._smallest = least_of([*self._column.groups] or [Resources()])
        if self._smallest.covers(requests):
            return among & self._machines.members
        for resource, amount in requests.amounts().items():
            if amount:
                among &= self.at_least(resource, amount)
        return among

    def _build_ladders(self) -> dict[str, tuple[list[int], list[MachineSet]]]:
        """For each resource, list its amounts in order, and the machines that have at least each amount."""
        having: defaultdict[str, defaultdict[int, list[MachineSet]]] = defaultdict(lambda: defaultdict(list))
        for size, group in self._column.groups.items():
            for resource, amount in size.amounts().items():
                having[resource][amount].append(group)
        ladders = {}
        for resource, groups in having.items():
            amounts = sorted(groups)
            downward = accumulate((reduce(or_, groups[each]) for each in reversed(amounts)), or_, initial=0)
            ladders[resource] = amounts, list(downward)[::-1]
        return ladders
