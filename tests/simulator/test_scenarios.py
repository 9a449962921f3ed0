"""Each example gives the result that its first lines state."""

from tests.stories import Story, example, run


def test_second_batch():
    story = run(*example("second-batch"))

    assert story.running("0m") == story.running("9m") == {"a": 10}
    assert story.running("10m") == story.running("29m") == {"a": 5, "b": 5}
    for minute in range(30, 80, 10):
        assert sorted(story.running(f"{minute}m").values()) == [3, 3, 4]
    assert story.of("evict", "job") == []
    assert max(story.of("finish", "time")) == 160 * 60


def test_fair_share():
    assert run(*example("fair-share")).running("0m", by="namespace") == {"ann": 57, "ben": 29, "cyd": 14}


def test_fair_share_divides_what_one_does_not_want_in_proportion():
    scenario, policy, ann, *others = example("fair-share")
    ann["spec"]["count"] = 10

    story = run(scenario, policy, ann, *others)

    assert story.running("0m", by="namespace") == {"ann": 10, "ben": 60, "cyd": 30}


def test_campus():
    story = run(*example("campus"))

    assert sorted(story.of("start", "index")) == sorted(story.of("finish", "index")) == list(range(151_000))
    assert story.running("1h") == {"sweep": 2000}
    assert max(story.of("finish", "time")) == 76 * 3600


def test_desktops():
    story, hour = run(*example("desktops")), 3600

    assert story.of("start", "time", "job", "index") == [
        (hour, "short", 0),
        (hour, "short", 1),
        (4.25 * hour, "short", 0),
        (25 * hour, "long", 0),
    ]
    assert story.of("evict", "time", "job", "machine", "reason") == [(3 * hour, "short", "desk-0", "Owner")]
    assert story.job("long").phase == story.job("short").phase == "Succeeded"


def test_groups():
    shares = run(*example("groups")).running("0m", by="namespace")
    assert shares in ({"physics": 10, "biology": 67, "arts": 23}, {"physics": 10, "biology": 68, "arts": 22})


def test_groups_without_surplus():
    scenario, policy, *jobs = example("groups")
    for group in policy["spec"]["groups"]:
        group["acceptSurplus"] = False

    assert run(scenario, policy, *jobs).running("0m", by="namespace") == {
        "physics": 10,
        "biology": 30,
        "arts": 10,
    }


def test_retirement():
    story = run(*example("retirement"))

    assert story.of("start", "job", time=0) == ["guest", "guest"]
    assert story.of("evict", "time", "job", "reason") == [(7200, "guest", "Rank")]
    assert story.of("start", "time", job="mine") == [7500]
    assert story.of("start", "time", job="careful") == []


def test_retirement_without_eviction():
    scenario, machine, *jobs = example("retirement")
    machine["spec"]["rankPreempts"] = False

    story = run(scenario, machine, *jobs)

    assert story.of("evict", "job") == []
    assert story.of("start", "job", time=36_000) == ["mine", "careful"]


def test_big_task():
    story = Story(*example("big-task"))
    while story.simulation.step():
        assert story.pool.machines.reserved.bit_count() <= 1

    assert story.of("start", "time", job="big")[0] <= 40 * 60
    assert story.of("reserve", "job") == ["big"]
    assert story.of("evict", "job") == []
