"""The CustomResourceDefinitions, generated from the models."""

from dataclasses import dataclass
from typing import Any

import yaml

from kuntur.api.external_job import ExternalJobSpec, ExternalJobStatus
from kuntur.api.fields.base import ANYTHING, Model, rule
from kuntur.api.gateway import GatewayAddressSpec, TicketSpec
from kuntur.api.job import JobSpec, JobStatus
from kuntur.api.machine import MachineSpec, MachineStatus
from kuntur.api.metadata import external_jobs
from kuntur.api.names import GROUP, POLICY_NAME, VERSION
from kuntur.api.policy import PolicySpec, PolicyStatus
from kuntur.api.schema.descriptions import Described
from kuntur.api.workflow import WorkflowSpec, WorkflowStatus

Schema = dict[str, Any]
HEADER = "# Generated from operator/kuntur/api by `make crds`.\n"


def _column(name: str, path: str, kind: str = "string", *, wide: bool = False) -> Schema:
    return {"name": name, "type": kind, "jsonPath": path, **({"priority": 1} if wide else {})}


@dataclass(frozen=True)
class _Resource:
    kind: str
    plural: str
    scope: str
    description: str
    spec: type[Model]
    status: type[Model] | None
    columns: tuple[Schema, ...]
    rules: tuple[Schema, ...] = ()
    short: str = ""


_AGE = _column("Age", ".metadata.creationTimestamp", "date")
_PROGRESS = (
    _column("Phase", ".status.phase"),
    *(
        _column(count.title(), f".status.{count}", "integer")
        for count in ("idle", "running", "succeeded", "failed")
    ),
    _column("Reason", ".status.reason"),
    _AGE,
    _column("Message", ".status.message", wide=True),
)
_OF_TASKS = (*_PROGRESS[:-1], _column("Gang", ".status.gangSize", "integer", wide=True), _PROGRESS[-1])
_FITS_A_LABEL = rule(
    "size(self.metadata.name) <= 63", "the name goes in a label, so 63 characters is the most"
)
_RESOURCES = (
    _Resource(
        "Job",
        "jobs",
        "Namespaced",
        "An array of tasks, which Kuntur matches to machines and runs as pods.",
        JobSpec,
        JobStatus,
        _OF_TASKS,
        (_FITS_A_LABEL,),
    ),
    _Resource(
        "Workflow",
        "workflows",
        "Namespaced",
        "A set of steps that depend on each other (a DAG). Each step runs as a Job.",
        WorkflowSpec,
        WorkflowStatus,
        _PROGRESS,
        (_FITS_A_LABEL,),
        short="flow",
    ),
    _Resource(
        "Machine",
        "machines",
        "Cluster",
        "The terms on which the node of the same name runs tasks.",
        MachineSpec,
        MachineStatus,
        (
            _column("State", ".status.state"),
            _column("Class", ".status.class"),
            _column("Tasks", ".status.tasks", "integer"),
            _column("Free CPU", ".status.free.cpu"),
            _column("Free memory", ".status.free.memory"),
            _column("Window", ".status.window"),
            _column("Closure", ".status.closure.summary"),
            _column("Reason", ".status.reason"),
            _AGE,
        ),
    ),
    _Resource(
        "Policy",
        "policies",
        "Cluster",
        f"The settings of the whole pool. A cluster has one Policy, named {POLICY_NAME}.",
        PolicySpec,
        PolicyStatus,
        (
            _column("Valid", '.status.conditions[?(@.type=="Valid")].status'),
            _column("Message", '.status.conditions[?(@.type=="Valid")].message'),
            _AGE,
        ),
        (rule(f"self.metadata.name == '{POLICY_NAME}'", f"the one Policy is named {POLICY_NAME}"),),
    ),
)
PLURALS = tuple(resource.plural for resource in _RESOURCES)
"""The resources that users and the operator work with."""
_REPORT = _Resource(
    external_jobs.KIND,
    external_jobs.PLURAL,
    "Namespaced",
    "A report on another controller's job whose pods Kuntur schedules. Only the operator writes it.",
    ExternalJobSpec,
    ExternalJobStatus,
    (_column("Job", ".spec.job"), *_OF_TASKS),
    short="external",
)
"""Its status is no subresource, so that one request writes the whole report."""
_OF_THE_GATEWAY = (
    _Resource(
        "GatewayAddress",
        "gatewayaddresses",
        "Cluster",
        "Tells commands how to reach the gateway. The gateway writes it when it starts.",
        GatewayAddressSpec,
        None,
        (_column("URL", ".spec.url"), _column("Proxy path", ".spec.proxyPath"), _AGE),
    ),
    _Resource(
        "Ticket",
        "tickets",
        "Cluster",
        "Proves to the gateway for ten minutes who a user is. Its name is the SHA-256 hash of a secret.",
        TicketSpec,
        None,
        (_column("User", ".spec.username"), _AGE),
    ),
)


