"""The room that is kept free for a job class."""

import random

import pytest

from kuntur.scheduling.model.resources import GIB, NOTHING, Resources, total
from kuntur.scheduling.reports.analysis import diagnose
from tests.manifests import job, machine, nodes, policy, scenario, template
from tests.scheduling.playing import seeded
from tests.scheduling.worlds import World
from tests.stories import Story, run

GPU = "nvidia.com/gpu"
MINUTE, HOUR, DAY = 60, 3600, 86_400


def keeping(headroom, *, at=None, debug=None, **spec):
    listed = [{"name": "debug", "maxRuntime": "30m", "headroom": headroom, **(debug or {})}]
    return policy(jobClasses=listed, at=at, **spec)


def debug(name="debug", runtime="10m", *, at="1h", count=1, pod=None, **size):
    pod = template(runtime, **size, **(pod or {}))
    return job(name, pod, namespace="dev", jobClass="debug", at=at, count=count)


def flood(name="flood", runtime="2d", *, at=None, **size):
    return job(name, template(runtime, **size), count=2000, at=at)


def farm(count=4, duration="3h", *more, **spec):
    return scenario(nodes(count=count, cpu=16, memory="64Gi"), *more, duration=duration, **spec)


def gpus(count=2, **more):
    return nodes("gpu", count, cpu=32, memory="256Gi", resources={GPU: 4}, **more)


def kept(story, name="debug"):
    """The cores that each machine keeps."""
    machines = story.pool.machines.by_name.values()
    return {each.name: each.headroom[name].cpu / 1000 for each in machines if name in each.headroom}


@pytest.mark.parametrize(
    "size",
    [{"cpu": 1}, {"cpu": 16, "memory": "48Gi"}, {"cpu": 8, "memory": "32Gi", "requests": {GPU: 1}}],
    ids=["small", "wide", "gpu"],
)
@pytest.mark.parametrize("headroom", [{"cpu": 16, GPU: 1}, {}], ids=["headroom", "express alone"])
def test_a_debug_task_starts_within_a_minute_in_a_pool_full_of_two_day_tasks(size, headroom):
    work = flood(memory="4Gi"), flood("training", cpu=4, memory="32Gi", requests={GPU: 1})
    asked = debug(**size), debug("again", at="5h", **size)
    story = run(farm(4, "3d", gpus()), keeping(headroom, debug={"express": True}), *work, *asked)
    (first,), (second,) = (story.of("start", "time", job=name) for name in ("debug", "again"))
    if headroom:
        assert (first, second) == (HOUR, 5 * HOUR)
    else:
        assert first == 2 * DAY
    assert not story.of("evict", "job")


def test_other_work_gets_all_the_rest_and_is_told_why_it_gets_no_more():
    story = run(farm(), keeping({"cpu": 6}), flood())
    assert story.running("1h") == {"flood": 58}
    assert list(kept(story).values()) == [6]
    waiting = story.job("flood")
    assert "keep their free room as the headroom of job class debug" in waiting.wait.message
    obstacles = diagnose(story.pool, waiting, story.simulation.now).obstacles
    assert [(each.cause, each.rejects) for each in obstacles] == [("Busy", 3), ("KeptForClass", 1)]


def test_the_class_s_running_tasks_count_toward_it():
    story = run(farm(duration="65m"), keeping({"cpu": 6}), flood(), debug(count=2, cpu=2))
    assert story.running("64m") == {"flood": 58, "debug": 2}
    assert list(kept(story).values()) == [2]


def test_it_is_released_while_the_class_runs_elsewhere_and_kept_again_afterwards():
    story = run(farm(2), keeping({"cpu": 4}), debug(cpu=16, at=0), flood(at="1m"), debug("later", cpu=4))
    assert (story.running("2m"), story.running("11m")) == ({"debug": 1, "flood": 16}, {"flood": 28})
    assert story.of("start", "time", job="later") == [HOUR]


@pytest.mark.parametrize("size", [{"cpu": "100m", "memory": "8Gi"}, {"cpu": "10m"}], ids=["memory", "pods"])
def test_cores_are_kept_with_the_memory_and_the_pods_that_make_them_usable(size):
    story = run(farm(1), keeping({"cpu": 4}), flood(**size), debug(count=4, memory="4Gi"))
    assert story.of("start", "time", job="debug") == [HOUR] * 4


