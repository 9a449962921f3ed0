"""What the operator remembers about each Job and each task's pod, in addition to the pool's state."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import orjson

from kuntur import clock
from kuntur.api.fields.items import Item, describe_item, parse_item, parse_line
from kuntur.api.job import JobSpec
from kuntur.api.names import API_VERSION, HEARTBEAT_ANNOTATION, HEARTBEAT_TIMEOUT_ANNOTATION
from kuntur.api.notations.times import parse_duration
from kuntur.api.pods.needs import Needs
from kuntur.controller.runtime.context import Transfers
from kuntur.controller.runtime.work_queue import Lane
from kuntur.controller.tracking.pod_lifecycle import (
    CLEANUPS,
    STAGES,
    Cleanup,
    CleanupEvent,
    Stage,
    StageEvent,
    next_state,
)
from kuntur.controller.tracking.pod_state import PodState
from kuntur.controller.tracking.pod_trouble import Trouble
from kuntur.controller.tracking.status import url_of
from kuntur.kube.client import Object, path
from kuntur.scheduling.model.allocation import Attempt, Launch
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.reasons import Wait

SHORT_STATUS = 1500
"""A status of up to this many bytes is kept as text, which takes a quarter of the memory."""
_decoded = lru_cache(maxsize=32)(orjson.loads)


def status_text(status: Object) -> bytes:
    return bytes(memoryview(orjson.dumps(status)))  # orjson's own result holds on to a buffer of 4 KB


@dataclass(slots=True, eq=False)
class JobRecord:
    job: Job
    spec: JobSpec
    generation: int
    version: str
    """The resourceVersion that goes with `status`."""
    size: int
    """The bytes that the Job takes without its status."""
    _status: Object | bytes = b"{}"
    gone: bool = False
    next_report: float = 0.0
    unreadable: Wait | None = None
    """The hold, while the stored status cannot be read."""
    is_awaited: bool = False
    """Whether the Job has finished, and a Job that waits for it has yet to store that."""

    # From its metadata
    workflow_uid: str | None = None
    notes: Mapping[str, str] = field(default_factory=dict)
    """The Job's annotations that have Kuntur's prefix."""
    finalizers: frozenset[str] = frozenset()
    heard_at: float = field(default_factory=clock.monotonic)
    """When this operator saw the latest heartbeat. The client's clock plays no part, as it may be wrong."""

    # Admission
    seen_at: float = field(default_factory=clock.monotonic)
    needs_one_cpu: bool = False
    has_plain_pods: bool = False
    """Whether the dry run's pod could skip kube-scheduler."""
    was_denied_binding: bool = False
    """Whether the cluster has refused one of the Job's pods that named its node."""
    transfers: Transfers | None = None
    """The transfer containers with which the dry run passed."""
    guessed_with: OrderedDict[JobRecord, None] | None = None
    """While a full quota keeps the dry run from showing the pod, the Jobs that have the same template."""
    item_lines: list[str] | None = None
    item_uids: list[str] | None = None
    item_count: int | None = None
    refusals: int = 0
    """How many admission checks in a row have failed. Each doubles the time until the next check."""
    stuck_on: dict[str, float] = field(default_factory=dict)
    """The machines on which a pod could not start since one last ran, each with the time of the latest."""

    pods: dict[TaskPod, None] = field(default_factory=dict)
    unsaved: list[TaskPod] = field(default_factory=list)
    """Pods that are counted in the pool but not yet in the stored status."""
    kept: dict[str, dict[TaskPod, None]] = field(default_factory=dict)
    """Finished pods by phase, oldest first."""
    launches: dict[Launch, LaunchPods] = field(default_factory=dict)

    history_mark: int = 0
    """The position in the history's backlog of the latest row for the Job or one of its attempts."""
    in_history: bool = False

    @property
    def uid(self) -> str:
        return self.job.uid

    @property
    def status(self) -> Object:
        """The stored status, as of the last time that it could be read."""
        status: Object = _decoded(self._status) if isinstance(self._status, bytes) else self._status
        return status

    @status.setter
    def status(self, status: Object) -> None:
        self._status = text if len(text := status_text(status)) <= SHORT_STATUS else status

    @property
    def ttl(self) -> float | None:
        return None if self.is_awaited else self.spec.ttl_after_finished

    @property
    def heartbeat(self) -> tuple[str | None, str | None]:
        return self.notes.get(HEARTBEAT_ANNOTATION), self.notes.get(HEARTBEAT_TIMEOUT_ANNOTATION)

    @property
    def abandoned_at(self) -> float | None:
        """When the Job is deleted, on the monotonic clock, unless it ends or gets another heartbeat."""
        try:
            return self.heard_at + parse_duration(self.notes[HEARTBEAT_TIMEOUT_ANNOTATION])
        except (KeyError, ValueError):
            return None

    @property
    def url(self) -> str:
        return url_of("jobs", self.job.owner.namespace, self.job.owner.job)

    @property
    def reference(self) -> Object:
        place = {"namespace": self.job.owner.namespace, "name": self.job.owner.job}
        return {"apiVersion": API_VERSION, "kind": "Job", **place, "uid": self.uid}

    def item(self, index: int) -> Item:
        if self.item_lines is not None:
            return parse_line(self.item_lines[index])
        items = self.spec.items
        return parse_item(items[index]) if items else {}

    def describe_item(self, index: int) -> str:
        try:
            return describe_item(self.item(index))
        except (ValueError, IndexError):  # the index is from a pod or a status that someone has edited
            return ""

    def lane(self, purpose: str) -> Lane:
        return Lane(purpose, self.job.owner.namespace)


