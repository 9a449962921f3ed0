"""Adding the gate to the pods of a managed namespace, and lifting it when Kuntur is removed."""

import asyncio
from functools import partial

import pytest

from kuntur.api.names import API_VERSION, MANAGED_LABEL, MATCH_GATE, SETTING_PREFIX
from kuntur.api.schema import gating
from kuntur.controller.cleanup import _send
from kuntur.controller.tracking.status import url_of
from kuntur.kube.client import ApiError, path
from kuntur.sandbox.credentials import HOST
from kuntur.sandbox.ports import reserve_port
from kuntur.sandbox.versions import OLDEST
from tests.chart.gating import (
    CONTROLLER,
    OTHER,
    check_the_table,
    gates,
    gates_given,
    owned_by,
    running_webhook,
)
from tests.chart.release import FARM, NAMESPACE, Release, account, plain_pod
from tests.cli.terminal import Terminal
from tests.cluster import eventually, running_cluster
from tests.controller.other_controllers import batch_jobs
from tests.controller.site import url
from tests.manifests import template

AS_OPERATOR = [f"--as={account('operator')}"]
AS_CONTROLLER = [f"--as={CONTROLLER}"]
WEBHOOK = ("MutatingWebhookConfiguration", gating.NAME)


def serving(*versions):
    return [f"--api-versions={gating.ADMISSION}/{each}/MutatingAdmissionPolicy" for each in versions]


def test_the_charts_copy_of_the_rules_is_current(helm):
    conditions = gating.conditions(account("operator"), NAMESPACE, gating.SERVICE_KINDS)
    (webhook,) = helm.render()[WEBHOOK]["webhooks"]
    assert webhook.pop("clientConfig")["service"] == {"namespace": NAMESPACE, "name": "kuntur-webhook"}
    assert webhook == gating.webhook(conditions)


@pytest.mark.parametrize(
    ("served", "values", "version"),
    [
        (["v1alpha1"], {}, None),
        (["v1beta1"], {}, "v1beta1"),
        (["v1beta1", "v1"], {}, "v1"),
        (["v1"], {"method": "webhook"}, None),
    ],
)
def test_the_webhook_is_installed_only_in_place_of_the_policy(helm, served, values, version):
    manifests = helm.render(*serving(*served), gating=values)
    policies = [each["apiVersion"] for (kind, _), each in manifests.items() if "MutatingAdmission" in kind]
    assert policies == ([f"{gating.ADMISSION}/{version}"] * 2 if version else [])
    assert (WEBHOOK in manifests) == (("Deployment", "kuntur-webhook") in manifests) == (not version)


def test_the_gating_can_be_left_out(helm):
    for options in (serving(), serving("v1")):
        names = {name for _, name in helm.render(*options, gating={"enabled": False})}
        assert not names & {gating.NAME, "kuntur-webhook"}


@pytest.fixture
def managed(release):
    cluster = release.cluster
    namespace = cluster.manage(cluster.namespace("managed"))
    yield namespace
    cluster.patch(path("namespaces", name=namespace), {"metadata": {"labels": {MANAGED_LABEL: None}}})
    cluster.delete(path("pods", namespace))


@pytest.mark.live
def test_the_policy_gates_the_table(release, managed):
    assert release.cluster.get(path("services", NAMESPACE, "kuntur-webhook")) is None
    check_the_table(release.cluster, managed, AS_OPERATOR)


@pytest.mark.live
def test_with_the_charts_rights_the_operator_runs_a_native_gang_that_the_policy_has_gated(site, managed):
    cluster, pod = site.cluster, template(0, cpu="100m", restartPolicy="Never")
    pod["metadata"]["annotations"][f"{SETTING_PREFIX}gang"] = "{}"
    site.add_nodes(labels=FARM)
    cluster.create(
        batch_jobs(managed), {"metadata": {"name": "a"}, "spec": {"parallelism": 2, "template": pod}}
    )

    eventually(lambda: cluster.get(batch_jobs(managed, "a"))["status"].get("succeeded") == 2)
    assert ["affinity" in each["spec"] for each in cluster.list(path("pods", managed))] == [True, True]
    reports = url_of("externaljobs", managed)
    eventually(lambda: [each["status"]["succeeded"] for each in cluster.list(reports)] == [2])