@pytest.mark.parametrize("headroom", [{"memory": "16Gi"}, {"cpu": 2, "memory": "16Gi"}])
def test_memory_is_kept_with_cores(headroom):
    story = run(farm(1), keeping(headroom), flood(), debug(cpu=2, memory="16Gi"))
    assert story.of("start", "time", job="debug") == [HOUR]


def test_a_gpu_is_kept_with_cores_although_other_gpu_tasks_want_them_all():
    hungry = flood(cpu=16, requests={GPU: 1})
    story = run(scenario(gpus(1), duration="2h"), keeping({GPU: 1}), hungry, debug(cpu=6, requests={GPU: 1}))
    assert story.of("start", "time", job="debug") == [HOUR]


def test_cores_stay_off_gpu_machines_and_off_those_that_might_refuse_the_class():
    others = (nodes(name, cpu=16, memory="64Gi") for name in ("picky", "lent", "old", "owned"))
    terms = (
        machine("picky", start='Namespace == "lab"'),
        machine("lent", windows=[{"from": "08:00", "to": "20:00"}]),
        machine("old", dedicated="old"),
        machine("owned", rank='Namespace == "lab"'),
    )
    pool = scenario(gpus(), *others, nodes("plain", cpu=64, memory="64Gi"), duration="1h")
    assert kept(run(pool, keeping({"cpu": 8}), *terms, flood())) == {"plain": 8}


def test_a_tainted_gpu_machine_keeps_only_the_gpu_s_room():
    story = run(farm(1, "2h", gpus(1, taints=[{"key": "gpu"}])), keeping({"cpu": 16, GPU: 1}), flood())
    assert kept(story) == {"farm-0": 16, "gpu-0": 6}


def test_it_is_kept_on_the_class_s_nodes_and_within_its_limits():
    pool = farm(2, "2h", nodes("small", 3, cpu=4, labels={"use": "debug"}))
    chosen = {"nodeSelector": {"matchLabels": {"use": "debug"}}, "limits": {"cpu": 6}}
    assert kept(run(pool, keeping({"cpu": 99}, debug=chosen), flood())) == {"small-0": 4, "small-1": 2}


def test_in_a_full_pool_it_comes_from_the_first_tasks_to_end_and_then_gathers_on_one_machine():
    runtimes = random.Random(1).sample(range(70, 300), 64)
    work = [job(f"j{n}", template(f"{each}m")) for n, each in enumerate(runtimes)]
    story = Story(farm(4, "6h"), keeping({"cpu": 8}, at="1h"), *work, flood(at="1m"))
    most_machines = 0
    while story.simulation.step():
        assert sum(kept(story).values()) == min(8, len(story.of("finish", "job")))
        most_machines = max(most_machines, len(kept(story)))
    assert most_machines > len(kept(story)) == 1


def test_a_machine_keeps_more_than_its_part_while_another_is_still_busy():
    pool = farm(1, "2h", nodes("small", cpu=8, memory="32Gi"))
    work = job("big", template("9h", cpu=16)), flood(at="1h")
    assert kept(run(pool, keeping({"cpu": 20}, at="1m"), *work)) == {"small": 8}


def test_why_counts_it_as_room_for_a_job_that_waits_at_its_class_s_limit():
    rules = keeping({"cpu": 6}, debug={"submitterLimits": {"tasks": 1}})
    story = run(farm(duration="65m"), rules, flood(), debug(count=2))
    found = diagnose(story.pool, story.job("debug", "dev"), story.simulation.now)
    assert [(each.cause, each.left) for each in found.obstacles] == [("Busy", 1)]


def test_it_is_released_when_the_policy_drops_it():
    story = run(farm(), keeping({"cpu": 6}), keeping({}, at="1h"), flood())
    assert (story.running("59m"), story.running("1h")) == ({"flood": 58}, {"flood": 64})


@pytest.mark.parametrize("event", [{"cordoned": True}, {"removed": True}])
def test_it_moves_when_its_machine_goes_out_of_service(event):
    pool = farm(2, events=[{"at": "30m", "machine": "farm-0", **event}])
    assert kept(run(pool, keeping({"cpu": 6}), flood(runtime="50m"))) == {"farm-1": 6}


def test_it_avoids_a_machine_with_a_closure():
    closing = machine("farm-0", closures=[{"from": "2026-03-09T08:00:00Z", "to": "2026-03-09T18:00:00Z"}])
    assert kept(run(farm(2), keeping({"cpu": 6}), closing, flood())) == {"farm-1": 6}


