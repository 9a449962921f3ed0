"""The totals that the operator has saved, for the namespaces whose Jobs the caller may list."""

from aiohttp import web

from kuntur.client.queue.totals import load_totals
from kuntur.gateway.callers import require
from kuntur.gateway.context import CLIENT, SETTINGS
from kuntur.gateway.refusals import RefusalError


def add_routes(app: web.Application) -> None:
    app.add_routes([web.get("/v1/totals", _answer), web.get("/v1/namespaces/{namespace}/totals", _answer)])


async def _answer(request: web.Request) -> web.Response:
    namespace = request.match_info.get("namespace")
    await require(request, "list", "jobs", namespace)
    saved = await load_totals(request.app[CLIENT], request.app[SETTINGS].namespace)
    if saved is None:
        raise RefusalError(404, "the operator has saved no totals", "NotFound")
    return web.json_response(saved.of(namespace).model_dump(by_alias=True))
