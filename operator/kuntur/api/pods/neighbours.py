"""The constraints that depend on other pods: host ports, pod anti-affinity and topology spread."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from kuntur.api.fields.selectors import Labels, Requirement, read_requirements
from kuntur.api.files import is_sidecar
from kuntur.api.names import GANG_LABEL, INDEX_LABEL

Part = Mapping[str, Any]
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
EVERY_ADDRESS = "0.0.0.0"


class HostPort(NamedTuple):
    number: int
    protocol: str = "TCP"
    address: str = EVERY_ADDRESS

    def clashes_with(self, other: "HostPort") -> bool:
        overlap = self.address == other.address or EVERY_ADDRESS in (self.address, other.address)
        return overlap and (self.number, self.protocol) == (other.number, other.protocol)

    def __str__(self) -> str:
        return f"{self.number}/{self.protocol}" + (
            "" if self.address == EVERY_ADDRESS else f" on {self.address}"
        )


class Peers(NamedTuple):
    """The pods that a label selector picks in one namespace. The pod that has the selector is among them."""

    namespace: str
    selector: frozenset[Requirement]


class Apart(NamedTuple):
    """A term of pod anti-affinity. Nodes with the same value of the label `key` form one domain."""

    peers: Peers
    key: str
    weight: int = 0
    """The weight of a preferred term, or 0 if the term is required."""


class Spread(NamedTuple):
    """A topology spread constraint."""

    peers: Peers
    key: str
    max_skew: int = 1
    required: bool = True
    min_domains: int = 1
    honours_affinity: bool = True
    honours_taints: bool = False


class Neighbours(NamedTuple):
    ports: tuple[HostPort, ...] = ()
    apart: tuple[Apart, ...] = ()
    spread: tuple[Spread, ...] = ()
    beyond_job: tuple[str, ...] = ()
    """The kinds of required term that are about other pods than the job's own, or other namespaces."""

    @property
    def peers(self) -> set[Peers]:
        """The selectors under which the pod is counted."""
        return {each.peers for each in self.apart} | {each.peers for each in self.spread}


def read_neighbours(spec: Part, labels: Labels, namespace: str) -> Neighbours | None:
    """Read the constraints of a pod that has these labels, or return None if it has none.

    A term is modelled if its selector picks every task of the pod's own job.
    """
    anti = (spec.get("affinity") or {}).get("podAntiAffinity") or {}
    apart, spread, beyond_job = [], [], []
    weighted = [(each["podAffinityTerm"], each["weight"]) for each in anti.get(PREFERRED) or ()]
    for term, weight in (*((each, 0) for each in anti.get(REQUIRED) or ()), *weighted):
        if peers := _peers(term, labels, namespace):
            apart.append(Apart(peers, term["topologyKey"], weight))
        if not weight and _reaches_others(term, peers):
            beyond_job.append("anti-affinity to other pods")
    for term in spec.get("topologySpreadConstraints") or ():
        required = term["whenUnsatisfiable"] == "DoNotSchedule"
        # For spreading, Kubernetes counts no pod if the selector is empty.
        if (peers := _peers(term, labels, namespace)) and peers.selector:
            spread.append(
                Spread(
                    peers,
                    term["topologyKey"],
                    term["maxSkew"],
                    required,
                    term.get("minDomains") or 1,
                    honours_affinity=term.get("nodeAffinityPolicy") != "Ignore",
                    honours_taints=term.get("nodeTaintsPolicy") == "Honor",
                )
            )
        if required and _reaches_others(term, peers):
            beyond_job.append("spread among other pods")
    found = Neighbours(host_ports(spec), tuple(apart), tuple(spread), tuple(dict.fromkeys(beyond_job)))
    return found if any(found) else None


def host_ports(spec: Part) -> tuple[HostPort, ...]:
    """Return the node's ports that the pod holds. An init container's count only if it is a sidecar."""
    sidecars = filter(is_sidecar, spec.get("initContainers") or ())
    ports = {
        HostPort(number, port.get("protocol") or "TCP", port.get("hostIP") or EVERY_ADDRESS)
        for container in (*spec["containers"], *sidecars)
        for port in container.get("ports") or ()
        if (number := port.get("hostPort") or (spec.get("hostNetwork") and port.get("containerPort")))
    }
    return tuple(sorted(ports))


def _peers(term: Part, labels: Labels, namespace: str) -> Peers | None:
    if term.get("labelSelector") is None or not _covers(term, namespace):
        return None
    selector = frozenset(_selector(term, labels))
    if any(each.key == INDEX_LABEL and each.operator != "Exists" for each in selector):
        return None  # each task has another index
    if not all(each.met_by(labels) for each in selector):
        return None
    # The tasks of a job have the same needs, so a term about the pod's own gang is applied to all its gangs.
    any_gang = Requirement(GANG_LABEL, "Exists", ())
    own_gang = {each for each in selector if (each.key, each.operator) == (GANG_LABEL, "In")}
    return Peers(namespace, selector - own_gang | {any_gang} if own_gang else selector)


def _selector(term: Part, labels: Labels) -> Iterator[Requirement]:
    written = term["labelSelector"]
    yield from (Requirement(key, "In", (value,)) for key, value in (written.get("matchLabels") or {}).items())
    yield from read_requirements(written, "matchExpressions")
    for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")):
        yield from (
            Requirement(key, operator, (labels[key],)) for key in term.get(field) or () if key in labels
        )


def _covers(term: Part, namespace: str) -> bool:
    """Return whether the term is known to look at pods in the pod's own namespace."""
    listed, selector = term.get("namespaces") or (), term.get("namespaceSelector")
    return namespace in listed or (not listed if selector is None else not any(selector.values()))


def _reaches_others(term: Part, peers: Peers | None) -> bool:
    if term.get("labelSelector") is None:
        return False
    return peers is None or term.get("namespaceSelector") is not None or len(term.get("namespaces") or ()) > 1
