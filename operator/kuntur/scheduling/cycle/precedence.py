"""Keeps a task or gang from reserving room that fair share would give to a smaller task."""

import math
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import TypeVar

from kuntur.scheduling.cycle.fair_order import Round
from kuntur.scheduling.fairshare.job_queue import JobQueue, MinimumDemand
from kuntur.scheduling.matchmaking.match_caches import Match
from kuntur.scheduling.model.job import Flow, Job
from kuntur.scheduling.model.machine_set import MachineSet, without
from kuntur.scheduling.model.resources import Resources
from kuntur.scheduling.model.submitter import Group, SortKey, Submitter, User
from kuntur.scheduling.pool.pool import Pool

M = TypeVar("M")
_Place = list[SortKey]
"""The keys of a job's groups from the top, of its submitter, its user and its Workflow, and its own."""


def first_in_line_on(
    pool: Pool, job: Job, among: MachineSet, now: float, rank: float | None = None
) -> MachineSet:
    """Leave out of `among` the machines for which a smaller task waits whose turn comes before the job's.

    A job also gets a turn when the free room is too small for all those before it. The smallest of their
    tasks cannot reserve, since nothing overtakes it, so it would lose every machine to the larger ones.

    If the machines prefer the job, `rank` is their rank of it, and only the jobs of that rank compete.
    """
    return _SmallerTasks(pool, now, job, among, rank).unclaimed()


class _SmallerTasks(Round):
    """Lets the jobs before one job claim machines. This starts nothing, so it may run inside a round."""

    def __init__(self, pool: Pool, now: float, job: Job, among: MachineSet, rank: float | None) -> None:
        super().__init__(pool, now)
        assert job.submitter is not None
        self._job = job
        self._left = among
        self._rank = rank
        self._resource = job.standing.resource
        user, flow = job.submitter.users[job.owner.user], job.flow and job.flow.outermost
        groups = self._place_of_leaf(job.submitter.group)
        self._place = [*self._place_of_queue(groups, job.submitter, user, flow), pool.queues.sort_key(job)]

    def unclaimed(self) -> MachineSet:
        jobs = (job for queue in self._queues_before() for job in self._jobs_before(*queue))
        while self._left and (job := next(jobs, None)):
            self.offer_turn(job)
        return self._left

    def may_serve(self, submitter: Submitter, minimum: MinimumDemand) -> bool:
        return self._is_smaller(minimum.requests) and bool(minimum.machines & self._left)

    def may_serve_job(self, job: Job) -> bool:
        demand, own = job.demand, self._job
        if self._rank is None and own.is_express and not job.is_express:
            return False
        competes = demand.members == 1 and demand.resource == own.demand.resource
        return competes and self._is_smaller(demand.requests) and job.wants_room

    def serve(self, job: Job, match: Match) -> bool:
        if self.may_serve_job(job):
            wanted = self._left & (match.machines if self._rank is None else match.ranking_it(self._rank))
            self._left = without(self._left, self.pool.matchmaker.nominable(job, wanted, self.now))
        return False

    def _is_smaller(self, requests: Resources) -> bool:
        own = self._job.demand
        return own.requests.covers(requests) and (own.members > 1 or requests != own.requests)

    def _queues_before(self) -> Iterator[tuple[_Place, Submitter, JobQueue]]:
        queues = self.pool.queues
        for (leaf, resource), line in queues.waiting.items():
            groups = self._place_of_leaf(leaf)
            for submitter in self._before(groups, line) if resource == self._resource else ():
                for user, flows in queues.of(submitter)[resource].items():
                    for flow, queue in flows.items():
                        if (place := self._place_of_queue(groups, submitter, user, flow)) < self._place:
                            yield place, submitter, queue

    def _jobs_before(self, place: _Place, submitter: Submitter, queue: JobQueue) -> Iterator[Job]:
        for job in self._before(place, self._candidates(submitter, queue)):
            if [*place, self.pool.queues.sort_key(job)] < self._place:
                yield job

    def _before(self, place: _Place, line: Iterable[tuple[SortKey, M]]) -> Iterator[M]:
        """Yield those that stood before the job when they were lined up. A turn only moves them back."""
        return (member for _, member in takewhile(lambda each: [*place, each[0]] < self._place, line))

    def _place_of_leaf(self, leaf: Group) -> _Place:
        """A group has no key once all its jobs have been served, and then goes last."""
        keys = self.pool.queues.groups.keys
        return [keys.get(each, {}).get(self._resource, (math.inf,)) for each in reversed(leaf.path)]

    def _place_of_queue(self, groups: _Place, submitter: Submitter, user: User, flow: Flow | None) -> _Place:
        flows = [self.pool.queues.sort_key(flow)] if flow else []
        return [*groups, submitter.sort_key(), user.sort_key(), *flows]
