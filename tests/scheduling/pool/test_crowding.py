"""Tasks whose kubelet finds their room taken."""

from kuntur.scheduling.cycle.negotiation import negotiate
from kuntur.scheduling.pool.outcomes import Ending, Outcome
from tests.manifests import job, nodes, scenario
from tests.scheduling.filters.test_unmodelled import submitted

CROWDED_OUT = Ending(refusal="not enough cpu", machine_at_fault=False, crowded_out=True)


def test_a_machine_that_lost_its_room_takes_the_task_as_soon_as_it_has_room_again():
    pool, now = submitted(scenario(nodes()), job("task"))
    for second in range(20):
        (attempt,) = negotiate(pool, now + second).starts
        pool.machines.occupy(attempt.machine, attempt.requests)
        assert pool.end(attempt, CROWDED_OUT, now + second) is Outcome.REFUSED
        pool.machines.vacate(attempt.machine, attempt.requests)
    assert (attempt.job.tasks.tries(0).failures, attempt.job.tasks.evictions) == (0, 0)


def test_a_kubelet_that_lacks_room_for_no_visible_cause_is_asked_less_and_less_often():
    pool, now = submitted(scenario(nodes(cpu=4)), job("task", count=4))
    asked = set()
    for second in range(1200):
        for attempt in negotiate(pool, now + second).starts:
            asked.add(second)
            pool.end(attempt, CROWDED_OUT, now + second)
    assert sorted(asked) == [0, 2, 4, 8, 16, 32, 64, 128, 256, 512, 812, 1112]


def test_the_task_tries_another_machine_meanwhile():
    pool, now = submitted(scenario(nodes(count=2)), job("task"))
    (first,) = negotiate(pool, now).starts
    pool.end(first, CROWDED_OUT, now)
    (second,) = negotiate(pool, now + 1).starts
    assert second.machine is not first.machine
