"""How many members of a waiting gang fit, now and in the empty pool, and what the rest wait for."""

from collections.abc import Hashable
from typing import NamedTuple

from kuntur.scheduling.cycle.gang_plan import members_that_fit
from kuntur.scheduling.cycle.gang_seats import free_seats, seats_now
from kuntur.scheduling.cycle.gang_sets import Among, by_set, first_seats, plan_when_empty, take
from kuntur.scheduling.cycle.new_nodes import fits_when_grown, matching_groups
from kuntur.scheduling.cycle.start_gangs import kind_of, shape_of
from kuntur.scheduling.matchmaking.gang_domains import most_when_empty, required_label
from kuntur.scheduling.matchmaking.match_caches import Match
from kuntur.scheduling.matchmaking.seats import apart_by
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.limits import Limit
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.machine_set import MachineSet, without
from kuntur.scheduling.model.reasons import FOR_ROOM, HEADROOM, Wait
from kuntur.scheduling.model.resources import WEIGHT_UNIT, Resources
from kuntur.scheduling.model.storage import Sharing
from kuntur.scheduling.pool.pool import Pool


class Shortfall(NamedTuple):
    """Why the free room does not take a whole gang."""

    members: int
    """How many members fit now, up to the gang's size."""
    reason: str
    waits_for: str
    """Words that complete the sentence "The rest wait for ...", or none if all the members fit."""


def fits_when_empty(pool: Pool, job: Job, among: MachineSet) -> int:
    """Return how many members these machines could take together if nothing else ran."""
    known, key = pool.jobs.demands.gangs.when_empty(pool.changes.version), (shape_of(pool, job), among)
    if key not in known:
        known[key] = most_when_empty(pool.matchmaker.caches, job, among)
    return known[key]


def all_fit_when_empty(pool: Pool, among: Among) -> bool:
    """Whether a whole gang would fit if nothing else ran."""
    if any(fits_when_empty(pool, job, machines) < job.demand.alike for job, machines in among.items()):
        return False
    return len(among) == 1 or plan_when_empty(pool, among) is not None


def _ever_usable(pool: Pool, job: Job, machines: MachineSet) -> MachineSet:
    """Leave out the machines whose windows are all too short for the job."""
    return without(machines, pool.machines.never_open_for(job.stay)) if pool.machines.lent else machines


def misfit(pool: Pool, job: Job, now: float) -> Wait | None:
    """Return why a gang of the job could never start, or None. All its sets must have a match.

    The Policy's limits are left to `policy_violation`, which holds single tasks for them too.
    """
    gang = f"a gang has {job.demand.members} members"
    if cause := _over_max_running(job):
        return Wait("ExceedsMaxRunning", f"{gang}, more than {cause}")
    if not job.demand.companions:
        return _misfit_of_set(pool, job, gang, now)
    for each in job.sets:
        if wait := _misfit_of_set(pool, each, f"{gang}, {each.demand.alike} of them {_sort_of(each)}", now):
            return wait
    if not pool.machines.members or any(matching_groups(pool, each) != [] for each in job.sets):
        return None
    ever = {each: _ever_usable(pool, each, pool.matchmaker.ever_matching(each, now)) for each in job.sets}
    if all_fit_when_empty(pool, ever):
        return None
    cause = f"even if they were empty, the machines that match would not have room for all{_terms(job)}"
    return Wait("GangTooLarge", f"{gang} of {len(job.sets)} sorts, but {cause}")


def _sort_of(job: Job) -> str:
    requests = job.demand.requests
    gpus = f" and {requests.gpus} GPU{'s' * (requests.gpus > 1)}" if requests.gpus else ""
    return f"with {requests.cpu / 1000:g} CPU{'s' * (requests.cpu != 1000)}{gpus}"


def _misfit_of_set(pool: Pool, job: Job, gang: str, now: float) -> Wait | None:
    caches = pool.matchmaker.caches
    size, machines = job.demand.alike, _ever_usable(pool, job, caches.matches[job].machines)
    if fits_when_empty(pool, job, machines) >= size:
        return None
    if (supplies := matching_groups(pool, job)) is None or not (supplies or pool.machines.members):
        return None
    machines = _ever_usable(pool, job, pool.matchmaker.ever_matching(job, now))
    if (most := fits_when_empty(pool, job, machines)) >= size:
        return None
    if supplies:
        if (most := fits_when_grown(pool, job, machines, supplies)) >= size:
            return None
        room = f"the machines that match would have room for only {most}{_terms(job)}"
        return Wait("GangTooLarge", f"{gang}, but even with every node group at its max, {room}")
    if pool.machines.homes and most_when_empty(caches, job, machines, beside_headroom=False) >= size:
        cause = f"the machines that match have room for only {most} beside the headroom of other job classes"
        return Wait(HEADROOM, f"{gang}, but {cause}")
    return Wait("GangTooLarge", f"{gang}, but {_why_only(pool, job, machines, most, now)}")


