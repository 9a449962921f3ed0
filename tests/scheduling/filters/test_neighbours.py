"""Host ports, pod anti-affinity, topology spread and preferred node affinity."""

from collections import Counter

import pytest

from kuntur.api.pods.needs import pod_needs
from kuntur.scheduling.reports.analysis import diagnose
from tests.manifests import (
    among,
    apart,
    host_port,
    job,
    machine,
    nodes,
    policy,
    prefer,
    scenario,
    spread,
    template,
)
from tests.stories import case, run

FIVE = nodes(count=5, cpu=8)
ZONES = [nodes(zone, 2, cpu=4, labels={"zone": zone}) for zone in "abc"]
EVICTING = policy(
    preemption={"fairShare": True, "requirements": "true"},
    machineClasses=[{"name": "all", "spec": {"retirementTime": 60}}],
)


def zones(story, at=0):
    return Counter(name[0] for name in story.of("start", "machine", time=at))


def spreading(*constraints, runtime="1m", **more):
    return template(runtime, topologySpreadConstraints=list(constraints), **more)


def test_anti_affinity_runs_one_task_on_each_node_in_full_rounds():
    story = run(scenario(FIVE), *case("one-per-node"))

    assert Counter(story.of("start", "time")) == {0: 5, 5: 5, 10: 5, 15: 5}
    assert len(set(story.of("start", "time", "machine"))) == 20


def test_spread_puts_two_tasks_on_each_node():
    story = run(scenario(FIVE), *case("spread"))

    assert list(story.running("1s", by="machine").values()) == [2] * 5


@pytest.mark.parametrize(
    ("first", "second", "clash"),
    [
        (host_port(), host_port(), True),
        (host_port(), host_port(8081), False),
        (host_port(), host_port(protocol="UDP"), False),
        (host_port(), host_port(hostIP="10.0.0.1"), True),
        (host_port(hostIP="10.0.0.1"), host_port(hostIP="0.0.0.0"), True),
        (host_port(hostIP="10.0.0.1"), host_port(hostIP="10.0.0.2"), False),
        (host_port(), {"ports": [{"containerPort": 8080}]}, False),
    ],
)
def test_host_ports_clash_across_namespaces(first, second, clash):
    jobs = job("first", template(container=first)), job("second", template(container=second), namespace="x")

    assert run(scenario(nodes(cpu=8)), *jobs).of("start", "time") == [0, 60 if clash else 0]


def test_on_the_host_network_a_container_port_is_a_host_port():
    pod = template(container={"ports": [{"containerPort": 8080}]}, hostNetwork=True)

    assert run(scenario(nodes(cpu=8)), job("web", pod, count=2)).of("start", "time") == [0, 60]


@pytest.mark.parametrize(("namespace", "starts"), [("lab", [0, 5]), ("other", [0, 0])])
def test_jobs_of_one_namespace_with_the_same_term_keep_apart(namespace, starts):
    pod = case("one-per-node")[0]["spec"]["template"]
    story = run(scenario(nodes(cpu=8)), job("first", pod), job("second", pod, namespace=namespace))

    assert story.of("start", "time") == starts


def test_match_label_keys_confine_a_term_to_its_own_job():
    pod = template(affinity=apart(among("zone")))
    story = run(scenario(*ZONES), job("first", pod, count=9), job("second", pod, count=9))

    assert zones(story) == {"a": 2, "b": 2, "c": 2}


@pytest.mark.parametrize(
    ("term", "modelled", "left"),
    [
        (among(), True, False),
        (among(app="x"), True, False),
        (among(app="y"), False, True),
        ({**among(), "namespaces": ["other"]}, False, True),
        ({**among(), "namespaceSelector": {}}, True, True),
        ({**among(), "matchLabelKeys": ["kuntur.dev/index"]}, False, True),
        ({**among(app="x"), "mismatchLabelKeys": ["kuntur.dev/job"]}, False, True),
        ({"topologyKey": "zone"}, False, False),
    ],
)
def test_which_terms_are_modelled_and_which_are_left_to_kube_scheduler(term, modelled, left):
    labels = {"app": "x", "kuntur.dev/job": "own", "kuntur.dev/index": "0"}
    needs = pod_needs(template(affinity=apart(term))["spec"], labels, "lab")

    assert (bool(needs.neighbours and needs.neighbours.apart), bool(needs.unmodelled)) == (modelled, left)


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        (spread("zone"), {"a": 2, "b": 2, "c": 1}),
        (spread("zone", skew=3), {"a": 4, "b": 4, "c": 1}),
        (spread("zone", minDomains=4), {"a": 1, "b": 1, "c": 1}),
        (spread("zone", when="ScheduleAnyway"), {"a": 6, "b": 5, "c": 1}),
    ],
)
def test_a_small_zone_holds_back_the_others(constraint, expected):
    pool = scenario(*ZONES[:2], nodes("c", labels={"zone": "c"}))
    started = zones(run(pool, job("wide", spreading(constraint), count=12)))

    assert sorted(started.values()) == sorted(expected.values())


