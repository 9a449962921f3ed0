"""What a pod spec asks of a node, worked out as Kubernetes does."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from kuntur.api.fields.selectors import (
    AffinityTerm,
    Labels,
    NodeChoice,
    Requirement,
    Taint,
    Toleration,
    read_requirements,
)
from kuntur.api.files import is_sidecar
from kuntur.api.notations.quantities import Amounts, parse_amounts
from kuntur.api.pods.claims import Claims, read_claims
from kuntur.api.pods.footprint import NO_FOOTPRINT, Footprint, footprint_of
from kuntur.api.pods.neighbours import PREFERRED, REQUIRED, Neighbours, read_neighbours

PodSpec = Mapping[str, Any]

NODE_TROUBLE = [Taint(f"node.kubernetes.io/{key}", "", "NoExecute") for key in ("not-ready", "unreachable")]
"""Every pod that Kuntur places tolerates these taints. Otherwise Kubernetes would evict the pod from a silent
node after five minutes, whatever `lostAfter` says."""


class Needs(NamedTuple):
    requests: Amounts
    nodes: NodeChoice = NodeChoice()
    tolerations: tuple[Toleration, ...] = ()
    preferred: tuple[tuple[int, AffinityTerm], ...] = ()
    """The terms of preferred node affinity, each after its weight."""
    neighbours: Neighbours | None = None
    """None if the pod has no constraint that depends on other pods."""
    unmodelled: tuple[str, ...] = ()
    """The kinds of constraint for which kube-scheduler may refuse a node that Kuntur would accept."""
    footprint: Footprint = NO_FOOTPRINT
    claims: Claims = Claims()


def pod_needs(spec: PodSpec, labels: Labels | None = None, namespace: str = "") -> Needs:
    """Read a pod spec. The pod's labels and namespace decide which of its selectors pick the pod itself."""
    neighbours = read_neighbours(spec, labels or {}, namespace)
    selector = sorted((spec.get("nodeSelector") or {}).items())
    return Needs(
        pod_requests(spec),
        NodeChoice(
            tuple(Requirement(key, "In", (value,)) for key, value in selector),
            read_terms(affinity_terms(spec)),
        ),
        read_tolerations(spec),
        preferred=tuple(
            (each["weight"], _term(each.get("preference") or {}))
            for each in _node_affinity(spec).get(PREFERRED) or ()
        ),
        neighbours=neighbours,
        unmodelled=(*(neighbours.beyond_job if neighbours else ()), *_unmodelled(spec)),
        footprint=pod_footprint(spec),
        claims=read_claims(spec),
    )


def read_tolerations(spec: PodSpec) -> tuple[Toleration, ...]:
    return tuple(
        Toleration(**{field: each[field] for field in Toleration._fields if each.get(field)})
        for each in spec.get("tolerations") or ()
    )


def _unmodelled(spec: PodSpec) -> Iterator[str]:
    if ((spec.get("affinity") or {}).get("podAffinity") or {}).get(REQUIRED):
        yield "affinity to other pods"
    if spec.get("resourceClaims"):
        yield "resource claims"
    if spec.get("schedulerName") not in (None, "", "default-scheduler"):
        yield "another scheduler"


def pod_requests(spec: PodSpec) -> Amounts:
    """Return the most that the pod requests at any moment of its life."""
    # A request for the pod as a whole replaces its containers' sum. A limit does so only if there is none.
    whole, peak = spec.get("resources") or {}, _peak(spec, _requests)
    amounts = Counter({**parse_amounts(whole.get("limits")), **peak, **parse_amounts(whole.get("requests"))})
    amounts.update(parse_amounts(spec.get("overhead")))
    return dict(amounts)


def pod_footprint(spec: PodSpec) -> Footprint:
    limits, overhead = {**_peak(spec, _limits), **_limits(spec)}, parse_amounts(spec.get("overhead"))
    with_overhead = {name: amount + overhead.get(name, 0) for name, amount in limits.items() if amount}
    return footprint_of(spec, pod_requests(spec), with_overhead)


def _peak(spec: PodSpec, amounts_of: Callable[[Mapping[str, Any]], Amounts]) -> Amounts:
    """Return the largest sum over the containers that run at the same time.

    A sidecar's amounts are added to those of every container that starts after it.
    """
    sidecars: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in spec.get("initContainers") or ():
        if is_sidecar(container):
            sidecars.update(amounts_of(container))
        else:
            peak |= sidecars + Counter(amounts_of(container))
    for container in spec["containers"]:
        sidecars.update(amounts_of(container))
    return peak | sidecars


def affinity_terms(spec: PodSpec) -> list[dict[str, Any]]:
    return (_node_affinity(spec).get(REQUIRED) or {}).get("nodeSelectorTerms") or []


def _node_affinity(spec: PodSpec) -> Mapping[str, Any]:
    return (spec.get("affinity") or {}).get("nodeAffinity") or {}


def _requests(container: Mapping[str, Any]) -> Amounts:
    resources = container.get("resources") or {}
    return parse_amounts({**(resources.get("limits") or {}), **(resources.get("requests") or {})})


def _limits(container: Mapping[str, Any]) -> Amounts:
    return parse_amounts((container.get("resources") or {}).get("limits"))


def read_terms(terms: Iterable[Mapping[str, Any]]) -> tuple[AffinityTerm, ...]:
    return tuple(map(_term, terms))


def _term(term: Mapping[str, Any]) -> AffinityTerm:
    return AffinityTerm(read_requirements(term, "matchExpressions"), read_requirements(term, "matchFields"))
