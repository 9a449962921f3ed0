"""Tells a machine that breaks tasks from a job that has bad inputs, and quarantines such a machine.

A batch is the tasks of one job, or of all of a namespace's small jobs. A machine on which a batch keeps
failing first becomes suspect, and takes one of the batch's tasks at a time. Such a task is a probe. The
machine is quarantined only if probes fail too, while tasks that started in between run well elsewhere.
"""

from __future__ import annotations

import math
from collections import deque

from kuntur.api.notations.times import LONGEST_SECONDS
from kuntur.api.policy import QuarantineTerms
from kuntur.backoff import backoff
from kuntur.scheduling.matchmaking.match_caches import MatchCaches
from kuntur.scheduling.model.allocation import Attempt
from kuntur.scheduling.model.changes import Changes
from kuntur.scheduling.model.deadlines import Deadlines
from kuntur.scheduling.model.job import NO_SUSPICION, Job
from kuntur.scheduling.model.machine import Ban, Machine
from kuntur.scheduling.model.machine_set import with_slot, without
from kuntur.scheduling.pool.allocations import Allocations
from kuntur.scheduling.pool.streaks import Batch, Failed, Member, Streak

_SMALL_JOB = 10
"""A job with fewer tasks than this gives too little evidence, so it shares its namespace's batch."""
_SUSPECT_AFTER = 3
_CHANCE_TO_SUSPECT = 1e-2
_CHANCE_TO_QUARANTINE = 1e-5
_FIRST_PAUSE = 10.0
_LONGEST_PAUSE = 4 * 3600.0
_PROBE_SECONDS = 60.0
"""After a task has run this long, a suspect machine may take more: it cannot fail a whole queue quickly."""
_FAILURES_KEPT = 1024
_FORGET_SECONDS = 86_400.0
_MOST_DOUBLINGS = 10


