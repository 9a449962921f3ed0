"""A pool that holds every Job and running task of the cluster, as a restarted operator would build it."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial

from kuntur.api import names
from kuntur.api.metadata.ownership import owner_of
from kuntur.api.notations.indexes import IndexSet
from kuntur.api.notations.times import parse_time
from kuntur.api.pods.footprint import Footprint
from kuntur.api.pods.needs import pod_footprint, pod_requests
from kuntur.api.pods.neighbours import Neighbours, host_ports
from kuntur.api.pods.resource_quota import read_quota
from kuntur.api.statuses import read_workflow_status
from kuntur.client.pool.replica import add_machines
from kuntur.client.pool.snapshot import Snapshot
from kuntur.controller.jobs.status import restore_status
from kuntur.controller.pods.foreign_pods import charged_as
from kuntur.controller.pool.reservations import restore_reservations
from kuntur.controller.tracking.external_pods import read_external
from kuntur.controller.tracking.pod_size import read_size
from kuntur.controller.tracking.pod_state import Identity, PodState, is_terminal, read_identity, read_state
from kuntur.controller.tracking.records import JobRecord
from kuntur.controller.workflows.nested import origin_of
from kuntur.controller.workflows.records import Origin, new_workflow, read_spec
from kuntur.gateway.estimates.external_copy import ExternalCopy
from kuntur.kube.client import Object
from kuntur.scheduling.cycle.enforce_terms import enforce_terms
from kuntur.scheduling.dag.steps import Run
from kuntur.scheduling.dag.workflow import Workflow
from kuntur.scheduling.machines.availability import owner_present
from kuntur.scheduling.model.allocation import Attempt, StopReason
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.limits import Limit
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.reasons import Wait, invalid
from kuntur.scheduling.model.workload import Owner
from kuntur.scheduling.pool.pool import Pool
from kuntur.translation import jobs
from kuntur.translation.accounts import restore_accounts
from kuntur.translation.storage import read_storage

log = logging.getLogger(__name__)


class PoolCopy:
    """Give it the lists that `add` knows, in that order, and then call `finish`."""

    def __init__(self, snapshot: Snapshot, now: float) -> None:
        self.pool = pool = Pool()
        self._now, self._accounts = now, snapshot.saved.accounts
        self.external = ExternalCopy(pool, now)
        self._managed: set[str] = set()
        self._workflows: dict[str, Workflow] = {}
        self._origins: dict[Workflow, Origin] = {}
        self._jobs: dict[str, Job] = {}
        self._steps: dict[Job, tuple[Workflow, str]] = {}
        self._outside: defaultdict[str, Counter[Footprint]] = defaultdict(Counter)
        """The pods of each namespace that are not tasks."""
        pool.set_policy(snapshot.saved.policy, now)
        for machine, _ in add_machines(pool, snapshot, now):
            if report := machine.report:  # an owner who is present stays, and one who is away stays away
                lasting = None if owner_present(machine, now) else report._replace(expires=math.inf)
                pool.machines.set_report(machine.name, lasting)

    def add(self, kind: str, bodies: list[Object]) -> None:
        adders: dict[str, Callable[[Object], None]] = {
            "resourcequotas": self._add_quota,
            "workflows": self._add_workflow,
            "jobs": self._add_job,
            "externaljobs": self.external.add_report,
            "namespaces": lambda body: self._managed.add(body["metadata"]["name"]),
            "pods": self._add_pod,
        }
        for body in bodies:
            try:
                adders[kind](body)
            except (KeyError, TypeError, ValueError, RecursionError) as error:
                name = "{namespace}/{name}".format_map(body["metadata"])
                log.warning("start times are estimated without %s %s: %.200r", kind, name, error)

    def finish(self, reservations: Object | None) -> None:
        pool, now = self.pool, self._now
        self.external.finish()
        for workflow in self._workflows.values():
            jobs.open_gates(pool, workflow, now)
        for namespace, quotas in pool.submitters.quotas.items():
            outside = Counter[Limit]()
            for footprint, count in self._outside[namespace].items():
                for limits in quotas.values():
                    outside.update({limit: count * amount for limit, amount in limits.charges(footprint)})
            for limit, amount in outside.items():
                pool.submitters.set_outside(limit, amount)
        if self._accounts:
            restore_accounts(pool, self._accounts, min(parse_time(self._accounts.saved_at), now))
        enforce_terms(pool, now)
        if reservations:
            restore_reservations(pool, reservations, now)

    def note_success(self, job: Job, index: int, now: float) -> None:
        """Let the tasks start that waited for this one."""
        if job in self._steps:
            workflow, step = self._steps[job]
            if workflow.chains.followers(step):
                workflow.chains.observe(step, job, partial(IndexSet, [index]))
                jobs.open_gates(self.pool, workflow, now)

    def _add_quota(self, body: Object) -> None:
        metadata = body["metadata"]
        self.pool.set_quota(metadata["namespace"], metadata["name"], read_quota(body), self._now)

    def _add_workflow(self, body: Object) -> None:
        metadata = body["metadata"]
        spec, problems = read_spec(body)
        workflow = new_workflow(metadata, spec)
        if stored := body.get("status"):
            workflow.restore(read_workflow_status(stored))
        if not problems:
            workflow.update(spec)
        jobs.edit_flow(self.pool, workflow.flow, spec)
        self._workflows[workflow.uid] = workflow
        if origin := origin_of(metadata):
            self._origins[workflow] = origin

    def _nested(self, workflow: Workflow) -> Workflow:
        """Put the Workflow inside its outer ones. The list may have had them in any order."""
        if (origin := self._origins.pop(workflow, None)) and (outer := self._workflows.get(origin.outer_uid)):
            workflow.nest_in(self._nested(outer), origin.run.step)
        return workflow

    def _add_job(self, body: Object) -> None:
        pool, now, metadata, status = self.pool, self._now, body["metadata"], body.get("status", {})
        if "deletionTimestamp" in metadata:
            return
        spec, problems = jobs.read_spec(body)
        job = jobs.read_job(body, spec)
        record = JobRecord(job, spec, metadata["generation"], metadata["resourceVersion"], 0)
        restore_status(record, body, pool)
        pool.jobs.add(job, now)
        self._jobs[job.uid] = job
        workflow = self._workflows.get(owner_of(metadata, "Workflow").get("uid", ""))
        run = Run.parse(metadata.get("annotations", {}).get(names.RUN_ANNOTATION, ""))
        if workflow and run and workflow.begin(run):
            pool.jobs.set_flow(job, self._nested(workflow).flow, now)
            if run.stage == "job":
                self._steps[job] = workflow, run.step
                workflow.chains.observe(run.step, job, lambda: job.tasks.succeeded)
        if spec_error := invalid(problems):
            pool.jobs.reject(job, spec_error)
        jobs.vet(pool, job, spec)
        if job.holds.spec_error is None:
            pool.jobs.admit(job, jobs.needs_as_written(job.owner, spec))
            pool.jobs.set_storage(job, read_storage(status))
        # Only the operator can find out whether the cluster still refuses the Job's pods.
        is_held = status.get("phase") == "Held" and status.get("observedGeneration") == record.generation
        if record.unreadable or (is_held and not job.hold):
            pool.jobs.refuse(job, record.unreadable or Wait(status.get("reason", ""), ""))

    def _add_pod(self, pod: Object) -> None:
        if identity := read_identity(pod):
            self._add_task(identity, pod)
        elif not is_terminal(pod):
            self._outside[pod["metadata"]["namespace"]][pod_footprint(pod["spec"])] += 1
            if (sighting := read_external(pod)) and (attempt := self.external.add_pod(sighting, pod)):
                self._adopt(attempt, read_state(pod))
            elif machine := self.pool.machines.by_name.get(pod["spec"].get("nodeName")):
                self._add_ungated(pod, machine)

    def _add_ungated(self, pod: Object, machine: Machine) -> None:
        pool, metadata, size = self.pool, pod["metadata"], read_size(pod)
        pool.machines.occupy(machine, size)
        if ports := host_ports(pod["spec"]):
            pool.neighbourhood.enter(Neighbours(ports), machine)
        if metadata["namespace"] in self._managed and (name := charged_as(metadata, size, machine)):
            pool.ungated.charge(metadata["uid"], Owner(metadata["namespace"], name), machine, size, self._now)

    def _add_task(self, identity: Identity, pod: Object) -> None:
        """Adopt a task's pod. Failed pods are not listed, so none needs `Ending.has_successor`."""
        pool, job = self.pool, self._jobs.get(identity.job_uid or "")
        if job and not identity.counts_for(job, pool):
            job = None
        if job is None and is_terminal(pod):
            return
        state, attempt = read_state(pod), identity.attempt(job, pool.machines.named(identity.machine))
        if job:
            self._learn_defaults(job, pod)
        self._adopt(attempt, state)

    def _adopt(self, attempt: Attempt, state: PodState) -> None:
        pool, now = self.pool, self._now
        pool.adopt(attempt, now)
        pool.began(attempt, min(max(state.running_since or now, attempt.booked_at), now))
        if state.ending:
            pool.end(attempt, state.ending, now)
        elif state.stop_reason:
            pool.stops.note_stopping(attempt, state.stop_reason)
        elif state.deleting:
            pool.stops.note_stopping(attempt, StopReason.PREEMPT)

    def _learn_defaults(self, job: Job, pod: Object) -> None:
        """The gateway makes no dry run, so only a Job's pod shows the requests that admission adds."""
        if (needs := job.workload.pod.needs) and not job.tasks.live:
            requests = pod_requests(pod["spec"]) | needs.requests
            self.pool.jobs.admit(job, needs._replace(requests=requests))