@pytest.fixture
def oldest(tmp_path_factory):
    """A cluster that has no MutatingAdmissionPolicy, and no release yet."""
    with running_cluster(tmp_path_factory.mktemp("oldest"), crds=False, version=OLDEST) as cluster:
        yield Release(cluster, tmp_path_factory.mktemp("helm"))


@pytest.mark.live
def test_the_webhook_gates_the_table_and_while_it_is_down_only_exempt_pods_are_made(oldest, tmp_path):
    release, cluster, port = oldest, oldest.cluster, reserve_port()
    managed = cluster.namespace("managed")
    bare, service = plain_pod("bare", managed), ["of-a-deployment"]

    def deploy(kinds=gating.SERVICE_KINDS, **webhook):
        # Nothing routes a Service's address here.
        webhook |= {"url": f"https://{HOST}:{port}", "address": HOST, "port": port}
        values = {"hostNetwork": True, "admissionPolicies": {"enabled": False}}
        release.deploy(gating={"serviceKinds": kinds}, webhook=webhook, **values)

    deploy()
    cluster.kubectl("label", "namespace", managed, f"{MANAGED_LABEL}=true")
    eventually(lambda: "failed calling webhook" in release.admin.try_create(bare))
    assert gates_given(cluster, managed, AS_CONTROLLER, service) == {"of-a-deployment": []}
    # Without the admission policies, an operator may run under another name.
    assert release.admin.try_create(plain_pod("task", managed, **owned_by("Job", API_VERSION))) == ""

    with running_webhook(cluster, tmp_path) as process:
        eventually(lambda: cluster.gates_pods_of(managed))
        check_the_table(cluster, managed, AS_OPERATOR)

        # The process keeps the certificate that it had before this upgrade.
        deploy(kinds=[], failurePolicy="Ignore")
        eventually(lambda: gates_given(cluster, managed, AS_CONTROLLER, service)["of-a-deployment"])
        process.terminate()
        assert process.wait(30) == 0
    assert not cluster.gates_pods_of(managed)

    Terminal(cluster.kubeconfig)("cleanup", "-n", NAMESPACE)
    assert cluster.list(path("mutatingwebhookconfigurations", group=f"{gating.ADMISSION}/v1")) == []


@pytest.mark.live
def test_a_cleanup_stops_the_gating_and_lifts_only_our_gate_in_every_namespace(release, managed):
    cluster = release.cluster
    pods = [
        plain_pod("plain", managed),
        plain_pod("twice", managed),
        plain_pod("own", cluster.namespace("team")),
    ]
    pods[1]["spec"] |= gates(OTHER)
    pods[2]["spec"] |= gates(MATCH_GATE, OTHER)
    cluster.apply(*pods)
    reports = url_of("externaljobs", managed)
    left = {"metadata": {"name": "left"}, "spec": {"job": "podgroup/left"}}
    cluster.create(reports, {"apiVersion": API_VERSION, "kind": "ExternalJob", **left})

    def gates_left():
        return [
            [each["name"] for each in cluster.get(url(pod))["spec"].get("schedulingGates", ())]
            for pod in pods
        ]

    assert all(MATCH_GATE in each for each in gates_left())
    release.as_usual = False
    said = Terminal(cluster.kubeconfig)("cleanup", "--finalizers-only", "-n", NAMESPACE).out

    assert not cluster.gates_pods_of(managed)
    assert gates_left() == [[], [OTHER], [OTHER]]
    assert cluster.list(reports) == []
    assert "no longer gated" in said
    assert "Gates lifted from other controllers' pods: 3" in said
    release.ensure()
    eventually(lambda: cluster.gates_pods_of(managed))


def test_a_pod_that_cannot_be_changed_does_not_keep_a_cleanup_from_the_others():
    changed = []

    async def change(number):
        if number % 2:
            raise ApiError(403, "a webhook says no")
        changed.append(number)

    with pytest.raises(ApiError, match="says no"):
        asyncio.run(_send(partial(change, number) for number in range(100)))
    assert changed == [*range(0, 100, 2)]
