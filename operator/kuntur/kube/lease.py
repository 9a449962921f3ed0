"""Leader election, by compare-and-swap on a Lease. No two clocks are ever compared."""

import asyncio
import contextlib
import logging
import secrets
import socket
import threading
import time
from collections.abc import AsyncIterator, Callable

from kuntur.api.names import LEADER_LEASE
from kuntur.api.reports import LEASES
from kuntur.api.times import format_micro_time
from kuntur.kube.client import ApiError, Client, Object, path

log = logging.getLogger(__name__)

LEASE_SECONDS = 12
"""Another takes over once it has seen no renewal for this long."""
_ACT_SECONDS = 8.0
"""The holder acts for this long from sending a renewal. The rest lets its last requests land."""
_RENEW_SECONDS = 2.0
_POLL_SECONDS = 0.5


class Lease:
    def __init__(self, client: Client, namespace: str) -> None:
        self.identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
        self.rival: str | None = None
        """Who else was last seen to hold it."""
        self.heard_at = time.monotonic()
        self.lost = False
        self._client = client
        self._leases = path("leases", namespace, group=LEASES)
        self._url = f"{self._leases}/{LEADER_LEASE}"
        self._held_until = 0.0
        self._seen: tuple[object, float] = None, 0.0
        """The rival's last renewal, and when that runs out by our clock."""

    def is_held(self) -> bool:
        return time.monotonic() < self._held_until

    async def acquire(self, waiting: Callable[[str], None]) -> None:
        """Return once it is ours. `waiting` is told of each other holder."""
        while not self.is_held():
            rival = self.rival
            try:
                async with asyncio.timeout(2 * _RENEW_SECONDS):
                    await self._try_to_take()
            except TimeoutError:
                continue
            except ApiError as error:
                if not (error.transient or error.status == 409):
                    raise
            if self.rival and self.rival != rival:
                waiting(self.rival)
            await asyncio.sleep(0 if self.is_held() else _POLL_SECONDS)

    @contextlib.asynccontextmanager
    async def kept(self, *, fit: Callable[[], bool], lost: Callable[[], None]) -> AsyncIterator[None]:
        """Renew it while `fit()`, and hand it over at the end.

        A thread does that, so that no long cycle delays it. When renewals fail, the client sends no write
        until one succeeds. The Lease is lost only if someone else has had it meanwhile.
        """
        loop, done = asyncio.get_running_loop(), threading.Event()

        async def keep() -> None:
            async with Client(self._client.connection) as client:
                pause = _RENEW_SECONDS
                while not self.lost and not done.wait(pause):
                    pause = _RENEW_SECONDS if fit() and await self._renew(client) else _POLL_SECONDS
                self._held_until = 0.0
                if self.lost:
                    loop.call_soon_threadsafe(lost)
                else:
                    await self._release(client)

        keeping = loop.run_in_executor(None, asyncio.run, keep())
        self._client.may_write = self.is_held
        try:
            yield
        finally:
            done.set()
            await keeping
            self._client.may_write = None

    async def _try_to_take(self) -> None:
        found = await self._client.find(self._url)
        self.heard_at, holder = time.monotonic(), _holder(found)
        if found and holder not in (None, self.identity):
            self.rival, spec = holder, found["spec"]
            if spec != self._seen[0]:
                self._seen = spec, self.heard_at + spec.get("leaseDurationSeconds", LEASE_SECONDS)
        # A deleted Lease was not given up: its holder has yet to notice.
        if (found and holder in (None, self.identity)) or self.heard_at >= self._seen[1]:
            await self._write(self._client, found)
            self.rival = None

    async def _renew(self, client: Client) -> bool:
        try:
            async with asyncio.timeout(_ACT_SECONDS / 2):
                found = await client.find(self._url)
                if _holder(found) == self.identity or (found is None and self.is_held()):
                    await self._write(client, found)
                else:
                    self.lost, self.rival = True, _holder(found)
        except (ApiError, TimeoutError) as error:
            if self.is_held():
                log.warning("the Lease could not be renewed: %s", str(error) or "no reply in time")
            return False
        return True

    async def _write(self, client: Client, found: Object | None) -> None:
        sent_at, now = time.monotonic(), format_micro_time(time.time())
        spec = (found or {}).get("spec", {})
        if _holder(found) != self.identity:
            spec = {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        spec |= {"holderIdentity": self.identity, "leaseDurationSeconds": LEASE_SECONDS, "renewTime": now}
        if found:
            await client.replace(self._url, {**found, "spec": spec})
        else:
            await client.create(self._leases, {"metadata": {"name": LEADER_LEASE}, "spec": spec})
        self._held_until = sent_at + _ACT_SECONDS

    async def _release(self, client: Client) -> None:
        """If this fails, the Lease runs out by itself."""
        with contextlib.suppress(ApiError, TimeoutError):
            async with asyncio.timeout(_RENEW_SECONDS):
                if (found := await client.find(self._url)) and _holder(found) == self.identity:
                    del found["spec"]["holderIdentity"]
                    await client.replace(self._url, found)


async def leases_everywhere(client: Client) -> list[Object]:
    """One for each namespace in which an operator has led."""
    found = await client.get(path("leases", group=LEASES), {"fieldSelector": f"metadata.name={LEADER_LEASE}"})
    return list(found["items"])


def _holder(lease: Object | None) -> str | None:
    return (lease or {}).get("spec", {}).get("holderIdentity") or None
