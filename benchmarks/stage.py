"""A control plane of its own for one live case, and the means of watching it."""

import asyncio
import atexit
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest.mock import patch

import psutil

from kuntur.controller.tracking.status import url_of
from kuntur.kube.client import path
from tests.cluster import running_cluster
from tests.controller.site import Site
from tests.manifests import template
from tests.release import install_release

PATIENCE = 900
LONG = template("1d")


@contextmanager
def stage(nodes, cpu=1, *, released=False):
    """The operator has made its Machines, and has nothing to do. If `released`, it is the last release's."""
    with tempfile.TemporaryDirectory() as folder, running_cluster(Path(folder)) as cluster:
        cluster.add_nodes("node", nodes, cpu=cpu, memory="16Gi")
        with patch.object(sys, "executable", _released_python() if released else sys.executable):
            site = Site(cluster, [])
        settle(site)
        yield site


@cache
def _released_python():
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    return str(install_release(Path(folder))[1])


def wait(done, pause=0.01):
    """Returns the seconds that it took."""
    began = time.monotonic()
    while not done():
        assert time.monotonic() < began + PATIENCE
        time.sleep(pause)
    return time.monotonic() - began


def process_of(site, name=None):
    """The operator's, or that of the sandbox's program with this name."""
    record = site.cluster.plane.folder.pids / f"{name or site.operator.name}.pid"
    return psutil.Process(int(record.read_text().split()[0]))


def cpu_seconds(site, name=None):
    return sum(process_of(site, name).cpu_times()[:2])


def busy(site, seconds):
    """The part of a core that the operator uses over this time."""
    before = cpu_seconds(site)
    time.sleep(seconds)
    return (cpu_seconds(site) - before) / seconds


def settle(site):
    wait(lambda: busy(site, 2.5) < 0.02)


def peak_megabytes(site):
    return peak_megabytes_of(process_of(site).pid)


def peak_megabytes_of(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1000


@contextmanager
def timed_pods(site, namespace=None):
    """For each of the states below: by name, when each pod was first seen so."""
    times = {state: {} for state in ("made", "ungated", "bound", "running", "ended")}

    def note(pod):
        spec, phase, now = pod["spec"], pod["status"]["phase"], time.monotonic()
        has_ended = phase in ("Succeeded", "Failed")
        states = True, "schedulingGates" not in spec, "nodeName" in spec, phase == "Running", has_ended
        for seen, holds in zip(times.values(), states, strict=True):
            if holds:
                seen.setdefault(pod["metadata"]["name"], now)

    with site.cluster.witness(path("pods", namespace or site.namespace), note):
        yield times


def native_job(namespace, pod=LONG, count=2000):
    spec = {"completionMode": "Indexed", "completions": count, "parallelism": count}
    spec["template"] = {**pod, "spec": {**pod["spec"], "restartPolicy": "Never"}}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "n", "namespace": namespace},
        "spec": spec,
    }


def create_all(site, manifests, plural="jobs"):

    async def create():
        waiting = iter(manifests)
        async with site.cluster.plane.client() as client:

            async def work():
                for each in waiting:
                    namespace = each["metadata"]["namespace"]
                    url = path(plural, namespace) if plural == "pods" else url_of(plural, namespace)
                    await client.create(url, each)

            await asyncio.gather(*(work() for _ in range(16)))

    site.cluster.run(create())


def command_seconds(*arguments, kubeconfig=os.devnull):
    """The median of five."""
    times = []
    for _ in range(5):
        began = time.monotonic()
        command = [Path(sys.executable).with_name("kuntur"), *arguments]
        subprocess.run(
            command, env={**os.environ, "KUBECONFIG": str(kubeconfig)}, check=True, capture_output=True
        )
        times.append(time.monotonic() - began)
    return sorted(times)[2]
