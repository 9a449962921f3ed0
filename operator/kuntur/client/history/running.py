"""The attempts that are running. They have no row in the history yet, so their pods are read instead."""

from collections.abc import AsyncIterator, Iterable, Sequence

from kuntur import clock
from kuntur.api.names import JOB_LABEL, MATCHED_KEY
from kuntur.api.policy import PolicySpec
from kuntur.client.cluster.access import Cluster
from kuntur.client.pool.snapshot import read_pool
from kuntur.controller.tracking.external_pods import read_external
from kuntur.controller.tracking.pod_state import TERMINAL_PHASES, read_identity, read_state
from kuntur.history.selection import Filter, Period
from kuntur.history.tally import RUNNING, Tally, Usage
from kuntur.kube.client import Client, Object, path
from kuntur.scheduling.pool.pool import Pool

_UNFINISHED = ",".join(f"status.phase!={phase}" for phase in TERMINAL_PHASES)
_SCHEDULED_BY_KUNTUR = JOB_LABEL, f"{MATCHED_KEY},!{JOB_LABEL}"


async def with_running(
    cluster: Cluster, ended: Iterable[Usage], wanted: Filter, period: Period, by: Sequence[str]
) -> list[Usage]:
    """Add the running attempts, as far as the user's own rights show them, to the usage of ended ones."""
    tally, saved = Tally(period, by, ended), (await read_pool(cluster, machines=False)).saved
    async for row in running_attempts(cluster.client, saved.policy, wanted):
        tally.add_attempt(row)
    return tally.totals()


async def running_attempts(client: Client, policy: PolicySpec, wanted: Filter) -> AsyncIterator[Object]:
    """Yield the columns that usage needs of each running attempt, as if the attempt ended now.

    `wanted.among` is left to the caller. Call this after the history was read: an attempt that ends in
    between is then left out, and is never counted twice.
    """
    if wanted.outcome not in (None, RUNNING):
        return
    pool, now, columns = Pool(), int(clock.now()), wanted.columns()
    pool.set_policy(policy, now)
    for labels in _SCHEDULED_BY_KUNTUR:
        query = {"labelSelector": labels, "fieldSelector": _UNFINISHED}
        async for pod in client.items(path("pods", wanted.namespace), query):
            row = _row(pod, pool, now)
            if row and all(row.get(name) == value for name, value in columns.items()):
                yield row


def _row(pod: Object, pool: Pool, now: int) -> Object | None:
    if not (task := read_identity(pod) or ((external := read_external(pod)) and external.booking)):
        return None
    state, owner = read_state(pod), task.owner
    if state.running_since is None or state.ending:
        return None
    submitter = pool.submitters.enrol(owner, now)
    return {
        "namespace": owner.namespace,
        "job": owner.job,
        "workflow": owner.workflow,
        "user_name": owner.user,
        "submitter": submitter.name,
        "group_name": submitter.group_name or None,
        "machine": task.machine,
        "outcome": RUNNING,
        "started_at": min(int(state.running_since), now),
        "ended_at": now,
        "cpu_millis": task.requests.cpu,
        "gpus": task.requests.gpus,
        "memory_bytes": task.requests.memory,
    }
