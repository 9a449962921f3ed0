"""The totals of a long queue, from the sums that the operator saves.

The sums name the version of the Jobs that they describe. They are used only if the API server confirms that
they lack no change from before the command began, so it does not matter whether an operator runs.
"""

import asyncio
from contextlib import suppress

from kuntur.api.fields.base import Excerpt
from kuntur.api.names import STEP_LABEL
from kuntur.api.totals import TOTALS, Sum
from kuntur.client.cluster.access import Cluster, tidy
from kuntur.client.pool.saved import operator_namespace
from kuntur.controller.tracking.saved import read_document, reading
from kuntur.errors import UserError
from kuntur.kube.client import ApiError, Client, Object
from kuntur.kube.long_lists import count_of

_TRIES = 10
_PAUSE = 0.4
_READ_SECONDS = 5
"""How long a silent gateway may keep the command from listing the Jobs instead."""


class SavedTotals(Excerpt):
    """The Jobs of Workflows' steps are left out, because a step with several runs counts as one Job."""

    resource_version: int
    """The sums are those of a list of the Jobs at this version."""
    sums: list[Sum]

    def of(self, namespace: str | None) -> "SavedTotals":
        """Return the totals of one namespace, or with None of all."""
        sums = [each for each in self.sums if namespace in (None, each.namespace)]
        return self.model_copy(update={"sums": sums})


async def summed_jobs(cluster: Cluster, count: int, asked_at: int) -> tuple[list[Sum], list[Object]] | None:
    """Return the sums of the Jobs that are no steps, and summaries of the others.

    Both are no older than the resourceVersion `asked_at`, at which there were `count` Jobs. Return None if
    the Jobs must be listed instead.
    """
    with suppress(ApiError, UserError, TimeoutError):
        namespace = await operator_namespace(cluster)
        for _ in range(_TRIES):
            if (saved := await asyncio.wait_for(_read(cluster, namespace), _READ_SECONDS)) is None:
                break
            if await _is_current(cluster, saved.resource_version, asked_at):
                steps = await _steps(cluster, saved.resource_version)
                summed = len(steps) + sum(each.jobs for each in saved.sums)
                # A watch also shows no change if it is cut short, or if the server's cache lags.
                if saved.resource_version >= asked_at or summed == count:
                    return saved.sums, steps
            await asyncio.sleep(_PAUSE)
    return None


async def load_totals(client: Client, namespace: str) -> SavedTotals | None:
    with reading(namespace, TOTALS):
        document = await read_document(client, namespace, TOTALS, 1)
        return SavedTotals.model_validate(document) if document else None


async def _read(cluster: Cluster, operators: str) -> SavedTotals | None:
    """The ConfigMap covers every namespace, so only administrators may read it. Others ask the gateway."""
    scope = None if cluster.everywhere else cluster.namespace
    try:
        saved = await load_totals(cluster.client, operators)
    except ApiError as error:
        if error.status != 403 or (link := await cluster.gateway()) is None:
            raise
        route = f"/v1/namespaces/{scope}/totals" if scope else "/v1/totals"
        return SavedTotals.model_validate(await link.call("GET", route))
    return saved and saved.of(scope)


async def _is_current(cluster: Cluster, version: int, asked_at: int) -> bool:
    """Whether no Job has changed after `version` and up to `asked_at`."""
    url = cluster.url("jobs")
    if version >= asked_at:  # unless the sums were restored from the backup of another cluster
        return version <= int((await count_of(cluster.client, url))[1])
    query = {"watch": "true", "resourceVersion": str(version), "timeoutSeconds": "1"}
    async for events in cluster.client.stream(url, query, seconds=10):
        for event in events:
            return event["type"] != "ERROR" and _version(event["object"]) > asked_at
    return True


async def _steps(cluster: Cluster, version: int) -> list[Object]:
    """List the Jobs of steps from the server's cache. Elsewhere a selector would make it read every Job."""
    query = {"labelSelector": STEP_LABEL, "resourceVersion": "0"}
    pages = [page async for page in cluster.brief.pages(cluster.url("jobs"), query)]
    if _version(pages[0]) < version:
        return await cluster.summaries("jobs", STEP_LABEL)
    return [tidy(each, "jobs") for page in pages for each in page["items"]]


def _version(body: Object) -> int:
    return int(body["metadata"]["resourceVersion"])
