"""Downloading the inputs that have a URL. Only a task's own pod does this."""

import asyncio
import logging
import os
import re
import ssl
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from datetime import timedelta
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

import aiohttp
from yarl import URL

from kuntur.api.notations.paths import EVERYTHING
from kuntur.api.notations.urls import file_name_in, resolve_url, shown_url, split_url
from kuntur.backoff import backoff
from kuntur.kube.gateway import SILENT_SECONDS
from kuntur.spool.scanning import naming_the_file
from kuntur.spool.tree import PIECE_BYTES, SpoolError, decode, moved, safe_destination, safe_path

SETTINGS_VARIABLE = "KUNTUR_URLS"
"""The variable in which the operator gives the container a `Reach`, as JSON."""
TASK_PREFIX = "KUNTUR_TASK_"
"""Goes before the names of the task's own variables, so that only those in `PASSED_ON` have an effect."""
PASSED_ON = re.compile(r"AWS_\w+|SSL_CERT_(FILE|DIR)|(?i:(https?|no)_proxy)")

_TRIES = 6
_CREDENTIALS = ("AWS_ACCESS_KEY_ID", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI")
_ENCODED = re.compile(r"[-\w.~:/?#\[\]@!$&'()*+,;=%]*", re.ASCII)

log = logging.getLogger(__name__)


class Remote(NamedTuple):
    """An input that has a URL, with the task's variables filled in."""

    url: str
    to: str | None = None
    optional: bool = False
    executable: bool = False

    @property
    def path(self) -> str:
        """Where the file goes in the working folder."""
        try:
            to = safe_destination(self.to or EVERYTHING)
            if to != EVERYTHING and not to.endswith("/"):
                return to
            name = safe_path(file_name_in(self.url))
            return moved(name, name, to)
        except ValueError as error:
            raise SpoolError(str(error)) from None


class Reach(NamedTuple):
    """What a task's URLs can lead to."""

    schemes: Mapping[str, str]
    """The Policy's `urlSchemes`."""
    mounts: Mapping[str, str]
    """For the path of each volume in the task's container, its path in this container."""

    def locate(self, path: str) -> str:
        """Where this container has a file of the task's container."""
        plain = PurePosixPath(os.path.normpath(path))
        for mount in sorted(self.mounts, key=len, reverse=True):
            if plain.is_relative_to(mount):
                return str(self.mounts[mount] / plain.relative_to(mount))
        return path


class _AbsentError(Exception):
    """The source says that it has no such file."""


class _InterruptedError(Exception):
    """Another try may succeed."""


def adopt_settings() -> Reach:
    """Take over the task's proxy, credentials and trusted authorities, and return the operator's settings."""
    reach = Reach(**decode(os.environ.get(SETTINGS_VARIABLE, '{"schemes":{},"mounts":{}}').encode()))
    for name, value in dict(os.environ).items():
        if name.startswith(TASK_PREFIX) and PASSED_ON.fullmatch(own := name.removeprefix(TASK_PREFIX)):
            os.environ[own] = reach.locate(value)
    return reach


async def download_remote(remote: Remote, target: Path, reach: Reach) -> bool:
    """Write the file, and return False if it is optional and the source lacks it."""
    failures = 0
    while True:
        try:
            async with aclosing(_chunks(resolve_url(remote.url, reach.schemes), reach)) as chunks:
                await _write(chunks, target)
        except (_AbsentError, _InterruptedError, ValueError) as error:
            if isinstance(error, _AbsentError) and remote.optional:
                return False
            problem = f"cannot download {shown_url(remote.url)}: {error}"
            if not isinstance(error, _InterruptedError) or failures + 1 == _TRIES:
                raise SpoolError(problem) from error
            log.info("Trying again, because the task %s", problem)
            await asyncio.sleep(backoff(failures, first=1, longest=30))
            failures += 1
        else:
            return True


async def _write(chunks: AsyncGenerator[bytes], target: Path) -> None:
    first = await anext(chunks, b"")  # a source that refuses leaves no file
    with naming_the_file("write", target), target.open("wb") as stream:
        stream.write(first)
        async for chunk in chunks:
            stream.write(chunk)


def _chunks(url: str, reach: Reach) -> AsyncGenerator[bytes]:
    match split_url(url):
        case "file", rest:
            return _from_file(rest, reach)
        case "s3", rest:
            return _from_bucket(rest)
    return _from_web(url)


async def _from_file(rest: str, reach: Reach) -> AsyncGenerator[bytes]:
    host, slash, path = rest.partition("/")
    if host not in ("", "localhost"):
        raise ValueError("a file URL names no host, so it starts with file:///")
    try:
        with await asyncio.to_thread(Path(reach.locate(unquote(slash + path))).open, "rb") as stream:
            while chunk := await asyncio.to_thread(stream.read, PIECE_BYTES):
                yield chunk
    except FileNotFoundError as error:
        raise _AbsentError("no volume of the task's first container has that file") from error
    except OSError as error:
        raise ValueError(error.strerror) from error


async def _from_web(url: str) -> AsyncGenerator[bytes]:
    # A signed URL and a compressed file must both stay exactly as they are.
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=ssl.create_default_context()),
        timeout=aiohttp.ClientTimeout(sock_connect=30, sock_read=SILENT_SECONDS),
        headers={"Accept-Encoding": "identity"},
        auto_decompress=False,
        requote_redirect_url=False,
        trust_env=True,
    )
    try:
        async with session, session.get(URL(url, encoded=bool(_ENCODED.fullmatch(url)))) as response:
            if (status := response.status) != 200:
                is_passing = status in (408, 429) or status >= 500
                kind = (
                    _AbsentError if status in (404, 410) else _InterruptedError if is_passing else ValueError
                )
                raise kind(f"the server answered {status} {response.reason}")
            async for chunk in response.content.iter_any():
                yield chunk
    except aiohttp.ClientSSLError as error:
        raise ValueError(str(error)) from error
    except (aiohttp.InvalidURL, aiohttp.RedirectClientError, aiohttp.TooManyRedirects) as error:
        raise ValueError("the URL is not valid, or its redirects lead to no file") from error
    except aiohttp.ClientConnectorError as error:
        raise _InterruptedError(str(error)) from error
    except (aiohttp.ClientError, TimeoutError) as error:  # their messages may hold the whole URL
        raise _InterruptedError("the server's reply was cut short, or did not come in time") from error


async def _from_bucket(rest: str) -> AsyncGenerator[bytes]:
    from obstore.exceptions import BaseError, GenericError
    from obstore.store import S3Store

    bucket, _, key = rest.partition("/")
    try:
        # If the task has no credentials, the library must not go and ask the node for its own.
        store = S3Store(
            bucket,
            skip_signature=not any(map(os.environ.get, _CREDENTIALS)),
            client_options={
                "allow_http": True,  # only an AWS_ENDPOINT_URL that asks for it leads to HTTP
                "timeout": timedelta(days=7),
                "read_timeout": timedelta(seconds=SILENT_SECONDS),
            },
            retry_config={"max_retries": 0},
        )
        async for chunk in (await store.get_async(key)).stream(PIECE_BYTES):
            yield chunk
    except FileNotFoundError as error:
        raise _AbsentError("there is no such bucket, or it has no such object") from error
    except (BaseError, OSError) as error:
        kind = _InterruptedError if isinstance(error, GenericError) else ValueError
        raise kind(str(error).partition("\n")[0]) from error
