"""The attributes that expressions see."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from kuntur.api.machine import MachineSpec
from kuntur.classad import Expression, Value, make_ad
from kuntur.scheduling.machine import Node
from kuntur.scheduling.resources import MIB

if TYPE_CHECKING:
    from kuntur.scheduling.job import Job

Path = tuple[str, ...]

_ARCH = {"amd64": "X86_64", "386": "INTEL", "arm64": "aarch64"}
_CLOCK: frozenset[Path] = frozenset({(), ("clockmin",), ("clockday",)})


def job_ad(job: Job) -> dict[str, Value]:
    spec, requests = job.spec, job.requests
    ad = make_ad(spec.attributes)
    ad.update(
        owner=spec.user or job.owner.namespace,
        namespace=job.owner.namespace,
        jobname=job.owner.job,
        jobprio=spec.priority,
        qdate=int(job.created),
        requestcpus=_cores(requests.cpu),
        requestmemory=-(-requests.memory // MIB),
        requestgpus=requests.gpus,
        requestdisk=-(-requests.disk // 1024),
    )
    if spec.max_runtime:
        ad["maxruntime"] = int(spec.max_runtime)
    return ad


def machine_attributes(node: Node, terms: MachineSpec) -> dict[str, Any]:
    """A machine's ad as people read it: without the labels and the clock."""
    cpus, memory = _cores(node.allocatable.cpu), node.allocatable.memory // MIB
    gpus, disk = node.allocatable.gpus, node.allocatable.disk // 1024
    arch = node.labels.get("kubernetes.io/arch", "amd64")
    return {
        **terms.attributes,
        "Machine": node.name,
        "Name": node.name,
        "Arch": _ARCH.get(arch, arch),
        "OpSys": node.labels.get("kubernetes.io/os", "linux").upper(),
        "Cpus": cpus,
        "Memory": memory,
        "Gpus": gpus,
        "Disk": disk,
        "TotalCpus": cpus,
        "TotalMemory": memory,
        "TotalGpus": gpus,
        "TotalDisk": disk,
        "DedicatedHost": False,
        "Preemptible": False,
    }


def machine_ad(node: Node, terms: MachineSpec) -> dict[str, Value]:
    return make_ad({**machine_attributes(node, terms), "Labels": dict(node.labels)})


def clock_ad(now: float) -> dict[str, Value]:
    time = datetime.fromtimestamp(now, UTC)
    return {"clockmin": 60 * time.hour + time.minute, "clockday": time.isoweekday() % 7}


def ticks(expression: Expression, machine_reads: Iterable[Path]) -> bool:
    """Whether the expression's value can change with nothing but the time."""
    return expression.reads_time or not _CLOCK.isdisjoint(machine_reads)


def _cores(millicores: int) -> int | float:
    return millicores / 1000 if millicores % 1000 else millicores // 1000
