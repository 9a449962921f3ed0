"""The chart's gateway: its storage, its certificate and its rights."""

import asyncio
import subprocess
import sys

import pytest

from kuntur.api.schema import chart_files
from kuntur.controller.tracking.status import url_of
from kuntur.kube.client import ApiError, path
from kuntur.kube.gateway import ADDRESS, AUTHORITY_VARIABLE, Link
from kuntur.sandbox.credentials import HOST
from kuntur.sandbox.ports import reserve_port
from tests.chart.gateway import CERTIFICATE, DEPLOYMENT, editor, gateway_process
from tests.chart.release import CHART, NAMESPACE, account, plain_pod
from tests.chart.scraping import fetch
from tests.cluster import eventually
from tests.gateway.process import Gateway
from tests.manifests import job
from tests.monitoring.shipped import ALERTS, metrics_in

CLAIM = path("persistentvolumeclaims", NAMESPACE, "kuntur-spool")
SCRATCH = {"volume": {"emptyDir": {}}}


def pod_of(manifests, name):
    return manifests["Deployment", name]["spec"]["template"]["spec"]


def test_the_charts_generated_policies_are_current():
    for name, text in chart_files.files().items():
        assert (CHART / "files" / name).read_text() == text, "run `make crds`"


def test_by_default_the_spool_is_on_a_kept_claim_that_the_gateway_can_write(helm):
    manifests = helm.render()
    claim, pod = manifests["PersistentVolumeClaim", "kuntur-spool"], pod_of(manifests, "kuntur-gateway")
    assert claim["metadata"]["annotations"] == {"helm.sh/resource-policy": "keep"}
    assert {"name": "spool", "persistentVolumeClaim": {"claimName": "kuntur-spool"}} in pod["volumes"]
    assert pod["securityContext"]["fsGroup"] == 65532


def test_a_bucket_takes_the_place_of_the_claim(helm):
    manifests = helm.render(gateway={"spool": {"s3": {"url": "s3://files/pool", "existingSecret": "keys"}}})
    (container,) = pod_of(manifests, "kuntur-gateway")["containers"]
    assert "--spool=s3://files/pool" in container["args"]
    assert container["envFrom"] == [{"secretRef": {"name": "keys"}}]
    assert "PersistentVolumeClaim" not in {kind for kind, _ in manifests}


def test_the_operator_is_told_of_the_gateway_and_gets_none_of_its_keys(helm):
    pod = pod_of(helm.render(image={"tag": "7"}), "kuntur")
    assert {f"--gateway-url=https://kuntur-gateway.{NAMESPACE}.svc", "--transfer-image=kuntur:7"} <= set(
        pod["containers"][0]["args"]
    )
    (volume,) = (each for each in pod["volumes"] if each["name"] == "gateway")
    assert [each["key"] for each in volume["secret"]["items"]] == ["ca.crt"]
    assert "gateway" not in str(pod_of(helm.render(gateway={"enabled": False}), "kuntur"))


def test_the_operator_can_sign_in_to_the_gateway_whoever_its_callers_are(helm):
    manifests = helm.render(gateway={"callers": [{"kind": "Group", "name": "staff"}]})
    rule = {"apiGroups": ["kuntur.dev"], "resources": ["tickets"], "verbs": ["create"]}
    assert rule in manifests["ClusterRole", "kuntur-operator"]["rules"]


@pytest.fixture
def charted(release):
    yield release
    release.ensure()
    for kept in (CLAIM, CERTIFICATE):
        release.cluster.delete(kept)
    if release.cluster.get(CLAIM):  # the sandbox has no controller that lifts a claim's protection
        release.cluster.patch(CLAIM, {"metadata": {"finalizers": None}})


@pytest.mark.live
def test_the_gateway_is_left_out_until_there_is_storage_and_then_stays(charted):
    cluster = charted.cluster
    assert "The gateway was NOT installed" in charted.deploy("--wait").stdout
    assert cluster.get(DEPLOYMENT) is None

    classes = path("storageclasses", group="storage.k8s.io/v1")
    metadata = {"name": "usual", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    cluster.create(classes, {"metadata": metadata, "provisioner": "example.org/none"})
    try:
        assert "NOT installed" not in charted.deploy().stdout
    finally:
        cluster.delete(f"{classes}/usual")
    first = cluster.get(CERTIFICATE)["data"]

    charted.deploy(gateway={"url": "https://kuntur.example.org"})
    renamed = cluster.get(CERTIFICATE)["data"]
    assert cluster.get(DEPLOYMENT)
    assert (renamed["ca.crt"] == first["ca.crt"], renamed["tls.crt"] == first["tls.crt"]) == (True, False)


@pytest.mark.live
def test_an_editor_and_a_task_use_the_gateway_with_the_charts_rights(charted, team, tmp_path, monkeypatch):
    cluster, port = charted.cluster, reserve_port()
    url = f"https://{HOST}:{port}"
    values = {"spool": SCRATCH | {"quotas": {team: "1.5Ti"}}, "address": HOST, "port": port, "url": url}
    charted.deploy(gateway=values, hostNetwork=True, replicas=0, admissionPolicies={"enabled": False})
    ann = editor(charted, team, tmp_path)
    cluster.create(url_of("jobs", team), job("waits", namespace=team))
    token = Gateway(cluster, tmp_path, ()).token_file(
        cluster.create(path("pods", team), plain_pod("p", team))
    )

    async def as_task():
        async with Link.for_task(url, token) as link:
            return await link.call("GET", "/v1/whoami")

    with gateway_process(charted, tmp_path) as authority:
        for command in (["status"], ["why", "waits"]):
            words = [sys.executable, "-m", "kuntur", *command, f"--kubeconfig={ann}", "-n", team]
            done = subprocess.run(words, capture_output=True, text=True, timeout=60)
            assert done.returncode == 0, done.stderr

        with pytest.raises(ApiError, match="CERTIFICATE_VERIFY_FAILED"):
            asyncio.run(as_task())
        monkeypatch.setenv(AUTHORITY_VARIABLE, authority.read_text())
        assert asyncio.run(as_task())["task"]["pod"] == "p"

        name = f"kuntur-gateway.{NAMESPACE}.svc"
        assert fetch(port, authority, "/metrics", name=name)[0] == 401
        admin = cluster.plane.client().connection.credentials
        bearer = cluster.run(admin.current()).authorization.removeprefix("Bearer ")
        counted = 'kuntur_gateway_requests_total{route="/v1/namespaces/{namespace}/pool",status="200"}'
        text = fetch(port, authority, "/metrics", bearer, name=name)[1]
        assert counted in text
        assert metrics_in(ALERTS["KunturGatewayDown"]["expr"]) <= metrics_in(text)

    gateway = charted.acting_as(account("gateway"))
    assert not any(map(gateway.can, ["get secrets -A", "create pods -A", "patch kjob -A"]))
    assert not any(map(charted.acting_as("anyone").can, ["list tickets", "update gatewayaddresses"]))

    assert cluster.get(ADDRESS)
    charted.ensure()
    # The garbage collector learns of new CRDs every 30 seconds.
    eventually(lambda: cluster.get(ADDRESS) is None, timeout=60)
