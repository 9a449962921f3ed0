"""Each example gives the result that its first lines state."""

from tests.stories import example, run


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
