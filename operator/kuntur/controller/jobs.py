"""Keeping the pool in step with the Job objects."""

import time
from contextlib import suppress

import orjson

from kuntur.api.fields import salvage
from kuntur.api.job import JobSpec
from kuntur.api.times import parse_time
from kuntur.controller.admission import PURPOSE, Admission
from kuntur.controller.events import Events
from kuntur.controller.jobstatus import JobStatuses, restore_status
from kuntur.controller.pods import Pods
from kuntur.controller.records import JobRecord
from kuntur.controller.reports import Reports
from kuntur.controller.runtime import Runtime
from kuntur.controller.terms import Terms
from kuntur.kube.client import Object
from kuntur.scheduling import holds
from kuntur.scheduling.job import Job, Owner


class Jobs:
    def __init__(self, runtime: Runtime, terms: Terms, events: Events, reports: Reports) -> None:
        self.records: dict[str, JobRecord] = {}
        self._runtime = runtime
        self._events = events
        self._admission = Admission(runtime, terms)
        self.pods = Pods(runtime, terms, self.records, self._admission, reports)
        self.statuses = JobStatuses(runtime, events, saved=self.pods.writes.release, gone=self.forget)

    def observe(self, body: Object) -> None:
        metadata = body["metadata"]
        record = self.records.get(metadata["uid"])
        if "deletionTimestamp" in metadata:
            self.forget(metadata["uid"])
        elif record is None or metadata["generation"] > record.generation:
            # The CRD lets little through that the model refuses. Such a Job is held, and its tasks counted.
            spec, problems = salvage(JobSpec, body["spec"], {"template": {}})
            record = self._update(record, body, spec) if record else self._add(body, spec)
            record.job.flaw = holds.invalid(problems) or record.job.flaw
            if record.job.needs is None:
                self._admission.check(record)
            if record.job.finished_at is not None:
                self.statuses.report(record)
            self._runtime.pool_changed.set()

    def forget(self, uid: str) -> None:
        if record := self.records.pop(uid, None):
            record.gone = True
            self._runtime.pool.remove_job(record.job, time.time())
            self._runtime.pool_changed.set()
            for purpose in (PURPOSE, "ttl"):
                self._runtime.writes.cancel((record, purpose))
            self._events.forget(record)
            self.pods.disown(record)

    def _add(self, body: Object, spec: JobSpec) -> JobRecord:
        metadata, pool = body["metadata"], self._runtime.pool
        owner = Owner.of(metadata["namespace"], metadata["name"], spec)
        job = Job(metadata["uid"], owner, parse_time(metadata["creationTimestamp"]), spec)
        size = len(orjson.dumps({**body, "status": None}))
        record = JobRecord(
            job, metadata["generation"], metadata["resourceVersion"], body.get("status", {}), size
        )
        self.records[job.uid] = record
        restore_status(record)
        if record.item_count is not None:
            with suppress(ValueError):  # admission reads the items again, and names the cause
                pool.size_job(job, record.item_count)
        pool.add_job(job, time.time())
        if job.finished_at is None:
            self._admission.restore_hold(record)
        return record

    def _update(self, record: JobRecord, body: Object, spec: JobSpec) -> JobRecord:
        record.generation = body["metadata"]["generation"]
        if body.get("status", {}) == record.status:
            record.version = body["metadata"]["resourceVersion"]
        self._runtime.pool.update_job(record.job, spec, time.time())
        self.pods.writes.trim(record)
        return record
