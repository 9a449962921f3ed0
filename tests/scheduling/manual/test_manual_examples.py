"""The worked examples of docs/scheduling.md and docs/failures.md, run in the simulator."""

import pytest

from tests.manifests import job, machine, nodes, policy, scenario, template
from tests.stories import case, run

MINUTE, HOUR = 60, 3600


def backlog(namespace, runtime="30d", name="work", **spec):
    """A Job with more one-core tasks than the pool can run."""
    return job(name, template(runtime), namespace=namespace, count=9999, **spec)


def real_priority(story, name):
    accountant = story.pool.submitters.accountant
    accountant.settle_all(story.simulation.now)
    return accountant.accounts[name].real


def test_a_task_must_fit_on_one_machine():
    story = run(
        scenario(nodes("farm", 2, cpu=4), duration="1m"),
        job("first", template("1h", cpu=3), count=2),
        job("two", template(cpu=2), at="1s"),
        job("one", template(cpu=1), at="2s"),
    )
    assert story.of("start", "job") == ["first", "first", "one"]


def test_four_cores_and_a_gpu_weigh_twelve():
    gpu = {"nvidia.com/gpu": 1}
    story = run(scenario(nodes(cpu=4, resources=gpu)), job("train", template("1s", cpu=4, requests=gpu)))
    assert story.pool.submitters.accountant.accounts["lab"].usage_seconds == 12


@pytest.mark.parametrize(("after", "real"), [("1h", 0.77), ("1d", 5.25), ("2d", 7.63), ("3d", 3.81)])
def test_priority_follows_usage(after, real):
    story = run(
        scenario(nodes(cpu=10), duration=after),
        job("work", template("2d"), namespace="alice", count=10),
        job("keeps-the-run-going", template(cpu=99)),
    )
    assert real_priority(story, "alice") == pytest.approx(real, abs=0.006)


def test_a_newcomer_gets_nine_of_ten_cores_that_become_free_together():
    story = run(scenario(nodes(cpu=10), duration="25h"), backlog("alice", "1d"), backlog("bob", at="23h"))
    assert story.of("start", "namespace", time=24 * HOUR) == ["bob", "alice"] + ["bob"] * 8


def test_newcomers_share_in_inverse_proportion_to_their_factors():
    factors = {"a": 1000, "b": 2000, "c": 4000}
    story = run(
        scenario(nodes(cpu=100), duration="1m"),
        policy(submitters=[{"name": name, "priorityFactor": each} for name, each in factors.items()]),
        *map(backlog, factors),
    )
    assert story.running("0s", by="namespace") == {"a": 57, "b": 29, "c": 14}


def test_in_the_long_run_four_times_the_factor_gets_half_as_much():
    story = run(
        scenario(nodes(cpu=30), duration="7d"),
        policy(submitters=[{"name": "b", "priorityFactor": 4000}]),
        backlog("a", "12h"),
        backlog("b", "12h"),
    )
    assert story.running("0s", by="namespace") == {"a": 24, "b": 6}
    assert story.running("6d", by="namespace") == {"a": 20, "b": 10}


@pytest.mark.parametrize(
    ("busy", "surplus", "cores"),
    [
        (("physics", "biology", "art"), True, (50, 30, 20)),
        (("biology", "art"), True, (60, 40)),
        (("biology", "art"), False, (80, 20)),
        (("art",), False, (20,)),
    ],
)
def test_groups_divide_the_pool_by_quota(busy, surplus, cores):
    groups = [
        {"name": "physics", "quota": "50%", "namespaces": ["physics"]},
        {"name": "biology", "quota": "30%", "namespaces": ["biology"]},
        {"name": "art", "quota": "20%", "namespaces": ["art"], "acceptSurplus": surplus},
    ]
    story = run(scenario(nodes(cpu=100), duration="1m"), policy(groups=groups), *map(backlog, busy))
    assert story.running("0s", by="namespace") == dict(zip(busy, cores, strict=True))


@pytest.mark.parametrize(
    ("order", "priority", "cores"),
    [("Share", 0, {"first": 5, "second": 5}), ("FIFO", 0, {"first": 10}), ("Share", 1, {"second": 10})],
)
def test_a_second_job_of_one_submitter(order, priority, cores):
    story = run(
        scenario(nodes(cpu=10), duration="11m"),
        policy(fairShare={"jobOrder": order}),
        backlog("lab", "10m", "first"),
        backlog("lab", "10m", "second", at="5m", priority=priority),
    )
    assert story.running("9m") == {"first": 10}
    assert story.running("10m") == cores


@pytest.mark.parametrize(
    ("spec", "chosen"),
    [({}, "small"), ({"rank": "Memory"}, "large"), ({"rank": "Memory", "namespace": "physics"}, "owned")],
)
def test_which_machine_a_task_goes_to(spec, chosen):
    story = run(
        scenario(
            nodes("large", cpu=16, memory="64Gi"),
            nodes("owned", cpu=2, memory="8Gi"),
            nodes("small", cpu=4, memory="16Gi"),
        ),
        machine("owned", rank='Namespace == "physics"', rankPreempts=True),
        job("task", **spec),
    )
    assert story.of("start", "machine") == [chosen]


