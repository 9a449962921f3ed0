"""Shares of each resource, the cost of memory, room that goes round, and the users of one submitter."""

from collections import Counter

import pytest

from kuntur.scheduling.reports.analysis import diagnose
from kuntur.scheduling.reports.entitlements import shares
from tests.manifests import job, machine, nodes, policy, scenario, template
from tests.stories import case, run

GPU = "nvidia.com/gpu"


def group(name, quota, **more):
    return {"name": name, "quota": quota, "namespaces": [name.rpartition(".")[2]], **more}


def holds(story, at):
    """How many tasks of each namespace run just after this many seconds."""
    tally = Counter()
    for event in story.events:
        if event["time"] <= at and event["event"] in ("start", "finish", "evict"):
            tally[event["namespace"]] += 1 if event["event"] == "start" else -1
    return dict(+tally)


def on_device(runtime="1h", cpu=1, device=GPU):
    return template(runtime, cpu=cpu, requests={device: 1})


def test_a_group_that_uses_cores_keeps_its_claim_to_gpus():
    story = run(*case("pools/gpus-between-siblings"))
    for at in range(2 * 3600, 12 * 3600, 600):
        assert (holds(story, at)["a-gpu"], holds(story, at)["b-gpu"]) == (8, 8)


@pytest.mark.parametrize("device", [GPU, "example.com/fpga"])
def test_each_device_is_shared_on_its_own_at_every_level(device):
    story = run(
        scenario(nodes(cpu=60), nodes("accel", cpu=8, resources={device: 8}), duration="3h"),
        policy(groups=[group("sci", "50%"), group("sci.a", "75%"), group("sci.b", "25%"), group("c", "50%")]),
        job("grid", template("9h"), count=60, namespace="a"),
        *(job(name, on_device(device=device), count=99, namespace=name, at=60) for name in "abc"),
    )
    assert story.running("150m") == {"grid": 60, "a": 3, "b": 1, "c": 4}


def test_a_device_that_is_not_scarce_is_no_way_past_the_quota_of_cores():
    story = run(
        scenario(nodes(cpu=8, resources={"example.com/kvm": 1000}), duration=1),
        policy(groups=[group("a", "25%"), group("b", "75%")]),
        job("a", on_device(device="example.com/kvm"), count=99, namespace="a"),
        job("b", count=99, namespace="b"),
    )
    assert story.running(0) == {"a": 2, "b": 6}


def test_gpu_tasks_do_not_take_all_the_cores_of_a_sibling():
    story = run(
        scenario(nodes(cpu=16, resources={GPU: 4}), duration="3h"),
        policy(groups=[group("all", "100%"), group("all.a", "50%"), group("all.b", "50%")]),
        machine("farm", keepPerDevice={"cpu": 0, "memory": 0}),
        job("a", on_device(cpu=4), count=99, namespace="a"),
        job("b", template("1h", cpu=4), count=99, namespace="b", at=60),
    )
    assert story.running("150m") == {"a": 2, "b": 2}


def test_priority_orders_the_jobs_of_a_group_whatever_they_compete_for():
    story = run(
        scenario(nodes(cpu=4, resources={GPU: 4}), duration=1),
        policy(groups=[group("lab", "100%")]),
        job("grid", count=9),
        job("train", on_device(), count=9, priority=1),
    )
    assert story.running(0) == {"train": 4}


def hard_quota(quota, *jobs):
    pool = scenario(
        nodes(cpu=32, memory="64Gi"), nodes("gpu", cpu=8, memory="16Gi", resources={GPU: 3}), duration=1
    )
    return run(pool, policy(groups=[group("lab", quota, acceptSurplus=False)]), *jobs)


def test_a_hard_percentage_limits_each_resource_and_rounds_devices_up():
    story = hard_quota("50%", job("grid", count=99), job("train", on_device(), count=9))
    assert story.running(0) == {"grid": 18, "train": 2}
    assert hard_quota("50%", job("big", template(memory="10Gi"), count=9)).running(0) == {"big": 4}


def test_a_hard_number_limits_the_total_weight():
    assert hard_quota(20, job("grid", count=99)).running(0) == {"grid": 20}
    assert hard_quota(20, job("train", on_device(), count=9)).running(0) == {"train": 2}


def test_a_number_keeps_its_cores_in_a_pool_with_gpus():
    story = hard_quota(16)
    assert story.pool.submitters.groups.by_name["lab"].quota == {"weight": 16_000, "cpu": 16_000, GPU: 750}


def test_percentages_leave_out_cordoned_nodes():
    assert holds(run(*case("pools/quota-counts-dead-nodes")), 7500) == {"north": 8, "south": 8}


def test_a_hard_percentage_follows_the_desktops_and_holds_no_job_for_them():
    story = run(
        scenario(nodes(cpu=4), nodes("desk", cpu=12), duration="3h"),
        machine("desk", windows=[{"from": "11:00", "to": "23:00"}]),
        policy(groups=[group(name, "50%", acceptSurplus=False) for name in "ab"]),
        job("small", template("9h"), count=99, namespace="a"),
        job("wide", template("9h", cpu=4), count=9, namespace="b"),
    )
    assert (story.running("1h"), story.running("2h")) == ({"small": 2}, {"small": 8, "wide": 2})
    story = run(
        scenario(nodes(cpu=4), nodes("desk", cpu=12), duration="1h"),
        machine("desk", windows=[{"from": "11:00", "to": "23:00"}]),
        policy(groups=[group("lab", "50%", acceptSurplus=False)]),
        job("wide", template(cpu=4)),
    )
    assert (story.job("wide").hold, story.job("wide").wait.reason) == (None, "Quota")


