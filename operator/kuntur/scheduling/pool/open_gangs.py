"""Gangs whose members are the tasks of open jobs, and so arrive one by one and need not be alike.

Each job gives the gang one *set* of alike members. When the gang is complete, the job with the heaviest set
becomes its *lead*. Only the lead is queued, and its turn is that of the whole gang. Once the gang runs, the
jobs' further tasks start singly, and join its launch.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from kuntur.api.fields.gang import Gang
from kuntur.scheduling.model.allocation import Attempt, Launch
from kuntur.scheduling.model.changes import Changes
from kuntur.scheduling.model.job import Enlistment, Job, Whereabouts
from kuntur.scheduling.model.reasons import UNCHECKED, Wait, invalid
from kuntur.scheduling.pool.allocations import Allocations
from kuntur.scheduling.pool.job_registry import JobRegistry
from kuntur.scheduling.pool.launches import Launches
from kuntur.scheduling.pool.nominations import Nominations

MOST_SETS = 128


class Lineup(NamedTuple):
    """What is known about a gang from outside the pool."""

    jobs: tuple[Job, ...] = ()
    size: int = 1
    """How many members start together."""
    succeeded: int = 0
    """How many of those have done their work already, so that the gang does not wait for them."""
    terms: Gang = Gang()
    """The rules for the members' places, and `startTimeout`."""
    is_recreated: bool = True
    """Whether new tasks would come if the members were stopped."""
    obstacle: Wait | None = None
    """Why the size is not known. Any cause but `UNCHECKED` holds the jobs."""


@dataclass(slots=True, eq=False, repr=False)
class OpenGang:
    lineup: Lineup = Lineup()  # noqa: RUF009
    launch: Launch | None = None
    """The members that run. None while the gang waits, and as soon as they have been told to stop."""
    whereabouts: Whereabouts | None = None
    short_since: float | None = None
    """Since when a task has waited that the running gang lacks."""

    def note_shortage(self, now: float) -> float:
        """Record that a task which the running gang lacks has found no room, and return since when."""
        if self.short_since is None:
            self.short_since = now
        return self.short_since

    def end_shortage(self) -> None:
        self.short_since = None


