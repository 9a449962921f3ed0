"""Keeping the placeholder pods, which ask an autoscaler for the nodes that the pool lacks."""

import asyncio
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from kuntur import clock
from kuntur.api.fields.node_groups import NodeGroup, group_of
from kuntur.api.names import DEMAND_LABEL, OWN_TAINTS
from kuntur.api.notations.times import format_time
from kuntur.api.pods.placeholders import UNSCHEDULABLE, build_placeholders, is_unschedulable
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.runtime.work_queue import Lane
from kuntur.kube.client import Client, Object, path
from kuntur.scheduling.model.allocation import Attempt
from kuntur.scheduling.model.machine import Machine, Node
from kuntur.scheduling.model.resources import NOTHING, Resources
from kuntur.scheduling.reports.demand import node_needs

log = logging.getLogger(__name__)

_LANE = Lane("asking for nodes", width=4)
_SECONDS_APART = 1.0
_REST_PER_SECOND = 50
"""No cycle can run during a review, so reviews may take only a fiftieth of the operator's time."""
_QUIET_SECONDS = 0.25
"""A review waits for so long after a start, so that the task's pod is written first."""
_MOST_POSTPONED = 3.0
_CHECK_SECONDS = 10.0
"""How often the placeholders are listed while the demand stays the same. Someone may have deleted one."""
_START_SECONDS = 15 * 60
"""How long a new node may take to become usable. This is also the cluster autoscaler's default."""
_MOST_PER_GROUP = 1000
_AT_ONCE = 32


class _Ask(NamedTuple):
    """The placeholders of one group. They have one size, so that a node has room for any of them or none."""

    group: NodeGroup
    requests: Resources
    pods: int


