"""Why a job's tasks wait.

No message has a count of machines or of others' tasks: it would change, and be written to every waiting
Job, each time that the pool does.
"""

from kuntur.scheduling.job import Job, Wait
from kuntur.scheduling.machineset import without
from kuntur.scheduling.matchmaking import Match
from kuntur.scheduling.pool import Pool
from kuntur.scheduling.resources import WEIGHT_UNIT
from kuntur.scheduling.sharing import avoided_by

_FOR_ROOM = Wait(
    "WaitingForRoom", "the machines that match are busy; tasks start by fair share as room frees"
)
UNCHECKED = Wait("Checking", "the pod template is being checked")
_OFFLINE = Wait("MachinesOffline", "every machine that matches is cordoned, not ready or has invalid terms")


def own_wait(job: Job) -> Wait | None:
    """Why a job that is not held asks for no room."""
    if job.submitter is None or job.given_up or job.hold:
        return None
    if job.needs is None:
        return UNCHECKED
    if job.tasks.idle <= 0:
        return None
    if len(job.tasks.live) >= job.spec.max_running:
        return Wait("MaxRunning", f"spec.maxRunning allows {job.spec.max_running} at once")
    cause = f"; the last refusal: {job.last_refusal}" if job.avoided else ""
    return Wait("BackOff", f"attempts came back to the queue at once, so the job pauses{cause}")


def wait_for_room(pool: Pool, job: Job, match: Match) -> Wait:
    """Why a job that asks for room got none."""
    assert job.submitter is not None
    if not match.machines:
        return Wait("NoMatchingMachine", _mismatch(pool, job, match))
    if ceiling := job.submitter.ceiling_against(job.weight):
        return Wait("Ceiling", f"{ceiling.name} is at its ceiling of {ceiling.limit / WEIGHT_UNIT:g}")
    usable = match.machines & pool.machines.open
    if not usable:
        return _OFFLINE
    if not without(usable, avoided_by(pool, job)):
        return Wait("MachinesRefused", f"every machine that matches refused a pod lately: {job.last_refusal}")
    return _FOR_ROOM


def _mismatch(pool: Pool, job: Job, match: Match) -> str:
    left, causes = pool.machines.members, []
    if not left:
        return "the pool has no machines"
    for words, passing in pool.matchmaker.hurdles(job, match):
        if without(left, passing):
            causes.append(words())
        left &= passing
    *some, rest = causes
    listed = [*(f"some are {cause}" for cause in some), f"{'the rest' if some else 'all'} are {rest}"]
    return f"no machine matches: {'; '.join(listed)}"
