"""The operator's parts, and the loop that runs cycles and carries out their decisions."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import Awaitable
from typing import TYPE_CHECKING

from kuntur import clock
from kuntur.controller.external.pods import ExternalPods
from kuntur.controller.external.reporting import ExternalReports
from kuntur.controller.history.recorder import History
from kuntur.controller.jobs.reconciler import Jobs
from kuntur.controller.jobs.totals import Totals
from kuntur.controller.observability.demand_metrics import DemandMetrics
from kuntur.controller.observability.events import Events
from kuntur.controller.observability.external_metrics import ExternalMetrics
from kuntur.controller.observability.metrics import Metrics
from kuntur.controller.pods import admission
from kuntur.controller.pods.reporting import Reports
from kuntur.controller.pods.retirement import restore_nominations
from kuntur.controller.pool.accounts import Accounts
from kuntur.controller.pool.reservations import SavedReservations
from kuntur.controller.pool.storage import StorageObjects
from kuntur.controller.pool.terms import Terms
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.tracking.resync import Resync
from kuntur.controller.work_sources.supervisor import WorkSources
from kuntur.controller.workflows.reconciler import Workflows
from kuntur.kube.client import ApiError
from kuntur.kube.watch import Watch
from kuntur.scheduling.cycle.negotiation import negotiate

if TYPE_CHECKING:
    from kuntur.history.writing import Writer

log = logging.getLogger(__name__)

_ADMISSION_SECONDS = 10.0


class Operator:
    def __init__(self, runtime: Runtime, writer: Writer | None = None) -> None:
        self.runtime = runtime
        self._history = history = History(runtime, writer)
        self._terms = terms = Terms(runtime)
        self.metrics: Metrics = Metrics(
            runtime,
            lambda: (*(each.job for each in self._jobs.records.values()), *self._external.jobs.parts),
            terms.policy.is_valid,
            history,
            lambda: self._work_sources.outbox,
        )
        self.metrics.registry.register(DemandMetrics(runtime, terms.placeholders))
        events = Events(runtime)
        self._reports = Reports(events, self.metrics, history, terms.machines.report)
        self._external = ExternalPods(runtime, terms, events)
        self._external_reports = ExternalReports(runtime, self._external, self._reports)
        self.metrics.registry.register(ExternalMetrics(runtime, self._external.jobs.parts))
        self._jobs = Jobs(runtime, terms, events, self._reports, self._external)
        self._jobs.followers.append(history.follow)
        self._jobs.statuses.prerequisites.append(history.store_rows_of)
        self._accounts = Accounts(runtime)
        self._reservations = SavedReservations(runtime)
        jobs = Resync(runtime, "jobs", self._jobs, Totals(runtime))
        self._workflows = Workflows(runtime, jobs)
        self._work_sources: WorkSources = WorkSources(runtime, terms.policy, jobs)
        self._jobs.followers += self._workflows.follow, self._work_sources.follow
        storage = StorageObjects(runtime)
        self._jobs.followers.append(storage.follow)
        self.resyncs = {
            "jobs": jobs,
            "workflows": self._workflows.resync,
            **terms.resyncs,
        }
        self.sources: list[Watch | Resync] = [
            self._jobs.quotas.watch,
            *self.resyncs.values(),
            *terms.watches,
            *storage.watches,
            self._external.jobs.priority_classes,
            self._jobs.pods.foreign_pods.namespaces,
            self._jobs.pods.watch,
        ]
        self.looped_at = clock.monotonic()
        self._led_since: float | None = None

    def begin_term(self) -> None:
        self._led_since = clock.monotonic()

    def stuck_parts(self) -> list[str]:
        """Return a message for each part of the operator that has shown no sign of life for too long."""
        if self._led_since is None:
            signs = {"the election": self.runtime.lease.heard_at}
        else:
            signs = {f"the watch of {each.url}": max(each.heard_at, self._led_since) for each in self.sources}
        if self.runtime.loaded.is_set():
            signs["the negotiation loop"] = self.looped_at
        now, patience = clock.monotonic(), self.runtime.patience
        return [
            f"{part} has been stuck for {now - at:.0f} s" for part, at in signs.items() if now - at > patience
        ]

    async def load_saved(self) -> None:
        await self._terms.policy.load()
        self._external_reports.last_led(await self._accounts.load())
        await self._reservations.load()
        if self._history.kept:
            await self._history.backlog.load()
        await self._work_sources.outbox.load()

    async def run(self) -> None:
        """Load the cluster's state, then run negotiation cycles until cancelled or until a part fails."""
        quotas, *others, pods = self.sources
        async with asyncio.TaskGroup() as tasks:
            if delivery := self._history.delivery:
                tasks.create_task(delivery.run())
            tasks.create_task(self._terms.policy.names.run())
            # Quotas are listed first, because each new one makes the pool look through all its jobs.
            tasks.create_task(quotas.run())
            await quotas.listed.wait()
            for source in others:
                tasks.create_task(source.run())
            for source in others:
                await source.listed.wait()
            # Pods are listed last. Only then does an unknown Job or node mean that it has been deleted.
            tasks.create_task(pods.run())
            tasks.create_task(self._external.gangs.owners.run())
            await pods.listed.wait()
            await self._take_over()
            tasks.create_task(self._work_sources.run())
            while True:
                await self._rest(self._cycle())

    async def close(self) -> None:
        await self.runtime.work_queue.close()
        if self.runtime.leading:
            await asyncio.gather(
                _save("the accounts", self._accounts.save()),
                _save("the reservations", self._reservations.save()),
                _save("the history's last rows", self._history.backlog.store()),
            )

    async def _take_over(self) -> None:
        adopted = self._jobs.pods.adopt_found()
        self._external.adopt_found()
        # Wait for the Jobs' admission checks. Otherwise the Job that happens to be checked first would take
        # all the free room.
        deadline = clock.monotonic() + _ADMISSION_SECONDS
        while self._is_checking() and clock.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        self._accounts.resume()
        self._workflows.take_over()
        restore_nominations(self.runtime.pool, (*adopted, *self._external.adopted()), clock.now())
        self._reservations.resume()
        self.looped_at = clock.monotonic()
        self.runtime.loaded.set()
        for task, _ in adopted:
            if task.attempt and task.state and (task.state.notice or task.state.is_gated):
                self._jobs.pods.reconcile(task.attempt)
        self._external.take_over()
        self._external_reports.take_over()
        self._terms.report_all()
        self._terms.placeholders.resume()
        self._jobs.statuses.report_all(self._jobs.records.values())
        pool = self.runtime.pool
        log.info("scheduling %d jobs on %d machines", len(pool.jobs), pool.machines.members.bit_count())

    def _is_checking(self) -> bool:
        return not self._external.gangs.catch_up() or self.runtime.work_queue.under_way(admission.PURPOSE)

    def _cycle(self) -> float:
        """Run one negotiation cycle and carry out its decisions. Return the time when the next is due."""
        self.runtime.pool_changed.clear()
        self.looped_at = clock.monotonic()
        self._history.pace_the_pool()
        self._external.gangs.review()
        self._external.jobs.join_parts()
        with self.metrics.cycle_duration.time():
            decisions = negotiate(self.runtime.pool, clock.now())
        self.runtime.census.note(decisions.changed)
        next_review = self._terms.placeholders.review(decisions.starts, clock.now())
        decisions = self._external.carry_out(decisions)
        records, pods = self._jobs.records, self._jobs.pods
        for attempt in decisions.starts:
            assert attempt.job is not None
            pods.start(attempt)
            self._reports.started(records[attempt.job.uid], attempt)
        for attempt in (*decisions.stops, *decisions.notices):
            pods.reconcile(attempt)
            if attempt.notice and attempt.job and attempt in decisions.notices:
                self._reports.retiring(records[attempt.job.uid], attempt)
        pods.settle_launches()
        for job in decisions.changed:
            if record := records.get(job.uid):
                self._jobs.statuses.report(record)
        for machine in decisions.machines:
            self._terms.machines.report(machine.name, 0.5)
        self._terms.policy.report_quotas()
        self._terms.policy.names.note_accounts()
        return min(decisions.next_cycle, next_review)

    async def _rest(self, until: float) -> None:
        # Rest for at least as long as the cycle took, so that watches and writes get at least half of the
        # time. Rest longer if work was deferred because a namespace's expressions used up their evaluation
        # steps.
        spent = clock.monotonic() - self.looped_at
        await asyncio.sleep(
            max(0.005, spent, min(3 * spent, 0.5) if self.runtime.pool.changes.deferred else 0)
        )
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(until - clock.now(), self.runtime.pulse)):
                await self.runtime.pool_changed.wait()


async def _save(what: str, saving: Awaitable[None]) -> None:
    try:
        await asyncio.wait_for(saving, 5)
    except (ApiError, TimeoutError) as error:
        log.warning("%s could not be saved: %s", what, str(error) or "no reply in time")
