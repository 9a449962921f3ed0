"""Keeping an ExternalJob for each external job, with writes at a bounded rate."""

import logging
import math
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from kuntur import clock
from kuntur.api.metadata.external_jobs import PLURAL
from kuntur.controller.external.jobs import ExternalJobs
from kuntur.controller.external.status import Ends, build_report, report_name
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.runtime.turns import Turns
from kuntur.controller.runtime.work_queue import Lane
from kuntur.controller.tracking.external_records import ExternalRecord
from kuntur.controller.tracking.status import url_of
from kuntur.kube.client import ApiError, Object
from kuntur.translation.kinds.kind import Membership

log = logging.getLogger(__name__)

WRITES_A_SECOND = 20
_RETRY_SECONDS = 10.0
_SILENT_SECONDS = 300.0
_LANE = Lane("reporting on external jobs")
_NO_ENDS = Ends()


class _Place(NamedTuple):
    namespace: str
    name: str

    @classmethod
    def of(cls, member: Membership) -> "_Place":
        return cls(member.namespace, report_name(member))


@dataclass(slots=True)
class _Report:
    record: ExternalRecord | None = None
    """None if the job is gone, and its report is to be deleted."""
    exists: bool = False
    content: int | None = None
    """A hash of what is stored."""
    earlier: Ends = _NO_ENDS


class Mirror:
    """Namespaces take turns. Bare pods and deletions, which may be many, have turns of their own in each."""

    def __init__(self, runtime: Runtime, jobs: ExternalJobs) -> None:
        self._runtime = runtime
        self._jobs = jobs
        self._reports: dict[_Place, _Report] = {}
        self._changed: dict[ExternalRecord, None] = {}
        self._due: Turns[_Place] = Turns()
        self._refused: set[_Place] = set()
        self._retry_at = self._silent_until = -math.inf
        self._is_listed = False
        self._ended_before: dict[str, Ends] = {}
        jobs.followers.append(self._follow)

    def resume(self, ended_before: dict[str, Ends]) -> None:
        """Begin to write. `ended_before` counts the ended pods that still exist, by the key of their job."""
        self._ended_before = ended_before
        self._changed |= dict.fromkeys(self._jobs.records.values())
        self._runtime.work_queue.submit(_LANE, (self, "list"), self._list)

    def _follow(self, record: ExternalRecord) -> None:
        self._changed[record] = None
        self._write_after(1)  # a pod that starts at once needs only one write

    def _write_after(self, seconds: float) -> None:
        if self._is_listed:
            self._runtime.work_queue.submit(_LANE, self, self._write_some, seconds)

    async def _list(self) -> None:
        """Read what an earlier operator has left, so that only what has changed is written again."""
        try:
            async for body in self._runtime.client.items(url_of(PLURAL)):
                place = _Place(body["metadata"]["namespace"], body["metadata"]["name"])
                ends = Ends(*(body.get("status", {}).get(count, 0) for count in Ends._fields))
                self._reports[place] = _Report(None, True, _content(body), ends)
        except ApiError as error:
            if error.status not in (403, 404):  # the first write says what is missing
                raise
        for record in self._take_changes():
            report = self._reports[_Place.of(record.member)]
            found = self._ended_before.pop(record.member.key, _NO_ENDS)
            report.earlier = Ends(*map(max, report.earlier, found))
        for place, report in self._reports.items():
            self._plan(place, report)
        self._is_listed = True
        self._write_after(1)

    def _take_changes(self) -> list[ExternalRecord]:
        """Plan a write for each job that has changed, and return those of the jobs that still exist."""
        changed, self._changed = self._changed, {}
        for record in changed:
            report = self._reports.setdefault(place := _Place.of(record.member), _Report())
            current = self._jobs.records.get(record.member.key)
            if report.record and report.record is not current:
                report.earlier = _NO_ENDS
            report.record = current
            self._plan(place, report)
        return [record for record in changed if not record.gone]

    def _plan(self, place: _Place, report: _Report) -> None:
        self._due.add((place.namespace, report.record and report.record.member.is_bare), place)

    async def _write_some(self) -> None:
        self._take_changes()
        if clock.monotonic() >= self._retry_at:
            for place in self._refused & self._reports.keys():
                self._plan(place, self._reports[place])
            self._refused.clear()
        writes = looks = 0
        # A report that has not changed costs no request, but building thousands would delay a cycle.
        while self._due and writes < WRITES_A_SECOND and looks < 10 * WRITES_A_SECOND:
            place, looks = self._due.take(), looks + 1
            if place in self._reports and place not in self._refused:
                writes += await self._try(place, self._reports[place])
        if self._due or self._changed:
            self._write_after(1)
        elif self._refused:
            self._write_after(self._retry_at - clock.monotonic())

    async def _try(self, place: _Place, report: _Report) -> bool:
        """Bring one report up to date, and return whether that took a request."""
        try:
            return await self._write(place, report)
        except ApiError as error:
            report.content = None
            report.exists |= error.transient  # the write may have taken effect
            if not self._refused:
                self._retry_at = clock.monotonic() + _RETRY_SECONDS
            if clock.monotonic() >= self._silent_until:
                self._silent_until = clock.monotonic() + _SILENT_SECONDS
                log.warning("the ExternalJob %s/%s could not be written: %s", *place, error)
            if report.record or error.transient:
                self._refused.add(place)
            else:
                del self._reports[place]
            return True

    async def _write(self, place: _Place, report: _Report) -> bool:
        client, url = self._runtime.client, url_of(PLURAL, *place)
        if report.record is None or report.record.gone:
            if report.exists:
                await client.delete(url)
            del self._reports[place]
            return report.exists
        body = build_report(report.record, self._runtime.pool, report.earlier)
        if (content := _content(body)) == report.content:
            return False
        try:
            await self._send(place, body, exists=report.exists)
        except ApiError as error:
            if error.status != (404 if report.exists else 409):
                raise
            await self._send(place, body, exists=not report.exists)
        report.exists, report.content = True, content
        return True

    async def _send(self, place: _Place, body: Object, *, exists: bool) -> None:
        if exists:
            patch = [{"op": "add", "path": f"/{part}", "value": body[part]} for part in ("spec", "status")]
            await self._runtime.client.patch(url_of(PLURAL, *place), patch, "json")
        else:
            await self._runtime.client.create(url_of(PLURAL, place.namespace), body)


def _content(body: Object) -> int:
    return hash(orjson.dumps([body.get("spec"), body.get("status")], option=orjson.OPT_SORT_KEYS))
