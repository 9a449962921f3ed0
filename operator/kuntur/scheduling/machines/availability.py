"""Whether a machine takes tasks at a given time, and when that can next change."""

import math

from kuntur.api.machine import MachineSpec
from kuntur.api.notations.times import format_time
from kuntur.scheduling.model.downtime import Downtime, downtime_at, stay_before_downtime
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Ban, Closure, Machine
from kuntur.scheduling.model.windows import ALWAYS, NEVER, Stretch, stretch_at

_WINDOWS_AHEAD = 15 * 86_400


def closure(machine: Machine, stretch: Stretch, downtime: Downtime | None, now: float) -> Closure | None:
    """Return the first cause that keeps all tasks from starting on the machine, or None if it is open."""
    node, profile = machine.node, machine.profile
    terms = profile.terms
    if profile.problem:
        return Closure("Invalid", profile.problem)
    if node is None:
        return Closure("Offline", "there is no node of this name")
    if not profile.in_pool:
        return Closure("Offline", "the Policy's nodeSelector leaves the node out")
    if node.removal:
        return Closure("Offline", "the node is being removed or shut down")
    if node.unready_since is not None:
        return Closure("Offline", "the node is not ready")
    if node.cordoned:
        return Closure("Offline", "the node is cordoned")
    if terms.drain:
        deadline = f"; tasks are evicted at {format_time(downtime.starts)}" if downtime else ""
        return Closure("Draining", f"no new task starts{deadline}")
    if downtime and now >= downtime.starts:
        return Closure("Draining", f"closed {downtime.describe(begun=True)}")
    if downtime and downtime.ends == math.inf and downtime.starts <= stretch.opens:
        return Closure("Draining", f"no window opens before it is closed {downtime.describe()}")
    if machine.bans and (bans := bans_in_force(machine, now)):
        ends = [ban.until for ban in bans.values() if ban.for_all]
        if ends:
            cause = f"tasks of {', '.join(sorted(bans))} kept failing here and succeeded elsewhere"
            return Closure("Quarantined", f"{cause}; set aside until {format_time(max(ends))}")
    if stretch is NEVER:
        return Closure("Owner", "the dates of all its windows have passed")
    if stretch is not ALWAYS and outside_window(machine, stretch, now):
        return Closure("Owner", "outside its windows" if now < stretch.opens else "its window is closing")
    if terms.owner_idle and (present := owner_present(machine, now)):
        return Closure("Owner", present)
    return None


def bans_in_force(machine: Machine, now: float) -> dict[str, Ban]:
    return {name: ban for name, ban in machine.bans.items() if ban.until > now}


def outside_window(machine: Machine, stretch: Stretch, now: float) -> bool:
    return not stretch.opens <= now < stretch.closes - machine.profile.terms.vacate_time


def owner_present(machine: Machine, now: float) -> str | None:
    """Return why the machine's owner is assumed to be present, or None if the owner does not block it."""
    report = machine.report
    if not machine.profile.terms.owner_idle:
        return None
    if report is None or now >= report.expires:
        return "its agent is silent, so the owner is assumed to be present"
    if now < report.active_at + machine.profile.terms.owner_idle:
        return "the owner has not been idle for ownerIdle"
    return None


def in_downtime(machine: Machine, now: float) -> bool:
    downtime = machine.availability.downtime
    return downtime is not None and now >= downtime.starts


def stays_open_for(machine: Machine, job: Job, at: float) -> bool:
    """Whether the machine's next closing time lets a task start at the time `at`, or that time is unknown."""
    hours = machine.availability
    return at == math.inf or _lasts(machine.profile.terms, hours.stretch, hours.downtime, job, at)


def is_closing_for_good(machine: Machine, job: Job, now: float) -> bool:
    """Whether the machine takes no further task of the job unless someone changes its terms."""
    terms, hours = machine.profile.terms, machine.availability
    if terms.drain or hours.stretch is NEVER:
        return True
    last = hours.downtime
    if last is None or last.ends < math.inf:
        return False
    return now >= last.starts or max(now, hours.stretch.opens) + stay_before_downtime(job) > last.starts


def next_opening(terms: MachineSpec, job: Job, now: float) -> float | None:
    """Return when a machine next opens for long enough to take a task, looking about two weeks ahead."""
    at = now
    while at < now + _WINDOWS_AHEAD:
        stretch = stretch_at(terms, at)
        at = max(at, stretch.opens)
        downtime = downtime_at(terms, at)
        if now < at and _lasts(terms, stretch, downtime, job, at):
            return at
        at = downtime.ends if downtime and downtime.starts < stretch.closes else stretch.closes
    return None


def _lasts(terms: MachineSpec, stretch: Stretch, downtime: Downtime | None, job: Job, at: float) -> bool:
    left = stretch.closes - terms.vacate_time - at
    if downtime and (at >= downtime.starts or at + stay_before_downtime(job) > downtime.starts):
        return False
    return left > 0 and left >= job.stay


def next_change(machine: Machine, now: float) -> float:
    stretch, terms, report = machine.availability.stretch, machine.profile.terms, machine.report
    downtime = machine.availability.downtime
    times = [downtime.starts, downtime.ends] if downtime else []
    if stretch is not ALWAYS:
        times += [stretch.opens, machine.usable_until, stretch.closes]
    if machine.bans:
        times += [ban.until for ban in machine.bans.values()]
    if report:
        times += [report.expires, report.active_at + terms.owner_idle]
    earliest = math.inf
    for time in times:
        if now < time < earliest:
            earliest = time
    return earliest
