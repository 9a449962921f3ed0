"""The Machine resource: the terms on which one node runs tasks."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from kuntur.api.fields.attributes import check_attributes
from kuntur.api.fields.base import (
    ATOMIC,
    CheckedExpression,
    Conditions,
    Duration,
    FreeForm,
    HostName,
    Instant,
    Model,
    Name,
    Quantity,
    Time,
    keyed_by,
)
from kuntur.api.fields.charge_factor import ChargeFactor
from kuntur.api.fields.windows import TimeZone, Window
from kuntur.api.notations.quantities import Amounts, parse_amounts

MOST_CLOSURES = 64


State = Literal["Unclaimed", "Claimed", "Retiring", "Owner", "Draining", "Quarantined", "Offline", "Invalid"]
Removal = Literal["Planned", "Imminent", "Done"]


class KeptPerDevice(Model):
    cpu: Quantity | None = None
    """The cores to keep for each free device, such as 4 or 500m. Defaults to three quarters of the machine's
    cores divided by its devices, and at most 8."""
    memory: Quantity | None = None
    """The memory to keep for each free device, such as 32Gi. Defaults to three quarters of the machine's
    memory divided by its devices, and at most 64Gi."""

    def amounts(self) -> Amounts:
        return parse_amounts(self.model_dump(exclude_none=True))


def _one_line(text: str) -> str:
    line = " ".join(text.split())
    if not line.isprintable():
        raise ValueError("it has a character that cannot be printed")
    return line


class PlannedClosure(Model):
    starts: Time = Field(alias="from")
    """The time at which the machine closes and evicts its tasks, such as 2027-03-02T08:00:00Z."""
    ends: Time | None = Field(None, alias="to")
    """The time at which the machine opens again. Without it, the machine stays closed until the entry is
    removed."""
    reason: Annotated[str, Field(max_length=200), AfterValidator(_one_line)] = ""
    """A few words on why the machine closes. Users see them."""

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.ends is not None and self.ends <= self.starts:
            raise ValueError("`to` must be later than `from`")
        return self


class MachineSpec(Model):
    """The terms on which the machine runs tasks.

    A field that a Machine sets overrides the same field of its class.
    """

    start: CheckedExpression = "true"
    """A ClassAd expression that must be true of a Job for its tasks to start on the machine. Running tasks
    are not evicted when it becomes false. Defaults to true."""
    rank: CheckedExpression = "0"
    """A ClassAd expression that says which Jobs the machine prefers. Free room on the machine goes first to
    the Job with the highest value, if that value is above 0. Defaults to 0."""
    rank_preempts: bool = False
    """If true, a waiting Job that the machine ranks above 0 may preempt running tasks that the machine ranks
    lower. Those tasks are evicted after their retirement time. Defaults to false."""
    preempt: CheckedExpression = "false"
    """A ClassAd expression that says when to evict a running task. If it is true of a task, the task is
    evicted once its retirement time is over. A task of which it is already true does not start. Defaults to
    false."""
    charge_factor: ChargeFactor = "1"
    """A ClassAd expression that multiplies what a Job's task on the machine counts toward fair share, quotas
    and ceilings. With 0 the task is free. A value that is not a number from 0 to 1000 counts as 1. Defaults
    to 1."""
    retirement_time: Duration = 3600.0
    """How long each task may run, counted from its start, before it can be evicted because of `rank`, fair
    share or `preempt`. Defaults to 1h."""
    vacate_time: Duration = 120.0
    """How long an evicted task has between SIGTERM and SIGKILL. A Job's pod template may set a shorter grace
    period, but not a longer one. Defaults to 2m."""
    attributes: Annotated[FreeForm, AfterValidator(check_attributes)] = Field(default_factory=dict)
    """Custom attributes for the machine's ad, which is the set of attributes that ClassAd expressions can
    read. A value is a string, a number, a boolean or a list of those. The names of built-in attributes are
    refused."""
    dedicated: HostName = ""
    """Dedicates the machine to the Jobs whose `dedicatedHost` has this value. Kuntur also taints the node
    with the value. An empty string means that the machine is not dedicated."""
    denied_data_classes: list[Name] = Field(default_factory=list, max_length=256)
    """The data classes that the machine refuses. A task that carries one of them never runs here. The machine
    also refuses those that are denied by any machine class that selects its node. The rule does not cover
    pods that Kuntur does not schedule."""
    time_zone: TimeZone = "UTC"
    """The machine's time zone, as an IANA name such as Europe/Berlin. It applies to `windows` and to the
    attributes ClockMin and ClockDay. Defaults to UTC."""
    windows: tuple[Window, ...] = Field((), max_length=64)
    """The periods in which tasks may run on the machine, by day of the week or by date. Windows that touch or
    overlap are merged. If the list is absent or empty, tasks may run at any time."""
    owner_idle: Duration = 0.0
    """How long the machine's owner must have been idle before tasks may run, as reported by `kuntur agent`.
    If the report is missing or stale, the owner counts as present. If the field is absent or 0, the owner is
    ignored."""
    devices: list[str] | None = Field(None, max_length=64)
    """The extended resources that are scarce devices, such as nvidia.com/gpu. A task that uses none of them
    runs on the machine only as a last resort. By default they are GPUs, MIG slices, and other resources of
    which the machine has only a few, except network interfaces and device files. An empty list means none."""
    keep_per_device: KeptPerDevice = Field(default_factory=KeptPerDevice)
    """The CPU and memory that tasks which use none of the machine's `devices` must leave for each free
    device. Set both to 0 to keep nothing."""
    max_borrow_time: Duration = 1800.0
    """A task whose `maxRuntime` is at most this long may use the room that is kept for free devices, while no
    task waits for those devices. 0 turns borrowing off. Defaults to 30m."""
    bind_directly: bool = False
    """If true, a task's pod that needs nothing from kube-scheduler is created with `nodeName` set. That skips
    other pods' anti-affinity and the cluster's own scheduler plug-ins. Defaults to false."""
    closures: tuple[PlannedClosure, ...] = Field((), max_length=MOST_CLOSURES)
    """The machine's planned downtimes. Before a closure, the machine starts only tasks that are expected to
    end in time and `resumable` ones. A task with no estimate starts only if the closure is more than a day
    away. The closures of the machine's class apply as well as its own."""
    drain: bool | None = None
    """If true, the machine starts no new tasks and lets its running tasks finish. If false, `drainBy` has no
    effect."""
    drain_by: Time | None = None
    """The time at which the machine evicts its tasks and closes until this field is removed, such as
    2026-03-02T09:00:00Z. Until then, it takes tasks as it does before a closure, unless `drain` is true."""

    def over(self, base: MachineSpec) -> MachineSpec:
        own = {field: getattr(self, field) for field in self.model_fields_set}
        if "closures" in own:
            own["closures"] += base.closures
        if "drain_by" in own and base.drain is False:
            own.setdefault("drain", None)
        return base.model_copy(update=own) if own else base


