"""Deleting a Job or a Workflow once its ttlAfterFinished is over, or a Job once its heartbeats stop."""

from collections.abc import Hashable
from functools import partial
from typing import Protocol

from kuntur import clock
from kuntur.api.notations.times import parse_time
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.runtime.work_queue import Lane
from kuntur.kube.client import Object


class Expiring(Hashable, Protocol):
    status: Object
    gone: bool

    @property
    def uid(self) -> str: ...

    @property
    def url(self) -> str: ...

    @property
    def ttl(self) -> float | None: ...

    @property
    def abandoned_at(self) -> float | None: ...

    def lane(self, purpose: str) -> Lane: ...


def plan_deletion(runtime: Runtime, record: Expiring) -> None:
    """Schedule, move or cancel the deletion of an object that has expired or was abandoned.

    Call this whenever the stored status, the spec or the heartbeat has changed, or the object has gone.
    """
    key = record, "ttl"
    runtime.work_queue.cancel(key)
    if (delay := _time_to_live(record)) is not None:
        runtime.work_queue.submit(
            record.lane("deleting what has expired"), key, partial(_delete, runtime, record), delay
        )


async def _delete(runtime: Runtime, record: Expiring) -> None:
    if (left := _time_to_live(record)) is None or left > 0:
        plan_deletion(runtime, record)
        return
    await delete_work(runtime, record)


async def delete_work(runtime: Runtime, record: Expiring) -> None:
    """Delete a Job or a Workflow, but no later one of the same name."""
    options = {"preconditions": {"uid": record.uid}, "propagationPolicy": "Background"}
    await runtime.client.delete(record.url, options)


def _time_to_live(record: Expiring) -> float | None:
    if record.gone:
        return None
    if "completionTime" not in record.status:
        return None if record.abandoned_at is None else record.abandoned_at - clock.monotonic()
    if record.ttl is None:
        return None
    return parse_time(record.status["completionTime"]) + record.ttl - clock.now()
