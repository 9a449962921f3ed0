"""The operator on a real control plane with emulated nodes: python -m benchmarks.live [CASE...]."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.running import main, report
from benchmarks.stage import (
    LONG,
    busy,
    command_seconds,
    cpu_seconds,
    create_all,
    native_job,
    peak_megabytes,
    settle,
    stage,
    timed_pods,
    wait,
)
from kuntur.controller.tracking.status import url_of
from kuntur.kube.client import path
from tests.controller.external import gated
from tests.manifests import among, apart, host_port, job, template, workflow


def one_per_node():
    """Twenty tasks of 5 s on five nodes, of which each may run one task at a time."""
    shy = template(5, affinity=apart(among(app="shy")))
    shy["metadata"]["labels"] = {"app": "shy"}
    with stage(5, cpu=8) as site:
        for rule, pod in {"a host port": template(5, container=host_port()), "anti-affinity": shy}.items():
            seconds = {}
            for way in ("a native Job", "Kuntur"):
                space = site.add_namespace()
                with timed_pods(site, space) as pods:
                    own = job("k", pod, namespace=space, count=20)
                    site.cluster.apply(own if way == "Kuntur" else native_job(space, pod, 20))
                    seconds[way] = wait(lambda: len(pods["ended"]) == 20)
                report(f"20 tasks with {rule}, run by {way} in {len(pods['made'])} pods", seconds[way], "s")
            report("  Kuntur over native", seconds["Kuntur"] / seconds["a native Job"], "x", 1.5)


def campus():
    with stage(1200, cpu=2) as site, timed_pods(site) as pods:
        site.submit("sweep", LONG, count=151_000, maxRunning=2000)
        wait(lambda: len(pods["running"]) == 2000)
        settle(site)
        report(
            "151,000 tasks, 2,000 running, 1,200 nodes: CPU at rest, over 100 s",
            100 * busy(site, 100),
            "%",
            3,
        )
        report("  kuntur q", command_seconds("q", "-A", kubeconfig=site.cluster.kubeconfig), "s", 1)
        delays = []
        for pod in site.pods("sweep")[:200]:
            made, began = len(pods["made"]), time.monotonic()
            site.finish(pod)
            wait(lambda made=made: len(pods["made"]) > made, 0.002)
            delays.append(1000 * (max(pods["made"].values()) - began))
            time.sleep(0.1)
        report(
            "  from a task's end to its successor's pod: median of 200", statistics.median(delays), "ms", 100
        )
        report("  peak memory", peak_megabytes(site), "MB", 250)


def full_campus():
    with stage(5500) as site, timed_pods(site) as pods:
        site.submit("sweep", LONG, count=151_000)
        wait(lambda: len(pods["running"]) == 5500, 0.5)
        settle(site)
        report("5,500 nodes, all busy: CPU at rest, over 100 s", 100 * busy(site, 100), "%")
        peak, (pod, *_) = peak_megabytes(site), site.pods("sweep")
        site.operator.kill()
        began = time.monotonic()
        site.finish(pod)
        site.start_operator(elected=True, wait=False)
        wait(lambda: len(pods["made"]) > 5500)
        report(
            "  scheduling again after kill -9, with the wait for the Lease", time.monotonic() - began, "s", 30
        )
        settle(site)
        report("  peak memory", max(peak, peak_megabytes(site)), "MB", 400)


def gated_job():
    def submit(site):
        site.cluster.apply(native_job(site.namespace, gated(LONG), 5100))

    _refill("of one native Job", submit)


def gated_pods():
    def submit(site):
        pod = gated(LONG)
        names = ({"name": f"bare-{n}", "namespace": site.namespace} for n in range(5100))
        create_all(site, ({**pod, "metadata": pod["metadata"] | name} for name in names), "pods")

    _refill("that have no owner", submit)


def _refill(which, submit):
    with stage(100) as site, timed_pods(site) as pods:
        submit(site)
        wait(lambda: len(pods["made"]) == 5100 and len(pods["running"]) == 100)
        report(f"5,000 gated pods {which} wait: CPU over the next 20 s", 100 * busy(site, 20), "%")
        delays = {"ungated": [], "bound": []}
        for name in list(pods["running"]):
            pod = site.cluster.get(path("pods", site.namespace, name))
            bound, began = len(pods["bound"]), time.monotonic()
            site.finish(pod)
            wait(lambda bound=bound: len(pods["bound"]) > bound, 0.002)
            for state, each in delays.items():
                each.append(1000 * (max(pods[state].values()) - began))
            time.sleep(0.1)
        for state, each in delays.items():
            report(
                f"  from a pod's end until the next is {state}: median", statistics.median(each), "ms", 200
            )
            report("    the slowest of 100", max(each), "ms")
        peak, began = peak_megabytes(site), time.monotonic()
        site.restart_operator()
        report("  reading them after a restart", time.monotonic() - began, "s")
        report("  peak memory", max(peak, peak_megabytes(site)), "MB", 300)


def _start_delays(site, until):
    """Of one-task jobs, each of a new submitter, until `until()` and at least five times."""
    delays = []
    while len(delays) < 5 or not until():
        space = site.add_namespace()
        with timed_pods(site, space) as pods:
            site.submit("newcomer", template(0), namespace=space)
            delays.append(wait(lambda: pods["made"]))
        time.sleep(1)
    return delays


def _job_versions(site):
    return {
        each["metadata"]["uid"]: each["metadata"]["resourceVersion"]
        for each in site.cluster.list(url_of("jobs", site.namespace))
    }


def many_jobs():
    """Each node has one CPU that the 20,000 cannot use."""
    with stage(50, cpu=3) as site:
        jobs = (job(f"job-{n}", template("1d", cpu=2), namespace=site.namespace) for n in range(20_000))
        began, creating = time.monotonic(), ThreadPoolExecutor().submit(create_all, site, jobs)
        delays = _start_delays(
            site, lambda: creating.done() and not creating.result() and site.status("job-19999")
        )
        report("20,000 Job objects: until all are made and have a status", time.monotonic() - began, "s")
        report("  a new submitter's start meanwhile: median", statistics.median(delays), "s", 2)
        report("  the slowest", max(delays), "s", 2)
        settle(site)
        before = _job_versions(site)
        report(
            "  a new submitter's start after that: the slowest",
            max(_start_delays(site, lambda: True)),
            "s",
            2,
        )
        site.cluster.add_nodes("late", 1)
        site.finish(site.pods(phase="Running")[0])
        settle(site)
        report("  CPU at rest, over 100 s", 100 * busy(site, 100), "%")
        peak = peak_megabytes(site)
        began = time.monotonic()
        site.restart_operator()
        report("  reading them after a restart", time.monotonic() - began, "s")
        settle(site)
        written = sum(version != before[uid] for uid, version in _job_versions(site).items())
        report("  Jobs written after a new node, a restart, one end and one start", written, "", 2)
        report("  peak memory", max(peak, peak_megabytes(site)), "MB")


def waiting_jobs(count=50_000):
    """One Job runs on each of 50 nodes, and the others wait."""
    with stage(50, cpu=3) as site, timed_pods(site) as pods:
        pod = template("1d", cpu=2)
        create_all(site, (job(f"job-{n}", pod, namespace=site.namespace) for n in range(count)))
        wait(lambda: len(pods["running"]) == 50 and site.status(f"job-{count - 1}"), 1)
        settle(site)
        server = cpu_seconds(site, "kube-apiserver")
        report(f"{count:,} one-task Jobs: CPU at rest, over 100 s", 100 * busy(site, 100), "%", 2)
        report("  that of kube-apiserver", cpu_seconds(site, "kube-apiserver") - server, "%")
        totals = command_seconds("q", "-A", "--totals", kubeconfig=site.cluster.kubeconfig)
        report("  kuntur q --totals", totals, "s", 3)
        peak = peak_megabytes(site)
        site.operator.kill()
        began = time.monotonic()
        site.finish(site.pods(phase="Running")[0])
        site.start_operator(elected=True, wait=False)
        wait(lambda: len(pods["made"]) > 50)
        report(
            "  scheduling again after kill -9, with the wait for the Lease", time.monotonic() - began, "s", 45
        )
        report("    the new operator's CPU time until then", cpu_seconds(site), "s")
        settle(site)
        report("  peak memory", max(peak, peak_megabytes(site)), "MB", 400)


def _worst_expression(n):
    """8 KB, of its own, and evaluated for each machine. Half are dearest to evaluate, and half to compile."""
    if n % 2:
        return "||".join(f'regexp("^(a|{n}b{m})+$",Name)' for m in range(260))
    return "+".join("1" * 4000) + f"+size(Name)=={n}"


def costly_tenant():
    with stage(500) as site:
        quiet = statistics.median(_start_delays(site, lambda: True))
        report("Another tenant's start on 500 nodes, alone", quiet, "s")
        create_all(
            site,
            (
                job(f"job-{n}", namespace=site.namespace, requirements=_worst_expression(n))
                for n in range(1000)
            ),
        )
        end = time.monotonic() + 60
        delays = _start_delays(site, lambda: time.monotonic() > end)
        report("  beside 1,000 jobs of worst-case expressions: the slowest in a minute", max(delays), "s", 2)


def failing_tenant():
    with stage(500) as site:
        site.submit("storm", template(0, sim={"exit-code": 1}), count=100_000, retries=100)
        end = time.monotonic() + 60
        delays = _start_delays(site, lambda: time.monotonic() > end)
        report("  beside tasks that fail at once on every node: the slowest in a minute", max(delays), "s", 2)


def many_steps():
    steps = [
        {"name": f"s{n}", "templateName": "t", "after": [f"s{n - 100}"] * (n >= 100)} for n in range(5000)
    ]
    with stage(100) as site:
        create_all(
            site,
            [workflow("flow", *steps, namespace=site.namespace, templates={"t": {"template": template(0)}})],
            "workflows",
        )
        seconds = wait(lambda: site.status("flow", plural="workflows").get("succeeded") == 5000, 5)
        report("A Workflow of 5,000 instant steps, 100 wide", seconds, "s")
        report("  peak memory", peak_megabytes(site), "MB")


def failover():
    with stage(10) as site:
        for way in ("kill", "stop"):
            leader, standby = site.operator, site.start_operator(elected=True)
            began = time.monotonic()
            getattr(leader, way)()
            wait(lambda standby=standby: site.metric("kuntur_leader", standby) == 1)
            report(
                f"A standby schedules after the leader's {way}, on 10 nodes",
                time.monotonic() - began,
                "s",
                20,
            )


def start_up():
    for arguments in (
        ["--help"],
        ["eval", "1 + 1"],
        ["crds"],
        ["simulate", "examples/scenarios/big-task.yaml"],
        ["submit", "--dry-run", "examples/first-steps/sweep.yaml"],
        ["submit", "--dry-run", "--image", "busybox", "examples/condor/count.sub"],
    ):
        report(f"kuntur {' '.join(arguments)}", command_seconds(*arguments), "s", 0.5)


CASES = (
    one_per_node,
    campus,
    full_campus,
    gated_job,
    gated_pods,
    many_jobs,
    waiting_jobs,
    costly_tenant,
    failing_tenant,
    many_steps,
    failover,
    start_up,
)

if __name__ == "__main__":
    main("benchmarks.live", CASES)
