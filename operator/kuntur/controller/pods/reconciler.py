"""Keeping the pool in step with the pods: each attempt has one pod, and each pod's end is counted once."""

from dataclasses import replace
from typing import Protocol

from kuntur import clock
from kuntur.controller.pods.admission import Admission
from kuntur.controller.pods.bookings import Bookings
from kuntur.controller.pods.foreign_pods import ForeignPods
from kuntur.controller.pods.gangs import Gangs
from kuntur.controller.pods.mounts import Mounts, is_being_set_up
from kuntur.controller.pods.quotas import Quotas
from kuntur.controller.pods.reporting import Reports
from kuntur.controller.pods.retirement import annotations_for
from kuntur.controller.pods.spec import pod_name
from kuntur.controller.pods.stuck_pods import LOOK_SECONDS, start_timeout
from kuntur.controller.pods.writes import PodWrites
from kuntur.controller.pool.terms import Terms
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.tracking import pod_state
from kuntur.controller.tracking.pod_lifecycle import CleanupEvent, Stage, StageEvent
from kuntur.controller.tracking.pod_state import Identity, PodState
from kuntur.controller.tracking.pod_trouble import Trouble, updated
from kuntur.controller.tracking.records import JobRecord, LaunchPods, TaskPod
from kuntur.kube.client import Object, path
from kuntur.kube.watch import Watch
from kuntur.scheduling.model.allocation import Attempt, Launch
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.pool import replacements
from kuntur.scheduling.pool.outcomes import Ending, Outcome


class OtherControllersPods(Protocol):
    """Follows the pods that Kuntur schedules but has not made. They come through the same watch."""

    def observe(self, pod: Object) -> bool:
        """Return whether this is such a pod, and its room is therefore accounted for."""

    def forget(self, uid: str) -> None: ...


