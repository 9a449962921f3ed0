"""What the operator remembers about each Workflow."""

from dataclasses import dataclass, field
from typing import NamedTuple

from kuntur.api.fields.base import salvage
from kuntur.api.notations.times import parse_time
from kuntur.api.statuses import read_workflow_status
from kuntur.api.workflow import WorkflowSpec, WorkflowStatus
from kuntur.controller.runtime.work_queue import Lane
from kuntur.controller.tracking.records import JobRecord
from kuntur.controller.tracking.status import (
    restoring,
    room_for_status,
    unreadable,
    url_of,
)
from kuntur.kube.client import Object
from kuntur.scheduling.dag.steps import Run
from kuntur.scheduling.dag.workflow import Workflow
from kuntur.scheduling.model.reasons import Wait

_OTHER_BYTES = 16 * 1024
_STAND_INS = {"steps": [{"name": "unreadable"}]}


class Origin(NamedTuple):
    """Which run of which Workflow's step a nested Workflow carries out."""

    outer_uid: str
    run: Run
    digest: str | None
    """The digest of the file that its spec came from."""


@dataclass(slots=True, eq=False)
class WorkflowRecord:
    workflow: Workflow
    namespace: str
    version: str
    status: Object
    """The stored status, as of the last time that it could be read."""
    generation: int = 0
    size: int = 0
    """The bytes that the Workflow takes without its status."""
    gone: bool = False
    next_report: float = 0.0
    making: dict[str, Wait | None] = field(default_factory=dict)
    """The steps whose Job is not yet known to exist, each with the cluster's refusal if there was one."""
    held: dict[str, tuple[Run, JobRecord]] = field(default_factory=dict)
    """The Workflow's Jobs that have our finalizer, by UID."""
    told_of_hold: set[Run] = field(default_factory=set)
    """The runs whose `onHold` script has been started."""
    unreadable: Wait | None = None
    """The hold, while the stored status cannot be read."""
    unplaced: dict[str, JobRecord] | None = None
    """The Workflow's Jobs by UID, set aside until a readable status says which of them are already counted.
    None once such a status has been read."""
    origin: Origin | None = None
    outer: "WorkflowRecord | None" = None
    inner: dict[str, dict[int, "WorkflowRecord"]] = field(default_factory=dict)
    """The nested Workflows, by step and by the number of the run."""

    @property
    def nested(self) -> list["WorkflowRecord"]:
        return [each for runs in self.inner.values() for each in runs.values()]

    @property
    def is_adrift(self) -> bool:
        """Whether this is a nested Workflow whose outer one is not known. It is about to be deleted."""
        return self.origin is not None and self.outer is None

    @property
    def is_over(self) -> bool:
        """Whether the Workflow is gone, or its end is stored."""
        return self.gone or ("completionTime" in self.status and self.workflow.finished_at is not None)

    def read(self, body: Object) -> WorkflowStatus | None:
        """Parse and remember the stored status. If it cannot be used, record why and return None."""
        stored = body.get("status", {})
        if hold := restoring(body):
            self.unreadable = hold
            return None
        try:
            status = read_workflow_status(stored)
        except ValueError as error:
            self.unreadable = unreadable(error)
            return None
        self.status, self.unreadable = stored, None
        return status

    @property
    def uid(self) -> str:
        return self.workflow.uid

    @property
    def url(self) -> str:
        return url_of("workflows", self.namespace, self.workflow.name)

    @property
    def ttl(self) -> float | None:
        return self.workflow.spec.ttl_after_finished if self.workflow.finished_at else None

    @property
    def abandoned_at(self) -> None:
        """A Workflow has no heartbeat."""

    def lane(self, purpose: str) -> Lane:
        return Lane(purpose, self.namespace, width=4)

    @property
    def room(self) -> int:
        """The bytes that are left in the status for the steps' entries."""
        return room_for_status(self.size) - _OTHER_BYTES


def read_spec(body: Object) -> tuple[WorkflowSpec, list[str]]:
    """Return the Workflow's spec, and the problems that the model finds in it."""
    return salvage(WorkflowSpec, body["spec"], _STAND_INS)


def new_workflow(metadata: Object, spec: WorkflowSpec) -> Workflow:
    return Workflow(metadata["uid"], metadata["name"], parse_time(metadata["creationTimestamp"]), spec)
