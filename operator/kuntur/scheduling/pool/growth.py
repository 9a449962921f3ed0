"""How much memory a task gets after it was killed for using too much."""

from collections.abc import Callable

from kuntur.api.pods.growth import KILLED, OOM_KILLED, format_memory, requested_memory
from kuntur.scheduling.model.allocation import Attempt
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.pool.outcomes import Ending


def was_killed_for_memory(attempt: Attempt, ending: Ending) -> bool:
    """A container runtime can miss the kernel's report, so any SIGKILL under a memory limit counts."""
    if ending.told_to_stop or ending.exit_code == 0:
        return False
    is_limited = "limits.memory" in dict(attempt.footprint.amounts)
    was_killed = (ending.exit_code, ending.reason) == (KILLED, "Error")
    return ending.reason == OOM_KILLED or ending.short_of_memory or (was_killed and is_limited)


def grow(job: Job, index: int, ending: Ending, obstacle: Callable[[Job, int], str | None]) -> int | Ending:
    """Return the task's next request, or else its ending with the cause that keeps it from growing.

    `obstacle` says why a task of the job could never start with a request.
    """
    terms = job.workload.grow_memory
    assert terms is not None
    had = max(min(job.tasks.tries(index).memory, terms.most), requested_memory(job.workload.pod.written))
    memory = terms.after(had)
    if memory <= had:
        cause = f"it had {format_memory(had)}, and spec.growMemory.max is {terms.max}"
    elif found := obstacle(job, memory):
        cause = f"it would need {format_memory(memory)}, but {found}"
    else:
        return memory
    note = f"The task's memory cannot grow: {cause}."
    return ending._replace(log_tail=f"{ending.log_tail.rstrip()}\n{note}".lstrip())
