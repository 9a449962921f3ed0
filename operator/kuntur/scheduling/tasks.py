"""Which of a job's tasks are idle, live or finished. Its size goes by the tasks under way, not by all."""

from __future__ import annotations

import heapq
from collections import defaultdict
from typing import TYPE_CHECKING, Any, NamedTuple

from kuntur.api.indexes import IndexSet
from kuntur.api.job import MOST_FAILURES, MOST_RUNNING, RECENT_FAILURES, Failure, JobStatus

if TYPE_CHECKING:
    from kuntur.scheduling.holdings import Attempt


class Tries(NamedTuple):
    ended: int = 0
    """Attempts that have ended, which is also the number of the next."""
    failures: int = 0
    failed_on: str | None = None


UNTRIED = Tries()


class Tasks:
    """The lowest idle index always starts first.

    So the unfinished tasks below the highest started one never outnumber the most that ran at once, which
    bounds the record that `save` makes.
    """

    __slots__ = (
        *("_cursor", "_returned", "_tries", "evictions", "failed", "failures", "live", "selected"),
        "succeeded",
    )

    def __init__(self) -> None:
        self.selected = IndexSet()
        self.succeeded = IndexSet()
        self.failed = IndexSet()
        self.live: dict[int, Attempt] = {}
        self.evictions = 0
        self.failures: list[Failure] = []
        self._tries: dict[int, Tries] = {}
        self._cursor = 0
        self._returned: list[int] = []  # a heap that has every idle index below the cursor

    @property
    def idle(self) -> int:
        return self.selected.size - self.succeeded.size - self.failed.size - len(self.live)

    def tries(self, index: int) -> Tries:
        return self._tries.get(index, UNTRIED)

    def next_failed_on(self) -> str | None:
        """Where the task that is to start next has last failed."""
        return self.tries(self.next_idle()).failed_on if self._tries else None

    def is_counted(self, index: int, attempt: int) -> bool:
        return index in self.succeeded or index in self.failed or attempt < self.tries(index).ended

    def next_idle(self) -> int:
        """The task to start next. There must be one."""
        while self._returned:
            index = self._returned[0]
            if not (index in self.live or index in self.succeeded or index in self.failed):
                return index
            heapq.heappop(self._returned)
        while True:
            if self._cursor in self.live:  # as a rule, the task that started last
                self._cursor += 1
            first = self.selected.first_from(self._cursor)
            assert first is not None
            self._cursor = self.failed.gap_from(self.succeeded.gap_from(first))
            if self._cursor == first and first not in self.live:
                return first

    def put_back(self, index: int, tries: Tries) -> None:
        if tries.ended:
            self._tries[index] = tries
        if index < self._cursor:
            heapq.heappush(self._returned, index)

    def finish(self, index: int, *, succeeded: bool) -> None:
        self._tries.pop(index, None)
        (self.succeeded if succeeded else self.failed).add(index)

    def note_failure(self, failure: Failure) -> None:
        self.failures = [*self.failures, failure][-RECENT_FAILURES:]

    def save(self) -> dict[str, Any]:
        """The fields of the Job's status that `restore` reads, and the counts."""
        tried: defaultdict[str, IndexSet] = defaultdict(IndexSet)
        for index, tries in sorted(self._tries.items()):
            tried[f"{tries.ended}/{tries.failures}"].add(index)
        return {
            "idle": self.idle,
            "running": len(self.live),
            "succeeded": len(self.succeeded),
            "failed": len(self.failed),
            "evictions": self.evictions,
            "succeededIndexes": str(self.succeeded),
            "failedIndexes": str(self.failed),
            "attempts": {key: str(indexes) for key, indexes in tried.items()} or None,
            "failures": self.failures or None,
        }

    def restore(self, status: JobStatus) -> None:
        """Add what a stored status knows. Nothing that is known here is undone."""
        self.succeeded.update(IndexSet.parse(status.succeeded_indexes))
        self.failed.update(IndexSet.parse(status.failed_indexes))
        self.evictions = max(self.evictions, status.evictions)
        self.failures = self.failures or status.failures or []
        for key, indexes in (status.attempts or {}).items():
            ended, failures = map(int, key.split("/"))
            for index in IndexSet.parse(indexes):
                if not self.is_counted(index, ended - 1):
                    self._tries[index] = Tries(ended, failures)
        for failure in self.failures:
            if tries := self._tries.get(failure.index):
                self._tries[failure.index] = tries._replace(failed_on=failure.machine)

    def most_bytes_saved(self) -> int:
        """An upper bound on the text of the indexes and attempts in what `save` returns."""
        count, digits = len(self.selected), len(str(self.selected.stop)) + 1
        unfinished = min(count, MOST_RUNNING)
        failed = min(count, MOST_FAILURES + 1)  # those that run on after that were unfinished until then
        ranges = sum(1 for _ in self.selected.ranges()) + min(count // 2, unfinished + failed)
        return 2 * digits * ranges + digits * failed + (digits + len('"9999/999":"",')) * unfinished
