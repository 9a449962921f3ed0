"""What a Job's pod template may hold.

The API server has the last word on a pod. These models check only the parts that Kuntur reads or extends.
"""

import copy
from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError, WithJsonSchema

from kuntur.api.fields.base import ANYTHING, ONLY_STRINGS, Excerpt, FreeForm, Model, causes, open_map
from kuntur.api.names import DEDICATED_TAINT, GROUP
from kuntur.api.notations.quantities import parse_quantity
from kuntur.api.pods.needs import PodSpec, affinity_terms, pod_requests

Template = dict[str, Any]

# These have no type, because a stored template may hold anything in their place.
_STRINGS = {**ANYTHING, "additionalProperties": ONLY_STRINGS}
TEMPLATE_SCHEMA = open_map(
    metadata={
        **ANYTHING,
        "description": "The labels and annotations of every task's pod.",
        "properties": {
            "labels": {**_STRINGS, "description": "The pod's labels."},
            "annotations": {**_STRINGS, "description": "The pod's annotations."},
        },
    }
)
PodTemplate = Annotated[FreeForm, WithJsonSchema(TEMPLATE_SCHEMA)]

_Quantities = dict[str, Annotated[Any, BeforeValidator(parse_quantity)]]
_NOT_FOR_TEMPLATES = {
    "metadata": {
        "finalizers": "Kuntur must be able to remove its pods",
        "ownerReferences": "the Job owns its pods",
    },
    "spec": {
        "nodeName": "use spec.requirements to choose a machine",
        "schedulerName": "kube-scheduler binds the pods",
        "schedulingGates": "use spec.suspend to make a Job wait",
    },
}


class _Resources(Model):
    requests: _Quantities = Field(default_factory=dict)
    limits: _Quantities = Field(default_factory=dict)
    claims: list[Any] = Field(default_factory=list)


class _Variable(Excerpt):
    name: str


class _Port(Excerpt):
    container_port: int | None = Field(None, strict=True)
    host_port: int | None = Field(None, strict=True)
    host_ip: str | None = Field(None, alias="hostIP")
    protocol: str | None = None


class _Container(Excerpt):
    name: str
    image: str
    env: list[_Variable] = Field(default_factory=list)
    resources: _Resources | None = None
    ports: list[_Port] | None = None


class _Requirement(Model):
    key: str
    operator: str
    values: list[str] = Field(default_factory=list)


class _Term(Model):
    match_expressions: list[_Requirement] = Field(default_factory=list)
    match_fields: list[_Requirement] = Field(default_factory=list)


class NodeSelector(Model):
    node_selector_terms: list[_Term] = Field(min_length=1)


class _Weighted(Excerpt):
    weight: int = Field(ge=1, le=100, strict=True)


class _Preference(_Weighted):
    preference: _Term | None = None


class _NodeAffinity(Excerpt):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None
    preferred_during_scheduling_ignored_during_execution: list[_Preference] | None = None


class _Selector(Model):
    match_labels: dict[str, str] | None = None
    match_expressions: list[_Requirement] | None = None


class _PodTerm(Excerpt):
    topology_key: str
    label_selector: _Selector | None = None
    match_label_keys: list[str] | None = None
    mismatch_label_keys: list[str] | None = None
    namespaces: list[str] | None = None
    namespace_selector: _Selector | None = None


class _PodPreference(_Weighted):
    pod_affinity_term: _PodTerm


class _PodAffinity(Excerpt):
    required_during_scheduling_ignored_during_execution: list[_PodTerm] | None = None
    preferred_during_scheduling_ignored_during_execution: list[_PodPreference] | None = None


class _Affinity(Excerpt):
    node_affinity: _NodeAffinity | None = None
    pod_affinity: _PodAffinity | None = None
    pod_anti_affinity: _PodAffinity | None = None


class _Spread(_PodTerm):
    max_skew: int = Field(ge=1, strict=True)
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"]
    min_domains: int | None = Field(None, ge=1, strict=True)


class _Toleration(Excerpt):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""


class _ClaimSource(Excerpt):
    claim_name: str


class _ClaimSpec(Excerpt):
    storage_class_name: str | None = None


class _ClaimTemplate(Excerpt):
    spec: _ClaimSpec


class _EphemeralSource(Excerpt):
    volume_claim_template: _ClaimTemplate


class _Volume(Excerpt):
    name: str
    persistent_volume_claim: _ClaimSource | None = None
    ephemeral: _EphemeralSource | None = None


class _Spec(Excerpt):
    containers: list[_Container] = Field(min_length=1)
    init_containers: list[_Container] = Field(default_factory=list)
    resources: _Resources | None = None
    overhead: _Quantities = Field(default_factory=dict)
    node_selector: dict[str, str] = Field(default_factory=dict)
    affinity: _Affinity | None = None
    topology_spread_constraints: list[_Spread] | None = None
    tolerations: list[_Toleration] = Field(default_factory=list)
    volumes: list[_Volume] | None = None
    priority_class_name: str = ""
    termination_grace_period_seconds: int = Field(0, ge=0, strict=True)


