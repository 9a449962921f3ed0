"""Submitters: what each is charged, what caps it, and whose turn it is."""

import itertools
from bisect import bisect_left, insort
from dataclasses import dataclass, field

from kuntur.api.policy import PolicySpec
from kuntur.classad import Value
from kuntur.scheduling.accountant import Account, Accountant
from kuntur.scheduling.job import Job, Owner
from kuntur.scheduling.jobqueue import JobQueue, Turn
from kuntur.scheduling.resources import WEIGHT_UNIT


@dataclass(slots=True, eq=False)
class Ceiling:
    name: str
    limit: int
    allocated: int = 0
    settled: int = 0
    """What was allocated when the last cycle ended."""
    jobs: dict[Job, None] = field(default_factory=dict)
    heaviest: int = 0
    """No task of those jobs weighs more."""

    def binds_at(self, allocated: int) -> bool:
        return allocated + self.heaviest > self.limit


@dataclass(slots=True, eq=False)
class Submitter:
    name: str
    account: Account
    factor: float
    ceilings: tuple[Ceiling, ...]
    serial: int
    served: tuple[float, int]
    """As for a job."""
    queue: JobQueue = field(default_factory=JobQueue)
    turn: Turn | None = None
    claims: int = 0
    """Its unfinished jobs and live attempts."""

    def next_turn(self) -> Turn:
        effective = self.account.standing * self.factor
        return self.account.allocated * effective, effective, *self.served, self.serial

    def ad(self) -> dict[str, Value]:
        """What `preempt` also sees of a task's submitter."""
        effective = self.account.standing * self.factor
        return {"remoteuser": self.name, "remoteuserprio": effective, "submitteruserprio": effective}

    def ceiling_against(self, weight: int) -> Ceiling | None:
        """The ceiling that a further task of this weight would exceed."""
        for ceiling in self.ceilings:
            if ceiling.allocated + weight > ceiling.limit:
                return ceiling
        return None


class Submitters:
    """The submitters under one Policy. Their accounts outlive them."""

    def __init__(self, policy: PolicySpec, accountant: Accountant) -> None:
        self.by_name: dict[str, Submitter] = {}
        self.waiting: list[tuple[Turn, Submitter]] = []
        """Those with queued jobs, in order, as of the last `line_up`."""
        self.moved_ceilings: dict[Ceiling, None] = {}
        self._fair_share = policy.fair_share
        self._factors = {each.name: each.priority_factor for each in policy.submitters}
        self._ceilings = {
            each.name: Ceiling(each.name, round(each.ceiling * WEIGHT_UNIT))
            for each in policy.submitters
            if each.ceiling is not None
        }
        self._accountant = accountant
        self._moved: dict[Submitter, None] = {}
        self._reviewed = 0.0
        self._serial = itertools.count()

    def factor(self, name: str) -> float:
        inherited = self._factors.get(name.partition("/")[0])
        return self._factors.get(name) or inherited or self._fair_share.default_priority_factor

    def claim(self, owner: Owner, now: float) -> Submitter:
        """The submitter of this work. It lasts until each claim has been released."""
        name = self._name(owner)
        submitter = self.by_name.get(name)
        if submitter is None:
            capped = dict.fromkeys((name, owner.namespace))
            ceilings = tuple(self._ceilings[each] for each in capped if each in self._ceilings)
            account = self._accountant.account(name, now)
            submitter = Submitter(name, account, self.factor(name), ceilings, next(self._serial), (now, 0))
            self.by_name[name] = submitter
        submitter.claims += 1
        return submitter

    def release(self, submitter: Submitter) -> None:
        submitter.claims -= 1
        if not submitter.claims:
            del self.by_name[submitter.name]

    def charge(self, submitter: Submitter, weight: int, now: float) -> None:
        self._accountant.charge(submitter.account, weight, now)
        self._moved[submitter] = None
        for ceiling in submitter.ceilings:
            ceiling.allocated += weight
            self.moved_ceilings[ceiling] = None

    def next_turn(self, job: Job) -> Turn:
        """A job's place among its submitter's jobs."""
        if self._fair_share.job_order == "FIFO":
            return -job.spec.priority, job.created, job.serial
        return -job.spec.priority, job.allocated, *job.served, job.created, job.serial

    def requeue(self, job: Job, *, wants_room: bool) -> None:
        """Put a job where it now belongs in its submitter's queue, or take it out."""
        if job.submitter is not None and (wants_room or job.turn is not None):
            job.submitter.queue.discard(job)
            if wants_room:
                job.submitter.queue.add(job, self.next_turn(job))
            self._moved[job.submitter] = None

    def line_up(self, now: float) -> None:
        review = self._accountant.last_review(now)
        if review != self._reviewed:
            self._reviewed = review
            self._moved.update((submitter, None) for _, submitter in self.waiting)
        for submitter in self._moved:
            if submitter.turn is not None:
                del self.waiting[bisect_left(self.waiting, (submitter.turn,))]
                submitter.turn = None
            if submitter.queue:
                self._accountant.settle(submitter.account, now)
                submitter.turn = submitter.next_turn()
                insort(self.waiting, (submitter.turn, submitter))
        self._moved.clear()

    def _name(self, owner: Owner) -> str:
        mode = self._fair_share.submitter
        part = owner.job if mode == "Job" else owner.user if mode == "User" else None
        return f"{owner.namespace}/{part}" if part else owner.namespace
