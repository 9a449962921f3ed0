"""Creating the Job or the nested Workflow for a step, and recognising which step a Job belongs to."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from kuntur import clock
from kuntur.api import names
from kuntur.api.nesting import nested_spec
from kuntur.api.step_labels import script_name
from kuntur.api.workflow import Step
from kuntur.controller.pods.admission import refusal_in
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.tracking.expiry import delete_work
from kuntur.controller.tracking.records import JobRecord
from kuntur.controller.tracking.resync import Resync
from kuntur.controller.tracking.status import url_of
from kuntur.controller.workflows import late_files
from kuntur.controller.workflows.late_files import Late
from kuntur.controller.workflows.nested import earlier_runs, failed_before
from kuntur.controller.workflows.records import WorkflowRecord
from kuntur.kube.client import STRICT, ApiError, Object, path
from kuntur.kube.gateway import GatewayError
from kuntur.scheduling.dag.steps import Run
from kuntur.scheduling.dag.workflow import Workflow
from kuntur.scheduling.model.reasons import Wait

log = logging.getLogger(__name__)
_AGAIN_SECONDS = 5.0


def build_run(workflow: Workflow, run: Run, kind: str, spec: Object, digest: str | None) -> Object:
    """Build the Job or the nested Workflow that carries out a run."""
    body = _owned_work(workflow, kind, workflow.job_name(run.step, run.number), run.name, spec)
    notes = {names.RUN_ANNOTATION: run.note, **({names.DIGEST_ANNOTATION: digest} if digest else {})}
    if workflow.is_gated(run):
        notes[names.GATED_ANNOTATION] = "true"
    body["metadata"] |= {"annotations": notes, "finalizers": [names.STEP_FINALIZER] if kind == "Job" else []}
    return body


def _owned_work(workflow: Workflow, kind: str, name: str, step: str, spec: Object) -> Object:
    position = workflow.position
    labels = {names.WORKFLOW_LABEL: position.outermost, names.STEP_LABEL: position.label(step)}
    metadata = {"name": name, "labels": labels}
    return _owned(
        workflow, {"apiVersion": names.API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}
    )


def _owned(workflow: Workflow, body: Object) -> Object:
    owner = {"apiVersion": names.API_VERSION, "kind": "Workflow", "name": workflow.name, "uid": workflow.uid}
    references = [{**owner, "controller": True, "blockOwnerDeletion": True}]
    return {**body, "metadata": {**body["metadata"], "ownerReferences": references}}


def run_of(job: JobRecord, workflow: Workflow) -> Run | None:
    """Return the run of a step that the Job carries out.

    Return None for a Job that only looks like a step's Job, such as a copy of one.
    """
    run = Run.parse(job.notes.get(names.RUN_ANNOTATION, ""))
    return run if run and job.job.owner.job == workflow.job_name(run.step, run.number) else None


class StepJobs:
    def __init__(
        self, runtime: Runtime, jobs: Resync, workflows: Resync, *, changed: Callable[[WorkflowRecord], None]
    ) -> None:
        self._runtime = runtime
        self._resyncs = {"jobs": jobs, "workflows": workflows}
        self._changed = changed

    def make(self, record: WorkflowRecord, run: Run, delay: float = 0) -> None:
        record.making.setdefault(run.step, None)
        create = partial(self._create, record, run)
        self._runtime.work_queue.submit(record.lane("making jobs"), (record, run), create, delay)

    def stop(self, job: JobRecord) -> None:
        """Delete a step's Job unless it has finished."""

        async def delete() -> None:
            if not (job.gone or job.job.finished_at):
                await delete_work(self._runtime, job)

        self._runtime.work_queue.submit(job.lane("stopping jobs"), (job.uid, "abort"), delete)

    def stop_nested(self, inner: WorkflowRecord) -> None:
        """Delete a nested Workflow unless it has finished."""

        async def delete() -> None:
            if not (inner.gone or inner.workflow.finished_at):
                await delete_work(self._runtime, inner)

        self._runtime.work_queue.submit(inner.lane("stopping jobs"), (inner.uid, "abort"), delete)

    def tell_of_hold(self, record: WorkflowRecord, run: Run) -> None:
        """Start the `onHold` script of a run whose Job is held. The Workflow does not follow that script."""
        workflow, script = record.workflow, script_name(run.step, "hold")
        if run not in record.told_of_hold and (spec := workflow.script_spec(run.step, "hold")):
            record.told_of_hold.add(run)
            job = _owned_work(workflow, "Job", workflow.job_name(script, run.number), script, spec)

            async def create() -> None:
                if not record.gone and (cause := await self._send(record, job)):
                    log.warning("Workflow %s/%s: %s: %s", record.namespace, workflow.name, script, cause)

            self._runtime.work_queue.submit(record.lane("making jobs"), (record, run, script), create)

    async def find(self, record: WorkflowRecord) -> None:
        """Read the Workflow's Jobs and nested Workflows, without waiting for the watch."""
        query = {"labelSelector": f"{names.WORKFLOW_LABEL}={record.workflow.position.outermost}"}
        for plural, resync in self._resyncs.items():
            async for body in self._runtime.client.items(url_of(plural, record.namespace), query):
                resync.note("MODIFIED", body)

    async def _create(self, record: WorkflowRecord, run: Run) -> None:
        workflow = record.workflow
        if not _is_wanted(record, run):
            return
        try:
            bodies = await self._bodies(record, run)
        except ValueError as error:
            if _is_wanted(record, run):
                del record.making[run.step]
                workflow.refuse(run, Wait("InvalidFile", "; ".join(map(str, error.args))))
        except GatewayError as error:
            self._try_later(record, run, "FileUnavailable", str(error))
        else:
            for body in bodies:
                if _is_wanted(record, run) and (cause := await self._send(record, body)):
                    self._try_later(record, run, "JobRefused", cause)
                    break
        self._changed(record)

    def _try_later(self, record: WorkflowRecord, run: Run, reason: str, cause: str) -> None:
        if _is_wanted(record, run):
            record.making[run.step] = Wait(reason, f"step {run.step}: {cause}")
            self.make(record, run, _AGAIN_SECONDS)

    async def _bodies(self, record: WorkflowRecord, run: Run) -> list[Object]:
        """Return the objects to create for a run, in order. If it needs none, settle the run."""
        workflow = record.workflow
        if step := workflow.nesting_step(run):
            kind, late = "Workflow", await late_files.workflow_of(self._runtime, record, step)
        elif spec := workflow.job_spec(run):
            kind, late = "Job", await late_files.with_items(self._runtime, record, run.name, spec)
        else:
            del record.making[run.step]
            workflow.take_back(run)
            return []
        if not _is_wanted(record, run):
            return []
        if late.spec is None:
            del record.making[run.step]
            workflow.end_without_job(run, 0, clock.now())
            return []
        spec = await self._nested_spec(record, run, step, late) if step else _for_items(workflow, run, late)
        config_maps = (_owned(workflow, each) for each in late.config_maps)
        return [*config_maps, build_run(workflow, run, kind, spec, late.digest)]

    async def _nested_spec(self, record: WorkflowRecord, run: Run, step: Step, late: Late) -> Object:
        """Check and complete the spec. Delete the step's earlier Workflows, unless this continues them."""
        plan = record.workflow.plan
        assert plan is not None
        assert late.spec is not None
        if step.workflow_from:
            await asyncio.to_thread(plan.nest, step, late.spec)
        spec = nested_spec(plan.spec, step, late.spec)
        earlier = failed_before(record, run)
        if earlier and earlier.origin and earlier.origin.digest == late.digest and not step.retry_all:
            return {**spec, "attempt": earlier.workflow.attempt + 1}
        for inner in earlier_runs(record, run):
            await delete_work(self._runtime, inner)
            self._resyncs["workflows"].note("DELETED", {"metadata": {"uid": inner.uid}})
        return spec

    async def _send(self, record: WorkflowRecord, body: Object) -> str | None:
        """Create the object. Return the cause if the cluster refuses it, and None otherwise."""
        client, kind, name = self._runtime.client, body["kind"], body["metadata"]["name"]
        resync = self._resyncs.get(plural := f"{kind.lower()}s")
        url = (url_of if resync else path)(plural, record.namespace)
        try:
            made = await client.create(url, body, STRICT)
        except ApiError as error:
            if refusal := refusal_in(error):
                return refusal.message
            if error.reason != "AlreadyExists":
                raise
            made = await client.get(f"{url}/{name}")
        if resync:
            resync.note("ADDED", made)
        owners = (each["uid"] for each in made["metadata"].get("ownerReferences", ()))
        return None if record.uid in owners else f"another {kind} is named {name}; delete that one"


def _for_items(workflow: Workflow, run: Run, late: Late) -> Object:
    """Return the spec of a Job, which runs all its tasks if their items differ from the last run's."""
    assert late.spec is not None
    if run.stage != "job" or late.digest == workflow.of(run.step).item_digest:
        return late.spec
    workflow.of(run.step).note_items(late.digest)
    whole = workflow.job_spec(run) or late.spec
    return {**whole, "itemsFrom": late.spec["itemsFrom"]} if late.digest else whole


def _is_wanted(record: WorkflowRecord, run: Run) -> bool:
    return not record.gone and run.step in record.making and record.workflow.of(run.step).runs == run.number
