"""Dedicated hosts, data classes, owners, `preempt` and draining."""

import pytest

from kuntur.scheduling.model.machine import OwnerReport
from tests.manifests import job, machine, nodes, policy, scenario, template
from tests.stories import Story, run

LONG = template("10h")
CUSTOMER = [{"name": "customer", "namespaces": ["finance"]}]
WITH_LEGACY = scenario(nodes(), nodes("legacy"), duration="1h"), machine("legacy", dedicated="billing")


@pytest.mark.parametrize(
    ("requirements", "reached"),
    [
        ('DedicatedHost && (Machine == "legacy")', True),
        ('(TARGET.Name =?= "legacy" && Cpus > 0) && TARGET.DedicatedHost == true', True),
        ('(Machine == "other" || "LEGACY" == machine) && dedicatedhost is true', True),
        ('DedicatedHost && member(Machine, {"legacy", "other"})', True),
        ('DedicatedHost && Machine == "other"', False),
        ('Machine == "legacy"', False),
        ("DedicatedHost", False),
        ('DedicatedHost && Machine != "farm"', False),
        ('DedicatedHost && (Machine == "other" || Cpus > 0)', False),
        ('(DedicatedHost || Cpus > 0) && Machine == "legacy"', False),
    ],
)
def test_requirements_reach_a_dedicated_host_only_if_they_demand_one_and_name_it(requirements, reached):
    legacy = nodes("legacy", taints=[{"key": "kuntur.dev/dedicated", "value": "old"}])
    story = run(
        scenario(nodes(), legacy), machine("legacy", dedicated="old"), job("a", requirements=requirements)
    )
    assert story.of("start", "machine") == ["legacy"] * reached


def test_a_dedicated_host_runs_only_the_jobs_that_ask_for_it_and_they_run_nowhere_else():
    story = run(
        *WITH_LEGACY,
        job("flood", LONG, count=9),
        job("named", requirements='Machine == "legacy"'),
        job("tolerant", template(tolerations=[{"key": "kuntur.dev/dedicated", "operator": "Exists"}])),
        job("misspelt", dedicatedHost="biling"),
        job("asks", count=2, dedicatedHost="billing", namespace="sales", at="5m"),
    )

    assert story.of("start", "job", "machine") == [("flood", "farm"), ("asks", "legacy"), ("asks", "legacy")]
    assert "set spec.dedicatedHost to billing" in story.job("named").wait.message
    assert "set spec.dedicatedHost" in story.job("tolerant").wait.message
    assert "dedicated" not in story.job("flood").wait.message
    assert story.job("misspelt").wait.message == "no machine matches: all are not dedicated to biling"


def test_denials_add_up_over_all_classes_and_the_machine():
    classes = [{"name": name, "spec": {"deniedDataClasses": [name]}} for name in "ab"]
    story = run(
        scenario(nodes(cpu=9)),
        policy(dataClasses=[{"name": name} for name in "abcd"], machineClasses=classes),
        machine("farm", deniedDataClasses=["c"]),
        *(job(name, dataClasses=[name]) for name in "abcd"),
    )
    assert story.of("start", "job") == ["d"]
    assert story.job("b").wait.message == "no machine matches: all are barred from its data (b)"


def test_a_misspelt_class_stops_the_job_or_the_machine_that_names_it():
    story = run(
        scenario(nodes(count=2)),
        policy(dataClasses=CUSTOMER),
        machine("farm-0", deniedDataClasses=["custmer"]),
        job("typo", dataClasses=["costumer"]),
        job("plain", count=2),
    )
    assert story.of("start", "job", "machine") == [("plain", "farm-1")] * 2
    assert (
        "costumer is not among the Policy's dataClasses, which has customer" in story.job("typo").hold.message
    )
    assert story.machine("farm-0").state == "Invalid"


