"""Retries, exit codes, time limits and evictions."""

import pytest

from tests.manifests import job, nodes, scenario, template
from tests.stories import run


def failing(code, runtime="1m"):
    return template(runtime, sim={"exit-code": code})


def test_a_retry_moves_to_another_machine_where_one_is_free():
    story = run(scenario(nodes(count=2)), job("flaky", failing(1), retries=2))
    assert story.of("start", "machine") == ["farm-0", "farm-1", "farm-0"]
    assert story.job("flaky").explanation == ("TasksFailed", "1 of 1 tasks failed")


def test_a_retry_stays_where_no_other_is_free():
    story = run(scenario(nodes()), job("flaky", failing(1), retries=1))
    assert story.of("start", "time", "machine") == [(0, "farm"), (60, "farm")]


def test_no_retry_codes_fail_at_once_and_only_ten_failures_are_remembered():
    story = run(scenario(nodes()), job("bad", failing(2), count=12, retries=5, exitCodes={"noRetry": [2]}))
    assert story.of("start", "index") == list(range(12))
    assert [each.task for each in story.job("bad").tasks.failures] == list(range(2, 12))


def test_requeue_codes_cost_no_retry_and_back_off_only_when_they_come_at_once():
    codes = {"requeue": [85]}
    story = run(
        scenario(nodes(cpu=2), duration="20m"),
        job("steady", failing(85, "5m"), exitCodes=codes),
        job("spinning", failing(85, 0), exitCodes=codes),
    )
    assert story.of("start", "time", job="steady") == [0, 300, 600, 900, 1200]
    assert story.of("start", "time", job="spinning") == [0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 811, 1111]
    assert story.job("spinning").wait.reason == "BackOff"


def test_past_max_failures_the_job_stops_its_other_tasks_and_fails():
    story = run(
        scenario(nodes(cpu=3)),
        job("first", template(30), priority=1),
        job("bad", failing(1), count=100, maxFailures=1),
    )
    assert story.of("evict", "time", "index", "reason") == [(60, 2, "JobFailed")]
    bad = story.job("bad")
    assert (bad.phase, bad.explanation.reason, len(bad.tasks.failed), bad.tasks.idle) == (
        "Failed",
        "MaxFailures",
        2,
        98,
    )


@pytest.mark.parametrize(
    ("pod", "end"),
    [
        (template("1h"), (600, 143)),
        (template("1h", sim={"sigterm-exit-code": 0}), (600, 0)),
        (template("1h", sim={"ignore-sigterm": True}), (720, 137)),
        (template("1h", sim={"ignore-sigterm": True}, terminationGracePeriodSeconds=5), (605, 137)),
        (template("1h", sim={"ignore-sigterm": True}, terminationGracePeriodSeconds=999), (720, 137)),
    ],
)
def test_an_attempt_that_outruns_max_runtime_fails(pod, end):
    story = run(scenario(nodes()), job("slow", pod, maxRuntime="10m"))
    assert story.of("finish", "time", "exitCode") == [end]
    assert story.job("slow").tasks.failures[0].reason == "MaxRuntime"


def test_max_runtime_is_fixed_when_the_attempt_starts_and_reaching_it_is_no_failure():
    pod = template("10m")
    story = run(
        scenario(nodes()),
        job("a", pod, count=2, maxRuntime="10m"),
        job("a", pod, count=2, maxRuntime=60, at=1),
    )
    assert story.of("finish", "time", "exitCode") == [(600, 0), (660, 143)]


def test_suspend_evicts_at_once_and_a_task_that_then_exits_0_runs_again():
    pod = template("1h", sim={"sigterm-exit-code": 0})
    story = run(
        scenario(nodes()), job("a", pod), job("a", pod, suspend=True, at="5m"), job("a", pod, at="9m")
    )
    assert story.of("evict", "time", "reason") == [(300, "Suspend")]
    assert story.of("start", "time") == [0, 540]
    assert (story.job("a").phase, story.job("a").tasks.evictions) == ("Succeeded", 1)


@pytest.mark.parametrize(("back", "starts"), [("14m", [0]), ("16m", [0, 900])])
def test_a_node_is_given_up_only_after_lost_after(back, starts):
    events = [
        {"at": "5m", "machine": "farm-0", "ready": False},
        {"at": back, "machine": "farm-0", "ready": True},
    ]
    story = run(scenario(nodes(count=2), events=events), job("a", template("1h")))
    assert story.of("start", "time") == starts
    assert story.job("a").phase == "Succeeded"


def test_indexes_run_only_those_tasks():
    story = run(scenario(nodes()), job("rerun", count=1000, indexes="7, 500-501,3"))
    assert story.of("start", "index") == [3, 7, 500, 501]
    assert str(story.job("rerun").tasks.succeeded) == "3,7,500-501"
