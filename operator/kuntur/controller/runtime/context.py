"""The objects that all parts of the operator share."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from kuntur.controller.runtime.work_queue import STARTING, WorkQueue
from kuntur.kube.client import Client, Object
from kuntur.kube.lease import Lease
from kuntur.scheduling.model.allocation import Attempt
from kuntur.scheduling.pool.pool import Pool
from kuntur.scheduling.reports.census import Census
from kuntur.translation.storage import StorageCatalogue

_FEW_PODS = 8


class Transfers(NamedTuple):
    gateway_url: str
    """The address at which pods reach the gateway."""
    image: str
    """Kuntur's own image, in which the transfers run."""
    authority: str = ""
    """The authority of the gateway's certificate, as PEM."""
    demanded: Object | None = None
    """The `requests` and `limits` that one namespace's LimitRange demands of the transfer containers."""
    url_schemes: Mapping[str, str] | None = None
    """The Policy's, at the time when the pod is created."""


@dataclass(frozen=True)
class Runtime:
    client: Client
    namespace: str
    """The namespace in which the operator saves its state."""
    patience: float
    """Seconds without a sign of life after which a part counts as stuck."""
    lease: Lease
    transfers: Transfers | None = None
    """None if the cluster has no gateway."""
    pool: Pool = field(default_factory=Pool)
    work_queue: WorkQueue = field(default_factory=WorkQueue)
    pool_changed: asyncio.Event = field(default_factory=asyncio.Event)
    """Set this event to request a negotiation cycle."""
    loaded: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once the pool holds everything that was in the cluster at start-up. No status is written before."""
    unbound: set[Attempt] = field(default_factory=set)
    """The attempts whose pods wait for kube-scheduler."""

    @cached_property
    def storage(self) -> StorageCatalogue:
        return StorageCatalogue(self.pool)

    @cached_property
    def census(self) -> Census:
        return Census(self.pool)

    @property
    def pulse(self) -> int:
        """The seconds between two signs of life from a part that has nothing to do."""
        return round(self.patience / 3)

    @property
    def starts_queue_up(self) -> bool:
        """Whether pods wait their turn to be created or bound, so that less urgent writes should give way."""
        return len(self.unbound) > _FEW_PODS or self.work_queue.backed_up(STARTING)

    @property
    def drops_backlogs(self) -> bool:
        return self.pool.policy.when_backlog_full == "Drop"

    @property
    def leading(self) -> bool:
        return self.loaded.is_set() and self.lease.is_held()
