"""The negotiation cycle. Its cost depends on what has changed since the last cycle."""

import math

from kuntur.scheduling.cycle.allocate import hand_out, reuse_room, serve_favourites, share_room
from kuntur.scheduling.cycle.backfill import backfill
from kuntur.scheduling.cycle.complete_gangs import complete_gangs
from kuntur.scheduling.cycle.enforce_terms import enforce_terms
from kuntur.scheduling.cycle.fair_order import line_up
from kuntur.scheduling.cycle.hold_gangs import hold_gangs
from kuntur.scheduling.cycle.lend import lend_kept_room
from kuntur.scheduling.cycle.move_reservations import move_reservations
from kuntur.scheduling.cycle.preempt import search_for_victims
from kuntur.scheduling.cycle.rebook_gangs import resume_evictions
from kuntur.scheduling.cycle.reserve_gangs import gather_for_gangs
from kuntur.scheduling.cycle.retries import plan_retries
from kuntur.scheduling.cycle.serve_classes import serve_classes
from kuntur.scheduling.cycle.serve_nominations import (
    check_nominations,
    signal_victims,
    start_elsewhere,
    start_in_freed_room,
)
from kuntur.scheduling.cycle.wait_reasons import explain_waits, next_explanation
from kuntur.scheduling.machines.ads import next_minute
from kuntur.scheduling.pool.decisions import Decisions
from kuntur.scheduling.pool.pool import Pool


def negotiate(pool: Pool, now: float) -> Decisions:
    """Run one cycle, and return its decisions for the caller to carry out."""
    # Bring the pool up to date.
    enforce_terms(pool, now)
    pool.catch_up(now)
    pool.headroom.review(now)
    complete_gangs(pool, now)
    hold_gangs(pool, now)
    plan_retries(pool, now)
    resume_evictions(pool, now)
    nominated = check_nominations(pool, now)
    lend_kept_room(pool, now)

    # Start nominated tasks. Only a reservation gives way to a job that the machine ranks higher.
    start_in_freed_room(pool, nominated, now, reserved=False)
    serve_favourites(pool, now)
    start_in_freed_room(pool, nominated, now, reserved=True)
    _start_nominated_elsewhere(pool, now)

    # Hand out the rest of the free room, and then make room for the tasks that still wait.
    for step in (
        serve_classes,
        _gather,
        _hand_out_free_room,
        move_reservations,
        backfill,
        search_for_victims,
    ):
        step(pool, now)
        line_up(pool, now)
    signal_victims(pool, nominated, now)
    pool.headroom.review(now)
    line_up(pool, now)
    lend_kept_room(pool, now)

    explain_waits(pool, now)
    return pool.take_decisions(next_cycle(pool, now))


def _start_nominated_elsewhere(pool: Pool, now: float) -> None:
    while start_elsewhere(pool, now):
        serve_favourites(pool, now)


def _gather(pool: Pool, now: float) -> None:
    if gather_for_gangs(pool, now):
        _serve_first_claims(pool, now)


def _hand_out_free_room(pool: Pool, now: float) -> None:
    """Reuse and share the free room. Room that a start releases is offered from the top of the order."""
    releases = pool.changes.releases
    reuse_room(pool, now)
    if releases != pool.changes.releases:
        _serve_first_claims(pool, now)
    line_up(pool, now)
    hand_out(pool, now, share_room, after_release=_serve_first_claims)


def _serve_first_claims(pool: Pool, now: float) -> None:
    """Offer released room to the tasks that go before fair share."""
    serve_favourites(pool, now)
    _start_nominated_elsewhere(pool, now)
    serve_classes(pool, now)
    line_up(pool, now)


def next_cycle(pool: Pool, now: float) -> float:
    """Return the time at which the next cycle is due if no event comes first."""
    changes, passes = pool.changes, pool.passes
    if changes.call_for_a_cycle or (passes.retrying and passes.retries_planned != changes.version):
        return now
    if pool.machines.room.offered or pool.nominations.gang_line.has_newcomers:
        return now
    return min(
        pool.allocations.overruns.earliest(),
        pool.jobs.wake_ups.earliest(),
        pool.machines.reviews.earliest(),
        pool.node_groups.next_change(),
        pool.quarantine.reviews.earliest(),
        pool.nominations.signals.earliest(),
        next_minute(now) if pool.machines.nominated or pool.nominations.limits.by_job else math.inf,
        pool.matchmaker.caches.next_tick(),
        passes.victims.due,
        next_explanation(pool),
    )
