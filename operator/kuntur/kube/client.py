"""A small asynchronous client that speaks plain dicts: typed models cost ten times the CPU."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Literal, Self

import aiohttp
import orjson

from kuntur.kube import Object as Object
from kuntur.kube.connection import Connection
from kuntur.kube.nesting import TooDeepError, decode, encode

Query = Mapping[str, str]
Reader = Callable[[bytes], Object]

REQUEST_TIMEOUT = 36.0
"""The API server gives a write, with all its webhooks, 34 seconds. Its own answer must have time to come."""
THROTTLED_SECONDS = 60
"""The most that the pauses of one request may add up to, while the server answers it with 429."""
PAGE_SIZE = 500
STRICT = {"fieldValidation": "Strict"}
"""The query for strict field validation. Without it, the API server silently drops a misspelt field."""
CHECKED = {"fieldValidation": "Ignore"}
"""The query for a write whose fields are known to be right. It saves the API server from checking them."""
_PATCH_TYPES = {
    "json": "application/json-patch+json",
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
}
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


class ApiError(Exception):
    """A request that failed. `status` is the HTTP status, or 0 when no reply came."""

    def __init__(self, status: int, message: str, reason: str = "", details: Object | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        self.causes: list[Object] = (details or {}).get("causes", [])
        """For an invalid object, the `field` and the `message` of each mistake."""
        self.names_an_object = "name" in (details or {})
        """Whether the error names an object. A 404 that names none means that the resource type is
        missing."""
        self.retry_after = 0
        """The seconds for which the server has asked us to wait before the next try."""

    @classmethod
    def from_reply(cls, status: int, body: bytes) -> ApiError:
        try:
            reply = decode(body)
            return cls(status, reply["message"], reply.get("reason", ""), reply.get("details"))
        except (ValueError, KeyError, TypeError):  # a proxy answered, not the API server
            return cls(status, f"HTTP {status}: {body[:200].decode(errors='replace').strip()}")

    @property
    def transient(self) -> bool:
        """Whether the same request may well succeed later. It may also have taken effect already."""
        return self.status in (0, 401, 408, 429) or self.status >= 500

    @property
    def is_refusal(self) -> bool:
        """Whether a failed create is the cluster's answer. A webhook that is down refuses too."""
        return self.status != 409 and (not self.transient or "webhook" in str(self))

    @property
    def cause(self) -> str:
        """The message without the name of the object that was refused."""
        message = str(self)
        return message.partition(" is forbidden: ")[2] or message.partition(" is invalid: ")[2] or message


def path(plural: str, namespace: str | None = None, name: str | None = None, *, group: str = "v1") -> str:
    """The URL path of a collection or an object. `group` is an apiVersion."""
    root = "/api/v1" if group == "v1" else f"/apis/{group}"
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{root}{scope}/{plural}" + (f"/{name}" if name else "")


async def lines_of(content: aiohttp.StreamReader) -> AsyncIterator[list[bytes]]:
    """The complete lines of a reply, in the batches in which they arrive."""
    rest = b""
    async for chunk in content.iter_any():
        *lines, rest = (rest + chunk).split(b"\n")
        yield [line for line in lines if line]


def _unread(_: bytes) -> Object:
    return {}


def _retry_after(response: aiohttp.ClientResponse) -> int:
    """The seconds in the reply's Retry-After header, from 1 to 300, or 0 if it has no such number."""
    try:
        return min(max(int(response.headers["Retry-After"]), 1), 300)
    except (KeyError, ValueError):
        return 0


