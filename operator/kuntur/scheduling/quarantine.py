"""Telling a machine that breaks tasks from a job that is broken.

A failure counts against a machine only when the job shows that it can succeed elsewhere.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from kuntur.api.times import LONGEST_SECONDS
from kuntur.scheduling.job import Job
from kuntur.scheduling.machine import Ban, Machine

if TYPE_CHECKING:
    from kuntur.scheduling.pool import Pool

_MOST_DOUBLINGS = 10


@dataclass(slots=True, eq=False)
class Streak:
    """One namespace's failures in a row on one machine."""

    machine: Machine
    counted: int = 0


def note_failure(pool: Pool, job: Job, machine: Machine, now: float) -> None:
    namespace = job.owner.namespace
    if not pool.policy.quarantine.failures or namespace in machine.shunned_by:
        return
    streak = machine.streaks.setdefault(namespace, Streak(machine))
    job.suspects.setdefault(streak, 0)
    # Its last success speaks for it for as long as no second machine has failed it.
    if len(job.suspects) == 1 and job.succeeded_on not in (None, machine):
        _count(pool, namespace, streak, 1, now)
    else:
        job.suspects[streak] += 1


def note_success(pool: Pool, job: Job, machine: Machine, now: float) -> None:
    job.succeeded_on, namespace = machine, job.owner.namespace
    if not (job.suspects or machine.streaks or machine.bans):
        return
    suspects, job.suspects = job.suspects, {}
    own = machine.streaks.pop(namespace, None)
    if (ban := machine.bans.get(namespace)) and ban.until <= now:
        del machine.bans[namespace]
    # A job that now succeeds where it had been failing has recovered; the machines were not to blame.
    if own not in suspects:
        for streak, failures in suspects.items():
            _count(pool, namespace, streak, failures, now)


def _count(pool: Pool, namespace: str, streak: Streak, failures: int, now: float) -> None:
    machine, terms = streak.machine, pool.policy.quarantine
    streak.counted += failures
    if (
        machine.streaks.get(namespace) is not streak
        or not 0 < terms.failures <= streak.counted
        or not machine.node
    ):
        return
    del machine.streaks[namespace]
    earlier = machine.bans.get(namespace)
    times = earlier.times + 1 if earlier else 1
    seconded = any(ban.until > now for name, ban in machine.bans.items() if name != namespace)
    alone = all(
        job.owner.namespace == namespace or not (job.allocated or job.wants_room) for job in pool.jobs
    )
    until = now + min(terms.duration * 2 ** min(times - 1, _MOST_DOUBLINGS), LONGEST_SECONDS)
    machine.bans[namespace] = Ban(until, times, seconded or alone)
    pool.machines.review_now(machine)
