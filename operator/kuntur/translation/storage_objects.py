"""Reads what matters to scheduling from claims, volumes, StorageClasses and CSIDrivers."""

from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

from kuntur.api.fields.selectors import AffinityTerm, NodeChoice, Requirement
from kuntur.api.pods.needs import read_terms

Body = Mapping[str, Any]

BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
_ZONE_LABELS = {
    f"{prefix}.kubernetes.io/{level}": f"topology.kubernetes.io/{level}"
    for prefix, level in product(("topology", "failure-domain.beta"), ("zone", "region"))
}
"""Each label that ties a volume to a zone or a region, and the label that has replaced it on nodes."""
_DEFAULT_MARKS = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)
_NEVER_ATTACHED = ("hostPath", "local", "nfs")


class Claim(NamedTuple):
    volume: str | None
    """The volume that the claim names. It is the claim's only if `bound` is true."""
    bound: bool
    storage_class: str | None
    one_pod: bool
    selected_node: str | None
    """The node for which kube-scheduler has asked the provisioner to make the volume."""
    fault: str | None


class Volume(NamedTuple):
    reach: tuple[NodeChoice, ...]
    is_shared: bool
    may_attach: bool
    """Whether it is of a kind that is attached to nodes, unless its driver says otherwise."""
    driver: str | None


class StorageClass(NamedTuple):
    reach: tuple[NodeChoice, ...]
    binds_on_first_use: bool
    provisions: bool
    is_default: bool
    created: str


class Driver(NamedTuple):
    attaches: bool


def _read_claim(body: Body) -> Claim:
    metadata, spec = body["metadata"], body.get("spec") or {}
    annotations, volume = metadata.get("annotations") or {}, spec.get("volumeName")
    fault = None
    if metadata.get("deletionTimestamp"):
        fault = "is being deleted"
    elif (body.get("status") or {}).get("phase") == "Lost":
        fault = f'has lost its volume "{volume}"'
    return Claim(
        volume,
        bool(volume) and BIND_COMPLETED in annotations,
        annotations.get("volume.beta.kubernetes.io/storage-class", spec.get("storageClassName")),
        "ReadWriteOncePod" in (spec.get("accessModes") or ()),
        annotations.get("volume.kubernetes.io/selected-node"),
        fault,
    )


def _read_volume(body: Body) -> Volume:
    spec = body.get("spec") or {}
    terms = ((spec.get("nodeAffinity") or {}).get("required") or {}).get("nodeSelectorTerms")
    affinity = [NodeChoice(terms=read_terms(terms))] if terms else []
    is_shared = any(mode.endswith("Many") for mode in spec.get("accessModes") or ())
    return Volume(
        (*affinity, *_zones(body["metadata"].get("labels") or {})),
        is_shared,
        not any(source in spec for source in _NEVER_ATTACHED),
        (spec.get("csi") or {}).get("driver"),
    )


def _zones(labels: Mapping[str, str]) -> Iterator[NodeChoice]:
    """Yield a choice for each zone label. As in Kubernetes, a node that is in no zone meets all of them."""
    in_no_zone = tuple(Requirement(key, "DoesNotExist") for key in _ZONE_LABELS)
    for key, successor in _ZONE_LABELS.items():
        if labels.get(key):
            zones = tuple(labels[key].split("__"))
            terms = [in_no_zone, (Requirement(key, "In", zones),)]
            if key != successor:
                terms.append((Requirement(key, "DoesNotExist"), Requirement(successor, "In", zones)))
            yield NodeChoice(terms=tuple(AffinityTerm(each, ()) for each in terms))


def _read_class(body: Body) -> StorageClass:
    metadata = body["metadata"]
    terms = tuple(
        AffinityTerm(
            tuple(
                Requirement(each["key"], "In", tuple(each["values"]))
                for each in topology.get("matchLabelExpressions") or ()
            ),
            (),
        )
        for topology in body.get("allowedTopologies") or ()
    )
    provisions = body.get("provisioner") != "kubernetes.io/no-provisioner"
    return StorageClass(
        (NodeChoice(terms=terms),) if terms and provisions else (),
        body.get("volumeBindingMode") == "WaitForFirstConsumer",
        provisions,
        "true" in map((metadata.get("annotations") or {}).get, _DEFAULT_MARKS),
        metadata.get("creationTimestamp") or "",
    )


def _read_driver(body: Body) -> Driver:
    return Driver((body.get("spec") or {}).get("attachRequired", True))


Facts = Claim | Volume | StorageClass | Driver


class Kind(NamedTuple):
    plural: str
    version: str
    read: Callable[[Body], Facts]
    facts: type[Facts]


KINDS = {
    "PersistentVolumeClaim": Kind("persistentvolumeclaims", "v1", _read_claim, Claim),
    "PersistentVolume": Kind("persistentvolumes", "v1", _read_volume, Volume),
    "StorageClass": Kind("storageclasses", "storage.k8s.io/v1", _read_class, StorageClass),
    "CSIDriver": Kind("csidrivers", "storage.k8s.io/v1", _read_driver, Driver),
}
