"""Machines whose free room is kept for a job class. Placement never sees that room in the first place."""

from collections.abc import Iterable, Mapping

from kuntur.scheduling.matchmaking.filter import Filter, Remedy
from kuntur.scheduling.matchmaking.match_caches import MatchCaches
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.machine_set import MachineSet, set_of, without
from kuntur.scheduling.model.reasons import FOR_ROOM, HEADROOM, Wait
from kuntur.scheduling.model.resources import Resources, total

_FOR_NEXT_ROOM = Wait(
    FOR_ROOM.reason, "the machines that match are busy; its express class takes the next room that frees"
)


class KeptForClass(Filter):
    cause = "KeptForClass"
    remedy = Remedy.EVICTION

    def narrow(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> MachineSet:
        keeping = caches.machines.among(among & caches.machines.with_headroom.where(bool))
        own, requests = job.demand.job_class, job.demand.requests
        return without(
            among, set_of([each.slot for each in keeping if not each.free_for(own).covers(requests)])
        )

    def narrow_for_nomination(self, job: Job, among: MachineSet, caches: MatchCaches) -> MachineSet:
        if not caches.machines.homes:
            return among
        homes = caches.machines.homes.items()
        return without(among, set_of([each.slot for each, kept in homes if _is_too_small(each, kept, job)]))

    def describe(self, job: Job, refused: MachineSet, caches: MatchCaches) -> str:
        names = (name for each in caches.machines.among(refused) for name in each.headroom)
        return f"keeping their free room as {_headroom_of(names, job)}"

    def amend(self, wait: Wait, job: Job, caches: MatchCaches) -> Wait:
        machines, is_express = caches.machines, job.is_express
        if wait.reason != FOR_ROOM.reason or not (machines.homes or is_express):
            return wait
        matching = match.machines & machines.open if (match := caches.matches.get(job)) else 0
        homes = {each: kept for each, kept in machines.homes.items() if matching >> each.slot & 1}
        names = [name for kept in homes.values() for name in kept if name != job.demand.job_class]
        if names and not self.narrow_for_nomination(job, matching, caches):
            return Wait(
                HEADROOM, f"no open machine that matches can hold a task beside {_headroom_of(names, job)}"
            )
        if wait is not FOR_ROOM:
            return wait
        if is_express:
            return _FOR_NEXT_ROOM
        cause = f"the machines that match are busy, or keep their free room as {_headroom_of(names, job)}"
        return Wait(wait.reason, f"{cause}; tasks start by fair share as room frees") if names else wait


def _is_too_small(home: Machine, kept: Mapping[str, Resources], job: Job) -> bool:
    """Whether a task would not fit beside the headroom even if the machine were empty."""
    return not (home.node and home.node.allocatable.less(total(kept.values())).covers(job.demand.requests))


def _headroom_of(names: Iterable[str], job: Job) -> str:
    others = sorted(set(names) - {job.demand.job_class})
    return f"the headroom of job class {' and of '.join(others)}"
