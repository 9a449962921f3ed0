"""Fetching the outputs of Jobs and Workflows."""

from pathlib import Path

from kuntur.api.step_parts import written_jobs
from kuntur.client.cluster.access import Cluster, plural_of
from kuntur.client.cluster.naming import find, matches, split_kind, title
from kuntur.client.queue.progress import Progress, in_bytes, unseen
from kuntur.errors import UserError
from kuntur.kube.client import Object
from kuntur.kube.gateway import Link
from kuntur.spool.fetching import Fetched, discard, fetch

NO_GATEWAY = "this cluster has no gateway, so it cannot move files; use a volume, or ask an administrator"


def has_files(work: Object) -> bool:
    """Whether a whole Job, or any step of a whole Workflow, returns files."""
    spec = work["spec"]
    jobs = (
        spec,
        *spec.get("templates", {}).values(),
        *(job for step in spec.get("steps", ()) for job in written_jobs(step)),
    )
    return any(job.get("inputs") or job.get("outputs") for job in jobs) or any(
        step.get("workflowFrom") or has_files({"spec": step.get("workflow", {})})
        for step in spec.get("steps", ())
    )


async def fetch_named(
    cluster: Cluster, name: str, folder: Path | None, progress: Progress = unseen
) -> Fetched:
    """Fetch by a name as users write it. Outputs that were never fetched outlast their Job."""
    return await _fetch(cluster, *await _named(cluster, name), folder, None, progress)


async def discard_named(cluster: Cluster, name: str) -> None:
    """Let the outputs that have been returned so far be deleted with their Job, although nobody has them."""
    namespace, name, kind = await _named(cluster, name)
    await discard(await _link(cluster), namespace, name, kind=kind)


async def fetch_outputs(
    cluster: Cluster, work: Object, folder: Path | None, submitted: float | None, progress: Progress = unseen
) -> Fetched:
    """`submitted` is when this computer made the object, if it did. Files edited since then are kept."""
    return await _fetch(cluster, *_identity(work), folder, submitted, progress)


async def _named(cluster: Cluster, name: str) -> tuple[str, str, str | None]:
    if not await matches(cluster, name):
        return cluster.namespace, *split_kind(name)
    if not has_files(work := await cluster.client.get(cluster.url_of(await find(cluster, name)))):
        raise UserError(f"{title(work)} has no inputs or outputs, so it returns no files")
    return _identity(work)


def _identity(work: Object) -> tuple[str, str, str]:
    metadata = work["metadata"]
    return metadata["namespace"], metadata["name"], plural_of(work)


async def _link(cluster: Cluster) -> Link:
    if not (link := await cluster.gateway()):
        raise UserError(NO_GATEWAY)
    return link


async def _fetch(
    cluster: Cluster,
    namespace: str,
    name: str,
    kind: str | None,
    folder: Path | None,
    submitted: float | None,
    progress: Progress,
) -> Fetched:
    link = await _link(cluster)
    with in_bytes(progress, "fetched") as moved:
        return await fetch(link, namespace, name, folder, kind=kind, submitted=submitted, progress=moved)
