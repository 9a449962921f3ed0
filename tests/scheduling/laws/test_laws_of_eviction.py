"""Laws 7 to 10 of docs/scheduling.md, over seeded random pools."""

import random
from collections import Counter
from functools import partial

from tests.manifests import job, machine, nodes, policy, scenario, template
from tests.scheduling.plain_pool import GPU, GROUPS, MACHINE_RANKS
from tests.scheduling.playing import play, seeded
from tests.stories import Story, run


def made_room(world, story):
    """For each task that this cycle evicted for another: its machine, its job, the preemptor, its attempt."""
    for event in story.events:
        if event.get("reason") in ("Rank", "FairShare"):
            attempt = story.pool.allocations.of(story.job(event["job"], event["namespace"]))[event["index"]]
            preemptor = world.jobs[attempt.victim_of.owner.job]
            yield world.machines[event["machine"]], world.jobs[event["job"]], preemptor, attempt


def size_of(world, allocations):
    return sum((world.jobs[each.owner.job].size for each in allocations), Counter())


def wanted_on(world, story, machine):
    return size_of(world, story.pool.allocations.on(machine).nominations)


def coming_free(world, story, machine):
    victims = (victim for each in story.pool.allocations.on(machine).nominations for victim in each.victims)
    return world.machines[machine.name].free + size_of(
        world, (each for each in victims if each.machine is machine)
    )


def going_with(story, victims):
    """The victims, and the other members of their gangs."""

    def gang(attempt):
        return attempt.job, attempt.index // attempt.job.workload.gang_size

    gangs = set(map(gang, victims))
    return {each for each in story.pool.attempts() if gang(each) in gangs}


def law_7_nothing_is_evicted_in_vain_or_before_its_time(world, story):
    for m, victim, preemptor, attempt in made_room(world, story):
        assert world.seconds >= victim.started[attempt.index] + m.retirement
        for index in victim.live.keys() & victim.gang_of(attempt.index):
            assert world.seconds >= victim.started[index] + victim.live[index].retirement
            assert index in victim.stopping
        whole = attempt.victim_of.gang.members if preemptor.members > 1 else [attempt.victim_of]
        assert len(whole) == preemptor.members
        assert all(each.stopping for nomination in whole for each in nomination.victims)
        for each in whole:
            assert world.matches(preemptor, world.machines[each.machine.name])
            assert wanted_on(world, story, each.machine) <= coming_free(world, story, each.machine)
        shared = (
            (limit, n * victim.members)
            for limit, n in attempt.charges
            if limit in dict(attempt.victim_of.charges)
        )
        if any(limit.kind == "Quota" and limit.taken - limit.leaving + n > limit.most for limit, n in shared):
            continue  # a hard quota would have no room without this eviction
        nominations = story.pool.allocations.on(attempt.machine).nominations
        coming = coming_free(world, story, attempt.machine)
        assert world.choices([preemptor], story.pool.nominations.all(), nominated=True) == {}
        assert world.matches(preemptor, m)
        assert size_of(world, nominations) <= coming
        rest = coming - victim.size - size_of(world, nominations)
        assert not size_of(world, nominations) <= coming - victim.size or not all(
            world.has_room(j, m, rest + j.size) for j in (world.jobs[each.owner.job] for each in nominations)
        )


def law_8_room_goes_to_the_task_that_it_was_freed_for(owed, world, story):
    standing = story.pool.nominations.all()
    started = Counter(story.of("start", "job"))
    for nomination in [each for each in owed if each not in standing]:
        owed.remove(nomination)
        j, whole = (
            world.jobs[nomination.owner.job],
            nomination.gang.members if nomination.gang else [nomination],
        )
        paused = story.job(j.name, j.namespace).pacing.paused_until
        lapsed = (
            j.suspend
            or paused
            or not all(world.matches(j, world.machines[each.machine.name]) for each in whole)
            or not world.gang_within_limits(j, world.holders(standing))
        )
        assert started[j.name] or lapsed
        started[j.name] -= 1 if started[j.name] else 0
    owed.extend({attempt.victim_of for *_, attempt in made_room(world, story)} - set(owed))

    victims = [victim for each in standing for victim in each.victims]
    assert len(victims) == len(set(victims))
    noticed = {each for each in story.pool.attempts() if each.notice and each.notice.job}
    going = going_with(story, victims)
    assert set(victims) <= noticed
    assert all(each.stopping and each.launch for each in noticed - going)
    assert all(each.notice for each in going)  # which may name the machine's `preempt` as an earlier cause
    for each in standing:
        j = world.jobs[each.owner.job]
        assert not j.suspend
        assert world.holders(standing).count(j) <= j.count - len(j.done)
        whole = each.gang.members if each.gang else [each]
        assert (
            each.reason is None
            or each in story.pool.nominations.held_up
            or (world.gang_dice and not story.simulation.at_rest)  # a gang may just have given up its room
            or any(
                other.victims for one in whole for other in story.pool.allocations.on(one.machine).nominations
            )
        )