class _Metadata(Excerpt):
    labels: dict[str, Any] = Field(default_factory=dict)
    annotations: dict[str, Any] = Field(default_factory=dict)


class _Template(Model):
    metadata: _Metadata | None = None
    spec: _Spec


def template_problems(template: Template) -> list[str]:
    try:
        _Template.model_validate(template)
    except ValidationError as error:
        return causes(error, "spec.template", _Template)
    return [f"spec.template.{problem}" for problem in _forbidden(template)]


def _forbidden(template: Template) -> Iterator[str]:
    for part, fields in _NOT_FOR_TEMPLATES.items():
        for field, why in fields.items():
            if (template.get(part) or {}).get(field):
                yield f"{part}.{field}: remove it; {why}"
    metadata, spec = template.get("metadata") or {}, template["spec"]
    for field in sorted(metadata.keys() - {"labels", "annotations", "name", *_NOT_FOR_TEMPLATES["metadata"]}):
        if metadata[field] is not None:
            yield f"metadata.{field}: remove it; a template's metadata holds labels and annotations"
    for field in ("labels", "annotations"):
        for key in metadata.get(field) or ():
            if key.startswith(f"{GROUP}/"):
                yield f"metadata.{field}: remove {key}; the prefix {GROUP}/ is Kuntur's"
    if spec.get("restartPolicy") not in (None, "Never"):
        yield "spec.restartPolicy: must be Never; use spec.retries to run a task again"
    if not all(any(term.values()) for term in affinity_terms(spec)):
        yield "spec.affinity: an empty term of nodeSelectorTerms matches no node; remove it"


def priority_class_problems(name: str | None, listed: Collection[str]) -> list[str]:
    if not name or name in listed:
        return []
    return [f"spec.template.spec.priorityClassName: {name} is not among the Policy's priorityClasses"]


def with_host_toleration(template: Template, dedicated_host: str | None) -> Template:
    """Add the toleration for a dedicated host's taint, if the Job asks for a dedicated host."""
    if not dedicated_host:
        return template
    toleration = {
        "key": DEDICATED_TAINT,
        "operator": "Equal",
        "value": dedicated_host,
        "effect": "NoSchedule",
    }
    tolerations = [*(template["spec"].get("tolerations") or ()), toleration]
    return {**template, "spec": {**template["spec"], "tolerations": tolerations}}


def requests_cpu(spec: PodSpec) -> bool:
    return pod_requests({**spec, "overhead": None}).get("cpu", 0) > 0


def with_one_cpu(template: Template) -> Template:
    """Return a copy of the template in which the first container requests one CPU.

    A task that requested no CPU would cost nothing and fit anywhere.
    """
    template = copy.deepcopy(template)
    container = template["spec"]["containers"][0]
    resources = container["resources"] = container.get("resources") or {}
    resources["requests"] = {**(resources.get("requests") or {}), "cpu": "1"}
    return template


def with_device_limits(spec: PodSpec) -> dict[str, Any]:
    """Return the spec with a limit for each request of a device or of huge pages that has none.

    Kubernetes demands that such a request has a limit of the same amount.
    """

    def limited(container: dict[str, Any]) -> dict[str, Any]:
        resources = container.get("resources") or {}
        requests, limits = resources.get("requests") or {}, resources.get("limits") or {}
        exact = {
            name: each for name, each in requests.items() if "/" in name or name.startswith("hugepages-")
        }
        return {**container, "resources": {**resources, "limits": exact | limits}} if exact else container

    lists = {key: [*map(limited, spec[key])] for key in ("containers", "initContainers") if spec.get(key)}
    return {**spec, **lists}


def with_variables(template: Template, variables: Mapping[str, str]) -> Template:
    """Return the template with these environment variables in every container.

    They come first, so that the container's own variables can refer to them, and they replace variables of
    the same name.
    """
    # The kubelet turns $$ back into $.
    given = [{"name": name, "value": value.replace("$", "$$")} for name, value in variables.items()]

    def provided(container: dict[str, Any]) -> dict[str, Any]:
        own = (each for each in container.get("env") or () if each["name"] not in variables)
        return {**container, "env": [*given, *own]}

    spec = template["spec"]
    lists = {key: [*map(provided, spec[key])] for key in ("containers", "initContainers") if spec.get(key)}
    return {**template, "spec": {**spec, **lists}} if variables else template


def as_admitted(template: Template, dedicated_host: str | None) -> Template:
    """Return the template as it would be admitted by a cluster that has no admission rules of its own."""
    return with_host_toleration(
        template if requests_cpu(template["spec"]) else with_one_cpu(template), dedicated_host
    )
