"""`kuntur simulate`."""

import sys
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from kuntur.errors import UserError


class Output(StrEnum):
    TABLE = "table"
    JSON = "json"
    YAML = "yaml"


def simulate(
    files: Annotated[list[Path], typer.Argument(help="Manifests, with one Scenario among them.")],
    events: Annotated[
        Path | None, typer.Option(help="Write each start, finish and eviction here, as JSON lines.")
    ] = None,
    output: Annotated[Output, typer.Option("--output", "-o", case_sensitive=False)] = Output.TABLE,
) -> None:
    """Run manifests through the real scheduler on a virtual clock. It needs no cluster."""
    import orjson
    import yaml

    from kuntur.simulator.manifests import read_manifests
    from kuntur.simulator.simulation import Simulation
    from kuntur.simulator.summary import summarise

    manifests = read_manifests(files)
    for line in manifests.skipped:
        print(f"kuntur: warning: {line}", file=sys.stderr)
    if events and events.exists() and any(events.samefile(file) for file in files):
        raise UserError(f"--events would overwrite the input {events}")
    try:
        with ExitStack() as stack:
            sink = stack.enter_context(events.open("wb")) if events else None
            record = (lambda event: sink.write(orjson.dumps(event) + b"\n")) if sink else None
            simulation = Simulation(manifests, record)
            simulation.run()
    except OSError as error:
        raise UserError(f"{events}: {error.strerror}") from None
    summary = summarise(simulation)
    for name, problem in summary["invalidMachines"].items():
        print(f"kuntur: warning: Machine {name} is invalid and starts nothing: {problem}", file=sys.stderr)
    if output is Output.JSON:
        print(orjson.dumps(summary, option=orjson.OPT_INDENT_2).decode())
    elif output is Output.YAML:
        print(yaml.safe_dump(summary, sort_keys=False), end="")
    else:
        _print_tables(summary)


def _print_tables(summary: dict[str, Any]) -> None:
    from kuntur.api.times import format_duration
    from kuntur.cli.tables import plain, print_table

    counts = list(summary["tasks"])
    print_table(
        ["job", "phase", *counts, "ended"],
        (
            [
                f"{job['namespace']}/{job['name']}",
                job["phase"],
                *(job[count] for count in counts),
                "-" if job["endTime"] is None else format_duration(job["endTime"]),
            ]
            for job in summary["jobs"]
        ),
    )
    print()
    print_table(
        ["submitter", "allocated", "weight-hours", "real priority", "effective priority"],
        (
            [
                each["name"],
                f"{each['allocated']:g}",
                f"{each['usageSeconds'] / 3600:.1f}",
                f"{each['realPriority']:.2f}",
                f"{each['effectivePriority']:.0f}",
            ]
            for each in summary["submitters"]
        ),
    )
    print()
    for flow in summary["workflows"]:
        cause = f": {flow['reason']}: {flow['message']}" if flow["reason"] else ""
        print(plain(f"Workflow {flow['namespace']}/{flow['name']}: {flow['phase']}{cause}"))
    for job in summary["jobs"]:
        if job["reason"]:
            print(plain(f"{job['namespace']}/{job['name']}: {job['reason']}: {job['message']}"))
    cycles = summary["cycles"]
    print(
        f"Simulated {format_duration(summary['endTime'])} on {summary['machines']:,} machines:"
        f" {cycles['count']:,} cycles took {cycles['cpuSeconds']:.2f} s of CPU."
    )
