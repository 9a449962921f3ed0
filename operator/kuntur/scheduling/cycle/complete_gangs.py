"""Starts the members that a running open gang lacks, such as the replacement of one that has failed."""

from kuntur.scheduling.cycle.gang_sets import offer_to_leads
from kuntur.scheduling.cycle.placement import best_machine
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.pool.open_gangs import OpenGang
from kuntur.scheduling.pool.pool import Pool


def complete_gangs(pool: Pool, now: float) -> None:
    """Take in the changes to open gangs, and serve those that run without all their members.

    Such a gang has had its turn, and holds room that it cannot use yet. So it goes before all waiting work,
    and even before reservations, which could otherwise wait for its end while it waits for their room.
    """
    gangs = pool.open_gangs
    if not gangs.of:
        return
    gangs.review(now)
    for gang in gangs.short:
        launch, largest_first = gang.launch, sorted(gang.lineup.jobs, key=lambda each: -each.demand.weight)
        assert launch is not None
        lacking = launch.lacking
        for job in largest_first:
            while lacking and job.is_ready and (machine := _machine_for(pool, job, now)):
                lacking -= 1
                if job.vacancies > 0:
                    pool.start(job, machine, now)
                else:
                    pool.start_nominated(pool.nominations.of(job)[0], machine, now)
        if launch.lacking and (waiting := next((each for each in largest_first if each.tasks.idle), None)):
            _give_up_in_time(pool, gang, waiting, now)
        else:
            gang.end_shortage()
    offer_to_leads(pool)


def _machine_for(pool: Pool, job: Job, now: float) -> Machine | None:
    limits, machines = pool.allocations.limits, pool.machines
    if any(limits.excess(limit) + limit.leaving + amount > 0 for limit, amount in job.demand.charges):
        return None
    if (match := pool.matchmaker.match(job)) is None:
        return None
    usable = pool.matchmaker.usable(job, match.machines, now)
    if machine := best_machine(pool, job, match, usable):
        return machine
    if sheltering := pool.kept_room.in_headroom(job, usable):
        return next(iter(machines.among(sheltering)))
    reserved = machines.among(usable & machines.reserved)
    return next((each for each in reserved if pool.kept_room.fits(job, each, each.free)), None)


def _give_up_in_time(pool: Pool, gang: OpenGang, waiting: Job, now: float) -> None:
    """Stop a gang whose missing member finds no room, because two such gangs could block each other."""
    assert gang.launch is not None
    due = gang.note_shortage(now) + pool.policy.start_timeout_for(gang.lineup.terms)
    if not gang.lineup.is_recreated:
        return
    if now < due:
        pool.jobs.wake_ups.set_at_latest(waiting, due)
    else:
        pool.launches.doom(gang.launch)
        pool.close_launches(now)
        pool.changes.deferred[waiting] = None
