"""Finding the mistakes in a manifest that can be found without a cluster."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from pydantic import Field, ValidationError

from kuntur.api.fields.base import NAME_PATTERN, Excerpt, Model, Name, causes, salvage
from kuntur.api.fields.suggestions import VERY_CLOSE, nearest
from kuntur.api.files import problems_outside_workflow
from kuntur.api.job import JobSpec
from kuntur.api.names import API_VERSION
from kuntur.api.plan import Plan
from kuntur.api.step_parts import parts_of
from kuntur.api.workflow import WorkflowSpec
from kuntur.client.submit.slips import slips_in
from kuntur.kube import Object

_VERSIONS = {"Job": API_VERSION, "Workflow": API_VERSION, "ConfigMap": "v1"}
# These values replace the faulty parts of a spec, so that the rest of it can still be checked.
_TEMPLATE = {"spec": {"containers": [{"name": "main", "image": "main"}]}}
_STEPS = [{"name": "main", "job": {"template": _TEMPLATE}}]

_Label = Annotated[str, Field(pattern=NAME_PATTERN, max_length=63)]


class _Metadata(Excerpt):
    name: Name
    namespace: _Label | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)


class _WorkMetadata(_Metadata):
    name: _Label


class _Work(Model):
    api_version: str
    kind: str
    metadata: _WorkMetadata
    spec: dict[str, Any]


class _ConfigMap(Model):
    api_version: str
    kind: str
    metadata: _Metadata
    immutable: bool = False
    data: dict[str, str] = Field(default_factory=dict)
    binary_data: dict[str, str] = Field(default_factory=dict)


def problems_in(body: Object) -> Iterator[str]:
    """The mistakes in a manifest. Each message starts with the path of its field."""
    kind, version = str(body.get("kind", "")), body.get("apiVersion")
    if not (kind and version):
        yield "not a manifest: it needs apiVersion and kind"
        return
    if kind not in _VERSIONS:
        near = nearest(kind, _VERSIONS, VERY_CLOSE)
        mend = f"did you mean {near}?" if near else f"use kubectl apply for a {kind}"
        yield f"kind: only Jobs, Workflows and ConfigMaps are submitted; {mend}"
        return
    if version != _VERSIONS[kind]:
        yield f"apiVersion: must be {_VERSIONS[kind]}, not {version}"
        return
    model = _ConfigMap if kind == "ConfigMap" else _Work
    try:
        model.model_validate(body)
    except ValidationError as error:
        yield from causes(error, "", model)
    if kind != "ConfigMap" and isinstance(spec := body.get("spec"), dict):
        yield from _job_problems(spec) if kind == "Job" else _workflow_problems(spec)
        yield from slips_in(spec)


def job_specs_in(body: Object) -> Iterator[tuple[str, Object]]:
    """Yield the field path and the content of each distinct Job spec in a valid Job or Workflow."""
    if body["kind"] == "Job":
        yield "spec", body["spec"]
    elif body["kind"] == "Workflow":
        for root, plan in Plan(WorkflowSpec.model_validate(body["spec"])).with_nested():
            yield from _job_specs_of(root, plan)


def _job_specs_of(root: str, plan: Plan) -> Iterator[tuple[str, Object]]:
    seen = set()
    for place, whole in enumerate(plan.spec.steps):
        for part in parts_of(whole):
            step = part.step
            if step.nests or step.noop or (shared := id(plan.job_spec(step))) in seen:
                continue
            seen.add(shared)
            if step.job.get("template") is None:
                yield f"{root}.templates.{step.template_name}", plan.merged(step)
            else:
                yield f"{root}.steps[{place}].{part.prefix}job", plan.merged(step)


def sound_template(body: Object, mistakes: Iterable[str]) -> Object | None:
    """The pod template of a faulty Job, if none of the Job's mistakes is in the template."""
    match body:
        case {"apiVersion": version, "kind": "Job", "spec": {"template": {"spec": dict()} as template}}:
            if version == API_VERSION and not any(each.startswith("spec.template") for each in mistakes):
                return dict(template)
    return None


def _job_problems(written: Object) -> Iterator[str]:
    try:
        spec, mistakes = salvage(JobSpec, {"template": None, **written}, {"template": _TEMPLATE})
    except ValidationError as error:  # a rule about several fields, which shows only once each is valid
        yield from (
            causes(error.__context__, model=JobSpec) if isinstance(error.__context__, ValidationError) else ()
        )
        yield from causes(error)
        return
    yield from mistakes
    yield from problems_outside_workflow(spec.inputs or ())
    # A faulty count would make good indexes and gangs look wrong.
    doubtful = ("spec.indexes", "spec.gang") if mistakes else ()
    yield from (each for each in spec.problems() if not each.startswith(doubtful))


def _workflow_problems(written: Object) -> Iterator[str]:
    spec, mistakes = salvage(WorkflowSpec, {"steps": None, **written}, {"steps": _STEPS})
    yield from mistakes
    try:
        Plan(spec)
    except ValueError as error:
        yield from error.args
