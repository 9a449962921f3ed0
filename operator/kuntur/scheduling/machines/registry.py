"""All the machines: which are in the pool, on what terms, and which are open."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from kuntur.api.machine import MachineSpec
from kuntur.api.notations.times import LONGEST_SECONDS
from kuntur.api.policy import PolicySpec
from kuntur.scheduling.machines import availability
from kuntur.scheduling.machines.device_index import DeviceIndex
from kuntur.scheduling.machines.free_capacity import FreeCapacity
from kuntur.scheduling.machines.outages import Outages
from kuntur.scheduling.machines.profiles import profile_of
from kuntur.scheduling.model.changes import Changes
from kuntur.scheduling.model.charge_factors import ChargeTerm
from kuntur.scheduling.model.costs import Capacity
from kuntur.scheduling.model.deadlines import Deadlines
from kuntur.scheduling.model.downtime import downtime_at, stay_before_downtime
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import NO_TERMS, Availability, Ban, Machine, Node, OwnerReport
from kuntur.scheduling.model.machine_set import Filed, MachineSet, set_of, slots_of, with_slot, without
from kuntur.scheduling.model.resources import NOTHING, Resources, total
from kuntur.scheduling.model.windows import ALWAYS, NEVER, stretch_at

_RETURN_SECONDS = 120
"""A report of activity after this much quiet reaches expressions at once, and not with the next minute."""
_OPEN = Availability(None, ALWAYS, (), None, lost=False)
"""Most machines are simply open, and share this object."""


class Machines:
    """The registry of machines. A change to a machine takes effect when the next cycle reviews it."""

    def __init__(self, policy: PolicySpec, changes: Changes) -> None:
        self.by_name: dict[str, Machine] = {}
        self.by_slot: list[Machine] = []
        self.devices = DeviceIndex(self.by_slot, changes)
        self.room = FreeCapacity(self.by_slot, self.devices, changes)
        self.members: MachineSet = 0
        """The machines that are in the pool."""
        self.preemptible: MachineSet = 0
        self.undisturbed_for: Filed[float] = Filed()
        """The preemptible machines, by the seconds for which their terms are sure to let a task run."""
        self.unneeded: MachineSet = 0
        """The machines that an autoscaler will remove unless they get work."""
        self.lent: MachineSet = 0
        """The machines that have `windows` or `ownerIdle`."""
        self.ranking: MachineSet = 0
        self.evicting_for_rank: MachineSet = 0
        self.charging: Filed[ChargeTerm] = Filed()
        """The machines in the pool that have a `chargeFactor`."""
        self.nominated: MachineSet = 0
        self.reserved: MachineSet = 0
        self.weight = 0
        self.size = NOTHING
        """The allocatable resources of all the machines in the pool."""
        self.open_size = NOTHING
        """The part of `size` that is on open machines."""
        self._device_kinds: Counter[str] = Counter()
        self.open: MachineSet = 0
        """The machines on which tasks may start."""
        self.closing: MachineSet = 0
        """The machines that have a closing time, from their windows, `closures` or `drainBy`."""
        self.with_owner: MachineSet = 0
        """The closed machines that will open when a window opens or their owner leaves."""
        self.in_closure: MachineSet = 0
        """The closed machines that will open when their closure ends."""
        self.shunned_by: Filed[str] = Filed()
        self.with_headroom: Filed[str] = Filed()
        """The machines that keep room for each job class."""
        self.homes: dict[Machine, dict[str, Resources]] = {}
        """The machines on which headroom is gathered, with the most that each keeps for each class."""
        self.reviews: Deadlines[Machine] = Deadlines()

        self._changes = changes
        self._listeners: list[Callable[[Machine], object]] = []
        self._pinned: Counter[Machine] = Counter()
        self._policy = policy
        self._sizes: dict[Machine, Resources] = {}
        """What each machine adds to `size`, and while it is open to `open_size`."""
        self._opened: list[Machine] = []
        self._closed: list[Machine] = []
        self._spare_slots: list[int] = []
        self._outages = Outages()
        self._usable_until: Filed[float] = Filed()
        self._downtime_starts: Filed[float] = Filed()
        self._longest_stay: Filed[float] = Filed()

    @property
    def capacity(self) -> Capacity:
        return Capacity(self.open_size, self.size, frozenset(self._device_kinds))

    def among(self, machines: MachineSet) -> Iterator[Machine]:
        return map(self.by_slot.__getitem__, slots_of(machines))

    def on_new_machine(self, listener: Callable[[Machine], object]) -> None:
        """Call the listener with each machine as it is registered."""
        self._listeners.append(listener)

    def named(self, name: str) -> Machine:
        machine = self.by_name.get(name)
        if machine is None:
            slot = heapq.heappop(self._spare_slots) if self._spare_slots else len(self.by_slot)
            machine = self.by_name[name] = Machine(name, slot)
            self.by_slot[slot : slot + 1] = [machine]
            for listener in self._listeners:
                listener(machine)
        return machine

    def set_named(self, names: Iterable[str]) -> MachineSet:
        """Return the set of the machines with these names, ignoring unknown names."""
        return set_of([self.by_name[name].slot for name in names if name in self.by_name])

    def has(self, machine: Machine) -> bool:
        """Whether the machine is still registered.

        A deadline can outlive a dropped machine, whose name and slot may pass to another.
        """
        return self.by_name.get(machine.name) is machine

    def closing_before(self, time: float) -> MachineSet:
        """Return the machines whose next closing time is before `time`."""
        return self._usable_until.below(time)

    def closing_too_soon_for(self, job: Job, now: float) -> MachineSet:
        """Return the machines that close too soon for a task of the job to start on them now."""
        closing = self._usable_until.below(now + job.stay)
        if self._downtime_starts:
            closing |= self._downtime_starts.below(now + stay_before_downtime(job))
        return closing

    def charging_by(self, term: ChargeTerm | None) -> MachineSet:
        """Return the machines that have this `chargeFactor`, or with None those that have the default."""
        return self.charging.under(term) if term else without(self.members, self.charging.where(bool))

    def never_open_for(self, seconds: float) -> MachineSet:
        return self._longest_stay.below(seconds)

    def set_policy(self, policy: PolicySpec) -> None:
        self._policy = policy
        for machine in self.by_name.values():
            self._derive(machine)

    def set_node(self, name: str, node: Node | None) -> bool:
        """Record a node, or with None that it is gone.

        Return False if nothing changed, as with most heartbeats.
        """
        known = self.by_name.get(name)
        if node == (known.node if known else None):
            return False
        machine = self.named(name)
        machine.node = node
        machine.free = _free_of(machine)
        self._derive(machine)
        return True

    def set_terms(self, name: str, terms: MachineSpec = NO_TERMS, problem: str | None = None) -> None:
        """Record a machine's own terms.

        With a `problem`, the machine starts no task, but its terms still evict.
        """
        machine = self.named(name)
        terms = terms if terms.model_fields_set else NO_TERMS
        if terms is not machine.own_terms or problem != machine.own_problem:
            machine.own_terms, machine.own_problem = terms, problem
            self._derive(machine)
        self.review_now(machine)

    def set_report(self, name: str, report: OwnerReport | None) -> None:
        machine = self.named(name)
        machine.report, known = report, machine.sensed
        self._changes.reported[machine] = None
        if not (report and known) or report.active_at > known.active_at + _RETURN_SECONDS:
            self._changes.reported_urgently[machine] = None
        self.review_now(machine)

    def set_bans(self, name: str, bans: dict[str, Ban]) -> None:
        """Restore a machine's quarantines."""
        machine = self.named(name)
        machine.bans = bans
        self.review_now(machine)

    def ban(self, machine: Machine, namespace: str, ban: Ban | None) -> None:
        """Quarantine the machine for one namespace. With None, forget a quarantine that is over."""
        if ban is None:
            del machine.bans[namespace]
        else:
            machine.bans[namespace] = ban
            self.review_now(machine)

    def pin(self, machine: Machine) -> None:
        """Keep the machine in its slot, even without a node, until it has been unpinned as often."""
        self._pinned[machine] += 1

    def unpin(self, machine: Machine) -> None:
        self._pinned[machine] -= 1
        if not self._pinned[machine]:
            del self._pinned[machine]
        if machine.node is None:
            self.review_now(machine)

    def occupy(self, machine: Machine, requests: Resources) -> None:
        machine.used = machine.used.plus(requests) if machine.used != NOTHING else requests
        was_free, room = machine.free, machine.room
        machine.free = was_free.less(requests)
        self._changes.turned_over.add(machine.slot)
        if room is not None:
            self.room.update(machine, machine.free if room is was_free else room.less(requests), offer=False)
        if machine.is_nominated:
            self._changes.unsettled[machine] = None

    def vacate(self, machine: Machine, requests: Resources) -> None:
        machine.used = NOTHING if machine.used == requests else machine.used.less(requests)
        machine.free = _free_of(machine)
        self._changes.turned_over.add(machine.slot)
        self._update_room(machine, offer=True)
        if machine.node is None:
            self.review_now(machine)
        if machine.is_nominated:
            self._changes.unsettled[machine] = None

    def set_nominated(self, machine: Machine, *, nominated: bool) -> None:
        machine.is_nominated = nominated
        self.nominated = with_slot(self.nominated, machine.slot, nominated)

    def keep_back(self, machine: Machine, kept: Resources, *, reserved: bool = False) -> None:
        """Record what the machine's nominations need of its free room."""
        self.reserved = with_slot(self.reserved, machine.slot, reserved)
        if kept != machine.kept:
            freed, machine.kept = not kept.covers(machine.kept), kept
            self._update_room(machine, offer=freed)

    def keep_headroom(self, machine: Machine, job_class: str, room: Resources) -> None:
        """Record how much of its unused room the machine keeps for the class."""
        if room == (known := machine.headroom.get(job_class, NOTHING)):
            return
        every = {**machine.headroom, job_class: room}
        machine.headroom = {name: every[name] for name in sorted(every) if every[name] != NOTHING}
        machine.free = _free_of(machine)
        self.with_headroom.file(machine.slot, tuple(machine.headroom))
        self._changes.turned_over.add(machine.slot)
        self._changes.machines[machine] = None
        self._update_room(machine, offer=not room.covers(known))
        if machine.is_nominated:
            self._changes.unsettled[machine] = None

    def set_homes(self, homes: dict[Machine, dict[str, Resources]]) -> None:
        if homes != self.homes:
            self.homes = homes
            self._changes.version += 1

    def lend(self, lending: MachineSet) -> None:
        """Record on which machines short tasks may borrow the room that is kept for devices."""
        if lending != self.devices.lending:
            self.room.offer(without(lending, self.devices.lending) & self.devices.keeping)
            self.devices.lending = lending

    def _update_room(self, machine: Machine, *, offer: bool) -> None:
        free = machine.on_offer if machine.is_nominated else machine.free
        self.room.update(machine, None if machine.availability.closure else free, offer=offer)

    def review_now(self, machine: Machine) -> None:
        self._changes.unreviewed[machine] = None

    def awaits_review(self, machine: Machine) -> bool:
        return machine in self._changes.unreviewed

    def due_for_review(self, now: float) -> list[Machine]:
        due, self._changes.unreviewed = self._changes.unreviewed, {}
        due |= dict.fromkeys(self.reviews.pop_due(now))
        if affected := self._outages.reassess(now):
            due |= dict.fromkeys(self.among(affected))
        return list(filter(self.has, due)) if due else []

    def review(self, machine: Machine, now: float, *, has_tasks: bool) -> None:
        """Open or close a machine for the time `now`.

        `has_tasks` ignores tasks that were already given up. Call `finish_review` after the last machine.
        """
        if machine.report and now >= machine.report.expires:
            machine.report = None
            self._changes.reported_urgently[machine] = None
        terms, before = machine.profile.terms, machine.availability
        lost_at = self._outages.lost_at(machine.node, self._policy.lost_after) if has_tasks else math.inf
        if now >= lost_at and machine.node:
            self._outages.note_loss(now)
        stretch, downtime = stretch_at(terms, now), downtime_at(terms, now)
        closure = availability.closure(machine, stretch, downtime, now)
        shunned_by = tuple(sorted(availability.bans_in_force(machine, now))) if machine.bans else ()
        after = closure, stretch, shunned_by, downtime, now >= lost_at
        machine.availability = _OPEN if after == _OPEN else Availability(*after)
        if changed := closure != before.closure or before[:4] != after[:4]:
            self._changes.version += 1
            self._changes.machines[machine] = None
            if (closure is None) != (before.closure is None):
                (self._closed if closure else self._opened).append(machine)
            if self.devices.keeping:  # a task may now have nowhere to run but in kept room
                self.room.offer(self.devices.keeping)
            if shunned_by != before.shunned_by:
                self.shunned_by.file(machine.slot, shunned_by)
        if machine.availability is not _OPEN or self.closing or self.with_owner:
            self._file_hours(machine)
        self._update_room(machine, offer=changed)
        next_change = availability.next_change(machine, now)
        if next_change > lost_at > now:
            next_change = lost_at
        if next_change < math.inf:
            self.reviews.set(machine, next_change)
        if machine.node is None:
            self._drop_if_unused(machine)

    def finish_review(self) -> None:
        """Bring `open` and `open_size` up to date with the machines that have opened or closed."""
        if self._opened or self._closed:
            opened, closed = self._opened, self._closed
            self.open ^= set_of([each.slot for each in opened + closed])
            gained, lost = (total(filter(None, map(self._sizes.get, each))) for each in (opened, closed))
            self.open_size = self.open_size.plus(gained).less(lost)
            self._opened, self._closed = [], []

    def _file_hours(self, machine: Machine) -> None:
        """Record when the machine next closes and, if it is closed, whether it will open by itself."""
        closure, stretch, _, downtime, _ = machine.availability
        terms, slot, state = machine.profile.terms, machine.slot, closure and closure.state
        has_windows = stretch is not ALWAYS
        closes = has_windows or downtime is not None
        self.closing = with_slot(self.closing, slot, closes)
        self._usable_until.file(slot, (machine.usable_until,) * closes)
        self._downtime_starts.file(slot, (downtime.starts,) if downtime else ())
        self._longest_stay.file(slot, (stretch.longest - terms.vacate_time,) * has_windows)
        self.with_owner = with_slot(self.with_owner, slot, state == "Owner" and stretch is not NEVER)
        reopens = downtime is not None and downtime.ends < math.inf and not terms.drain
        self.in_closure = with_slot(self.in_closure, slot, state == "Draining" and reopens)

    def sense(self, *, new_minute: bool) -> list[Machine]:
        """Show the agents' urgent reports to expressions, or all reports in a new minute.

        Return the machines whose reports were shown.
        """
        changes = self._changes
        if not (new_minute or changes.reported_urgently):
            return []
        reported, changes.reported_urgently = changes.reported_urgently, {}
        if new_minute:
            reported, changes.reported = reported | changes.reported, {}
        for machine in reported:
            machine.sensed = machine.report
        return list(reported)

    def _derive(self, machine: Machine) -> None:
        known, slot = machine.profile, machine.slot
        machine.profile = profile = profile_of(machine, self._policy)
        self.weight += profile.weight - known.weight
        self.ranking = with_slot(self.ranking, slot, profile.rank is not None)
        self.evicting_for_rank = with_slot(self.evicting_for_rank, slot, machine.evicts_for_rank)
        self.members = with_slot(self.members, slot, profile.in_pool)
        self.preemptible = with_slot(self.preemptible, slot, machine.preemptible)
        if self.preemptible or self.undisturbed_for:
            self.undisturbed_for.file(slot, (_undisturbed_for(machine),) if machine.preemptible else ())
        self.unneeded = with_slot(self.unneeded, slot, machine.node is not None and machine.node.unneeded)
        self.lent = with_slot(self.lent, slot, machine.lent)
        if profile.charge or known.charge or self.charging:
            self.charging.file(slot, (profile.charge,) if profile.charge and profile.in_pool else ())
            self._changes.repriced[machine] = None
        self._count(machine)
        if known.devices.kinds or profile.devices.kinds:
            self._device_kinds += Counter(profile.devices.kinds if profile.in_pool else ())
            self._device_kinds -= Counter(known.devices.kinds if known.in_pool else ())
        self._outages.note(machine)
        self.devices.note_profile(machine)
        self._changes.unmatched |= 1 << slot
        if self._policy.node_groups:
            self._changes.regrouped |= 1 << slot
        self._changes.retimed.add(slot)
        self.review_now(machine)

    def _count(self, machine: Machine) -> None:
        size = machine.node.allocatable if machine.node and machine.profile.in_pool else NOTHING
        if size is not (counted := self._sizes.pop(machine, NOTHING)):
            self.size = self.size.less(counted).plus(size)
            if machine.availability.closure is None:
                self.open_size = self.open_size.less(counted).plus(size)
        if size is not NOTHING:
            self._sizes[machine] = size

    def _drop_if_unused(self, machine: Machine) -> None:
        told = machine.own_problem or machine.report or machine.bans or machine in self._pinned
        if not (told or machine.used.pods or machine.is_nominated) and machine.own_terms is NO_TERMS:
            del self.by_name[machine.name]
            self.reviews.cancel(machine)
            heapq.heappush(self._spare_slots, machine.slot)


def _undisturbed_for(machine: Machine) -> float:
    """A window has a known end, so it is safe for any task that has a `maxRuntime` and would end before."""
    terms = machine.profile.terms
    if terms.owner_idle:
        return 0
    return terms.retirement_time if machine.evicts_for_rank or machine.profile.preempt else LONGEST_SECONDS


def _free_of(machine: Machine) -> Resources:
    return machine.free_for(None) if machine.headroom else machine.unused
