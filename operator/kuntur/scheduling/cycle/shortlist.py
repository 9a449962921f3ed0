"""Lines the offered machines up once, for a round that starts many similar tasks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kuntur.scheduling.cycle.placement import liked_first
from kuntur.scheduling.matchmaking.match_caches import Match
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.machine_set import MachineSet
from kuntur.scheduling.model.resources import NOTHING, Resources, most_of
from kuntur.scheduling.pool.pool import Pool


class _Wishes(NamedTuple):
    usable: MachineSet
    rankings: tuple[object, ...]
    """The caches that order the machines. Jobs that rank them by the same rule share a cache."""


class Shortlist:
    """The machines in the order in which `best_machine` would choose them, for jobs with the same wishes.

    A search takes longer in a larger pool, but the next machine on a shortlist does not. A machine that has
    taken a task fits more tightly than before, so it stays first until a task no longer fits. Any other
    change to the free room ends the shortlist.
    """

    def __init__(self, pool: Pool, job: Job, match: Match, now: float) -> None:
        self._pool = pool
        self._now = now
        self._room = room = pool.machines.room
        self._version = room.version
        self._wishes = self._wishes_of(job, match)
        self._shares: dict[Job, bool] = {}
        """Whether each job has those wishes."""
        tiers = liked_first(pool, job, match, self._wishes.usable & room.offered) if self._wishes else ()
        self._groups = (each for tier in tiers for each in room.fitting(tier, NOTHING))
        self._alike: Iterator[Machine] = iter(())
        """The unused machines that have the size `_size`."""
        self._size = NOTHING
        self._first: Machine | None = None
        self._passed = NOTHING
        """An upper bound on the room that is left on each of the machines before the first."""

    def machine_for(self, job: Job, match: Match) -> Machine | None:
        """Return the best machine for the job's next task, or None if it takes a search to find out."""
        if self._version != self._room.version or not self._wishes:
            return None
        if (shares := self._shares.get(job)) is None:
            shares = self._shares[job] = self._wishes_of(job, match) == self._wishes
        if not shares or job.tasks.next_failed_on():
            return None
        machine, requests = self._first, job.demand.requests
        if not (machine and machine.room and machine.room.covers(requests)):
            if machine and machine.room:
                self._pass(machine.room)
            machine = self._first = self._next_for(requests)
        return None if self._passed is not NOTHING and self._passed.covers(requests) else machine

    def start(self, job: Job, machine: Machine) -> None:
        """Start the job's next task on the machine that `machine_for` has returned."""
        self._version += 1
        self._pool.start(job, machine, self._now)

    def _next_for(self, requests: Resources) -> Machine | None:
        if self._size.covers(requests) and (machine := next(self._alike, None)):
            return machine
        if next(self._alike, None):
            self._pass(self._size)
        for size, machines in self._groups:
            if size.covers(requests):
                self._size, self._alike = size, self._pool.machines.among(machines)
                return next(self._alike)
            self._pass(size)
        self._wishes = None
        return None

    def _pass(self, room: Resources) -> None:
        if not self._passed.covers(room):
            self._passed = most_of((self._passed, room))

    def _wishes_of(self, job: Job, match: Match) -> _Wishes | None:
        """Return None if a start could change which machines the job may use, or their order."""
        matchmaker = self._pool.matchmaker
        if self._pool.machines.devices.machines or job.demand.neighbours or matchmaker.follows_starts(job):
            return None
        usable = matchmaker.usable(job, match.machines, self._now)
        return _Wishes(usable, (match.machine_rank, match.rank, match.preferred))
