"""Other controllers' pods on a real control plane."""

import pytest

from kuntur.api import names
from kuntur.api.pods.needs import affinity_terms
from kuntur.api.pods.neighbours import REQUIRED
from kuntur.controller.tracking.status import url_of
from kuntur.kube.client import path
from kuntur.sandbox.control_plane import OPERATOR_NAMESPACE
from tests.cli.terminal import Terminal
from tests.cluster import eventually
from tests.controller.external import (
    await_count,
    await_event,
    await_phase,
    gated,
    is_released,
    label,
    make_job,
    make_pod,
    pods_in,
)
from tests.controller.site import FOREVER, url
from tests.manifests import among, machine, resource_quota, template

pytestmark = pytest.mark.live

GPU = "nvidia.com/gpu"
CLINGY = {"podAffinity": {REQUIRED: [among(app="friend")]}}
"""Kuntur does not model this rule, so only kube-scheduler enforces it."""


def test_native_jobs_and_kuntur_jobs_each_get_half_of_a_full_pool(site):
    site.add_nodes(6)
    site.namespaces.append(native := site.cluster.managed_namespace("native"))
    make_job(site, "train", template(FOREVER, restartPolicy="Never"), native, parallelism=12, completions=100)
    first = await_count(site, 6, native)
    site.submit("sweep", template(FOREVER), count=100)
    site.await_status("sweep", running=0, reason="WaitingForRoom")

    for pod in first:
        site.finish(pod)
    site.await_running("sweep", 3)
    await_count(site, 3, native)

    site.restart_operator()
    for pod in (*pods_in(site, native, "Running"), *site.pods("sweep", phase="Running")):
        site.finish(pod)
    site.await_status("sweep", succeeded=3, running=3)
    await_count(site, 3, native)


def test_one_patch_pins_a_pod_within_its_own_affinity_and_lifts_only_our_gate(site):
    site.add_nodes(1, "a", labels={"zone": "a"})
    (host,) = site.add_nodes(1, "b", labels={"zone": "b"})
    site.cluster.apply(machine(host, dedicated="legacy"))
    site.cluster.apply(resource_quota({"pods": "1", "cpu": "1"}, namespace=site.namespace))
    quota = path("resourcequotas", site.namespace, "limit")
    eventually(lambda: site.cluster.get(quota)["status"].get("used"))
    term = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a", "b"]}]}
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}
    written = template(FOREVER, affinity=affinity, schedulingGates=[{"name": "example.com/wait"}])
    pod = make_pod(site, "old", gated(written, dedicatedHost="legacy"))
    assert "example.com/wait" in await_event(site, "old", "OtherGates")["message"]
    assert not is_released(site, "old")

    site.cluster.patch(url(pod), {"spec": {"schedulingGates": [{"name": names.MATCH_GATE}]}})
    spec = await_phase(site, "old")["spec"]

    pin = {"key": "metadata.name", "operator": "In", "values": [host]}
    assert spec["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"] == [{**term, "matchFields": [pin]}]
    assert spec["nodeName"] == host


def test_a_pod_with_a_rule_that_kuntur_does_not_model_is_offered_several_machines(site):
    *_, last = site.add_nodes(3, cpu=2)
    friend = template(FOREVER, cpu=0, nodeName=last)
    friend["metadata"]["labels"] = {"app": "friend"}
    make_pod(site, "friend", friend)
    await_phase(site, "friend")

    make_pod(site, "clingy", gated(template(FOREVER, affinity=CLINGY)))

    assert await_phase(site, "clingy")["spec"]["nodeName"] == last
    site.await_machine(last, state="Claimed")


def test_a_pod_waits_behind_the_gate_for_its_claim(site):
    site.add_nodes(1)
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    make_pod(site, "reader", gated(template(FOREVER, volumes=volumes)))
    assert await_event(site, "reader", "MissingDependency")["message"].endswith('"data" not found')
    assert not is_released(site, "reader")


