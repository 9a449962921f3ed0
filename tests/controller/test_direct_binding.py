"""The Machine term `bindDirectly`."""

from dataclasses import replace

import pytest

from kuntur.api.fields.selectors import Taint
from kuntur.api.pods.binding import is_bound_directly
from kuntur.controller.pods.direct_binding import may_bind
from kuntur.controller.tracking.records import JobRecord
from kuntur.controller.tracking.status import url_of
from kuntur.kube.client import path
from kuntur.sandbox.nodes import EMULATED
from kuntur.scheduling.cycle.negotiation import negotiate
from kuntur.translation.storage import StorageCatalogue
from kuntur.translation.storage_objects import KINDS
from tests.cluster import eventually
from tests.controller.kubelet import Kubelet
from tests.controller.site import FOREVER, url
from tests.controller.webhook import mutating
from tests.manifests import job, machine, nodes, scenario, template
from tests.scheduling.filters.test_unmodelled import submitted
from tests.storage import claim, mounting, storage_class, volume

GATE = [{"name": "example.org/wait"}]


def booked(*manifests):
    """The arguments of `may_bind` for a task that has just been given a machine that has the term."""
    terms = machine("farm-0", bindDirectly=True)
    pool, now = submitted(scenario(nodes(count=1)), terms, *manifests)
    (attempt,) = negotiate(pool, now).starts
    record = JobRecord(attempt.job, None, 1, "1", 0, has_plain_pods=True)
    return record, attempt, StorageCatalogue(pool)


@pytest.mark.parametrize(
    "change",
    [
        {"cordoned": True},
        {"taints": (Taint("repair", "", "NoSchedule"),)},
        {"unready_since": 0},
        {"removal": "Imminent"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_node_that_closes_after_it_was_chosen_is_left_to_kube_scheduler(change):
    record, attempt, storage = booked(job("task"))
    assert may_bind(record, attempt, storage)
    attempt.machine.node = replace(attempt.machine.node, **change)
    assert not may_bind(record, attempt, storage)


NFS = volume(nfs={"server": "files", "path": "/"})
NO_ATTACHING = {
    "kind": "CSIDriver",
    "metadata": {"name": "disks.example.com"},
    "spec": {"attachRequired": False},
}
CLAIMS = {
    "nfs": (True, claim(volume="disk"), NFS),
    "not attached": (True, claim(volume="disk"), volume(), NO_ATTACHING),
    "attached": (False, claim(volume="disk"), volume(mode="ReadWriteMany")),
    "one pod": (False, claim(volume="disk", mode="ReadWriteOncePod"), NFS),
    "unbound": (False, claim(storageClassName="fast"), storage_class()),
}


@pytest.mark.parametrize("case", CLAIMS)
def test_a_claim_must_be_bound_to_a_volume_that_is_not_attached(case):
    expected, *objects = CLAIMS[case]
    record, attempt, storage = booked(
        claim(volume="disk"), NFS, job("task", template(volumes=mounting("data")))
    )
    for body in objects:
        kind, metadata = KINDS[body["kind"]], body["metadata"]
        storage.put((kind.facts, metadata.get("namespace", ""), metadata["name"]), kind.read(body))
    assert may_bind(record, attempt, storage) == expected


@pytest.fixture
def direct(site):
    site.set_policy(machineClasses=[{"name": "all", "spec": {"bindDirectly": True}}])
    return site


@pytest.mark.live
def test_plain_pods_name_their_node_and_outlast_a_restart(direct):
    fast, usual = direct.add_nodes(2, cpu=4)
    direct.cluster.patch(url_of("machines", name=usual), {"spec": {"bindDirectly": False}})
    direct.await_machine(usual, observedGeneration=2)
    direct.submit("gang", template(FOREVER), count=2, gang={"size": 2}, requirements=f'Machine == "{fast}"')
    assert not any(map(is_bound_directly, direct.await_running("gang", 2)))

    direct.submit("sweep", template(FOREVER), count=6)
    pods = direct.await_running("sweep", 6)
    ways = {(pod["spec"]["nodeName"], is_bound_directly(pod), "affinity" in pod["spec"]) for pod in pods}
    assert ways == {(fast, True, False), (usual, False, True)}

    direct.restart_operator()
    for pod in pods:
        direct.finish(pod)
    direct.await_status("sweep", phase="Succeeded", succeeded=6, evictions=0)


@pytest.mark.live
def test_a_task_whose_room_was_taken_while_no_operator_ran_returns_to_the_same_machine(direct):
    kubelet = Kubelet(direct)
    (node,) = kubelet.nodes
    direct.submit("task", template(0))
    kubelet.pod("task")
    direct.operator.kill()
    rival = {"metadata": {"name": "rival"}, "spec": template(nodeName=node)["spec"]}
    rival = direct.cluster.create(path("pods", direct.namespace), rival)
    kubelet.report(rival, "Pending", {"startTime": rival["metadata"]["creationTimestamp"]})
    marker = {
        "metadata": {"name": "marker"},
        "spec": template(nodeName=direct.cluster.add_nodes("m", 1)[0])["spec"],
    }
    direct.cluster.create(path("pods", direct.namespace), marker)
    # The emulator sees pods in order, so it knows of the rival once it has started the marker.
    eventually(
        lambda: direct.cluster.get(path("pods", direct.namespace, "marker"))["status"].get("startTime")
    )
    direct.cluster.delete(path("nodes", name="m-0"))
    direct.cluster.patch(path("nodes", name=node), {"metadata": {"labels": {EMULATED: "true"}}})
    assert eventually(lambda: direct.pods("task", phase="Failed"))[0]["status"]["reason"] == "OutOfcpu"

    direct.start_operator()
    direct.await_status("task", reason="WaitingForRoom", running=0)
    direct.cluster.delete(url(rival), {"gracePeriodSeconds": 0})
    direct.await_status("task", phase="Succeeded", failures=None, evictions=0)
    assert "quarantines" not in direct.await_machine(node)


@pytest.mark.live
def test_what_admission_adds_goes_by_affinity_even_if_it_is_new_since_the_dry_run(direct):
    additions = {"gated": ("/spec/schedulingGates", GATE), "other": ("/spec/schedulerName", "other")}
    for name in additions:
        direct.submit(name, requirements=f'regexp("{name}-0$", Machine)')
        direct.await_status(name, reason="NoMatchingMachine")

    def unbound(name):
        return [pod for pod in direct.pods(name) if "nodeName" not in pod["spec"]]

    with mutating(direct, *additions["gated"]):  # the API server refuses a gate beside a nodeName
        direct.cluster.add_nodes("gated", 1)
        assert eventually(lambda: unbound("gated"))[0]["metadata"]["name"].endswith("-0-0")

    direct.cluster.add_nodes("other", 1, taints=[{"key": "new", "effect": "NoSchedule"}])
    node = path("nodes", name="other-0")
    direct.cluster.patch(node, {"metadata": {"labels": {EMULATED: None}}})  # so that no pod starts there
    with mutating(direct, *additions["other"]):
        direct.cluster.patch(node, {"spec": {"taints": None}})
        direct.await_stop(eventually(lambda: direct.pods("other"))[0])
        direct.cluster.patch(node, {"metadata": {"labels": {EMULATED: "true"}}})
        assert eventually(lambda: unbound("other"))[0]["metadata"]["name"].endswith("-0-1")
    assert "needs kube-scheduler" in eventually(lambda: direct.events("other", "Withdrawn"))[0]["message"]
