"""Saving the accounts, so that a restart forgives nobody."""

import time
from typing import NamedTuple

from kuntur.api.times import format_time, parse_time
from kuntur.controller.runtime import Runtime
from kuntur.controller.saved import Saved
from kuntur.controller.writes import Lane
from kuntur.kube.client import Object

_SECONDS_APART = 30.0
_MOST_BYTES = 900_000
_BYTES_BESIDE_NAME = 80


class _Snapshot(NamedTuple):
    accounts: dict[str, tuple[float, float]]
    saved_at: float


class Accounts:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._saved = Saved(runtime, "accounts", version=1)
        self._loaded: _Snapshot | None = None
        self._last: Object = {}

    async def load(self) -> None:
        self._loaded = await self._saved.load(_parse)

    def resume(self) -> None:
        """Call it once the running tasks are charged: the time since the last save is charged by them."""
        if loaded := self._loaded:
            self._runtime.pool.accountant.restore(loaded.accounts, min(loaded.saved_at, time.time()))
            self._last, self._loaded = dict(loaded.accounts), None
        self._save_later()

    async def save(self) -> None:
        pool, now = self._runtime.pool, time.time()
        pool.accountant.drop_spent(now, in_use=pool.submitters.by_name)
        accounts, size = {}, 0
        # A ConfigMap holds 1 MiB. The accounts that do not fit are those that are nearest to a newcomer's.
        for name, account in sorted(pool.accountant.accounts.items(), key=lambda each: -each[1].real):
            if (size := size + len(name.encode()) + _BYTES_BESIDE_NAME) > _MOST_BYTES:
                break
            accounts[name] = {"real": account.real, "usageSeconds": round(account.usage_seconds, 3)}
        if accounts != self._last:
            await self._saved.save({"savedAt": format_time(now), "accounts": accounts})
            self._last = accounts

    def _save_later(self) -> None:
        self._runtime.writes.submit(Lane("saving accounts"), self, self._keep_saving, _SECONDS_APART)

    async def _keep_saving(self) -> None:
        await self.save()
        self._save_later()


def _parse(document: Object) -> _Snapshot:
    accounts = dict(document["accounts"]).items()
    return _Snapshot(
        {name: (float(each["real"]), float(each["usageSeconds"])) for name, each in accounts},
        parse_time(str(document["savedAt"])),
    )
