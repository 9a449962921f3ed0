"""Job classes: their run times, and who may use them where."""

import pytest
from pydantic import ValidationError

from kuntur.api.policy import PolicySpec
from kuntur.errors import UserError
from tests.manifests import job, nodes, policy, scenario, template
from tests.stories import run

GPU = "nvidia.com/gpu"
MINUTE, HOUR = 60, 3600
NORMAL = {"name": "normal", "default": True, "defaultRuntime": "4h", "maxRuntime": "3d"}
DEBUG = {"name": "debug", "maxRuntime": "30m", "limits": {GPU: 2}, "submitterLimits": {"cpu": 4}}
LONG = {"name": "long", "maxRuntime": "14d", "namespaces": ["lab"]}


def centre(*manifests, classes=(NORMAL, DEBUG, LONG), duration="6h"):
    pool = scenario(nodes(cpu=16, resources={GPU: 4}), duration=duration)
    return run(pool, policy(jobClasses=list(classes)), *manifests)


@pytest.mark.parametrize(
    ("spec", "stopped_at"),
    [({}, 4 * HOUR), ({"maxRuntime": "5h"}, 5 * HOUR), ({"jobClass": "Debug"}, 30 * MINUTE)],
)
def test_a_task_runs_for_its_own_limit_or_else_for_the_default_or_the_most_of_its_class(spec, stopped_at):
    story = centre(job("work", template("9d"), **spec))
    assert story.job("work").finished_at - story.job("work").created == stopped_at
    assert [each.reason for each in story.job("work").tasks.failures] == ["MaxRuntime"]


def test_without_a_default_class_a_job_that_names_none_has_no_limit():
    assert centre(job("work", template("5h")), classes=[DEBUG]).job("work").phase == "Succeeded"


def test_a_default_that_lists_the_namespace_goes_before_the_default_for_all():
    course = {"name": "course", "default": True, "namespaces": ["students"]}
    story = centre(job("a"), job("b", namespace="students"), classes=[NORMAL, course])
    assert (story.job("a").job_class.name, story.job("b", "students").job_class.name) == ("normal", "course")


@pytest.mark.parametrize(
    ("classes", "backfills"), [([{**NORMAL, "defaultRuntime": "10m"}], True), ([], False)]
)
def test_the_default_run_time_lets_a_job_backfill(classes, backfills):
    story = run(
        scenario(nodes(cpu=2), duration="3h"),
        policy(jobClasses=classes),
        job("slow", template("110m"), maxRuntime="2h"),
        job("stream", template("7m"), count=99, maxRuntime="3h"),
        job("wide", template(cpu=2), namespace="rare", at="1m"),
        job("quick", template("5m"), namespace="other", at="30m"),
    )
    assert (story.of("start", "time", job="quick") == [30 * MINUTE]) == backfills
    assert story.of("start", "time", job="wide") == [110 * MINUTE]


@pytest.mark.parametrize(
    ("namespace", "spec", "reason", "message"),
    [
        (
            "lab",
            {"maxRuntime": "5d"},
            "ExceedsJobClass",
            "spec.maxRuntime: 5d is longer than class normal allows (3d); class long would take the job",
        ),
        (
            "guests",
            {"maxRuntime": "5d"},
            "ExceedsJobClass",
            "spec.maxRuntime: 5d is longer than class normal allows (3d); no class would take the job",
        ),
        (
            "lab",
            {"jobClass": "debug", "expectedRuntime": "1h"},
            "ExceedsJobClass",
            "spec.expectedRuntime: 1h is longer than class debug allows (30m); the classes normal and long"
            " would take the job",
        ),
        (
            "guests",
            {"jobClass": "debug", "pod": template(requests={GPU: 3})},
            "ExceedsJobClass",
            f"spec.template: one task takes 3 {GPU}, more than class debug allows (2 {GPU}); class normal"
            " would take the job",
        ),
        (
            "guests",
            {"jobClass": "debug", "pod": template(cpu=5)},
            "ExceedsJobClass",
            "spec.template: one task takes 5 cpu, more than class debug allows each submitter (4 cpu); class"
            " normal would take the job",
        ),
        (
            "guests",
            {"jobClass": "long", "maxRuntime": "1h"},
            "JobClassClosed",
            "spec.jobClass: class long is not open to namespace guests; class normal would take the job",
        ),
        (
            "lab",
            {"jobClass": "debgu"},
            "InvalidSpec",
            "spec.jobClass: debgu is not among the Policy's jobClasses, which has debug, long, normal; did"
            " you mean debug?",
        ),
    ],
)
def test_a_job_that_its_class_refuses_is_held_with_the_classes_that_would_take_it(
    namespace, spec, reason, message
):
    story = centre(job("work", namespace=namespace, **spec), job("fine"))
    assert story.job("work", namespace).hold == (reason, message)
    assert story.of("start", "job") == ["fine"]


