"""Moving the backlog's rows into the history's database, and deleting old rows from the database."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from kuntur import clock
from kuntur.backoff import backoff
from kuntur.controller.history.backlog import Backlog
from kuntur.errors import UserError
from kuntur.history.rows import decode
from kuntur.kube.client import ApiError

if TYPE_CHECKING:  # an operator without a history does not load SQLAlchemy
    from kuntur.history.writing import Writer

log = logging.getLogger(__name__)

T = TypeVar("T")

_ROWS_AT_ONCE = 500
_GATHER_SECONDS = 1.0
_LONGEST_PAUSE = 10.0
_PRUNE_SECONDS = 600.0


class Delivery:
    def __init__(self, backlog: Backlog, writer: Writer) -> None:
        self.trouble: str | None = None
        """Why the last try failed."""
        self._backlog = backlog
        self._writer = writer
        self._prune_at = 0.0

    async def run(self) -> None:
        """Deliver and prune rows until cancelled, retrying after every failure."""
        failures, ready = 0, False
        while True:
            try:
                if not ready:  # an empty write creates the tables, and reveals a wrong URL early
                    await _in_thread(partial(self._writer.add, []))
                await self._work()
            except Exception as error:
                self._note(error)
                await asyncio.sleep(backoff(failures, first=0.5, longest=_LONGEST_PAUSE))
                failures, ready = failures + 1, False
                continue
            if not ready:
                log.info("the history is written to %s", self._writer.database)
            self.trouble, failures, ready = None, 0, True
            await self._rest()

    async def _work(self) -> None:
        if page := await self._backlog.close_oldest():
            lines, refused = page.content.text().splitlines(), 0
            for first in range(0, len(lines), _ROWS_AT_ONCE):
                refused += await _in_thread(partial(self._add, lines[first : first + _ROWS_AT_ONCE]))
            await self._backlog.remove(page)
            self._backlog.lost["Refused"] += refused
        if clock.monotonic() >= self._prune_at:
            more = await _in_thread(partial(self._writer.prune, clock.now()))
            self._prune_at = clock.monotonic() + (0.1 if more else _PRUNE_SECONDS)

    async def _rest(self) -> None:
        if self._backlog.rows >= _ROWS_AT_ONCE and self._backlog.has_pages:
            return
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._prune_at - clock.monotonic()):
                await self._backlog.wait()
                await asyncio.sleep(_GATHER_SECONDS)

    def _add(self, lines: list[bytes]) -> int:
        """Write the lines to the database as rows, and return how many were invalid or refused."""
        rows = []
        for line in lines:
            try:
                rows.append(decode(line))
            except (ValueError, TypeError) as error:
                log.error("a line of the history's backlog is not a valid row: %s", error)
        return len(lines) - len(rows) + self._writer.add(rows)

    def _note(self, error: Exception) -> None:
        if str(error) != self.trouble:
            unforeseen = not isinstance(error, UserError | ApiError)
            log.error("%s; its rows wait in the backlog", error, exc_info=unforeseen)
        self.trouble = str(error)


async def _in_thread(call: Callable[[], T]) -> T:
    """Run a blocking call in a daemon thread.

    `asyncio.to_thread` would make the operator's exit wait for a database that hangs.
    """
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)
