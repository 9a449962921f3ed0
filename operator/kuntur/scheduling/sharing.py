"""Handing out the offered room, one task at a time: who is next, and where."""

import heapq
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_
from typing import Generic, TypeVar

from kuntur.scheduling.job import Attempt, Job
from kuntur.scheduling.jobqueue import Floor, Turn
from kuntur.scheduling.machine import Machine
from kuntur.scheduling.machineset import MachineSet, set_of, without
from kuntur.scheduling.matchmaking import Match
from kuntur.scheduling.pool import Pool
from kuntur.scheduling.resources import Resources, least_of
from kuntur.scheduling.submitters import Submitter

T = TypeVar("T")


def share_room(pool: Pool, now: float) -> list[Attempt]:
    """Start tasks until none that waits can use what is offered. Each is booked and charged at once."""
    room, starts = pool.machines.room, []
    submitters = _Line(iter(pool.submitters.waiting))
    turns: dict[Submitter, _Turns] = {}
    offer = _Offer(pool, now)
    while room.offered and (submitter := submitters.pop()):
        if submitter not in turns:
            turns[submitter] = _Turns(pool, submitter, offer)
        if attempt := turns[submitter].start_one(now):
            starts.append(attempt)
            submitters.push(submitter.next_turn(), submitter)
    room.offered = 0
    return starts


def ruled_out(pool: Pool, job: Job, now: float) -> MachineSet:
    """Open machines that the job cannot use for the time being."""
    machines = pool.machines
    shunned = machines.shunned_by.under(job.owner.namespace) | refused_by(pool, job)
    return shunned | machines.closing_before(now + job.stay) if machines.lent else shunned


def refused_by(pool: Pool, job: Job) -> MachineSet:
    known = pool.machines.by_name
    return set_of([known[name].slot for name in job.avoided if name in known]) if job.avoided else 0


class _Line(Generic[T]):
    """Those who wait, merged with those who were served in this cycle and have come round again.

    Room only shrinks during a cycle, so whoever could not use a turn does not come round again.
    """

    def __init__(self, waiting: Iterator[tuple[Turn, T]]) -> None:
        self._waiting = waiting
        self._first: tuple[Turn, T] | None = None
        self._served: list[tuple[Turn, T]] = []

    def pop(self) -> T | None:
        first = self._first = self._first or next(self._waiting, None)
        if self._served and (first is None or self._served[0][0] < first[0]):
            return heapq.heappop(self._served)[1]
        self._first = None
        return first[1] if first else None

    def push(self, turn: Turn, who: T) -> None:
        heapq.heappush(self._served, (turn, who))


class _Offer:
    """The offered room during one cycle."""

    def __init__(self, pool: Pool, now: float) -> None:
        self.now = now
        self._pool = pool
        self._room = pool.machines.room
        self._most: Resources | None = None
        self._most_is_exact = False

    def may_hold(self, requests: Resources) -> bool:
        """A quick test that lets through every request that fits somewhere."""
        return self._most is None or self._most.covers(requests)

    def take(self, job: Job, match: Match, failed_on: str | None) -> Machine | None:
        """The machine for a task: the one that its job ranks highest, then a safe one, then the tightest."""
        usable = without(match.machines & self._room.offered, ruled_out(self._pool, job, self.now))
        if not usable:
            return None
        machine = None
        if failed_on and (shunned := self._pool.machines.by_name.get(failed_on)):
            machine = self._best(without(usable, 1 << shunned.slot), job, match)
        machine = machine or self._best(usable, job, match)
        if machine is None and not self._most_is_exact:
            self._most = self._room.most_offered()
        self._most_is_exact = machine is None
        return machine

    def _best(self, usable: MachineSet, job: Job, match: Match) -> Machine | None:
        tiers, risky = match.best_first, self._pool.machines.preemptible
        for tier in tiers:
            among = usable if len(tiers) == 1 else tier & usable
            for choice in (without(among, risky), among & risky) if risky and among else (among,):
                if choice and (machine := self._room.tightest(choice, job.requests)):
                    return machine
        return None


class _Turns:
    """One submitter's turns during one cycle."""

    def __init__(self, pool: Pool, submitter: Submitter, offer: _Offer) -> None:
        self._pool = pool
        self._submitter = submitter
        self._offer = offer
        self._jobs = _Line(submitter.queue.hopefuls(self))

    def start_one(self, now: float) -> Attempt | None:
        pool = self._pool
        while job := self._jobs.pop():
            if not self._may_have(job.requests, job.weight):
                continue
            if (match := pool.matchmaker.match(job)) is None:
                pool.touch(job)  # explaining it finds the steps used up too, and asks for another cycle
                continue
            index = job.tasks.next_idle()
            tries = job.tasks.tries(index)
            if machine := self._offer.take(job, match, tries.failed_on):
                attempt = Attempt(
                    job, job.owner, index, tries.ended, machine, job.requests, now, job.spec.max_runtime
                )
                pool.book(attempt, now)
                if job.wants_room:
                    self._jobs.push(pool.submitters.next_turn(job), job)
                return attempt
        return None

    def floor_of(self, jobs: Sequence[Job]) -> Floor | None:
        matchmaker = self._pool.matchmaker
        matches = [match.machines for job in jobs if (match := matchmaker.match(job))]
        if len(matches) < len(jobs):
            return None
        least = least_of([job.requests for job in jobs])
        weight, stay = min(job.weight for job in jobs), min(job.stay for job in jobs)
        return Floor(matchmaker.epoch, reduce(or_, matches), least, weight, stay)

    def rules_out(self, floor: Floor) -> bool:
        if not self._may_have(floor.requests, floor.weight):
            return True
        machines = self._pool.machines
        lasting = without(machines.room.offered, machines.closing_before(self._offer.now + floor.stay))
        return floor.epoch == self._pool.matchmaker.epoch and not floor.machines & lasting

    def _may_have(self, requests: Resources, weight: int) -> bool:
        return self._offer.may_hold(requests) and not self._submitter.ceiling_against(weight)
