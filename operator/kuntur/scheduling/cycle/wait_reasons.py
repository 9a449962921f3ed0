"""Works out why a job's tasks wait.

No message includes a count of machines or of other jobs' tasks. Such a count would change whenever the pool
does, and would have to be written to every waiting Job. The exception is the number of a gang's members that
fit, which is updated once a minute at most.
"""

import math

from kuntur.api.notations.times import format_time
from kuntur.scheduling.cycle.gang_fit import Shortfalls
from kuntur.scheduling.cycle.new_nodes import wait_for_node
from kuntur.scheduling.matchmaking.filter import Remedy
from kuntur.scheduling.matchmaking.match_caches import Match
from kuntur.scheduling.model.allocation import GangNomination
from kuntur.scheduling.model.job import Enlistment, Job
from kuntur.scheduling.model.reasons import FOR_ROOM, HEADROOM, UNCHECKED, Wait
from kuntur.scheduling.pool.pool import Pool

_SECONDS_PER_JOB = 0.0005
_JOBS_A_CYCLE = 500
_KEPT_OUT_BY_OTHERS = (FOR_ROOM.reason, "WaitingForRetirement", "Reserved")


def explain_waits(pool: Pool, now: float) -> None:
    touched, pool.changes.jobs = pool.changes.jobs, {}
    shortfalls = Shortfalls(pool, now)
    for job in touched | _affected_jobs(pool, touched, now):
        if job.standing.nominated:
            wait: Wait | None = _nominated(pool, job)
        elif job.standing.sort_key is None:
            wait = _own_wait(job) if job.in_gang is None else _gang_wait(job, job.in_gang)
        else:
            match = pool.matchmaker.match(job)
            wait = pool.matchmaker.amend(_why_no_room(pool, job, match, now), job) if match else job.wait
            if match and wait and wait.reason == HEADROOM:
                pool.headroom.make_way(job, match.machines)
            elif job.demand.members > 1 and match and wait and wait.reason == FOR_ROOM.reason:
                wait = shortfalls.wait(job, match, wait)
        if job in touched or wait != job.wait:
            pool.explain(job, wait)
            for other in pool.open_gangs.of[job].lineup.jobs if job.in_gang else ():
                if other.in_gang and other.in_gang.lead is job and other.tasks.idle:
                    pool.explain(other, job.explanation)


def waits_for_room(job: Job) -> bool:
    """Whether the job waits only because other tasks hold the room that it needs."""
    return job.hold is None and job.wait is not None and job.wait.reason in _KEPT_OUT_BY_OTHERS


def next_explanation(pool: Pool) -> float:
    """Return when the wait reasons of all jobs are next due for an update.

    A change to a machine may change any job's reason, but a pass over all jobs after each change costs too
    much. The delay grows with the number of jobs.
    """
    if pool.passes.unexplained:
        return pool.passes.explained[1]
    return min(_next_pass(pool), pool.jobs.demands.gangs.next_count)


def _next_pass(pool: Pool) -> float:
    version, at = pool.passes.explained
    is_outdated = version != pool.changes.version and pool.jobs
    return at + len(pool.jobs) * _SECONDS_PER_JOB if is_outdated else math.inf


def _affected_jobs(pool: Pool, touched: dict[Job, None], now: float) -> dict[Job, None]:
    """Jobs that did not change themselves, but may now wait for another reason."""
    affected: dict[Job, None] = {}
    for limit in pool.submitters.limits_that_matter():
        affected |= pool.jobs.demands.under(limit)
    passes = pool.passes
    gangs = () if passes.unexplained else pool.jobs.demands.gangs.due_for_count(now)
    if not passes.unexplained and _next_pass(pool) <= now:
        passes.explained = pool.changes.version, now
        passes.unexplained = [job for job in reversed(pool.jobs) if job not in touched]
    elif gangs:
        passes.unexplained = list(gangs)
    if not passes.unexplained:
        return affected
    some, passes.unexplained[-_JOBS_A_CYCLE:] = passes.unexplained[-_JOBS_A_CYCLE:], []
    return affected | {job: None for job in reversed(some) if job in pool.jobs}


def _nominated(pool: Pool, job: Job) -> Wait:
    nomination = pool.nominations.first_of(job)
    assert nomination is not None
    if isinstance(nomination, GangNomination):
        return _gang_nominated(pool, nomination)
    machine, ready_at = nomination.machine.name, nomination.ready_at
    if nomination.reason is not None:
        by = f" by {format_time(ready_at)}" if ready_at < math.inf else ""
        if nomination in pool.nominations.held_up and (limit := pool.allocations.limits.blocking(nomination)):
            return Wait(
                "WaitingForRetirement", f"tasks under {limit} are retiring; expects to start on {machine}{by}"
            )
        return Wait("WaitingForRetirement", f"tasks on {machine} are retiring; expects to start there{by}")
    if nomination in pool.nominations.held_up and (limit := pool.allocations.limits.blocking(nomination)):
        return Wait("Reserved", f"{machine} is reserved for it; waits for tasks under {limit} to end")
    return Wait("Reserved", f"{machine} is reserved for it; expects to start there {_when(ready_at)}")


