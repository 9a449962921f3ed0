"""Sets of machines as integers: bit n stands for the machine in slot n.

Intersecting two sets of 5,500 machines is then one operation of a fraction of a microsecond.
"""

from collections.abc import Callable, Hashable, ItemsView, Iterator, Sequence
from itertools import compress, count
from typing import Generic, TypeVar

MachineSet = int
K = TypeVar("K", bound=Hashable)
_DENSE = 8
"""With one member in this many slots, going through every slot is quicker than searching for each member."""


def set_of(slots: Sequence[int]) -> MachineSet:
    if len(slots) <= 1:
        return 1 << slots[0] if slots else 0
    last = max(slots)
    if len(slots) * _DENSE > last:
        digits, one = bytearray(b"0") * (last + 1), ord("1")
        for slot in slots:
            digits[slot] = one
        return int(digits[::-1], 2)
    bits = bytearray(last // 8 + 1)
    for slot in slots:
        bits[slot >> 3] |= 1 << (slot & 7)
    return int.from_bytes(bits, "little")


def without(machines: MachineSet, others: MachineSet) -> MachineSet:
    # Quicker than `& ~others`, for which Python copies both numbers.
    return machines ^ (machines & others) if others else machines


def first_slot(machines: MachineSet) -> int:
    return (machines ^ (machines - 1)).bit_length() - 1


def slots_of(machines: MachineSet) -> Iterator[int]:
    digits = f"{machines:b}"
    if machines.bit_count() * _DENSE > len(digits):
        return compress(count(), digits[::-1].encode().replace(b"0", b"\0"))
    return _places_of_ones(digits)


def _places_of_ones(digits: str) -> Iterator[int]:
    last = len(digits) - 1
    place = digits.rfind("1")
    while place >= 0:
        yield last - place
        place = digits.rfind("1", 0, place)


def with_slot(machines: MachineSet, slot: int, member: bool) -> MachineSet:
    if not (machines or member):
        return 0
    bit = 1 << slot
    return machines ^ bit if bool(machines & bit) != member else machines


class Filed(Generic[K]):
    """An index from a few keys to sets of machines. A machine can be under several keys, or none."""

    def __init__(self) -> None:
        self._under: dict[K, MachineSet] = {}
        self._keys: dict[int, tuple[K, ...]] = {}

    def __len__(self) -> int:
        return len(self._under)

    def items(self) -> ItemsView[K, MachineSet]:
        return self._under.items()

    def file(self, slot: int, keys: tuple[K, ...]) -> None:
        known = self._keys.get(slot, ())
        if keys != known:
            self._keys[slot] = keys
            for key in (*known, *keys):
                self._under[key] = self._under.get(key, 0) ^ 1 << slot
                if not self._under[key]:
                    del self._under[key]

    def under(self, key: K) -> MachineSet:
        return self._under.get(key, 0)

    def where(self, holds: Callable[[K], bool]) -> MachineSet:
        found = 0
        for key, machines in self._under.items():
            if holds(key):
                found |= machines
        return found

    def below(self: "Filed[float]", limit: float) -> MachineSet:
        found = 0
        for key, machines in self._under.items():
            if key < limit:
                found |= machines
        return found
