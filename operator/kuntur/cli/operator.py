"""`kuntur operator`, `kuntur cleanup` and `kuntur crds`."""

from pathlib import Path
from typing import Annotated

import typer

from kuntur.cli.services import Context, start_logging
from kuntur.errors import UserError


def operator(
    metrics_port: Annotated[
        int, typer.Option(min=0, max=65535, help="Port of /metrics, /healthz and /readyz.")
    ] = 8080,
    metrics_address: Annotated[str, typer.Option(help="The address that they listen on.")] = "127.0.0.1",
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace", "-n", help="Where its Lease and accounts are. Default: the pod's or context's."
        ),
    ] = None,
    context: Context = None,
    stuck_after: Annotated[
        int, typer.Option(min=3, help="Seconds without a sign of life from a watch until /healthz fails.")
    ] = 150,
) -> None:
    """Schedule the Jobs of the cluster that KUBECONFIG, or the pod's service account, leads to."""
    import asyncio

    from kuntur.controller.run import run
    from kuntur.kube.connection import connect

    start_logging()
    connection = connect(context=context)
    asyncio.run(
        run(connection, namespace=namespace, address=metrics_address, port=metrics_port, patience=stuck_after)
    )


def cleanup(
    namespace: Annotated[
        str | None,
        typer.Option("--namespace", "-n", help="The operator's. Default: the one that has its Lease."),
    ] = None,
    finalizers_only: Annotated[
        bool, typer.Option("--finalizers-only", help="Keep the taints and the saved accounts.")
    ] = False,
    context: Context = None,
) -> None:
    """After the operator has stopped, remove its finalizers, its taints and its saved state."""
    import asyncio

    from kuntur.controller.cleanup import clean_up
    from kuntur.kube.connection import connect

    asyncio.run(
        clean_up(connect(context=context), namespace=namespace, everything=not finalizers_only, say=print)
    )


def crds(
    folder: Annotated[Path | None, typer.Option(help="Write one file for each here instead.")] = None,
) -> None:
    """Print the CustomResourceDefinitions, for `kuntur crds | kubectl apply -f -`."""
    from kuntur.api.crds import files

    if folder is None:
        print("---\n".join(files().values()), end="")
        return
    try:
        for name, text in files().items():
            (folder / name).write_text(text)
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}") from None
