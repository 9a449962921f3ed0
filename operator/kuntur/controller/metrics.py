"""The Prometheus metrics. Gauges are read from the pool at each scrape, so a series goes with its subject."""

import heapq
import time
from collections import Counter as Tally
from collections.abc import Callable, Iterable, Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from kuntur.api.machine import State
from kuntur.controller.runtime import Runtime
from kuntur.scheduling.job import Job
from kuntur.scheduling.shares import shares

MOST_SUBMITTERS = 500

_SHARE_GAUGES = {
    "allocated": "Weight of the submitter's tasks that have room.",
    "demand": "Weight that the submitter would hold if room were free.",
    "entitlement": "Weight that is due to the submitter at present priorities and demand.",
    "real_priority": "The submitter's usage, with decay.",
    "effective_priority": "Real priority times the factor; lower is better.",
}


class Metrics(Collector):
    def __init__(self, runtime: Runtime, jobs: Callable[[], Iterable[Job]]) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._runtime = runtime
        self._jobs = jobs
        self.registry = registry = CollectorRegistry()
        self.evictions = Counter(
            "kuntur_evictions", "Attempts that were stopped and requeued.", ["reason"], registry=registry
        )
        self.evicted_work = Counter(
            "kuntur_evicted_work_seconds", "Run time of the attempts that were evicted.", registry=registry
        )
        self.task_wait = Histogram(
            "kuntur_task_wait_seconds",
            "From a Job's creation to the first start of each of its tasks.",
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
            "kuntur_leader", "1 while this operator schedules.", int(runtime.loaded.is_set())
        )
        errors = CounterMetricFamily(
            "kuntur_api_errors", "Failed API requests, by HTTP status; 0 is no reply.", labels=["code"]
        )
        for code, count in sorted({0: 0, **runtime.client.errors}.items()):
            errors.add_metric([str(code)], count)
        yield errors
        if runtime.loaded.is_set():
            yield _by_state("kuntur_tasks", "Tasks of the Jobs that exist.", self._tasks())
            yield _by_state("kuntur_machines", "Machines in the pool.", self._machines())
            yield from self._submitters()

    def _tasks(self) -> dict[str, int]:
        tally = dict.fromkeys(("idle", "held", "running", "succeeded", "failed"), 0)
        for job in self._jobs():
            if job.finished_at is None:
                tally["held" if job.hold else "idle"] += job.tasks.idle
            tally["running"] += len(job.tasks.live)
            tally["succeeded"] += len(job.tasks.succeeded)
            tally["failed"] += len(job.tasks.failed)
        return tally

    def _machines(self) -> dict[str, int]:
        tally = Tally(each.state for each in self._runtime.pool.machines.by_name.values() if each.in_pool)
        return {state: tally[state] for state in get_args(State)}

    def _submitters(self) -> Iterator[Metric]:
        every = shares(self._runtime.pool, time.time())
        shown = heapq.nlargest(
            MOST_SUBMITTERS, every, key=lambda each: (each.allocated, each.demand, each.real_priority)
        )
        for field, meaning in _SHARE_GAUGES.items():
            gauge = GaugeMetricFamily(f"kuntur_submitter_{field}", meaning, labels=["submitter"])
            for share in shown:
                gauge.add_metric([share.submitter], getattr(share, field))
            yield gauge
        usage = CounterMetricFamily(
            "kuntur_submitter_usage_seconds",
            "Weight times the seconds that it was held.",
            labels=["submitter"],
        )
        for share in shown:
            usage.add_metric([share.submitter], share.usage_seconds)
        yield usage
        yield GaugeMetricFamily(
            "kuntur_submitters_omitted", "Submitters past the cap on series.", len(every) - len(shown)
        )


def _by_state(name: str, meaning: str, counts: dict[str, int]) -> Metric:
    gauge = GaugeMetricFamily(name, meaning, labels=["state"])
    for state, count in counts.items():
        gauge.add_metric([state], count)
    return gauge
