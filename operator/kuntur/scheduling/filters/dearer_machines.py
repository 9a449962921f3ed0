"""Ceilings and hard quotas, where a machine's `chargeFactor` makes a task count more than elsewhere."""

from collections.abc import Iterator

from kuntur.scheduling.matchmaking.filter import Filter, Remedy
from kuntur.scheduling.matchmaking.match_caches import MatchCaches
from kuntur.scheduling.model.charge_factors import scaled
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.limits import Limit
from kuntur.scheduling.model.machine_set import MachineSet, without
from kuntur.scheduling.model.reasons import FOR_ROOM, Wait


class TooDear(Filter):
    """A job's turn checks its limits at its least factor. This checks them at each of its higher ones."""

    cause = "charge"
    remedy = Remedy.WAITING

    def applies(self, caches: MatchCaches) -> bool:
        return bool(caches.machines.charging)

    def follows_starts(self, job: Job) -> bool:
        return bool(job.demand.varying)

    def narrow(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> MachineSet:
        for _, machines in _exceeded(job, among, caches) if job.demand.varying else ():
            among = without(among, machines)
        return among

    def describe(self, job: Job, refused: MachineSet, caches: MatchCaches) -> str:
        limit, _ = next(_exceeded(job, refused, caches))
        return f"charged at a rate at which a further task would exceed {limit}"

    def wait(self, job: Job, refused: MachineSet, caches: MatchCaches) -> Wait:
        limit, _ = next(_exceeded(job, refused, caches))
        return limit.wait

    def amend(self, wait: Wait, job: Job, caches: MatchCaches) -> Wait:
        """Say so if the job waits for room only because a limit keeps it off the dearer machines."""
        if job.demand.varying and wait == FOR_ROOM and (match := caches.matches.get(job)):
            for limit, _ in _exceeded(job, match.machines, caches):
                return Wait(limit.kind, f"{limit.wait.message}, except on machines that charge it less")
        return wait


def _exceeded(job: Job, among: MachineSet, caches: MatchCaches) -> Iterator[tuple[Limit, MachineSet]]:
    demand, own = job.demand, dict(caches.own_charges)
    for term, factor in demand.factors.items():
        if factor > demand.least_factor and (machines := among & caches.machines.charging_by(term)):
            for limit, amount in demand.varying:
                if limit.taken - own.get(limit, 0) + scaled(amount, factor) > limit.most:
                    yield limit, machines
                    break
