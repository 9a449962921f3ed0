"""Building the pod for an attempt."""

import hashlib
from collections.abc import Iterable, Mapping

import orjson

from kuntur.api import names
from kuntur.api.fields.base import as_text
from kuntur.api.fields.selectors import Taint
from kuntur.api.job import JobSpec
from kuntur.api.pods.needs import NODE_TROUBLE, affinity_terms, read_tolerations
from kuntur.api.pods.neighbours import PREFERRED, REQUIRED, Neighbours
from kuntur.api.pods.placeholders import DO_NOT_EVICT
from kuntur.api.pods.template import with_device_limits, with_host_toleration, with_one_cpu, with_variables
from kuntur.api.pods.wiring import Wiring, service_name
from kuntur.controller.pods.transfers import add_transfers
from kuntur.controller.runtime.context import Transfers
from kuntur.kube.client import Object
from kuntur.scheduling.model.allocation import Attempt
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.resources import WEIGHT_UNIT
from kuntur.translation.jobs import pod_labels


def pod_name(job: Job, index: int, attempt: int | str) -> str:
    """Return the name of an attempt's pod, which is short enough to be a host name.

    The same attempt always gets the same name, so a repeated create is harmless.
    """
    digest = hashlib.sha256(job.uid.encode()).hexdigest()[:8]
    return f"{job.owner.job[:40].rstrip('.-')}-{digest}-{index}-{attempt}"


def wiring_of(job: Job, index: int) -> Wiring:
    return Wiring(service_name(job.owner.job, job.uid), job.workload.gang_of(index))


def owner_reference(job: Job) -> Object:
    owner = {"apiVersion": names.API_VERSION, "kind": "Job", "name": job.owner.job, "uid": job.uid}
    return {**owner, "controller": True, "blockOwnerDeletion": True}


def build_pod(
    job: Job,
    written: JobSpec,
    attempt: Attempt,
    item: Mapping[str, str],
    *,
    one_cpu: bool,
    transfers: Transfers | None = None,
    directly: bool = False,
) -> Object:
    written = _grown(written, job.tasks.tries(attempt.index).memory)
    pod = _build(job, written, attempt.index, attempt.number, item, one_cpu, transfers)
    pod["metadata"]["annotations"] |= booking_annotations(attempt)
    pod["spec"]["terminationGracePeriodSeconds"] = attempt.grace_period
    if attempt.neighbours:
        _drop_min_domains(pod["spec"], attempt.neighbours)
    if directly:
        _tolerate_own_taints(pod["spec"], attempt.machine)
        pod["spec"]["nodeName"] = attempt.machine.name
        pod["metadata"]["annotations"][names.DIRECT_ANNOTATION] = "true"
    else:
        place(pod["spec"], attempt)
    return pod


def booking_annotations(attempt: Attempt) -> dict[str, str]:
    """Return the annotations from which a restarted operator rebuilds the attempt."""
    annotations, owner = {names.MACHINE_ANNOTATION: attempt.machine.name}, attempt.owner
    if max_runtime := attempt.first_runtime or attempt.max_runtime:
        annotations[names.MAX_RUNTIME_ANNOTATION] = repr(max_runtime)
    if bound := attempt.bound:
        annotations[names.RUNTIME_BOUND_ANNOTATION] = f"{bound.placed} {bound.until!r}"
    if owner.group:
        annotations[names.GROUP_ANNOTATION] = owner.group
    if attempt.job_class:
        annotations[names.JOB_CLASS_ANNOTATION] = attempt.job_class
    if attempt.licences:
        amounts = {name: amount / WEIGHT_UNIT for name, amount in attempt.licences}
        annotations[names.LICENCES_ANNOTATION] = orjson.dumps(amounts).decode()
    if owner.data_classes:
        annotations[names.DATA_CLASSES_ANNOTATION] = ",".join(owner.data_classes)
    return annotations


def place(spec: Object, attempt: Attempt) -> None:
    """Pin a pod to the attempt's machine, and let it tolerate Kuntur's taints there."""
    _tolerate_own_taints(spec, attempt.machine)
    _pin(spec, attempt.machine.name, [each.name for each in attempt.alternatives])


def _tolerate_own_taints(spec: Object, machine: Machine) -> None:
    # After the machine's terms change, the node's taints take a moment to follow. The pod therefore tolerates
    # both the wanted taints and the current ones.
    _tolerate(spec, dict.fromkeys((*machine.own_taints, *machine.taints_in_place)))


