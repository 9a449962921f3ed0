"""A packing of waiting tasks into nodes that do not exist yet."""

from __future__ import annotations

import copy
import math
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from functools import reduce
from itertools import groupby
from operator import or_
from typing import NamedTuple

from kuntur.api.fields.node_groups import HOSTNAME_LABEL
from kuntur.api.pods.neighbours import Neighbours, Peers
from kuntur.scheduling.cycle.new_nodes import tasks_in
from kuntur.scheduling.matchmaking.seats import apart_by
from kuntur.scheduling.model.headroom import part_of
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.resources import NOTHING, Resources, total
from kuntur.scheduling.pool.node_groups import Supply
from kuntur.scheduling.pool.pool import Pool


class PlannedNode(NamedTuple):
    supply: Supply
    room: Resources
    """What is left beside the tasks and the headroom."""
    is_new: bool = True
    """False for a node that is already starting."""
    headroom: tuple[tuple[str, Resources], ...] = ()
    requests: Resources = NOTHING
    neighbours: frozenset[Neighbours] = frozenset()


class Seated(NamedTuple):
    place: int
    """The node's place in `NodePlan.nodes`."""
    supply: Supply
    tasks: int


class NodePlan:
    """The nodes, and the tasks on them. To try something out, do it on a `copy`."""

    def __init__(self, pool: Pool) -> None:
        self.nodes: list[PlannedNode] = []
        self.added: Counter[Supply] = Counter()
        self._pool = pool
        self._deliveries = pool.node_groups.deliveries
        self._lacking = pool.headroom.lacking()
        """The headroom that the next nodes will be made to keep, by job class."""

    def copy(self) -> NodePlan:
        other = copy.copy(self)
        other.nodes, other.added, other._lacking = self.nodes[:], self.added.copy(), self._lacking.copy()
        return other

    def can_add(self, supply: Supply) -> bool:
        return self.added[supply] < supply.spare

    def add_starting(self, supply: Supply, machine: Machine) -> None:
        running = total(each.requests for each in self._pool.allocations.attempts_on(machine))
        self._add(supply, supply.node.allocatable.less(running), is_new=False)

    def fill(
        self, job: Job, supplies: Iterable[Supply], most: int, least: int = 1, avoiding: Container[int] = ()
    ) -> Seated | None:
        """Put between `least` and `most` of the job's tasks on one node whose place is not in `avoiding`.

        The tightest of the planned nodes comes first, and then a new node of the first group that has one.
        Overdue groups come after all that.
        """
        allowed = [each for each in supplies if not self._shares_a_domain(job, each)]
        if not self._deliveries.overdue:
            return self._fill(job, allowed, most, least, avoiding)
        tiers = groupby(sorted(allowed, key=self._lateness), key=self._lateness)
        tries = (self._fill(job, list(tier), most, least, avoiding) for _, tier in tiers)
        return next(filter(None, tries), None)

    def drawback(self, seated: Iterable[Seated]) -> tuple[float, int]:
        """Among plans for one gang, the best sorts first. `seated` are the members' places in this one."""
        return max((self._lateness(each.supply) for each in seated), default=-math.inf), len(self.nodes)

    def _lateness(self, supply: Supply) -> float:
        return self._deliveries.lateness(supply.group)

    def _fill(
        self, job: Job, allowed: list[Supply], most: int, least: int, avoiding: Container[int]
    ) -> Seated | None:
        requests, fitting = job.demand.requests, []
        for place, node in enumerate(self.nodes):
            if (node.headroom or node.room.covers(requests)) and node.supply in allowed:
                fitting.append((node.room, place))
        for _, place in sorted(fitting):
            if place not in avoiding and (tasks := self._seats(job, self.nodes[place])) >= least:
                return self._seat(job, place, min(tasks, most))
        for supply in allowed:
            if tasks := self._grow(job, supply, least):
                return self._seat(job, len(self.nodes) - 1, min(tasks, most))
        return None

    def _grow(self, job: Job, supply: Supply, least: int) -> int:
        """Add nodes until one has seats, which headroom may deny the first few. Otherwise add none."""
        known, lacking = len(self.nodes), self._lacking.copy()
        while self.can_add(supply):
            self.added[supply] += 1
            node = self._add(supply, supply.node.allocatable, is_new=True)
            if (tasks := self._seats(job, node)) >= least:
                return tasks
            if not node.headroom:
                break
        self.added[supply] -= len(self.nodes) - known
        self.nodes[known:], self._lacking = [], lacking
        return 0

    def _add(self, supply: Supply, room: Resources, *, is_new: bool) -> PlannedNode:
        profile, node, headroom = supply.sample.profile, supply.node, []
        for name, (job_class, whole, lacking) in self._lacking.items():
            if job_class.node_selector.selects(node.labels) and not profile.terms.dedicated:
                kept, counts = part_of(whole, lacking, room, node.allocatable, profile.devices)
                if counts != NOTHING:
                    self._lacking[name], room = (job_class, whole, lacking.less(counts)), room.less(kept)
                    headroom.append((name, kept))
        self.nodes.append(PlannedNode(supply, room, is_new, tuple(headroom)))
        return self.nodes[-1]

    def _seats(self, job: Job, node: PlannedNode) -> int:
        neighbours = job.demand.neighbours
        if neighbours and any(_cannot_share(neighbours, each) for each in node.neighbours):
            return 0
        own = dict(node.headroom).get(job.demand.job_class or "", NOTHING)
        return tasks_in(self._pool, job, node.supply, node.room.plus(own))

    def _seat(self, job: Job, place: int, tasks: int) -> Seated:
        node, neighbours = self.nodes[place], job.demand.neighbours
        if any(key in node.supply.group.labels for key in apart_by(job)):
            tasks = 1
        requests, name = job.demand.requests.multiplied(tasks), job.demand.job_class
        own = dict(node.headroom).get(name or "", NOTHING)
        self.nodes[place] = node._replace(
            room=node.room.less(requests.less(own)),
            headroom=tuple(
                (key, kept.less(requests) if key == name else kept) for key, kept in node.headroom
            ),
            requests=node.requests.plus(requests),
            neighbours=node.neighbours | {neighbours} if neighbours else node.neighbours,
        )
        return Seated(place, node.supply, tasks)

    def _shares_a_domain(self, job: Job, supply: Supply) -> bool:
        """Whether anti-affinity bars the whole group, because a peer has one of the group's labels."""
        real = self._pool.neighbourhood
        for peers, key in _apart(job.demand.neighbours):
            if (value := supply.group.labels.get(key)) is not None:
                taken = reduce(or_, real.levels(peers, key).values(), 0)
                alike = (node for node in self.nodes if node.supply.group.labels.get(key) == value)
                planned = any(peers in each.peers for node in alike for each in node.neighbours)
                if planned or taken & real.domains(key).get(value, 0):
                    return True
        return False


def _apart(neighbours: Neighbours | None) -> Iterator[tuple[Peers, str]]:
    return ((each.peers, each.key) for each in (neighbours.apart if neighbours else ()) if not each.weight)


def _cannot_share(pod: Neighbours, other: Neighbours) -> bool:
    if any(key == HOSTNAME_LABEL and peers in other.peers for peers, key in _apart(pod)):
        return True
    return any(mine.clashes_with(theirs) for mine in pod.ports for theirs in other.ports)
