"""The admission rules that give the match gate to the new pods of a managed namespace.

The API server itself decides which pods are exempt, both for the admission policy and for the webhook. An
exempt pod therefore never depends on the webhook.
"""

from collections.abc import Sequence
from typing import Any

from kuntur.api.names import GROUP, MANAGED_LABEL, MATCH_GATE

NAME = "kuntur-gating"
"""The name of the policy, of its binding and of the webhook's configuration."""
ADMISSION = "admissionregistration.k8s.io"
POLICY_VERSIONS = (f"{ADMISSION}/v1", f"{ADMISSION}/v1beta1")
"""The versions in which a cluster may serve MutatingAdmissionPolicy, the preferred one first."""
SERVICE_KINDS = ("ReplicaSet", "ReplicationController", "StatefulSet")

_OWNED_BY = (
    "object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false) && {})"
)
_PODS = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}
_MANAGED = {"matchLabels": {MANAGED_LABEL: "true"}}
_ADD_GATE = (
    "[has(object.spec.schedulingGates)"
    f" ? JSONPatch{{op: 'add', path: '/spec/schedulingGates/-', value: {{'name': '{MATCH_GATE}'}}}}"
    f" : JSONPatch{{op: 'add', path: '/spec/schedulingGates', value: [{{'name': '{MATCH_GATE}'}}]}}]"
)


def conditions(operator: str, namespace: str, service_kinds: Sequence[str]) -> list[dict[str, str]]:
    """The conditions under which a pod is gated, given the operator's user name and namespace."""
    is_daemon_or_task = f"(owner.kind == 'DaemonSet' || owner.apiVersion.startsWith('{GROUP}/'))"
    exemptions = {
        "in-a-system-namespace": "request.namespace.startsWith('kube-')",
        "in-kunturs-namespace": f"request.namespace == '{namespace}'",
        "made-by-the-operator": f"request.userInfo.username == '{operator}'",
        # Kubernetes refuses a gate on such a pod. The mirror of a static pod is one.
        "on-a-node": "object.spec.?nodeName.orValue('') != ''",
        "gated": f"object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == '{MATCH_GATE}')",
        # Anyone can write an owner reference, but only a cluster's controllers make pods in every namespace.
        "a-daemon-or-a-task": _OWNED_BY.format(is_daemon_or_task)
        + " && authorizer.group('').resource('pods').check('create').allowed()",
        "a-service": "object.spec.restartPolicy == 'Always' && "
        + _OWNED_BY.format(f"owner.kind in {list(service_kinds)}"),
    }
    return [{"name": f"not-{name}", "expression": f"!({test})"} for name, test in exemptions.items()]


def policy_spec(match_conditions: list[dict[str, str]]) -> dict[str, Any]:
    return {
        "failurePolicy": "Fail",
        "reinvocationPolicy": "Never",
        "matchConstraints": {"namespaceSelector": _MANAGED, "resourceRules": [_PODS]},
        "matchConditions": match_conditions,
        # An ApplyConfiguration would fail on a valid pod that repeats a variable or a port.
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": _ADD_GATE}}],
    }


def webhook(match_conditions: list[dict[str, str]]) -> dict[str, Any]:
    """The webhook's entry in its configuration, apart from `clientConfig`."""
    return {
        "name": f"gating.{GROUP}",
        "failurePolicy": "Fail",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 10,
        "namespaceSelector": _MANAGED,
        "rules": [_PODS],
        "matchConditions": match_conditions,
    }
