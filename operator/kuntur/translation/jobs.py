"""Converts a Job resource to a workload, and provides the steps by which the job enters a pool."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from kuntur.api import names
from kuntur.api.fields.base import as_text, salvage
from kuntur.api.fields.dependencies import When
from kuntur.api.job import JobSpec
from kuntur.api.metadata.ownership import owner_of
from kuntur.api.notations.indexes import IndexSet
from kuntur.api.notations.times import parse_time
from kuntur.api.pods.needs import Needs, pod_needs
from kuntur.api.pods.template import as_admitted
from kuntur.api.workflow import WorkflowSpec
from kuntur.scheduling.dag.chains import Opening, closed_gate
from kuntur.scheduling.dag.workflow import Workflow
from kuntur.scheduling.model.job import Flow, Job
from kuntur.scheduling.model.workload import Owner, TaskTemplate, Workload
from kuntur.scheduling.pool.pool import Pool


def read_spec(body: Mapping[str, Any]) -> tuple[JobSpec, list[str]]:
    """Return the Job's spec, and the problems that the model finds in it. The CRD catches most first."""
    return salvage(JobSpec, body["spec"], {"template": {}})


def read_job(body: Mapping[str, Any], spec: JobSpec) -> Job:
    metadata = body["metadata"]
    workflow = owner_of(metadata, "Workflow").get("name")
    if workflow and names.RUN_ANNOTATION in metadata.get("annotations", {}):  # the label names the outermost
        workflow = metadata.get("labels", {}).get(names.WORKFLOW_LABEL, workflow)
    owner = owner_for(sys.intern(metadata["namespace"]), metadata["name"], spec, workflow)
    job = new_job(metadata["uid"], owner, parse_time(metadata["creationTimestamp"]), spec)
    if names.GATED_ANNOTATION in metadata.get("annotations", {}):
        job.tasks.set_gate(closed_gate())
    return job


def owner_for(namespace: str, name: str, spec: JobSpec, workflow: str | None = None) -> Owner:
    return Owner(namespace, name, spec.user, tuple(spec.data_classes), spec.accounting_group, workflow)


def new_job(uid: str, owner: Owner, created: float, spec: JobSpec, flow: Flow | None = None) -> Job:
    """Build the scheduler's job for a spec.

    A job with `itemsFrom` has no tasks until `set_size` is called.
    """
    indexes = IndexSet()
    if not spec.items_from:
        with suppress(ValueError):  # `vet` reports the error
            indexes = spec.selected(spec.size)
    return Job(_workload(uid, owner, created, spec, indexes), flow)


def open_job(uid: str, owner: Owner, created: float, spec: JobSpec) -> Job:
    """Build a job for another controller's pods. `JobRegistry.add_task` gives it a task for each pod."""
    workload = _workload(uid, owner, created, spec, IndexSet())
    if owner.is_protected:  # these two settings would invite an eviction
        workload = replace(workload, resumable=False, retirement_time=None)
    return Job(replace(workload, is_open=True))


def edit(pool: Pool, job: Job, spec: JobSpec, now: float) -> None:
    workload = _workload(job.uid, job.owner, job.created, spec, job.workload.indexes)
    pool.jobs.update(job, replace(workload, is_open=job.workload.is_open), now)


def vet(pool: Pool, job: Job, spec: JobSpec) -> None:
    """Check the spec and compile its expressions, unless that has been done. Both can be slow."""
    pool.jobs.vet(job, spec.problems())


def set_size(pool: Pool, job: Job, spec: JobSpec, size: int) -> None:
    """Set how many items the job has. Raise ValueError if its indexes or gangs do not suit that number."""
    selected = spec.selected(size)
    if spec.gang:
        spec.gang.check(size, selected)
    pool.jobs.set_indexes(job, selected)


def pod_labels(owner: Owner, spec: JobSpec, index: int = 0, leader: int = 0) -> dict[str, str]:
    """Return the labels of a task's pod: those of the template, and Kuntur's own."""
    written = (spec.template.get("metadata") or {}).get("labels") or {}
    return {
        **{key: as_text(value) for key, value in written.items()},
        names.JOB_LABEL: owner.job,
        names.INDEX_LABEL: str(index),
        **({names.GANG_LABEL: str(leader)} if spec.gang else {}),
        **({names.WORKFLOW_LABEL: owner.workflow} if owner.workflow else {}),
    }


def needs_as_written(owner: Owner, spec: JobSpec) -> Needs:
    """Return what the job's pods would ask for in a cluster whose admission control changes nothing."""
    admitted = as_admitted(spec.template, spec.dedicated_host)
    return pod_needs(admitted["spec"], pod_labels(owner, spec), owner.namespace)


def open_gates(pool: Pool, workflow: Workflow, now: float) -> list[Opening]:
    """Let the tasks of the Workflow's chains start whose turn has come. Call this after `advance`."""
    openings = []
    for opening in workflow.chains.take_openings(held=workflow.hold is not None):
        if opening.gate:
            pool.jobs.set_gate(opening.job, opening.gate, now)
        else:
            pool.jobs.let_pass(opening.job, opening.passed)
        openings.append(opening)
    return openings


def edit_flow(pool: Pool, flow: Flow, spec: WorkflowSpec) -> None:
    pool.jobs.update_flow(flow, priority=spec.priority, suspended=spec.suspend, max_running=spec.max_running)


def _workload(uid: str, owner: Owner, created: float, spec: JobSpec, indexes: IndexSet) -> Workload:
    sources: dict[str, When] = {
        each.job: "Succeeded" for each in spec.inputs or () if each.job and each.job != owner.job
    }
    return Workload(
        uid=uid,
        owner=owner,
        created=created,
        indexes=indexes,
        pod=_template(spec),
        gang=spec.gang,
        requirements=spec.requirements,
        rank=spec.rank,
        attributes=spec.attributes,
        dedicated_host=spec.dedicated_host or "",
        after=tuple(({each.job: each.when for each in spec.after} | sources).items()),
        sources=tuple(sources),
        not_before=spec.not_before,
        priority=spec.priority,
        suspended=spec.suspend,
        cancel=IndexSet.parse(spec.cancel or ""),
        max_running=spec.max_running,
        concurrency_limits=spec.concurrency_limits,
        job_class=spec.job_class,
        expected_runtime=spec.expected_runtime,
        max_runtime=spec.max_runtime,
        asked_runtime=spec.max_runtime,
        retirement_time=spec.retirement_time,
        resumable=spec.resumable,
        retries=spec.retries,
        retry_delay=spec.retry_delay,
        grow_memory=spec.grow_memory,
        max_failures=spec.max_failures,
        requeue_codes=tuple(spec.exit_codes.requeue),
        no_retry_codes=tuple(spec.exit_codes.no_retry),
    )


def _template(spec: JobSpec) -> TaskTemplate:
    """Read a template that has not been vetted yet, and so may have any shape.

    A job with a faulty template never starts.
    """
    pod = spec.template.get("spec")
    if not isinstance(pod, dict):
        return TaskTemplate()
    return TaskTemplate(
        grace_period=pod.get("terminationGracePeriodSeconds"),
        priority_class=pod.get("priorityClassName"),
        written=pod,
    )
