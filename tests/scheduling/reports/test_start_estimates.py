"""Running the scheduler forward to find when each waiting job starts."""

import itertools
import random

import pytest

from kuntur.scheduling.reports.run_times import RunTimes, Source
from kuntur.scheduling.reports.starts import ForwardRun, Unknown
from tests.manifests import job, machine, nodes, policy, scenario, template
from tests.stories import Story, run

HOUR = 3600


def estimate(*manifests, at=0, observed=(), may_go_on=lambda: True):
    """Each waiting job's estimate, in seconds from the scenario's start. `observed` has jobs and seconds."""
    story, run_times = Story(*manifests), RunTimes()
    simulation = story.simulation
    simulation.at(at, lambda: None)
    while simulation.step() and not (simulation.now >= simulation.start + at and simulation.at_rest):
        pass
    for name, seconds in observed:
        known = story.simulation.jobs.get(("lab", name)) or story.job("next")
        run_times.observe(f"lab/{name}", known.owner, 1000, 0, seconds)
    found = ForwardRun(story.pool, simulation.now, run_times).estimates(may_go_on)
    return {each.owner.job: said._replace(at=said.at - simulation.start) for each, said in found.items()}


def behind(at=60, observed=(), **first):
    """The estimate of a job that waits for one other task, which really runs for 20 hours."""
    work = job("first", template("20h"), **first), job("next", at=1)
    return estimate(scenario(nodes()), *work, at=at, observed=observed)["next"]


@pytest.mark.parametrize(
    ("story", "hours", "source"),
    [
        ({"expectedRuntime": "2h", "maxRuntime": "5h"}, 2, Source.EXPECTED_RUNTIME),
        ({"maxRuntime": "5h"}, 5, Source.MAX_RUNTIME),
        ({"expectedRuntime": "2h", "maxRuntime": "5h", "at": 3 * HOUR}, 5, Source.MAX_RUNTIME),
        ({"expectedRuntime": "2h", "observed": [("first", n * HOUR) for n in (1, 3, 9)]}, 3, Source.SAME_JOB),
        ({"observed": [("first", n * HOUR) for n in (1, 1, 9)], "at": 2 * HOUR}, 9, Source.SAME_JOB),
        ({"maxRuntime": "5h", "observed": [("first", 9 * HOUR)]}, 5, Source.MAX_RUNTIME),
        ({"observed": [("earlier", 4 * HOUR)]}, 4, Source.SAME_USER),
        ({"maxRuntime": "5h", "observed": [("earlier", 4 * HOUR)]}, 5, Source.MAX_RUNTIME),
    ],
)
def test_the_best_run_time_that_still_holds_is_used_and_named(story, hours, source):
    assert behind(**story) == (hours * HOUR, None, "farm", {source: 1})


@pytest.mark.parametrize("story", [{}, {"expectedRuntime": "30s"}, {"observed": [("earlier", 30)]}])
def test_with_nothing_to_go_by_the_start_is_unknown(story):
    assert behind(**story).unknown is Unknown.NO_RUN_TIMES


def test_a_classs_default_run_time_gives_way_to_the_users_own_record():
    classes = policy(jobClasses=[{"name": "normal", "default": True, "defaultRuntime": "22h"}])
    pool = scenario(nodes()), classes, job("first", template("20h")), job("next")

    assert estimate(*pool)["next"].at == 22 * HOUR
    assert estimate(*pool, observed=[("earlier", HOUR)])["next"].at == HOUR


def test_the_basis_counts_only_the_machines_that_the_job_could_use():
    found = estimate(
        scenario(nodes("big", cpu=3), nodes("small", cpu=1)),
        job("known", template("1h"), count=2, maxRuntime="1h", requirements="Cpus > 1"),
        job("silent", template("20h"), count=2),
        job("next", template(cpu=2), at=1),
        at=1,
    )

    assert found == {"next": (HOUR, None, "big", {Source.MAX_RUNTIME: 2, Source.UNKNOWN: 1})}


