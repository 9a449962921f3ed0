"""The scheduler's own description of work. A resource such as a Job is translated into this at the edge."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

from kuntur.api.fields.dependencies import When
from kuntur.api.fields.gang import Gang
from kuntur.api.notations.indexes import IndexSet, gang_of
from kuntur.api.notations.times import LONGEST_SECONDS
from kuntur.api.pods.growth import GrowMemory
from kuntur.api.pods.needs import Needs, PodSpec
from kuntur.api.policy import PolicySpec
from kuntur.backoff import backoff

_NO_DATA_CLASSES = frozenset[str]()
"""Shared, because each empty set takes 200 bytes."""


class Owner(NamedTuple):
    """Identifies a job and who submitted it. The Policy decides which of the fields name the submitter."""

    namespace: str
    job: str
    user: str | None = None
    data_classes: tuple[str, ...] = ()
    """The data classes that the job names itself."""
    group: str | None = None
    """The accounting group that the job asks for."""
    workflow: str | None = None
    is_protected: bool = False
    """Whether the tasks are kept from eviction, because nothing would run them again."""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.job}"

    @property
    def is_external(self) -> bool:
        """Whether another controller makes the job's pods. Its name is then like job.batch/train."""
        return "/" in self.job

    def carries(self, policy: PolicySpec) -> frozenset[str]:
        """Return the data classes that the job names, and those that the Policy gives its namespace."""
        implied = (each.name for each in policy.data_classes if self.namespace in each.namespaces)
        return frozenset((*self.data_classes, *implied)) or _NO_DATA_CLASSES


class TaskTemplate(NamedTuple):
    """What the pods of all a job's tasks have in common."""

    needs: Needs | None = None
    """What each pod asks for. It is unknown until the cluster has admitted such a pod."""
    grace_period: int | None = None
    priority_class: str | None = None
    written: PodSpec = MappingProxyType({})
    """The pod spec of the template, from which the needs of a grown task are worked out."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Workload:
    """What a job asks for.

    An edit replaces the whole object, but cannot change the owner, the indexes or the pod.
    """

    uid: str
    owner: Owner
    created: float
    indexes: IndexSet
    pod: TaskTemplate
    gang: Gang | None
    is_open: bool = False
    """Whether its tasks arrive and leave one by one. Each has one attempt, and the job never finishes."""

    # Where it may run
    requirements: str
    rank: str
    attributes: Mapping[str, object]
    dedicated_host: str

    # When it may begin
    after: tuple[tuple[str, When], ...]
    """The name of each job that it waits for, and how that job must end."""
    sources: tuple[str, ...]
    """Those of these jobs whose outputs it takes, and which must therefore succeed."""
    not_before: float | None

    # Its place in the queue, and its limits
    priority: int
    suspended: bool
    cancel: IndexSet
    max_running: int
    concurrency_limits: Mapping[str, float]
    job_class: str | None
    """The class that the job names. `Job.job_class` is the one that it is in."""

    # How long a task runs
    expected_runtime: float | None
    max_runtime: float | None
    """How long an attempt may run. Once the job is in a pool, its class's run times have been applied."""
    asked_runtime: float | None
    """The `maxRuntime` that the job sets itself."""
    retirement_time: float | None
    resumable: bool

    # What a failure means
    retries: int
    retry_delay: float
    grow_memory: GrowMemory | None
    max_failures: int
    requeue_codes: tuple[int, ...]
    no_retry_codes: tuple[int, ...]

    def delay_after(self, failures: int) -> float:
        """How long a task that has failed this many times waits for its next attempt."""
        return backoff(failures - 1, first=self.retry_delay, longest=LONGEST_SECONDS)

    def needs_at(self, memory: int) -> Needs | None:
        """Return what the pod of a task asks for that has grown to this memory, or with 0 has not grown."""
        pod = self.pod
        if memory and pod.needs and self.grow_memory:
            return self.grow_memory.needs(pod.needs, pod.written, memory)
        return pod.needs

    def gang_of(self, index: int) -> range:
        """Return the indexes of the tasks that start together with this one. The first is the leader."""
        return gang_of(index, self.gang_size)

    @property
    def cancelled(self) -> IndexSet:
        """The tasks that `cancel` names, and the other members of their gangs."""
        return self.cancel.widened(self.gang_size) if self.gang else self.cancel

    @property
    def gang_size(self) -> int:
        """How many tasks start together."""
        return 1 if self.gang is None else self.gang.members(self.indexes.size) or 1
