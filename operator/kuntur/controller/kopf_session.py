"""The HTTP session that kopf uses.

It leaves the lists to `Resync`, and rewrites the replies that would crash kopf's watchers.
"""

from collections.abc import AsyncIterator, Callable, Collection
from typing import Any, cast

import aiohttp
import orjson

from kuntur.controller.tracking.resync import Resync
from kuntur.kube.client import ApiError, Object, lines_of
from kuntur.kube.connection import Connection
from kuntur.kube.nesting import decode

_LIST_AGAIN = {"type": "ERROR", "object": {"code": 410}}
"""The only error in a watch that kopf recovers from."""


def session_for_kopf(connection: Connection, resyncs: Collection[Resync]) -> aiohttp.ClientSession:
    def resync_of(response: aiohttp.ClientResponse) -> Resync | None:
        return next((each for each in resyncs if response.url.path.endswith(each.url)), None)

    async def prepare_reply(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        response = await send(request)
        if response.status == 409:  # only a proxy answers a read with 409, and kopf retries after a 503
            response.status = 503
        if "watch" in request.url.query and response.status in (200, 410):
            events = _Events(response.content, resync_of(response), expired=response.status == 410)
            response.content, response.status = cast(aiohttp.StreamReader, events), 200
        return response

    class Response(aiohttp.ClientResponse):
        async def json(self, **_: Any) -> Any:
            """Return a reply to kopf. In the place of a list it gets only the version from which to watch."""
            if self.ok and (resync := resync_of(self)):
                await self.read()
                return {"metadata": {"resourceVersion": await resync.relist()}}
            return await super().json()

    return connection.session(prepare_reply, response_class=Response)


class _Events:
    """The body of a watch. kopf reads it with `iter_chunked()` and parses each line by itself."""

    def __init__(self, content: aiohttp.StreamReader, resync: Resync | None, *, expired: bool) -> None:
        self._content = content
        self._hear: Callable[[list[Object]], object] = resync.hear if resync else lambda _: None
        self._expired = expired

    def __getattr__(self, name: str) -> Any:
        return getattr(self._content, name)

    async def iter_chunked(self, _: int) -> AsyncIterator[bytes]:
        if self._expired:
            yield _line(_LIST_AGAIN)
            return
        async for lines in lines_of(self._content):
            events = [decode(line) for line in lines]
            self._hear(events)
            yield b"".join(map(_line, events))
        self._hear([])


def _line(event: Object) -> bytes:
    """Encode a watch event for kopf, replacing a transient error with one that makes kopf list again.

    A server that has just restarted, or is overloaded, can end a watch with such an error.
    """
    passes = event.get("type") == "ERROR" and ApiError(event["object"].get("code", 0), "").transient
    return orjson.dumps(_LIST_AGAIN if passes else event, option=orjson.OPT_APPEND_NEWLINE)
