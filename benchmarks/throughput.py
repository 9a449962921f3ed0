"""How fast pods start, beside a native Indexed Job: python -m benchmarks.throughput [CASE...]."""

import asyncio
import statistics
import time
from collections import Counter, defaultdict
from contextlib import contextmanager

from benchmarks.running import main, report
from benchmarks.stage import LONG, PATIENCE, cpu_seconds, native_job, settle, stage, timed_pods, wait
from kuntur.controller.tracking.status import url_of
from kuntur.kube.client import CHECKED, path
from kuntur.kube.watch import Watch
from kuntur.sandbox.credentials import CONTROLLERS, SCHEDULER
from tests.faults.proxy import proxied
from tests.manifests import job, template

NATIVE = "a native Indexed Job"
DIRECTLY = "Kuntur with bindDirectly"
BARE = "bare pods, which nothing schedules, counts or deletes"
AFFINITY = "Kuntur by affinity"
RELEASED = "Kuntur 0.1.0"


@contextmanager
def _stage_for(way, nodes, cpu):
    """A fresh control plane, on which the operator runs only for its own work."""
    with stage(nodes, cpu, released=way == RELEASED) as site:
        if way == DIRECTLY:
            site.set_policy(machineClasses=[{"name": "all", "spec": {"bindDirectly": True}}])
            settle(site)
        elif way in (NATIVE, BARE):
            site.operator.stop()
        yield site


def _submit(site, way, pod, count, at_once=None):
    """Returns the Job's URL. Only a native Job has to be told how many of its pods fit `at_once`."""
    if way != NATIVE:
        site.cluster.apply(job("k", pod, namespace=site.namespace, count=count))
        return url_of("jobs", site.namespace, "k")
    native = native_job(site.namespace, pod, count)
    native["spec"]["parallelism"] = at_once or count
    site.cluster.apply(native)
    return path("jobs", site.namespace, "n", group="batch/v1")


@contextmanager
def _costs(site, count):
    """Afterwards the dict has each program's CPU time for one pod, in milliseconds."""

    def spent():
        programs = {name: cpu_seconds(site, name) for name in site.cluster.plane.processes.names()}
        return programs | {"the benchmark": time.process_time()}

    costs, before = {}, spent()
    yield costs
    costs |= {name: 1000 * (seconds - before[name]) / count for name, seconds in spent().items()}


def _report_costs(runs):
    for program in runs[0]:
        report(f"    CPU time for each pod in {program}", statistics.median(c[program] for c in runs), "ms")


def _use_default_limits(site):
    """Restart kube-scheduler and the controllers without the sandbox's raised limits on requests."""
    processes = site.cluster.plane.processes
    for name in (SCHEDULER, CONTROLLERS):
        command, environment = processes.launch_of(name)
        processes.stop(name)
        processes.start(name, [each for each in command if not each.startswith("--kube-api-")], environment)
    # They have caught up once they have run a Job.
    space = site.add_namespace()
    with timed_pods(site, space) as pods:
        site.cluster.apply(native_job(space, template(0), 1))
        wait(lambda: pods["ended"])


def _bind(way, nodes=500, *, default_limits=False):
    """Returns the pods bound a second, and what each cost."""
    count = 4 * nodes
    with _stage_for(way, nodes, cpu=4) as site, timed_pods(site) as pods:
        if default_limits:
            _use_default_limits(site)
        with _costs(site, count) as costs:
            began = time.monotonic()
            _submit(site, way, LONG, count)
            wait(lambda: len(pods["bound"]) == count)
        return count / (max(pods["bound"].values()) - began), costs


def _compare(title, measure, ways, times):
    """Measure the ways in turns, and return the median rate of each."""
    runs, medians = {way: [] for way in ways}, {}
    for way in ways * times:
        runs[way].append(measure(way))
    for way, results in runs.items():
        rates, costs = zip(*results, strict=True)
        medians[way] = statistics.median(rates)
        report(f"{title}, by {way} ({min(rates):.0f} to {max(rates):.0f})", medians[way], "/s")
        _report_costs(costs)
    return medians


def rate():
    rates = _compare("2,000 pods bound on 500 nodes", _bind, [NATIVE, DIRECTLY, AFFINITY, RELEASED], 3)
    report(f"  {DIRECTLY} over native", rates[DIRECTLY] / rates[NATIVE], "x", 1.3)
    report(f"  {AFFINITY} over native", rates[AFFINITY] / rates[NATIVE], "x")
    report(f"  {AFFINITY} over 0.1.0", rates[AFFINITY] / rates[RELEASED], "x", 1)


