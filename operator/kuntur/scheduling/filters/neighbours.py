"""Machines that other pods keep a task from: by host ports, pod anti-affinity or topology spread.

No task is evicted to satisfy one of these rules, so their remedy is to wait.
"""

from functools import reduce
from operator import or_

from kuntur.api.pods.neighbours import Neighbours, Spread
from kuntur.scheduling.filters.pod_constraints import Taints
from kuntur.scheduling.matchmaking.filter import Filter, Remedy
from kuntur.scheduling.matchmaking.match_caches import MatchCaches
from kuntur.scheduling.matchmaking.seats import apart_by
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine_set import MachineSet, without

_NO_RULES = Neighbours()


def _rules(job: Job) -> Neighbours:
    return job.demand.neighbours or _NO_RULES


def _spreads(job: Job) -> list[Spread]:
    return [each for each in _rules(job).spread if each.required]


def _labelled(job: Job, among: MachineSet, caches: MatchCaches) -> MachineSet:
    for each in _spreads(job):
        among = without(among, caches.neighbourhood.domains(each.key).get(None, 0))
    return among


class TopologyLabels(Filter):
    """Refuses the machines that are in no domain of a required spread constraint."""

    cause = "topology"
    remedy = Remedy.NONE
    lasting = True

    def narrow(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> MachineSet:
        return _labelled(job, among, caches) if job.demand.neighbours else among

    def describe(self, job: Job, refused: MachineSet, caches: MatchCaches) -> str:
        domains = caches.neighbourhood.domains
        keys = {each.key for each in _spreads(job) if domains(each.key).get(None, 0) & refused}
        return f"without the label {' or '.join(sorted(keys))}, over which the template spreads its tasks"


class _NeighbourFilter(Filter):
    remedy = Remedy.WAITING

    def applies(self, caches: MatchCaches) -> bool:
        return caches.neighbourhood.in_use

    def follows_starts(self, job: Job) -> bool:
        return job.demand.neighbours is not None


class HostPorts(_NeighbourFilter):
    cause = "HostPort"

    def narrow(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> MachineSet:
        return reduce(without, map(caches.neighbourhood.holding, _rules(job).ports), among)

    def describe(self, job: Job, refused: MachineSet, caches: MatchCaches) -> str:
        taken = (str(each) for each in _rules(job).ports if caches.neighbourhood.holding(each) & refused)
        return f"already using host port {' or '.join(taken)}"


class AntiAffinity(_NeighbourFilter):
    cause = "AntiAffinity"

    def narrow(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> MachineSet:
        for each in _rules(job).apart:
            if not each.weight:
                among = reduce(without, caches.neighbourhood.levels(each.peers, each.key).values(), among)
        return among

    def describe(self, job: Job, refused: MachineSet, caches: MatchCaches) -> str:
        keys = " or ".join(sorted(set(apart_by(job))))
        return f"ruled out by the template's pod anti-affinity, since another task has the same {keys}"


class TopologySpread(_NeighbourFilter):
    cause = "Spread"
    eased_by_starts = True

    def narrow(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> MachineSet:
        for each in _spreads(job):
            if levels := caches.neighbourhood.levels(each.peers, each.key):
                most = _fewest(job, each, caches) + each.max_skew
                among = reduce(without, (full for tasks, full in levels.items() if tasks >= most), among)
        return among

    def describe(self, job: Job, refused: MachineSet, caches: MatchCaches) -> str:
        keys = " or ".join(sorted({each.key for each in _spreads(job)}))
        return f"ruled out by the template's topology spread, until another {keys} has more tasks"


def _fewest(job: Job, spread: Spread, caches: MatchCaches) -> int:
    """Return the number of tasks in the emptiest domain. A nomination may lapse, so it does not count."""
    levels = caches.neighbourhood.levels(spread.peers, spread.key, started=True)
    eligible = _eligible(job, spread, caches)
    if without(eligible, reduce(or_, levels.values(), 0)) or _too_few_domains(spread, eligible, caches):
        return 0
    return min(tasks for tasks, machines in levels.items() if machines & eligible)


def _eligible(job: Job, spread: Spread, caches: MatchCaches) -> MachineSet:
    """Return the machines whose domains are compared.

    If a constraint ignores node affinity, kube-scheduler sees past the pod's pin and compares every node.
    """
    match = caches.matches[job]
    if spread.honours_affinity:
        return match.machines & caches.machines.open
    tolerated = match.answers[Taints.cause].groups.get(True, 0)
    return _labelled(job, tolerated if spread.honours_taints else caches.machines.members, caches)


def _too_few_domains(spread: Spread, eligible: MachineSet, caches: MatchCaches) -> bool:
    domains = caches.neighbourhood.domains(spread.key)
    for _ in range(spread.min_domains):
        if not eligible:
            return True
        node = caches.machines.by_slot[eligible.bit_length() - 1].node
        eligible = without(eligible, domains[node.labels[spread.key] if node else None])
    return False
