"""Removing what an operator leaves in a cluster."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable
from functools import partial

import orjson

from kuntur.api.accounts import SOURCES, config_map_of
from kuntur.api.metadata import external_jobs
from kuntur.api.names import (
    FINALIZER,
    GANG_GATE,
    JOB_FINALIZERS,
    JOB_LABEL,
    LEADER_LEASE,
    MATCH_GATE,
    OWED_ANNOTATION,
    OWN_TAINTS,
    SAVED_LABELS,
    SOURCE_FINALIZER,
)
from kuntur.api.reports import AGENT_LABEL, LEASES
from kuntur.controller.external.suspensions import resume, suspended_owners
from kuntur.controller.history.backlog import PAGE_PREFIX
from kuntur.controller.pool.nodes import set_own_taints
from kuntur.controller.pool.placeholders import list_placeholders
from kuntur.controller.tracking.finalizers import release_job, release_pod, unless_gone
from kuntur.controller.tracking.status import url_of
from kuntur.controller.ungating import DataRules, lifting, listed, stop_gating
from kuntur.errors import UserError
from kuntur.kube.client import ApiError, Client, Object, path
from kuntur.kube.connection import Connection
from kuntur.kube.gateway import ADDRESS, TICKETS
from kuntur.kube.lease import Lease, leases_everywhere
from kuntur.kube.otherleases import LeaderElsewhereError

Say = Callable[[str], None]

_WAIT_SECONDS = 30
_AT_ONCE = 16


async def clean_up(
    connection: Connection, *, namespace: str | None, everything: bool, undelivered: bool, say: Say
) -> None:
    async with Client(connection) as client:
        try:
            namespace = namespace or await _operator_namespace(client)
            async with _no_operator(client, namespace, say):
                if await stop_gating(client):
                    say("Managed namespaces are no longer gated. `helm upgrade` would gate them again.")
                pods, jobs = await _remove_finalizers(client)
                say(f"Finalizers removed from pods: {pods}")
                say(f"Finalizers removed from Jobs: {jobs}")
                if gated := await _delete_gated(client):
                    say(f"Pods deleted that waited for the rest of their gang: {gated}")
                if lifted := await _lift_gates(client, namespace):
                    say(f"Gates lifted from other controllers' pods: {lifted}")
                if resumed := await _resume_owners(client):
                    say(f"JobSets resumed that were suspended for an eviction: {resumed}")
                if placeholders := await _delete_placeholders(client, namespace):
                    say(f"Placeholders deleted: {placeholders}")
                if reports := await _delete_reports(client):
                    say(f"Reports on other controllers' jobs deleted: {reports}")
                if everything:
                    say(f"Taints removed from nodes: {await _remove_taints(client)}")
                    await _delete_saved(client, namespace, say, undelivered=undelivered)
            if everything:
                leases = path("leases", namespace, group=LEASES)
                await client.delete(f"{leases}?labelSelector={AGENT_LABEL}")
                await client.delete(f"{leases}/{LEADER_LEASE}")
                await client.delete(ADDRESS)
                await client.delete(TICKETS)
        except LeaderElsewhereError as error:
            if everything:
                raise UserError(f"the operator {error.leader} still runs, so nothing was removed") from None
            # The running operator manages the finalizers. This is no error, so that a second installation of
            # the chart can be uninstalled.
            say(f"The finalizers belong to the operator {error.leader}, which still runs. None was removed.")
        except ApiError as error:
            raise UserError(f"the cleanup stopped, and can be run again: {error}") from error


async def _operator_namespace(client: Client) -> str:
    names = sorted(lease["metadata"]["namespace"] for lease in await leases_everywhere(client))
    if len(names) > 1:
        raise UserError(f"operators have run in {' and '.join(names)}; name one with --namespace")
    return names[0] if names else client.connection.namespace


@contextlib.asynccontextmanager
async def _no_operator(client: Client, namespace: str, say: Say) -> AsyncIterator[None]:
    """Hold the leader Lease, so that no operator runs during the cleanup.

    If a pod lost its finalizer while an operator was running, its outcome might never be counted.
    """
    lease = Lease(client, namespace)
    try:
        async with asyncio.timeout(_WAIT_SECONDS):
            await lease.acquire(lambda rival: say(f"Waiting for the operator {rival} to stop"))
    except TimeoutError:
        cause = f"the operator {lease.rival} still runs" if lease.rival else "the cluster does not answer"
        raise UserError(f"{cause}, so nothing was removed") from None
    except ApiError as error:
        if error.status != 404:  # with its namespace gone, no operator can lead
            raise
    kept = lease.kept(fit=lambda: True, lost=lambda: None) if lease.is_held() else contextlib.nullcontext()
    async with kept:
        yield


async def _remove_finalizers(client: Client) -> tuple[int, int]:
    """Remove our finalizers, and return the number of pods and the number of Jobs that had them."""
    pods = [
        partial(release_pod, client, path("pods", each["namespace"], each["name"]), each["uid"])
        async for each in _holding(client, path("pods"), [FINALIZER])
    ]
    jobs = [
        partial(_release_job, client, each) async for each in _holding(client, url_of("jobs"), JOB_FINALIZERS)
    ]
    await _send(pods + jobs)
    return len(pods), len(jobs)


async def _delete_gated(client: Client) -> int:
    """Delete the members whose gate nobody would lift, and return their number."""

    async def delete(url: str, uid: str) -> None:
        with unless_gone():
            await client.delete(url, {"preconditions": {"uid": uid}})

    members = _gated(client, GANG_GATE, JOB_LABEL)
    deletions = [partial(delete, url, pod["metadata"]["uid"]) async for url, pod in members]
    await _send(deletions)
    return len(deletions)


async def _lift_gates(client: Client, namespace: str) -> int:
    """Leave the pods that wait for a match to kube-scheduler, and return their number."""

    async def lift(url: str, patch: Object) -> None:
        with unless_gone():
            await client.patch(url, patch, "strategic")

    rules, patches = None, []
    async for url, pod in _gated(client, MATCH_GATE):
        rules = rules or await DataRules.read(client, namespace)
        patches.append(partial(lift, url, lifting(pod, rules)))
    await _send(patches)
    return len(patches)


async def _resume_owners(client: Client) -> int:
    patches = [partial(resume, client, url, owner) async for url, owner in suspended_owners(client)]
    await _send(patches)
    return len(patches)


async def _gated(client: Client, gate: str, selector: str = "") -> AsyncIterator[tuple[str, Object]]:
    """Yield each pod that has the gate, after its URL."""
    unbound = {"labelSelector": selector, "fieldSelector": "spec.nodeName="}
    async for pod in listed(client, path("pods"), unbound):
        if {"name": gate} in pod["spec"].get("schedulingGates", ()):
            yield path("pods", pod["metadata"]["namespace"], pod["metadata"]["name"]), pod


async def _delete_placeholders(client: Client, namespace: str) -> int:
    pods = await list_placeholders(client, namespace)
    await _send(partial(client.delete, path("pods", namespace, pod["metadata"]["name"])) for pod in pods)
    return len(pods)


async def _delete_reports(client: Client) -> int:
    """Delete the ExternalJobs, which nothing would keep up to date, and return their number."""
    reports = listed(client, url_of(external_jobs.PLURAL), metadata_only=True)
    spaces = [each["metadata"]["namespace"] async for each in reports]
    await _send(partial(client.delete, url_of(external_jobs.PLURAL, each)) for each in set(spaces))
    return len(spaces)


async def _send(requests: Iterable[Callable[[], Awaitable[None]]]) -> None:
    """Make the requests. If the cluster refuses some, make the others before raising the first refusal."""
    waiting, refusals = iter(requests), list[ApiError]()

    async def send() -> None:
        for request in waiting:
            try:
                await request()
            except ApiError as error:
                if not error.is_refusal:
                    raise
                refusals.append(error)

    await asyncio.gather(*(send() for _ in range(_AT_ONCE)))
    if refusals:
        raise refusals[0]


async def _release_job(client: Client, metadata: Object) -> None:
    """Remove our finalizers from a Job.

    If the Job's work source is still owed a notice, an annotation records that for a later operator.
    """
    owed = {OWED_ANNOTATION: "true"} if SOURCE_FINALIZER in metadata["finalizers"] else None
    url = url_of("jobs", metadata["namespace"], metadata["name"])
    await release_job(client, url, metadata["uid"], JOB_FINALIZERS, owed)


async def _holding(client: Client, url: str, finalizers: Collection[str]) -> AsyncIterator[Object]:
    """Yield the metadata of each object that has one of the finalizers."""
    async for each in listed(client, url, metadata_only=True):
        if set(finalizers).intersection(each["metadata"].get("finalizers", ())):
            yield each["metadata"]


async def _remove_taints(client: Client) -> int:
    tainted = [
        node["metadata"]["name"]
        async for node in listed(client, path("nodes"))
        if any(taint["key"] in OWN_TAINTS for taint in node["spec"].get("taints", ()))
    ]
    for name in tainted:
        await set_own_taints(client, name, [])
    return len(tainted)


async def _delete_saved(client: Client, namespace: str, say: Say, *, undelivered: bool) -> None:
    query = {"labelSelector": ",".join(map("=".join, SAVED_LABELS.items()))}
    deleted, kept = 0, []
    async for each in listed(client, path("configmaps", namespace), query):
        if undelivered or not _is_undelivered(each):
            await client.delete(path("configmaps", namespace, each["metadata"]["name"]))
            deleted += 1
        else:
            kept.append(each["metadata"]["name"])
    say(f"ConfigMaps deleted from {namespace}: {deleted}")
    if kept:
        say(f"Kept, since they hold undelivered history rows or notices: {', '.join(kept)}")
        say("A later operator will deliver them. To delete them instead, add --discard-undelivered.")


def _is_undelivered(config_map: Object) -> bool:
    name, (notices, key) = config_map["metadata"]["name"], config_map_of(SOURCES)
    with contextlib.suppress(KeyError, TypeError, ValueError):
        if name == notices and not orjson.loads(config_map["data"][key])["notices"]:
            return False
    return bool(name == notices or name.startswith(PAGE_PREFIX))
