"""A job: a workload, how far its tasks have come, and what the pool has worked out about it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple, final

from kuntur.api.fields.dependencies import End
from kuntur.api.fields.job_classes import JobClass
from kuntur.api.job import Phase
from kuntur.classad import Expression
from kuntur.scheduling.model.costs import CORES
from kuntur.scheduling.model.demand import Demand
from kuntur.scheduling.model.limits import Limit
from kuntur.scheduling.model.machine_set import MachineSet
from kuntur.scheduling.model.reasons import DEPENDENCY_FAILED, RESTORING, SUSPENDED, UNREADABLE, Wait
from kuntur.scheduling.model.storage import NO_STORAGE, Exclusive, Storage
from kuntur.scheduling.model.submitter import SortKey, Submitter
from kuntur.scheduling.model.tasks import Tasks
from kuntur.scheduling.model.workload import Owner, Workload

_LONGER_BY = 60
"""The seconds by which a window must exceed a job's learned runtime.

Without this margin, the window that evicted a task would qualify again if the task began a moment sooner.
"""
_SUSPENDED_WITH_FLOW = Wait("Suspended", "its Workflow is suspended")


class Expressions(NamedTuple):
    """A workload's expressions, compiled."""

    requirements: Expression
    rank: Expression
    names_host: bool
    """Whether the requirements demand a dedicated machine and name it."""


@dataclass(slots=True, eq=False)
class Whereabouts:
    """Where the members of an open gang run."""

    machines: set[str] = field(default_factory=set)
    domain: str | None = None
    """Their value of the label that the topology requires."""


@dataclass(slots=True)
class Enlistment:
    """The part that an open job has in a gang. See `pool/open_gangs.py`."""

    members: int | None = 0
    """How many of its tasks are in the gang's next launch. None once the gang runs and tasks join singly."""
    companions: tuple[Job, ...] = ()
    """For the lead, the jobs of the other sets."""
    lead: Job | None = None
    """The job that is queued in its place."""
    wait: Wait | None = None
    """Why the gang has no next launch."""
    whereabouts: Whereabouts | None = None
    is_protected: bool = False
    """Whether the tasks of any of the gang's jobs are protected."""
    blocker: Job | None = field(default=None, compare=False)
    """For the lead, a companion that cannot start."""


@dataclass(slots=True)
class Holds:
    """The reasons for which a job cannot run as written. Each is set and cleared independently."""

    spec_error: Wait | None = None
    policy_violation: Wait | None = None
    misfit: Wait | None = None
    """Why the pool could not take one of its gangs even if nothing else ran."""
    gang: Wait | None = None
    """Why the gang of an open job cannot be put together."""
    dependency: Wait | None = None
    admission_error: Wait | None = None
    trial: bool = False
    """One task may start despite the admission error, to see whether its cause is gone."""


@dataclass(slots=True)
class Pacing:
    """Temporary delays of a job that is not held, such as a backoff or machines to avoid."""

    paused_until: float | None = None
    pauses: int = 0
    avoided: dict[str, float] = field(default_factory=dict)
    """The machines that refused one of its pods, and until when it avoids each."""
    crowded_since: dict[str, float] | None = None
    """The machines whose kubelet lacks room that the pool sees as free, and when each first did."""
    last_refusal: str = ""
    accepted: dict[str, float] = field(default_factory=dict)
    """The machines that have run one of its pods and have refused none since, and when each last did."""
    unschedulable: bool = False
    """Whether kube-scheduler has refused one of its pods for a cause that Kuntur does not model."""
    stall: Wait | None = None
    """Why the whole pool starts nothing at present."""
    awaited: Wait | None = None
    """The jobs of its `after` that it still waits for."""
    begins_at: float | None = None
    """Its `notBefore`, until that time has come."""


@dataclass(slots=True)
class Suspicion:
    """The machines on which a job's tasks keep failing. The jobs of one quarantine `Batch` share this."""

    failing: MachineSet = 0
    """The machines on which the batch's latest task has failed."""
    suspect: MachineSet = 0
    """The machines that take only one of the batch's tasks at a time, as a probe."""
    paused: MachineSet = 0
    """The suspect machines that take none of the batch's tasks at present."""


@dataclass(slots=True)
class Standing:
    """The place of a job, or of a Workflow, among the work of its submitter."""

    served: tuple[float, int]
    """When the work last had room or was submitted, and the serial number of its latest turn."""
    serial: int = 0
    allocated: int = 0
    sort_key: SortKey | None = None
    """The job's key in the queue, or None while the job is not queued."""
    resource: str = CORES
    """The resource in whose queue the job is, while it is queued."""
    size: int = 0
    """How much of that resource its groups count it as waiting for. 0 while they do not."""
    waiting_since: float | None = None
    released_at: float = 0.0
    """When the job was submitted or, if that is later, when its `after` and `notBefore` let it begin."""
    nominated: int = 0
    """How many of the job's tasks have a nomination."""
    limits_lapsed_at: float = -math.inf
    """When the job last lost the limits that it had reserved, because it found no room."""


