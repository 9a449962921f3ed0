"""Machine rank, eviction for rank, fair share and quota, and retirement."""

from functools import partial

import pytest

from tests.manifests import job, machine, nodes, policy, scenario, template
from tests.stories import Story, run

HOUR = 3600
OWNED = {"rank": 'Namespace == "owner"', "rankPreempts": True}


def long(cpu=1, runtime="99h", **more):
    return template(runtime, cpu=cpu, **more)


def evicting(retirement=0, **spec):
    classes = [{"name": "all", "spec": {"retirementTime": retirement}}]
    return policy(machineClasses=classes, **{"preemption": {"fairShare": True}, **spec})


def allocation(story):
    return {name: len(each.tasks.live) for (_, name), each in story.simulation.jobs.items()}


def test_a_machine_gives_its_room_to_the_job_it_ranks_highest_within_that_jobs_ceiling():
    story = run(
        scenario(nodes("plain"), nodes(cpu=5), duration=1),
        policy(submitters=[{"name": "owner", "priorityFactor": 1e9, "ceiling": 3}]),
        machine("farm", rank='Namespace == "owner" ? 2 : Friend'),
        job("stranger", count=9),
        job("friend", count=9, attributes={"Friend": 1}, namespace="friend"),
        job("own", count=9, namespace="owner", rank='Machine == "plain"'),
    )
    assert story.of("start", "job", machine="farm") == ["own"] * 3 + ["friend"] * 2
    assert story.of("start", "job", machine="plain") == ["stranger"]


def test_several_small_victims_are_signalled_together_when_the_last_retirement_ends():
    story = Story(
        scenario(nodes(cpu=4), duration="3h"),
        machine("farm", **OWNED),
        *(job(f"guest{n}", long(), at=600 * n) for n in range(4)),
        job("own", long(3), namespace="owner", at="40m"),
    )
    farm, seen = partial(story.machine, "farm"), []
    own = partial(story.job, "own", "owner")
    story.simulation.at(HOUR, lambda: seen.extend([farm().state, farm().reason, own().wait.message]))
    story.simulation.run()

    assert sorted(story.of("evict", "time", "job")) == [(5400, f"guest{n}") for n in (1, 2, 3)]
    assert story.of("start", "time", job="own") == [5400]
    assert seen[0] == "Retiring"
    assert seen[1].endswith("retires at 2026-03-02T10:30:00Z, for owner/own")
    assert seen[2] == "tasks on farm are retiring; expects to start there by 2026-03-02T10:32:00Z"


def test_one_large_victim_makes_room_for_several_small_tasks():
    story = run(
        scenario(nodes(count=2, cpu=4), duration="2h"),
        *(machine(f"farm-{n}", **OWNED) for n in range(2)),
        job("guest", long(4), count=2),
        job("own", long(), count=4, namespace="owner", at=60),
    )
    assert len(story.of("evict", "job")) == 1
    assert story.of("start", "time", job="own") == [HOUR] * 4


def test_nothing_is_evicted_for_a_task_that_would_still_not_fit():
    story = run(
        scenario(nodes(cpu=2), duration="3h"),
        machine("farm", **OWNED),
        job("guest", long()),
        job("first", long(), namespace="owner"),
        job("wide", long(2), namespace="owner", at=60),
    )
    assert story.of("evict", "job") == []


@pytest.mark.parametrize(
    "change",
    [
        job("own", long(), namespace="owner", suspend=True, at="30m"),
        job("own", long(), namespace="owner", maxRunning=0, at="30m"),
        machine("farm", rank=OWNED["rank"], at="30m"),
        machine("spare", at="30m"),
    ],
    ids=["it leaves", "it is paused", "the machine relents", "it starts elsewhere"],
)
def test_a_retirement_is_undone_when_it_is_no_longer_needed(change):
    story = Story(
        scenario(nodes(), nodes("spare"), duration="3h"),
        machine("farm", **OWNED),
        machine("spare", drain=True),
        job("guest", long()),
        job("own", long(), namespace="owner", at=60),
        change,
    )
    states = []
    for minute in (29, 31):
        story.simulation.at(60 * minute, lambda: states.append(story.machine("farm").state))

    story.simulation.run()

    assert states == ["Retiring", "Claimed"]
    assert story.of("evict", "job") == []