def test_a_claim_keeps_room_for_its_submitter():
    story = run(
        scenario(nodes(), duration="25m"),
        policy(claimWorklife="20m"),
        backlog("alice", "8m"),
        backlog("bob", "8m", at="1m"),
    )
    turns = [(0, "alice"), (8 * MINUTE, "alice"), (16 * MINUTE, "alice"), (24 * MINUTE, "bob")]
    assert story.of("start", "time", "namespace") == turns


@pytest.mark.parametrize(
    ("arrival", "runtime", "preempts", "evicted", "starts"),
    [
        (20, "3h", True, [60], 60),
        (90, "3h", True, [90], 90),
        (20, "40m", True, [], 40),
        (20, "3h", False, [], 180),
    ],
)
def test_an_owner_preempts_a_guest_after_its_retirement(arrival, runtime, preempts, evicted, starts):
    story = run(
        scenario(nodes("owned")),
        machine("owned", rank='Namespace == "physics"', rankPreempts=preempts),
        job("guest", template(runtime), namespace="guests"),
        job("own", namespace="physics", at=f"{arrival}m"),
    )
    assert story.of("evict", "time") == [each * MINUTE for each in evicted]
    assert story.of("start", "time", job="own") == [starts * MINUTE]
    assert story.job("guest", "guests").phase == "Succeeded"


def test_a_victim_that_ignores_sigterm_has_two_more_minutes():
    story = run(
        scenario(nodes("owned")),
        machine("owned", rank='Namespace == "physics"', rankPreempts=True),
        job("guest", template("3h", sim={"ignore-sigterm": "true"}), namespace="guests"),
        job("own", namespace="physics", at="20m"),
    )
    assert story.of("start", "time", job="own") == [62 * MINUTE]


def test_victims_are_signalled_together():
    story = run(
        scenario(nodes("owned", cpu=2)),
        machine("owned", rank='Namespace == "physics"', rankPreempts=True),
        job("early", template("3h")),
        job("late", template("3h"), at="30m"),
        job("own", template(cpu=2), namespace="physics", at="40m"),
    )
    assert story.of("evict", "time") == [90 * MINUTE] * 2


@pytest.mark.parametrize(("preempts", "victims"), [(True, 6), (False, 0)])
def test_preemption_for_fair_share(preempts, victims):
    story = run(
        scenario(nodes(cpu=10), duration="61m"),
        policy(preemption={"fairShare": preempts}),
        backlog("alice"),
        backlog("bob", at="30m"),
    )
    assert story.of("evict", "time", "namespace") == [(HOUR, "alice")] * victims
    assert story.of("start", "time", namespace="bob") == [HOUR] * victims


def test_a_group_takes_back_its_quota():
    groups = [
        {"name": "physics", "quota": "60%", "namespaces": ["physics"]},
        {"name": "biology", "quota": "40%", "namespaces": ["biology"]},
    ]
    story = run(
        scenario(nodes(cpu=10), duration="3h"),
        policy(groups=groups, preemption={"fairShare": True}),
        backlog("physics"),
        backlog("biology", at="2h"),
    )
    assert story.of("evict", "time", "namespace") == [(2 * HOUR, "physics")] * 4


@pytest.mark.parametrize(
    ("estimate", "limit", "backfills"),
    [
        ("20m", {"maxRuntime": "10m"}, True),
        ("20m", {"maxRuntime": "20m"}, False),
        ("20m", {"expectedRuntime": "5m"}, False),
        (None, {"maxRuntime": "10m"}, False),
    ],
)
def test_a_large_task_reserves_a_machine(estimate, limit, backfills):
    staggered = (
        backlog("alice", "20m", expectedRuntime=estimate, maxRunning=n + 1, at=f"{5 * n}m") for n in range(4)
    )
    story = run(
        scenario(nodes(cpu=4), duration="46m"),
        *staggered,
        job("large", template("1h", cpu=4), namespace="bob", at="16m"),
        job("short", template("5m"), namespace="carol", at="32m", **limit),
    )
    assert story.of("start", "time", namespace="alice") == [n * MINUTE for n in (0, 5, 10, 15, 20, 25)]
    assert story.of("reserve", "time") == [30 * MINUTE]
    assert story.of("start", "time", job="short") == [32 * MINUTE] * backfills
    assert story.of("start", "time", job="large") == [45 * MINUTE]


def test_an_eviction_costs_no_retry():
    story = run(
        scenario(nodes()),
        job("task", template("1h", sim={"exit-code": 1}), retries=1),
        machine("farm", drainBy="2026-03-02T09:10:00Z", at="5m"),
        machine("farm", at="20m"),
    )
    assert [each["event"] for each in story.events] == ["start", "evict"] + ["start", "finish"] * 2
    assert story.job("task").phase == "Failed"


def test_the_broken_machine_of_the_page_on_failures():
    pool, sweep = case("broken-machine")
    story = run(pool, {**sweep, "spec": {**sweep["spec"], "retries": 0}})
    failures = [1, 1, 1, 1, 2, 13, HOUR + 14, 3 * HOUR + 15]
    assert story.of("finish", "time", machine="farm-2") == failures
    assert len(story.of("finish", "index", exitCode=0)) == 195

    story = run(pool, {**sweep, "spec": {**sweep["spec"], "retries": 1}})
    assert story.job("sweep").phase == "Succeeded"
