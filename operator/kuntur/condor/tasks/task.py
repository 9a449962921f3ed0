"""From a submit description to its tasks."""

import difflib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from kuntur.api.fields.gang import MOST_MEMBERS
from kuntur.api.job import MOST_TASKS
from kuntur.api.names import INDEX_VARIABLE
from kuntur.condor.macros import formulas
from kuntur.condor.macros.expansion import Macros, Table, define
from kuntur.condor.macros.values import BOOLEANS
from kuntur.condor.sources.causes import MOST_CAUSES, Refusal, comment_hint
from kuntur.condor.sources.reading import Reading
from kuntur.condor.syntax.description import Description, Descriptions, Player
from kuntur.condor.syntax.job_fields import safeguard_meant_by
from kuntur.condor.syntax.queues import NO_ROWS, Rows, read_rows
from kuntur.condor.syntax.statements import Assignment
from kuntur.condor.tasks.cargo import note_cargo
from kuntur.condor.tasks.keywords import KEYWORDS, REFUSED, WARNED, Layout, layout_of
from kuntur.condor.tasks.launches import Launch, read_launch
from kuntur.condor.tasks.oversights import warn_of_oversights
from kuntur.condor.tasks.parallel import is_parallel, machine_count
from kuntur.condor.tasks.programs import Programs
from kuntur.condor.tasks.settings import Settings
from kuntur.condor.tasks.shapes import Shape, Shapes

# From this many repeats on, a row gets a Job of its own rather than an item for each.
_MANY_REPEATS = 1000
_MOST_EXPANDED = MOST_TASKS + MOST_TASKS // _MANY_REPEATS  # including the trial expansions that are discarded
_KEYWORD_WORK = 10
_MOST_FOLDER_COPIES = 1000


class Span(NamedTuple):
    """Tasks with consecutive indexes. If there are several, the launch has formulas for what differs."""

    start: int
    size: int
    shape: Shape
    launch: Launch
    form: Hashable


@dataclass(slots=True)
class Submission:
    """One run of condor_submit: the submitted file, or a DAG's node."""

    description: Description
    folder: str = ""
    """The node's folder, relative to the current folder."""
    label: str = ""
    given: dict[str, str] = field(default_factory=dict)
    before: Sequence[Assignment] = ()
    after: Sequence[Assignment] = ()
    sharers: int = 1
    """How many nodes use this description, and so might be folded into one array."""


@dataclass(slots=True)
class _Batch:
    """One queue statement."""

    submission: Submission
    table: Table
    given: dict[str, str]
    rows: Rows
    place: str
    layout: Layout
    first: int = 0
    """By how much the next task's index exceeds its Process."""