class Quarantine:
    """Follows each batch's failures, and decides which machines are suspect or quarantined."""

    def __init__(
        self, terms: QuarantineTerms, caches: MatchCaches, allocations: Allocations, changes: Changes
    ) -> None:
        self.reviews: Deadlines[Streak] = Deadlines()
        self._terms = terms
        self._caches = caches
        self._machines = caches.machines
        self._allocations = allocations
        self._changes = changes
        self._members: dict[Job, Member] = {}
        self._of_small_jobs: dict[str, Batch] = {}
        self._batch_of: dict[Attempt, Batch] = {}
        self._streaks_on: dict[Machine, dict[Streak, None]] = {}

    def set_terms(self, terms: QuarantineTerms) -> None:
        self._terms = terms

    def streaks_on(self, machine: Machine) -> list[Streak]:
        return list(self._streaks_on.get(machine, ()))

    def enrol(self, job: Job) -> None:
        """Put the job in its batch, once its size is known."""
        if job in self._members or not job.tasks.selected:
            return
        namespace, small = job.owner.namespace, len(job.tasks.selected) < _SMALL_JOB
        batch = (self._of_small_jobs.get(namespace) if small else None) or Batch(namespace)
        if small:
            self._of_small_jobs[namespace] = batch
        batch.jobs += 1
        self._members[job], job.suspicion = Member(job, batch), batch.suspicion

    def withdraw(self, job: Job, now: float) -> None:
        if (member := self._members.pop(job, None)) is None:
            return
        batch, job.suspicion = member.batch, NO_SUSPICION
        batch.jobs -= 1
        for streak in [] if batch.jobs else list(batch.streaks.values()):
            if self._of_small_jobs.get(batch.namespace) is batch:
                # Someone who mends a script and submits it again should not wait out a pause.
                streak.failed_probes, streak.resume_at = 0, 0.0
                self.reviews.set(streak, now)
            else:
                self._forget(streak)
        self._drop_if_spent(batch)

    def lift(self, name: str) -> None:
        """End the machine's quarantines, and forget the failures that were recorded on it."""
        self._machines.set_bans(name, {})
        for streak in self.streaks_on(self._machines.named(name)):
            self._forget(streak)

    def probing(self, job: Job, machine: Machine, now: float) -> Streak | None:
        """Return the streak that a task of the job would probe if it started on the machine now, or None."""
        if not ((job.suspicion.suspect or machine.bans) and self._terms.failures and job in self._members):
            return None
        batch = self._members[job].batch
        if batch.namespace in machine.bans and machine not in batch.streaks:
            batch.suspicion.suspect |= 1 << machine.slot
            self._streak_of(job, batch, machine, now)
        streak = batch.streaks.get(machine)
        is_due = streak and streak.probe is None and batch.suspicion.suspect >> machine.slot & 1
        return streak if is_due and self._has_other_hope(batch) else None

    def probe_started(self, streak: Streak, probe: Attempt, now: float) -> None:
        assert probe.job is not None
        members = {self._members[probe.job], *(each.member for each in streak.row)}
        sound = {each for each in members if self._runs_well_elsewhere(each, streak, now)}
        streak.probe, probe.is_probe = probe, True
        streak.confirmed = sum(each.member in sound for each in streak.row) + bool(sound)
        self._pace(streak, now, hopeful=True)

    def booked(self, attempt: Attempt) -> None:
        if attempt.job and (member := self._members.get(attempt.job)):
            self._batch_of[attempt], member.batch.live[attempt] = member.batch, None

    def began(self, attempt: Attempt, now: float) -> None:
        if attempt.machine in self._streaks_on:
            self._look_again(self._batch_of.get(attempt), attempt, now)

    def released(self, attempt: Attempt, now: float) -> None:
        if batch := self._batch_of.pop(attempt, None):
            del batch.live[attempt]
            if batch.streaks:
                self._look_again(batch, attempt, now)

    def _look_again(self, batch: Batch | None, attempt: Attempt, now: float) -> None:
        if batch and (streak := batch.streaks.get(attempt.machine)):
            self.reviews.set(streak, now)

    def succeeded(self, job: Job, attempt: Attempt, now: float) -> None:
        if (member := self._members.get(job)) is None:
            return
        machine, batch = attempt.machine, member.batch
        batch.succeeded += 1
        if not attempt.is_probe:
            member.last_success = max(member.last_success, attempt.serial)
        if machine.bans and (ban := machine.bans.get(batch.namespace)) and ban.until <= now:
            self._machines.ban(machine, batch.namespace, None)
        if streak := batch.streaks.get(machine):
            while streak.failures and streak.failures[0].serial < attempt.serial:
                streak.failures.popleft()

    def failed(self, job: Job, attempt: Attempt, now: float) -> bool:
        """Record a failure.

        Return whether the machine is to blame, in which case the failure uses no retry.
        """
        machine, member = attempt.machine, self._members.get(job)
        if member is None or not self._terms.failures or machine.node is None:
            return False
        batch = member.batch
        if any(
            ban.until > now and (ban.for_all or name == batch.namespace) for name, ban in machine.bans.items()
        ):
            return True
        streak = self._streak_of(job, batch, machine, now)
        if attempt is streak.probe or (
            attempt.launch and streak.probe and streak.probe.launch is attempt.launch
        ):
            if self._is_proven(streak, attempt, now):
                self._set_aside(streak, now)
                return True
            pause = backoff(streak.failed_probes, first=_FIRST_PAUSE, longest=_LONGEST_PAUSE, factor=4)
            streak.failed_probes, streak.resume_at = streak.failed_probes + 1, now + pause
        batch.failed += 1
        streak.add(Failed(attempt.serial, now - attempt.started, member, attempt.index))
        streak.failed_at = now
        self.reviews.set(streak, now)
        return False

    def review(self, now: float) -> None:
        """A step of each cycle: decide which machines are suspect, and which of those may take a probe."""
        if not (due := list(self.reviews.pop_due(now))):
            return
        for streak in due:  # all are measured first, or one broken machine would excuse another
            streak.measure(now)
            self._count_as_long(streak, len(streak.row) if len(streak.row) >= self._suspect_after else 0)
        for streak in due:
            batch, slot = streak.batch, streak.machine.slot
            batch.suspicion.failing = with_slot(batch.suspicion.failing, slot, bool(streak.row))
            batch.suspicion.suspect = with_slot(batch.suspicion.suspect, slot, self._is_suspect(streak, now))
        hopes = {batch: self._has_other_hope(batch) for batch in dict.fromkeys(each.batch for each in due)}
        for streak in due:
            if self._is_over(streak, now):
                self._forget(streak)
            else:
                self._pace(streak, now, hopeful=hopes[streak.batch])
        for batch, hopeful in hopes.items():
            if not hopeful:
                self._set_paused(batch, 0)

    @property
    def _suspect_after(self) -> int:
        return max(1, min(_SUSPECT_AFTER, self._terms.failures - 1))

    def _streak_of(self, job: Job, batch: Batch, machine: Machine, now: float) -> Streak:
        batch.could_use = (
            match.machines if (match := self._caches.matches.get(job)) else self._machines.members
        )
        batch.requests = job.demand.requests
        if machine not in batch.streaks:
            kept = max(_FAILURES_KEPT, self._terms.failures)
            streak = batch.streaks[machine] = Streak(
                batch, self._allocations.open(machine), deque(maxlen=kept), now
            )
            self._streaks_on.setdefault(machine, {})[streak] = None
            self._machines.pin(machine)
            self.reviews.set(streak, now + _FORGET_SECONDS)
        return batch.streaks[machine]

    def _is_suspect(self, streak: Streak, now: float) -> bool:
        batch = streak.batch
        if not self._terms.failures:
            return False
        if batch.namespace in streak.machine.bans:
            # The machine was quarantined before, and no task has succeeded on it since.
            return bool(streak.row) or _settles_at(streak.undecided(after=0)) > now
        return len(streak.row) >= max(self._suspect_after, batch.unlikely_streak(_CHANCE_TO_SUSPECT))

    def _is_over(self, streak: Streak, now: float) -> bool:
        machine = streak.machine
        on_probation = streak.batch.namespace in machine.bans
        cleared = not (streak.failures or on_probation)
        return cleared or machine.node is None or now >= streak.failed_at + _FORGET_SECONDS

    def _has_other_hope(self, batch: Batch) -> bool:
        """Whether the batch has enough machines that are not suspect.

        This is False for a batch that fails nearly everywhere. Slowing such a batch would only delay its end.
        """
        machines = self._machines
        others = without(
            batch.could_use & machines.open,
            batch.suspicion.suspect | machines.shunned_by.under(batch.namespace),
        )
        return bool(others) and (
            others.bit_count() >= batch.suspicion.suspect.bit_count()
            or any(others >> each.machine.slot & 1 for each in batch.live)
            or machines.room.tightest(others, batch.requests) is not None
        )

    def _pace(self, streak: Streak, now: float, *, hopeful: bool) -> None:
        """Pause the machine for the batch or let it resume, and plan the next review."""
        batch, machine = streak.batch, streak.machine
        undecided, paused_until = streak.undecided(after=streak.began), 0.0
        if streak.probe and not (streak.probe in batch.live and streak.probe.machine is machine):
            streak.probe = None
        if not batch.suspicion.suspect >> machine.slot & 1:
            streak.probe, streak.failed_probes, streak.resume_at = None, 0, 0.0
        elif hopeful:
            paused_until = _settles_at(undecided) if undecided else streak.resume_at
        self._set_paused(batch, with_slot(batch.suspicion.paused, machine.slot, paused_until > now))
        times = paused_until, streak.shortens_at, streak.failed_at + _FORGET_SECONDS
        self.reviews.set(streak, min((each for each in times if each > now), default=now))

    def _set_paused(self, batch: Batch, paused: int) -> None:
        if paused != batch.suspicion.paused:
            self._machines.room.offer(without(batch.suspicion.paused, paused))
            batch.suspicion.paused = paused
            self._changes.version += 1

    def _count_as_long(self, streak: Streak, failures: int) -> None:
        streak.batch.failed_in_long_streaks += failures - streak.counted_as_long
        streak.counted_as_long = failures

    def _is_proven(self, streak: Streak, probe: Attempt, now: float) -> bool:
        batch = streak.batch
        least = 1 if batch.namespace in streak.machine.bans else self._terms.failures
        unbroken = all(each.serial > probe.serial for each in streak.undecided(after=streak.began))
        return unbroken and streak.confirmed >= max(least, batch.unlikely_streak(_CHANCE_TO_QUARANTINE))

    def _set_aside(self, streak: Streak, now: float) -> None:
        machine, namespace = streak.machine, streak.batch.namespace
        earlier = machine.bans.get(namespace)
        times = earlier.times + 1 if earlier else 1
        seconded = any(ban.until > now for name, ban in machine.bans.items() if name != namespace)
        alone = all(
            job.owner.namespace == namespace or not (job.standing.allocated or job.wants_room)
            for job in self._members
        )
        lasts = backoff(min(times - 1, _MOST_DOUBLINGS), first=self._terms.duration, longest=LONGEST_SECONDS)
        ban = Ban(now + lasts, times, seconded or alone)
        self._machines.ban(machine, namespace, ban)
        for each in self.streaks_on(machine):
            if ban.for_all or each.batch.namespace == namespace:
                self._give_back_retries(each, now)
                self._forget(each)

    def _give_back_retries(self, streak: Streak, now: float) -> None:
        streak.measure(now)
        streak.batch.failed -= len(streak.row)
        for failed in streak.row:
            if (job := failed.member.job) in self._members:
                job.tasks.forgive(failed.task)
                self._changes.touch(job)

    def _forget(self, streak: Streak) -> None:
        batch, machine = streak.batch, streak.machine
        del batch.streaks[machine], self._streaks_on[machine][streak]
        if not self._streaks_on[machine]:
            del self._streaks_on[machine]
        self.reviews.cancel(streak)
        self._count_as_long(streak, 0)
        batch.suspicion.failing = with_slot(batch.suspicion.failing, machine.slot, False)
        batch.suspicion.suspect = with_slot(batch.suspicion.suspect, machine.slot, False)
        self._set_paused(batch, with_slot(batch.suspicion.paused, machine.slot, False))
        self._drop_if_spent(batch)
        self._machines.unpin(machine)

    def _drop_if_spent(self, batch: Batch) -> None:
        if not (batch.jobs or batch.streaks) and self._of_small_jobs.get(batch.namespace) is batch:
            del self._of_small_jobs[batch.namespace]

    def _runs_well_elsewhere(self, member: Member, streak: Streak, now: float) -> bool:
        """Whether a task of the job that started within the streak has succeeded, or outlived its failures.

        Probes do not count: they are taken out of order, so their inputs are not like those that failed.
        """
        if member.last_success > streak.began:
            return True
        longest = max(streak.row, key=lambda each: each.lasted, default=Failed(0, _PROBE_SECONDS, member, 0))
        for attempt in reversed(self._allocations.of(member.job).values()):
            if attempt.serial < streak.began:
                break
            is_comparable = attempt.machine is not streak.machine and not attempt.is_probe
            if is_comparable and longest.outlived_at(attempt.running_since or math.inf) <= now:
                return True
        return False


def _settles_at(attempts: list[Attempt]) -> float:
    """When the first of these attempts will have run long enough for the machine to take more."""
    began = (each.running_since for each in attempts if each.running_since is not None)
    return min(began, default=math.inf) + _PROBE_SECONDS