def definitions() -> list[Schema]:
    return [_definition(resource) for resource in (*_RESOURCES, _REPORT, *_OF_THE_GATEWAY)]


def files() -> dict[str, str]:
    """The contents of crds/, by file name."""
    return {
        f"{each['spec']['names']['plural']}.yaml": HEADER + yaml.dump(each, Dumper=_Plain, sort_keys=False)
        for each in definitions()
    }


class _Plain(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _definition(resource: _Resource) -> Schema:
    spec = _schema_of(resource.spec)
    status = {"status": _open_to_more(_schema_of(resource.status))} if resource.status else {}
    schema = {
        "type": "object",
        "description": resource.description,
        "properties": {"spec": spec, **status},
        **({"required": ["spec"]} if spec.get("required") else {}),
        **({"x-kubernetes-validations": list(resource.rules)} if resource.rules else {}),
    }
    short = (
        (resource.short, f"{resource.short}s") if resource.short else (resource.kind.lower(), resource.plural)
    )
    aliases = {"shortNames": [f"k{each}" for each in short], "categories": ["kuntur"]}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{resource.plural}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": resource.scope,
            "names": {
                "kind": resource.kind,
                "plural": resource.plural,
                "singular": resource.kind.lower(),
                **({} if resource in _OF_THE_GATEWAY else aliases),
            },
            "versions": [
                {
                    "name": VERSION,
                    "served": True,
                    "storage": True,
                    **({"subresources": {"status": {}}} if resource in _RESOURCES else {}),
                    "additionalPrinterColumns": list(resource.columns),
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }


def _schema_of(model: type[Model]) -> Schema:
    schema = model.model_json_schema(schema_generator=Described)
    structural = _structural(schema, schema.pop("$defs", {}))
    # A model's first sentence is for users; the rest is about the code.
    structural["description"] = structural["description"].partition(". ")[0].rstrip(".") + "."
    return structural


def _open_to_more(schema: Schema) -> Schema:
    """Let a schema keep unknown fields at every level.

    Otherwise, after a rollback, the API server would drop the fields that a later version has stored.
    """
    if "items" in schema:
        return {**schema, "items": _open_to_more(schema["items"])}
    if "properties" in schema:
        fields = {name: _open_to_more(each) for name, each in schema["properties"].items()}
        return {**schema, "properties": fields, **ANYTHING}
    return schema


def _structural(schema: Schema, shared: dict[str, Schema]) -> Schema:
    """JSON Schema in the subset that a CRD takes.

    Defaults are left out: a stored one would make an empty Machine override its class.
    """
    schema = {key: value for key, value in schema.items() if key not in ("title", "default")}
    if {"type": "null"} in schema.get("anyOf", ()):
        (present,) = (choice for choice in schema.pop("anyOf") if choice != {"type": "null"})
        return _structural({**present, **schema}, shared)
    if reference := schema.pop("$ref", None):
        return _structural({**shared[reference.rpartition("/")[2]], **schema}, shared)
    if "exclusiveMinimum" in schema:
        schema |= {"minimum": schema["exclusiveMinimum"], "exclusiveMinimum": True}
    if "description" in schema:
        schema["description"] = " ".join(schema["description"].split())
    if "properties" in schema:
        schema.pop("additionalProperties", None)
        schema["properties"] = {
            name: _structural(each, shared) for name, each in schema["properties"].items()
        }
    for key in ("items", "additionalProperties"):
        if key in schema:
            schema[key] = _structural(schema[key], shared)
    return schema
