"""Machines that are closed, or do not stay open for as long as a task needs."""

from collections.abc import Iterator

from kuntur.api.notations.times import format_duration
from kuntur.scheduling.matchmaking.filter import Filter, Refusal, Remedy
from kuntur.scheduling.matchmaking.match_caches import MatchCaches
from kuntur.scheduling.model.downtime import Downtime
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.machine_set import MachineSet, set_of, without
from kuntur.scheduling.model.reasons import Wait

_OFFLINE = Wait(
    "MachinesOffline", "no machine that matches takes tasks at present; `kuntur why` gives the causes"
)
_FOR_CLOSURE = "PlannedClosure"
_FOR_WINDOW = Wait(
    "WaitingForWindow", "the machines that match are not lent to the pool at present, or not for long enough"
)


class WindowLength(Filter):
    cause = "windows"
    remedy = Remedy.NONE

    def applies(self, caches: MatchCaches) -> bool:
        return bool(caches.machines.lent)

    def follows_starts(self, job: Job) -> bool:
        return False

    def narrow(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> MachineSet:
        return without(among, caches.machines.never_open_for(job.stay)) if job.stay else among

    def describe(self, job: Job, refused: MachineSet, caches: MatchCaches) -> str:
        return f"never lent for long enough ({_describe_stay(job)})"

    def wait(self, job: Job, refused: MachineSet, caches: MatchCaches) -> Wait:
        return Wait(
            "NoWindowLongEnough", f"{_describe_stay(job)}, and no machine that matches is lent for that long"
        )


class Closed(Filter):
    cause = "Closed"
    remedy = Remedy.WAITING

    def follows_starts(self, job: Job) -> bool:
        return False

    def narrow(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> MachineSet:
        return among & caches.machines.open

    def describe(self, job: Job, refused: MachineSet, caches: MatchCaches) -> str:
        example = next(caches.machines.among(refused))
        assert example.availability.closure is not None
        state, reason = example.availability.closure
        return f"{state}, such as {example.name}: {reason}"

    def refusals(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> Iterator[Refusal]:
        """Yield one refusal for each state that a closed machine is in, with the state as the cause."""
        slots: dict[str, list[int]] = {}
        for machine in caches.machines.among(among):
            if closure := machine.availability.closure:
                slots.setdefault(closure.state, []).append(machine.slot)
        for state in sorted(slots):
            refused = set_of(slots[state])
            yield Refusal(state, self.describe(job, refused, caches), self.remedy, refused)

    def wait(self, job: Job, refused: MachineSet, caches: MatchCaches) -> Wait:
        if refused & caches.machines.with_owner:
            return _FOR_WINDOW
        if closed := refused & caches.machines.in_closure:
            until = _first_downtime(closed, caches).describe(begun=True)
            return Wait(_FOR_CLOSURE, f"the machines that match are closed, one of them {until}")
        return _OFFLINE


class ClosesTooSoon(Filter):
    """Refuses a machine whose next closing time, of whatever kind, would cut a task short."""

    cause = "Window"
    remedy = Remedy.WAITING

    def applies(self, caches: MatchCaches) -> bool:
        return bool(caches.machines.closing)

    def follows_starts(self, job: Job) -> bool:
        return False

    def narrow(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> MachineSet:
        return without(among, caches.machines.closing_too_soon_for(job, now))

    def describe(self, job: Job, refused: MachineSet, caches: MatchCaches) -> str:
        return "open, but their window closes before a task would end"

    def refusals(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> Iterator[Refusal]:
        refused = among & caches.machines.closing_too_soon_for(job, now)
        if planned := set_of(
            [each.slot for each in caches.machines.among(refused) if _is_planned(job, each)]
        ):
            yield Refusal("Closure", _describe_closing(job, planned, caches), self.remedy, planned)
        if rest := without(refused, planned):
            yield Refusal(self.cause, self.describe(job, rest, caches), self.remedy, rest)

    def wait(self, job: Job, refused: MachineSet, caches: MatchCaches) -> Wait:
        if not _is_planned(job, next(caches.machines.among(refused))):
            return _FOR_WINDOW
        return Wait(
            _FOR_CLOSURE, f"the open machines that match are {_describe_closing(job, refused, caches)}"
        )


def _is_planned(job: Job, machine: Machine) -> bool:
    """Whether a machine that closes too soon for the job does so for a downtime, and not for its window."""
    downtime = machine.availability.downtime
    return downtime is not None and (not job.stay or downtime.starts == machine.usable_until)


def _first_downtime(machines: MachineSet, caches: MatchCaches) -> Downtime:
    downtime = next(caches.machines.among(machines)).availability.downtime
    assert downtime is not None
    return downtime


def _describe_closing(job: Job, refused: MachineSet, caches: MatchCaches) -> str:
    when = f"one of them {_first_downtime(refused, caches).describe()}"
    if job.workload.max_runtime if job.is_protected else job.expected_runtime or job.learned_runtime:
        return f"due to close before a task would end, {when}"
    needed = "a maxRuntime" if job.is_protected else "spec.expectedRuntime"
    return f"due to close within a day, {when}; a task that starts sooner needs {needed}"


def _describe_stay(job: Job) -> str:
    if job.stay == job.expected_runtime:
        return f"a task is expected to take {format_duration(job.stay)}"
    if job.is_protected:
        return f"a task may run for {format_duration(job.stay)}"
    return f"a closing window evicted a task after {format_duration(job.learned_runtime)}"
