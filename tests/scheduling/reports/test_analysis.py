"""What `kuntur why` finds out about the machines' own terms."""

import pytest

from kuntur.scheduling.reports.analysis import diagnose
from tests.manifests import job, machine, nodes, scenario, template
from tests.stories import run


def objections(*machines, **spec):
    names = [each["metadata"]["name"] for each in machines]
    story = run(scenario(*map(nodes, names)), *machines, job("a", requirements="false", **spec))
    return diagnose(story.pool, story.job("a"), story.simulation.now).objections


def test_only_the_clauses_of_start_that_refuse_the_job_are_named():
    start = 'RequestCpus <= 4 && (Owner == "ben" ||\n Owner == "cyd") && TARGET.Project == Mine'
    found = objections(
        machine("x", start=start, attributes={"Mine": "fusion"}),
        machine("y", start=start, attributes={"Mine": "tides"}),
        machine("z", start="RequestCpus <= 4"),
        attributes={"Project": "fusion"},
    )

    assert [(each.text.strip("()"), each.rejects, each.example) for each in found] == [
        ('Owner == "ben" || Owner == "cyd"', 2, "x"),
        ("TARGET.Project == Mine", 1, "y"),
    ]


def test_an_undefined_clause_is_told_from_a_false_one_and_preempt_from_start():
    found = objections(machine("x", start="TARGET.IsShort"), machine("y", preempt='Owner != "ben"'))

    assert sorted(each[:3] for each in found) == [
        ("preempt", 'Owner != "ben"', False),
        ("start", "TARGET.IsShort", True),
    ]


@pytest.mark.parametrize(
    ("terms", "spec", "prospect"),
    [
        ({"drain": True}, {}, "No"),
        ({"drainBy": "2026-03-02T08:00:00Z"}, {"resumable": True}, "No"),
        ({"drainBy": "2026-03-02T12:00:00Z"}, {"maxRuntime": "4h"}, "No"),
        ({"drainBy": "2026-03-02T12:00:00Z"}, {"maxRuntime": "2h"}, "Yes"),
        ({"windows": [{"dates": ["2026-01-01"], "from": "01:00", "to": "02:00"}]}, {}, "No"),
        ({"closures": [{"from": "2026-03-02T08:00:00Z", "to": "2026-03-09T08:00:00Z"}]}, {}, "Yes"),
        ({"windows": [{"from": "01:00", "to": "02:00"}]}, {}, "Yes"),
    ],
)
def test_a_job_cannot_start_on_machines_that_will_not_open_again(terms, spec, prospect):
    story = run(scenario(nodes(), duration="1m"), machine("farm", **terms), job("a", suspend=True, **spec))

    assert diagnose(story.pool, story.job("a"), story.simulation.now).prospect == prospect


def test_a_job_may_start_if_a_cordoned_machine_comes_back():
    cordon = {"at": 1, "machine": "farm", "cordoned": True}
    story = run(scenario(nodes(), events=[cordon]), job("a", at="1m"))

    assert diagnose(story.pool, story.job("a"), story.simulation.now).prospect == "Perhaps"


OWN_TAINT = {"key": "kuntur.dev/dedicated", "value": "old"}


@pytest.mark.parametrize(
    ("node", "terms", "helps"),
    [
        ({}, {}, True),
        ({"taints": [OWN_TAINT]}, {}, True),
        ({"taints": [OWN_TAINT, {"key": "broken"}]}, {}, False),
        ({"cpu": 1}, {}, False),
        ({}, {"start": 'Owner == "ben"'}, False),
        ({}, {"windows": [{"days": ["Mon"], "from": "01:00", "to": "02:00"}]}, False),
    ],
)
def test_dedicated_host_is_suggested_only_if_the_job_would_then_run(node, terms, helps):
    def story(**spec):
        pool = scenario(nodes("legacy", **{"cpu": 4, **node})), machine("legacy", dedicated="old", **terms)
        return run(*pool, job("a", template(cpu=2), expectedRuntime="3h", **spec))

    assert ("set spec.dedicatedHost to old" in story().job("a").wait.message) == helps
    assert bool(story(dedicatedHost="old").of("start", "job")) == helps


def test_a_toleration_brings_no_hint_about_a_host_that_would_not_do():
    tolerant = template(cpu=64, tolerations=[{"operator": "Exists"}])
    story = run(scenario(nodes(), nodes("legacy")), machine("legacy", dedicated="old"), job("a", tolerant))

    assert "dedicated to other work" in story.job("a").wait.message
    assert "dedicatedHost" not in story.job("a").wait.message
