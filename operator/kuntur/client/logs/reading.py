"""Choosing the best surviving record of a task's attempt, and reading its log."""

from collections.abc import Callable
from dataclasses import replace
from io import BytesIO

from kuntur.client.cluster.access import Cluster, selecting
from kuntur.client.cluster.naming import find_job, matches, name_of
from kuntur.client.cluster.watching import Source, mirrored
from kuntur.client.logs import traces
from kuntur.client.logs.traces import Trace, Wanted
from kuntur.client.queue.gangs import gang_of, gang_size, peers_failure
from kuntur.client.queue.tasks import item_text
from kuntur.errors import UserError
from kuntur.kube.client import ApiError, Object
from kuntur.scheduling.model.allocation import StopReason

Write = Callable[[bytes], None]


async def read_log(cluster: Cluster, wanted: Wanted, write: Write, tell: Callable[[str], None]) -> None:
    """Pass the log to `write`, and remarks about which attempt it belongs to and how that ended to `tell`."""
    if "/" not in wanted.job and not await matches(cluster, wanted.job):
        index = wanted.index or 0
        found = await traces.in_history(cluster, wanted.history, wanted.job, index, None)
        if trace := _choose(found, wanted):
            if f"({StopReason.GANG})" in trace.outcome:
                tell(f"another member ended this task's launch; kuntur history {wanted.job} shows which")
            await _copy(cluster, f"task {index} of {wanted.job}", trace, wanted, write, tell)
            return
    job = await _job(cluster, wanted)
    index = await traces.usual_task(cluster, job, wanted.attempt) if wanted.index is None else wanted.index
    task = f"task {index} of {name_of(job)}"
    if index not in traces.tasks_of(job):
        raise UserError(f"there is no {task}; its tasks are {str(traces.tasks_of(job))[:200]}")
    if wanted.follow and not traces.end_of(job, index) and wanted.attempt is None:
        job = await _await_start(cluster, job, index, task, tell)
    if not (trace := await _trace(cluster, job, index, wanted, tell)):
        raise UserError(_untraced(job, index, task, wanted), *_leads(job, index, None, wanted))
    if trace.outcome.startswith("Failed") and (item := await item_text(cluster, job, index)):
        task = f"{task} ({item})"
    leads = _leads(job, index, trace.attempt, wanted)
    try:
        await _copy(cluster, task, trace, wanted, write, tell)
    except UserError as error:
        raise UserError(*error.args, *leads) from None
    for lead in leads:
        tell(lead)
    if traces.end_of(job, index) == "succeeded" and trace.outcome != "Succeeded":
        by_leader = job["spec"].get("gang", {}).get("endsWith", "").lower() == "leader"
        follows = by_leader and index != gang_of(job["status"], index).start
        tell("the task counts as succeeded, since its leader has" if follows else "a later attempt succeeded")


def _leads(job: Object, index: int, shown: int | None, wanted: Wanted) -> list[str]:
    """Point to the attempt that failed first in the task's gang, if the user is being shown another."""
    status = job.get("status", {})
    failure = peers_failure(status, index, wanted.attempt)
    if failure and failure["attempt"] < (shown or 0):
        failure = None
    if gang_size(status) and wanted.index is None and wanted.attempt is None and status.get("failures"):
        failure = status["failures"][-1]  # the gang may have run again since
    if not failure or (failure["index"], failure["attempt"]) == (index, shown):
        return []
    command = f"kuntur logs {wanted.job} {failure['index']} --attempt {failure['attempt']}"
    return [f"task {failure['index']} failed first in its gang; see {command}"]


async def _job(cluster: Cluster, wanted: Wanted) -> Object:
    """The named Job. For a step, this is the latest of its Jobs that contains the task."""
    job = await cluster.client.get(cluster.url_of(await find_job(cluster, wanted.job)))
    if wanted.index is not None and wanted.index not in traces.tasks_of(job):
        for each in reversed((await matches(cluster, wanted.job))[:-1]):
            if wanted.index in traces.tasks_of(job := await cluster.client.get(cluster.url_of(each))):
                break
    return job