class Client:
    """Use as `async with Client(connection) as client`. Every failure is an `ApiError`.

    A request is sent again only if the server has turned it away with 429 and a Retry-After header.
    """

    _accept = "*/*"

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.errors: Counter[int] = Counter()
        self.may_write: Callable[[], bool] | None = None
        """If set, this is called before each write, and the write fails unless it returns True."""

    async def __aenter__(self) -> Self:
        self._session = self.connection.session(self._guard)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def get(self, url: str, query: Query | None = None) -> Object:
        return await self._call("GET", url, query=query)

    async def find(self, url: str) -> Object | None:
        """The object, or None if there is none."""
        return await self._call("GET", url, absent_ok=True) or None

    async def create(self, url: str, body: Object, query: Query | None = None) -> Object:
        return await self._call("POST", url, body, query)

    async def replace(self, url: str, body: Object) -> Object:
        return await self._call("PUT", url, body)

    async def patch(
        self, url: str, body: Object | list[Object], kind: Literal["json", "merge", "strategic"] = "merge"
    ) -> Object:
        return await self._call("PATCH", url, body, headers={"Content-Type": _PATCH_TYPES[kind]})

    async def amend(self, url: str, body: Object) -> None:
        """Send a strategic patch whose fields need no checking, and whose reply is of no interest."""
        headers = {"Content-Type": _PATCH_TYPES["strategic"]}
        await self._call("PATCH", url, body, CHECKED, headers, read=_unread)

    async def delete(self, url: str, options: Object | None = None) -> None:
        """Delete an object. One that is already gone is no error."""
        await self._call("DELETE", url, options, absent_ok=True, read=_unread)

    async def pages(
        self, url: str, query: Query | None = None, *, metadata_only: bool = False
    ) -> AsyncIterator[Object]:
        """One consistent list, a page at a time."""
        query = {**(query or {}), "limit": str(PAGE_SIZE)}
        headers = {"Accept": _METADATA_ONLY} if metadata_only else None
        while True:
            page = await self._call("GET", url, query=query, headers=headers)
            page["items"] = page.get("items") or []
            yield page
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    async def items(
        self, url: str, query: Query | None = None, *, metadata_only: bool = False
    ) -> AsyncIterator[Object]:
        """The objects of one consistent list."""
        async for page in self.pages(url, query, metadata_only=metadata_only):
            for each in page["items"]:
                yield each

    async def stream(self, url: str, query: Query, *, seconds: float) -> AsyncIterator[list[Object]]:
        """Yield the events of a watch, in the batches in which they arrive. Fail after `seconds`."""
        async with self._open("GET", url, None, query, None, seconds) as response:
            async for lines in lines_of(response.content):
                yield [decode(line) for line in lines]

    async def download(self, url: str, query: Query) -> AsyncIterator[bytes]:
        """Yield the chunks of a reply that is not JSON, such as a log. There is no time limit."""
        async with self._open("GET", url, None, query, None, None) as response:
            async for chunk in response.content.iter_any():
                yield chunk

    async def _call(
        self,
        method: str,
        url: str,
        body: object = None,
        query: Query | None = None,
        headers: Query | None = None,
        *,
        absent_ok: bool = False,
        read: Reader = decode,
    ) -> Object:
        async with self._open(method, url, body, query, headers, REQUEST_TIMEOUT, absent_ok) as response:
            content = await response.read()
            return {} if response.status == 404 else read(content)

    async def _guard(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Refuse a write that `may_write` forbids.

        This runs after the request is signed, because signing may wait a long time for a credential plug-in.
        """
        if request.method != "GET" and self.may_write and not self.may_write():
            raise ApiError(0, "the write was not sent, because the leader Lease has not been renewed")
        return await send(request)

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        url: str,
        body: object,
        query: Query | None,
        headers: Query | None,
        seconds: float | None,
        absent_ok: bool = False,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        patience = THROTTLED_SECONDS
        try:
            while True:
                # Get the credential before the request's timeout starts, because a plug-in may wait for the
                # user to sign in.
                await self.connection.credentials.current()
                async with self._session.request(
                    method,
                    self.connection.server + url,
                    params=query,
                    data=None if body is None else encode(body),
                    headers={"Content-Type": "application/json", "Accept": self._accept, **(headers or {})},
                    timeout=aiohttp.ClientTimeout(total=seconds, sock_connect=5),
                ) as response:
                    if response.status < 400 or (absent_ok and response.status == 404):
                        yield response
                        return
                    self.errors[response.status] += 1
                    failure = ApiError.from_reply(response.status, await response.read())
                failure.retry_after = _retry_after(response)
                if failure.status != 429 or not 0 < failure.retry_after <= patience:
                    raise failure
                patience -= failure.retry_after
                await asyncio.sleep(failure.retry_after)
        except TooDeepError as error:
            raise ApiError(400, str(error), "BadRequest") from error
        except (aiohttp.ClientError, TimeoutError, orjson.JSONDecodeError) as error:
            self.errors[0] += 1
            raise ApiError(0, str(error) or "no reply in time") from error
