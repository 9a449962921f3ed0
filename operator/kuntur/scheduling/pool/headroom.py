"""Keeps room free for the job classes that have a `headroom`.

Each class has *homes*: the fewest machines that can hold its headroom. They keep their room as it becomes
free. Until they have all of it, other machines stand in with theirs. Room that is kept is not part of a
machine's `free`, so no placement, reservation, backfill or eviction counts on it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from kuntur.api.fields.job_classes import JobClass
from kuntur.api.policy import PolicySpec
from kuntur.scheduling.machines.registry import Machines
from kuntur.scheduling.model.allocation import Attempt
from kuntur.scheduling.model.changes import Changes
from kuntur.scheduling.model.headroom import Part, coverage, part_of
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.machine_set import MachineSet, set_of, with_slot, without
from kuntur.scheduling.model.resources import NOTHING, Resources, least_of, total
from kuntur.scheduling.pool.allocations import Allocations

_NOTICE = 86_400
"""Headroom leaves a machine this long before the machine closes."""


@dataclass(slots=True, eq=False)
class _Claim:
    """The headroom of one class."""

    job_class: JobClass
    whole: Resources
    running: Resources = NOTHING
    running_on: dict[Machine, Resources] = field(default_factory=dict)
    selected: MachineSet = 0
    """The machines on which the class may run, and that are not dedicated."""
    equipped: MachineSet = 0
    """The machines that have one of the headroom's devices."""
    for_cores: MachineSet = 0
    for_devices: MachineSet = 0
    homes: dict[Machine, Resources] = field(default_factory=dict)
    """What each home keeps at most."""
    chosen_under: tuple[MachineSet, ...] = ()
    """The sets of machines by which the homes were chosen."""
    is_home: bool = False
    """Whether the homes keep all that is lacking."""


