"""The API requests that create, stop, release and delete a task's pod."""

from collections.abc import Callable
from functools import partial

from kuntur import clock
from kuntur.api import names
from kuntur.controller.history.recorder import History
from kuntur.controller.pods.admission import Admission, refusal_in
from kuntur.controller.pods.direct_binding import came_out_plain, may_bind
from kuntur.controller.pods.gang_services import provide_names
from kuntur.controller.pods.quotas import Excess, Quotas
from kuntur.controller.pods.retirement import post_notice
from kuntur.controller.pods.spec import build_pod, pod_name
from kuntur.controller.pods.stop_condition import STOP_MESSAGES, mark_stopped, why_stopped
from kuntur.controller.pods.stuck_pods import StuckPods, is_stuck
from kuntur.controller.pool.terms import Terms
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.runtime.work_queue import STARTING, Lane
from kuntur.controller.tracking.finalizers import release_pod, unless_gone
from kuntur.controller.tracking.pod_ending import CANNOT_START, FINISHED
from kuntur.controller.tracking.pod_lifecycle import CleanupEvent, Stage, StageEvent
from kuntur.controller.tracking.pod_state import TERMINAL_PHASES, PodState
from kuntur.controller.tracking.records import JobRecord, TaskPod
from kuntur.kube.client import CHECKED, ApiError, Object, path
from kuntur.scheduling.model.allocation import StopReason

_NAME_SECONDS = 0.2
"""How often a member that is being replaced looks whether its refused pod has gone."""
_QUOTA_LAG_SECONDS = 10.0
"""How long a task keeps its room while a quota's status still counts pods that have ended."""
_MISBOUND = "its pod was bound directly, but admission gave it something that needs kube-scheduler"
_OVERDUE = "another member of its gang did not start within the startTimeout"


