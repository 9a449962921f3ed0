import pytest

from tests.manifests import job, machine, nodes, policy, scenario, template
from tests.stories import run

AT_ONCE = policy(reserveAfter=0)
WIDE = job("wide", template(cpu=2), namespace="rare", at=1)


def small(name, runtime, on="farm", **spec):
    return job(name, template(runtime), requirements=f'Machine == "{on}"', **spec)


def test_a_task_that_nobody_passes_reserves_nothing():
    story = run(scenario(nodes(cpu=2)), small("a", "20m"), small("b", "1h"), WIDE)
    assert story.of("reserve", "job") == []
    assert story.of("start", "time", job="wide") == [3600]


def test_it_takes_the_machine_that_is_expected_to_have_room_soonest():
    story = run(
        scenario(nodes(count=3, cpu=2), duration="50m"),
        AT_ONCE,
        small("unknown", "30m", "farm-0", count=2),
        small("soon", "40m", "farm-1", count=2, expectedRuntime="40m"),
        small("late", "45m", "farm-2", expectedRuntime="45m"),
        small("busy", "5m", "farm-2", count=99),
        WIDE,
    )
    assert story.of("reserve", "time", "machine") == [(600, "farm-1")]
    # It lasts until the task starts anywhere.
    assert story.of("start", "time", "machine", job="wide") == [(1800, "farm-0")]


@pytest.mark.parametrize(
    ("estimate", "limit", "last_start"),
    [("1h", "10m", 3000), ("1h", None, 300), (None, "10m", 300)],
)
def test_reserved_room_goes_only_to_a_task_that_must_end_in_time(estimate, limit, last_start):
    story = run(
        scenario(nodes(cpu=2), duration="1h"),
        AT_ONCE,
        small("slow", "1h", expectedRuntime=estimate),
        small("quick", "5m", count=99, maxRuntime=limit),
        WIDE,
    )
    assert max(story.of("start", "time", job="quick")) == last_start
    assert story.of("start", "time", job="wide") == [3600]


def test_a_reservation_yields_to_a_job_that_the_machine_ranks_higher():
    story = run(
        scenario(nodes(cpu=2), duration="2h"),
        AT_ONCE,
        machine("farm", rank='Namespace == "owner"'),
        small("slow", "1h"),
        small("quick", "5m", count=99),
        WIDE,
        job("own", namespace="owner", at="20m"),
    )
    assert story.of("start", "time", job="own") == [1200]
    assert story.of("start", "time", job="wide") == [3600]


@pytest.mark.parametrize(("rank", "reserves"), [("0", False), ('Namespace == "rare"', True)])
def test_it_waits_its_turn_except_on_a_machine_that_prefers_it(rank, reserves):
    story = run(
        scenario(nodes(cpu=2), nodes("other"), duration="1h"),
        policy(submitters=[{"name": "rare", "priorityFactor": 1e9}]),
        machine("farm", rank=rank),
        small("holder", "9h", "other", namespace="rare"),
        small("slow", "9h"),
        small("quick", "5m", count=99),
        WIDE,
    )
    assert story.of("reserve", "job") == ["wide"] * reserves


@pytest.mark.parametrize(
    ("until", "when"), [("19m", "at 2026-03-02T09:20:00Z"), ("21m", "when its tasks end")]
)
def test_the_job_says_when_it_expects_to_start_until_that_time_has_passed(until, when):
    slow, quick = small("slow", "1h", expectedRuntime="20m"), small("quick", "5m", count=99)
    story = run(scenario(nodes(cpu=2), duration=until), AT_ONCE, slow, quick, WIDE)
    assert story.job("wide", "rare").wait == (
        "Reserved",
        f"farm is reserved for it; expects to start there {when}",
    )
