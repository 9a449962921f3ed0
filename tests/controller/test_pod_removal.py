"""How a finished pod that is not kept for its logs leaves the cluster."""

import json

import pytest

from kuntur.api.names import FINALIZER
from kuntur.kube.client import path
from tests.cluster import eventually
from tests.controller.site import FOREVER, url
from tests.faults.proxy import proxied, refuse
from tests.manifests import template

pytestmark = pytest.mark.live

KEEP_NONE = {"succeeded": 0}


def test_a_pod_goes_with_its_finalizer_so_that_no_version_without_it_is_stored(site):
    site.add_nodes(1)
    versions = []
    with site.cluster.witness(path("pods", site.namespace), versions.append):
        site.submit("brief", count=3, keepPods=KEEP_NONE)
        site.await_status("brief", phase="Succeeded", succeeded=3)
        eventually(lambda: not site.pods())
    assert {tuple(each["metadata"].get("finalizers", ())) for each in versions} == {(FINALIZER,)}


def test_a_pod_that_the_operator_may_not_delete_goes_when_someone_else_deletes_it(site):
    site.add_nodes(1)
    with proxied(site.cluster) as proxy:
        site.operator.stop()
        site.start_operator("--context", proxy.context)
        proxy.choose = lambda request: refuse(403) if request.method == "DELETE" else None
        site.submit("brief", keepPods=KEEP_NONE)
        eventually(lambda: proxy.faults["DELETE"])
        (pod,) = site.pods()
        site.cluster.delete(url(pod))
        eventually(lambda: not site.pods())
        assert site.status("brief")["succeeded"] == 1
        site.operator.stop()


def test_another_controller_can_still_take_its_finalizer_off_by_server_side_apply(site):
    site.add_nodes(1)
    site.submit("brief", template(FOREVER), keepPods=KEEP_NONE)
    (pod,) = site.await_running("brief", 1)

    def apply(**metadata):
        metadata |= {"name": pod["metadata"]["name"], "namespace": site.namespace}
        body = json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": metadata})
        site.cluster.kubectl("apply", "--server-side", "--field-manager=logs", "-f", "-", stdin=body)

    apply(finalizers=["example.org/logs"])
    site.finish(pod)
    eventually(lambda: site.pods()[0]["metadata"]["finalizers"] == ["example.org/logs"])
    apply()
    assert not site.pods()
