"""A task that is killed for memory runs again with more."""

import random

import pytest

from kuntur.api.job import JobSpec, JobStatus
from kuntur.api.notations.indexes import IndexSet
from kuntur.api.pods.growth import GrowMemory, format_memory
from kuntur.api.pods.needs import pod_needs
from kuntur.scheduling.model import tasks as task_model
from kuntur.scheduling.model.tasks import Tasks
from kuntur.translation.progress import read_tasks, write_tasks
from tests.manifests import job, machine, nodes, policy, resource_quota, scenario, step, template, workflow
from tests.stories import Story

GI = 2**30
DOUBLING = {"factor": 2, "max": "64Gi"}


def hungry(needed, runtime="1m", **sim):
    return template(runtime, memory="1Gi", sim={"memory-needed": needed, **sim})


def run(*manifests):
    """Return the story, and the memory of each attempt by the index of its task."""
    story, sizes, seen = Story(*manifests), {}, set()
    while story.simulation.step():
        for attempt in story.pool.attempts():
            assert attempt.machine.node.allocatable.covers(attempt.machine.used)
            if attempt not in seen:
                seen.add(attempt)
                sizes.setdefault(attempt.index, []).append(format_memory(attempt.requests.memory))
    return story, sizes


def test_each_task_grows_by_itself_and_uses_no_retry():
    story, sizes = run(scenario(nodes(memory="8Gi")), job("fit", hungry("3Gi"), count=2, growMemory=DOUBLING))

    assert sizes == {0: ["1Gi", "2Gi", "4Gi"], 1: ["1Gi", "2Gi", "4Gi"]}
    assert story.of("finish", "time", reason="OOMKilled") == [1, 2, 3, 4]
    assert (story.job("fit").phase, story.job("fit").tasks.failures) == ("Succeeded", [])


def test_without_the_field_the_task_fails():
    story, sizes = run(scenario(nodes()), job("fit", hungry("3Gi"), retries=1))

    assert sizes == {0: ["1Gi", "1Gi"]}
    assert story.job("fit").tasks.failures[-1].reason == "OOMKilled"


@pytest.mark.parametrize(
    ("part", "code", "second"), [("limits", 1, "1Gi"), ("requests", 137, "1Gi"), ("limits", 137, "2Gi")]
)
def test_of_the_other_failures_only_sigkill_under_a_limit_counts(part, code, second):
    pod = template(sim={"exit-code": code}, container={"resources": {part: {"memory": "1Gi"}}})

    assert run(scenario(nodes()), job("fit", pod, retries=1, growMemory=DOUBLING))[1][0][1] == second


def test_the_last_step_is_max_and_then_retries_apply():
    grow = {"factor": 2, "max": "3Gi"}
    story, sizes = run(
        scenario(nodes()), job("fit", hungry("4Gi"), retries=1, retryDelay="1m", growMemory=grow)
    )

    assert sizes == {0: ["1Gi", "2Gi", "3Gi", "3Gi"]}
    assert story.job("fit").phase == "Failed"
    assert "it had 3Gi, and spec.growMemory.max is 3Gi" in story.job("fit").tasks.failures[-1].log_tail


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (machine("farm", start="TARGET.RequestMemory <= 4096"), "no machine takes a task of that size"),
        (policy(submitters=[{"name": "lab", "limits": {"memory": "5Gi"}}]), "one task takes"),
        (resource_quota({"requests.memory": "5Gi"}), "one task takes"),
    ],
)
def test_a_task_that_could_never_start_with_more_fails_with_the_cause(rule, cause):
    story, sizes = run(scenario(nodes(memory="64Gi")), rule, job("fit", hungry("9Gi"), growMemory=DOUBLING))

    assert (sizes, story.job("fit").phase) == ({0: ["1Gi", "2Gi", "4Gi"]}, "Failed")
    assert f"it would need 8Gi, but {cause}" in story.job("fit").tasks.failures[-1].log_tail


def test_a_task_moves_to_a_machine_that_only_takes_large_ones_until_none_is_large_enough():
    story, _ = run(
        scenario(nodes("small", memory="2Gi"), nodes("large", memory="8Gi")),
        machine("large", start="TARGET.RequestMemory > 2048"),
        job("fit", hungry("9Gi"), growMemory=DOUBLING),
    )

    assert story.of("start", "machine") == ["small", "small", "large", "large"]
    assert "it would need 16Gi, but no machine" in story.job("fit").tasks.failures[-1].log_tail


def test_a_grown_task_that_waits_for_room_does_not_hold_up_the_others():
    story, _ = run(
        scenario(nodes("small", memory="1Gi"), nodes("large", memory="2Gi")),
        job("long", template("1h", memory="2Gi")),
        job("fit", hungry("2Gi"), count=5, growMemory=DOUBLING, at="10s"),
    )

    assert story.of("start", "time", job="fit") == [10, 11, 12, 13, 14, 3600, 3660, 3720, 3780, 3840]


