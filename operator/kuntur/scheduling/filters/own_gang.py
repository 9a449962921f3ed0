"""Keeps a task that joins a running gang to the gang's rules."""

from kuntur.scheduling.matchmaking.filter import Filter, Remedy
from kuntur.scheduling.matchmaking.gang_domains import required_label
from kuntur.scheduling.matchmaking.match_caches import MatchCaches
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine_set import MachineSet, without


class AwayFromGang(Filter):
    cause = "gang"
    remedy = Remedy.WAITING

    def applies(self, caches: MatchCaches) -> bool:
        return caches.has_open_gangs

    def follows_starts(self, job: Job) -> bool:
        return job.in_gang is not None

    def narrow(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> MachineSet:
        terms, where = job.workload.gang, job.in_gang.whereabouts if job.in_gang else None
        if terms is None or where is None:
            return among
        if (key := required_label(job)) and where.domain is not None:
            among &= caches.neighbourhood.domains(key).get(where.domain, 0)
        return without(among, caches.machines.set_named(where.machines)) if terms.one_per_machine else among

    def describe(self, job: Job, refused: MachineSet, caches: MatchCaches) -> str:
        terms, key = job.workload.gang, required_label(job)
        causes = [f"under another value of {key} than its gang"] if key else []
        if terms and terms.one_per_machine:
            causes.append("in use by another member of its gang")
        return " or ".join(causes)
