"""Random steps with scripts. Restarts must not change which Jobs run, or what those Jobs are told."""

import random

import pytest

from kuntur.api.job import JobSpec
from kuntur.api.workflow import WorkflowSpec, WorkflowStatus
from kuntur.controller.workflows.records import WorkflowRecord
from kuntur.controller.workflows.status import build_status, is_on_record
from kuntur.scheduling.dag.workflow import Workflow
from kuntur.scheduling.model.task_history import Failure
from kuntur.scheduling.model.workload import Owner
from kuntur.translation.jobs import new_job
from tests.manifests import step, template, workflow


def random_spec(dice):
    def maybe(value, chance=0.5):
        return value if dice.random() < chance else None

    def script(**more):
        return maybe({"job": {"template": template()}, "defer": {"exitCode": 2, "delay": "3s"}, **more})

    steps = []
    for n in range(dice.randint(1, 8)):
        rules = {
            "pre": script(skipOn=3),
            "post": script(always=dice.random() < 0.5),
            "retries": dice.randint(0, 2),
            "retryAll": dice.random() < 0.5,
            "unlessExit": maybe(4),
            "abortOn": maybe({"exitCode": 3}, 0.2),
            "progressVars": True,
        }
        after = dice.sample([each["name"] for each in steps], dice.randint(0, min(n, 2)))
        steps.append(step(f"s{n}", *after, job={"count": 3}, **rules))
    final = step("end", final=True, pre=script(), post=script(), progressVars=True, decidesResult=True)
    return WorkflowSpec.model_validate(workflow("flow", *steps, final, maxJobs=dice.randint(1, 4))["spec"])


def ended(spec, dice, now):
    job = new_job("", Owner("lab", ""), 0, JobSpec.model_validate(spec))
    for index in job.tasks.selected:
        code = dice.choice([0] * 8 + [1, 2, 3, 4])
        job.tasks.finish(index, succeeded=not code)
        if code:
            job.tasks.note_failure(Failure(index, 0, "node", code, "Error", ""))
    job.finished_at = now
    return job


def play(seed, trouble):
    """Return every Job that was made, and the result. `trouble` is the chance of a restart."""
    dice, chaos = random.Random(seed), random.Random(seed)
    spec, status, made, jobs, flow = random_spec(dice), {}, [], {}, None
    for now in range(1, 1000):
        if flow is None or chaos.random() < trouble:
            flow = Workflow("uid", "flow", 0, spec)
            flow.restore(WorkflowStatus.model_validate(status))
            flow.update(spec)
            for run in sorted(jobs, key=flow.order):
                if flow.begin(run) and jobs[run]:
                    flow.end(run, jobs[run])
        for run in flow.advance(now):
            made.append((now, run, flow.job_spec(run)))
            jobs[run] = None
        if flow.finished_at:
            return made, flow.phase, flow.counts()
        if running := [each for each in made if jobs.get(each[1], True) is None]:
            _, run, written = dice.choice(running)
            jobs[run] = ended(written, dice, now)
            flow.end(run, jobs[run])
        if flow.aborted_by or chaos.random() < 0.3:
            status = build_status(WorkflowRecord(flow, "lab", "1", status))
            covered = is_on_record(status)
            jobs = {run: job for run, job in jobs.items() if not covered(run)}
            for run in [run for run, job in jobs.items() if job is None and flow.must_stop(run)]:
                jobs[run] = new_job("", Owner("lab", ""), 0, JobSpec(template=template()))  # deleted
                flow.end(run, jobs[run])
    raise AssertionError("the Workflow never ended")


@pytest.mark.parametrize("seed", range(60))
def test_restarts_change_nothing(seed):
    calm = play(seed, trouble=0)

    assert play(seed, trouble=0.5) == calm
    assert calm[0][-1][1].step == "end"
