"""`kuntur agent`."""

import socket
from pathlib import Path
from typing import Annotated

import typer

from kuntur.cli.commands.pool.services import start_logging
from kuntur.cli.options import Context


def agent(
    node: Annotated[
        str | None,
        typer.Option(envvar="NODE_NAME", help="The name of this machine's node. Default: its host name."),
    ] = None,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace", "-n", help="The operator's namespace. Default: that of the pod or the context."
        ),
    ] = None,
    context: Context = None,
    dev: Annotated[Path, typer.Option(help="The path at which the host's /dev is mounted.")] = Path("/dev"),
    terminals_only: Annotated[
        bool,
        typer.Option(
            "--terminals-only",
            help="Ignore keyboards and mice. Use this if the machine has none, or to run without privileges.",
        ),
    ] = False,
    interval: Annotated[
        float,
        typer.Option(
            min=0.5,
            max=10,
            help="Seconds between reports. After four missed reports, the owner counts as present.",
        ),
    ] = 10,
) -> None:
    """Report whether this desktop's owner is using it.

    The agent reports keyboard, mouse and terminal activity, and the load. The operator needs these reports
    for a Machine that sets `ownerIdle`.

    \b
    Examples:
      kuntur agent --node desk-0 -n kuntur-system
    """
    import asyncio

    from kuntur.agent.reporting import run
    from kuntur.kube.connection import connect

    start_logging()
    connection = connect(context=context)
    asyncio.run(
        run(
            connection,
            node=(node or socket.gethostname()).lower(),
            namespace=namespace or connection.namespace,
            dev=dev,
            inputs=not terminals_only,
            interval=interval,
        )
    )
