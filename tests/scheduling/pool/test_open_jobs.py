"""Jobs whose tasks arrive and leave one by one, as another controller's pods do."""

import pickle
import random

import pytest

from kuntur.api.job import JobSpec
from kuntur.scheduling.cycle.negotiation import negotiate
from kuntur.scheduling.model.workload import Owner
from kuntur.scheduling.pool.outcomes import Ending, Outcome
from kuntur.translation import jobs
from tests.manifests import job, machine, nodes, scenario, template
from tests.stories import Story


def pool_with_open_job(*manifests, **fields):
    story = Story(*manifests)
    story.simulation.step()
    pool, now = story.pool, story.simulation.now
    spec, owner = JobSpec(template=template(), **fields), Owner("native", "job.batch/train")
    added = jobs.open_job("train", owner, now, spec)
    pool.jobs.add(added, now)
    jobs.vet(pool, added, spec)
    pool.jobs.admit(added, jobs.needs_as_written(owner, spec))
    return pool, added, now


@pytest.mark.parametrize(
    ("ending", "outcome"),
    [
        (Ending(0), Outcome.SUCCEEDED),
        (Ending(1), Outcome.FAILED),
        (Ending(told_to_stop="Drain"), Outcome.EVICTED),
        (Ending(refusal="no", machine_at_fault=False), Outcome.REFUSED),
    ],
)
def test_a_task_has_one_attempt_and_its_end_does_not_end_the_job(ending, outcome):
    pool, train, now = pool_with_open_job(scenario(nodes()), retries=3, maxFailures=0)
    pool.jobs.add_task(train)
    (attempt,) = negotiate(pool, now).starts

    assert pool.end(attempt, ending, now) is outcome
    assert negotiate(pool, now + 60).starts == []
    assert train.phase == "Idle"

    later = pool.jobs.add_task(train)
    assert [each.index for each in negotiate(pool, now + 60).starts] == [later]


def test_a_task_that_leaves_gives_up_the_room_that_was_being_made_for_it():
    pool, train, now = pool_with_open_job(
        scenario(nodes()),
        machine("farm", rank="JobPrio", rankPreempts=True, retirementTime="5h"),
        job("guest", template("9h")),
        priority=5,
    )
    index = pool.jobs.add_task(train)
    negotiate(pool, now + 60)
    (guest,) = pool.attempts()
    assert guest.victim_of

    pool.jobs.remove_task(train, index)
    negotiate(pool, now + 61)
    assert (guest.victim_of, guest.notice) == (None, None)


@pytest.mark.parametrize("seed", range(3))
def test_the_oldest_tasks_fill_the_pool_and_those_that_have_left_leave_no_record(seed):
    pool, train, now = pool_with_open_job(scenario(nodes(cpu=3)))
    chance, idle, live = random.Random(seed), set(), []
    for _ in range(1000):
        now += 20
        match chance.randrange(5):
            case 0 | 1:
                idle.add(pool.jobs.add_task(train))
            case 2 if idle:
                idle.remove(index := chance.choice(sorted(idle)))
                pool.jobs.remove_task(train, index)
            case 3 if live:
                attempt = live.pop(chance.randrange(len(live)))
                pool.end(attempt, chance.choice([Ending(0), Ending(told_to_stop="Drain")]), now)
            case 4 if live:
                pool.unbook(attempt := live.pop(), now)
                idle.add(attempt.index)
        starts = negotiate(pool, now).starts
        assert [each.index for each in starts] == sorted(idle)[: 3 - len(live)]
        idle -= {each.index for each in starts}
        live += starts
    for attempt in live:
        pool.end(attempt, Ending(1), now)
    for index in idle:
        pool.jobs.remove_task(train, index)
    tasks = train.tasks
    assert (tasks.idle, tasks.selected.size, tasks.succeeded.size, tasks.record().tries) == (0, 0, 0, {})
    assert len(pickle.dumps(tasks)) < 1500
