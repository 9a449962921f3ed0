"""The gateway's routes, put together."""

from collections.abc import Callable
from dataclasses import asdict

from aiohttp import web
from prometheus_client import CollectorRegistry

from kuntur.gateway import refusals
from kuntur.gateway.answers import history, pool, totals
from kuntur.gateway.attempts import ending
from kuntur.gateway.callers import CALLERS, Callers, User, caller, no_strangers
from kuntur.gateway.context import CLIENT, METRICS, SETTINGS, Settings
from kuntur.gateway.estimates import routes as estimates
from kuntur.gateway.spool.serving import add_spool
from kuntur.kube.client import Client

_MOST_BYTES_READ_WHOLE = 64 * 2**20
"""The limit of `request.read()`. A body that a route streams has no limit here."""


def _add_basics(app: web.Application) -> None:
    async def health(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def whoami(request: web.Request) -> web.Response:
        who = await caller(request)
        return web.json_response({"user": who.name} if isinstance(who, User) else {"task": asdict(who)})

    app.add_routes([web.get("/healthz", health), web.get("/v1/whoami", whoami)])


PARTS: list[Callable[[web.Application], None]] = [
    _add_basics,
    add_spool,
    ending.add_routes,
    pool.add_routes,
    totals.add_routes,
    history.add_routes,
    estimates.add_routes,
]
"""Each part adds its routes under /v1/, and any work in the background to `app.cleanup_ctx`."""


def application(client: Client, settings: Settings) -> web.Application:
    app = web.Application(
        middlewares=[refusals.as_json, no_strangers], client_max_size=_MOST_BYTES_READ_WHOLE
    )
    app.on_response_prepare.append(refusals.note_reply)
    app[CLIENT], app[SETTINGS] = client, settings
    app[CALLERS], app[METRICS] = Callers(client), CollectorRegistry()
    for add in PARTS:
        add(app)
    return app
