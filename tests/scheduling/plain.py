"""Handing out free room the plain, slow way: every job against every machine, afresh for each task.

It has no sets, partitions, queues or memory of what was offered. It shares the pool's books and the ads,
and the choice among a gang's seats.
"""

from functools import partial

from kuntur.classad import Context
from kuntur.scheduling.cycle.booking import Booking
from kuntur.scheduling.cycle.gang_plan import plan_gang
from kuntur.scheduling.cycle.gang_seats import free_seats
from kuntur.scheduling.machines.ads import job_ad, live_ad, running_ad


def share_room(pool, now):
    releases = pool.changes.releases
    _hand_out(pool, now, lambda job, rank: releases == pool.changes.releases)
    if releases == pool.changes.releases:
        pool.machines.room.withdraw_offers()


def serve_favourites(pool, now):
    ranks = {rank for job in _waiting(pool) for rank, _ in _places(pool, job, now) if rank > 0}
    for highest in sorted(ranks, reverse=True):
        _hand_out(pool, now, partial(_is_favoured, highest))


def _is_favoured(highest, job, rank):
    return rank >= highest if job.demand.members > 1 else rank == highest


def _hand_out(pool, now, suits):
    while True:
        bookings = {
            job: _book(pool, job, [each for rank, each in _places(pool, job, now) if suits(job, rank)], now)
            for job in _waiting(pool)
        }
        if not (able := [job for job in bookings if bookings[job]]):
            return
        bookings[_next_job(pool, able, now)].start(pool, now)


def _book(pool, job, places, now):
    if not places:
        return None
    if job.demand.members == 1:
        return Booking.single(job, min(places)[-1])
    seats = free_seats(pool, job, sum(1 << each[-1].slot for each in places))
    return plan_gang(pool, job, pool.matchmaker.match(job), seats, now)


def _waiting(pool):
    return [
        job
        for job in pool.jobs
        if job.wants_room
        and all(
            limit.taken + job.demand.members * amount <= limit.most for limit, amount in job.demand.charges
        )
    ]


def _places(pool, job, now):
    """Each machine on which a task could start now, behind the key by which the best comes first."""
    context, ad = Context(now - now % 60), job_ad(job)
    pool.matchmaker.match(job)  # the kept room depends on whether the task can run anywhere else
    for machine in pool.machines.by_name.values():
        room = machine.on_offer
        if (
            machine.availability.closure
            or not pool.kept_room.fits(job, machine, room)
            or not _allowed(job, machine, now)
            or not _has_no_rival(pool, job, machine)
        ):
            continue
        own = live_ad(machine, machine.sensed, context.now)
        rank = machine.profile.rank.number(own, ad, context) if machine.profile.rank else 0
        starting = {**own, **running_ad(context.now, context.now, rank), **job.submitter.ad()}
        if (
            job.expressions.requirements.holds(ad, own, context)
            and machine.profile.start.holds(own, ad, context)
            and not (machine.profile.preempt and machine.profile.preempt.holds(starting, ad, context))
        ):
            failed_on = job.tasks.tries(job.tasks.next_idle()).failed_on
            failed_here = machine.name in failed_on, failed_on[-1:] == (machine.name,)
            liking = job.expressions.rank.number(ad, own, context)
            devices = machine.profile.devices
            unused = len(devices.kinds - job.demand.requests.amounts().keys())
            merit = -rank, unused, -liking, *_dislike(pool, job, machine), machine.preemptible
            yield rank, (failed_here, merit, devices.count(room), room, machine.slot, machine)


def _neighbours(pool):
    return [each for each in (*pool.attempts(), *pool.nominations.all()) if each.neighbours]


def _beside(pool, term, machine):
    """How many tasks that the term selects are in the machine's domain."""
    return sum(
        term.peers in each.neighbours.peers
        and each.machine.node.labels[term.key] == machine.node.labels[term.key]
        for each in _neighbours(pool)
        if each.machine.node
    )


