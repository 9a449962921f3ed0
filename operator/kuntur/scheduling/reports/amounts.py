"""The pool in the units that people ask for: cores, bytes of memory and numbers of devices."""

from collections import Counter, defaultdict
from collections.abc import Container
from dataclasses import dataclass, field

from kuntur.scheduling.model.costs import CORES, devices_in
from kuntur.scheduling.model.resources import WEIGHT_UNIT, Resources, total
from kuntur.scheduling.model.submitter import Group
from kuntur.scheduling.pool.pool import Pool
from kuntur.scheduling.reports.census import Cohorts, one_by_one

Units = defaultdict[str, float]
"""Cores, bytes of memory and numbers of devices, by the names of the resources."""


def _nothing() -> Units:
    return defaultdict(float)


@dataclass(slots=True)
class Standing:
    """What a submitter or a group has and wants, by its tasks' requests."""

    used: Units = field(default_factory=_nothing)
    """What the running tasks request. `allocated` adds the room that is set aside for waiting tasks."""
    allocated: Units = field(default_factory=_nothing)
    demand: Units = field(default_factory=_nothing)
    entitlement: Units = field(default_factory=_nothing)
    quota: Units = field(default_factory=_nothing)


@dataclass(slots=True)
class Backlog:
    """The work that waits for one reason."""

    jobs: int = 0
    tasks: int = 0
    requests: Units = field(default_factory=_nothing)


def reported(pool: Pool) -> tuple[str, ...]:
    """Return the resources that reports show: cores, memory, and the pool's GPUs and other scarce devices."""
    installed, scarce = pool.submitters.groups.capacity.installed, pool.submitters.groups.scarce
    return "cpu", "memory", *(each for each in devices_in(installed) if is_gpu(each) or each in scarce)


def is_gpu(resource: str) -> bool:
    return resource.endswith("/gpu")


def in_units(resources: Resources) -> dict[str, float]:
    return {"cpu": resources.cpu / 1000, "memory": resources.memory, **devices_in(resources)}


def add(amounts: Units, requests: Resources, tasks: float, names: Container[str]) -> None:
    """Add what so many tasks request of the named resources."""
    for name, amount in in_units(requests).items():
        if amount and name in names:
            amounts[name] += tasks * amount


def quota_in_units(pool: Pool, group: Group) -> Units:
    """Return a group's quota of the open machines. It has the same part of the memory as of the cores."""
    groups = pool.submitters.groups
    whole, part = groups.capacity.open, group.quota[CORES] / (groups.root.quota[CORES] or 1)
    devices = {name: group.quota[name] / WEIGHT_UNIT for name in reported(pool) if name in devices_in(whole)}
    return defaultdict(float, cpu=part * whole.cpu / 1000, memory=part * whole.memory, **devices)


def backlogs(pool: Pool, cohorts: Cohorts | None = None) -> dict[str, Backlog]:
    """Return the work that waits, by the reason in its Job's status."""
    found: defaultdict[str, Backlog] = defaultdict(Backlog)
    sizes: Counter[tuple[str, Resources]] = Counter()
    for job, alike in cohorts or one_by_one(pool):
        if job.tasks.idle > 0 and (wait := job.hold or job.wait):
            found[wait.reason].jobs += alike
            sizes[wait.reason, job.demand.requests] += alike * job.tasks.idle
    names = reported(pool)
    for (reason, requests), tasks in sizes.items():
        found[reason].tasks += tasks
        add(found[reason].requests, requests, tasks, names)
    return dict(sorted(found.items()))


def by_machine_class(pool: Pool) -> dict[str, tuple[Resources, Resources]]:
    """Return what is in use on each class of machine, and what the class has in all."""
    sizes: defaultdict[str, list[tuple[Resources, Resources]]] = defaultdict(list)
    for machine in pool.machines.among(pool.machines.members):
        if machine.node:
            sizes[machine.profile.machine_class or ""].append((machine.free, machine.node.allocatable))
    totals = {name: [total(each) for each in zip(*rows, strict=True)] for name, rows in sizes.items()}
    return {name: (whole.less(free), whole) for name, (free, whole) in sorted(totals.items())}
