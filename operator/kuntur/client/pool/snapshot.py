"""All that is known of the pool at one moment.

One of the chart's readers gets it from the API server. Anyone else gets it from the gateway, which leaves out
the names of other namespaces' jobs.
"""

from dataclasses import dataclass

from kuntur.api.accounts import SavedAccounts
from kuntur.api.names import API_VERSION
from kuntur.api.reports import AGENT_LABEL, LEASES, read_lease
from kuntur.client.cluster.access import Cluster, tidy
from kuntur.client.pool.rights import NotAReaderError, as_reader
from kuntur.client.pool.saved import SavedState, load_saved, read_saved
from kuntur.kube.client import ApiError, Client, Object, path
from kuntur.scheduling.model.machine import OwnerReport
from kuntur.translation.machines import dated, owner_report


@dataclass(frozen=True)
class Snapshot:
    machines: list[Object]
    saved: SavedState
    reports: dict[str, OwnerReport]
    """What the agents say of their machines' owners, by node."""

    def to_document(self) -> Object:
        saved = self.saved
        return {
            "namespace": saved.namespace,
            "policy": saved.written_policy,
            "accounts": saved.accounts and saved.accounts.model_dump(by_alias=True),
            "machines": self.machines,
            "reports": {node: list(report) for node, report in self.reports.items()},
        }

    @classmethod
    def from_document(cls, document: Object) -> "Snapshot":
        accounts = document["accounts"] and SavedAccounts.model_validate(document["accounts"])
        return cls(
            document["machines"],
            SavedState.of(document["namespace"], document["policy"], accounts),
            {node: OwnerReport(*report) for node, report in document["reports"].items()},
        )


async def read_pool(cluster: Cluster, namespace: str | None = None, *, machines: bool = True) -> Snapshot:
    """Read the pool as a member of the namespace, which is by default the cluster's.

    With `machines` false, only the Policy and the accounts are read. Raise NotAReaderError if the user has no
    way to read the pool.
    """
    try:
        with as_reader():
            listed = await _list_machines(cluster.client) if machines else []
            saved = await read_saved(cluster)
            reports = await _read_reports(cluster.client, saved.namespace) if machines else {}
    except NotAReaderError as refusal:
        return await _ask_gateway(cluster, namespace or cluster.namespace, refusal, machines=machines)
    return Snapshot(listed, saved, reports)


async def read_machines(cluster: Cluster) -> list[Object]:
    try:
        with as_reader():
            return await _list_machines(cluster.client)
    except NotAReaderError as refusal:
        return (await _ask_gateway(cluster, cluster.namespace, refusal, machines=True)).machines


async def load_pool(client: Client, operator_namespace: str, *, machines: bool) -> Snapshot:
    """Read the pool with the client's own rights, as the gateway does."""
    saved = await load_saved(client, operator_namespace)
    if not machines:
        return Snapshot([], saved, {})
    return Snapshot(await _list_machines(client), saved, await _read_reports(client, operator_namespace))


async def _ask_gateway(
    cluster: Cluster, namespace: str, refusal: NotAReaderError, *, machines: bool
) -> Snapshot:
    try:
        if link := await cluster.gateway():
            route = f"/v1/namespaces/{namespace}/{'pool' if machines else 'accounts'}"
            return Snapshot.from_document(await link.call("GET", route))
    except ApiError as error:
        advice = "; choose a namespace of yours with -n" if error.reason == "NotAMember" else ""
        raise NotAReaderError(f"the pool cannot be read through the gateway: {error}{advice}") from error
    raise refusal


async def _list_machines(client: Client) -> list[Object]:
    return [tidy(item, "machines") async for item in client.items(path("machines", group=API_VERSION))]


async def _read_reports(client: Client, namespace: str) -> dict[str, OwnerReport]:
    reports, url = {}, path("leases", namespace, group=LEASES)
    async for lease in client.items(url, {"labelSelector": AGENT_LABEL}):
        if report := read_lease(lease):
            reports[report.node] = owner_report(report, dated(lease, report))
    return reports
