"""/metrics, /healthz and /readyz. They are served by the scheduling thread, so they stall when it does."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from kuntur.controller.loop import Operator
from kuntur.errors import UserError


@asynccontextmanager
async def serve(operator: Operator, address: str, port: int) -> AsyncIterator[None]:
    def verdict(problems: list[str]) -> web.Response:
        return web.Response(status=503 if problems else 200, text="\n".join(problems or ["ok"]) + "\n")

    async def metrics(_: web.Request) -> web.Response:
        text = generate_latest(operator.metrics.registry)
        return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def health(_: web.Request) -> web.Response:
        return verdict(operator.stuck_parts())

    async def readiness(_: web.Request) -> web.Response:
        # A standby is ready, or a rolling update would wait for it for ever.
        ready = operator.runtime.loaded.is_set() or operator.runtime.lease.rival
        return verdict(([] if ready else ["still reading the cluster"]) + operator.stuck_parts())

    app = web.Application()
    app.add_routes([web.get("/metrics", metrics), web.get("/healthz", health), web.get("/readyz", readiness)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, address, port).start()
        except OSError as error:
            raise UserError(
                f"cannot serve metrics: {error.strerror}; choose another --metrics-port"
            ) from error
        yield
    finally:
        await runner.cleanup()
