"""A copy of the operator's pool, built from the Machines, the agents' reports and the saved state."""

from collections.abc import Iterator
from contextlib import suppress

from kuntur.api.job import JobSpec
from kuntur.api.names import GROUP, JOB_LABEL
from kuntur.api.pods.growth import parse_memory
from kuntur.api.pods.needs import Needs
from kuntur.api.pods.neighbours import HostPort, Neighbours
from kuntur.client.cluster.access import Cluster
from kuntur.client.pool.snapshot import Snapshot
from kuntur.controller.pods.dry_runs import try_pod
from kuntur.controller.pods.quotas import read_excess
from kuntur.controller.tracking.pod_state import is_terminal, read_identity
from kuntur.kube.client import ApiError, Object, path
from kuntur.scheduling.cycle.enforce_terms import enforce_terms
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.occupancy import reserved_for
from kuntur.scheduling.model.resources import NOTHING
from kuntur.scheduling.pool.pool import Pool
from kuntur.translation import jobs
from kuntur.translation.accounts import restore_accounts
from kuntur.translation.machines import (
    read_node_facts,
    read_resources,
    restore_machine,
    set_terms,
)
from kuntur.translation.storage import read_storage


def build_pool(snapshot: Snapshot, now: float) -> Pool:
    pool, saved = Pool(), snapshot.saved
    pool.set_policy(saved.policy, now)
    if saved.accounts:
        restore_accounts(pool, saved.accounts, now)
    for machine, status in add_machines(pool, snapshot, now):
        assert machine.node is not None
        pool.machines.occupy(machine, machine.node.allocatable.less(read_resources(status["free"])))
        pool.machines.set_nominated(machine, nominated="kept" in status)
        pool.machines.keep_back(machine, read_resources(status.get("kept")))
        for job_class, room in status.get("headroom", {}).items():
            pool.machines.keep_headroom(machine, job_class, read_resources(room))
        ports = (
            HostPort(each["number"], each["protocol"], each["address"])
            for each in status.get("hostPorts", ())
        )
        pool.neighbourhood.enter(Neighbours(tuple(ports)), machine)
    enforce_terms(pool, now)
    pool.catch_up(now)
    return pool


def add_machines(pool: Pool, snapshot: Snapshot, now: float) -> Iterator[tuple[Machine, Object]]:
    """Add each machine with nothing on it, and yield it with its status."""
    for body in snapshot.machines:
        name, status = body["metadata"]["name"], body.get("status", {})
        if "node" in status:
            pool.machines.set_node(name, read_node_facts(name, status["node"], now))
            set_terms(pool, name, body.get("spec") or {}, restore_machine(pool, name, status))
            pool.machines.set_report(name, snapshot.reports.get(name))
            yield pool.machines.by_name[name], status


async def add_job(cluster: Cluster, pool: Pool, body: Object, now: float) -> Job:
    spec, _ = jobs.read_spec(body)
    job = jobs.read_job(body, spec)
    pool.jobs.add(job, now)
    pool.jobs.learn_runtime(job, body.get("status", {}).get("learnedRuntime", 0))
    if spec.gang and (items := body.get("status", {}).get("itemCount")):  # they may decide the gang's size
        with suppress(ValueError):  # the Job is held for that
            jobs.set_size(pool, job, spec, items)
    jobs.vet(pool, job, spec)
    if job.holds.spec_error is None:
        needs, memory = await _needs(cluster, job, spec), body.get("status", {}).get("nextMemory")
        if memory and spec.grow_memory:
            with suppress(ValueError):  # someone has edited the status
                needs = spec.grow_memory.needs(needs, spec.template["spec"], parse_memory(memory))
        pool.jobs.admit(job, needs)
        with suppress(ValueError):  # the Job is held as UnreadableStatus
            pool.jobs.set_storage(job, read_storage(body.get("status", {})))
    if job.demand.neighbours and job.demand.neighbours.peers:
        with suppress(ApiError):  # the caller may not list pods, and the Job's status still names the rule
            await _count_tasks(cluster, pool, job.owner.namespace)
    return job


def offer_own_room(pool: Pool, snapshot: Snapshot, job: Job) -> None:
    """Count the room that is kept for the job's own gang as free, since its members fit there."""
    for body in snapshot.machines:
        is_own = body.get("status", {}).get("reason") == reserved_for(job.owner)
        if is_own and (machine := pool.machines.by_name.get(body["metadata"]["name"])):
            pool.machines.keep_back(machine, NOTHING)


async def _count_tasks(cluster: Cluster, pool: Pool, namespace: str) -> None:
    """Count the namespace's tasks for anti-affinity and spread. Their ports came with the Machines."""
    async for pod in cluster.client.items(path("pods", namespace), {"labelSelector": JOB_LABEL}):
        task = None if is_terminal(pod) else read_identity(pod)
        if task and task.neighbours and (machine := pool.machines.by_name.get(task.machine)):
            pool.neighbourhood.enter(task.neighbours._replace(ports=()), machine)


async def _needs(cluster: Cluster, job: Job, spec: JobSpec) -> Needs:
    try:
        return (await try_pod(cluster.client, job, spec, _unmarked))[0]
    except ApiError as error:  # the caller may only read, or the pod is refused, which the Job's status says
        needs, excess = jobs.needs_as_written(job.owner, spec), read_excess(error)
        return excess.correct(needs) if excess else needs


def _unmarked(pod: Object) -> Object:
    """Remove what marks the pod as a task's. Only the operator may create such a pod, even in a dry run."""
    metadata = {
        field: {key: text for key, text in pod["metadata"][field].items() if not key.startswith(f"{GROUP}/")}
        for field in ("labels", "annotations")
    }
    return {**pod, "metadata": {"name": pod["metadata"]["name"], **metadata}}
