"""Machines that a job avoids for a while, because of what happened to tasks there."""

from collections.abc import Iterator

from kuntur.scheduling.matchmaking.filter import Filter, Refusal, Remedy
from kuntur.scheduling.matchmaking.match_caches import MatchCaches
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine_set import MachineSet, without
from kuntur.scheduling.model.reasons import FOR_ROOM, Wait

_BESIDE_SUSPECTS = Wait(
    FOR_ROOM.reason,
    "the machines that match are busy, or take one task at a time because these tasks kept failing there",
)
_FOR_ANOTHER_MACHINE = Wait(
    "WaitingForAnotherMachine",
    "the job's idle tasks have failed before, and wait for room on a machine where they have not failed",
)


class Quarantined(Filter):
    cause = "Avoided"
    remedy = Remedy.WAITING

    def applies(self, caches: MatchCaches) -> bool:
        return bool(caches.machines.shunned_by)

    def follows_starts(self, job: Job) -> bool:
        return False

    def narrow(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> MachineSet:
        return without(among, caches.machines.shunned_by.under(job.workload.owner.namespace))

    def describe(self, job: Job, refused: MachineSet, caches: MatchCaches) -> str:
        return "avoided, since this namespace's tasks kept failing there"

    def refusals(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> Iterator[Refusal]:
        """Report only open machines. For a closed machine, the `Closed` filter gives a better reason."""
        return super().refusals(job, among & caches.machines.open, caches, now)

    def wait(self, job: Job, refused: MachineSet, caches: MatchCaches) -> Wait:
        return Wait("MachinesQuarantined", "this namespace's tasks kept failing on the machines that match")


class RefusedLately(Filter):
    cause = "Refused"
    remedy = Remedy.WAITING

    def follows_starts(self, job: Job) -> bool:
        return False

    def narrow(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> MachineSet:
        return without(among, caches.machines.set_named(job.pacing.avoided)) if job.pacing.avoided else among

    def describe(self, job: Job, refused: MachineSet, caches: MatchCaches) -> str:
        return "avoided, since they refused a pod lately"

    def wait(self, job: Job, refused: MachineSet, caches: MatchCaches) -> Wait:
        return Wait(
            "MachinesRefused", f"every machine that matches refused a pod lately: {job.pacing.last_refusal}"
        )


class FailedThere(Filter):
    """Refuses the machines that every idle task of the job avoids while it waits to retry elsewhere."""

    cause = "FailedThere"
    remedy = Remedy.WAITING

    def follows_starts(self, job: Job) -> bool:
        return bool(job.tasks.waits)

    def narrow(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> MachineSet:
        return without(among, job.tasks.avoided_by_all()) if job.tasks.waits else among

    def describe(self, job: Job, refused: MachineSet, caches: MatchCaches) -> str:
        return "avoided, since the job's idle tasks have failed there"

    def amend(self, wait: Wait, job: Job, caches: MatchCaches) -> Wait:
        all_wait = job.tasks.waits and job.tasks.all_wait
        return _FOR_ANOTHER_MACHINE if all_wait and wait.reason == FOR_ROOM.reason else wait


class Suspect(Filter):
    cause = "Suspect"
    remedy = Remedy.WAITING

    def follows_starts(self, job: Job) -> bool:
        """A probe pauses its machine. Any change to the pauses also offers room, which ends a shortlist."""
        return bool(job.suspicion.suspect)

    def narrow(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> MachineSet:
        return without(among, job.suspicion.paused) if job.suspicion.paused else among

    def describe(self, job: Job, refused: MachineSet, caches: MatchCaches) -> str:
        return "taking one task at a time, since these tasks kept failing there"

    def amend(self, wait: Wait, job: Job, caches: MatchCaches) -> Wait:
        is_slowed = job.suspicion.suspect and job.suspicion.suspect & caches.matches[job].machines
        return _BESIDE_SUSPECTS if is_slowed and wait.reason == FOR_ROOM.reason else wait