class Headroom:
    """Decides which machines keep how much for each class."""

    def __init__(self, machines: Machines, allocations: Allocations, changes: Changes) -> None:
        self._machines = machines
        self._allocations = allocations
        self._changes = changes
        self._claims: dict[str, _Claim] = {}
        self._selective: MachineSet = 0
        """The machines that may refuse a task of the class, evict it, or prefer other work."""
        self._shut_out: dict[Job, MachineSet] = {}
        """The jobs that found headroom in their way on every machine that they match, with those machines."""

    def set_policy(self, policy: PolicySpec) -> None:
        """Call this when the attempts have been charged under the new Policy."""
        wholes = ((each, _within_limits(each)) for each in policy.job_classes)
        known, self._claims = (
            self._claims,
            {each.name: _Claim(each, whole) for each, whole in wholes if whole != NOTHING},
        )
        for name in known.keys() - self._claims.keys():
            self._keep(name, {})
        self._shut_out.clear()
        self._publish_homes()
        for attempt in self._allocations.attempts() if self._claims else ():
            self.count(attempt, 1)

    def count(self, attempt: Attempt, sign: int) -> None:
        """Count an attempt toward its class's headroom, or with a `sign` of -1 stop counting it."""
        if claim := self._claims.get(attempt.job_class or ""):
            shift = Resources.plus if sign > 0 else Resources.less
            claim.running = shift(claim.running, attempt.requests)
            here = shift(claim.running_on.pop(attempt.machine, NOTHING), attempt.requests)
            if here != NOTHING:
                claim.running_on[attempt.machine] = here

    def booked(self, attempt: Attempt) -> None:
        """Count a new attempt. It takes its own class's room first, which leaves the other classes theirs."""
        self.count(attempt, 1)
        if (name := attempt.job_class) and (kept := attempt.machine.headroom.get(name)):
            self._machines.keep_headroom(attempt.machine, name, kept.less(attempt.requests))

    def shelters(self, attempt: Attempt) -> bool:
        """Whether the attempt's class holds no more than its headroom."""
        claim = self._claims.get(attempt.job_class or "")
        held = claim.running.amounts() if claim else {}
        return claim is not None and all(
            held.get(name, 0) <= amount for name, amount in claim.whole.amounts().items() if amount
        )

    def lacking(self) -> dict[str, tuple[JobClass, Resources, Resources]]:
        """Return the classes for which the machines keep too little, with the whole and the missing part."""
        machines, found = self._machines, {}
        for name, claim in self._claims.items():
            kept = total(each.headroom[name] for each in machines.among(machines.with_headroom.under(name)))
            if not claim.is_home and (left := claim.whole.less(claim.running).less(kept)) != NOTHING:
                found[name] = claim.job_class, claim.whole, left
        return found

    def make_way(self, job: Job, machines: MachineSet) -> None:
        """Move the homes off these machines if others suit, for as long as the job waits."""
        if self._shut_out.get(job) != machines:
            self._shut_out[job] = machines
            self._changes.touch(job)

    def note_profiles(self, changed: MachineSet) -> None:
        """Take in the machines whose node or terms have changed."""
        for machine in self._machines.among(changed) if self._claims and changed else ():
            node, slot = machine.node, machine.slot
            self._selective = with_slot(self._selective, slot, _is_selective(machine))
            for claim in self._claims.values():
                is_selected = (
                    node
                    and not machine.profile.terms.dedicated
                    and claim.job_class.node_selector.selects(node.labels)
                )
                has_devices = node and least_of([node.allocatable, claim.whole]).extended
                claim.selected = with_slot(claim.selected, slot, bool(is_selected))
                claim.equipped = with_slot(claim.equipped, slot, bool(has_devices))
                claim.chosen_under = ()

    def review(self, now: float) -> None:
        """Keep for each class what its running tasks leave of its headroom, and release the rest."""
        if not self._claims:
            return
        machines = self._machines
        self._shut_out = {job: among for job, among in self._shut_out.items() if _waits(job)}
        avoided = machines.closing_before(now + _NOTICE)
        for among in self._shut_out.values():
            avoided |= among
        for name, claim in self._claims.items():
            suitable = claim.selected & machines.open
            claim.for_cores = without(suitable, self._selective) or suitable
            suitable &= claim.equipped
            claim.for_devices = without(suitable, self._selective) or suitable
            every = claim.for_cores | claim.for_devices
            under = claim.for_cores, claim.for_devices, every & avoided, every & machines.closing
            if under != claim.chosen_under:
                claim.chosen_under = under
                self._choose_homes(claim, every, avoided)
            elif not claim.is_home:
                rivals = machines.with_headroom.under(name) | machines.room.offered | _set_of(claim.homes)
                self._choose_homes(claim, every & rivals, avoided)
            self._keep(name, self._parts(claim, avoided))
        for name, claim in list(self._claims.items())[:-1]:
            if not claim.is_home:  # a later class may have released room
                self._keep(name, self._parts(claim, avoided))

    def _choose_homes(self, claim: _Claim, among: MachineSet, avoided: MachineSet) -> None:
        """Choose machines for the devices, and then for what those machines cannot hold of the rest."""
        homes: dict[Machine, Resources] = {}
        left, name = claim.whole, claim.job_class.name

        def merit(machine: Machine) -> tuple[object, ...]:
            size = self._capacity(machine, name)
            present = self._available(machine, name).plus(claim.running_on.get(machine, NOTHING))
            return (
                not avoided >> machine.slot & 1,
                -len(machine.profile.devices.kinds),
                coverage(self._part(claim, machine, left, size).counts, left),
                machine.usable_until,
                coverage(self._part(claim, machine, left, present).counts, left),
                machine in claim.homes,
                -size.cpu,
            )

        for suitable, for_devices in ((claim.for_devices, True), (claim.for_cores, False)):
            if left == NOTHING:
                break
            candidates = self._machines.among(without(among & suitable, _set_of(homes)))
            for machine in sorted(candidates, key=merit, reverse=True):
                if not (left.extended if for_devices else any(left[:3])):
                    break
                room, counts = self._part(claim, machine, left, self._capacity(machine, name))
                if counts.extended if for_devices else counts != NOTHING:
                    homes[machine], left = room, left.less(counts)
        if homes != claim.homes:
            claim.homes = homes
            self._publish_homes()

    def _parts(self, claim: _Claim, avoided: MachineSet) -> dict[Machine, Resources]:
        """Return what each machine is to keep now."""
        name, lacking = claim.job_class.name, claim.whole.less(claim.running)
        parts: dict[Machine, Resources] = {}
        for machine, most in claim.homes.items():
            available = least_of([most, self._available(machine, name)])
            parts[machine], counts = self._part(claim, machine, lacking, available)
            lacking = lacking.less(counts)
        claim.is_home = lacking == NOTHING

        def offer(machine: Machine) -> Part:
            available = self._available(machine, name).less(parts.get(machine, NOTHING))
            return self._part(claim, machine, lacking, available)

        for tier in () if claim.is_home else self._stand_ins(claim, avoided):
            useful = claim.for_devices if lacking.extended else 0
            useful |= claim.for_cores if any(lacking[:3]) else 0
            offers = {
                each: coverage(offer(each).counts, lacking) for each in self._machines.among(tier & useful)
            }
            for machine in sorted(offers, key=offers.__getitem__, reverse=True):
                if lacking == NOTHING or not any(offers[machine]):
                    break
                room, counts = offer(machine)
                if counts != NOTHING:
                    parts[machine], lacking = room.plus(parts.get(machine, NOTHING)), lacking.less(counts)
        return parts

    def _stand_ins(self, claim: _Claim, avoided: MachineSet) -> Iterator[MachineSet]:
        """Yield the machines that may keep what the homes lack, in tiers. Reserved room comes last."""
        machines, seen = self._machines, 0
        keeping, with_room = machines.with_headroom.under(claim.job_class.name), machines.room.machines
        for tier in (
            without(keeping, avoided),
            without(with_room, avoided | machines.reserved),
            keeping,
            with_room | machines.reserved,
        ):
            yield without(tier, seen)
            seen |= tier

    def _part(self, claim: _Claim, machine: Machine, lacking: Resources, room: Resources) -> Part:
        assert machine.node is not None
        if not claim.for_cores >> machine.slot & 1:
            lacking = Resources(extended=lacking.extended)
        elif not claim.for_devices >> machine.slot & 1:
            lacking = lacking._replace(extended=())
        return part_of(claim.whole, lacking, room, machine.node.allocatable, machine.profile.devices)

    def _capacity(self, machine: Machine, name: str) -> Resources:
        """What the machine could keep for the class if it were empty. Earlier classes choose first."""
        assert machine.node is not None
        size = machine.node.allocatable
        for other, claim in self._claims.items():
            if other == name:
                break
            size = size.less(claim.homes.get(machine, NOTHING))
        return size

    def _available(self, machine: Machine, name: str) -> Resources:
        """What the machine could keep for the class now. A task that evicts others keeps its room."""
        room = machine.unused
        for other, kept in machine.headroom.items():
            room = room if other == name else room.less(kept)
        occupancy = self._allocations.on(machine)
        if occupancy.nominations and not occupancy.reservation:
            room = room.less(occupancy.nominated.less(total(each.freed for each in occupancy.nominations)))
        return room

    def _keep(self, name: str, parts: dict[Machine, Resources]) -> None:
        machines = self._machines
        released = dict.fromkeys(machines.among(machines.with_headroom.under(name)), NOTHING)
        for machine, room in (released | parts).items():
            machines.keep_headroom(machine, name, room)

    def _publish_homes(self) -> None:
        homes: dict[Machine, dict[str, Resources]] = {}
        for name, claim in self._claims.items():
            for machine, most in claim.homes.items():
                homes.setdefault(machine, {})[name] = most
        self._machines.set_homes(homes)


def _within_limits(job_class: JobClass) -> Resources:
    """Return the class's headroom, without what its `limits` would not let it use."""
    limits = job_class.limits
    return Resources.of(
        {name: min(each, limits.get(name, each)) for name, each in job_class.headroom.items()}
    )


def _is_selective(machine: Machine) -> bool:
    return bool(
        (machine.node and machine.node.taints)
        or machine.preemptible
        or machine.profile.rank
        or machine.profile.denied
        or machine.profile.terms.start.strip().lower() != "true"
    )


def _set_of(machines: Iterable[Machine]) -> MachineSet:
    return set_of([each.slot for each in machines])


def _waits(job: Job) -> bool:
    return bool(job.wants_room or job.standing.nominated or (job.submitter and job.holds.misfit))
