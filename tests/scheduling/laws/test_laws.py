"""The laws of docs/scheduling.md, over seeded random pools."""

import os
import random
import subprocess
import sys
from collections import Counter

import pytest
import yaml

from kuntur.scheduling.cycle.negotiation import negotiate
from tests.manifests import job, machine, nodes, policy, scenario, template
from tests.scheduling.plain_pool import GPU, GROUPS, RANKS
from tests.scheduling.playing import SEEDS, play, seeded, unpaused
from tests.scheduling.worlds import World
from tests.stories import Story, run


def law_1_within_limits(world, story, j, m, index):
    assert j.size <= m.free
    assert world.within_limits(j, world.holders())


def law_2_both_sides_agree(world, story, j, m, index):
    assert world.matches(j, m)
    assert not j.suspend


def law_2_none_outstays_its_welcome(world, story):
    for attempt in story.pool.attempts():
        j, m = world.jobs[attempt.owner.job], world.machines[attempt.machine.name]
        assert attempt.stopping or not world.must_leave(j, m)


def law_3_the_task_is_idle(world, story, j, m, index):
    assert 0 <= index < j.count
    assert index not in j.live
    assert index not in j.ended
    assert index not in j.done
    assert index not in j.delays
    assert world.is_due(j)


def law_3_the_counts_agree(world, story):
    for j in (j for j in world.jobs.values() if j.submitted):
        tasks = story.job(j.name, j.namespace).tasks
        assert set(tasks.live) == {*j.live, *j.ended}
        assert (set(tasks.succeeded), set(tasks.failed)) == (j.done - j.failed, j.failed)
        assert tasks.idle == j.count - len(j.done) - len(j.live) - len(j.ended)


def law_5_nothing_more_can_start(world, story):
    if story.simulation.at_rest:
        nominations = story.pool.nominations.all()
        reserving = [world.jobs[each.owner.job] for each in story.pool.nominations.limits.by_job]
        nominated = {world.jobs[each.owner.job] for each in nominations}
        able = world.choices(unpaused(world, story), nominations, reserving=reserving)
        able |= world.choices(nominated, nominations, nominated=True)
        assert not able, {j.name: [m.name for m in machines] for j, machines in able.items()}


@seeded
def test_laws_1_2_3_and_5_hold_at_every_start_and_after_every_cycle(seed):
    play(
        seed,
        at_start=[law_1_within_limits, law_2_both_sides_agree, law_3_the_task_is_idle],
        at_rest=[law_2_none_outstays_its_welcome, law_3_the_counts_agree, law_5_nothing_more_can_start],
    )


def test_laws_3_and_5_hold_for_jobs_that_wait_for_each_other_for_a_time_or_for_a_retry():
    laws = {"at_start": [law_3_the_task_is_idle], "at_rest": [law_5_nothing_more_can_start]}
    worlds = [play(seed, brief=True, **laws)[0] for seed in range(8)]
    play(0, brief=True, gangs=True, **laws)

    ran = [j for world in worlds for j in world.jobs.values() if j.started]
    assert sum(bool(j.after) for j in ran) >= 3
    assert sum(bool(j.not_before) for j in ran) >= 3
    assert sum(j.retry_delay > 0 and max(j.failures.values(), default=0) > 1 for j in ran) >= 1


@seeded
def test_law_4_eviction_node_loss_and_a_refused_start_cost_no_retry(seed):
    story = run(*_troubled(seed))

    for each in story.simulation.jobs.values():
        name, count = each.owner.job, len(each.tasks.selected)
        assert (each.phase, each.tasks.failures) == ("Succeeded", [])
        assert sorted(story.of("finish", "index", job=name)) == list(range(count))
        # So a task that exited 0 on SIGTERM ran again, and its last attempt had all its time.
        assert len(story.of("start", "index", job=name)) == count + each.tasks.evictions
        began, ended = (dict(story.of(kind, "index", "time", job=name)) for kind in ("start", "finish"))
        assert all(ended[index] - began[index] >= 600 for index in range(count))


