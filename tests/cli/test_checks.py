"""The mistakes that `kuntur submit` names at once, although Kubernetes would accept them."""

import json

import pytest
import yaml

from kuntur.client.submit.checking import problems_in
from kuntur.kube.client import path
from tests.controller.site import FOREVER
from tests.gateway.process import running_gateway
from tests.manifests import job, step, template, workflow


@pytest.fixture(scope="module")
def gateway(own_cluster, tmp_path_factory):
    with running_gateway(own_cluster[0], tmp_path_factory.mktemp("checks")) as started:
        yield started


def asking(part="requests", **amounts):
    pod = template(FOREVER)
    pod["spec"]["containers"][0]["resources"] = {part: amounts}
    return pod


def submit(terminal, *bodies, options=(), code=0):
    return terminal("submit", "-", *options, stdin=yaml.safe_dump_all(bodies), code=code)


def work(name, pod=None, **spec):
    body = job(name, pod or template(FOREVER), **spec)
    body["metadata"].pop("namespace", None)
    return body


@pytest.mark.parametrize(
    ("name", "amount", "fix"),
    [
        ("memory", 4096, "4096 is a number of bytes; write it with a unit, such as 4096Mi"),
        ("memory", "8", "such as 8Gi"),
        ("memory", "512m", "512m is 0.512 bytes, since m means thousandths; write 512Mi"),
        ("ephemeral-storage", 100, "such as 100Gi"),
        ("cpu", "500M", "or thousandths as 500m"),
        ("nvidia.com/gpus", 1, "write nvidia.com/gpu"),
        ("AMD.com/GPU", 1, "write amd.com/gpu"),
        ("gpu", 1, "write nvidia.com/gpu"),
        ("cpus", 1, "write cpu"),
        ("mem", "1Gi", "write memory"),
    ],
)
def test_a_request_that_nobody_means_is_refused_with_its_fix(offline, name, amount, fix):
    flow = workflow("flow", step("a", pod=asking("limits", **{name: amount})))
    refused = submit(offline, work("a", asking(**{name: amount})), flow, options=["--dry-run"], code=1)
    in_job, in_step = refused.err.splitlines()
    assert f"Job a: spec.template.spec.containers[0].resources.requests.{name}: " in in_job
    assert f"spec.steps[0].job.template.spec.containers[0].resources.limits.{name}: " in in_step
    assert in_job.endswith(fix)


@pytest.mark.parametrize(
    "amounts",
    [
        {"memory": 0, "cpu": "100m"},
        {"memory": 4294967296, "cpu": 64},
        {"memory": "1288490188800m"},  # how Kubernetes writes 1.2Gi
        {"nvidia.com/gpu.shared": 1, "nvidia.com/vgpu": 1, "hugepages-2Mi": "4Mi"},
    ],
)
def test_an_unusual_request_that_can_be_meant_passes(offline, amounts):
    assert submit(offline, work("a", asking(**amounts)), options=["--dry-run"]).err == ""


def test_a_misspelt_field_gets_the_nearest_name(offline):
    flow = workflow("flow", step("a", afetr=["b"]), step("b", job={"template": template(), "retires": 1}))
    typos = work("a", max_runtime="1h", exitCodes={"noretry": [2]}, colour="red")
    causes = submit(offline, typos, flow, options=["--dry-run"], code=1).err
    for near in ("maxRuntime", "noRetry", "after"):
        assert f"unknown field; did you mean {near}?" in causes
    assert "spec.colour: unknown field\n" in causes


def test_quoted_numbers_are_numbers_only_where_numbers_belong(offline):
    written = {"count": "200", "resumable": "true", "exitCodes": {"requeue": ["85"]}}
    texts = {"attributes": {"count": "7"}, "indexes": "3"}
    made = submit(offline, work("a", **written, **texts), options=["--dry-run", "-o", "json"])
    numbers = {"count": 200, "resumable": True, "exitCodes": {"requeue": [85]}}
    spec = made.json["items"][0]["spec"]
    assert json.dumps({field: spec[field] for field in numbers | texts}) == json.dumps(numbers | texts)


@pytest.mark.live
def test_a_misspelt_field_of_the_pod_gets_the_nearest_name(kuntur):
    body = work("a")
    body["metadata"]["lables"] = {"a": "b"}
    body["spec"]["template"]["spec"]["containers"][0]["securityContext"] = {"runAsUsr": 1}
    causes = submit(kuntur, body, code=1).err
    assert "metadata.lables: unknown field; did you mean labels?" in causes
    assert "securityContext.runAsUsr: unknown field; did you mean runAsUser?" in causes


@pytest.mark.live
def test_a_gpu_request_needs_no_limit(site, reader):
    site.add_nodes(resources={"nvidia.com/gpu": 1})
    assert submit(reader, work("gpu", asking(**{"nvidia.com/gpu": 1}), count="1")).err == ""
    [pod] = site.await_running("gpu", 1)
    assert pod["spec"]["containers"][0]["resources"]["limits"] == {"nvidia.com/gpu": "1"}


