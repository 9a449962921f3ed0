"""A submit file as Jobs, or as a Workflow when one limit has to hold for several Jobs."""

from kuntur.api.fields.items import INLINE_BYTES
from kuntur.api.job import MOST_RUNNING
from kuntur.condor.manifests.arrays import group_arrays, shared_spec, size_fields, take_owner
from kuntur.condor.manifests.limits import Part, check_failure_limits, share_limits, shared_limits, task_count
from kuntur.condor.manifests.steps import STEPS_INLINE_BYTES
from kuntur.condor.manifests.store import Manifest, Store
from kuntur.condor.manifests.workflows import check_workflow
from kuntur.condor.sources.causes import Refusal
from kuntur.condor.sources.files import Line, is_text
from kuntur.condor.sources.reading import Reading
from kuntur.condor.syntax.description import Descriptions
from kuntur.condor.syntax.statements import Assignment, assignment
from kuntur.condor.tasks.task import Span, Submission, Tasks

MOST_JOBS = 5000


def build_jobs(reading: Reading, store: Store) -> list[Manifest]:
    descriptions = Descriptions(reading)
    tasks = Tasks(reading, descriptions)
    submission = Submission(descriptions.of(reading.path, reading.start), before=_assignments(reading))
    arrays = group_arrays(tasks.of(submission))
    tasks.check_keywords()
    check_failure_limits(reading, arrays)
    if len(arrays) > MOST_JOBS:
        cause = f"the tasks differ so much that they make more than {MOST_JOBS:,} Jobs; split the file"
        reading.causes.refuse(arrays[MOST_JOBS][0].shape.place, cause)
    reading.causes.check()
    most = None if arrays[0][0].shape.is_gang else reading.options.max_jobs  # a gang is one job
    if len(arrays) > 1 and (shared_limits(arrays) or (most and most < task_count(*arrays))):
        return [store.manifest("Workflow", _workflow_spec(reading, store, arrays))]
    specs = [_job_spec(reading, store, array, INLINE_BYTES) for array in arrays]
    if most:
        for spec in specs:
            spec["maxRunning"] = min(most, spec.get("maxRunning", MOST_RUNNING))
    return [store.manifest("Job", spec, str(n) if len(specs) > 1 else "") for n, spec in enumerate(specs, 1)]


def _assignments(reading: Reading) -> list[Assignment]:
    """Return the command line's `name=value` arguments, which count as the first lines of the file."""
    found = []
    for number, argument in enumerate(reading.options.assignments, 1):
        name, _, value = argument.partition("=")
        place = f"<arguments>:{number}"
        if not is_text(value):
            raise Refusal(place, "this is not UTF-8 text")
        found.append(assignment(reading, name.strip(), Line(value.strip(), place)))
    return found


def _job_spec(reading: Reading, store: Store, array: list[Span], inline_bytes: int) -> Manifest:
    spec, items = shared_spec(reading, store, array)
    return {**size_fields(array, items, store, inline_bytes), **spec}


def _workflow_spec(reading: Reading, store: Store, arrays: list[list[Span]]) -> Manifest:
    """Return a Workflow of independent steps, whose only purpose is to limit their total tasks."""
    jobs = [_job_spec(reading, store, array, STEPS_INLINE_BYTES // len(arrays)) for array in arrays]
    steps = [{"name": f"part-{number}", "job": job} for number, job in enumerate(jobs, 1)]
    spec: Manifest = {**take_owner(reading, [array[0].shape for array in arrays], jobs)}
    # These act on the submission as a whole, which is now the Workflow.
    for field in ("suspend", "ttlAfterFinished", "maxRunning"):
        if len(values := {job.get(field) for job in jobs}) == 1 and None not in values:
            spec[field] = values.pop()
            for job in jobs:
                del job[field]
    if priority := max(job.get("priority", 0) for job in jobs):
        spec["priority"] = priority
        for job in jobs:
            job.setdefault("priority", 0)
    if "maxRunning" not in spec:
        categories: dict[str, int] = {}
        share_limits(reading, "the file", [*map(Part, arrays, steps)], categories)
        spec |= {"categories": categories} if categories else {}
    if most := reading.options.max_jobs:
        spec["maxRunning"] = min(most, spec.get("maxRunning", most))
    reading.causes.check()
    check_workflow(reading, spec := {**spec, "steps": steps})
    return spec
