"""Reservations of limits, reservations that move, and distant reservations."""

from itertools import accumulate

import pytest

from tests.manifests import job, nodes, policy, resource_quota, scenario, template
from tests.stories import case, run

MINUTE, HOUR = 60, 3600


def told(name, duration, **edits):
    """Run a case for this long. Each edit changes the spec of the Job that it names; None removes a field."""
    manifests = case(f"pools/{name}")
    manifests[0]["spec"]["duration"] = duration
    for each in manifests:
        edited = {**each["spec"], **edits.get(each.get("metadata", {}).get("name", "").replace("-", "_"), {})}
        each["spec"] = {field: value for field, value in edited.items() if value is not None}
    return run(*manifests)


def start(story, name):
    return story.of("start", "time", job=name)[0]


def most_at_once(story, **sizes):
    signs = {"start": 1, "finish": -1, "reserve": 0}
    return max(accumulate(signs[each["event"]] * sizes.get(each["job"], 0) for each in story.events))


def streams(cpu=1, **spec):
    """Two Jobs whose tasks never end together."""
    return [job(f"small{n}", template(n, cpu=cpu), count=999, **spec) for n in (421, 660)]


@pytest.mark.parametrize(
    ("name", "waiting", "by"),
    [
        ("two-licences", "both", 40),
        ("wide-task-under-hard-quota", "wide", 40),
        ("stuck-reservation", "wide", 60),
        ("long-neighbour-prevents-reservation", "wide", 50),
    ],
)
def test_the_task_starts_in_time_and_nothing_is_evicted(name, waiting, by):
    story = told(name, "1h")
    assert start(story, waiting) <= by * MINUTE
    assert story.of("evict", "job") == []


@pytest.mark.parametrize("estimate", [None, "16h"])
def test_a_reservation_leaves_a_long_task_whatever_its_estimate(estimate):
    story = told("stuck-reservation", "1h", overrun={"expectedRuntime": estimate})
    assert story.of("reserve", "machine") == ["a", "b"]
    assert story.of("start", "machine", job="wide") == ["b"]


def test_a_reservation_does_not_chase_young_tasks_for_ever():
    """Each machine's tasks look the best for a while, but all take three hours."""
    story = run(
        scenario(nodes(count=9, cpu=2), duration="9h"),
        *(job(f"long{n}", template("3h"), count=99, maxRunning=1, at=600 * n) for n in range(18)),
        job("wide", template(cpu=2), namespace="rare", at="171m"),
    )
    assert len(story.of("reserve", "job")) <= 5
    assert story.of("start", "job", job="wide") == ["wide"]


def test_short_tasks_borrow_the_ceiling_that_a_distant_reservation_holds():
    story = told("reservation-holds-ceiling", "13h")
    assert start(story, "sweep") == HOUR
    assert len(story.of("finish", "time", job="sweep")) == 48
    assert max(story.of("finish", "time", job="sweep")) <= 125 * MINUTE
    assert start(story, "wide") == 12 * HOUR
    assert most_at_once(story, sweep=1, wide=16) == 16


@pytest.mark.parametrize("max_runtime", [None, "12h"])
def test_a_task_that_might_delay_the_reservation_borrows_nothing(max_runtime):
    story = told("reservation-holds-ceiling", "14h", sweep={"maxRuntime": max_runtime})
    assert (start(story, "wide"), start(story, "sweep")) == (12 * HOUR, 13 * HOUR)


def test_a_reservation_with_no_expected_time_lends_and_then_waits_for_the_borrowers():
    story = told("reservation-holds-ceiling", "13h", long={"expectedRuntime": None}, sweep={"count": 999})
    assert start(story, "sweep") == HOUR
    assert 12 * HOUR <= start(story, "wide") <= 12 * HOUR + 20 * MINUTE
    assert story.of("reserve", "job") == ["wide"]
    assert most_at_once(story, sweep=1, wide=16) == 16


@pytest.mark.parametrize("estimate", ["12h", None])
@pytest.mark.parametrize("requirements", ['Machine != "big"', None])
def test_a_distant_reservation_does_not_use_up_the_allowance(estimate, requirements):
    edits = {"long": {"expectedRuntime": estimate}, "wide": {"requirements": requirements}}
    story = told("one-reservation-blocks-all", "13h", **edits)
    assert start(story, "wide") <= 105 * MINUTE
    assert start(story, "huge") == 12 * HOUR


