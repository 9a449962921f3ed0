"""The order in which the waiting submitters would be offered the next free room."""

from collections import defaultdict
from typing import NamedTuple

from kuntur.scheduling.cycle.wait_reasons import waits_for_room
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.resources import WEIGHT_UNIT
from kuntur.scheduling.model.submitter import Group, SortKey, Submitter
from kuntur.scheduling.pool.pool import Pool
from kuntur.scheduling.reports.census import Cohorts, one_by_one


class Line(NamedTuple):
    """What submitters queue for. The express classes have lines of their own, which are served first."""

    resource: str
    express: bool = False

    @classmethod
    def of(cls, job: Job) -> "Line":
        return cls(job.demand.resource, job.is_express)


def lines(pool: Pool, now: float, cohorts: Cohorts | None = None) -> dict[Line, list[Submitter]]:
    """Return the submitters that wait in each line, with the one whose turn is next first."""
    sizes: defaultdict[Line, dict[Submitter, int]] = defaultdict(dict)
    for job in filter(_competes, (job for job, _ in cohorts or one_by_one(pool))):
        assert job.submitter is not None
        smallest = sizes[Line.of(job)]
        smallest[job.submitter] = min(job.standing.size, smallest.get(job.submitter, job.standing.size))
    return {line: _in_order(pool, line.resource, each, now) for line, each in sizes.items()}


def _competes(job: Job) -> bool:
    """Whether the job would take room that came free. One that no machine suits is ahead of nobody."""
    for_licence = job.wait is not None and job.wait.reason == "ConcurrencyLimit"
    return job.wants_room and (for_licence or waits_for_room(job))


def _in_order(pool: Pool, resource: str, sizes: dict[Submitter, int], now: float) -> list[Submitter]:
    """Sort as a round does: by each level of groups from the top, and then by the submitters' own keys."""
    smallest: dict[Group, int] = {}
    for submitter, size in sizes.items():
        for group in submitter.group.path:
            smallest[group] = min(size, smallest.get(group, size))
    usage = pool.submitters.group_usage
    keys: dict[Group, SortKey] = {
        group: group.sort_key(resource, usage.of(group, resource, now) * WEIGHT_UNIT, size)
        for group, size in smallest.items()
    }
    return sorted(
        sizes, key=lambda each: [*map(keys.__getitem__, reversed(each.group.path)), each.sort_key()]
    )
