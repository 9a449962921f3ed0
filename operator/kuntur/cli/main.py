"""The `kuntur` command."""

import os
import signal
import sys

import typer

from kuntur.cli import agent, demo, evaluate, history, operator, q, sandbox, simulate, status, userprio, why
from kuntur.cli.output import tell
from kuntur.errors import UserError

app = typer.Typer(
    help="Batch scheduling for Kubernetes, by matchmaking and fair share.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(q.q)
app.command()(history.history)
app.command()(history.usage)
app.command()(why.why)
app.command()(status.status)
app.command()(userprio.userprio)
app.command()(demo.demo)
app.add_typer(sandbox.app, name="sandbox")
app.command()(operator.operator)
app.command()(agent.agent)
app.command()(operator.cleanup)
app.command()(operator.crds)
app.command()(simulate.simulate)
app.command("eval", context_settings=evaluate.CONTEXT_SETTINGS)(evaluate.evaluate)


def main() -> None:
    try:
        try:
            app(prog_name="kuntur")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more as it exits, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except UserError as error:
        for cause in error.args:
            tell(cause)
        sys.exit(1)
