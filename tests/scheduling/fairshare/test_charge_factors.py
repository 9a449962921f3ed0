"""The Machine term `chargeFactor`."""

import random

import pytest
from pydantic import ValidationError

from kuntur.api.machine import MachineSpec
from kuntur.scheduling.reports.entitlements import shares
from kuntur.simulator.summary import summarise
from tests.manifests import job, machine, nodes, policy, scenario, template
from tests.scheduling.playing import seeded
from tests.stories import Story, run

HOUR = 3600
FREE_FOR_LAB = 'Namespace == "lab" ? 0 : 1'
OWNED = {"rank": 'Namespace == "lab"', "chargeFactor": FREE_FOR_LAB}


def two_machines(duration="1h"):
    return scenario(nodes("owned", cpu=8), nodes("shared", cpu=8), duration=duration)


def endless(namespace, count=50, **spec):
    return job(namespace, template("900h"), namespace=namespace, count=count, **spec)


def places(story):
    found = {}
    for each in story.pool.attempts():
        key = each.owner.namespace, each.machine.name
        found[key] = found.get(key, 0) + 1
    return found


def usage(story, name="lab"):
    return shares(story.pool, story.simulation.now).submitters[name].usage_seconds


def halves(**more):
    return [{"name": name, "quota": 4, "namespaces": [name], **more} for name in ("lab", "guest")]


@pytest.mark.parametrize("terms", [{}, {"groups": halves()}, {"groups": halves(acceptSurplus=False)}])
@pytest.mark.parametrize(("factor", "shared"), [(FREE_FOR_LAB, 4), ("1", 0)])
def test_an_owner_that_is_not_charged_keeps_its_part_of_the_shared_machines(terms, factor, shared):
    owned = machine("owned", **OWNED | {"chargeFactor": factor}, start='Namespace == "lab"')
    story = run(two_machines(), policy(**terms), owned, endless("lab"), endless("guest"))
    assert places(story).get(("lab", "shared"), 0) == shared


@pytest.mark.parametrize(
    ("factor", "charged"),
    [
        (0, 0),
        (0.25, 0.25),
        ("3", 3),
        ('Namespace != "lab"', 0),
        ("RequestCpus / 4.0 + Cpus / 16.0", 0.75),
        *(
            (f"RequestCpus > 0 ? {each} : 0", 1)
            for each in ("-1", "1001", '"a"', "Typo", "1/0", 'real("NaN")')
        ),
    ],
)
def test_usage_is_multiplied_and_a_value_that_is_no_factor_counts_as_1(factor, charged):
    story = run(
        scenario(nodes(cpu=8), duration="1h"), machine("farm", chargeFactor=factor), endless("lab", count=4)
    )
    assert usage(story) == pytest.approx(4 * HOUR * charged)
    assert summarise(story.simulation)["pool"]["utilisation"] == pytest.approx(0.5)
    assert shares(story.pool, story.simulation.now).submitters["lab"].amounts.entitlement["cpu"] == 4


@pytest.mark.parametrize(
    ("factor", "words"),
    [
        (-1, "from 0 to 1000, but is -1"),
        ('"half"', 'but is "half"'),
        ("ClockMin < 360 ? 0.5 : 1", "not ClockMin"),
        ("time() > 0", "not the time"),
        ("1 +", "column"),
    ],
)
def test_a_factor_that_cannot_work_is_refused(factor, words):
    with pytest.raises(ValidationError, match=words):
        MachineSpec.model_validate({"chargeFactor": factor})


@pytest.mark.parametrize(
    "edit",
    [
        machine("farm", chargeFactor=0.5, at="1h"),
        policy(machineClasses=[{"name": "old", "spec": {"chargeFactor": 0.5}}], at="1h"),
    ],
)
def test_an_edit_applies_to_running_tasks_from_then_on(edit):
    story = run(scenario(nodes(), duration="3h"), endless("lab", count=1), edit)
    assert usage(story) == pytest.approx(2 * HOUR)


