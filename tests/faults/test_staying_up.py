"""No stored object stops the operator, and an operator that does fail gets out of the way."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from kuntur.controller.jobs.status import _BATCH
from kuntur.controller.tracking.status import url_of
from kuntur.sandbox.control_plane import OPERATOR_NAMESPACE
from tests import manifests
from tests.cli.terminal import Terminal, read_until
from tests.cluster import eventually
from tests.faults.proxy import is_watch, proxied, refuse, stall
from tests.faults.test_failover import LEASE

pytestmark = pytest.mark.live

DEEP = {"a": "DEEP"}


def deepened(manifest, levels):
    """As text, since no JSON library for Python could write it."""
    return json.dumps(manifest).replace('"DEEP"', '{"a":' * levels + "1" + "}" * levels)


def store(site, plural, manifest, levels):
    url = url_of(plural, manifest["metadata"].get("namespace"))
    site.cluster.kubectl("create", "--raw", url, "-f", "-", stdin=deepened(manifest, levels))


def test_objects_of_any_depth_stop_nothing_even_after_a_restart(site):
    """The API server reads 10,000 levels, of which it needs some for the object's managedFields."""
    (node,) = site.add_nodes()
    here = {"namespace": site.namespace}
    jobs = {
        "deep-260": (260, {"attributes": DEEP}),
        "deep-1100": (1100, {"pod": manifests.template(affinity=DEEP)}),
        "deep-9980": (9980, {"attributes": DEEP}),
    }
    for name, (levels, spec) in jobs.items():
        store(site, "jobs", manifests.job(name, **spec, **here), levels)
    step = manifests.step("only", job={"attributes": DEEP})
    store(site, "workflows", manifests.workflow("deep", step, **here), 1100)
    store(site, "machines", manifests.machine("deep", attributes=DEEP), 1100)
    site.cluster.delete(url_of("policies"))
    store(site, "policies", manifests.policy(machineClasses=[{"name": "a", "attributes": DEEP}]), 1100)
    site.submit("deep-status", suspend=True)
    change = deepened({"status": {"ad": {"junk": DEEP}}}, 1100)
    for target in (f"machines.kuntur.dev/{node}", "jobs.kuntur.dev/deep-status"):
        site.cluster.kubectl(
            "patch", target, "-n", site.namespace, "--subresource=status", "--type=merge", "-p", change
        )

    for name in ("before", "after"):
        site.submit(name)
        site.await_status(name, phase="Succeeded")
        for deep in jobs:
            assert "nested" in site.await_status(deep, phase="Held")["message"]
        assert "nested" in eventually(lambda: site.status("deep", plural="workflows"))["message"]
        if name == "before":
            site.restart_operator()
    eventually(lambda: "junk" not in site.await_machine(node)["ad"])
    site.await_status("deep-status", reason="UnreadableStatus")
    stored = site.cluster.kubectl("get", "--raw", url_of("jobs", site.namespace, "deep-status")).stdout
    assert '{"a":' * 1100 in stored

    kuntur = Terminal(site.cluster.kubeconfig)
    for output in ((), ("-o", "json"), ("-o", "yaml")):
        listing = kuntur("q", "-n", site.namespace, *output).out
        assert all(name in listing for name in jobs)
    assert "nested" in kuntur("why", "deep-9980", "-n", site.namespace, code=None).out
    assert node in kuntur("status").out
    site.cluster.delete(url_of("policies"))


def assert_lease_is_free(site):
    assert "holderIdentity" not in site.cluster.get(LEASE)["spec"]


def test_when_a_watcher_of_kopf_dies_the_operator_releases_the_lease_and_exits(site):
    site.operator.stop()
    with proxied(site.cluster) as proxy:
        operator = site.cluster.start_operator("--context", proxy.context, "--stuck-after", "6")
        try:
            proxy.choose = lambda request: is_watch(request, "workflows") and refuse(400)
            eventually(lambda: not operator.running())
        finally:
            status = operator.stop()
    assert status == 1
    assert "one of kopf's watchers has failed" in operator.log.read_text()
    assert "has not stopped within" not in operator.log.read_text()
    assert_lease_is_free(site)


def test_a_dead_watch_of_jobs_is_named_and_a_deletion_that_it_missed_is_found(site):
    site.operator.stop()
    with proxied(site.cluster) as proxy:
        site.start_operator("--context", proxy.context, "--stuck-after", "6")
        site.submit("paused", count=7, suspend=True)
        eventually(lambda: site.metric("kuntur_tasks", state="held") == 7)

        proxy.choose = lambda request: request.path == url_of("jobs") and refuse(500)
        eventually(lambda: "jobs has been stuck" in site.http("/healthz")[1])
        site.cluster.delete(url_of("jobs", site.namespace, "paused"))
        expired = iter([refuse(410)])
        proxy.choose = lambda request: is_watch(request, url_of("jobs")) and next(expired, None)

        eventually(lambda: site.metric("kuntur_tasks", state="held") == 0)
        eventually(lambda: site.http("/healthz")[0] == 200)
        site.operator.stop()


def test_after_a_restart_one_namespaces_backlog_of_statuses_delays_no_other(site):
    crowded, other = sorted((site.namespace, site.add_namespace()))
    site.operator.stop()
    for number in range(_BATCH + 1):
        site.submit(f"job-{number}", suspend=True, namespace=crowded)
    site.submit("last", suspend=True, namespace=other)
    with proxied(site.cluster) as proxy:
        proxy.choose = lambda request: request.path.startswith(url_of("jobs", crowded)) and stall
        try:
            site.start_operator("--context", proxy.context)
            site.await_status("last", other, reason="Suspended")
        finally:
            site.operator.kill()
    site.start_operator()
    eventually(lambda: all("status" in each for each in site.cluster.list(url_of("jobs", crowded))))


@contextmanager
def operator_with_bug(site, bug):
    site.operator.stop()
    script = f"""
import sys, time
from kuntur.cli.main import main
from kuntur.controller import loop, shutdown
from kuntur.kube import lease, watch
{bug}
main()
"""
    command = [sys.executable, "-c", script, "operator", "--metrics-port", "0", "-n", OPERATOR_NAMESPACE]
    environment = {**os.environ, "KUBECONFIG": str(site.cluster.kubeconfig)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("part", ["loop.negotiate", "watch.Watch._follow", "lease.Lease._renew"])
def test_when_a_part_of_its_own_dies_the_operator_releases_the_lease_and_exits(site, part):
    with operator_with_bug(site, f"{part} = lambda *_: 1 / 0") as operator:
        log = operator.communicate(timeout=60)[1].decode()
    assert operator.returncode == 1
    assert "ZeroDivisionError" in log
    assert "has not stopped within" not in log
    assert_lease_is_free(site)


def test_sigterm_ends_an_operator_whose_cycle_never_returns(site):
    bug = """
def negotiate(*_):
    print("stuck", file=sys.stderr, flush=True)
    time.sleep(3600)
loop.negotiate, shutdown._ORDERLY_SECONDS = negotiate, 1
"""
    with operator_with_bug(site, bug) as operator:
        read_until(operator.stderr, "stuck")
        operator.terminate()
        assert operator.wait(30) == 1
    assert_lease_is_free(site)
