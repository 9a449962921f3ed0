"""`kuntur operator`, `kuntur cleanup` and `kuntur crds`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kuntur.cli.commands.pool.services import start_logging
from kuntur.cli.options import Context, HistoryUrl
from kuntur.errors import UserError, blaming

if TYPE_CHECKING:
    from kuntur.history.writing import Writer


def operator(
    metrics_port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port for /metrics, /healthz and /readyz.")
    ] = 8080,
    metrics_address: Annotated[
        str,
        typer.Option(help="The address for /metrics, /healthz and /readyz. Empty means all, IPv4 and IPv6."),
    ] = "127.0.0.1",
    metrics_cert_dir: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help="Serve HTTPS with the tls.crt and tls.key in this folder, and give /metrics only to a"
            " bearer token that Kubernetes authorizes.",
        ),
    ] = None,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace",
            "-n",
            help="The namespace for the operator's Lease and accounts. Default: that of the pod or context.",
        ),
    ] = None,
    context: Context = None,
    stuck_after: Annotated[
        int, typer.Option(min=3, help="Fail /healthz when a watch has been silent for this many seconds.")
    ] = 150,
    history: HistoryUrl = None,
    history_retention: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION", help="Delete history rows older than this, such as 90d. Default: keep all."
        ),
    ] = None,
    gateway_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The address at which tasks reach the gateway, if there is one."),
    ] = None,
    gateway_ca: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The authority of the gateway's certificate, for tasks to trust."),
    ] = None,
    transfer_image: Annotated[
        str | None,
        typer.Option(metavar="IMAGE", help="Kuntur's image, which moves the files in a task's pod."),
    ] = None,
) -> None:
    """Run the operator, which schedules a cluster's Jobs.

    The operator finds the cluster through KUBECONFIG, or through its pod's service account.

    \b
    Examples:
      kuntur operator -n kuntur-system
    """
    import asyncio

    from kuntur.controller.http.endpoints import serve
    from kuntur.controller.main import run
    from kuntur.controller.runtime.context import Transfers
    from kuntur.kube.certificate import Certificate
    from kuntur.kube.connection import connect

    if bool(gateway_url) != bool(transfer_image):
        raise UserError("give both --gateway-url and --transfer-image, or neither")
    authority = gateway_ca.read_text() if gateway_ca else ""
    transfers = Transfers(gateway_url, transfer_image, authority) if gateway_url and transfer_image else None
    start_logging()
    writer = _history_writer(history, history_retention)
    certificate = Certificate(metrics_cert_dir, "--metrics-cert-dir") if metrics_cert_dir else None
    connection = connect(context=context)
    asyncio.run(
        run(
            connection,
            namespace=namespace,
            serve=partial(serve, address=metrics_address, port=metrics_port, certificate=certificate),
            patience=stuck_after,
            history=writer,
            transfers=transfers,
        )
    )


def _history_writer(url: str | None, retention: str | None) -> "Writer | None":
    if not url:
        if retention:
            raise UserError("--history-retention needs --history")
        return None
    from kuntur.api.notations.times import parse_duration
    from kuntur.history.writing import Writer

    with blaming("--history-retention"):
        seconds = parse_duration(retention) if retention else None
    # `90` is seconds and `6m` is minutes, so a missing or mistaken unit would delete rows for good.
    if seconds is not None and seconds < 3600:
        raise UserError(
            "--history-retention must be at least 1h; write days as 90d, or leave it out to keep all"
        )
    return Writer(url, retention=seconds)


def cleanup(
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace", "-n", help="The operator's namespace. Default: the one that has its Lease."
        ),
    ] = None,
    finalizers_only: Annotated[
        bool,
        typer.Option(
            "--finalizers-only",
            help="Remove only what holds pods and Jobs back. Keep the taints and the saved accounts.",
        ),
    ] = False,
    discard_undelivered: Annotated[
        bool,
        typer.Option(
            "--discard-undelivered",
            help="Also delete history rows and notices to work sources that have not been delivered.",
        ),
    ] = False,
    context: Context = None,
) -> None:
    """Remove what a stopped operator has left in the cluster.

    This removes the operator's finalizers, its taints and its saved state. It also stops the gating of
    managed namespaces, and lets the pods that wait for Kuntur start. Stop the operator first.

    \b
    Examples:
      kuntur cleanup --finalizers-only
    """
    import asyncio

    from kuntur.controller.cleanup import clean_up
    from kuntur.kube.connection import connect

    asyncio.run(
        clean_up(
            connect(context=context),
            namespace=namespace,
            everything=not finalizers_only,
            undelivered=discard_undelivered,
            say=print,
        )
    )


def crds(
    folder: Annotated[
        Path | None, typer.Option(help="Write one file for each CRD into this folder instead.")
    ] = None,
) -> None:
    """Print Kuntur's CustomResourceDefinitions.

    \b
    Examples:
      kuntur crds | kubectl apply -f -
    """
    from kuntur.api.schema.crds import files

    if folder is None:
        print("---\n".join(files().values()), end="")
        return
    try:
        for name, text in files().items():
            (folder / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise UserError(f"{error.filename}: {error.strerror}") from None
