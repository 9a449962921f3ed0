"""Random DAGs whose Jobs fail, are deleted and are resumed, while the keeper of the record is restarted."""

import random
from collections import Counter

import pytest

from kuntur.api.job import JobSpec
from kuntur.api.workflow import WorkflowSpec, WorkflowStatus
from kuntur.controller.tracking.status import MOST_BYTES
from kuntur.controller.workflows.records import _OTHER_BYTES, WorkflowRecord
from kuntur.controller.workflows.status import build_status, is_on_record
from kuntur.scheduling.dag.workflow import Workflow
from kuntur.scheduling.model.workload import Owner
from kuntur.translation.jobs import new_job
from tests.manifests import step, workflow

TASKS = 4


def random_spec(dice):
    steps = []
    for n in range(dice.randint(1, 12)):
        after = dice.sample([each["name"] for each in steps], dice.randint(0, min(n, 3)))
        category = dice.choice([None, "db"])
        steps.append(
            step(f"s{n}", *after, job={"count": TASKS}, retries=dice.randint(0, 1), category=category)
        )
    dice.shuffle(steps)
    limits = {"maxJobs": dice.randint(1, 5), "categories": {"db": dice.randint(1, 2)}}
    return workflow("flow", *steps, step("tidy", final=True), **limits)["spec"]


class Cluster:
    """What outlives a restart: the spec, the stored status, and the Jobs that it does not cover yet."""

    def __init__(self, dice):
        self.dice, self.spec, self.status, self.jobs = dice, random_spec(dice), {}, {}
        self.steps = {each["name"]: each for each in self.spec["steps"]}
        self.successes = Counter()
        self.made = []
        # In some runs there is room for only a part of the record.
        self.size = dice.choice([0, MOST_BYTES - _OTHER_BYTES - 250])
        self.restart()

    def restart(self):
        spec = WorkflowSpec.model_validate(self.spec)
        self.workflow = Workflow("uid", "flow", 0, spec)
        if self.status:
            self.workflow.restore(WorkflowStatus.model_validate(self.status))
        self.workflow.update(spec)
        for run in sorted(self.jobs, key=self.workflow.order):
            if self.workflow.begin(run) and (job := self.jobs[run]).spec is None:
                self.workflow.end(run, job.ended)

    def save(self):
        record = WorkflowRecord(self.workflow, "lab", "1", self.status, size=self.size)
        self.status = build_status(record)
        covered = is_on_record(self.status)
        self.jobs = {run: job for run, job in self.jobs.items() if not covered(run)}

    def resume(self):
        self.spec["attempt"] = self.spec.get("attempt", 0) + 1
        self.workflow.update(WorkflowSpec.model_validate(self.spec))

    def launch(self):
        for run in self.workflow.advance(1):
            assert run[:2] not in [each[:2] for each in self.made]
            for parent in self.steps[run.step]["after"]:
                assert all(self.successes[parent, index] for index in range(TASKS))
            assert run.step != "tidy" or not self.unfinished()
            self.made.append(run)
            self.jobs[run] = Made(JobSpec.model_validate(self.workflow.job_spec(run)))
            running = [self.steps[each.step].get("category") for each in self.unfinished()]
            assert len(running) <= self.spec["maxJobs"]
            assert running.count("db") <= self.spec["categories"]["db"]

    def unfinished(self):
        return [run for run, job in self.jobs.items() if job.spec]

    def finish(self, luck=0.8):
        for run in self.dice.sample(self.unfinished(), min(1, len(self.unfinished()))):
            made = self.jobs[run]
            job = made.ended = new_job("", Owner("lab", ""), 0, made.spec)
            made.spec = None
            for index in job.tasks.selected:
                job.tasks.finish(index, succeeded=self.dice.random() < luck)
                self.successes[run.step, index] += index in job.tasks.succeeded
            deleted = job.tasks.failed and self.dice.random() < 0.2
            job.finished_at = None if deleted else 1
            self.workflow.end(run, job)


class Made:
    def __init__(self, spec):
        self.spec, self.ended = spec, None


@pytest.mark.parametrize("seed", range(60))
def test_every_task_succeeds_once_in_order_and_within_the_limits(seed):
    cluster = Cluster(random.Random(seed))
    acts = [cluster.finish] * 4 + [cluster.save, cluster.restart, cluster.restart, cluster.resume]
    for _ in range(80):
        cluster.launch()
        cluster.dice.choice(acts)()
    cluster.resume()
    for _ in range(40):
        cluster.launch()
        cluster.finish(luck=1)

    assert cluster.workflow.phase == "Succeeded"
    assert cluster.made[-1].step == "tidy"
    del cluster.successes["tidy", 0]
    assert cluster.successes == {
        (name, n): 1 for name in cluster.steps if name != "tidy" for n in range(TASKS)
    }
