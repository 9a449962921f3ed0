"""A Workflow's folder: the outputs of tasks, laid over each other and over an upload.

The moment of a layer is its number, counted from 1. Nothing is forgotten, so the folder can be read as it was
at any moment, and another thread can read it while layers are added.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from kuntur.api.notations.paths import EVERYTHING
from kuntur.spool.tree import Entry, Tree, parents


class Writer(NamedTuple):
    """The task that returned a layer."""

    step: str
    task: int
    failed: bool


@dataclass(frozen=True, slots=True)
class Version:
    """What a path held from one moment on."""

    moment: int
    writer: Writer
    entry: Entry | None
    """None if the path was deleted."""
    previous: Version | None

    def history(self) -> Iterator[Version]:
        """This version and all earlier ones, newest first."""
        version: Version | None = self
        while version:
            yield version
            version = version.previous


class _Directory(NamedTuple):
    since: int
    paths: list[str]
    """Every path that has ever been directly inside."""


class Layers:
    def __init__(self) -> None:
        self.moment = 0
        self._latest: dict[str, Version] = {}
        self._directories = {EVERYTHING: _Directory(0, [])}

    def __len__(self) -> int:
        return len(self._latest)

    def __contains__(self, path: str) -> bool:
        return path in self._latest

    def lay(self, writer: Writer, tree: Tree) -> None:
        """Add a layer. A file takes the place of a folder with its path, and a folder that of a file."""
        moment = self.moment + 1
        for path in tree.deleted:
            self._clear(filter(self._is_empty_folder, parents(path)), moment, writer)
            self._write(path, moment, writer, None)
        for entry in tree:
            inside = [path for path, each in self._below(entry.path, moment) if each.entry]
            if not (entry.folder and inside):
                self._clear((*inside, *parents(entry.path)), moment, writer)
                self._write(entry.path, moment, writer, entry)
        self.moment = moment

    def versions(self, moment: int) -> Iterator[tuple[str, Version]]:
        """Each path that tasks had written or deleted by this moment."""
        return self._below(EVERYTHING, moment)

    def select(self, upload: Tree, path: str, to: str, moment: int) -> list[tuple[Entry, Writer | None]]:
        """Like `Tree.select`, with the writer of each file. A file of the upload has none."""
        found: list[tuple[Entry, Writer | None]] = [
            (entry, None) for entry in upload.under(path) if not self._hides(entry.path, moment)
        ]
        for version in (self._at(path, moment), *(each for _, each in self._below(path, moment))):
            if version and version.entry:
                found.append((version.entry, version.writer))
        if found[1:]:  # a folder that a task left empty may have files from the upload
            found = [(entry, writer) for entry, writer in found if entry.path != path]
        return [(entry.moved(path, to), writer) for entry, writer in found]

    def _hides(self, path: str, moment: int) -> bool:
        """Whether tasks have replaced or deleted what the upload has at this path."""
        directory = self._directories.get(path)
        if self._at(path, moment) or (directory and directory.since <= moment):
            return True
        above = filter(None, (self._at(each, moment) for each in parents(path)))
        return any(each.entry and not each.entry.folder for version in above for each in version.history())

    def _at(self, path: str, moment: int) -> Version | None:
        version = self._latest.get(path)
        while version and version.moment > moment:
            version = version.previous
        return version

    def _below(self, folder: str, moment: int) -> Iterator[tuple[str, Version]]:
        waiting = [folder] if folder in self._directories else []
        while waiting:
            for path in self._directories[waiting.pop()].paths:
                if version := self._at(path, moment):
                    yield path, version
                if path in self._directories:
                    waiting.append(path)

    def _is_empty_folder(self, path: str) -> bool:
        version = self._latest.get(path)
        return bool(version and version.entry and version.entry.folder)

    def _clear(self, paths: Iterable[str], moment: int, writer: Writer) -> None:
        for path in paths:
            if (version := self._latest.get(path)) and version.entry:
                self._write(path, moment, writer, None)

    def _write(self, path: str, moment: int, writer: Writer, entry: Entry | None) -> None:
        inner, is_new = path, self._is_new(path)
        self._latest[path] = Version(moment, writer, entry, self._latest.get(path))
        for parent in (*parents(path), EVERYTHING):
            if not is_new:
                break
            is_new = self._is_new(parent)
            self._directories.setdefault(parent, _Directory(moment, [])).paths.append(inner)
            inner = parent

    def _is_new(self, path: str) -> bool:
        return path not in self._latest and path not in self._directories
