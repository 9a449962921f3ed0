"""Tracks which of a job's tasks are idle, live or finished.

The record grows with the tasks under way, not with the size of the job.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable
from functools import reduce
from itertools import chain, islice
from operator import and_

from kuntur.api.job import MOST_RUNNING, RECENT_FAILURES
from kuntur.api.notations.indexes import IndexSet, gang_of
from kuntur.scheduling.model.gate import Gate
from kuntur.scheduling.model.machine_set import MachineSet
from kuntur.scheduling.model.task_history import UNTRIED, Failure, RetryWait, TaskRecord, Tries

MOST_AHEAD = 1000
"""How many tasks may wait for another machine or with more memory, or be started out of order."""
_GOLDEN_RATIO = 0.618034


class Tasks:
    """The state of all the tasks of one job.

    The lowest idle index starts first, except for a bounded number of waiting retries and probes. This keeps
    the record small: the unfinished tasks below the highest started index are at most as many as ever ran at
    once, plus that bounded number. Behind a gate, tasks start in the order in which they pass.

    Tasks that have grown differ in size, and only those of one size are ready at a time. See `next_memory`.
    """

    __slots__ = (
        *("_cursor", "_returned", "_tries", "came_back", "evictions", "failed", "failures", "live"),
        *("arrived", "gang_size", "grown", "memory"),
        *("cancelled", "delays", "gate", "kept_back", "selected", "skipped", "succeeded", "waits"),
    )

    def __init__(self, selected: IndexSet, gang_size: int = 1) -> None:
        self.selected = selected
        self.arrived = 0
        """How many tasks an open job has had, which is also the index of its next one."""
        self.gang_size = gang_size
        """The tasks of one gang have the same history, and wait, start and finish together."""
        self.succeeded = IndexSet()
        self.failed = IndexSet()
        self.cancelled = IndexSet()
        """Those of the failed tasks that were cancelled."""
        self.live: set[int] = set()
        self.waits: dict[int, RetryWait] = {}
        """Idle tasks that wait for another machine, in the order of their indexes."""
        self.delays: dict[int, float] = {}
        """Idle tasks that wait for their retry delay, each with the time at which it ends."""
        self.grown: dict[int, set[int]] = {}
        """Idle tasks that have grown and are not delayed, by their memory."""
        self.memory = 0
        """The memory of the tasks that are ready. 0 stands for those that have not grown."""
        self.came_back: list[int] = []
        """Tasks that have failed somewhere and are idle again, for which no wait has been planned yet."""
        self.gate: Gate | None = None
        self.kept_back = IndexSet()
        """Idle tasks that have not passed the gate."""
        self.skipped = 0
        """How many of the tasks that are kept back are not expected to pass."""
        self.evictions = 0
        self.failures: list[Failure] = []
        self._tries: dict[int, Tries] = {}
        self._cursor = 0
        self._returned: list[int] = []  # a heap that has every ready index below the cursor with no wait

    @property
    def idle(self) -> int:
        return self.selected.size - self.succeeded.size - self.failed.size - len(self.live)

    @property
    def ready(self) -> int:
        """How many idle tasks of the present size are neither kept back nor delayed."""
        if self.memory:
            return len(self.grown.get(self.memory, ()))
        idle = self.startable if self.delays or self.gate else self.idle
        return idle - sum(map(len, self.grown.values())) if self.grown else idle

    @property
    def startable(self) -> int:
        """How many idle tasks of any size are neither kept back nor delayed."""
        idle = self.idle - len(self.delays) if self.delays else self.idle
        return idle if self.gate is None else idle - self.kept_back.size

    @property
    def next_memory(self) -> int:
        """The size that should be ready: the smallest, so that a task that fits nowhere holds up no other.

        While too many grown tasks wait, they go first, which keeps the record small.
        """
        grown = sum(map(len, self.grown.values()))
        return min(self.grown) if grown >= MOST_AHEAD or 0 < grown >= self.startable else 0

    def set_memory(self, memory: int) -> None:
        """Make the tasks of another size ready."""
        self.memory = memory
        self.end_waits(lambda _: True)
        self.came_back = [index for index, tries in self._tries.items() if tries.failed_on]

    @property
    def places(self) -> int:
        """How many more tasks may be under way. A delayed task keeps its place, which bounds the record."""
        return MOST_RUNNING - len(self.live) - len(self.delays)

    @property
    def all_wait(self) -> bool:
        """Whether the job has ready tasks, and each of them waits for another machine."""
        return 0 < self.ready <= len(self.waits)

    @property
    def own_failures(self) -> int:
        """How many tasks have failed without being cancelled. These count toward maxFailures."""
        return self.failed.size - self.cancelled.size

    def tries(self, index: int) -> Tries:
        return self._tries.get(index, UNTRIED)

    def next_failed_on(self) -> tuple[str, ...]:
        """Return the machines on which the lowest idle task has failed."""
        return self.tries(self.next_idle()).failed_on if self._tries else ()

    def avoided_by_all(self) -> MachineSet:
        """The machines on which none of the idle tasks may start.

        Waiting gangs go one at a time, since a gang could be given machines that each of them avoids one of.
        """
        if not (self.waits and self.all_wait):
            return 0
        avoided = (wait.avoids for wait in self.waits.values())
        return reduce(and_, avoided) if self.gang_size == 1 else next(avoided)

    def is_counted(self, index: int, attempt: int) -> bool:
        return (
            index in self.succeeded or index in self.failed or attempt < self._tries.get(index, UNTRIED).ended
        )

    def next_idle(self, slot: int | None = None) -> int:
        """Return the lowest ready task that does not avoid the machine in `slot`. There must be one."""
        if not self.waits:
            return self._next_without_wait()
        return self._next_for(0 if slot is None else 1 << slot)

    def next_gang(self, machines: MachineSet = 0) -> range:
        """Return the lowest ready gang that avoids none of these machines. There must be a ready gang."""
        return gang_of(self._next_for(machines), self.gang_size)

    def _next_for(self, machines: MachineSet) -> int:
        willing = (index for index, wait in self.waits.items() if not wait.avoids & machines)
        if self.all_wait:
            return next(willing, next(iter(self.waits)))
        lowest = self._next_without_wait()
        return min(next(willing, lowest), lowest)

    def far_from_next(self, turn: int) -> int | None:
        """Choose an untried task for a probe, or return None.

        The task is far from the next one, so that its input is likely to differ. Turn 0 chooses the last
        task, and later turns spread over the other indexes.
        """
        unfinished = list(self._unfinished().without(self.kept_back).ranges())
        if self.memory or not unfinished or max(len(self._tries), self.succeeded.range_count) >= MOST_AHEAD:
            return None
        last = unfinished[-1][1] - 1
        target = last - int(turn * _GOLDEN_RATIO % 1 * (last - self.next_idle()))
        downward = (range(min(stop - 1, target), start - 1, -1) for start, stop in reversed(unfinished))
        untried = (
            each for each in chain.from_iterable(downward) if not (each in self.live or each in self._tries)
        )
        return next(untried, None)

    def _next_without_wait(self) -> int:
        if self.memory:
            return min(self.grown[self.memory] - self.waits.keys())
        while self._returned:
            index = self._returned[0]
            if self._is_ready(index) and index not in self.waits:
                return index
            heapq.heappop(self._returned)
        while True:
            # The cursor is usually on the task that started last.
            if self._cursor in self.live or self._cursor in self.waits:
                self._cursor += 1
            first = self.selected.first_from(self._cursor)
            assert first is not None
            self._cursor = self.succeeded.gap_from(first) if self.succeeded.size else first
            if self.failed.size:
                self._cursor = self.failed.gap_from(self._cursor)
            if self.kept_back.size:
                self._cursor = self.kept_back.gap_from(self._cursor)
            while self._cursor in self.delays or (self.grown and self.tries(self._cursor).memory):
                self._cursor += 1
            if self._cursor == first and not (first in self.live or first in self.waits):
                return first

    def _is_ready(self, index: int) -> bool:
        return not (
            index in self.live
            or index in self.succeeded
            or index in self.failed
            or index in self.kept_back
            or index in self.delays
            or self.tries(index).memory != self.memory
        )

    def _unfinished(self) -> IndexSet:
        return self.selected.without(self.succeeded).without(self.failed)

    def _idle_tasks(self) -> IndexSet:
        return self._unfinished().without(IndexSet(sorted(self.live)))

    def select(self, indexes: IndexSet, gang_size: int = 1) -> None:
        self.selected, self.gang_size = indexes, gang_size
        self._apply_gate()

    def arrive(self) -> int:
        """Give an open job one more idle task, and return its index."""
        self.selected.add(self.arrived)
        self.arrived += 1
        return self.arrived - 1

    def leave(self, index: int) -> None:
        """Forget everything about a task of an open job. The task must not be live."""
        for indexes in (self.selected, self.succeeded, self.failed, self.cancelled):
            indexes.discard(index)
        self._tries.pop(index, None)
        self.came_back = [each for each in self.came_back if each != index]
        if index in self._returned:
            self._returned = sorted(each for each in self._returned if each != index)

    def set_gate(self, gate: Gate) -> None:
        self.gate = gate
        self._apply_gate()

    def let_pass(self, index: int) -> None:
        """Let one more task through the gate, at a cost that does not depend on the size of the job.

        A gang is kept back until all of its tasks have passed.
        """
        gate, gang = self.gate, gang_of(index, self.gang_size)
        assert gate is not None
        was_skipped = gate.expected.gap_from(gang.start) < gang.stop
        gate.passed.add(index)
        if gate.passed.gap_from(gang.start) >= gang.stop and self.kept_back.size:
            for each in gang:
                if each in self.kept_back:
                    self.kept_back.discard(each)
                    self.skipped -= was_skipped
                    self._line_up(each)

    def _apply_gate(self) -> None:
        if self.gate:
            # These have run, so they have passed.
            self.gate.passed.update(IndexSet(sorted(chain(self.delays, *self.grown.values()))))
            self.kept_back = self._gangs_outside(self.gate.passed, self._idle_tasks())
            self.skipped = len(self._gangs_outside(self.gate.expected, self.kept_back))
            self.waits = {index: wait for index, wait in self.waits.items() if index not in self.kept_back}
            self._cursor, self._returned = 0, []

    def _gangs_outside(self, allowed: IndexSet, among: IndexSet) -> IndexSet:
        """Return the tasks in `among` of which some member of the gang is not allowed."""
        outside = among.without(allowed)
        return outside if self.gang_size == 1 else outside.widened(self.gang_size).within(among)

    def begin(self, index: int) -> None:
        self.live.add(index)
        if self.gate and (index in self.kept_back or index not in self.gate.passed):
            # A task that an earlier operator started must have passed.
            for each in gang_of(index, self.gang_size):
                self.let_pass(each)
        if self.waits:
            self.waits.pop(index, None)
        if self.delays:
            self.delays.pop(index, None)
        if self.grown:
            self._take_from_grown(index)

    def release(self, members: Iterable[int]) -> None:
        """Take the members of a launch that is over out of the live tasks."""
        self.live.difference_update(members)

    def _take_from_grown(self, index: int) -> None:
        if alike := self.grown.get(memory := self.tries(index).memory):
            alike.discard(index)
            if not alike:
                del self.grown[memory]

    def _find_grown(self) -> None:
        self.grown = {}
        for index, tries in self._tries.items():
            is_finished = index in self.succeeded or index in self.failed
            if tries.memory and not (is_finished or index in self.live or index in self.delays):
                self.grown.setdefault(tries.memory, set()).add(index)

    def put_back(self, index: int, tries: Tries) -> None:
        if tries.ended:
            self._tries[index] = tries
        if tries.failed_on:
            self.came_back.append(index)
        self._line_up(index)

    def _line_up(self, index: int) -> None:
        if memory := self.tries(index).memory:
            if not (index in self.live or index in self.succeeded or index in self.failed):
                self.grown.setdefault(memory, set()).add(index)
        elif index < self._cursor:
            heapq.heappush(self._returned, index)

    def take_came_back(self) -> list[int]:
        """Return those of `came_back` that are ready. A gang's leader stands for the gang."""
        indexes, self.came_back = self.came_back, []
        leaders = (index for index in indexes if index % self.gang_size == 0 and index in self.selected)
        return [index for index in leaders if all(map(self._is_ready, gang_of(index, self.gang_size)))]

    def begin_waits(self, waits: dict[int, RetryWait]) -> None:
        """Let as many of these tasks wait as the record allows. The tasks of a gang must be adjacent."""
        places = max(MOST_AHEAD, self.gang_size) - len(self.waits)
        if added := list(islice(waits.items(), places - places % self.gang_size)):
            self.waits = dict(sorted((*self.waits.items(), *added)))

    def end_waits(self, is_over: Callable[[RetryWait], bool]) -> None:
        for index in [index for index, wait in self.waits.items() if is_over(wait)]:
            del self.waits[index]
            self._line_up(index)

    def delay(self, index: int, until: float) -> None:
        """Keep an idle task from running again before this time."""
        self.delays[index] = until
        self._take_from_grown(index)

    def end_delays(self, now: float) -> None:
        for index in [index for index, until in self.delays.items() if until <= now]:
            del self.delays[index]
            self.came_back.append(index)
            self._line_up(index)

    def forgive(self, index: int) -> None:
        """Give an unfinished task, and its gang, back the retry that one of its failures used."""
        for each in gang_of(index, self.gang_size):
            if (tries := self.tries(each)).failures:
                self._tries[each] = tries._replace(failures=tries.failures - 1)

    def finish(self, index: int, *, succeeded: bool) -> None:
        self._tries.pop(index, None)
        (self.succeeded if succeeded else self.failed).add(index)

    def cancel_idle(self, indexes: IndexSet) -> bool:
        """Fail those of these tasks that are idle, and return whether there were any."""
        if idle := indexes.within(self._idle_tasks()):
            self.failed.update(idle)
            self.cancelled.update(idle)
            self._tries = {index: tries for index, tries in self._tries.items() if index not in idle}
            self.waits = {index: wait for index, wait in self.waits.items() if index not in idle}
            self.delays = {index: until for index, until in self.delays.items() if index not in idle}
            self._find_grown()
            self._apply_gate()
        return bool(idle)

    def note_failure(self, failure: Failure) -> None:
        self.failures = [*self.failures, failure][-RECENT_FAILURES:]

    def restore(self, record: TaskRecord) -> None:
        """Merge a stored record into this one, without undoing any progress that is already known."""
        self.succeeded.update(record.succeeded)
        self.failed.update(record.failed)
        self.cancelled.update(record.cancelled)
        self.evictions = max(self.evictions, record.evictions)
        self.failures = self.failures or record.failures
        # Only the member that failed last knows which of its gang's machines that was.
        failed = (each.task for each in record.failures if each.task in record.tries)
        by_gang = {index // self.gang_size: record.tries[index] for index in failed}
        for index, own in record.tries.items():
            tries = by_gang.get(index // self.gang_size, own)
            if not self.is_counted(index, tries.ended - 1):
                self._tries[index] = tries
                if tries.failures and index in record.delays and index not in self.live:
                    self.delays[index] = record.delays[index]
        self.delays = {
            index: until
            for index, until in self.delays.items()
            if not (index in self.succeeded or index in self.failed)
        }
        self._find_grown()
        self._apply_gate()
        self.waits = {index: wait for index, wait in self.waits.items() if self._is_ready(index)}
        self.came_back = [
            index for index, tries in self._tries.items() if tries.failed_on and index not in self.waits
        ]

    def record(self) -> TaskRecord:
        """Return the state that must survive a restart. The result is a view that changes with the tasks."""
        return TaskRecord(
            self.succeeded,
            self.failed,
            self._tries,
            self.evictions,
            self.failures,
            self.cancelled,
            self.delays,
        )
