"""The unfinished jobs, in groups that are alike in everything that the periodic reports read."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from itertools import repeat

from kuntur.scheduling.model.job import Job
from kuntur.scheduling.pool.pool import Pool

Cohorts = Iterable[tuple[Job, int]]
"""Jobs, each with the number of jobs that it stands for."""


def one_by_one(pool: Pool) -> Cohorts:
    return list(zip(pool.jobs, repeat(1)))


@dataclass(slots=True)
class _Cohort:
    likeness: Hashable
    jobs: dict[Job, None] = field(default_factory=dict)


class Census:
    """Looks only at the jobs that have changed, so that a report on thousands of equal jobs costs little."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._cohorts: dict[Hashable, _Cohort] = {}
        self._cohort_of: dict[Job, _Cohort] = {}
        self._waiting_again: dict[Job, None] = {}
        self._changed = dict.fromkeys(pool.jobs)

    def note(self, changed: Iterable[Job]) -> None:
        """Take in the `changed` jobs of a cycle's decisions. Call this after every cycle."""
        self._changed.update(dict.fromkeys(changed))

    def cohorts(self) -> Cohorts:
        """Return the cohorts, older jobs first. Under a limit, a report gives the room to the first."""
        self._catch_up()
        found = ((next(iter(each.jobs)), len(each.jobs)) for each in self._cohorts.values())
        return sorted(found, key=lambda each: each[0].standing.serial)

    def waiting_again(self) -> Iterable[Job]:
        """Return the jobs whose wait for room did not begin with their creation."""
        self._catch_up()
        return self._waiting_again

    def _catch_up(self) -> None:
        changed, self._changed = self._changed, {}
        for job in changed | self._pool.changes.jobs:
            self._waiting_again.pop(job, None)
            if cohort := self._cohort_of.pop(job, None):
                del cohort.jobs[job]
                if not cohort.jobs:
                    del self._cohorts[cohort.likeness]
            if job in self._pool.jobs:
                if (cohort := self._cohorts.get(likeness := _likeness(job))) is None:
                    cohort = self._cohorts[likeness] = _Cohort(likeness)
                cohort.jobs[job], self._cohort_of[job] = None, cohort
                if job.standing.waiting_since is not None and job.standing.served != (job.created, 0):
                    self._waiting_again[job] = None


def _likeness(job: Job) -> Hashable:
    demand, hold = job.demand, job.hold
    return (
        job.submitter,
        job.tasks.idle,
        job.vacancies if job.wants_room else 0,
        hold and hold.reason,
        job.wait and job.wait.reason,
        job.standing.size,
        demand.requests,
        demand.charges,
        demand.resource,
        demand.job_class,
        max(demand.factors.values(), default=1),
    )
