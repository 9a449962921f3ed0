"""Following submitted work to its end."""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from kuntur import remarks
from kuntur.api.totals import COUNTS
from kuntur.client.cluster.access import Cluster
from kuntur.client.cluster.naming import name_of, title
from kuntur.client.cluster.watching import Mirror, mirrored, sources_of
from kuntur.client.queue.progress import Progress, unseen
from kuntur.kube.client import Object

ENDS = ("Succeeded", "Failed", "Removed")
_HOPELESS = ("NoMatchingMachine", "NoWindowLongEnough")


@asynccontextmanager
async def watching(cluster: Cluster, work: list[Object]) -> AsyncIterator[Mirror]:
    """A mirror of work that was submitted earlier, and may have gone since."""
    async with mirrored(cluster, sources_of(work), keep_gone=True) as mirror:
        for body in work:
            if (uid := body["metadata"]["uid"]) not in mirror.objects:
                mirror.gone.setdefault(uid, body)
        yield mirror


async def await_ends(
    mirror: Mirror,
    made: list[Object],
    progress: Progress = unseen,
    tell: Callable[[str], None] = remarks.tell,
) -> list[Object]:
    """Wait until all the work has ended, and return the last status of each object."""
    told: dict[str, object] = {}
    units = {"Job": "tasks", "Workflow": "steps"}
    unit = " and ".join(dict.fromkeys(units[body["kind"]] for body in made))
    with progress() as show:
        async for _ in mirror.changes():
            statuses = [_status(mirror, body["metadata"]["uid"]) for body in made]
            done, running, idle, failed = (sum(each.get(count, 0) for each in statuses) for count in COUNTS)
            if total := done + running + idle + failed:
                caption = f"{done:,} of {total:,} {unit} done, {running:,} running, {failed:,} failed"
                show((done + failed + _steps_under_way(mirror, made)) / total, caption)
            for body, status in zip(made, statuses, strict=True):
                # A message may change with every count, so report only a new phase or reason.
                uid, state = body["metadata"]["uid"], (status.get("phase"), status.get("reason"))
                if state != told.get(uid) and (news := _news(body, status)):
                    tell(news)
                told[uid] = state
            if all(status.get("phase") in ENDS for status in statuses):
                break
    return statuses


def _status(mirror: Mirror, uid: str) -> Object:
    status: Object = (mirror.objects.get(uid) or mirror.gone.get(uid) or {}).get("status", {})
    return (
        {**status, "phase": "Removed"} if uid in mirror.gone and status.get("phase") not in ENDS else status
    )


def _steps_under_way(mirror: Mirror, made: list[Object]) -> float:
    """The sum, over the running steps, of the fraction of each step's tasks that have ended.

    Without it, a DAG that was merged into one step would show no progress until its end.
    """
    parts: dict[str, float] = defaultdict(float)
    for job in mirror.objects.values():
        status = job["status"]
        if status.get("phase") not in ENDS and (total := sum(status.get(count, 0) for count in COUNTS)):
            for owner in job["metadata"].get("ownerReferences", ()):
                parts[owner["uid"]] += (status["succeeded"] + status["failed"]) / total
    return sum(parts[body["metadata"]["uid"]] for body in made)


def _news(body: Object, status: Object) -> str | None:
    phase, cause = status.get("phase"), f"{status.get('reason')}: {status.get('message')}"
    if phase == "Succeeded":
        return f"{title(body)} succeeded"
    if phase == "Failed":
        return f"{title(body)} failed: {status.get('message')}; see kuntur q {name_of(body)}"
    if phase == "Removed":
        return f"{title(body)} was removed before it ended"
    if phase == "Held":
        return f"{title(body)} is held (still waiting for it): {cause}"
    if status.get("reason") in _HOPELESS or (body["kind"] == "Workflow" and status.get("reason")):
        return f"{title(body)}: {cause}"
    return None
