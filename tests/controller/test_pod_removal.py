"""How a finished pod that is not kept for its logs leaves the cluster."""

import pytest

from kuntur.api.names import FINALIZER
from kuntur.kube.client import path
from tests.cluster import eventually
from tests.controller.site import url
from tests.faults.proxy import proxied, refuse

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
