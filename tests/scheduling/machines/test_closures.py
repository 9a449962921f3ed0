"""Planned closures and `drainBy`. Every story starts on 2026-03-02 at 09:00."""

import pytest
from pydantic import ValidationError

from kuntur.api.fields.base import causes
from kuntur.api.machine import MachineSpec
from kuntur.api.notations.times import format_time, parse_time
from kuntur.scheduling.reports.analysis import diagnose
from tests.manifests import job, machine, nodes, policy, scenario, template
from tests.stories import run

HOUR = 3600
START = parse_time("2026-03-02T09:00:00Z")


def at(hours):
    return format_time(START + hours * HOUR)


def closure(starts, ends=None, reason="firmware"):
    return {"from": at(starts), "to": ends and at(ends), "reason": reason}


def farm(*others, duration="9d", **terms):
    return run(scenario(nodes(), duration=duration), machine("farm", **terms), *others)


def starts(story, **where):
    return [each / HOUR for each in story.of("start", "time", **where)]


@pytest.mark.parametrize(
    ("closes", "spec", "start"),
    [
        (4, {"expectedRuntime": "4h"}, 0),
        (4, {"expectedRuntime": "4h1s"}, 50),
        (4, {"maxRuntime": "4h"}, 0),
        (4, {"maxRuntime": "5h"}, 50),
        (4, {"maxRuntime": "5h", "resumable": True}, 0),
        (4, {"resumable": True}, 0),
        (24, {}, 50),
        (24.01, {}, 0),
        (30, {"expectedRuntime": "31h"}, 50),
    ],
)
def test_which_tasks_start_before_a_closure(closes, spec, start):
    assert starts(farm(job("a", **spec), closures=[closure(closes, 50)])) == [start]


def test_what_still_runs_is_evicted_at_no_cost_and_the_machine_reopens():
    story = farm(job("a", template("6h"), expectedRuntime="1h"), closures=[closure(4, 10)])
    assert story.of("evict", "time", "reason") == [(4 * HOUR, "Drain")]
    assert starts(story) == [0, 10]
    assert (story.job("a").phase, story.job("a").tasks.failures) == ("Succeeded", [])


def test_short_tasks_pass_a_long_one_and_fill_the_time_that_is_left():
    long, short = job("long", maxRuntime="1d"), job("short", template("1h"), count=4, maxRuntime="90m")
    story = farm(long, short, closures=[closure(4, 10)], duration="9h")
    assert (starts(story, job="short"), starts(story, job="long")) == ([0, 1, 2], [])


def test_drain_by_is_a_closure_with_no_end():
    story = farm(job("a", template("1h"), count=9, expectedRuntime="1h"), drainBy=at(3.5))
    assert (starts(story), story.of("evict", "time")) == ([0, 1, 2], [])
    assert (story.machine("farm").state, story.job("a").wait.reason) == ("Draining", "MachinesOffline")


def test_drain_false_switches_off_the_deadline_of_a_class_and_a_class_cannot_switch_off_the_machines():
    def with_class(spec, **own):
        return starts(farm(policy(machineClasses=[{"name": "all", "spec": spec}]), job("a"), **own))

    assert with_class({"drainBy": at(0)}, drain=False) == [0]
    assert with_class({"drain": False}, drainBy=at(0)) == []


def test_the_closures_of_a_machine_and_of_its_class_both_apply():
    classes = policy(machineClasses=[{"name": "all", "spec": {"closures": [closure(1, 2)]}}])
    story = farm(classes, job("a", template("9h"), resumable=True), closures=[closure(3, 4)])
    assert starts(story) == [0, 2, 4]


def test_closures_that_touch_are_one_and_those_that_are_over_are_ignored():
    closures = [closure(5, 7, "cables"), closure(-9, -1, "old"), closure(0, 5), closure(1, 2), closure(8, 9)]
    story = farm(job("a", resumable=True), closures=closures, duration="6h")
    assert starts(story) == []
    assert story.machine("farm").reason == f"closed until {at(7)} (firmware; cables)"


