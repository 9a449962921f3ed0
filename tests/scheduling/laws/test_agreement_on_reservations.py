"""Reservations are made, moved and backfilled just as a search of everything would have it."""

import random

import pytest

from kuntur.scheduling.cycle import negotiation
from kuntur.scheduling.cycle.fair_order import Round
from kuntur.scheduling.cycle.reserve import Reserver
from kuntur.scheduling.model.resources import WEIGHT_UNIT
from kuntur.scheduling.pool.forecasts import Forecasts
from tests.manifests import job, nodes, policy, scenario, template
from tests.scheduling import plain_reservation as plain
from tests.scheduling.plain_pool import GPU
from tests.scheduling.playing import assert_same, seeded
from tests.scheduling.worlds import World, has_gangs
from tests.stories import Story, run


def crowded(seed):
    """Wide tasks among small ones, with licences, a hard quota, and right, wrong or absent estimates.

    In some pools, wide and small tasks also form gangs.
    """
    dice, gang_dice = random.Random(seed), random.Random(f"gangs {seed}")
    pool = [
        nodes(f"n{n}", cpu=dice.choice([4, 8]), resources={GPU: dice.choice([0, 0, 2])})
        for n in range(dice.randint(3, 22))
    ]
    jobs = []
    for n in range(24):
        runtime, wide = dice.randint(200, 2400), n % 3 == 0
        pod = template(runtime, cpu=dice.choice([3, 4, 8]) if wide else 1, requests={GPU: int(n % 7 == 0)})
        jobs.append(
            job(
                f"j{n}",
                pod,
                namespace=dice.choice(["ann", "ben"] if wide else ["ann", "cyd", "dee"]),
                count=3 if wide else 99,
                gang={"size": 3} if has_gangs(seed) and gang_dice.random() < 0.4 else None,
                at=dice.randrange(300, 2000) if wide else dice.randrange(300),
                expectedRuntime=dice.choice([None, runtime, runtime, runtime // 2]),
                maxRuntime=dice.choice([None, runtime + 60, runtime + 60]),
                concurrencyLimits={"solver": 3 if wide else 1} if dice.random() < 0.3 else None,
            )
        )
    hard = {"name": "hard", "quota": 10, "acceptSurplus": False, "namespaces": ["ann"]}
    return scenario(*pool, duration="90m"), policy(concurrencyLimits={"solver": 4}, groups=[hard]), *jobs


@seeded
@pytest.mark.parametrize("world", [crowded, lambda seed: World(seed).manifests], ids=["crowded", "troubled"])
def test_in_random_pools(monkeypatch, world, seed):
    tuned, story = run(*world(seed)).events, Story(*world(seed))
    forecasts = plain.Forecasts(story.pool)
    monkeypatch.setattr(Forecasts, "on", forecasts.on)
    monkeypatch.setattr(Forecasts, "best_first", forecasts.best_first)
    monkeypatch.setattr(
        Reserver, "_machine_for", lambda self, *asked: plain.machine_to_reserve(story.pool, *asked, self._now)
    )
    monkeypatch.setattr(Round, "_rules_out", lambda *_: False)
    monkeypatch.setattr(negotiation, "backfill", plain.backfill)
    monkeypatch.setattr(negotiation, "lend_kept_room", plain.lend_kept_room)
    story.simulation.run()
    assert_same(story.events, tuned)
    assert world is not crowded or story.of("reserve", "job")


@seeded
def test_law_1_holds_while_reserved_limits_are_lent(seed):
    story = Story(*crowded(seed))
    while story.simulation.step():
        running = list(story.pool.attempts())
        assert sum(amount for each in running for _, amount in each.licences) <= 4 * WEIGHT_UNIT
        assert sum(each.requests.cpu for each in running if each.owner.namespace == "ann") <= 10_000


@seeded
def test_law_10_holds_for_a_task_that_needs_much_of_its_limits(seed):
    dice = random.Random(seed)
    licences, gpus = dice.randint(1, 5), dice.choice([0, 2])
    cores = dice.randint(2, 4)
    quota = 2 * (cores + 8 * gpus)
    groups = [
        {"name": "sci", "quota": quota, "acceptSurplus": False},
        {"name": "sci.a", "quota": "50%", "namespaces": ["ann"]},
        {"name": "sci.b", "quota": "50%", "namespaces": ["rare"]},
    ]
    small = [
        job(
            f"small{n}",
            template(dice.randint(200, 900), requests={GPU: int(n == 0)}),
            namespace=dice.choice(["ann", "out"]),
            count=9999,
            maxRunning=dice.randint(1, 6),
            maxRuntime=dice.choice([None, "20m"]),
            concurrencyLimits=dice.choice([None, {"solver": 1}]),
        )
        for n in range(6)
    ]
    story = run(
        scenario(
            nodes(count=dice.randint(1, 5), cpu=8), nodes("gpu", cpu=8, resources={GPU: 2}), duration="2h"
        ),
        policy(groups=groups, concurrencyLimits={"solver": licences}),
        *small,
        job(
            "large",
            template(cpu=cores, requests={GPU: gpus}),
            namespace="rare",
            concurrencyLimits={"solver": licences},
            at="5m",
        ),
    )
    # It waits ten minutes. For its limits and then for a machine, it waits for a turn and for tasks to end.
    assert story.of("start", "time", job="large")[0] <= 300 + 600 + 2 * (900 + 1200)
    assert story.of("evict", "time") == []
