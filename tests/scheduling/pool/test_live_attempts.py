"""What only a real cluster does to an attempt: timing out at its start, and resizing it."""

from kuntur.scheduling.cycle.negotiation import negotiate
from kuntur.scheduling.pool.outcomes import Ending
from tests.manifests import job, machine, nodes, scenario, template
from tests.stories import Story


def played_until(seconds, *manifests):
    story = Story(*manifests)
    while story.simulation.step() and story.simulation.now < story.simulation.start + seconds:
        pass
    return story, story.pool, story.simulation.now


def test_a_task_that_keeps_timing_out_reaches_a_fourth_machine():
    _, pool, now = played_until(0, scenario(nodes(count=4)), job("stuck", template("9h")))
    tried = []
    for _ in range(4):
        (attempt,) = pool.attempts()
        tried.append(attempt.machine.name)
        now += 900
        pool.end(attempt, Ending(refusal="no driver", timed_out=True), now)
        now += 60  # the Job pauses after a refusal
        negotiate(pool, now)
    assert len(set(tried)) == 4


def test_a_victim_that_shrinks_enough_is_spared_and_charged_less():
    story, pool, now = played_until(
        60,
        scenario(nodes(cpu=4)),
        machine("farm", rank="JobPrio", rankPreempts=True, retirementTime="5h"),
        job("guest", template("9h", cpu=4)),
        job("owner", template("1h", cpu=2), priority=5, namespace="owners", at=60),
    )
    (guest,) = pool.attempts()
    assert guest.victim_of

    pool.resize(guest, guest.requests._replace(cpu=2000), guest.footprint, now)
    decisions = negotiate(pool, now)

    assert [each.owner.job for each in decisions.starts] == ["owner"]
    assert (guest.victim_of, guest.notice, decisions.stops) == (None, None, [])
    assert guest.submitter.allocated == story.job("owner", "owners").submitter.allocated
