"""The tuned negotiator makes the very decisions of a plain one."""

import pytest

from kuntur.scheduling import negotiation
from tests.manifests import step, template, workflow
from tests.scheduling import plain
from tests.scheduling.playing import seeded
from tests.scheduling.worlds import World
from tests.stories import example, run


def agree(monkeypatch, manifests):
    tuned = run(*manifests).events
    for name in ("share_room", "serve_favourites"):
        monkeypatch.setattr(negotiation, name, getattr(plain, name))
    assert run(*manifests).events == tuned
    assert any(event["event"] == "start" for event in tuned)


@seeded
def test_in_random_pools(monkeypatch, seed):
    """Both evict by the same code, which has laws of its own. Neither reserves."""
    world = World(seed)
    for each in world.manifests:
        if each["kind"] == "Policy":
            each["spec"]["reserveAfter"] = "9d"
    steps = [step(f"s{n}", pod=template(100 * n + 50), job={"count": 9, "priority": n % 2}) for n in range(4)]
    agree(monkeypatch, [*world.manifests, workflow("flow", *steps, namespace="ann", maxRunning=5, at=90)])


@pytest.mark.parametrize("name", ["second-batch", "desktops", "legacy-host", "retirement"])
def test_in_the_examples(monkeypatch, name):
    agree(monkeypatch, example(name))
