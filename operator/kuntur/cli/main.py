"""The `kuntur` command."""

import sys

import typer

from kuntur.cli import agent, demo, evaluate, operator, sandbox, simulate
from kuntur.cli.tables import plain
from kuntur.errors import UserError

app = typer.Typer(
    help="Batch scheduling for Kubernetes, by matchmaking and fair share.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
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
        app(prog_name="kuntur")
    except UserError as error:
        for cause in error.args:
            print(f"kuntur: {plain(cause)}", file=sys.stderr)
        sys.exit(1)
