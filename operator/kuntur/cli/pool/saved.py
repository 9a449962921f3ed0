"""What the operator has saved, which every user may read."""

from dataclasses import dataclass

import orjson

from kuntur.api.accounts import ACCOUNTS, POLICY, SavedAccounts, config_map_of
from kuntur.api.names import USUAL_NAMESPACE
from kuntur.api.policy import PolicySpec
from kuntur.cli.access import Cluster
from kuntur.errors import UserError
from kuntur.kube.client import ApiError, Object, path
from kuntur.kube.lease import leases_everywhere


@dataclass(frozen=True)
class SavedState:
    namespace: str
    """The operator's."""
    policy: PolicySpec
    """The one in force, which an invalid Policy object is not."""
    accounts: SavedAccounts | None


async def read_saved(cluster: Cluster) -> SavedState:
    namespace = await _operator_namespace(cluster)
    try:
        policy = await _document(cluster, namespace, POLICY) or {"spec": {}}
        return SavedState(
            namespace, PolicySpec.model_validate(policy["spec"]), await read_accounts(cluster, namespace)
        )
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"what the operator saved in {namespace} is damaged, or from a later Kuntur"
        ) from error


async def read_accounts(cluster: Cluster, namespace: str) -> SavedAccounts | None:
    document = await _document(cluster, namespace, ACCOUNTS)
    return SavedAccounts.model_validate(document) if document else None


async def _document(cluster: Cluster, namespace: str, subject: str) -> Object | None:
    name, key = config_map_of(subject)
    found = await cluster.client.find(path("configmaps", namespace, name))
    return dict(orjson.loads(found["data"][key])) if found else None


async def _operator_namespace(cluster: Cluster) -> str:
    """That of the operator which led last."""
    try:
        leases = await leases_everywhere(cluster.client)
    except ApiError as error:
        if error.status != 403:
            raise
        leases = []
    latest = max(leases, key=lambda lease: lease["spec"].get("renewTime", ""), default=None)
    return str(latest["metadata"]["namespace"]) if latest else USUAL_NAMESPACE
