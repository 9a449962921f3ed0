"""Workflows inside Workflows, in the simulator. By default, a task takes a minute."""

import pytest

from kuntur.api.plan import Plan
from kuntur.api.step_labels import step_label
from kuntur.api.workflow import MOST_DEPTH, WorkflowSpec
from tests.manifests import job as plain_job
from tests.manifests import nesting, nodes, policy, scenario, step, template, workflow
from tests.stories import run


def exits(code):
    return template(sim={"exit-code": code})


def play(*steps, cpu=8, **more):
    return run(scenario(nodes(cpu=cpu)), workflow("flow", *steps, **more))


def plan(*steps, **more):
    return Plan(WorkflowSpec.model_validate({"steps": list(steps), **more}))


def test_a_step_ends_when_its_workflow_does():
    deepest = nesting("deep", step("y"))
    story = play(
        step("a"), nesting("sub", step("x"), {**deepest, "after": ["x"]}, after=["a"]), step("b", "sub")
    )

    assert story.of("start", "time", "step") == [(0, "a"), (60, "sub.x"), (120, "sub.deep.y"), (180, "b")]
    assert set(story.of("start", "workflow")) == {"flow"}
    assert story.workflow().phase == "Succeeded"


@pytest.mark.parametrize(("whole", "ran"), [(False, "good bad bad"), (True, "good bad good bad")])
def test_a_retry_goes_on_where_the_workflow_failed(whole, ran):
    deep = nesting("deep", step("good"), step("bad", "good", pod=exits(1)))
    story = play(nesting("sub", deep, retries=1, retryAll=whole), step("b", "sub"))

    assert story.of("start", "step") == [f"sub.deep.{name}" for name in ran.split()]
    assert (story.workflow().phase, story.workflow().of("sub").reason) == ("Failed", "StepsFailed")


def test_a_workflow_that_succeeded_runs_afresh_if_the_post_script_fails():
    story = play(nesting("sub", step("x"), post={"job": {"template": exits(1)}}, retries=1))

    assert story.of("start", "step") == ["sub.x", "sub.post"] * 2


@pytest.mark.parametrize(("abort", "tries"), [({}, 1), ({"exitWith": 2}, 2), ({"succeed": True}, 1)])
def test_an_aborted_workflow_has_an_exit_code(abort, tries):
    stops = step("x", pod=exits(7), abortOn={"exitCode": 7, **abort})
    story = play(nesting("sub", stops, retries=1, unlessExit=7))

    assert story.of("start", "step") == ["sub.x"] * tries
    assert story.workflow().phase == ("Succeeded" if "succeed" in abort else "Failed")


@pytest.mark.parametrize(("passes", "tries"), [(True, 1), (False, 2)])
def test_a_step_can_give_its_workflow_its_exit_code(passes, tries):
    story = play(nesting("sub", step("x", pod=exits(7), passesExitCode=passes), retries=1, unlessExit=7))

    assert story.of("start", "step") == ["sub.x"] * tries


def test_an_abort_stops_what_runs_inside():
    endless = nesting("sub", nesting("deep", step("x", pod=template("10h"))))
    story = play(endless, step("a", pod=exits(7), abortOn={"exitCode": 7}), step("end", final=True))

    assert story.of("start", "time", step="end") == [60]
    assert story.workflow().finished_at - story.simulation.start == 120
    assert not story.pool.jobs


def test_the_limits_of_every_workflow_around_a_task_apply():
    tight = nesting("tight", step("x", job={"count": 9}), spec={"maxRunning": 1})
    loose = nesting("loose", step("x", job={"count": 9}), spec={"maxRunning": 100})
    story = play(tight, loose, maxRunning=3)

    assert story.running("1s", by="step") == {"tight.x": 1, "loose.x": 2}


@pytest.mark.parametrize("submitter", ["Namespace", "Job"])
def test_nesting_gains_no_share_and_no_priority(submitter):
    parts = (nesting(name, step("x", job={"count": 50}), spec={"priority": 9}) for name in "abc")
    story = run(
        scenario(nodes(cpu=8), duration="30s"),
        policy(fairShare={"submitter": submitter}),
        workflow("flow", *parts),
        plain_job("other", count=50),
    )

    assert story.running("1s")["other"] == 4


