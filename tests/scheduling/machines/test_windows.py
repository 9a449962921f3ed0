from datetime import date

import pytest
from pydantic import ValidationError

from kuntur.api.fields.base import causes
from kuntur.api.fields.windows import parse_clock_time, parse_dates, parse_days
from kuntur.api.machine import MachineSpec
from kuntur.api.notations.times import format_time, parse_time
from kuntur.scheduling.model.windows import ALWAYS, stretch_at
from tests.manifests import job, machine, nodes, scenario, template
from tests.stories import run

HOUR = 3600
NIGHTS = {"from": "18:00", "to": "08:00"}
WEEKENDS = {"days": ["Sat", "Sun"]}


def stretch(at, *windows, zone="UTC"):
    found = stretch_at(
        MachineSpec.model_validate({"windows": windows, "timeZone": zone}), parse_time(f"2026-{at}Z")
    )
    return "always" if found is ALWAYS else tuple(format_time(each)[5:16] for each in found[:2])


@pytest.mark.parametrize(
    ("written", "days"),
    [
        (["mon"], (0,)),
        (["Monday", "TUES", "Weds.", "thurs"], (0, 1, 2, 3)),
        (["Fri-Mon"], (0, 4, 5, 6)),
        (["Mon-Sun"], (0, 1, 2, 3, 4, 5, 6)),
        ("Mo \u2013 We, Sa", (0, 1, 2, 5)),
        (["saturdays", "monday to tuesday"], (0, 1, 5)),
        ("Weekends", (5, 6)),
    ],
)
def test_days_as_people_spell_them(written, days):
    assert parse_days(written) == days


def test_times_as_people_spell_them():
    written = ["18:00", " 18:00:00", "6pm", "6:00 PM", "8:05", "12am", "24:00"]
    assert [parse_clock_time(each) for each in written] == [1080, 1080, 1080, 1080, 485, 0, 1440]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (
            {"timeZone": "Europe/Berlim"},
            "spec.timeZone: 'Europe/Berlim' is not a time zone; write an IANA name, such as Europe/Berlin",
        ),
        ({"timeZone": "Lima"}, "such as America/Lima"),
        ({"timeZone": "../../etc/passwd"}, "is not a time zone"),
        ({"windows": [{"days": ["T"]}]}, "spec.windows[0].days: 't' is not a day"),
        ({"windows": [{"days": ["Mon-"]}]}, "is not a day"),
        ({"windows": [{"days": [1]}]}, "is not a day"),
        ({"windows": [{"days": []}]}, "no day is named"),
        (
            {"windows": [{}, {"from": 1080}]},
            "spec.windows[1].from: 1080 is not a time of day; write it in quotes",
        ),
        ({"windows": [{"to": "25:00"}]}, "spec.windows[0].to: '25:00' is not a time of day"),
        ({"windows": [{"to": "8"}]}, "is not a time of day"),
        ({"windows": [{"dates": ["24.12.2027"]}]}, "spec.windows[0].dates: '24.12.2027' is not a date"),
        ({"windows": [{"dates": ["2027-02-30"]}]}, "is not a date"),
        ({"windows": [{"dates": ["2027-12-27..31"]}]}, "write it like 2027-12-24 or 2027-12-27..2027-12-31"),
        ({"windows": [{"dates": ["2027-12-31..2027-01-02"]}]}, "ends before it begins"),
        ({"windows": [{"dates": ["2027-01-01..2127-01-01"]}]}, "at most 1,000 dates"),
        ({"windows": [{"dates": ["9999-12-31"]}]}, "not between the years"),
        ({"windows": [{"dates": []}]}, "no date is named"),
        ({"windows": [{"dates": ["2027-12-24"], **WEEKENDS}]}, "spec.windows[0]: give either"),
        ({"drainBy": "9999-12-31T23:59:59-12:00"}, "not between the years"),
        ({"drainBy": "2026-03-02 18:00"}, "spec.drainBy: 2026-03-02 18:00 has no time zone"),
    ],
)
def test_bad_terms_name_the_field_and_the_cause(spec, cause):
    with pytest.raises(ValidationError) as refused:
        MachineSpec.model_validate(spec)
    (line,) = causes(refused.value)
    assert cause in line


def test_a_window_over_midnight_belongs_to_the_day_it_opens():
    friday_night = {"days": ["Fri"], **NIGHTS}
    assert (
        stretch("03-06T07:00", friday_night)
        == stretch("03-07T07:59", friday_night)
        == ("03-06T18:00", "03-07T08:00")
    )
    assert stretch("03-07T08:00", friday_night) == ("03-13T18:00", "03-14T08:00")


def test_windows_that_touch_or_overlap_merge():
    assert stretch("03-02T09:00", {"from": "08:00", "to": "12:00"}, {"from": "12:00", "to": "13:00"}) == (
        "03-02T08:00",
        "03-02T13:00",
    )
    assert stretch("03-08T12:00", NIGHTS, WEEKENDS) == ("03-06T18:00", "03-09T08:00")
    assert (
        stretch("03-08T12:00", NIGHTS, {"from": "08:00", "to": "18:00"})
        == stretch("03-08T12:00", {})
        == "always"
    )


def test_the_night_is_an_hour_shorter_in_spring_and_longer_in_autumn():
    assert stretch("03-28T20:00", NIGHTS, zone="europe/berlin") == ("03-28T17:00", "03-29T06:00")
    assert stretch("10-24T20:00", NIGHTS, zone="Europe/Berlin") == ("10-24T16:00", "10-25T07:00")