class OpenGangs:
    """Decides which tasks make up each gang's next launch, and links the members that run."""

    def __init__(
        self,
        jobs: JobRegistry,
        allocations: Allocations,
        nominations: Nominations,
        launches: Launches,
        changes: Changes,
    ) -> None:
        self.of: dict[Job, OpenGang] = {}
        self.running: dict[Launch, OpenGang] = {}
        self.mixed: dict[OpenGang, Job] = {}
        """The waiting gangs that have several sets, each with its lead."""
        self.short: dict[OpenGang, None] = {}
        """The running gangs that lack a member for which a task is waiting."""
        self._jobs = jobs
        self._allocations = allocations
        self._nominations = nominations
        self._launches = launches
        self._changes = changes

    def arrange(self, gang: OpenGang, lineup: Lineup, now: float) -> None:
        """Say which jobs make up the gang. Call this before the next cycle if one of them leaves the pool."""
        known, gang.lineup = gang.lineup, lineup
        if lineup == known:
            return
        for job in known.jobs:
            if job not in lineup.jobs and self.of.get(job) is gang:
                del self.of[job]
                self._nominations.drop_all(job, now)
                job.in_gang = job.holds.gang = None
                if job in self._jobs:
                    self._jobs.demands.review(job)
        terms = lineup.terms.model_copy(update={"size": 1})  # each task is counted by itself
        for job in lineup.jobs:
            self.of[job] = gang
            job.in_gang = job.in_gang or Enlistment()
            if job.workload.gang != terms:
                job.workload = replace(job.workload, gang=terms)
            self._changes.touch(job, fresh=True)
        self._review(gang, now)

    def review(self, now: float) -> None:
        """Look at the gangs whose jobs have changed, and at those that have been told to stop."""
        changed = [self.of.get(job) for job in self._changes.jobs]
        stopped = [self.running.get(each) for each in self._launches.take_stopped()]
        for gang in dict.fromkeys((*changed, *stopped)):
            if gang:
                self._review(gang, now)

    def _launched(self, lead: Job) -> None:
        """Begin a launch. The demands stay until the next cycle, so no further task starts in this one."""
        gang = self.of[lead]
        self._begin(gang, lead.demand.members)
        self.mixed.pop(gang, None)
        for job in gang.lineup.jobs:
            assert job.in_gang is not None
            job.in_gang.members, job.in_gang.wait = 0, None
            self._changes.deferred[job] = None
            self._changes.touch(job)

    def started(self, job: Job, attempt: Attempt) -> None:
        """Make the attempt a member of its gang's launch, which begins with the lead's first task."""
        if (gang := self.of[job]).launch is None:
            self._launched(job)
        self._join(gang, attempt)

    def _begin(self, gang: OpenGang, size: int) -> None:
        gang.launch, gang.whereabouts = self._launches.open(size), Whereabouts()
        self.running[gang.launch] = gang

    def _join(self, gang: OpenGang, attempt: Attempt) -> None:
        assert gang.launch is not None
        self._launches.add(gang.launch, attempt)
        self._nominations.notices.joined(attempt, gang.launch)
        _note_place(gang, attempt)

    def _review(self, gang: OpenGang, now: float) -> None:
        lineup = gang.lineup
        self.mixed.pop(gang, None)
        self.short.pop(gang, None)
        if (launch := gang.launch) and (launch.is_stopping or not (launch.staying and lineup.jobs)):
            del self.running[launch]
            gang.launch = gang.whereabouts = None
        if lineup.obstacle is None:
            self._take_in_adopted(gang)
        hold = lineup.obstacle or _fault_in(lineup)
        if gang.launch:
            self._follow(gang, gang.launch)
            places = {job: Enlistment(None, whereabouts=gang.whereabouts) for job in lineup.jobs}
        elif hold is UNCHECKED:
            places, hold = {job: Enlistment(wait=hold) for job in lineup.jobs}, None
        else:
            places = {job: Enlistment() for job in lineup.jobs} if hold else _line_up(lineup)
        if gang not in self.short:
            gang.end_shortage()
        self._enlist(gang, places, None if gang.launch else hold, now)

    def _take_in_adopted(self, gang: OpenGang) -> None:
        """Link the attempts that an earlier operator started. It may have begun to stop them."""
        loose = [each for job in gang.lineup.jobs for each in self._allocations.of(job).values()]
        loose = [each for each in loose if each.launch is None]
        evicted = {each.booked_at for each in loose if each.stopping and each.stopping.evicts_open_gang}
        if left := [each for each in loose if each.booked_at in evicted]:
            earlier = self._launches.open(0)
            for attempt in left:
                self._launches.add(earlier, attempt)
                self._changes.deferred[gang.lineup.jobs[0]] = None
            self._launches.doom(earlier)
        for attempt in loose:
            if attempt.launch is None and not attempt.stopping:
                if gang.launch is None:
                    self._begin(gang, gang.lineup.size - gang.lineup.succeeded)
                self._join(gang, attempt)

    def _follow(self, gang: OpenGang, launch: Launch) -> None:
        assert gang.whereabouts is not None
        known, gang.whereabouts.machines = gang.whereabouts.machines, set()
        for member in launch.staying:
            _note_place(gang, member)
        waiting = [job for job in gang.lineup.jobs if job.tasks.idle > 0]
        if waiting and launch.lacking:
            self.short[gang] = None
        for job in waiting if known - gang.whereabouts.machines else ():
            self._changes.touch(job, fresh=True)

    def _enlist(self, gang: OpenGang, places: dict[Job, Enlistment], hold: Wait | None, now: float) -> None:
        lead = next((job for job, place in places.items() if place.companions), None)
        if any(job.owner.is_protected for job in places):
            for place in places.values():
                place.is_protected = True
        changed = [job for job, place in places.items() if (place, hold) != (job.in_gang, job.holds.gang)]
        for job in changed:
            self._nominations.drop_all(job, now)
            job.in_gang, job.holds.gang = places[job], hold
        for job in sorted(changed, key=lambda each: each is lead):
            self._jobs.demands.review(job)
        if lead:
            self.mixed[gang] = lead
            self._lead(lead)

    def _lead(self, lead: Job) -> None:
        """The lead's demand and its wait depend on those of its companions."""
        assert lead.in_gang is not None
        companions = lead.in_gang.companions
        if lead.demand.companions != tuple(each.demand for each in companions):
            self._jobs.demands.review(lead)
        lead.in_gang.blocker = next((each for each in companions if not each.is_ready), None)
        self._changes.touch(lead, fresh=True)


def _note_place(gang: OpenGang, member: Attempt) -> None:
    where, topology, node = gang.whereabouts, gang.lineup.terms.topology, member.machine.node
    assert where is not None
    where.machines.add(member.machine.name)
    if where.domain is None and topology and topology.required and node:
        where.domain = node.labels.get(topology.required)


def _fault_in(lineup: Lineup) -> Wait | None:
    waiting = [job for job in lineup.jobs if job.tasks.idle > 0]
    if len(waiting) > MOST_SETS:
        cause = f"a gang may have {MOST_SETS} different sorts of member, and this one has {len(waiting)}"
        return Wait("GangTooLarge", cause)
    # One turn serves all the members, so no set may get ahead by the group or the class of another.
    differing: dict[str, set[object]] = {
        "accountingGroup": {job.submitter and job.submitter.group for job in waiting},
        "jobClass": {job.demand.job_class for job in waiting},
    }
    return invalid(
        f"all the members of a gang need the same {key}" for key, each in differing.items() if len(each) > 1
    )


def _line_up(lineup: Lineup) -> dict[Job, Enlistment]:
    """Choose the members of the next launch, if there are enough."""
    idle, needed = sum(job.tasks.idle for job in lineup.jobs), max(1, lineup.size - lineup.succeeded)
    if idle < needed:
        wait = Wait("GangIncomplete", f"its gang lacks {needed - idle} of its {needed} members")
        return {job: Enlistment(wait=wait) for job in lineup.jobs}
    sets = _first(lineup.size, sorted(lineup.jobs, key=lambda job: job.holds.spec_error is not None))
    lead, *companions = sorted(sets, key=lambda job: (-job.demand.weight * sets[job], job.uid))
    places = {job: Enlistment(sets.get(job, 0), lead=lead) for job in lineup.jobs}
    return places | {lead: Enlistment(sets[lead], tuple(companions))}


def _first(members: int, jobs: Iterable[Job]) -> dict[Job, int]:
    sets = {}
    for job in jobs:
        if count := min(members, job.tasks.idle):
            sets[job], members = count, members - count
    return sets