def undeclared(
    field: str, named: Iterable[str], declared: Collection[str], under: str = "dataClasses"
) -> list[str]:
    """Return a message for each name that the Policy does not declare.

    Names must be declared because a misspelt data class or limit would otherwise restrict nothing.
    """
    known = f"which has {', '.join(sorted(declared))}" if declared else "which has none"
    return [
        f"{field}: {name} is not among the Policy's {under}, {known}"
        for name in named
        if name not in declared
    ]


class Quarantine(Model):
    namespace: str
    """The namespace whose tasks kept failing on the machine."""
    until: Instant
    """The time at which the quarantine ends. The entry stays in the list until one of the namespace's tasks
    succeeds on the machine."""
    times: int
    """How many times in a row the machine has been quarantined for the namespace. Each quarantine lasts twice
    as long as the one before."""
    for_all: bool
    """Whether the quarantine keeps the tasks of all namespaces off the machine."""


class NodeTaint(Model):
    key: str
    """The key of the taint."""
    value: str
    """The value of the taint."""
    effect: str
    """The effect of the taint: NoSchedule or NoExecute."""


class NodeFacts(Model):
    allocatable: dict[str, str]
    """The resources that the node has available for pods."""
    labels: dict[str, str] = Field(json_schema_extra=ATOMIC)
    """The node's labels."""
    taints: list[NodeTaint]
    """The node's taints that keep pods off it."""
    ready: bool
    """Whether the node is ready."""
    cordoned: bool
    """Whether the node is cordoned."""
    removal: Removal | None = None
    """Set if the node is going away: Planned (its tasks may finish), Imminent (it has only moments left) or
    Done (it has been switched off)."""


