"""Asking the API server, with dry runs, whether it would accept each manifest before any is created."""

from itertools import islice

import orjson

from kuntur.api.pods.template import with_device_limits
from kuntur.client.cluster.access import Cluster, for_each, plural_of
from kuntur.client.submit.checking import job_specs_in, sound_template
from kuntur.client.submit.dependencies import cycle_among, warn_of_unmet
from kuntur.client.submit.drafts import Draft
from kuntur.client.submit.pod_fields import unknown_fields
from kuntur.client.submit.prospects import Candidate, weigh
from kuntur.client.submit.references import warn_of_missing
from kuntur.kube.client import STRICT, ApiError, Object

_TRIAL = {**STRICT, "dryRun": "All"}
_MOST_TEMPLATES = 200
"""Further templates are not tried. If such a Job's pod is refused, the operator holds the Job."""
_MOST_WEIGHED = 50


def collection_of(cluster: Cluster, body: Object) -> str:
    return cluster.url(plural_of(body), namespace=body["metadata"]["namespace"])


async def rehearse(cluster: Cluster, drafts: list[Draft]) -> tuple[list[Draft], list[str]]:
    """Dry-run the drafts. Return the drafts to create, and the mistakes that the server found.

    A ConfigMap that exists with the same content need not be created. This function also fills in each
    draft's namespace and user. If a Job's draft already has mistakes, only its pod is tried. If the
    server accepts everything, the user is warned of whatever would keep a Job waiting.
    """
    sound = [draft for draft in drafts if not draft.mistakes]
    _address(sound, cluster.namespace, await cluster.user())
    distinct, problems = _distinct(sound)
    problems += cycle_among(distinct)
    verdicts = await for_each(distinct, lambda draft: _try(cluster, draft))
    problems += [cause for causes in verdicts for cause in causes or ()]
    jobs = [Candidate(draft, *found) for draft in distinct for found in job_specs_in(draft.body)]
    pods = [(draft, f"{field}.template", written["template"]) for draft, field, written in jobs]
    for draft in drafts:
        if draft.mistakes and (template := sound_template(draft.body, draft.mistakes)):
            pods.append((draft, "spec.template", template))
    templates: dict[bytes, tuple[Draft, str, Object]] = {}
    for draft, field, template in pods:
        templates.setdefault(orjson.dumps(template["spec"]), (draft, field, template))
    trials = islice(templates.values(), _MOST_TEMPLATES)
    for causes in await for_each(trials, lambda trial: _try_pod(cluster, *trial)):
        problems += causes
    if not problems:
        problems += await weigh(cluster, jobs[:_MOST_WEIGHED])
        await warn_of_missing(cluster, jobs[:_MOST_TEMPLATES], distinct)
        await warn_of_unmet(cluster, jobs[:_MOST_TEMPLATES], distinct)
    return [draft for draft, causes in zip(distinct, verdicts, strict=True) if causes is not None], problems


def _address(drafts: list[Draft], namespace: str, user: str) -> None:
    for draft in drafts:
        metadata = draft.body["metadata"]
        metadata["namespace"] = metadata.get("namespace") or namespace
        if draft.is_work:
            draft.body["spec"]["user"] = draft.body["spec"].get("user") or user


def _distinct(drafts: list[Draft]) -> tuple[list[Draft], list[str]]:
    first: dict[tuple[str, str, str], Draft] = {}
    problems = []
    for draft in drafts:
        metadata = draft.body["metadata"]
        earlier = first.setdefault((draft.body["kind"], metadata["namespace"], metadata["name"]), draft)
        if earlier is not draft and (draft.is_work or not _same_content(draft.body, earlier.body)):
            problems.append(draft.blame(f"metadata.name: an earlier one in {earlier.file} has the same name"))
    return list(first.values()), problems


async def _try(cluster: Cluster, draft: Draft) -> list[str] | None:
    """Dry-run one draft and return its mistakes, or None if the object need not be created."""
    try:
        await cluster.client.create(collection_of(cluster, draft.body), draft.body, _TRIAL)
    except ApiError as error:
        if error.status in (0, 401) or (error.status == 404 and not error.names_an_object):
            raise
        if error.reason != "AlreadyExists":
            return await _causes(cluster, draft, error)
        if draft.is_work:
            return [draft.blame("it exists already; remove it, or choose another --name", "metadata.name")]
        if _same_content(await cluster.client.get(cluster.url_of(draft.body)), draft.body):
            return None
        return [draft.blame("it exists already, with other content", "metadata.name")]
    return []


async def _try_pod(cluster: Cluster, draft: Draft, field: str, template: Object) -> list[str]:
    """Dry-run a pod. The server accepts any Job template, so only a pod reveals a misspelt field."""
    namespace = cluster.namespace if draft.mistakes else draft.body["metadata"]["namespace"]
    metadata = {"generateName": "kuntur-trial-", "namespace": namespace}
    spec = {**with_device_limits(template["spec"]), "restartPolicy": "Never"}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    try:
        await cluster.client.create(collection_of(cluster, pod), pod, _TRIAL)
    except ApiError as error:
        # Other refusals, such as a full quota's, may be temporary or may not apply to the operator.
        if error.status in (400, 422):
            return await _causes(cluster, draft, error, f"{field}.")
    return []


async def _causes(cluster: Cluster, draft: Draft, error: ApiError, prefix: str = "") -> list[str]:
    # The field <nil> only says that the other causes kept some rules from being checked.
    named = [each for each in error.causes if each.get("field") not in (None, "", "<nil>")]
    causes = [f"{prefix}{each['field']}: {each['message']}" for each in named]
    causes += [prefix + cause for cause in await unknown_fields(cluster, error)]
    return [draft.blame(cause) for cause in causes] or [draft.blame(str(error), prefix)]


def _same_content(one: Object, other: Object) -> bool:
    return all(
        (one.get(part) or None) == (other.get(part) or None) for part in ("data", "binaryData", "immutable")
    )
