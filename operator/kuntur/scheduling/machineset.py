"""Sets of machines as integers: bit n stands for the machine in slot n.

Intersecting two sets of 5,500 machines is then one operation of a fraction of a microsecond.
"""

from collections.abc import Iterator, Sequence

MachineSet = int


def set_of(slots: Sequence[int]) -> MachineSet:
    if len(slots) == 1:
        return 1 << slots[0]
    bits = bytearray(max(slots, default=0) // 8 + 1)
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
    last = len(digits) - 1
    place = digits.rfind("1")
    while place >= 0:
        yield last - place
        place = digits.rfind("1", 0, place)
