"""Building the Job of `kuntur rerun`, which runs the tasks of an old Job again."""

import copy
import re
from contextlib import suppress
from dataclasses import dataclass

from kuntur.api.fields.base import salvage
from kuntur.api.fields.dependencies import meets
from kuntur.api.fields.spelling import with_quoted_values
from kuntur.api.job import JobSpec, JobStatus
from kuntur.api.names import API_VERSION, GROUP, HEARTBEAT_TIMEOUT_ANNOTATION
from kuntur.api.notations.indexes import IndexSet
from kuntur.api.notations.quantities import format_amount, parse_quantity
from kuntur.api.pods.needs import pod_requests
from kuntur.api.restores import LAST_APPLIED, MARKS
from kuntur.api.statuses import read_job_status
from kuntur.client.cluster.access import Cluster
from kuntur.client.cluster.naming import find, title, workflow_of
from kuntur.client.submit.amounts import memory_quantity
from kuntur.client.submit.checking import problems_in
from kuntur.client.submit.drafts import Draft, config_maps_in
from kuntur.errors import UserError, blaming
from kuntur.kube.client import ApiError, Object
from kuntur.remarks import tell
from kuntur.spool.receipts import find_receipt

_NOT_COPIED = (f"{GROUP}/", LAST_APPLIED, *MARKS)


@dataclass(frozen=True)
class Changes:
    only_failed: bool
    memory: str | None
    container: str | None
    name: str | None

    def __post_init__(self) -> None:
        if self.memory is not None:
            with blaming("--memory"):
                memory_quantity(self.memory)


async def draft_again(cluster: Cluster, name: str, changes: Changes) -> Draft:
    found = await find(cluster, name)
    if found["kind"] == "Workflow":
        raise UserError(f"{name} is a Workflow; its unfinished tasks run again with kuntur resume {name}")
    old = await cluster.client.get(cluster.url_of(found))
    if HEARTBEAT_TIMEOUT_ANNOTATION in old["metadata"].get("annotations", {}):
        raise UserError(f"{title(old)} is interactive, and nobody would be attached; use kuntur run -it")
    draft = Draft(build_job(old, changes.name or await _free_name(cluster, old), changes))
    if problems := list(problems_in(draft.body)):
        raise UserError(*problems)
    draft.owns = await _owned_config_maps(cluster, draft.body)
    draft.owns_secrets = await _owned_secrets(cluster, old)
    draft.receipt = find_receipt(old["metadata"]["uid"])
    if workflow := workflow_of(old):
        tell(f"the new Job is not part of the Workflow; to continue that, use kuntur resume {workflow}")
    return draft


def build_job(old: Object, name: str, changes: Changes) -> Object:
    written = copy.deepcopy(with_quoted_values(old["spec"]))
    spec = {field: each for field, each in written.items() if field not in ("user", "suspend", "cancel")}
    known, _ = salvage(JobSpec, written, {"template": {}})
    with blaming(title(old)):
        status = read_job_status(old.get("status", {}), known)
    if changes.only_failed:
        spec["indexes"] = str(_left(old, known, status))
    # The Jobs that the old one has finished waiting for may be gone.
    spec.pop("after", None)
    ends = status.dependencies or {}
    if unmet := [each.model_dump() for each in known.after if not meets(ends.get(each.job), each.when)]:
        spec["after"] = unmet
    # Pin the ConfigMaps by UID, because an index could mean another item in a replacement.
    for source, uid in zip(spec.get("itemsFrom", ()), status.item_sources or (), strict=False):
        source["uid"] = uid
    if changes.memory:
        _give_memory(spec["template"]["spec"], memory_quantity(changes.memory), changes.container)
    metadata = {"name": name, "namespace": old["metadata"]["namespace"]}
    for part in ("labels", "annotations"):
        written = old["metadata"].get(part, {})
        if kept := {key: value for key, value in written.items() if not key.startswith(_NOT_COPIED)}:
            metadata[part] = kept
    return {"apiVersion": API_VERSION, "kind": "Job", "metadata": metadata, "spec": spec}


def _left(old: Object, spec: JobSpec, status: JobStatus) -> IndexSet:
    if old.get("status", {}).get("phase") == "Failed":  # maxFailures may have left some unrun
        return spec.selected(status.item_count or spec.size).without(IndexSet.parse(status.succeeded_indexes))
    if not status.failed_indexes:
        raise UserError(f"{title(old)} has no failed task")
    tell(f"{title(old)} has not ended; these are the tasks that have failed so far")
    return IndexSet.parse(status.failed_indexes)


def _give_memory(pod: Object, memory: str, name: str | None) -> None:
    containers = [*pod["containers"], *(pod.get("initContainers") or ())]
    container = next((each for each in containers if name in (None, each["name"])), None)
    if container is None:
        raise UserError(
            f"there is no container {name}, only {', '.join(each['name'] for each in containers)}"
        )
    container["resources"] = _with_memory(container.get("resources") or {}, memory)
    # What the pod asks for as a whole must cover its containers.
    needed, whole = pod_requests({**pod, "resources": None, "overhead": None})["memory"], pod.get("resources")
    for amounts in (whole.get(part) or {} for part in ("requests", "limits") if whole):
        if parse_quantity(amounts.get("memory", needed)) < needed:
            amounts["memory"] = format_amount("memory", needed)


def _with_memory(resources: Object, memory: str) -> Object:
    """Set the memory request. Set the limit to the same, unless it is above the old and the new request."""
    requests, limits = resources.get("requests") or {}, resources.get("limits") or {}
    changed = {**resources, "requests": {**requests, "memory": memory}}
    if "memory" in limits:
        limit, request = (parse_quantity(each["memory"]) for each in (limits, {**limits, **requests}))
        if limit <= max(request, parse_quantity(memory)):
            changed["limits"] = {**limits, "memory": memory}
    return changed


async def _free_name(cluster: Cluster, old: Object) -> str:
    stem, number = re.sub(r"-rerun-[0-9]+$", "", old["metadata"]["name"])[:52].rstrip(".-"), 1
    while await cluster.summaries("jobs", name=(name := f"{stem}-rerun-{number}")):
        number += 1
    return name


async def _owned_secrets(cluster: Cluster, job: Object) -> frozenset[str]:
    """The Secrets of the Job's environment that would be deleted with the Job, or with its Workflow."""
    containers = job["spec"]["template"]["spec"]["containers"]
    sources = [source for each in containers for source in each.get("envFrom") or ()]
    owned = set()
    for name in filter(None, (source.get("secretRef", {}).get("name") for source in sources)):
        with suppress(ApiError):  # the user may not list Secrets, and then has not made this one
            for secret in await cluster.summaries("secrets", name=name):
                if any(
                    each["apiVersion"] == API_VERSION
                    for each in secret["metadata"].get("ownerReferences", ())
                ):
                    owned.add(name)
    return frozenset(owned)


async def _owned_config_maps(cluster: Cluster, job: Object) -> frozenset[str]:
    """The Job's ConfigMaps that have owners, and so would be deleted with those owners.

    A ConfigMap without an owner stays until someone deletes it, so the new Job need not own it.
    """
    found = {name: await cluster.summaries("configmaps", name=name) for name in config_maps_in(job["spec"])}
    for source in job["spec"].get("itemsFrom", ()):
        if not any(source.get("uid") in (None, each["metadata"]["uid"]) for each in found[source["name"]]):
            raise UserError(f"its items are lost: ConfigMap {source['name']} was deleted or replaced")
    return frozenset(
        name for name, some in found.items() if some and some[0]["metadata"].get("ownerReferences")
    )
