"""Who is next, and where."""

import pytest

from kuntur.scheduling.reports.entitlements import shares
from tests.manifests import job, machine, nodes, policy, scenario, template
from tests.stories import run


def test_priority_orders_one_submitters_jobs_and_buys_nothing_against_another():
    story = run(
        scenario(nodes(count=4)),
        job("low", count=9),
        job("high", count=9, priority=10),
        job("other", count=9, namespace="other", priority=-5),
    )
    assert story.running(0) == {"high": 2, "other": 2}


def test_fifo_gives_the_oldest_job_everything():
    story = run(
        scenario(nodes(count=4)),
        policy(fairShare={"jobOrder": "fifo"}),
        job("a", count=9),
        job("b", count=9, at=1),
    )
    assert story.running("1m") == {"a": 4}
    assert story.running("2m") == {"a": 1, "b": 3}


def test_jobs_take_turns_when_there_are_fewer_machines_than_jobs():
    story = run(scenario(nodes(count=2)), *(job(name, count=4) for name in "abc"))
    assert "".join(story.of("start", "job")) == "abcabcabcabc"


def test_a_new_job_goes_before_one_that_has_just_had_the_only_machine():
    story = run(scenario(nodes()), job("a", count=2), job("b", count=2, at=1))
    assert "".join(story.of("start", "job")) == "abab"


def test_a_job_that_fits_nowhere_does_not_block_those_behind_it():
    story = run(scenario(nodes(cpu=2)), job("wide", template(cpu=4), priority=9), job("narrow"))
    assert story.of("start", "job") == ["narrow"]


def test_shares_go_by_weight_and_not_by_count():
    gpu = template(requests={"nvidia.com/gpu": 1})
    story = run(
        scenario(nodes(cpu=20, resources={"nvidia.com/gpu": 8})),
        machine("farm", keepPerDevice={"cpu": 0, "memory": 0}),
        job("gpu", gpu, count=99, namespace="a"),
        job("cpu", count=99, namespace="b"),
    )
    assert story.running(0) == {"gpu": 2, "cpu": 18}


def test_memory_can_be_given_a_weight_and_a_task_is_never_free():
    weights = policy(fairShare={"resourceWeights": {"memory": 0.5}})
    story = run(scenario(nodes(cpu=2)), weights, job("large", template(memory="3Gi")), job("none"))
    assert (story.job("large").demand.weight, story.job("none").demand.weight) == (1500, 10)


def test_past_usage_costs_share_and_is_forgiven_in_time():
    def contest(at):
        story = run(
            scenario(nodes(cpu=10), duration=at + 1),
            policy(fairShare={"halfLife": "1h"}),
            job("past", template("1h"), count=10, namespace="old"),
            *(job(name, count=99, namespace=name, at=at) for name in ("old", "new")),
        )
        return story.running(at)

    assert contest(3600) == {"old": 1, "new": 9}
    assert contest(6 * 3600) == {"old": 5, "new": 5}


def test_long_run_shares_tend_to_the_inverse_square_root_of_the_factor():
    story = run(
        scenario(nodes(cpu=90), duration="12h"),
        policy(fairShare={"halfLife": "1h"}, submitters=[{"name": "b", "priorityFactor": 4000}]),
        *(job(name, template("10m"), count=99_999, namespace=name) for name in "ab"),
    )
    assert story.running("12h") == {"a": 60, "b": 30}


@pytest.mark.parametrize(
    ("submitter", "expected"),
    [
        ("Namespace", {"a": 2, "b": 1, "c": 3, "d": 6}),
        ("User", {"a": 2, "b": 2, "c": 4, "d": 4}),
        ("Job", {"a": 3, "b": 3, "c": 3, "d": 3}),
    ],
)
def test_the_policy_says_who_a_submitter_is(submitter, expected):
    story = run(
        scenario(nodes(cpu=12)),
        policy(fairShare={"submitter": submitter}),
        *(job(name, count=99, user=user) for name, user in {"a": "ann", "b": "ann", "c": "ben"}.items()),
        job("d", count=99, user="ann", namespace="other"),
    )
    assert story.running(0) == expected


def test_a_namespaces_factor_is_inherited_and_its_ceiling_caps_the_sum():
    listed = [{"name": "lab", "priorityFactor": 10, "ceiling": 7}, {"name": "lab/ben", "ceiling": 2}]
    story = run(
        scenario(nodes(cpu=20), duration=1),
        policy(fairShare={"submitter": "User"}, submitters=listed),
        *(job(user, count=99, user=user) for user in ("ann", "ben")),
        job("cyd", count=4, user="cyd", namespace="other"),
    )

    assert story.running(0) == {"ann": 5, "ben": 2, "cyd": 4}
    assert story.job("ann").wait.message == "a further task would exceed the ceiling of lab (7 cores' worth)"
    standing = shares(story.pool, story.simulation.now).submitters
    assert standing["lab/ann"].effective_priority == pytest.approx(5, rel=0.01)
    assert [standing[name].entitlement for name in ("lab/ann", "lab/ben", "other/cyd")] == pytest.approx(
        [5, 2, 4]
    )


def test_a_task_takes_the_highest_rank_and_then_the_tightest_machine():
    story = run(
        scenario(
            nodes("roomy", cpu=8, memory="8Gi"),
            nodes("snug", cpu=2, memory="8Gi"),
            nodes("snugger", cpu=2, memory="4Gi"),
            nodes("fat", cpu=16, memory="64Gi"),
        ),
        job("packed", count=5),
        job("ranked", rank="Memory", at=1),
    )
    assert story.of("start", "machine") == ["snugger", "snugger", "snug", "snug", "roomy", "fat"]


def test_only_jobs_that_busy_machines_keep_out_count_as_waiting_for_room():
    story = run(
        scenario(nodes(count=2), duration=1),
        job("first", count=9),
        job("second", count=9),
        job("picky", namespace="other", requirements="false"),
        job("paused", namespace="other", maxRunning=0),
        job("held", namespace="other", suspend=True),
    )
    standing = shares(story.pool, story.simulation.now).submitters
    assert {name: each.jobs_waiting_for_room for name, each in standing.items()} == {"lab": 2, "other": 0}
