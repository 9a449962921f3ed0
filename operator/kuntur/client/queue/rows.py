"""Jobs and Workflows as rows of the queue, and their totals."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from kuntur.api.metadata import external_jobs
from kuntur.api.step_labels import SCRIPTS, script_name, step_label
from kuntur.api.totals import COUNTS, Sum
from kuntur.client.cluster.naming import by_run, inner_prefix, name_of, workflow_of
from kuntur.client.queue.gangs import gang_size
from kuntur.kube.client import Object


@dataclass(slots=True)
class Row:
    name: str
    body: Object
    """A Job, Workflow or ExternalJob, whole or in summary. For a step, its latest Job."""
    status: Object
    exists: bool = True
    """False for a step that has no Job."""

    @property
    def namespace(self) -> str:
        return str(self.body["metadata"]["namespace"])

    @property
    def phase(self) -> str:
        return str(self.status.get("phase", "Idle"))

    @property
    def job_class(self) -> str | None:
        """The class that the Job is in, or else the one that it names. The row must hold the whole object."""
        name: str | None = self.status.get("jobClass") or self.body["spec"].get("jobClass")
        return name

    @property
    def gang_size(self) -> int | None:
        return gang_size(self.status)

    @property
    def is_job(self) -> bool:
        return self.is_external or self.body["kind"] == "Job"

    @property
    def is_external(self) -> bool:
        return bool(self.body["kind"] == external_jobs.KIND)

    @property
    def is_step(self) -> bool:
        return bool(self.name.partition("/")[2]) and not self.is_external


def build_rows(bodies: Iterable[Object]) -> list[Row]:
    """The rows, oldest first, with each Workflow's steps after the Workflow."""
    tops: list[Row] = []
    runs: dict[tuple[str, str], dict[str, list[Object]]] = defaultdict(lambda: defaultdict(list))
    for body in sorted(bodies, key=_age):
        if workflow := workflow_of(body):
            runs[body["metadata"]["namespace"], f"{workflow}/"][name_of(body)].append(body)
        else:
            tops.append(Row(name_of(body), body, body.get("status", {})))
    rows = []
    for top in tops:
        rows += [top, *(_step(*each) for each in runs.pop((top.namespace, top.name), {}).items())]
    return [*rows, *(_step(*each) for steps in runs.values() for each in steps.items())]


def with_every_step(rows: list[Row]) -> Iterator[Row]:
    """Add the steps that have no Job, and order all steps as the spec does.

    The rows must hold whole Workflows, not summaries.
    """
    steps = {(row.namespace, row.name): row for row in rows if row.is_step}

    def with_steps(row: Row) -> Iterator[Row]:
        yield row
        if row.is_job or not row.exists:
            return
        known = {name: {"phase": "Succeeded"} for name in row.status.get("succeededSteps", ())}
        known |= {each["name"]: each for each in row.status.get("steps", ())}
        for step in row.body["spec"].get("steps", ()):
            outermost, _, path = (inner_prefix(row.name) + step["name"]).partition("/")
            name = f"{outermost}/{step_label(path)}"
            jobless = Row(name, row.body, known.get(step["name"], {}), exists=False)
            pre, *later = (
                steps.pop((row.namespace, f"{outermost}/{step_label(script_name(path, script))}"), None)
                if field in step
                else None
                for script, field in SCRIPTS.items()
            )
            yield from filter(None, [pre])
            yield from with_steps(steps.pop((row.namespace, name), jobless))
            yield from filter(None, later)

    # Outer steps come first, so that each nested Workflow can claim its own steps.
    tops = [row for row in rows if not row.is_step]
    for row in (*tops, *sorted(steps.values(), key=lambda row: row.is_job)):
        if not row.is_step:
            yield from with_steps(row)
        elif (row.namespace, row.name) in steps:
            yield from with_steps(steps.pop((row.namespace, row.name)))


def add_up(rows: Iterable[Row], sums: Iterable[Sum] = ()) -> dict[str, int]:
    """Add up the rows, and the sums of any Jobs that have no row."""
    tally = Counter(dict.fromkeys(("jobs", "workflows", "tasks", *COUNTS, "held", "notRun"), 0))

    def add(jobs: int, phase: str, status: Object) -> None:
        tally["jobs"] += jobs
        waiting = {"Held": "held", "Failed": "notRun"}.get(phase, "idle")
        for count in COUNTS:
            tally["tasks"] += (tasks := status.get(count, 0))
            tally[waiting if count == "idle" else count] += tasks

    for each in sums:
        add(each.jobs, each.phase, each._asdict())
    for row in rows:
        if row.is_job:
            add(1, row.phase, row.status)
        elif row.exists:
            tally["workflows"] += 1
    return dict(tally)


def _age(body: Object) -> tuple[str, str, str]:
    metadata = body["metadata"]
    return metadata["namespace"], metadata["creationTimestamp"], metadata["name"]


def _step(name: str, jobs: list[Object]) -> Row:
    """One row for all of a step's Jobs. Successes add up, until a Job runs all the tasks again."""
    latest = by_run(jobs)[-1]
    if latest["kind"] == "Workflow":  # it has taken over the progress of the earlier runs
        return Row(name, latest, latest.get("status", {}))
    succeeded = whole = 0
    for status in (job.get("status", {}) for job in by_run(jobs)):
        if (size := sum(status.get(count, 0) for count in COUNTS)) >= whole:
            succeeded, whole = 0, size
        succeeded += status.get("succeeded", 0)
    return Row(name, latest, {**latest.get("status", {}), "succeeded": succeeded})
