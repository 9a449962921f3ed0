"""Deciding which outputs an attempt returns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kuntur.api import names
from kuntur.api.fields.gang import Gang
from kuntur.api.fields.items import expand
from kuntur.api.files import Output
from kuntur.api.notations.paths import EVERYTHING
from kuntur.controller.tracking.pod_containers import read_containers
from kuntur.controller.tracking.pod_ending import (
    DELETED,
    DISRUPTED,
    FINISHED,
    LEADER_SUCCEEDED,
    MEMBER_FAILED,
    if_true,
)
from kuntur.kube.client import Object
from kuntur.scheduling.model.allocation import StopReason
from kuntur.spool.collecting import Wanted
from kuntur.spool.tree import Outcome


class Wishes(NamedTuple):
    """What a Job says about its outputs."""

    outputs: list[Output] | None
    """None if the tasks have no working folder."""
    resumable: bool
    requeue_codes: list[int]
    gang: Gang | None = None

    @classmethod
    def of(cls, spec: Object) -> Wishes:
        outputs = [Output.model_validate(each) for each in spec.get("outputs") or ()]
        if spec.get("inputs") and spec.get("outputs") is None:
            outputs = [Output(path=EVERYTHING)]
        return cls(
            outputs if outputs or spec.get("inputs") else None,
            spec.get("resumable", False),
            spec.get("exitCodes", {}).get("requeue", []),
            Gang.model_validate(spec["gang"]) if "gang" in spec else None,
        )

    def follows_leader(self, index: int) -> bool:
        """Whether this task counts as its gang's leader does, however it ends itself."""
        gang = self.gang
        return (
            gang is not None
            and gang.ends_with == "Leader"
            and bool(index % gang.size if gang.size else index)
        )

    def of_task(self, index: int, variables: Mapping[str, str]) -> Iterator[Wanted]:
        for each in self.outputs or ():
            if (path := expand(each.path, variables)) or not each.optional:
                to = expand(each.to or "", variables)
                optional = each.optional or self.follows_leader(index)
                yield Wanted(path, to, optional, each.top_only, each.mirror, each.on_success)


def stop_reason(pod: Object, *, signalled: bool) -> str | None:
    """Why the pod is being stopped, if it is. A kubelet that stops a pod tells the API server only later."""
    conditions = _conditions(pod)
    if told := if_true(conditions, names.STOP_CONDITION):
        return str(told.get("reason"))
    if if_true(conditions, "DisruptionTarget"):
        return DISRUPTED
    if "deletionTimestamp" in pod["metadata"]:
        return DELETED
    return DISRUPTED if signalled else None


def outcome_of(pod: Object, index: int, wishes: Wishes, stop: str | None) -> Outcome | None:
    """Return None if the attempt has no files, or they are of no use because the task will start afresh."""
    if wishes.outputs is None:
        return None
    message = if_true(_conditions(pod), names.STOP_CONDITION).get("message", "")
    if wishes.follows_leader(index) and (stop in (None, FINISHED) or message == LEADER_SUCCEEDED):
        return "succeeded"
    if stop == StopReason.GANG and message.endswith(MEMBER_FAILED):
        return "failed"
    if stop == FINISHED:  # one of the task's containers has failed
        return "failed"
    if stop:  # even an exit code of 0 may be only the answer to the signal
        if wishes.resumable:
            return "saved"
        return "failed" if stop == StopReason.MAX_RUNTIME else None
    if (failed := read_containers(pod).failed) is None:
        return "succeeded"
    if failed.end["exitCode"] in wishes.requeue_codes:
        return "saved" if wishes.resumable else None
    return "failed"


def saves_as_well(wishes: Wishes, outcome: Outcome | None) -> bool:
    """Whether a failed attempt also leaves a checkpoint. A member may have failed only for lack of a peer."""
    return outcome == "failed" and wishes.resumable and wishes.gang is not None


def _conditions(pod: Object) -> dict[str, Object]:
    return {each["type"]: each for each in pod.get("status", {}).get("conditions", ())}
