"""Reserving and backfilling the plain, slow way: every task of every machine, afresh for each question.

It has no timetables, rankings or memory of the gaps that were offered. It shares the pool's books.
"""

import math

from kuntur.scheduling.cycle.booking import Booking
from kuntur.scheduling.cycle.gang_plan import plan_gang
from kuntur.scheduling.cycle.gang_seats import free_seats, seats_in
from kuntur.scheduling.model.timetable import Forecast
from tests.scheduling import plain


def forecast(pool, machine, job, now, members=1):
    """End the machine's tasks one by one, until so many of the job's tasks fit."""

    def turn(task):
        end = task.expected_end(now)
        return end, -task.weight if end < math.inf else -task.started, task.serial

    occupancy, access = pool.allocations.on(machine), pool.kept_room.access(job, machine)
    requests = job.demand.requests
    tasks, free, ended = sorted(occupancy.attempts, key=turn), machine.free, []

    def fits(room):
        for _ in range(members):
            if not (room.covers(requests) and machine.profile.devices.usable(room, access).covers(requests)):
                return False
            room = room.less(requests)
        return True

    while not fits(free):
        if not tasks:
            return None
        ended.append(tasks.pop(0))
        free = free.plus(ended[-1].requests)
    unknown = [each.started for each in ended if each.expected_end(now) == math.inf]
    known = max((end for each in ended if (end := each.expected_end(now)) < math.inf), default=0.0)
    if not unknown:
        return Forecast(known, len(ended), machine.slot, known)
    return Forecast(
        math.inf, len(ended), machine.slot, known, len(unknown), min(unknown), occupancy.last_runtime
    )


class Forecasts:
    def __init__(self, pool):
        self._pool = pool

    def on(self, machine, job, now, members=1, beside=None):
        assert beside is None  # the members of a Job's gang are all alike
        return forecast(self._pool, machine, job, now, members)

    def best_first(self, among, job, now):
        return iter(
            sorted(filter(None, (self.on(each, job, now) for each in self._pool.machines.among(among))))
        )


def machine_to_reserve(pool, job, match, among, rank, now):
    """The manual's conditions, checked on every machine."""
    nominable = pool.matchmaker.nominable(job, match.machines & pool.machines.open, now)
    could_use = [pool.allocations.on(each) for each in pool.machines.among(nominable)]
    if not any(
        at >= job.standing.waiting_since and not size.covers(job.demand.requests)
        for each in could_use
        for size, at in each.last_starts.items()
    ):
        return None
    claimed = _claimed_before(pool, job, rank, now)
    foreseen = [
        (found, each)
        for each in could_use
        if among >> each.machine.slot & 1 and (found := forecast(pool, each.machine, job, now))
        if _is_in_time(each.machine, job, found.at) and not claimed >> each.machine.slot & 1
    ]
    awaited = pool.nominations.gang_line.waiting.values() if rank is None else ()
    vacant = min(
        (
            found
            for found, each in foreseen
            if not (each.nominations or any(machines >> found.slot & 1 for machines in awaited))
        ),
        default=None,
    )
    choices = [
        found
        for found, each in foreseen
        if rank is not None and each.reservation and each.reservation.rank < rank
    ]
    if vacant and _within_allowance(pool, match, vacant, now):
        choices.append(vacant)
    return pool.machines.by_slot[min(choices).slot] if choices else None


def _claimed_before(pool, job, rank, now):
    """The machines for which smaller tasks with an earlier turn wait. No random pool lasts for a day."""
    claimed, own = 0, job.demand
    for other in pool.jobs:
        demand = other.demand
        if (
            other.wants_room
            and (demand.members, demand.resource) == (1, own.resource)
            and demand.requests != own.requests
            and own.requests.covers(demand.requests)
            and (rank is not None or other.is_express or not job.is_express)
            and not pool.nominations.limits.exceeded(other, now)
            and plain._next_job(pool, [job, other], now) is other
        ):
            match = pool.matchmaker.match(other)
            wanted = match.machines if rank is None else match.ranking_it(rank)
            claimed |= pool.matchmaker.nominable(other, wanted, now)
    return claimed


