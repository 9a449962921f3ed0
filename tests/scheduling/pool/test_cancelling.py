"""Cancelling single tasks with `spec.cancel`."""

from tests.manifests import job, nodes, scenario, template
from tests.stories import run


def test_cancelled_tasks_never_start_and_do_not_count_toward_max_failures():
    story = run(scenario(nodes()), job("sweep", template("1m"), count=6, cancel="1,3-4,9", maxFailures=0))
    assert story.of("start", "index") == [0, 2, 5]
    sweep = story.job("sweep")
    assert (str(sweep.tasks.failed), str(sweep.tasks.cancelled)) == ("1,3-4", "1,3-4")
    assert sweep.explanation == ("Cancelled", "3 of 6 tasks were cancelled")
