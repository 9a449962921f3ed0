"""A namespace's ResourceQuota is one more limit."""

import random

import pytest

from kuntur.api.pods.needs import pod_footprint
from kuntur.errors import UserError
from tests.manifests import job, nodes, policy, resource_quota, scenario, template
from tests.stories import Story, run

POOL = scenario(
    nodes("cpu", 2, cpu=4, memory="64Gi"),
    nodes("gpu", cpu=8, resources={"nvidia.com/gpu": 8}),
    duration="10m",
)
HALVES = policy(
    preemption={"fairShare": True},
    machineClasses=[{"name": "all", "spec": {"retirementTime": "5s"}}],
    groups=[{"name": name, "quota": "50%", "namespaces": [name]} for name in ("north", "lab")],
)


def limited(**limits):
    return template("1h", container={"resources": {"requests": {"cpu": "100m"}, "limits": limits}})


def test_tasks_are_evicted_only_for_what_the_quota_admits():
    story = run(
        scenario(nodes(count=2, cpu=4), duration="10m"),
        HALVES,
        resource_quota({"requests.cpu": 1}),
        job("grid", template("1h"), namespace="north", count=8),
        job("late", template("1h"), count=8, at=15),
    )
    assert story.of("evict", "namespace") == ["north"]
    late = story.job("late")
    assert (late.phase, len(late.tasks.live)) == ("Running", 1)
    assert late.wait == ("QuotaExceeded", "a further task would exceed ResourceQuota limit (1 requests.cpu)")


def test_a_namespace_at_its_quota_reserves_nothing():
    def reservations(hard):
        return run(
            scenario(nodes(cpu=4), duration="2h"),
            resource_quota({"pods": hard}),
            job("first", template("3h")),
            job("stream", template("7m"), namespace="north", count=1000),
            job("wide", template(cpu=3), at=5),
        ).of("reserve", "job")

    assert reservations(2) == ["wide"]
    assert reservations(1) == []


