"""A gang that has waited reserves all its machines, lends them meanwhile, and keeps to its share."""

from collections import Counter

import pytest

from kuntur.controller.pool.reservations import restore_reservations
from kuntur.scheduling.reports.run_times import RunTimes
from kuntur.scheduling.reports.starts import ForwardRun
from tests.manifests import among, apart, job, machine, nodes, policy, scenario, template
from tests.scheduling.gangs.evicting import HOUR, fair_share, owned
from tests.scheduling.gangs.manifests import gang
from tests.scheduling.reports.test_start_estimates import estimate
from tests.stories import Story, run

IN_A_RACK = {"topology": {"required": "rack"}}


def flood(namespace="many", cpu=1, **spec):
    """Endless tasks of unknown length, of which no two end at the same time for hours."""
    return [
        job(f"flood-{seconds}", template(seconds, cpu=cpu), namespace=namespace, count=9999, **spec)
        for seconds in (421, 661, 797, 1009)
    ]


def holder(name, runtime, on, *, known=True, cpu=1, **spec):
    estimate = {"expectedRuntime": runtime} if known else {}
    pod = template(runtime, cpu=cpu)
    return job(name, pod, namespace="held", requirements=f'Machine == "{on}"', **estimate, **spec)


def start_of(story, name="train"):
    (time,) = set(story.of("start", "time", job=name))
    return time


def machines_of(story, kind="start", name="train"):
    return sorted(story.of(kind, "machine", job=name))


@pytest.mark.parametrize(
    ("size", "pod", "terms"),
    [
        (6, template("1h", cpu=4), {}),
        (24, template("1h"), {}),
        (3, template("1h", cpu=4), IN_A_RACK),
        (6, template("1h", cpu=2), {"onePerMachine": True}),
        (6, template("1h", cpu=2, affinity=apart(among())), {}),
    ],
)
def test_a_gang_reserves_beyond_a_tenth_of_the_pool_and_starts_under_a_flood(size, pod, terms):
    racks = (nodes(rack, 3, cpu=4, labels={"rack": rack}) for rack in "ab")
    story = run(scenario(*racks, duration="1h"), *flood(), gang(size=size, pod=pod, terms=terms, at=1))

    first, *_ = times = story.of("reserve", "time", job="train")
    assert first > 600
    assert times.count(first) == size
    assert start_of(story) <= first + 1009


def test_idle_room_is_reserved_when_the_wait_is_over_although_nothing_ends():
    story = run(
        scenario(nodes(count=3), duration="3h"),
        holder("slow", "1h", "farm-0"),
        gang(at=1),
        job("late", template("2h"), namespace="many", count=2, at="20m"),
    )

    assert story.of("reserve", "time") == [601] * 3
    assert start_of(story) == HOUR


def test_a_gang_that_may_not_reserve_does_not_keep_a_gang_of_its_size_from_reserving():
    device = {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]}
    story = run(
        scenario(nodes(count=3), duration="20m"),
        holder("slow", "1h", "farm-0"),
        gang("unproven", pod=template("1h", **device), at=1),
        gang(at=1),
    )

    assert story.of("reserve", "job", "time") == [("train", 601)] * 3


def test_two_gangs_that_need_most_of_the_pool_take_it_in_turn():
    story = run(
        scenario(nodes(count=6, cpu=2), duration="4h"),
        *flood(),
        gang("a", 4, template("1h", cpu=2), namespace="a", at=1),
        gang("b", 4, template("1h", cpu=2), namespace="b", at=1),
    )

    assert start_of(story, "a") + HOUR == start_of(story, "b")


def test_a_stream_of_single_reservations_does_not_starve_a_gang_that_needs_every_machine():
    story = run(
        scenario(nodes(count=30, cpu=2), duration="3h"),
        *flood(),
        *flood("wide", cpu=2, at=1),
        gang(size=30, pod=template("1h", cpu=2), at="30m"),
    )

    assert min(story.of("reserve", "time", namespace="wide")) < 1800
    assert start_of(story) < 2 * HOUR


