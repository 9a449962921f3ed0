"""Adds up a gang's seats by topology domain, which is the set of machines with one value of a label."""

from collections.abc import Iterator
from typing import NamedTuple

from kuntur.scheduling.matchmaking.match_caches import MatchCaches
from kuntur.scheduling.matchmaking.seats import Seats, apart_by, count_seats, empty_seats
from kuntur.scheduling.model.charge_factors import scaled
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.limits import Limit
from kuntur.scheduling.model.machine_set import MachineSet, slots_of
from kuntur.scheduling.model.storage import Sharing


class Domain(NamedTuple):
    seats: int
    machines: MachineSet


def required_label(job: Job) -> str | None:
    """Return the label of which all the members' machines must have the same value."""
    gang = job.workload.gang
    return gang.topology.required if gang and gang.topology else None


def most_when_empty(caches: MatchCaches, job: Job, among: MachineSet, *, beside_headroom: bool = True) -> int:
    """Return how many members these machines could take together if nothing else ran."""
    return Domains(caches, job, empty_seats(caches, job, among, beside_headroom=beside_headroom)).most_alone()


class Domains:
    def __init__(self, caches: MatchCaches, job: Job, seats: Seats) -> None:
        self.machines: MachineSet = 0
        """The machines that have a seat."""
        self._caches = caches
        self._job = job
        by_count: dict[int, MachineSet] = {}
        for count, machines in seats:
            by_count[count] = by_count.get(count, 0) | machines
            self.machines |= machines
        self._seats = list(by_count.items())

    def seats(self, among: MachineSet) -> int:
        return count_seats(self._seats, among)

    def by_value(self, key: str, among: MachineSet) -> dict[str, Domain]:
        """Return the part of `among` that has each value of a label."""
        return {
            value: Domain(self.seats(found), found)
            for value, machines in self._caches.neighbourhood.domains(key).items()
            if value is not None and (found := machines & among)
        }

    def permitted(self, among: MachineSet) -> list[Domain]:
        """Return the parts of `among`, within one of which all the members must run."""
        key, sharing = required_label(self._job), {each.sharing for each in self._job.exclusive}
        domains = list(self.by_value(key, among).values()) if key else [Domain(self.seats(among), among)]
        if Sharing.ONE_POD in sharing:
            return [Domain(min(1, seats), machines) for seats, machines in domains]
        if Sharing.ONE_NODE in sharing:
            each_alone = (1 << slot for each in domains for slot in slots_of(each.machines))
            return [Domain(self.seats(each), each) for each in each_alone]
        return domains

    def most_alone(self) -> int:
        """Return the most members that could take the seats together, if no other task ran in the pool."""
        most = 0
        for seats, machines in sorted(self.permitted(self.machines), reverse=True):
            if seats > most:
                most = max(most, min([seats, *self._allowed_by_rules(machines)]))
        return most

    def _allowed_by_rules(self, among: MachineSet) -> Iterator[int]:
        """Yield the most members under each term of anti-affinity, and each limit whose charge varies."""
        for key in apart_by(self._job):
            labelled = self.by_value(key, among).values()
            yield len(labelled) + self.seats(among) - sum(seats for seats, _ in labelled)
        for limit, amount in self._job.demand.varying:
            yield self._affordable(limit, amount, among)

    def _affordable(self, limit: Limit, amount: int, among: MachineSet) -> int:
        factors, left, members = self._job.demand.factors, limit.most + limit.withheld, 0
        for term in sorted(factors, key=factors.__getitem__):
            seats, charge = (
                self.seats(among & self._caches.machines.charging_by(term)),
                scaled(amount, factors[term]),
            )
            seats = min(seats, left // charge) if charge else seats
            left, members = left - seats * charge, members + seats
        return members
