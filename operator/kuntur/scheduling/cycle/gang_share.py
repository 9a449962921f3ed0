"""Decides whether fair share lets a gang reserve its machines.

A turn is worth one task. Without this rule, a submitter who holds nothing could use each turn to take the
whole pool from those who wait beside it.
"""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.resources import WEIGHT_UNIT
from kuntur.scheduling.model.submitter import Group, Submitter
from kuntur.scheduling.pool.pool import Pool


class _Rivals(NamedTuple):
    """The submitters of one group that hold room and wait for more."""

    members: set[Submitter]
    shares: float
    """The sum of the inverses of their priorities, in proportion to which they share the room."""
    worst: list[Submitter]
    """The two with the worst priorities, of which at least one is not the submitter who asks."""


class GangShares:
    """Answers for one round."""

    def __init__(self, pool: Pool, now: float) -> None:
        self._pool = pool
        self._now = now

    def allow(self, job: Job) -> bool:
        """Whether the job's next gang is within its submitter's share, or past usage makes up for the excess.

        The submitter's gangs that are at least as large count with it. Its smaller work does not, because
        that would otherwise fill the share for ever.
        """
        pool, submitter, demand = self._pool, job.submitter, job.demand
        assert submitter is not None
        if job.is_express:
            return True
        size, leaf, held = demand.start_weight, submitter.group, self.held_with(job)
        part = (size + held) / max(1, pool.machines.weight)
        if leaf.path:
            claim, quota = pool.submitters.start_size(job) * (size + held) / size, leaf.quota[demand.resource]
            part = claim / max(1, quota)
            if claim > quota and any(group is not leaf for group in self._rivals):
                usage = pool.submitters.group_usage.of(leaf, demand.resource, self._now) * WEIGHT_UNIT
                if held or usage >= quota:
                    return False
        rivals = self._rivals.get(leaf)
        worst = next((each for each in rivals.worst if each is not submitter), None) if rivals else None
        if rivals is None or worst is None:
            return True
        own = 1 / submitter.effective
        share = own / (rivals.shares if submitter in rivals.members else rivals.shares + own)
        return part <= share or (not held and submitter.effective <= worst.effective)

    def held_with(self, job: Job) -> int:
        """Return the allocated weight of the submitter's gangs that are at least as large as the job's."""
        size = job.demand.start_weight
        return sum(allocated for weight, allocated in self._gangs[job.submitter] if weight >= size)

    @cached_property
    def _gangs(self) -> defaultdict[Submitter | None, list[tuple[int, int]]]:
        """For each submitter's gangs, the weight of one launch and of all that is allocated."""
        by_submitter = defaultdict(list)
        for job in self._pool.jobs.demands.gangs.jobs:
            if job.standing.allocated or job.standing.sort_key is not None:
                allocated = sum(each.standing.allocated for each in job.sets)
                by_submitter[job.submitter].append((job.demand.start_weight, allocated))
        for gang in self._pool.open_gangs.running.values():
            allocated = sum(each.standing.allocated for each in gang.lineup.jobs)
            by_submitter[gang.lineup.jobs[0].submitter].append((allocated, allocated))
        return by_submitter

    @cached_property
    def _rivals(self) -> dict[Group, _Rivals]:
        by_group: defaultdict[Group, dict[Submitter, None]] = defaultdict(dict)
        for (group, _), line in self._pool.queues.waiting.items():
            by_group[group].update((each, None) for _, each in line if each.allocated)
        return {
            group: _Rivals(
                set(members),
                sum(1 / each.effective for each in members),
                sorted(members, key=lambda each: -each.effective)[:2],
            )
            for group, members in by_group.items()
            if members
        }
