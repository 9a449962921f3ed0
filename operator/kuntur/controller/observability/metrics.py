"""The Prometheus metrics.

Gauges are read from the pool at each scrape, so a series disappears when the thing that it describes does.
"""

import heapq
from collections import Counter as Tally
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import Protocol, get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from kuntur import clock
from kuntur.api.machine import State
from kuntur.controller.history.recorder import History
from kuntur.controller.observability.class_metrics import class_tasks, limit_gauges
from kuntur.controller.runtime.context import Runtime
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.reasons import FOR_ROOM
from kuntur.scheduling.model.resources import WEIGHT_UNIT
from kuntur.scheduling.reports.amounts import backlogs, by_machine_class, in_units, reported
from kuntur.scheduling.reports.census import Cohorts
from kuntur.scheduling.reports.entitlements import Share, shares

MOST_SHARES = 500

_SHARE_GAUGES = {
    "allocated": "Total weight of the {kind}'s tasks that have a pod or a nomination.",
    "demand": "Weight that the {kind} would have allocated if enough room were free.",
    "entitlement": "Weight that is due to the {kind} at the current priorities, quotas and demand.",
    "real_priority": "The {kind}'s usage in weight, with older usage counting less.",
    "effective_priority": "The {kind}'s real priority times its priority factor. Lower is better.",
}
_SUBMITTER_GAUGES = {
    **_SHARE_GAUGES,
    "jobs_waiting_for_room": "The submitter's Jobs that wait only because the matching machines are busy.",
}
_GROUP_GAUGES = {
    **_SHARE_GAUGES,
    "quota": "The group's quota as a weight, after percentages and scaling are applied.",
}
_RESOURCE_GAUGES = {
    "allocated": "Amount of the resource that the group holds.",
    "demand": "Amount of the resource that the group would hold if enough room were free.",
    "entitlement": "Amount of the resource that is due to the group at the current quotas and demand.",
    "quota": "The group's quota of the resource, on the machines that can take work now.",
}
_UNITS = "in cores, bytes of memory or devices"
_AMOUNT_GAUGES = {
    "allocated": "Requests of the {kind}'s tasks that have a pod or a nomination",
    "demand": "Requests that the {kind} would have allocated if enough room were free",
    "entitlement": "The part of the {kind}'s demand that is due to it",
}
_GROUP_AMOUNT_GAUGES = {**_AMOUNT_GAUGES, "quota": "The group's quota of the machines that can take work now"}


class Outbox(Protocol):
    """The part of the work sources' outbox that the metrics read."""

    lost: int

    def is_backed_up(self, source: str) -> bool: ...


