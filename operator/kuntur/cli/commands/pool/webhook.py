"""`kuntur webhook`."""

from pathlib import Path
from typing import Annotated

import typer

from kuntur.cli.commands.pool.services import Listen, host_and_port, start_logging


def webhook(
    cert_dir: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Serve HTTPS with the tls.crt and tls.key in this folder.")
    ],
    listen: Listen = "127.0.0.1:8471",
) -> None:
    """Run the webhook that makes the pods of managed namespaces wait for Kuntur.

    The chart runs it on clusters that have no MutatingAdmissionPolicy.

    \b
    Examples:
      kuntur webhook --cert-dir /etc/kuntur/webhook
    """
    from kuntur.kube.certificate import Certificate
    from kuntur.webhook import serve

    start_logging()
    serve(*host_and_port(listen), Certificate(cert_dir, "--cert-dir"))