def _troubled(seed):
    """Jobs with no retries, on machines that stop tasks in every way. One machine stays sound."""
    dice = random.Random(seed)
    troubles = [
        {"windows": [{"from": "09:00", "to": "09:25"}]},
        {"preempt": "TotalJobRunTime > 60", "retirementTime": 90},
        {"drainBy": "2026-03-02T09:10:00Z"},
        {"deniedDataClasses": ["secret"]},
        {"ownerIdle": "10m"},
    ]
    manifests, events = [policy(dataClasses=[{"name": "secret", "namespaces": ["lab"]}], lostAfter="3m")], []
    for number in range(dice.randint(3, 8)):
        name = f"farm-{number}"
        manifests.append(machine(name, at=dice.randrange(2000), **dice.choice(troubles)))
        switch = dice.choice(["ready", "removed", "ownerPresent", "rejectPods"])
        trouble = switch != "ready"
        at = dice.randrange(2400)
        events += [{"at": at + later, "machine": name, switch: trouble == (not later)} for later in (0, 900)]
    for number in range(dice.randint(1, 4)):
        answer = dice.choice([{"sigterm-exit-code": 0}, {"sigterm-exit-code": 1}, {"ignore-sigterm": True}])
        spec = {"pod": template("10m", sim=answer), "count": dice.randint(5, 30)}
        paused = dice.randrange(1, 3000)
        manifests += [
            job(f"j{number}", at=at, suspend=at == paused, **spec) for at in (0, paused, paused + 200)
        ]
    return scenario(nodes(count=8), nodes("sound"), events=events, duration="2d"), *manifests


@seeded
def test_each_start_is_the_one_that_a_search_of_everything_finds(seed):
    def is_best(world, story, j, m, index):
        if index % j.members:
            return  # the leader has had the turn
        choices = world.choices(unpaused(world, story))
        rivals = [each for each in choices if not world.grouped or each.resource == j.resource]

        def claim(namespace):
            standing = story.pool.submitters.accountant.accounts[namespace].standing
            return world.allocated(namespace) * standing * world.factors[namespace]

        def place(each):
            return -each.priority, round(each.allocated(), 3) if world.job_order == "Share" else 0

        def merit(each):
            fit = each.free[GPU], each.free["cpu"], each.free["memory"]
            failed_on = j.failed_on[j.next_task()]
            return (
                each.name in failed_on,
                [each.name] == failed_on[-1:],
                bool(each.size[GPU] and not j.size[GPU]),
                -RANKS[j.rank](each),
                each.preemptible,
                *fit,
            )

        def first_among(*groups):
            """A group is its part of the pool and its namespaces. Past usage counts for at most one turn."""
            for part, *namespaces in groups:
                if j.namespace in namespaces:
                    own = world.allocated(*namespaces, resource=j.resource) / part
            return all(
                own
                <= (world.allocated(*namespaces, resource=j.resource) + each.members * each.size[j.resource])
                / part
                + 1e-6
                for part, *namespaces in groups
                for each in rivals
                if each.namespace in namespaces
            )

        if not world.grouped:
            assert claim(j.namespace) == pytest.approx(min(map(claim, {each.namespace for each in choices})))
        else:
            assert first_among((0.5, "ann", "ben"), (0.25, "cyd"), (0.25, "dee"))
            assert j.namespace not in GROUPS["sci"][1] or first_among((0.3, "ann"), (0.2, "ben"))
        assert place(j) == min(place(each) for each in rivals if each.namespace == j.namespace)
        assert m in choices[j]
        if j.members == 1:  # gangs/test_laws_of_placement.py checks where members go
            assert merit(m) == min(map(merit, choices[j]))
            assert index == j.next_task(m)

    play(seed, contested=False, at_start=[is_best])


