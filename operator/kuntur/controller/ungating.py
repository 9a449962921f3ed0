"""Letting the pods of other controllers go when Kuntur is removed."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Self

from pydantic import ValidationError

from kuntur.api.accounts import POLICY
from kuntur.api.fields.base import salvage
from kuntur.api.machine import MachineSpec
from kuntur.api.names import MATCH_GATE, POLICY_NAME
from kuntur.api.pods.needs import affinity_terms
from kuntur.api.pods.neighbours import REQUIRED
from kuntur.api.policy import PolicySpec
from kuntur.api.schema.gating import ADMISSION, NAME, POLICY_VERSIONS
from kuntur.controller.tracking.finalizers import unless_gone
from kuntur.controller.tracking.saved import read_document, reading
from kuntur.controller.tracking.status import url_of
from kuntur.kube.client import Client, Object, Query, path
from kuntur.scheduling.machines.registry import Machines
from kuntur.scheduling.model.changes import Changes
from kuntur.translation.jobs import owner_for
from kuntur.translation.machines import read_node
from kuntur.translation.pod_settings import read_settings, written_settings

GATING_RULES = (
    *(
        path(plural, name=NAME, group=version)
        for plural in ("mutatingadmissionpolicybindings", "mutatingadmissionpolicies")
        for version in POLICY_VERSIONS
    ),
    path("mutatingwebhookconfigurations", name=NAME, group=f"{ADMISSION}/v1"),
)
_SECONDS_TO_UNLOAD = 3
"""An API server loads its admission policies again every second, and does not say when it has done so."""


async def stop_gating(client: Client) -> bool:
    """Delete the rules that add the gate, and say whether there were any."""
    rules = [url for url in GATING_RULES if await client.find(url)]
    for url in rules:
        await client.delete(url)
    if rules:
        await asyncio.sleep(_SECONDS_TO_UNLOAD)
    return bool(rules)


class DataRules:
    """Knows which nodes deny the data of a pod. kube-scheduler must be told, since they may have no taint."""

    def __init__(self, policy: PolicySpec, denied: dict[str, frozenset[str]]) -> None:
        self._policy = policy
        self._denied = denied

    @classmethod
    async def read(cls, client: Client, namespace: str) -> Self:
        policy = await _read_policy(client, namespace)
        machines = Machines(policy, Changes())
        async for node in listed(client, path("nodes")):
            machines.set_node(node["metadata"]["name"], read_node(node, 0))
        async for each in listed(client, url_of("machines")):
            valid_terms = each.get("status", {}).get("validTerms") or {}
            terms, _ = salvage(MachineSpec, each.get("spec", {}), valid_terms)
            machines.set_terms(each["metadata"]["name"], terms)
        denied = {name: each.profile.denied for name, each in machines.by_name.items() if each.profile.denied}
        return cls(policy, denied)

    def barred(self, metadata: Object) -> list[str]:
        """Return the nodes that the pod must avoid. One with unreadable settings might carry any data."""
        settings = read_settings(written_settings(metadata))
        carried = owner_for(metadata["namespace"], metadata["name"], settings.spec).carries(self._policy)
        is_doubtful = bool(settings.unread or carried - self._policy.data_class_names)
        return sorted(name for name, denied in self._denied.items() if is_doubtful or denied & carried)


async def _read_policy(client: Client, namespace: str) -> PolicySpec:
    """Return the written Policy. The last valid one stands in if it is deleted, and for its mistakes."""
    with reading(namespace, POLICY):
        saved = await read_document(client, namespace, POLICY, latest_version=1)
        last_valid = saved["spec"] if saved else {}
    if written := await client.find(url_of("policies", name=POLICY_NAME)):
        with suppress(ValidationError):  # the old and the new fields do not fit together
            return salvage(PolicySpec, written.get("spec", {}), last_valid)[0]
    return salvage(PolicySpec, last_valid, {})[0]


async def listed(
    client: Client, url: str, query: Query | None = None, *, metadata_only: bool = False
) -> AsyncIterator[Object]:
    """Yield the objects of a collection. There are none if its CRD has been deleted first."""
    with unless_gone():
        async for each in client.items(url, query, metadata_only=metadata_only):
            yield each


def lifting(pod: Object, rules: DataRules) -> Object:
    """Return the patch that removes our gate, leaves the pod's other gates, and bars nodes from its data."""
    spec: Object = {"schedulingGates": [{"name": MATCH_GATE, "$patch": "delete"}]}
    if barred := rules.barred(pod["metadata"]):
        avoid = [{"key": "metadata.name", "operator": "NotIn", "values": [name]} for name in barred]
        terms = [
            {**term, "matchFields": [*term.get("matchFields", ()), *avoid]}
            for term in affinity_terms(pod["spec"]) or [{}]
        ]
        spec["affinity"] = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
    return {"metadata": {"uid": pod["metadata"]["uid"]}, "spec": spec}