def _has_no_rival(pool, job, machine):
    """Host ports and required anti-affinity. The model in plain_pool.py also knows required spread."""
    if not (rules := job.demand.neighbours):
        return True
    held = [port for each in _neighbours(pool) if each.machine is machine for port in each.neighbours.ports]
    return not any(
        own[:2] == other[:2] and len({own.address, other.address} - {"0.0.0.0"}) < 2
        for own in rules.ports
        for other in held
    ) and not any(_beside(pool, term, machine) for term in rules.apart if not term.weight)


def _dislike(pool, job, machine):
    preferred, rules = job.demand.needs.preferred, job.demand.neighbours
    soft = (
        [(term, term.weight) for term in rules.apart] + [(term, 100) for term in rules.spread]
        if rules
        else ()
    )
    return (
        -sum(weight for weight, term in preferred if term.met_by(machine.name, machine.node.labels)),
        sum(weight * _beside(pool, term, machine) for term, weight in soft),
    )


def _allowed(job, machine, now):
    node, needs = machine.node, job.demand.needs
    downtime = machine.availability.downtime
    return (
        needs.nodes.met_by(machine.name, node.labels)
        and (not job.job_class or job.job_class.node_selector.selects(node.labels))
        and all(any(each.covers(taint) for each in needs.tolerations) for taint in node.taints)
        and machine.profile.terms.dedicated == (job.workload.dedicated_host or "")
        and not machine.profile.denied & job.demand.data_classes
        and job.owner.namespace not in machine.availability.shunned_by
        and machine.name not in job.pacing.avoided
        and not job.suspicion.paused >> machine.slot & 1
        and not _is_avoided(job, machine)
        and now + job.stay <= machine.usable_until
        and (job.expected_runtime or job.workload.resumable or not downtime or downtime.starts > now + 86_400)
    )


def _is_avoided(job, machine):
    """Gangs that wait for other machines after a failure go one at a time."""
    avoiding = [wait.avoids >> machine.slot & 1 for wait in job.tasks.waits.values()]
    return len(avoiding) >= job.tasks.idle and all(avoiding[:1] if job.demand.members > 1 else avoiding)


def _next_job(pool, jobs, now):
    """Down the groups, then the submitter, then the user, then the Workflow or job, then the step."""
    waiting = [job for job in pool.jobs if job.wants_room]

    def of_group(group, resource):
        """The group's claim to the resource, or None if none of its jobs waits for that."""
        under = (job for job in waiting if group in job.submitter.group.path)
        costs = (
            pool.submitters.cost(job.demand.requests).times(job.demand.members)
            for job in under
            if job.demand.resource == resource
        )
        if not (sizes := [dict(each.portions)[resource] for each in costs]):
            return None
        holds, part = group.allocated[resource], group.quota[resource] or 1
        usage = 1000 * pool.submitters.group_usage.of(group, resource, now)
        _, middle, _ = sorted([holds, usage, holds + min(sizes)])
        ties = not group.name, group.served, group.serial
        return not group.quota[resource], middle / part, holds / part, usage / part, *ties

    def first_under(group, resources):
        if not group.children:
            own = [job for job in jobs if job.submitter.group is group and job.demand.resource in resources]
            return min(own, key=turn, default=None)
        claims = sorted(
            (claim, resource == "cpu", resource, child)
            for child in group.children
            for resource in resources
            if (claim := of_group(child, resource))
        )
        first = {resource: child for _, _, resource, child in reversed(claims)}
        for _, _, resource, child in claims:
            if job := first_under(child, {resource} | {each for each in first if first[each] is child}):
                return job
        return None

    def of_submitter(submitter):
        pool.submitters.accountant.settle(submitter.account, now)
        effective = submitter.account.standing * submitter.factor
        return submitter.allocated * effective, effective, submitter.served, submitter.serial

    def of_work(work):
        standing, priority = work.standing, getattr(work, "workload", work).priority
        share = (standing.allocated, standing.served) if pool.policy.fair_share.job_order == "Share" else ()
        return -priority, share, work.created, standing.serial

    def turn(job):
        user = job.submitter.users[job.owner.user]
        of_user = user.allocated, user.served, user.serial
        return of_submitter(job.submitter), of_user, of_work(job.flow or job), of_work(job)

    return first_under(pool.submitters.groups.root, {job.demand.resource for job in waiting})