class Placeholders:
    def __init__(self, runtime: Runtime, born: dict[str, float]) -> None:
        """`born` has the creation time of each Node that may still be starting."""
        self.wanted: Counter[str] = Counter()
        """How many new nodes each group should get."""
        self.starting: Counter[str] = Counter()
        self.standing: dict[str, int] = {}
        """How many placeholders of each group an autoscaler can see."""
        self._runtime = runtime
        self._pool = runtime.pool
        self._born = born
        self._asks: dict[str, _Ask] = {}
        self._without_room: set[str] = set()
        """The nodes of the groups in `_asks` that no placeholder stands for."""
        self._next_review = self._next_check = -math.inf
        self._postponed_to = math.inf
        """The time beyond which starts cannot postpone the next review."""

    def resume(self) -> None:
        """Take over an earlier operator's placeholders. The first review follows before this has run."""
        self._runtime.work_queue.submit(_LANE, self, self._find_leftovers)

    def review(self, starts: Sequence[Attempt], now: float) -> float:
        """Bring the placeholders up to date after a cycle. Return the time when the next review is due."""
        if not (self._pool.policy.node_groups or self._asks):
            return math.inf
        began = clock.monotonic()
        if starts and (quiet := began + _QUIET_SECONDS) > self._next_review:
            self._postponed_to = min(self._postponed_to, began + _MOST_POSTPONED)
            self._next_review = min(quiet, self._postponed_to)
        if began < self._next_review:
            for machine in dict.fromkeys(each.machine for each in starts) if self._asks else ():
                self._withdraw_from(machine)
            return now + self._next_review - began
        known, self._asks = self._asks, self._plan(now)
        if is_check := began >= self._next_check:
            self._next_check = began + _CHECK_SECONDS
        for name in known | self._asks:
            if is_check or known.get(name) != self._asks.get(name):
                self._reconcile(name)
        rest = min(_REST_PER_SECOND * (clock.monotonic() - began), _CHECK_SECONDS)
        self._next_review, self._postponed_to = clock.monotonic() + max(_SECONDS_APART, rest), math.inf
        return now + _CHECK_SECONDS

    def _withdraw_from(self, machine: Machine) -> None:
        """Delete the placeholder of a node that has just filled up, before it can cause a further node."""
        group = self._group_of(machine)
        ask = self._asks.get(group.name) if group and machine.name not in self._without_room else None
        if ask and ask.pods and not _has_room(machine, ask.group, ask.requests):
            self._without_room.add(machine.name)
            self._asks[ask.group.name] = ask._replace(pods=ask.pods - 1)
            self._reconcile(ask.group.name)

    def _plan(self, now: float) -> dict[str, _Ask]:
        self._without_room.clear()
        starting, deliveries = dict(self._starting(now)), self._pool.node_groups.deliveries
        for name in deliveries.review(now):
            log.warning("node group %s has added no node within its addTimeout, so others go first", name)
        sizes: defaultdict[str, list[Resources]] = defaultdict(list)
        needs = node_needs(self._pool, now, starting)
        for group, requests in needs.wanted:
            sizes[group.name].append(requests)
        self.starting = Counter(starting.values())
        self.wanted = Counter({name: len(each) for name, each in sizes.items()})
        groups, awaited = self._pool.policy.node_groups, self.wanted + self.starting
        deliveries.await_from((each for each in groups if each.name in awaited), now)
        for machine, requests in needs.kept.items():
            if (own := self._group_of(machine)) and own.name not in self.wanted:
                sizes[own.name].append(requests)
        return {each.name: self._ask(each, sizes[each.name]) for each in groups if each.name in sizes}

    def _ask(self, group: NodeGroup, sizes: list[Resources]) -> _Ask:
        # The size only grows while the demand lasts, because a new size means new pods.
        known = self._asks.get(group.name)
        requests = known.requests if known and known.group == group else NOTHING
        for size in sizes:
            requests = requests.plus(size._replace(pods=1).less(requests))
        # An autoscaler first fits pods on the nodes that exist, such as those kept for a waiting gang. No
        # affinity can prevent that, since Karpenter ignores a pod that names nodes. So each gets one too,
        # which also keeps the autoscaler from removing it.
        own = [each for each in self._pool.machines.by_name.values() if self._is_in(each, group)]
        full = [each.name for each in own if not _has_room(each, group, requests)]
        self._without_room.update(full)
        return _Ask(group, requests, min(self.wanted[group.name] + len(own) - len(full), _MOST_PER_GROUP))

    def _group_of(self, machine: Machine) -> NodeGroup | None:
        return group_of(self._pool.policy.node_groups, machine.node.labels) if machine.node else None

    def _is_in(self, machine: Machine, group: NodeGroup) -> bool:
        has_labels = machine.node is not None and group.labels.items() <= machine.node.labels.items()
        return has_labels and self._group_of(machine) is group

    def _starting(self, now: float) -> Iterator[tuple[str, str]]:
        """Yield the name and the group of each new node that is not usable yet."""
        for name, born in list(self._born.items()):
            machine = self._pool.machines.by_name.get(name)
            if machine is None or machine.node is None or now > born + _START_SECONDS:
                del self._born[name]
            elif group := self._group_of(machine):
                if machine.node.removal:
                    del self._born[name]
                elif _is_set_up(machine.node, group):
                    del self._born[name]
                    self._pool.node_groups.deliveries.note_arrival(group.name)
                else:
                    yield name, group.name

    def _reconcile(self, name: str) -> None:
        self._runtime.work_queue.submit(_LANE, (self, name), partial(self._write, name))

    async def _find_leftovers(self) -> None:
        for pod in await list_placeholders(self._runtime.client, self._runtime.namespace):
            self._reconcile(pod["metadata"]["labels"][DEMAND_LABEL])

    async def _write(self, name: str) -> None:
        client, namespace = self._runtime.client, self._runtime.namespace
        listed = await list_placeholders(client, namespace, f"{DEMAND_LABEL}={name}")
        found, ask = {each["metadata"]["name"]: each for each in listed}, self._asks.get(name)
        wanted: Mapping[str, Object] = {}
        if ask:
            groups = self._pool.policy.node_groups
            wanted = build_placeholders(ask.group, groups, ask.requests.amounts(), ask.pods)
        # Deletions come first, because too many placeholders cost money and too few only a moment.
        surplus = [path("pods", namespace, pod) for pod in found.keys() - wanted.keys()]
        for first in range(0, len(surplus), _AT_ONCE):
            await asyncio.gather(*map(client.delete, surplus[first : first + _AT_ONCE]))
        standing = {pod for pod in found.keys() & wanted.keys() if is_unschedulable(found[pod])}
        self.standing[name] = len(standing)
        for pod in (each for each in wanted if each not in standing):
            if self._asks.get(name) != ask:  # the next write has been requested
                return
            if pod not in found:
                await client.create(path("pods", namespace), wanted[pod])
            await _mark(client, path("pods", namespace, pod), name)
            self.standing[name] += 1


async def list_placeholders(client: Client, namespace: str, selector: str = DEMAND_LABEL) -> list[Object]:
    return [pod async for pod in client.items(path("pods", namespace), {"labelSelector": selector})]


async def _mark(client: Client, url: str, group: str) -> None:
    message = f"Kuntur's waiting tasks need a further node of the node group {group}"
    condition = {**UNSCHEDULABLE, "message": message, "lastTransitionTime": format_time(clock.now())}
    await client.patch(f"{url}/status", {"status": {"conditions": [condition]}}, "strategic")


def _has_room(machine: Machine, group: NodeGroup, requests: Resources) -> bool:
    """Whether Kubernetes could put a placeholder of this size on one of the group's machines."""
    node = machine.node
    if node is None or node.cordoned or node.removal:
        return False
    return machine.unused.covers(requests) and _is_set_up(node, group)


def _is_set_up(node: Node, group: NodeGroup) -> bool:
    """Whether the node is ready, has lost its start-up taints, and reports its devices."""
    lasting = {*OWN_TAINTS, *(each.key for each in group.taints)}
    devices = dict(Resources.of(group.resources).extended).keys()
    return (
        node.unready_since is None
        and all(each.key in lasting for each in node.taints)
        and devices <= dict(node.allocatable.extended).keys()
    )
