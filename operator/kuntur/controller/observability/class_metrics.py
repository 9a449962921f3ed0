"""The metrics of job classes, and of the Policy's limits per resource."""

import heapq
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from kuntur.scheduling.pool.pool import Pool
from kuntur.scheduling.reports.census import Cohorts

_SCOPES = {"SubmitterLimit": "submitter", "GroupLimit": "group", "ClassLimit": "class"}


def class_tasks(pool: Pool, cohorts: Cohorts) -> Metric:
    classes = pool.submitters.limits.classes
    tally = {(name, state): 0 for name in classes for state in ("idle", "held", "running")}
    if classes:
        for job, alike in cohorts:
            if name := job.demand.job_class:
                tally[name, "held" if job.hold else "idle"] += alike * job.tasks.idle
        for attempt in pool.attempts():
            if attempt.job_class in classes:
                tally[attempt.job_class, "running"] += 1
    gauge = GaugeMetricFamily(
        "kuntur_job_class_tasks", "Unfinished tasks of each job class.", labels=["job_class", "state"]
    )
    for labels, count in tally.items():
        gauge.add_metric(labels, count)
    return gauge


def limit_gauges(pool: Pool, most_series: int) -> Iterator[Metric]:
    """Yield the use and the size of the fullest limits."""
    shown = heapq.nlargest(
        most_series, pool.submitters.limits.declared(), key=lambda limit: limit.taken / (limit.most or 1)
    )
    for field, meaning in (
        ("taken", "Amount of a limit per resource that tasks have taken."),
        ("most", "Total amount of a limit per resource."),
    ):
        gauge = GaugeMetricFamily(f"kuntur_limit_{field}", meaning, labels=["scope", "name", "resource"])
        for limit in shown:
            amount = getattr(limit, field) / (1000 if limit.resource == "cpu" else 1)
            gauge.add_metric([_SCOPES[limit.kind], limit.name, limit.resource or ""], amount)
        yield gauge
