"""Sets of task indexes, kept and written as ranges: `0-17,19`."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator

_PART = r"[0-9]{1,7}( *- *[0-9]{1,7})?"
INDEXES_PATTERN = rf"^ *{_PART}( *, *{_PART})*[ ,]*$"
_NO_EDGES: list[int] = []
"""Shared by the sets that have never had a member, of which each waiting job has several."""


class IndexSet:
    # The edges alternate: the first index of a range, then the one after its last.
    __slots__ = ("_edges", "size")

    def __init__(self, indexes: Iterable[int] = ()) -> None:
        self._edges = _NO_EDGES
        self.size = 0
        for index in indexes:
            self.add(index)

    @classmethod
    def parse(cls, text: str) -> IndexSet:
        if text and not re.fullmatch(INDEXES_PATTERN, text):
            raise ValueError(f"{text[:40]!r} is not a list of indexes; write it like 0-17,19")
        indexes = cls()
        for first, last in re.findall(r"([0-9]+)(?: *- *([0-9]+))?", text):
            if int(last or first) < int(first):
                raise ValueError(f"the range {first}-{last} runs backwards")
            indexes.add_range(int(first), int(last or first) + 1)
        return indexes

    @classmethod
    def below(cls, count: int) -> IndexSet:
        indexes = cls()
        indexes.add_range(0, count)
        return indexes

    def add(self, index: int) -> None:
        edges = self._edges
        if edges and edges[-1] == index:  # tasks mostly finish in order
            edges[-1] += 1
            self.size += 1
        else:
            self.add_range(index, index + 1)

    def add_range(self, start: int, stop: int) -> None:
        if start >= stop:
            return
        if not (edges := self._edges):
            self._edges, self.size = [start, stop], stop - start
            return
        low, high = bisect_left(edges, start) & ~1, (bisect_right(edges, stop) + 1) & ~1
        if touched := edges[low:high]:
            start, stop = min(start, touched[0]), max(stop, touched[-1])
            self.size -= sum(touched[1::2]) - sum(touched[::2])
        edges[low:high] = start, stop
        self.size += stop - start

    def discard(self, index: int) -> None:
        edges = self._edges
        if (place := bisect_right(edges, index)) % 2:
            start, stop = edges[place - 1 : place + 1]
            below, above = (start, index) * (start < index), (index + 1, stop) * (index + 1 < stop)
            edges[place - 1 : place + 1] = *below, *above
            self.size -= 1

    def update(self, other: IndexSet) -> None:
        for start, stop in other.ranges():
            self.add_range(start, stop)

    def without(self, other: IndexSet) -> IndexSet:
        rest = IndexSet()
        for start, stop in self.ranges():
            while (start := other.gap_from(start)) < stop:
                end = min(stop, other.first_from(start) or stop)
                rest.add_range(start, end)
                start = end
        return rest

    def within(self, other: IndexSet) -> IndexSet:
        return self.without(self.without(other))

    def union(self, other: IndexSet) -> IndexSet:
        both = IndexSet()
        both._edges, both.size = list(self._edges), self.size
        both.update(other)
        return both

    def widened(self, size: int) -> IndexSet:
        """Divide all numbers into runs of this size, and return every run that has a member."""
        runs = IndexSet()
        for start, stop in self.ranges():
            runs.add_range(start - start % size, stop + -stop % size)
        return runs

    def ranges(self) -> Iterator[tuple[int, int]]:
        """Each range's first index, and the one after its last."""
        return zip(self._edges[::2], self._edges[1::2], strict=True)

    def first_from(self, index: int) -> int | None:
        """The lowest member that is at least `index`."""
        place = bisect_right(self._edges, index)
        if place % 2:
            return index
        return self._edges[place] if place < len(self._edges) else None

    def gap_from(self, index: int) -> int:
        """The lowest number that is at least `index` and is no member."""
        place = bisect_right(self._edges, index)
        return self._edges[place] if place % 2 else index

    @property
    def range_count(self) -> int:
        return len(self._edges) // 2

    @property
    def stop(self) -> int:
        """One more than the highest member."""
        return self._edges[-1] if self._edges else 0

    def __contains__(self, index: int) -> bool:
        return bisect_right(self._edges, index) % 2 == 1

    def __iter__(self) -> Iterator[int]:
        for start, stop in self.ranges():
            yield from range(start, stop)

    def __len__(self) -> int:
        return self.size

    def __str__(self) -> str:
        return ",".join(f"{a}-{b - 1}" if b > a + 1 else str(a) for a, b in self.ranges())


def gang_of(index: int, size: int) -> range:
    """Return the indexes of this task's gang, among gangs of this size. The first is the leader."""
    leader = index - index % size
    return range(leader, leader + size)
