"""The Policy resource: how the pool is made up and shared."""

import re
from functools import cached_property
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from kuntur.api.fields.base import (
    AnyCase,
    CheckedExpression,
    Conditions,
    Duration,
    Licences,
    Model,
    Name,
    PositiveDuration,
    UniqueNames,
    keyed_by,
)
from kuntur.api.fields.gang import Gang
from kuntur.api.fields.groups import Group, check_parents
from kuntur.api.fields.job_classes import JobClass, check_defaults
from kuntur.api.fields.limits import Limits
from kuntur.api.fields.node_groups import NodeGroup, check_distinct
from kuntur.api.fields.selectors import LabelSelector
from kuntur.api.machine import MachineSpec, undeclared
from kuntur.api.notations.urls import SCHEMES

_Factor = Annotated[float, Field(gt=0, le=1e12)]
_Weight = Annotated[float, Field(ge=0, le=1e12)]


class FairShare(Model):
    submitter: Annotated[Literal["Namespace", "User", "Job"], AnyCase] = "Namespace"
    """What counts as one submitter, which is the unit that gets a fair share: each Namespace (the default),
    each User (named namespace/user) or each Job (named namespace/job). User and Job trust people not to gain
    extra shares by using more user names or more Jobs."""
    half_life: PositiveDuration = 86_400.0
    """How quickly past usage is forgotten. After this long, usage counts half as much toward a submitter's
    priority. Defaults to 24h."""
    default_priority_factor: _Factor = 1000.0
    """The priority factor of a submitter that gets none from `submitters`. Defaults to 1000."""
    job_order: Annotated[Literal["Share", "FIFO"], AnyCase] = "Share"
    """How a user's part of a submitter's share is divided among that user's Jobs of equal priority. Share
    (the default) divides it equally. FIFO serves the oldest Job first."""
    resource_weights: dict[str, _Weight] = Field(
        default_factory=lambda: {"cpu": 1.0, "nvidia.com/gpu": 8.0, "amd.com/gpu": 8.0}
    )
    """The weight of each resource: per core for CPU, per GiB for memory and storage, and per unit for the
    rest. A task's weight, which is what it costs in fair share, is the sum of its requests times these
    weights, and is at least 0.01. Setting this field replaces the whole default, which is cpu 1,
    nvidia.com/gpu 8 and amd.com/gpu 8, with memory charged as the cores that it leaves idle."""


