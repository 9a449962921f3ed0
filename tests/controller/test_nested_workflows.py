"""Nested Workflows on a real control plane."""

import pytest

from kuntur.api.names import JOB_LABEL, STEP_LABEL, WORKFLOW_LABEL
from kuntur.controller.tracking.status import url_of
from tests.cluster import eventually
from tests.controller.test_workflows import ENDLESS, QUICK, Flow, finished, steps_of
from tests.manifests import nesting, step

pytestmark = pytest.mark.live


def nested(flow):
    selector = f"{WORKFLOW_LABEL}={flow.name}"
    return flow.site.cluster.list(url_of("workflows", flow.site.namespace), labelSelector=selector)


def test_retries_and_a_resume_repeat_only_what_failed_though_the_operator_is_killed(site):
    site.add_nodes()
    deep = nesting("deep", step("good", pod=QUICK), step("last", "good", pod=ENDLESS))
    with site.cluster.witness(url_of("jobs", site.namespace)) as jobs:
        flow = Flow(site, nesting("sub", deep, retries=1), step("end", "sub", pod=QUICK))
        for _ in range(2):
            (pod,) = flow.await_pods("sub.deep.last")
            site.restart_operator()
            site.finish(pod, 1)
            site.await_status(pod["metadata"]["labels"][JOB_LABEL], phase="Failed")
        status = flow.await_status(phase="Failed")
        assert [(each["name"], each["failures"], each["reason"]) for each in status["steps"]] == [
            ("sub", 2, "StepsFailed")
        ]

        flow.edit(attempt=1)
        site.finish(*flow.await_pods("sub.deep.last"))
        flow.await_status(phase="Succeeded")
        eventually(lambda: "end" in steps_of(jobs))

    assert steps_of(jobs) == {"sub.deep.good": 1, "sub.deep.last": 3, "end": 1}


def test_limits_holds_aborts_and_deletion_reach_inside(site):
    site.add_nodes(cpu=8)
    inner = step("x", pod=ENDLESS, job={"count": 5})
    stops = step("stops", pod=ENDLESS, abortOn={"exitCode": 7})
    flow = Flow(site, stops, nesting("sub", inner, retries=3), maxRunning=3, user="ann")
    # Either step's Job may be admitted first, so the inner one has two of the three places, or all.
    eventually(lambda: len(site.pods()) == len(site.pods(phase="Running")) == 3)
    assert [job["spec"]["user"] for job in flow.jobs("sub.x")] == ["ann"]

    flow.edit(suspend=True)
    (workflow,) = nested(flow)
    site.await_status(workflow["metadata"]["name"], plural="workflows", phase="Held", reason="Suspended")
    eventually(lambda: not site.pods(phase="Running"))
    flow.edit(suspend=False, maxRunning=6)
    flow.await_pods("sub.x", 5)

    site.cluster.delete(url_of("workflows", site.namespace, workflow["metadata"]["name"]))
    assert {each["name"]: each.get("reason") for each in flow.await_status(failed=1)["steps"]}[
        "sub"
    ] == "Deleted"
    eventually(lambda: not flow.jobs("sub.x"))

    flow.edit(attempt=1)
    flow.await_pods("sub.x", 5)
    for _ in range(2):  # a failure of a Job from before the resume is only tried again
        (pod,) = flow.await_pods("stops")
        site.finish(pod, 7)
        job = pod["metadata"]["labels"][JOB_LABEL]
        site.await_status(job, phase="Failed")
    flow.await_status(phase="Failed", reason="Aborted")
    eventually(lambda: not nested(flow) and all(map(finished, flow.jobs())))


def test_a_nested_workflow_that_is_deleted_while_no_operator_runs_has_failed(site):
    site.add_nodes()
    flow = Flow(site, nesting("sub", step("x", pod=ENDLESS)))
    flow.await_pods("sub.x")
    (workflow,) = nested(flow)
    assert workflow["metadata"]["labels"][STEP_LABEL] == "sub"
    eventually(lambda: flow.await_status(phase="Running")["steps"][0].get("job"))

    site.operator.kill()
    site.cluster.delete(url_of("workflows", site.namespace, workflow["metadata"]["name"]))
    site.start_operator()

    assert flow.await_status(phase="Failed")["steps"][0]["reason"] == "Deleted"
