"""A reservation never takes the turns of smaller tasks that come first by fair share."""

import pytest

from tests.manifests import job, machine, nodes, policy, scenario, step, template, workflow
from tests.stories import run

GPU = "nvidia.com/gpu"
HOUR = 3600
GPU_MACHINE = nodes(cpu=16, memory="256Gi", resources={GPU: 4})
SECONDS = {"small": 3011, "large": 1987}
APART = {"namespace": "ann"}, {"namespace": "ben"}


def pod(name, **size):
    return template(SECONDS[name], **size)


def with_gpus(own=APART, **spec):
    """Two Jobs whose tasks take one GPU each. Cores are always left over, so rounds never lack room."""
    return [
        job(name, pod(name, cpu=cpu, requests={GPU: 1}), count=999, **whose, **spec)
        for name, cpu, whose in zip(SECONDS, (1, 2), own, strict=True)
    ]


def part_of_small(pool, *manifests, weights=(1, 1)):
    story = run(scenario(pool, duration="20h"), *manifests)
    ends = [each.get("step") or each["job"] for each in story.events if each["event"] == "finish"]
    small, large = (ends.count(name) * SECONDS[name] * n for name, n in zip(SECONDS, weights, strict=True))
    return pytest.approx(small / (small + large), abs=0.1)


@pytest.mark.parametrize("quota", [25, 50, 75])
def test_law_14_holds_if_the_tasks_differ_in_their_cores(quota):
    groups = [
        {"name": name, "quota": f"{part}%", "namespaces": [name]}
        for name, part in (("ann", quota), ("ben", 100 - quota))
    ]
    assert part_of_small(GPU_MACHINE, policy(groups=groups), *with_gpus()) == quota / 100


@pytest.mark.parametrize(
    "own", [APART, ({"user": "ann"}, {"user": "ben"}), ({}, {})], ids=["submitters", "users", "jobs"]
)
def test_equals_share_equally(own):
    assert part_of_small(GPU_MACHINE, *with_gpus(own)) == 0.5


def test_the_steps_of_a_workflow_share_equally():
    steps = [
        step(name, pod=pod(name, cpu=cpu, requests={GPU: 1}), job={"count": 999})
        for name, cpu in zip(SECONDS, (1, 2), strict=True)
    ]
    assert part_of_small(GPU_MACHINE, workflow("flow", *steps)) == 0.5


def test_express_tasks_share_equally():
    classes = policy(jobClasses=[{"name": "quick", "express": True, "maxRuntime": "1h"}])
    assert part_of_small(GPU_MACHINE, classes, *with_gpus(jobClass="quick")) == 0.5


def test_jobs_that_a_machine_ranks_equally_share_equally():
    assert part_of_small(GPU_MACHINE, machine("farm", rank="1"), *with_gpus()) == 0.5


def test_a_core_that_fits_no_task_gives_the_wider_tasks_no_advantage():
    jobs = [
        job(name, pod(name, cpu=cpu), count=999, **whose)
        for name, cpu, whose in zip(SECONDS, (2, 3), APART, strict=True)
    ]
    assert part_of_small(nodes(count=12, cpu=7, memory="64Gi"), *jobs, weights=(2, 3)) == 0.5


def test_the_gangs_of_one_user_leave_another_user_a_share():
    jobs = with_gpus(({"user": "ann"}, {"user": "ben", "gang": {"size": 3}}))
    assert part_of_small({**GPU_MACHINE, "count": 3}, *jobs) == 0.5


def streams(cpu, requests=None, **spec):
    return [
        job(f"stream{n}", template(n, cpu=cpu, requests=requests), count=9999, **spec) for n in (660, 1021)
    ]


def start_of_wide(*manifests):
    return run(*manifests).of("start", "time", job="wide")[0]


@pytest.mark.parametrize(
    "earlier",
    [
        job("cores", template("10h"), count=99, namespace="ann"),
        job("elsewhere", template(requests={GPU: 1}), requirements="false", namespace="ann"),
        job(
            "limited",
            template("10h", requests={GPU: 1}),
            count=9,
            namespace="ann",
            concurrencyLimits={"a": 1},
        ),
    ],
    ids=lambda each: each["metadata"]["name"],
)
def test_an_earlier_task_that_could_not_use_the_room_does_not_count(earlier):
    wide = job("wide", template(cpu=4, requests={GPU: 3}), at="5m")
    rules = policy(concurrencyLimits={"a": 1})
    assert (
        start_of_wide(scenario(GPU_MACHINE, duration="1h"), rules, earlier, *streams(1, {GPU: 1}), wide)
        < HOUR
    )


def test_an_express_task_reserves_before_smaller_tasks_of_other_classes():
    manifests = (
        scenario(GPU_MACHINE, nodes("plain", cpu=99, memory="256Gi"), duration="1h"),
        policy(jobClasses=[{"name": "quick", "express": True, "maxRuntime": "1h"}]),
        job("heavy", template("10h", cpu=99)),
        *streams(1, {GPU: 1}, namespace="ann"),
    )
    wide = job("wide", template(cpu=4, requests={GPU: 4}), jobClass="quick", at="5m")
    assert start_of_wide(*manifests, wide) < HOUR


def test_law_10_holds_beside_smaller_tasks_that_are_always_first():
    """`ann` can use only one machine, and so never catches up with the other submitter."""
    manifests = (
        scenario(GPU_MACHINE, nodes("plain", cpu=99, memory="256Gi"), duration="26h"),
        job("heavy", template("2d", cpu=99)),
        *streams(1, {GPU: 1}, namespace="ann"),
    )
    wide = job("wide", template(cpu=4, requests={GPU: 4}), at="5m")
    assert 24 * HOUR < start_of_wide(*manifests, wide) < 25 * HOUR