def test_a_resumable_job_may_expect_to_run_for_longer_than_one_attempt():
    story = centre(job("work", jobClass="debug", expectedRuntime="1h", resumable=True))
    assert story.job("work").phase == "Succeeded"


@pytest.mark.parametrize(
    "change",
    [
        job("work", maxRuntime="3d", at="1h"),
        job("work", maxRuntime="5d", jobClass="long", at="1h"),
        policy(jobClasses=[{**NORMAL, "maxRuntime": "5d"}], at="1h"),
        policy(at="1h"),
    ],
)
def test_a_change_to_the_job_or_the_policy_releases_it(change):
    assert centre(job("work", maxRuntime="5d"), change).of("start", "time") == [HOUR]


def test_a_new_default_run_time_applies_to_the_attempts_that_start_afterwards():
    story = centre(
        job("work", template("3h"), count=2, maxRunning=1),
        policy(jobClasses=[{**NORMAL, "defaultRuntime": "1h"}], at="1m"),
    )
    assert story.of("finish", "time") == [3 * HOUR, 4 * HOUR]
    assert (str(story.job("work").tasks.succeeded), str(story.job("work").tasks.failed)) == ("0", "1")


def test_a_running_task_stays_in_the_class_in_which_it_started():
    spec = {"pod": template("20m", cpu=4)}
    story = centre(
        job("first", jobClass="debug", **spec),
        job("second", jobClass="debug", at="1m", **spec),
        job("first", jobClass="normal", at="2m", **spec),
        policy(jobClasses=[NORMAL, DEBUG], at="3m"),
    )
    assert story.of("start", "time", job="second") == [20 * MINUTE]


@pytest.mark.parametrize(
    "selector",
    [{"matchLabels": {"age": "old"}}, {"matchExpressions": [{"key": "age", "operator": "Exists"}]}],
)
def test_a_class_runs_only_on_its_nodes_and_others_may_use_them_too(selector):
    story = run(
        scenario(nodes("new", cpu=4), nodes("old", cpu=8, labels={"age": "old"})),
        policy(jobClasses=[{"name": "bulk", "nodeSelector": selector}]),
        job("bulk", count=20, jobClass="bulk"),
        job("picky", jobClass="bulk", requirements='Machine == "new"'),
        job("plain", count=12, at="1h"),
    )
    assert story.of("start", "machine", job="bulk") == ["old"] * 20
    assert set(story.of("start", "machine", job="plain")) == {"new", "old"}
    assert story.job("picky").wait.reason == "NoMatchingMachine"
    assert "not among the nodes of job class bulk" in story.job("picky").wait.message


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ([NORMAL, NORMAL], "normal is listed twice"),
        ([NORMAL, {**DEBUG, "default": True}], "normal and debug are both the default; keep one"),
        (
            [{**LONG, "default": True}, {**NORMAL, "namespaces": ["x", "lab"]}],
            "long and normal are both the default of namespace lab",
        ),
        ([{**DEBUG, "defaultRuntime": "1h"}], "the defaultRuntime of debug is longer than its maxRuntime"),
        ([{**DEBUG, "headroom": {"tasks": 1}}], "room is not counted in tasks"),
    ],
)
def test_a_policy_with_contradictory_classes_is_invalid(classes, message):
    with pytest.raises(ValidationError, match=message):
        PolicySpec.model_validate({"jobClasses": classes})


@pytest.mark.parametrize(
    ("pod", "advice"),
    [
        (template(), "class long would"),
        (template(cpu=4), "no class would"),
        (template(nodeSelector={"power": "mains"}), "no class would"),
    ],
)
def test_a_class_is_not_suggested_if_none_of_its_nodes_suits_the_job(pod, advice):
    pool = nodes(cpu=8, labels={"power": "mains"}), nodes("safe", cpu=2, labels={"power": "protected"})
    long = {**LONG, "nodeSelector": {"matchLabels": {"power": "protected"}}}
    story = run(scenario(*pool), policy(jobClasses=[NORMAL, long]), job("work", pod, maxRuntime="5d"))
    assert story.job("work").hold.message.endswith(f"; {advice} take the job")


def test_naming_a_class_later_does_not_bring_a_running_task_into_it():
    story = centre(
        job("work", template("9d")),
        job("work", template("9d"), jobClass="debug", at="1m"),
        policy(jobClasses=[DEBUG, LONG], at="2m"),
        job("trial", template(cpu=4), jobClass="debug", at="3m"),
        classes=[DEBUG],
    )
    assert [each.job_class for each in story.pool.attempts()] == [None]
    assert story.of("start", "time", job="trial") == [3 * MINUTE]


def test_a_class_name_with_a_capital_is_refused_in_plain_words():
    with pytest.raises(UserError, match=r"jobClasses\[0\].name: a name has only lower-case letters"):
        centre(classes=[{"name": "Debug"}])