@seeded
def test_law_6_backlogged_submitters_hold_their_share_once_room_has_turned_over(seed):
    dice = random.Random(seed)
    factors = {f"user{n}": dice.choice([500, 1000, 1000, 1500, 4000]) for n in range(dice.randint(2, 7))}
    pool = [
        nodes(
            f"n{n}", cpu=dice.choice([1, 4, 10]), resources={GPU: dice.choice([0, 2])}, labels={"kind": n % 2}
        )
        for n in range(dice.randint(4, 20))
    ]
    cores, percent, names = sum(each["cpu"] for each in pool), dice.choice([None, 30, 55]), list(factors)
    # The second side is in no group, and has what the first leaves over.
    sides = [(names[::2], percent / 100), (names[1::2], 1 - percent / 100)] if percent else [(names, 1)]
    lent = {
        "name": "lent",
        "nodeSelector": {"matchLabels": {"kind": 1}},
        "spec": {"ownerIdle": "1m", "devices": []},
    }
    story = Story(
        scenario(*pool, duration="4h"),
        policy(
            submitters=[{"name": name, "priorityFactor": each} for name, each in factors.items()],
            groups=percent and [{"name": "some", "quota": f"{percent}%", "namespaces": names[::2]}],
            machineClasses=[lent, {"name": "rest", "spec": {"devices": []}}],
        ),
        *(job("work", template("30m"), namespace=name, count=9999, at=dice.randrange(900)) for name in names),
    )
    turnovers = 0
    while story.simulation.step():
        if not story.of("finish", "time"):
            continue
        story.events.clear()
        turnovers += 1
        held = {name: len(story.job("work", name).tasks.live) for name in names}
        pull = {
            name: 1 / (story.pool.submitters.accountant.accounts[name].standing * factors[name])
            for name in names
        }
        assert sum(held.values()) == cores
        for members, part in sides:
            room = sum(held[name] for name in members)
            assert abs(room - part * cores) <= 1
            for name in members:
                fraction = pull[name] / sum(pull[each] for each in members)
                assert held[name] <= fraction * room + 1
                # Everyone else's share is rounded up, and each such task comes out of all the shares.
                assert held[name] >= fraction * room - max(1, (len(members) - 1) * fraction) - 1e-9
    assert turnovers >= 7


@seeded
def test_law_11_the_same_input_gives_the_same_decisions_and_rest_gives_none(seed):
    def decides_nothing_more(story):
        while story.simulation.step():
            if story.simulation.at_rest:
                again = negotiate(story.pool, story.simulation.now)
                assert [
                    *again.starts,
                    *again.stops,
                    *again.notices,
                    *again.reservations,
                    *again.changed,
                ] == []
        return story.events

    manifests = World(seed, quarantine=True).manifests
    assert decides_nothing_more(Story(*manifests)) == run(*manifests).events


def test_law_11_holds_from_one_process_to_another(tmp_path):
    busiest = max(SEEDS[:10], key=lambda seed: len(World(seed).manifests))
    (tmp_path / "world.yaml").write_text(yaml.safe_dump_all(World(busiest).manifests))

    def events(hash_seed):
        command = [sys.executable, "-m", "kuntur", "simulate", "world.yaml", "--events", "events"]
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True)
        return (tmp_path / "events").read_text()

    assert events("1") == events("2") != ""


def test_the_worlds_are_busy_enough_to_mean_something():
    stories = [run(*World(seed).manifests) for seed in range(20)]
    stories += [run(*World(seed, gangs=True).manifests) for seed in range(4)]
    troubled = [run(*_troubled(seed)) for seed in range(20)]

    def evictions(some):
        return Counter(reason for story in some for reason in story.of("evict", "reason"))

    by_terms = {"Suspend", "NodeLost", "Preempt", "Drain", "Window", "Owner", "DataClass"}
    assert set(evictions(troubled)) == by_terms
    assert set(evictions(stories)) == {*by_terms, "Rank", "FairShare", "Gang"}
    assert min(evictions(stories)[reason] for reason in ("Rank", "FairShare")) >= 20
    assert sum(len(story.of("start", "job")) for story in stories) > 2000
    assert sum(len(story.of("reserve", "job")) for story in stories) >= 20
    assert any(story.of("refuse", "job") for story in troubled)
