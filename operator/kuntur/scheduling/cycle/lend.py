"""Decides on which machines short tasks may borrow the room that is kept for free devices."""

import math

from kuntur.scheduling.model.allocation import Nomination
from kuntur.scheduling.model.devices import Access
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine_set import set_of, without
from kuntur.scheduling.pool.pool import Pool


def lend_kept_room(pool: Pool, now: float) -> None:
    """Lend the kept room of each machine whose devices no waiting task wants.

    If lending went on while such a task waits, one borrower after another could keep the devices idle. In the
    same way they could starve a task or gang that has reserved the machine, and waits for the kept room too.
    """
    waiting, devices = pool.passes.wanting_devices, pool.machines.devices
    for job in pool.changes.jobs:
        if job.demand.requests.extended and _waits(pool, job):
            waiting[job] = None
        elif waiting:
            waiting.pop(job, None)
    if not (devices.machines or devices.lending):
        return
    lending, gone = devices.machines, []
    for job in waiting:
        if not lending:
            break
        if not _waits(pool, job):
            gone.append(job)
        elif job.standing.nominated or pool.nominations.limits.allow(job):
            match = pool.matchmaker.match(job)
            wanted = match.machines if match else lending
            lending = without(lending, without(wanted, devices.unused_by(job.demand.requests)))
    for job in gone:
        del waiting[job]
    if reserved := lending & pool.machines.reserved:
        reservations = (pool.allocations.on(each).nominations[0] for each in pool.machines.among(reserved))
        awaited = [each.machine.slot for each in reservations if _may_be_delayed(each, now)]
        lending = without(lending, set_of(awaited))
    pool.machines.lend(lending)


def _may_be_delayed(reservation: Nomination, now: float) -> bool:
    """Whether the reserving task needs the kept room to be free, and a new borrower might stay too long."""
    returned_by = now + reservation.machine.profile.terms.max_borrow_time
    return reservation.access is not Access.ALL and not returned_by <= reservation.ready_at < math.inf


def _waits(pool: Pool, job: Job) -> bool:
    return job in pool.jobs and (job.wants_room or bool(job.standing.nominated))
