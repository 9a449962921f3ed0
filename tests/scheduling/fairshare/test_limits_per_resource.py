"""The Policy's `limits` for submitters, groups and job classes."""

import random
from itertools import accumulate

import pytest
from pydantic import ValidationError

from kuntur.api.policy import PolicySpec
from kuntur.scheduling.reports.entitlements import shares
from tests.manifests import job, nodes, policy, scenario, template
from tests.scheduling.playing import seeded
from tests.stories import run

GPU = "nvidia.com/gpu"
MINUTE, HOUR = 60, 3600
KINDS = {
    "SubmitterLimit": lambda limits: {"submitters": [{"name": "lab", "limits": limits}]},
    "GroupLimit": lambda limits: {
        "groups": [{"name": "sci", "quota": "40%", "namespaces": ["lab", "rare"], "limits": limits}]
    },
    "ClassLimit": lambda limits: {"jobClasses": [{"name": "all", "default": True, "limits": limits}]},
    "ClassSubmitterLimit": lambda limits: {
        "jobClasses": [{"name": "all", "default": True, "submitterLimits": limits}]
    },
}
each_kind = pytest.mark.parametrize("kind", KINDS)


def pool(duration="10m"):
    return scenario(nodes(count=4, cpu=32, memory="256Gi", resources={GPU: 4}), duration=duration)


def endless(name, namespace="lab", *, pod=None, **spec):
    return job(name, template("9h", **(pod or {})), namespace=namespace, count=10, **spec)


@each_kind
@pytest.mark.parametrize(
    ("limits", "running", "words"),
    [
        ({"cpu": 7}, 3, "(7 cpu)"),
        ({"cpu": "4500m"}, 2, "(4500m cpu)"),
        ({"memory": "16Gi", "cpu": 99}, 4, "(16Gi memory)"),
        ({GPU: 5}, 5, f"(5 {GPU})"),
        ({"tasks": 1}, 1, "(1 task)"),
        ({"tasks": "6"}, 6, "(6 tasks)"),
    ],
)
def test_tasks_start_up_to_the_limit_and_the_rest_name_it(kind, limits, running, words):
    pod = {"cpu": 2, "memory": "4Gi", "requests": {GPU: 1}}
    story = run(pool(), policy(**KINDS[kind](limits)), endless("work", pod=pod))
    assert story.running(0) == {"work": running}
    assert story.job("work").wait.reason == kind
    assert story.job("work").wait.message.endswith(words)


@each_kind
def test_a_full_gpu_limit_holds_back_no_work_without_gpus(kind):
    """That holds even while a wide task has reserved the limit."""
    story = run(
        pool("1h"),
        policy(**KINDS[kind]({GPU: 2})),
        job("slow", template("9h", requests={GPU: 1})),
        job("stream", template("7m", requests={GPU: 1}), count=99),
        job("wide", template(requests={GPU: 2}), at="1m"),
        endless("plain", at="50m"),
    )
    assert "is reserved for it" in story.job("wide").wait.message
    assert story.of("start", "time", job="plain") == [50 * MINUTE] * 10


@pytest.mark.parametrize("kind", ["SubmitterLimit", "GroupLimit"])
def test_a_limit_of_0_holds_only_the_jobs_that_use_the_resource(kind):
    story = run(pool(), policy(**KINDS[kind]({GPU: 0})), job("gpu", template(requests={GPU: 1})), job("cpu"))
    assert (story.job("gpu").hold.reason, story.job("cpu").phase) == (f"Exceeds{kind}", "Succeeded")


@each_kind
def test_a_lowered_limit_evicts_nothing_and_a_raised_one_starts_tasks_at_once(kind):
    story = run(
        pool(),
        *(policy(at=at, **KINDS[kind]({"tasks": most})) for at, most in ((0, 4), (60, 2), (120, 5))),
        endless("work"),
    )
    assert story.of("start", "time") == [0, 0, 0, 0, 120]
    assert story.of("evict", "job") == []


def test_a_group_s_limit_covers_its_children():
    groups = [
        {"name": "sci", "quota": "50%", "limits": {"tasks": 6}},
        {"name": "sci.bio", "quota": "50%", "namespaces": ["bio"], "limits": {"tasks": 1}},
        {"name": "sci.geo", "quota": "50%", "namespaces": ["geo"]},
    ]
    story = run(pool(), policy(groups=groups), *(endless(each, each) for each in ("bio", "geo", "art")))
    assert story.running(0) == {"bio": 1, "geo": 5, "art": 10}


