"""Reading a task's pod: which attempt it belongs to, and what state it is in."""

import math
from dataclasses import dataclass, replace

import orjson

from kuntur.api import names
from kuntur.api.metadata.clocks import written_at
from kuntur.api.notations.times import parse_time
from kuntur.api.pods.footprint import Footprint
from kuntur.api.pods.needs import pod_footprint
from kuntur.api.pods.neighbours import Neighbours, read_neighbours
from kuntur.controller.tracking.pod_containers import Containers, read_containers
from kuntur.controller.tracking.pod_ending import DELETED, if_true, read_ending, verdict_of
from kuntur.controller.tracking.pod_size import read_size
from kuntur.controller.tracking.pod_trouble import GATED, Trouble, read_trouble
from kuntur.kube.client import Object
from kuntur.scheduling.model.allocation import Attempt, Placed, RuntimeBound, StopReason
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.limits import Licences, licences_of
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.resources import Resources
from kuntur.scheduling.model.workload import Owner
from kuntur.scheduling.pool.outcomes import Ending
from kuntur.scheduling.pool.pool import Pool
from kuntur.translation.kinds.own_jobs import OWN_JOBS

TERMINAL_PHASES = ("Succeeded", "Failed")

NOTICE_KEYS = (names.RETIRES_AT_ANNOTATION, names.RETIRING_FOR_ANNOTATION, names.NOMINATION_ANNOTATION)
BOOKING_KEYS = (
    *(names.MACHINE_ANNOTATION, names.MAX_RUNTIME_ANNOTATION, names.RUNTIME_BOUND_ANNOTATION),
    *(names.GROUP_ANNOTATION, names.JOB_CLASS_ANNOTATION),
    *(names.LICENCES_ANNOTATION, names.DATA_CLASSES_ANNOTATION),
)
UNREADABLE = (LookupError, TypeError, ValueError, OverflowError)
"""What is raised by reading annotations that someone has edited."""
_CLOCKS_AGREE_SECONDS = 2
_STOP_REASONS: dict[str | None, StopReason] = {reason: reason for reason in StopReason}


@dataclass(frozen=True, slots=True)
class Identity:
    job_uid: str | None
    owner: Owner
    index: int
    number: int
    machine: str
    requests: Resources
    licences: Licences
    max_runtime: float | None
    created: float
    neighbours: Neighbours | None
    footprint: Footprint
    job_class: str | None
    bound: RuntimeBound | None

    def counts_for(self, job: Job, pool: Pool) -> bool:
        """Whether the pod is an attempt of this job that the pool has yet to count, and may adopt."""
        return (
            job in pool.jobs
            and self.index in job.tasks.selected
            and pool.may_adopt(job, self.index, self.number)
            and not job.tasks.is_counted(self.index, self.number)
        )

    def attempt(self, job: Job | None, machine: Machine) -> Attempt:
        """Return the attempt, for a pool to adopt."""
        return Attempt(
            job,
            job.owner if job else self.owner,
            machine,
            self.requests,
            self.licences,
            self.index,
            self.number,
            self.created,
            self.max_runtime,
            self.created,
            footprint=self.footprint,
            neighbours=self.neighbours,
            job_class=self.job_class,
            bound=self.bound,
        )


@dataclass(frozen=True, slots=True)
class PodState:
    version: str
    phase: str
    bound: bool
    is_gated: bool
    """Whether the pod has the scheduling gate with which it waits for the rest of its gang."""
    has_other_gates: bool
    has_begun: bool
    """Whether any of its containers has started, be it only one that brings its inputs."""
    has_finalizer: bool
    has_other_finalizers: bool
    deleting: bool
    told_to_stop: str | None
    """The reason in Kuntur's stop condition, if the pod has that condition."""
    notice: dict[str, str]
    running_since: float | None
    finished_at: float | None
    idle_since: float | None
    """For a pending pod in which none of the task's containers runs, when the pod last made progress."""
    is_returning: bool
    """Whether the task's work is done, and its outputs are still on their way."""
    trouble: Trouble | None
    verdict: str | None
    """How the task ended, if it is over and the pod must be stopped because a container lives on."""
    ending: Ending | None

    @property
    def stop_reason(self) -> StopReason | None:
        """`told_to_stop`, if that is one of the scheduler's reasons."""
        return _STOP_REASONS.get(self.told_to_stop)


def is_terminal(pod: Object) -> bool:
    return pod.get("status", {}).get("phase") in TERMINAL_PHASES


def has_finalizer(pod: Object) -> bool:
    return names.FINALIZER in pod["metadata"].get("finalizers", ())


def read_identity(pod: Object) -> Identity | None:
    """Return the attempt that the pod's metadata describes, or None if it is not a task's pod."""
    metadata = pod["metadata"]
    if (member := OWN_JOBS.claim(metadata)) is None:
        return None
    labels, annotations = metadata["labels"], metadata["annotations"]
    try:
        user, workflow = annotations.get(names.USER_ANNOTATION), labels.get(names.WORKFLOW_LABEL)
        return read_booking(
            pod,
            member.owner.uid if member.owner else None,
            Owner(member.namespace, member.name, user, workflow=workflow),
            int(labels[names.INDEX_LABEL]),
            int(annotations[names.ATTEMPT_ANNOTATION]),
            parse_time(metadata["creationTimestamp"]),
        )
    except UNREADABLE:
        return None


