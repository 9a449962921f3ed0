"""Saving the sums of the counts in the Jobs' stored statuses, for `kuntur q --totals`."""

import sys
from typing import NamedTuple

import orjson

from kuntur import clock
from kuntur.api.names import STEP_LABEL
from kuntur.api.totals import COUNTS, LONG_QUEUE, TOTALS
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.runtime.work_queue import Lane
from kuntur.controller.tracking.saved import Saved
from kuntur.controller.tracking.status import next_report
from kuntur.kube.client import Object

_SHARED_PARTS = 1000


class _Part(NamedTuple):
    """What one Job adds to the sums."""

    place: tuple[str, str]
    """The namespace and the phase."""
    amounts: tuple[int, ...]


class Totals:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._saved = Saved(runtime, TOTALS, version=1)
        self._parts: dict[str, _Part | None] = {}
        """By UID. The Job of a step has None."""
        self._recent: dict[_Part, _Part] = {}
        """Lets equal Jobs share one part."""
        self._sums: dict[tuple[str, str], list[int]] = {}
        self._version: str | None = None
        """None while the Jobs are being listed."""
        self._next_save = 0.0

    def clear(self) -> None:
        self._parts, self._sums, self._version = {}, {}, None

    def count(self, body: Object, *, is_gone: bool = False) -> None:
        uid = body["metadata"]["uid"]
        self._add(self._parts.pop(uid, None), -1)
        if not is_gone:
            part = self._parts[uid] = self._part_of(body)
            self._add(part, 1)

    def reach(self, version: str) -> None:
        if version != self._version and len(self._parts) >= LONG_QUEUE:
            delay = self._next_save - clock.monotonic()
            self._runtime.work_queue.submit(Lane("saving totals"), self, self._save, delay)
        self._version = version

    def _part_of(self, body: Object) -> _Part | None:
        metadata, status = body["metadata"], body.get("status")
        if STEP_LABEL in (metadata.get("labels") or ()):
            return None
        status = status if isinstance(status, dict) else {}
        counts = (each if isinstance(each := status.get(count), int) else 0 for count in COUNTS)
        part = _Part((sys.intern(metadata["namespace"]), str(status.get("phase", "Idle"))), (1, *counts))
        if len(self._recent) > _SHARED_PARTS:
            self._recent.clear()
        return self._recent.setdefault(part, part)

    def _add(self, part: _Part | None, sign: int) -> None:
        if part:
            sums = self._sums.setdefault(part.place, [0] * len(part.amounts))
            for place, amount in enumerate(part.amounts):
                sums[place] += sign * amount
            if not sums[0]:
                del self._sums[part.place]

    async def _save(self) -> None:
        if self._version is not None:
            sums = [(*place, *amounts) for place, amounts in self._sums.items()]
            self._next_save = next_report(len(orjson.dumps(sums)))
            await self._saved.save({"resourceVersion": int(self._version), "sums": sums})
