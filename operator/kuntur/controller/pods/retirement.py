"""The annotations that announce a task's retirement on its pod, for people and for a restarted operator."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Protocol

from kuntur.api import names
from kuntur.api.notations.times import format_time
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.tracking.pod_state import NOTICE_KEYS, PodState
from kuntur.scheduling.model.allocation import Attempt, Notice, StopReason
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.pool.pool import Pool

_PREEMPTIONS = StopReason.RANK, StopReason.FAIR_SHARE


class TrackedPod(Protocol):
    """The pod of a task, or another controller's."""

    attempt: Attempt | None
    state: PodState | None


def annotations_for(notice: Notice | None) -> dict[str, str]:
    if notice is None:
        return {}
    until = {names.RETIRES_AT_ANNOTATION: format_time(notice.until)}
    if notice.job is None:
        return {**until, names.RETIRING_FOR_ANNOTATION: "the machine's preempt expression"}
    annotations = {**until, names.RETIRING_FOR_ANNOTATION: str(notice.job.owner)}
    if notice.nomination:
        annotations[names.NOMINATION_ANNOTATION] = f"{notice.job.uid}/{notice.nomination}"
    return annotations


def describe_notice(notice: Notice) -> str:
    """Return words that follow the name of the task."""
    annotations = annotations_for(notice)
    until, cause = annotations[names.RETIRES_AT_ANNOTATION], annotations[names.RETIRING_FOR_ANNOTATION]
    return f"may run until {until}, and then gives way to {cause}"


async def post_notice(runtime: Runtime, url: str, attempt: Attempt, state: PodState) -> PodState:
    """Bring the pod's retirement annotations up to date, and return the pod's new state.

    Nothing is changed before the first cycle, because an earlier operator's annotations may still be true.
    """
    wanted = annotations_for(attempt.notice)
    if wanted == state.notice or state.told_to_stop or not runtime.loaded.is_set():
        return state
    metadata = {"resourceVersion": state.version, "annotations": dict.fromkeys(NOTICE_KEYS) | wanted}
    pod = await runtime.client.patch(url, {"metadata": metadata})
    return replace(state, version=pod["metadata"]["resourceVersion"], notice=wanted)


def restore_nominations(pool: Pool, found: Iterable[tuple[TrackedPod, Attempt]], now: float) -> None:
    """Recreate the nominations for which an earlier operator had already begun to evict victims.

    The freed room then still goes to the preemptor. Retirements that had not yet ended need no restoring:
    they count from each task's start, so the first cycle finds them again.
    """
    jobs = {job.uid: job for job in pool.jobs}
    victims: dict[tuple[str, Machine | None], list[Attempt]] = {}
    first: dict[tuple[str, Machine | None], tuple[Job, Machine, StopReason]] = {}
    for task, attempt in found:
        state = task.state
        if not (state and state.stop_reason and state.stop_reason in _PREEMPTIONS):
            continue
        nomination = state.notice.get(names.NOMINATION_ANNOTATION, "")
        job = jobs.get(nomination.partition("/")[0])
        machine = pool.machines.by_name.get(attempt.machine.name)
        if job and machine and job.demand.needs:
            # The victims of a gang name one nomination, on whichever machines they are.
            key = nomination, machine if job.demand.members == 1 else None
            victims.setdefault(key, []).extend([attempt] if task.attempt is attempt else [])
            first.setdefault(key, (job, machine, state.stop_reason))
    for key, left in victims.items():
        pool.nominations.restore_eviction(*first[key], left, now)
