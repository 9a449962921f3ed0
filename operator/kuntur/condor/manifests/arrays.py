"""Groups tasks into arrays, and writes the Job spec of each."""

import copy
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from typing import Any

import orjson
from pydantic import ValidationError

from kuntur.api.fields.base import causes
from kuntur.api.fields.items import Item
from kuntur.api.job import JobSpec, KeepPods
from kuntur.api.notations.indexes import IndexSet
from kuntur.condor.manifests.commands import SPARE_FOLDER, Command
from kuntur.condor.manifests.store import Store
from kuntur.condor.sources.reading import Reading
from kuntur.condor.tasks.paths import MOST_LOGS_KEPT
from kuntur.condor.tasks.programs import SCRIPT_FOLDER
from kuntur.condor.tasks.shapes import Shape
from kuntur.condor.tasks.task import Span

OWNER_FIELDS = {"accountingGroup": "accounting group", "user": "user"}
"""The fields that only a Workflow may set, with their names in a message."""

# With these, inline items and the largest possible status, a Job is still one that the operator accepts.
_MOST_RANGES = 4000
_MOST_SPEC_BYTES = 128 * 1024
_EXECUTABLE = 0o555


def group_arrays(spans: Iterable[Span]) -> list[list[Span]]:
    """Group the spans into arrays, each of which can be one Job."""
    groups: dict[Hashable, list[Span]] = {}
    for span in spans:
        groups.setdefault((span.shape, span.form, span.size > 1 and span.start + 1), []).append(span)
    return [array for group in groups.values() for array in _bounded(group)]


def shared_spec(reading: Reading, store: Store, spans: Sequence[Span]) -> tuple[dict[str, Any], list[Item]]:
    """Return a Job spec, without its size, for spans of one shape and form. Also return each span's item."""
    shape, script, volume = spans[0].shape, spans[0].launch.script, reading.options.volume
    command = Command([span.launch for span in spans], shape)
    container: dict[str, Any] = {"name": "task", "image": shape.image, **command.container}
    container["resources"] = shape.resources
    pod: dict[str, Any] = {"containers": [container]}

    def mount(name: str, path: str, **source: object) -> None:
        container.setdefault("volumeMounts", []).append({"name": name, "mountPath": path})
        pod.setdefault("volumes", []).append({"name": name, **source})

    if volume:
        mount("files", volume.path, persistentVolumeClaim={"claimName": volume.claim})
    if script:
        mount("script", SCRIPT_FOLDER, configMap={"name": store.script(script), "defaultMode": _EXECUTABLE})
    if command.needs_spare_folder:
        mount("scratch", SPARE_FOLDER, emptyDir={})
    if shape.copied.secret:
        container["envFrom"] = [{"secretRef": {"name": store.environment(shape.copied.secret)}}]
    if shape.grace_period is not None:
        pod["terminationGracePeriodSeconds"] = shape.grace_period
    spec = copy.deepcopy({**shape.fields, **command.fields, "template": {"spec": pod}})
    if any(span.launch.logged for span in spans) and sum(span.size for span in spans) > KeepPods().succeeded:
        spec.setdefault("keepPods", {"succeeded": MOST_LOGS_KEPT, "failed": MOST_LOGS_KEPT})
    if spans[0].launch.after_entrypoint and command.has_shell:
        cause = (
            f"the entrypoint of {shape.image}, if it has one, gets a shell command as its arguments; if it"
            " does not run its arguments, set docker_override_entrypoint = true"
        )
        reading.causes.warn(shape.place, cause)
    if len(orjson.dumps(spec)) > _MOST_SPEC_BYTES:
        cause = f"the command, environment and attributes take more than {_MOST_SPEC_BYTES // 1024} KiB"
        reading.causes.refuse(shape.place, cause)
    try:
        problems = [*JobSpec.model_validate(spec).problems()]
    except ValidationError as error:
        problems = causes(error)
    for problem in problems:
        reading.causes.refuse(shape.place, problem)
    return spec, command.items


def size_fields(
    spans: Sequence[Span], items: Sequence[Item], store: Store, inline_bytes: int
) -> dict[str, Any]:
    """Return the fields of a Job's spec that say which tasks it has.

    Every task keeps its index: the tasks of other Jobs get an empty item, and are left out by `indexes`.
    """
    indexes = IndexSet()
    for span in spans:
        indexes.add_range(span.start, span.start + span.size)
    selection = {} if len(indexes) == indexes.stop else {"indexes": str(indexes)}
    if not any(items):
        return {"count": indexes.stop, **selection}
    padded: list[Item] = [{}] * indexes.stop
    for span, item in zip(spans, items, strict=True):
        padded[span.start] = item
    if len(orjson.dumps(padded)) <= inline_bytes:
        return {"items": [*map(dict, padded)], **selection}
    return {"itemsFrom": store.items(map(orjson.dumps, padded)), **selection}


def take_owner(
    reading: Reading, shapes: Sequence[Shape], specs: Collection[dict[str, Any]]
) -> dict[str, str]:
    """Remove the fields that only a Workflow may set from its steps' specs, and return those fields."""
    owner = {}
    for field, what in OWNER_FIELDS.items():
        places = {shape.fields[field]: shape.place for shape in shapes if field in shape.fields}
        named = [*places]
        if len(named) > 1:
            cause = (
                f"this file becomes a Workflow, which has one {what}, but it names {named[0]} and {named[1]}"
            )
            reading.causes.refuse(places[named[1]], f"{cause}; split the file")
        if named:
            owner[field] = named[0]
        for spec in specs:
            spec.pop(field, None)
    return owner


def _bounded(group: list[Span]) -> Iterator[list[Span]]:
    firsts = [
        place for place, span in enumerate(group) if not place or group[place - 1].start + 1 != span.start
    ]
    cuts = firsts[::_MOST_RANGES]
    return (group[start:stop] for start, stop in zip(cuts, [*cuts[1:], len(group)], strict=True))
