from tests.manifests import job, nodes, policy, scenario, template
from tests.stories import Story, run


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
    assert len(story.of("start", "time", machine="bad")) == 4 * 5
    bad = story.pool.machines.by_name["bad"]
    assert (bad.state, bad.bans["lab"].times) == ("Quarantined", 4)
    assert "tasks of lab kept failing here" in bad.reason


def test_failures_count_only_once_the_job_has_succeeded_elsewhere():
    story = run(pool(), work(runtime="5m"))
    assert max(story.of("start", "time", machine="bad")) == 299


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
    bad = story.pool.machines.by_name["bad"]
    seen = []
    story.simulation.at(599, lambda: seen.append((bad.state, bad.reason)))

    story.simulation.run()

    assert seen == [("Unclaimed", "avoided by lab, whose tasks kept failing here")]
    assert (comebacks(story, namespace="lab"), comebacks(story, namespace="other")) == ([0], [10])
    assert bad.state == "Quarantined"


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
