"""Keeping the pool in step with other controllers' pods. Each pod is one task, with at most one attempt."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from kuntur import clock
from kuntur.api.names import MATCHED_KEY
from kuntur.api.pods.placeholders import DO_NOT_EVICT
from kuntur.controller.external.gangs import ExternalGangs
from kuntur.controller.external.jobs import ExternalJobs
from kuntur.controller.external.releases import Releases
from kuntur.controller.external.stops import Stops
from kuntur.controller.external.waits import Waits
from kuntur.controller.observability.events import Events
from kuntur.controller.pods.bookings import Bookings
from kuntur.controller.pool.terms import Terms
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.tracking import pod_state
from kuntur.controller.tracking.external_pods import Sighting, is_over, read_external
from kuntur.controller.tracking.external_records import ExternalPod, PodStage
from kuntur.controller.tracking.pod_state import PodState
from kuntur.kube.client import Object
from kuntur.scheduling.model.allocation import Attempt
from kuntur.scheduling.pool.decisions import Decisions
from kuntur.scheduling.pool.outcomes import Ending, Outcome


class _Seen(NamedTuple):
    uid: str
    name: str
    version: str
    sighting: Sighting
    state: PodState | None
    own_marks: tuple[str, ...]


class ExternalPods:
    def __init__(self, runtime: Runtime, terms: Terms, events: Events) -> None:
        self.jobs = ExternalJobs(runtime, terms)
        self.gangs = ExternalGangs(runtime, self.jobs)
        self.on_start: list[Callable[[ExternalPod, Attempt], None]] = []
        self.on_end: list[Callable[[ExternalPod, Attempt, Ending, Outcome], None]] = []
        self.on_missed_end: list[Callable[[Object], None]] = []
        """Callbacks for a pod that may have been released and have ended without this operator seeing it."""
        self._runtime = runtime
        self._pool = runtime.pool
        self._events = events
        self._machine_changed = terms.machines.report
        self._bookings = Bookings(runtime, terms.machines.report)
        self._releases = Releases(runtime, terms, self.jobs, unbook=self._unbook)
        self._stops = Stops(runtime, events)
        self._waits = Waits(runtime, self.jobs, events)
        self._by_uid: dict[str, ExternalPod] = {}
        self._found_at_start: dict[str, _Seen] | None = {}

    def observe(self, body: Object) -> bool:
        """Take in a state of any pod, and return whether the pod is a task of an external job."""
        uid = body["metadata"]["uid"]
        pod = self._by_uid.get(uid)
        self.gangs.observe(body)
        if pod and pod.attempt and pod.stage is PodStage.RELEASED:
            # From here on the pod's annotations are not read, so editing them changes nothing.
            self._bookings.follow_binding(pod.attempt, body["spec"].get("nodeName"))
            self._bookings.follow_size(pod.attempt, body)
            self._advance(pod, pod_state.read_state(body))
            return not pod.gone
        seen = _read(body)
        if seen is None and (pod or self._found_at_start is not None) and _has_been_released(body):
            for follower in self.on_missed_end:
                follower(body)
        if self._found_at_start is not None:
            self._found_at_start.pop(uid, None)
            self._found_at_start |= {uid: seen} if seen else {}
        elif pod and seen and _is_same(pod, seen.sighting):
            self._follow(pod, seen)
        else:
            if pod:
                self._leave(pod)
            if seen:
                self._add(seen)
        return seen is not None

    def forget(self, uid: str) -> None:
        self.gangs.forget(uid)
        if self._found_at_start:
            self._found_at_start.pop(uid, None)
        if (pod := self._by_uid.get(uid)) and pod.stage is PodStage.RELEASED:
            self._end(pod, pod_state.vanished(pod.state))
        elif pod:
            self._leave(pod)

    def adopt_found(self) -> None:
        """Take in the pods that existed at start-up. The oldest come first, as they did before."""
        assert self._found_at_start is not None
        found, self._found_at_start = self._found_at_start, None
        for seen in sorted(found.values(), key=lambda each: each.sighting.created):
            self._add(seen)

    def adopted(self) -> list[tuple[ExternalPod, Attempt]]:
        return [(pod, pod.attempt) for pod in self._by_uid.values() if pod.attempt]

    def take_over(self) -> None:
        """Go on with what an earlier operator had begun, now that the pool is complete."""
        self._stops.take_over()
        for pod in self._by_uid.values():
            if pod.state:
                self._advance(pod, pod.state)

    def carry_out(self, decisions: Decisions) -> Decisions:
        """Carry out a cycle's decisions about external jobs, and return the others."""
        if not self.jobs.parts:
            return decisions
        parts = self.jobs.parts
        together: dict[object, list[ExternalPod]] = {}
        for attempt in decisions.starts:
            if pod := self._pod_of(attempt):
                pod.attempt, pod.stage = attempt, PodStage.BOOKED
                self._machine_changed(attempt.machine.name)
                together.setdefault(attempt.launch or attempt, []).append(pod)
        for pods in together.values():
            self._releases.release(*pods)
        for attempt in (*decisions.stops, *decisions.notices):
            if pod := self._pod_of(attempt):
                self._stops.reconcile(pod)
            elif attempt.job in parts:  # a stand-in, which has no pod to stop
                self.gangs.look_at(parts[attempt.job].record.member.key)
        for job in decisions.changed:
            if part := parts.get(job):
                self._waits.review(part)
                self.jobs.tell(part.record)
        return replace(
            decisions,
            starts=[each for each in decisions.starts if each.job not in parts],
            stops=[each for each in decisions.stops if each.job not in parts],
            notices={each: None for each in decisions.notices if each.job not in parts},
        )

    def _pod_of(self, attempt: Attempt) -> ExternalPod | None:
        part = self.jobs.parts.get(attempt.job) if attempt.job else None
        return part.pods.get(attempt.index) if part else None

    def _add(self, seen: _Seen) -> None:
        shape, created, booking = seen.sighting
        pod = self._by_uid[seen.uid] = self.jobs.add_pod(seen.uid, seen.name, seen.version, shape, created)
        pod.own_marks = seen.own_marks
        if booking and seen.state:
            machine, now = self._pool.machines.named(booking.machine), clock.now()
            booking = replace(booking, index=pod.index)
            pod.attempt, pod.stage = booking.attempt(pod.part.job, machine), PodStage.RELEASED
            self._pool.adopt(pod.attempt, now)
            self._machine_changed(machine.name)
            self._advance(pod, seen.state)

    def _follow(self, pod: ExternalPod, seen: _Seen) -> None:
        is_new, pod.version = seen.version != pod.version, seen.version
        pod.own_marks = seen.own_marks
        if seen.state and pod.attempt and (booking := seen.sighting.booking):
            pod.stage = PodStage.RELEASED
            self._bookings.follow_binding(pod.attempt, booking.machine)
            for follower in self.on_start:
                follower(pod, pod.attempt)
            self._advance(pod, seen.state)
        elif is_new and pod.stage is PodStage.REQUESTED:  # a request for the earlier version cannot succeed
            pod.stage = PodStage.BOOKED
            self._releases.release(pod)

    def _advance(self, pod: ExternalPod, state: PodState) -> None:
        attempt, known = pod.attempt, pod.state.trouble if pod.state else None
        assert attempt is not None
        if state.trouble and (known is None or known.kind != state.trouble.kind):
            pod.trouble_since = clock.monotonic()
        pod.state, pod.version = state, state.version
        self._bookings.follow_start(attempt, state)
        if state.ending:
            self._end(pod, state.ending)
            return
        if state.stop_reason:
            self._pool.stops.note_stopping(attempt, state.stop_reason)
        is_retiring = attempt.notice or state.notice
        if attempt.stopping or state.told_to_stop or is_retiring or state.idle_since is not None:
            self._stops.reconcile(pod)

    def _end(self, pod: ExternalPod, ending: Ending) -> None:
        attempt, record = self._detach(pod), pod.part.record
        outcome = self._pool.end(attempt, ending, clock.now())
        assert outcome is not None
        record.count(outcome)
        for follower in self.on_end:
            follower(pod, attempt, ending, outcome)
        self._remove(pod)

    def _unbook(self, pod: ExternalPod) -> None:
        self._pool.unbook(self._detach(pod), clock.now())
        pod.stage = PodStage.WAITING

    def _detach(self, pod: ExternalPod) -> Attempt:
        attempt, pod.attempt = pod.attempt, None
        assert attempt is not None
        self._machine_changed(attempt.machine.name)
        self._runtime.pool_changed.set()
        return attempt

    def _leave(self, pod: ExternalPod) -> None:
        """Take away the task of a pod that Kuntur has not released."""
        if pod.attempt:
            self._unbook(pod)
        self._pool.jobs.remove_task(pod.part.job, pod.index)
        self._remove(pod)

    def _remove(self, pod: ExternalPod) -> None:
        pod.stage = PodStage.GONE
        del self._by_uid[pod.uid]
        self._events.forget(pod)
        self._waits.forget(pod)
        self._stops.forget(pod)
        self.jobs.remove_pod(pod)


def _read(body: Object) -> _Seen | None:
    """Read a pod that waits for Kuntur, or that Kuntur has released and that has not ended."""
    metadata = body["metadata"]
    if (sighting := read_external(body)) is None:
        return None
    state = pod_state.read_state(body) if sighting.booking else None
    if is_over(body, state):
        return None
    marks = tuple(key for key in DO_NOT_EVICT if key in metadata.get("annotations", ()))
    return _Seen(metadata["uid"], metadata["name"], metadata["resourceVersion"], sighting, state, marks)


def _has_been_released(body: Object) -> bool:
    return MATCHED_KEY in body["metadata"].get("annotations", ())


def _is_same(pod: ExternalPod, sighting: Sighting) -> bool:
    """Whether the pod still is what its task was made for. Another operator may also have released it."""
    return sighting.shape == pod.part.shape and (sighting.booking is None or pod.stage is PodStage.REQUESTED)
