"""What each form of `kuntur drain` does to a Machine's spec."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from pydantic import ValidationError

from kuntur.api.fields.base import causes, salvage
from kuntur.api.machine import MOST_CLOSURES, MachineSpec, PlannedClosure
from kuntur.api.notations.times import LONGEST_SECONDS, format_time, parse_duration, parse_time
from kuntur.errors import UserError, blaming
from kuntur.kube.client import Object
from kuntur.scheduling.model.downtime import Downtime


class Order(ABC):
    @abstractmethod
    def patch(self, spec: Object) -> Object:
        """Return a merge patch for a Machine that has this spec."""

    @abstractmethod
    def describe(self, spec: Object) -> str:
        """Say what the patched spec means, in words that follow the Machine's name."""

    def stands(self, spec: Object) -> bool:
        """Whether the spec still has the drain that this order wrote."""
        return False

    def has_closed(self, machine: Object) -> bool:
        """Whether that drain now keeps all new tasks off the machine."""
        return True


def read(
    *, by: str | None, at: str | None, until: str | None, reason: str | None, undo: bool, now: float
) -> Order:
    """Return the order that the command's options give."""
    if at is None:
        return _Undo(now) if undo else _Drain() if by is None else _DrainBy(_future("--by", by, now), now)
    if undo:
        return _Cancel(_moment("--at", at, now))
    starts = _future("--at", at, now)
    closure = {"from": format_time(starts)}
    if until is not None:
        if (ends := _moment("--until", until, starts)) < starts + 1:
            raise UserError(f"--until: {until} is not later than --at")
        closure["to"] = format_time(ends)
    if reason:
        closure["reason"] = reason
    try:
        return _Close(closure, Downtime.of(PlannedClosure.model_validate(closure)), now)
    except ValidationError as error:
        raise UserError(*(f"--{each}" for each in causes(error, root=""))) from None


def _moment(option: str, written: str, since: float) -> float:
    """Read a time, or a duration that counts from `since`."""
    if written.lower() == "now":
        return since
    with blaming(option):
        at = parse_time(written) if set(written) & set(":-") else since + parse_duration(written)
    if at > since + LONGEST_SECONDS:
        raise UserError(f"{option}: {written} is more than 100 years away")
    return at


def _future(option: str, written: str, now: float) -> float:
    if (at := _moment(option, written, now)) < now:
        raise UserError(f"{option}: {written} is in the past; to evict at once, write {option} now")
    return at


class _Drain(Order):
    def patch(self, spec: Object) -> Object:
        # A `drainBy` left from an earlier drain could evict at once.
        return {"drain": True, "drainBy": None}

    def describe(self, spec: Object) -> str:
        return "is draining"

    def stands(self, spec: Object) -> bool:
        return bool(spec.get("drain"))


@dataclass
class _DrainBy(Order):
    deadline: float
    now: float

    def patch(self, spec: Object) -> Object:
        # A machine that has already stopped taking tasks must not start again.
        earlier = salvage(MachineSpec, {"drainBy": spec.get("drainBy")}, {})[0].drain_by
        was_closed = spec.get("drain", earlier is not None and earlier <= self.now)
        return {"drain": was_closed or None, "drainBy": format_time(self.deadline)}

    def describe(self, spec: Object) -> str:
        meanwhile = "is draining" if spec.get("drain") else "takes only tasks that will end in time"
        return f"{meanwhile}; what is left is evicted at {spec['drainBy']}"

    def stands(self, spec: Object) -> bool:
        return bool(spec.get("drain", "drainBy" in spec))

    def has_closed(self, machine: Object) -> bool:
        return bool(machine["spec"].get("drain")) or _is_closed_at(machine, self.deadline)


@dataclass
class _Close(Order):
    closure: Object
    downtime: Downtime
    now: float

    def patch(self, spec: Object) -> Object:
        """Replace a closure that starts at the same time, and drop those that are over."""
        others = [
            written
            for written, each in _closures(spec)
            if not each or (each.ends > self.now and each.starts != self.downtime.starts)
        ]
        if len(others) >= MOST_CLOSURES:
            raise UserError(f"it has {len(others)} closures, and can have no more; cancel one first")
        return {"closures": [*others, self.closure]}

    def describe(self, spec: Object) -> str:
        return f"will be closed {self.downtime.describe()}"

    def stands(self, spec: Object) -> bool:
        return any(each and each.starts == self.downtime.starts for _, each in _closures(spec))

    def has_closed(self, machine: Object) -> bool:
        return _is_closed_at(machine, self.downtime.starts)


@dataclass
class _Undo(Order):
    now: float

    def patch(self, spec: Object) -> Object:
        """Keep the closures that have not begun. The end of today's repair does not cancel next month's."""
        coming = [written for written, each in _closures(spec) if not each or each.starts > self.now]
        return {"drain": None, "drainBy": None, "closures": coming or None}

    def describe(self, spec: Object) -> str:
        if not (coming := min((each for _, each in _closures(spec) if each), default=None)):
            return "no longer drains"
        cancel = f"to cancel that, add --at {format_time(coming.starts)}"
        return f"no longer drains, but will still be closed {coming.describe()}; {cancel}"


@dataclass
class _Cancel(Order):
    at: float

    def patch(self, spec: Object) -> Object:
        closures = _closures(spec)
        others = [written for written, each in closures if not (each and each.starts <= self.at < each.ends)]
        if len(others) == len(closures):
            known = "".join(f"; it has one {each.describe()}" for _, each in closures if each)
            raise UserError(f"it has no closure of its own at {format_time(self.at)}{known}")
        return {"closures": others or None}

    def describe(self, spec: Object) -> str:
        return f"no longer has a closure of its own at {format_time(self.at)}"


def _closures(spec: Object) -> list[tuple[Object, Downtime | None]]:
    """Each closure as it is written, with its period. A faulty closure has none, and is left as it is."""
    found: list[tuple[Object, Downtime | None]] = []
    for written in spec.get("closures", ()):
        try:
            found.append((written, Downtime.of(PlannedClosure.model_validate(written))))
        except ValidationError:
            found.append((written, None))
    return found


def _is_closed_at(machine: Object, at: float) -> bool:
    """Whether the status shows a closure that has begun, and that lasts past the time `at`."""
    closure = machine["status"].get("closure", {})
    return bool(closure.get("begun")) and ("to" not in closure or parse_time(closure["to"]) > at)