def build_trial_pod(
    job: Job, written: JobSpec, *, one_cpu: bool, transfers: Transfers | None = None, memory: int = 0
) -> Object:
    """Build a pod for a dry run. It is like a task's pod, but has no machine and no item."""
    pod = _build(job, _grown(written, memory), 0, 0, {}, one_cpu, transfers)
    pod["metadata"]["name"] = pod_name(job, 0, "check")
    return pod


def _grown(written: JobSpec, memory: int) -> JobSpec:
    if not (memory and written.grow_memory):
        return written
    spec = written.grow_memory.grow(written.template["spec"], memory)
    return written.model_copy(update={"template": {**written.template, "spec": spec}})


def _build(
    job: Job,
    written: JobSpec,
    index: int,
    attempt: int,
    item: Mapping[str, str],
    one_cpu: bool,
    transfers: Transfers | None,
) -> Object:
    template = with_one_cpu(written.template) if one_cpu else orjson.loads(orjson.dumps(written.template))
    variables = {names.INDEX_VARIABLE: str(index), names.ATTEMPT_VARIABLE: str(attempt), **item}
    template = with_variables(with_host_toleration(template, written.dedicated_host), variables)
    spec, metadata = with_device_limits(template["spec"]), template.get("metadata") or {}
    spec["restartPolicy"] = "Never"
    _tolerate(spec, NODE_TROUBLE)
    labels = pod_labels(job.owner, written, index, job.workload.gang_of(index)[0])
    if written.gang:
        wiring = wiring_of(job, index)
        wiring.connect(spec, index, attempt)
        labels[names.SERVICE_LABEL] = wiring.service
    own_containers = ",".join(str(each.get("name")) for each in spec["containers"])
    if transfers and written.uses_gateway:
        add_transfers(spec, written, transfers)
    for container in (*spec["containers"], *(spec.get("initContainers") or ())):
        container["terminationMessagePolicy"] = "FallbackToLogsOnError"
    user = {names.USER_ANNOTATION: job.owner.user} if job.owner.user else {}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": pod_name(job, index, attempt),
            "namespace": job.owner.namespace,
            "labels": labels,
            "annotations": {
                **DO_NOT_EVICT,
                **_texts(metadata.get("annotations")),
                names.ATTEMPT_ANNOTATION: str(attempt),
                names.CONTAINERS_ANNOTATION: own_containers,
                **user,
            },
            "ownerReferences": [owner_reference(job)],
            "finalizers": [names.FINALIZER],
        },
        "spec": spec,
    }


def _texts(written: Object | None) -> Object:
    return {key: as_text(value) for key, value in (written or {}).items()}


def _tolerate(spec: Object, taints: Iterable[Taint]) -> None:
    own = read_tolerations(spec)
    spec["tolerations"] = [
        *(spec.get("tolerations") or ()),
        *(
            {"key": taint.key, "operator": "Exists", "effect": taint.effect}
            for taint in taints
            if not any(each.covers(taint) for each in own)
        ),
    ]


def _drop_min_domains(spec: Object, modelled: Neighbours) -> None:
    """Remove `minDomains` from the spread constraints that Kuntur enforces.

    kube-scheduler counts only the domains that the pin leaves, so it would always find too few.
    """
    keys = {each.key for each in modelled.spread if each.required and each.honours_affinity}
    for constraint in spec.get("topologySpreadConstraints") or ():
        if constraint["topologyKey"] in keys:
            constraint.pop("minDomains", None)


def _pin(spec: Object, booked: str, alternatives: list[str]) -> None:
    """Restrict the pod to these nodes with required node affinity, and make it prefer the booked one.

    Affinity terms are alternatives and can name only one node, so each term is repeated for each node.
    """

    def only(machine: str) -> Object:
        return {"key": "metadata.name", "operator": "In", "values": [machine]}

    terms = [
        {**term, "matchFields": [*(term.get("matchFields") or ()), only(machine)]}
        for machine in (booked, *alternatives)
        for term in affinity_terms(spec) or [{}]
    ]
    affinity = spec["affinity"] = spec.get("affinity") or {}
    node_affinity = affinity["nodeAffinity"] = affinity.get("nodeAffinity") or {}
    node_affinity[REQUIRED] = {"nodeSelectorTerms": terms}
    if alternatives:
        preference = {"weight": 100, "preference": {"matchFields": [only(booked)]}}
        node_affinity[PREFERRED] = [*(node_affinity.get(PREFERRED) or ()), preference]
