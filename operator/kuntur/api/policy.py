"""The Policy resource: how the pool is made up and shared."""

from typing import Annotated, Literal

from pydantic import Field

from kuntur.api.fields import (
    Conditions,
    Model,
    Name,
    PositiveDuration,
    UniqueNames,
    keyed_by,
    one_of,
    words_schema,
)
from kuntur.api.machine import MachineSpec
from kuntur.api.selectors import LabelSelector

_SUBMITTERS = ("Namespace", "User", "Job")
_ORDERS = ("Share", "FIFO")
_Factor = Annotated[float, Field(gt=0, le=1e12)]
_Weight = Annotated[float, Field(ge=0, le=1e12)]


class FairShare(Model):
    submitter: Annotated[
        Literal["Namespace", "User", "Job"], one_of(*_SUBMITTERS), words_schema(*_SUBMITTERS)
    ] = "Namespace"
    """Who gets a share: each Namespace (the default), each User (ns/user) or each Job (ns/job).
    The last two trust users not to multiply themselves."""
    half_life: PositiveDuration = 86_400.0
    """Past usage counts half after this long. Default 24h."""
    default_priority_factor: _Factor = 1000.0
    """The factor of a submitter that is not listed. Default 1000."""
    job_order: Annotated[Literal["Share", "FIFO"], one_of(*_ORDERS), words_schema(*_ORDERS)] = "Share"
    """How a submitter's jobs of equal priority divide its room: Share (equally, the default) or FIFO."""
    resource_weights: dict[str, _Weight] = Field(
        default_factory=lambda: {"cpu": 1.0, "nvidia.com/gpu": 8.0, "amd.com/gpu": 8.0}
    )
    """What each resource costs: per core, per GiB of memory or storage, or per piece. A task costs at least
    0.01. It replaces the default whole: cpu 1, nvidia.com/gpu 8, amd.com/gpu 8."""


class Submitter(Model):
    name: str = Field(pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(/.+)?$", max_length=320)
    """A namespace, or ns/user, or ns/job."""
    priority_factor: _Factor | None = None
    """A lower factor gets more. A namespace's factor is the default for its submitters."""
    ceiling: _Weight | None = None
    """The most weight that it may hold. A namespace's ceiling caps the sum of its submitters."""


class MachineClass(Model):
    name: Name
    """The class's name, shown in each Machine's status."""
    node_selector: LabelSelector = Field(default_factory=LabelSelector)
    """The nodes of the class. Default: all."""
    spec: MachineSpec = Field(default_factory=MachineSpec)
    """Their terms."""


class PolicySpec(Model):
    """How the pool is made up and shared."""

    node_selector: LabelSelector = Field(default_factory=LabelSelector)
    """The pool's nodes. Default: all."""
    fair_share: FairShare = Field(default_factory=FairShare)
    """How usage is charged and remembered."""
    submitters: Annotated[list[Submitter], UniqueNames, keyed_by("name", most=10_000)] = Field(
        default_factory=list
    )
    """Factors and ceilings."""
    lost_after: PositiveDuration = 600.0
    """Tasks on a node that has not been ready for this long are requeued. Default 10m."""
    priority_classes: list[Name] = Field(default_factory=list)
    """The PriorityClasses that templates may name."""
    machine_classes: Annotated[list[MachineClass], UniqueNames, keyed_by("name", most=256)] = Field(
        default_factory=list
    )
    """Terms for sets of nodes. The first class that selects a node applies."""


class PolicyStatus(Model):
    """Whether the Policy is in force."""

    observed_generation: int = 0
    """The generation of the spec that this describes."""
    conditions: Conditions | None = None
    """Valid. While it is false, the last valid Policy stays in force."""
