"""Keeps a job off the machines that have refused its pods, until it has had time to try the others."""

from collections.abc import Iterable

from kuntur.scheduling.model.allocation import Attempt
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine

AVOID_SECONDS = 300.0
_SHORTEST_AVOIDANCE = 2.0
_LONGEST_AVOIDANCE = 4 * 3600.0


def avoid(job: Job, attempt: Attempt, now: float, *, unbound: bool, timed_out: bool) -> None:
    """Avoid the machines that refused an attempt, which has already been released.

    A refusal by a new machine renews the earlier ones, so a task reaches every machine before it returns to
    the first. After a timeout, the avoidance must also outlast timeouts elsewhere.
    """
    pacing, machines = job.pacing, [attempt.machine]
    if unbound:
        machines = [each for each in (*machines, *attempt.alternatives) if _is_to_blame(job, attempt, each)]
    seconds = min(3 * (now - attempt.booked_at), _LONGEST_AVOIDANCE) if timed_out else 0
    for machine in machines:
        pacing.accepted.pop(machine.name, None)
    if new := [each.name for each in machines if each.name not in pacing.avoided]:
        ends = pacing.avoided | dict.fromkeys(new, now + seconds)
        renewed = ((name, max(until, now + AVOID_SECONDS)) for name, until in ends.items())
        pacing.avoided = _by_expiry(renewed)


def give_way(job: Job, attempt: Attempt, now: float) -> None:
    """Keep a task that was crowded out from going straight back. Its attempt has already been released.

    Usually the pool knows of the pod that took the room, and that is enough. If not, the job avoids the
    machine for as long again as such refusals have lasted, so that the waits double.
    """
    pacing, machine = job.pacing, attempt.machine
    if machine.name in pacing.avoided or not machine.unused.covers(attempt.requests):
        return
    pacing.crowded_since = pacing.crowded_since or {}
    lasted = now - pacing.crowded_since.setdefault(machine.name, now)
    until = now + min(max(lasted, _SHORTEST_AVOIDANCE), AVOID_SECONDS)
    pacing.avoided = _by_expiry([*pacing.avoided.items(), (machine.name, until)])


def _by_expiry(avoided: Iterable[tuple[str, float]]) -> dict[str, float]:
    return dict(sorted(avoided, key=lambda each: each[1]))


def _is_to_blame(job: Job, attempt: Attempt, machine: Machine) -> bool:
    """Return False if another pod may just have been quicker to take the machine's room."""
    was_taken = bool(job.unmodelled) and job.pacing.accepted.get(machine.name, 0) >= attempt.booked_at
    return machine.unused.covers(attempt.requests) and not was_taken


def forgive(job: Job, attempt: Attempt) -> None:
    """Try a machine again when a task that ran there ends. It may have held a device or a volume slot."""
    if job.pacing.avoided and job.unmodelled and attempt.running_since is not None:
        job.pacing.avoided.pop(attempt.machine.name, None)
    if job.pacing.crowded_since and attempt.running_since is not None:
        job.pacing.crowded_since.pop(attempt.machine.name, None)
