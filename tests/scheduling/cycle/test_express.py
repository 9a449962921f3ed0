"""Express classes, whose tasks take the next free room ahead of fair share."""

import pytest

from tests.manifests import job, machine, nodes, policy, scenario, template
from tests.stories import run

MINUTE, HOUR = 60, 3600


def classes(*, express=True, debug=None, **spec):
    """The submitter `dev` has by far the worst priority."""
    listed = [{"name": "debug", "express": express, **(debug or {})}]
    return policy(jobClasses=listed, submitters=[{"name": "dev", "priorityFactor": 10**7}], **spec)


def quick(name="quick", runtime="10m", *, cpu=1, at="5m", namespace="dev", **spec):
    return job(name, template(runtime, cpu=cpu), namespace=namespace, jobClass="debug", at=at, **spec)


def flood(runtime="1h", **spec):
    return job("flood", template(runtime), count=100, **spec)


@pytest.mark.parametrize(("express", "running"), [(True, {"quick": 4}), (False, {"quick": 1, "flood": 3})])
def test_an_express_task_takes_the_next_free_room(express, running):
    story = run(scenario(nodes(cpu=4), duration="2h"), classes(express=express), flood(), quick(count=4))
    assert story.running("61m") == running
    assert not story.of("evict", "job")


def test_it_goes_before_a_group_s_quota_and_a_reused_claim():
    groups = [{"name": "all", "quota": "100%", "namespaces": ["lab"]}]
    rules = classes(groups=groups, claimWorklife="9h")
    story = run(scenario(nodes(cpu=2), duration="30m"), rules, flood(), quick())
    assert "its express class takes the next room" in story.job("quick", "dev").wait.message
    story = run(scenario(nodes(cpu=2), duration="2h"), rules, flood(), quick())
    assert story.of("start", "time", job="quick") == [HOUR]


def test_a_machine_s_own_rank_still_comes_first():
    owned = machine("farm", rank='Namespace == "lab"')
    assert not run(scenario(nodes(), duration="3h"), classes(), owned, flood(), quick()).of(
        "start", "time", job="quick"
    )


@pytest.mark.parametrize(
    "rules",
    [
        classes(debug={"limits": {"cpu": 2}}),
        classes(debug={"submitterLimits": {"tasks": 2}}),
        classes(groups=[{"name": "few", "quota": "25%", "namespaces": ["dev"], "acceptSurplus": False}]),
    ],
)
def test_it_stays_within_limits_and_hard_quotas(rules):
    story = run(scenario(nodes(cpu=8), duration="2h"), rules, flood(), quick(count=20))
    assert story.running("61m") == story.running("71m") == {"quick": 2, "flood": 6}


def test_express_tasks_share_fairly_among_themselves_and_are_charged():
    work = quick("a", "9h", namespace="ann", count=9), quick("b", "9h", namespace="ben", count=9)
    story = run(scenario(nodes(cpu=4), duration="2h"), classes(), flood(), *work)
    assert story.running("61m") == {"a": 2, "b": 2}
    assert story.job("a", "ann").submitter.allocated == 2000


def test_a_wide_express_task_reserves_out_of_turn():
    staggered = [job(f"s{n}", template("20m"), count=9, maxRunning=1, at=f"{5 * n}m") for n in range(4)]
    story = run(scenario(nodes(cpu=4), duration="2h"), classes(), *staggered, quick(cpu=4, at="16m"))
    assert story.of("start", "time", job="quick") == [45 * MINUTE]


def test_it_backfills_first_but_delays_no_reservation():
    work = (
        job("long", template("3h"), expectedRuntime="3h"),
        job("small", template("20m"), count=99, maxRuntime="21m"),
        job("wide", template(cpu=2), namespace="big", at="1m"),
        quick(at="45m", maxRuntime="30m"),
        quick("slow", "4h", at="45m", maxRuntime="5h"),
    )
    story = run(scenario(nodes(cpu=2), duration="4h"), classes(), *work)
    assert story.of("start", "time", job="quick") == [HOUR]
    assert story.of("start", "time", job="wide") == [3 * HOUR]


@pytest.mark.parametrize(("express", "evicted"), [(True, False), (False, True)])
def test_fair_share_evicts_no_express_task(express, evicted):
    rules = classes(express=express, preemption={"fairShare": True})
    story = run(scenario(nodes(cpu=2), duration="3h"), rules, quick("a", "9h", at=0, count=2), flood(at="5m"))
    assert bool(story.of("evict", "job")) == evicted
