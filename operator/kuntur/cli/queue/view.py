"""The queue as text."""

import math
import re
import textwrap
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from kuntur.api.notations.times import format_duration, parse_time
from kuntur.api.totals import COUNTS
from kuntur.cli.render.output import Format
from kuntur.cli.render.tables import format_table
from kuntur.client.queue.rows import Row
from kuntur.remarks import counted, plain

_WIDTH = 80


@dataclass(frozen=True)
class View:
    output: Format
    namespaces: bool = False
    only_totals: bool = False
    only_rows: bool = False
    gangs: bool = False

    def suiting(self, rows: list[Row]) -> "View":
        """Add the column of gangs if one of these rows needs it."""
        return self if self.gangs else replace(self, gangs=any(row.gang_size for row in rows))

    def table(self, rows: list[Row]) -> list[str]:
        """The heading, and a line for each row."""
        wide = ["prio", "user", "class", "reason", "message"] if self.output is Format.WIDE else ["reason"]
        headings = ["namespace"] * self.namespaces + ["name", "phase", "done", "run", "idle", "failed", "age"]
        headings += ["gang"] * self.gangs
        now = time.time()
        return format_table([*headings, *wide], ([*self._cells(row, now)] for row in rows), gap=2)

    def _cells(self, row: Row, now: float) -> Iterator[object]:
        if self.namespaces:
            yield row.namespace
        metadata = row.body["metadata"]
        yield from (row.name, "Removing" if "deletionTimestamp" in metadata else row.phase)
        yield from (row.status.get(count, "-") for count in COUNTS)
        yield _age(now - parse_time(metadata["creationTimestamp"])) if row.exists else "-"
        if self.gangs:
            yield row.gang_size or "-"
        if self.output is Format.WIDE:
            yield from (row.body["spec"].get("priority", 0), row.body["spec"].get("user", "-"))
            yield row.job_class or "-"
            yield from (row.status.get("reason", "-"), row.status.get("message", ""))
        else:
            yield row.status.get("reason", "")


def totals(tally: dict[str, int]) -> str:
    states = {"succeeded": "done", "running": "running", "idle": "idle", "held": "held", "failed": "failed"}
    if tally["notRun"]:
        states["notRun"] = "not run"
    tasks = ", ".join(f"{tally[state]:,} {word}" for state, word in states.items())
    return f"{counted(tally['jobs'], 'job')}, {counted(tally['tasks'], 'task')}: {tasks}"


def details(row: Row) -> Iterator[str]:
    """The details that do not fit in the row. The row must hold the whole object, not a summary."""
    if message := row.status.get("message"):
        yield from ("", *textwrap.wrap(plain(f"{row.name}: {message}"), _WIDTH, subsequent_indent="  "))
    for each in row.status.get("waiting", ())[1:]:
        if each.get("message") not in (None, message):
            pods = f"{counted(each['count'], 'pod')} like {each['pod']}: {each['message']}"
            yield from textwrap.wrap(plain(pods), _WIDTH, subsequent_indent="  ")
    if (size := row.gang_size) and 1 < size <= _tasks(row) and not row.is_external:
        yield from ("", f"{row.name} has {_gangs(row, size)}.")
    if runtime := row.status.get("defaultRuntime"):
        yield from ("", f"{row.name} sets no maxRuntime, so class {row.job_class} gives each task {runtime}.")
    if failed := row.status.get("failedIndexes"):
        shown = textwrap.shorten(failed.replace(",", ", "), _WIDTH * 2, placeholder=" ... (all: -o json)")
        yield from ("", *textwrap.wrap(f"Failed tasks: {shown}", _WIDTH, break_on_hyphens=False))
        yield f"To list them with their items: kuntur q {row.name} --tasks --phase failed -n {row.namespace}"
    if row.exists and (failures := row.status.get("failures")):  # a step's own status only counts them
        item = ["item"] * any("item" in each for each in failures)
        columns = ("index", *item, "attempt", "machine", "exitCode", "reason")
        cells = (
            [*(each.get(column, "-") for column in columns), _last_words(each.get("logTail", ""))]
            for each in failures
        )
        which = ", each of the member that failed first" * ((row.gang_size or 1) > 1)
        yield from ("", f"Recent failures of {row.name}{which}:")
        yield from format_table(["task", *item, "attempt", "machine", "exit", "reason", "log"], cells, gap=2)
        yield f"To read one: kuntur logs {row.name} {failures[-1]['index']} -n {row.namespace}"


def _tasks(row: Row) -> int:
    return sum(row.status.get(count, 0) for count in COUNTS)


def _gangs(row: Row, size: int) -> str:
    done, failed = (row.status.get(count, 0) // size for count in ("succeeded", "failed"))
    total = _tasks(row) // size
    running = math.ceil(row.status.get("running", 0) / size)  # some members may have ended
    waiting = {"Held": "held", "Failed": "not run"}.get(row.phase, "idle")
    states = {"done": done, "running": running, waiting: total - done - running - failed, "failed": failed}
    counts = ", ".join(f"{number:,} {state}" for state, number in states.items() if number > 0)
    return f"{counted(total, 'gang')} of {size:,} tasks: {counts}"


def _last_words(log: str) -> str:
    line = log.rstrip().rpartition("\n")[2]
    return line if len(line) <= 40 else f"{line[:37]}..."


def _age(seconds: float) -> str:
    """The age in its largest unit only, such as `2h`."""
    return str(re.findall(r"[0-9]+.", format_duration(max(0, seconds)))[0])
