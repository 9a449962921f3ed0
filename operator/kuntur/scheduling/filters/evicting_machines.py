"""Machines whose terms could evict a protected task, which nothing would run again."""

import math

from kuntur.api.names import EVICTABLE_ANNOTATION
from kuntur.scheduling.matchmaking.filter import Filter, Remedy
from kuntur.scheduling.matchmaking.match_caches import MatchCaches
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine_set import MachineSet, without


class MayEvict(Filter):
    """The end of a window and the start of a closure are left to `ClosesTooSoon`, by way of `Job.stay`."""

    cause = "eviction"
    remedy = Remedy.NONE

    def applies(self, caches: MatchCaches) -> bool:
        return bool(caches.machines.preemptible)

    def follows_starts(self, job: Job) -> bool:
        return False

    def narrow(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> MachineSet:
        if not job.is_protected:
            return among
        return without(among, caches.machines.undisturbed_for.below(job.workload.max_runtime or math.inf))

    def describe(self, job: Job, refused: MachineSet, caches: MatchCaches) -> str:
        cure = f'give it the annotation {EVICTABLE_ANNOTATION}: "true"'
        if without(refused, caches.machines.undisturbed_for.under(0)):
            cure = f"set a maxRuntime that ends before they could, or {cure}"
        return f"able to evict a pod that nothing would recreate (to use them, {cure})"
