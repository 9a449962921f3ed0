"""Starting the operator, and saying in one line why it cannot start."""

import asyncio

import kopf

from kuntur.api.crds import PLURALS
from kuntur.api.reports import LEASES
from kuntur.controller.endpoints import serve
from kuntur.controller.handlers import Handlers
from kuntur.controller.loop import Operator
from kuntur.controller.runtime import Runtime
from kuntur.controller.status import url_of
from kuntur.errors import UserError
from kuntur.kube.client import ApiError, Client, path
from kuntur.kube.connection import Connection


async def run(
    connection: Connection, *, namespace: str | None, address: str, port: int, patience: float
) -> None:
    async with Client(connection) as client:
        runtime = Runtime(client, namespace or connection.namespace, patience)
        operator = Operator(runtime)
        try:
            await _check_cluster(runtime)
            await operator.load_saved()
        except ApiError as error:
            trouble = "refuses the operator" if error.status in (401, 403) else "cannot be reached"
            raise UserError(f"the cluster at {connection.server} {trouble}: {error}") from error
        handlers = Handlers(operator)
        async with serve(operator, address, port):
            await kopf.operator(
                registry=handlers.registry,
                settings=handlers.settings,
                stop_flag=handlers.stop,
                standalone=True,
                clusterwide=True,
            )
        if handlers.loop and not handlers.loop.cancelled():
            handlers.loop.result()


async def _check_cluster(runtime: Runtime) -> None:
    client, one = runtime.client, {"limit": "1"}
    for plural in ("nodes", "pods"):
        await client.get(path(plural), one)
    await client.get(path("leases", runtime.namespace, group=LEASES), one)
    await _check_crds(client)
    probe = {"metadata": {"generateName": "kuntur-"}}
    try:
        await client.create(path("configmaps", runtime.namespace), probe, {"dryRun": "All"})
    except ApiError as error:
        if error.status != 404:
            raise
        raise UserError(
            f"there is no namespace {runtime.namespace}; create it, or set --namespace"
        ) from error


async def _check_crds(client: Client) -> None:
    """CRDs that were applied a moment ago take that moment to be served."""
    for last_try in (*[False] * 10, True):
        try:
            for plural in PLURALS:
                await client.get(url_of(plural), {"limit": "1"})
            return
        except ApiError as error:
            if error.status not in (404, 429, 503):
                raise
            if last_try:
                raise UserError(
                    f"the cluster at {client.connection.server} lacks Kuntur's CRDs;"
                    " run `kubectl apply -f crds/` or `kuntur crds | kubectl apply -f -`"
                ) from error
        await asyncio.sleep(0.3)
