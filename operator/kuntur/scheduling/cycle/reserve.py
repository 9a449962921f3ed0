"""Reserves a machine for a task that smaller tasks keep overtaking."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial

from kuntur.scheduling.cycle.booking import Booking
from kuntur.scheduling.cycle.precedence import first_in_line_on
from kuntur.scheduling.cycle.reserve_gangs import GangReserver
from kuntur.scheduling.machines.availability import stays_open_for
from kuntur.scheduling.matchmaking.match_caches import Match
from kuntur.scheduling.model.allocation import Nomination
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.machine_set import MachineSet, without
from kuntur.scheduling.model.reservations import is_distant
from kuntur.scheduling.model.submitter import Submitter
from kuntur.scheduling.model.timetable import Forecast
from kuntur.scheduling.pool.pool import Pool

_VAIN_SEARCHES = 4
"""How many failed searches for a machine to reserve each submitter gets in one round.

The submitter's later jobs are not first in line, and a round can then skip them in blocks.
"""
_SHUT_OUT_SECONDS = 86_400


class Reserver:
    """Makes the reservations of one round."""

    def __init__(self, pool: Pool, now: float) -> None:
        self._pool = pool
        self._now = now
        self._vain: defaultdict[Submitter, int] = defaultdict(int)

    def may_try(
        self, submitter: Submitter, waiting_since: float, machines: MachineSet, *, outranks: bool = False
    ) -> bool:
        """A quick test for a job that has waited since then, and matches at least these machines."""
        return (
            self._now >= waiting_since + self._pool.policy.reserve_after
            and self._vain[submitter] < _VAIN_SEARCHES
            and (outranks or self._allows(machines))
        )

    def may_try_job(self, job: Job, match: Match) -> bool:
        assert job.submitter is not None
        if not self.may_try(job.submitter, job.standing.waiting_since or 0, match.machines):
            return False
        if is_in_vain := job.demand.members > 1 and self._gangs.rules_out(job, match):
            self._vain[job.submitter] += 1
        return not is_in_vain

    def is_used_up(self, machines: MachineSet) -> bool:
        """Whether the pool's allowance leaves no reservation for a job that matches all these machines."""
        return not self._allows(machines)

    def reserve(self, job: Job, match: Match, among: MachineSet, *, rank: float | None = None) -> bool:
        """Reserve a machine in `among` for the job's next task, and return whether that was possible.

        A gang reserves as many machines as it needs, if the allowance has room for one.

        `rank` is the rank that these machines give the job. If it is given, the job may replace the
        reservation of a lower-ranked job.
        """
        pool, now, submitter = self._pool, self._now, job.submitter
        since = job.standing.waiting_since or 0
        if not (submitter and self.may_try(submitter, since, match.machines, outranks=rank is not None)):
            return False
        if not pool.nominations.limits.allow(job):
            return False
        if job.demand.members > 1:
            if self._gangs.reserve(job, match, partial(self._allows, match.machines)):
                return True
        elif machine := self._machine_for(job, match, among, rank):
            Booking.single(job, machine).nominate(pool, match, now)
            return True
        self._vain[submitter] += 1
        return False

    @cached_property
    def _gangs(self) -> GangReserver:
        return GangReserver(self._pool, self._now)

    def _machine_for(self, job: Job, match: Match, among: MachineSet, rank: float | None) -> Machine | None:
        pool, machines, now = self._pool, self._pool.machines, self._now
        could_use = pool.matchmaker.nominable(job, match.machines & machines.open, now)
        among &= could_use
        if not _is_shut_out(pool, job, could_use, now):
            among = first_in_line_on(pool, job, among, now, rank)
        if not (among and passed_over(pool, job, could_use)):
            return None
        taken = machines.nominated | (pool.nominations.gang_line.machines if rank is None else 0)
        vacant = pool.forecasts.best_first(without(among, taken), job, now)
        best = next((each for each in vacant if is_in_time(pool, job, each)), None)
        choices = [best] if best and self._allows(match.machines, best.at) else []
        for each in () if rank is None else outranked_reservations(pool, among, rank):
            if (forecast := pool.forecasts.on(each.machine, job, now)) and is_in_time(pool, job, forecast):
                choices.append(forecast)
        return machines.by_slot[min(choices).slot] if choices else None

    def _allows(self, matching: MachineSet, at: float = 0.0) -> bool:
        """Whether the pool's allowance has room for a reservation whose task is expected to start `at`.

        The allowance is a tenth of the machines, and distant reservations use up at most half of it. A job
        may always reserve a machine if none of those that match it is reserved.
        """
        machines = self._pool.machines
        allowance, reserved = max(1, machines.members.bit_count() // 10), machines.reserved.bit_count()
        if reserved < allowance or not matching & machines.reserved:
            return True
        if 2 * (reserved - self._pool.nominations.times.distant.bit_count()) >= allowance:
            return False
        if at == math.inf:  # it may turn distant, and so make way for yet another
            return reserved <= 2 * allowance
        return not is_distant(at, self._now, self._now)


def is_in_time(pool: Pool, job: Job, forecast: Forecast) -> bool:
    """Whether the room may come early enough for the task to run before the machine's next closing time."""
    machines = pool.machines
    return not machines.closing or stays_open_for(machines.by_slot[forecast.slot], job, forecast.at)


def passed_over(pool: Pool, job: Job, could_use: MachineSet) -> bool:
    """Whether a smaller task has started on one of these machines since the job began to wait."""
    since, requests = job.standing.waiting_since or 0, job.demand.requests
    return any(
        at >= since and not size.covers(requests)
        for machine in pool.machines.among(could_use & pool.allocations.starts.maybe_smaller(requests, since))
        for size, at in pool.allocations.on(machine).last_starts.items()
    )


def _is_shut_out(pool: Pool, job: Job, could_use: MachineSet, now: float) -> bool:
    """Whether the job has waited for a day in which these machines started nothing as large as its task.

    Smaller tasks stay first in line for ever if their share is more than these machines can give them.
    """
    since, requests = now - _SHUT_OUT_SECONDS, job.demand.requests
    if (job.standing.waiting_since or 0) > since or could_use & pool.machines.reserved:
        return False
    return not any(
        at > since and size.covers(requests)
        for machine in pool.machines.among(could_use)
        for size, at in pool.allocations.on(machine).last_starts.items()
    )


def outranked_reservations(pool: Pool, among: MachineSet, rank: float) -> Iterator[Nomination]:
    for machine in pool.machines.among(among & pool.machines.reserved):
        if (reservation := pool.allocations.on(machine).nominations[0]).rank < rank:
            yield reservation
