"""Tasks that nothing would run again are placed where they will not be evicted."""

import random

import pytest

from kuntur.api.machine import MachineSpec
from kuntur.scheduling.model.allocation import StopReason
from kuntur.scheduling.reports.analysis import diagnose
from tests.manifests import machine, nodes, policy
from tests.scheduling.gangs.open_gangs import Site

HOUR = 3600
RANKED = {"rank": "JobPrio", "rankPreempts": True}
UNTIL_NOON = {"windows": [{"from": "06:00", "to": "12:00"}]}
CLOSES_AT_NOON = {"closures": [{"from": "2026-03-02T12:00:00Z"}]}
FAIR = {"fairShare": True, "patience": 0}


class Lab(Site):
    """A pool whose clock starts at 9:00."""

    def __init__(self, *manifests, **size):
        super().__init__([nodes(**size)], *manifests)
        self.began = self.now

    def add(self, namespace="lab", tasks=1, *, is_protected=True, **fields):
        name = str(len(self.pool.jobs))
        return self.pods(name, tasks, namespace=namespace, is_protected=is_protected, **fields)

    def at(self, seconds):
        self.now = self.began + seconds
        return self.cycle()


@pytest.mark.parametrize(
    ("terms", "settings", "starts"),
    [
        ({"rank": "JobPrio"}, {}, True),
        (RANKED, {}, False),
        (RANKED, {"maxRuntime": "1h"}, True),
        (RANKED, {"maxRuntime": "61m"}, False),
        (RANKED, {"expectedRuntime": "1m"}, False),
        ({"preempt": "TotalJobRunTime > 600"}, {}, False),
        ({"preempt": "TotalJobRunTime > 600"}, {"maxRuntime": "1h"}, True),
        (UNTIL_NOON, {}, False),
        (UNTIL_NOON, {"maxRuntime": "2h"}, True),
        (UNTIL_NOON, {"maxRuntime": "4h", "expectedRuntime": "1h"}, False),
        (UNTIL_NOON, {"maxRuntime": "4h", "resumable": True}, False),
        (CLOSES_AT_NOON, {"maxRuntime": "2h"}, True),
        (CLOSES_AT_NOON, {"expectedRuntime": "2h"}, False),
        (CLOSES_AT_NOON, {"resumable": True}, False),
        ({"closures": [{"from": "2026-03-04T12:00:00Z"}]}, {}, True),
    ],
)
def test_a_protected_task_starts_only_if_the_terms_will_let_it_finish(terms, settings, starts):
    lab = Lab(machine("farm", **terms))
    lab.add(**settings)
    assert bool(lab.at(0).starts) == starts

    lab.add(is_protected=False, **settings)
    assert bool(lab.at(1).starts) != starts


def test_why_names_the_ways_out_and_a_change_of_terms_lets_the_task_start():
    lab = Lab(machine("farm", **RANKED))
    job = lab.add()
    lab.at(0)
    (cause,) = diagnose(lab.pool, job, lab.began).causes
    assert cause.cause == "eviction"
    assert "set a maxRuntime" in cause.message
    assert job.wait.message.endswith('the annotation kuntur.dev/evictable: "true")')

    lab.pool.machines.set_terms("farm", MachineSpec(ownerIdle="5m"))
    lab.at(1)
    assert "maxRuntime" not in diagnose(lab.pool, job, lab.began).causes[0].message
    lab.pool.machines.set_terms("farm")
    assert len(lab.at(2).starts) == 1


@pytest.mark.parametrize(
    ("terms", "settings", "words"),
    [
        (UNTIL_NOON, {"maxRuntime": "7h", "expectedRuntime": "1h"}, "a task may run for 7h, and no machine"),
        (CLOSES_AT_NOON, {"expectedRuntime": "2h"}, "a task that starts sooner needs a maxRuntime"),
        (CLOSES_AT_NOON, {}, "a task that starts sooner needs a maxRuntime"),
    ],
)
def test_the_reason_names_the_run_time_that_counts_for_a_protected_task(terms, settings, words):
    lab = Lab(machine("farm", **terms))
    job = lab.add(**settings)
    lab.at(0)
    assert words in job.wait.message


@pytest.mark.parametrize("settings", [{"is_protected": False}, {"maxRuntime": "1h"}])
def test_a_protected_gang_does_not_hold_up_a_gang_of_its_size_that_may_use_the_machine(settings):
    lab = Lab(machine("farm-0", **RANKED), count=2)
    barred, allowed = lab.add(tasks=2), lab.add(tasks=2, **settings)
    lab.gang(barred)
    lab.gang(allowed)
    assert [each.job for each in lab.at(0).starts] == [allowed] * 2