@final
@dataclass(slots=True, eq=False, repr=False)
class Flow:
    """A Workflow as a cycle sees it. The Workflow's jobs share one place in the queue and one maxRunning."""

    running: Limit
    """Counts the Workflow's attempts and nominations against its maxRunning."""
    created: float
    priority: int = 0
    suspended: bool = False
    jobs: dict[Job, None] = field(default_factory=dict)
    """The Workflow's unfinished jobs, with those of the Workflows that are nested in it."""
    around: tuple[Flow, ...] = ()
    """The Workflows in which this one is nested, outermost first. Their limits and holds apply to it too."""
    standing: Standing = field(init=False)

    def __post_init__(self) -> None:
        self.standing = Standing((self.created, 0))

    def nest_in(self, outer: Flow) -> None:
        """Make this Workflow a step of another. Call this before it has jobs."""
        self.around, self.standing = outer.chain, outer.standing

    @property
    def chain(self) -> tuple[Flow, ...]:
        return *self.around, self

    @property
    def outermost(self) -> Flow:
        """The Workflow that has the place in the queue."""
        return self.around[0] if self.around else self

    @property
    def is_halted(self) -> bool:
        return self.suspended or any(each.suspended for each in self.around)


NO_SUSPICION = Suspicion()
_NO_DEMAND = Demand()