def _gang_nominated(pool: Pool, gang: GangNomination) -> Wait:
    size, ready_at = len(gang.members), gang.ready_at
    limit = pool.allocations.limits.blocking(gang.members[0])
    if gang.reason is not None:
        by = f"; expects to start by {format_time(ready_at)}" if ready_at < math.inf else ""
        tasks = f"tasks under {limit}" if limit else "tasks"
        return Wait("WaitingForRetirement", f"{tasks} are retiring for its gang of {size}{by}")
    reserved = f"room is reserved for all {size} members"
    if limit and ready_at == math.inf:
        return Wait("Reserved", f"{reserved}; waits for tasks under {limit} to end")
    when = f"at {format_time(ready_at)}" if ready_at < math.inf else "when the tasks in that room end"
    return Wait("Reserved", f"{reserved}, and is free for {gang.seated}; expects to start {when}")


def _when(ready_at: float) -> str:
    return f"at {format_time(ready_at)}" if ready_at < math.inf else "when its tasks end"


def _from(time: float) -> str:
    return format_time(math.ceil(time))


def _gang_wait(job: Job, part: Enlistment) -> Wait | None:
    """Like `_own_wait` for an open job that is in a gang."""
    if job.tasks.idle <= 0:
        return None
    if part.lead:
        return part.lead.explanation
    if part.blocker and (cause := part.blocker.hold or _own_wait(part.blocker)):
        return cause._replace(message=f"a member of its gang cannot start: {cause.message}")
    # With no members, the gang has just started, and the task is considered in the next cycle.
    return part.wait or (FOR_ROOM if part.members == 0 else _own_wait(job))


def _own_wait(job: Job) -> Wait | None:
    """Why a job that is not held asks for no room."""
    if job.submitter is None or job.given_up or job.hold:
        return None
    if job.demand.needs is None or not job.is_vetted:
        return UNCHECKED
    if job.tasks.idle <= 0:
        return None
    if job.tasks.ready <= 0 < job.tasks.startable:  # the next cycle turns to the tasks of another size
        return FOR_ROOM
    if job.pacing.awaited:
        return job.pacing.awaited
    if job.pacing.begins_at is not None:
        return Wait("NotBefore", f"spec.notBefore lets no task start before {_from(job.pacing.begins_at)}")
    if (delays := job.tasks.delays) and (job.tasks.ready <= 0 or job.tasks.places < job.demand.members):
        first = _from(min(delays.values()))
        return Wait("RetryDelay", f"failed tasks wait for spec.retryDelay; the next may run again at {first}")
    if job.tasks.gate and job.tasks.ready <= 0:
        return job.tasks.gate.wait if job.tasks.idle > job.tasks.skipped else None
    if job.pacing.stall:
        return job.pacing.stall
    if len(job.tasks.live) + job.demand.members > job.workload.max_running:
        return Wait("MaxRunning", f"spec.maxRunning allows {job.workload.max_running} at once")
    cause = f"; the last refusal: {job.pacing.last_refusal}" if job.pacing.avoided else ""
    return Wait("BackOff", f"attempts came back to the queue at once, so the job pauses{cause}")


def _why_no_room(pool: Pool, job: Job, match: Match, now: float) -> Wait:
    """Explain why a queued job does not start.

    A permanent cause comes first, then an exceeded limit, and then a temporary cause.
    """
    for each in job.sets if pool.node_groups.supplies else ():
        if (own := pool.matchmaker.match(each)) and (wait := wait_for_node(pool, each, own, now)):
            return wait
    if not match.machines:
        return Wait("NoMatchingMachine", pool.matchmaker.mismatch(job, now))
    limit = pool.nominations.limits.exceeded(job, now)
    last = pool.matchmaker.last_to_refuse(job, match.machines, now)
    if last and not (limit and last[0].remedy is Remedy.WAITING):
        return last[0].wait(job, last[1], pool.matchmaker.caches)
    if limit and (reservation := pool.nominations.limits.by_job.get(job)):
        message = f"its part of {limit} is reserved for it; expects to have it {_when(reservation.ready_at)}"
        return limit.wait._replace(message=message)
    return limit.wait_of(job.demand.members) if limit else without_quota(pool, job) or FOR_ROOM


def without_quota(pool: Pool, job: Job) -> Wait | None:
    """Return the reason of a job that has no share, and so may wait for ever."""
    assert job.submitter is not None
    if job.is_express:
        return None
    cause = pool.submitters.groups.surplus_only(job.submitter.group, job.demand.resource)
    return (
        Wait(FOR_ROOM.reason, f"{cause}; tasks start only in room that no other group wants")
        if cause
        else None
    )
