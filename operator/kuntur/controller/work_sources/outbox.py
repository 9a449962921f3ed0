"""The notices that have yet to be delivered to work sources.

While a Job exists, its finalizer and annotations record which of its notices are undelivered. Rejections, and
the notices of deleted Jobs, are saved in a ConfigMap.
"""

import asyncio
import logging
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial

import orjson

from kuntur.api import names
from kuntur.api.accounts import SOURCES
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.runtime.work_queue import Lane
from kuntur.controller.tracking.finalizers import hold_job, release_job, unless_gone
from kuntur.controller.tracking.records import JobRecord
from kuntur.controller.tracking.saved import Saved
from kuntur.kube.client import Object

log = logging.getLogger(__name__)

_MOST_BYTES = 900_000
_MOST_OWED = 1000
_LONGEST_CAUSE = 1000
_LONGEST_INDEXES = 2000
_REMEMBERED = 10_000


@dataclass(slots=True)
class Owed:
    """The undelivered notices about one Job name, in order."""

    notices: list[Object] = field(default_factory=list)
    job: JobRecord | None = None
    """The Job, while it exists and records these notices. If None, they must be saved in the ConfigMap."""


class Outbox:
    def __init__(self, runtime: Runtime) -> None:
        self.owed: defaultdict[str, dict[str, Owed]] = defaultdict(dict)
        """The undelivered notices, by work source and then by the Job's name."""
        self.news: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self.lost = 0
        self._nearly_full = False
        self._runtime = runtime
        self._saved = Saved(runtime, SOURCES, version=1)
        self._stored: Object = {}
        self._saving = asyncio.Lock()
        self._leaving: dict[str, JobRecord] = {}
        self._noted: dict[tuple[str, str], None] = {}
        """The UID and kind of the most recently queued notices. This prevents duplicates, because the watch
        still shows a notice as undelivered for a moment after its delivery."""

    async def load(self) -> None:
        def restore(document: Object) -> None:
            self._stored = dict(document["notices"])
            for source, notices in self._stored.items():
                for notice in notices:
                    self._add(source, {"kind": notice["kind"], "job": notice["job"], **notice}, None)

        await self._saved.load(restore)
        self._save_soon()

    def follow(self, job: JobRecord) -> None:
        if names.SOURCE_FINALIZER not in job.finalizers:
            if names.OWED_ANNOTATION in job.notes and not job.gone:  # an uninstall has removed the finalizer
                hold = partial(hold_job, self._runtime.client, job.url, job.uid, names.SOURCE_FINALIZER)
                restore = partial(hold, {names.OWED_ANNOTATION: None})
                self._runtime.work_queue.submit(job.lane("releasing jobs"), (job.uid, "owed"), restore)
            return
        if not (source := job.notes.get(names.SOURCE_KEY)):  # someone has copied the finalizer
            self._submit(job, "finished")
            return
        if names.UNTOLD_ANNOTATION in job.notes:
            self._add(source, _about(job, "accepted"), job)
        if job.gone or "completionTime" in job.status:
            self._add(source, _finished(job), job)
        if job.gone:
            if owed := self.owed[source].get(job.job.owner.job):
                owed.job = None
            self._leaving[job.uid] = job
            self._save_soon()

    def accept_again(self, source: str, job: JobRecord) -> None:
        """Queue a Job's notices again, because its source has offered it again and may have lost them."""
        for notice in (
            _about(job, "accepted"),
            *([_finished(job)] if "completionTime" in job.status else []),
        ):
            self._noted.pop((job.uid, notice["kind"]), None)
            self._add(source, notice, job)

    def reject(self, source: str, namespace: str, name: str, cause: str) -> None:
        notice = {"kind": "rejected", "job": name, "namespace": namespace, "cause": cause[:_LONGEST_CAUSE]}
        self._add(source, notice, None)
        self._save_soon()

    def delivered(self, source: str, name: str, notice: Object) -> None:
        owed = self.owed[source].get(name)
        if owed is None or notice not in owed.notices:  # dropped meanwhile, for lack of room
            return
        owed.notices.remove(notice)
        if not owed.notices:
            del self.owed[source][name]
        if owed.job is None:
            self._save_soon()
        else:
            self._submit(owed.job, notice["kind"])

    def is_backed_up(self, source: str) -> bool:
        """Return whether the source has so many undelivered notices that fetching from it must pause."""
        shares_the_blame = self._nearly_full and source in self._stored and not self._runtime.drops_backlogs
        return shares_the_blame or len(self.owed[source]) >= _MOST_OWED

    async def save(self) -> None:
        """Save the notices that no Job records, and release the deleted Jobs whose notices were saved.

        A deleted Job whose notices do not fit keeps our finalizer, and so remains their record.
        """
        async with self._saving:
            leaving, (notices, left_out) = list(self._leaving.values()), self._to_save()
            if notices != self._stored:
                await self._saved.save({"notices": notices})
                self._stored = notices
        for job in leaving:
            if (job.notes.get(names.SOURCE_KEY), job.job.owner.job) not in left_out:
                self._leaving.pop(job.uid, None)
                self._submit(job, "finished")

    def _add(self, source: str, notice: Object, job: JobRecord | None) -> None:
        if uid := notice.get("uid"):
            if (uid, notice["kind"]) in self._noted:
                return
            self._noted[uid, notice["kind"]] = None
            if len(self._noted) > _REMEMBERED:
                del self._noted[next(iter(self._noted))]
        owed = self.owed[source].setdefault(notice["job"], Owed(job=job))
        if not any((each["kind"], each.get("uid")) == (notice["kind"], uid) for each in owed.notices):
            owed.notices.append(notice)
            self.news[source].set()

    def _to_save(self) -> tuple[Object, set[tuple[str, str]]]:
        """Return the notices that fit in the ConfigMap, and the source and name of each Job left out.

        Notices that are already saved come first, since nothing else records them.
        """
        known = {(source, each["job"]) for source, notices in self._stored.items() for each in notices}
        loose = [
            (source, name) for source, owed in self.owed.items() for name in owed if owed[name].job is None
        ]
        saved: Object = {}
        left_out, room = set(), _MOST_BYTES
        for source, name in sorted(loose, key=lambda each: each not in known):
            notices = self.owed[source][name].notices
            if (size := len(orjson.dumps(notices))) <= room or (source, name) in known:
                saved.setdefault(source, []).extend(notices)
                room -= size
            elif self._runtime.drops_backlogs:
                self.lost += len(self.owed[source].pop(name).notices)
                log.error(
                    "work source %s will not be told of Job %r: the backlog of notices is full", source, name
                )
            else:
                left_out.add((source, name))
        self._nearly_full = room < _MOST_BYTES // 4
        return saved, left_out

    def _save_soon(self) -> None:
        self._runtime.work_queue.submit(Lane("saving notices"), self, self.save, 0.2)

    def _submit(self, job: JobRecord, told: str) -> None:
        self._runtime.work_queue.submit(
            job.lane("releasing jobs"), (job.uid, told), partial(self._mark, job, told)
        )

    async def _mark(self, job: JobRecord, told: str) -> None:
        client = self._runtime.client
        if told == "finished":
            await release_job(client, job.url, job.uid, [names.SOURCE_FINALIZER])
            return
        with unless_gone():
            await client.patch(
                job.url, {"metadata": {"uid": job.uid, "annotations": {names.UNTOLD_ANNOTATION: None}}}
            )


def _about(job: JobRecord, kind: str) -> Object:
    return {"kind": kind, "job": job.job.owner.job, "namespace": job.job.owner.namespace, "uid": job.uid}


def _finished(record: JobRecord) -> Object:
    job = record.job
    failed = str(job.tasks.failed)
    return {
        **_about(record, "finished"),
        "outcome": "Deleted" if job.finished_at is None else job.phase,
        "succeeded": len(job.tasks.succeeded),
        "failed": len(job.tasks.failed),
        **({"failedIndexes": failed} if len(failed) < _LONGEST_INDEXES else {}),
    }
