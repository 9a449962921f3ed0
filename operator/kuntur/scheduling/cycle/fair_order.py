"""The order in which waiting tasks get room, one task at a time.

`turns.py` says whose turn is next.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial, reduce
from operator import and_, or_
from typing import TypeVar

from kuntur.scheduling.cycle.turns import Turns, Waiting
from kuntur.scheduling.fairshare.job_queue import JobQueue, MinimumDemand
from kuntur.scheduling.fairshare.queued_sizes import Alike
from kuntur.scheduling.matchmaking.match_caches import Match
from kuntur.scheduling.model.costs import CORES
from kuntur.scheduling.model.job import Flow, Job
from kuntur.scheduling.model.limits import least_charges
from kuntur.scheduling.model.resources import Resources, least_of
from kuntur.scheduling.model.submitter import Group, SortKey, Submitter, User
from kuntur.scheduling.pool.pool import Pool

Q = TypeVar("Q")


def line_up(pool: Pool, now: float) -> None:
    """Put the waiting jobs in order, and offer the free room that a job has just become able to use."""
    changes = pool.changes
    if not (changes.out_of_line or changes.submitters or changes.fresh or changes.loosened):
        if pool.queues.lined_up_at != now:
            pool.jobs.line_up(now)
        return
    room = pool.machines.room
    pool.jobs.line_up(now)
    fresh, changes.fresh = changes.fresh, {}
    changes.unbackfilled |= fresh
    if changes.loosened:
        changes.loosened = False
        room.offer()
    for job in fresh:
        if room.offered == room.machines:
            break
        nominated = job.standing.nominated
        if (job.standing.sort_key is not None or nominated) and (match := pool.matchmaker.match(job)):
            unoffered = match.machines & (room.machines ^ room.offered)
            # A task's own nomination would count against it.
            if not (nominated and (job.demand.neighbours or job.demand.varying)):
                unoffered = pool.matchmaker.usable(job, unoffered, now)
            is_allowed = unoffered and (nominated or not pool.nominations.limits.exceeded(job, now))
            if is_allowed and room.tightest(unoffered, job.demand.requests):
                room.offer(unoffered)


class Round(ABC):
    """One pass over the waiting jobs in fair-share order. A subclass says how a job gets room in its turn.

    Room only shrinks during a round, so a job that could not use its turn does not get another.
    """

    starts_tasks = False
    """Whether `serve` starts tasks at once, so that short ones may borrow limits that are reserved."""

    def __init__(self, pool: Pool, now: float) -> None:
        self.pool = pool
        self._limits = pool.nominations.limits
        self.now = now

    def goes_on(self) -> bool:
        """Whether there is anything left to give."""
        return True

    def may_serve(self, submitter: Submitter, minimum: MinimumDemand) -> bool:
        """A quick test that skips a block of jobs.

        Return False only if no job that needs at least `minimum` could be served.
        """
        return True

    def may_serve_job(self, job: Job) -> bool:
        """A quick test that spares a job its turn. Return False only if `serve` would do nothing for it."""
        return True

    @abstractmethod
    def serve(self, job: Job, match: Match) -> bool:
        """Start or nominate one of the job's tasks, and return whether that was possible.

        The caller has checked the job's limits.
        """

    def serve_at_limit(self, job: Job) -> bool:
        """Called instead of `serve` in the turn of a job that one of its limits stops."""
        return False

    def minds_limits(self, submitter: Submitter, minimum: MinimumDemand) -> bool:
        """Whether `serve_at_limit` might do something for a job that needs at least `minimum`."""
        return False

    def run(self, only: Iterable[Job] | None = None) -> None:
        """Give turns to all the waiting jobs, or only to those in `only`."""
        if self.goes_on():
            self.pool.jobs.line_up(self.now)
            if only is None:
                self._run(self._queued())
            else:
                self._run(self._line_up(only))

    def run_for(self, submitter: Submitter) -> None:
        queues = self.pool.queues
        turns = Turns(queues, self.now, list(queues.of(submitter)), self._queued(), self.offer_turn)
        while turns.resources and self.goes_on() and turns.serve_submitter(submitter, turns.resources):
            pass
        turns.close()

    def queued_sizes(self) -> Mapping[Resources, Alike] | None:
        """Return the queued jobs by size if they are known, so that `goes_on` can end a hopeless round."""
        matchmaker = self.pool.matchmaker
        return self.pool.queues.sizes.current(matchmaker.caches.epoch, matchmaker.known_machines)

    def _run(self, waiting: Waiting[Q]) -> None:
        queues, root = self.pool.queues, self.pool.submitters.groups.root
        resources = list(queues.groups.lines.get(root, (CORES,)))
        turns = Turns(queues, self.now, resources, waiting, self.offer_turn)
        while self.goes_on() and turns.serve_group(root, resources):
            pass
        turns.close()

    def _queued(self) -> Waiting[JobQueue]:
        return Waiting(self.pool.queues.waiting, self.pool.queues.of, self._candidates)

    def _candidates(self, submitter: Submitter, queue: JobQueue) -> Iterator[tuple[SortKey, Job]]:
        rules_out = partial(self._rules_out, submitter)
        entries = queue.candidates(self.pool.matchmaker.caches.epoch, rules_out, self._minimum_of)
        return (each for each in entries if each[1].demand.charges or self.may_serve_job(each[1]))

    def offer_turn(self, job: Job) -> bool:
        is_limited = job.demand.charges or job.demand.companions
        if is_limited and self._limits.exceeded(job, self.now, borrowing=self.starts_tasks):
            return self.serve_at_limit(job)
        match = self.pool.matchmaker.match(job)
        return match is not None and self.serve(job, match)

    def _rules_out(self, submitter: Submitter, minimum: MinimumDemand) -> bool:
        max_runtime = minimum.max_runtime if self.starts_tasks else math.inf
        is_stopped = minimum.charges and self._limits.exceeded_by(minimum.charges, max_runtime, self.now)
        if not is_stopped and self.may_serve(submitter, minimum):
            return False
        return not (minimum.all_charges and self.minds_limits(submitter, minimum))

    def _minimum_of(self, jobs: Sequence[Job]) -> MinimumDemand | None:
        matches = [match for job in jobs if (match := self.pool.matchmaker.match(job))]
        if len(matches) < len(jobs):
            return None
        return MinimumDemand(
            self.pool.matchmaker.caches.epoch,
            machines=reduce(or_, (match.machines for match in matches)),
            favoured=reduce(or_, (match.favoured for match in matches)),
            requests=least_of([job.demand.requests for job in jobs]),
            weight=min(job.demand.weight for job in jobs),
            charges=least_charges(() if job in self._limits.by_job else job.demand.charges for job in jobs),
            stay=min(job.stay for job in jobs),
            max_runtime=min(job.workload.max_runtime or math.inf for job in jobs),
            waiting_since=min(job.standing.waiting_since or 0 for job in jobs),
            common_machines=reduce(and_, (match.machines for match in matches)),
            all_charges=tuple(dict.fromkeys(job.demand.start_charges for job in jobs if job.demand.charges)),
        )

    def _line_up(self, jobs: Iterable[Job]) -> Waiting[list[tuple[SortKey, Job]]]:
        work: dict[Submitter, dict[str, dict[User, dict[Flow | None, list[tuple[SortKey, Job]]]]]] = {}
        for job in jobs:
            if job.submitter and job.wants_room:
                users = work.setdefault(job.submitter, {}).setdefault(job.standing.resource, {})
                flow = job.flow and job.flow.outermost
                queue = users.setdefault(job.submitter.users[job.owner.user], {}).setdefault(flow, [])
                queue.append((self.pool.queues.sort_key(job), job))
        submitters: dict[tuple[Group, str], list[tuple[SortKey, Submitter]]] = {}
        for turn, submitter in sorted((submitter.sort_key(), submitter) for submitter in work):
            for resource in work[submitter]:
                submitters.setdefault((submitter.group, resource), []).append((turn, submitter))
        return Waiting(submitters, work.__getitem__, lambda _, queue: iter(sorted(queue)))