def test_a_waiting_task_keeps_its_licence_and_the_room_that_is_free_already():
    story = run(
        scenario(nodes(cpu=2), nodes("spare"), duration="2h"),
        policy(concurrencyLimits={"matlab": 1}),
        machine("farm", **OWNED),
        job("guest", long(), requirements='Machine == "farm"'),
        job("own", long(2), namespace="owner", concurrencyLimits={"matlab": 1}, at=60),
        job("late", long(), at=120, requirements='Machine == "farm"'),
        job("licensed", long(), at=120, concurrencyLimits={"matlab": 1}),
    )
    assert story.of("start", "time", "job") == [(0, "guest"), (HOUR, "own")]


def test_fair_share_evicts_only_when_asked_and_only_down_to_the_takers_level():
    jobs = job("hog", long(), count=10, namespace="hog"), job("new", long(), count=10, at="1h")
    pool = scenario(nodes(cpu=10), duration="61m")

    assert allocation(run(pool, evicting(preemption={}), *jobs)) == {"hog": 10, "new": 0}
    # After an hour on 10 cores the hog's real priority is 0.77 to the newcomer's 0.5.
    assert allocation(run(pool, evicting(), *jobs)) == {"hog": 4, "new": 6}


def test_the_policy_says_who_may_be_evicted_and_who_goes_first():
    def victim(**preemption):
        story = run(
            scenario(nodes(cpu=4), duration="5m"),
            evicting(preemption={"fairShare": True, "requirements": True, **preemption}),
            *(job(f"hog{n}", long(), namespace="hog", at=10 * n) for n in range(4)),
            job("new", long(), attributes={"Urgent": False}, at=60),
        )
        return story.of("evict", "time", "job")

    assert victim() == [(60, "hog3")]
    assert victim(rank="TotalJobRunTime") == [(60, "hog0")]
    assert victim(requirements="TotalJobRunTime >= 180") == [(180, "hog0")]
    assert victim(requirements="TARGET.Urgent") == []


def test_fair_share_spares_a_task_that_the_machine_prefers():
    story = run(
        scenario(nodes(cpu=4), duration="9h"),
        evicting(),
        machine("farm", rank=OWNED["rank"]),
        job("own", long(), count=4, namespace="owner"),
        job("new", long(), at="1h"),
    )
    assert story.of("evict", "job") == []


def test_a_group_takes_back_its_quota_and_no_more():
    groups = [
        {"name": name, "quota": quota, "namespaces": [name]} for name, quota in {"a": 3, "b": 5}.items()
    ]
    story = run(
        scenario(nodes(cpu=10), duration="2h"),
        evicting("1h", groups=groups),
        job("b", long(), count=99, namespace="b"),
        job("a", long(), count=99, namespace="a", at=60),
    )
    assert story.of("evict", "time", "reason") == [(HOUR, "FairShare")] * 3
    assert allocation(story) == {"a": 3, "b": 7}


@pytest.mark.parametrize("second_comes", [0, "1h", "2d"])
def test_two_equal_submitters_get_on_with_their_work(second_comes):
    story = run(
        scenario(nodes(count=5, cpu=4), duration="14d"),
        policy(preemption={"fairShare": True}),
        job("a", long(runtime="10h"), count=9999, namespace="a"),
        job("b", long(runtime="10h"), count=9999, namespace="b", at=second_comes),
    )
    assert len(story.of("finish", "job")) >= 600
    assert len(story.of("evict", "job")) <= 100
