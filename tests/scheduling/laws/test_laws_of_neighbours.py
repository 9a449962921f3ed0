"""Law 12 of docs/scheduling.md, over seeded random pools whose jobs have rules about other tasks."""

from tests.scheduling.laws.test_laws import law_1_within_limits, law_5_nothing_more_can_start
from tests.scheduling.playing import play, seeded


def law_12_the_task_may_have_these_neighbours(world, story, j, m, index):
    assert world.tolerates_neighbours(j, m)


def law_12_no_room_is_made_for_a_task_that_may_not_start(world, story):
    """Spread is left out, since the end of a task elsewhere can close a domain at any moment."""
    nominations = story.pool.nominations.all()
    for each in nominations:
        j, m = world.jobs[each.owner.job], world.machines[each.machine.name]
        assert j.spread or world.tolerates_neighbours(
            j, m, [other for other in nominations if other is not each]
        )


@seeded
def test_law_12_ports_anti_affinity_and_spread_hold_and_waste_no_room(seed):
    play(
        seed,
        neighbours=("port", "apart", "spread", "soft"),
        at_start=[law_1_within_limits, law_12_the_task_may_have_these_neighbours],
        at_rest=[law_5_nothing_more_can_start, law_12_no_room_is_made_for_a_task_that_may_not_start],
    )