def _is_in_time(machine, job, at):
    downtime, is_unknown = machine.availability.downtime, not (job.expected_runtime or job.workload.resumable)
    if at == math.inf:
        return True
    if downtime and is_unknown and downtime.starts <= at + 86_400:
        return False
    return at < machine.usable_until and at + job.stay <= machine.usable_until


def _within_allowance(pool, match, found, now):
    reservations = {each.machine: each for each in pool.nominations.all() if each.reason is None}.values()
    allowance = max(1, pool.machines.members.bit_count() // 10)
    if len(reservations) < allowance or not any(
        match.machines >> each.machine.slot & 1 for each in reservations
    ):
        return True
    if sum(not each.distant for each in reservations) >= allowance / 2:
        return False
    return len(reservations) <= 2 * allowance if found.at == math.inf else found.at <= now + 3600


def lend_kept_room(pool, now):
    """Every machine with devices against every waiting job, and against its own reservations."""

    def wants_devices(job, machine):
        waits = job.standing.nominated or (job.wants_room and pool.nominations.limits.allow(job))
        if not (waits and machine.profile.devices.count(job.demand.requests)):
            return False
        match = pool.matchmaker.match(job)
        return not match or match.machines >> machine.slot & 1

    def is_delayed(reservation, machine):
        wait = reservation.ready_at - now
        is_near = wait == math.inf or wait < machine.profile.terms.max_borrow_time
        return is_near and not machine.profile.devices.count(reservation.requests)

    def lends(machine):
        reservations = [each for each in pool.allocations.on(machine).nominations if each.reason is None]
        is_wanted = any(wants_devices(job, machine) for job in pool.jobs)
        return not (is_wanted or any(is_delayed(each, machine) for each in reservations))

    with_devices = (each for each in pool.machines.by_name.values() if each.profile.devices.kinds)
    pool.machines.lend(sum(1 << each.slot for each in with_devices if lends(each)))


def _lent_until(pool, reservation):
    """A gang lends its machines until the latest end that is known among the tasks that it waits for."""
    if not reservation.gang:
        return reservation.ready_at
    ends = pool.nominations.times.of(reservation.gang).values()
    return (all(ends) and max(each.last_known for each in ends)) or math.inf


def backfill(pool, now):
    """Every waiting job against every reserved machine, in every cycle."""
    reservations = [each for each in pool.nominations.all() if each.reason is None]
    reservations.sort(key=lambda each: each.machine.slot)
    gaps = {each.machine: until for each in reservations if (until := _lent_until(pool, each)) < math.inf}

    def places(job):
        match = pool.matchmaker.match(job)
        return [
            machine
            for machine, until in gaps.items()
            if now + (job.workload.max_runtime or math.inf) <= until
            and pool.kept_room.fits(job, machine, machine.free)
            and pool.matchmaker.usable(job, match.machines & 1 << machine.slot, now)
        ]

    def book(job):
        """A gang may use free room as well."""
        if not (machines := places(job)):
            return None
        if job.demand.members == 1:
            return Booking.single(job, machines[0])
        match, rooms = pool.matchmaker.match(job), {each: each.free for each in machines}
        others = pool.matchmaker.usable(job, match.machines & ~sum(1 << each.slot for each in rooms), now)
        seats = seats_in(pool, job, rooms, starts_now=True) + free_seats(pool, job, others)
        return plan_gang(pool, job, match, seats, now)

    while able := [
        job
        for job in pool.jobs
        if job.wants_room and not pool.nominations.limits.exceeded(job, now) and book(job)
    ]:
        book(plain._next_job(pool, able, now)).start(pool, now, backfills=True)