@pytest.mark.parametrize(
    ("terms", "reason"),
    [
        ({"groups": halves(acceptSurplus=False)}, "Quota"),
        ({"submitters": [{"name": "lab", "ceiling": 4}]}, "Ceiling"),
    ],
)
@pytest.mark.parametrize(("owned", "shared", "running"), [(0, 1, (8, 4)), (0.25, 1, (8, 2)), (0, 2, (8, 2))])
def test_ceilings_and_hard_quotas_count_each_task_at_its_factor(terms, reason, owned, shared, running):
    machines = machine("owned", rank="1", chargeFactor=owned), machine("shared", chargeFactor=shared)
    story = run(two_machines(), policy(**terms), *machines, endless("lab"))
    assert (places(story)["lab", "owned"], places(story)["lab", "shared"]) == running
    assert story.job("lab").wait.reason == reason


def test_quota_that_a_task_frees_is_used_again_on_the_dearer_machine():
    work = job("work", template("10m"), count=12, requirements='Machine == "shared"')
    story = run(two_machines(), policy(groups=halves(acceptSurplus=False)), machine("owned", **OWNED), work)
    assert story.of("start", "time") == [0] * 4 + [600] * 4 + [1200] * 4


def test_limits_per_resource_count_free_tasks_too():
    limited = policy(submitters=[{"name": "lab", "limits": {"cpu": 3}}])
    assert places(run(two_machines(), limited, machine("owned", **OWNED), endless("lab"))) == {
        ("lab", "owned"): 3
    }


def test_fair_share_evicts_the_tasks_that_are_charged_and_no_free_one():
    story = run(
        two_machines("12h"),
        policy(preemption={"fairShare": True}),
        machine("owned", chargeFactor=FREE_FOR_LAB),
        endless("lab"),
        endless("guest", at="5h"),
    )
    assert set(story.of("evict", "machine")) == {"shared"}
    assert places(story)["guest", "shared"] >= 4


@seeded
def test_no_start_exceeds_a_limit_and_the_books_balance_under_random_factors(seed):
    dice, names = random.Random(seed), ("lab", "guest", "rare")
    factors = (0, 0.5, 1, 2, FREE_FOR_LAB, "RequestCpus / 2.0")

    def terms(number, **at):
        wishes = dice.choice([{}, {"rank": 'Namespace == "lab"', "rankPreempts": True}])
        return machine(f"m{number}", chargeFactor=dice.choice(factors), retirementTime="5m", **wishes, **at)

    def work(number):
        pod = template(f"{dice.randint(5, 60)}m", cpu=dice.choice([1, 1, 2, 4]))
        more = {"count": dice.randint(1, 12), "at": f"{dice.randint(0, 60)}m"}
        return job(f"j{number}", pod, namespace=dice.choice(names), **more)

    groups = [
        {
            "name": name,
            "quota": dice.choice([8, "50%"]),
            "namespaces": [name],
            "acceptSurplus": dice.random() < 0.4,
        }
        for name in names[:2]
    ]
    story = Story(
        scenario(*(nodes(f"m{n}", cpu=8) for n in range(4)), duration="30d"),
        policy(groups=groups, submitters=[{"name": "rare", "ceiling": 8}], preemption={"fairShare": True}),
        *map(terms, range(4)),
        *(terms(dice.randrange(4), at=f"{dice.randint(1, 90)}m") for _ in range(2)),
        *map(work, range(12)),
    )
    pool, start = story.pool, story.pool.start

    def checked_start(job, *arguments, **options):
        before = set(pool.attempts())
        start(job, *arguments, **options)
        (attempt,) = set(pool.attempts()) - before
        for limit, _ in attempt.charges:
            held = sum(dict(each.charges).get(limit, 0) for each in pool.attempts())
            assert held <= limit.most, limit
        if attempt.serial % 20 == 0:
            assert all(each.entitlement >= 0 for each in shares(pool, attempt.started).submitters.values())

    pool.start = checked_start
    story.simulation.run()
    assert not list(pool.jobs)
    assert not any(each.allocated for each in pool.submitters.accountant.accounts.values())
    assert not any(limit.taken or limit.leaving for limit in pool.submitters.groups.limits())
