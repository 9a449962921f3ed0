"""Picking out of a backup's files the objects that Kuntur needs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kuntur.api.accounts import RESETS, config_map_of
from kuntur.api.fields.documents import read_files
from kuntur.api.metadata.ownership import owner_of
from kuntur.api.names import API_VERSION, SAVED_LABELS
from kuntur.api.totals import TOTALS
from kuntur.client.submit.drafts import config_maps_in
from kuntur.errors import UserError
from kuntur.kube.client import Object

_KINDS = [("v1", "ConfigMap"), *((API_VERSION, kind) for kind in ("Policy", "Machine", "Workflow", "Job"))]


@dataclass(frozen=True)
class Backup:
    config_maps: list[Object]
    rules: list[Object]
    """The Policy and the Machines."""
    work: list[Object]
    """The Workflows and Jobs that are not steps of a Workflow, oldest first."""
    steps: dict[str, list[Object]]
    """The Jobs and nested Workflows of each Workflow, by the UID that the Workflow had."""


def read_backup(paths: list[Path]) -> Backup:
    files = [file for path in paths for file in _files(path)]
    found: defaultdict[str, dict[str, Object]] = defaultdict(dict)
    for place, document in read_files(files):
        for body in _objects(document, place):
            found[body["kind"]][body["metadata"]["uid"]] = body
    work: list[Object] = []
    steps: defaultdict[str, list[Object]] = defaultdict(list)
    for job in (*found["Workflow"].values(), *found["Job"].values()):
        uid = owner_of(job["metadata"], "Workflow").get("uid", "")
        (steps[uid] if uid in found["Workflow"] else work).append(job)
    work.sort(key=lambda body: str(body["metadata"].get("creationTimestamp")))
    used = {(each["metadata"]["namespace"], name) for each in work for name in config_maps_in(each["spec"])}
    config_maps = [each for each in found["ConfigMap"].values() if _is_needed(each["metadata"], used)]
    rules = [*found["Policy"].values(), *found["Machine"].values()]
    if not (config_maps or rules or work):
        raise UserError(f"there is nothing of Kuntur's in {', '.join(map(str, paths))}")
    return Backup(config_maps, rules, work, steps)


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(each for each in path.rglob("*") if each.suffix.lower() in (".json", ".yaml", ".yml"))


def _objects(body: object, place: str) -> Iterator[Object]:
    if not isinstance(body, dict):
        return
    if body.get("kind") == "List" and isinstance(body.get("items"), list):
        for item in body["items"]:
            yield from _objects(item, place)
    elif (body.get("apiVersion"), body.get("kind")) in _KINDS:
        metadata = body["metadata"] if isinstance(body.get("metadata"), dict) else {}
        is_work = body["kind"] in ("Job", "Workflow")
        needed = ("name", "uid") if body["kind"] in ("Policy", "Machine") else ("name", "namespace", "uid")
        lacking = [f"metadata.{field}" for field in needed if not isinstance(metadata.get(field), str)]
        if lacking or (is_work and "spec" not in body):
            raise UserError(
                f"{place}: a {body['kind']} has no {', '.join(lacking) or 'spec'};"
                " a backup must have the objects as `kubectl get -o yaml` prints them"
            )
        if "deletionTimestamp" not in metadata:
            yield body


def _is_needed(metadata: Object, used: set[tuple[str, str]]) -> bool:
    if SAVED_LABELS.items() <= metadata.get("labels", {}).items():
        # With a new UID, an old request to reset accounts would be carried out again. The totals name a
        # resourceVersion, which means nothing in another cluster.
        return metadata["name"] not in (config_map_of(subject)[0] for subject in (RESETS, TOTALS))
    is_owned = any(owner_of(metadata, kind) for kind in ("Job", "Workflow"))
    return is_owned or (metadata["namespace"], metadata["name"]) in used
