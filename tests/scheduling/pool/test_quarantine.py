"""Machines that break tasks, and jobs with bad inputs, which must not be taken for each other."""

import random

import pytest

from tests.manifests import job, nodes, policy, scenario, template
from tests.stories import Story, case, run


def pool(*events, duration="30m"):
    """A task on `bad` fails after a second."""
    broken = {"at": 0, "machine": "bad", "broken": True}
    return scenario(nodes("bad"), nodes(count=3), events=[broken, *events], duration=duration)


def work(name="a", runtime=3, **spec):
    return job(name, template(runtime), count=999_999, retries=9, **spec)


def comebacks(story, **where):
    """The times at which `bad` began to get tasks again, in whole minutes."""
    times = story.of("start", "time", machine="bad", **where)
    return [int(now // 60) for before, now in zip([-999, *times], times, strict=False) if now - before > 200]


def test_five_failures_set_a_machine_aside_and_each_repeat_doubles_the_time():
    story = run(pool(duration="35m"), policy(quarantine={"duration": "4m"}), work())

    assert comebacks(story) == [0, 4, 12, 28]
    assert len(story.of("start", "time", machine="bad")) == 5 + 3  # one probe at each comeback
    bad = story.machine("bad")
    assert (bad.state, bad.machine.bans["lab"].times) == ("Quarantined", 4)
    assert "tasks of lab kept failing here" in bad.reason


def broken_machine(retries, broken=(2,), **nodes):
    setting, sweep = case("broken-machine")
    setting["spec"]["nodes"][0] |= nodes
    setting["spec"] |= {"duration": "9d"}
    setting["spec"]["events"] = [{"at": 0, "machine": f"farm-{n}", "broken": True} for n in broken]
    sweep["spec"]["retries"] = retries
    return run(setting, sweep)


def quarantined(story):
    return sorted(name for name, machine in story.pool.machines.by_name.items() if machine.bans)


@pytest.mark.parametrize("broken", range(5))
@pytest.mark.parametrize(("retries", "most_lost"), [(0, 12), (1, 0), (3, 0)])
def test_one_broken_machine_of_five_swallows_no_sweep(broken, retries, most_lost):
    story = broken_machine(retries, [broken])
    assert len(story.job("sweep").tasks.succeeded) >= 200 - most_lost
    assert quarantined(story) == [f"farm-{broken}"]


@pytest.mark.parametrize("shape", [{"cpu": 4}, {"cpu": 1, "count": 20}])
def test_broken_machines_do_not_excuse_each_other(shape):
    story = broken_machine(1, [0, 1, 2], **shape)
    assert story.job("sweep").phase == "Succeeded"
    assert quarantined(story) == ["farm-0", "farm-1", "farm-2"]


def test_tasks_that_still_run_elsewhere_are_evidence():
    story = run(pool(), work(runtime="5m"))
    assert story.of("start", "time", machine="bad") == [0, 1, 2, 3, 14]
    assert quarantined(story) == ["bad"]


def test_a_quarantined_machine_gives_back_the_retries_that_it_used():
    story = run(pool(duration="1m"), work(runtime="5m"))
    failed = story.of("finish", "index", machine="bad")
    assert [story.job("a").tasks.tries(index)[:2] for index in failed] == [(1, 0)] * 5


def test_old_tasks_that_succeed_do_not_speak_for_a_machine_that_has_broken_since():
    breaks = {"at": "20m", "machine": "farm-1", "broken": True}
    others = [job(f"o{n}", template(100 * n + 50), namespace="other") for n in range(12)]
    sweep = job("a", template("30m"), count=200, at=1)
    story = run(scenario(nodes(count=3, cpu=4), events=[breaks], duration="9d"), *others, sweep)
    assert 0 < len(story.job("a").tasks.failed) <= 12
    assert quarantined(story) == ["farm-1"]


def test_a_broken_machine_is_held_back_even_if_it_is_the_only_free_one():
    busy = job("busy", template("2h"), namespace="other", count=3, requirements='Machine != "bad"')
    story = Story(pool(duration="9d"), busy, job("a", template("5m"), count=100, at=1))
    seen = []
    story.simulation.at(100, lambda: seen.append(story.job("a").wait.message))
    story.simulation.run()

    assert 0 < len(story.job("a").tasks.failed) <= 12
    assert "kept failing there" in seen[0]


def test_jobs_of_one_task_are_judged_together():
    story = run(pool(duration="9d"), *(job(f"j{n}", template("30m")) for n in range(60)))
    assert 0 < sum(each.phase == "Failed" for each in story.simulation.jobs.values()) <= 12


def test_jobs_that_come_one_at_a_time_add_up():
    story = run(pool(duration="9d"), *(job(f"j{n}", retries=1, at=f"{5 * n}m") for n in range(10)))
    assert len(story.of("start", "time", machine="bad")) == 5
    assert quarantined(story) == ["bad"]


def test_a_job_that_always_fails_costs_its_namespace_no_machine():
    broken = job("broken", template(1, sim={"exit-code": 1}), count=300, at="1m")
    story = run(scenario(nodes(count=5, cpu=4)), job("sound", template("30m"), count=100), broken)
    assert (len(story.job("broken").tasks.failed), quarantined(story)) == (300, [])
    assert max(story.of("finish", "time", job="sound")) < 5 * 1800 / 0.95


@pytest.mark.parametrize("inputs", ["scattered", "0-59", "70-129", "120-179", "140-199"])
@pytest.mark.parametrize("cpu", [1, 4])
@pytest.mark.parametrize("retries", [0, 3])
def test_bad_inputs_keep_sound_machines_busy(inputs, cpu, retries):
    dice = random.Random(inputs)
    indexes = ",".join(map(str, dice.sample(range(200), 60))) if inputs == "scattered" else inputs
    # These end at odd times, so that the machines do not all take their next tasks together.
    others = [job(f"o{n}", template(dice.randint(2, 1800)), namespace="other") for n in range(5 * cpu)]
    sweep = job("a", template("30m", sim={"fail-indexes": indexes}), count=200, retries=retries, at=1)

    story = run(scenario(nodes(count=5, cpu=cpu), duration="9d"), *others, sweep)

    tasks = story.job("a").tasks
    assert (len(tasks.succeeded), len(tasks.failed), quarantined(story)) == (140, 60, [])
    assert len(story.of("start", "index", job="a")) == 200 + 60 * retries
    assert story.events[-1]["time"] <= 1800 + 140 * 1800 / (5 * cpu) / 0.99


def test_a_job_that_fails_everywhere_quarantines_nothing_even_when_it_recovers():
    outage = [{"at": at, "machine": f"farm-{n}", "broken": at == 60} for n in range(3) for at in (60, 300)]
    story = run(scenario(nodes(count=3), events=outage, duration="10m"), work())

    assert len(story.of("finish", "time", exitCode=1)) > 600
    assert [each.bans for each in story.pool.machines.by_name.values()] == [{}] * 3


def test_a_success_breaks_the_row():
    flapping = [{"at": at, "machine": "bad", "broken": at % 8 == 0} for at in range(4, 600, 4)]
    story = run(pool(*flapping, duration="10m"), work())
    assert len(story.of("finish", "time", machine="bad", exitCode=1)) > 100
    assert story.pool.machines.by_name["bad"].bans == {}


def test_one_namespace_speaks_for_itself_and_two_for_all():
    story = Story(
        pool(),
        work(),
        work("b", namespace="other", requirements='Machine != "bad"'),
        work("c", namespace="other", at="10m"),
    )
    seen = []
    story.simulation.at(599, lambda: seen.append((story.machine("bad").state, story.machine("bad").reason)))

    story.simulation.run()

    assert seen == [("Unclaimed", "avoided by lab, whose tasks kept failing here")]
    assert (comebacks(story, namespace="lab"), comebacks(story, namespace="other")) == ([0], [10])
    assert story.machine("bad").state == "Quarantined"


def test_a_quarantine_can_be_lifted_early_or_turned_off():
    mended = {"at": "5m", "machine": "bad", "broken": False, "liftQuarantine": True}
    assert comebacks(run(pool(mended), work())) == [0, 5]
    assert (
        len(
            run(pool(duration=99), policy(quarantine={"failures": 0}), work()).of(
                "start", "time", machine="bad"
            )
        )
        == 100
    )
