"""Free room, indexed so that the tightest fit is found without visiting machines."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Sequence

from kuntur.scheduling.machines.device_index import DeviceIndex
from kuntur.scheduling.model.changes import Changes
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.machine_set import MachineSet, first_slot, set_of, slots_of, without
from kuntur.scheduling.model.resources import Resources, most_of

_FEW_SIZES = 16
_Move = tuple[Resources | None, Resources | None, bool | None]
"""A machine's old room, its new room, and its entry in `FreeCapacity._offers`."""


class FreeCapacity:
    """An index of machines by their free resources. Machines with the same amounts share one entry.

    When a cycle ends, no waiting task can start anywhere. So the next cycle need only look at the machines in
    `offered`.

    Changing a set of machines takes time in proportion to the pool, whether for one machine or for thousands.
    So the machines whose room has changed are filed together, when a set is next read.
    """

    def __init__(self, by_slot: Sequence[Machine], devices: DeviceIndex, changes: Changes) -> None:
        self.version = 0
        """Goes up by one whenever a machine's room changes, or room is offered or withdrawn."""
        self._changes = changes
        self._by_slot = by_slot
        self._devices = devices
        self._machines: MachineSet = 0
        self._offered: MachineSet = 0
        self._with_size: dict[Resources, MachineSet] = {}
        self._sizes: list[Resources] = []
        self._unfiled: dict[int, Resources | None] = {}
        """The slots that have changed, each with the room under which it is still filed."""
        self._offers: dict[int, bool] = {}
        """Those of the unfiled slots that have been offered, or with False have run out of room."""

    @property
    def machines(self) -> MachineSet:
        """The machines on which some task could start."""
        if self._unfiled:
            self._file()
        return self._machines

    @property
    def offered(self) -> MachineSet:
        """The machines that have gained room or changed, and those that a newly waiting job could use."""
        if self._unfiled:
            self._file()
        return self._offered

    def has_offers(self) -> bool:
        """Whether any machine is offered. The last one is taken last, so this seldom has to file any."""
        if self._offered and self._offers.get(self._offered.bit_length() - 1, True):
            return True
        return bool(self.offered)

    def update(self, machine: Machine, free: Resources | None, *, offer: bool) -> None:
        """Record what is free on a machine, or None if it is closed."""
        old, new = machine.room, free if free and free.cpu and free.pods else None
        if old != new:
            machine.room = new
            if machine.profile.devices.kinds:
                offer |= self._devices.note_room(machine)
        elif new is None or not offer:
            return
        self.version += 1
        self._unfiled.setdefault(machine.slot, old)
        if offer or new is None:
            self._offers[machine.slot] = new is not None

    def offer(self, machines: MachineSet | None = None) -> None:
        """Have the next rounds consider the free room on these machines, or with None on all machines."""
        self.version += 1
        self._changes.gaps |= -1 if machines is None else machines
        self._offered = self.machines if machines is None else self.offered | (machines & self._machines)

    def withdraw_offers(self) -> None:
        """Record that no waiting task can use the offered room."""
        self.version += 1
        self._offered = 0
        self._offers.clear()

    def tightest(self, among: MachineSet, request: Resources) -> Machine | None:
        """The machine that fits the request with the least free CPU, then memory."""
        sizes = self._sizes_among(among)
        place = bisect_left(sizes, request[:2])
        while place < len(sizes):
            size = sizes[place]
            if size.memory < request.memory:
                place = bisect_left(sizes, (size.cpu, request.memory), place)
            elif (found := self._with_size[size] & among) and size.covers(request):
                return self._by_slot[first_slot(found)]
            else:
                place += 1
        return None

    def fitting(self, among: MachineSet, request: Resources) -> list[tuple[Resources, MachineSet]]:
        """Group the machines that fit the request by their free resources, tightest first."""
        sizes = self._sizes_among(among) if among else []
        return [
            (size, found)
            for size in sizes[bisect_left(sizes, request[:2]) :]
            if size.covers(request) and (found := self._with_size[size] & among)
        ]

    def most_offered(self) -> Resources:
        """Return the largest free amount of each resource on any offered machine."""
        offered = self.offered
        return most_of([size for size in self._sizes_among(offered) if self._with_size[size] & offered])

    def _sizes_among(self, machines: MachineSet) -> list[Resources]:
        """Return a sorted list that includes the free resources of each of these machines."""
        if self._unfiled:
            self._file()
        if len(self._sizes) <= _FEW_SIZES or machines.bit_count() * 4 > len(self._sizes):
            return self._sizes
        return sorted({room for slot in slots_of(machines) if (room := self._by_slot[slot].room)})

    def _file(self) -> None:
        by_slot, offers = self._by_slot, self._offers
        if len(self._unfiled) == 1:
            slot, old = self._unfiled.popitem()
            self._move(1 << slot, old, by_slot[slot].room, offers.pop(slot, None))
            return
        moves: defaultdict[_Move, list[int]] = defaultdict(list)
        for slot, old in self._unfiled.items():
            moves[old, by_slot[slot].room, offers.get(slot)].append(slot)
        for move, slots in moves.items():
            self._move(set_of(slots), *move)
        self._unfiled.clear()
        offers.clear()

    def _move(
        self, moved: MachineSet, old: Resources | None, new: Resources | None, offer: bool | None
    ) -> None:
        if old != new:
            if old is not None:
                self._leave(old, moved)
            if new is not None:
                self._enter(new, moved)
            if old is None or new is None:
                self._machines ^= moved
        if offer is not None:
            self._offered = self._offered | moved if offer else without(self._offered, moved)

    def _enter(self, size: Resources, machines: MachineSet) -> None:
        if size in self._with_size:
            self._with_size[size] |= machines
        else:
            self._with_size[size] = machines
            insort(self._sizes, size)

    def _leave(self, size: Resources, machines: MachineSet) -> None:
        if rest := self._with_size[size] ^ machines:
            self._with_size[size] = rest
        else:
            del self._with_size[size], self._sizes[bisect_left(self._sizes, size)]