def test_grown_tasks_stay_within_a_limit_together():
    story, _ = run(
        scenario(nodes(cpu=8, memory="64Gi")),
        policy(submitters=[{"name": "lab", "limits": {"memory": "4Gi"}}]),
        job("fit", hungry("2Gi"), count=4, growMemory=DOUBLING),
    )

    assert story.of("start", "time") == [0, 0, 0, 0, 1, 1, 61, 61]


def test_a_lowered_max_applies_to_a_task_that_has_grown_past_it():
    pod = hungry("3Gi")
    story, sizes = run(
        scenario(nodes()),
        job("fit", pod, growMemory={"factor": 4, "max": "8Gi"}),
        job("fit", pod, growMemory={"factor": 4, "max": "8Gi"}, maxRunning=0, at="0.5s"),
        job("fit", pod, growMemory={"factor": 4, "max": "3Gi"}, at="10s"),
    )

    assert (sizes, story.job("fit").phase) == ({0: ["1Gi", "3Gi"]}, "Succeeded")


def test_a_step_of_a_workflow_grows():
    grows = step("a", pod=hungry("2Gi"), job={"growMemory": DOUBLING})

    assert run(scenario(nodes()), workflow("flow", grows, step("b", "a")))[0].workflow().phase == "Succeeded"


@pytest.mark.parametrize("seed", range(8))
def test_every_task_of_a_busy_pool_ends_after_the_same_sizes(seed, monkeypatch):
    monkeypatch.setattr(task_model, "MOST_AHEAD", 4)
    pick = random.Random(seed)
    pod = hungry("4Gi", f"{pick.randint(2, 900)}s", **{"fail-indexes": "3,7"})
    spec = {"count": 12, "retries": 2, "growMemory": DOUBLING, "maxRunning": pick.randint(1, 12)}
    spec |= pick.choice([{}, {"retryDelay": "30s"}])
    pause = pick.randint(1, 600)
    farm = [nodes(f"n{n}", cpu=pick.randint(1, 4), memory=f"{2 + 3 * n}Gi") for n in range(3)]
    story, sizes = run(
        scenario(*farm, duration="9d"),
        job("fit", pod, **spec),
        job("fit", pod, **spec, suspend=True, at=f"{pause}s"),
        job("fit", pod, **spec, at=f"{pause + 5}s"),
    )

    assert [list(dict.fromkeys(each)) for each in sizes.values()] == [["1Gi", "2Gi", "4Gi"]] * 12
    assert (str(story.job("fit").tasks.failed), len(story.job("fit").tasks.succeeded)) == ("3,7", 10)


def test_the_sizes_are_stored_in_the_status():
    story = Story(scenario(nodes(), duration="4.5s"), job("fit", hungry("4Gi"), count=3, growMemory=DOUBLING))
    story.simulation.run()
    written, restored = write_tasks(story.job("fit").tasks), Tasks(IndexSet.below(3))
    restored.restore(read_tasks(JobStatus.model_validate(written)))

    assert written["grownMemory"] == {"4Gi": "0", "2Gi": "1-2"}
    assert restored.grown == {4 * GI: {0}, 2 * GI: {1, 2}}


def test_requests_and_limits_grow_in_proportion_and_no_limit_passes_max():
    spec = {
        "containers": [
            {
                "name": "a",
                "resources": {"requests": {"cpu": 1, "memory": "3Gi"}, "limits": {"memory": "6Gi"}},
            },
            {"name": "b", "resources": {"limits": {"memory": "1Gi"}}},
            {"name": "c"},
        ]
    }
    terms = GrowMemory(max="10Gi")
    grown = terms.grow(spec, terms.after(4 * GI))

    assert [each.get("resources") for each in grown["containers"]] == [
        {"requests": {"cpu": 1, "memory": "6Gi"}, "limits": {"memory": "10Gi"}},
        {"limits": {"memory": "2Gi"}},
        None,
    ]
    assert terms.needs(pod_needs(spec), spec, 8 * GI) == pod_needs(grown)


@pytest.mark.parametrize(
    ("memory", "terms", "cause"),
    [
        (None, DOUBLING, "the template requests no memory"),
        ("2Gi", {"max": "1Gi"}, "1Gi is less than the 2Gi that the template requests"),
    ],
)
def test_a_template_that_cannot_grow_is_a_mistake(memory, terms, cause):
    (problem,) = JobSpec.model_validate({"template": template(memory=memory), "growMemory": terms}).problems()

    assert cause in problem


@pytest.mark.parametrize("terms", [{"factor": 1, "max": "1Gi"}, {"factor": 2}, {"max": 64}, {"max": "64GB"}])
def test_bad_terms_are_refused(terms):
    with pytest.raises(ValueError, match="growMemory"):
        JobSpec.model_validate({"template": template(memory="1Gi"), "growMemory": terms})
