"""Reserves all the machines of a gang at once, and trades its busy machines for those that become free.

A gang never holds a part of its machines, and a machine is reserved for one gang at most. So a reservation
waits only for running tasks, and never for another reservation.
"""

import math
from collections.abc import Callable
from functools import cache

from kuntur.scheduling.cycle.booking import Booking
from kuntur.scheduling.cycle.gang_fit import all_fit_when_empty
from kuntur.scheduling.cycle.gang_forecast import Admits, Outlook, soonest_room
from kuntur.scheduling.cycle.gang_seats import free_seats
from kuntur.scheduling.cycle.gang_sets import Among, any_of, has_a_seat, nominable
from kuntur.scheduling.cycle.gang_share import GangShares
from kuntur.scheduling.cycle.precedence import first_in_line_on
from kuntur.scheduling.cycle.serve_gangs import domain_of
from kuntur.scheduling.cycle.start_gangs import kind_of
from kuntur.scheduling.machines.ads import next_minute
from kuntur.scheduling.matchmaking.match_caches import Match
from kuntur.scheduling.matchmaking.seats import count_seats
from kuntur.scheduling.model.allocation import GangNomination
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine_set import MachineSet, set_of, without
from kuntur.scheduling.model.resources import least_of
from kuntur.scheduling.pool.pool import Pool


class GangReserver:
    """Makes the reservations of gangs in one round."""

    def __init__(self, pool: Pool, now: float) -> None:
        self._pool = pool
        self._now = now
        self._line = pool.nominations.gang_line
        self._shares = GangShares(pool, now)

    def rules_out(self, job: Job, match: Match) -> bool:
        """Whether a similar gang that is no larger has just found that it cannot reserve."""
        return self._failed().get(kind_of(self._pool, job, match.machines), math.inf) <= job.demand.members

    def reserve(self, job: Job, match: Match, allows: Callable[[float], bool]) -> bool:
        """Reserve machines for the job's next gang in its turn, and return whether that was possible.

        `allows` says whether the pool's allowance has room for a reservation that waits until a given time.
        """
        if job in self._line.waiting or self.rules_out(job, match) or not self._shares.allow(job):
            return False
        pool, in_time = self._pool, cache(allows)
        wanted = match.machines & pool.machines.open if self._shares.held_with(job) else 0
        claimed = wanted ^ first_in_line_on(pool, job, wanted, self._now)
        if self._reserve(job, match, lambda forecast, _: in_time(forecast.at), claimed=claimed):
            return True
        if not claimed:  # a similar gang may stand earlier in the line
            self._failed()[kind_of(pool, job, match.machines)] = job.demand.members
        return False

    def serve_line(self) -> None:
        """Reserve for the gangs that have had their turn, as soon as no other nomination is in their way."""
        pool = self._pool
        for job in list(self._line.waiting):
            if not (job in pool.jobs and job.wants_room and pool.nominations.limits.allow(job)):
                self._line.leave(job)
            elif match := pool.matchmaker.match(job):
                self._line.leave(job)
                if self._shares.allow(job):
                    # A machine that prefers other jobs may be why the gang has lost its reservation.
                    unsafe = without(pool.machines.ranking, match.favoured)
                    self._reserve(job, match, lambda *_: True, rather_not=unsafe)

    def _reserve(
        self, job: Job, match: Match, admits: Admits, *, claimed: MachineSet = 0, rather_not: MachineSet = 0
    ) -> bool:
        pool, now = self._pool, self._now
        could_use = nominable(pool, job, without(pool.machines.open, claimed), now)
        vacant = _without(could_use, pool.machines.nominated | self._line.machines)
        if not all_fit_when_empty(pool, vacant):
            is_first = not any_of(could_use) & self._line.machines
            if is_first and all_fit_when_empty(pool, could_use):
                self._line.join(job, any_of(could_use))
            return False
        for shunned in dict.fromkeys((rather_not & any_of(vacant), 0)):
            if found := soonest_room(pool, _without(vacant, shunned), now, admits):
                booking, outlook = found
                if outlook.at:
                    booking.nominate(pool, match, now)
                else:
                    booking.start(pool, now)
                return True
        return False

    def _failed(self) -> dict[object, int]:
        nominated = self._pool.machines.nominated.bit_count()
        return self._line.failed((self._pool.changes.version, next_minute(self._now), nominated))


def _without(among: Among, machines: MachineSet) -> Among:
    return {job: without(each, machines) for job, each in among.items()}


def gather_for_gangs(pool: Pool, now: float) -> bool:
    """Give the gangs that have had their turn the offered room, and return whether they released any."""
    nominations = pool.nominations
    if nominations.gang_line.waiting:
        GangReserver(pool, now).serve_line()
    if not (nominations.gangs and pool.machines.room.offered):
        return False
    traded = [
        trade_for_free_room(pool, each, pool.machines.room.offered, now)
        for each in nominations.reserved_gangs()
    ]
    return any(traded)


def trade_for_free_room(pool: Pool, gang: GangNomination, offered: MachineSet, now: float) -> bool:
    """Move members from busy machines into free room, if the gang then has less to wait for.

    Without this, a gang would wait for particular tasks to end, and not for the first that do.
    """
    job, machines = gang.job, pool.machines
    if not (match := pool.matchmaker.match(job)):
        return False
    vacant = vacant_for(pool, gang) & domain_of(pool, gang)
    if not has_a_seat(pool, job, offered & vacant):
        return False
    forecasts = pool.nominations.times.of(gang).values()
    outlook, own = Outlook.of(forecasts), gang.machines
    last = sum(each is not None and each.at == outlook.at for each in forecasts)
    free = (free_seats(pool, each, vacant & (pool.matchmaker.known_machines(each) or 0)) for each in job.sets)
    if outlook.at < math.inf and sum(map(count_seats, free)) < last:
        return False
    members = {machine.slot: count for machine, count in own.items()}
    least = least_of([each.demand.requests for each in job.sets])
    with_room = sum(alike for _, alike in machines.room.fitting(vacant, least))
    with pool.matchmaker.in_place_of(gang):
        among = nominable(pool, job, with_room | set_of(list(members)), now)
        found = soonest_room(
            pool, among, now, lambda each, n: not each.at or n <= members.get(each.slot, 0), own=own
        )
    if found is None or found[1] >= outlook:
        return False
    move_gang(pool, gang, match, found[0], now)
    return True


def vacant_for(pool: Pool, gang: GangNomination) -> MachineSet:
    """Return the open machines that are nominated for nothing but this gang."""
    own = set_of([each.machine.slot for each in gang.members])
    return without(pool.machines.open, without(pool.machines.nominated, own))


def move_gang(pool: Pool, gang: GangNomination, match: Match, booking: Booking, now: float) -> None:
    pool.nominations.move_gang(gang, [(each, match.rank_by(each)) for each in booking.machines], now)