def test_suspending_the_outer_workflow_holds_the_inner_one():
    inner = nesting("sub", step("x", pod=template("5m")), step("y", "x"))
    story = run(
        scenario(nodes()),
        workflow("flow", inner),
        workflow("flow", inner, suspend=True, at="1m"),
        workflow("flow", inner, at="1h"),
    )

    assert story.of("start", "time", "step") == [(0, "sub.x"), (3600, "sub.x"), (3900, "sub.y")]


@pytest.mark.parametrize(
    "late",
    [
        {"name": "b", "after": ["a"], "workflowFrom": {"step": "a", "path": "next.yaml"}},
        step("b", "a", job={"itemsFrom": [{"step": "a", "path": "items.jsonl"}]}),
    ],
)
def test_the_simulator_says_that_it_has_no_files(late):
    story = play(step("a", job={"outputs": [{"path": "."}]}), late)

    assert story.workflow().of("b").reason == "NotSimulated"


def test_a_nested_workflow_inherits():
    own = {"name": "x", "templateName": "shell", "vars": {"B": "inner"}}
    outer = plan(
        nesting("sub", own, spec={"dataClasses": ["genomes"]}, vars={"A": "1", "B": "outer"}),
        templates={"shell": {"template": template()}, "unused": {}},
        user="ann",
        accountingGroup="physics",
        dataClasses=["customer"],
    )

    inner = outer.nested["sub"]
    job = inner.written(inner.steps["x"], {})
    assert (job["user"], job["accountingGroup"]) == ("ann", "physics")
    assert job["dataClasses"] == ["customer", "genomes"]
    variables = {each["name"]: each["value"] for each in job["template"]["spec"]["containers"][0]["env"]}
    assert variables == {"A": "1", "B": "inner"}
    assert [*inner.spec.templates] == ["shell"]


def nested_deeply(depth):
    return nesting("n", nested_deeply(depth - 1)) if depth else step("x")


WRITER = step("a", job={"outputs": [{"path": "."}]})


def taking(**source):
    return step("b", "a", job={"itemsFrom": [source]})


@pytest.mark.parametrize(
    ("steps", "problem"),
    [
        ([nesting("s", step("x"), spec={"user": "root"})], "step s: workflow: user: it is the outer"),
        ([nesting("s", step("x", job={"user": "root"}))], "step s: workflow: step x: job: user and"),
        ([nesting("s", step("x"), spec={"accountingGroup": "vip"})], "accountingGroup: it is the outer"),
        ([nesting("s", step("x"), spec={"folder": {"path": "."}})], "shares the folder of the outermost"),
        ([nesting("s", step("x"), spec={"ttlAfterFinished": "1h"})], "deleted with the outermost"),
        ([nesting("s", step("x"), spec={"maxjobs": 1})], "workflow: maxjobs: .* maxJobs"),
        ([nesting("s")], "step s: workflow: steps: "),
        ([nesting("s", step("x", "x"))], "step s: workflow: the steps form a cycle"),
        ([nesting("s", step("x"), job={"count": 2})], "its job may set only priority"),
        ([nesting("s", step("x"), workflowFrom={"path": "a", "folder": True})], "set only one of"),
        ([nesting("s", step("x")), step("s.x")], "names that start with s. belong"),
        ([nested_deeply(MOST_DEPTH + 1)], "nested more than 10 deep"),
        ([WRITER, {"name": "b", "workflowFrom": {"step": "a", "path": "x"}}], "a is not an earlier step"),
        ([WRITER, taking(step="a")], "name a file with path"),
        ([WRITER, taking(step="a", path="../x")], "leaves the working folder"),
        ([WRITER, taking(step="a", path="x", name="map")], "either a ConfigMap or a file"),
        ([WRITER, taking(folder=True, path="x")], "set spec.folder"),
        ([step("a"), taking(step="a", path="x")], "step a returns no files"),
        ([nesting("a", WRITER), taking(step="a", path="x")], "name its step, as a.STEP"),
        ([nesting("a", WRITER), taking(step="a.z", path="x")], "there is no step a.z"),
    ],
)
def test_mistakes_are_named(steps, problem):
    with pytest.raises(ValueError, match=problem):
        plan(*steps)


def test_the_deepest_workflow_runs_and_long_paths_stay_apart():
    assert play(nested_deeply(MOST_DEPTH)).of("start", "step") == ["n." * MOST_DEPTH + "x"]
    labels = {step_label(f"{'long' * 15}.{name}") for name in ("first", "second")}
    assert [len(each) for each in labels] == [63, 63]
