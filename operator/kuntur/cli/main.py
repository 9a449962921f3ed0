"""The `kuntur` command."""

import sys

import typer

from kuntur.errors import UserError

app = typer.Typer(
    help="Batch scheduling for Kubernetes, by matchmaking and fair share.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def main() -> None:
    try:
        app(prog_name="kuntur")
    except UserError as error:
        for cause in error.args:
            print(f"kuntur: {cause}", file=sys.stderr)
        sys.exit(1)