class Tasks:
    def __init__(self, reading: Reading, descriptions: Descriptions) -> None:
        self._reading, self._descriptions = reading, descriptions
        self._shapes, self._programs = Shapes(reading), Programs(reading)
        self.cluster = reading.cluster
        """The $(Cluster) of the next submission."""
        self._expanded = 0
        self._forms: dict[Hashable, Hashable] = {}
        self._folders: dict[str, Path] = {}
        self._unknown: dict[str, str] = {}
        self._submitted: set[Description] = set()

    def of(self, submission: Submission) -> list[Span]:
        causes, spans = self._reading.causes, list[Span]()
        self._submitted.add(submission.description)
        first = size = 0
        executable = last = None
        for last in self._batches(submission):
            now = last.table.get("executable")
            if now and executable and now.text != executable.text:
                if spans and spans[-1].shape.is_gang:
                    cause = "another executable starts another parallel job; split the file"
                    causes.refuse(now.place, cause, submission.label)
                first = size  # another executable starts another cluster, whose Process counts from 0
                self._next_cluster(last.given)
            executable, last.first, rows = now, first, last.rows
            if size + rows.repeats * len(rows.chosen) > MOST_TASKS:
                causes.stop(last.place, f"this makes more than {MOST_TASKS:,} tasks")
            self._note_keywords(last)
            alike = submission.sharers * len(rows.chosen)
            lone = alike == 1 and not size and submission.description.queues <= 1
            unfoldable = lone or alike * rows.repeats > MOST_TASKS
            at_once = rows.repeats >= (2 if unfoldable else _MANY_REPEATS)
            for row in rows.chosen:
                if "machine_count" in last.layout.names and self._is_parallel(last, row, size):
                    members = [*self._members(last, row, size)]
                    spans += members
                    size += len(members)
                else:
                    spans += self._row(last, row, size, at_once)
                    size += rows.repeats
            first = last.first
        self._check_gang(spans, submission.label)
        if last is None:
            causes.refuse(submission.description.place, "there is no queue statement")
        elif not size and last.rows is not NO_ROWS:
            self._reading.files.note_no_rows(last.place)
            causes.refuse(
                last.place,
                "this queues no task: no row or file is found, or the count is 0",
                submission.label,
            )
        return spans

    def check_keywords(self) -> None:
        for each in self._descriptions:
            warn_of_oversights(self._reading.causes, each, is_included=each not in self._submitted)
        unused = [each for each in self._unknown if each not in self._reading.mentioned]
        for name in unused:
            if meant := safeguard_meant_by(name):
                cause = (
                    f'{name} is not a keyword, so it would not restrict the tasks; write +{meant} = "name"'
                )
                self._reading.causes.refuse(self._unknown[name], cause)
        for name in unused[:MOST_CAUSES]:
            near = difflib.get_close_matches(name, KEYWORDS, 1, 0.8)
            hint = f"; did you mean {near[0]}?" if near else ""
            cause = f"{name} is ignored: it is not a keyword, and nothing uses it as a macro{hint}"
            self._reading.causes.warn(self._unknown[name], cause)

    def _next_cluster(self, given: dict[str, str]) -> None:
        given["cluster"] = given["clusterid"] = str(self.cluster)
        self.cluster += 1

    def _batches(self, submission: Submission) -> Iterator[_Batch]:
        reading, description = self._reading, submission.description
        given = {**reading.given, "submit_file": description.path.name, **submission.given}
        self._next_cluster(given)
        if submission.folder not in self._folders:
            self._folders[submission.folder] = reading.folder / submission.folder
        folder = self._folders[submission.folder]
        player = Player(reading, self._descriptions, folder, given)
        for queue in player.queues([*submission.before, *description.statements], (description.path,)):
            table = dict(player.table) if submission.after else player.table
            try:
                for each in submission.after:
                    define(table, *each, given)
                rows = read_rows(reading, queue, player.expand(queue.line, table), folder)
            except Refusal as refusal:
                cause = refusal.cause + comment_hint(queue.line.text)
                reading.causes.refuse(refusal.place, cause, submission.label)
                rows = NO_ROWS
            reading.causes.spend(queue.line.place, len(table) + len(rows.lines))
            yield _Batch(submission, table, given, rows, queue.line.place, layout_of((*table, *rows.names)))

    def _note_keywords(self, batch: _Batch) -> None:
        for name in batch.layout.others:
            if name in batch.table:
                self._unknown.setdefault(name, batch.table[name].place)
        for keyword in batch.layout.unsupported:
            line = batch.table.get(batch.layout.names[keyword])
            if line and line.text and BOOLEANS.get(line.text.lower(), True):
                if keyword in REFUSED:
                    self._reading.causes.refuse(line.place, f"{keyword} is not supported: {REFUSED[keyword]}")
                else:
                    self._reading.causes.warn(line.place, f"{keyword} is ignored: {WARNED[keyword]}")

    def _row(self, batch: _Batch, row: int, start: int, at_once: bool) -> Iterator[Span]:
        if at_once:
            try:
                yield self._span(batch, row, start, batch.rows.repeats, _index(batch.first), _index(start))
                return
            except formulas.NeedsValue:
                pass
        for step in range(batch.rows.repeats):
            if step == _MANY_REPEATS and self._reading.causes.found:
                return  # further repeats would bring the same causes
            yield from self._one(batch, row, start + step, str(start + step - batch.first), str(step))

    def _is_parallel(self, batch: _Batch, row: int, start: int) -> bool:
        try:
            return is_parallel(self._settings(batch, row, str(start - batch.first), "0", str(start)))
        except formulas.NeedsValue:  # the task's own expansion reports it
            return False

    def _members(self, batch: _Batch, row: int, start: int) -> Iterator[Span]:
        """Yield one task for each node of a parallel job. The nodes of one repeat share their Process."""
        dice = self._reading.dice
        for step in map(str, range(batch.rows.repeats)):
            process, before = str(start - batch.first), dice.getstate()
            try:
                count = machine_count(self._settings(batch, row, process, step, str(start)))
            except formulas.NeedsValue:  # as above
                count = 1
            if start + count > MOST_MEMBERS:
                cause = f"all that a file queues is one parallel job, of at most {MOST_MEMBERS:,} nodes"
                self._reading.causes.stop(batch.place, cause)
            for node in range(start, start + count):
                dice.setstate(before)  # they also share a random value, such as a port
                yield from self._one(batch, row, node, process, step, str(node))
            start += count
            batch.first += count - 1

    def _check_gang(self, spans: list[Span], label: str) -> None:
        if not any(span.shape.is_gang for span in spans):
            return
        leader = spans[0]
        if other := next((each for each in spans if each.shape is not leader.shape), None):
            place, differences = other.shape.place, "requests, requirements, image or attributes"
        elif other := next((each for each in spans if each.form != leader.form), None):
            place, differences = leader.shape.place, "script, streams or the kinds of files that they move"
        else:
            return
        cause = f"the nodes of a parallel job must be alike, but 0 and {other.start} differ in {differences}"
        mend = "give all the same settings, and have the program read $_CONDOR_PROCNO"
        self._reading.causes.refuse(place, f"{cause}; {mend}", label)

    def _one(
        self, batch: _Batch, row: int, index: int, process: str, step: str, node: str = ""
    ) -> Iterator[Span]:
        """Yield the span of one task, unless it is refused."""
        try:
            yield self._span(batch, row, index, 1, process, step, node)
        except formulas.NeedsValue:
            cause = "$(DAG_STATUS) and $(FAILED_COUNT) can be only in arguments, environment and file names"
            self._reading.causes.refuse(batch.place, cause, batch.submission.label)

    def _settings(self, batch: _Batch, row: int, process: str, step: str, node: str = "") -> Settings:
        reading = self._reading
        reading.causes.earn()
        reading.causes.spend(batch.place, _KEYWORD_WORK * len(batch.layout.names))
        given = {
            **batch.given,
            "process": process,
            "procid": process,
            "jobid": f"{batch.given['cluster']}.{process}",
            "step": step,
            "row": str(row),
            "itemindex": str(row),
        }
        if node:
            given["node"] = node
        macros = Macros(reading, batch.table, batch.rows.macros(row), given)
        source = batch.rows.lines[row].place
        task = batch.submission.label or ("" if source == batch.place else f"the row at {source}")
        return Settings(reading, batch.layout, macros, batch.place, task, node)

    def _span(
        self, batch: _Batch, row: int, start: int, size: int, process: str, step: str, node: str = ""
    ) -> Span:
        reading, submission = self._reading, batch.submission
        self._expanded += 1
        if self._expanded > _MOST_EXPANDED:
            reading.causes.stop(batch.place, f"more than {MOST_TASKS:,} tasks need an item; split the DAG")
        settings = self._settings(batch, row, process, step, node)
        shape = self._shapes.of(settings)
        program = self._programs.of(settings, submission.folder, shape.in_container)
        few = submission.sharers * len(batch.rows.chosen) * batch.rows.repeats <= _MOST_FOLDER_COPIES
        launch = read_launch(reading, settings, program, submission.folder, few=few)
        if launch.cargo:
            note_cargo(reading.local, launch.cargo, settings, range(start, start + size))
        if shape.copied.named:
            launch = launch._replace(environment={**shape.copied.named, **launch.environment})
        form = launch.form()
        return Span(start, size, shape, launch, self._forms.setdefault(form, form))


def _index(less: int) -> str:
    return formulas.integer(formulas.variable(INDEX_VARIABLE) + (f" - {less}" if less else ""))
