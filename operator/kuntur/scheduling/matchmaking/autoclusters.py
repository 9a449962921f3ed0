"""The machines as expressions see them, and which of them look alike."""

from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache, partial
from typing import Any

from kuntur.api.fields.selectors import NodeChoice
from kuntur.classad import Ad, Context, project
from kuntur.scheduling.machines.ads import CLOCK, SENSED, Path, live_ad, sensed_attributes
from kuntur.scheduling.machines.registry import Machines
from kuntur.scheduling.matchmaking.match_cache import Autocluster, Column
from kuntur.scheduling.model.machine import Machine, OwnerReport
from kuntur.scheduling.model.machine_set import MachineSet, set_of

_ADS_REMEMBERED = 64
"""Job after job is evaluated against the same few machines, one from each autocluster."""


class Autoclusters:
    """Finds autoclusters: groups of machines that agree in every attribute that a test reads.

    Expressions see the time in whole minutes, so a result that depends on the time is valid for one minute.
    """

    def __init__(self, machines: Machines) -> None:
        self.context = context = Context(-1.0)
        self._machines = machines
        self._columns: dict[Hashable, Column[Any]] = {}
        self._defined: set[Path] = set()
        self._sensed = self.column("sensed", lambda machine: _sensed_values(machine.sensed, context.now))
        self._live_ad = lru_cache(_ADS_REMEMBERED)(
            lambda machine: live_ad(machine, machine.sensed, context.now)
        )

    def refresh(self, changed: MachineSet, now: float) -> MachineSet:
        """Forget the `changed` machines' groups.

        Return the machines whose clock or owner report has changed.
        """
        machines, minute = self._machines, now - now % 60
        if changed:
            self._note_attributes(changed & machines.members)
            for column in self._columns.values():
                column.forget(changed)
        new_minute, self.context.now = minute != self.context.now, minute
        reported = machines.sense(new_minute=new_minute)
        if not (changed or new_minute or reported):
            return 0
        moved = machines.members if new_minute else set_of([machine.slot for machine in reported])
        self._sensed.forget(moved)
        self._live_ad.cache_clear()
        return moved

    def ad(self, machine: Machine, *, ticks: bool) -> Ad:
        return self._live_ad(machine) if ticks else machine.profile.ad

    def column(self, name: Hashable, key: Callable[[Machine], Any]) -> Column[Any]:
        if name not in self._columns:
            self._columns[name] = Column(self._machines, key)
        return self._columns[name]

    def alike_in(self, reads: Iterable[Path]) -> list[Autocluster]:
        """Return the groupings by each attribute in `reads`, skipping attributes that no machine defines."""
        paths = {path[: 2 if path[:1] == ("labels",) else 1] for path in reads}
        if () in paths:
            return [only_itself]
        columns = [self.column(path, partial(_attribute, (path,))) for path in paths & self._defined]
        if paths & CLOCK:
            columns.append(self.column("zone", lambda machine: machine.profile.terms.time_zone))
        if paths & SENSED:
            columns.append(self._sensed)
        return [column.like for column in columns]

    def alike_for(self, choice: NodeChoice) -> list[Autocluster]:
        """Return the groupings by everything that a pod's choice of nodes reads."""
        if choice.reads_name:
            return [only_itself]
        return [column.like for key in choice.label_keys if (column := self._label_column(key))]

    def by_label(self, key: str) -> dict[str | None, MachineSet]:
        column = self._label_column(key)
        return column.groups if column else {None: self._machines.members}

    def _label_column(self, key: str) -> Column[str | None] | None:
        """Return None if no machine has the label. Unlike in expressions, its key is case-sensitive."""
        is_defined = ("labels", key.lower()) in self._defined
        return self.column(("label", key), partial(_label, key)) if is_defined else None

    def _note_attributes(self, machines: MachineSet) -> None:
        names: set[str] = set()
        labels: set[str] = set()
        for machine in self._machines.among(machines):
            if not names or machine.profile.terms.attributes:  # the other names are in every ad
                names.update(machine.profile.ad)
            labels.update(machine.node.labels if machine.node else ())
        self._defined.update(((name,) for name in names), (("labels", key.lower()) for key in labels))


def only_itself(machine: Machine) -> MachineSet:
    return 1 << machine.slot


@lru_cache(1)
def _sensed_values(report: OwnerReport | None, now: float) -> Hashable:
    return report and tuple(sensed_attributes(report, now).values())


def _label(key: str, machine: Machine) -> str | None:
    return machine.node.labels.get(key) if machine.node else None


def _attribute(paths: tuple[Path], machine: Machine) -> Hashable:
    ad = machine.profile.ad
    value = ad.get(paths[0][0])
    return value if type(value) is int and len(paths[0]) == 1 else project(ad, paths)
