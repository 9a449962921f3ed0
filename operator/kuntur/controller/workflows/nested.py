"""Linking each nested Workflow to the step that runs it. A run of such a step is one Workflow object."""

from collections.abc import Mapping

from kuntur.api import names
from kuntur.api.metadata.ownership import owner_of
from kuntur.api.statuses import read_workflow_status
from kuntur.controller.workflows.records import Origin, WorkflowRecord
from kuntur.kube.client import Object
from kuntur.scheduling.dag.steps import Run


def origin_of(metadata: Object) -> Origin | None:
    notes = metadata.get("annotations", {})
    if (outer := owner_of(metadata, "Workflow")) and (run := Run.parse(notes.get(names.RUN_ANNOTATION, ""))):
        return Origin(outer["uid"], run, notes.get(names.DIGEST_ANNOTATION))
    return None


def link(record: WorkflowRecord, records: Mapping[str, WorkflowRecord]) -> None:
    """Put a nested Workflow inside its outer one.

    The Workflow must not have taken in any Job. It stays unlinked if the outer Workflow is gone.
    """
    if record.outer or not record.origin or not (outer := records.get(record.origin.outer_uid)):
        return
    run, workflow = record.origin.run, record.workflow
    if workflow.name != outer.workflow.job_name(run.step, run.number):
        record.origin = None  # a copy, which runs by itself
        return
    link(outer, records)
    if outer.is_adrift:
        return
    record.outer = outer
    outer.inner.setdefault(run.step, {})[run.number] = record
    workflow.nest_in(outer.workflow, run.step)


def inherit_progress(record: WorkflowRecord) -> None:
    """Let a nested Workflow that has no status yet go on from the failure of its step's last run."""
    if record.outer and record.origin and not record.status and not record.unreadable:
        earlier = failed_before(record.outer, record.origin.run)
        if earlier:
            record.workflow.restore(read_workflow_status(earlier.status))


def failed_before(outer: WorkflowRecord, run: Run) -> WorkflowRecord | None:
    """Return the Workflow of the step's last run before this one, if that failed."""
    earlier = earlier_runs(outer, run)
    return earlier[-1] if earlier and earlier[-1].status.get("phase") == "Failed" else None


def earlier_runs(outer: WorkflowRecord, run: Run) -> list[WorkflowRecord]:
    """Return the Workflows of a step's earlier runs in order, also from those that `outer` continues.

    A Workflow that starts afresh has no such forerunners, because they are deleted before it is created.
    """
    before = earlier_runs(outer.outer, outer.origin.run) if outer.outer and outer.origin else []
    runs = {
        number: each for holder in (*before, outer) for number, each in holder.inner.get(run.step, {}).items()
    }
    return [runs[number] for number in sorted(runs) if number < run.number]


def unlink(record: WorkflowRecord) -> None:
    if record.outer and record.origin:
        del record.outer.inner[record.origin.run.step][record.origin.run.number]
