"""Workflows in the simulator. Unless a test says otherwise, a task takes a minute."""

import pytest

from kuntur.scheduling.reports.entitlements import shares
from kuntur.translation.jobs import new_job
from tests.manifests import config_map, job, nodes, policy, scenario, step, template, workflow
from tests.stories import Story, example, run

FAILS = template(sim={"exit-code": 1})


def farm(cores=8, **more):
    return scenario(nodes(cpu=cores), **more)


def starts(story):
    return story.of("start", "time", "step")


SPECS = {}


@pytest.fixture(autouse=True)
def specs_are_kept(monkeypatch):
    """The scheduler is not given a Job's spec, so the simulator keeps none."""

    def translate(uid, owner, created, spec, flow):
        SPECS[made := new_job(uid, owner, created, spec, flow)] = spec
        return made

    SPECS.clear()
    monkeypatch.setattr("kuntur.translation.jobs.new_job", translate)


def variables(story, name):
    """Of each Job that the step has had."""
    jobs = (each for each in story.simulation.jobs.values() if each.owner.job.startswith(f"flow-{name}-"))
    environments = (SPECS[each].template["spec"]["containers"][0].get("env", []) for each in jobs)
    return [{each["name"]: each["value"] for each in environment} for environment in environments]


def test_the_legacy_host_runs_its_step_and_nothing_else():
    story = run(*example("legacy-host"))

    assert story.of("start", "time", "step", machine="legacy") == [(300, "extract")]
    process = story.of("start", "time", "machine", step="process")
    assert [(time >= 900, machine[:4]) for time, machine in process] == [(True, "farm")] * 2
    assert story.of("start", "time", job="barred") == []
    assert story.workflow("report", "sales").phase == "Succeeded"


def test_a_step_waits_for_all_that_it_comes_after():
    steps = step("a"), step("b", "a"), step("c", "a", pod=template("5m")), step("d", "b", "c", "b")
    story = run(farm(), workflow("flow", *steps))

    assert starts(story) == [(0, "a"), (60, "b"), (60, "c"), (360, "d")]
    assert story.workflow().counts() == {"idle": 0, "running": 0, "succeeded": 4, "failed": 0}
    assert story.workflow().finished_at == story.simulation.start + 420


@pytest.mark.parametrize(("pod", "failed", "phase"), [(FAILS, "1", "Failed"), (None, "0", "Succeeded")])
def test_a_failure_stops_only_descendants_and_the_final_step_runs_last(pod, failed, phase):
    steps = step("tidy", final=True), step("a", pod=pod), step("b", "a"), step("c", pod=template("5m"))
    story = run(farm(), workflow("flow", *steps, step("d", "c")))

    assert set(story.of("start", "step")) == {"a", "c", "d", "tidy", *([] if pod else ["b"])}
    assert starts(story)[-1] == (360, "tidy")
    assert variables(story, "tidy") == [{"KUNTUR_WORKFLOW_FAILED": failed}]
    assert story.workflow().phase == phase


def test_steps_share_a_template_override_its_fields_and_inherit_from_the_workflow():
    shared = {
        "template": template(container={"env": [{"name": "X", "value": "old"}]}),
        "count": 3,
        "retries": 2,
    }
    steps = (
        {"name": "a", "templateName": "t", "vars": {"X": "$(new)", "N": 1}},
        {"name": "b", "templateName": "t", "job": {"items": [{"I": 1}], "dataClasses": ["genome"]}},
    )
    flow = workflow("flow", *steps, templates={"t": shared}, user="ana", priority=4, dataClasses=["customer"])
    story = run(farm(), policy(dataClasses=[{"name": "customer"}, {"name": "genome"}]), flow)

    a, b = (SPECS[each] for each in story.simulation.jobs.values())
    assert (a.size, b.size, b.retries, b.user, b.priority) == (3, 1, 2, "ana", 4)
    assert (a.data_classes, b.data_classes) == (["customer"], ["customer", "genome"])
    assert (variables(story, "a"), variables(story, "b")) == ([{"X": "$$(new)", "N": "1"}], [{"X": "old"}])


def test_max_jobs_and_categories_limit_the_steps_and_priority_orders_them():
    steps = [step(f"db{n}", category="db") for n in range(3)] + [step("x"), step("y", job={"priority": 1})]
    story = run(farm(), workflow("flow", *steps, maxJobs=2, categories={"db": 1}))

    assert starts(story) == [(0, "y"), (0, "db0"), (60, "db1"), (60, "x"), (120, "db2")]


def test_max_running_spans_the_steps_and_zero_pauses():
    steps = [step(name, job={"count": 4}) for name in "ab"]
    edits = [workflow("flow", *steps, maxRunning=most, at=at) for most, at in ((3, 0), (0, 30), (8, 600))]
    story = Story(farm(), *edits)
    story.simulation.step()
    assert shares(story.pool, story.simulation.now).submitters["lab"].demand == 3
    story.simulation.run()

    assert story.of("start", "time") == [0] * 3 + [600] * 5
    assert story.of("evict", "time") == []


