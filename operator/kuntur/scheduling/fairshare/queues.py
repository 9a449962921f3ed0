"""The work that waits for room: each submitter's jobs in order, and the submitters of each group in order."""

from bisect import bisect_left, insort
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from kuntur.scheduling.fairshare.group_order import GroupOrder
from kuntur.scheduling.fairshare.job_queue import JobQueue
from kuntur.scheduling.fairshare.queued_sizes import QueuedSizes
from kuntur.scheduling.fairshare.submitters import Submitters
from kuntur.scheduling.model.changes import Changes
from kuntur.scheduling.model.costs import CORES
from kuntur.scheduling.model.job import Flow, Job
from kuntur.scheduling.model.submitter import Group, SortKey, Submitter, User

Q = TypeVar("Q")
Work = Mapping[str, Mapping[User, Mapping[Flow | None, Q]]]
"""A submitter's queues of waiting jobs, by resource, by user, and by Workflow or None."""


@dataclass(slots=True)
class _SubmitterQueue:
    work: dict[str, dict[User, dict[Flow | None, JobQueue]]] = field(default_factory=dict)
    sort_key: SortKey = ()
    resources: tuple[str, ...] = ()
    """The resources in whose lines the submitter stands under `sort_key`."""


class Queues:
    """The queue of waiting jobs of each submitter, and the queue of waiting submitters of each group."""

    def __init__(self, submitters: Submitters, changes: Changes) -> None:
        self.waiting: dict[tuple[Group, str], list[tuple[SortKey, Submitter]]] = {}
        """For each leaf and resource, the submitters with queued jobs, in order, as of the last `line_up`."""
        self.groups = GroupOrder(submitters)
        self.sizes = QueuedSizes()
        self.lined_up_at: float | None = None
        self._submitters = submitters
        self._changes = changes
        self._queues: dict[Submitter, _SubmitterQueue] = {}
        self._reviewed = 0.0

    def of(self, submitter: Submitter) -> Work[JobQueue]:
        own = self._queues.get(submitter)
        return own.work if own else {}

    def sort_key(self, work: Job | Flow) -> SortKey:
        """Return the key that orders a job or Workflow within its submitter, or a job within its Workflow."""
        given, standing = work.workload if isinstance(work, Job) else work, work.standing
        if self._submitters.fair_share.job_order == "FIFO":
            return -given.priority, given.created, standing.serial
        at, turn = standing.served
        return -given.priority, standing.allocated, at, turn, given.created, standing.serial

    def requeue(self, job: Job, *, wants_room: bool) -> None:
        """Put a job where it now belongs in its submitter's queue, or take it out."""
        submitter, flow = job.submitter, job.flow and job.flow.outermost
        if submitter is None or not (wants_room or job.standing.sort_key is not None):
            return
        own = self._queues.get(submitter) or self._queues.setdefault(submitter, _SubmitterQueue())
        standing, user = job.standing, submitter.users[job.workload.owner.user]
        if standing.sort_key is not None:
            users = own.work[standing.resource]
            queues = users[user]
            queues[flow].discard(job)
            self.sizes.discard(job)
            if not queues[flow]:
                del queues[flow]
                if not queues:
                    del users[user]
                    if not users:
                        del own.work[standing.resource]
        if submitter.group.path:  # without groups, all jobs stand in one line
            self._count(job, job.demand.resource, self._submitters.start_size(job) if wants_room else 0)
        else:
            standing.resource = CORES
        if wants_room:
            queues = own.work.setdefault(standing.resource, {}).setdefault(user, {})
            (queues.get(flow) or queues.setdefault(flow, JobQueue())).add(job, self.sort_key(job))
            self.sizes.add(job)
        self._changes.submitters[submitter] = None

    def note_satisfied(self, job: Job) -> None:
        """Stop counting a job that has had its last turn of a round. It stays queued until it is requeued."""
        self._count(job, job.standing.resource, 0)

    def line_up(self, now: float) -> None:
        """Put the submitters and groups that have changed where they now belong."""
        if self._changes.submitters or now != self.lined_up_at:
            self._line_up_submitters(now)
        self.groups.line_up(now)
        self.lined_up_at = now

    def _line_up_submitters(self, now: float) -> None:
        accountant, moved = self._submitters.accountant, self._changes.submitters
        if (review := accountant.last_review(now)) != self._reviewed:
            self._reviewed = review
            for line in self.waiting.values():
                for place, (_, submitter) in enumerate(line):
                    accountant.settle(submitter.account, now)
                    key = self._queues[submitter].sort_key = submitter.sort_key()
                    line[place] = key, submitter
                line.sort()
        for submitter in moved:
            self.groups.note(submitter.group)
            if (own := self._queues.get(submitter)) is None:
                continue
            for resource in own.resources:
                line = self.waiting[submitter.group, resource]
                del line[bisect_left(line, (own.sort_key,))]
                if not line:
                    del self.waiting[submitter.group, resource]
            if not own.work:
                del self._queues[submitter]
                continue
            accountant.settle(submitter.account, now)
            own.sort_key, own.resources = submitter.sort_key(), tuple(own.work)
            for resource in own.resources:
                insort(self.waiting.setdefault((submitter.group, resource), []), (own.sort_key, submitter))
        moved.clear()

    def _count(self, job: Job, resource: str, size: int) -> None:
        assert job.submitter is not None
        standing, leaf = job.standing, job.submitter.group
        if (resource, size) != (standing.resource, standing.size):
            if standing.size:
                self.groups.count(leaf, standing.resource, standing.size, -1)
            if size:
                self.groups.count(leaf, resource, size, 1)
            standing.resource, standing.size = resource, size