def test_waiting_jobs_start_in_order_as_soon_as_there_is_room():
    jobs = [job(f"run-{n}", template("5s", cpu="500m")) for n in range(20)]
    story = run(POOL, resource_quota({"pods": 2}), *jobs, job("urgent", template("5s"), priority=1, at=17))
    names = [f"run-{n}" for n in range(20)]
    names.insert(8, "urgent")
    assert story.of("start", "job", "time") == [(name, n // 2 * 5) for n, name in enumerate(names)]


@pytest.mark.parametrize(
    ("hard", "pod", "running"),
    [
        ({"cpu": "2500m"}, template("1h"), 2),
        ({"memory": "3Gi"}, template("1h", memory="1Gi"), 3),
        ({"requests.ephemeral-storage": "2Gi"}, template("1h", requests={"ephemeral-storage": "1Gi"}), 2),
        ({"limits.cpu": 4}, limited(cpu=2), 2),
        ({"limits.memory": "1Gi"}, limited(memory="300Mi"), 3),
        ({"requests.nvidia.com/gpu": 3}, limited(**{"nvidia.com/gpu": 1}), 3),
        ({"count/pods": 4}, template("1h"), 4),
        ({"requests.nvidia.com/gpu": 0}, template("1h"), 6),
        # Kubernetes does not count pods against these.
        (
            {"limits.nvidia.com/gpu": 1, "nvidia.com/gpu": 1, "services": 0},
            limited(**{"nvidia.com/gpu": 1}),
            6,
        ),
    ],
)
def test_each_resource_is_counted_as_kubernetes_counts_it(hard, pod, running):
    story = run(POOL, resource_quota(hard), job("many", pod, count=6))
    assert story.running("1m") == {"many": running}


def of_class(operator, *values):
    expression = {"scopeName": "PriorityClass", "operator": operator, "values": list(values)}
    return {"scopeSelector": {"matchExpressions": [expression]}}


@pytest.mark.parametrize(
    ("scope", "counted"),
    [
        ({"scopes": ["Terminating"]}, {"timed"}),
        ({"scopes": ["NotTerminating", "NotBestEffort"]}, {"plain", "high"}),
        ({"scopes": ["BestEffort"]}, set()),
        ({"scopes": ["CrossNamespacePodAffinity"]}, set()),
        (of_class("In", "high"), {"high"}),
        (of_class("NotIn", "high"), {"plain", "timed"}),
        ({**of_class("DoesNotExist"), "scopes": ["NotTerminating"]}, {"plain"}),
    ],
)
def test_a_quota_counts_only_the_pods_in_its_scope(scope, counted):
    pods = {"plain": {}, "timed": {"activeDeadlineSeconds": 9000}, "high": {"priorityClassName": "high"}}
    story = run(
        POOL,
        policy(priorityClasses=["high"]),
        resource_quota({"pods": 0}, **scope),
        *(job(name, template("1h", **pod)) for name, pod in pods.items()),
    )
    assert set(story.running("1m")) == pods.keys() - counted


def test_a_footprint_counts_sidecars_overhead_and_affinity_to_other_namespaces():
    def container(cpu, **more):
        return {"resources": {"limits": {"cpu": cpu}}, **more}

    term = {"weight": 1, "podAffinityTerm": {"namespaceSelector": {}}}
    footprint = pod_footprint(
        {
            "initContainers": [container(1, restartPolicy="Always"), container(4)],
            "containers": [container(2)],
            "overhead": {"cpu": "100m", "memory": "1Ki"},
            "affinity": {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}},
        }
    )
    cpu = {"requests.cpu": 5100, "limits.cpu": 5100}
    assert dict(footprint.amounts) == {**cpu, "requests.memory": 1024, "pods": 1, "count/pods": 1}
    assert "CrossNamespacePodAffinity" in dict(footprint.scopes)


def test_a_task_larger_than_the_whole_quota_is_held_until_the_quota_grows():
    manifests = POOL, resource_quota({"memory": "1Gi"}), job("big", template(memory="2Gi"))
    assert run(*manifests).job("big").hold == (
        "ExceedsResourceQuota",
        "one task takes 2Gi memory, more than ResourceQuota limit (1Gi memory)",
    )
    assert run(*manifests, resource_quota({"memory": "2Gi"}, at=30)).of("start", "time") == [30]


def test_a_new_or_lowered_quota_counts_running_tasks_and_stops_none():
    story = run(
        POOL,
        job("many", template("100s"), count=30, maxRunning=5),
        resource_quota({"pods": 3}, at=10),
        policy(fairShare={"submitter": "Job"}, at=20),
        resource_quota({"cpu": 2}, name="second", at=110),
        resource_quota({}, name="second", at=210),
    )
    assert [story.running(f"{at}s")["many"] for at in (50, 150, 205, 215)] == [5, 3, 2, 3]


def test_a_faulty_quota_is_refused_with_its_causes():
    with pytest.raises(UserError) as refusal:
        Story(POOL, resource_quota({"memory": "4GB"}, scopes=["Short"]))
    quantity, scope = refusal.value.args
    assert "ResourceQuota limit: spec.hard: '4GB' is not a quantity" in quantity
    assert "spec.scopes[0]" in scope


@pytest.mark.parametrize("seed", range(10))
def test_no_quota_is_exceeded_and_no_task_waits_while_the_quota_has_room(seed):
    dice = random.Random(seed)
    sizes = {f"job-{n}": dice.randint(1, 3) for n in range(30)}
    cores, pods = dice.randint(3, 9), dice.randint(1, 5)
    story = Story(
        scenario(nodes(count=9, cpu=3)),
        resource_quota({"cpu": cores}),
        resource_quota({"pods": pods}, name="few"),
        *(
            job(
                name, template(dice.randint(5, 90), cpu=cpu), count=dice.randint(1, 3), at=dice.randint(0, 99)
            )
            for name, cpu in sizes.items()
        ),
    )
    while story.simulation.step():
        running = [sizes[each.owner.job] for each in story.pool.attempts()]
        assert sum(running) <= cores
        assert len(running) <= pods
        for each in story.pool.jobs:
            reserved = [sizes[j.owner.job] for j in story.pool.nominations.limits.by_job if j is not each]
            held = running + reserved
            assert not each.tasks.idle or len(held) >= pods or sum(held) + sizes[each.owner.job] > cores
    assert {story.job(name).phase for name in sizes} == {"Succeeded"}
