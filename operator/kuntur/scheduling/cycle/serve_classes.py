"""The rounds for job classes that go before fair share: those with headroom, and the express ones."""

from functools import partial

from kuntur.scheduling.cycle.allocate import hand_out, share_room_among
from kuntur.scheduling.cycle.booking import Booking
from kuntur.scheduling.cycle.fair_order import Round, line_up
from kuntur.scheduling.cycle.start_gangs import GangStarter
from kuntur.scheduling.matchmaking.match_caches import Match
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.machine_set import MachineSet, without
from kuntur.scheduling.model.resources import Resources
from kuntur.scheduling.pool.pool import Pool


def serve_classes(pool: Pool, now: float) -> None:
    """Start tasks in their class's headroom, and then give the express classes the free room."""
    if not pool.jobs.demands.privileged:
        return
    if jobs := [job for job in pool.jobs.demands.privileged if _headroom_for(pool, job)]:
        for job in jobs:
            if job.demand.members == 1:
                _start_nominated(pool, job, now)
        _InHeadroom(pool, now).run(jobs)
        pool.headroom.review(now)
    line_up(pool, now)
    if pool.machines.room.offered and (express := pool.jobs.demands.express()):
        hand_out(pool, now, partial(share_room_among, express))
        pool.headroom.review(now)
        line_up(pool, now)


class _InHeadroom(Round):
    starts_tasks = True

    def serve(self, job: Job, match: Match) -> bool:
        pool, now = self.pool, self.now
        if job.demand.members > 1:
            return self._start_gang(job, match)
        machine = _best(
            pool, job, pool.matchmaker.usable(job, match.machines & _headroom_for(pool, job), now)
        )
        if machine:
            Booking.single(job, machine).start(pool, now)
            pool.headroom.review(now)
        return machine is not None

    def _start_gang(self, job: Job, match: Match) -> bool:
        """The members that the headroom cannot take may use the free room that no waiting task wanted."""
        pool = self.pool
        among = without(match.machines, without(pool.machines.room.offered, _headroom_for(pool, job)))
        if started := GangStarter(pool, self.now).start(job, match, among):
            pool.headroom.review(self.now)
        return started


def _start_nominated(pool: Pool, job: Job, now: float) -> None:
    """A task that has reserved a machine need not wait for it once the headroom can take the task."""
    for nomination in list(pool.nominations.of(job)):
        if (match := pool.matchmaker.match(job)) and not pool.allocations.limits.blocking(nomination):
            among = pool.matchmaker.usable_for(nomination, match.machines & _headroom_for(pool, job), now)
            if machine := _best(pool, job, among):
                pool.start_nominated(nomination, machine, now)
                pool.headroom.review(now)


def _headroom_for(pool: Pool, job: Job) -> MachineSet:
    return pool.machines.with_headroom.under(job.demand.job_class or "")


def _best(pool: Pool, job: Job, among: MachineSet) -> Machine | None:
    """Choose the machine with the least headroom that takes a task, and spare the devices if possible."""

    def size(machine: Machine) -> tuple[int, Resources]:
        kept = machine.headroom_for(job.demand.job_class)
        return len(kept.extended), kept

    return min(pool.machines.among(pool.kept_room.in_headroom(job, among)), key=size, default=None)
