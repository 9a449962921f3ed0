"""A week at the centre of examples/centre. Each test checks one rule of its Policy."""

import math
from collections import Counter
from typing import NamedTuple

import pytest

from kuntur.api.fields.documents import read_documents
from tests.stories import ROOT, run

HOUR, DAY = 3600, 86_400
MON, TUE, WED, THU, FRI, SAT = (n * DAY for n in range(6))
CLOSES, REOPENS = WED + 8 * HOUR, WED + 18 * HOUR
DEBUG = ("trial", "batch")
GROUPS = {"physics": "physics", "students": "physics", "biology": "biology", "vision": "vision"}


class Run(NamedTuple):
    namespace: str
    job: str
    machine: str
    cores: float
    gpus: int
    start: float
    end: float = math.inf
    reason: str | None = None


@pytest.fixture(scope="module")
def story():
    files = (ROOT / "examples" / "centre" / name for name in ("policy.yaml", "week.yaml"))
    return run(*(document.body for each in files for document in read_documents(each)))


@pytest.fixture(scope="module")
def runs(story):
    live, ended = {}, []
    for event in story.events:
        namespace, job, _ = key = event["namespace"], event["job"], event["index"]
        if event["event"] == "start":
            size = story.job(job, namespace).demand.requests
            live[key] = Run(namespace, job, event["machine"], size.cpu / 1000, size.gpus, event["time"])
        elif event["event"] in ("finish", "evict"):
            ended.append(live.pop(key)._replace(end=event["time"], reason=event.get("reason")))
    return [*ended, *live.values()]


def at(time, runs):
    return [each for each in runs if each.start <= time < each.end]


def peak(runs, amount=lambda each: 1):
    runs = list(runs)
    return max(sum(map(amount, at(time, runs))) for time in {each.start for each in runs})


def on(kind, runs):
    return [each for each in runs if each.machine.startswith(kind)]


def of(job, runs):
    return [each for each in runs if each.job == job]


def test_the_departments_share_the_cores_by_their_quotas_and_biology_s_own_machines_are_free(runs):
    used = Counter()
    for each in runs:
        if not (each.namespace == "biology" and each.machine.startswith("bio")):
            used[GROUPS[each.namespace]] += each.cores * (min(each.end, 7 * DAY) - each.start)
    shares = {group: amount / used.total() for group, amount in used.items()}
    assert shares == pytest.approx({"physics": 0.45, "biology": 0.30, "vision": 0.25}, abs=0.03)


def test_vision_stops_at_five_gpus_while_its_cpu_work_goes_on(story, runs):
    assert peak(of("training", runs), lambda each: each.gpus) == 5
    assert story.job("training", "vision").wait.reason == "GroupLimit"
    assert any(len(at(each.start - 1, of("training", runs))) == 5 for each in of("frames", runs))


def test_the_students_run_at_most_ten_tasks(runs):
    assert peak(each for each in runs if each.namespace == "students") == 10


def test_a_job_without_a_run_time_is_stopped_after_four_hours(runs):
    [hung] = of("hangs", runs)
    assert (hung.end - hung.start, hung.reason) == (4 * HOUR, "MaxRuntime")


def test_a_job_that_asks_for_a_month_is_held(story, runs):
    assert story.job("month", "physics").hold.reason == "ExceedsJobClass"
    assert not of("month", runs)


def test_a_debug_task_starts_at_once_in_the_full_pool(runs):
    [trial] = of("trial", runs)
    assert trial.start == MON + 14 * HOUR
    assert sum(each.cores for each in on("cpu", at(trial.start - 1, runs))) > 6 * 32 - 6 * 4


def test_other_work_never_takes_the_debug_class_s_room(runs):
    others = [each for each in runs if each.job not in DEBUG]
    assert peak(on("cpu", others) + on("gpu", others), lambda each: each.cores) <= 6 * 32 + 2 * 24 - 8


def test_a_submitter_runs_two_debug_tasks_at_a_time(runs):
    assert [each.start - THU - 11 * HOUR for each in of("batch", runs)] == [0, 0, 1200, 1200, 2400, 2400]


def test_cpu_tasks_leave_room_for_each_free_gpu(runs):
    for machine in ("gpu-0", "gpu-1"):
        here = [each for each in on(machine, runs) if each.job not in DEBUG]
        for started in (each for each in here if not each.gpus):
            beside = at(started.start, here)
            assert 24 - sum(each.cores for each in beside) >= 4 * (4 - sum(each.gpus for each in beside))


def test_the_machine_room_works_until_its_closure_loses_nothing_and_reopens(runs):
    room = [each for each in runs if not each.machine.startswith("desk")]
    assert not [each for each in room if each.start < REOPENS and each.end > CLOSES]
    assert not [each for each in room if each.reason == "Drain"]
    assert any(CLOSES - 6 * HOUR <= each.start < CLOSES for each in room)
    assert len({each.machine for each in at(REOPENS, room)}) == 10


def test_biology_takes_its_machines_from_guests_after_two_hours(runs):
    guests = [each for each in on("bio", runs) if each.namespace != "biology"]
    assert {(each.start, each.end, each.reason) for each in guests if each.start < TUE} == {
        (0, 2 * HOUR, "Rank")
    }
    assert {each.namespace for each in on("bio", at(THU, runs))} == {"biology"}


def test_desktops_work_by_day_only_on_the_holiday_and_at_the_weekend(runs):
    desks = on("desk", runs)
    for day in (MON, TUE, WED, THU):
        assert not [each for each in desks if each.start < day + 19 * HOUR and each.end > day + 7 * HOUR]
        assert at(day + 20 * HOUR, desks)
    for day in (FRI, SAT):
        assert len({each.machine for each in at(day + 9 * HOUR, desks)}) == 6


def test_a_desktop_stops_while_its_owner_is_there(runs):
    own = on("desk-0", runs)
    assert {each.end for each in own if each.reason == "Owner"} == {SAT + 10 * HOUR}
    assert min(each.start for each in own if each.start >= SAT + 10 * HOUR) == SAT + 16.25 * HOUR
