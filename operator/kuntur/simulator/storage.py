"""Reads the claims, volumes, StorageClasses and CSIDrivers among the documents of a simulation."""

from typing import Any, Literal, NamedTuple

from pydantic import ConfigDict, Field

from kuntur.api.fields.base import Excerpt, Model, Name
from kuntur.api.fields.selectors import LabelValue
from kuntur.api.pods.emulation import submit_at
from kuntur.api.pods.template import NodeSelector
from kuntur.translation.storage import Key
from kuntur.translation.storage_objects import KINDS, Claim, Facts


class Stored(NamedTuple):
    """One `kubectl apply` of such an object, `at` seconds into the run."""

    at: float
    key: Key
    facts: Facts


class _Metadata(Excerpt):
    name: Name
    namespace: Name = "default"
    labels: dict[str, LabelValue] = Field(default_factory=dict)
    annotations: dict[str, LabelValue] = Field(default_factory=dict)
    deletion_timestamp: str | None = None


class _Affinity(Model):
    required: NodeSelector


class _Csi(Excerpt):
    driver: str


class _Spec(Model):
    model_config = ConfigDict(extra="allow")  # the kind of a volume is the name of a field
    access_modes: (
        list[Literal["ReadWriteOnce", "ReadWriteOncePod", "ReadOnlyMany", "ReadWriteMany"]] | None
    ) = None
    volume_name: str | None = None
    storage_class_name: str | None = None
    node_affinity: _Affinity | None = None
    csi: _Csi | None = None
    attach_required: bool = True


class _Allowed(Model):
    key: str
    values: list[LabelValue]


class _Topology(Model):
    match_label_expressions: list[_Allowed]


class _Status(Excerpt):
    phase: str | None = None


class _Object(Excerpt):
    """The fields that Kuntur reads, of all four kinds."""

    metadata: _Metadata
    spec: _Spec | None = None
    status: _Status | None = None
    provisioner: str | None = None
    volume_binding_mode: Literal["Immediate", "WaitForFirstConsumer"] | None = None
    allowed_topologies: list[_Topology] | None = None


def parse_stored(body: dict[str, Any]) -> Stored:
    parsed, kind = _Object.model_validate(body), KINDS[body["kind"]]
    metadata = parsed.metadata
    return Stored(
        submit_at(metadata.annotations),
        (kind.facts, metadata.namespace if kind.facts is Claim else "", metadata.name),
        kind.read(parsed.model_dump(by_alias=True, exclude_none=True)),
    )