class PortInUse(Model):
    number: int
    """The port's number."""
    protocol: str
    """TCP, UDP or SCTP."""
    address: str
    """The node's address on which the port is held. 0.0.0.0 stands for all of its addresses."""


class NextClosure(Model):
    starts: Instant = Field(alias="from")
    """The time at which the machine closes, or closed."""
    ends: Instant | None = Field(None, alias="to")
    """The time at which the machine opens again, if that is planned."""
    reason: str | None = None
    """The closure's reason, or `drainBy`."""
    begun: bool
    """Whether the closure is in force."""
    summary: str
    """The times and the reason in one line, in the machine's own time zone."""


class MachineStatus(Model):
    """The machine as the scheduler sees it."""

    observed_generation: int = 0
    """The generation of the spec that this status describes."""
    state: State = "Offline"
    """The state of the machine: Unclaimed (open, with no tasks), Claimed (open, with tasks), Retiring (a task
    is due to be evicted), Owner (outside its windows, or its owner is present), Draining (`drain` is true, or
    a closure has begun), Quarantined, Offline or Invalid."""
    reason: str | None = None
    """Why the machine starts no tasks, or only some tasks."""
    machine_class: str | None = Field(None, alias="class")
    """The name of the entry in the Policy's `machineClasses` from which the machine takes its terms."""
    free: dict[str, str] | None = None
    """The node's allocatable resources, minus the requests of every unfinished pod on it. Pods that Kuntur
    did not create count too."""
    kept: dict[str, str] | None = None
    """The part of `free` that is set aside for waiting tasks that have a nomination on the machine."""
    headroom: dict[str, dict[str, str]] | None = None
    """The part of `free` that the machine keeps for each job class that has a `headroom`."""
    host_ports: list[PortInUse] | None = None
    """The host ports that pods hold on the node, and those that are set aside for nominated tasks."""
    owner: Literal["Away", "Present", "Unknown"] | None = None
    """Whether the machine's owner is Away or Present. The value is Unknown if the agent is not reporting. It
    is set only if the machine's terms include `ownerIdle`."""
    node: NodeFacts | None = None
    """A copy of the facts about the Node that matchmaking needs, for users who may not read Nodes."""
    tasks: int = 0
    """The number of tasks whose pod is starting, running or stopping on the machine."""
    window: str | None = None
    """When the machine's window next opens or closes, as text in the machine's own time zone."""
    window_opens: Instant | None = None
    """The time at which the next window opens. It is set only while no window is open."""
    window_closes: Instant | None = None
    """The time at which the current window closes or, if none is open, the next one."""
    closure: NextClosure | None = None
    """The closure that is in force or, if none is, the next one. `drainBy` counts as a closure with no end,
    and closures that touch or overlap are shown as one."""
    quarantines: Annotated[list[Quarantine], keyed_by("namespace", most=10_000)] | None = None
    """The machine's quarantines, one for each namespace whose tasks kept failing here. To end them early,
    annotate the Machine with kuntur.dev/lift-quarantine=true."""
    ad: FreeForm | None = Field(None, json_schema_extra=ATOMIC)
    """The machine's attributes as ClassAd expressions see them, except for the labels and the attributes that
    change with time."""
    valid_terms: FreeForm | None = Field(None, json_schema_extra=ATOMIC)
    """The last valid value of each field of the spec. While a field has a mistake, its value here stays in
    force."""
    conditions: Conditions | None = None
    """The condition Valid, which says whether the machine's terms can be used."""
