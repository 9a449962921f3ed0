"""What only a real cluster does to a pool: Jobs and nodes vanish at any moment."""

import random
from functools import partial

from kuntur.scheduling.model.resources import Resources
from tests.scheduling.playing import seeded
from tests.scheduling.worlds import World
from tests.stories import Story


@seeded
def test_once_every_job_is_gone_nothing_is_charged_nominated_or_kept(seed):
    dice, story = random.Random(seed), Story(*World(seed, quarantine=True).manifests)
    simulation, pool = story.simulation, story.pool

    def delete_a_job():
        waiting = [nomination.job for nomination in pool.nominations.all()] or list(pool.jobs)
        if waiting:
            pool.jobs.remove(dice.choice(waiting), simulation.now)

    def replace_a_node(at):
        machine = dice.choice(
            [nomination.machine for nomination in pool.nominations.all()] or pool.machines.by_slot
        )
        simulation.at(at + 1, partial(pool.machines.set_node, machine.name, machine.node))
        pool.machines.set_node(machine.name, None)

    def delete_everything():
        for job in list(pool.jobs):
            pool.jobs.remove(job, simulation.now)
        for machine in list(pool.machines.by_name.values()):
            simulation.at(5001, partial(pool.machines.set_node, machine.name, machine.node))
            pool.machines.set_node(machine.name, None)

    for at in dice.sample(range(7, 3600, 30), 8):
        simulation.at(at, partial(replace_a_node, at) if dice.random() < 0.5 else partial(delete_a_job))
    simulation.at(5000, delete_everything)
    while simulation.step() and simulation.now < simulation.start + 5001:
        pass

    submitters = pool.submitters
    assert (submitters.active, pool.queues.waiting, pool.nominations.all()) == ({}, {}, [])
    assert {(each.used, each.kept) for each in pool.machines.by_name.values()} == {(Resources(), Resources())}
    accounts = [
        *pool.submitters.accountant.accounts.values(),
        *pool.submitters.group_accountant.accounts.values(),
    ]
    assert {each.allocated for each in accounts} == {0}
    assert not pool.queues.groups.lines
    for group in submitters.groups.by_name.values():
        assert not any((*group.allocated.values(), *group.leaving.values()))
    assert submitters.licences["matlab"].taken == 0
    assert not pool.passes.retrying
    streaks = (
        streak for machine in pool.machines.by_name.values() for streak in pool.quarantine.streaks_on(machine)
    )
    assert [streak.batch for streak in streaks if streak.batch.jobs or streak.batch.live] == []
