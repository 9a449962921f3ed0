"""Shares in cores, memory and GPUs, the waiting work, and places in the queue."""

import random

import pytest

from kuntur.scheduling.model.resources import GIB
from kuntur.scheduling.reports.amounts import backlogs, by_machine_class
from kuntur.scheduling.reports.entitlements import shares
from kuntur.scheduling.reports.places import Line, lines
from tests.manifests import job, nodes, policy, scenario, template
from tests.stories import run

GPU, LONG = "nvidia.com/gpu", "9d"


def halves(*names):
    return [{"name": name, "quota": "50%", "namespaces": [name]} for name in names]


def gpu_task(cpu=1, memory=None):
    resources = {"requests": {"cpu": cpu, "memory": memory or "1Mi"}, "limits": {GPU: 1}}
    return template(LONG, container={"resources": resources})


def test_a_standing_counts_what_tasks_request_and_not_what_they_weigh():
    story = run(
        scenario(nodes(cpu=16, memory="64Gi", resources={GPU: 4}), duration="1m"),
        policy(groups=halves("lab", "art")),
        job("train", gpu_task(2, "4Gi"), count=6),
        job("draw", template(LONG, memory="8Gi"), namespace="art", count=1),
    )
    submitters, groups = shares(story.pool, story.simulation.now)

    lab = groups["lab"].amounts
    assert lab.used == lab.allocated == lab.entitlement == {"cpu": 8, "memory": 16 * GIB, GPU: 4}
    assert lab.demand == {"cpu": 12, "memory": 24 * GIB, GPU: 6}
    assert lab.quota == {"cpu": 8, "memory": 32 * GIB, GPU: 2}
    assert (groups["lab"].running, groups["lab"].idle) == (4, 2)
    assert (submitters["art"].allocated, submitters["art"].amounts.used) == (2, {"cpu": 1, "memory": 8 * GIB})


def test_a_submitter_without_a_quota_is_due_nothing_at_all():
    story = run(
        scenario(nodes(cpu=4), duration="1m"),
        policy(groups=halves("lab", "art")),
        job("inside", template(LONG), count=9),
        job("outside", template(memory="1Gi"), namespace="ann"),
    )

    assert not any(shares(story.pool, story.simulation.now).submitters["ann"].amounts.entitlement.values())


def test_reserved_room_is_held_but_not_used():
    story = run(
        scenario(nodes(cpu=4), duration="1h"),
        policy(reserveAfter="1s"),
        job("hog", template(LONG, cpu=2), namespace="art"),
        job("wide", template(cpu=4), at="1m"),
        job("passing", template("1m"), namespace="art", count=100, maxRunning=1, at="2m"),
    )
    amounts = shares(story.pool, story.simulation.now).submitters["lab"].amounts

    assert story.job("wide").wait.reason == "Reserved"
    assert (amounts.used["cpu"], amounts.allocated["cpu"], amounts.demand["cpu"]) == (0, 4, 4)


@pytest.mark.parametrize("seed", range(20))
def test_nobody_is_due_more_than_it_wants_and_no_more_is_due_than_the_pool_has(seed):
    dice = random.Random(seed)
    work = [
        job(
            f"j{n}",
            dice.choice([gpu_task(dice.randint(1, 4)), template(LONG, cpu=dice.randint(1, 4))]),
            namespace=dice.choice(["lab", "art", "ann", "ben"]),
            count=dice.randint(1, 12),
        )
        for n in range(6)
    ]
    groups = [{"name": "x", "quota": "40%", "namespaces": ["lab", "art"]}] * dice.randint(0, 1)
    story = run(scenario(nodes(cpu=16, resources={GPU: 4}), duration="1m"), policy(groups=groups), *work)
    every = [each.amounts for each in shares(story.pool, story.simulation.now).submitters.values()]

    for name, there_is in (("cpu", 16), (GPU, 4)):
        assert all(each.entitlement[name] <= each.demand[name] + 1e-6 for each in every)
        assert sum(each.entitlement[name] for each in every) <= there_is + 1e-6
    plain = [
        each
        for each in work
        if "limits" not in each["spec"]["template"]["spec"]["containers"][0]["resources"]
    ]
    if sum(each["spec"]["count"] for each in plain) >= 16:
        assert sum(each.entitlement["cpu"] for each in every) == pytest.approx(16)


@pytest.mark.parametrize(
    ("weights", "words"),
    [
        ({"cpu": 2, GPU: 10}, "6 cores' worth, more than the ceiling of lab (1 core's worth)"),
        ({GPU: 4}, "1 GPU's worth, more than the ceiling of lab (0.5 GPUs' worth)"),
    ],
)
def test_a_limit_on_weight_is_told_in_cores_or_gpus(weights, words):
    rules = policy(fairShare={"resourceWeights": weights}, submitters=[{"name": "lab", "ceiling": 2}])
    story = run(scenario(nodes(resources={GPU: 1})), rules, job("a", gpu_task()))

    assert story.job("a").hold.message == f"one task takes {words}"


def test_waiting_work_and_machines_are_added_up():
    story = run(
        scenario(nodes(count=2, cpu=2), nodes("big", cpu=8, labels={"size": "big"}), duration="1m"),
        policy(
            machineClasses=[
                {"name": "large", "nodeSelector": {"matchLabels": {"size": "big"}}, "spec": {"drain": True}}
            ]
        ),
        job("many", template(LONG, memory="1Gi"), count=7),
        job("more", template(LONG, cpu=2), at="1s"),
        job("paused", count=5, suspend=True),
    )

    assert {reason: (each.jobs, each.tasks) for reason, each in backlogs(story.pool).items()} == {
        "Suspended": (1, 5),
        "WaitingForRoom": (2, 4),
    }
    assert backlogs(story.pool)["WaitingForRoom"].requests == {"cpu": 5, "memory": 3 * GIB}
    cores = {name: (used.cpu, whole.cpu) for name, (used, whole) in by_machine_class(story.pool).items()}
    assert cores == {"": (4000, 4000), "large": (0, 8000)}


def test_a_group_under_its_quota_goes_before_a_submitter_with_a_better_priority():
    def story(duration):
        return run(
            scenario(nodes(cpu=4), duration=duration),
            policy(
                groups=[{"name": "x", "quota": 1, "namespaces": ["lab", "new"]}, *halves("art")],
                submitters=[{"name": "new", "priorityFactor": 1}],
            ),
            job("old", template(LONG), count=2),
            job("brief", template("10m")),
            job("draw", template(LONG), namespace="art", count=1),
            job("eager", template(LONG), namespace="new", at="1m"),
            job("next", template(LONG), namespace="art", at="1m"),
            job("unfit", template(cpu=64), namespace="other", at="1m"),
        )

    waiting = story("5m")
    assert [each.name for each in lines(waiting.pool, waiting.simulation.now)[Line("cpu")]] == ["art", "new"]
    assert story("11m").of("start", "job")[-1] == "next"


def test_express_classes_have_a_line_of_their_own():
    story = run(
        scenario(nodes(), duration="5m"),
        policy(jobClasses=[{"name": "debug", "express": True}]),
        job("old", template(LONG), count=2),
        job("quick", namespace="art", jobClass="debug", at="1m"),
    )
    found = lines(story.pool, story.simulation.now)

    assert {line: [each.name for each in waiting] for line, waiting in found.items()} == {
        Line("cpu"): ["lab"],
        Line("cpu", express=True): ["art"],
    }