@dataclass(slots=True, eq=False)
class LaunchPods:
    """The pods of one launch of a gang."""

    launch: Launch
    record: JobRecord
    began_at: float
    pods: dict[int, TaskPod] = field(default_factory=dict)
    """Each member's latest pod, by index."""
    accepted: set[TaskPod] = field(default_factory=set)
    """The pods that have run, or that exist and have nothing but Kuntur's gate to keep them from running."""
    refusals: dict[int, str] = field(default_factory=dict)
    """For each member that was replaced, why its machine refused it."""
    is_overdue: bool = False
    """Whether the launch is withdrawn because its `startTimeout` is over."""
    cause: str | None = None
    """Which member's end stops the others, in the words that their pods are given."""

    @property
    def is_accepted(self) -> bool:
        return len(self.accepted) == len(self.launch.indexes)


@dataclass(slots=True, eq=False)
class TaskPod:
    namespace: str
    name: str
    record: JobRecord | None
    """The record of the pod's Job, or None if the Job is gone."""
    stage: Stage
    cleanup: Cleanup = Cleanup.PROTECTED
    attempt: Attempt | None = None
    """The pod's attempt, for as long as the attempt has room on a machine."""
    uid: str | None = None
    """None until the pod is known to exist."""
    state: PodState | None = None
    """None until the watch has shown the pod."""
    job_uid: str | None = None
    """For an adopted pod, the UID of the Job in its owner reference."""
    history_mark: int = 0
    """The position of the attempt's row in the history's backlog."""

    despite: Wait | None = None
    """If the pod was started as a trial while its Job was held, the hold that the pod tests."""
    needs: Needs | None = None
    """What the pod was thought to need when its machine was chosen."""
    over_quota_since: float | None = None
    """When a quota first refused the pod."""
    is_misbound: bool = False
    """Whether the pod skipped kube-scheduler, and admission then gave it something that needs that."""
    trouble: Trouble | None = None
    trouble_since: float = 0.0
    ended_at: float | None = None
    """When the operator saw the attempt end. A member's end is reported only with its whole launch."""

    gang: LaunchPods | None = None
    """For a member, the pods of its launch, until that has been counted."""
    replaces: TaskPod | None = None
    """The member's refused pod, which has the same name and so must go first."""

    def advance(self, event: StageEvent) -> None:
        self.stage = next_state(STAGES, self.stage, event, f"{self.namespace}/{self.name}")

    def advance_cleanup(self, event: CleanupEvent) -> None:
        self.cleanup = next_state(CLEANUPS, self.cleanup, event, f"{self.namespace}/{self.name}")

    @property
    def url(self) -> str:
        return path("pods", self.namespace, self.name)