def test_short_tasks_use_every_reserved_machine_until_the_last_is_expected():
    story = run(
        scenario(nodes(count=3), duration="3h"),
        holder("soon", "20m", "farm-0"),
        holder("late", "2h", "farm-1"),
        gang(at=1),
        job("short", template("25m"), namespace="many", count=99, maxRuntime="25m", at="15m"),
        job("endless", template("25m"), namespace="many", count=99, at="15m"),
    )

    assert story.of("start", "time", job="short", machine="farm-0") == [1200, 2700, 4200, 5700]
    assert min(story.of("start", "time", job="endless")) > start_of(story)
    assert start_of(story) == 2 * HOUR


def test_with_an_unknown_end_the_machines_are_lent_only_until_the_latest_known_one():
    story = run(
        scenario(nodes(count=3), duration="150m"),
        holder("known", "1h", "farm-0"),
        holder("unknown", "2h", "farm-1", known=False),
        gang(at=1),
        job("short", template("20m"), namespace="many", count=99, maxRuntime="20m", at="15m"),
    )

    assert story.of("start", "time", job="short") == [900, 2100]
    assert start_of(story) == 2 * HOUR


def test_free_machines_that_would_not_bring_the_start_forward_are_left_to_other_work():
    story = run(
        scenario(nodes(count=5), duration="3h"),
        gang("first", 4, template("2h"), expectedRuntime="2h"),
        gang(namespace="rare", at=1),
        job("long", template("9h"), namespace="many", at="20m"),
    )

    assert story.of("start", "time", job="long") == [1200]
    assert start_of(story) == 2 * HOUR


def test_a_gang_takes_the_first_machines_that_become_free_and_not_those_it_reserved_first():
    lengths = ["9h", "9h", "20m", "30m"]
    story = run(
        scenario(nodes(count=5), duration="2h"),
        *(holder(f"on-{n}", length, f"farm-{n}", known=False) for n, length in enumerate(lengths)),
        gang(at=1),
        job("long", template("9h"), namespace="many", count=9, at="15m"),
    )

    assert story.of("reserve", "time", "machine")[3:] == [(1200, "farm-2")]
    assert start_of(story) == 1800


def test_a_gang_starts_in_a_mix_of_reserved_and_free_room_and_releases_the_rest():
    story = run(
        scenario(nodes(count=3), duration="2h"),
        holder("promised", "1h", "farm-0"),
        job("early", template("30m"), requirements='Machine == "farm-1"', expectedRuntime="9h"),
        gang(size=2, at=1),
        job("other", template("9h"), namespace="many", count=2, at="15m"),
    )

    assert machines_of(story, "reserve") == ["farm-0", "farm-2"]
    assert story.of("start", "time", "machine", job="train") == [(1800, "farm-2"), (1800, "farm-1")]
    assert min(story.of("start", "time", job="other")) == HOUR


def test_a_gang_reserves_the_rack_that_empties_first():
    story = run(
        scenario(*(nodes(rack, 2, labels={"rack": rack}) for rack in "ab"), duration="3h"),
        holder("a", "2h", "a-0"),
        holder("b", "40m", "b-0"),
        holder("c", "1h", "b-1"),
        gang(size=2, terms=IN_A_RACK, at=1),
    )

    assert machines_of(story, "reserve") == ["b-0", "b-1"]


@pytest.mark.parametrize("change", [{"removed": True}, {"cordoned": True}])
def test_a_reserved_machine_that_goes_away_is_replaced_and_the_others_are_kept(change):
    story = run(
        scenario(nodes(count=4), duration="3h", events=[{"at": "20m", "machine": "farm-3", **change}]),
        machine("farm-0", rank='Namespace == "lab"'),
        holder("soon", "1h", "farm-0"),
        holder("late", "2h", "farm-1"),
        gang(at=1),
        job("long", template("9h"), namespace="many", count=9, at="15m"),
    )

    assert min(story.of("start", "time", job="long")) > start_of(story)
    assert (start_of(story), machines_of(story)) == (2 * HOUR, ["farm-0", "farm-1", "farm-2"])


@pytest.mark.parametrize("lost", ["farm-0", "farm-1"])
def test_a_gang_that_evicts_gives_up_its_room_when_a_victims_node_is_removed(lost):
    story = run(
        scenario(nodes(count=2), duration="21m", events=[{"at": "20m", "machine": lost, "removed": True}]),
        *owned("farm-0", "farm-1", by="lab"),
        job("guest", template("9h"), namespace="many", count=2),
        gang(size=2, at=1),
    )

    assert not story.pool.nominations.gangs


