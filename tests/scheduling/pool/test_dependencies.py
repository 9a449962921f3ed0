"""Jobs that wait for other Jobs, for a time, or before a retry."""

import random
from functools import partial

import pytest
from pydantic import ValidationError

from kuntur.api.job import JobSpec, JobStatus
from kuntur.api.notations.indexes import IndexSet
from kuntur.api.statuses import read_job_status
from kuntur.scheduling.model.task_history import Tries
from kuntur.scheduling.model.tasks import Tasks
from kuntur.translation.progress import most_bytes_written, read_tasks, write_tasks
from tests.manifests import job, nodes, policy, scenario, step, template, workflow
from tests.scheduling.playing import seeded
from tests.stories import Story, run

POOL = scenario(nodes(cpu=8))
FAILS = template(sim={"exit-code": 1})


def after(*names, when=None):
    return [{"job": name, "when": when} for name in names]


def deleting(name, at, *manifests):
    story = Story(*manifests)

    def delete():
        story.pool.jobs.remove(story.simulation.jobs.pop(("lab", name)), story.simulation.now)

    story.simulation.at(at, partial(delete))
    story.simulation.run()
    return story


@pytest.mark.parametrize(
    ("pod", "started"), [(template(), {"succeeded", "finished"}), (FAILS, {"failed", "finished"})]
)
def test_a_job_starts_when_the_earlier_one_ends_as_it_asks_and_is_held_otherwise(pod, started):
    whens = {"succeeded", "failed", "finished"}
    story = run(POOL, *(job(each, after=after("a", when=each)) for each in sorted(whens)), job("a", pod))
    assert dict(story.of("start", "job", "time")) == {"a": 0, **dict.fromkeys(started, 60)}
    (held,) = (story.job(each) for each in whens - started)
    assert (held.phase, held.explanation.reason) == ("Held", "DependencyFailed")
    assert f"but it has {story.job('a').phase.lower()}" in held.explanation.message


def test_it_waits_for_every_task_of_every_job_and_says_for_which():
    work = job("a", count=9), job("b", template("5m")), job("c", after=after("a", "b"))
    assert run(scenario(nodes(cpu=9)), *work).of("start", "time", job="c") == [300]
    waiting = run(scenario(nodes(cpu=9), duration="3m"), *work).job("c")
    assert (waiting.phase, *waiting.wait) == ("Idle", "WaitingForJobs", "it waits for Job b to succeed")


def test_a_job_that_ended_before_the_submission_counts():
    assert run(POOL, job("a"), job("b", after=after("a"), at=500)).of("start", "time") == [0, 500]


def test_a_missing_job_holds_until_it_is_submitted_in_the_same_namespace():
    work = job("a", namespace="other"), job("b", after=after("a"))
    assert run(POOL, *work).job("b").hold.reason == "DependencyNotFound"
    assert run(POOL, *work, job("a", at=500)).of("start", "time", job="b") == [560]


def test_an_end_is_remembered_when_the_job_is_deleted_or_replaced():
    work = job("a"), job("slow", template("1h")), job("b", after=after("a", "slow"))
    assert deleting("a", 100, POOL, *work, job("a", maxRuntime=5, at=200)).of("start", "time", job="b") == [
        3600
    ]
    failed = deleting("a", 100, POOL, job("a", FAILS), job("b", after=after("a")), job("last", at=200))
    assert failed.job("b").hold.reason == "DependencyFailed"


def test_a_job_that_is_deleted_unfinished_meets_nothing():
    story = deleting("a", 30, POOL, job("a"), job("b", after=after("a", when="Finished")))
    assert story.job("b").hold.reason == "DependencyNotFound"


def test_a_new_job_takes_the_place_of_a_failed_one_for_all_the_jobs_behind_it():
    work = job("a", maxRuntime=5), job("b", after=after("a")), job("c", after=after("b", when="Finished"))
    assert "b waits for Job a to succeed, but it has failed" in run(POOL, *work).job("c").hold.message
    story = deleting("a", 100, POOL, *work, job("a", at=200))
    assert story.of("start", "job", "time") == [("a", 0), ("a", 200), ("b", 260), ("c", 320)]


