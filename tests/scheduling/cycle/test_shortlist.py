"""A shortlist gives each task the machine that a search would have found."""

import random

import pytest

from kuntur.scheduling.cycle import allocate
from kuntur.scheduling.cycle.shortlist import Shortlist
from kuntur.scheduling.machines.free_capacity import FreeCapacity
from kuntur.scheduling.model.machine import Ban
from tests.manifests import job, machine, nodes, policy, scenario, template
from tests.scheduling.playing import assert_same, seeded
from tests.storage import claim, mounting, volume
from tests.stories import Story, run


def agree(monkeypatch, manifests, play=run):
    """Returns how many tasks took their machine from a shortlist."""
    taken, start = [], Shortlist.start
    monkeypatch.setattr(Shortlist, "start", lambda *given: (taken.append(given), start(*given)))
    monkeypatch.setattr(allocate, "_SEARCHES_BEFORE_A_SHORTLIST", 0)
    listed = play(*manifests).events
    monkeypatch.setattr(Shortlist, "machine_for", lambda *_: None)
    assert_same(play(*manifests).events, listed)
    return len(taken)


def crowd(seed):
    """Tasks of several sizes, most with the same wishes, which start and end many at a time."""
    dice = random.Random(seed)
    kinds = [
        nodes(name, dice.randint(3, 9), cpu=dice.choice((1, 2, 4, 8)), memory=dice.choice(("4Gi", "8Gi")))
        for name in "abcd"
    ]
    ranks = dice.choices(("0", "Memory", "-Cpus"), k=2)
    jobs = [
        job(
            f"job-{n}",
            template(
                dice.choice(("10m", "20m")),
                cpu=dice.choice((1, 1, 1, 2, 3)),
                memory=dice.choice(("500Mi", "1Gi", "3Gi")),
                sim={"exit-code": int(dice.random() < 0.15)},
            ),
            namespace=f"user-{n % 3}",
            count=dice.choice((1, 20, 40)),
            retries=1,
            rank=dice.choices(ranks, (6, 1))[0],
            requirements=dice.choices(("true", "Cpus > 1"), (6, 1))[0],
        )
        for n in range(8)
    ]
    broken = [{"at": 0, "machine": name, "broken": True} for name in ("b-1", "c-2")]
    return (
        scenario(*kinds, duration="1h", events=broken * (seed % 2)),
        policy(quarantine={"failures": 2, "duration": "5m"}),
        machine("a-1", preempt="Cpus > 9"),
        job("gang", template("5m"), namespace="user-3", count=12, gang={"size": 2}),
        *jobs,
    )


@seeded
def test_in_crowded_pools(monkeypatch, seed):
    agree(monkeypatch, crowd(seed))


def test_the_crowded_pools_use_shortlists(monkeypatch):
    assert agree(monkeypatch, crowd(0)) > 20


def test_a_task_goes_back_to_the_machines_that_a_larger_one_has_passed(monkeypatch):
    early = job("early", template("1h", cpu=5), count=3)
    late = [
        job(f"late-{n}", template("1h", cpu=cpu), priority=-n, at="1m")
        for n, cpu in enumerate((1, 1, 1, 1, 4, 3))
    ]
    assert agree(monkeypatch, [scenario(nodes("pc", 4, cpu=8), duration="2m"), early, *late])


def test_a_task_that_has_failed_everywhere_avoids_its_last_machine(monkeypatch):
    failing = job("failing", template("1m", sim={"exit-code": 1}), count=5, retries=5)
    assert agree(monkeypatch, [scenario(nodes("pc", 4, cpu=2)), policy(quarantine={"failures": 0}), failing])


def test_a_machine_that_has_been_in_quarantine_takes_one_probe_first(monkeypatch):
    def after_quarantine(*manifests):
        story = Story(*manifests)
        story.pool.machines.set_bans("pc-1", {"lab": Ban(until=0, times=1, for_all=False)})
        story.simulation.run()
        return story

    manifests = scenario(nodes("pc", 3, cpu=4), duration="1m"), job("sweep", template("1h"), count=12)
    assert agree(monkeypatch, manifests, after_quarantine)


def test_the_first_user_of_a_claim_keeps_the_others_to_its_machine(monkeypatch):
    storage = claim(volume="disk"), volume(mode="ReadWriteOnce")
    users = job("users", template("1h", volumes=mounting("data")), count=4, priority=-1)
    assert agree(
        monkeypatch, [scenario(nodes("pc", 6), duration="1m"), *storage, job("plain", count=2), users]
    )


@pytest.mark.parametrize("cores", [1, 4])
def test_filling_a_pool_takes_few_searches(monkeypatch, cores):
    searches, tightest = [], FreeCapacity.tightest
    monkeypatch.setattr(FreeCapacity, "tightest", lambda *given: searches.append(given) or tightest(*given))
    jobs = [job(name, template("1h", memory=f"{n}00Mi"), count=100) for n, name in enumerate("abc", 1)]
    events = run(scenario(nodes("pc", 200 // cores, cpu=cores), duration="1m"), *jobs).events
    assert len(events) == 200
    assert len(searches) < 20
