"""A raised `maxRuntime` applies to running tasks, unless they owe their place to the earlier one."""

import pytest

from kuntur.scheduling.pool.run_limits import describe_limit
from tests.manifests import job, machine, nodes, policy, scenario, template
from tests.stories import Story

POD = template("3h")
CLOSURE = {"from": "2026-03-02T11:30:00Z", "to": "2026-03-02T12:00:00Z"}


def raised(to, *more, cpu=1, first=None, **edit):
    """Return for how many hours the task ran, and what its Job said after the edit."""
    story = Story(
        scenario(nodes(cpu=cpu)),
        *more,
        job("fit", POD, maxRuntime="1h", at="40m", **(first or {})),
        job("fit", POD, maxRuntime=to, at="50m", **(first or {}) | edit),
    )
    said = []
    story.simulation.at(3001, lambda: said.append(story.job("fit").explanation))
    story.simulation.run()
    assert story.job("fit").kept_runtime is None
    return (story.of("finish", "time", job="fit")[0] - 2400) / 3600, said[0]


@pytest.mark.parametrize(("to", "hours"), [("2h", 2), ("5h", 3), (None, 3), ("20m", 1)])
def test_a_higher_limit_applies_at_once_and_a_lower_one_does_not(to, hours):
    assert raised(to) == (hours, None)


def test_the_class_still_limits_the_task():
    hours, said = raised("5h", policy(jobClasses=[{"name": "short", "default": True, "maxRuntime": "2h"}]))

    assert (hours, "short" in said.message) == (2, True)


def test_a_task_stays_in_the_class_in_which_it_started():
    classes = policy(jobClasses=[{"name": "debug", "maxRuntime": "90m"}, {"name": "long"}])
    hours, said = raised("5h", classes, first={"jobClass": "debug"}, jobClass="long")

    assert (hours, said.reason) == (1.5, "MaxRuntimeKept")
    assert said.message.endswith("it was started in the class debug")


def test_a_task_in_reserved_room_keeps_its_limit():
    hours, said = raised(
        "5h",
        job("busy", template("2h"), namespace="other", maxRuntime="2h"),
        job("wide", template(cpu=2), namespace="third", at="1s"),
        job("small", template("15m"), namespace="other", at="1m"),
        cpu=2,
    )

    assert (hours, said.reason) == (1, "MaxRuntimeKept")
    assert said.message.startswith("task 0 on farm has a maxRuntime of only 1h: it was started in reserved")


def test_before_a_closure_the_limit_rises_only_if_the_task_still_ends_in_time():
    closing = machine("farm", closures=[CLOSURE])
    hours, said = raised("5h", closing)

    assert (hours, said.message.endswith("before its machine closes")) == (1, True)
    assert raised("90m", closing) == (1.5, None)


def test_a_machine_that_takes_only_short_tasks_gets_no_long_one():
    hours, said = raised("5h", machine("farm", start="TARGET.MaxRuntime <= 3600"))

    assert (hours, "start expression" in said.message) == (1, True)


def test_a_task_keeps_its_limit_when_its_class_is_renamed():
    story = Story(
        scenario(nodes()),
        policy(jobClasses=[{"name": "debug", "maxRuntime": "30m"}]),
        job("fit", POD, jobClass="debug"),
        policy(jobClasses=[{"name": "trial", "maxRuntime": "30m"}], at="5m"),
    )
    story.simulation.run()

    assert story.of("finish", "time", "reason") == [(1800, "MaxRuntime")]


@pytest.mark.parametrize(
    ("asked", "words"), [("1h", "spec.maxRuntime (1h)"), (None, "the 2h that it has in job class normal")]
)
def test_a_limit_is_told_with_where_it_comes_from(asked, words):
    classes = policy(jobClasses=[{"name": "normal", "default": True, "defaultRuntime": "2h"}])
    story = Story(scenario(nodes(), duration="1m"), classes, job("fit", POD, maxRuntime=asked))
    story.simulation.run()

    assert [describe_limit(each) for each in story.pool.attempts()] == [words]