def test_an_odd_machine_goes_round():
    finished = Counter(run(*case("pools/groups-forget-usage")).of("finish", "namespace"))
    assert finished == pytest.approx({"red": 131, "blue": 121}, abs=3)


def test_one_gpu_goes_round_by_quota():
    story = run(
        scenario(nodes(cpu=8, resources={GPU: 1}), duration="100h"),
        policy(groups=[group("a", "80%"), group("b", "20%")]),
        *(job(name, on_device(), count=200, namespace=name) for name in "ab"),
    )
    assert Counter(story.of("finish", "job")) == pytest.approx({"a": 80, "b": 20}, abs=2)


def test_past_usage_costs_a_group_none_of_its_quota():
    story = run(
        scenario(nodes(cpu=10), duration="50h"),
        policy(groups=[group("a", "60%"), group("b", "40%")]),
        job("past", template("48h", cpu=10), namespace="a"),
        *(job(name, template("9h"), count=99, namespace=name, at="47h") for name in "ab"),
    )
    assert story.running("49h") == {"a": 6, "b": 4}


@pytest.mark.parametrize(("weights", "weight"), [(None, 4000), ({"cpu": 1}, 1000), ({"memory": 0.5}, 8000)])
def test_memory_costs_the_cores_that_go_with_it_unless_weights_are_given(weights, weight):
    story = run(
        scenario(nodes(cpu=16, memory="64Gi"), duration=1),
        policy(fairShare={"resourceWeights": weights} if weights else None),
        job("big", template(memory="16Gi")),
    )
    assert story.job("big").submitter.allocated == weight


@pytest.mark.parametrize("groups", [None, [group("a", "50%"), group("b", "50%")]])
def test_tasks_that_fill_the_memory_get_no_more_than_their_share(groups):
    story = run(
        scenario(nodes(cpu=16, memory="64Gi"), duration=1),
        policy(groups=groups),
        job("big", template(memory="16Gi"), count=99, namespace="a"),
        job("small", template(memory="4Gi"), count=99, namespace="b"),
    )
    assert story.running(0) == {"big": 2, "small": 8}


@pytest.mark.parametrize("order", ["Share", "FIFO"])
def test_users_share_equally_and_priority_orders_only_their_own_jobs(order):
    story = run(
        scenario(nodes(cpu=9), duration=1),
        policy(fairShare={"jobOrder": order}),
        job("urgent", count=99, user="ann", priority=1),
        job("later", count=99, user="ann"),
        job("other", count=99, user="ben"),
        job("nameless", count=99, priority=-1),
    )
    assert story.running(0) == {"urgent": 3, "other": 3, "nameless": 3}


def test_users_take_turns_on_one_core():
    story = run(scenario(nodes()), job("a", count=2, user="ann", priority=1), job("b", count=2, user="ben"))
    assert story.of("start", "job") == ["a", "b", "a", "b"]


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        ([group("a", "100%")], "its namespace is in no group, and the groups' quotas leave nothing over"),
        ([group("a", 9)], "its namespace is in no group, and the groups' quotas leave nothing over"),
        ([group("a", "90%"), group("lab", 0)], "group lab has a quota of 0"),
        ([group("lab", "90%"), group("lab.a", "100%")], "the children of group lab have all of its quota"),
        ([group("a", "90%")], None),
    ],
)
def test_work_without_a_quota_is_told_that_it_may_never_start(groups, cause):
    story = run(
        scenario(nodes(cpu=2), duration=9),
        policy(groups=groups),
        job("busy", count=9, namespace="a"),
        job("late", at=1),
    )
    found, wait = diagnose(story.pool, story.job("late"), story.simulation.now), story.job("late").wait
    assert wait.reason == "WaitingForRoom"
    if cause:
        assert wait.message == f"{cause}; tasks start only in room that no other group wants"
        assert (found.prospect, found.verdict) == ("Perhaps", wait.message)
    else:
        assert found.prospect == "Yes"


@pytest.mark.parametrize("hard", [False, True])
def test_entitlements_are_what_the_groups_get_of_each_resource(hard):
    story = run(
        scenario(nodes(cpu=32), nodes("gpu", cpu=8, resources={GPU: 8}), duration=1),
        policy(groups=[group("a", "50%", acceptSurplus=not hard), group("b", "50%")]),
        job("grid", count=99, namespace="a", requirements="Gpus == 0"),
        *(job("train", on_device(), count=99, namespace=name, priority=1) for name in "ab"),
    )
    groups = shares(story.pool, story.simulation.now).groups
    assert [(each.quota, each.allocated, each.demand) for each in groups["b"].resources.values()] == [
        (20, 4, 99),
        (4, 4, 99),
    ]
    assert groups["a"].resources["cpu"].allocated == (20 if hard else 36)
    for share in groups.values():
        for each in (share, *share.resources.values()):
            assert each.entitlement == pytest.approx(each.allocated)


def test_cores_that_memory_idles_are_counted_once_in_the_entitlements():
    story = run(
        scenario(nodes(cpu=16, memory="64Gi"), duration=1), job("big", template(memory="16Gi"), count=9)
    )
    share = shares(story.pool, story.simulation.now).submitters["lab"]
    assert (share.allocated, share.entitlement, share.demand) == (16, 16, 36)
