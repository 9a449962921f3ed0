"""Deciding when to give up on a pod that does not start, and whether to blame its machine or its Job."""

import math
from collections.abc import Callable

from kuntur import clock
from kuntur.api.notations.times import format_duration
from kuntur.api.policy import PolicySpec
from kuntur.controller.pods.admission import Admission
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.tracking.pod_ending import CANNOT_START, MACHINE_REFUSED, MACHINE_TIMED_OUT
from kuntur.controller.tracking.pod_state import PodState
from kuntur.controller.tracking.pod_trouble import (
    CLAIM_GONE,
    CONFIG_TROUBLE,
    GATED,
    IMAGE_TROUBLE,
    MACHINE_TROUBLE,
    PROVISIONING,
    PULL_TROUBLE,
    RUNTIME_TROUBLE,
    START_TIMEOUT,
    THROTTLED,
    UNKNOWN_NODE,
    Trouble,
)
from kuntur.controller.tracking.records import JobRecord, TaskPod
from kuntur.kube.client import path
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine_set import without
from kuntur.scheduling.model.reasons import Wait
from kuntur.scheduling.pool.refusals import AVOID_SECONDS

_PATIENCE_SECONDS = 5.0
"""How long a pod may be stuck before it is withdrawn. kube-scheduler can be slow to see freed room."""
_PATIENCE_FOR_A_NODE = 90.0
"""How long a pod may wait for kube-scheduler to learn of its node. After an outage of the API server,
kube-scheduler's watch of the nodes backs off for up to a minute."""
_PASSING = (THROTTLED, GATED, PROVISIONING)
"""The troubles that pass by themselves and are no machine's fault. Only `startTimeout` limits them."""
_FOR_PROVISIONER = Trouble(PROVISIONING, "the provisioner has not made its volume")
_HOLD_IF_WIDESPREAD = {
    PULL_TROUBLE: IMAGE_TROUBLE,
    RUNTIME_TROUBLE: CONFIG_TROUBLE,
    START_TIMEOUT: START_TIMEOUT,
}
"""The troubles that either the machine or the Job can cause, each with its hold if the Job is the cause."""
_ENOUGH_MACHINES = 3
"""On how many machines in a row such a trouble must occur before the Job is held."""
LOOK_SECONDS = 10.0
"""How often a pod that has not started is looked at, so that a change of `startTimeout` takes effect."""


def start_timeout(job: Job | None, policy: PolicySpec) -> float:
    return policy.start_timeout_for(job.workload.gang if job else None)


def describe_lateness(job: Job, policy: PolicySpec) -> str:
    """Return words that follow "the pod" or "the gang", and name the `startTimeout` that has passed."""
    setting = "the Policy's startTimeout"
    if job.workload.gang and job.workload.gang.start_timeout:
        setting = "its gang's startTimeout" if job.owner.is_external else "spec.gang.startTimeout"
    return f"did not start within {setting} of {format_duration(start_timeout(job, policy))}"


def patience_with(trouble: Trouble) -> float:
    """Return for how long a pod may have this trouble, apart from `startTimeout`."""
    if trouble.kind in _PASSING:
        return math.inf
    return _PATIENCE_FOR_A_NODE if trouble.kind == UNKNOWN_NODE else _PATIENCE_SECONDS


def is_stuck(task: TaskPod) -> bool:
    """Whether the pod is withdrawn in a moment, unless its trouble ends."""
    return task.trouble is not None and task.trouble.kind not in _PASSING


