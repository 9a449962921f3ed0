"""Reserves licences and quota for a task that other tasks under the same limits keep overtaking."""

import math

from kuntur.scheduling.cycle.reserve import passed_over
from kuntur.scheduling.fairshare.job_queue import MinimumDemand
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.limits import SHARED, Charges, first_exceeded
from kuntur.scheduling.model.machine_set import MachineSet
from kuntur.scheduling.model.reservations import SOON
from kuntur.scheduling.model.submitter import Submitter
from kuntur.scheduling.pool.pool import Pool

_AFTER_A_LAPSE = 4 * SOON
"""For this long after a reservation has lapsed, its job reserves limits only if a machine has room for it."""
_NOT_SHARED_FAIRLY = ("ConcurrencyLimit", *SHARED)
"""The limits that several submitters are under, and of which fair share promises none of them a part."""


def reserve_limits(pool: Pool, job: Job, now: float) -> None:
    """Reserve the job's limits if it may. Call this in the turn of a job that one of its limits stops."""
    standing, limits, charges = job.standing, pool.nominations.limits, job.demand.start_charges
    since = max(standing.waiting_since or 0, standing.served[0])
    if now < since + pool.policy.reserve_after or standing.nominated or job in limits.by_job:
        return
    if (
        limits.may_hold(charges)
        and (match := pool.matchmaker.match(job))
        and job.submitter
        and _overtaken(pool, job.submitter, charges, since, match.machines)
        and (could_use := pool.matchmaker.nominable(job, match.machines & pool.machines.open, now))
        and could_use & pool.machines.room.offered
        and _room_will_follow(pool, job, could_use, now)
    ):
        limits.make(job, now)


def may_reserve_limits(pool: Pool, submitter: Submitter, minimum: MinimumDemand, now: float) -> bool:
    """A quick test of a block of jobs. It returns False only if none of them can reserve its limits."""
    return now >= minimum.waiting_since + pool.policy.reserve_after and any(
        first_exceeded(charges)
        and pool.nominations.limits.may_hold(charges)
        and _overtaken(pool, submitter, charges, minimum.waiting_since, minimum.common_machines)
        for charges in minimum.all_charges
    )


def _overtaken(
    pool: Pool, submitter: Submitter, charges: Charges, since: float, machines: MachineSet
) -> bool:
    """Whether a task has started since then with a part of a limit that the waiting task had no use for yet.

    Either that task needs less of the limits, or it runs on a machine that the waiting task cannot use.
    Fair share does not count licences, so any start overtakes a submitter that is shut out of one. The same
    goes for the limits of a class or a group.
    """
    for limit, amount in charges:
        for others, (at, slot) in limit.last_starts.items():
            if at < since:
                continue
            if limit.claimed + amount > limit.most and not machines >> slot & 1:
                return True
            taken = dict(others)
            is_contested = limit.claimed < limit.most < limit.claimed + amount + taken[limit]
            if is_contested and any(taken.get(each, 0) < needed for each, needed in charges):
                return True
        if (
            limit.kind in _NOT_SHARED_FAIRLY
            and limit.claimed + amount > limit.most
            and any(at > since for at, _ in limit.last_starts.values())
            and pool.allocations.limits.is_shut_out(submitter, limit)
        ):
            return True
    return False


def _room_will_follow(pool: Pool, job: Job, could_use: MachineSet, now: float) -> bool:
    """Whether the task can expect room, or a reserved machine, soon after its limits allow it.

    Otherwise the limits would stand unused.
    """
    best = next(pool.forecasts.best_first(could_use, job, now), None)
    is_gang = job.demand.members > 1
    if best is None or ((best.tasks or is_gang) and now < job.standing.limits_lapsed_at + _AFTER_A_LAPSE):
        return False
    allowed_at = pool.nominations.limits.expected_at(job.demand.start_charges, now)
    is_late = (allowed_at if allowed_at < math.inf else now) + SOON < best.at < math.inf
    return not is_late or is_gang or passed_over(pool, job, could_use)
