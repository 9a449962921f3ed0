"""What the operator has saved, which the chart's readers may read."""

from dataclasses import dataclass

from kuntur.api.accounts import POLICY, SavedAccounts
from kuntur.api.names import USUAL_NAMESPACE
from kuntur.api.policy import PolicySpec
from kuntur.client.cluster.access import Cluster
from kuntur.client.pool.rights import as_reader
from kuntur.controller.pool.account_store import AccountStore
from kuntur.controller.tracking.saved import read_document, reading
from kuntur.kube.client import ApiError, Client, Object
from kuntur.kube.lease import leases_everywhere


@dataclass(frozen=True)
class SavedState:
    namespace: str
    """The operator's."""
    policy: PolicySpec
    """The one in force, which an invalid Policy object is not."""
    accounts: SavedAccounts | None
    written_policy: Object
    """The same policy as it was written."""

    @classmethod
    def of(cls, namespace: str, policy: Object, accounts: SavedAccounts | None) -> "SavedState":
        with reading(namespace, POLICY):
            return cls(namespace, PolicySpec.model_validate(policy), accounts, policy)


async def read_saved(cluster: Cluster) -> SavedState:
    """Read with the user's own rights. For any user, call `read_pool` instead."""
    namespace = await operator_namespace(cluster)
    with as_reader():
        return await load_saved(cluster.client, namespace)


async def load_saved(client: Client, namespace: str) -> SavedState:
    with reading(namespace, POLICY):
        policy = (await read_document(client, namespace, POLICY, 1) or {"spec": {}})["spec"]
    return SavedState.of(namespace, policy, await AccountStore(client, namespace).load())


async def operator_namespace(cluster: Cluster) -> str:
    """The namespace of the operator that was the leader most recently."""
    try:
        leases = await leases_everywhere(cluster.client)
    except ApiError as error:
        if error.status != 403:
            raise
        leases = []
    latest = max(leases, key=lambda lease: lease["spec"].get("renewTime", ""), default=None)
    return str(latest["metadata"]["namespace"]) if latest else USUAL_NAMESPACE
