"""Reads a DAG file, with its splices and includes."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from kuntur.api.job import MOST_RETRIES
from kuntur.condor.macros.values import boolean, count, unquoted
from kuntur.condor.sources.causes import Refusal, comment_hint, shown
from kuntur.condor.sources.files import Line, entered
from kuntur.condor.sources.reading import Reading
from kuntur.condor.syntax.description import Description, Descriptions
from kuntur.condor.syntax.job_fields import safeguard_meant_by
from kuntur.condor.syntax.node_rules import Misuse, exit_code, number, read_abort, read_script
from kuntur.condor.syntax.nodes import Dag, Link, Node
from kuntur.condor.syntax.statements import Queue, assignment, block, parse_statements

MOST_NODES = 1_000_000

_USAGE = {
    **{each: f"{each} name file [DIR folder] [NOOP] [DONE]" for each in ("JOB", "NODE", "FINAL")},
    "SUBMIT-DESCRIPTION": "SUBMIT-DESCRIPTION name {",
    "SUBDAG": "SUBDAG EXTERNAL name file [DIR folder] [NOOP] [DONE]",
    "SPLICE": "SPLICE name file [DIR folder]",
    "INCLUDE": "INCLUDE file",
    "PARENT": "PARENT node... CHILD node...",
    "VARS": 'VARS node name="value"...',
    "RETRY": f"RETRY node count [UNLESS-EXIT code], with a count up to {MOST_RETRIES}",
    "SCRIPT": "SCRIPT [DEFER code time] [DEBUG file STDOUT|STDERR|ALL] PRE|POST|HOLD node program...",
    "PRE_SKIP": "PRE_SKIP node code, with a code from 1 to 255",
    "ABORT-DAG-ON": "ABORT-DAG-ON node code [RETURN code], with codes up to 255",
    "PRIORITY": "PRIORITY node number",
    "CATEGORY": "CATEGORY node category",
    "MAXJOBS": "MAXJOBS category count",
    "DONE": "DONE node",
    "CONFIG": "CONFIG file",
}
_REFUSED = {
    "TOLERANCE": "give the node a POST script that reads $EXIT_CODE_COUNTS, and set +MaxFailures",
    **dict.fromkeys(("SERVICE", "PROVISIONER", "DATA"), "use only JOB and FINAL nodes"),
    **dict.fromkeys(("CONNECT", "PIN_IN", "PIN_OUT", "WEAK"), "use PARENT and CHILD"),
    "REJECT": "it marks this file as not to be run",
}
_WARNED = ("DOT", "NODE_STATUS_FILE", "JOBSTATE_LOG", "SET_JOB_ATTR", "ENV", "SAVE_POINT_FILE")
COMMANDS = (*_USAGE, *_REFUSED, *_WARNED)

_VARIABLE = re.compile(r'\s*(\+?[\w.]+)\s*=\s*"([^"\\]*(?:\\.[^"\\]*)*)"', re.A)
_PLACEMENT = re.compile(r"(prepend|append)\s+(?!=)", re.I)
_WORD = re.compile(r'"[^"]*"|\S+')
_MAX_JOBS_SETTING = "DAGMAN_MAX_JOBS_SUBMITTED"
_ALWAYS_POST_SETTING = "DAGMAN_ALWAYS_RUN_POST"
_NODE_WORK = 50
_FILE_WORK = 12_000


def read_dag(reading: Reading, descriptions: Descriptions, dag: Dag, place: str) -> Dag:
    """Fill in the DAG from its file, which `place` names."""
    _Scope(reading, descriptions, dag, "", dag.folder).read(dag.path, place, ())
    return dag


class _Scope:
    """The names of one DAG file and those it includes. A splice has its own."""

    def __init__(self, reading: Reading, parsed: Descriptions, dag: Dag, prefix: str, folder: str) -> None:
        self._reading, self._descriptions, self._dag = reading, parsed, dag
        self._prefix, self._folder = prefix, folder
        self._nodes: dict[str, Node] = {}
        self._splices: dict[str, tuple[list[Node], list[Node]]] = {}
        """The first nodes and the last nodes of each splice."""
        self._inline: dict[str, Description] = {}
        self._files: dict[tuple[str, str], Path] = {}
        self._submit_files: list[tuple[Node, str]] = []
        self._later: list[tuple[str, Line]] = []
        """Commands to apply at the end, because a command may come before the node that it names."""

    def read(self, path: Path, place: str, chain: tuple[Path, ...]) -> None:
        self._declarations(path, place, chain)
        for command, line in self._later:
            try:
                self._apply(command, line)
            except (Refusal, Misuse) as error:
                self._refuse(command, line, error)
        for node, file in self._submit_files:
            node.description = None if node.is_dag or node.kind != "job" else self._inline.get(file)
            if not node.description:
                if (key := (node.folder, file)) not in self._files:
                    self._files[key] = self._reading.folder / node.folder / file
                node.file = self._files[key]

    def _declarations(self, path: Path, place: str, chain: tuple[Path, ...]) -> None:
        self._reading.causes.spend(place, _FILE_WORK)
        lines = self._reading.files.statements(path, place)
        chain = entered(chain, path, place)
        for text, here in lines:
            word, *rest = text.split(None, 1)
            command, line = word.upper(), Line("".join(rest), here)
            try:
                self._declare(command, line, lines, chain)
            except (Refusal, Misuse) as error:
                self._refuse(command, line, error)

    def _refuse(self, command: str, line: Line, error: Exception) -> None:
        refusal = error if isinstance(error, Refusal) else Refusal(line.place, f"write {_USAGE[command]}")
        self._reading.causes.refuse(refusal.place, refusal.cause + comment_hint(line.text))

    def _declare(self, command: str, line: Line, lines: Iterator[Line], chain: tuple[Path, ...]) -> None:
        if command in ("JOB", "NODE", "FINAL"):
            self._node(command, line, lines, chain[-1])
        elif command == "SUBDAG":
            self._sub_dag(line)
        elif command == "SUBMIT-DESCRIPTION":
            name, opening = _exactly(2, line.text.replace("{", " {"))
            self._inline[name], _ = self._described(opening, line, lines, chain[-1])
        elif command == "INCLUDE":
            (file,) = _exactly(1, line.text)
            self._declarations(self._reading.folder / self._folder / file, line.place, chain)
        elif command == "SPLICE":
            self._splice(line, chain)
        elif command == "CONFIG":
            self._config(_exactly(1, line.text)[0], line.place)
        elif command == "SET_JOB_ATTR" and (meant := safeguard_meant_by(re.split(r"[\s=]", line.text)[0])):
            mend = f'write VARS ALL_NODES +{meant}="\\"name\\""'
            raise Refusal(line.place, f"SET_JOB_ATTR would not restrict the nodes' tasks; {mend}")
        elif command in _USAGE:
            self._later.append((command, line))
        elif command in _WARNED:
            self._reading.causes.warn(line.place, f"{command} is ignored")
        elif command in _REFUSED:
            if command in ("SERVICE", "PROVISIONER", "DATA"):  # so that its name is not unknown too
                for name in _words(line.text)[:1]:
                    self._add(name, line.place)
            raise Refusal(line.place, f"{command} is not supported: {_REFUSED[command]}")
        else:
            raise Refusal(line.place, f"{shown(command)} is not a DAG command")

    def _config(self, file: str, place: str) -> None:
        self._reading.causes.spend(place, _FILE_WORK)
        for text, here in self._reading.files.statements(self._reading.folder / self._folder / file, place):
            name, _, value = map(str.strip, text.partition("="))
            try:
                if name.upper() == _MAX_JOBS_SETTING:
                    self._dag.max_jobs = count(value) or None
                elif name.upper() == _ALWAYS_POST_SETTING:
                    self._dag.always_post = boolean(value)
                else:
                    self._reading.causes.warn(here, f"{name[:60]} is ignored")
            except ValueError as error:
                self._reading.causes.refuse(here, f"{name.upper()}: {error}")

    def _node(self, command: str, line: Line, lines: Iterator[Line], path: Path) -> None:
        if not (words := _words(line.text)):
            raise Misuse
        description, file, options = None, "".join(words[1:2]), words[2:]
        if file == "{" or file.startswith("@="):
            description, more = self._described(file, line, lines, path)
            options += more
        node = self._add(words[0], line.place)
        node.description, node.final = description, command == "FINAL"
        self._set_options(node, options)
        if not file:
            raise Misuse
        if node.final and self._prefix:
            raise Refusal(line.place, "a splice cannot have a FINAL node")
        if not description:
            self._submit_files.append((node, file))

    def _sub_dag(self, line: Line) -> None:
        words = _words(line.text)
        if len(words) < 3 or words[0].upper() != "EXTERNAL":
            raise Misuse
        node = self._add(words[1], line.place)
        self._set_options(node, words[3:])
        node.is_dag = True
        self._submit_files.append((node, words[2]))

    def _set_options(self, node: Node, words: list[str]) -> None:
        node.folder, flags = self._options(words, {"NOOP", "DONE"})
        node.kind = "done" if "DONE" in flags else "noop" if flags else "job"

    def _add(self, name: str, place: str) -> Node:
        self._check_new(name, place)
        if len(self._dag.nodes) == MOST_NODES:
            self._reading.causes.stop(place, f"the DAG has more than {MOST_NODES:,} nodes")
        self._reading.causes.earn()
        node = self._nodes[name] = Node(self._prefix + name, place, None, number=len(self._dag.nodes))
        self._dag.nodes.append(node)
        return node

    def _check_new(self, name: str, place: str) -> None:
        if name in self._nodes or name in self._splices:
            raise Refusal(place, f"there is already a node or splice {shown(name)}")
        if name.upper() in ("PARENT", "CHILD", "ALL_NODES"):
            raise Refusal(place, f"{name} cannot be the name of a node")

    def _options(self, words: list[str], allowed: set[str]) -> tuple[str, set[str]]:
        folder, flags, rest = self._folder, set(), iter(words)
        for word in rest:
            if word.upper() in allowed:
                flags.add(word.upper())
            elif word.upper() == "DIR" and (name := next(rest, None)):
                folder = posixpath.join(self._folder, name)
            else:
                raise Misuse
        return folder, flags

    def _described(
        self, opening: str, line: Line, lines: Iterator[Line], path: Path
    ) -> tuple[Description, list[str]]:
        """Read an inline submit description. Return it with the words that follow its closing line."""
        if opening != "{" and not opening.startswith("@="):
            raise Misuse
        body, rest = block(lines, "}" if opening == "{" else f"@{opening[2:]}", line.place)
        statements = parse_statements(self._reading, iter(body))
        if not any(isinstance(each, Queue) for each in statements):
            statements.append(Queue(Line("", line.place), None))
        return Description(path, line.place, statements), _words(rest)

    def _splice(self, line: Line, chain: tuple[Path, ...]) -> None:
        if len(words := _words(line.text)) < 2:
            raise Misuse
        name, file, *options = words
        self._check_new(name, line.place)
        self._splices[name] = [], []
        folder, first = self._options(options, set())[0], len(self._dag.nodes)
        scope = _Scope(self._reading, self._descriptions, self._dag, f"{self._prefix}{name}+", folder)
        scope.read(self._reading.folder / folder / file, line.place, chain)
        if not (nodes := self._dag.nodes[first:]):
            raise Refusal(line.place, f"{file} has no node")
        self._splices[name] = [n for n in nodes if not n.as_child], [n for n in nodes if not n.as_parent]

    def _apply(self, command: str, line: Line) -> None:
        if command == "PARENT":
            self._link(line)
        elif command == "VARS":
            self._variables(line)
        elif command == "MAXJOBS":
            category, limit = _exactly(2, line.text)
            self._dag.limits[self._category(category)] = number(limit, 0, 2**31 - 1)
        elif command == "DONE":
            for node in self._named(_exactly(1, line.text)[0], line.place):
                node.kind = "done"
        elif command in ("RETRY", "SCRIPT", "PRE_SKIP", "ABORT-DAG-ON"):
            self._rule(command, line)
        else:
            name, value = _exactly(2, line.text)
            for node in self._named(name, line.place):
                if command == "PRIORITY":
                    node.priority = number(value, -(2**31), 2**31 - 1)
                else:
                    node.category = self._category(value)

    def _rule(self, command: str, line: Line) -> None:
        retries, changes = None, dict[str, Any]()
        match command, _words(line.text):
            case "SCRIPT", _:
                name, kind, changes[kind] = read_script(line.text, line.place)
            case "RETRY", [name, times]:
                retries = number(times, 0, MOST_RETRIES)
            case "RETRY", [name, times, keyword, code] if keyword.upper() == "UNLESS-EXIT":
                retries, changes["unless_exit"] = number(times, 0, MOST_RETRIES), exit_code(code) or None
            case "PRE_SKIP", [name, code]:
                changes["pre_skip"] = number(code, 1, 255)
            case "ABORT-DAG-ON", [name, *words]:
                changes["abort_on"] = read_abort(words)
            case _:
                raise Misuse
        for node in self._named(name, line.place):
            if node.final and command == "ABORT-DAG-ON":
                raise Refusal(line.place, f"the FINAL node {name} cannot abort the DAG")
            node.retries = node.retries if retries is None else retries
            node.rules = node.rules._replace(**changes) if changes else node.rules

    def _category(self, name: str) -> str:
        return name if name.startswith("+") else self._prefix + name

    def _named(self, name: str, place: str) -> Iterable[Node]:
        if name in self._nodes:
            return (self._nodes[name],)
        if name.upper() == "ALL_NODES":
            self._reading.causes.spend(place, _NODE_WORK * len(self._nodes))
            return [node for node in self._nodes.values() if not node.final]
        what = (
            "is a splice, which only PARENT and CHILD can name" if name in self._splices else "is not a node"
        )
        raise Refusal(place, f"{shown(name)} {what}")

    def _variables(self, line: Line) -> None:
        if len(parts := line.text.split(None, 1)) < 2:
            raise Misuse
        name, text = parts
        placement = _PLACEMENT.match(text)
        at, assignments = placement.end() if placement else 0, []
        while at < len(text):
            if not (match := _VARIABLE.match(text, at)):
                raise Misuse
            value = re.sub(r'\\(["\\])', r"\1", match[2]) if "\\" in match[2] else match[2]
            assignments.append(assignment(self._reading, match[1], Line(value.strip(), line.place)))
            at = match.end()
        append = placement and placement[1].lower() == "append"
        for node in self._named(name, line.place):
            self._reading.causes.spend(line.place, _NODE_WORK * len(assignments))
            (node.after if append else node.before).extend(assignments)

    def _link(self, line: Line) -> None:
        words = _words(line.text)
        cuts = [place for place, word in enumerate(words) if word.upper() == "CHILD"]
        if len(cuts) != 1 or cuts[0] in (0, len(words) - 1):
            raise Misuse
        parents = frozenset(self._ends(words[: cuts[0]], 1, line.place))
        children = frozenset(self._ends(words[cuts[0] + 1 :], 0, line.place))
        self._reading.causes.spend(line.place, _NODE_WORK * (len(parents) + len(children)))
        for node in parents:
            node.as_parent.append(len(self._dag.links))
        for node in children:
            node.as_child.append(len(self._dag.links))
        self._dag.links.append(Link(parents, children, line.place))

    def _ends(self, names: list[str], side: int, place: str) -> Iterator[Node]:
        for name in dict.fromkeys(names):
            if name in self._splices:
                yield from self._splices[name][side]
            elif name not in self._nodes:
                self._reading.causes.refuse(place, f"{shown(name)} is not a node")
            elif self._nodes[name].final:
                self._reading.causes.refuse(place, f"the FINAL node {name} can have no parent and no child")
            else:
                yield self._nodes[name]


def _words(text: str) -> list[str]:
    return [*map(unquoted, _WORD.findall(text))] if '"' in text else text.split()


def _exactly(count: int, text: str) -> list[str]:
    if len(words := _words(text)) != count:
        raise Misuse
    return words
