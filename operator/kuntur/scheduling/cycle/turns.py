"""Whose turn is next in a round: a group, a submitter, one of its users, a job or Workflow, and then a step.

Groups share each resource on its own, so every level keeps one line for each resource. Room only shrinks
during a round, so whoever could not use a turn for a resource gets no other turn for it.
"""

from __future__ import annotations

import heapq
from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, Generic, NamedTuple, TypeVar

from kuntur.scheduling.fairshare.queues import Queues, Work
from kuntur.scheduling.model.costs import CORES
from kuntur.scheduling.model.job import Flow, Job
from kuntur.scheduling.model.submitter import Group, SortKey, Submitter, User

Q = TypeVar("Q")
_Member = Submitter | User | Flow | Job
_Entry = tuple[SortKey, _Member]
_key = itemgetter(0)


class Waiting(NamedTuple, Generic[Q]):
    """The work that a round gives turns to. `Q` is a queue of jobs."""

    submitters: Mapping[tuple[Group, str], Sequence[tuple[SortKey, Submitter]]]
    """For each leaf and resource, the submitters in order."""
    work_of: Callable[[Submitter], Work[Q]]
    jobs_in: Callable[[Submitter, Q], Iterator[tuple[SortKey, Job]]]


class Turns(Generic[Q]):
    """The turns of one round. `offer` gives a job its turn, and returns whether the job could use it."""

    def __init__(
        self,
        queues: Queues,
        now: float,
        resources: Sequence[str],
        waiting: Waiting[Q],
        offer: Callable[[Job], bool],
    ) -> None:
        self.resources = resources
        self._queues = queues
        self._now = now
        self._waiting = waiting
        self._offer = offer
        self._serve_among = Turns._serve_in_one_line if len(resources) == 1 else Turns._serve_in_lines
        """Unbound, since a reference to `self` would leave every round to the garbage collector."""
        self._below: dict[Group | Submitter, _Members] = {}
        self._passed: dict[Group, dict[str, SortKey]] = {}
        """For each parent and resource, the key up to which the children have nothing to start."""

    def close(self) -> None:
        """Discard the lines. They refer back to this object, so they would wait for the garbage collector."""
        self._below.clear()

    def serve_group(self, group: Group, resources: Sequence[str]) -> bool:
        """Serve one job under the group that competes by one of `resources`, and return whether one could."""
        if not group.children:
            if (members := self._below.get(group)) is None:
                members = self._below[group] = _Members(partial(self._submitters_in, group))
            return self._serve_among(self, members, resources)
        order, passed = self._queues.groups, self._passed.setdefault(group, {})
        while True:
            lines, claims = order.lines.get(group, {}), []
            for resource in resources:
                line = lines.get(resource, ())
                if (place := bisect_left(line, (passed.get(resource, ()),))) < len(line):
                    child = line[place][1]
                    keys, backing = order.keys[child], (resource,) if place else resources
                    claims += [(keys[each], each == CORES, each, child) for each in backing if each in keys]
            if not claims:
                return False
            _, _, resource, child = min(claims)
            # Where no sibling has a better claim, the levels below may choose between the resources.
            allowed = [each for each in resources if each == resource or _is_first(child, lines.get(each))]
            if self.serve_group(child, allowed):
                for each, moved_to in order.place(child, self._now).items():
                    if moved_to < passed.get(each, ()):  # the turn has cost the group a nomination
                        del passed[each]
                return True
            for each in allowed:
                passed[each] = max(passed.get(each, ()), (*order.keys[child][each], 0))

    def serve_submitter(self, submitter: Submitter, resources: Sequence[str]) -> bool:
        if submitter not in self._below:
            self._below[submitter] = self._members_of(submitter)
        return self._serve_among(self, self._below[submitter], resources)

    def _serve_in_lines(self, members: _Members, resources: Sequence[str]) -> bool:
        """Offer the turn to the members in order, each for all those resources for which it waits."""
        while choice := members.take(resources, self._sort_key):
            member, waits_for = choice
            if self._offer(member) if isinstance(member, Job) else self._pass_on(members, member, waits_for):
                if not isinstance(member, Job) or self._wants_more(member):
                    members.push((self._sort_key(member), member), waits_for)
                return True
        return False

    def _serve_in_one_line(self, members: _Members, resources: Sequence[str]) -> bool:
        """A quicker `_serve_in_lines` for a round with one resource, in which keys need no checking."""
        line = members[resources[0]]
        rejoined = line.rejoined
        while entry := rejoined.pop(0) if line.drained and rejoined else line.pop():
            member = entry[1]
            if type(member) is Job:
                if not self._offer(member):
                    continue
                if not self._wants_more(member):
                    return True
            elif not self._pass_on(members, member, resources):
                continue
            if rejoined or not line.drained:  # a member that is left alone needs no new key
                entry = self._sort_key(member), member
            insort(rejoined, entry, key=_key)
            return True
        return False

    def _pass_on(self, members: _Members, member: Submitter | User | Flow, resources: Sequence[str]) -> bool:
        """Give one member's turn to those who share it."""
        if type(member) is Flow and member.running.taken >= member.running.most:
            return False
        if (below := members.below.get(member)) is None:
            below = members.below[member] = self._members_of(*members.path, member)
        return self._serve_among(self, below, resources)

    def _members_of(self, *path: Any) -> _Members:
        """Return those who share the turns of a submitter, of its user, or of that user's Workflow."""
        submitter: Submitter = path[0]
        if len(path) > 1:
            flow = path[2] if len(path) > 2 else None
            return _Members(partial(self._work_in_order, submitter, path[1], flow), path)
        if len(submitter.users) == 1:
            return self._members_of(submitter, *submitter.users.values())
        work = self._waiting.work_of(submitter)
        return _Members(lambda each: self._in_order(work.get(each, ())), path)

    def _wants_more(self, served: Job) -> bool:
        if not (wants_more := served.wants_more()):
            self._queues.note_satisfied(served)
        return wants_more

    def _submitters_in(self, leaf: Group, resource: str) -> Iterable[_Entry]:
        return self._waiting.submitters.get((leaf, resource), ())

    def _work_in_order(
        self, submitter: Submitter, user: User, flow: Flow | None, resource: str
    ) -> Iterable[_Entry]:
        """The steps of a Workflow, or with None the user's Workflows and other jobs."""
        queues = self._waiting.work_of(submitter).get(resource, {}).get(user, {})
        jobs = self._waiting.jobs_in(submitter, queues[flow]) if flow in queues else ()
        if flow or len(queues) == (None in queues):
            return jobs
        return heapq.merge(jobs, self._in_order(filter(None, queues)), key=_key)

    def _in_order(self, members: Iterable[_Member]) -> list[_Entry]:
        return sorted(((self._sort_key(each), each) for each in members), key=_key)

    def _sort_key(self, member: _Member) -> SortKey:
        if type(member) is Job or type(member) is Flow:
            return self._queues.sort_key(member)
        return member.sort_key()