@pytest.mark.parametrize("submitter", ["Namespace", "Job"])
def test_a_workflow_counts_as_one_job(submitter):
    steps = [step(f"s{n}", job={"count": 50, "priority": n}) for n in range(4)]
    rules = policy(fairShare={"submitter": submitter})
    story = run(farm(duration=30), rules, workflow("flow", *steps), job("alone", count=50))

    assert story.running(0)["alone"] == 4
    assert story.of("start", "step", workflow="flow") == ["s3"] * 4


def test_its_own_priority_places_it_among_the_submitters_jobs():
    edits = [
        workflow("flow", step("a", job={"count": 50}), priority=n, at=at) for n, at in ((-1, 0), (1, 30))
    ]
    story = run(farm(2, duration=90), job("alone", count=50), *edits)
    assert [name[:4] for name in story.of("start", "job")] == ["alon"] * 2 + ["flow"] * 2


def test_suspend_evicts_and_makes_no_further_job():
    steps = step("a"), step("b", "a")
    edits = [workflow("flow", *steps, suspend=on, at=at) for on, at in ((False, 0), (True, 30), (False, 100))]
    story = run(farm(), *edits)

    assert story.of("evict", "time", "reason") == [(30, "Suspend")]
    assert starts(story) == [(0, "a"), (100, "a"), (160, "b")]


def one_broken_minute(*manifests):
    """Tasks that start from 60 s to 61 s fail."""
    events = [{"at": 60, "machine": "farm", "broken": True}, {"at": 61, "machine": "farm", "broken": False}]
    return run(farm(1, events=events), *manifests)


def test_a_retry_runs_only_the_unfinished_tasks():
    items = config_map("rows", {"rows": '{"A": 1}\n' * 3})
    story = one_broken_minute(
        items, workflow("flow", step("a", job={"itemsFrom": [{"name": "rows"}]}, retries=1))
    )

    assert story.of("start", "index") == [0, 1, 2, 1]
    assert story.workflow().phase == "Succeeded"


def test_retries_run_out():
    story = run(farm(), workflow("flow", step("a", pod=FAILS, retries=2)))
    assert story.of("start", "time") == [0, 60, 120]
    assert (
        story.workflow().explanation.message == "step a did not succeed; to try again, run kuntur resume flow"
    )


def test_resuming_runs_what_is_unfinished_as_edited_and_the_final_step_again():
    def flow(count, **more):
        steps = step("a", job={"count": count}), step("b", "a"), step("tidy", final=True)
        return workflow("flow", *steps, **more)

    story = one_broken_minute(flow(3), flow(4, at=500), flow(4, attempt=1, at=1000))

    late = [each[1:] for each in story.of("start", "time", "step", "index") if each[0] >= 500]
    assert late == [("a", 1), ("a", 3), ("b", 0), ("tidy", 0)]
    assert min(time for time in story.of("start", "time") if time >= 500) == 1000
    assert [each["KUNTUR_WORKFLOW_FAILED"] for each in variables(story, "tidy")] == ["1", "0"]
    assert story.workflow().phase == "Succeeded"


def test_an_edit_that_leaves_a_failed_step_only_finished_tasks_lets_it_succeed():
    edits = [
        workflow("flow", step("a", job={"count": count}), step("b", "a"), attempt=n, at=500 * n)
        for n, count in enumerate((2, 1))
    ]
    assert starts(one_broken_minute(*edits)) == [(0, "a"), (60, "a"), (500, "b")]


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([step("a", "c"), step("b", "a"), step("c", "b")], "the steps form a cycle: a → b → c → a"),
        ([step("a", "a")], "cycle: a → a"),
        ([step("a", "ghost")], "step a: after: there is no step ghost"),
        ([step("a"), step("a")], "step a is listed 2 times"),
        ([step("a", final=True), step("b", final=True)], "only one step may be final, not a and b"),
        ([step("a", final=True), step("b", "a")], "nothing comes after the final step a"),
        ([step("a", templateName="t")], "step a: templateName: t is not in spec.templates"),
        ([step("a", category="db")], "step a: category: db is not in spec.categories"),
        ([step("a", vars={"KUNTUR_INDEX": 1})], "step a: vars: KUNTUR_INDEX starts with"),
        ([step("a", job={"cuont": 2})], "step a: job.cuont: unknown field"),
        ([step("a", job={"rank": "1 +"})], "step a: job.rank: "),
        ([step("a", job={"user": "another"})], "step a: job: user and accountingGroup are the Workflow's"),
        ([{"name": "a"}], "step a: job.template: required"),
    ],
)
def test_a_mistake_is_named_and_nothing_starts_until_it_is_mended(steps, cause):
    story = Story(farm(), workflow("flow", step("fine"), *steps), workflow("flow", step("fine"), at=100))
    story.simulation.step()
    assert story.workflow().phase == "Held"
    assert cause in story.workflow().explanation.message

    story.simulation.run()
    assert starts(story) == [(100, "fine")]


def test_five_thousand_steps_in_a_chain_run():
    steps = [{"name": f"s{n}", "templateName": "t", "after": [f"s{n - 1}"] * bool(n)} for n in range(5000)]
    story = run(farm(), workflow("flow", *steps, templates={"t": {"template": template(1)}}))
    assert story.of("start", "time") == list(range(5000))
