"""The worked example of docs/architecture.md: one more filter in the list shows everywhere."""

import re

import pytest

from kuntur.scheduling.filters.order import FILTERS
from kuntur.scheduling.reports.analysis import diagnose
from tests.manifests import job, nodes, policy, scenario, template
from tests.stories import ROOT, run

PAGE = (ROOT / "docs" / "architecture.md").read_text()
SECURE = nodes("vault", cpu=2, labels={"zone": "secure"})


@pytest.fixture(autouse=True)
def the_rule_is_in_the_list(monkeypatch):
    module = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.S)[1], module)
    monkeypatch.setattr("kuntur.scheduling.pool.pool.FILTERS", (module["SecureZone"](), *FILTERS))


def test_guests_start_only_outside_the_zone():
    story = run(scenario(SECURE, nodes("lobby")), job("a", namespace="guests", count=3), job("b", count=2))
    assert set(story.of("start", "job", "machine")) == {("a", "lobby"), ("b", "vault")}


def test_no_task_in_the_zone_is_preempted_for_a_guest():
    def evictions(namespace):
        early, late = job("b", template("1d"), count=2), job("a", namespace=namespace, at="2h")
        return run(scenario(SECURE), policy(preemption={"fairShare": True}), early, late).of("evict", "job")

    assert (evictions("staff"), evictions("guests")) == (["b"], [])


def test_the_status_and_the_analysis_name_the_rule():
    story = run(scenario(SECURE), job("a", namespace="guests"))
    waiting = story.job("a", "guests")
    assert f"```text\n{waiting.wait.reason}: {waiting.wait.message}\n```" in PAGE

    found = diagnose(story.pool, waiting, story.simulation.now)
    assert ([(each.cause, each.rejects) for each in found.causes], found.prospect) == ([("zone", 1)], "No")
