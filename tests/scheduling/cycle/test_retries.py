"""Where a task goes after it has failed."""

from kuntur.api.job import JobStatus
from kuntur.api.notations.indexes import IndexSet
from kuntur.scheduling.model.tasks import Tasks
from kuntur.translation.progress import read_tasks, write_tasks
from tests.manifests import job, nodes, scenario, template
from tests.stories import case, run

BROKEN = [{"at": 0, "machine": "bad", "broken": True}]
BUSY = job("busy", template("9h"), namespace="other", requirements='Machine == "good"')


def test_it_tries_no_broken_machine_twice_while_a_good_one_is_free():
    story = run(*case("retry-between-two-bad-machines"))
    assert story.of("start", "machine") == ["bad-0", "bad-1", "good-0"]
    assert story.job("report").phase == "Succeeded"


def test_it_waits_for_a_good_machine_to_come_free():
    story = run(*case("retry-returns-to-bad-machine"))
    assert story.of("start", "time", "machine", job="report") == [(60, "bad"), (300, "good-0")]
    assert story.job("report").phase == "Succeeded"


def test_the_wait_is_bounded_and_doubles():
    story = run(scenario(nodes("good"), nodes("bad"), events=BROKEN), BUSY, job("a", retries=2, at=1))
    assert story.of("start", "time", job="a") == [1, 602, 1803]


def test_the_wait_is_explained_and_holds_up_no_other_task():
    pod = template("1m", sim={"fail-indexes": 0})
    sweep = job("a", pod, count=3, retries=1, at=1)
    story = run(scenario(nodes("good"), nodes("bad"), duration="5m"), BUSY, sweep)
    assert story.of("start", "time", "index", job="a") == [(1, 0), (2, 1), (62, 2)]
    assert story.job("a").wait.reason == "WaitingForAnotherMachine"


def test_the_wait_ends_when_the_other_machine_goes():
    events = [*BROKEN, {"at": 100, "machine": "good", "cordoned": True}]
    story = run(scenario(nodes("good"), nodes("bad"), events=events), BUSY, job("a", retries=1, at=1))
    assert story.of("start", "time", job="a") == [1, 100]


def test_the_status_remembers_more_failures_than_the_last_ten():
    story = run(
        scenario(nodes("good"), nodes("bad", cpu=30), events=BROKEN, duration="5s"),
        BUSY,
        job("a", count=30, retries=1, at=1),
    )
    restored = Tasks(IndexSet.below(30))
    restored.restore(read_tasks(JobStatus.model_validate(write_tasks(story.job("a").tasks))))
    assert {restored.tries(index).failed_on for index in range(30)} == {("bad",)}
