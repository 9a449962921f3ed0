"""Reading a long list of custom resources from the API server's cache.

A list in pages may come from etcd, which costs the server three times as much. The cache sends one long
reply, which is decoded in parts here, so that it is never in memory whole.
"""

import asyncio
from collections.abc import AsyncIterator

import orjson

from kuntur.api.names import API_VERSION
from kuntur.kube.client import ApiError, Client, Object
from kuntur.kube.nesting import decode

_BEFORE_AN_ITEM = b',{"apiVersion":"%s","kind":' % API_VERSION.encode()
_TRIES = 4
"""The server waits 3 seconds for its cache to reach a version. An old etcd with kubeadm's settings
takes up to 11 to tell the cache that nothing has changed."""
_SECONDS = 70
"""The server itself gives up after a minute."""


async def count_of(client: Client, url: str) -> tuple[int, str]:
    """Return how many objects a collection has now, and its resourceVersion."""
    page = await client.get(url, {"limit": "1"})
    metadata = page["metadata"]
    return len(page.get("items") or ()) + metadata.get("remainingItemCount", 0), metadata["resourceVersion"]


async def cached_pages(client: Client, url: str, version: str) -> AsyncIterator[Object]:
    """Yield the parts of one list that is no older than `version`. Only the last part has `metadata`."""
    query = {"resourceVersion": version, "resourceVersionMatch": "NotOlderThan"}
    for tries_left in reversed(range(_TRIES)):
        try:
            async for page in in_parts(client.download(url, query)):
                yield page
            return
        except ApiError as error:
            if error.status != 504 or not tries_left:
                raise


async def in_parts(chunks: AsyncIterator[bytes]) -> AsyncIterator[Object]:
    """Decode the text of a list as it arrives."""
    text, enough, deadline = bytearray(), 0, asyncio.get_running_loop().time() + _SECONDS
    try:
        while True:
            async with asyncio.timeout_at(deadline):
                if (chunk := await anext(chunks, None)) is None:
                    break
            text += chunk
            if (end := text.rfind(_BEFORE_AN_ITEM, -len(chunk) - len(_BEFORE_AN_ITEM))) < enough:
                continue
            try:
                page = decode(bytes(text[:end]) + b"]}")
            except orjson.JSONDecodeError:  # those words were inside an item, so a bracket is still open
                enough = 2 * end
                continue
            text[: end + 1], enough = b'{"items":[', 0
            yield page
        yield decode(bytes(text))
    except (TimeoutError, orjson.JSONDecodeError) as error:
        raise ApiError(0, "the list was cut short") from error