def _is_first(group: Group, line: Sequence[tuple[SortKey, Group]] | None) -> bool:
    return bool(line and line[0][1] is group)


class _Line:
    """A queue that merges the entries that have had no turn yet with those that were served and rejoined."""

    __slots__ = ("_first", "_waiting", "drained", "rejoined")

    def __init__(self, waiting: Iterable[_Entry]) -> None:
        self.rejoined: list[_Entry] = []
        """In order. This takes fewer comparisons of keys than a heap would."""
        self.drained = False
        """Whether every entry has had a turn."""
        self._waiting = iter(waiting)
        self._first: _Entry | None = None

    def pop(self) -> _Entry | None:
        if self.drained:
            return self.rejoined.pop(0) if self.rejoined else None
        first = self._first = self._first or next(self._waiting, None)
        self.drained = first is None
        if self.rejoined and (first is None or self.rejoined[0][0] < first[0]):
            return self.rejoined.pop(0)
        self._first = None
        return first


class _Members(dict[str, _Line]):
    """The lines of those who share one turn of the level above, by resource. Each is made when needed."""

    __slots__ = ("_waiting", "below", "path")

    def __init__(self, waiting: Callable[[str], Iterable[_Entry]], path: tuple[_Member, ...] = ()) -> None:
        self.path = path
        """The submitter, user and Workflow whose turns these members share, as far as they apply."""
        self.below: dict[_Member, _Members] = {}
        self._waiting = waiting

    def __missing__(self, resource: str) -> _Line:
        line = self[resource] = _Line(self._waiting(resource))
        return line

    def push(self, entry: _Entry, resources: Sequence[str]) -> None:
        for resource in resources:
            insort(self[resource].rejoined, entry, key=_key)

    def take(
        self, resources: Sequence[str], sort_key: Callable[[_Member], SortKey]
    ) -> tuple[_Member, Sequence[str]] | None:
        """Remove the first member from these lines, and return it with the resources that it waits for.

        Keys are checked, because a turn for one resource moves a member back in all lines.
        """
        heads = {}
        for resource in resources:
            line = self[resource]
            while (entry := line.pop()) and (key := sort_key(entry[1])) != entry[0]:
                insort(line.rejoined, (key, entry[1]), key=_key)
            if entry:
                heads[resource] = entry
        if not heads:
            return None
        first = min(heads.values(), key=_key)[1]
        for resource, entry in heads.items():
            if entry[1] is not first:
                self.push(entry, (resource,))
        return first, [resource for resource, entry in heads.items() if entry[1] is first]
