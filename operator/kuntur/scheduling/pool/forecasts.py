"""When each machine will have room for a task. Only the machines that have changed are looked at again."""

import math
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from kuntur.scheduling.machines.registry import Machines
from kuntur.scheduling.matchmaking.kept_room import KeptRoom
from kuntur.scheduling.model.changes import Changes
from kuntur.scheduling.model.deadlines import Deadlines
from kuntur.scheduling.model.devices import Access
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.machine_set import MachineSet, set_of, slots_of, without
from kuntur.scheduling.model.resources import NOTHING, Resources, total
from kuntur.scheduling.model.timetable import Forecast, Timetable
from kuntur.scheduling.pool.allocations import Allocations

_SIZES_KEPT = 64


@dataclass(slots=True)
class _Ranking:
    """The forecasts for tasks of one size."""

    best_first: list[Forecast] = field(default_factory=list)
    by_slot: dict[int, Forecast | None] = field(default_factory=dict)
    current: MachineSet = 0
    """The machines whose forecast is up to date."""


class Forecasts:
    """Keeps a timetable for each machine, and a ranking of the machines for each size of task."""

    def __init__(
        self, machines: Machines, allocations: Allocations, kept_room: KeptRoom, changes: Changes
    ) -> None:
        self._machines = machines
        self._allocations = allocations
        self._kept_room = kept_room
        self._changes = changes
        self._timetables: defaultdict[int, Timetable] = defaultdict(Timetable)
        self._current: set[int] = set()
        """The slots whose timetable is up to date."""
        self._expiries: Deadlines[int] = Deadlines()
        self._outdated: set[int] = set()
        self._rankings: dict[tuple[Resources, Access], _Ranking] = {}

    def on(
        self, machine: Machine, job: Job, now: float, tasks: int = 1, beside: Resources | None = None
    ) -> Forecast | None:
        """Return when this many of the job's tasks will fit, or None if they would not fit even alone.

        `beside` is what the other sets of its gang take on the machine.
        """
        self._discard_outdated(now)
        requests, access = job.demand.requests, self._kept_room.access(job, machine)
        # Unlike a single task, a gang can need both its headroom and other room.
        if job.demand.members > 1 or (job.in_gang and job.in_gang.lead):
            requests = total([requests] * tasks + [beside or NOTHING])
            access = Access.ALL if beside and machine.profile.devices.count(beside) else access
            requests = requests.less(machine.headroom_for(job.demand.job_class))
        return self._timetable(machine.slot, now).forecast(requests, access)

    def of_members(self, machine: Machine, jobs: Sequence[Job], now: float) -> Forecast | None:
        """Like `on` for the members of a gang that share the machine, given as the job of each."""
        first = jobs[0]
        if jobs[-1] is first and (first.in_gang is None or len(set(jobs)) == 1):
            return self.on(machine, first, now, len(jobs))
        return self.on(machine, first, now, beside=total([each.demand.requests for each in jobs[1:]]))

    def best_first(self, among: MachineSet, job: Job, now: float) -> Iterator[Forecast]:
        """Yield the forecasts of these machines. The pool must not change meanwhile."""
        self._discard_outdated(now)
        if self._outdated:
            outdated, self._outdated = set_of(list(self._outdated)), set()
            for each in self._rankings.values():
                each.current = without(each.current, outdated)
        key = requests, access = job.demand.requests, self._kept_room.without_devices(job)
        ranking = self._rankings[key] = self._rankings.pop(key) if key in self._rankings else _Ranking()
        if len(self._rankings) > _SIZES_KEPT:
            del self._rankings[next(iter(self._rankings))]
        order, by_slot = ranking.best_first, ranking.by_slot
        for slot in slots_of(without(among, ranking.current)):
            old, new = by_slot.get(slot), self._timetable(slot, now).forecast(requests, access)
            if old != new:
                by_slot[slot] = new
                if old:
                    del order[bisect_left(order, old)]
                if new:
                    insort(order, new)
        ranking.current |= among
        if among.bit_count() ** 2 < len(order):  # sorting a few is quicker than finding the first of them
            return iter(sorted(filter(None, map(by_slot.get, slots_of(among)))))
        return (each for each in order if among >> each.slot & 1)

    def _discard_outdated(self, now: float) -> None:
        slots, retimed = self._changes.turned_over, self._changes.retimed
        if retimed:
            for slot in retimed:
                self._timetables.pop(slot, None)
            slots |= retimed
            retimed.clear()
        if self._expiries.earliest() <= now:
            slots.update(self._expiries.pop_due(now))
        if slots:
            self._current -= slots
            self._outdated |= slots
            slots.clear()

    def _timetable(self, slot: int, now: float) -> Timetable:
        timetable = self._timetables[slot]
        if slot not in self._current:
            self._current.add(slot)
            timetable.update(self._allocations.on(self._machines.by_slot[slot]), now)
            if timetable.valid_until < math.inf:
                self._expiries.set_at_latest(slot, timetable.valid_until)
        return timetable
