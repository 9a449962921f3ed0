"""Machines that lack free room. Placement gets the same answers sooner from the index of free capacity."""

from kuntur.api.notations.times import format_duration
from kuntur.scheduling.matchmaking.filter import Filter, Remedy
from kuntur.scheduling.matchmaking.match_caches import MatchCaches
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine_set import MachineSet, set_of
from kuntur.scheduling.model.reasons import FOR_ROOM, Wait

_FOR_SPARE_ROOM = Wait(
    FOR_ROOM.reason,
    "the machines that match are busy, or keep their free room for GPUs or other devices; "
    "tasks start by fair share as room frees",
)


class Busy(Filter):
    cause = "Busy"
    remedy = Remedy.EVICTION

    def narrow(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> MachineSet:
        return set_of(
            [each.slot for each in caches.machines.among(among) if each.unused.covers(job.demand.requests)]
        )

    def describe(self, job: Job, refused: MachineSet, caches: MatchCaches) -> str:
        return "without room for a task"


class KeptForOthers(Filter):
    cause = "Kept"
    remedy = Remedy.EVICTION

    def narrow(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> MachineSet:
        return caches.kept_room.in_headroom(job, among) | set_of(
            [each.slot for each in caches.machines.among(among) if each.on_offer.covers(job.demand.requests)]
        )

    def describe(self, job: Job, refused: MachineSet, caches: MatchCaches) -> str:
        return "keeping their free room for a task that has reserved it"


class KeptForDevices(Filter):
    cause = "KeptForDevices"
    remedy = Remedy.EVICTION

    def narrow(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> MachineSet:
        return caches.kept_room.allowing(job, among) | caches.kept_room.in_headroom(job, among)

    def narrow_for_nomination(self, job: Job, among: MachineSet, caches: MatchCaches) -> MachineSet:
        return caches.kept_room.ever_allowing(job, among)

    def describe(self, job: Job, refused: MachineSet, caches: MatchCaches) -> str:
        profile = next(caches.machines.among(refused)).profile
        kept = f"keeping their free room for tasks that use {' or '.join(sorted(profile.devices.kinds))}"
        if not profile.terms.max_borrow_time:
            return kept
        longest = format_duration(profile.terms.max_borrow_time)
        loan = f"a task whose maxRuntime is at most {longest} may borrow it"
        return f"{kept}; while none waits and no reservation needs the room, {loan}"

    def amend(self, wait: Wait, job: Job, caches: MatchCaches) -> Wait:
        devices = caches.machines.devices
        if wait is FOR_ROOM and devices.machines and (match := caches.matches.get(job)):
            return _FOR_SPARE_ROOM if match.machines & devices.unused_by(job.demand.requests) else wait
        return wait