def test_a_time_that_a_clock_change_skips_or_repeats_is_when_the_clock_first_gets_there():
    early, late = {"from": "01:00", "to": "02:30"}, {"from": "02:30", "to": "05:00"}
    assert stretch("03-29T00:00", early, zone="Europe/Berlin") == ("03-29T00:00", "03-29T01:00")
    assert stretch("10-25T00:00", early, zone="Europe/Berlin") == ("10-24T23:00", "10-25T00:30")
    assert stretch("10-25T00:00", early, late, zone="Europe/Berlin") == ("10-24T23:00", "10-25T04:00")
    assert stretch("03-29T00:00", {"from": "02:10", "to": "02:40"}, zone="Europe/Berlin")[0] == "03-30T00:10"


def test_dates_as_people_write_them():
    christmas = {date(2027, 12, day) for day in (24, 27, 28)}
    assert parse_dates([date(2027, 12, 24), "2027-12-27..2027-12-28"]) == christmas
    assert parse_dates("2027-12-27 .. 2027-12-28, 2027-12-24,") == christmas


def test_a_holiday_joins_the_weekly_windows_around_it():
    easter = {"dates": ["2026-04-03", "2026-04-06"]}
    assert stretch("03-02T09:00", NIGHTS, WEEKENDS, easter) == ("03-02T18:00", "03-03T08:00")
    assert stretch("04-02T09:00", NIGHTS, WEEKENDS, easter) == ("04-02T18:00", "04-07T08:00")
    assert stretch("04-03T09:00", easter, zone="Europe/Berlin") == ("04-02T22:00", "04-03T22:00")
    assert stretch("04-07T07:00", easter | NIGHTS) == ("04-06T18:00", "04-07T08:00")


def test_dates_may_be_far_away_or_last_for_months():
    summer = {"dates": ["2026-07-01..2026-09-04"]}
    assert stretch("03-02T09:00", summer) == ("07-01T00:00", "09-05T00:00")
    assert stretch("07-01T09:00", NIGHTS, WEEKENDS, summer) == ("06-30T18:00", "09-07T08:00")
    assert stretch("07-01T09:00", {}, summer) == "always"


def test_a_long_task_runs_over_a_holiday_and_no_window_is_promised_after_the_last_date():
    story = lend(
        job("a", template("30h"), expectedRuntime="30h"),
        job("late", at="6d"),
        windows=[{"dates": ["2026-03-03", "2026-03-05..2026-03-06"]}],
    )
    assert story.of("start", "time") == [(2 * 24 + 15) * HOUR]
    assert story.job("a").phase == "Succeeded"
    assert story.job("late").wait.reason == "MachinesOffline"
    assert story.machine("farm").reason == "the dates of all its windows have passed"


def lend(*jobs, windows=(NIGHTS,), duration="9d", **terms):
    """The run starts on a Monday at 09:00."""
    return run(scenario(nodes(), duration=duration), machine("farm", windows=list(windows), **terms), *jobs)


@pytest.mark.parametrize(("expected", "starts"), [("13h50m", [9 * HOUR]), ("13h51m", [])])
def test_a_task_starts_only_if_it_is_expected_to_end_before_the_signal(expected, starts):
    story = lend(job("a", expectedRuntime=expected), vacateTime="10m")
    assert story.of("start", "time") == starts


def test_max_runtime_stands_in_for_the_estimate_and_the_job_says_when_no_window_will_do():
    assert lend(job("a", maxRuntime="20h")).job("a").wait == (
        "NoWindowLongEnough",
        "a task is expected to take 20h, and no machine that matches is lent for that long",
    )


def test_nothing_starts_in_the_last_vacate_time_and_tasks_are_gone_by_the_close():
    stubborn = template("1d", sim={"ignore-sigterm": True})
    story = lend(job("a", stubborn), job("late", at="22h55m"), vacateTime="10m", duration="23h")

    assert story.of("evict", "time", "reason") == [(23 * HOUR - 600, "Window")]
    assert story.of("start", "job") == ["a"]
    assert story.job("a").tasks.evictions == 1
    assert story.job("late").wait.reason == "WaitingForWindow"


def test_a_job_learns_from_an_eviction_and_waits_for_the_weekend():
    story = lend(job("a", template("20h"), count=2), windows=[NIGHTS, WEEKENDS])

    friday_evening = (4 * 24 + 9) * HOUR
    assert story.of("start", "time") == [9 * HOUR, friday_evening, friday_evening + 20 * HOUR]
    assert story.job("a").phase == "Succeeded"


def test_a_job_that_has_learned_says_when_no_window_is_long_enough():
    story = lend(job("a", template("20h")))
    assert len(story.of("start", "time")) == 1
    assert "evicted a task after 13h58m, and no machine" in story.job("a").wait.message


def test_a_resumable_job_takes_any_window_and_max_runtime_requeues_it():
    story = lend(
        job("a", template("99h"), resumable=True, expectedRuntime="99h", maxRuntime="10h"), duration="34h"
    )
    assert story.of("start", "time") == [9 * HOUR, 19 * HOUR, 33 * HOUR]
    assert story.job("a").tasks.failures == []


def test_the_clock_of_expressions_is_the_machines_own():
    story = run(
        scenario(nodes("lima"), nodes("tokyo")),
        machine("lima", timeZone="America/Lima"),
        machine("tokyo", timeZone="Asia/Tokyo"),
        job("a", count=2, requirements="ClockMin == 18 * 60"),
    )
    assert story.of("start", "time", "machine") == [(0, "tokyo"), (14 * HOUR, "lima")]
