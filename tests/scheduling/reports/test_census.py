"""Reports on cohorts say what reports on each job say."""

import pytest

from kuntur.scheduling.cycle.negotiation import negotiate
from kuntur.scheduling.reports.amounts import backlogs
from kuntur.scheduling.reports.census import Census
from kuntur.scheduling.reports.entitlements import shares
from kuntur.scheduling.reports.places import lines
from kuntur.simulator import simulation
from tests.manifests import job, nodes, scenario, template
from tests.scheduling.playing import SEEDS
from tests.scheduling.worlds import World
from tests.stories import Story


def flat(value, path=()):
    if not isinstance(value, dict):
        return {path: value}
    return {key: leaf for name, each in value.items() for key, leaf in flat(each, (*path, name)).items()}


def report(pool, now, cohorts=None):
    submitters, groups = shares(pool, now, cohorts)
    waiting = backlogs(pool, cohorts)
    return flat(
        {
            kind: {name: {field: getattr(each, field) for field in fields} for name, each in every.items()}
            for kind, every, fields in (
                ("submitters", submitters, ("idle", "jobs_waiting_for_room", "demand", "entitlement")),
                ("groups", groups, ("idle", "demand", "entitlement")),
                ("waiting", waiting, ("jobs", "tasks", "requests")),
            )
        }
    )


def checked(monkeypatch, *manifests):
    """Run a story, compare the reports after every cycle, and return the last cohorts."""
    story = Story(*manifests)
    census = Census(story.pool)

    def cycle(pool, now):
        decisions = negotiate(pool, now)
        census.note(decisions.changed)
        assert report(pool, now, census.cohorts()) == pytest.approx(report(pool, now))
        assert lines(pool, now, census.cohorts()) == lines(pool, now)
        assert set(census.waiting_again()) == set(Census(pool).waiting_again())
        return decisions

    monkeypatch.setattr(simulation, "negotiate", cycle)
    while story.simulation.step():
        pass
    return census.cohorts()


@pytest.mark.parametrize("seed", SEEDS[:6])
def test_in_random_pools(monkeypatch, seed):
    checked(monkeypatch, *World(seed, brief=seed % 2 == 1).manifests)


def test_equal_jobs_that_wait_are_one_cohort(monkeypatch):
    jobs = (job(f"job-{n}", template("10m")) for n in range(30))
    cohorts = checked(monkeypatch, scenario(nodes(cpu=4), duration="25m"), *jobs)
    assert sorted(alike for _, alike in cohorts) == [4, 18]
