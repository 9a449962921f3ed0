"""The tasks of one Job, each with its item, state, machine and time."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from kuntur.api.fields.items import Item, config_map_lines, describe_item, parse_item, parse_line
from kuntur.api.job import LONGEST_CANCEL, JobSpec, JobStatus
from kuntur.api.names import JOB_LABEL
from kuntur.api.notations.indexes import IndexSet
from kuntur.api.statuses import read_job_status
from kuntur.client.cluster.access import Cluster, tidy
from kuntur.client.cluster.naming import find_job, title
from kuntur.client.history import asking
from kuntur.client.queue.gangs import describe_failure, gang_of, peers_failure
from kuntur.controller.tracking.pod_state import TERMINAL_PHASES, read_identity, read_state
from kuntur.errors import UserError, blaming
from kuntur.history.rows import AttemptRow
from kuntur.history.selection import ALL_TIME, Filter
from kuntur.kube.client import ApiError, Object, path
from kuntur.remarks import tell
from kuntur.scheduling.model.allocation import StopReason
from kuntur.translation.jobs import read_spec

State = Literal[
    "Idle", "Held", "Starting", "Running", "Stopping", "Ended", "Succeeded", "Failed", "Cancelled", "NotRun"
]
_HISTORY_SECONDS = 10
_MOST_ROWS = 100_000


@dataclass(frozen=True, slots=True)
class Attempt:
    """What is still known of a task's latest attempt."""

    number: int
    machine: str
    """It is empty if nothing is left that names the machine."""
    seconds: int | None = None
    """How long it ran, or has run so far."""
    exit_code: int | None = None
    reason: str | None = None
    """Why it failed or was stopped."""
    live: State | None = None
    """The state of an attempt whose end is not counted yet."""


@dataclass(frozen=True, slots=True)
class Task:
    index: int
    item: Item
    state: State
    attempt: Attempt | None
    gang: range | None = None
    """The indexes of the members of the task's gang, if the Job has gangs."""

    @property
    def rank(self) -> int | None:
        """The task's place in its gang, counted from 0."""
        return self.index - self.gang.start if self.gang else None


@dataclass(frozen=True)
class _Array:
    """A stored Job, parsed."""

    body: Object
    spec: JobSpec
    status: JobStatus
    selected: IndexSet


async def list_tasks(cluster: Cluster, name: str) -> Iterator[Task]:
    """The Job's tasks by index. They are made one at a time, as there may be a million."""
    summary = await find_job(cluster, name)
    # The pods are read first, so that a task that ends meanwhile is in the status.
    attempts = await _in_pods(cluster, summary)
    job = await _read(cluster, summary)
    if job.status.succeeded + job.status.failed > sum(each.live is None for each in attempts.values()):
        for row in await _in_history(cluster, summary):
            if row.task_index not in attempts or attempts[row.task_index].number < row.attempt:
                ran = None if row.started_at is None else row.ended_at - row.started_at
                attempts[row.task_index] = Attempt(row.attempt, row.machine, ran, row.exit_code, row.reason)
    for each in job.status.failures or ():
        if each.index not in attempts or attempts[each.index].number < each.attempt:
            attempts[each.index] = Attempt(each.attempt, each.machine, None, each.exit_code, each.reason)
    return _tasks(job, attempts, await _items(cluster, job))


async def item_text(cluster: Cluster, job: Object, index: int) -> str:
    """A task's item on one line, or nothing if it has none."""
    try:
        return describe_item((await _items(cluster, _parsed(job)))(index))
    except UserError:
        return ""


def final_failures(job: Object) -> list[str]:
    """A line for each task among the Job's recent failures that has no retry left.

    It ends with the last line of the log, which is the only sign of why a program could not start. A gang
    gets one line, about the member that failed first in its last launch.
    """
    status = job.get("status", {})
    failed = IndexSet.parse(status.get("failedIndexes", "")).without(
        IndexSet.parse(status.get("cancelledIndexes", ""))
    )
    recent = (each for each in status.get("failures", ()) if each["index"] in failed)
    latest = {gang_of(status, each["index"]).start: each for each in recent}
    return [
        describe_failure(status, each)
        + (f": {last}" if (last := each.get("logTail", "").rstrip().rpartition("\n")[2][-200:]) else "")
        for _, each in sorted(latest.items())
    ]


