"""The scheduling core, through the simulator: python -m benchmarks.core [CASE...]. All times are CPU time."""

import resource
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.running import first_figure, main, report
from kuntur.api.fields.documents import Document
from kuntur.cli.main import collect_less_often
from kuntur.scheduling.model.machine import OwnerReport
from kuntur.simulator.manifests import parse_manifests
from kuntur.simulator.simulation import Simulation
from tests.manifests import job, nodes, policy, scenario, template
from tests.release import unpack_release
from tests.stories import ROOT, example

START = "RequestMemory <= Memory && KeyboardIdle > 900 && LoadAvg < 0.3"


def simulation(*manifests):
    return Simulation(parse_manifests(Document("benchmark", each) for each in manifests))


def campus_pool(machines=5500):
    sizes = [nodes(f"pc{size}", machines // 4, memory=f"{size}Gi") for size in (2, 4, 8, 16)]
    return scenario(*sizes), policy(machineClasses=[{"name": "all", "spec": {"start": START}}])


def queue(jobs, tasks, runtime=lambda n: "1h"):
    """Of ten submitters. No two jobs ask for the same memory, which is up to 2 GiB."""
    return [
        job(
            f"job-{n}",
            template(runtime(n), memory=f"{100_000 + n * 1_900_000 // jobs}Ki"),
            namespace=f"user-{n % 10}",
            count=tasks // jobs,
            rank="Memory",
        )
        for n in range(jobs)
    ]


def with_owners(run):
    for n, name in enumerate(list(run.pool.machines.by_name)):
        run.pool.machines.set_report(name, OwnerReport(run.start - 1000 - n, n / 20_000))
    return run


def fill(run, machines=5500):
    """The CPU time of all the cycles that it takes to fill the pool."""
    while not (run.cycles and run.at_rest):
        run.step()
    assert sum(1 for _ in run.pool.attempts()) == machines
    return run.cycle_seconds


def first_cycle():
    run = simulation(*campus_pool(), *queue(200, 20_000))
    report("First cycle: 5,500 machines, 20,000 tasks in 200 jobs", fill(run), "s", 0.3)


def against_release():
    """The two versions take turns, so that they meet the same load on the machine."""
    with tempfile.TemporaryDirectory() as folder:
        sources = ROOT, unpack_release(Path(folder))
        runs = [[first_figure("benchmarks.core", "first_cycle", each) for each in sources] for _ in range(5)]
    current, released = map(min, zip(*runs, strict=True))
    report("First cycle, the best of five runs", current, "s")
    report("  the same in the last release", released, "s")
    report("  against the release", current / released, "x", 0.5)


def owners_differ():
    run = with_owners(simulation(*campus_pool(), *queue(200, 20_000)))
    report("  with every KeyboardIdle and LoadAvg different", fill(run), "s", 2)


def jobs_differ():
    run = simulation(*campus_pool(), *queue(20_000, 20_000))
    report("  with 20,000 one-task jobs whose requests all differ", fill(run), "s", 2)


def both_differ():
    run = with_owners(simulation(*campus_pool(), *queue(20_000, 20_000)))
    report("  with both", fill(run), "s", 2)


def refill():
    run = simulation(*campus_pool(), *queue(26_500, 26_500, lambda n: 3600 + n))
    fill(run)
    times = []
    while len(times) < 1000:
        spent, jobs = run.cycle_seconds, len(run.pool.jobs)
        run.step()
        if len(run.pool.jobs) == jobs - 1:
            times.append(1000 * (run.cycle_seconds - spent))
    assert sum(1 for _ in run.pool.attempts()) == 5500
    report("Refilling one slot, 20,000 jobs waiting: median", statistics.median(times), "ms", 1)
    report("  the slowest of 1,000", max(times), "ms")


def eviction(cores=1):
    late = [job("late", template("2d"), namespace=f"user-{n}", count=10_000, at="2h") for n in range(1, 10)]
    run = simulation(
        scenario(nodes("pc", 1000, cpu=cores), duration="2h"),
        policy(preemption={"fairShare": True}),
        job("early", template("2d"), namespace="user-0", count=10_000),
        *late,
    )
    dearest = 0
    while True:
        spent = run.cycle_seconds
        if not run.step():
            break
        dearest = max(dearest, run.cycle_seconds - spent)
    evicted = run.jobs["user-0", "early"].tasks.evictions
    assert evicted > 900 * cores
    report(f"Fair-share eviction of {evicted:,} tasks on 1,000 full {cores}-CPU machines", dearest, "s", 1)


def eviction_of_eight():
    eviction(8)


def _whole(title, manifests, tasks, goal=None):
    began, before = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    run = simulation(*manifests)
    run.run()
    assert sum(len(each.tasks.succeeded) for each in run.jobs.values()) == tasks
    report(title, seconds := time.process_time() - began, "s", goal)
    report("  memory gained", (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024, "MB")
    return seconds


def campus():
    _whole("campus.yaml: 5,500 machines, 151,000 tasks", example("campus"), 151_000, 15)


def ten_campuses():
    place, sweep = example("campus")
    place["spec"]["nodes"][0]["count"] *= 10
    spec = {**sweep["spec"], "count": 755_000, "maxRunning": 10_000}
    jobs = [{**sweep, "metadata": {"name": name, "namespace": "lab"}, "spec": spec} for name in "ab"]
    before = first_figure("benchmarks.core", "campus", ROOT)
    seconds = _whole(
        "Ten times that: 55,000 machines, 1,510,000 tasks in two jobs", [place, *jobs], 1_510_000
    )
    after = first_figure("benchmarks.core", "campus", ROOT)
    report("  against campus.yaml, run before and after", seconds / statistics.mean((before, after)), "x", 11)


CASES = (
    first_cycle,
    against_release,
    owners_differ,
    jobs_differ,
    both_differ,
    refill,
    eviction,
    eviction_of_eight,
    campus,
    ten_campuses,
)

if __name__ == "__main__":
    collect_less_often()
    main("benchmarks.core", CASES)
