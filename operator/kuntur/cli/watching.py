"""Following objects while a command runs."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from kuntur.cli.access import Cluster, tidy
from kuntur.cli.output import tell
from kuntur.kube.client import Object, Query
from kuntur.kube.watch import Watch
from kuntur.kube.watch import log as watch_log

_CALM_SECONDS = 0.25


class Mirror:
    def __init__(self) -> None:
        self.objects: dict[str, Object] = {}
        """By UID."""
        self._stirred = asyncio.Event()

    def note(self, body: Object) -> None:
        self.objects[body["metadata"]["uid"]] = body
        self._stirred.set()

    def forget(self, uid: str) -> None:
        self.objects.pop(uid, None)
        self._stirred.set()

    async def changes(self) -> AsyncIterator[None]:
        """At once, and then after each burst of changes."""
        while True:
            self._stirred.clear()
            yield
            await asyncio.sleep(_CALM_SECONDS)
            await self._stirred.wait()


class _Outage(logging.Handler):
    """A watch tries again by itself and complains each time. Once for each cause is enough."""

    def __init__(self) -> None:
        super().__init__()
        self._told: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._told:
            self._told.add(message)
            tell(f"{message}; trying again")


@asynccontextmanager
async def mirrored(
    cluster: Cluster, sources: Iterable[tuple[str, Query]], *, whole: bool = False
) -> AsyncIterator[Mirror]:
    """For each plural and query, the objects or their summaries, listed and then kept up to date."""
    mirror, outage, watches = Mirror(), _Outage(), []

    def watch_of(plural: str, query: Query) -> Watch:
        return Watch(
            cluster.client if whole else cluster.brief,
            cluster.url(plural),
            changed=lambda body: mirror.note(tidy(body, plural)),
            gone=mirror.forget,
            query=query,
        )

    for plural, query in sources:
        # A watch would outlast a refusal too, and this raises it.
        await cluster.brief.get(cluster.url(plural), {**query, "limit": "1"})
        watches.append(watch_of(plural, query))
    watch_log.addHandler(outage)
    tasks = [asyncio.create_task(watch.run()) for watch in watches]
    try:
        for watch in watches:
            await watch.listed.wait()
        yield mirror
    finally:
        watch_log.removeHandler(outage)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
