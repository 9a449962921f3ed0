"""How a command talks to the API server. No request from here reaches the operator."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from kuntur.api.metadata import external_jobs
from kuntur.api.names import API_VERSION
from kuntur.errors import UserError
from kuntur.kube.client import ApiError, Client, Object, path
from kuntur.kube.connection import Connection
from kuntur.kube.gateway import GatewayError, Link
from kuntur.kube.reviews import own_identity
from kuntur.kube.summaries import Summaries

_T = TypeVar("_T")
_R = TypeVar("_R")

KINDS = {
    "jobs": "Job",
    "workflows": "Workflow",
    "machines": "Machine",
    "policies": "Policy",
    external_jobs.PLURAL: external_jobs.KIND,
}
_NAMESPACED = ("jobs", "workflows", external_jobs.PLURAL, "pods", "configmaps", "secrets", "events")
_AT_ONCE = 8


class _GatewayLink(AsyncExitStack):
    """Opens the link to the gateway when it is first needed."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = asyncio.Lock()
        self._link: Link | None = None

    async def get(self, client: Client) -> Link | None:
        async with self._lock:
            if not self._link and (link := await Link.for_user(client)):
                self._link = await self.enter_async_context(link)
        return self._link


@dataclass(frozen=True)
class Cluster:
    client: Client
    brief: Summaries
    namespace: str
    everywhere: bool
    """Whether lists span all namespaces."""
    _gateway: _GatewayLink = field(repr=False)

    async def gateway(self) -> Link | None:
        """The user's link to the gateway, or None if the cluster has no gateway. Do not close it."""
        return await self._gateway.get(self.client)

    @property
    def where(self) -> str:
        return "in any namespace" if self.everywhere else f"in namespace {self.namespace}"

    def url(self, plural: str, name: str | None = None, namespace: str | None = None) -> str:
        """The URL of an object of Kuntur's or of the core group.

        Without a name, it is the URL of the list of all the objects that the command's scope covers.
        """
        if not namespace and (name or not self.everywhere):
            namespace = self.namespace
        group = API_VERSION if plural in KINDS else "v1"
        return path(plural, namespace if plural in _NAMESPACED else None, name, group=group)

    def url_of(self, body: Object) -> str:
        return self.url(plural_of(body), body["metadata"]["name"], body["metadata"].get("namespace"))

    async def objects(self, plural: str, labels: str | None = None, name: str | None = None) -> list[Object]:
        return await self._list(self.client, plural, labels, name)

    async def summaries(
        self, plural: str, labels: str | None = None, name: str | None = None
    ) -> list[Object]:
        """List objects without their spec, and with only those status fields that are printer columns."""
        return await self._list(self.brief, plural, labels, name)

    async def user(self) -> str:
        return str((await own_identity(self.client))["username"])

    async def _list(self, client: Client, plural: str, labels: str | None, name: str | None) -> list[Object]:
        return [tidy(item, plural) async for item in client.items(self.url(plural), selecting(labels, name))]


def plural_of(body: Object) -> str:
    return "policies" if body["kind"] == "Policy" else f"{body['kind'].lower()}s"


def selecting(labels: str | None = None, name: str | None = None) -> dict[str, str]:
    """The query that selects objects by their labels or their name.

    A name that a user typed goes in a selector, because an empty name in a path would mean every object.
    """
    if labels and not (labels.strip() and labels.isascii()):  # the server would then select everything
        raise UserError(f"{labels!r} is not a label selector; write it like study=walks")
    query = {"labelSelector": labels} if labels else {}
    if name is not None:
        query["fieldSelector"] = "metadata.name=" + re.sub(r"[\\,=]", r"\\\g<0>", ascii(name)[1:-1])
    return query


def tidy(item: Object, plural: str) -> Object:
    item["metadata"].pop("managedFields", None)
    if plural in KINDS:
        item["kind"] = KINDS[plural]
    return item


async def for_each(items: Iterable[_T], act: Callable[[_T], Awaitable[_R]]) -> list[_R]:
    """Run `act` on every item, a few at a time. The first failure cancels the rest."""
    waiting = enumerate(items)
    results: dict[int, _R] = {}

    async def work() -> None:
        for place, item in waiting:
            results[place] = await act(item)

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(_AT_ONCE):
                workers.create_task(work())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [results[place] for place in sorted(results)]


@asynccontextmanager
async def open_cluster(connection: Connection, namespace: str, *, everywhere: bool) -> AsyncIterator[Cluster]:
    if not re.fullmatch(r"[-a-z0-9]+", namespace):
        raise UserError(f"{namespace!r} cannot name a namespace")
    async with Client(connection) as client, Summaries(connection) as brief, _GatewayLink() as gateway:
        try:
            yield Cluster(client, brief, namespace, everywhere, gateway)
        except ApiError as error:
            raise UserError(explain(error, connection)) from None


def explain(error: ApiError, connection: Connection) -> str:
    if isinstance(error, GatewayError) and error.status != 403:
        return str(error)
    if error.status == 0:
        return f"cannot reach the cluster at {connection.server}: {error}"
    if error.status == 401:
        return f"the cluster at {connection.server} does not accept your credentials; sign in again"
    if error.status == 403 and "cannot" in str(error):
        return f"{error}; ask an administrator of the namespace or the cluster for that right"
    if error.status == 404 and not error.names_an_object:
        return f"Kuntur is not installed in the cluster at {connection.server}"
    return str(error)
