"""Where each submitter and group stands: what it holds, what it wants and what it is entitled to."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from kuntur.scheduling.cycle.wait_reasons import waits_for_room
from kuntur.scheduling.model.costs import CORES, Cost
from kuntur.scheduling.model.limits import PER_RESOURCE, Limit
from kuntur.scheduling.model.resources import WEIGHT_UNIT, Resources
from kuntur.scheduling.model.submitter import WEIGHT, Account, Submitter
from kuntur.scheduling.pool.pool import Pool
from kuntur.scheduling.reports.amounts import Standing, add, quota_in_units, reported
from kuntur.scheduling.reports.census import Cohorts, one_by_one
from kuntur.scheduling.reports.division import Amounts, Claims, Division

_BOUNDS_ON_DEMAND = ("MaxRunning", "ResourceQuota", *PER_RESOURCE)
"""The limits that free room would not lift, and that are no part of fair share."""

_Sizes = Counter[tuple[Submitter | None, Resources]]
"""How many tasks of each size each submitter has."""


@dataclass(slots=True)
class ResourceShare:
    """A group's standing in one resource. Amounts are devices, or for `CORES` weights."""

    quota: float
    entitlement: float
    allocated: float
    demand: float = 0


@dataclass(slots=True)
class Share:
    """One submitter's or group's row in the report. Amounts are weights, except in `amounts`."""

    name: str
    real_priority: float
    effective_priority: float
    usage_seconds: float
    allocated: float = 0
    demand: float = 0
    entitlement: float = 0
    quota: float = 0
    jobs_waiting_for_room: int = 0
    resources: dict[str, ResourceShare] = field(default_factory=dict)
    """For a group, its standing in the cores and in each scarce device."""
    amounts: Standing = field(default_factory=Standing)
    running: int = 0
    idle: int = 0
    """The tasks that wait, including those that are held."""


class Shares(NamedTuple):
    submitters: dict[str, Share]
    """One share for each account, by the submitter's name."""
    groups: dict[str, Share]

    def of(self, submitter: Submitter | None) -> list[Share]:
        """Return the shares that the submitter's work counts toward: its own and those of its groups."""
        assert submitter is not None
        groups = (self.groups[group.name] for group in submitter.group.path if group.name)
        return [self.submitters[submitter.name], *groups]


def shares(pool: Pool, now: float, cohorts: Cohorts | None = None) -> Shares:
    """Work out every share. This visits all cohorts and running tasks, so do not use it in a cycle."""
    cohorts = cohorts or one_by_one(pool)
    submitters, tree = pool.submitters, pool.submitters.groups
    group_accounts = {name: pool.submitters.group_accountant.account(name, now) for name in tree.by_name}
    pool.submitters.accountant.settle_all(now)
    pool.submitters.group_accountant.settle_all(now)
    found = Shares(
        {
            name: _share(name, each, submitters.factor(name))
            for name, each in sorted(pool.submitters.accountant.accounts.items())
        },
        {
            name: _share(name, each, pool.policy.fair_share.default_priority_factor)
            for name, each in group_accounts.items()
        },
    )
    for job, alike in cohorts:
        assert job.submitter is not None
        found.submitters[job.submitter.name].jobs_waiting_for_room += alike * waits_for_room(job)
    claims, wanted = _claims(pool, cohorts)
    division = Division(pool, claims)
    for name, group in tree.by_name.items():
        found.groups[name].quota = group.quota[WEIGHT] / WEIGHT_UNIT
        found.groups[name].amounts.quota = quota_in_units(pool, group)
        for resource in (CORES, *tree.scarce):
            amounts = group.quota[resource], division.of_group[group][resource], group.allocated[resource]
            found.groups[name].resources[resource] = ResourceShare(*(each / WEIGHT_UNIT for each in amounts))
    for submitter, entitlement in division.of_submitter.items():
        for share in found.of(submitter):
            share.allocated += submitter.allocated / WEIGHT_UNIT
            share.entitlement += entitlement / WEIGHT_UNIT
            for claim in claims[submitter].values():
                share.demand += claim[WEIGHT] / WEIGHT_UNIT
                for resource, each in share.resources.items():
                    each.demand += claim[resource] / WEIGHT_UNIT
    _add_amounts(pool, cohorts, found, wanted, division)
    return found


def _add_amounts(pool: Pool, cohorts: Cohorts, found: Shares, wanted: _Sizes, division: Division) -> None:
    """Fill in the figures that are not weights: the counts of tasks, and cores, memory and devices."""
    names = reported(pool)
    running = Counter((each.submitter, each.requests) for each in pool.charged())
    nominated = Counter((each.submitter, each.requests) for each in pool.nominations.all())
    free = Counter((each.submitter, each.requests) for each in pool.charged() if not each.weight)
    for (submitter, requests), count in (running + nominated + wanted).items():
        assert submitter is not None
        runs, holds = running[submitter, requests], count - wanted[submitter, requests]
        part = division.parts[submitter][pool.submitters.groups.resource_for(requests)]
        for share in found.of(submitter):
            share.running += runs
            add(share.amounts.used, requests, runs, names)
            add(share.amounts.allocated, requests, holds, names)
            add(share.amounts.demand, requests, count, names)
            add(
                share.amounts.entitlement,
                requests,
                part * count + (1 - part) * free[submitter, requests],
                names,
            )
    idle: Counter[Submitter | None] = Counter()
    for job, alike in cohorts:
        idle[job.submitter] += alike * job.tasks.idle
    for submitter, count in idle.items():
        for share in found.of(submitter):
            share.idle += count


def _share(name: str, account: Account, factor: float) -> Share:
    return Share(name, account.real, account.real * factor, account.usage_seconds)


def _claims(pool: Pool, cohorts: Cohorts) -> tuple[Claims, _Sizes]:
    """What each submitter holds and waits for, and the waiting tasks among that.

    A waiting task is priced on the pool's average machine, at its highest `chargeFactor`.
    """
    wanted = _Sizes()
    submitters, left = pool.submitters, dict[Limit, int]()
    claims: dict[Submitter, dict[str, Amounts]] = {each: {} for each in submitters.active.values()}
    tasks: defaultdict[tuple[Submitter | None, str, Cost], int] = defaultdict(int)
    for each in (*pool.charged(), *pool.nominations.all()):
        tasks[
            each.submitter, submitters.groups.resource_for(each.requests), Cost(each.weight, each.portions)
        ] += 1
    for job, alike in cohorts:
        further, demand = alike * job.vacancies if job.wants_room else 0, job.demand
        bounds = [(limit, amount) for limit, amount in demand.charges if limit.kind in _BOUNDS_ON_DEMAND]
        for limit, amount in bounds:
            further = min(further, left.setdefault(limit, max(0, limit.most - limit.taken)) // amount)
        for limit, amount in bounds:
            left[limit] -= further * amount
        if further:
            wanted[job.submitter, demand.requests] += further
            cost = submitters.tariff.cost(demand.requests, pool.machines.size)
            cost = cost.times(max(demand.factors.values(), default=1))
            tasks[job.submitter, demand.resource, cost] += further
    for (submitter, competes_by, cost), count in tasks.items():
        assert submitter is not None
        claim = claims[submitter].setdefault(competes_by, defaultdict(float))
        for resource, amount in ((WEIGHT, cost.weight), *cost.portions):
            claim[resource] += count * amount
    return claims, wanted
