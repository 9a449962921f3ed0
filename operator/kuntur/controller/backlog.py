"""Rows on their way to the history's database. They wait in the cluster, where any successor finds them.

Every row passes through here, so nothing but the delivery ever waits for the database.
"""

import asyncio
import logging
from collections import deque
from itertools import islice

from kuntur.controller.backlogpages import EMPTY, Content, Page
from kuntur.history.rows import Row, encode
from kuntur.kube.client import Client

log = logging.getLogger(__name__)

PAGES = 64
PAGE_BYTES = 256 * 1024
_OPEN_BYTES = 128 * 1024
"""Of text in the last page. That is written over and over, and etcd keeps each version for minutes. So it is
kept small, and emptied into the page before it."""


class Backlog:
    def __init__(self, client: Client, namespace: str, pages: int = PAGES) -> None:
        self.lost = {"BacklogFull": 0, "Refused": 0}
        self._client = client
        self._namespace = namespace
        self._free = [f"kuntur-history-{number}" for number in reversed(range(pages))]
        self._most_pages = pages
        self._pages: list[Page] = []
        self._unstored: deque[bytes] = deque()
        self._added = 0
        self._overflowing = False
        self._writing = asyncio.Lock()
        self._filled = asyncio.Event()

    @property
    def rows(self) -> int:
        return len(self._unstored) + sum(page.content.rows for page in self._pages)

    @property
    def has_pages(self) -> bool:
        return bool(self._pages)

    @property
    def fullness(self) -> float:
        return 1 - len(self._free) / self._most_pages

    async def load(self) -> None:
        """A page that cannot be read is left as it is, for someone to look at, and its name is not used."""
        pages = [Page(self._client, self._namespace, name) for name in self._free]
        found = dict(zip(pages, await asyncio.gather(*map(_load, pages)), strict=True))
        self._pages = sorted((page for page in pages if found[page]), key=lambda page: page.serial)
        self._free = [page.name for page in pages if found[page] is False]

    def add(self, row: Row) -> int:
        """Returns a mark for `store`."""
        try:
            line = encode(row)
            if len(line) > _OPEN_BYTES:
                raise ValueError("it is too long")
        except (TypeError, ValueError) as error:
            log.error("a row of Job %s/%s cannot go into the history: %s", row.namespace, row.job, error)
            self.lost["Refused"] += 1
        else:
            self._unstored.append(line)
            self._added += 1
        return self._added

    async def store(self, mark: int | None = None) -> None:
        """Return once the rows up to the mark, by default all so far, are in the cluster or given up.

        Those who wait together share one write.
        """
        mark = self._added if mark is None else mark
        while mark > self._added - len(self._unstored):
            async with self._writing:
                if mark > self._added - len(self._unstored):
                    await self._store_some()

    async def wait(self) -> None:
        """Until there is a page."""
        while not self._pages:
            self._filled.clear()
            await self._filled.wait()

    async def close_oldest(self) -> Page | None:
        async with self._writing:
            if not self._pages:
                return None
            self._pages[0].closed = True
            return self._pages[0]

    async def remove(self, page: Page) -> None:
        await page.delete()
        self._pages.remove(page)
        self._free.append(page.name)

    async def _store_some(self) -> None:
        page = await self._page_with_room(len(self._unstored[0]))
        if page is None:
            if not self._overflowing:
                log.error("the history's backlog is full, so new rows are lost until the database takes some")
            self._overflowing = True
            self.lost["BacklogFull"] += len(self._unstored)
            self._unstored.clear()
            return
        room, count = _OPEN_BYTES - page.content.unpacked_bytes, 0
        for line in self._unstored:
            if (room := room - len(line)) < 0:
                break
            count += 1
        await page.write(Content.of(page.content.text() + b"".join(islice(self._unstored, count))))
        for _ in range(count):
            self._unstored.popleft()

    async def _page_with_room(self, needed: int) -> Page | None:
        unclosed = [page for page in self._pages[-2:] if not page.closed]
        if unclosed and unclosed[-1].content.unpacked_bytes + needed <= _OPEN_BYTES:
            return unclosed[-1]
        if len(unclosed) == 2:
            before, last = unclosed
            if len(before.content.packed) + len(last.content.packed) <= PAGE_BYTES:
                await before.write(before.content.followed_by(last.content))
                last.content = EMPTY
                return last
        if not self._free:
            return None
        serial = self._pages[-1].serial + 1 if self._pages else 0
        self._pages.append(Page(self._client, self._namespace, self._free.pop(), serial))
        self._overflowing = False
        self._filled.set()
        return self._pages[-1]


async def _load(page: Page) -> bool | None:
    """Whether it exists; None if it does, but is of no use."""
    try:
        return await page.load()
    except ValueError as error:
        log.error("ConfigMap %s/%s is left out of the history: %s", page.namespace, page.name, error)
        return None