@pytest.mark.parametrize(
    "limit", [resource_quota({"requests.cpu": 2}), policy(submitters=[{"name": "lab", "ceiling": 2}])]
)
def test_a_wide_task_passes_its_own_small_ones_without_a_machine_or_a_victim(limit):
    story = run(
        scenario(nodes(count=2, cpu=4), duration="1h"),
        limit,
        *streams(maxRunning=1),
        job("wide", template(cpu=2), at="5m"),
    )
    assert start(story, "wide") <= 40 * MINUTE
    assert story.of("reserve", "job") == story.of("evict", "job") == []
    assert most_at_once(story, small421=1, small660=1, wide=2) == 2


def test_a_task_gets_two_different_licences_that_are_never_free_together():
    story = run(
        scenario(nodes(cpu=8), duration="1h"),
        policy(concurrencyLimits={"a": 1, "b": 1}),
        job("a", template(421), count=99, concurrencyLimits={"a": 1}),
        job("b", template(660), count=99, concurrencyLimits={"b": 1}),
        job("both", namespace="rare", concurrencyLimits={"a": 1, "b": 1}, at="5m"),
    )
    assert start(story, "both") <= 40 * MINUTE


def test_a_task_gets_a_licence_that_is_never_free_when_its_machine_is():
    story = run(
        scenario(nodes("own", cpu=1), nodes("other", cpu=1), duration="1h"),
        policy(concurrencyLimits={"a": 1}),
        job("here", template(421), count=99, requirements='Machine == "own"'),
        job("there", template(660), count=99, requirements='Machine == "other"', concurrencyLimits={"a": 1}),
        job("both", namespace="rare", requirements='Machine == "own"', concurrencyLimits={"a": 1}, at="5m"),
    )
    assert start(story, "both") <= 40 * MINUTE


def test_a_task_reserves_its_licences_and_then_a_machine():
    story = run(
        scenario(nodes(cpu=4), duration="90m"),
        policy(concurrencyLimits={"a": 2}),
        *streams(maxRunning=1, concurrencyLimits={"a": 1}),
        *(job(f"plain{n}", template(n), count=999) for n in (307, 509)),
        job("wide", template(cpu=4), namespace="rare", concurrencyLimits={"a": 2}, at="5m"),
    )
    assert story.of("reserve", "job") == ["wide"]
    assert start(story, "wide") <= 50 * MINUTE


@pytest.mark.parametrize(("max_runtime", "borrows"), [("10m", True), (None, False)])
def test_reserved_licences_are_lent_to_tasks_that_must_end_in_time(max_runtime, borrows):
    story = run(
        scenario(nodes(cpu=8), duration="2h"),
        policy(concurrencyLimits={"a": 2}),
        job("slow", template("3h"), expectedRuntime="3h", concurrencyLimits={"a": 1}),
        job("quick", template("7m"), count=99, maxRuntime=max_runtime, concurrencyLimits={"a": 1}),
        job("both", namespace="rare", concurrencyLimits={"a": 2}, at="5m"),
    )
    assert (max(story.of("start", "time", job="quick")) > HOUR) == borrows
    assert story.job("both", "rare").wait == (
        "ConcurrencyLimit",
        "its part of the limit on a (2) is reserved for it; expects to have it at 2026-03-02T12:00:00Z",
    )
    assert story.job("quick").wait.message.endswith("part of which is reserved for a waiting task")


@pytest.mark.parametrize(("estimate", "pause"), [("9h", 0), (None, HOUR + 11 * MINUTE)])
def test_licences_are_not_kept_for_long_for_a_task_that_can_get_no_room(estimate, pause):
    story = run(
        scenario(nodes("big", cpu=4), nodes(cpu=2), duration="4h"),
        policy(concurrencyLimits={"a": 2}),
        job("slow", template("9h"), expectedRuntime=estimate, requirements='Machine == "big"'),
        *streams(maxRunning=1, concurrencyLimits={"a": 1}, requirements='Machine == "farm"'),
        job("wide", template(cpu=4), namespace="rare", concurrencyLimits={"a": 2}, at="5m"),
    )
    assert len(story.of("start", "job", job="small421")) >= (4 * HOUR - pause) // 421


def test_a_suspended_job_gives_its_licences_up():
    both = {"namespace": "rare", "concurrencyLimits": {"a": 2}}
    story = run(
        scenario(nodes(cpu=8), duration="61m"),
        policy(concurrencyLimits={"a": 2}),
        job("slow", template("3h"), concurrencyLimits={"a": 1}),
        job("quick", template("7m"), count=99, concurrencyLimits={"a": 1}),
        job("both", at="5m", **both),
        job("both", at="1h", suspend=True, **both),
    )
    assert story.of("start", "time", job="quick") == [0, 420, 840, HOUR]