async def cancel_tasks(cluster: Cluster, name: str, indexes: str) -> tuple[Object, IndexSet]:
    """Cancel those of these tasks that have not ended, each with its whole gang.

    Return the Job and the tasks that were cancelled.
    """
    with blaming("--tasks"):
        if not (named := IndexSet.parse(indexes)):
            raise ValueError("no task is named; write them like 7,20-29")
    summary = await find_job(cluster, name)
    while True:
        job = await _read(cluster, summary)
        if unknown := named.without(job.selected):
            raise UserError(f"{title(summary)} has no task {unknown}; its tasks are {job.selected}")
        wanted = named.widened(job.spec.gang_size(job.status.item_count))
        ended = IndexSet.parse(job.status.succeeded_indexes)
        ended.update(
            job.selected if job.status.completion_time else IndexSet.parse(job.status.failed_indexes)
        )
        if not (unfinished := wanted.without(ended)):
            raise UserError(f"{title(summary)}: nothing was cancelled, since {_named(wanted)} already ended")
        # Tasks that the operator has cancelled stay so, and need no place in the field.
        cancel = IndexSet.parse(job.spec.cancel or "").without(
            IndexSet.parse(job.status.cancelled_indexes or "")
        )
        cancel.update(wanted)
        if len(str(cancel)) > LONGEST_CANCEL:
            raise UserError(f"--tasks: at most {LONGEST_CANCEL:,} characters at a time; split the list")
        try:
            changed = await cluster.client.patch(cluster.url_of(summary), _setting(job.body, cancel), "json")
        except ApiError as error:
            latest = await _read(cluster, summary)
            if latest.body["metadata"]["generation"] != job.body["metadata"]["generation"]:
                continue  # someone else has edited the spec
            raise UserError(f"{title(summary)}: {error}") from None
        if late := wanted.without(unfinished):
            tell(f"{_named(late)} already ended")
        if unfinished.without(named):
            tell("a member of a gang is cancelled together with the other members")
        return tidy(changed, "jobs"), unfinished


def _setting(job: Object, cancel: IndexSet) -> list[Object]:
    """A JSON patch that fails if the spec has changed, but not if only the status has."""
    return [
        {"op": "test", "path": "/metadata/uid", "value": job["metadata"]["uid"]},
        {"op": "test", "path": "/metadata/generation", "value": job["metadata"]["generation"]},
        {"op": "add", "path": "/spec/cancel", "value": str(cancel)},
    ]


def _named(tasks: IndexSet) -> str:
    return f"task {tasks} has" if len(tasks) == 1 else f"tasks {tasks} have"


async def _read(cluster: Cluster, summary: Object) -> _Array:
    return _parsed(tidy(await cluster.client.get(cluster.url_of(summary)), "jobs"))


def _parsed(body: Object) -> _Array:
    spec, _ = read_spec(body)
    with blaming(title(body)):
        status = read_job_status(body.get("status", {}), spec)
        if spec.items_from and not status.item_count:
            raise ValueError("its items have not been read yet; kuntur why says whether it is held")
        return _Array(body, spec, status, spec.selected(status.item_count or spec.size))


async def _in_history(cluster: Cluster, job: Object) -> list[AttemptRow]:
    """The Job's latest attempts, or none if the history cannot be read through a gateway."""
    metadata = job["metadata"]
    wanted = Filter(namespace=metadata["namespace"], job=metadata["name"], job_uid=metadata["uid"])
    with suppress(UserError, ApiError, TimeoutError):
        async with asyncio.timeout(_HISTORY_SECONDS):
            return await asking.latest(cluster, AttemptRow, wanted, ALL_TIME, _MOST_ROWS)
    return []


