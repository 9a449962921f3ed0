"""`kuntur simulate`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from kuntur.cli.render.output import Format, print_data
from kuntur.errors import UserError, needs_extra
from kuntur.remarks import tell

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def simulate(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="Manifests, with one Scenario among them unless --swf is given."),
    ] = None,
    swf: Annotated[
        Path | None,
        typer.Option(metavar="TRACE", help="Replay this Standard Workload Format trace, plain or .gz."),
    ] = None,
    gangs: Annotated[
        bool, typer.Option("--gangs", help="With --swf, run each record as a gang of one-core members.")
    ] = False,
    events: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write each start, finish and eviction to this file, as JSON lines."
        ),
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw shares and machines over time in this .png, .svg or .pdf."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Print every row of long tables.")] = False,
    output: Annotated[
        Format,
        typer.Option(
            "--output", "-o", case_sensitive=False, help="The output format. wide adds the priorities."
        ),
    ] = Format.TABLE,
) -> None:
    """Run manifests through the real scheduler on a virtual clock. It needs no cluster.

    \b
    Examples:
      kuntur simulate examples/scenarios/fair-share.yaml --plot shares.png
      kuntur simulate --swf last-year.swf.gz policy.yaml
    """
    import orjson

    from kuntur.cli.reports.simulation_report import print_report
    from kuntur.simulator.manifests import read_manifests
    from kuntur.simulator.replay import read_replay
    from kuntur.simulator.simulation import Simulation
    from kuntur.simulator.summary import summarise
    from kuntur.simulator.timeline import Timeline
    from kuntur.simulator.unknown_names import policy_warnings

    inputs = [*(files or ()), *filter(None, [swf])]
    problems = list(_option_problems(inputs, events, plot))
    if gangs and not swf:
        problems.append("--gangs needs --swf; in a manifest, give the Job the field `gang`")
    try:
        if inputs:
            manifests = read_replay(swf, files or (), gangs=gangs) if swf else read_manifests(inputs)
    except UserError as error:
        problems += error.args
    if problems:
        raise UserError(*problems)
    for line in (*manifests.skipped, *policy_warnings(manifests)):
        tell(f"warning: {line}")
    if plot:
        with _writing(plot):
            plot.open("ab").close()  # fail now, not after a long run, if it cannot be written
    timeline = Timeline() if plot else None
    with _writing(events), ExitStack() as stack:
        sink = stack.enter_context(events.open("wb")) if events else None
        record = (lambda event: sink.write(orjson.dumps(event) + b"\n")) if sink else None
        simulation = Simulation(manifests, record, timeline)
        simulation.run()
    summary = summarise(simulation)
    for name, problem in summary["invalidMachines"].items():
        tell(f"warning: Machine {name} is invalid and starts nothing: {problem}")
    if output.is_data:
        print_data(summary, output)
    else:
        print_report(summary, wide=output is Format.WIDE, everything=everything)
    if plot and timeline:
        from kuntur.cli.reports.simulation_plot import save_plot

        with _writing(plot):
            save_plot(timeline, plot)


def _option_problems(inputs: list[Path], events: Path | None, plot: Path | None) -> Iterator[str]:
    if not inputs:
        yield "nothing to simulate; give manifests with a Scenario among them, or --swf TRACE"
    for flag, path in (("--events", events), ("--plot", plot)):
        with _writing(path):
            if path and path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
                yield f"{flag} would overwrite the input {path}"
    if plot and events and plot.absolute() == events.absolute():
        yield f"--events and --plot both name {plot}"
    if plot and plot.suffix.lower() not in _PLOT_SUFFIXES:
        yield f"--plot {plot}: the name must end in one of {', '.join(_PLOT_SUFFIXES)}"
    if plot and not find_spec("matplotlib"):
        yield needs_extra("--plot", "plots")


@contextmanager
def _writing(path: Path | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