def test_ungated_pods_count_against_a_namespace_only_while_it_is_managed(site):
    (node,) = site.add_nodes(1, cpu=8)
    site.set_policy(submitters=[{"name": site.namespace, "ceiling": 3}])
    plain = template(FOREVER, nodeName=node)
    make_pod(site, "pinned", plain)
    static = template(FOREVER, nodeName=node)
    static["metadata"]["annotations"]["kubernetes.io/config.mirror"] = "0"
    make_pod(site, "static", static)
    jumper = make_pod(site, "jumper", gated(requirements="false"))
    await_event(site, "jumper", "NoMatchingMachine")
    site.cluster.patch(url(jumper), {"spec": {"schedulingGates": None}})
    await_phase(site, "jumper")
    assert not allocated(site)

    label(site, "true")
    eventually(lambda: allocated(site) == 2)
    site.set_policy(submitters=[{"name": site.namespace, "ceiling": 4}])
    site.submit("sweep", template(FOREVER), count=4)
    site.await_status("sweep", running=2, reason="Ceiling")

    site.finish(jumper)
    site.await_status("sweep", running=3, reason="Ceiling")
    label(site, None)
    site.await_status("sweep", running=4)


def test_gpus_that_go_round_the_gate_use_up_the_namespaces_limit(site):
    (node,) = site.add_nodes(1, cpu=8, resources={GPU: 8})
    site.set_policy(submitters=[{"name": site.namespace, "limits": {GPU: 3, "cpu": 3}}])
    label(site, "true")
    # The garbage collector leaves a pod alone while it cannot look up its owner's version.
    for name, kind, gpus in (("web", "ReplicaSet", 1), ("miner", "DaemonSet", 1), ("logs", "DaemonSet", 0)):
        pod = with_gpus(template(FOREVER, nodeName=node), gpus)
        owner = {"apiVersion": "apps/v0", "kind": kind, "name": name, "uid": name, "controller": True}
        pod["metadata"]["ownerReferences"] = [owner]
        make_pod(site, name, pod)
    eventually(lambda: site.await_machine(node)["free"]["cpu"] == "5" and allocated(site))

    site.submit("sweep", with_gpus(template(FOREVER), 1), count=3)
    site.await_status("sweep", running=1, idle=2, reason="SubmitterLimit")


def with_gpus(pod, count):
    pod["spec"]["containers"][0]["resources"]["limits"] = {GPU: count}
    return pod


def test_a_pod_that_cannot_be_bound_is_withdrawn_and_its_successor_goes_elsewhere(site):
    lonely, friendly = site.add_nodes(2, cpu=2, labels={"zone": "a"})
    friend = template(FOREVER, cpu=0, nodeName=friendly)
    friend["metadata"]["labels"] = {"app": "friend"}
    make_pod(site, "friend", friend)
    term = {"matchExpressions": [{"key": "zone", "operator": "Exists"}]}
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}, **CLINGY}
    pod = gated(template(0, affinity=affinity), rank=f'TARGET.Name == "{lonely}"')

    with site.cluster.witness(path("pods", site.namespace)) as seen:
        make_job(site, "clingy", pod, backoffLimit=0)
        eventually(lambda: pods_in(site, phase="Succeeded"))

    machines = (each["metadata"]["annotations"].get(names.MACHINE_ANNOTATION) for each in seen.values())
    assert [*filter(None, machines)] == [lonely, friendly]


def test_a_bare_pod_that_cannot_be_bound_fails_with_the_cause_and_frees_its_room(site):
    site.add_nodes(1)
    make_pod(site, "bare", gated(template(FOREVER, affinity=CLINGY)))
    eventually(lambda: "affinity" in str(pods_in(site)[0]["status"].get("conditions")))
    make_pod(site, "next", gated(template(FOREVER, schedulerName="absent")))
    await_event(site, "next", "WaitingForRoom")

    site.set_policy(startTimeout="1s")
    site.cluster.patch(path("pods", site.namespace, "bare"), {"metadata": {"labels": {"look": "now"}}})

    assert "affinity" in await_phase(site, "bare", "Failed")["status"]["message"]
    eventually(lambda: is_released(site, "next"))