class StuckPods:
    def __init__(
        self, runtime: Runtime, admission: Admission, *, look_again: Callable[[TaskPod, float], None]
    ) -> None:
        self._runtime = runtime
        self._pool = runtime.pool
        self._admission = admission
        self._look_again = look_again

    async def cause_to_withdraw(self, task: TaskPod, state: PodState) -> tuple[str, str] | None:
        """Return the reason and message with which to stop the pod, if it has been stuck for long enough."""
        record = task.record
        if record is None or task.attempt is None or state.told_to_stop or state.deleting:
            return None
        machine, trouble = task.attempt.machine.name, task.trouble
        if not state.bound and self._runtime.storage.is_provisioning(record.job, task.name):
            # While it waits for the provisioner, kube-scheduler leaves its last complaint on the pod.
            self._look_again(task, 1)
            trouble, task.trouble_since = _FOR_PROVISIONER, clock.monotonic()
        if trouble and (patience := patience_with(trouble)) < math.inf:
            if (rest := task.trouble_since + patience - clock.monotonic()) <= 0:
                return self._blame(task, record, machine, trouble), trouble.message
            self._look_again(task, rest)
        if state.idle_since is None:
            return None
        timeout, gang = start_timeout(record.job, self._pool.policy), task.gang
        if gang and not state.has_begun:  # its time counts from the start of its launch
            if not gang.is_overdue:
                return None
        elif (rest := state.idle_since + timeout - clock.now()) > 0 or not self._runtime.loaded.is_set():
            self._look_again(task, min(rest, LOOK_SECONDS) if rest > 0 else LOOK_SECONDS)
            return None
        late = describe_lateness(record.job, self._pool.policy)
        if state.is_gated and not trouble:
            return CANNOT_START, f"the gang {late}: the cluster did not accept the pods of all its members"
        cause = trouble.message if trouble else await self._last_word_on(task, state)
        if task.state is None or task.state.idle_since != state.idle_since:  # it has made progress meanwhile
            return None
        message = f"the pod {late}: {cause}"
        if trouble and trouble.kind in _PASSING:
            self._admission.hold(record, Wait(START_TIMEOUT, message))
            return CANNOT_START, message
        if gang and clock.now() - state.idle_since < timeout / 2:  # most of the time went on other members
            return CANNOT_START, message
        return self._blame(task, record, machine, Trouble(START_TIMEOUT, message)), message

    def _blame(self, task: TaskPod, record: JobRecord, machine: str, trouble: Trouble) -> str:
        """Hold the Job if it seems to be the cause, and return the reason with which to stop the pod."""
        if trouble.kind in (MACHINE_TROUBLE, UNKNOWN_NODE):
            return MACHINE_REFUSED
        if trouble.kind == CLAIM_GONE:  # the watch of the claims holds the Job, and releases it
            return CANNOT_START
        if trouble.kind not in _HOLD_IF_WIDESPREAD:
            self._admission.hold(record, Wait(*trouble))
            return CANNOT_START
        record.stuck_on[machine] = clock.now()
        for peer in task.gang.pods.values() if task.gang else ():
            # The members meet the same trouble at the same time, so their machines are not untried.
            if peer.attempt and peer.state and peer.state.bound and _has_trouble(peer, trouble.kind):
                record.stuck_on[peer.attempt.machine.name] = clock.now()
        can_move = self._has_untried_machine(record)
        # A pod's init containers may run while it lacks the other images, so only the phase tells.
        runs = any(each.attempt and each.state and each.state.phase == "Running" for each in record.pods)
        if not runs and (not can_move or len(record.stuck_on) >= _ENOUGH_MACHINES):
            self._admission.hold(record, Wait(_HOLD_IF_WIDESPREAD[trouble.kind], trouble.message))
        if trouble.kind == START_TIMEOUT:
            return MACHINE_TIMED_OUT if can_move else MACHINE_REFUSED
        return MACHINE_REFUSED if can_move or runs else CANNOT_START  # the last machine is left for trials

    def _has_untried_machine(self, record: JobRecord) -> bool:
        job, matchmaker, now = record.job, self._pool.matchmaker, clock.now()
        if (match := matchmaker.caches.matches.get(job)) is None:
            return False
        lately = (name for name, at in record.stuck_on.items() if now < at + AVOID_SECONDS)
        untried = without(match.machines & self._pool.machines.members, self._pool.machines.set_named(lately))
        return bool(matchmaker.usable(job, untried, now))

    async def _last_word_on(self, task: TaskPod, state: PodState) -> str:
        """Return why a pod waits whose status does not say. The kubelet gives the cause only in Events."""
        query = {"fieldSelector": f"involvedObject.uid={task.uid}"}
        events = (await self._runtime.client.get(path("events", task.namespace), query)).get("items") or ()
        telling = [
            each for each in events if each.get("type") == "Warning" or each.get("reason") == "Pulling"
        ]
        if last := max(telling, key=lambda each: each.get("lastTimestamp") or "", default=None):
            return str(last.get("message") or last.get("reason"))
        return "the kubelet gave no cause" if state.bound else "kube-scheduler did not bind it"


def _has_trouble(task: TaskPod, kind: str) -> bool:
    if kind == START_TIMEOUT:
        return task.state is not None and task.state.idle_since is not None
    return task.trouble is not None and task.trouble.kind == kind