def test_a_namespace_s_limit_covers_its_users_and_a_class_limits_each_user():
    story = run(
        pool(),
        policy(
            fairShare={"submitter": "User"},
            submitters=[{"name": "lab", "limits": {"tasks": 7}}, {"name": "lab/ann", "limits": {"tasks": 1}}],
            jobClasses=[{"name": "debug", "submitterLimits": {"tasks": 2}}],
        ),
        *(endless(user, user=user, jobClass="debug") for user in ("ann", "ben", "cyd")),
        endless("more", user="ben", at="1m"),
    )
    assert story.running("1m") == {"ann": 1, "ben": 2, "cyd": 2, "more": 2}


def test_a_submitter_has_one_limit_in_a_class_across_its_groups_and_it_is_forgotten_afterwards():
    story = run(
        pool("1h"),
        policy(
            groups=[{"name": each, "quota": "50%", "namespaces": ["lab"]} for each in "ab"],
            **KINDS["ClassSubmitterLimit"]({"tasks": 2}),
        ),
        job("a", count=1, accountingGroup="a"),
        job("b", template("10m"), count=3, accountingGroup="b"),
    )
    assert story.of("start", "time") == [0, 0, MINUTE, 10 * MINUTE]
    assert story.pool.submitters.limits._within_class == {}


@each_kind
def test_what_a_limit_forbids_is_not_counted_as_demand(kind):
    story = run(pool(), policy(**KINDS[kind]({"tasks": 3})), endless("work"))
    share = shares(story.pool, story.simulation.now).submitters["lab"]
    assert (share.allocated, share.demand, share.entitlement) == (3, 3, 3)


@pytest.mark.parametrize("kind", ["GroupLimit", "ClassLimit"])
def test_a_submitter_with_a_poor_priority_is_not_shut_out_of_a_shared_limit(kind):
    gpu = {"requests": {GPU: 1}}
    story = run(
        pool("2h"),
        policy(**KINDS[kind]({GPU: 2})),
        job("stream", template("7m", **gpu), count=999),
        endless("plain", "rare", pod={"cpu": 4}),
        job("one", template(**gpu), namespace="rare", at="30m"),
    )
    assert story.of("start", "time", job="one")[0] <= HOUR


@seeded
@each_kind
def test_law_10_a_wide_task_gets_the_whole_of_a_limit_that_small_tasks_keep_full(kind, seed):
    dice = random.Random(seed)
    resource, most = dice.choice(["cpu", "memory", GPU]), dice.randint(2, 4)
    unit = "Gi" if resource == "memory" else ""
    limits = {resource: f"{most}{unit}", **dice.choice([{}, {"tasks": most}])}
    runtimes = dice.sample(range(301, 1200, 2), most + 1)
    own = kind in ("SubmitterLimit", "ClassSubmitterLimit") or dice.random() < 0.5
    small = {"requests": {resource: f"1{unit}"}}
    story = run(
        pool("3h"),
        policy(**KINDS[kind](limits)),
        *(
            job(f"small{n}", template(n, **small), count=999, maxRuntime=dice.choice([None, n + 60]))
            for n in runtimes
        ),
        job(
            "wide",
            template(requests={resource: limits[resource]}),
            namespace="lab" if own else "rare",
            at=300,
        ),
    )
    # It waits for reserveAfter, for a start that overtakes it, for its turn, and for the running tasks.
    assert story.of("start", "time", job="wide")[0] <= 300 + 600 + 3 * max(runtimes)
    signs = {"start": 1, "finish": -1}
    taken = (signs.get(each["event"], 0) * (most if each["job"] == "wide" else 1) for each in story.events)
    assert max(accumulate(taken)) == most
    assert story.of("evict", "job") == []


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"gpus": 4}, "'gpus' is no resource; .* did you mean nvidia.com/gpu"),
        ({"CPU": 4}, "did you mean cpu"),
        ({"requests.cpu": 4}, "is no resource"),
        ({"requests.nvidia.com/gpu": 4}, "is no resource"),
        ({"memory": 512}, "memory: 512 is less than a megabyte"),
        ({"memory": "1TB"}, "memory: '1TB' is not a quantity"),
        ({"tasks": 2.5}, "tasks: 2.5 is not a whole number"),
        ({"cpu": -1}, "cpu: '-1' is not a quantity"),
        ({"cpu": True}, "is not a quantity"),
        (200, "write a map"),
    ],
)
def test_a_mistaken_limit_is_refused_and_not_ignored(limits, message):
    with pytest.raises(ValidationError, match=message):
        PolicySpec.model_validate(KINDS["SubmitterLimit"](limits))
