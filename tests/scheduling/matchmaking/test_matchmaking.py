import pytest

from kuntur.classad import Expression
from kuntur.scheduling.matchmaking import matchmaker
from tests.manifests import job, machine, nodes, policy, scenario, template
from tests.stories import Story, run


@pytest.mark.parametrize(
    "fact",
    [
        'MY.Owner == "ann" && Namespace == "lab" && JobName == "a" && JobPrio == 3',
        "RequestCpus =?= 1.5 && RequestMemory =?= 954 && RequestGpus =?= 1 && RequestDisk =?= 2048",
        "QDate == time() && MaxRuntime == 7200 && member(2, MY.Sizes)",
        'Machine == "farm" && Name == Machine && Arch =?= "X86_64" && OpSys =?= "LINUX"',
        "Cpus =?= 4 && Memory =?= 4096 && Gpus =?= 2 && Disk == 100 * 1024 * 1024 && TotalCpus == Cpus",
        'Labels["example.org/Rack"] == "7" && !Preemptible && !DedicatedHost',
        "ClockMin == 9 * 60 && ClockDay == 1",
    ],
)
def test_the_ads(fact):
    node = nodes(cpu=4, resources={"amd.com/gpu": 2}, labels={"example.org/Rack": 7})
    pod = template(cpu="1500m", memory="1G", requests={"amd.com/gpu": 1, "ephemeral-storage": "2Mi"})
    spec = {"user": "ann", "priority": 3, "maxRuntime": "2h", "attributes": {"Sizes": [1, 2]}}

    assert run(scenario(node), job("a", pod, requirements=fact, **spec)).of("start", "time") == [0]
    assert run(scenario(node, duration=59), job("a", pod, requirements=f"!({fact})", **spec)).events == []


def test_a_machine_overrides_the_first_class_that_selects_it_field_by_field():
    desks = {"matchExpressions": [{"key": "role", "operator": "In", "values": ["desk"]}]}
    classes = [
        {
            "name": "desks",
            "nodeSelector": desks,
            "spec": {"start": "Welcome", "attributes": {"Welcome": False}},
        },
        {"name": "rest", "spec": {"start": False}},
    ]
    story = run(
        scenario(nodes("desk", 4, labels={"role": "desk"}), nodes("farm"), duration=1),
        policy(machineClasses=classes),
        machine("desk-1"),
        machine("desk-2", start=True),
        machine("desk-3", attributes={"Welcome": True}),
        job("a", count=9),
    )
    assert story.of("start", "machine") == ["desk-2", "desk-3"]


def test_start_follows_the_clock_and_turning_false_evicts_nothing():
    story = run(
        scenario(nodes()),
        machine("farm", start="ClockMin >= 18 * 60 && ClockMin < 19 * 60"),
        job("a", template("50m"), count=3),
    )
    assert story.of("start", "time") == [9 * 3600, 9 * 3600 + 3000]
    assert len(story.of("finish", "time")) == 2


def test_only_the_nodes_that_the_policy_selects_are_used():
    story = run(
        scenario(nodes("in", labels={"pool": "yes"}), nodes("out")),
        policy(nodeSelector={"matchLabels": {"pool": "yes"}}),
        job("a", count=2),
    )
    assert story.of("start", "machine") == ["in", "in"]


def test_a_reason_follows_a_change_to_the_machines():
    story = run(
        scenario(nodes(), duration="5m"),
        job("a", template("1h"), count=2),
        machine("farm", start=False, at=3),
    )
    assert story.job("a").wait == (
        "NoMatchingMachine",
        "no machine matches: all are ruled out by their own start or preempt expression",
    )


def test_expressions_are_evaluated_for_kinds_of_machine_and_job_and_not_for_each(monkeypatch):
    calls = []
    holds = Expression.holds
    monkeypatch.setattr(Expression, "holds", lambda *given: calls.append(given) or holds(*given))
    start = "Idle > 900 && TARGET.RequestCpus <= Cpus"

    story = run(
        scenario(nodes("small", 100), nodes("large", 100, memory="16Gi"), duration=1),
        *(machine(f"large-{n}", start=start, attributes={"Idle": 851 + n}) for n in range(100)),
        *(job(f"j{n}", template(memory=f"{n + 1}Mi"), requirements="Memory > 8000") for n in range(300)),
    )

    assert len(story.of("start", "job")) == 50
    assert len(calls) == 2 + 3


def test_one_namespaces_dear_expressions_do_not_hold_up_another(monkeypatch):
    monkeypatch.setattr(matchmaker, "STEPS_PER_NAMESPACE", 2000)
    story = Story(
        scenario(nodes(count=100), duration=1),
        *(job(f"j{n}", namespace="dear", requirements=f'Machine == "farm-{n + 1}"') for n in range(50)),
        job("modest"),
    )

    story.simulation.step()
    assert "modest" in story.of("start", "job")
    assert len(story.of("start", "job")) < 5

    story.simulation.run()
    assert len(story.of("start", "job", time=0)) >= 50


def test_a_value_that_is_no_number_upsets_no_grouping():
    terms = {
        "start": 'real("NaN") * Cpus != RequestCpus',
        "rank": 'real("NaN")',
        "attributes": {"Odd": float("nan")},
    }
    story = run(scenario(nodes()), machine("farm", **terms), job("a", rank="Odd", requirements="isReal(Odd)"))
    assert story.of("start", "time") == [0]