def test_a_gang_that_no_longer_fits_the_open_machines_holds_none():
    story = run(
        scenario(
            nodes(count=3), duration="1h", events=[{"at": "20m", "machine": "farm-2", "cordoned": True}]
        ),
        holder("slow", "2h", "farm-0"),
        gang(at=1),
        job("long", template("9h"), namespace="many", at="15m"),
    )

    assert story.of("start", "time", job="long") == [1200]
    assert not story.pool.nominations.gangs


def test_a_reservation_leaves_a_rack_with_a_task_that_never_ends():
    story = run(
        scenario(*(nodes(rack, 2, cpu=2, labels={"rack": rack}) for rack in "ab"), duration="6h"),
        holder("service", "99h", "a-0", known=False, cpu=2),
        holder("brief", "10m", "a-1", known=False, cpu=2),
        *flood(at=1),
        gang(size=2, pod=template("1h", cpu=2), terms=IN_A_RACK, at=2),
    )

    assert machines_of(story, "reserve")[0] == "a-0"
    assert machines_of(story) == ["b-0", "b-1"]


def test_no_machine_is_reserved_that_closes_before_the_gang_could_finish_there():
    closure = {"from": "2026-03-02T11:30:00Z", "to": "2026-03-02T20:00:00Z"}
    story = run(
        scenario(nodes(count=3), duration="5h"),
        machine("farm-2", closures=[closure]),
        holder("a", "2h", "farm-0"),
        holder("b", "3h", "farm-1"),
        job("c", template("11m"), requirements='Machine == "farm-2"', expectedRuntime="11m"),
        gang(size=2, expectedRuntime="1h", at=1),
    )

    assert machines_of(story, "reserve") == ["farm-0", "farm-1"]


def test_a_job_that_one_machine_prefers_takes_only_that_machine_from_the_gang():
    story = run(
        scenario(nodes(count=4), duration="3h"),
        machine("farm-3", rank='Namespace == "owner"'),
        holder("soon", "1h", "farm-0"),
        holder("late", "2h", "farm-1"),
        gang(at=1),
        job("long", template("9h"), namespace="many", count=9, at="15m"),
        job("own", template("9h"), namespace="owner", requirements='Machine == "farm-3"', at="20m"),
    )

    assert start_of(story, "own") == 1200
    assert start_of(story) == 2 * HOUR


@pytest.mark.parametrize("pod", [template("1h"), template("1h", affinity=apart(among()))])
def test_a_gang_gives_up_its_reservation_once_its_machines_let_it_evict(pod):
    story = run(
        scenario(nodes(count=3), duration="2h"),
        *owned("farm-0", "farm-1", "farm-2", by="lab", retirementTime=0),
        job("own", template("30m"), requirements='Machine == "farm-0"'),
        holder("guest", "99h", "farm-1", known=False),
        gang(pod=pod, at=1),
    )

    assert story.of("reserve", "time") == [601] * 3
    assert story.of("evict", "job", "reason") == [("guest", "Rank")]
    assert start_of(story) <= 1860


def test_a_gang_gives_up_its_reservation_once_fair_share_lets_it_evict():
    story = run(
        scenario(nodes(count=6), duration="3h"),
        fair_share(requirements="TotalJobRunTime > 3600"),
        job("heavy", template("99h"), namespace="many", count=5),
        gang(size=2, at=1),
    )

    assert story.of("reserve", "time") == [601] * 2
    assert story.of("evict", "job", "reason") == [("heavy", "FairShare")]
    assert HOUR < start_of(story) < 2 * HOUR


def test_a_gang_reserves_the_licences_of_all_its_members_and_then_the_machines():
    solver = {"concurrencyLimits": {"solver": 1}}
    story = run(
        scenario(nodes(count=6), duration="3h"),
        policy(concurrencyLimits={"solver": 4}),
        *flood(**solver),
        *flood("unlicensed"),
        gang(size=4, at=1, **solver),
    )

    assert start_of(story) < HOUR


@pytest.mark.parametrize(("job_class", "size"), [(None, 6), ("debug", 8)])
def test_a_gang_reserves_all_the_room_that_headroom_leaves_it(job_class, size):
    story = run(
        scenario(nodes(count=2, cpu=4), duration="2h"),
        policy(jobClasses=[{"name": "debug", "headroom": {"cpu": 2}, "maxRuntime": "2h"}]),
        *flood(),
        gang(size=size, at=1, jobClass=job_class),
    )

    assert start_of(story) < HOUR


