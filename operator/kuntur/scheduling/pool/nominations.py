"""Records the room that is set aside for waiting tasks: reservations, and room that evictions will free."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence

from kuntur.scheduling.fairshare.submitters import Submitters
from kuntur.scheduling.machines.registry import Machines
from kuntur.scheduling.matchmaking.kept_room import KeptRoom
from kuntur.scheduling.model.allocation import Attempt, GangNomination, Nomination, StopReason
from kuntur.scheduling.model.changes import Changes
from kuntur.scheduling.model.deadlines import Deadlines
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.occupancy import Occupancy
from kuntur.scheduling.model.resources import Resources
from kuntur.scheduling.pool.allocations import Allocations
from kuntur.scheduling.pool.decisions import Decisions
from kuntur.scheduling.pool.evictions import Evictions
from kuntur.scheduling.pool.forecasts import Forecasts
from kuntur.scheduling.pool.gang_line import GangLine
from kuntur.scheduling.pool.limit_reservations import LimitReservations
from kuntur.scheduling.pool.notices import Notices
from kuntur.scheduling.pool.reservation_times import ReservationTimes


class Nominations:
    """Makes and drops nominations, and tells `evictions` and `times` which machines have changed."""

    def __init__(
        self,
        machines: Machines,
        submitters: Submitters,
        allocations: Allocations,
        forecasts: Forecasts,
        kept_room: KeptRoom,
        changes: Changes,
        decisions: Decisions,
    ) -> None:
        self.signals: Deadlines[Machine] = Deadlines()
        """When the victims on each machine are next due to be signalled."""
        self.limits = LimitReservations(allocations.limits, changes)
        self.notices = Notices(submitters, changes, decisions)
        self.evictions = Evictions(allocations, self.notices, changes)
        self.by_size: dict[Resources, dict[Nomination, None]] = {}
        self.held_up: dict[Nomination, None] = {}
        """The nominations that wait for tasks which have borrowed from their limits."""
        self.gangs: dict[GangNomination, None] = {}
        """The nominations of whole gangs, oldest first. Their members are not in `by_size`."""
        self.gang_line = GangLine()
        self.times = ReservationTimes(forecasts, self.held_up, changes)
        self.gaps = self.times.gaps
        self.interrupted: list[tuple[Job, StopReason, list[Attempt]]] = []
        """The gangs for which an earlier operator had begun to evict, each with the victims that are left."""
        self._machines = machines
        self._allocations = allocations
        self._kept_room = kept_room
        self._changes = changes
        self._decisions = decisions
        self._of: dict[Job, list[Nomination]] = {}
        self._serial = itertools.count(1)

    def all(self) -> list[Nomination]:
        nominated = self._machines.among(self._machines.nominated)
        return [each for machine in nominated for each in self._allocations.on(machine).nominations]

    def reservations(self) -> list[Nomination]:
        """Return one reservation for each reserved machine, although a gang may have several there."""
        reserved = self._machines.among(self._machines.reserved)
        return [self._allocations.on(machine).nominations[0] for machine in reserved]

    def reserved_gangs(self) -> list[GangNomination]:
        return [each for each in self.gangs if each.reason is None]

    def of(self, job: Job) -> Sequence[Nomination]:
        return self._of.get(job, ())

    def make(
        self,
        job: Job,
        machine: Machine,
        rank: float,
        now: float,
        reason: StopReason | None = None,
        victims: Iterable[Attempt] = (),
    ) -> Nomination:
        """Set room on the machine aside for the job's next task.

        Without a `reason`, this is a reservation.
        """
        nomination = self._enter(job, machine, rank, now, reason, victims)
        self.by_size.setdefault(nomination.requests, {})[nomination] = None
        if reason and nomination.freed == nomination.requests:  # an even swap changes nothing for the others
            occupancy = self._allocations.open(machine)
            self._set_times(occupancy, nomination, now)
            self._keep_back(occupancy, machine.kept)
        else:
            self.update(machine, now)
        return nomination

    def make_gang(
        self,
        job: Job,
        places: Iterable[tuple[Machine, float, Iterable[Attempt]]],
        now: float,
        reason: StopReason | None = None,
    ) -> GangNomination:
        """Set room aside for the job's next gang. Each member has a machine, its rank and victims."""
        gang = GangNomination(job, reason, now)
        self.gangs[gang] = None
        self.gang_line.leave(job)
        for member, (machine, rank, victims) in zip(job.member_jobs, places, strict=False):
            gang.members.append(self._enter_member(gang, member, machine, rank, now, victims))
        self.update_all(gang.machines, now)
        return gang

    def move_gang(self, gang: GangNomination, places: Sequence[tuple[Machine, float]], now: float) -> None:
        """Give a gang's reservation other machines. The members whose machine stays are left alone."""
        seats = list(zip(gang.job.member_jobs, places, strict=True))
        wanted = Counter[tuple[Job | None, Machine]]((job, machine) for job, (machine, _) in seats)
        by_set: dict[Job | None, list[Nomination]] = {job: [] for job in gang.job.sets}
        changed: dict[Machine, None] = {}
        for member in gang.members:
            if wanted[member.job, member.machine]:
                wanted[member.job, member.machine] -= 1
                by_set[member.job].append(member)
            else:
                self.remove(member, now)
                changed[member.machine] = None
        for job, (machine, rank) in seats:
            if wanted[job, machine]:
                wanted[job, machine] -= 1
                by_set[job].append(self._enter_member(gang, job, machine, rank, now, ()))
                changed[machine] = None
        gang.members = [member for members in by_set.values() for member in members]
        self.update_all(changed, now)

    def note_move(self, gang: GangNomination, now: float) -> None:
        gang.made_at, gang.moves = now, gang.moves + 1

    def _enter_member(
        self,
        gang: GangNomination,
        job: Job,
        machine: Machine,
        rank: float,
        now: float,
        victims: Iterable[Attempt],
    ) -> Nomination:
        member = self._enter(job, machine, rank, now, gang.reason, victims)
        member.gang = gang
        return member

    def _enter(
        self,
        job: Job,
        machine: Machine,
        rank: float,
        now: float,
        reason: StopReason | None,
        victims: Iterable[Attempt],
    ) -> Nomination:
        demand, occupancy = job.demand, self._allocations.open(machine)
        nomination = Nomination(
            job,
            job.workload.owner,
            machine,
            demand.requests,
            demand.licences,
            next(self._serial),
            rank,
            reason,
            now,
            footprint=demand.footprint,
            access=self._kept_room.access(job, machine),
        )
        occupancy.nominations.append(nomination)
        if job in self.limits.by_job:
            self.limits.drop(job)
        if neighbours := demand.neighbours:
            nomination.neighbours = neighbours
            self._allocations.neighbourhood.enter(neighbours, machine, started=False)
        self._machines.set_nominated(machine, nominated=True)
        self._of.setdefault(job, []).append(nomination)
        job.standing.nominated += 1
        for victim in victims:
            self.evictions.add_victim(victim, nomination)
        self._allocations.charge(nomination, now)
        self._allocations.note_served(nomination, now)
        if reason is None:
            self._decisions.reservations.append(nomination)
        return nomination

    def move(self, reservation: Nomination, machine: Machine, rank: float, now: float) -> None:
        assert reservation.job is not None
        self.drop(reservation, now)
        self.make(reservation.job, machine, rank, now).moves = reservation.moves + 1

    def restore(self, job: Job, machines: Sequence[Machine], made_at: float, moves: int, now: float) -> None:
        """Make the reservation of a task or gang again after a restart. The next check of it sets its rank.

        A gang that lacks some of its machines keeps its turn, and the next cycle finds it others.
        """
        reservation: Nomination | GangNomination
        if len(machines) == job.demand.members == 1:
            reservation = self.make(job, machines[0], 0, now)
        elif len(machines) == job.demand.members:
            reservation = self.make_gang(job, [(each, 0, ()) for each in machines], now)
        else:
            if job.demand.members > 1:
                self.gang_line.join(job)
            return
        reservation.made_at, reservation.moves = made_at, moves

    def restore_eviction(
        self, job: Job, machine: Machine, reason: StopReason, victims: list[Attempt], now: float
    ) -> None:
        """Nominate a task again after a restart. A gang is left to the next cycle, which has to plan it."""
        if job.demand.members == 1:
            self.make(job, machine, 0, now, reason, victims)
        else:
            self.interrupted.append((job, reason, victims))

    def take_interrupted(self) -> list[tuple[Job, StopReason, list[Attempt]]]:
        interrupted, self.interrupted = self.interrupted, []
        return interrupted

    def drop(self, nomination: Nomination, now: float) -> None:
        """Cancel a nomination. Its victims pass to another nomination that needs them, or stop retiring.

        A member takes the nominations of its whole gang with it, so dropping the next member does nothing.
        A gang that loses its reservation keeps its turn, and so the room that it has gathered.
        """
        if (gang := nomination.gang) is None:
            self.remove(nomination, now)
            self.update(nomination.machine, now)
        elif gang in self.gangs:
            self.remove_gang(gang, now)
            self.update_all(gang.machines, now)
            if gang.reason is None:
                self.gang_line.join(gang.job)

    def drop_all(self, job: Job, now: float) -> None:
        for nomination in list(self.of(job)):
            self.drop(nomination, now)

    def remove_gang(self, gang: GangNomination, now: float) -> None:
        """Like `remove` for all the members. The caller must then call `update_all`."""
        del self.gangs[gang]
        self.evictions.forget(gang)
        for member in gang.members:
            self.remove(member, now)

    def remove(self, nomination: Nomination, now: float) -> None:
        """Remove a nomination without updating its machine, so that its task can start in the room first.

        The caller must then call `update`.
        """
        job, others = nomination.job, self._allocations.open(nomination.machine).nominations
        assert job is not None
        others.remove(nomination)
        if nomination.gang is None:
            del self.by_size[nomination.requests][nomination]
            if not self.by_size[nomination.requests]:
                del self.by_size[nomination.requests]
        if nomination.reason is None:
            self.times.forget(nomination)
        self.held_up.pop(nomination, None)
        if nomination.neighbours:
            self._allocations.neighbourhood.leave(nomination.neighbours, nomination.machine, started=False)
        self._machines.set_nominated(nomination.machine, nominated=bool(others))
        self._of[job].remove(nomination)
        job.standing.nominated -= 1
        if not job.standing.nominated:
            del self._of[job]
        self._allocations.discharge(nomination, now)
        self._changes.touch(job, fresh=True)
        for victim in list(nomination.victims):
            self.evictions.reprieve(victim)
            if others:
                self.evictions.add_victim(victim, others[-1])

    def update(self, machine: Machine, now: float) -> None:
        """Reprieve the machine's unneeded victims, and recompute the room set aside and the start times."""
        occupancy = self._allocations.on(machine)
        for nomination in occupancy.nominations:
            assert nomination.job is not None
            nomination.access = self._kept_room.access(nomination.job, machine)
        self.evictions.spare_unneeded(occupancy)
        if self.gangs and (first := occupancy.reservation) and (gang := first.gang):
            self.times.note_machine(gang, machine, occupancy.nominations, now)
        else:
            for nomination in occupancy.nominations:
                self._set_times(occupancy, nomination, now)
        self._keep_back(occupancy, occupancy.set_aside)

    def update_all(self, machines: Iterable[Machine], now: float) -> None:
        for machine in machines:
            self.update(machine, now)
        self.time_gangs(now)

    def time_gangs(self, now: float) -> None:
        """Work out when the gangs will start whose machines have been updated."""
        self.evictions.time_gangs()
        self.times.time_gangs(now)

    def set_rank(self, nomination: Nomination, rank: float) -> None:
        nomination.rank = rank

    def note_signalled(self, nominations: Sequence[Nomination], now: float) -> None:
        """Record that these nominations' victims were told to stop, and put them first on their machines."""
        for nomination in nominations:
            nomination.signal_at, nomination.signalled = now, True
        for machine in dict.fromkeys([each.machine for each in nominations]):
            if len(queue := self._allocations.open(machine).nominations) > 1:
                queue.sort(key=lambda each: not each.signalled)
            self.update(machine, now)
        self.time_gangs(now)

    def _keep_back(self, occupancy: Occupancy, kept: Resources) -> None:
        self._machines.keep_back(occupancy.machine, kept, reserved=occupancy.reservation is not None)
        self._changes.machines[occupancy.machine] = None

    def _set_times(self, occupancy: Occupancy, nomination: Nomination, now: float) -> None:
        job, known = nomination.job, nomination.ready_at
        assert job is not None
        if nomination.reason is None:
            self.times.time_task(nomination, now)
        else:
            self.evictions.time(nomination, occupancy)
        if nomination.reason and nomination.charges and self._allocations.limits.blocking(nomination):
            self.held_up[nomination] = None
        if nomination.ready_at != known:
            self._changes.touch(job)

    def expected_start(self, job: Job) -> float:
        """When the job's next task should start, if it has a nomination or has reserved its limits."""
        if reservation := self.limits.by_job.get(job):
            return reservation.ready_at
        first = self.first_of(job)
        return first.ready_at if first else math.inf

    def first_of(self, job: Job) -> Nomination | GangNomination | None:
        """Return the nomination of the job's task or gang that is expected to start first."""
        whole = dict.fromkeys(each.gang or each for each in self.of(job))
        return min(whole, key=lambda each: each.ready_at, default=None)