class Shortfalls:
    """Explains the waits of gangs, and shares the work among similar ones. The pool must not change."""

    def __init__(self, pool: Pool, now: float) -> None:
        self._pool = pool
        self._now = now
        self._fitting: dict[Hashable, int] = {}

    def of(self, job: Job, match: Match) -> Shortfall:
        if not job.demand.companions:
            return self._of_set(job, match)
        pool, members, taken = self._pool, 0, dict[Machine, Resources]()
        usable = by_set(pool, job, lambda each, its: pool.matchmaker.usable_by_gang(each, its, self._now))
        reason, waits_for = FOR_ROOM.reason, f"room{_terms(job)}"
        for each, machines in usable.items():
            if (matched := pool.matchmaker.match(each)) is None:
                continue
            alone = self._of_set(each, matched)
            seated = first_seats(pool, each, seats_now(pool, each, machines, {}, taken))[: alone.members]
            take(taken, each, seated)
            members += len(seated)
            if alone.waits_for:
                _, reason, waits_for = alone
        return Shortfall(min(members, job.demand.members - 1), reason, waits_for)

    def _of_set(self, job: Job, match: Match) -> Shortfall:
        pool, now, size = self._pool, self._now, job.demand.alike
        if (kind := kind_of(pool, job, match.machines)) not in self._fitting:
            seats = free_seats(pool, job, pool.matchmaker.usable_by_gang(job, match.machines, now))
            self._fitting[kind] = members_that_fit(pool, job, match, seats, now)
        members = min(size, self._fitting[kind])
        if members == size:
            return Shortfall(size, FOR_ROOM.reason, "")
        left, caches = match.machines, pool.matchmaker.caches
        for each in pool.matchmaker.passing if pool.matchmaker.usable(job, left, now) != left else ():
            if refused := without(left, each.narrow(job, left, caches, now)):
                left ^= refused
                if fits_when_empty(pool, job, left) < size:
                    cause = f"machines that are {each.describe(job, refused, caches)}"
                    return Shortfall(members, each.wait(job, refused, caches).reason, cause)
        return Shortfall(members, FOR_ROOM.reason, f"room{_terms(job)}")

    def wait(self, job: Job, match: Match, known: Wait) -> Wait:
        """Add the count of members to the wait that a single task of the job would have."""
        members, reason, waits_for = self.of(job, match)
        if not waits_for:
            return known
        message = f"{members} of {job.demand.members} members fit now, and the rest wait for {waits_for}"
        return Wait(reason, message if known == FOR_ROOM else f"{message}; {known.message}")


def _over_max_running(job: Job) -> str | Limit | None:
    """A `maxRunning` of 0 is a pause, which holds nothing."""
    size = job.demand.members
    if 0 < job.workload.max_running < size:
        return f"spec.maxRunning allows at once ({job.workload.max_running})"
    return next((each.running for each in job.flows if 0 < each.running.most < size * WEIGHT_UNIT), None)


def _why_only(pool: Pool, job: Job, machines: MachineSet, most: int, now: float) -> str:
    for claim, sharing, _ in job.exclusive:
        if sharing is Sharing.ONE_POD:
            return f'persistentvolumeclaim "{claim}" {sharing.value}'
    if not machines:
        lent_too_briefly = pool.matchmaker.ever_matching(job, now)
        return (
            "no machine that matches is lent for as long as it is expected to run"
            if lent_too_briefly
            else pool.matchmaker.mismatch(job, now)
        )
    key = required_label(job)
    if key and not without(machines, pool.neighbourhood.domains(key).get(None, 0)):
        return f"no machine that matches has the label {key}, which spec.gang.topology requires"
    kept = machines & pool.machines.devices.unused_by(job.demand.requests)
    beside = " beside what they keep for their devices" if kept else ""
    limits = " and ".join(str(limit) for limit, _ in job.demand.varying)
    within = f", within {limits}" if limits else ""
    room = f"room for only {most}{beside}{_terms(job)}{within}"
    return f"even if they were empty, the machines that match would have {room}"


def _terms(job: Job) -> str:
    """Describe the rules that the places of the members must obey together."""
    gang, neighbours, terms = job.workload.gang, job.demand.neighbours, []
    if gang and gang.one_per_machine:
        terms.append("one member on each machine")
    elif neighbours and neighbours.ports:
        terms.append(f"one member on each machine for host port {neighbours.ports[0]}")
    if key := required_label(job):
        terms.append(f"all under one value of {key}")
    terms += [
        f'all on one machine for "{each.claim}"' for each in job.exclusive if each.sharing is Sharing.ONE_NODE
    ]
    if neighbours:
        terms += [f"one member for each {key}" for key in apart_by(job)]
        terms += [f"the members spread over {each.key}" for each in neighbours.spread if each.required]
    return f", with {' and '.join(terms)}" if terms else ""
