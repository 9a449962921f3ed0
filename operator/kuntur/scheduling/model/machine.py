"""One machine: a node, its terms and its free room."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple

from kuntur.api.fields.selectors import Taint
from kuntur.api.machine import MachineSpec, Removal, State
from kuntur.api.names import DEDICATED_TAINT, LENT_TAINT, OWN_TAINTS
from kuntur.classad import Ad, Expression, compile_expression
from kuntur.scheduling.model.charge_factors import ChargeTerm
from kuntur.scheduling.model.devices import NO_DEVICES, Devices
from kuntur.scheduling.model.downtime import Downtime
from kuntur.scheduling.model.resources import NOTHING, Resources, total
from kuntur.scheduling.model.windows import ALWAYS, Stretch

NO_TERMS = MachineSpec()
_LENT = Taint(LENT_TAINT, "", "NoSchedule")
_NO_HEADROOM: Mapping[str, Resources] = MappingProxyType({})
_TRUE = compile_expression("true")


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    allocatable: Resources
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    """The taints that keep pods off the node."""
    cordoned: bool = False
    unready_since: float | None = None
    removal: Removal | None = None
    unneeded: bool = False
    """Whether an autoscaler will remove the node unless it gets work."""


class OwnerReport(NamedTuple):
    active_at: float
    """When the owner last touched the machine."""
    load: float
    expires: float = math.inf


class Ban(NamedTuple):
    """A quarantine of a machine, caused by the failures of one namespace's tasks."""

    until: float
    times: int
    for_all: bool


class Closure(NamedTuple):
    """Why no task may start on a machine, however much is free."""

    state: State
    reason: str


class Profile(NamedTuple):
    """The facts about a machine that are derived from its node, its own terms and the Policy."""

    in_pool: bool = False
    machine_class: str | None = None
    terms: MachineSpec = NO_TERMS
    problem: str | None = None
    denied: frozenset[str] = frozenset()
    start: Expression = _TRUE
    rank: Expression | None = None
    preempt: Expression | None = None
    charge: ChargeTerm | None = None
    weight: int = 0
    """The weight that the machine adds to the pool. Quotas divide the total."""
    devices: Devices = NO_DEVICES
    ad: Ad = MappingProxyType({})


def is_preemptible(terms: MachineSpec, rank: Expression | None, preempt: Expression | None) -> bool:
    """Whether a machine's own terms can evict a task: by a window, its owner, `rank` or `preempt`."""
    return bool(terms.windows or terms.owner_idle or (terms.rank_preempts and rank) or preempt)


class Availability(NamedTuple):
    """The part of a machine's state that depends on the time, as of the machine's last review."""

    closure: Closure | None = Closure("Offline", "there is no node of this name")
    stretch: Stretch = ALWAYS
    shunned_by: tuple[str, ...] = ()
    """The namespaces for which the machine is in quarantine."""
    downtime: Downtime | None = None
    """The planned downtime that is in force, or else the next one."""
    lost: bool = False
    """Whether the machine's tasks are given up, because the node is gone or does not answer."""


_UNKNOWN, _ABSENT = Profile(), Availability()


@dataclass(slots=True, eq=False, repr=False)
class Machine:
    """The scheduler's record of one machine. Only the pool changes it.

    The record exists as soon as anything names the machine, since pods, nodes and terms arrive in any order.
    """

    name: str
    slot: int

    # What is given
    node: Node | None = None
    own_terms: MachineSpec = NO_TERMS
    own_problem: str | None = None
    report: OwnerReport | None = None
    bans: dict[str, Ban] = field(default_factory=dict)

    # What the pool derives
    profile: Profile = _UNKNOWN
    availability: Availability = _ABSENT
    sensed: OwnerReport | None = None
    """The owner report that matchmaking uses. It can lag behind `report` by up to a minute."""
    used: Resources = NOTHING
    free: Resources = NOTHING
    """What is allocatable, not used, and not kept as headroom."""
    headroom: Mapping[str, Resources] = field(default_factory=lambda: _NO_HEADROOM)
    """The room that the machine keeps for job classes, by class."""
    kept: Resources = NOTHING
    """The part of the machine's free room that is set aside for nominations."""
    is_nominated: bool = False
    room: Resources | None = None
    """The resources that a new task could take, or None if no task can start on the machine."""

    @property
    def unused(self) -> Resources:
        """What is allocatable and not used."""
        if self.node is None:
            return NOTHING
        return self.node.allocatable if self.used == NOTHING else self.node.allocatable.less(self.used)

    def headroom_for(self, job_class: str | None) -> Resources:
        return self.headroom.get(job_class or "", NOTHING)

    def free_for(self, job_class: str | None) -> Resources:
        """What is unused, apart from the headroom of other classes."""
        return self.unused.less(total(each for name, each in self.headroom.items() if name != job_class))

    @property
    def on_offer(self) -> Resources:
        """The free resources that are not set aside for a nomination."""
        return self.free if self.kept == NOTHING else self.free.less(self.kept)

    @property
    def lent(self) -> bool:
        return bool(self.profile.terms.windows or self.profile.terms.owner_idle)

    @property
    def preemptible(self) -> bool:
        return is_preemptible(self.profile.terms, self.profile.rank, self.profile.preempt)

    @property
    def evicts_for_rank(self) -> bool:
        return self.profile.terms.rank_preempts and self.profile.rank is not None

    @property
    def usable_until(self) -> float:
        """The machine's next closing time, at which its tasks get SIGTERM.

        That is the start of a closure, `drainBy`, or `vacateTime` before the window closes.
        """
        downtime = self.availability.downtime
        window_ends = self.availability.stretch.closes - self.profile.terms.vacate_time
        return min(window_ends, downtime.starts) if downtime else window_ends

    def serves(self, host: str | None) -> bool:
        """Whether the machine's `dedicated` term suits a job whose `Job.host` is `host`.

        A dedicated machine runs only the jobs that ask for it, and those jobs run nowhere else.
        """
        return bool(self.profile.terms.dedicated) if host is None else self.profile.terms.dedicated == host

    @property
    def own_taints(self) -> list[Taint]:
        """The taints with which Kuntur keeps other pods off the node. Its tasks' pods tolerate them."""
        dedicated = self.profile.terms.dedicated
        taints = [Taint(DEDICATED_TAINT, dedicated, "NoSchedule")] if dedicated else []
        # Invalid terms may hide the windows for which the node was tainted.
        lent = self.lent or (self.profile.problem is not None and _LENT in self.taints_in_place)
        return [*taints, _LENT] if lent else taints

    @property
    def taints_in_place(self) -> list[Taint]:
        """The taints of Kuntur's that the node has now."""
        return sorted(each for each in self.node.taints if each.key in OWN_TAINTS) if self.node else []

    def bars(self, data_classes: frozenset[str]) -> bool:
        return not self.profile.denied.isdisjoint(data_classes)
