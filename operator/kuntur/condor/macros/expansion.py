"""Expands $(name), $(name:default) and the functions."""

import re
from functools import lru_cache
from random import Random
from string import digits
from typing import NamedTuple

from kuntur.api.fields.suggestions import VERY_CLOSE, nearest
from kuntur.condor.macros import functions
from kuntur.condor.macros.formulas import known
from kuntur.condor.sources.causes import MOST_CAUSES, Refusal
from kuntur.condor.sources.files import Line, is_text
from kuntur.condor.sources.reading import Reading

MOST_CHARACTERS = 64 * 1024
MOST_DEPTH = 50

Table = dict[str, Line]
"""Macros by their names in lower case, each with its unexpanded text."""

_START = re.compile(r"\$(\$|[A-Za-z_]*)\(")
_REFERENCE = re.compile(r"([\w.]+)(?::(.*))?", re.S | re.A)
_TOO_LONG = f"the value grows past {MOST_CHARACTERS // 1024} KiB"
_SHORT = 200  # a longer text is counted as work even if it has no macro
_REFERENCE_WORK = 25
_CALL_WORK = 150


class _Reference(NamedTuple):
    name: str
    default: str
    written: str


class _Call(NamedTuple):
    function: str
    body: str
    written: str


def define(table: Table, name: str, line: Line, given: dict[str, str]) -> None:
    """Define a macro. A reference to the macro itself gets its earlier text; others are expanded on use."""
    if "$(" in line.text and f"$({name}" in line.text.lower():
        earlier = table[name].text if name in table else given.get(name, "")
        pieces = [
            (earlier or part.default)
            if isinstance(part, _Reference) and part.name == name
            else getattr(part, "written", str(part))
            for part in _parse(line.text)
        ]
        if sum(map(len, pieces)) > MOST_CHARACTERS:
            raise Refusal(line.place, _TOO_LONG)
        line = Line("".join(pieces).strip(), line.place)
    table[name] = line


class Macros:
    """The macros of one task. Its queue row takes precedence, then the file's macros, then `given`."""

    __slots__ = ("_depth", "_given", "_open", "_reading", "_row", "_table", "_values")

    def __init__(self, reading: Reading, table: Table, row: Table, given: dict[str, str]) -> None:
        self._reading, self._table, self._row, self._given = reading, table, row, given
        self._values: dict[str, str] = {}
        self._open: list[str] = []
        self._depth = 0

    def line(self, name: str) -> Line | None:
        return self._row.get(name) or self._table.get(name)

    def value(self, name: str) -> str:
        if (line := self._row.get(name) or self._table.get(name)) is None:
            return self._given.get(name, "")
        if "$" not in line.text and len(line.text) <= _SHORT:
            return line.text
        if name not in self._values:
            if name in self._open:
                raise Refusal(line.place, f"the macros form a cycle: {' → '.join((*self._open, name))}")
            self._open.append(name)
            try:
                self._values[name] = self.expand(line.text, line.place)
            finally:
                self._open.pop()
        return self._values[name]

    def expand(self, text: str, place: str) -> str:
        if self._depth >= MOST_DEPTH:
            raise Refusal(place, f"macros are nested more than {MOST_DEPTH} deep")
        pieces, length = [], 0
        self._depth += 1
        try:
            for part in _parse(text):
                if isinstance(part, _Reference):
                    piece = self.value(part.name) or (part.default and self.expand(part.default, place))
                    if not piece and part.written not in self._reading.empty_references:
                        self._check_spelling(part, place)
                else:
                    piece = part if isinstance(part, str) else self._call(part, place)
                pieces.append(piece)
                if (length := length + len(piece)) > MOST_CHARACTERS:
                    raise Refusal(place, _TOO_LONG)
        finally:
            self._depth -= 1
            self._reading.causes.spend(place, length + _REFERENCE_WORK * (len(pieces) // 2))
        return "".join(pieces)

    def _check_spelling(self, reference: _Reference, place: str) -> None:
        """Files leave macros undefined on purpose, such as the last of a numbered series."""
        seen, names = self._reading.empty_references, (self._row, self._table, self._given)
        if len(seen) >= MOST_CAUSES:
            return
        seen.add(reference.written)
        if ":" in reference.written or any(reference.name in each for each in names):
            return
        stem = reference.name.rstrip(digits)
        others = (name for each in names for name in each if name.rstrip(digits) != stem)
        if near := nearest(reference.name, (each for each in others if each not in self._open), VERY_CLOSE):
            cause = f"{reference.written} is not defined, so it is empty; did you mean $({near})?"
            self._reading.causes.warn(place, cause)

    def _call(self, call: _Call, place: str) -> str:
        body = self.expand(call.body, place)
        if call.function == "$":  # it is replaced later, when the job's requests are known
            return f"$$({body})"
        if call.function == "ENV":
            return self._variable(known(body), place)
        if not call.function:
            if not (match := _REFERENCE.fullmatch(known(body))):
                return f"$({body})"
            self._reading.mentioned.setdefault(match[1].lower(), place)
            return self.value(match[1].lower()) or match[2] or ""
        self._reading.causes.spend(place, _CALL_WORK)
        try:
            return functions.call(
                call.function, body, functions.Scope(self._resolve, self._dice, self._reading.home)
            )
        except ValueError as error:
            raise Refusal(place, f"${call.function}({call.body[:40]}): {error}") from None

    def _variable(self, body: str, place: str) -> str:
        name, has_default, default = body.partition(":")
        if (late := self._reading.options.late) and name not in late.environment:
            mend = f"write $ENV({name}) in a submit file that exists at submission"
            raise Refusal(
                place, f"this file is read in the cluster, which lacks your variable {name}; {mend}"
            )
        if (value := self._reading.options.environment.get(name)) is None and not has_default:
            self._reading.causes.warn(
                place, f"{name} is not set, so $ENV({name}) is UNDEFINED, as in HTCondor"
            )
            return "UNDEFINED"
        if value and not is_text(value):
            raise Refusal(place, f"the value of $ENV({name}) is not UTF-8 text")
        return default if value is None else value

    def _resolve(self, item: str) -> str:
        name = item.lower()
        return self.value(name).strip() if self.line(name) or name in self._given else item

    def _dice(self) -> Random:
        known(self._given.get("process", ""))  # each task gets its own random value
        return self._reading.dice


@lru_cache(maxsize=1024)
def _parse(text: str) -> tuple[str | _Reference | _Call, ...]:
    closings, opened = {}, []
    for bracket in re.finditer("[()]", text):
        if bracket[0] == "(":
            opened.append(bracket.end())
        elif opened:
            closings[opened.pop()] = bracket.start()
    parts: list[str | _Reference | _Call] = []
    done = 0
    for start in _START.finditer(text):
        function, end = start[1], closings.get(start.end())
        if start.start() < done or end is None:
            continue
        if function in ("", "$", "ENV") or functions.is_function(function):
            body, written = text[start.end() : end], text[start.start() : end + 1]
            match = None if function else _REFERENCE.fullmatch(body)
            part = (
                _Reference(match[1].lower(), match[2] or "", written)
                if match
                else _Call(function, body, written)
            )
            parts += text[done : start.start()], part
            done = end + 1
    return tuple(part for part in (*parts, text[done:]) if part)
