"""The `kuntur` command."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from kuntur.cli.commands.jobs import edit, history, logs, q, rerun, results, run, submit, why
from kuntur.cli.commands.local import completion, demo, evaluate, sandbox, simulate
from kuntur.cli.commands.pool import agent, drain, gateway, operator, restore, status, top, userprio, webhook
from kuntur.errors import UserError
from kuntur.remarks import tell

app = typer.Typer(
    context_settings={"help_option_names": ["--help", "-h"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(cls=run.RunCommand)(run.run)
app.command()(submit.submit)
app.command()(results.wait)
app.command()(results.fetch)
app.command()(q.q)
app.command()(why.why)
app.command()(logs.logs)
app.command()(edit.hold)
app.command()(edit.release)
app.command()(edit.rm)
app.command(context_settings=edit.NEGATIVE_NUMBERS)(edit.priority)
app.command()(rerun.rerun)
app.command()(edit.resume)
app.command()(history.history)
app.command()(history.usage)
app.command()(top.top)
app.command()(status.status)
app.command()(userprio.userprio)
app.command()(drain.drain)
app.command()(restore.restore)
app.command()(demo.demo)
app.add_typer(sandbox.app, name="sandbox")
app.command()(operator.operator)
app.command()(gateway.gateway)
app.command()(webhook.webhook)
app.command()(agent.agent)
app.command()(operator.cleanup)
app.command()(operator.crds)
app.command()(simulate.simulate)
app.command("eval", context_settings=evaluate.CONTEXT_SETTINGS)(evaluate.evaluate)
app.command("__complete", hidden=True, context_settings=completion.VERBATIM)(completion.complete_for_kubectl)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"kuntur {version('kuntur')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Batch scheduling for Kubernetes, by matchmaking and fair share. It also runs as `kubectl kuntur`.

    \b
    Examples:
      kuntur run --each 'data/*.csv' --input fit.py --wait -- python fit.py {}
      kuntur submit sweep.yaml --wait
      kuntur q
      kuntur logs sweep 8412
      kuntur rerun sweep --failed --memory 8Gi
    """


def collect_less_often() -> None:
    """Run the garbage collector less often than Python's default of every 700 objects.

    The default costs a tenth of the time of a command's start-up and of a negotiation cycle. Every second
    run includes the middle generation, which so stays small enough not to hold up a cycle. A run over all
    objects takes most of a second in a large pool, and waits until millions of objects have been added.
    """
    gc.set_threshold(20_000, 0, 64)
    atexit.register(gc.freeze)  # skip the full collection when the process ends


def main() -> None:
    collect_less_often()
    for stream in (sys.stdout, sys.stderr):
        # As kubectl does, write UTF-8 whatever the locale. A Windows code page cannot hold every name.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    try:
        try:
            app(prog_name="kuntur")
        finally:
            sys.stdout.flush()
    except OSError as error:
        # Python flushes once more as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(141)  # as if ended by SIGPIPE, which Windows lacks
        tell(error)
        sys.exit(1)
    except UserError as error:
        for cause in error.args:
            tell(cause)
        sys.exit(1)
