"""When another controller's pod is stopped: because the pool says so, or because the pod cannot start."""

import math
from functools import partial

from kuntur import clock
from kuntur.controller.external.signals import Signals
from kuntur.controller.observability.events import Events
from kuntur.controller.pods.retirement import describe_notice, post_notice
from kuntur.controller.pods.stop_condition import why_stopped
from kuntur.controller.pods.stuck_pods import LOOK_SECONDS, describe_lateness, patience_with, start_timeout
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.tracking.external_records import ExternalPod
from kuntur.controller.tracking.finalizers import unless_gone
from kuntur.controller.tracking.pod_ending import CANNOT_START, MACHINE_REFUSED, MACHINE_TIMED_OUT
from kuntur.controller.tracking.pod_state import PodState
from kuntur.controller.tracking.pod_trouble import CLAIM_GONE
from kuntur.scheduling.model.allocation import Attempt


class Stops:
    def __init__(self, runtime: Runtime, events: Events) -> None:
        self._runtime = runtime
        self._events = events
        self._signals = Signals(runtime, events)

    def take_over(self) -> None:
        self._signals.suspensions.take_over()

    def reconcile(self, pod: ExternalPod, delay: float = 0) -> None:
        """Look at a pod whose gate has been lifted. Give it notice or stop it, if there is a reason to."""
        if pod.state:
            self._signals.expect(pod)
        lane = pod.part.lane("stopping pods", 32)
        self._runtime.work_queue.submit(lane, (pod, Stops), partial(self._reconcile, pod), delay)

    def forget(self, pod: ExternalPod) -> None:
        self._runtime.work_queue.cancel((pod, Stops))
        self._signals.forget(pod)

    async def _reconcile(self, pod: ExternalPod) -> None:
        attempt, known = pod.attempt, pod.state
        if attempt is None or known is None or not self._runtime.loaded.is_set():
            return
        with unless_gone():
            told = self._signals.reason_for(pod) or known.told_to_stop
            state = known if told else await post_notice(self._runtime, pod.url, attempt, known)
            if pod.attempt is not attempt:
                return
            if state is not known and attempt.notice and not attempt.stopping:
                self._events.note(pod, "Retiring", f"it {describe_notice(attempt.notice)}")
            if attempt.stopping:
                reason, message = str(attempt.stopping), why_stopped(attempt)
            elif told:
                reason, message = told, ""
            elif cause := self._cause_to_withdraw(pod, attempt, state):
                reason, message = cause
            else:
                return
            delay = await self._signals.stop(pod, attempt, state, reason, message)
            if delay is not None and not pod.gone:
                self.reconcile(pod, delay)

    def _cause_to_withdraw(
        self, pod: ExternalPod, attempt: Attempt, state: PodState
    ) -> tuple[str, str] | None:
        """Return the reason and message with which to stop a pod that has been stuck for long enough.

        A pod that nothing would recreate has only this machine, so it gets all of `startTimeout` to be bound,
        and is then left to the kubelet.
        """
        is_recreated, trouble, now = pod.member.is_recreated, state.trouble, clock.monotonic()
        if state.idle_since is None or state.deleting or (state.bound and not is_recreated):
            return None
        timeout = start_timeout(pod.part.job, self._runtime.pool.policy)
        rest = max(state.idle_since, attempt.booked_at) + timeout - clock.now()
        patience = math.inf
        if trouble and is_recreated and not state.bound:
            if self._runtime.storage.is_provisioning(pod.part.job, pod.name):
                pod.trouble_since = now  # meanwhile, kube-scheduler leaves its last complaint on the pod
            patience = pod.trouble_since + patience_with(trouble) - now
        if min(rest, patience) > 0:
            self.reconcile(pod, min(rest, patience, LOOK_SECONDS))
            return None
        if trouble and patience <= 0:
            cause = CANNOT_START if trouble.kind == CLAIM_GONE else MACHINE_REFUSED, trouble.message
        else:
            late = f"the pod {describe_lateness(pod.part.job, self._runtime.pool.policy)}"
            cause = MACHINE_TIMED_OUT, f"{late}: {trouble.message}" if trouble else late
        self._events.note(
            pod, "Withdrawn", f"it could not start on {attempt.machine.name}: {cause[1]}", warning=True
        )
        return cause
