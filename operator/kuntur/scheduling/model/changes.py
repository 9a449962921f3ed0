"""What has changed since the last cycle. A cycle looks at these things, and not at the whole pool."""

from dataclasses import dataclass, field
from typing import NamedTuple

from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.limits import Limit
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.machine_set import MachineSet
from kuntur.scheduling.model.resources import Resources
from kuntur.scheduling.model.submitter import Submitter


class FreedRoom(NamedTuple):
    """The room of a task that has just finished, which its submitter may be allowed to reuse."""

    submitter: tuple[str, str]
    machine: Machine
    requests: Resources
    claimed_at: float


@dataclass(slots=True)
class Changes:
    """The changes that the next cycle has to deal with.

    The pool's parts add to each collection, and the step of the cycle that handles the collection empties it.
    The dicts are used as ordered sets, so that the same input gives the same decisions.
    """

    # Jobs
    jobs: dict[Job, None] = field(default_factory=dict)
    """Jobs whose counts, phase or reason for waiting may have changed."""
    out_of_line: dict[Job, None] = field(default_factory=dict)
    """Jobs whose place in the queue may have changed."""
    fresh: dict[Job, None] = field(default_factory=dict)
    """Jobs that may now be able to use room that they could not use before."""
    deferred: dict[Job, None] = field(default_factory=dict)
    """Jobs that were not matched because their namespace used up the last cycle's evaluation steps."""
    halted: dict[Job, None] = field(default_factory=dict)
    """Jobs whose live attempts must stop."""

    # Machines
    machines: dict[Machine, None] = field(default_factory=dict)
    """Machines whose state or reason may have changed."""
    repriced: dict[Machine, None] = field(default_factory=dict)
    """The machines whose `chargeFactor` may have changed."""
    unreviewed: dict[Machine, None] = field(default_factory=dict)
    """Machines that may have to open or close."""
    unmatched: MachineSet = 0
    """Machines whose ad or terms have changed, so that cached matches with them are out of date."""
    regrouped: MachineSet = 0
    """Machines that may have joined or left a node group."""
    reported: dict[Machine, None] = field(default_factory=dict)
    """Machines with a new report from their agent, which expressions see at the next minute."""
    reported_urgently: dict[Machine, None] = field(default_factory=dict)
    """Machines with a new report from their agent, which expressions see at once."""
    unsettled: dict[Machine, None] = field(default_factory=dict)
    """Machines that have nominations, and whose room has changed."""
    retimed: set[int] = field(default_factory=set)
    """The slots of the machines whose size, or whose tasks' sizes or expected ends, have changed."""
    turned_over: set[int] = field(default_factory=set)
    """The slots of the machines on which room has been taken or freed."""
    version: int = 0
    """Goes up whenever a change to the machines may affect any job."""

    # Room
    freed: list[FreedRoom] = field(default_factory=list)
    releases: int = 0
    """Goes up whenever room that was kept for a device, or a reserved limit, is released. A start can do
    either, and the round then begins again."""
    gaps: MachineSet = 0
    """The reserved machines that may take a short task which they did not take before. -1 means all."""
    unbackfilled: dict[Job, None] = field(default_factory=dict)
    """The jobs that have been `fresh` since reserved room was last offered."""

    # Fair share
    submitters: dict[Submitter, None] = field(default_factory=dict)
    """Submitters whose place in the queue may have changed."""
    limits: dict[Limit, None] = field(default_factory=dict)
    loosened: bool = False
    """Whether part of a limit that may have kept a job waiting has been released."""

    def touch(self, job: Job, *, fresh: bool = False) -> None:
        """Record that the job has changed. With `fresh`, the job may also be able to use more room."""
        self.jobs[job] = self.out_of_line[job] = None
        if fresh:
            self.fresh[job] = None

    @property
    def call_for_a_cycle(self) -> bool:
        return bool(self.jobs or self.deferred or self.unsettled)