def law_9_ties_never_evict_and_no_preemptor_ends_up_ahead(world, story):
    standing = story.pool.nominations.all()
    going = going_with(story, [victim for each in standing for victim in each.victims])
    staying = [each for each in story.pool.attempts() if each not in going]

    def after(namespace):
        return sum(each.weight for each in (*staying, *standing) if each.owner.namespace == namespace) / 1000

    def part(allocation, resource):
        return dict(allocation.portions).get(resource, 0) / 1000

    def holds(members, resource):
        counted = [*staying, *(each for each in standing if each.reason)]
        return sum(part(each, resource) for each in counted if each.owner.namespace in members)

    def claim(namespace):
        return (
            after(namespace)
            * story.pool.submitters.accountant.accounts[namespace].standing
            * world.factors[namespace]
        )

    for m, victim, preemptor, attempt in made_room(world, story):
        rank = MACHINE_RANKS[m.rank]
        if attempt.stopping == "Rank":
            assert m.rank_preempts
            assert rank(preemptor) > max(0, rank(victim))
            continue
        assert rank(preemptor) >= rank(victim)
        assert preemptor.namespace != victim.namespace
        assert world.grouped or claim(preemptor.namespace) <= claim(victim.namespace) + 1e-6
        resource = GPU if preemptor.size[GPU] else "cpu"
        taken = attempt.victim_of.gang.machines if preemptor.members > 1 else [attempt.victim_of.machine]
        for name, (_, members) in GROUPS.items() if world.grouped else ():
            parent = GROUPS.get(name.rpartition(".")[0], (1, {victim.namespace}))[1]
            if preemptor.namespace in members and victim.namespace in parent - members:
                assert holds(members, resource) <= world.quota(name, resource) + 0.001
            if victim.namespace in members and preemptor.namespace not in members:
                own = GPU if victim.size[GPU] else "cpu"
                wholes = (
                    going_with(story, [each])
                    for one in taken
                    for each in story.pool.allocations.on(one).victims
                )
                largest = max(sum(part(each, own) for each in whole) for whole in wholes)
                assert holds(members, own) + largest > world.quota(name, own) - 0.001


def laws_7_to_9():
    return [
        law_7_nothing_is_evicted_in_vain_or_before_its_time,
        partial(law_8_room_goes_to_the_task_that_it_was_freed_for, []),
        law_9_ties_never_evict_and_no_preemptor_ends_up_ahead,
    ]


@seeded
def test_laws_7_to_9_hold_after_every_cycle(seed):
    play(seed, at_rest=laws_7_to_9())


def mixed_pool(dice):
    return [
        nodes(f"n{n}", cpu=dice.choice([2, 4, 8]), memory="16Gi", resources={GPU: dice.choice([0, 0, 2])})
        for n in range(dice.randint(2, 12))
    ]


def mixed_pod(dice, runtime, cpus=(1, 1, 2, 4)):
    return template(
        runtime,
        cpu=dice.choice(cpus),
        memory=f"{dice.randint(1, 6)}Gi",
        requests={GPU: dice.random() < 0.15 and 1},
    )


@seeded
def test_law_9_with_demand_and_priorities_fixed_evictions_stop(seed):
    dice = random.Random(seed)
    pool, names = mixed_pool(dice), ["ann", "ben", "cyd", "dee"]
    groups = [{"name": name, "quota": f"{dice.randint(0, 60)}%", "namespaces": [name]} for name in names[:2]]
    story = run(
        scenario(*pool, duration="3h"),
        policy(
            fairShare={"halfLife": "36500d"},
            submitters=[{"name": name, "priorityFactor": dice.choice([1, 1, 2, 5])} for name in names],
            groups=dice.choice([None, groups]),
            preemption={"fairShare": True, "requirements": True},
            machineClasses=[{"name": "all", "spec": {"retirementTime": dice.choice([0, 60])}}],
        ),
        *(
            machine(each["name"], rank=dice.choice(list(MACHINE_RANKS)), rankPreempts=dice.random() < 0.5)
            for each in pool[::2]
        ),
        *(
            job(f"j{n}", mixed_pod(dice, "99d"), namespace=names[n % 4], count=30, at=60 * n)
            for n in range(8)
        ),
    )
    assert max(story.of("evict", "time"), default=0) < 3600


@seeded
def test_law_10_a_large_task_starts_in_bounded_time(seed):
    dice = random.Random(seed)
    pool = mixed_pool(dice)
    chosen, worklife = dice.choice(pool), dice.choice([0, 1200])
    large = template("1h", cpu=chosen["cpu"], memory="16Gi", requests=chosen["resources"])
    groups = [{"name": name, "quota": "50%", "namespaces": [name]} for name in ("lab", "rare")]
    story = Story(
        scenario(*pool, duration="2h"),
        policy(groups=dice.choice([None, groups]), claimWorklife=worklife),
        *(
            job(f"small{n}", mixed_pod(dice, dice.randint(200, 1200), cpus=[1]), count=99_999)
            for n in range(5)
        ),
        job("tiny", template(333), count=99_999),
        job("large", large, namespace="rare", at="5m"),
    )
    story.simulation.run()

    # It waits ten minutes, then for a task to end so that its turn comes, then for those on its machine.
    assert story.of("start", "time", job="large")[0] <= 300 + 600 + 1200 + 1200 + worklife
    assert story.of("evict", "time") == []