def read_booking(
    pod: Object, job_uid: str | None, owner: Owner, index: int, number: int, booked_at: float
) -> Identity:
    """Complete an identity from the annotations in `BOOKING_KEYS`. Raise one of `UNREADABLE` for bad ones."""
    metadata = pod["metadata"]
    annotations = metadata["annotations"]
    classes = tuple(filter(None, annotations.get(names.DATA_CLASSES_ANNOTATION, "").split(",")))
    licences = dict(orjson.loads(annotations.get(names.LICENCES_ANNOTATION, "{}")))
    max_runtime = annotations.get(names.MAX_RUNTIME_ANNOTATION)
    placed, _, until = annotations.get(names.RUNTIME_BOUND_ANNOTATION, "").partition(" ")
    return Identity(
        job_uid,
        owner._replace(data_classes=classes, group=annotations.get(names.GROUP_ANNOTATION)),
        index,
        number,
        pod["spec"].get("nodeName") or annotations[names.MACHINE_ANNOTATION],
        read_size(pod),
        licences_of(licences),
        max(0.0, float(max_runtime)) if max_runtime else None,
        booked_at,
        read_neighbours(pod["spec"], metadata["labels"], metadata["namespace"]),
        pod_footprint(pod["spec"]),
        annotations.get(names.JOB_CLASS_ANNOTATION),
        RuntimeBound(Placed(placed), float(until)) if placed else None,
    )


def read_state(pod: Object) -> PodState:
    status = pod.get("status", {})
    conditions = {each["type"]: each for each in status.get("conditions", ())}
    containers = read_containers(pod)
    ran = [state.get("running") or state.get("terminated") or {} for state in containers.task_states]
    started = [parse_time(each["startedAt"]) for each in ran if each.get("startedAt")]
    finished = [parse_time(each["finishedAt"]) for each in ran if each.get("finishedAt")]
    # A container that failed to start is reported as started in 1970.
    started = [each for each in started if each > 0]
    error = _clock_error(pod, [*started, *finished])
    annotations = pod["metadata"].get("annotations", {})
    phase, told = status.get("phase", "Pending"), if_true(conditions, names.STOP_CONDITION)
    deleting = "deletionTimestamp" in pod["metadata"]
    # Once anyone has begun to stop the pod, a container's exit may be only its answer to the signal.
    is_left_alone = not (deleting or told or is_terminal(pod) or if_true(conditions, "DisruptionTarget"))
    decisive = containers.decisive if is_left_alone else None
    is_idle = phase == "Pending" and not containers.at_work
    gates = {each["name"] for each in pod["spec"].get("schedulingGates", ())}
    has_other_gates = bool(gates - {names.GANG_GATE})
    trouble = read_trouble(conditions, containers.states) if phase == "Pending" else None
    if trouble and trouble.kind == GATED and not has_other_gates and _is_member(pod):
        trouble = None  # the condition outlasts the gate, until kube-scheduler looks at the pod
    state = PodState(
        version=pod["metadata"]["resourceVersion"],
        phase=phase,
        bound=bool(pod["spec"].get("nodeName")),
        is_gated=names.GANG_GATE in gates,
        has_other_gates=has_other_gates,
        has_begun=phase != "Pending" or any("waiting" not in each for each in containers.states if each),
        has_finalizer=has_finalizer(pod),
        has_other_finalizers=any(each != names.FINALIZER for each in pod["metadata"].get("finalizers", ())),
        deleting=deleting,
        told_to_stop=told.get("reason"),
        notice={key: annotations[key] for key in NOTICE_KEYS if key in annotations},
        running_since=min(started) - error if started else None,
        finished_at=max(finished) - error if finished else None,
        idle_since=_last_progress(pod, conditions, containers, error) if is_idle else None,
        is_returning=containers.is_returning,
        verdict=verdict_of(decisive) if decisive else None,
        trouble=trouble,
        ending=None,
    )
    over = is_terminal(pod) or (
        state.deleting and (not state.bound or state.told_to_stop == StopReason.NODE_LOST)
    )
    if not over:
        return state
    ending = read_ending(pod, conditions, containers)
    if _is_member(pod):
        ending = ending._replace(finished_at=_exited_at(containers, error))
    return replace(state, ending=ending)


def vanished(state: PodState | None) -> Ending:
    """Return the ending of a pod that disappeared unfinished because someone removed its finalizer."""
    return Ending(told_to_stop=(state and state.told_to_stop) or DELETED)


def _is_member(pod: Object) -> bool:
    return names.GANG_LABEL in pod["metadata"].get("labels", {})


def _exited_at(containers: Containers, error: float) -> float | None:
    """Return when the container that failed did so, or else when the last of the task's own ended."""
    failed = containers.failed
    ends = (each.end.get("finishedAt") for each in ([failed] if failed else containers.own))
    return max((parse_time(each) - error for each in ends if each), default=None)


def _last_progress(pod: Object, conditions: dict[str, Object], containers: Containers, error: float) -> float:
    """Return when the pod was created, was bound or saw one of its containers end, whichever was last."""
    steps = (
        pod["metadata"]["creationTimestamp"],
        if_true(conditions, "PodScheduled").get("lastTransitionTime"),
    )
    ends = (each.end.get("finishedAt") for each in (*containers.receiving, *containers.init, *containers.own))
    return max(
        [*(parse_time(each) for each in steps if each), *(parse_time(each) - error for each in ends if each)]
    )


def _clock_error(pod: Object, reported: list[float]) -> float:
    """Return how far the node's clock is ahead of the API server's, or 0 if no error can be proved.

    The proof rests on two facts: the kubelet starts a pod only after the pod was created, and it reports
    nothing before it has happened.
    """
    metadata, taken_up = pod["metadata"], pod.get("status", {}).get("startTime")
    if not (reported and taken_up):
        return 0
    error = parse_time(taken_up) - parse_time(metadata["creationTimestamp"])
    if error <= 0:
        return error
    early = max(reported) - (written_at(metadata, "status") or math.inf)
    return error if early > _CLOCKS_AGREE_SECONDS else 0
