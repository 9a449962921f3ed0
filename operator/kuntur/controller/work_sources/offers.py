"""The machines that are offered to a work source, and the Jobs that the source offers in return."""

import json
from typing import Any, Literal

from pydantic import Field, ValidationError

from kuntur import clock
from kuntur.api import names
from kuntur.api.fields.base import Excerpt, Name, causes, check_nesting
from kuntur.api.fields.spelling import DEEPEST_MANIFEST, Unquoted, as_meant
from kuntur.api.job import JobSpec
from kuntur.api.notations.quantities import format_amount
from kuntur.api.policy import WorkSource
from kuntur.kube.client import Object
from kuntur.kube.nesting import cut
from kuntur.scheduling.machines.ads import machine_attributes, sensed_attributes
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.workload import Owner
from kuntur.scheduling.pool.pool import Pool

_LONGEST_INTEGER = 20


def unwanted_room(pool: Pool, source: WorkSource) -> list[Machine]:
    """Return the machines whose free room can be offered to the work source.

    These have room that a cycle has already considered and left free, so no queued task can use it.
    """
    carried, machines = Owner(source.namespace, "").carries(pool.policy), pool.machines
    return [
        machine
        for machine in machines.among(machines.room.machines & ~pool.machines.room.offered)
        if (room := machine.room)
        and room.cpu > 0
        and machine.node
        and source.node_selector.selects(machine.node.labels)
        and not (machine.bars(carried) or source.namespace in machine.availability.shunned_by)
    ]


def describe(machine: Machine) -> Object:
    assert machine.node is not None
    assert machine.room is not None
    sensed = sensed_attributes(machine.report, clock.now())
    return {
        "name": machine.name,
        "ad": {**machine_attributes(machine), "Labels": dict(machine.node.labels), **sensed},
        "free": {name: format_amount(name, amount) for name, amount in machine.room.amounts().items()},
    }


class _Metadata(Excerpt):
    name: Name = Field(max_length=63)
    namespace: str | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)


class _Manifest(Excerpt):
    api_version: Literal["kuntur.dev/v1alpha1"]
    kind: Literal["Job"]
    metadata: _Metadata
    spec: JobSpec


def read_reply(content: bytes) -> Any:
    """Parse a work source's JSON reply. Each number keeps its spelling until `build_job` reads it."""
    reply = json.loads(cut(content), parse_int=_number, parse_float=_number, parse_constant=str)
    json.dumps(reply, ensure_ascii=False).encode()  # rejects lone surrogates, which cannot be sent on
    return reply


def _number(text: str) -> Unquoted:
    whole = text.lstrip("-").isdecimal() and len(text) < _LONGEST_INTEGER
    return Unquoted(text, int(text) if whole else float(text))


def name_of(offered: object) -> str:
    """Return the name in an offered manifest, or an empty string if it has none."""
    metadata = offered.get("metadata") if isinstance(offered, dict) else None
    name = metadata.get("name") if isinstance(metadata, dict) else None
    return str(name.text if isinstance(name, Unquoted) else name or "")[:253]


def build_job(source: WorkSource, offered: object) -> Object:
    """Build the Job for an offered manifest, or raise ValueError with the reason for rejecting it."""
    check_nesting(offered, DEEPEST_MANIFEST)
    offered = as_meant(offered)
    try:
        manifest = _Manifest.model_validate(offered)
    except ValidationError as error:
        raise ValueError("; ".join(cause.removeprefix(": ") for cause in causes(error, ""))) from None
    assert isinstance(offered, dict)
    metadata, problems = manifest.metadata, list(manifest.spec.problems())
    if metadata.namespace not in (None, source.namespace):
        problems.append(f"metadata.namespace: this source's Jobs are made in {source.namespace}")
    ours = (key for key in (*metadata.labels, *metadata.annotations) if key.startswith(f"{names.GROUP}/"))
    problems += [f"metadata: remove {key}; the prefix {names.GROUP}/ is Kuntur's" for key in ours]
    if problems:
        raise ValueError("; ".join(problems))
    return _job(source, metadata, offered["spec"])


def build_trial_job(source: WorkSource) -> Object:
    return _job(source, _Metadata(name="kuntur-check"), {"template": {}})


def _job(source: WorkSource, metadata: _Metadata, spec: Object) -> Object:
    notes = {names.SOURCE_KEY: source.name, names.UNTOLD_ANNOTATION: "accepted"}
    return {
        "apiVersion": names.API_VERSION,
        "kind": "Job",
        "metadata": {
            "name": metadata.name,
            "labels": {**metadata.labels, names.SOURCE_KEY: source.name},
            "annotations": {**metadata.annotations, **notes},
            "finalizers": [names.SOURCE_FINALIZER],
        },
        "spec": spec,
    }
