"""Which machines a job may use, and which it prefers. Free room plays no part here.

Each test of a match gives a set of machines, and is shared by all jobs that it cannot tell apart.
"""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from kuntur.api.quantities import format_amount
from kuntur.api.selectors import NodeChoice, Toleration
from kuntur.classad import Ad, Context, Expression, compile_expression, project
from kuntur.scheduling.ads import Path, clock_ad, job_ad, ticks
from kuntur.scheduling.job import Job
from kuntur.scheduling.machine import Machine
from kuntur.scheduling.machines import Machines
from kuntur.scheduling.machineset import MachineSet
from kuntur.scheduling.partitions import Column, Likeness, Sizes, Verdicts

STEPS_PER_NAMESPACE = 250_000
"""What one namespace's expressions may cost in one cycle. The rest of its jobs wait for the next."""


class _Tests(NamedTuple):
    selected: Verdicts[bool]
    tolerated: Verdicts[bool]
    required: Verdicts[bool]
    accepted: Verdicts[bool]
    ranked: Verdicts[float]


@dataclass(slots=True)
class Match:
    tests: _Tests
    """A test is remembered as long as some job's match refers to it."""
    epoch: int = -1
    machines: MachineSet = 0
    """Those that could run a task when they are empty."""

    @property
    def best_first(self) -> list[MachineSet]:
        return self.tests.ranked.best_first()


