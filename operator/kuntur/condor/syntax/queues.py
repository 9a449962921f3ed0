"""The rows of a queue statement."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kuntur.condor.macros.expansion import Table
from kuntur.condor.macros.values import whole
from kuntur.condor.sources.causes import Refusal, shown
from kuntur.condor.sources.files import Line
from kuntur.condor.sources.reading import Reading
from kuntur.condor.syntax.description import RUNS_NOTHING
from kuntur.condor.syntax.statements import Queue

_FORM = re.compile(r"(?<!\S)(in|from|matching)(?![^\s(\[])\s*", re.I)
_NAME = re.compile(r"[A-Za-z_][\w.]*", re.A)
_SLICE = re.compile(r"\[ *(-?\d{1,9})? *(?:(:) *(-?\d{1,9})? *(?:: *(-?\d{1,9})? *)?)?\]\s*")
_SEPARATOR = re.compile(r"[ \t]*,[ \t]*|[ \t]+")
_WORD = re.compile(r"[^ \t,]+")


class Rows(NamedTuple):
    repeats: int
    names: tuple[str, ...]
    lines: Sequence[Line]
    chosen: range
    """The numbers of the rows that the slice selects. A row keeps its number in the whole list."""

    def macros(self, number: int) -> Table:
        """Return the macros that one row defines. The last name takes the rest of the line."""
        if len(self.names) < 2:
            return dict.fromkeys(self.names, self.lines[number])
        text, place = self.lines[number]
        values = _SEPARATOR.split(text, len(self.names) - 1)
        values += [""] * (len(self.names) - len(values))
        return {name: Line(value, place) for name, value in zip(self.names, values, strict=True)}


NO_ROWS = Rows(0, (), (), range(0))
"""The rows of a queue statement that is refused."""


def read_rows(reading: Reading, queue: Queue, text: str, folder: Path) -> Rows:
    """Read the rows of a queue statement. `text` is what follows the word `queue`, expanded."""
    place = queue.line.place
    if not (form := text and _FORM.search(text)):
        return Rows(_repeats(text, place), (), [Line("", place)], range(1))
    words, names = _WORD.findall(text[: form.start()]), list[str]()
    while words and _NAME.fullmatch(words[-1]):
        names.insert(0, words.pop().lower())
    repeats, kind, rest = _repeats(" ".join(words), place), form[1].lower(), text[form.end() :]
    only = re.match(r"(files?|dirs?|any)(?![^\s(\[])\s*", rest, re.I) if kind == "matching" else None
    rest = rest[only.end() :] if only else rest
    cut = _SLICE.match(rest)
    if cut and not cut[2] and rest[cut.end() - 1] == "]" and kind == "matching":
        cut = None  # [12]*.dat is a pattern
    rest = rest[cut.end() :] if cut else rest

    if rest.startswith("("):
        first = (rest[1:] if queue.rows is not None else rest[1:].removesuffix(")")).strip()
        lines = [Line(first, place)] * bool(first) + list(queue.rows or ())
    elif not rest:
        raise Refusal(place, f"queue: nothing follows `{kind}`")
    else:
        lines = _from_file(reading, rest, folder, place) if kind == "from" else [Line(rest, place)]
    if kind != "from":
        lines = [Line(word, line.place) for line in lines for word in _WORD.findall(line.text)]
    if kind == "matching":
        for pattern, _ in lines:
            reading.files.note_list(folder / pattern)
        lines = _matching(lines, only[1][0].lower() if only else "a", folder)
    rows = Rows(repeats, tuple(names) or ("item",), lines, _sliced(range(len(lines)), cut, place))
    if kind == "from" and len(names) > 1 and rows.chosen:
        for line, cause in _spreadsheet_marks(names, [lines[each] for each in rows.chosen]):
            reading.causes.warn(line.place, f"queue: {cause}")
    return rows


def _spreadsheet_marks(names: list[str], lines: list[Line]) -> Iterator[tuple[Line, str]]:
    """Find where a table was saved in a way that HTCondor reads differently from a spreadsheet."""
    first = lines[0]
    if _WORD.findall(first.text.lower()) == names:
        yield first, "this row looks like a header, but it becomes a task; write `from [1:]` to skip it"
    if re.match("[^,]*[;|]", first.text.split()[0]) and len(re.split("[;|]", first.text)) == len(names):
        yield first, "only commas and spaces separate values, so this row is not split at its ; or |"
    if first.text.startswith('"') and '","' in first.text:
        yield first, "the quotes are part of this row's values; save the list without them"
    if len(values := _SEPARATOR.split(first.text)) > len(names) and not values[-1]:
        yield first, f"the comma at the end of this row is part of $({names[-1]}); delete it"
    if blank := next((each for each in lines if not each.text.strip(",; \t")), None):
        yield blank, "this row has only separators, but it becomes a task; delete it"


def _repeats(text: str, place: str) -> int:
    try:
        if (count := whole(text) if text else 1) >= 0:
            return count
    except ValueError:
        pass
    raise Refusal(place, f"queue: {shown(text)} is not a count; write `queue 10` or `queue x in (a, b)`")


def _from_file(reading: Reading, name: str, folder: Path, place: str) -> list[Line]:
    if name.endswith("|"):
        raise Refusal(place, RUNS_NOTHING)
    if name == "-":
        raise Refusal(place, "queue: rows cannot come from standard input; name a file")
    reading.files.note_list(path := folder / name)
    return [line for line in reading.files.lines(reading.files.text(path, place), path) if line.text]


def _matching(patterns: list[Line], kind: str, folder: Path) -> list[Line]:
    found: dict[str, Line] = {}
    for pattern, place in patterns:
        # Unlike Path.glob, this keeps a path as it was written and skips hidden files, as HTCondor does.
        matches = glob.glob(pattern, root_dir=folder)  # noqa: PTH207
        for name in sorted(each.replace(os.sep, "/") for each in matches):  # tasks run on Linux
            if not name.isprintable():
                raise Refusal(place, f"the file name {name!r} is not printable text")
            is_folder = (folder / name).is_dir()
            if kind in ("a", "d" if is_folder else "f"):
                marked = f"{name.rstrip('/')}/" if is_folder else name
                found.setdefault(marked, Line(marked.replace("$", "$(DOLLAR)"), place))
    return list(found.values())


def _sliced(numbers: range, cut: re.Match[str] | None, place: str) -> range:
    if not cut:
        return numbers
    start, stop, step = (int(each) if each else None for each in cut.group(1, 3, 4))
    if step is not None and step < 1:
        raise Refusal(place, "queue: the step of a slice must be positive")
    return numbers[start:stop:step] if cut[2] or start is None else numbers[start : start + 1 or None]
