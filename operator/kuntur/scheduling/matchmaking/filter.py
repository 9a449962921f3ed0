"""A filter is one rule about whether a task may go on a machine.

Placement, the reason in a Job's status and `kuntur why` all read the same list of filters.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from enum import Enum, auto
from functools import partial
from typing import Any, ClassVar, NamedTuple

from kuntur.classad import Ad
from kuntur.scheduling.matchmaking.match_cache import Autocluster, MatchCache
from kuntur.scheduling.matchmaking.match_caches import MatchCaches
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Machine
from kuntur.scheduling.model.machine_set import MachineSet, without
from kuntur.scheduling.model.reasons import FOR_ROOM, Wait


class Remedy(Enum):
    """What could get a task onto a machine that a filter refuses."""

    NONE = auto()
    """Only a change to the job or to the machine."""
    WAITING = auto()
    """Time. Evicting another task would not help."""
    EVICTION = auto()
    """The end of other tasks, by waiting or by eviction."""


class Refusal(NamedTuple):
    cause: str
    """One word, which `kuntur why` shows in its JSON."""
    message: str
    """A description that completes the sentence "These machines are ..."."""
    remedy: Remedy
    machines: MachineSet


class Filter(ABC):
    """The base class of the rules.

    A subclass sets `cause` and `remedy`, and defines `narrow` and `describe`.
    """

    cause: ClassVar[str]
    remedy: ClassVar[Remedy]
    lasting: ClassVar[bool] = False
    """Whether the answer holds until the job or a machine changes. If so, it is part of the job's `Match`."""
    eased_by_starts: ClassVar[bool] = False
    """Whether the start of one member of a gang can let the next onto a machine that was refused."""

    def applies(self, caches: MatchCaches) -> bool:
        """Return False if the filter can refuse nothing until the machines change.

        Placement then skips it.
        """
        return True

    def follows_starts(self, job: Job) -> bool:
        """Return False if no start of a task can change the answer for this job.

        A round that starts many tasks then asks only once.
        """
        return True

    @abstractmethod
    def narrow(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> MachineSet:
        """Return the machines in `among` that pass this filter."""

    def narrow_for_nomination(self, job: Job, among: MachineSet, caches: MatchCaches) -> MachineSet:
        """Return the usable machines in `among` on which the job may also evict tasks or reserve room."""
        return among

    @abstractmethod
    def describe(self, job: Job, refused: MachineSet, caches: MatchCaches) -> str:
        """Describe the refused machines, in words that complete the sentence "These machines are ..."."""

    def refusals(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> Iterator[Refusal]:
        """Yield the machines in `among` that this filter refuses, with the reason."""
        if refused := without(among, self.narrow(job, among, caches, now)):
            yield Refusal(self.cause, self.describe(job, refused, caches), self.remedy, refused)

    def wait(self, job: Job, refused: MachineSet, caches: MatchCaches) -> Wait:
        """Return the reason for the job's status when this filter refuses the job's last machines."""
        reason = "NoMatchingMachine" if self.remedy is Remedy.NONE else FOR_ROOM.reason
        return Wait(reason, f"the machines that match are {self.describe(job, refused, caches)}")

    def amend(self, wait: Wait, job: Job, caches: MatchCaches) -> Wait:
        """Return the job's wait reason, which any filter may have produced, with this filter's changes.

        Filters amend in reverse order, so the first filter in the list makes the final change.
        """
        return wait

    def may_change(self, job: Job, caches: MatchCaches) -> MachineSet:
        """The machines for which a lasting answer can change with nothing but the time."""
        return 0


class CachedFilter(Filter):
    """A filter whose answers are cached, and shared by all the jobs that ask the same question."""

    remedy = Remedy.NONE
    lasting = True

    @abstractmethod
    def ask(self, job: Job, ad: Ad, caches: MatchCaches) -> MatchCache[bool]:
        """The cache that has the answers for this job."""

    def narrow(self, job: Job, among: MachineSet, caches: MatchCaches, now: float) -> MachineSet:
        return among & caches.matches[job].answers[self.cause].groups.get(True, 0)


class MachineFilter(CachedFilter):
    """The simplest kind of filter: a test of one machine against some facts about the job."""

    @abstractmethod
    def question(self, job: Job) -> Hashable:
        """Return everything that `allows` needs to know about the job. The result is the cache key."""

    @abstractmethod
    def allows(self, question: Any, machine: Machine) -> bool:
        """Whether a job with this `question` may use the machine."""

    def sees(self, machine: Machine) -> Hashable:
        """Return everything that `allows` reads of a machine. Machines with equal results are tested once."""
        return machine.name

    def autoclusters(self, question: Any, caches: MatchCaches) -> list[Autocluster]:
        return [caches.autoclusters.column(self.cause, self.sees).like]

    def ask(self, job: Job, ad: Ad, caches: MatchCaches) -> MatchCache[bool]:
        question = self.question(job)
        return caches.find((self.cause, question), self._make, question, caches)

    def _make(self, question: Hashable, caches: MatchCaches) -> MatchCache[bool]:
        return MatchCache(
            caches.machines, partial(self.allows, question), partial(self.autoclusters, question, caches)
        )