class Metrics(Collector):
    def __init__(
        self,
        runtime: Runtime,
        jobs: Callable[[], Iterable[Job]],
        policy_is_valid: Callable[[], bool],
        history: History,
        outbox: Callable[[], Outbox],
    ) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._runtime = runtime
        self._jobs = jobs
        self._history = history
        self._outbox = outbox
        self._policy_is_valid = policy_is_valid
        self.registry = registry = CollectorRegistry()
        self.evictions = Counter(
            "kuntur_evictions", "Attempts that were stopped and requeued.", ["reason"], registry=registry
        )
        self.evicted_work = Counter(
            "kuntur_evicted_work_seconds",
            "Work done by evicted attempts: their weight times the seconds that they ran.",
            registry=registry,
        )
        self.evicted_amount = Counter(
            "kuntur_evicted_amount_seconds",
            f"Work done by evicted attempts: their requests, {_UNITS}, times the seconds that they ran.",
            ["resource"],
            registry=registry,
        )
        self.task_wait = Histogram(
            "kuntur_task_wait_seconds",
            "Time from a Job's creation to the first start of each of its tasks.",
            buckets=(1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 12 * 3600, 86_400, 3 * 86_400, 7 * 86_400),
            registry=registry,
        )
        self.cycle_duration = Histogram(
            "kuntur_cycle_duration_seconds",
            "Time that a negotiation cycle takes.",
            buckets=(0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10),
            registry=registry,
        )
        ProcessCollector(registry=registry)
        registry.register(self)

    def collect(self) -> Iterator[Metric]:
        runtime = self._runtime
        yield GaugeMetricFamily(
            "kuntur_leader", "1 while this operator is the leader and schedules.", int(runtime.leading)
        )
        errors = CounterMetricFamily(
            "kuntur_api_errors",
            "Failed API requests, by HTTP status. Code 0 means no reply.",
            labels=["code"],
        )
        for code, count in sorted({0: 0, **runtime.client.errors}.items()):
            errors.add_metric([str(code)], count)
        yield errors
        lost = CounterMetricFamily(
            "kuntur_history_lost_rows", "Rows that will never reach the history.", labels=["cause"]
        )
        for cause, count in self._history.backlog.lost.items():
            lost.add_metric([cause], count)
        yield lost
        yield CounterMetricFamily(
            "kuntur_source_lost_notices", "Notices that work sources will never get.", self._outbox().lost
        )
        if runtime.leading:
            yield GaugeMetricFamily(
                "kuntur_policy_valid", "0 while the Policy has a mistake.", int(self._policy_is_valid())
            )
            yield _by_state("kuntur_tasks", "Tasks of the Jobs that exist.", self._tasks())
            yield _by_state("kuntur_machines", "Machines in the pool.", self._machines())
            cohorts = runtime.census.cohorts()
            submitters, groups = shares(runtime.pool, clock.now(), cohorts)
            yield from _shares("submitter", submitters, _SUBMITTER_GAUGES)
            yield from _shares("group", groups, _GROUP_GAUGES)
            yield from _resource_shares(groups)
            names = reported(runtime.pool)
            for name in names:  # a rate needs the series from before the first eviction
                self.evicted_amount.labels(name)
            yield from _amounts("submitter", submitters, _AMOUNT_GAUGES, names)
            yield from _amounts("group", groups, _GROUP_AMOUNT_GAUGES, names)
            yield from self._machine_classes(names)
            yield self._waiting(cohorts)
            yield from self._licences()
            yield class_tasks(runtime.pool, cohorts)
            yield from limit_gauges(runtime.pool, MOST_SHARES)
            yield from self._backlog()

    def _tasks(self) -> dict[str, int]:
        tally = dict.fromkeys(("idle", "held", "running", "succeeded", "failed"), 0)
        for job in self._jobs():
            tasks = job.tasks
            if tasks.live or tasks.succeeded.size or tasks.failed.size:  # a waiting Job has none of these
                tally["running"] += len(tasks.live)
                tally["succeeded"] += tasks.succeeded.size
                tally["failed"] += tasks.failed.size
        for job, alike in self._runtime.census.cohorts():
            tally["held" if job.hold else "idle"] += alike * job.tasks.idle
        return tally

    def _machines(self) -> dict[str, int]:
        pool = self._runtime.pool
        tally = Tally(pool.allocations.on(each).state for each in pool.machines.among(pool.machines.members))
        return {state: tally[state] for state in get_args(State)}

    def _machine_classes(self, names: Iterable[str]) -> Iterator[Metric]:
        classes = by_machine_class(self._runtime.pool)
        for side, (field, meaning) in enumerate((("used", "pods request"), ("allocatable", "there is"))):
            gauge = GaugeMetricFamily(
                f"kuntur_pool_{field}",
                f"What {meaning} on the machines of a class, {_UNITS}.",
                labels=["machine_class", "resource"],
            )
            for machine_class, sides in classes.items():
                amounts, whole = in_units(sides[side]), in_units(sides[1])
                for name in filter(whole.__contains__, names):
                    gauge.add_metric([machine_class or "(none)", name], amounts.get(name, 0))
            yield gauge

    def _waiting(self, cohorts: Cohorts) -> Metric:
        gauge = GaugeMetricFamily(
            "kuntur_waiting_tasks", "Tasks that wait, by the reason in their Job's status.", labels=["reason"]
        )
        waiting = {reason: each.tasks for reason, each in backlogs(self._runtime.pool, cohorts).items()}
        for reason, tasks in ({FOR_ROOM.reason: 0} | waiting).items():
            gauge.add_metric([reason], tasks)
        return gauge

    def _backlog(self) -> Iterator[Metric]:
        backlog, failing = self._history.backlog, self._history.is_failing
        for name, meaning, value in (
            ("failing", "1 while the history's database cannot be written.", int(failing)),
            ("backlog_rows", "Rows that wait for the history's database.", backlog.rows),
            ("backlog_ratio", "Fraction of the history backlog's capacity that is in use.", backlog.fullness),
        ):
            yield GaugeMetricFamily(f"kuntur_history_{name}", meaning, value)
        pausing = GaugeMetricFamily(
            "kuntur_backlog_pausing",
            "1 while new work waits because a backlog is nearly full.",
            labels=["backlog"],
        )
        pausing.add_metric(["history"], self._runtime.pool.jobs.stall is not None)
        sources = self._runtime.pool.policy.work_sources
        pausing.add_metric(["notices"], any(self._outbox().is_backed_up(each.name) for each in sources))
        yield pausing

    def _licences(self) -> Iterator[Metric]:
        limits = self._runtime.pool.submitters.licences
        for field, meaning in (
            ("taken", "Amount of the concurrency limit that tasks have taken."),
            ("most", "Total amount of the concurrency limit."),
        ):
            gauge = GaugeMetricFamily(f"kuntur_concurrency_limit_{field}", meaning, labels=["limit"])
            for name, limit in limits.items():
                gauge.add_metric([name], getattr(limit, field) / WEIGHT_UNIT)
            yield gauge


