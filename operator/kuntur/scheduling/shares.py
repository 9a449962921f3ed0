"""Where each submitter stands: what it holds, what it wants and what it is entitled to."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate

from kuntur.scheduling.pool import Pool
from kuntur.scheduling.resources import WEIGHT_UNIT, weigh
from kuntur.scheduling.submitters import Ceiling, Submitter


@dataclass(frozen=True, slots=True)
class Share:
    """Amounts are in weight."""

    submitter: str
    allocated: float
    demand: float
    entitlement: float
    real_priority: float
    effective_priority: float
    usage_seconds: float


def shares(pool: Pool, now: float) -> list[Share]:
    """One for each account. It visits every job and machine, so it is for reports and not for cycles."""
    active = pool.submitters.by_name
    pool.accountant.settle_all(now)
    demand = Counter({submitter: submitter.account.allocated for submitter in active.values()})
    for job in pool.jobs:
        assert job.submitter is not None
        demand[job.submitter] += job.demand - job.allocated
    entitled = _entitlements(_capacity(pool), demand)
    return [
        Share(
            name,
            account.allocated / WEIGHT_UNIT,
            demand[active[name]] / WEIGHT_UNIT if name in active else 0,
            entitled[active[name]] / WEIGHT_UNIT if name in active else 0,
            account.real,
            account.real * pool.submitters.factor(name),
            account.usage_seconds,
        )
        for name, account in sorted(pool.accountant.accounts.items())
    ]


def _capacity(pool: Pool) -> int:
    """The weight that tasks hold, and that of the room that they could still take."""
    weights = pool.policy.fair_share.resource_weights
    rooms = Counter(machine.room for machine in pool.machines.by_name.values())
    free = sum(count * weigh(room, weights) for room, count in rooms.items() if room)
    return free + sum(account.allocated for account in pool.accountant.accounts.values())


def _entitlements(capacity: float, demand: Mapping[Submitter, int]) -> dict[Submitter, float]:
    """Each ceiling is divided among the submitters under it, and then the pool among all."""
    wanted: dict[Submitter, float] = dict(demand)
    under: defaultdict[Ceiling, list[Submitter]] = defaultdict(list)
    for submitter in wanted:
        for ceiling in submitter.ceilings:
            under[ceiling].append(submitter)
    for ceiling in sorted(under, key=lambda ceiling: len(under[ceiling])):
        wanted |= _divide(ceiling.limit, {submitter: wanted[submitter] for submitter in under[ceiling]})
    return _divide(capacity, wanted)


def _divide(amount: float, wanted: Mapping[Submitter, float]) -> dict[Submitter, float]:
    """In inverse proportion to effective priority. What one does not want goes to the rest."""
    pull = {submitter: 1 / (submitter.account.real * submitter.factor) for submitter in wanted}
    order = sorted(wanted, key=lambda submitter: wanted[submitter] / pull[submitter], reverse=True)
    # Summed from the far end, so that no subtraction loses a small pull beside a large one.
    pulls = list(accumulate(pull[submitter] for submitter in order))
    given = {}
    for submitter, remaining in zip(reversed(order), reversed(pulls), strict=True):
        given[submitter] = min(wanted[submitter], amount * pull[submitter] / remaining)
        amount -= given[submitter]
    return given
