"""The launches that have not been counted yet, and the ends of their members.

A member that has ended holds no room, but its task stays live until its launch is counted. The tasks of a
gang are therefore all live or all idle whenever a cycle hands out room.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from kuntur.scheduling.model.allocation import Attempt, Launch
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.pool import fate
from kuntur.scheduling.pool.fate import End
from kuntur.scheduling.pool.outcomes import Ending


@dataclass(slots=True)
class _Record:
    job: Job
    ends: dict[int, End] = field(default_factory=dict)
    is_doomed: bool = False
    """Whether the members that still run must stop."""
    written_off: set[int] = field(default_factory=set)
    """The members that have no pod, and are no longer waited for."""


class Launches:
    """Links the members of each launch, and keeps their ends until the last one has ended."""

    def __init__(self) -> None:
        self.due: dict[Launch, None] = {}
        """The launches that the next cycle must look at, because they lack a member or must stop."""
        self._records: dict[Launch, _Record] = {}
        self._by_leader: dict[tuple[Job, int], Launch] = {}
        self._open: set[Launch] = set()
        self._stopped: list[Launch] = []

    def __len__(self) -> int:
        return len(self._records) + len(self._open)

    def open(self, size: int) -> Launch:
        """Begin the launch of an open gang. It only links its members, each of which is counted by itself."""
        return Launch(range(0), 0, wanted=size)

    def add(self, launch: Launch, attempt: Attempt) -> None:
        self._open.add(launch)
        attempt.launch, launch.members[id(attempt)] = launch, attempt  # the jobs' indexes can be equal

    def remove(self, launch: Launch, attempt: Attempt, *, succeeded: bool = False) -> None:
        launch.wanted -= succeeded
        attempt.launch = None
        del launch.members[id(attempt)]
        if not launch.members:
            self._open.remove(launch)
            self.due.pop(launch, None)

    def take_stopped(self) -> list[Launch]:
        """Return the open launches that have been told to stop since the last call."""
        stopped, self._stopped = self._stopped, []
        return stopped

    def of(self, job: Job, index: int) -> Launch | None:
        """Return the launch of this task's gang, if it has one that has not been counted."""
        return self._by_leader.get((job, job.workload.gang_of(index).start))

    def admits(self, launch: Launch, index: int, number: int) -> bool:
        """Whether an attempt is a member that the launch lacks, or belongs to a launch that follows it."""
        if number == launch.number:
            return index not in launch.members and index not in self._records[launch].ends
        return number > launch.number and not launch.members

    def join(self, job: Job, attempt: Attempt) -> None:
        """Make a booked attempt a member of its gang's launch, which begins with the first to join."""
        if (launch := self.of(job, attempt.index)) is None:
            launch = Launch(job.workload.gang_of(attempt.index), attempt.number)
            self._by_leader[job, launch.indexes.start], self._records[launch] = launch, _Record(job)
        attempt.launch, launch.members[attempt.index] = launch, attempt
        self._records[launch].written_off.discard(attempt.index)
        self._note(launch)
        if launch.is_stopping and not attempt.stopping:
            self.due[launch] = None

    def leave(self, launch: Launch, attempt: Attempt) -> None:
        """Take out a member that never started. The launch goes on if that is replaced before a cycle."""
        del launch.members[attempt.index]
        self._note(launch)

    def end(self, launch: Launch, attempt: Attempt, ending: Ending, now: float) -> None:
        record = self._records[launch]
        del launch.members[attempt.index]
        end = record.ends[attempt.index] = fate.end_of(attempt, ending, now)
        if attempt.job:
            attempt.job.tasks.begin(attempt.index)
        record.is_doomed = record.is_doomed or fate.stops_the_rest(record.job, end)
        self._note(launch)

    def doom(self, launch: Launch) -> None:
        """Have the next cycle stop the members that still run."""
        if not launch.is_open:
            self._records[launch].is_doomed = True
            self._note(launch)
        elif not launch.is_stopping:
            self.due[launch] = None

    def stop(self, launch: Launch) -> list[Attempt]:
        """Record that the launch is stopped, and return the members that have yet to be told."""
        if launch.is_stopping and launch not in self.due:
            return []
        launch.is_stopping = True
        if launch.is_open:
            self._stopped.append(launch)
        else:
            self._records[launch].is_doomed = True
        if launch.is_open or not self._lacks_members(launch):
            self.due.pop(launch, None)
        return [each for each in launch.members.values() if not each.stopping]

    def take_due(self) -> Iterator[tuple[Launch, bool]]:
        """Yield each due launch, and whether it must stop. Members that it lacks are no longer waited for."""
        for launch in list(self.due):
            if launch.is_open:
                yield launch, True
                continue
            record = self._records[launch]
            job, is_in_pool = record.job, record.job.submitter is not None
            if is_in_pool and not job.knows_its_tasks:
                continue
            # The size of a gang was not known at adoption if the job's items could not be read.
            launch.indexes = job.workload.gang_of(launch.indexes.start)
            record.written_off = set(launch.indexes) - launch.members.keys() - record.ends.keys()
            for index in record.written_off if is_in_pool else ():
                job.tasks.begin(index)
            if not (must_stop := record.is_doomed or bool(record.written_off)):
                del self.due[launch]
            yield launch, must_stop

    def is_over(self, launch: Launch) -> bool:
        """Whether no member runs, and none that is missing could still change the outcome."""
        return not launch.members and not (self._records[launch].ends and self._lacks_members(launch))

    def close(self, launch: Launch) -> tuple[Job, list[End]]:
        """Forget a launch that is over, and return its job and its members' ends."""
        record = self._records.pop(launch)
        del self._by_leader[record.job, launch.indexes.start]
        self.due.pop(launch, None)
        record.job.tasks.release((*record.ends, *record.written_off))
        return record.job, list(record.ends.values())

    def _lacks_members(self, launch: Launch) -> bool:
        record = self._records[launch]
        return len(launch.members) + len(record.ends) + len(record.written_off) < len(launch.indexes)

    def _note(self, launch: Launch) -> None:
        has_untold = self._records[launch].is_doomed and (launch in self.due or not launch.is_stopping)
        if has_untold or self._lacks_members(launch):
            self.due[launch] = None
        else:
            self.due.pop(launch, None)