def test_only_lost_after_gives_up_the_pod_of_a_silent_node_and_its_licence(site):
    site.add_nodes(2)
    site.set_policy(lostAfter="1s", concurrencyLimits={"matlab": 1})
    make_job(site, "work", gated(concurrencyLimits="{matlab: 1}"), backoffLimit=0)
    (first,) = await_count(site, 1)
    assert [each.get("tolerationSeconds") for each in first["spec"]["tolerations"]] == [None, None]

    site.cluster.kubectl("annotate", "node", first["spec"]["nodeName"], "sim.kuntur.dev/unreachable=true")

    assert site.await_stop(first)[1]["reason"] == "NodeLost"
    assert len({each["spec"]["nodeName"] for each in await_count(site, 2)}) == 2


def test_a_pods_own_patience_with_a_silent_node_is_kept(site):
    site.add_nodes(1)
    own = {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"}
    make_pod(site, "hasty", gated(template(FOREVER, tolerations=[{**own, "tolerationSeconds": 20}])))
    tolerations = await_phase(site, "hasty")["spec"]["tolerations"]
    assert [each.get("tolerationSeconds") for each in tolerations] == [20, None]


def test_a_cleanup_keeps_each_pod_off_the_nodes_that_deny_its_data(site):
    (legacy,), (public,) = site.add_nodes(1, "legacy"), site.add_nodes(1, "public", labels={"cloud": "yes"})
    cloud = {"name": "cloud", "nodeSelector": {"matchLabels": {"cloud": "yes"}}}
    site.set_policy(
        dataClasses=[{"name": "customer"}, {"name": "genome"}],
        machineClasses=[{**cloud, "spec": {"deniedDataClasses": ["genome"]}}],
    )
    site.cluster.apply(machine(legacy, deniedDataClasses=["customer"]))
    eventually(
        lambda: "genome" in str(site.cluster.get(path("configmaps", OPERATOR_NAMESPACE, "kuntur-policy")))
    )
    site.operator.stop()
    site.cluster.delete(url_of("policies", name="default"))
    barred = {"customer": [legacy], "genome": [public], "misspelt": [legacy, public], "": []}
    pods = {each: make_pod(site, f"of-{each}-data", gated(dataClasses=each)) for each in barred}

    Terminal(site.cluster.kubeconfig)("cleanup", "--finalizers-only", "-n", OPERATOR_NAMESPACE)

    for data, pod in pods.items():
        spec = site.cluster.get(url(pod))["spec"]
        avoided = [each["values"][0] for term in affinity_terms(spec) for each in term["matchFields"]]
        assert (avoided, spec.get("schedulingGates")) == (barred[data], None)


def allocated(site):
    return site.metric("kuntur_submitter_allocated", submitter=site.namespace)


def test_a_pod_that_requests_no_cpu_takes_one_also_after_a_restart(site):
    site.add_nodes(1, cpu=1)
    make_pod(site, "first", gated(template(FOREVER, cpu=0)))
    await_phase(site, "first")
    site.operator.kill()
    make_pod(site, "second", gated(template(FOREVER, cpu=0)))
    site.start_operator()

    await_event(site, "second", "WaitingForRoom")


def test_a_pod_that_requests_more_than_64_bits_can_count_is_told_that_no_machine_matches(site):
    site.add_nodes(1)
    pod = gated()
    pod["spec"]["containers"][0]["resources"]["requests"]["memory"] = "1e102"
    make_pod(site, "vast", pod)

    await_event(site, "vast", "NoMatchingMachine")
