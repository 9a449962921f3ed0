"""The files on the user's computer that an import's tasks take, and the places to which they return files.

Each is known by its *stored* path, which is its path in the spool: relative to the current folder, or else
its absolute path below OUTSIDE.
"""

# ruff: noqa: PTH110, PTH202
# Unlike pathlib, os.path takes any text as a path, and is quick enough for a file for each task.

import os
import posixpath
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from kuntur.api.notations.paths import EVERYTHING, OUTSIDE, PathSet, file_of, is_outside
from kuntur.condor.sources.causes import Causes, shown

MOST_WHOLE_BYTES = 2**30
MOST_WHOLE_FILES = 20_000
_MOST_MISSING_A_LINE = 5
_MOST_NAMED_FILES = 1_000
_CONDOR_FILES = (".sub", ".submit", ".dag")


class Need(NamedTuple):
    """Where a file is asked for."""

    place: str
    keyword: str
    task: str


class LocalFiles:
    def __init__(self, home: str, copy: str | None = None) -> None:
        """In a task, the files are in a `copy` of the Workflow's folder."""
        self._copy = copy
        self.home = home
        """The current folder, as an absolute path."""
        self.in_dag = False
        """Whether tasks take their inputs from a Workflow's folder."""
        self.uploads: dict[str, Path] = {}
        """What the Workflow's folder starts with. For a submit file, what the input `.` stands for."""
        self.destinations = PathSet()
        """The files and folders that tasks return by name."""
        self.landings = PathSet()
        """The folders to whose top tasks return their new files."""
        self.streams = PathSet()
        """The files that take a task's standard output or error."""
        self.read_early = PathSet()
        """The submit files that are read now, although something runs before DAGMan would read them."""
        self.named: dict[Hashable, list[str]] = {}
        """The files that each script names, so that a script is searched only once."""
        self._taken: set[str] = set()
        self._shared: dict[str, str] = {}
        self._modest: dict[str, bool] = {}
        self._is_whole = copy is not None
        self._too_large = ""
        self._missing: list[tuple[str, Need]] = []

    def stored(self, folder: str, name: str) -> str:
        """Return the stored path of a file. `folder` is relative to the current folder, or absolute."""
        path = posixpath.normpath(posixpath.join(folder, name))
        if not path.startswith(("/", "..", OUTSIDE)):
            return path
        path = "/" + posixpath.normpath(posixpath.join(self.home, path)).lstrip("/")
        inside = f"{self.home.rstrip('/')}/"
        if f"{path}/".startswith(inside) and not is_outside(path[len(inside) :]):
            return path[len(inside) :] or EVERYTHING
        return f"{OUTSIDE}{path}".rstrip("/")

    def file(self, stored: str) -> str:
        """Return the absolute path that a stored path stands for."""
        return posixpath.join(self._copy, stored) if self._copy else file_of(self.home, stored)

    def take(self, stored: str, need: Need) -> None:
        """Note that a task takes a file or a folder."""
        if stored in self.uploads:
            return
        if not os.path.exists(file := self.file(stored)):
            self._missing.append((stored, need))
        elif self.in_dag:
            self.uploads[stored] = Path(file)
        elif self._shared:
            self._taken.add(stored)

    def expect_shared(self, folder: str, place: str) -> None:
        """Note that a job would see all of this folder on a shared file system, but gets only a part."""
        self._shared.setdefault(folder, place)

    def head(self, stored: str, most: int) -> bytes:
        """Return the first bytes of a plain file, or nothing."""
        with suppress(OSError, ValueError):  # a missing program is reported elsewhere
            if (file := Path(self.file(stored))).is_file():
                with file.open("rb") as stream:
                    return stream.read(most)
        return b""

    def size(self, stored: str, most: int) -> int | None:
        """Return the bytes in a file or a folder, or None if it is missing, private or too large."""
        if not os.path.exists(file := self.file(stored)) or _holds_home(Path(file)):
            return None
        count, size = _measure([Path(file)], _MOST_NAMED_FILES, most)
        return size if count <= _MOST_NAMED_FILES and size <= most else None

    def is_modest(self, stored: str) -> bool:
        """Whether this is a file, or a folder that is small enough to upload without being asked to."""
        if stored not in self._modest:
            file = Path(self.file(stored))
            self._modest[stored] = not file.is_dir() or not (_holds_home(file) or _excess([file]))
        return self._modest[stored]

    def take_all(self) -> None:
        """Take the whole folder but for hidden folders such as .git. Raise ValueError if that is too much."""
        if not (self._is_whole or self._too_large):
            home = Path(self.home)
            try:
                top = [each for each in home.iterdir() if not (each.name.startswith(".") and each.is_dir())]
            except OSError as error:
                raise ValueError(f"it cannot be read: {error.strerror}") from None
            if _holds_home(home):
                self._too_large = "it holds your home folder, with your private files"
            elif not (excess := _excess(top)):
                self.uploads |= {each.name: each for each in top}
                self._is_whole = True
            else:
                self._too_large = f"it holds more than {excess}"
        if self._too_large:
            raise ValueError(self._too_large)

    def refuse_missing(self, causes: Causes) -> None:
        """Refuse each missing file that no node can write."""
        counts: dict[str, int] = {}
        written = (*self.destinations, *self.landings) if self._missing else ()
        above = PathSet({str(folder) for each in written for folder in PurePosixPath(each).parents})
        for stored, (place, keyword, task) in self._missing:
            if not (self.in_dag and (stored in above or self._may_be_written(stored))):
                counts[place] = counts.get(place, 0) + 1
                if counts[place] <= _MOST_MISSING_A_LINE:
                    name = self.file(stored) if is_outside(stored) else stored
                    where = "" if is_outside(stored) else f" in {self.home}"
                    late = ", and no node returns it" * self.in_dag
                    causes.refuse(place, f"{keyword}: there is no file or folder {name}{where}{late}", task)
        for place, count in counts.items():
            if count > _MOST_MISSING_A_LINE:
                causes.refuse(place, f"{count - _MOST_MISSING_A_LINE:,} more files are missing")

    def warn_of_left_out(self, causes: Causes, read: Iterable[Path]) -> None:
        """Name a file that a shared file system would have supplied. The import has `read` its own files."""
        own = {self.stored("", str(each.absolute())) for each in read} if self._shared else set()
        warned = set()
        for folder, place in () if self._is_whole else self._shared.items():
            if place not in warned and (left := [*islice(self._left_out(folder, own), 2)]):
                warned.add(place)
                which = shown(left[0]) + " or the other files here" * (len(left) > 1)
                causes.warn(
                    place,
                    f"there is no shared file system, so tasks do not get {which}; list what they read"
                    " in transfer_input_files, or set should_transfer_files = NO to send the whole folder",
                )

    def _left_out(self, top: str, own: set[str]) -> Iterator[str]:
        for file, folders, names in () if top in self._taken else os.walk(self.file(top)):
            paths = {name: self.stored(file, name) for name in (*folders, *names)}
            absent = {
                name for name, path in paths.items() if not (path in self._taken or path in self.uploads)
            }
            folders[:] = sorted(name for name in folders if name in absent and not name.startswith("."))
            for name in sorted(absent.intersection(names)):
                if not (paths[name] in own or paths[name] in self.streams or name.endswith(_CONDOR_FILES)):
                    yield paths[name]

    def _may_be_written(self, stored: str) -> bool:
        folder = posixpath.dirname(stored) or EVERYTHING
        return bool(self.destinations.covering(stored)) or folder in self.landings or stored in self.landings


def _holds_home(folder: Path) -> bool:
    return Path.home().resolve().is_relative_to(folder.resolve())


def _excess(top: list[Path]) -> str:
    """Return the limit that these files and folders exceed, if any."""
    count, size = _measure(top, MOST_WHOLE_FILES, MOST_WHOLE_BYTES)
    if count > MOST_WHOLE_FILES:
        return f"{MOST_WHOLE_FILES:,} files"
    return f"{MOST_WHOLE_BYTES >> 30} GiB" * (size > MOST_WHOLE_BYTES)


def _measure(top: list[Path], most_files: int, most_bytes: int) -> tuple[int, int]:
    """Count the files and their bytes, and stop once either is past its limit."""
    count = size = 0
    waiting = [*map(str, top)]
    while waiting:
        with suppress(OSError):  # the upload reports what cannot be read
            if os.path.isdir(path := waiting.pop()):  # noqa: PTH112
                waiting += (each.path for each in os.scandir(path))
            else:
                size += os.path.getsize(path)
        count += 1
        if count + len(waiting) > most_files or size > most_bytes:
            break
    return count + len(waiting), size
