"""The kopf handlers. Only `on.event` is used: kopf's other kinds write to every object, or keep a timer."""

import asyncio
import itertools
from collections.abc import Iterator
from typing import Any

import kopf
from kopf._core.reactor.inventory import ResourceMemories, ResourceMemory

from kuntur.api.names import GROUP, VERSION
from kuntur.controller.kopf_session import session_for_kopf
from kuntur.controller.loop import Operator


class Handlers:
    def __init__(self, operator: Operator) -> None:
        self.registry = kopf.OperatorRegistry()
        self.settings = _settings(operator.runtime.pulse)
        self.memories = _NoMemories()
        self._operator = operator
        self._logged_in = False
        handlers: Any = kopf.on
        handlers.login(registry=self.registry, id="login")(self._login)
        for plural in operator.resyncs:
            handlers.event(GROUP, VERSION, plural, registry=self.registry, id=plural)(self._reconcile)

    async def _login(self, **_: Any) -> kopf.AiohttpSession:
        """Give kopf a session on the operator's own connection.

        kopf's built-in login ignores --context. kopf calls this again whenever its credentials are refused.
        """
        if self._logged_in:
            await asyncio.sleep(1)
        self._logged_in = True
        connection = self._operator.runtime.client.connection
        session = session_for_kopf(connection, self._operator.resyncs.values())
        return kopf.AiohttpSession(server=connection.server, aiohttp_session=session)

    async def _reconcile(self, event: Any, resource: kopf.Resource, **_: Any) -> None:
        self._operator.resyncs[resource.plural].note(event["type"], event["object"])


def _settings(pulse: int) -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.watching.chunk_size = 1  # the session discards the reply to a list
    settings.watching.server_timeout = pulse
    # A quiet watch may get no bookmarks, and then its only sign of life is that the server ends it.
    settings.watching.client_timeout = settings.watching.inactivity_timeout = pulse + 10
    settings.networking.request_timeout = 30
    settings.networking.connect_timeout = 5
    # By default kopf gives up after a minute, and waits 21 s between tries. The health check decides here.
    settings.networking.error_backoffs = _Forever()
    settings.queueing.idle_timeout = 0.1
    settings.persistence.diffbase_storage = _NoDiffs()
    return settings


class _NoDiffs(kopf.DiffBaseStorage):
    """A diff storage that stores nothing.

    By default kopf copies each object twice to find what has changed, even if no handler needs the changes.
    """

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        raise NotImplementedError("only handlers of changes store anything, and there are none")


class _NoMemories(ResourceMemories):
    """By default kopf keeps a kilobyte for each object, for kinds of handler that the operator lacks."""

    async def recall(self, raw_body: kopf.RawBody, **_: Any) -> ResourceMemory:
        return ResourceMemory()


class _Forever:
    def __iter__(self) -> Iterator[float]:
        return itertools.chain((0.2, 0.5), itertools.repeat(1))
