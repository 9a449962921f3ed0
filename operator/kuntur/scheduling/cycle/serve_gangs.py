"""Starts the gangs that have nominations, and checks that their reserved machines still suit."""

from collections import Counter

from kuntur.scheduling.cycle.booking import Booking
from kuntur.scheduling.cycle.gang_plan import plan_gang
from kuntur.scheduling.cycle.gang_seats import free_seats, seats_now
from kuntur.scheduling.cycle.gang_sets import by_set, has_a_seat, is_matched, plan_sets
from kuntur.scheduling.machines.availability import stays_open_for
from kuntur.scheduling.matchmaking.gang_domains import required_label
from kuntur.scheduling.matchmaking.match_caches import Match
from kuntur.scheduling.matchmaking.seats import Taken, count_seats, empty_seats
from kuntur.scheduling.model.allocation import GangNomination
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.machine_set import MachineSet, set_of, without
from kuntur.scheduling.model.resources import least_of
from kuntur.scheduling.pool.pool import Pool


def start_nominated_gang(pool: Pool, gang: GangNomination, now: float) -> bool:
    """Start the gang if any mix of its own room and free room fits it, and return whether it started.

    A gang that has evicted tasks uses their room if it can. A reservation only chose the machines that would
    be free soonest, so its gang is placed afresh.
    """
    job, leader = gang.job, gang.members[0]
    if not is_matched(pool, job) or pool.allocations.limits.blocking(leader):
        return False
    has_room = (gang.reason is not None or gang.seated == len(gang.members)) and all(
        pool.allocations.on(each).has_room_for_members(gang) for each in gang.machines
    )
    machines: list[Machine] | None
    if has_room and gang.reason and _may_stay(pool, gang, now):
        machines = [each.machine for each in gang.members]
    else:
        machines = _place(pool, gang, now)
    if has_room and not machines and gang.is_mixed and _may_stay(pool, gang, now):
        machines = [each.machine for each in gang.members]  # the sets may fit in no other arrangement
    if machines:
        pool.start_nominated_gang(gang, machines, now)
    elif has_room:
        pool.nominations.drop(leader, now)
    return bool(machines)


def start_gangs_elsewhere(pool: Pool, now: float) -> bool:
    """Try the nominated gangs of which a member fits in the offered room, and return whether one started."""
    started = False
    for gang in list(pool.nominations.gangs):
        if has_a_seat(pool, gang.job, pool.machines.room.offered):
            started |= start_nominated_gang(pool, gang, now)
    return started


def machines_still_suit(pool: Pool, gang: GangNomination, now: float) -> bool:
    """Whether a gang can still expect to start on the machines that it has reserved."""
    return all(_suit_set(pool, gang, *each, now) for each in gang.by_set.items())


def _suit_set(pool: Pool, gang: GangNomination, job: Job, members: Counter[Machine], now: float) -> bool:
    if (match := pool.matchmaker.match(job)) is None:
        return True
    own, forecasts = set_of([each.slot for each in members]), pool.nominations.times.of(gang).values()
    with pool.matchmaker.in_place_of(gang):
        if pool.matchmaker.nominable(job, match.machines & own, now) != own or not all(forecasts):
            return False
    if pool.machines.closing:
        at = max(each.at for each in forecasts if each)
        if not all(stays_open_for(each, job, at) for each in members):
            return False
    when_empty = empty_seats(pool.matchmaker.caches, job, own)
    return _is_in_one_domain(pool, gang) and all(
        count <= count_seats(when_empty, 1 << machine.slot) for machine, count in members.items()
    )


def domain_of(pool: Pool, gang: GangNomination) -> MachineSet:
    """Return the machines on which the required topology lets members join the leader."""
    label, node = required_label(gang.job), gang.members[0].machine.node
    if label is None:
        return pool.machines.members
    return (
        pool.neighbourhood.domains(label).get(node.labels[label], 0) if node and label in node.labels else 0
    )


def _place(pool: Pool, gang: GangNomination, now: float) -> list[Machine] | None:
    """A reservation's own room is looked at only if the free room beside it could seat the other members."""
    job, own_class = gang.job, gang.job.demand.job_class
    with pool.matchmaker.in_place_of(gang):
        usable = by_set(pool, job, lambda each, its: pool.matchmaker.usable_by_gang(each, its, now))
        free = sum(count_seats(free_seats(pool, *each), domain_of(pool, gang)) for each in usable.items())
        may_fit = gang.seated + free >= len(gang.members)
        own, least = {}, least_of([each.demand.requests for each in job.sets])
        if may_fit or gang.reason or pool.machines.with_headroom.under(own_class or ""):
            own = {
                each: pool.allocations.on(each).room_of(gang).plus(each.headroom_for(own_class))
                for each in gang.machines
                if own_class or each.free.covers(least)
            }
        elif not required_label(job):  # with a required topology, another domain may have room
            return None

        def plan(each: Job, match: Match, among: MachineSet, taken: Taken) -> Booking | None:
            return plan_gang(pool, each, match, seats_now(pool, each, among, own, taken), now)

        booking = plan_sets(pool, usable, plan, now)
    return booking.machines if booking else None


def _may_stay(pool: Pool, gang: GangNomination, now: float) -> bool:
    """Since the last check, another task may have left the emptiest domain or taken a claim."""
    usable = (pool.matchmaker.usable_for(each, 1 << each.machine.slot, now) for each in gang.members)
    may_lapse = gang.members[0].neighbours or gang.job.exclusive or gang.is_mixed
    return _is_in_one_domain(pool, gang) and (not may_lapse or all(usable))


def _is_in_one_domain(pool: Pool, gang: GangNomination) -> bool:
    """Whether the machines still obey the required topology. A node's labels can change."""
    return not without(set_of([each.machine.slot for each in gang.members]), domain_of(pool, gang))