@pytest.mark.live
def test_what_no_machine_can_run_earns_a_warning(site, kuntur, gateway):
    site.add_nodes(cpu=4, memory="16Gi", resources={"nvidia.com/gpu": 1})
    flow = workflow("flow", step("a", pod=asking(cpu=8)))
    flow["metadata"].pop("namespace", None)
    warned = submit(
        kuntur,
        work("typo", requirements="Memroy > 1024"),
        work("huge", asking(memory="64Gi")),
        work("device", asking(**{"nvidai.com/gpu": 1})),
        work("picky", requirements="Cpus > 100"),
        work("fine", requirements="HasLicence =!= true"),
        flow,
    )
    typo, huge, device, picky, large = warned.err.splitlines()
    assert typo.endswith("Job typo: spec.requirements: no machine has Memroy; did you mean Memory?")
    assert huge.endswith("a task asks for 64Gi memory, and the largest machine has 16Gi; ask for less")
    assert device.endswith("no machine has any; did you mean nvidia.com/gpu?")
    assert "Job picky: spec: no task can start as things are" in picky
    assert "Workflow flow: spec.steps[0].job.template: a task asks for 8 cpu" in large
    assert warned.out.count("submitted") == 6


@pytest.mark.live
def test_a_group_that_the_namespace_may_not_use_is_refused(site, kuntur, gateway):
    groups = [
        {"name": "physics", "namespaces": [site.namespace], "quota": 1},
        {"quota": 1, "name": "biology", "namespaces": ["x"]},
    ]
    site.set_policy(groups=groups)
    refused = submit(kuntur, work("a"), work("b", accountingGroup="biology"), code=1)
    assert "biology is not a group that lists this namespace; the groups that do are physics" in refused.err
    assert kuntur("q", "-o", "json").json["items"] == []
    assert submit(kuntur, work("b", accountingGroup="physics")).err == ""


@pytest.mark.live
def test_a_missing_claim_or_secret_earns_a_warning(site, kuntur):
    claim = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    claims = path("persistentvolumeclaims", site.namespace)
    site.cluster.create(claims, {"metadata": {"name": "scratch"}, "spec": claim})
    volumes = [
        {"name": "a", "persistentVolumeClaim": {"claimName": "scrach"}},
        {"name": "b", "persistentVolumeClaim": {"claimName": "scratch"}},
        {"name": "c", "secret": {"secretName": "keys"}},
        {"name": "d", "secret": {"secretName": "spare", "optional": True}},
        {"name": "e", "configMap": {"name": "settings"}},
    ]
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
    warned = submit(kuntur, settings, work("a", template(volumes=volumes))).err
    claim, secret = sorted(warned.splitlines(), key=lambda line: "Secret" in line)
    assert claim.endswith(
        f"no PersistentVolumeClaim scrach in namespace {site.namespace}; did you mean scratch?"
    )
    assert "volumes[2].secret.secretName: there is no Secret keys" in secret


@pytest.mark.parametrize(
    ("output", "fix"),
    [
        ({"path": "o-$(SAMPEL)"}, "path: no task has the variable SAMPEL; did you mean $(SAMPLE)?"),
        ({"path": "o-$KUNTUR_INDEX.txt"}, "$KUNTUR_INDEX is not replaced; write $(KUNTUR_INDEX)"),
        ({"path": "o", "to": "${SAMPLE}/o"}, "to: no shell reads this path, so ${SAMPLE} is not replaced"),
    ],
)
def test_an_output_whose_variable_would_not_be_replaced_is_refused(output, fix):
    (problem,) = problems_in(work("fit", items=[{"SAMPLE": "a"}], outputs=[output]))
    assert fix in problem


def test_an_output_may_have_a_dollar_sign_or_a_variable_that_is_set_elsewhere():
    outputs = [{"path": "$$SAMPLE-$5-$(SAMPLE)-$(KUNTUR_ATTEMPT)-$(KUNTUR_GANG_RANK)"}]
    assert [*problems_in(work("fit", items=[{"SAMPLE": "a"}], outputs=outputs))] == []
    listed = work("fit", itemsFrom=[{"name": "rows"}], outputs=[{"path": "$(KUNTUR_INDEX2)"}])
    assert [*problems_in(listed)] == []


@pytest.mark.parametrize(
    ("kind", "fix"),
    [("job", "did you mean Job?"), ("WorkFlow", "did you mean Workflow?"), ("JobSet", "apply for a JobSet")],
)
def test_a_misspelt_kind_is_not_sent_to_kubectl(kind, fix):
    (problem,) = problems_in({**work("fit"), "kind": kind})
    assert problem.endswith(fix)


def test_a_date_without_a_time_gets_advice_that_works():
    (problem,) = problems_in(work("fit", notBefore="2027-03-02"))
    assert [*problems_in(work("fit", notBefore=problem.split()[-1]))] == []


def test_a_value_of_the_wrong_type_is_one_mistake(kuntur):
    (line,) = submit(kuntur, work("fit", count=True), code=1).err.splitlines()
    assert "spec.count" in line
