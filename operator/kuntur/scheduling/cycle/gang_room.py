"""The room that a gang would have after some evictions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from kuntur.scheduling.cycle.booking import Booking, Tentative
from kuntur.scheduling.cycle.gang_plan import plan_gang
from kuntur.scheduling.cycle.gang_seats import rooms_left, seats_in
from kuntur.scheduling.cycle.gang_sets import Among, plan_sets
from kuntur.scheduling.cycle.gang_victims import fewest
from kuntur.scheduling.matchmaking.match_caches import Match
from kuntur.scheduling.matchmaking.seats import Taken, apart_by, count_seats
from kuntur.scheduling.model.allocation import Attempt
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.machine_set import MachineSet
from kuntur.scheduling.model.resources import Resources, least_of, total
from kuntur.scheduling.pool.pool import Pool


def rooms_on_offer(pool: Pool, job: Job, among: MachineSet) -> dict[Machine, Resources]:
    """Return the room of the machines on which a member fits now."""
    fitting = pool.machines.room.fitting(among, least_of([each.demand.requests for each in job.sets]))
    return {each: each.on_offer for _, alike in fitting for each in pool.machines.among(alike)}


class SetSeats:
    """The seats that one set of a gang would have, if the others took none of the room."""

    def __init__(self, pool: Pool, job: Job, among: MachineSet, rooms: Mapping[Machine, Resources]) -> None:
        self.job = job
        self._pool = pool
        self._among = among
        self._is_alone = bool(apart_by(job))
        """Whether anti-affinity allows no second member on a machine, so that no victim is spent on one."""
        self.on = {machine: self.count(machine, room) for machine, room in rooms.items()}
        self.total = sum(self.on.values())

    def count(self, machine: Machine, room: Resources) -> int:
        if not (room.covers(self.job.demand.requests) and self._among >> machine.slot & 1):
            return 0
        seats = count_seats(seats_in(self._pool, self.job, {machine: room}))
        return min(seats, 1) if self._is_alone else seats

    def update(self, machine: Machine, room: Resources) -> None:
        seats = self.count(machine, room)
        self.total += seats - self.on.get(machine, 0)
        self.on[machine] = seats


class GangRoom:
    """Adds the room of victims to `rooms`, and counts the seats for members. It changes nothing in the pool.

    A machine that is not in `rooms` begins with the room that it has on offer.
    """

    def __init__(self, pool: Pool, among: Among, rooms: Mapping[Machine, Resources]) -> None:
        self.victims: list[Attempt] = []
        self._pool = pool
        self._among = among
        self._rooms = dict(rooms)
        self._sets = {job: SetSeats(pool, job, machines, rooms) for job, machines in among.items()}

    @property
    def seats(self) -> int:
        """The seats of all the sets. Room can count for several, so the gang need not fit in them."""
        return sum(each.total for each in self._sets.values())

    def short_sets(self) -> list[SetSeats]:
        return [each for each in self._sets.values() if each.total < each.job.demand.alike]

    def wanting(self) -> list[SetSeats]:
        """Return the sets for which more room should be made. If each has enough, they compete for it."""
        return self.short_sets() or sorted(self._sets.values(), key=lambda each: each.job.demand.weight)

    def on(self, machine: Machine) -> Resources:
        return self._rooms.get(machine) or machine.on_offer

    def take(self, victims: list[Attempt]) -> None:
        self.victims += victims
        for machine, freed in _by_machine(victims).items():
            room = self._rooms[machine] = self.on(machine).plus(freed)
            for each in self._sets.values():
                each.update(machine, room)

    def book(self, now: float) -> Booking | None:
        """Book the whole gang with the fewest of the victims, or return None if it does not fit."""
        if self.short_sets():
            return None
        rooms = dict(self._rooms)
        needed = self._needed_by_count(rooms) if len(self._sets) == 1 else self.victims
        # The seats alone do not show what the topology and the rules about other tasks require.
        booking = self._book(rooms, needed, now)
        if booking is None and len(needed) < len(self.victims):
            booking = self._book(dict(self._rooms), self.victims, now)
        return booking

    def _needed_by_count(self, rooms: dict[Machine, Resources]) -> list[Attempt]:
        """Spare the victims without which there are still enough seats, and take their room from `rooms`."""
        (only,) = self._sets.values()
        seats, excess = dict(only.on), only.total - only.job.demand.alike

        def spare(victims: list[Attempt]) -> bool:
            nonlocal excess
            rest = {machine: rooms[machine].less(freed) for machine, freed in _by_machine(victims).items()}
            left = {machine: only.count(machine, room) for machine, room in rest.items()}
            if (lost := sum(seats[machine] - count for machine, count in left.items())) > excess:
                return False
            excess -= lost
            rooms.update(rest)
            seats.update(left)
            return True

        return fewest(self.victims, spare, members=False)

    def _book(self, rooms: dict[Machine, Resources], victims: list[Attempt], now: float) -> Booking | None:
        pool = self._pool

        def plan(job: Job, match: Match, among: MachineSet, taken: Taken) -> Booking | None:
            return plan_gang(pool, job, match, seats_in(pool, job, rooms_left(rooms, among, taken)), now)

        if (planned := plan_sets(pool, self._among, plan, now)) is None:
            return None
        members: defaultdict[Machine, Counter[Job]] = defaultdict(Counter)
        for job, machine in zip(planned.job.member_jobs, planned.machines, strict=True):
            members[machine][job] += 1

        def spare(some: list[Attempt]) -> bool:
            rest = {machine: rooms[machine].less(freed) for machine, freed in _by_machine(some).items()}
            if can_spare := all(self._holds(each, room, members[each]) for each, room in rest.items()):
                rooms.update(rest)
            return can_spare

        left: dict[Machine, list[Attempt]] = {}
        for victim in fewest(victims, spare):
            left.setdefault(victim.machine, []).append(victim)
        allocations, to_come = [], Counter(planned.machines)
        for machine, requests, _ in planned.allocations:
            to_come[machine] -= 1
            own, others = list[Attempt](), left.get(machine, [])
            while others and not (to_come[machine] and total([e.requests for e in own]).covers(requests)):
                own.append(others.pop(0))
            allocations.append(Tentative(machine, requests, own))
        return Booking(planned.job, allocations)

    def _holds(self, machine: Machine, room: Resources, members: Counter[Job]) -> bool:
        """Whether these members fit in the room. Those with devices go first, and release the kept room."""
        for job in sorted(members, key=lambda each: not each.demand.requests.extended):
            if self._sets[job].count(machine, room) < members[job]:
                return False
            room = room.less(job.demand.requests.multiplied(members[job]))
        return True


def _by_machine(victims: Iterable[Attempt]) -> dict[Machine, Resources]:
    freed: dict[Machine, Resources] = {}
    for each in victims:
        known = freed.get(each.machine)
        freed[each.machine] = known.plus(each.requests) if known else each.requests
    return freed
