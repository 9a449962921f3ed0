"""Groups, concurrency limits and claimWorklife."""

import pytest
from pydantic import ValidationError

from kuntur.api.fields.base import causes
from kuntur.api.policy import PolicySpec
from kuntur.scheduling.reports.entitlements import shares
from tests.manifests import job, nodes, policy, scenario, template
from tests.stories import run


def group(name, quota, **more):
    return {"name": name, "quota": quota, "namespaces": [name.rpartition(".")[2]], **more}


def divide(groups, **demand):
    """What each namespace gets of 100 cores. It is also what it is said to be entitled to."""
    jobs = (job(name, count=count, namespace=name) for name, count in demand.items())
    story = run(scenario(nodes(cpu=100), duration=1), policy(groups=groups), *jobs)
    entitled = {
        name: each.entitlement for name, each in shares(story.pool, story.simulation.now).submitters.items()
    }
    got = {name: story.running(0).get(name, 0) for name in demand}
    assert entitled == pytest.approx(got, abs=1)
    return got


SCIENCE = [group("sci", "60%"), group("sci.phy", "50%"), group("sci.bio", 20), group("art", 30)]


def test_quotas_go_down_the_tree_and_the_rest_is_for_those_outside():
    assert divide(SCIENCE, phy=99, bio=99, sci=99, art=99, other=99) == {
        "phy": 30,
        "bio": 20,
        "sci": 10,
        "art": 30,
        "other": 10,
    }


def test_surplus_goes_to_siblings_first():
    assert divide(SCIENCE, phy=5, bio=99, art=99, other=99) == {"phy": 5, "bio": 55, "art": 30, "other": 10}


def test_quotas_that_exceed_their_parent_are_scaled_and_leave_the_ungrouped_only_surplus():
    groups = [group("a", 120), group("b", 80)]
    assert divide(groups, a=999, b=999, other=999) == {"a": 60, "b": 40, "other": 0}
    assert divide(groups, a=10, b=70, other=999) == {"a": 10, "b": 70, "other": 20}


def test_a_hard_quota_caps_all_that_is_under_it():
    groups = [group("sci", 40, acceptSurplus=False), group("sci.phy", 10), group("sci.bio", 10)]
    assert divide(groups, phy=99, bio=99) == {"phy": 20, "bio": 20}


def test_a_job_may_choose_among_the_groups_that_list_its_namespace():
    groups = [
        {"name": name, "quota": 2, "namespaces": ["lab"], "acceptSurplus": False}
        for name in ("first", "second")
    ]
    story = run(
        scenario(nodes(cpu=9), duration=1),
        policy(groups=[*groups, group("closed", 1)]),
        job("default", count=9, requirements='AccountingGroup == "first"'),
        job("chosen", count=9, accountingGroup="second"),
        job("intruder", accountingGroup="closed"),
        job("wide", template(cpu=3)),
    )
    assert story.running(0) == {"default": 2, "chosen": 2}
    assert story.job("chosen").wait == (
        "Quota",
        "a further task would exceed the hard quota of group second (2 cores' worth)",
    )
    assert story.job("intruder").hold.message.endswith("the groups that do are first, second")
    assert story.job("wide").hold.reason == "ExceedsQuota"


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"groups": [group("a.b", 1)]}, "spec.groups: a.b is a child of a, which is not listed"),
        ({"groups": [group("a", -1)]}, "spec.groups[0].quota: '-1' is not a quota"),
        ({"groups": [group("a", "150%")]}, "is not a quota"),
        ({"groups": [group("a", "nan")]}, "is not a quota"),
        ({"groups": [group("a", 1), group("a", 2)]}, "a is listed twice"),
        (
            {"submitters": [{"name": "a", "priorityFactor": 0}]},
            "spec.submitters[0].priorityFactor: must be greater",
        ),
        ({"concurrencyLimits": {"a": 1, "A": 2}}, "differ only in letter case"),
        ({"preemption": {"requirements": "1 +"}}, "spec.preemption.requirements: column 4"),
    ],
)
def test_what_makes_a_policy_invalid(spec, cause):
    with pytest.raises(ValidationError) as refused:
        PolicySpec.model_validate(spec)
    (line,) = causes(refused.value)
    assert cause in line


def test_concurrency_limits_are_taken_all_or_none_and_come_back():
    story = run(
        scenario(nodes(cpu=9)),
        policy(concurrencyLimits={"matlab": 3, "DB": 1}),
        job("both", count=2, concurrencyLimits={"MATLAB": 1, "db": 1}),
        job("one", count=2, concurrencyLimits={"matlab": 2}, namespace="other"),
        job("greedy", concurrencyLimits={"db": 2}),
        job("typo", concurrencyLimits={"matlap": 1}),
    )
    assert story.running(0) == story.running("1m") == {"both": 1, "one": 1}
    assert story.job("greedy").hold == (
        "ExceedsConcurrencyLimit",
        "one task takes 2, more than the limit on db (1)",
    )
    assert (
        "matlap is not among the Policy's concurrencyLimits, which has db, matlab"
        in story.job("typo").hold.message
    )


@pytest.mark.parametrize(("worklife", "turn"), [(0, 60), ("150s", 180)])
def test_a_submitter_reuses_its_room_for_the_claim_worklife(worklife, turn):
    story = run(
        scenario(nodes()),
        policy(claimWorklife=worklife),
        job("a", count=9),
        job("b", namespace="other", at=1),
    )
    assert story.of("start", "time", job="b") == [turn]
