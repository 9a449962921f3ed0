"""Records how long each submitter waited, and how much work it lost. The pool's accounts record usage."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from kuntur.scheduling.model.allocation import Attempt
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.resources import WEIGHT_UNIT, Resources
from kuntur.scheduling.model.submitter import Submitter
from kuntur.scheduling.pool.outcomes import Outcome
from kuntur.simulator.waits import Waits


@dataclass(slots=True)
class Tally:
    waits: Waits = field(default_factory=Waits)
    """The time that a task waited before each start."""
    evictions: Counter[str] = field(default_factory=Counter)
    """The number of evictions for each reason. A gang counts once."""
    lost_seconds: float = 0.0
    """The work lost to evictions: each evicted attempt's weight times the seconds that it had run."""
    waived_seconds: float = 0.0
    """The usage that `chargeFactor` has kept out of the accounts."""

    def update(self, other: "Tally") -> None:
        self.waits.update(other.waits)
        self.evictions += other.evictions
        self.lost_seconds += other.lost_seconds
        self.waived_seconds += other.waived_seconds


class Ledger:
    def __init__(self) -> None:
        self.tallies: defaultdict[str, Tally] = defaultdict(Tally)
        self.capacity_seconds = 0.0
        """The weight of the pool's machines, summed over time."""
        self._offered: defaultdict[Resources, float] = defaultdict(float)
        """For how long the pool had each size."""
        self._held: defaultdict[Resources, float] = defaultdict(float)
        """For how long the attempts that have ended held each size of request."""
        self._returned: dict[Job, dict[int, float]] = {}
        """When each task returned to the queue, or passed its job's gate."""
        self._uncounted: dict[Attempt, float] = {}
        """For how long each attempt ran, from its end until its outcome is known."""

    def passed(self, seconds: float, capacity: int, size: Resources) -> None:
        self._offered[size] += seconds
        self.capacity_seconds += seconds * capacity / WEIGHT_UNIT

    def waive(self, seconds: float, submitters: Iterable[Submitter]) -> None:
        for each in submitters:
            if each.waived:
                self.tallies[each.name].waived_seconds += seconds * each.waived / WEIGHT_UNIT

    def let_pass(self, job: Job, indexes: Iterable[int], now: float) -> None:
        """Begin the wait of tasks that were kept back, and so have not waited for room until now."""
        if job.finished_at is None:
            self._returned.setdefault(job, {}).update(dict.fromkeys(indexes, now))

    def began(self, attempt: Attempt, now: float) -> None:
        job, submitter = attempt.job, attempt.submitter
        assert job is not None
        assert submitter is not None
        since = job.standing.released_at
        if job in self._returned:
            since = max(since, self._returned[job].pop(attempt.index, since))
        self.tallies[submitter.name].waits.add(max(0, now - since))

    def ended(self, attempt: Attempt, now: float) -> None:
        self._uncounted[attempt] = seconds = now - attempt.started
        self._held[attempt.requests] += seconds

    def counted(self, attempts: Sequence[Attempt], outcome: Outcome | None, now: float) -> None:
        """Record the outcome of one attempt, or of a launch. The member that decided it comes first."""
        job, submitter = attempts[0].job, attempts[0].submitter
        assert submitter is not None
        work = 0.0
        for each in attempts:
            work += self._uncounted.pop(each) * each.full_weight
        if outcome is Outcome.EVICTED:
            tally = self.tallies[submitter.name]
            tally.evictions[str(attempts[0].stopping)] += 1
            tally.lost_seconds += work / WEIGHT_UNIT
        if job is None:
            return
        if job.finished_at is not None:
            self._returned.pop(job, None)
        elif outcome is not Outcome.SUCCEEDED and outcome is not Outcome.FAILED:
            returned = self._returned.setdefault(job, {})
            for each in attempts:
                returned[each.index] = job.tasks.delays.get(each.index, now)

    def utilisation(self, running: Iterable[Attempt], now: float) -> dict[str, float]:
        """Return the fraction of each of the pool's resources that tasks have held, over the whole run."""
        held = _summed([*self._held.items(), *((each.requests, now - each.started) for each in running)])
        offered = _summed(self._offered.items())
        return {name: held[name] / whole for name, whole in offered.items() if whole and name != "pods"}

    def still_waiting(self, jobs: Iterable[Job], now: float) -> defaultdict[str, Waits]:
        """Return how long each submitter's idle tasks have waited so far.

        Without these waits, a policy that starves a submitter would look good.
        """
        found: defaultdict[str, Waits] = defaultdict(Waits)
        for job in (each for each in jobs if not each.is_early):
            assert job.submitter is not None
            waits, returned = found[job.submitter.name], self._returned.get(job, {})
            ready = [since for index, since in returned.items() if index not in job.tasks.delays]
            for since in ready:
                waits.add(max(0, now - max(since, job.standing.released_at)))
            if untried := job.tasks.startable - len(ready):
                waits.add(now - job.standing.released_at, untried)
        return found


def _summed(spans: Iterable[tuple[Resources, float]]) -> defaultdict[str, float]:
    sums: defaultdict[str, float] = defaultdict(float)
    for resources, seconds in spans:
        for name, amount in resources.amounts().items():
            sums[name] += amount * seconds
    return sums
