"""Saving the accounts, so that a restart forgives nobody."""

import time
from typing import NamedTuple

from kuntur.api.times import format_time, parse_time
from kuntur.controller.runtime import Runtime
from kuntur.controller.saved import Saved
from kuntur.controller.writes import Lane
from kuntur.kube.client import Object
from kuntur.scheduling.accountant import Accountant

_SECONDS_APART = 15.0
_MOST_BYTES = {"accounts": 800_000, "groups": 200_000}
"""A ConfigMap holds 1 MiB. The accounts that do not fit are those that are nearest to a newcomer's."""
_BYTES_BESIDE_NAME = 80


class _Snapshot(NamedTuple):
    books: dict[str, dict[str, tuple[float, float]]]
    saved_at: float


class Accounts:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._saved = Saved(runtime, "accounts", version=1)
        self._accountants = {"accounts": runtime.pool.accountant, "groups": runtime.pool.group_accountant}
        self._loaded: _Snapshot | None = None
        self._last: Object | None = {book: {} for book in self._accountants}

    async def load(self) -> None:
        self._loaded = await self._saved.load(_parse)

    def resume(self) -> None:
        """Call it once the running tasks are charged: the time since the last save is charged by them."""
        if loaded := self._loaded:
            for book, accountant in self._accountants.items():
                accountant.restore(loaded.books[book], min(loaded.saved_at, time.time()))
            self._last = self._loaded = None
        self._save_after(0)  # or an operator that keeps dying young would never save

    async def save(self) -> None:
        pool, now = self._runtime.pool, time.time()
        pool.accountant.drop_spent(now, in_use=pool.submitters.names)
        pool.group_accountant.drop_spent(now, in_use=pool.submitters.groups.by_name)
        books = {book: _written(each, _MOST_BYTES[book]) for book, each in self._accountants.items()}
        if books != self._last:
            await self._saved.save({"savedAt": format_time(now), **books})
            self._last = books

    def _save_after(self, seconds: float) -> None:
        self._runtime.writes.submit(Lane("saving accounts"), self, self._keep_saving, seconds)

    async def _keep_saving(self) -> None:
        await self.save()
        self._save_after(_SECONDS_APART)


def _written(accountant: Accountant, room: int) -> Object:
    accounts = {}
    for name, account in sorted(accountant.accounts.items(), key=lambda each: -each[1].real):
        if (room := room - len(name.encode()) - _BYTES_BESIDE_NAME) < 0:
            break
        accounts[name] = {"real": account.real, "usageSeconds": round(account.usage_seconds, 3)}
    return accounts


def _parse(document: Object) -> _Snapshot:
    books = {"accounts": dict(document["accounts"]), "groups": dict(document.get("groups", {}))}
    return _Snapshot(
        {
            book: {
                name: (float(each["real"]), float(each["usageSeconds"])) for name, each in accounts.items()
            }
            for book, accounts in books.items()
        },
        parse_time(str(document["savedAt"])),
    )