def core_hours(story):
    used, since = Counter(), {}
    for event in story.events:
        key = event["namespace"], event["job"], event["index"]
        if event["event"] == "start":
            since[key] = event["time"]
        elif event["event"] == "finish":
            used[key[0]] += (event["time"] - since.pop(key)) / HOUR
    return used


@pytest.mark.parametrize("size", [4, 8])
def test_a_queue_of_gangs_gets_no_more_than_its_share(size):
    story = run(scenario(nodes(count=8), duration="2d"), *flood(), gang(size=size, count=size * 99, at=1))

    used = core_hours(story)
    assert used["lab"] == pytest.approx(used["many"], rel=0.2)


def test_gangs_beyond_their_groups_quota_get_little_more_than_it_on_average():
    groups = [
        {"name": "few", "quota": 2, "namespaces": ["lab"]},
        {"name": "most", "quota": 6, "namespaces": ["many"]},
    ]
    story = run(
        scenario(nodes(count=8), duration="2d"),
        policy(groups=groups, fairShare={"halfLife": "6h"}),
        *flood(),
        gang(size=8, count=800, at=1),
    )

    used = core_hours(story)
    assert 1 / 4 < used["lab"] / used.total() < 0.36


def test_a_submitters_own_small_tasks_do_not_starve_its_gang():
    story = run(scenario(nodes(count=8, cpu=2), duration="2h"), *flood(), *flood("lab"), gang(size=6, at=1))

    assert start_of(story) < HOUR


@pytest.mark.parametrize(
    ("known", "when"), [(True, "at 2026-03-02T10:00:00Z"), (False, "when the tasks in that room end")]
)
def test_the_job_says_how_many_members_have_room_and_when_it_expects_to_start(known, when):
    story = run(
        scenario(nodes(count=3), duration="30m"),
        holder("soon", "20m", "farm-0"),
        holder("late", "1h", "farm-1", known=known),
        gang(at=1),
    )

    train, start = story.job("train"), story.simulation.start
    message = f"room is reserved for all 3 members, and is free for 2; expects to start {when}"
    assert train.wait == ("Reserved", message)
    assert story.pool.nominations.expected_start(train) - start == (HOUR if known else float("inf"))


def test_start_estimates_play_gangs_through():
    found = estimate(
        scenario(nodes(count=3)),
        gang("first", 2, template("2h"), expectedRuntime="2h"),
        gang(at=1, expectedRuntime="1h"),
        job("long", template("9h"), namespace="many", expectedRuntime="9h", at="15m"),
        gang("huge", 4, at=1),
        at=1200,
    )

    assert (found["train"].at, found["long"].at) == (2 * HOUR, 3 * HOUR)
    assert found["huge"].unknown == "Held"


def test_start_estimates_hear_of_each_members_success_once_the_last_has_ended():
    story = Story(scenario(nodes(count=2)), gang(size=2, expectedRuntime="1h"), job("next", count=2))
    story.simulation.step()
    now, heard = story.simulation.now, []
    forward = ForwardRun(story.pool, now, RunTimes(), lambda _, index, at: heard.append((index, at - now)))
    forward.estimates(lambda: True)

    assert sorted(heard) == [(0, HOUR), (1, HOUR)]


@pytest.mark.parametrize("saved", [["farm-0", "farm-1", "farm-2"], ["farm-0", "gone", "farm-2"], ["farm-2"]])
def test_a_restored_gang_has_a_whole_reservation_even_if_machines_are_missing(saved):
    story = Story(
        scenario(nodes(count=3), duration="90m"),
        policy(reserveAfter="9h"),
        holder("slow", "1h", "farm-0"),
        gang(at=1),
        job("long", template("9h"), namespace="many", at=100),
    )

    def restore():
        now, uid = story.simulation.now, story.job("train").uid
        entries = [{"job": uid, "machine": each, "since": int(now), "moves": 0} for each in saved]
        document = {"version": 1, "waitingSince": {}, "machines": entries, "limits": {}}
        restore_reservations(story.pool, document, now)

    story.simulation.at(100, restore)
    story.simulation.run()

    assert start_of(story) == HOUR
