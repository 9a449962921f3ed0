"""Putting a job through the filters."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from kuntur.classad import Ad, Expression
from kuntur.scheduling.machines.ads import job_ad
from kuntur.scheduling.machines.registry import Machines
from kuntur.scheduling.matchmaking.filter import CachedFilter, Filter, MachineFilter, Refusal, Remedy
from kuntur.scheduling.matchmaking.gang_domains import most_when_empty
from kuntur.scheduling.matchmaking.match_cache import MatchCache
from kuntur.scheduling.matchmaking.match_caches import Match, MatchCaches
from kuntur.scheduling.matchmaking.preferences import node_preferences
from kuntur.scheduling.model.allocation import GangNomination, Nomination
from kuntur.scheduling.model.changes import Changes
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.limits import Limit
from kuntur.scheduling.model.machine_set import MachineSet, without
from kuntur.scheduling.model.reasons import Wait

STEPS_PER_NAMESPACE = 250_000
"""What one namespace's expressions may cost in one cycle. The rest of its jobs wait for the next."""


class Matchmaker:
    """Applies the filters to jobs: the lasting ones in `match`, and the temporary ones in `usable`."""

    def __init__(self, machines: Machines, changes: Changes, filters: Sequence[Filter]) -> None:
        self.caches = MatchCaches(machines, changes)
        self.filters = filters
        self.twin: Matchmaker | None = None
        """The matchmaker of the nodes that the node groups could add, if there are any."""
        self.lasting = [each for each in filters if each.lasting]
        self.passing = [each for each in filters if not each.lasting and each.remedy is not Remedy.EVICTION]
        """The filters whose answer can change from one task to the next. `FreeCapacity` checks free room."""
        self._applying, self._version = self.passing, changes.version
        cached = [each for each in filters if isinstance(each, CachedFilter)]
        self._simple = [each for each in cached if isinstance(each, MachineFilter)]
        self._evaluating = [each for each in cached if not isinstance(each, MachineFilter)]
        self._uncached = [each for each in self.lasting if each not in cached]
        self._last_questions: list[Hashable] | None = None
        self._last_answers: dict[str, MatchCache[bool]] = {}
        self._shared_answers: dict[str, MatchCache[bool]] = {}
        """The answers of the latest match, which equal matches share to save memory."""
        self._amending = [each for each in reversed(filters) if type(each).amend is not Filter.amend]
        self._wary = [
            each for each in filters if type(each).narrow_for_nomination is not Filter.narrow_for_nomination
        ]
        self._changes = changes
        self._spent: defaultdict[str, int] = defaultdict(int)

    def refresh(self, now: float) -> None:
        """Begin a cycle."""
        self.caches.refresh(now)
        self._spent.clear()
        if self._version != self._changes.version:
            self._version = self._changes.version
            self.caches.neighbourhood.forget_domains()
            self._choose_filters()

    def _choose_filters(self) -> None:
        self._applying = [each for each in self.passing if each.applies(self.caches)]

    def forget(self, job: Job) -> None:
        """Discard the match of a job that has changed or is gone."""
        if (match := self.caches.matches.pop(job, None)) and match.answers is self._shared_answers:
            self._shared_answers = {}  # or its caches would outlive the last job that needs them
        if self.twin:
            self.twin.forget(job)

    def match(self, job: Job) -> Match | None:
        """Return the job's match.

        If the job's namespace has used up this cycle's evaluation steps, defer the job to the next cycle and
        return None.
        """
        match = self.caches.matches.get(job)
        if match is not None and match.epoch == self.caches.epoch:
            return match
        if (match := self._work_out(job)) is None:
            self._changes.deferred[job] = None
        return match

    def can_never_match(self, job: Job, now: float) -> bool:
        """Whether it is known that a task or gang of a job that is not in the pool would never fit."""
        self.caches.refresh(now)
        if self.twin and self.twin.may_match(job, now):
            return False
        is_known = bool(self.twin or self.caches.machines.members) and self._work_out(job) is not None
        machines, members = self.ever_matching(job, now) if is_known else 0, job.demand.members
        fits = machines if members == 1 else most_when_empty(self.caches, job, machines) >= members
        self.forget(job)
        return is_known and not fits

    def may_match(self, job: Job, now: float) -> bool:
        """Whether a machine may match a single task of a job that is not in the pool."""
        is_possible = self._work_out(job) is None or self.ever_matching(job, now)
        self.forget(job)
        return bool(is_possible)

    def ever_matching(self, job: Job, now: float) -> MachineSet:
        """Return the machines that match a job, or may come to with the time alone. It must have a match."""
        caches = self.caches
        among = caches.machines.members
        for each in self.lasting:
            if refused := among ^ each.narrow(job, among, caches, now):
                among ^= without(refused, each.may_change(job, caches))
        return among

    def mismatch(self, job: Job, now: float) -> str:
        """Say why no machine matches the job."""
        no_group = ""
        if self.twin and (sampled := self.twin.match(job)) and not sampled.machines:
            no_group = f"; of the nodes that the node groups could add, {self.twin.causes(job, now)}"
        if not self.caches.machines.members:
            return f"the pool has no machines{no_group}"
        return f"no machine matches: {self.causes(job, now)}{no_group}"

    def causes(self, job: Job, now: float) -> str:
        """List what is wrong with the machines, of which none matches the job."""
        members = self.caches.machines.members
        *some, rest = (each.message for each in self.refusals(self.lasting, job, members, now))
        listed = [*(f"some are {cause}" for cause in some), f"{'the rest' if some else 'all'} are {rest}"]
        return "; ".join(listed)

    def known_machines(self, job: Job) -> MachineSet | None:
        """Return the machines that match the job, or None if `match` would have to work them out."""
        match = self.caches.matches.get(job)
        return match.machines if match is not None and match.epoch == self.caches.epoch else None

    def usable(self, job: Job, among: MachineSet, now: float) -> MachineSet:
        """Return the matching machines in `among` on which a task could start now, if they had room."""
        caches = self.caches
        for each in self._applying:
            if not among:
                break
            among = each.narrow(job, among, caches, now)
        return among

    def follows_starts(self, job: Job) -> bool:
        """Whether the start of a task can change which machines are usable for the job."""
        return any(each.follows_starts(job) for each in self._applying)

    def usable_by_gang(self, job: Job, among: MachineSet, now: float) -> MachineSet:
        """Like `usable`, with the machines that earlier members may open. The gang's plan judges those."""
        for each in self._applying:
            if among and not each.eased_by_starts:
                among = each.narrow(job, among, self.caches, now)
        return among

    def nominable(self, job: Job, among: MachineSet, now: float) -> MachineSet:
        """Return the matching machines in `among` on which the job may evict tasks or reserve room."""
        for each in self._wary:
            among = each.narrow_for_nomination(job, among, self.caches)
        return self.usable(job, among, now)

    def usable_for(self, nomination: Nomination, among: MachineSet, now: float) -> MachineSet:
        """Return the matching machines in `among` on which a nominated task could start, if they had room."""
        assert nomination.job is not None
        self.caches.own_charges = nomination.charges
        try:
            if nomination.neighbours is None:
                return self.usable(nomination.job, among, now)
            with self.caches.neighbourhood.ignoring(nomination):
                return self.usable(nomination.job, among, now)
        finally:
            self.caches.own_charges = ()

    @contextmanager
    def in_place_of(self, gang: GangNomination) -> Iterator[None]:
        """Have the filters ignore a gang's nominations, which would otherwise count against its members."""
        charges: Counter[Limit] = Counter()
        with ExitStack() as stack:
            for member in gang.members:
                if member.neighbours:
                    stack.enter_context(self.caches.neighbourhood.ignoring(member))
                for limit, amount in member.charges:
                    charges[limit] += amount
            self.caches.own_charges = tuple(charges.items())
            try:
                yield
            finally:
                self.caches.own_charges = ()

    def last_to_refuse(self, job: Job, among: MachineSet, now: float) -> tuple[Filter, MachineSet] | None:
        """Return the filter that refuses the last usable machines in `among`, with those machines.

        Return None if some machine passes every filter.
        """
        for each in self._applying:
            if not (left := each.narrow(job, among, self.caches, now)):
                return each, among
            among = left
        return None

    def amend(self, wait: Wait, job: Job) -> Wait:
        for each in self._amending:
            wait = each.amend(wait, job, self.caches)
        return wait

    def refusals(
        self, filters: Sequence[Filter], job: Job, among: MachineSet, now: float
    ) -> Iterator[Refusal]:
        """Yield the reasons for refusing machines in `among`. Each machine counts under its first reason."""
        for each in filters:
            for refusal in each.refusals(job, among, self.caches, now):
                if refused := among & refusal.machines:
                    among ^= refused
                    yield refusal._replace(machines=refused)

    def _work_out(self, job: Job) -> Match | None:
        caches, context, namespace = self.caches, self.caches.context, job.workload.owner.namespace
        if (spent := self._spent[namespace]) > STEPS_PER_NAMESPACE:
            return None
        caches.machine_requirements.prepare()
        first_step = context.steps
        last_step = first_step + STEPS_PER_NAMESPACE - spent
        match = caches.matches[job] = self._ask(job)
        complete = True
        for cache in (*match.answers.values(), match.rank, match.machine_rank, match.preferred):
            if complete and cache and (cache.stale or cache.unsorted):
                complete = cache.complete(context, last_step)
        self._spent[namespace] = spent + context.steps - first_step
        if not complete:
            return None
        machines = caches.machines.members
        for answer in match.answers.values():
            if False in answer.groups:
                machines &= answer.groups.get(True, 0)
        for each in self._uncached:
            machines = each.narrow(job, machines, caches, context.now)
        match.epoch, match.machines = caches.epoch, machines
        for rank in match.machine_rank.groups:
            if rank > 0:
                match.favoured |= match.ranking_it(rank)
        return match

    def _ask(self, job: Job) -> Match:
        if job.demand.needs is None or job.expressions is None or job.submitter is None:
            raise ValueError(f"{job.owner} asks for no room, and so has no match")
        caches, ad = self.caches, job_ad(job)
        of_machines, preferred = caches.machine_requirements, job.demand.needs.preferred
        if job.demand.neighbours and not caches.neighbourhood.in_use:
            caches.neighbourhood.in_use = True
            self._choose_filters()
        if job.in_gang and not caches.has_open_gangs:
            caches.has_open_gangs = True
            self._choose_filters()
        return Match(
            self._answers(job, ad),
            caches.of_expression(job.expressions.rank, Expression.number, ad),
            caches.find(of_machines.rank_key(ad), of_machines.ranks, ad),
            caches.find(("preferred", preferred), node_preferences, preferred, caches) if preferred else None,
        )

    def _answers(self, job: Job, ad: Ad) -> dict[str, MatchCache[bool]]:
        """Ask the cached filters. Most jobs have the same questions for the simple ones as the job before."""
        if (questions := [each.question(job) for each in self._simple]) != self._last_questions:
            self._last_answers = {each.cause: each.ask(job, ad, self.caches) for each in self._simple}
            self._last_questions = questions
        answers = self._last_answers.copy()
        for each in self._evaluating:
            answers[each.cause] = each.ask(job, ad, self.caches)
        if answers != self._shared_answers:
            self._shared_answers = answers
        return self._shared_answers
