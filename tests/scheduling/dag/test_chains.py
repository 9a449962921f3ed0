"""Steps that follow each other task by task, in the simulator. A task takes a minute by default."""

import random
from collections import Counter

import pytest

from kuntur.api.plan import Plan
from kuntur.api.workflow import MOST_CHAINS, WorkflowSpec
from tests.manifests import config_map, nodes, scenario, step, template, workflow
from tests.stories import run


def link(name, *leaders, count=3, job=None, bad=None, runtime="1m", **more):
    pod = template(runtime, sim={"fail-indexes": bad} if bad else None)
    return step(name, pod=pod, job={"count": count, **(job or {})}, afterEach=[*leaders], **more)


def farm(cores=8, **more):
    return scenario(nodes(cpu=cores), **more)


def starts(story, name):
    return story.of("start", "time", "index", step=name)


def test_each_chain_goes_on_without_the_others():
    steps = link("a", job={"maxRunning": 1}), link("b", "a", runtime="1s"), link("c", "b", runtime="1s")
    story = run(farm(), workflow("flow", *steps, step("all", "c")))

    assert starts(story, "b") == [(60, 0), (120, 1), (180, 2)]
    assert starts(story, "c") == [(61, 0), (121, 1), (181, 2)]
    assert starts(story, "all") == [(182, 0)]
    assert story.workflow().phase == "Succeeded"


def test_a_task_waits_for_every_step_that_it_follows_and_for_after():
    leaders = link("a", job={"maxRunning": 1}), link("b", runtime="150s"), step("first", pod=template(160))
    story = run(
        farm(), workflow("flow", *leaders, link("c", "a", "b"), link("d", "a") | {"after": ["first"]})
    )

    assert starts(story, "c") == [(150, 0), (150, 1), (180, 2)]
    assert starts(story, "d") == [(160, 0), (160, 1), (180, 2)]


def test_a_higher_priority_of_later_steps_finishes_a_chain_before_the_next_begins():
    story = run(farm(1), workflow("flow", link("a"), link("b", "a", job={"priority": 1})))

    assert story.of("start", "step") == [*"ababab"]


def test_a_job_whose_tasks_are_kept_back_says_why():
    story = run(farm(duration=30), workflow("flow", link("a"), link("b", "a")))

    _, follower = story.simulation.jobs.values()
    assert (follower.phase, follower.explanation.reason) == ("Idle", "WaitingForTasks")
    assert follower.explanation.message.endswith("in step a")


def test_a_failed_task_stops_only_its_chain_and_resuming_runs_only_that_chain():
    def flow(bad, **more):
        steps = link("a", bad=bad), link("b", "a"), link("c", "b"), step("all", "c")
        return workflow("flow", *steps, **more)

    failed = run(farm(), flow("1"))
    assert starts(failed, "c") == [(120, 0), (120, 2)]
    assert starts(failed, "all") == []
    assert (failed.workflow().phase, failed.workflow().of("c").reason) == ("Failed", "DependencyFailed")

    resumed = run(farm(), flow("1"), flow(None, attempt=1, at=1000))
    late = [each for each in resumed.of("start", "time", "step", "index") if each[0] >= 1000]
    assert late == [(1000, "a", 1), (1060, "b", 1), (1120, "c", 1), (1180, "all", 0)]
    assert resumed.workflow().phase == "Succeeded"


def test_a_follower_waits_for_the_retry_of_a_step_without_spending_its_own():
    edits = [
        workflow("flow", link("a", bad=bad, retries=1), link("b", "a"), at=at)
        for bad, at in (("1", 0), (None, 30))
    ]
    story = run(farm(), *edits)

    assert starts(story, "b") == [(60, 0), (60, 2), (120, 1)]
    assert story.workflow().phase == "Succeeded"


def test_a_follower_never_takes_the_place_that_its_leader_needs():
    steps = link("b", "a", job={"priority": 9}), link("a")
    story = run(farm(), workflow("flow", *steps, maxJobs=1))

    assert story.of("start", "step") == [*"aaabbb"]


def test_a_task_that_the_leaders_items_lack_waits_for_the_whole_leader():
    leader = step("a", job={"itemsFrom": [{"name": "rows"}], "maxRunning": 1})
    rows = config_map("rows", {"rows": '{"A": 1}\n' * 2})
    story = run(farm(), rows, workflow("flow", leader, link("b", "a")))

    assert starts(story, "b") == [(60, 0), (120, 1), (120, 2)]


@pytest.mark.parametrize(
    ("steps", "problem"),
    [
        ([link("b", "a")], "afterEach: there is no step a"),
        ([link("a", "b"), link("b", "a")], "cycle"),
        ([link("a", count=2), link("b", "a")], "step a has no task 2"),
        ([link("a"), link("b", "a", final=True)], "takes no `afterEach`"),
        ([link("a", retryAll=True), link("b", "a")], "cannot link a step with retryAll"),
        ([link("a", count=MOST_CHAINS + 1), link("b", "a", count=MOST_CHAINS + 1)], "150,000 tasks"),
    ],
)
def test_a_link_that_cannot_work_is_refused(steps, problem):
    with pytest.raises(ValueError, match=problem):
        Plan(WorkflowSpec.model_validate({"steps": steps}))


@pytest.mark.parametrize("seed", range(40))
def test_random_chains_run_exactly_the_tasks_whose_turn_comes_and_the_rest_when_resumed(seed):
    dice, tasks = random.Random(seed), range(4)
    sound, faulty, good, needs = [], [], set(), {}
    for name in "abcdef":
        earlier = [each["name"] for each in sound]
        leaders = dice.sample(earlier, min(len(earlier), dice.randint(0, 2)))
        after = dice.sample(earlier, min(len(earlier), dice.choice([0, 0, 1])))
        bad = dice.choice([None, None, dice.choice(tasks)])
        fields = {
            "count": len(tasks),
            "runtime": dice.randint(10, 90),
            "job": {"priority": dice.randint(0, 2)},
            "retries": dice.randint(0, 1),
            "category": dice.choice([None, "db"]),
        }
        sound.append(link(name, *leaders, **fields) | {"after": after})
        faulty.append(link(name, *leaders, bad=bad is not None and str(bad), **fields) | {"after": after})
        for index in tasks:
            needs[name, index] = {(each, index) for each in leaders} | {(a, n) for a in after for n in tasks}
            if index != bad and needs[name, index] <= good:
                good.add((name, index))
    limits = {"maxJobs": dice.randint(1, 6), "categories": {"db": dice.randint(1, 2)}}
    edits = workflow("flow", *faulty, **limits), workflow("flow", *sound, attempt=1, at=10_000, **limits)
    story = run(farm(dice.randint(1, 8)), *edits)

    done, early = Counter(), set()
    for event in story.events:
        task = event["step"], event["index"]
        if event["event"] == "start":
            assert needs[task] <= done.keys()
        elif event["event"] == "finish" and event["exitCode"] == 0:
            done[task] += 1
            early |= {task} if event["time"] < 10_000 else set()
    assert early == good
    assert done == dict.fromkeys(needs, 1)
    assert story.workflow().phase == "Succeeded"
