"""The order of groups and users, on seeded random trees of groups."""

import random
from collections import Counter

import pytest

from kuntur.scheduling.cycle import negotiation
from tests.manifests import job, machine, nodes, policy, scenario, step, template, workflow
from tests.scheduling import plain
from tests.scheduling.playing import seeded
from tests.stories import run

DEVICES = ("nvidia.com/gpu", "example.com/fpga")


@seeded
def test_turns_are_those_of_the_plain_negotiator(monkeypatch, seed):
    dice = random.Random(seed)
    names = ["a", "a.b", "a.b.c", "a.d", "e", "f"]
    groups = [
        {
            "name": name,
            "quota": dice.choice(["0%", "20%", "45%", "60%", 6]),
            "namespaces": [name[-1]],
            "acceptSurplus": dice.random() < 0.8,
        }
        for name in names
    ]

    def pod():
        requests = {each: 1 for each in DEVICES if dice.random() < 0.25}
        size = {"cpu": dice.choice([1, 1, 2, 4]), "memory": dice.choice(["1Gi", "8Gi"]), "requests": requests}
        return template(dice.randrange(100, 900), **size)

    def spec():
        whose = {"namespace": dice.choice("abcdefg"), "user": dice.choice([None, "ann", "ben"])}
        return {**whose, "priority": dice.choice([0, 0, 1]), "at": dice.randrange(900)}

    manifests = [
        scenario(nodes(count=3, cpu=8, memory="32Gi", resources=dict.fromkeys(DEVICES, 2)), duration="1h"),
        policy(groups=groups, reserveAfter="9d", fairShare={"halfLife": "20m"}),
        machine("farm-0", windows=[{"from": "09:10", "to": "09:40"}]),
        *(job(f"j{n}", pod(), count=dice.randint(1, 12), **spec()) for n in range(20)),
        workflow("flow", *(step(f"s{n}", pod=pod(), job={"count": 5}) for n in range(3)), **spec()),
    ]
    tuned = run(*manifests).events
    monkeypatch.setattr(negotiation, "share_room", plain.share_room)
    assert run(*manifests).events == tuned


@seeded
def test_law_14_groups_get_their_quota_of_a_device_over_time(seed):
    dice = random.Random(seed)
    parts, devices = {name: dice.randint(1, 9) for name in "abc"}, dice.randint(1, 4)
    train = template("1h", requests={DEVICES[0]: 1})
    story = run(
        scenario(nodes(cpu=20), nodes("gpu", cpu=4, resources={DEVICES[0]: devices}), duration="200h"),
        policy(groups=[{"name": n, "quota": 100 * part, "namespaces": [n]} for n, part in parts.items()]),
        job("grid", template("200h"), count=20, namespace="a"),
        *(job("train", train, count=999, namespace=name) for name in parts),
    )
    ends = story.of("finish", "namespace", "time", job="train")
    exact = {name: 100 * devices * part / sum(parts.values()) for name, part in parts.items()}
    assert Counter(name for name, at in ends if at > 100 * 3600) == pytest.approx(exact, abs=2)
