"""Reads the input of a simulation.

Whatever the API server would refuse is refused, with all causes listed.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, ValidationError
from pydantic.alias_generators import to_snake

from kuntur.api.fields.base import Excerpt, M, Model, Name, causes
from kuntur.api.fields.documents import Document, read_files
from kuntur.api.job import IMMUTABLE, JobSpec
from kuntur.api.machine import MachineSpec
from kuntur.api.names import API_VERSION, GROUP, POLICY_NAME
from kuntur.api.pods.emulation import submit_at
from kuntur.api.pods.resource_quota import ResourceQuotaSpec
from kuntur.api.policy import PolicySpec
from kuntur.api.workflow import INHERITED, WorkflowSpec
from kuntur.errors import UserError
from kuntur.simulator.batch_jobs import BatchJob, BatchJobSpec, without_effect
from kuntur.simulator.scenario import Scenario
from kuntur.simulator.storage import Stored, parse_stored
from kuntur.translation.kinds.kind import Reference
from kuntur.translation.storage_objects import KINDS

_SPECS: dict[str, type[Model]] = {
    "Job": JobSpec,
    "Workflow": WorkflowSpec,
    "Machine": MachineSpec,
    "Policy": PolicySpec,
    "Scenario": Scenario,
}
_NAMESPACED = ("Job", "Workflow")
_QUOTA = "ResourceQuota"
_FIXED: dict[type[Model], tuple[str, tuple[str, ...]]] = {
    JobSpec: ("Job", IMMUTABLE),
    WorkflowSpec: ("Workflow", INHERITED),
    BatchJob: ("Job", ("template", "count")),
}


class Applied(NamedTuple):
    """One `kubectl apply` of an object, `at` seconds into the run."""

    at: float
    namespace: str
    name: str
    spec: Model


@dataclass
class Manifests:
    scenario: Scenario
    applied: list[Applied]
    """The objects to apply, in order of time."""
    config_maps: dict[tuple[str, str], dict[str, Any]] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    """A line for each document or field that has no part in a simulation."""
    left_out: dict[str, int] = field(default_factory=dict)
    """How many records of a trace became no Job, by cause."""
    open_ended: bool = False
    """Whether the user gave no duration, so that the run ends as soon as nothing more can happen."""
    stored: list[Stored] = field(default_factory=list)
    namespaces: set[str] = field(default_factory=set)
    """The names of the Namespace documents."""


class _Metadata(Excerpt):
    name: Name | None = None
    namespace: Name = "default"
    annotations: dict[str, Any] = Field(default_factory=dict)


class _Object(Model):
    api_version: str
    kind: str
    metadata: _Metadata = Field(default_factory=_Metadata)
    spec: Any = Field(default_factory=dict)
    status: Any = None


class _ConfigMap(Excerpt):
    metadata: _Metadata
    data: dict[str, str] = Field(default_factory=dict)


def read_manifests(paths: Iterable[Path]) -> Manifests:
    return parse_manifests(read_files(paths))


def parse_manifests(documents: Iterable[Document]) -> Manifests:
    placed: list[tuple[str, Applied]] = []
    skipped: list[str] = []
    config_maps, stored, problems = {}, [], []
    namespaces = set()
    for place, body in documents:
        try:
            version, kind = _type_of(body)
            if (version, kind) == ("batch/v1", "Job"):
                placed.append((place, _parse_batch_job(body)))
                skipped += (f"{place}: {each}" for each in without_effect(body))
            elif version.lower().startswith(GROUP) or kind in _SPECS:
                placed.append((place, _parse(body)))
            elif (version, kind) == ("v1", _QUOTA):
                placed.append((place, _parse_quota(body)))
            elif kind in KINDS:
                stored.append(parse_stored(body))
            elif kind == "ConfigMap":
                metadata = _ConfigMap.model_validate(body).metadata
                config_maps[metadata.namespace, metadata.name or ""] = body
            elif kind == "Namespace":
                namespaces.add(_Object.model_validate(body).metadata.name or "")
            else:
                skipped.append(f"{place}: a {kind} has no effect on a simulation")
        except ValidationError as error:
            problems += [f"{place}: {cause}" for cause in causes(error, "")]
        except ValueError as error:
            problems += [f"{place}: {cause}" for cause in error.args]
    placed.sort(key=lambda each: each[1].at)
    scenarios = [each.spec for _, each in placed if isinstance(each.spec, Scenario)]
    problems += _conflicts(placed, scenarios)
    if not problems and not scenarios:
        problems.append(
            "no document of kind Scenario was given; add one to define the nodes and the duration"
        )
    if problems:
        raise UserError(*problems)
    applied = [each for _, each in placed if not isinstance(each.spec, Scenario)]
    return Manifests(scenarios[0], applied, config_maps, skipped, stored=stored, namespaces=namespaces)


def _type_of(body: Any) -> tuple[str, str]:
    if not (isinstance(body, dict) and body.get("apiVersion") and body.get("kind")):
        raise ValueError("not a manifest: it needs apiVersion and kind")
    return str(body["apiVersion"]), str(body["kind"])


def _parse(body: dict[str, Any]) -> Applied:
    version, kind = _type_of(body)
    if kind not in _SPECS:
        raise ValueError(f"kind: {kind} is not one of {', '.join(_SPECS)}")
    if version != API_VERSION:
        raise ValueError(f"apiVersion: a Kuntur {kind} must have {API_VERSION}, not {version}")
    parsed, name = _named(body)
    metadata = parsed.metadata
    if kind == "Policy" and name != POLICY_NAME:
        raise ValueError(f"metadata.name: the one Policy is named {POLICY_NAME}")
    if kind in _NAMESPACED and len(name) > 63:
        raise ValueError("metadata.name: 63 characters is the most")
    spec = _read_spec(_SPECS[kind], parsed, f"{kind} {name}".strip())
    return Applied(
        submit_at(metadata.annotations), metadata.namespace if kind in _NAMESPACED else "", name, spec
    )


def _parse_batch_job(body: dict[str, Any]) -> Applied:
    parsed, own_name = _named(body)
    name = str(Reference(parsed.api_version, parsed.kind, own_name))
    written = _read_spec(BatchJobSpec, parsed, name)
    try:
        spec = written.as_array(own_name)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    return Applied(submit_at(parsed.metadata.annotations), parsed.metadata.namespace, name, spec)


def _parse_quota(body: dict[str, Any]) -> Applied:
    parsed, name = _named(body)
    spec = _read_spec(ResourceQuotaSpec, parsed, f"{_QUOTA} {name}")
    return Applied(submit_at(parsed.metadata.annotations), parsed.metadata.namespace, name, spec)


def _named(body: dict[str, Any]) -> tuple[_Object, str]:
    parsed = _Object.model_validate(body)
    if not (name := parsed.metadata.name or "") and parsed.kind != "Scenario":
        raise ValueError("metadata.name: required")
    return parsed, name


def _read_spec(model: type[M], parsed: _Object, label: str) -> M:
    try:
        return model.model_validate(parsed.spec)
    except ValidationError as error:
        raise ValueError(*(f"{label}: {cause}" for cause in causes(error))) from None


def _conflicts(placed: list[tuple[str, Applied]], scenarios: list[Scenario]) -> Iterator[str]:
    nodes = {name for scenario in scenarios for each in scenario.nodes for name in each.names}
    latest: dict[object, tuple[str, Applied]] = {}
    for place, each in placed:
        kind = type(each.spec)
        if kind is MachineSpec and scenarios and each.name not in nodes:
            yield f"{place}: Machine {each.name} is not among the Scenario's nodes"
        key = kind if kind is Scenario else (kind, each.namespace, each.name)
        earlier_place, earlier = latest.get(key, ("", None))
        latest[key] = place, each
        if earlier is not None and (kind is Scenario or earlier.at == each.at):
            yield f"{place}: this object is already defined at {earlier_place}"
        elif earlier is not None and kind in _FIXED:
            word, fields = _FIXED[kind]
            for name in fields:
                if getattr(earlier.spec, to_snake(name)) != getattr(each.spec, to_snake(name)):
                    cause = f"spec.{name} cannot differ from that at {earlier_place}"
                    yield f"{place}: {word} {each.name}: {cause}"