def test_two_classes_keep_their_own():
    listed = [{"name": "debug", "headroom": {"cpu": 4}}, {"name": "course", "headroom": {"cpu": 8}}]
    story = run(farm(1, "65m"), policy(jobClasses=listed), flood(), debug(count=9))
    assert story.running("64m") == {"flood": 4, "debug": 4}
    assert kept(story, "course") == {"farm-0": 8}


def test_no_reservation_or_backfill_takes_it():
    work = (
        job("long", template("3h", cpu=10), expectedRuntime="3h"),
        job("small", template("20m"), count=999, maxRuntime="21m"),
        job("wide", template("9h", cpu=12), namespace="big", at="1m"),
    )
    story = run(farm(1, "5h"), keeping({"cpu": 4}), *work, debug(cpu=4), debug("again", cpu=4, at="4h"))
    assert story.of("reserve", "job") == ["wide"]
    assert story.of("start", "time", namespace="dev") == [HOUR, 4 * HOUR]
    assert story.of("start", "time", job="wide") == [3 * HOUR]


def test_no_preemptor_takes_it_or_evicts_the_tasks_in_it():
    rules = keeping(
        {"cpu": 4}, preemption={"fairShare": True}, submitters=[{"name": "dev", "priorityFactor": 10**7}]
    )
    newcomer = job("new", template("9h"), namespace="new", count=99, at="65m")
    work = flood(), debug(runtime="25m", count=4), newcomer, debug("again", cpu=4, at="2h")
    story = run(farm(1), rules, machine("farm-0", retirementTime=0), *work)
    assert set(story.of("evict", "job")) == {"flood"}
    assert story.of("start", "time", job="again") == [2 * HOUR]


def test_it_makes_way_for_a_task_that_can_run_nowhere_else():
    pinned = job("pinned", template("9h", cpu=16), requirements='Name == "farm-0"', at="5m")
    story = run(farm(2), keeping({"cpu": 4}), pinned)
    assert story.of("start", "time", job="pinned") == [5 * MINUTE]
    assert kept(story) == {"farm-1": 4}


def test_a_task_that_never_fits_beside_it_is_told_so():
    story = run(farm(1), keeping({"cpu": 4}), job("wide", template(cpu=13)), flood(runtime="7m"))
    assert story.job("wide").wait == (
        "Headroom",
        "no open machine that matches can hold a task beside the headroom of job class debug",
    )
    assert not story.of("reserve", "job")


@seeded
def test_in_random_pools_no_start_takes_another_class_s_headroom_and_the_books_agree(seed):
    world, dice = World(seed, quarantine=True), random.Random(seed)
    for each in world.manifests:
        if each["kind"] == "Policy":
            each["spec"]["jobClasses"] = [
                {"name": "unused", "headroom": {"cpu": 1}},
                {
                    "name": "a",
                    "express": dice.random() < 0.5,
                    "headroom": {"cpu": 2, GPU: dice.randint(0, 1)},
                },
                {"name": "b", "express": True, "headroom": dice.choice([{}, {"cpu": 1, "memory": "3Gi"}])},
                {"name": "c", "default": True},
            ]
        elif each["kind"] == "Scenario":
            each["spec"]["nodes"].append(nodes("plain", cpu=4, memory="16Gi", labels={"zone": "a"}))
        elif each["kind"] == "Job":
            each["spec"]["jobClass"] = random.Random(f"{seed}{each['metadata']['name']}").choice("abcccc")
    story = Story(*world.manifests)
    pool, start, seen = story.pool, story.pool._start, set()

    def checked(starting, index, on, *rest, **more):
        assert on.free_for(starting.demand.job_class).covers(starting.demand.requests)
        return start(starting, index, on, *rest, **more)

    pool._start = checked
    while story.simulation.step():
        for each in pool.machines.by_name.values():
            seen.update(each.headroom)
            assert each.unused.covers(total(each.headroom.values()))
            assert each.free == each.free_for(None)
            assert not (each.headroom and each.availability.closure)
        for name, claim in pool.headroom._claims.items():
            running = total(each.requests for each in pool.attempts() if each.job_class == name)
            assert claim.running == running
            if claim.whole.less(running) == NOTHING:
                assert not kept(story, name)
            if running.cpu + 1000 * sum(kept(story, name).values()) < claim.whole.cpu:
                assert not pool.machines.by_name["plain"].on_offer.covers(Resources(2000, 8 * GIB, pods=2))
    assert "unused" in seen
