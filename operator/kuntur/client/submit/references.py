"""Warning of the claims, Secrets and ConfigMaps that a Job names, but that its namespace lacks."""

from collections.abc import Iterator
from contextlib import suppress

from kuntur.api.fields.suggestions import suggestion
from kuntur.client.cluster.access import Cluster, for_each, plural_of, selecting
from kuntur.client.submit.drafts import Draft
from kuntur.client.submit.prospects import Candidate
from kuntur.kube.client import ApiError, Query, path
from kuntur.remarks import tell

_REFERENCES = {
    "persistentVolumeClaim": "PersistentVolumeClaim",
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef"), "Secret"),
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef", "itemsFrom"), "ConfigMap"),
}
_NAMES = ("claimName", "secretName", "name")


async def warn_of_missing(cluster: Cluster, candidates: list[Candidate], drafts: list[Draft]) -> None:
    """The objects among `drafts` count as present."""
    submitted = {
        (each.body["kind"], each.body["metadata"]["namespace"], each.body["metadata"]["name"])
        for each in drafts
    }
    wanted: dict[tuple[str, str, str], tuple[Draft, str]] = {}
    for draft, root, written in candidates:
        for part in ("template", "itemsFrom"):
            for field, kind, name in _references(written.get(part), f"{root}.{part}", part):
                if (key := (kind, draft.body["metadata"]["namespace"], name)) not in submitted:
                    wanted.setdefault(key, (draft, field))

    async def look_up(key: tuple[str, str, str]) -> None:
        (kind, namespace, name), (draft, field) = key, wanted[key]
        url = path(plural_of({"kind": kind}), namespace)
        with suppress(ApiError):  # the user may not list them
            if not await names_at(cluster, url, selecting(name=name)):
                fix = (
                    suggestion(name, await names_at(cluster, url, {}))
                    or "; the tasks wait until it is created"
                )
                cause = f"{field}: there is no {kind} {name} in namespace {namespace}{fix}"
                tell(f"warning: {draft.blame(cause)}")

    await for_each(wanted, look_up)


async def names_at(cluster: Cluster, url: str, query: Query) -> list[str]:
    return [each["metadata"]["name"] async for each in cluster.client.items(url, query, metadata_only=True)]


def _references(value: object, field: str, key: str) -> Iterator[tuple[str, str, str]]:
    """The field, kind and name of each object that is required."""
    if isinstance(value, list):
        for place, each in enumerate(value):
            yield from _references(each, f"{field}[{place}]", key)
    elif isinstance(value, dict) and key in _REFERENCES:
        if not value.get("optional"):
            yield from (
                (f"{field}.{each}", _REFERENCES[key], str(value[each])) for each in _NAMES if value.get(each)
            )
    elif isinstance(value, dict):
        for inner, each in value.items():
            yield from _references(each, f"{field}.{inner}", inner)