def test_a_task_starts_as_soon_as_the_closure_is_cancelled_or_it_gets_an_estimate():
    assert starts(farm(job("a"), machine("farm", at="1h"), closures=[closure(4, 10)])) == [1]
    assert starts(farm(job("a"), job("a", at="2h", maxRuntime="1h"), closures=[closure(4, 10)])) == [2]


def test_the_earlier_of_a_window_and_a_closure_counts():
    nights = [{"from": "18:00", "to": "08:00"}]
    story = farm(job("a", expectedRuntime="10h"), windows=nights, closures=[closure(15, 35)])
    assert starts(story) == [35]


@pytest.mark.parametrize(
    ("spec", "duration", "words"),
    [
        ({"maxRuntime": "5h"}, "1h", f"before a task would end, one of them from {at(4)} until {at(10)}"),
        ({}, "1h", "needs spec.expectedRuntime"),
        ({}, "5h", f"are closed, one of them until {at(10)}"),
    ],
)
def test_a_job_says_for_which_closure_it_waits(spec, duration, words):
    wait = farm(job("a", **spec), closures=[closure(4, 10)], duration=duration).job("a").wait
    assert (wait.reason, words in wait.message, "(firmware)" in wait.message) == (
        "PlannedClosure",
        True,
        True,
    )


@pytest.mark.parametrize("terms", [{"drain": True}, {"drainBy": at(8)}, {"closures": [closure(8)]}])
def test_a_job_does_not_wait_for_a_window_that_a_drain_takes_away(terms):
    story = farm(job("a"), windows=[{"from": "18:00", "to": "08:00"}], duration="1h", **terms)
    assert story.job("a").wait.reason == "MachinesOffline"


@pytest.mark.parametrize(
    ("terms", "opens"),
    [
        ({}, 9),
        ({"drain": True}, None),
        ({"drainBy": at(12)}, None),
        ({"closures": [closure(0, 11)]}, 11),
        ({"closures": [closure(12, 13)]}, 13),
        ({"closures": [closure(12, 20)]}, 33),
        ({"windows": [{"dates": ["2026-12-24"]}]}, 297 * 24 - 9),
        ({"windows": [{"dates": ["2025-12-24"]}]}, None),
    ],
)
def test_why_promises_only_a_window_that_the_task_can_use(terms, opens):
    terms = {"windows": [{"from": "18:00", "to": "08:00"}], **terms}
    story = farm(job("a", expectedRuntime="5h"), duration="1h", **terms)
    found = diagnose(story.pool, story.job("a"), START + HOUR).next_window
    assert (found and format_time(found[0])) == (opens and at(opens))


@pytest.mark.parametrize(("closes", "planned_at", "kept"), [(9, 0, True), (7, 0, False), (7, "1h", False)])
def test_a_machine_is_not_reserved_for_a_task_that_could_not_end_before_the_closure(closes, planned_at, kept):
    story = run(
        scenario(nodes(cpu=2), duration="3h"),
        machine("farm", at=planned_at, closures=[closure(closes, 20)]),
        job("long", template("5h"), expectedRuntime="5h"),
        job("wide", template("3h", cpu=2), at="1m", expectedRuntime="3h"),
        job("small", template("10m"), at="2m", count=99, expectedRuntime="10m"),
    )
    assert (story.job("wide").wait.reason == "Reserved") == kept
    assert (max(starts(story, job="small")) < 2) == kept


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (closure(4, 4), "spec.closures[0]: `to` must be later than `from`"),
        ({"to": at(4)}, "spec.closures[0].from: required"),
        ({"from": "2027-03-02 08:00"}, "spec.closures[0].from: 2027-03-02 08:00 has no time zone"),
        (closure(1, 2, "\x1b[2J"), "spec.closures[0].reason: it has a character that cannot be printed"),
    ],
)
def test_a_bad_closure_names_the_field_and_the_cause(written, cause):
    with pytest.raises(ValidationError) as refused:
        MachineSpec.model_validate({"closures": [written]})
    (line,) = causes(refused.value)
    assert cause in line