class Matchmaker:
    def __init__(self, machines: Machines) -> None:
        self.epoch = 0
        """Goes up whenever any match may have changed."""
        self._machines = machines
        self._context = Context(0.0)
        self._clock: Ad = {}
        self._spent: Counter[str] = Counter()
        self._sizes = Sizes(machines)
        self._columns: dict[Hashable, Column[Any]] = {}
        self._defined: set[Path] = set()
        self._tests: WeakValueDictionary[Hashable, Verdicts[Any]] = WeakValueDictionary()
        self._ticking: WeakValueDictionary[Hashable, Verdicts[Any]] = WeakValueDictionary()
        self._start_texts = self._column("start", lambda machine: machine.terms.start)
        self._starts = Verdicts(machines, self._start_signature, self._start_likenesses)
        self._compiled: dict[str, Expression] = {}
        self._job_reads: tuple[Path, ...] = ()

    def next_tick(self) -> float:
        """When a match can next change through the time alone."""
        return self._context.now + 60 if self._ticking else math.inf

    def refresh(self, now: float) -> None:
        """Begin a cycle. Expressions see the time in whole minutes, so a verdict lasts for one."""
        machines, minute = self._machines, now - now % 60
        self._spent.clear()
        if changed := machines.changed:
            machines.changed = 0
            self._note_attributes(changed & machines.members)
            self._sizes.forget(changed)
            for each in (self._starts, *self._columns.values(), *self._tests.values()):
                each.forget(changed)
            self._note_starts()
            self.epoch += 1
        if minute != self._context.now or not self._clock:
            self._context.now, self._clock = minute, clock_ad(minute)
            if self._starts.ticks:
                self._starts.forget(machines.members)
            if self._ticking:
                for test in self._ticking.values():
                    test.forget(machines.members)
                machines.room.offer()
                self.epoch += 1

    def match(self, job: Job) -> Match | None:
        """The job's match, or None if its namespace has used up this cycle's steps."""
        match = job.match
        if match is not None and match.epoch == self.epoch:
            return match
        context, namespace = self._context, job.owner.namespace
        if self._spent[namespace] > STEPS_PER_NAMESPACE:
            return None
        self._starts.complete(context, math.inf)
        first_step = context.steps
        last_step = first_step + STEPS_PER_NAMESPACE - self._spent[namespace]
        match = job.match = Match(self._tests_of(job))
        complete = all(test.complete(context, last_step) for test in match.tests)
        self._spent[namespace] += context.steps - first_step
        if not complete:
            return None
        match.epoch, match.machines = self.epoch, self._machines.members
        for _, passing in self.hurdles(job, match):
            match.machines &= passing
        return match

    def hurdles(self, job: Job, match: Match) -> Iterator[tuple[Callable[[], str], MachineSet]]:
        """Each test of a match: words for the machines that fail it, and those that pass."""
        for test, words in zip(match.tests[:4], _FAILURES, strict=True):
            yield words, test.groups.get(True, 0)
        for resource, amount in job.requests.amounts().items():
            if amount:
                yield partial(_too_small, resource, amount), self._sizes.at_least(resource, amount)

    def _tests_of(self, job: Job) -> _Tests:
        assert job.needs is not None
        assert job.requirements is not None
        assert job.rank is not None
        ad = job_ad(job)
        return _Tests(
            self._test(("nodes", job.needs.nodes), self._selection, job.needs.nodes),
            self._test(("taints", job.needs.tolerations), self._toleration, job.needs.tolerations),
            self._expression_test(job.requirements, Expression.holds, ad),
            self._test(
                ("start", self._job_reads, self._starts.ticks, project(ad, self._job_reads)), self._start, ad
            ),
            self._expression_test(job.rank, Expression.number, ad),
        )

    def _test(self, key: Hashable, make: Callable[..., Verdicts[Any]], *inputs: object) -> Verdicts[Any]:
        test = self._tests.get(key)
        if test is None:
            test = self._tests[key] = make(*inputs)
            if test.ticks:
                self._ticking[key] = test
        return test

    def _expression_test(self, expression: Expression, read: Callable[..., Any], ad: Ad) -> Verdicts[Any]:
        self._context.steps += len(expression.my_reads)
        key = expression.text, read, project(ad, sorted(expression.my_reads))
        return self._test(key, self._evaluation, expression, read, ad)

    def _evaluation(self, expression: Expression, read: Callable[..., Any], ad: Ad) -> Verdicts[Any]:
        ticking = ticks(expression, expression.target_reads)
        return Verdicts(
            self._machines,
            lambda machine: read(expression, ad, self._ad(machine, ticking), self._context),
            lambda: self._likenesses(expression.target_reads),
            ticks=ticking,
        )

    def _selection(self, choice: NodeChoice) -> Verdicts[bool]:
        def likenesses() -> Iterator[Likeness]:
            if choice.reads_name:
                yield _only_itself
            for key in choice.label_keys:
                if ("labels", key.lower()) in self._defined:
                    yield self._column(("label", key), partial(_label, key)).like

        return Verdicts(
            self._machines,
            lambda machine: machine.node is not None and choice.met_by(machine.name, machine.node.labels),
            likenesses,
        )

    def _toleration(self, tolerations: tuple[Toleration, ...]) -> Verdicts[bool]:
        taints = self._column("taints", lambda machine: machine.node and machine.node.taints)
        return Verdicts(
            self._machines,
            lambda machine: (
                machine.node is not None
                and all(any(each.covers(taint) for each in tolerations) for taint in machine.node.taints)
            ),
            lambda: [taints.like],
        )

    def _start(self, ad: Ad) -> Verdicts[bool]:
        def accepts(machine: Machine) -> bool:
            own = self._ad(machine, self._starts.ticks)
            return self._compiled[machine.terms.start].holds(own, ad, self._context)

        return Verdicts(self._machines, accepts, lambda: [self._starts.like], ticks=self._starts.ticks)

    def _start_signature(self, machine: Machine) -> Hashable:
        """What is left of `start` once the machine's own attributes are put in. Few machines differ in it."""
        own = self._ad(machine, self._starts.ticks)
        return machine.terms.start, self._compiled[machine.terms.start].signature(own, self._context)

    def _start_likenesses(self) -> list[Likeness]:
        reads = {path for start in self._compiled.values() for path in start.my_reads}
        return [self._start_texts.like, *self._likenesses(reads)]

    def _note_starts(self) -> None:
        known = self._compiled
        self._compiled = {
            text: known.get(text) or compile_expression(text) for text in self._start_texts.groups
        }
        starts = self._compiled.values()
        self._job_reads = tuple(sorted({path for start in starts for path in start.target_reads}))
        self._starts.ticks = any(ticks(start, start.my_reads) for start in starts)

    def _note_attributes(self, machines: MachineSet) -> None:
        names: set[str] = set()
        labels: set[str] = set()
        for machine in self._machines.among(machines):
            names.update(machine.ad)
            labels.update(machine.node.labels if machine.node else ())
        self._defined.update(((name,) for name in names), (("labels", key.lower()) for key in labels))

    def _likenesses(self, reads: Iterable[Path]) -> list[Likeness]:
        """All machines are alike in an attribute that none defines."""
        paths = {path[: 2 if path[:1] == ("labels",) else 1] for path in reads}
        if () in paths:
            return [_only_itself]
        return [self._column(path, partial(_attribute, (path,))).like for path in paths & self._defined]

    def _column(self, name: Hashable, key: Callable[[Machine], Any]) -> Column[Any]:
        if name not in self._columns:
            self._columns[name] = Column(self._machines, key)
        return self._columns[name]

    def _ad(self, machine: Machine, with_clock: bool) -> Ad:
        return {**machine.ad, **self._clock} if with_clock else machine.ad


_FAILURES = (
    lambda: "ruled out by the template's nodeSelector or node affinity",
    lambda: "tainted in a way that the template does not tolerate",
    lambda: "ruled out by spec.requirements",
    lambda: "unwilling, by their start expression",
)


def _too_small(resource: str, amount: int) -> str:
    return f"too small for {format_amount(resource, amount)} of {resource}"


def _only_itself(machine: Machine) -> MachineSet:
    return 1 << machine.slot


def _label(key: str, machine: Machine) -> str | None:
    return machine.node.labels.get(key) if machine.node else None


def _attribute(paths: tuple[Path], machine: Machine) -> Hashable:
    return project(machine.ad, paths)