@pytest.mark.parametrize(("nodes_policy", "started"), [("Honor", 16), ("Ignore", 2)])
def test_a_zone_that_the_job_cannot_use_counts_only_if_affinity_is_ignored(nodes_policy, started):
    pod = spreading(spread("zone", nodeAffinityPolicy=nodes_policy))
    story = run(scenario(*ZONES), job("wide", pod, count=20, requirements='Labels["zone"] != "c"'))

    assert zones(story).total() == started


def test_the_other_zones_fill_up_when_the_emptiest_closes():
    pool = scenario(
        *ZONES[:2], nodes("c", labels={"zone": "c"}), events=[{"at": 30, "machine": "c", "cordoned": True}]
    )
    story = run(pool, job("wide", spreading(spread("zone"), runtime="1h"), count=17))

    assert zones(story, at=30) == {"a": 6, "b": 6}


def test_a_required_spread_needs_the_label():
    story = run(scenario(FIVE), job("wide", spreading(spread("rack"))))

    assert story.job("wide").wait == (
        "NoMatchingMachine",
        "no machine matches: all are without the label rack, over which the template spreads its tasks",
    )


@pytest.mark.parametrize(("rank", "order"), [("0", "bca"), ('Labels["zone"] == "a"', "abc")])
def test_preferred_node_affinity_counts_after_the_rank(rank, order):
    story = run(
        scenario(*ZONES), job("picky", template(cpu=4, affinity=prefer(b=50, c=10)), count=6, rank=rank)
    )

    assert "".join(name[0] for name in story.of("start", "machine")[::2]) == order


def test_preferred_anti_affinity_spreads_tasks_and_keeps_none_waiting():
    story = run(scenario(FIVE), job("shy", template(affinity=apart(among(), weight=1)), count=10))

    assert list(story.running("1s", by="machine").values()) == [2] * 5


@pytest.mark.parametrize(
    ("pod", "cause", "words"),
    [
        (template("1h", container=host_port()), "HostPort", "already using host port 8080/TCP"),
        (template("1h", affinity=apart(among())), "AntiAffinity", "anti-affinity"),
        (spreading(spread(minDomains=9), runtime="1h"), "Spread", "topology spread"),
    ],
)
def test_the_status_and_why_name_the_rule(pod, cause, words):
    story = run(scenario(FIVE, duration="10m"), job("many", pod, count=9))
    found = diagnose(story.pool, story.job("many"), story.simulation.now)

    assert words in story.job("many").wait.message
    assert [(each.cause, each.rejects) for each in found.obstacles] == [(cause, 5)]


@pytest.mark.parametrize(
    "pod",
    [
        template("9h", container=host_port()),
        template("9h", affinity=apart(among())),
        {
            **template("9h", affinity=apart(among(app="x"))),
            "metadata": {"labels": {"app": "x"}, "annotations": {"sim.kuntur.dev/runtime": "9h"}},
        },
    ],
    ids=["port", "apart by job", "apart by label"],
)
def test_only_one_task_is_evicted_on_each_machine(pod):
    hog = job("hog", template("9h"), count=40, namespace="hog")
    story = run(scenario(FIVE, duration="2h"), EVICTING, hog, job("late", pod, count=20, at=60))

    assert sorted(story.of("evict", "machine")) == sorted(story.of("start", "machine", job="late"))
    assert len(set(story.of("evict", "machine"))) == len(story.of("evict", "machine")) == 5


def test_evictions_for_a_spread_job_are_spread():
    hog = job("hog", template("9h"), count=24, namespace="hog")
    late = job("late", spreading(spread("zone"), runtime="9h"), count=6, at=60)
    story = run(scenario(*ZONES, duration="2h"), EVICTING, hog, late)

    assert Counter(name[0] for name in story.of("evict", "machine")) == {"a": 2, "b": 2, "c": 2}
    assert len(story.of("start", "machine", job="late")) == 6


def test_nothing_is_evicted_on_a_machine_whose_port_is_taken():
    owner = machine("farm", rank='Namespace == "lab"', rankPreempts=True, retirementTime=0)
    holder = job("holder", template("1h", container=host_port()))
    guest = job("guest", template("2h"), namespace="guest")
    late = job("late", template(container=host_port()), at=60)
    story = run(scenario(nodes(cpu=2)), owner, holder, guest, late)

    assert (story.of("evict", "job"), story.of("start", "time", job="late")) == ([], [3600])
