"""Nodes that are removed, or that fall silent."""

import pytest

from tests.manifests import job, nodes, scenario, template
from tests.stories import case, run


def test_a_node_is_removed_while_its_task_retires_and_comes_back():
    story = run(*case("node-removed-while-retiring"))
    assert story.of("evict", "time", "job", "reason") == [(1200, "long", "NodeLost")]
    assert story.of("start", "time", job="mine") == [1800]
    assert {each.phase for each in story.simulation.jobs.values()} == {"Succeeded"}


@pytest.mark.parametrize("back", [10, 300])
@pytest.mark.parametrize(
    "terms", [{"preempt": "TotalJobRunTime > 1"}, {"rank": "JobPrio", "rankPreempts": True}]
)
def test_the_deadline_of_a_removed_machine_touches_neither_its_successor_nor_anything_else(back, terms):
    setting, policy, *_ = case("node-removed-while-retiring")
    setting["spec"]["events"] = [
        {"at": 70 + later, "machine": "lent", "removed": not later} for later in (0, back)
    ]
    policy["spec"]["machineClasses"][0]["spec"] = {**terms, "retirementTime": "100s"}
    story = run(setting, policy, job("first", template(90)), job("second", template(90), priority=1, at=5))
    assert {each.phase for each in story.simulation.jobs.values()} == {"Succeeded"}


def silent(count, *changes, others=()):
    """Ten machines that each run a long task. Some fall silent after a minute."""
    events = [{"at": at, "machine": f"farm-{n}", "ready": at != 60} for at, some in changes for n in some]
    events += [{"at": 60, "machine": f"farm-{n}", "ready": False} for n in range(count)]
    pool = scenario(nodes(count=10), *others, events=events, duration="4h")
    return run(pool, job("a", template("3h"), count=10))


def test_the_tasks_of_a_few_silent_nodes_are_given_up_together():
    assert silent(5).of("evict", "time") == [660] * 5


def test_when_most_nodes_are_silent_they_are_given_up_slowly():
    assert silent(6).of("evict", "time") == [660, 760, 860, 960, 1060, 1160]


def test_when_all_are_silent_none_is_given_up_whatever_the_control_planes_own_node_says():
    role = "node-role.kubernetes.io/control-plane"
    head = nodes("head", labels={role: ""}, taints=[{"key": role}])
    story = silent(10, (7200, range(5)), (7210, range(5, 10)), others=[head])
    assert (story.of("evict", "time"), story.job("a").phase) == ([], "Succeeded")


def test_a_node_that_stays_silent_after_an_outage_gets_the_whole_wait_again():
    assert silent(10, (7200, range(9))).of("evict", "time", "machine") == [(7800, "farm-9")]
