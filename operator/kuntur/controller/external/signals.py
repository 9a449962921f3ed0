"""The requests that end another controller's pod, so that its owner draws the right conclusion.

An eviction must be neither a failure nor a success, and reaching `maxRuntime` must be a failure. In both
cases the exit code must not matter, because many programs answer SIGTERM with 0.
"""

from collections import defaultdict
from dataclasses import dataclass

from kuntur import clock
from kuntur.controller.external.suspensions import Suspensions
from kuntur.controller.observability.events import Events
from kuntur.controller.pods.stop_condition import mark_stopped
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.tracking.external_records import ExternalPod, ExternalRecord
from kuntur.controller.tracking.finalizers import is_gone
from kuntur.controller.tracking.pod_state import PodState
from kuntur.controller.tracking.status import shorten
from kuntur.kube.client import ApiError, Object
from kuntur.scheduling.model.allocation import Attempt, StopReason
from kuntur.translation.kinds.kind import Eviction

JOB_TRACKING = "batch.kubernetes.io/job-tracking"
"""The Job controller counts only pods with this finalizer. It removes it too when a Job is suspended."""

_PATIENCE_SECONDS = 15.0
"""How long a member's signal waits for the rest of its gang to be prepared, and its owner suspended."""
_LOOK_SECONDS = 0.2


@dataclass(slots=True)
class _Stop:
    reason: str
    marked_at: float
    is_prepared: bool = False
    """Whether the owner would take the pod's end in the right way."""
    is_deleted: bool = False


class Signals:
    """Marks a pod, prepares it, and then deletes it. A restarted operator repeats what follows the mark."""

    def __init__(self, runtime: Runtime, events: Events) -> None:
        self.suspensions = Suspensions(runtime, events)
        self._client = runtime.client
        self._events = events
        self._stops: dict[ExternalPod, _Stop] = {}
        self._unprepared: defaultdict[ExternalRecord, set[ExternalPod]] = defaultdict(set)

    def reason_for(self, pod: ExternalPod) -> str | None:
        """Return the reason with which the pod has been marked, which the watch may not have shown yet."""
        return stop.reason if (stop := self._stops.get(pod)) else None

    def expect(self, pod: ExternalPod) -> None:
        """Take note that the pool has stopped the pod.

        No member of a gang is signalled until all are prepared, because the others would fail without it.
        """
        if pod not in self._stops and _goes_with_others(pod):
            self._unprepared[pod.part.record].add(pod)

    def forget(self, pod: ExternalPod) -> None:
        self._stops.pop(pod, None)
        self._count_as_prepared(pod)
        self.suspensions.forget(pod)

    async def stop(
        self, pod: ExternalPod, attempt: Attempt, state: PodState, reason: str, message: str
    ) -> float | None:
        """Take the steps that are due, and return the seconds after which the next one is, if any."""
        if not (state.bound or pod.member.is_recreated):
            # Such a pod can go to no other machine. It fails, as one does that a kubelet rejects.
            failed = {"phase": "Failed", "reason": reason, "message": shorten(message)}
            await mark_stopped(self._client, pod.url, state, reason, message, failed)
            return None
        fails = reason == StopReason.MAX_RUNTIME and not pod.part.job.workload.resumable
        if (stop := self._stops.get(pod)) is None or stop.reason != reason:
            await mark_stopped(self._client, pod.url, state, reason, message, disrupts=not fails)
            if pod.gone:
                return None
            stop = self._stops[pod] = _Stop(reason, clock.monotonic())
            if attempt.stopping and not state.told_to_stop:
                self._events.note(pod, "Overran" if fails else "Evicted", message, warning=fails)
        if stop.is_deleted:
            return None
        return await (self._fail(pod, attempt, stop) if fails else self._evict(pod, attempt, stop))

    async def _fail(self, pod: ExternalPod, attempt: Attempt, stop: _Stop) -> float | None:
        """A kubelet fails a pod that is past its deadline, whatever the exit code, and the logs stay.

        The kubelet grants the pod's whole grace period, so a deletion has to enforce the `vacateTime`.
        """
        if not stop.is_prepared:
            self._count_as_prepared(pod)
            if not await self._prepare(pod, {}, {"activeDeadlineSeconds": 1}, "count as a success"):
                await self._delete(pod, stop, attempt.grace_period)
                return None
            stop.is_prepared, stop.marked_at = True, clock.monotonic()
        if (rest := stop.marked_at + attempt.grace_period - clock.monotonic()) > 0:
            return rest
        await self._delete(pod, stop, 1)
        return None

    async def _evict(self, pod: ExternalPod, attempt: Attempt, stop: _Stop) -> float | None:
        eviction = pod.member.eviction
        if not stop.is_prepared:
            if eviction is not Eviction.DELETE:
                untracked = {"$deleteFromPrimitiveList/finalizers": [JOB_TRACKING]}
                await self._prepare(pod, untracked, {}, "count against its Job's backoffLimit")
            stop.is_prepared = True
            self._count_as_prepared(pod)
        if pod.gone:
            return None
        if _goes_with_others(pod):
            is_patient = clock.monotonic() < stop.marked_at + _PATIENCE_SECONDS
            if is_patient and pod.part.record in self._unprepared:
                return _LOOK_SECONDS
            if eviction is Eviction.SUSPEND and not self.suspensions.suspend_for(pod) and is_patient:
                return _LOOK_SECONDS
        await self._delete(pod, stop, attempt.grace_period)
        return None

    async def _prepare(self, pod: ExternalPod, metadata: Object, spec: Object, risk: str) -> bool:
        """Patch the pod, and return False if the cluster refuses. The pod has to stop all the same."""
        patch = {"metadata": {"uid": pod.uid, **metadata}, "spec": spec}
        try:
            await self._client.patch(pod.url, patch, "strategic")
        except ApiError as error:
            if is_gone(error) or not error.is_refusal:
                raise
            message = f"its end may {risk}, because a patch was refused: {error.cause}"
            self._events.note(pod, "PatchRefused", message, warning=True)
            return False
        return True

    async def _delete(self, pod: ExternalPod, stop: _Stop, grace: int) -> None:
        """This also shortens the grace period of a pod that its owner has deleted first."""
        await self._client.delete(pod.url, {"preconditions": {"uid": pod.uid}, "gracePeriodSeconds": grace})
        stop.is_deleted = True

    def _count_as_prepared(self, pod: ExternalPod) -> None:
        if waiting := self._unprepared.get(record := pod.part.record):
            waiting.discard(pod)
            if not waiting:
                del self._unprepared[record]


def _goes_with_others(pod: ExternalPod) -> bool:
    """Whether the pod is stopped with its gang. One that is withdrawn or loses its node is replaced alone."""
    attempt = pod.attempt
    if attempt is None or attempt.stopping is None:
        return False
    if attempt.launch:
        return attempt.launch.is_stopping
    # A restarted operator knows of no launch until it has read the gang's size.
    return attempt.stopping.evicts_open_gang and pod.member.eviction is Eviction.SUSPEND
