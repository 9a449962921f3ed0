"""The index of free room files changes late, but always answers as if it had filed them at once."""

import random

from kuntur.scheduling.machines.device_index import DeviceIndex
from kuntur.scheduling.machines.free_capacity import FreeCapacity
from kuntur.scheduling.model.changes import Changes
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.machine_set import slots_of
from kuntur.scheduling.model.resources import NOTHING, Resources
from tests.scheduling.playing import seeded

SIZES = [Resources(cpu, memory, 0, 9) for cpu in (1000, 2000) for memory in (1, 2)]


@seeded
def test_any_changes_between_two_questions(seed):
    dice, changes = random.Random(seed), Changes()
    machines = [Machine(f"pc-{slot}", slot) for slot in range(dice.choice((3, 40)))]
    room, offered = FreeCapacity(machines, DeviceIndex(machines, changes), changes), set()
    for _ in range(100):
        for machine in dice.choices(machines, k=dice.choice((1, 2, 30))):
            free, offer = dice.choice((None, None, *SIZES)), dice.random() < 0.4
            room.update(machine, free, offer=offer)
            if free is None:
                offered.discard(machine.slot)
            elif offer:
                offered.add(machine.slot)
        if dice.random() < 0.2:
            room.withdraw_offers()
            offered.clear()
        with_room = [each for each in machines if each.room]
        match dice.randrange(4):
            case 0:
                assert room.has_offers() == bool(offered)
            case 1:
                assert set(slots_of(room.offered)) == offered
            case 2:
                assert list(slots_of(room.machines)) == [each.slot for each in with_room]
            case 3:
                groups = room.fitting((1 << len(machines)) - 1, NOTHING)
                found = [(size, slot) for size, alike in groups for slot in slots_of(alike)]
                assert found == sorted((each.room, each.slot) for each in with_room)
