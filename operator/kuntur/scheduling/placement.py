"""Where a task goes, among the machines that have room for it."""

from collections.abc import Iterable

from kuntur.scheduling.job import Job
from kuntur.scheduling.machine import Machine
from kuntur.scheduling.machineset import MachineSet, set_of, without
from kuntur.scheduling.matchmaking import Match
from kuntur.scheduling.pool import Pool


def usable(pool: Pool, job: Job, among: MachineSet, now: float) -> MachineSet:
    """Of these matching, open machines, those that the job need not stay off for the time being."""
    machines = pool.machines
    if not among or not (job.avoided or machines.lent or machines.shunned_by):
        return among
    shunned = machines.shunned_by.under(job.owner.namespace) | refused_by(pool, job)
    return without(among, shunned | machines.closing_before(now + job.stay))


def refused_by(pool: Pool, job: Job) -> MachineSet:
    known = pool.machines.by_name
    return set_of([known[name].slot for name in job.avoided if name in known]) if job.avoided else 0


def best_machine(pool: Pool, job: Job, match: Match, among: MachineSet) -> Machine | None:
    """The one for the job's next task. One that has failed goes back to that machine last."""
    if not among:
        return None
    failed_on = job.tasks.next_failed_on()
    if failed_on and (shunned := pool.machines.by_name.get(failed_on)):
        return _best(pool, job, match, without(among, 1 << shunned.slot)) or _best(pool, job, match, among)
    return _best(pool, job, match, among)


def _best(pool: Pool, job: Job, match: Match, among: MachineSet) -> Machine | None:
    """By the machine's rank of the job, the job's rank of the machine, safety, and then the tightest fit."""
    risky = pool.machines.preemptible
    for welcoming in _tiers(among, match.tests.machine_rank.best_first()):
        for liked in _tiers(welcoming, match.tests.rank.best_first()):
            for choice in (without(liked, risky), liked & risky) if risky else (liked,):
                if choice and (machine := pool.machines.room.tightest(choice, job.requests)):
                    return machine
    return None


def _tiers(among: MachineSet, tiers: list[MachineSet]) -> Iterable[MachineSet]:
    return (among,) if len(tiers) == 1 else (found for tier in tiers if (found := tier & among))