class Submitter(Model):
    name: str = Field(pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(/.+)?$", max_length=320)
    """The name of the submitter, written as namespace, namespace/user or namespace/job."""
    priority_factor: _Factor | None = None
    """The number by which the submitter's priority is multiplied. A submitter with a lower factor gets a
    larger share. A namespace's factor is the default for the submitters in that namespace."""
    ceiling: _Weight | None = None
    """The maximum total weight of tasks that the submitter may have at the same time (see
    `fairShare.resourceWeights`). A namespace's ceiling limits the sum over all its submitters."""
    limits: Limits = Field(default_factory=dict)
    """The most that the submitter's tasks may request at the same time, such as {cpu: 200, memory: 1Ti}. The
    key `tasks` counts tasks. A namespace's limits apply to the sum over all its submitters."""


class MachineClass(Model):
    name: Name
    """The name of the machine class. Each Machine of the class shows it in `status.class`."""
    node_selector: LabelSelector = Field(default_factory=LabelSelector)
    """Selects the nodes that belong to the class. By default, all nodes are selected."""
    spec: MachineSpec = Field(default_factory=MachineSpec)
    """The terms for the machines of the class. A Machine can override them field by field."""


class Preemption(Model):
    fair_share: bool = False
    """If true, running tasks may be evicted to give a submitter its fair share or a group its quota. A task
    is evicted only after its retirement time. Defaults to false."""
    requirements: CheckedExpression = "RemoteUserPrio > 1.2 * SubmitterUserPrio"
    """A ClassAd expression that must be true for a task to be evicted for another submitter of the same
    group. MY is the machine that runs the task, and TARGET is the waiting Job. Defaults to `RemoteUserPrio >
    1.2 * SubmitterUserPrio`."""
    rank: CheckedExpression | None = None
    """A ClassAd expression that orders the tasks that could be evicted. The task with the highest value is
    evicted first. By default, Kuntur takes the submitter with the worst priority, and of its tasks those of
    the Job with the lowest `priority`, then `resumable` ones, and then the youngest."""
    patience: Duration = 1800.0
    """Nothing is evicted for fair share if enough room is expected to become free within this time. 0 means
    that Kuntur does not wait. Defaults to 30m."""
    protected_time: Duration = 86_400.0
    """How long another controller's pod that nothing would recreate, such as a bare pod, is safe from
    preemption, counted from its start. Defaults to 24h."""


class DataClass(Model):
    name: Name
    """The name by which Jobs and Machines refer to the data class."""
    namespaces: list[Name] = Field(default_factory=list)
    """The namespaces whose Jobs always carry this data class, even if they do not list it."""


class QuarantineTerms(Model):
    failures: int = Field(5, ge=0, le=1_000_000)
    """The minimum number of tasks that must fail in a row on one machine, while their Jobs run well
    elsewhere, before the machine is quarantined. 0 turns off both quarantine and the slowing of suspect
    machines. Defaults to 5."""
    duration: PositiveDuration = 3600.0
    """How long the first quarantine of a machine lasts. Each repeat lasts twice as long as the one before.
    Defaults to 1h."""


class WorkSource(Model):
    name: Name = Field(max_length=63)
    """The name of the work source. Its Jobs carry the name in the label kuntur.dev/source."""
    url: str = Field(pattern=r"^https?://[^/@\s]+(/\S*)?$", max_length=2000)
    """The URL to which the operator sends its POST requests. The URL must not contain credentials, because
    many users may read the Policy."""
    token_secret: Name | None = None
    """The name of a Secret in the operator's namespace. The value of its key `token` is sent to the work
    source as a bearer token. By default, no token is sent."""
    allow_insecure_token: bool = False
    """If true, the token may be sent over plain HTTP to an address other than loopback. Defaults to false."""
    namespace: Name
    """The namespace in which the work source's Jobs are created."""
    node_selector: LabelSelector = Field(default_factory=LabelSelector)
    """Selects the machines whose free room is offered to the work source. By default, all machines are
    selected."""
    interval: PositiveDuration = 30.0
    """How long the operator waits before it asks the work source again, after a request that brought nothing
    to run. Defaults to 30s."""


class ImageRule(Model):
    pattern: str = Field(pattern=r"^[^*]*\*?[^*]*$", min_length=1, max_length=1024)
    """The image as HTCondor submit files name it, such as `/cvmfs/images.example.org/*`. The pattern may have
    one `*`, which matches any text."""
    image: str = Field(pattern=r"^[-\w./:@]*\*?[-\w./:@]*$", min_length=1, max_length=1024)
    """The image in a registry that has the same software. A `*` stands for the text that the pattern's `*`
    matched."""

    def image_for(self, written: str) -> str | None:
        pieces = map(re.escape, self.pattern.rstrip("/").split("*"))
        match = re.fullmatch("(.*)".join(pieces), written.rstrip("/"))
        return match and self.image.replace("*", "".join(match.groups()))


_UrlPrefix = Annotated[str, Field(pattern=rf"^({'|'.join(SCHEMES)})://[^\s?#]+$", max_length=1024)]


def _check_schemes(schemes: dict[str, str]) -> dict[str, str]:
    for scheme in schemes:
        if scheme in SCHEMES:
            raise ValueError(f"tasks download from {scheme} by themselves, so it cannot be mapped")
        if not re.fullmatch("[a-z][a-z0-9+.-]{0,62}", scheme):
            raise ValueError(
                f"{scheme[:63]!r} is no scheme; write it in lower case and without ://, as in osdf"
            )
    return schemes


class PolicySpec(Model):
    """Which nodes form the pool, and how the pool is shared."""

    node_selector: LabelSelector = Field(default_factory=LabelSelector)
    """Selects the nodes that form the pool. By default, all nodes are selected."""
    default_image: str | None = Field(None, min_length=1, max_length=1024)
    """The image for `kuntur run`, and for HTCondor files that name none, when the user gives no
    `--image`."""
    images: Annotated[list[ImageRule], keyed_by("pattern", most=1000)] = Field(default_factory=list)
    """Registry images that replace the `.sif` files, `/cvmfs` folders and `oras://` images of HTCondor submit
    files. The first rule whose pattern matches is used."""
    url_schemes: Annotated[dict[str, _UrlPrefix], AfterValidator(_check_schemes)] = Field(
        default_factory=dict, max_length=100
    )
    """Lets inputs use URLs with other schemes than `http`, `https`, `s3` and `file`. Each key is a scheme,
    such as `osdf`, and its value is the start of the URL that replaces `osdf://`."""
    fair_share: FairShare = Field(default_factory=FairShare)
    """The settings for fair share: who gets a share, what a task costs, and how long past usage counts."""
    submitters: Annotated[list[Submitter], UniqueNames, keyed_by("name", most=10_000)] = Field(
        default_factory=list
    )
    """The priority factors, ceilings and limits of individual submitters."""
    groups: Annotated[
        list[Group], UniqueNames, AfterValidator(check_parents), keyed_by("name", most=2000)
    ] = Field(default_factory=list)
    """The groups among which the pool is divided by quota. Groups can be nested to form a tree."""
    job_classes: Annotated[
        list[JobClass], UniqueNames, AfterValidator(check_defaults), keyed_by("name", most=64)
    ] = Field(default_factory=list)
    """The job classes, each of which gives the same run times, limits and precedence to the Jobs in it."""
    preemption: Preemption = Field(default_factory=Preemption)
    """Whether and how running tasks are evicted for the sake of fair share."""
    claim_worklife: Duration = 0.0
    """How long a submitter may keep room on a machine, counted from when it got the room. During this time,
    when one of its tasks finishes, its next task takes the room without competing for it. Defaults to 0."""
    reserve_after: Duration = 600.0
    """How long a task must wait, while smaller tasks start on machines that it could use, before it may
    reserve a machine. Defaults to 10m."""
    concurrency_limits: Licences = Field(default_factory=dict)
    """The total amount of each thing that tasks share across the pool, such as {matlab: 10} for ten software
    licences. A Job says in its own `concurrencyLimits` how much each task takes."""
    lost_after: PositiveDuration = 600.0
    """How long a node may be not ready before its tasks are requeued. While most nodes are not ready, tasks
    are requeued slowly. While no node is ready, none are requeued. Defaults to 10m."""
    start_timeout: PositiveDuration = 900.0
    """How long a task's pod may take to start a container, for example while it waits for a volume or pulls
    an image. After this time the attempt is withdrawn, which uses no retry. The time does not run while an
    init container runs, and starts again when one ends. Defaults to 15m."""
    priority_classes: list[Name] = Field(default_factory=list)
    """The Kubernetes PriorityClasses that the pod template of a Job may name."""
    data_classes: Annotated[list[DataClass], UniqueNames, keyed_by("name", most=256)] = Field(
        default_factory=list
    )
    """The kinds of data that Jobs may carry and Machines may deny."""
    quarantine: QuarantineTerms = Field(default_factory=QuarantineTerms)
    """When, and for how long, a machine on which tasks keep failing is kept from starting them."""
    machine_classes: Annotated[list[MachineClass], UniqueNames, keyed_by("name", most=256)] = Field(
        default_factory=list
    )
    """The machine classes, each of which gives the same terms to a set of nodes. A node takes its terms from
    the first class that selects it."""
    node_groups: Annotated[
        list[NodeGroup], UniqueNames, AfterValidator(check_distinct), keyed_by("name", most=64)
    ] = Field(default_factory=list)
    """The sets of alike nodes that an autoscaler can add. Kuntur asks for such a node when a task lacks only
    a machine."""
    work_sources: Annotated[list[WorkSource], UniqueNames, keyed_by("name", most=64)] = Field(
        default_factory=list
    )
    """External queues that the operator asks for Jobs when machines have room that no queued task can use."""
    when_backlog_full: Annotated[Literal["Pause", "Drop"], AnyCase] = "Pause"
    """What the operator does when a backlog nears its limit. One backlog holds rows for the history database,
    and the other holds notices for work sources. Pause (the default) stops starting or fetching new work, so
    that nothing is lost. Drop continues, and discards the rows or notices that do not fit."""

    @field_validator("machine_classes")
    @classmethod
    def _denials_are_declared(cls, classes: list[MachineClass], info: ValidationInfo) -> list[MachineClass]:
        declared = [each.name for each in info.data.get("data_classes", ())]
        for each in classes if "data_classes" in info.data else ():
            if unknown := undeclared(
                f"deniedDataClasses of {each.name}", each.spec.denied_data_classes, declared
            ):
                raise ValueError("; ".join(unknown))
        return classes

    @field_validator("node_groups")
    @classmethod
    def _groups_are_in_the_pool(cls, groups: list[NodeGroup], info: ValidationInfo) -> list[NodeGroup]:
        for each in groups if "node_selector" in info.data else ():
            if not info.data["node_selector"].selects(each.labels):
                raise ValueError(f"the labels of {each.name} must include those that spec.nodeSelector needs")
        return groups

    def job_class(self, name: str | None, namespace: str) -> JobClass | None:
        """Return the class with this name or, without a name, the default class of the namespace."""
        if name:
            return next((each for each in self.job_classes if each.name == name), None)
        defaults = (each for each in self.job_classes if each.default and each.is_open_to(namespace))
        return max(defaults, key=lambda each: bool(each.namespaces), default=None)

    def start_timeout_for(self, gang: Gang | None) -> float:
        return (gang.start_timeout if gang else None) or self.start_timeout

    @cached_property
    def data_class_names(self) -> frozenset[str]:
        return frozenset(each.name for each in self.data_classes)


class PolicyStatus(Model):
    """Whether the Policy is in force."""

    observed_generation: int = 0
    """The generation of the spec that this status describes."""
    conditions: Conditions | None = None
    """The conditions of the Policy. While Valid is false, the last valid Policy stays in force.
    WorkSourcesReady is present if the Policy has work sources. QuotaLeftOver is present if the Policy has
    groups, and is false if their quotas leave nothing for the namespaces that are in no group. NamesExist
    is false if the Policy names a namespace, a submitter or a node label that does not exist."""
