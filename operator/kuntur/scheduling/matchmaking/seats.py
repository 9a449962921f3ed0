"""Seats: how many members of a gang each machine has room for."""

from collections.abc import Mapping

from kuntur.scheduling.matchmaking.match_caches import MatchCaches
from kuntur.scheduling.model.devices import Devices
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.machine_set import MachineSet
from kuntur.scheduling.model.resources import NOTHING, Resources, total

Seats = list[tuple[int, MachineSet]]
"""Sets of machines, each with the number of members that every one of its machines can take.

No machine is in two sets. Among machines that the job likes equally, the earlier sets are filled first.
"""
Taken = Mapping[Machine, Resources]
"""The room that other members of the gang are to take."""


def count_seats(seats: Seats, among: MachineSet = -1) -> int:
    return sum([count * (machines & among).bit_count() for count, machines in seats])


def runs_alone(job: Job) -> bool:
    """Whether no two members may share a machine, whatever its room."""
    gang, neighbours = job.workload.gang, job.demand.neighbours
    return bool((gang and gang.one_per_machine) or (neighbours and neighbours.ports))


def apart_by(job: Job) -> list[str]:
    """Return the labels of which no two of the job's tasks may have the same value."""
    neighbours = job.demand.neighbours
    return [each.key for each in neighbours.apart if not each.weight] if neighbours else []


def capped(job: Job, seats: Seats) -> Seats:
    """Leave out the machines without a seat, and allow one member where two may not share a machine."""
    is_alone = runs_alone(job)
    return [(1 if is_alone else count, machines) for count, machines in seats if count]


def empty_seats(
    caches: MatchCaches,
    job: Job,
    among: MachineSet,
    taken: Taken | None = None,
    *,
    beside_headroom: bool = True,
) -> Seats:
    """Count the members that would fit if nothing ran, by default beside the headroom of other classes."""
    machines, own, seats = caches.machines, job.demand.job_class, []
    among &= machines.members
    homes, taken = machines.homes if beside_headroom else {}, taken or {}
    for machine in (*taken, *homes):
        if among & (bit := 1 << machine.slot):
            kept = [each for name, each in homes.get(machine, {}).items() if name != own]
            room = _size(machine)[0].less(total([*kept, taken.get(machine, NOTHING)]))
            seats.append((caches.kept_room.times(job, machine, room), bit))
            among ^= bit
    for (room, _), alike in caches.autoclusters.column("seats", _size).groups.items():
        if found := alike & among:
            seats.append((caches.kept_room.times(job, machines.by_slot[found.bit_length() - 1], room), found))
    return capped(job, seats)


def _size(machine: Machine) -> tuple[Resources, Devices]:
    return machine.node.allocatable if machine.node else NOTHING, machine.profile.devices