def rate_at_default_limits():
    def measure(way):
        return _bind(way, default_limits=True)

    rates = _compare("2,000 pods bound at default limits", measure, [NATIVE, DIRECTLY, AFFINITY], 1)
    report(f"  {DIRECTLY} over native", rates[DIRECTLY] / rates[NATIVE], "x", 3)
    report(f"  {AFFINITY} over native", rates[AFFINITY] / rates[NATIVE], "x")


async def _run_bare_pods(site, pod, count, nodes):
    """The least that a pod for each task can cost: one create, on the node whose last pod has ended."""
    url, numbers, sending = path("pods", site.namespace), iter(range(count)), asyncio.Semaphore(32)
    has_ended = defaultdict(asyncio.Event)

    def note(seen):
        if seen["status"]["phase"] == "Succeeded":
            has_ended[seen["metadata"]["name"]].set()

    async def keep_busy(node):
        spec = {**pod["spec"], "nodeName": node, "restartPolicy": "Never"}
        for name in (f"bare-{number}" for number in numbers):
            async with sending:
                await client.create(
                    url, {"metadata": {**pod["metadata"], "name": name}, "spec": spec}, CHECKED
                )
            await has_ended[name].wait()

    async with site.cluster.plane.client() as client, asyncio.timeout(PATIENCE):
        watching = asyncio.create_task(Watch(client, url, changed=note, gone=id).run())
        await asyncio.gather(*(keep_busy(f"node-{number}") for number in range(nodes)))
        watching.cancel()


def _complete(way, count=10_000, nodes=500):
    """Returns the tasks completed a second, and what each cost."""

    def is_complete():
        conditions = site.cluster.get(url).get("status", {}).get("conditions", ())
        return any((each["type"], each["status"]) == ("Complete", "True") for each in conditions)

    with _stage_for(way, nodes, cpu=1) as site, _costs(site, count) as costs:
        began = time.monotonic()
        if way == BARE:
            asyncio.run(_run_bare_pods(site, template(1), count, nodes))
        else:
            url = _submit(site, way, template(1), count, at_once=nodes)
            wait(is_complete, 0.25)
        return count / (time.monotonic() - began), costs


def short_tasks():
    rates = _compare("10,000 one-second tasks on 500 nodes", _complete, [NATIVE, DIRECTLY, BARE], 3)
    report(f"  {DIRECTLY} over native", rates[DIRECTLY] / rates[NATIVE], "x", 1.3)
    report(f"  {BARE}, over native", rates[BARE] / rates[NATIVE], "x")


def _fill(way, nodes=1200):
    """Returns the seconds until every node has its pod, and until every Machine's status shows that."""
    claimed = {}

    def note(machine):
        if machine.get("status", {}).get("tasks"):
            claimed.setdefault(machine["metadata"]["name"], time.monotonic())

    with _stage_for(way, nodes, cpu=1) as site, timed_pods(site) as pods:
        with site.cluster.witness(url_of("machines"), note):
            began = time.monotonic()
            _submit(site, way, LONG, nodes)
            wait(lambda: len(pods["bound"]) == len(claimed) == nodes, 0.1)
        return max(pods["bound"].values()) - began, max(claimed.values()) - began


def machine_statuses():
    for way in (DIRECTLY, AFFINITY, RELEASED):
        bound, shown = _fill(way)
        report(f"1,200 nodes filled at once by {way}: until every pod is bound", bound, "s")
        report("  until every Machine's status is current", shown, "s", 15)


def writes():
    tally = Counter()

    def count(request):
        if request.method != "GET" and "/leases" not in request.path and "dryRun" not in request.query:
            parts = request.path.split("/")
            plural = next(
                each for each in ("pods", "jobs", "machines", "events", "configmaps") if each in parts
            )
            tally[f"{request.method} {plural}{'/status' * (parts[-1] == 'status')}"] += 1

    with stage(100, cpu=2) as site, proxied(site.cluster) as proxy:
        site.operator.stop()
        site.start_operator("--context", proxy.context)
        proxy.choose = count
        site.submit("sweep", template(5), count=2000)
        site.await_status("sweep", timeout=600, phase="Succeeded")
        settle(site)
        site.operator.stop()
    report("API writes for each of 2,000 tasks of 5 s, 200 at once", tally.total() / 2000, "")
    for kind, times in tally.most_common():
        report(f"  {kind}", times / 2000, "")


CASES = (rate, rate_at_default_limits, short_tasks, machine_statuses, writes)

if __name__ == "__main__":
    main("benchmarks.throughput", CASES)
