"""`kuntur gateway`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from kuntur.cli.commands.pool.services import Listen, host_and_port, start_logging
from kuntur.cli.options import Context, HistoryUrl, Kubeconfig
from kuntur.errors import UserError, blaming
from kuntur.kube import Object

_QUOTA = "50Gi"


def gateway(
    spool: Annotated[
        str, typer.Option(metavar="FOLDER|s3://BUCKET", help="Where to keep inputs, outputs and logs.")
    ],
    listen: Listen = "127.0.0.1:8470",
    cert_dir: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help="Serve HTTPS with the tls.crt and tls.key in this folder. Users trust its ca.crt, if any.",
        ),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", help="The address at which users reach the gateway. Default: --listen."
        ),
    ] = None,
    service: Annotated[
        str | None,
        typer.Option(
            metavar="NAME:PORT",
            help="Without --url, users reach this Service of the namespace through the API server.",
        ),
    ] = None,
    owner: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Withdraw the gateway's address when this ClusterRole is deleted."),
    ] = None,
    quota: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAMESPACE=]SIZE",
            help=f"The room in the spool for each namespace, or for one. Repeatable. Default: {_QUOTA}.",
        ),
    ] = None,
    keep_unfetched: Annotated[
        str, typer.Option(metavar="DURATION", help="How long a deleted Job's outputs wait to be fetched.")
    ] = "7d",
    history: HistoryUrl = None,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace", "-n", help="The operator's namespace. Default: that of the pod or context."
        ),
    ] = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Run the gateway, which serves files, logs, the history and answers about the pool.

    \b
    Examples:
      kuntur gateway --spool /var/spool/kuntur
    """
    import asyncio

    from kuntur.api.notations.times import parse_duration
    from kuntur.gateway.address import Address
    from kuntur.gateway.context import Settings
    from kuntur.gateway.main import run
    from kuntur.kube.certificate import Certificate
    from kuntur.kube.connection import connect

    start_logging()
    host, port = host_and_port(listen)
    quotas = dict(map(_quota, [_QUOTA, *(quota or ())]))
    with blaming("--keep-unfetched"):
        kept_seconds = parse_duration(keep_unfetched)
    connection = connect(kubeconfig=kubeconfig, context=context)
    settings = Settings(
        namespace=namespace or connection.namespace,
        spool=spool,
        history=history,
        quota=quotas.pop(""),
        quotas=quotas,
        keep_unfetched=kept_seconds,
    )
    certificate = Certificate(cert_dir, "--cert-dir") if cert_dir else None
    scheme = "https" if certificate else "http"
    if service and not url:
        spec = {"proxyPath": f"/api/v1/namespaces/{settings.namespace}/services/{scheme}:{service}/proxy"}
    else:
        spec = _direct_address(url or f"{scheme}://{listen}", cert_dir)
    address = Address(spec, owner)
    asyncio.run(run(connection, settings, host=host, port=port, address=address, certificate=certificate))


def _direct_address(url: str, cert_dir: Path | None) -> Object:
    from kuntur.kube.transport import is_private

    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise UserError(f"{url} is not a URL: {error}") from None
    if parts.scheme not in ("http", "https") or parts.hostname in (None, "0.0.0.0", "::"):
        raise UserError(f"users cannot reach {url}; give --service, or a --url such as https://example.org")
    if not is_private(url):
        raise UserError(f"{url} would carry files and tickets unencrypted; give --cert-dir or an https --url")
    if cert_dir and (authority := cert_dir / "ca.crt").exists():
        return {"url": parts.geturl(), "certificateAuthority": authority.read_text()}
    return {"url": parts.geturl()}


def _quota(written: str) -> tuple[str, int]:
    from kuntur.api.notations.quantities import parse_quantity

    namespace, _, size = written.rpartition("=")
    with suppress(ValueError):
        if (amount := int(parse_quantity(size))) >= 0:
            return namespace, amount
    raise UserError(f"--quota: write {written!r} as a size such as 50Gi, or as physics=2Ti")