async def _await_start(
    cluster: Cluster, job: Object, index: int, task: str, tell: Callable[[str], None]
) -> Object:
    """Wait until the task runs, or will never run again. Return the Job as it is then."""
    uid, told = job["metadata"]["uid"], False
    sources = [
        Source("jobs", selecting(name=job["metadata"]["name"])),
        Source("pods", selecting(traces.pod_labels(job, index))),
    ]
    async with mirrored(cluster, sources, whole=True) as mirror:
        async for _ in mirror.changes():
            if uid not in mirror.objects:
                raise UserError(f"{name_of(job)} was removed")
            job = mirror.objects[uid]
            pods = (each for each in mirror.objects.values() if traces.is_of(job, each))
            over = traces.end_of(job, index) or "completionTime" in job.get("status", {})
            if over or any(pod["status"]["phase"] == "Running" for pod in pods):
                break
            if not told:
                told = True
                tell(f"waiting for {task} to start")
    return job


async def _trace(
    cluster: Cluster, job: Object, index: int, wanted: Wanted, tell: Callable[[str], None]
) -> Trace | None:
    pods = await cluster.objects("pods", traces.pod_labels(job, index))
    found = [traces.in_pod(pod, wanted.container) for pod in pods if traces.is_of(job, pod)]
    found += traces.in_status(job, index)
    found += await _kept(cluster, job, index, wanted, _choose(found, wanted), tell)
    best = _choose(found, wanted)
    if not (best and (best.pod or best.tail or best.route)):
        metadata = job["metadata"]
        found += await traces.in_history(cluster, wanted.history, metadata["name"], index, metadata["uid"])
    return _choose(found, wanted)


async def _kept(
    cluster: Cluster,
    job: Object,
    index: int,
    wanted: Wanted,
    known: Trace | None,
    tell: Callable[[str], None],
) -> list[Trace]:
    """Ask the gateway. If it cannot answer, a trace that is already known is better than none."""
    try:
        return await traces.in_spool(cluster, job, index, wanted)
    except (ApiError, UserError) as error:
        if known is None:
            raise
        if not known.pod:
            tell(f"the kept log cannot be read: {error}")
        return []


def _choose(found: list[Trace], wanted: Wanted) -> Trace | None:
    """The trace of the wanted attempt, or else of the latest. If an attempt has several, the first wins."""
    fitting = [trace for trace in found if wanted.attempt in (None, trace.attempt)]
    if not (best := max(fitting, key=lambda trace: trace.attempt, default=None)):
        return None
    return replace(best, route=max(each.route for each in fitting if each.attempt == best.attempt))


def _untraced(job: Object, index: int, task: str, wanted: Wanted) -> str:
    advice = "the history has no log either" if wanted.history else "to keep every log, set spec.keepLogs"
    if wanted.attempt is not None:
        return f"there is no trace of an attempt {wanted.attempt} of {task}; {advice}"
    if end := traces.end_of(job, index):
        return f"{task} {end}, but its pod is gone and the Job keeps no log of it; {advice}"
    if "completionTime" in job.get("status", {}):
        return f"{task} had not run when the Job failed"
    return f"{task} is waiting to start; use --follow to wait for its log"


async def _copy(
    cluster: Cluster, task: str, trace: Trace, wanted: Wanted, write: Write, tell: Callable[[str], None]
) -> None:
    tell(f"{task}, attempt {trace.attempt}, on {trace.machine}: {trace.outcome}")
    obstacle = await _stream(cluster, trace, wanted, write) if trace.pod else "its pod is gone"
    if obstacle and trace.route and (link := await cluster.gateway()):
        async with link.request("GET", trace.route) as response:
            write(b"".join(BytesIO(await response.read()).readlines()[-(wanted.lines or 0) :]))
        return
    if obstacle and not trace.tail:
        raise UserError(f"{obstacle}, and the end of a log is stored only when an attempt fails")
    if obstacle:
        tell(f"{obstacle}; this is the end of the log, from {trace.kept_in}")
        write("".join(f"{line}\n" for line in trace.tail.splitlines()[-(wanted.lines or 0) :]).encode())


async def _stream(cluster: Cluster, trace: Trace, wanted: Wanted, write: Write) -> str | None:
    """Copy the pod's log to `write`. If there is no log, return the reason."""
    assert trace.pod is not None
    query = {"container": trace.container, "follow": str(wanted.follow).lower()}
    query |= {"tailLines": str(wanted.lines)} if wanted.lines else {}
    begun = False
    try:
        async for chunk in cluster.client.download(
            cluster.url("pods", trace.pod["metadata"]["name"]) + "/log", query
        ):
            # Once a kubelet has removed the container, it answers this with 200 OK.
            if not begun and chunk.startswith(b"unable to retrieve container logs for "):
                return "its node has deleted the log"
            begun = True
            write(chunk)
    except ApiError as error:
        if begun:
            raise UserError(f"the log broke off: {error}") from None
        return f"its log cannot be read ({error})"
    return None