@final
@dataclass(slots=True, eq=False, repr=False)
class Job:
    """The scheduler's record of one job: its workload, progress and derived state.

    Only the pool changes it. Like the other records that point at each other, it has no generated `repr`,
    which would print the whole pool many times over.
    """

    # What is given
    workload: Workload
    flow: Flow | None = None

    # How far it has come
    tasks: Tasks = field(init=False)
    finished_at: float | None = None
    given_up: bool = False
    """Whether more tasks have failed than maxFailures allows."""
    learned_runtime: int = 0
    """The longest time, in seconds, that a task had run when a closing window evicted it."""
    earlier_ends: dict[str, End] = field(default_factory=dict)
    """How the jobs of its `after` have ended, by name."""

    # What the pool derives
    submitter: Submitter | None = None
    job_class: JobClass | None = None
    expressions: Expressions | None = None
    """The compiled expressions. None until `JobRegistry.vet` has found no spec error in the job."""
    demand: Demand = _NO_DEMAND
    storage: Storage = NO_STORAGE
    exclusive: tuple[Exclusive, ...] = ()
    """The claims of `storage` that cannot be shared freely, each with its present users."""
    holds: Holds = field(default_factory=Holds)
    pacing: Pacing = field(default_factory=Pacing)
    suspicion: Suspicion = field(init=False)
    standing: Standing = field(init=False)
    in_gang: Enlistment | None = None
    wait: Wait | None = None
    cut_short: dict[int, Wait] | None = None
    """The running tasks that may not run for as long as `maxRuntime` now allows, each with the cause."""

    def __post_init__(self) -> None:
        self.tasks = Tasks(self.workload.indexes, self.workload.gang_size)
        self.suspicion = NO_SUSPICION
        self.standing = Standing((self.workload.created, 0), released_at=self.workload.created)

    @property
    def uid(self) -> str:
        return self.workload.uid

    @property
    def owner(self) -> Owner:
        return self.workload.owner

    @property
    def created(self) -> float:
        return self.workload.created

    @property
    def hold(self) -> Wait | None:
        holds = self.holds
        return (
            self.suspension
            or holds.spec_error
            or holds.policy_violation
            or holds.dependency
            or self.storage.hold
            or holds.admission_error
            or holds.gang
            or holds.misfit
        )

    @property
    def unmodelled(self) -> tuple[str, ...]:
        """The job's constraints that only kube-scheduler can check."""
        known = (self.demand.needs.unmodelled if self.demand.needs else ()) + self.storage.unmodelled
        return known or (("the rule by which it refused a pod",) if self.pacing.unschedulable else ())

    @property
    def flows(self) -> tuple[Flow, ...]:
        """The job's Workflow, and those in which that is nested."""
        return self.flow.chain if self.flow else ()

    @property
    def suspension(self) -> Wait | None:
        if self.workload.suspended:
            return SUSPENDED
        return _SUSPENDED_WITH_FLOW if self.flow and self.flow.is_halted else None

    @property
    def knows_its_tasks(self) -> bool:
        """Whether the job's items and its stored progress have been read."""
        hold = self.holds.admission_error
        has_tasks = self.workload.is_open or bool(self.tasks.selected)
        return has_tasks and not (hold and hold.reason in (UNREADABLE, RESTORING))

    @property
    def is_vetted(self) -> bool:
        return self.holds.spec_error is not None or self.expressions is not None

    @property
    def host(self) -> str | None:
        """The `dedicated` term that a machine must have to run this job.

        An empty string asks for machines that are not dedicated. None accepts any dedicated machine that the
        job's requirements name.
        """
        return self.workload.dedicated_host or (
            None if self.expressions and self.expressions.names_host else ""
        )

    @property
    def vacancies(self) -> int:
        """How many more tasks could use room, in whole gangs. A nominated task counts toward maxRunning."""
        tasks = self.tasks
        ready, allowed = tasks.ready, self.workload.max_running - len(tasks.live)
        if tasks.delays:
            allowed = min(allowed, tasks.places)
        most = ready if ready < allowed else allowed
        if self.in_gang and (members := self.in_gang.members) is not None:
            most = members if most >= members and self.in_gang.blocker is None else 0
        return most - most % tasks.gang_size - self.standing.nominated

    @property
    def may_start(self) -> bool:
        return (
            self.submitter is not None
            and self.demand.needs is not None
            and self.expressions is not None
            and self.pacing.paused_until is None
            and self.pacing.stall is None
            and self.pacing.awaited is None
            and self.pacing.begins_at is None
            and not self.given_up
            and ((hold := self.hold) is None or (self.holds.trial and hold is self.holds.admission_error))
        )

    @property
    def is_early(self) -> bool:
        """Whether the job's `after` or `notBefore` keeps it from starting tasks."""
        return self.pacing.awaited is not None or self.pacing.begins_at is not None

    @property
    def is_ready(self) -> bool:
        """Whether a task could start if it had room, whether or not it has a nomination."""
        return self.may_start and self.vacancies + self.standing.nominated > 0

    @property
    def sets(self) -> tuple[Job, ...]:
        """The jobs whose tasks start together with this job's, itself first."""
        return (self, *self.in_gang.companions) if self.in_gang else (self,)

    @property
    def member_jobs(self) -> list[Job]:
        """The job of each member of the next gang. Bookings list their machines in this order."""
        return [each for each in self.sets for _ in range(each.demand.alike)]

    @property
    def start_runtime(self) -> float | None:
        """The longest `maxRuntime` among the tasks that start together, or None if one has none."""
        if not self.demand.companions:
            return self.workload.max_runtime
        longest = max(each.workload.max_runtime or math.inf for each in self.sets)
        return longest if longest < math.inf else None

    @property
    def wants_room(self) -> bool:
        if self.submitter is None or (self.in_gang and self.in_gang.lead):
            return False
        return self.vacancies > 0 and self.may_start and not (self.holds.trial and self.standing.nominated)

    def wants_more(self) -> bool:
        """A quicker `wants_room` for a job that has just had a turn, which seldom changes `may_start`."""
        if self.in_gang or self.holds.admission_error or self.holds.trial:
            return self.wants_room
        return self.vacancies > 0

    @property
    def expected_runtime(self) -> float | None:
        return self.workload.expected_runtime or self.workload.max_runtime

    @property
    def is_express(self) -> bool:
        return self.job_class is not None and self.job_class.express

    @property
    def is_protected(self) -> bool:
        """Whether an eviction would end a task that nothing runs again, be it another member of the gang."""
        return self.workload.owner.is_protected or (self.in_gang is not None and self.in_gang.is_protected)

    @property
    def stay(self) -> float:
        """How long a window must still last for a task to start in it."""
        if self.is_protected:  # an estimate is no guarantee
            return self.workload.max_runtime or self.expected_runtime or 0
        if self.workload.resumable:
            return 0
        expected = self.expected_runtime or 0
        return max(expected, self.learned_runtime + _LONGER_BY) if self.learned_runtime else expected

    @property
    def phase(self) -> Phase:
        if self.finished_at is not None:
            return "Failed" if self.tasks.failed or self.tasks.idle > 0 else "Succeeded"
        if self.hold:
            return "Held"
        return "Running" if self.tasks.live else "Idle"

    @property
    def explanation(self) -> Wait | None:
        """Why the job has failed, or else why it waits."""
        if self.given_up:
            most = self.workload.max_failures
            return Wait("MaxFailures", f"more tasks failed than spec.maxFailures allows ({most})")
        if self.phase == "Failed":
            return _failure_of(self.tasks)
        wait = self.hold or self.wait if self.finished_at is None else None
        if kept := self.kept_runtime:
            return wait._replace(message=f"{wait.message}; {kept.message}") if wait else kept
        return wait

    @property
    def kept_runtime(self) -> Wait | None:
        """Why a raised `maxRuntime` does not apply to one of the running tasks."""
        return next(iter(self.cut_short.values())) if self.cut_short else None

    @property
    def wrong_size(self) -> bool:
        """Whether tasks of another size should be ready. The size stays while room is being made for it."""
        tasks = self.tasks
        if not (tasks.grown or tasks.memory):
            return False
        return tasks.next_memory != tasks.memory and not (self.standing.nominated and tasks.ready)


def _failure_of(tasks: Tasks) -> Wait:
    """Explain the failure of a job that has run all the tasks that it could."""
    ends = (
        ("TasksFailed", tasks.own_failures, "failed"),
        ("Cancelled", len(tasks.cancelled), "were cancelled"),
        (DEPENDENCY_FAILED, tasks.idle, "did not run because the tasks before them have not succeeded"),
    )
    (reason, count, end), *others = (each for each in ends if each[1] > 0)
    more = "".join(f", and {count} {end}" for _, count, end in others)
    return Wait(reason, f"{count} of {len(tasks.selected)} tasks {end}{more}")
