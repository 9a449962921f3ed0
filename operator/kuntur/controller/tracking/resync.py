"""Listing the objects that kopf watches.

kopf's own list starts a task for each object, does not say when it is complete, and does not report what was
deleted while the watch was down. So whenever kopf asks for a list, `Resync` reads it and kopf watches on.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import Protocol

from kuntur import clock
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.tracking.status import url_of
from kuntur.kube.client import ApiError, Object
from kuntur.kube.long_lists import cached_pages, count_of

log = logging.getLogger(__name__)

_LONG_LIST = 5000
"""From this many objects on, it pays to wait for the API server's cache."""
_SECONDS_PER_OBJECT = 0.1
"""Spaces the checks so that they cost the API server the same, however many objects there are."""


class Follower(Protocol):
    def observe(self, body: Object) -> None: ...

    def forget(self, uid: str) -> None: ...


class Tally(Protocol):
    """Sees what the API server stores, in the server's order. kopf's handlers keep no such order."""

    def clear(self) -> None: ...

    def count(self, body: Object, *, is_gone: bool = False) -> None: ...

    def reach(self, version: str) -> None:
        """Note that everything up to this resourceVersion has been counted."""


class Resync:
    """Passes the lists and events of one kind to a follower, and makes up for deletions that are missed."""

    def __init__(self, runtime: Runtime, plural: str, follower: Follower, tally: Tally | None = None) -> None:
        self.url = url_of(plural)
        self.listed = asyncio.Event()
        self.heard_at = clock.monotonic()
        """When the server last sent a part of a list, sent an event, or ended a watch in good order."""
        self._runtime = runtime
        self._follower = follower
        self._tally = tally
        self._generations: dict[str, int] = {}

    def note(self, event_type: str | None, body: Object) -> None:
        uid = body["metadata"]["uid"]
        if event_type == "DELETED":
            self._forget(uid)
        elif body["metadata"]["generation"] >= self._generations.get(uid, 0):
            self._generations[uid] = body["metadata"]["generation"]
            self._follower.observe(body)

    def hear(self, events: list[Object]) -> None:
        """Take in a sign of life from kopf's watch, with the events that it is about to handle."""
        for event in events:
            if event["type"] == "ERROR":
                return
            if self._tally:
                if event["type"] != "BOOKMARK":
                    self._tally.count(event["object"], is_gone=event["type"] == "DELETED")
                self._tally.reach(event["object"]["metadata"]["resourceVersion"])
        self.heard_at = clock.monotonic()

    async def reread(self, name: str) -> None:
        """Fetch a cluster-wide object and pass it to the follower, without waiting for the watch."""
        if body := await self._runtime.client.find(f"{self.url}/{name}"):
            self.note("MODIFIED", body)

    async def relist(self) -> str:
        """Pass every object to the follower, and return the resourceVersion from which to watch."""
        client, may_use_cache = self._runtime.client, True
        while True:
            missing, is_long = set(self._generations), False
            try:
                count, version = await count_of(client, self.url)
                is_long = may_use_cache and count >= _LONG_LIST
                pages = cached_pages(client, self.url, version) if is_long else client.pages(self.url)
                return await self._take_in(pages, missing)
            except ApiError as error:
                if is_long:
                    log.info("%s is listed in pages, because the server's cache failed: %s", self.url, error)
                    may_use_cache = False
                else:
                    log.warning("list of %s failed: %s", self.url, error)
                    await asyncio.sleep(1)

    async def run(self) -> None:
        """Now and then, forget the objects that are gone.

        The reply to a read or a create can arrive after the watch has shown the object's deletion.
        """
        await self.listed.wait()
        while True:
            await asyncio.sleep(max(self._runtime.pulse, len(self._generations) * _SECONDS_PER_OBJECT))
            missing = set(self._generations)
            try:
                async for each in self._runtime.client.items(self.url, metadata_only=True):
                    missing.discard(each["metadata"]["uid"])
            except ApiError as error:
                log.warning("list of %s failed: %s", self.url, error)
            else:
                self._forget(*missing)

    async def _take_in(self, pages: AsyncIterator[Object], missing: set[str]) -> str:
        if self._tally:
            self._tally.clear()
        async for page in pages:
            for body in page["items"]:
                missing.discard(body["metadata"]["uid"])
                if self._tally:
                    self._tally.count(body)
                try:
                    self.note(None, body)
                except Exception:  # one bad object must not stop the rest
                    log.exception("skipped %s/%s", self.url, body["metadata"]["name"])
                await asyncio.sleep(0)  # or the work that each object causes would pile up in memory
            self.heard_at = clock.monotonic()
        self._forget(*missing)
        version: str = page["metadata"]["resourceVersion"]
        if self._tally:
            self._tally.reach(version)
        self.listed.set()
        return version

    def _forget(self, *uids: str) -> None:
        for uid in uids:
            self._generations.pop(uid, None)
            self._follower.forget(uid)
