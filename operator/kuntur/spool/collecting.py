"""Finding out which files of a working folder a task returns.

The ledger is a file outside the working folder. The container that brings the inputs notes in it what it
wrote, for the container that returns the outputs.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from kuntur.api.notations.paths import EVERYTHING
from kuntur.spool.merging import labelled
from kuntur.spool.scanning import Found, Scanner, at_most, naming_the_file
from kuntur.spool.tree import Entry, Tree, decode, encode, moved, parents, safe_destination, safe_path

_DISPLACED = "other"
"""The label of a named output whose place a later one has taken."""
_BYTECODE = "__pycache__"
"""Python's cache differs from task to task and is of no use elsewhere, so it comes back only if named."""


class Wanted(NamedTuple):
    """One of a Job's `outputs`, with the task's variables filled in."""

    path: str
    to: str | None = None
    optional: bool = False
    top_only: bool = False
    mirror: bool = False
    on_success: bool = False

    def checked(self) -> "Wanted":
        path = safe_path(self.path)
        return self._replace(path=path, to=safe_destination(self.to or path))

    def place_for(self, path: str, *, folder: bool = False) -> str:
        """Where a file that this output covers is stored."""
        return moved(path, self.path, self.to or self.path, folder=folder)


class _Received(NamedTuple):
    digest: str | None = None
    stamp: list[int] | None = None
    """Shows without reading the file that it is unchanged."""
    executable: bool = False


@dataclass(frozen=True, slots=True)
class Collected:
    tree: Tree
    files: dict[str, Path]
    """The file behind each path of the tree."""
    left_out: list[str]
    """A sentence for each thing that cannot be returned, such as a link that leads out of the folder."""


def write_ledger(
    ledger: Path, folder: Path, inputs: Iterable[Entry], saved: Mapping[str, str | None]
) -> None:
    """A saved file is no input, so it has no stamp, and it has the digest of the input that it replaced."""
    with naming_the_file("write", ledger):
        lines = {
            each.path: _Received(each.digest, _stamp((folder / each.path).stat()), each.executable)
            for each in inputs
        }
        ledger.write_bytes(encode(lines | {path: _Received(digest) for path, digest in saved.items()}))
        ledger.chmod(0o644)


def missing(folder: Path, outputs: Iterable[Wanted]) -> list[str]:
    """The outputs that the task had to write, and has not."""
    needed = (each.path for each in outputs if not each.optional)
    return [path for path in needed if not os.path.lexists(folder / safe_path(path))]


def collect(folder: Path, outputs: Sequence[Wanted], ledger: Path, *, failed: bool) -> Collected:
    return _Collector(folder, [each.checked() for each in outputs], ledger, failed=failed).collect()


class _Collector:
    def __init__(self, folder: Path, outputs: list[Wanted], ledger: Path, *, failed: bool) -> None:
        self._folder = folder
        self._outputs = [each for each in outputs if not (failed and each.on_success)]
        self._named = {each.path for each in outputs} - {EVERYTHING}
        self._scanner = Scanner(within=folder)
        with naming_the_file("read", ledger):
            self._received = {path: _Received(*line) for path, line in decode(ledger.read_bytes()).items()}

    def collect(self) -> Collected:
        entries: list[Entry] = []
        files: dict[str, Path] = {}
        named: dict[str, Entry] = {}
        displaced: list[tuple[Entry, Path]] = []
        # Of two files for one path, the later gets the path, and that should be the one that was named.
        for output in sorted(self._outputs, key=lambda each: each.path != EVERYTHING):
            for found, entry in self._changed(output) if output.path == EVERYTHING else self._all(output):
                if entry.folder and output.to == EVERYTHING and found.path == output.path:
                    continue  # an empty folder has no contents
                path = output.place_for(found.path, folder=entry.folder)
                is_renamed = PurePosixPath(path).name != PurePosixPath(found.path).name
                before = self._before(path if is_renamed else found.path)
                entries.append(replace(entry, path=path, replaces=before.digest))
                if output.path != EVERYTHING and not entry.folder:
                    if path in named and named[path].digest != entry.digest:
                        displaced.append((named[path], files[path]))
                    named[path] = entries[-1]
                files[path] = found.file
        for entry, file in displaced:
            path = next(each for each in labelled(entry.path, _DISPLACED) if each not in files)
            entries.append(replace(entry, path=path, replaces=None))
            files[path] = file
        deleted = [path for each in self._outputs if each.mirror for path in self._deleted(each)]
        return Collected(Tree(entries, deleted), files, list(dict.fromkeys(self._scanner.left_out)))

    def _all(self, output: Wanted) -> Iterator[tuple[Found, Entry]]:
        if os.path.lexists(file := self._folder / output.path):
            yield from ((found, found.read()) for found in at_most(self._scanner.walk(file, output.path)))

    def _changed(self, output: Wanted) -> Iterator[tuple[Found, Entry]]:
        touched = at_most(
            found
            for found in self._scanner.walk(self._folder, EVERYTHING, top_only=output.top_only)
            if self._before(found.path).stamp != _stamp(found.status)
            and _BYTECODE not in found.path.split("/")
            and self._named.isdisjoint((found.path, *parents(found.path)))
        )
        for found in touched:
            entry, before = found.read(), self._before(found.path)
            if entry.digest != before.digest or (output.mirror and entry.executable != before.executable):
                yield found, entry

    def _deleted(self, output: Wanted) -> Iterator[str]:
        for path in self._received:
            if not (output.top_only and "/" in path) and not os.path.lexists(self._folder / path):
                yield output.place_for(path)

    def _before(self, path: str) -> _Received:
        return self._received.get(path) or _Received()


def _stamp(status: os.stat_result) -> list[int]:
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
