"""Groups take back their quotas, and evictions lose as little work as they can."""

import pytest

from tests.manifests import job, nodes, policy, scenario, template
from tests.stories import Story, case, run

HOUR = 3600
GPU = "nvidia.com/gpu"


def group(name, quota, **more):
    return {"name": name, "quota": quota, "namespaces": [name.rpartition(".")[2]], **more}


def evicting(*groups, **preemption):
    return policy(groups=list(groups) or None, preemption={"fairShare": True, **preemption})


def long(cpu=1, **more):
    return template("99h", cpu=cpu, **more)


HALVES = group("a", "50%"), group("b", "50%")
LAB = group("lab", 16, acceptSurplus=False), group("lab.a", "50%"), group("lab.b", "50%")


def test_a_group_takes_its_quota_from_a_sibling_under_a_hard_parent():
    story = Story(*case("pools/sibling-under-hard-parent"))
    while story.simulation.step():
        assert len(list(story.pool.attempts())) <= 16
    assert story.of("evict", "time", "job") == [(2 * HOUR, "scan")] * 8
    assert story.of("start", "time", job="mesh") == [2 * HOUR] * 8


@pytest.mark.parametrize(("theirs", "ours"), [(1, 8), (4, 1), (8, 2), (2, 4)])
@pytest.mark.parametrize("machines", [2, 4])
def test_a_hard_parent_is_shared_whatever_the_sizes(machines, theirs, ours):
    story = run(
        scenario(nodes(count=machines, cpu=8), duration="3h"),
        evicting(*LAB),
        job("a", long(theirs), count=99, namespace="a"),
        job("b", long(ours), count=99, namespace="b", at="2h"),
    )
    assert story.running("125m") == {"a": 8 // theirs, "b": 8 // ours}
    assert len(story.of("evict", "job")) == 8 // theirs


def test_victims_on_several_machines_free_a_hard_quota_for_one_task():
    story = Story(
        scenario(nodes(count=16), nodes("big", cpu=8), duration="3h"),
        evicting(*LAB),
        job("a", long(), count=16, namespace="a"),
        job("b", long(8), namespace="b", at="10m"),
    )
    said = []
    story.simulation.at(HOUR / 2, lambda: said.append(story.job("b", "b").wait.message))
    story.simulation.run()

    assert said[0].startswith("tasks under the hard quota of group lab (16 cores' worth) are retiring")
    assert story.of("evict", "time") == [HOUR] * 8
    assert story.of("start", "time", "machine", job="b") == [(HOUR, "big")]


def test_what_a_child_leaves_goes_to_its_sibling_before_an_outsider():
    story = run(*case("pools/parent-quota-not-reclaimed"))
    assert story.running("125m") == {"fill": 8, "lattice": 24}


def test_a_wide_borrower_is_evicted_once_and_evicts_nothing_in_turn():
    story = run(*case("pools/wide-borrower-keeps-room"))
    assert story.of("evict", "time", "job") == [(2 * HOUR, "whole")]
    assert story.of("start", "time", job="daily") == [2 * HOUR] * 4
    assert story.of("start", "time", job="whole") == [0, 5 * HOUR]


def test_a_group_is_taken_below_its_quota_only_if_there_is_no_other_way():
    story = run(
        scenario(nodes(count=2, cpu=8), duration="3h"),
        evicting(group("a", 12), group("b", 4)),
        job("small", long(), count=8, namespace="b"),
        job("wide", long(8), namespace="b", at=60),
        job("own", long(), count=12, namespace="a", at="2h"),
    )
    assert story.running("125m") == {"small": 4, "own": 12}


def test_a_borrowers_reservation_gives_way():
    story = run(*case("pools/reservation-blocks-reclaim"))
    assert story.running("125m")["daily"] == 4


def test_a_borrowers_reservation_gives_up_the_room_that_it_has_gathered():
    story = run(
        scenario(nodes(cpu=16), duration="3h"),
        evicting(group("a", "75%"), group("b", "25%")),
        job("long", long(), count=2, namespace="b"),
        job("stream", template("7m"), count=999, namespace="b"),
        job("whole", long(16), namespace="b", priority=1, at=60),
        job("own", long(2), count=4, namespace="a", at="2h"),
    )
    assert story.of("start", "time", job="own") == [2 * HOUR] * 4
    assert story.of("evict", "job") == []


def test_a_task_with_a_reservation_still_takes_back_its_quota():
    story = run(
        scenario(nodes(cpu=16), duration="4h"),
        evicting(*HALVES, fairShare=False),
        job("long", long(), count=15, namespace="b"),
        job("stream", template("7m"), count=999, namespace="b", maxRunning=1),
        job("wide", long(8), namespace="a", at=60),
        policy(groups=list(HALVES), preemption={"fairShare": True}, at="2h"),
    )
    assert story.of("start", "time", job="wide") == [2 * HOUR]


def test_gpus_are_taken_back_by_a_group_that_borrows_cores():
    story = run(
        scenario(nodes(cpu=60), nodes("accel", cpu=8, resources={GPU: 8}), duration="5h"),
        evicting(*HALVES),
        job("cores", long(), count=60, namespace="a"),
        job("theirs", long(requests={GPU: 1}), count=8, namespace="b"),
        job("ours", long(requests={GPU: 1}), count=8, namespace="a", at="2h"),
    )
    assert story.running("125m") == {"cores": 60, "theirs": 4, "ours": 4}
    assert len(story.of("evict", "job")) == 4


def test_the_job_with_the_lowest_priority_loses_its_tasks_first():
    assert set(run(*case("pools/victim-priority")).of("evict", "job")) == {"background"}


def test_resumable_tasks_go_next_and_then_the_youngest():
    story = run(
        scenario(nodes(cpu=4), duration="3h"),
        evicting(*HALVES),
        *(job(f"j{n}", long(), namespace="b", resumable=n == 0, at=60 * n) for n in range(4)),
        job("own", long(), count=2, namespace="a", at="2h"),
    )
    assert sorted(story.of("evict", "job")) == ["j0", "j3"]


@pytest.mark.parametrize(("patience", "evicted", "starts"), [(None, 0, 130), (0, 2, 120)])
def test_nothing_is_evicted_for_room_that_is_about_to_be_free(patience, evicted, starts):
    story = run(
        scenario(nodes(cpu=4), duration="3h"),
        evicting(*HALVES, patience=patience),
        job("b", template("130m"), count=99, namespace="b", expectedRuntime="130m"),
        job("own", long(), count=2, namespace="a", at="2h"),
    )
    assert len(story.of("evict", "job")) == evicted
    assert story.of("start", "time", job="own") == [60 * starts] * 2


def test_a_wrong_estimate_delays_an_eviction_only_until_it_is_overdue():
    story = run(
        scenario(nodes(cpu=4), duration="3h"),
        evicting(*HALVES),
        job("b", long(), count=4, namespace="b", expectedRuntime="130m"),
        job("own", long(), count=2, namespace="a", at="2h"),
    )
    assert story.of("start", "time", job="own") == [130 * 60] * 2


def test_nothing_is_evicted_while_a_borrowers_tasks_keep_ending():
    story = run(
        scenario(nodes(cpu=20), duration="3h"),
        evicting(*HALVES),
        *(
            job(f"j{n}", template("100m"), count=9, namespace="b", maxRunning=1, at=300 * n)
            for n in range(20)
        ),
        job("own", long(), count=2, namespace="a", at="121m"),
    )
    assert story.of("evict", "job") == []
    assert story.of("start", "time", job="own") == [125 * 60, 130 * 60]
