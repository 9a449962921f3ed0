"""What new nodes could do for a waiting job."""

from collections import Counter
from collections.abc import Hashable

from kuntur.api.fields.node_groups import HOSTNAME_LABEL
from kuntur.scheduling.matchmaking.gang_domains import Domains, most_when_empty, required_label
from kuntur.scheduling.matchmaking.match_caches import Match
from kuntur.scheduling.matchmaking.seats import apart_by, empty_seats, runs_alone
from kuntur.scheduling.model.devices import Access
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import NO_TERMS, Machine
from kuntur.scheduling.model.machine_set import MachineSet, without
from kuntur.scheduling.model.reasons import FOR_NODE, Wait
from kuntur.scheduling.model.resources import Resources
from kuntur.scheduling.model.storage import Sharing
from kuntur.scheduling.pool.node_groups import Supply
from kuntur.scheduling.pool.pool import Pool


def tasks_in(pool: Pool, job: Job, supply: Supply, room: Resources) -> int:
    """Return how many of the job's tasks fit in this room on a new node."""
    devices, requests, access = supply.sample.profile.devices, job.demand.requests, Access.ALL
    if devices.kinds and not devices.count(requests):
        views = pool.kept_room, pool.node_groups.matchmaker.caches.kept_room
        is_oversized = all(each.without_devices(job) is Access.OVERSIZED for each in views)
        access = Access.OVERSIZED if is_oversized else Access.SPARE
    tasks = devices.times(room, requests, access)
    return min(1, tasks) if runs_alone(job) or HOSTNAME_LABEL in apart_by(job) else tasks


def needs_one_node(job: Job) -> bool:
    """Whether the tasks that start together must share a machine."""
    return bool(job.exclusive) or required_label(job) == HOSTNAME_LABEL


def matching_groups(pool: Pool, job: Job) -> list[Supply] | None:
    """Return the groups whose new nodes would run a task of the job, now or when their windows open.

    Return None if that will be known only in the next cycle.
    """
    groups = pool.node_groups
    if not groups.supplies:
        return []
    if (match := groups.match(job)) is None:
        return None
    samples = without(match.machines, groups.machines.never_open_for(job.stay))
    return [each for each in groups.among(samples) if tasks_in(pool, job, each, each.node.allocatable)]


def fits_when_grown(pool: Pool, job: Job, machines: MachineSet, supplies: list[Supply]) -> int:
    """Return how many members would fit these machines, if they were empty, and the groups' other nodes."""
    if any(each.sharing is not Sharing.ONE_NODE for each in job.exclusive):
        return 1
    key, seats = required_label(job), Counter[Hashable]()
    domains = Domains(pool.matchmaker.caches, job, empty_seats(pool.matchmaker.caches, job, machines))
    if needs_one_node(job):
        return max(domains.most_alone(), *(tasks_in(pool, job, n, n.node.allocatable) for n in supplies))
    if key:
        seats.update({value: each.seats for value, each in domains.by_value(key, machines).items()})
    else:
        seats[None] = domains.most_alone()
    for supply in (each for each in supplies if not key or key in each.node.labels):
        # A node that is starting may not match yet, for example while its devices are missing.
        nodes = max(0, supply.group.max - (supply.existing & machines).bit_count())
        members = nodes * tasks_in(pool, job, supply, supply.node.allocatable)
        is_one_domain = any(each in supply.group.labels for each in apart_by(job))
        seats[key and supply.node.labels[key]] += min(1, members) if is_one_domain else members
    return max(seats.values(), default=0)


def idle_refuser(pool: Pool, job: Job, supply: Supply, usable: MachineSet) -> Machine | None:
    """Return a node of the group that stands idle and yet does not take the job.

    Such a node shows that the job lacks something other than a machine, or that the Policy describes the
    group wrongly. Further nodes would then stand idle too.
    """
    machines, requests = pool.machines, job.demand.requests
    for machine in machines.among(without(supply.existing & machines.open, usable | machines.nominated)):
        if machine.node and machine.own_terms is NO_TERMS and not pool.allocations.attempts_on(machine):
            is_occupied = machine.node.allocatable.covers(requests) and not machine.free.covers(requests)
            if not is_occupied:
                return machine
    return None


def wait_for_node(pool: Pool, job: Job, match: Match, now: float) -> Wait | None:
    """Say why a job waits that the open machines could not run even if they were empty.

    Return None if no node group would change that.
    """
    groups, size, present = pool.node_groups, job.demand.alike, match.machines & pool.machines.open
    if present and (size == 1 or most_when_empty(pool.matchmaker.caches, job, present) >= size):
        return None
    if not (supplies := matching_groups(pool, job)):
        return None
    supplies = [each for each in supplies if each.spare or each.existing & groups.unready]
    if not supplies or (size > 1 and fits_when_grown(pool, job, match.machines, supplies) < size):
        return None
    if limit := pool.nominations.limits.exceeded(job, now):
        return limit.wait_of(size)
    samples = sum(1 << each.sample.slot for each in supplies)
    if last := groups.matchmaker.last_to_refuse(job, samples, now):
        return None if match.machines else last[0].wait(job, last[1], groups.matchmaker.caches)
    willing = groups.among(groups.matchmaker.usable(job, samples, now))
    if names := [each.group.name for each in willing if not idle_refuser(pool, job, each, present)]:
        members = ((job.in_gang and job.in_gang.lead) or job).demand.members
        nodes = "a node" if members == 1 else f"enough nodes for its gang of {members}"
        return Wait(FOR_NODE, f"waiting for {nodes} to be added to node group {' or '.join(names)}")
    return None
