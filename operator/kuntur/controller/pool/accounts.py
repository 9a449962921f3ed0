"""Saving the accounts, so that usage survives a restart and users can read their priorities."""

import asyncio
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import orjson

from kuntur import clock
from kuntur.api.accounts import RESETS, SavedAccounts, SavedAmounts, SavedResourceShare, config_map_of
from kuntur.api.notations.times import format_time, parse_time
from kuntur.controller.pool.account_store import AccountStore
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.runtime.work_queue import Lane
from kuntur.kube.client import Object, path
from kuntur.scheduling.model.limits import SHARED
from kuntur.scheduling.model.resources import WEIGHT_UNIT
from kuntur.scheduling.pool.pool import Pool
from kuntur.scheduling.reports.amounts import backlogs
from kuntur.scheduling.reports.entitlements import ResourceShare, Share, shares
from kuntur.scheduling.reports.places import lines
from kuntur.translation.accounts import restore_accounts

log = logging.getLogger(__name__)

_SECONDS_APART = 15.0
_SECONDS_AFTER_A_CHANGE = 3.0
_SECONDS_PER_PAGE = 10.0
"""The minimum time between two saves, for each page saved. etcd keeps every version for minutes."""
_HOLDERS_NAMED = 10


class Accounts:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._store = AccountStore(runtime.client, runtime.namespace)
        self._loaded: SavedAccounts | None = None
        self._last: Object | None = None
        self._last_reset: str | None = None
        self._saved_at = -math.inf
        self._outline: object = None

    async def load(self) -> float:
        """Load the saved accounts, and return when they were saved, or 0 if they never were."""
        self._loaded = await self._store.load()
        return parse_time(self._loaded.saved_at) if self._loaded else 0

    def resume(self) -> None:
        """Restore the loaded accounts, and start saving them regularly.

        Call this after the running tasks are adopted, because their weight is charged for the time since the
        last save.
        """
        if loaded := self._loaded:
            restore_accounts(self._runtime.pool, loaded, min(parse_time(loaded.saved_at), clock.now()))
            self._last_reset, self._loaded = loaded.last_reset, None
        self._save_after(0)  # at once, or an operator in a crash loop would never save

    async def save(self) -> None:
        pool, census = self._runtime.pool, self._runtime.census
        # If the jobs all differ, each of these reports visits them all, so other work gets a turn in between.
        queued = lines(pool, clock.now(), census.cohorts())
        await asyncio.sleep(0)
        waiting_work = backlogs(pool, census.cohorts())
        await asyncio.sleep(0)
        now = clock.now()
        pool.submitters.accountant.drop_spent(now, in_use=pool.submitters.names)
        pool.submitters.group_accountant.drop_spent(now, in_use=pool.submitters.groups.by_name)
        pool.submitters.group_usage.drop_spent(now)
        submitters, groups = shares(pool, now, census.cohorts())
        accounts = dict(_written(submitters.values()))
        for line, waiting in queued.items():
            for place, submitter in enumerate(waiting, 1):
                entry = {**line._asdict(), "group": submitter.group_name, "place": place}
                accounts.get(submitter.name, {}).setdefault("places", []).append(entry)
        for submitter in pool.submitters.active.values():
            if own := {each.key: each.taken for each in pool.submitters.limits.own(submitter) if each.taken}:
                accounts.get(submitter.name, {})["limits"] = own
        document: Object = {
            "accounts": accounts,
            "groups": dict(_written(groups.values())),
            "groupUsage": pool.submitters.group_usage.saved(),
            "concurrencyLimits": dict(_holders(pool)),
            "waiting": {
                reason: {"jobs": each.jobs, "tasks": each.tasks, "requests": _rounded(each.requests)}
                for reason, each in waiting_work.items()
            },
        }
        limits = (each for each in pool.submitters.limits.declared() if each.kind in SHARED)
        if taken := {each.key: each.taken for each in limits if each.taken}:
            document["limits"] = taken
        last_reset = {"lastReset": self._last_reset} if self._last_reset else {}
        if (written := {**document, **last_reset}) != self._last:
            await self._store.save({"savedAt": format_time(now), **written})
            self._last = written

    def _save_after(self, seconds: float) -> None:
        self._runtime.work_queue.submit(Lane("saving accounts"), self, self._keep_saving, seconds)

    async def _keep_saving(self) -> None:
        pool = self._runtime.pool
        outline = [(each.name, each.allocated, each.references) for each in pool.submitters.active.values()]
        pause = max(_SECONDS_APART if outline == self._outline else 0, _SECONDS_PER_PAGE * self._store.pages)
        if clock.monotonic() >= self._saved_at + pause:
            await self.save()
            self._outline, self._saved_at = outline, clock.monotonic()
        self._save_after(0 if await self._reset() else _SECONDS_AFTER_A_CHANGE)

    async def _reset(self) -> bool:
        """Carry out a new request to reset accounts, and return whether there was one."""
        runtime, (name, key) = self._runtime, config_map_of(RESETS)
        request = await runtime.client.find(path("configmaps", runtime.namespace, name))
        if request is None or request["metadata"]["uid"] == self._last_reset:
            return False
        self._last_reset, self._saved_at = request["metadata"]["uid"], -math.inf
        try:
            for each in orjson.loads(request["data"][key])["names"]:
                runtime.pool.submitters.reset(each, clock.now())
                log.info("the account %r was reset", each)
        except (KeyError, TypeError, ValueError) as error:
            log.warning("ConfigMap %s is damaged, and was ignored: %r", name, error)
        runtime.pool_changed.set()
        return True


def _written(every: Iterable[Share]) -> Iterable[tuple[str, Object]]:
    for share in every:
        kept = {"real": share.real_priority, "usageSeconds": round(share.usage_seconds, 3)}
        resources = {name: _shown(each) for name, each in share.resources.items()}
        amounts = {field: _rounded(getattr(share.amounts, field)) for field in SavedAmounts.model_fields}
        shown = {
            "resources": resources if len(resources) > 1 else None,
            "amounts": {field: each for field, each in amounts.items() if each},
            "running": share.running,
            "idle": share.idle,
        }
        yield share.name, {**kept, **_shown(share), **{field: each for field, each in shown.items() if each}}


def _shown(share: Share | ResourceShare) -> Object:
    return _rounded({field: getattr(share, field) for field in SavedResourceShare.model_fields})


def _rounded(amounts: Mapping[str, float]) -> Object:
    return {name: shown for name, amount in amounts.items() if (shown := round(amount, 3))}


def _holders(pool: Pool) -> Iterable[tuple[str, Object]]:
    held: defaultdict[str, Counter[str]] = defaultdict(Counter)
    if any(limit.taken for limit in pool.submitters.licences.values()):
        for allocation in (*pool.attempts(), *pool.nominations.all()):
            for name, amount in allocation.licences:
                held[name][str(allocation.owner)] += amount
    for name, holders in held.items():
        most = {job: amount / WEIGHT_UNIT for job, amount in holders.most_common(_HOLDERS_NAMED)}
        yield name, {"taken": holders.total() / WEIGHT_UNIT, "holders": most}
