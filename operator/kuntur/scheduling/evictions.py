"""Which attempts must stop, and why."""

from typing import NamedTuple

from kuntur.classad import Context
from kuntur.scheduling import availability
from kuntur.scheduling.ads import job_ad, live_ad, next_minute, running_ad
from kuntur.scheduling.job import Attempt, StopReason
from kuntur.scheduling.machine import Machine
from kuntur.scheduling.pool import Pool


class Review(NamedTuple):
    stops: list[Attempt]
    changed: list[Machine]


def review(pool: Pool, now: float) -> Review:
    """Bring the machines that are due up to date, and tell the attempts that have to stop."""
    stops: list[Attempt] = []
    changed: list[Machine] = []

    def stop(attempt: Attempt, reason: StopReason | None) -> None:
        # A lost node would never finish an attempt that was told to stop for another reason.
        if reason and (attempt.stopping is None or attempt.stopping is not reason is StopReason.NODE_LOST):
            attempt.stopping = reason
            stops.append(attempt)
            if reason is StopReason.WINDOW:
                _learn_runtime(pool, attempt, now)

    for machine in pool.machines.due_for_review(now):
        was_retiring, machine.retiring = machine.retiring, False
        differs = pool.machines.review(machine, now)
        for attempt in machine.attempts:
            stop(attempt, _against_terms(pool, attempt, now) or _preempted(pool, attempt, now))
        if differs or machine.retiring != was_retiring:
            changed.append(machine)
    for attempt in pool.overruns.pop_due(now):
        stop(attempt, StopReason.MAX_RUNTIME)
    for job in pool.halted:
        reason = StopReason.JOB_FAILED if job.given_up else StopReason.SUSPEND if job.spec.suspend else None
        for attempt in job.tasks.live.values():
            stop(attempt, reason)
    pool.halted.clear()
    return Review(stops, changed)


def _against_terms(pool: Pool, attempt: Attempt, now: float) -> StopReason | None:
    """The causes that do not wait for a retirement."""
    machine = attempt.machine
    if now >= availability.lost_at(machine, pool.policy.lost_after):
        return StopReason.NODE_LOST
    if machine.denied and machine.bars(attempt.owner.carries(pool.policy)):
        return StopReason.DATA_CLASS
    if availability.outside_window(machine, now):
        return StopReason.WINDOW
    if availability.owner_present(machine, now):
        return StopReason.OWNER
    return StopReason.DRAIN if availability.past_drain_deadline(machine, now) else None


def _preempted(pool: Pool, attempt: Attempt, now: float) -> StopReason | None:
    """`preempt` is asked again when the retirement ends, so nothing about it needs to be remembered."""
    machine, job, submitter = attempt.machine, attempt.job, attempt.submitter
    if machine.preempt is None or attempt.stopping or submitter is None:
        return None
    started = attempt.booked_at if attempt.running_since is None else attempt.running_since
    pool.accountant.settle(submitter.account, now)
    own = {**live_ad(machine, machine.report, now), **running_ad(started, now), **submitter.ad()}
    pool.machines.reviews.set_at_latest(machine, next_minute(now))
    if not machine.preempt.holds(own, job_ad(job) if job else {}, Context(now)):
        return None
    retired_at = started + attempt.retirement_time
    if now >= retired_at:
        return StopReason.PREEMPT
    machine.retiring = True
    pool.machines.reviews.set_at_latest(machine, retired_at)
    return None


def _learn_runtime(pool: Pool, attempt: Attempt, now: float) -> None:
    """Estimates are often absent or wrong. A task that a window cut short needs more than it had."""
    job = attempt.job
    if job and attempt.running_since is not None and not job.spec.resumable:
        job.learned_runtime = max(job.learned_runtime, round(now - attempt.booked_at))
        pool.touch(job)