def test_a_job_that_cannot_start_gets_the_cause():
    found = estimate(
        scenario(nodes()),
        job("long", template("30d"), expectedRuntime="30d"),
        job("held", suspend=True),
        job("huge", template(cpu=2)),
        job("next"),
    )

    assert {name: each.unknown for name, each in found.items()} == {
        "held": Unknown.HELD,
        "huge": Unknown.NO_MATCHING_MACHINE,
        "next": Unknown.BEYOND_HORIZON,
    }


def test_a_window_opens_on_time_however_long_the_pool_is_quiet():
    weekend = machine("farm", windows=[{"days": ["Sat"], "from": "08:00", "to": "20:00"}])

    assert estimate(scenario(nodes()), weekend, job("next"))["next"] == (119 * HOUR, None, "farm", {})


def test_a_reservation_that_waits_for_ever_takes_few_cycles():
    cycles = itertools.count(1)
    pool = scenario(nodes(cpu=2)), job("silent", template("20h")), job("next", template(cpu=2))

    assert (
        estimate(*pool, at=HOUR, may_go_on=lambda: next(cycles) < 500)["next"].unknown is Unknown.NO_RUN_TIMES
    )


def test_a_run_that_is_cut_short_keeps_what_it_has_found():
    cycles = itertools.count(1)
    work = (job(f"job-{n}", template("1h"), expectedRuntime="1h") for n in range(20))
    found = estimate(scenario(nodes()), *work, may_go_on=lambda: next(cycles) <= 5)

    assert found["job-1"][:2] == (HOUR, None)
    assert found["job-19"].unknown is Unknown.CUT_SHORT
    assert HOUR <= found["job-19"].at <= 5 * HOUR


@pytest.mark.parametrize("seed", range(10))
def test_with_true_run_times_and_no_new_work_every_estimate_is_exact(seed):
    dice = random.Random(seed)
    manifests = [
        scenario(nodes(count=3, cpu=4), duration="14d"),
        policy(concurrencyLimits={"matlab": 2}, preemption={"fairShare": seed % 2 == 0}),
    ]
    for n in range(15):
        seconds = dice.randrange(300, 1500)
        manifests.append(
            job(
                f"job-{n}",
                template(seconds, cpu=dice.choice([1, 1, 2, 4])),
                namespace=dice.choice("abc"),
                at=dice.randrange(200),
                count=dice.randint(1, 6),
                expectedRuntime=seconds,
                concurrencyLimits=dice.choice([{}, {}, {"matlab": 1}]),
            )
        )
    found, starts = estimate(*manifests, at=200), run(*manifests).of("start", "time", "job", "machine")

    assert len(found) >= 5
    for name, said in found.items():
        assert (said.at, name, said.machine) == next(
            each for each in starts if each[0] > 200 and each[1] == name
        )


def test_dependencies_and_set_times_are_followed():
    found = estimate(
        scenario(nodes(count=4)),
        job("prepare", template("20h"), expectedRuntime="2h"),
        job("silent", template("20h")),
        job("train", after=[{"job": "prepare"}], expectedRuntime="1h"),
        job("mend", after=[{"job": "prepare", "when": "Failed"}]),
        job("report", after=[{"job": "silent"}]),
        job("tomorrow", notBefore="2026-03-03T09:00:00Z"),
        job("summer", notBefore="2026-07-01T09:00:00Z"),
    )

    assert {name: each.unknown or each.at for name, each in found.items()} == {
        "train": 2 * HOUR,
        "mend": Unknown.OTHER_WORK,
        "report": Unknown.OTHER_WORK,
        "tomorrow": 24 * HOUR,
        "summer": Unknown.BEYOND_HORIZON,
    }


def test_a_task_that_would_run_into_a_closure_starts_after_it():
    closed = machine("farm", closures=[{"from": "2026-03-02T12:00:00Z", "to": "2026-03-02T18:00:00Z"}])

    assert estimate(scenario(nodes()), closed, job("next", maxRuntime="4h"))["next"].at == 9 * HOUR
