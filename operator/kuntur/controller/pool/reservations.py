"""Saves reservations and waiting times, so that a restart does not starve a large task again."""

import heapq
import math
from collections.abc import Iterable
from itertools import islice

from kuntur import clock
from kuntur.api.accounts import RESERVATIONS
from kuntur.api.fields.base import Model
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.runtime.work_queue import Lane
from kuntur.controller.tracking.saved import Saved
from kuntur.kube.client import Object
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.pool.pool import Pool

_SECONDS_APART = 5.0
_SECONDS_PER_ENTRY = 0.005
"""A large document is saved less often, because etcd keeps every version for minutes."""
_MOST_WAITS = 10_000
_MOST_RESERVATIONS = 1_000
"""With these limits the document fits in a ConfigMap, even if every machine has the longest name."""


class _Reservation(Model):
    job: str
    machine: str
    since: int
    moves: int


class _Document(Model):
    """Jobs are named by their UID, and times are in Unix seconds."""

    version: int
    waiting_since: dict[str, int]
    machines: list[_Reservation]
    """A gang has one entry for each member, and they follow each other."""
    limits: dict[str, int]
    """When each of these Jobs reserved its limits."""


class SavedReservations:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._saved = Saved(runtime, RESERVATIONS, version=1)
        self._loaded: _Document | None = None
        self._last = _document_of(runtime.pool, ())

    async def load(self) -> None:
        self._loaded = await self._saved.load(_Document.model_validate)

    def resume(self) -> None:
        """Restore what was loaded, and start saving. Call this after the running tasks are adopted."""
        if loaded := self._loaded:
            _restore(self._runtime.pool, loaded, clock.now())
            self._last, self._loaded = loaded.model_dump(by_alias=True, exclude={"version"}), None
        self._save_later()

    async def save(self) -> None:
        document = _document_of(self._runtime.pool, self._runtime.census.waiting_again())
        if document != self._last:
            await self._saved.save(document)
            self._last = document

    def _save_later(self) -> None:
        seconds = max(_SECONDS_APART, _SECONDS_PER_ENTRY * sum(map(len, self._last.values())))
        self._runtime.work_queue.submit(Lane("saving reservations"), self, self._keep_saving, seconds)

    async def _keep_saving(self) -> None:
        await self.save()
        self._save_later()


def _document_of(pool: Pool, waiting_again: Iterable[Job]) -> Object:
    # A Job that has never had room waits since its creation, which the next operator can see for itself.
    waits = (
        (math.floor(since), job.workload.uid)
        for job in waiting_again
        if (since := job.standing.waiting_since) is not None
    )
    singles = (each for each in pool.nominations.reservations() if not each.gang)
    members = (each for gang in pool.nominations.reserved_gangs() for each in gang.members)
    reservations = [*sorted(singles, key=lambda each: each.serial), *members]
    limits = list(pool.nominations.limits.by_job.items())
    return {
        "waitingSince": {uid: since for since, uid in heapq.nsmallest(_MOST_WAITS, waits)},
        "machines": [
            {
                "job": each.job.workload.uid,
                "machine": each.machine.name,
                "since": math.floor((each.gang or each).made_at),
                "moves": (each.gang or each).moves,
            }
            for each in reservations[:_MOST_RESERVATIONS]
            if each.job
        ],
        "limits": {job.workload.uid: math.floor(each.made_at) for job, each in limits[:_MOST_RESERVATIONS]},
    }


def restore_reservations(pool: Pool, document: Object, now: float) -> None:
    """Put the saved document's reservations and waiting times into a copy of the pool."""
    _restore(pool, _Document.model_validate(document), now)


def _restore(pool: Pool, saved: _Document, now: float) -> None:
    """The first cycle checks the restored reservations like any others, and drops those that lapsed."""
    jobs = {job.workload.uid: job for job in pool.jobs}

    def waiting(uid: str) -> Job | None:
        job = jobs.get(uid)
        return job if job and job.wants_room else None

    for uid, since in saved.waiting_since.items():
        if job := jobs.get(uid):
            pool.jobs.resume_wait(job, min(since, now))
    entries = iter(saved.machines)
    for each in entries:
        if job := waiting(each.job):
            names = [each.machine, *(member.machine for member in islice(entries, job.demand.members - 1))]
            known = (pool.machines.by_name.get(name) for name in names)
            vacant = [machine for machine in known if machine and machine.node and not machine.is_nominated]
            pool.nominations.restore(job, vacant, min(each.since, now), each.moves, now)
    for uid, since in saved.limits.items():
        job = waiting(uid)
        if job and job.demand.charges and pool.nominations.limits.may_hold(job.demand.charges):
            pool.nominations.limits.make(job, now, min(since, now))
