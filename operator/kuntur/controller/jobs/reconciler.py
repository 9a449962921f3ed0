"""Keeping the pool in step with the Job objects."""

from collections.abc import Callable
from types import MappingProxyType

from kuntur import clock
from kuntur.api.job import JobSpec
from kuntur.api.metadata.ownership import owner_of
from kuntur.api.names import GROUP
from kuntur.controller.jobs.dependants import Dependants
from kuntur.controller.jobs.shared_specs import SharedSpecs
from kuntur.controller.jobs.status import JobStatuses, restore_status
from kuntur.controller.observability.events import Events
from kuntur.controller.pods.admission import PURPOSE, Admission
from kuntur.controller.pods.gang_services import GangServices
from kuntur.controller.pods.quotas import Quotas
from kuntur.controller.pods.reconciler import OtherControllersPods, Pods
from kuntur.controller.pods.reporting import Reports
from kuntur.controller.pool.terms import Terms
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.tracking.expiry import plan_deletion
from kuntur.controller.tracking.records import JobRecord
from kuntur.controller.tracking.status import size_without_status
from kuntur.kube.client import Object
from kuntur.scheduling.model import reasons
from kuntur.translation import jobs

_NO_FINALIZERS = frozenset[str]()
"""Shared, because each empty set takes 200 bytes."""
_NO_NOTES = MappingProxyType[str, str]({})


class Jobs:
    def __init__(
        self, runtime: Runtime, terms: Terms, events: Events, reports: Reports, external: OtherControllersPods
    ) -> None:
        self.records: dict[str, JobRecord] = {}
        self._runtime = runtime
        self._events = events
        self._specs = SharedSpecs()
        self.quotas = Quotas(runtime)
        self._admission = Admission(runtime, terms, self.quotas)
        self.pods = Pods(runtime, terms, self.records, self._admission, self.quotas, reports, external)
        self.statuses = JobStatuses(
            runtime,
            events,
            self._admission,
            saved=self.pods.writes.release,
            stored=self._tell,
            gone=self.forget,
        )
        self.followers: list[Callable[[JobRecord], None]] = [
            Dependants(runtime).follow,
            GangServices(runtime).follow,
        ]
        """Callbacks that run when a Job is seen, when its status is stored and when it is deleted."""

    def observe(self, body: Object) -> None:
        metadata = body["metadata"]
        record, deleting = self.records.get(metadata["uid"]), "deletionTimestamp" in metadata
        if record is None or (metadata["generation"] > record.generation and not deleting):
            spec, problems = self._specs.read(body)  # with problems the Job is held, and its tasks counted
            record = self._update(record, body, spec) if record else self._read(body, spec)
            if not deleting:
                self._take_in(record, problems)
        record.workflow_uid = owner_of(metadata, "Workflow").get("uid")
        heartbeat = record.heartbeat
        record.notes = {
            key: text for key, text in metadata.get("annotations", {}).items() if key.startswith(GROUP)
        } or _NO_NOTES
        record.finalizers = frozenset(metadata.get("finalizers", ())) or _NO_FINALIZERS
        if deleting:
            self._drop(record)
        else:
            if record.heartbeat != heartbeat:
                record.heard_at = clock.monotonic()
                plan_deletion(self._runtime, record)
            if record.unreadable:  # the status may have been corrected
                self.statuses.report(record)
            self._tell(record)

    def forget(self, uid: str) -> None:
        if record := self.records.get(uid):
            self._drop(record)

    def _take_in(self, record: JobRecord, problems: list[str]) -> None:
        job, pool = record.job, self._runtime.pool
        if job.uid not in self.records:
            self.records[job.uid] = record
            pool.jobs.add(job, clock.now())
            if job.finished_at is None:
                self._admission.restore_hold(record)
        if spec_error := reasons.invalid(problems):
            pool.jobs.reject(job, spec_error)
        if job.demand.needs is None or not job.is_vetted:
            self._admission.check(record)
        if job.finished_at is not None:
            self.statuses.report(record)
        self._runtime.pool_changed.set()

    def _drop(self, record: JobRecord) -> None:
        record.gone = True
        if self.records.pop(record.uid, None):
            self._runtime.pool.jobs.remove(record.job, clock.now())
            self._runtime.pool_changed.set()
            self._runtime.work_queue.cancel((record, PURPOSE))
            plan_deletion(self._runtime, record)
            self._events.forget(record)
            self.pods.disown(record)
        self._tell(record)

    def _tell(self, record: JobRecord) -> None:
        for follower in self.followers:
            follower(record)

    def _update(self, record: JobRecord, body: Object, spec: JobSpec) -> JobRecord:
        record.generation, record.spec = body["metadata"]["generation"], spec
        if body.get("status", {}) == record.status:
            record.version = body["metadata"]["resourceVersion"]
        jobs.edit(self._runtime.pool, record.job, spec, clock.now())
        self.pods.writes.trim(record)
        return record

    def _read(self, body: Object, spec: JobSpec) -> JobRecord:
        metadata, job = body["metadata"], jobs.read_job(body, spec)
        record = JobRecord(
            job, spec, metadata["generation"], metadata["resourceVersion"], size_without_status(body)
        )
        restore_status(record, body, self._runtime.pool, self._specs.read_status)
        return record