def test_a_cycle_holds_its_jobs_until_an_edit_breaks_it():
    work = [job(name, after=after(earlier)) for name, earlier in ("cb", "ab", "ba", "ss")]
    story = run(POOL, *work)
    assert {story.job(name).hold.reason for name in "abcs"} == {"DependencyCycle"}
    assert "a → b → a" in story.job("c").hold.message
    assert "s → s" in story.job("s").hold.message
    story = run(POOL, *work, job("b", at=100))
    assert sorted(story.of("start", "time", "job")) == [(100, "b"), (160, "a"), (160, "c")]


def test_a_step_can_wait_for_a_job_outside_its_workflow():
    story = run(POOL, job("a"), workflow("flow", step("first", job={"after": after("a")})))
    assert story.of("start", "time") == [0, 60]


@seeded
def test_every_job_starts_as_soon_as_its_dependencies_are_met_or_is_held(seed):
    dice, names = random.Random(seed), [f"j{n}" for n in range(14)]
    ends = {name: dice.choice(("Succeeded", "Succeeded", "Succeeded", "Failed")) for name in names}
    submitted = {name: dice.randrange(300) for name in names}
    waits = {
        name: {
            earlier: dice.choice(("Succeeded", "Finished", "Finished", "Failed"))
            for earlier in dice.choices([*names[:place] * 8, *names, "none"], k=dice.randrange(3))
        }
        for place, name in enumerate(names)
    }
    work = (
        job(
            name,
            FAILS if ends[name] == "Failed" else None,
            at=submitted[name],
            after=[{"job": earlier, "when": when} for earlier, when in waits[name].items()],
        )
        for name in names
    )
    story, starts = run(scenario(nodes(cpu=14)), *work), {}
    for name in names * len(names):
        if all(each in starts and when in (ends[each], "Finished") for each, when in waits[name].items()):
            starts[name] = max([submitted[name], *(starts[each] + 60 for each in waits[name])])
    assert dict(story.of("start", "job", "time")) == starts
    assert {name for name in names if story.job(name).hold} == set(names) - set(starts)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"after": after("a", "a")}, "a is listed 2 times"),
        ({"after": after("a", when="done")}, "'Succeeded', 'Failed' or 'Finished'"),
        ({"notBefore": "2026-03-02T10:00:00"}, "has no time zone"),
        ({"retryDelay": "soon"}, "is not a duration"),
    ],
)
def test_a_mistake_is_named(spec, cause):
    with pytest.raises(ValidationError, match=cause):
        JobSpec.model_validate({"template": {}, **spec})


def test_nothing_starts_before_not_before_and_the_time_can_be_edited():
    later = partial(job, "a", notBefore="2026-03-02T11:00:00+01:00")
    assert run(POOL, later()).of("start", "time") == [3600]
    assert run(POOL, later(), later(notBefore=None, at=50)).of("start", "time") == [50]
    assert run(POOL, later(after=after("b")), job("b")).of("start", "time") == [0, 3600]
    wait = run(scenario(nodes(), duration="1m"), later()).job("a").wait
    assert wait == ("NotBefore", "spec.notBefore lets no task start before 2026-03-02T10:00:00Z")


def test_a_job_waits_for_room_only_from_its_release():
    late = job("late", notBefore="2026-03-02T19:00:00Z")
    story = run(scenario(nodes(), duration="11h"), job("busy", template("12h")), late)
    standing, released = story.job("late").standing, story.simulation.start + 36_000
    assert (standing.waiting_since, standing.released_at) == (released, released)


def test_the_retry_delay_doubles():
    story = run(POOL, job("a", FAILS, retries=3, retryDelay="100s"))
    assert story.of("start", "time") == [0, 160, 420, 880]


def test_a_delayed_task_leaves_its_room_to_the_others_and_says_when_it_returns():
    sweep = job("a", template(sim={"fail-indexes": 0}), count=3, retries=1, retryDelay="1h", maxRunning=1)
    story = run(scenario(nodes(), duration="30m"), sweep)
    assert story.of("start", "index", "time") == [(0, 0), (1, 1), (2, 61)]
    assert story.job("a").wait.reason == "RetryDelay"
    assert story.job("a").wait.message.endswith("2026-03-02T10:00:01Z")


