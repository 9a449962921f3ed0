"""Tasks with constraints that only kube-scheduler can check, and machines that refuse pods."""

import pytest

from kuntur.scheduling.cycle.negotiation import negotiate
from kuntur.scheduling.pool.outcomes import Ending
from tests.manifests import job, machine, nodes, policy, scenario, template
from tests.stories import Story, run

DEVICE = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]}
EVICTING = policy(preemption={"fairShare": True})
REFUSED = Ending(refusal="no device", unbound=True, unmodelled=True)


def submitted(*manifests):
    """The pool and the time after the manifests were applied, before any cycle."""
    simulation = Story(*manifests).simulation
    for action in simulation._script.pop_due(simulation.now):
        action()
    return simulation.pool, simulation.now


def offered(attempt):
    return {each.name for each in (attempt.machine, *attempt.alternatives)}


@pytest.mark.parametrize("refusing", [9, 400])
def test_a_task_reaches_the_one_machine_that_accepts_it(refusing):
    events = [{"at": 0, "machine": f"farm-{n}", "rejectPods": True} for n in range(refusing)]
    story = run(scenario(nodes(count=refusing), nodes("last", cpu=8), events=events), job("task"))
    assert story.of("start", "time", "machine") == [(refusing, "last")]


def test_only_machines_that_kuntur_would_accept_are_offered():
    pool, now = submitted(
        scenario(nodes(count=4, cpu=2), nodes("small")),
        machine("farm-2", start="false"),
        machine("farm-3", vacateTime="7s"),
        job("task", template(cpu=2, **DEVICE), rank='Machine == "farm-1"'),
    )
    (attempt,) = negotiate(pool, now).starts
    assert (attempt.machine.name, offered(attempt)) == ("farm-1", {"farm-0", "farm-1"})


def test_a_refusal_turns_a_pin_into_offers_of_the_machines_not_yet_tried():
    pool, now = submitted(scenario(nodes(count=700)), job("task"))
    offers = []
    for second in range(3):
        (attempt,) = negotiate(pool, now + second).starts
        offers.append(offered(attempt))
        pool.end(attempt, REFUSED, now + second)
    assert [len(each) for each in offers] == [1, 501, 198]
    assert len(set().union(*offers)) == 700


def test_a_machine_is_tried_again_when_the_task_that_held_its_device_ends():
    pool, now = submitted(scenario(nodes(cpu=2)), job("pair", template(**DEVICE), count=2))
    first, second = negotiate(pool, now).starts
    pool.began(first, now)
    pool.end(second, REFUSED, now + 5)
    (third,) = negotiate(pool, now + 6).starts
    pool.end(third, REFUSED, now + 11)
    assert negotiate(pool, now + 12).starts == []
    pool.end(first, Ending(0), now + 20)
    assert len(negotiate(pool, now + 20).starts) == 1


@pytest.mark.parametrize(("constraint", "disturbs"), [({}, True), (DEVICE, False)])
def test_an_unproven_task_neither_evicts_nor_reserves(constraint, disturbs):
    pool = scenario(nodes(count=2, cpu=2), duration="3h")
    task = job("task", template(cpu=2, **constraint), at="10m")
    evicting = run(pool, EVICTING, job("hog", template("10h"), namespace="other", count=4), task)
    small = [
        job(f"small-{n}", template(f"{7 + n}m"), namespace="other", count=99, maxRunning=1) for n in range(4)
    ]
    assert bool(evicting.of("evict", "job")) == bool(run(pool, *small, task).of("reserve", "job")) == disturbs
    if not disturbs:
        assert "only kube-scheduler checks resource claims" in evicting.job("task").wait.message


def test_a_task_evicts_only_where_its_job_has_run():
    story = run(
        scenario(nodes(count=3, cpu=2), duration="2h"),
        EVICTING,
        job("task", template("10h", **DEVICE), count=3, maxRunning=1),
        job("hog", template("10h"), namespace="other", count=5, at="1m"),
        job("task", template("10h", **DEVICE), count=3, maxRunning=3, at="1h"),
    )
    assert story.of("evict", "machine") == story.of("start", "machine", job="task")[:1]
