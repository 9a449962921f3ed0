"""Turning the files that steps write, with items or with a Workflow, into what the cluster can store."""

import asyncio
import hashlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from kuntur.api import names
from kuntur.api.fields.documents import parse_documents
from kuntur.api.fields.items import in_pages, item_lines
from kuntur.api.files import WrittenFile
from kuntur.api.job import MOST_TASKS, ItemSource
from kuntur.api.workflow import Step
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.workflows.records import WorkflowRecord
from kuntur.controller.workflows.written_files import read_written
from kuntur.errors import UserError
from kuntur.kube.client import Object

MOST_FILE_BYTES = 32 * 2**20
_MOST_VALUES = 300_000
"""No Workflow that can be stored has more, and parsing takes hundreds of bytes for each."""
_MOST_CONFIG_MAPS = 256
_REFERENCES = ("itemsFrom", "configMap", "configMapRef", "configMapKeyRef")


class Late(NamedTuple):
    spec: Object | None
    """The spec of the step's Job or Workflow, or None if the file leaves nothing to run."""
    digest: str | None = None
    """Tells whether a later run has found the same files."""
    config_maps: Sequence[Object] = ()
    """The ConfigMaps that the spec needs."""


async def with_items(runtime: Runtime, record: WorkflowRecord, step: str, job: Object) -> Late:
    """Replace each file in a Job's `itemsFrom` by ConfigMaps. Raise ValueError for a faulty file."""
    written = [(each, ItemSource.model_validate(each)) for each in job.get("itemsFrom") or ()]
    if not any(source.is_file for _, source in written):
        return Late(job)
    sources: list[Object] = []
    config_maps: list[Object] = []
    whole = hashlib.sha256()
    for each, source in written:
        if not source.is_file:
            sources.append(each)
            continue
        content = await _read(runtime, record, source)
        for page in await asyncio.to_thread(_pages, content, str(source.path)):
            whole.update(page)
            name = record.workflow.job_name(f"{step}-items-{_digest(page)}", 0)
            config_maps.append(_config_map(name, {"data": {"items.jsonl": page.decode()}}))
            sources.append({"name": name})
        if len(sources) > _MOST_CONFIG_MAPS:
            raise ValueError(f"the items need more than {_MOST_CONFIG_MAPS} ConfigMaps; split the step")
    return Late({**job, "itemsFrom": sources} if sources else None, whole.hexdigest()[:16], config_maps)


async def workflow_of(runtime: Runtime, record: WorkflowRecord, step: Step) -> Late:
    """Return the Workflow that a step runs, as it was written. Raise ValueError for a faulty file."""
    if not step.workflow_from:
        return Late(step.workflow)
    content = await _read(runtime, record, step.workflow_from)
    spec, config_maps = await asyncio.to_thread(_documents, content, str(step.workflow_from.path))
    digest = _digest(content)
    # The operator's rights must not let a task take a name that something else in the namespace relies on.
    renamed = {
        name: record.workflow.job_name(f"{step.name}-{digest}", n) for n, name in enumerate(config_maps)
    }
    made = [_config_map(renamed[name], body) for name, body in config_maps.items()]
    if spec.get("steps") == []:
        return Late(None)
    return Late(_with_names(spec, lambda name: renamed.get(name, name)), digest, made)


async def _read(runtime: Runtime, record: WorkflowRecord, file: WrittenFile) -> bytes:
    position, path = record.workflow.position, str(file.path)
    step = file.step and position.label(file.step)
    return await read_written(
        runtime, record.namespace, position.outermost, path, step=step, most=MOST_FILE_BYTES
    )


def _pages(content: bytes, path: str) -> list[bytes]:
    try:
        lines = [line.encode() for line in item_lines(content.decode())]
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text") from None
    except ValueError as error:
        raise ValueError(f"{path}, {error}") from None
    if len(lines) > MOST_TASKS:
        raise ValueError(f"{path} has more than {MOST_TASKS:,} items")
    return [bytes(page) for page in in_pages(lines) if page]


def _documents(content: bytes, path: str) -> tuple[Object, dict[str, Object]]:
    """Return the spec in a file, and the ConfigMaps that come with it by name."""
    specs: list[Object] = []
    config_maps: dict[str, Object] = {}
    try:
        documents = list(parse_documents(content, path, most_values=_MOST_VALUES))
    except UserError as error:
        raise ValueError(*error.args) from None
    for place, body in documents:
        match body:
            case {"kind": "ConfigMap", "metadata": {"name": str(name)}}:
                config_maps[name] = body
            case {"apiVersion": names.API_VERSION, "kind": "Workflow", "spec": dict(spec)}:
                specs.append(spec)
            case {"steps": _}:
                specs.append(body)
            case _:
                raise ValueError(f"{place}: this is not a Workflow, a Workflow's spec or a ConfigMap")
    if len(specs) != 1:
        raise ValueError(f"{path} must hold one Workflow, but holds {len(specs)}")
    if len(config_maps) > _MOST_CONFIG_MAPS:
        raise ValueError(f"{path} holds more than {_MOST_CONFIG_MAPS} ConfigMaps")
    return specs[0], config_maps


def _with_names(value: Any, rename: Callable[[str], str], field: str = "") -> Any:
    if isinstance(value, list):
        return [_with_names(each, rename, field) for each in value]
    if not isinstance(value, dict):
        return value
    copy = {key: _with_names(each, rename, key) for key, each in value.items()}
    if field in _REFERENCES and isinstance(copy.get("name"), str):
        copy["name"] = rename(copy["name"])
    return copy


def _config_map(name: str, written: Object) -> Object:
    content: Object = {part: written[part] for part in ("data", "binaryData") if part in written}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "immutable": True, **content}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