class PodWrites:
    def __init__(
        self,
        runtime: Runtime,
        terms: Terms,
        admission: Admission,
        quotas: Quotas,
        history: History,
        *,
        exists: Callable[[TaskPod, Object], None],
        not_made: Callable[[TaskPod, str | None], None],
    ) -> None:
        self._runtime = runtime
        self._terms = terms
        self._admission = admission
        self._quotas = quotas
        self._history = history
        self._exists = exists
        self._not_made = not_made
        self._stuck_pods = StuckPods(runtime, admission, look_again=self.reconcile)

    def reconcile(self, task: TaskPod, delay: float = 0) -> None:
        if task.uid is None or _may_lift_gate(task):
            lane = Lane(STARTING, task.namespace, width=32)
        elif task.stage is Stage.LIVE:
            lane = Lane("stopping pods", task.namespace)
        else:
            # Removing a pod takes two requests and making one takes one; finished pods must not pile up.
            lane = Lane("removing pods", task.namespace, width=48)
        self._runtime.work_queue.submit(lane, task, partial(self._reconcile, task), delay)

    def release(self, task: TaskPod) -> None:
        """Remove our finalizer from a pod whose outcome is stored or no longer matters.

        A finished pod is kept for its logs if the Job's `keepPods` allows that.
        """
        if task.attempt and self._history.kept:  # its Job is gone, but its history row is still to be written
            return
        task.advance_cleanup(CleanupEvent.SETTLE)
        record, state = task.record, task.state
        if record and not record.gone and state and not state.deleting and task in record.pods:
            if state.ending and state.ending.refusal is None:
                record.kept.setdefault(state.phase, {})[task] = None
                self.trim(record)
            else:
                self._discard(task)
        elif state and state.deleting and not state.has_finalizer and state.phase in TERMINAL_PHASES:
            self._discard(task)  # a DELETE whose client died half-way marks the pod and leaves it there
        if task.cleanup.wants_deletion or (state and state.has_finalizer):
            self.reconcile(task)

    def trim(self, record: JobRecord) -> None:
        keep = record.spec.keep_pods
        for phase, kept in record.kept.items():
            while len(kept) > (keep.succeeded if phase == "Succeeded" else keep.failed):
                oldest = _first_to_go(record, kept)
                del kept[oldest]
                self._discard(oldest)

    def _give_up(self, task: TaskPod) -> None:
        """Delete a finished pod that is kept for its logs. A pod whose outcome is not stored yet stays."""
        kept = task.record.kept.get(task.state.phase, {}) if task.record and task.state else {}
        if task in kept:
            del kept[task]
            self._discard(task)

    def _discard(self, task: TaskPod) -> None:
        task.advance_cleanup(CleanupEvent.DISCARD)
        self.reconcile(task)

    async def _reconcile(self, task: TaskPod) -> None:
        if task.uid is None:
            await self._create(task)
            return
        with unless_gone():
            if task.attempt and task.state:
                await self._stop(task, await post_notice(self._runtime, task.url, task.attempt, task.state))
                if _may_lift_gate(task) and self._runtime.loaded.is_set():
                    await self._lift_gate(task)
            await self._history.backlog.store(task.history_mark)
            await self._clean_up(task, task.uid)

    async def _clean_up(self, task: TaskPod, uid: str) -> None:
        """Delete an unwanted pod, and remove the finalizer once the watch has shown the deletion.

        In that order the API server stores one change fewer, because the pod goes with its last finalizer.
        """
        state, is_unwanted = task.state, task.cleanup.wants_deletion or task.cleanup.is_deleted
        if task.cleanup.wants_release and state and state.has_finalizer:
            if is_unwanted and not state.deleting:
                await self._delete(task)
                return
            for_good = state.deleting and state.phase in TERMINAL_PHASES and not state.has_other_finalizers
            await release_pod(self._runtime.client, task.url, uid, for_good=for_good)
            task.advance_cleanup(CleanupEvent.RELEASE)
        if task.cleanup.wants_deletion:
            await self._delete(task)

    async def _create(self, task: TaskPod) -> None:
        client = self._runtime.client
        if task.stage is Stage.REQUESTED and (found := await client.find(task.url)):
            self._exists(task, found)
            return
        attempt, record = task.attempt, task.record
        if attempt is None or record is None:
            return
        job = record.job
        if task.replaces in record.pods and not (record.gone or attempt.stopping):
            self.reconcile(task, _NAME_SECONDS)
            return
        try:
            if task.needs == job.workload.pod.needs:
                await self._admission.dry_runs.confirm(record)
        except ApiError as error:
            self._refused(task, record, error)
            return
        # No member starts before the leader has a pod, so the leader provides the names for all.
        is_leader = record.spec.gang and attempt.index == job.workload.gang_of(attempt.index)[0]
        if is_leader and not record.gone and (refusal := await provide_names(client, job, attempt.index)):
            self._admission.hold(record, refusal)
        permitted = task.needs == job.workload.pod.needs and await self._terms.confirm(job, attempt)
        if task.uid is not None:  # an earlier request came through meanwhile
            return
        if not permitted or record.gone or attempt.stopping or job.hold not in (None, task.despite):
            self._not_made(task, None)
            return
        schemes = self._runtime.pool.policy.url_schemes
        directly = may_bind(record, attempt, self._runtime.storage)
        pod = build_pod(
            job,
            record.spec,
            attempt,
            record.item(attempt.index),
            one_cpu=record.needs_one_cpu,
            transfers=record.transfers and record.transfers._replace(url_schemes=schemes),
            directly=directly,
        )
        if task.gang:
            gates = pod["spec"].get("schedulingGates") or ()
            pod["spec"]["schedulingGates"] = [*gates, {"name": names.GANG_GATE}]
        task.advance(StageEvent.REQUEST)
        try:
            created = await client.create(path("pods", task.namespace), pod, CHECKED)
        except ApiError as error:
            self._refused(task, record, error, directly=directly)
            return
        self._exists(task, created)
        if directly and not came_out_plain(created, task.needs):
            task.is_misbound, record.has_plain_pods = True, False
            self._admission.check_again(record)
            self.reconcile(task)

    def _refused(self, task: TaskPod, record: JobRecord, error: ApiError, *, directly: bool = False) -> None:
        if (refusal := refusal_in(error)) is None:
            raise error
        if task.uid is not None:
            return
        excess = self._quotas.excess_in(error, task.namespace)
        if excess is None and directly:  # a dry run names no node, so it cannot show a rule against that
            record.was_denied_binding = True
            self.reconcile(task)
            return
        if excess is None:
            self._admission.hold(record, refusal)
        elif self._await_quota(task, excess):
            return
        elif not self._quotas.believe_status(task.namespace, excess):
            self._admission.pause(record, refusal)
        self._not_made(task, refusal.message)

    async def _lift_gate(self, task: TaskPod) -> None:
        gates = [{"name": names.GANG_GATE, "$patch": "delete"}]
        patch = {"metadata": {"uid": task.uid}, "spec": {"schedulingGates": gates}}
        await self._runtime.client.patch(task.url, patch, "strategic")

    def _await_quota(self, task: TaskPod, excess: Excess) -> bool:
        """Plan another try for a pod that its quota has refused, or return False if the wait is over.

        The task keeps its booking, and with it its turn and any room that was cleared for it.
        """
        if task.over_quota_since is None:
            task.over_quota_since = clock.monotonic()
        if (waited := clock.monotonic() - task.over_quota_since) >= _QUOTA_LAG_SECONDS:
            return False
        for finished in self._quotas.pods_in_the_way(task.namespace, excess):
            self._give_up(finished)
        self.reconcile(task, min(1, max(0.1, waited / 4)))
        return True

    async def _stop(self, task: TaskPod, state: PodState) -> None:
        """Mark the pod with our stop condition and delete it, if there is a reason to stop it.

        The condition is written first, because it tells a restarted operator to ignore the exit code.
        """
        if task.attempt is None:
            return
        reason, message = await self._cause_to_stop(task, state) or (state.told_to_stop, "")
        if reason is None:
            return
        await mark_stopped(self._runtime.client, task.url, state, reason, message)
        if task.attempt and not state.deleting:
            await self._delete(task, gracePeriodSeconds=task.attempt.grace_period)

    async def _cause_to_stop(self, task: TaskPod, state: PodState) -> tuple[str, str] | None:
        assert task.attempt is not None
        if state.verdict:
            return FINISHED, state.verdict
        if (reason := task.attempt.stopping) is StopReason.GANG and (gang := task.gang):
            # A member that cannot start may be why the others have failed, so its own cause comes first.
            if (own := await self._stuck_pods.cause_to_withdraw(task, state)) or is_stuck(task):
                return own
            return reason, gang.cause or (_OVERDUE if gang.is_overdue else STOP_MESSAGES[reason])
        if reason:
            return reason, why_stopped(task.attempt)
        if task.is_misbound and not state.has_begun:
            return CANNOT_START, _MISBOUND
        if state.is_gated and (task.gang is None or task.gang.record.gone):
            return CANNOT_START, "the rest of its gang will never come"
        return await self._stuck_pods.cause_to_withdraw(task, state)

    async def _delete(self, task: TaskPod, **options: object) -> None:
        if not task.cleanup.is_deleted:
            await self._runtime.client.delete(task.url, {"preconditions": {"uid": task.uid}, **options})
            task.advance_cleanup(CleanupEvent.DELETE)


def _may_lift_gate(task: TaskPod) -> bool:
    gang, attempt, state = task.gang, task.attempt, task.state
    if not (gang and attempt and state and state.is_gated):
        return False
    return gang.is_accepted and not (attempt.stopping or gang.is_overdue or gang.record.gone)


def _first_to_go(record: JobRecord, kept: dict[TaskPod, None]) -> TaskPod:
    """Return the oldest of the kept pods. In a gang, those that failed first go last."""
    oldest, job = next(iter(kept)), record.job
    if job.tasks.gang_size == 1:
        return oldest
    first_failures = {pod_name(job, each.task, each.attempt) for each in job.tasks.failures}
    return next((each for each in kept if each.name not in first_failures), oldest)