@pytest.mark.parametrize(
    "change",
    [
        [policy(dataClasses=CUSTOMER), machine("farm", deniedDataClasses=["customer"], at="5m")],
        [
            policy(dataClasses=[{"name": "customer"}]),
            machine("farm", deniedDataClasses=["customer"]),
            policy(dataClasses=CUSTOMER, at="5m"),
        ],
    ],
)
def test_a_class_that_is_denied_or_carried_later_evicts_at_once(change):
    story = run(scenario(nodes(cpu=2)), *change, job("a", LONG, namespace="finance"), job("b", LONG))
    assert story.of("evict", "time", "job", "reason") == [(300, "a", "DataClass")]
    assert len(story.of("start", "job")) == 2


def test_a_task_takes_a_safe_machine_before_a_tighter_one_that_may_evict():
    story = run(scenario(nodes("desk"), nodes(cpu=2)), machine("desk", ownerIdle="1m"), job("a", count=3))
    assert story.of("start", "machine") == ["farm", "farm", "desk"]


def test_a_silent_agent_means_that_the_owner_is_there():
    story = Story(scenario(nodes()), machine("farm", ownerIdle="15m"), job("a", LONG))
    start = story.simulation.start
    story.pool.machines.set_report("farm", None)
    story.simulation.at(
        60, lambda: story.pool.machines.set_report("farm", OwnerReport(0, 0, expires=start + 100))
    )

    story.simulation.run()

    assert [(each["time"], each.get("reason")) for each in story.events] == [(60, None), (100, "Owner")]
    assert "agent is silent" in story.machine("farm").reason


def test_expressions_see_the_owner_too():
    visit = [
        {"at": 90, "machine": "farm", "ownerPresent": True},
        {"at": 600, "machine": "farm", "ownerPresent": False},
    ]
    terms = {
        "start": "KeyboardIdle >= 900 && LoadAvg < 0.3",
        "preempt": "KeyboardIdle < 60",
        "retirementTime": 0,
    }
    story = run(scenario(nodes(), events=visit), machine("farm", **terms), job("a", LONG))
    assert story.of("evict", "time", "reason") == [(90, "Preempt")]
    assert story.of("start", "time") == [0, 1500]


@pytest.mark.parametrize(
    ("terms", "own", "evicted"),
    [({}, None, 3600), ({"retirementTime": "2h"}, "20m", 1200), ({"retirementTime": 60}, "9h", 300)],
)
def test_preempt_waits_for_the_retirement_which_a_job_can_only_shorten(terms, own, evicted):
    story = Story(
        scenario(nodes()), machine("farm", preempt=True, at="5m", **terms), job("a", LONG, retirementTime=own)
    )
    states = []
    while story.simulation.step():
        states.append(story.machine("farm").state)

    assert story.of("evict", "time", "reason") == [(evicted, "Preempt")]
    assert story.of("start", "time") == [0]
    assert ("Retiring" in states) == (evicted > 300)


def test_preempt_that_turns_false_during_the_retirement_evicts_nothing():
    story = run(scenario(nodes()), machine("farm", preempt="ClockMin == 9 * 60 + 5"), job("a", LONG))
    assert story.of("evict", "time") == []


def test_preempt_sees_the_task_and_its_submitter():
    terms = {"preempt": 'RemoteUser == "guest" || TotalJobRunTime >= 600 && JobPrio < 0', "retirementTime": 0}
    story = run(
        scenario(nodes(cpu=3), duration="15m"),
        machine("farm", **terms),
        job("low", LONG, priority=-1),
        job("plain", LONG),
        job("never", LONG, namespace="guest"),
    )
    assert story.of("evict", "time", "job") == [(600, "low")]
    assert "never" not in story.of("start", "job")


@pytest.mark.parametrize(
    ("terms", "evictions"),
    [
        ({"drain": True}, []),
        ({"drain": True, "drainBy": "2026-03-02T11:00:00+01:00"}, [(3600, "Drain")]),
        ({"drainBy": "2026-03-02T08:00:00Z"}, [(30, "Drain")]),
    ],
)
def test_draining_starts_nothing_and_evicts_only_at_its_deadline(terms, evictions):
    story = run(scenario(nodes()), machine("farm", at=30, **terms), job("a", LONG, count=2))
    assert story.of("start", "time") == [0]
    assert story.of("evict", "time", "reason") == evictions
    assert story.job("a").wait.reason == "MachinesOffline"
