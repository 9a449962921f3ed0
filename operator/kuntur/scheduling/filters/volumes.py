"""What a task's PersistentVolumeClaims demand of its machine."""

from kuntur.api.fields.selectors import NodeChoice
from kuntur.scheduling.matchmaking.filter import Filter, MachineFilter, Remedy
from kuntur.scheduling.matchmaking.match_cache import Autocluster
from kuntur.scheduling.matchmaking.match_caches import MatchCaches
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.machine_set import MachineSet
from kuntur.scheduling.model.reasons import FOR_ROOM, Wait
from kuntur.scheduling.model.storage import FOR_VOLUME, machines_left


class OutOfReach(MachineFilter):
    cause = "volume"

    def question(self, job: Job) -> tuple[NodeChoice, ...]:
        return tuple(each.nodes for each in job.storage.reach) if job.storage.reach else ()

    def allows(self, question: tuple[NodeChoice, ...], machine: Machine) -> bool:
        labels = machine.node.labels if machine.node else {}
        return all(each.met_by(machine.name, labels) for each in question)

    def autoclusters(self, question: tuple[NodeChoice, ...], caches: MatchCaches) -> list[Autocluster]:
        return [grouping for each in question for grouping in caches.autoclusters.alike_for(each)]

    def describe(self, job: Job, refused: MachineSet, caches: MatchCaches) -> str:
        claims = dict.fromkeys(each.claim for each in job.storage.reach)
        return f"out of reach of the volume of {' or '.join(claims)}"


class ClaimUnavailable(Filter):
    """Refuses every machine while a claim has no volume, and those where a claim in use cannot be shared."""

    cause = "Claim"
    remedy = Remedy.WAITING

    def follows_starts(self, job: Job) -> bool:
        return bool(job.exclusive)

    def narrow(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> MachineSet:
        for _, sharing, users in job.exclusive:
            if users.pods:
                among &= caches.machines.set_named(machines_left(sharing, users.pods.values()))
        return 0 if job.storage.pending else among

    def narrow_for_nomination(self, job: Job, among: MachineSet, caches: MatchCaches) -> MachineSet:
        for _, sharing, users in job.exclusive:
            if users.nominations:
                among &= caches.machines.set_named(machines_left(sharing, users.nominations.values()))
        return among

    def describe(self, job: Job, refused: MachineSet, caches: MatchCaches) -> str:
        return f"unable to mount a volume, since {_obstacle(job)}"

    def wait(self, job: Job, refused: MachineSet, caches: MatchCaches) -> Wait:
        return Wait(FOR_VOLUME, _obstacle(job) or "")

    def amend(self, wait: Wait, job: Job, caches: MatchCaches) -> Wait:
        return self.wait(job, 0, caches) if wait.reason == FOR_ROOM.reason and _obstacle(job) else wait


def _obstacle(job: Job) -> str | None:
    if job.storage.pending or not job.exclusive:
        return job.storage.pending or None
    in_use = (
        f'persistentvolumeclaim "{claim}" is in use, and {sharing.value}'
        for claim, sharing, users in job.exclusive
        if users.pods
    )
    return next(in_use, None)
