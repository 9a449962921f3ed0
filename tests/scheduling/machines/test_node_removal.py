"""Nodes that an autoscaler or a cloud takes away."""

import pytest

from kuntur.sandbox.nodes import build_node
from kuntur.scheduling.pool.outcomes import Outcome
from kuntur.translation.machines import read_node, read_node_facts, write_node_facts
from tests.manifests import job, nodes, scenario
from tests.scheduling.gangs.launching import TERMINATED, Driven

SPOT = "aws-node-termination-handler/spot-itn"
DELETED = {"deletionTimestamp": "2026-03-02T09:00:00Z"}
SHUTTING_DOWN = {"status": "False", "message": "[PLEG is not healthy, node is shutting down]"}
PLANNED = [{"taint": "ToBeDeletedByClusterAutoscaler"}, {"taint": "karpenter.sh/disrupted"}, DELETED]
IMMINENT = [
    {"taint": SPOT},
    {"taint": "cloud.google.com/impending-node-termination"},
    {"ready": SHUTTING_DOWN},
    {"taint": "karpenter.sh/disrupted", "labels": {"karpenter.sh/capacity-type": "spot"}, **DELETED},
]
DONE = [{"taint": "node.kubernetes.io/out-of-service"}, {"taint": SPOT, "ready": {"status": "Unknown"}}]


def change(pool, name, taint=None, effect="NoSchedule", ready=None, **metadata):
    body = build_node(name, {"cpu": "1"}, taints=[{"key": taint, "effect": effect}] if taint else [])
    body["metadata"] |= metadata
    body["status"]["conditions"][0] |= ready or {}
    node = read_node(body, pool.now)
    pool.pool.machines.set_node(name, node)
    return node


def running(machines=2, **spec):
    pool = Driven(scenario(nodes(count=machines)), job("train", **spec))
    pool.cycle()
    return pool, pool.live[0].machine.name


@pytest.mark.parametrize("sign", PLANNED)
def test_a_node_that_an_autoscaler_has_chosen_lets_its_task_finish_and_takes_no_other(sign):
    pool, name = running(1, count=2)
    node = change(pool, name, **sign)
    assert not pool.cycle().stops
    pool.end(0)
    assert not pool.cycle().starts
    assert pool.job.wait.reason != "NoMatchingMachine"
    assert read_node_facts(name, write_node_facts(node), 0) == node
    change(pool, name)
    assert pool.cycle().starts


@pytest.mark.parametrize(
    ("sign", "reason"),
    [*((each, "NodeRemoved") for each in IMMINENT), *((each, "NodeLost") for each in DONE)],
)
def test_the_task_on_a_node_that_is_taken_away_moves_at_once_and_for_free(sign, reason):
    pool, name = running(retries=0)
    change(pool, name, **sign)
    assert [each.stopping for each in pool.cycle().stops] == [reason]
    assert pool.end(0, TERMINATED, told_to_stop=reason) is Outcome.EVICTED
    (moved,) = pool.cycle().starts
    assert moved.machine.name != name
    assert not pool.job.tasks.failures


def test_a_gang_starts_again_whole_when_one_of_its_nodes_is_taken_away():
    pool, name = running(3, count=2, gang={"size": 2}, retries=0)
    change(pool, name, SPOT)
    assert pool.stop_the_rest() == {0: "NodeRemoved", 1: "Gang"}
    again = {each.machine.name for each in pool.cycle().starts}
    assert len(again - {name}) == 2


def test_a_node_that_the_autoscaler_does_not_need_is_used_last():
    _, first_choice = running()
    for count, used in ((1, False), (2, True)):
        pool = Driven(scenario(nodes(count=2)), job("train", count=count))
        for name in list(pool.pool.machines.by_name):
            taint = "DeletionCandidateOfClusterAutoscaler" if name == first_choice else None
            change(pool, name, taint, "PreferNoSchedule")
        machines = [each.machine.name for each in pool.cycle().starts]
        assert (len(machines), first_choice in machines) == (count, used)
