"""Places a gang whose members differ, one set of alike members after another."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from itertools import islice, repeat

from kuntur.scheduling.cycle.booking import Booking
from kuntur.scheduling.matchmaking.gang_domains import Domains, required_label
from kuntur.scheduling.matchmaking.match_caches import Match
from kuntur.scheduling.matchmaking.seats import Seats, Taken, empty_seats
from kuntur.scheduling.model.charge_factors import scaled
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.limits import Limit
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.machine_set import MachineSet, set_of, without
from kuntur.scheduling.model.resources import NOTHING, Resources
from kuntur.scheduling.model.storage import Sharing
from kuntur.scheduling.pool.pool import Pool

Among = dict[Job, MachineSet]
"""The machines that each set of a gang may use. The lead comes first."""
PlanSet = Callable[[Job, Match, MachineSet, Taken], Booking | None]
"""Books one set on these machines, beside the room that earlier sets have taken."""

_MOST_ORDERS = 4


def by_set(pool: Pool, job: Job, narrow: Callable[[Job, MachineSet], MachineSet]) -> Among:
    """Apply `narrow` to the machines that match each set. A set whose match is not known yet gets none."""
    matches = ((each, pool.matchmaker.match(each)) for each in job.sets)
    return {each: narrow(each, match.machines) if match else 0 for each, match in matches}


def nominable(pool: Pool, job: Job, among: MachineSet, now: float) -> Among:
    """Return those of these machines on which each set may reserve room or evict tasks."""
    return by_set(pool, job, lambda each, its: pool.matchmaker.nominable(each, its & among, now))


def any_of(among: Among) -> MachineSet:
    machines = 0
    for each in among.values():
        machines |= each
    return machines


def is_matched(pool: Pool, job: Job) -> bool:
    return all(map(pool.matchmaker.match, job.sets))


def has_a_seat(pool: Pool, job: Job, machines: MachineSet) -> bool:
    """Whether one member of any set fits in the free room of these machines."""
    known, room = pool.matchmaker.known_machines, pool.machines.room
    return any(room.tightest(machines & (known(each) or 0), each.demand.requests) for each in job.sets)


def offer_to_leads(pool: Pool) -> None:
    """Offer a lead its machines whenever a companion fits in the offered room. Rounds see only the lead."""
    if pool.open_gangs.mixed and (offered := pool.machines.room.offered):
        for lead in pool.open_gangs.mixed.values():
            if lead.wants_room and has_a_seat(pool, lead, offered):
                pool.machines.room.offer(pool.matchmaker.known_machines(lead) or 0)


def first_seats(pool: Pool, job: Job, seats: Seats) -> list[Machine]:
    """Return a machine for as many of the set's members as have a seat, by no rule but the seats' order."""
    among = pool.machines.among
    each_seat = (seat for count, alike in seats for each in among(alike) for seat in repeat(each, count))
    return list(islice(each_seat, job.demand.alike))


def take(taken: dict[Machine, Resources], job: Job, machines: Iterable[Machine]) -> None:
    for machine, count in Counter(machines).items():
        taken[machine] = taken.get(machine, NOTHING).plus(job.demand.requests.multiplied(count))


def plan_sets(pool: Pool, among: Among, plan: PlanSet, now: float, *, close: bool = True) -> Booking | None:
    """Book every set of a gang, or return None. The booking has the members in the order of `member_jobs`.

    Unless `close` is true, a preferred topology does not tie one set to another.
    """
    if not all(among.values()):
        return None
    if len(among) == 1:
        ((job, machines),) = among.items()
        return plan(job, pool.matchmaker.caches.matches[job], machines, {})
    if booking := _SetPlanner(pool, among, plan, now, close=close).book():
        return booking
    # The sets' wishes may lead them into each other's way, and a gang that is not held must start in the end.
    if (sure := plan_when_empty(pool, among)) is None:
        return None
    narrowed = dict.fromkeys(among, 0)
    for job, machine in zip(sure.job.member_jobs, sure.machines, strict=True):
        narrowed[job] |= 1 << machine.slot
    return _SetPlanner(pool, narrowed, plan, now, close=False).book()


def plan_when_empty(pool: Pool, among: Among) -> Booking | None:
    """Place every set as if nothing else ran. Try the tightest machines first, and then the roomiest."""
    caches = pool.matchmaker.caches

    def plan(job: Job, _: Match, machines: MachineSet, taken: Taken, *, reverse: bool) -> Booking | None:
        seats = sorted(empty_seats(caches, job, machines, taken), reverse=reverse)
        domains = Domains(caches, job, seats).permitted(machines)
        domain = next((each.machines for each in domains if each.seats >= job.demand.alike), 0)
        seated = first_seats(pool, job, [(count, alike & domain) for count, alike in seats])
        return Booking.on(job, seated) if seated else None

    planners = (
        _SetPlanner(pool, among, partial(plan, reverse=each), None, close=False) for each in (False, True)
    )
    return next(filter(None, (each.book() for each in planners)), None)


class _SetPlanner:
    """The largest members choose first. If a set then finds no room, it goes first in the next try.

    With `now` as None, the pool is taken to be empty.
    """

    def __init__(self, pool: Pool, among: Among, plan: PlanSet, now: float | None, *, close: bool) -> None:
        self._pool = pool
        self._among = among
        self._plan = plan
        self._now = now
        self._lead = lead = next(iter(among))
        terms = lead.workload.gang
        assert terms is not None
        self._is_alone = terms.one_per_machine
        self._required = required_label(lead)
        self._preferred = terms.topology.preferred if terms.topology and close else None

    def book(self) -> Booking | None:
        largest_first = sorted(self._among, key=lambda each: -each.demand.weight)
        for domain in self._domains(largest_first[0]):
            order = largest_first
            for _ in range(_MOST_ORDERS):
                found = self._in_order(order, domain)
                if isinstance(found, Booking):
                    return found
                if found is order[0]:
                    break
                order = [found, *(each for each in order if each is not found)]
        return None

    def _domains(self, first: Job) -> Iterator[MachineSet]:
        """Yield the domains of the required topology in the order in which the first set likes them."""
        if self._required is None:
            yield -1
            return
        left = sum(
            machines
            for value, machines in self._pool.neighbourhood.domains(self._required).items()
            if value is not None and all(machines & each for each in self._among.values())
        )
        while booking := self._book_set(first, self._among[first] & left, {}):
            domain = self._sharing(self._required, booking.machines)
            yield domain
            left = without(left, domain)

    def _in_order(self, order: list[Job], domain: MachineSet) -> Booking | Job:
        """Return the booking, or else the set that did not fit."""
        booked: dict[Job, Booking] = {}
        taken: dict[Machine, Resources] = {}
        with ExitStack() as suppositions:
            for job in order:
                among = self._beside(job, self._among[job] & domain, booked, taken)
                near = among & self._sharing(self._preferred, taken) if self._preferred else 0
                booking = self._book_set(job, near, taken) or self._book_set(job, among, taken)
                if booking is None:
                    return job
                booked[job] = booking
                take(taken, job, booking.machines)
                if neighbours := job.demand.neighbours:
                    for machine in booking.machines:
                        suppositions.enter_context(self._pool.neighbourhood.supposing(neighbours, machine))
        if self._now is not None and not self._is_affordable(booked):
            return order[-1]
        return Booking(self._lead, [each for job in self._among for each in booked[job].allocations])

    def _book_set(self, job: Job, among: MachineSet, taken: Taken) -> Booking | None:
        return self._plan(job, self._pool.matchmaker.caches.matches[job], among, taken) if among else None

    def _beside(self, job: Job, among: MachineSet, booked: Mapping[Job, Booking], taken: Taken) -> MachineSet:
        """Leave out the machines that the sets before this one rule out."""
        if self._is_alone:
            among = without(among, set_of([each.slot for each in taken]))
        claims = {each.claim for each in job.exclusive}
        for other, booking in booked.items() if claims else ():
            for each in other.exclusive:
                if each.claim in claims:
                    among &= 1 << booking.machines[0].slot if each.sharing is Sharing.ONE_NODE else 0
        if self._now is not None and job.demand.neighbours and booked:
            return self._pool.matchmaker.usable_by_gang(job, among, self._now)
        return among

    def _sharing(self, key: str, machines: Iterable[Machine]) -> MachineSet:
        """Return the machines that have the same value of this label as one of these."""
        values = {each.node.labels[key] for each in machines if each.node and key in each.node.labels}
        return sum(self._pool.neighbourhood.domains(key).get(each, 0) for each in values)

    def _is_affordable(self, booked: Mapping[Job, Booking]) -> bool:
        """Whether the limits allow all the sets together, at the charge factors of their machines."""
        if not any(job.demand.varying for job in booked):
            return True
        spent: Counter[Limit] = Counter()
        for job, booking in booked.items():
            factors = [job.demand.factors.get(each.profile.charge, 1.0) for each in booking.machines]
            for limit, amount in job.demand.varying:
                spent[limit] += sum(scaled(amount, each) for each in factors)
            for limit, amount in job.demand.charges:
                spent[limit] += 0 if limit in dict(job.demand.varying) else amount * len(factors)
        own = dict(self._pool.matchmaker.caches.own_charges)
        varying = {limit for job in booked for limit, _ in job.demand.varying}
        return all(each.taken - own.get(each, 0) + spent[each] <= each.most for each in varying)