def test_a_delayed_retry_still_avoids_the_machine_where_it_failed():
    pool = scenario(nodes("bad"), nodes("good", cpu=2), events=[{"at": 0, "machine": "bad", "broken": True}])
    story = run(pool, job("a", retries=1, retryDelay="2h", rank='Machine == "bad"'))
    assert story.of("start", "machine", "time") == [("bad", 0), ("good", 7201)]


def test_an_edit_shortens_a_delay_and_cancelling_ends_it():
    failing = partial(job, "a", FAILS, retries=1, retryDelay="5h")
    assert run(POOL, failing(), failing(retryDelay=0, at=100)).of("start", "time") == [0, 100]
    story = run(POOL, failing(), failing(cancel="0", at=100))
    assert (story.job("a").explanation.reason, story.simulation.now - story.simulation.start) == (
        "Cancelled",
        100,
    )


def test_a_chain_waits_for_a_delayed_retry():
    first = step("first", pod=FAILS, job={"count": 2, "retries": 1, "retryDelay": "1h"})
    second = {
        **step("second", pod=FAILS, job={"count": 2, "retries": 1, "retryDelay": "1h"}),
        "afterEach": ["zero"],
    }
    story = run(POOL, workflow("flow", step("zero", job={"count": 2}), first, second))
    assert story.of("start", "time", step="second") == [60, 60, 3720, 3720]


@pytest.mark.parametrize("count", [7, 5000])
def test_stored_delays_are_bounded_and_end_no_earlier_and_hardly_later(count):
    tasks, restored = Tasks(IndexSet.below(3 * count)), Tasks(IndexSet.below(3 * count))
    for index in range(0, 3 * count, 3):
        tasks.put_back(index, Tries(1, 1))
        tasks.delay(
            index, 1_800_000_000 + index % 60 + index % 2 * 1000 * index
        )  # short waits beside long ones
    status = write_tasks(tasks)
    restored.restore(read_tasks(JobStatus.model_validate(status)))
    allowed = most_bytes_written(tasks.selected, delays=True) - most_bytes_written(tasks.selected)
    assert len(str(status["retryTimes"])) < allowed
    assert restored.delays.keys() == tasks.delays.keys()
    for index, until in tasks.delays.items():
        assert 0 <= restored.delays[index] - until <= (count > 100) * (until - 1_800_000_000) / 32
    assert (restored.ready, restored.next_idle()) == (2 * count, 1)


def test_a_stored_time_that_is_no_time_is_named():
    with pytest.raises(ValueError, match=r"status\.retryTimes: 'soon' is not a time"):
        read_job_status({"retryTimes": {"soon": "0"}}, JobSpec(template={}))


@seeded
def test_no_retry_comes_early_and_none_is_lost_in_a_small_pool(seed):
    dice = random.Random(seed)
    count, retries, delay = dice.randint(1, 30), dice.randint(1, 3), dice.choice((1, 45, 900))
    bad = dice.sample(range(count), dice.randint(1, count))
    pod = template("30s", sim={"fail-indexes": IndexSet(sorted(bad))})
    sweep = job("a", pod, count=count, retries=retries, retryDelay=delay, maxRunning=dice.randint(1, 8))
    story = run(
        scenario(nodes(count=dice.randint(1, 4), cpu=2), duration="9d"),
        policy(quarantine={"failures": 0}),
        sweep,
    )
    for index in range(count):
        starts, ends = (story.of(kind, "time", index=index) for kind in ("start", "finish"))
        assert len(starts) == (retries + 1 if index in bad else 1)
        assert all(start - ends[n] >= delay * 2**n for n, start in enumerate(starts[1:]))
    assert story.job("a").phase == "Failed"


@pytest.mark.parametrize("after", [[], [{"job": "first", "when": "Finished"}]])
def test_a_job_that_takes_the_outputs_of_another_waits_for_it_to_succeed(after):
    second = job("second", inputs=[{"job": "first"}], after=after)
    assert run(POOL, job("first", template("5m")), second).of("start", "time", job="second") == [300]

    hold = run(POOL, job("first", FAILS), second).job("second").hold
    assert hold.reason == "DependencyFailed"
    assert hold.message.startswith("spec.inputs cannot be met: second waits for Job first to succeed")
    assert hold.message.endswith("or submit second again with other inputs")
