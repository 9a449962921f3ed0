"""Writing the status of any of our resources."""

import time
from functools import partial
from typing import Any, Protocol

import orjson

from kuntur.api.fields import Model
from kuntur.api.names import API_VERSION
from kuntur.api.times import format_time
from kuntur.kube.client import Client, Object, path
from kuntur.scheduling.job import Wait

LONGEST_MESSAGE = 2000
MOST_BYTES = 1400 * 1024
"""Of an object with its status."""

_SECONDS_APART = 1.0
_BYTES_A_SECOND = 100_000


class _Stored(Protocol):
    generation: int
    status: Object


def url_of(plural: str, namespace: str | None = None, name: str | None = None) -> str:
    return path(plural, namespace, name, group=API_VERSION)


def shorten(message: str) -> str:
    return message if len(message) <= LONGEST_MESSAGE else message[: LONGEST_MESSAGE - 1] + "…"


def condition(
    kind: str, holds: bool, reason: str, message: str, *, generation: int, stored: Object
) -> Object:
    """A condition that keeps its time of transition from the stored status, if it has not flipped."""
    status = str(holds)
    same = (each for each in stored.get("conditions", ()) if (each["type"], each["status"]) == (kind, status))
    return {
        "type": kind,
        "status": status,
        "reason": reason,
        "message": shorten(message),
        "lastTransitionTime": next((each["lastTransitionTime"] for each in same), format_time(time.time())),
        "observedGeneration": generation,
    }


def validity(problem: str | None, *, generation: int, stored: Object) -> Object:
    reason = "Invalid" if problem else "Valid"
    return condition("Valid", not problem, reason, problem or "", generation=generation, stored=stored)


def progress(record: _Stored, phase: str, explanation: Wait | None) -> Object:
    """The fields in which a Workflow's status follows a Job's."""
    reason, message = explanation or (None, None)
    held = partial(condition, generation=record.generation, stored=record.status)
    failure = (True, reason or phase, message or "") if phase == "Failed" else (False, phase, "")
    return {
        "observedGeneration": record.generation,
        "phase": phase,
        "reason": reason,
        "message": message and shorten(message),
        "conditions": [held("Complete", phase == "Succeeded", phase, ""), held("Failed", *failure)],
    }


def size_without_status(body: Object) -> int:
    return len(orjson.dumps({**body, "status": None}))


def next_report(size: int) -> float:
    """The larger an object, the less often its status is written."""
    return time.monotonic() + _SECONDS_APART + size / _BYTES_A_SECOND


def as_stored(model: type[Model], fields: dict[str, Any]) -> Object:
    """The status as the API server will return it, so that the two can be compared."""
    return model.model_validate(fields).model_dump(by_alias=True, exclude_none=True)


async def replace_status(client: Client, url: str, status: Object, *, version: str | None = None) -> Object:
    """With a `version`, this fails with 409 if the object has changed since."""
    patch: list[Object] = [{"op": "add", "path": "/status", "value": status}]
    if version is not None:
        patch.append({"op": "replace", "path": "/metadata/resourceVersion", "value": version})
    return await client.patch(f"{url}/status", patch, "json")
