"""A step's scripts, retries and aborts, in the simulator. By default, a task takes a minute."""

import pytest

from kuntur.api.plan import Plan
from kuntur.api.workflow import WorkflowSpec
from tests.manifests import nodes, scenario, step, template, workflow
from tests.stories import run


def exits(code, runtime="1m"):
    return template(runtime, sim={"exit-code": code})


def script(code=0, **more):
    return {"job": {"template": exits(code)}, **more}


def play(*steps, duration="1d", **more):
    return run(scenario(nodes(cpu=8), duration=duration), workflow("flow", *steps, **more))


@pytest.mark.parametrize(
    ("pre", "job", "post", "ran", "reason"),
    [
        (script(), 0, script(), "a.pre a a.post b", None),
        (script(), 3, script(), "a.pre a a.post b", None),
        (script(), 3, None, "a.pre a", "TasksFailed"),
        (None, 0, script(1), "a a.post", "PostFailed"),
        (script(1), 0, script(), "a.pre", "PreFailed"),
        (script(1), 0, script(always=True), "a.pre a.post b", None),
        (script(1), 0, script(2, always=True), "a.pre a.post", "PostFailed"),
        (script(7, skipOn=7), 1, script(1, always=True), "a.pre b", None),
        (script(6, skipOn=7), 0, None, "a.pre", "PreFailed"),
    ],
)
def test_the_last_stage_to_run_decides(pre, job, post, ran, reason):
    story = play(step("a", pod=exits(job), pre=pre, post=post), step("b", "a"))

    assert story.of("start", "step") == ran.split()
    assert story.workflow().of("a").reason == reason
    assert story.workflow().phase == ("Failed" if reason else "Succeeded")


@pytest.mark.parametrize(("unless", "tries"), [(None, 3), (5, 3), (4, 1)])
def test_a_retry_runs_the_whole_step_unless_its_exit_code_forbids_that(unless, tries):
    story = play(step("a", job={"count": 2}, pre=script(), post=script(4), retries=2, unlessExit=unless))

    assert story.of("start", "step") == ["a.pre", "a", "a", "a.post"] * tries


def test_a_deferred_script_runs_again_later_and_leaves_its_place_to_other_steps():
    waits = script(9, defer={"exitCode": 9, "delay": "10m"})
    story = play(step("a", pre=waits), step("b"), step("end", final=True), maxJobs=1, duration="30m")

    assert story.of("start", "time", "step") == [(0, "a.pre"), (60, "b"), (660, "a.pre"), (1320, "a.pre")]
    assert (story.workflow().of("a").failures, story.workflow().explanation.reason) == (0, "Deferred")


@pytest.mark.parametrize(
    ("rules", "phase"),
    [
        ({"pod": exits(10), "abortOn": {"exitCode": 10}, "retries": 3}, "Failed"),
        ({"pre": script(10), "post": script(always=True), "abortOn": {"exitCode": 10}}, "Failed"),
        ({"pod": exits(10), "abortOn": {"exitCode": 10, "succeed": True}}, "Succeeded"),
        ({"abortOn": {"exitCode": 0, "succeed": True}}, "Succeeded"),
    ],
)
def test_an_abort_stops_every_step_but_the_final_one(rules, phase):
    story = play(
        step("a", **rules), step("slow", pod=template("1h")), step("b", "a"), step("end", final=True)
    )

    assert story.of("start", "time", "step")[2:] == [(60, "end")]
    assert story.of("evict", "time", "reason") == [(60, "Cancelled")]
    flow = story.workflow()
    assert (flow.phase, flow.explanation.reason, flow.of("slow").reason) == (phase, "Aborted", "Aborted")


def test_with_a_post_script_the_exit_code_of_the_job_does_not_abort():
    story = play(step("a", pod=exits(10), post=script(), abortOn={"exitCode": 10}), step("b", "a"))

    assert story.of("start", "step") == ["a", "a.post", "b"]


@pytest.mark.parametrize(("first", "last", "phase"), [(1, 0, "Succeeded"), (0, 1, "Failed")])
def test_a_final_step_can_decide_the_result(first, last, phase):
    final = {"name": "end", "noop": True, "post": script(last), "final": True, "decidesResult": True}
    story = play(step("a", pod=exits(first)), final)

    assert story.of("start", "step") == ["a", "end.post"]
    assert story.workflow().phase == phase


def test_a_step_without_a_job_only_orders_the_others():
    story = play(step("a"), {"name": "join", "after": ["a"], "noop": True}, step("b", "join"))

    assert story.of("start", "time", "step") == [(0, "a"), (60, "b")]
    assert story.workflow().counts()["succeeded"] == 3


def test_each_retry_can_have_changes_and_the_last_changes_stay():
    changes = [{"job": {"template": exits(1, runtime)}} for runtime in ("2m", "5m")]
    story = play(step("a", pod=exits(1), retries=3, onRetry=changes))

    assert story.of("finish", "time") == [60, 180, 480, 780]


@pytest.mark.parametrize(
    ("steps", "problem"),
    [
        ([step("a", decidesResult=True)], "only the final step can decide"),
        ([step("a", final=True, abortOn={"exitCode": 1})], "nothing is left to abort"),
        ([step("a", noop=True)], "noop: such a step takes no"),
        ([step("a", pre=script()), step("a.pre")], "step a: pre: the script's name a.pre is also a step's"),
        ([step("a" * 59, post=script())], "is over 63 characters"),
        ([step("a", post={"templateName": "x"})], "step a: post.templateName: x is not in spec.templates"),
        ([step("a", onRetry=[{"job": {"count": 0}}])], r"step a: onRetry\[0\].job"),
    ],
)
def test_a_mistake_in_the_rules_is_named(steps, problem):
    with pytest.raises(ValueError, match=problem):
        Plan(WorkflowSpec.model_validate(workflow("flow", *steps)["spec"]))