def _largest(every: dict[str, Share]) -> list[Share]:
    return heapq.nlargest(MOST_SHARES, every.values(), key=attrgetter("allocated", "demand", "real_priority"))


def _resource_shares(groups: dict[str, Share]) -> Iterator[Metric]:
    shown = _largest(groups)
    for field, meaning in _RESOURCE_GAUGES.items():
        gauge = GaugeMetricFamily(f"kuntur_group_resource_{field}", meaning, labels=["group", "resource"])
        for group in shown:
            for resource, share in group.resources.items():
                gauge.add_metric([group.name, resource], getattr(share, field))
        yield gauge


def _amounts(
    kind: str, every: dict[str, Share], gauges: dict[str, str], names: Iterable[str]
) -> Iterator[Metric]:
    shown = _largest(every)
    for field, meaning in gauges.items():
        gauge = GaugeMetricFamily(
            f"kuntur_{kind}_amount_{field}",
            f"{meaning.format(kind=kind)}, {_UNITS}.",
            labels=[kind, "resource"],
        )
        for share in shown:
            for name in names:
                gauge.add_metric([share.name, name], getattr(share.amounts, field).get(name, 0))
        yield gauge


def _shares(kind: str, every: dict[str, Share], gauges: dict[str, str]) -> Iterator[Metric]:
    shown = _largest(every)
    families: dict[str, GaugeMetricFamily | CounterMetricFamily] = {
        field: GaugeMetricFamily(f"kuntur_{kind}_{field}", meaning.format(kind=kind), labels=[kind])
        for field, meaning in gauges.items()
    }
    families["usage_seconds"] = CounterMetricFamily(
        f"kuntur_{kind}_usage_seconds",
        f"The {kind}'s total usage: weight times the seconds for which it was used.",
        labels=[kind],
    )
    for field, family in families.items():
        for share in shown:
            family.add_metric([share.name], getattr(share, field))
        yield family
    yield GaugeMetricFamily(
        f"kuntur_{kind}s_omitted",
        f"Number of {kind}s that have no series, because only {MOST_SHARES} are exported.",
        len(every) - len(shown),
    )


def _by_state(name: str, meaning: str, counts: dict[str, int]) -> Metric:
    gauge = GaugeMetricFamily(name, meaning, labels=["state"])
    for state, count in counts.items():
        gauge.add_metric([state], count)
    return gauge
