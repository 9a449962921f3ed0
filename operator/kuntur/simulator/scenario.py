"""The Scenario document: the nodes of a simulation, and what happens to them. It is not a CRD."""

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import Field, model_validator

from kuntur.api.fields.base import Duration, Model, Name, PositiveDuration, Quantity, Time
from kuntur.api.fields.selectors import LabelValue, Taint
from kuntur.api.notations.quantities import parse_amounts
from kuntur.api.notations.times import parse_time
from kuntur.scheduling.model.machine import Node
from kuntur.scheduling.model.resources import Resources

MOST_NODES = 100_000


class NodeTaint(Model):
    key: str
    value: LabelValue = ""
    effect: Literal["NoSchedule", "NoExecute"] = "NoSchedule"


class Nodes(Model):
    name: Name
    count: int | None = Field(None, ge=0, le=MOST_NODES)
    cpu: Quantity
    memory: Quantity
    resources: dict[str, Quantity] = Field(default_factory=dict)
    labels: dict[str, LabelValue] = Field(default_factory=dict)
    taints: list[NodeTaint] = Field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [self.name] if self.count is None else [f"{self.name}-{n}" for n in range(self.count)]

    def nodes(self) -> Iterator[Node]:
        written = {"pods": 110, "ephemeral-storage": "100Gi", **self.resources}
        size = Resources.of(parse_amounts({**written, "cpu": self.cpu, "memory": self.memory}))
        taints = tuple(Taint(each.key, each.value, each.effect) for each in self.taints)
        usual = {"kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux"}
        for name in self.names:
            yield Node(name, size, {**usual, "kubernetes.io/hostname": name, **self.labels}, taints)


class NodeEvent(Model):
    at: Duration
    machine: str
    removed: bool | None = None
    ready: bool | None = None
    cordoned: bool | None = None
    owner_present: bool | None = None
    broken: bool | None = None
    reject_pods: bool | None = None
    lift_quarantine: bool | None = None

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.model_fields_set == {"at", "machine"}:
            raise ValueError(
                "set one of removed, ready, cordoned, ownerPresent, broken, rejectPods and liftQuarantine"
            )
        return self


class Scenario(Model):
    start: Time = parse_time("2026-01-05T00:00:00Z")
    duration: PositiveDuration
    nodes: list[Nodes] = Field(default_factory=list)
    events: list[NodeEvent] = Field(default_factory=list)

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        if sum(1 if each.count is None else each.count for each in self.nodes) > MOST_NODES:
            raise ValueError(f"a simulation has at most {MOST_NODES:,} nodes")
        known: set[str] = set()
        for name in (name for each in self.nodes for name in each.names):
            if name in known:
                raise ValueError(f"two nodes are named {name}")
            known.add(name)
        for number, event in enumerate(self.events):
            if event.machine not in known:
                raise ValueError(f"events[{number}] names {event.machine}, which is not among the nodes")
        return self
