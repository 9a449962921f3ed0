"""What a pod counts against limits per resource, in the terms of a ResourceQuota."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from kuntur.api.notations.quantities import Amounts, format_amount, parse_amounts
from kuntur.api.pods.neighbours import PREFERRED, REQUIRED

STORED_PODS = "count/pods"
"""The only resource that a finished pod still counts against."""
_NATIVE = ("cpu", "memory", "ephemeral-storage")


class Footprint(NamedTuple):
    amounts: tuple[tuple[str, int], ...] = ()
    """The pod's amount of each resource, sorted by the name that `full_name` gives, without zeros."""
    scopes: tuple[tuple[str, str], ...] = ()
    """The quota scopes that the pod is in, as labels. Only PriorityClass has a value."""

    def finished(self) -> "Footprint":
        return Footprint(((STORED_PODS, 1),), self.scopes)

    def with_amounts(self, amounts: Amounts) -> "Footprint":
        merged = dict(self.amounts) | amounts
        return Footprint(tuple(sorted(each for each in merged.items() if each[1])), self.scopes)


NO_FOOTPRINT = Footprint()


def footprint_of(spec: Mapping[str, Any], requests: Amounts, limits: Amounts) -> Footprint:
    has_share = any(amounts.get(name) for amounts in (requests, limits) for name in ("cpu", "memory"))
    scopes = {
        "NotTerminating" if spec.get("activeDeadlineSeconds") is None else "Terminating": "",
        "NotBestEffort" if has_share else "BestEffort": "",
    }
    if priority_class := spec.get("priorityClassName"):
        scopes["PriorityClass"] = priority_class
    if any(term.get("namespaces") or term.get("namespaceSelector") is not None for term in _pod_terms(spec)):
        scopes["CrossNamespacePodAffinity"] = ""
    return Footprint((), tuple(scopes.items())).with_amounts(
        {
            "pods": 1,
            STORED_PODS: 1,
            **{f"requests.{name}": amount for name, amount in requests.items()},
            **{f"limits.{name}": amount for name, amount in limits.items() if name in _NATIVE},
        }
    )


def full_name(resource: str) -> str:
    """Return the long form of a quota's resource name: `cpu` is short for `requests.cpu`."""
    return f"requests.{resource}" if resource in _NATIVE or resource.startswith("hugepages-") else resource


def parse_quota_amount(resource: str, written: object) -> int:
    (amount,) = parse_amounts({_bare(resource): written}).values()
    return amount


def format_quota_amount(resource: str, amount: int) -> str:
    name = _bare(resource)
    return format_amount(name, amount) if name in _NATIVE or name.startswith("hugepages-") else str(amount)


def _bare(resource: str) -> str:
    return resource.removeprefix("requests.").removeprefix("limits.")


def _pod_terms(spec: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    for kind in ("podAffinity", "podAntiAffinity"):
        rules = (spec.get("affinity") or {}).get(kind) or {}
        yield from rules.get(REQUIRED) or ()
        for each in rules.get(PREFERRED) or ():
            yield each.get("podAffinityTerm") or {}