class Pods:
    def __init__(
        self,
        runtime: Runtime,
        terms: Terms,
        jobs: dict[str, JobRecord],
        admission: Admission,
        quotas: Quotas,
        reports: Reports,
        external: OtherControllersPods,
    ) -> None:
        self.watch = Watch(
            runtime.client, path("pods"), changed=self._observe, gone=self._forget, seconds=runtime.pulse
        )
        self.writes = PodWrites(
            runtime, terms, admission, quotas, reports.history, exists=self._exists, not_made=self._not_made
        )
        self._runtime = runtime
        self._pool = runtime.pool
        self._jobs = jobs
        self._admission = admission
        self._quotas = quotas
        self._reports = reports
        self._external = external
        self.foreign_pods = ForeignPods(runtime, reports.machine_changed)
        self._bookings = Bookings(runtime, reports.machine_changed)
        self._mounts = Mounts(runtime, self._stuck)
        self._gangs = Gangs(runtime, self.writes.reconcile)
        self._by_uid: dict[str, TaskPod] = {}
        self._by_attempt: dict[Attempt, TaskPod] = {}
        self._unseen: dict[tuple[str, str], TaskPod] = {}
        self._found_at_start: dict[str, tuple[str, Identity, PodState]] | None = {}

    def start(self, attempt: Attempt, replaces: TaskPod | None = None) -> None:
        assert attempt.job is not None
        record = self._jobs[attempt.job.uid]
        name = pod_name(attempt.job, attempt.index, attempt.number)
        task = TaskPod(
            attempt.owner.namespace,
            name,
            record,
            Stage.BOOKED,
            attempt=attempt,
            needs=attempt.job.workload.pod.needs,
            despite=attempt.job.holds.admission_error,
            replaces=replaces,
        )
        if attempt.launch:
            self._gangs.join(task, attempt, attempt.launch, record)
        self._by_attempt[attempt] = self._unseen[task.namespace, name] = task
        record.pods[task] = None
        self.writes.reconcile(task)

    def reconcile(self, attempt: Attempt) -> None:
        """Update the attempt's pod, because the attempt must stop or its retirement notice has changed."""
        self.writes.reconcile(self._by_attempt[attempt])

    def settle_launches(self) -> None:
        """Report the members of the launches that the pool has counted, and have their ends stored."""
        reported: Launch | None = None
        for attempt, ending, outcome in self._pool.take_settled():
            if task := self._gangs.take(attempt):
                self._counted(task, attempt, ending, outcome, decides=attempt.launch is not reported)
                reported = attempt.launch

    def disown(self, record: JobRecord) -> None:
        """Release the pods of a Job that is gone.

        The garbage collector deletes the pods, unless they were orphaned on purpose.
        """
        for attempt, ending in self._gangs.ended_in(record):
            if member := self._gangs.take(attempt):
                self._reports.ended(member, attempt, ending, None)
        for task in record.pods:
            self.writes.release(task)
            if task.state and task.state.is_gated:
                self.writes.reconcile(task)

    def adopt_found(self) -> list[tuple[TaskPod, Attempt]]:
        """Adopt the pods that existed at start-up, and return those that were not yet counted.

        A task's later attempt may have started before the end of an earlier one was stored, so pods are
        adopted in order of attempt number. Among equal numbers the live pods come first, so that no Job seems
        to have finished too soon.
        """
        assert self._found_at_start is not None
        found, self._found_at_start = self._found_at_start, None

        def order(uid: str) -> tuple[int, bool, float]:
            _, identity, state = found[uid]
            return identity.number, state.ending is not None, state.finished_at or 0

        in_order = sorted(found, key=order)
        latest = {(each.job_uid, each.index): each.number for _, each, _ in map(found.__getitem__, in_order)}
        adopted = []
        for uid in in_order:
            name, identity, state = found[uid]
            if state.ending and identity.number < latest[identity.job_uid, identity.index]:
                state = replace(state, ending=state.ending._replace(has_successor=True))
            task = self._adopt(uid, name, identity, state)
            if task.attempt:
                self.foreign_pods.forget(uid)
                adopted.append((task, task.attempt))
            self._advance(task, state)
            self._quotas.adopt_pod(uid, task)
        self.settle_launches()
        return adopted

    def _observe(self, pod: Object) -> None:
        uid, name = pod["metadata"]["uid"], pod["metadata"]["name"]
        task = self._by_uid.get(uid)
        if task is None and self._external.observe(pod):
            self.foreign_pods.forget(uid)
            self._quotas.observe_pod(pod, None)
            return
        if task is None or task.state is None:
            identity = pod_state.read_identity(pod)
            if identity and self._found_at_start is not None:
                self._found_at_start[uid] = name, identity, pod_state.read_state(pod)
            elif identity:
                task = self._claim(uid, name, identity) or self._adopt(
                    uid, name, identity, pod_state.read_state(pod)
                )
            elif task is None and pod_state.has_finalizer(pod):
                # The pod has lost its labels, so it cannot be counted. Its finalizer must still be removed.
                task = self._by_uid[uid] = TaskPod(
                    pod["metadata"]["namespace"], name, None, Stage.FOUND, uid=uid
                )
        if task is not None:
            if task.attempt:
                self._bookings.follow_binding(task.attempt, pod["spec"].get("nodeName"))
            self._advance(task, pod_state.read_state(pod))
            if task.attempt:
                self._bookings.follow_size(task.attempt, pod)
        if task is None or task.attempt is None:
            self.foreign_pods.observe(pod)
        self._quotas.observe_pod(pod, task)

    def _claim(self, uid: str, name: str, identity: Identity) -> TaskPod | None:
        """Return the task that was booked for a pod that the watch shows for the first time, if any."""
        task = self._unseen.get((identity.owner.namespace, name))
        if task is None or task.record is None or task.attempt is None:
            return None
        if task.uid != uid and identity.job_uid != task.record.job.uid:
            return None
        del self._unseen[task.namespace, name]
        self._identify(task, uid)
        booked = task.attempt
        is_resized = (booked.requests, booked.footprint) != (identity.requests, identity.footprint)
        if task.gang and (is_resized or booked.machine.name != identity.machine):
            self._rebook_member(booked, identity)
            self._admission.check_again(task.record)
        elif is_resized or booked.machine.name != identity.machine:
            # Admission has changed since the dry run, or an earlier operator's request came in late.
            del self._by_attempt[booked]
            self._pool.unbook(booked, clock.now())
            self._pool.stops.note_stopping(self._book(task, identity), booked.stopping)
            self._admission.check_again(task.record)
        return task

    def _rebook_member(self, member: Attempt, identity: Identity) -> None:
        """Follow a member's pod that differs from its booking. Another machine may break the gang's rules."""
        self._pool.resize(member, identity.requests, identity.footprint, clock.now())
        if member.launch and member.machine.name != identity.machine:
            self._pool.move(member, self._pool.machines.named(identity.machine), clock.now())
            self._pool.launches.doom(member.launch)

    def _identify(self, task: TaskPod, uid: str) -> None:
        task.advance(StageEvent.APPEAR)
        task.uid, self._by_uid[uid] = uid, task

    def _adopt(self, uid: str, name: str, identity: Identity, state: PodState) -> TaskPod:
        record = self._jobs.get(identity.job_uid or "")
        task = self._by_uid[uid] = TaskPod(
            identity.owner.namespace, name, record, Stage.FOUND, uid=uid, job_uid=identity.job_uid
        )
        if record is None:
            # A pod that has already ended is booked only so that ending it writes its history row.
            if state.ending is None or (state.has_finalizer and self._reports.history.kept):
                task.advance(StageEvent.ADOPT)
                self._book(task, identity)
            return task
        record.pods[task] = None
        is_late = state.is_gated and self._runtime.loaded.is_set()  # an earlier operator's request
        if identity.counts_for(record.job, self._pool) and not is_late:
            task.advance(StageEvent.ADOPT)
            self._book(task, identity)
            task.despite = record.job.holds.admission_error if state.running_since is None else None
        else:
            task.state = state
            self.writes.release(task)
        return task

    def _book(self, task: TaskPod, identity: Identity) -> Attempt:
        job = task.record.job if task.record and task.record.job in self._pool.jobs else None
        machine = self._pool.machines.named(identity.machine)
        attempt = task.attempt = identity.attempt(job, machine)
        self._by_attempt[attempt] = task
        self._pool.adopt(attempt, clock.now())
        if attempt.launch and task.record:
            self._gangs.join(task, attempt, attempt.launch, task.record)
        self._reports.machine_changed(machine.name)
        self._runtime.pool_changed.set()
        return attempt

    def _advance(self, task: TaskPod, state: PodState) -> None:
        task.state = state
        if (task.record is None or task.record.gone) and state.has_finalizer:
            self.writes.release(task)
        if state.deleting and state.has_finalizer and task.cleanup.wants_release:
            self.writes.reconcile(task)
        attempt = task.attempt
        if attempt is None:
            return
        self._bookings.follow_start(attempt, state)
        if state.bound or state.is_gated or state.trouble:
            self._runtime.unbound.discard(attempt)
        else:
            self._runtime.unbound.add(attempt)
        if state.is_returning:
            self._pool.work_done(attempt)
        ran_and_ended = state.ending and state.ending.refusal is None and state.running_since
        if task.record and (state.phase in ("Running", "Succeeded") or ran_and_ended):
            self._admission.pod_ran(task.record, task.despite)
        if task.gang:
            self._gangs.observe(task, task.gang, state)
        if ending := state.ending:
            self._end(task, ending)
            return
        if state.stop_reason:
            self._pool.stops.note_stopping(attempt, state.stop_reason)
        if trouble := updated(task.trouble, state.trouble, is_set_up=not is_being_set_up(task)):
            self._stuck(task, trouble)
        else:
            task.trouble = None
        if state.idle_since is not None:
            self.writes.reconcile(task, min(LOOK_SECONDS, start_timeout(attempt.job, self._pool.policy)))
        if task.record and is_being_set_up(task):
            self._mounts.keep_an_eye_on(task.record)
        if (
            attempt.stopping
            or state.told_to_stop
            or state.verdict
            or state.is_gated
            or task.is_misbound
            or state.notice != annotations_for(attempt.notice)
        ):
            self.writes.reconcile(task)

    def _stuck(self, task: TaskPod, trouble: Trouble) -> None:
        if task.trouble is None or task.trouble.kind != trouble.kind:
            task.trouble_since = clock.monotonic()
        task.trouble = trouble
        self.writes.reconcile(task)

    def _end(self, task: TaskPod, ending: Ending) -> None:
        gang, task.ended_at = task.gang, clock.now()
        if gang and (machine := self._gangs.other_machine(task, gang, ending)):
            self._replace(task, gang, ending, machine)
            return
        attempt = self._detach(task, StageEvent.END)
        if gang and not gang.record.gone:
            self._pool.end(attempt, self._gangs.end(task, gang, attempt, ending), clock.now())
            self._reports.machine_changed(attempt.machine.name)
        else:
            outcome = self._pool.end(attempt, ending, clock.now())
            self._counted(task, attempt, ending, None if gang else outcome)
        if gang:
            self.settle_launches()

    def _replace(self, task: TaskPod, gang: LaunchPods, refusal: Ending, machine: Machine) -> None:
        """Give a refused member a new pod. Its attempt goes on, so the Job's status has nothing to store."""
        member = self._detach(task, StageEvent.END)
        self._reports.ended(task, member, refusal, Outcome.REFUSED)
        gang.refusals[member.index] = refusal.refusal or ""
        replacements.replace(self._pool, member, refusal, machine, clock.now())
        task.gang = None
        self.writes.release(task)
        self.start(member, replaces=task)
        self._reports.machine_changed(machine.name)

    def _counted(
        self,
        task: TaskPod,
        attempt: Attempt,
        ending: Ending,
        outcome: Outcome | None,
        *,
        decides: bool = True,
    ) -> None:
        self._reports.ended(task, attempt, ending, outcome, decides=decides)
        record = task.record
        if record is None or outcome is None:
            self.writes.release(task)
        else:
            record.unsaved.append(task)
            self._admission.pod_ended(record)

    def _detach(self, task: TaskPod, event: StageEvent) -> Attempt:
        task.advance(event)
        attempt, task.attempt = task.attempt, None
        assert attempt is not None
        del self._by_attempt[attempt]
        self._runtime.unbound.discard(attempt)
        if self._unseen.get((task.namespace, task.name)) is task:
            del self._unseen[task.namespace, task.name]
        self._runtime.pool_changed.set()
        return attempt

    def _exists(self, task: TaskPod, pod: Object) -> None:
        """Handle a reply that shows a pod with the task's name. The watch reports the pod's state later."""
        if task.stage is not Stage.REQUESTED or task.record is None:
            return
        uid, identity = pod["metadata"]["uid"], pod_state.read_identity(pod)
        if uid in self._by_uid or identity is None or identity.job_uid != task.record.job.uid:
            del task.record.pods[task]
            self._end(task, Ending(refusal=f"another pod is named {task.name}", machine_at_fault=False))
            return
        self._identify(task, uid)
        self.watch.expect(uid)

    def _not_made(self, task: TaskPod, refusal: str | None) -> None:
        assert task.record is not None
        del task.record.pods[task]
        if (gang := task.gang) and refusal is not None and task.stage is Stage.REQUESTED:
            # Other members may have pods, so the launch is counted, and its gang pauses before the next.
            self._end(task, Ending(refusal=refusal, machine_at_fault=False))
            return
        attempt = self._detach(task, StageEvent.UNBOOK)
        self._pool.unbook(attempt, clock.now())
        self._reports.machine_changed(attempt.machine.name)
        if gang:
            self._gangs.leave(gang)
            self.settle_launches()

    def _forget(self, uid: str) -> None:
        self._quotas.forget_pod(uid)
        self._external.forget(uid)
        self.foreign_pods.forget(uid)
        if self._found_at_start is not None:
            self._found_at_start.pop(uid, None)
        if task := self._by_uid.pop(uid, None):
            task.advance_cleanup(CleanupEvent.VANISH)
            if task.record:
                del task.record.pods[task]
                for kept in task.record.kept.values():
                    kept.pop(task, None)
            if task.attempt:
                self._end(task, pod_state.vanished(task.state))