async def _in_pods(cluster: Cluster, job: Object) -> dict[int, Attempt]:
    metadata, now = job["metadata"], time.time()
    latest: dict[int, Attempt] = {}
    url = path("pods", metadata["namespace"])
    async for pod in cluster.client.items(url, {"labelSelector": f"{JOB_LABEL}={metadata['name']}"}):
        task = read_identity(pod)
        if task is None or task.job_uid != metadata["uid"]:
            continue
        if task.index not in latest or latest[task.index].number < task.number:
            latest[task.index] = _in_pod(pod, Attempt(task.number, task.machine), now)
    return latest


def _in_pod(pod: Object, attempt: Attempt, now: float) -> Attempt:
    state = read_state(pod)
    if state.running_since is not None:
        until = (state.finished_at if state.phase in TERMINAL_PHASES else None) or now
        attempt = replace(attempt, seconds=int(max(0, until - state.running_since)))
    if ending := state.ending:
        reason = ending.told_to_stop or (ending.reason if ending.exit_code != 0 else None)
        live: State | None = "Stopping" if state.has_finalizer else None
        return replace(attempt, exit_code=ending.exit_code, reason=reason and str(reason), live=live)
    if state.deleting or state.told_to_stop:
        return replace(attempt, reason=state.told_to_stop, live="Stopping")
    return replace(attempt, live="Starting" if state.running_since is None else "Running")


async def _items(cluster: Cluster, job: _Array) -> Callable[[int], Item]:
    """Return the function that gives a task's item, which is empty if it cannot be read."""
    lines: list[str] = []
    try:
        for source, uid in zip(job.spec.items_from or (), job.status.item_sources or (), strict=False):
            found = await cluster.client.find(
                path("configmaps", job.body["metadata"]["namespace"], source.name)
            )
            if found and found["metadata"]["uid"] != uid:
                raise ValueError(f"ConfigMap {source.name} was replaced")
            lines += config_map_lines(found, source.name, source.key)
        inline = [*map(parse_item, job.spec.items or ())]
    except (ValueError, ApiError) as error:
        tell(f"the items cannot be shown: {error}")
        return lambda _: {}
    return (
        (lambda index: parse_line(lines[index])) if lines else inline.__getitem__ if inline else lambda _: {}
    )


def _tasks(job: _Array, attempts: dict[int, Attempt], item_of: Callable[[int], Item]) -> Iterator[Task]:
    ends: list[tuple[State, IndexSet]] = [
        ("Succeeded", IndexSet.parse(job.status.succeeded_indexes)),
        ("Cancelled", IndexSet.parse(job.status.cancelled_indexes or "")),
        ("Failed", IndexSet.parse(job.status.failed_indexes)),
    ]
    is_held = job.body.get("status", {}).get("phase") == "Held"
    waiting: State = "NotRun" if job.status.completion_time else "Held" if is_held else "Idle"
    stored = {**job.body.get("status", {}), "gangSize": job.spec.gang_size(job.status.item_count)}
    ends_with_leader = job.spec.gang and job.spec.gang.ends_with == "Leader"
    reasons_of_success = (None, "", StopReason.GANG) if ends_with_leader else (None, "")
    for index in job.selected:
        attempt, gang = attempts.get(index), gang_of(stored, index) if job.spec.gang else None
        state = next((end for end, indexes in ends if index in indexes), None)
        if gang:
            attempt = _of_member(
                attempt, None if state == "Succeeded" else peers_failure(stored, index, None)
            )
        if state == "Succeeded" and attempt and attempt.reason not in reasons_of_success:
            attempt = None  # the attempt that succeeded has left no pod
        yield Task(index, item_of(index), state or (attempt and attempt.live) or waiting, attempt, gang)


def _of_member(attempt: Attempt | None, failure: Object | None) -> Attempt | None:
    """A member may end long before its gang does, and may crash only because of another member's failure."""
    if failure and (attempt is None or attempt.number < failure["attempt"]):  # its pod was not kept
        attempt = Attempt(failure["attempt"], "")
    if attempt and failure and attempt.number == failure["attempt"]:
        attempt = replace(attempt, reason=StopReason.GANG.value)
    if attempt and attempt.live == "Stopping" and attempt.exit_code is not None:
        attempt = replace(attempt, live="Ended")
    return attempt
