"""The tuned negotiator makes the very decisions of a plain one."""

import pytest

from kuntur.scheduling.cycle import allocate, negotiation, preempt
from kuntur.scheduling.cycle.fair_order import Round
from tests.manifests import step, template, workflow
from tests.scheduling import plain, plain_eviction
from tests.scheduling.playing import assert_same, seeded
from tests.scheduling.worlds import World
from tests.stories import example, run


def agree(monkeypatch, manifests):
    tuned = run(*manifests).events
    for name in ("share_room", "serve_favourites"):
        monkeypatch.setattr(negotiation, name, getattr(plain, name))
    assert_same(run(*manifests).events, tuned)
    assert any(event["event"] == "start" for event in tuned)


@seeded
@pytest.mark.parametrize("neighbours", [(), ("port", "apart", "soft")], ids=["bare", "with neighbours"])
def test_in_random_pools(monkeypatch, seed, neighbours):
    """Both evict by the same code, which has laws of its own. Neither reserves."""
    if seed % 2:  # the rounds of these small pools are too short for a shortlist
        monkeypatch.setattr(allocate, "_SEARCHES_BEFORE_A_SHORTLIST", 0)
    world = World(seed, quarantine=True, neighbours=neighbours)
    for each in world.manifests:
        if each["kind"] == "Policy":
            each["spec"]["reserveAfter"] = "9d"
    steps = [step(f"s{n}", pod=template(100 * n + 50), job={"count": 9, "priority": n % 2}) for n in range(4)]
    agree(monkeypatch, [*world.manifests, workflow("flow", *steps, namespace="ann", maxRunning=5, at=90)])


@pytest.mark.parametrize("name", ["second-batch", "desktops", "legacy-host", "retirement"])
def test_in_the_examples(monkeypatch, name):
    agree(monkeypatch, example(name))


@seeded
def test_no_shortcut_changes_an_eviction_or_a_reservation(monkeypatch, seed):
    """A plain search for victims starts afresh for each task, and no round passes over a block of jobs."""
    # The pace of searches depends on the work that they do, so both runs search after every change.
    monkeypatch.setattr(preempt, "_STEPS_A_SECOND", 10**9)
    monkeypatch.setattr(preempt, "_STEPS_A_SEARCH", 10**9)
    manifests = World(seed, quarantine=True).manifests
    tuned = run(*manifests).events
    serve = preempt._ForFairShare.serve

    def hopefully(search, job, match):
        search._hopeless.clear()
        search._in_vain.clear()
        return serve(search, job, match)

    monkeypatch.setattr(preempt.VictimSearch, "find", plain_eviction.find)
    monkeypatch.setattr(preempt._ForFairShare, "serve", hopefully)
    monkeypatch.setattr(Round, "_rules_out", lambda *_: False)
    assert_same(run(*manifests).events, tuned)