def test_a_rank_that_is_set_later_passes_over_a_protected_task():
    lab = Lab(cpu=2)
    other = lab.add(is_protected=False)
    lab.at(0)
    lab.add()
    lab.at(60)
    lab.pool.machines.set_terms("farm", MachineSpec(**RANKED))
    lab.add("owner", 2, is_protected=False, priority=1)
    assert [each.job for each in lab.at(2 * HOUR).stops] == [other]


def test_fair_share_spares_protected_tasks_for_the_protected_time_and_no_longer():
    lab = Lab(policy(preemption={**FAIR, "protectedTime": "10h"}), cpu=4)
    lab.add("hog", 4)
    lab.at(0)
    lab.add("late", 4, is_protected=False)
    assert not lab.at(10 * HOUR - 120).stops
    assert not any(each.notice for each in lab.pool.attempts())
    assert {each.stopping for each in lab.at(10 * HOUR).stops} == {StopReason.FAIR_SHARE}


@pytest.mark.parametrize(("fair_share", "reason"), [(True, "ExceedsProtectedTime"), (False, None)])
def test_a_task_that_says_that_it_would_outlast_its_protection_is_held(fair_share, reason):
    job = Lab(policy(preemption={"fairShare": fair_share})).add(maxRuntime="25h")
    assert (job.hold and job.hold.reason) == reason


@pytest.mark.parametrize("namespace", ["physics", "ungrouped"])
@pytest.mark.parametrize(("fair_share", "protected"), [(True, 3), (False, 10)])
def test_protected_tasks_borrow_no_quota_that_could_be_taken_back(namespace, fair_share, protected):
    groups = [
        {"name": name, "quota": quota, "namespaces": [name]}
        for name, quota in (("physics", "30%"), ("biology", "40%"))
    ]
    lab = Lab(policy(groups=groups, preemption={"fairShare": fair_share}), cpu=10)
    job = lab.add(namespace, 11)
    assert len(lab.at(0).starts) == protected
    assert (job.wait.reason == "ProtectedQuota") == fair_share

    lab.add(namespace, 10, is_protected=False)
    assert len(lab.at(1).starts) == 10 - protected


def test_one_protected_member_keeps_its_whole_gang_off_machines_that_evict():
    lab = Lab(machine("farm-0", **RANKED), count=2)
    lab.gang(lab.add(), lab.add(is_protected=False))
    assert not lab.settle()
    lab.pool.machines.set_terms("farm-0")
    assert len(lab.settle()) == 2


def test_no_member_is_a_victim_if_a_protected_one_would_go_with_it():
    lab = Lab(count=2)
    lab.gang(lab.add(), other := lab.add(is_protected=False))
    lab.settle()
    (machine_name,) = lab.where(other)
    lab.pool.machines.set_terms(machine_name, MachineSpec(**RANKED))
    lab.add("owner", is_protected=False, priority=1)
    assert not lab.at(2 * HOUR).stops
    assert len(lab.at(25 * HOUR).stops) == 2


@pytest.mark.parametrize("seed", range(8))
def test_under_fixed_terms_only_its_own_max_runtime_stops_a_protected_task(seed):
    dice, kinds = random.Random(seed), [{}, RANKED, UNTIL_NOON, CLOSES_AT_NOON, {"preempt": "ClockMin > 600"}]
    terms = [machine(f"farm-{n}", retirementTime="30m", **each) for n, each in enumerate(kinds)]
    lab, stopped = Lab(policy(preemption=FAIR), *terms, count=len(kinds), cpu=2), set()
    for minute in range(0, 300, 2):
        if dice.random() < 0.4:
            limit = dice.choice([{}, {"maxRuntime": "20m"}, {"maxRuntime": "2h", "expectedRuntime": "10m"}])
            settings = {**limit, "priority": dice.randrange(3), "resumable": dice.random() < 0.3}
            lab.add(f"team{dice.randrange(3)}", is_protected=dice.random() < 0.5, **settings)
        for attempt in list(lab.at(60 * minute).stops):
            stopped.add((attempt.owner.is_protected, attempt.stopping is StopReason.MAX_RUNTIME))
            lab.end(attempt)
    assert (True, False) not in stopped
    assert {(True, True), (False, False)} <= stopped
