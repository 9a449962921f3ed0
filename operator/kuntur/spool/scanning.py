"""Finding the files in a folder, and reading them into entries."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from kuntur.api.notations.paths import EVERYTHING
from kuntur.spool.tree import (
    MOST_FILES,
    PIECE_BYTES,
    Entry,
    SpoolError,
    digest_of,
    joined,
    too_many_files,
)

PARTIAL = ".kuntur-part-"
"""How the name of a file starts while the file is being downloaded."""


@contextmanager
def naming_the_file(action: str, file: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SpoolError(f"cannot {action} {str(file)!r}: {error.strerror or error}") from error


@dataclass(frozen=True, slots=True)
class Found:
    """A file or an empty folder on this computer, and the path that it has in a tree."""

    path: str
    file: Path
    status: os.stat_result

    def read(self) -> Entry:
        if stat.S_ISDIR(self.status.st_mode):
            return Entry(self.path, folder=True)
        pieces, size = [], 0
        with naming_the_file("read", self.file), self.file.open("rb") as stream:
            while piece := stream.read(PIECE_BYTES):
                pieces.append(digest_of(piece))
                size += len(piece)
        return Entry(self.path, size, tuple(pieces), bool(self.status.st_mode & stat.S_IXUSR))


class Scanner:
    """Walks files and folders. A symbolic link stands for what it points to.

    With `within`, a link that leads out of that folder is left out.
    """

    def __init__(self, within: Path | None = None) -> None:
        self._within = within and within.resolve()
        self.left_out: list[str] = []
        """A sentence for each thing that was passed over."""

    def walk(self, file: Path, path: str, *, top_only: bool = False) -> Iterator[Found]:
        """Yield the file, or all that is in the folder, under the name `path`.

        With `top_only`, the folders inside the folder are passed over.
        """
        waiting: list[tuple[Path, str, tuple[tuple[int, int], ...]]] = [(file, path, ())]
        while waiting:
            file, path, above = waiting.pop()
            with naming_the_file("read", file):
                if cause := self._bad_link(file, first=not above):
                    self._leave_out(path, cause)
                    continue
                status = file.stat()
                identity = status.st_dev, status.st_ino
                if stat.S_ISREG(status.st_mode):
                    yield Found(file.name if path == EVERYTHING else path, file, status)
                elif not stat.S_ISDIR(status.st_mode):
                    self._leave_out(path, "is neither a file nor a folder")
                elif top_only and above:
                    continue
                elif identity in above:
                    self._leave_out(path, "is a link to a folder that contains it")
                elif inside := [each for each in file.iterdir() if not each.name.startswith(PARTIAL)]:
                    waiting += [(each, joined(path, each.name), (*above, identity)) for each in inside]
                elif path != EVERYTHING:
                    yield Found(path, file, status)

    def _bad_link(self, file: Path, *, first: bool) -> str | None:
        is_link = file.is_symlink()
        # The path that a walk starts from may have a link among its parents.
        if self._within and (is_link or first) and not is_inside(file, self._within):
            return "is a link that leads out of the working folder"
        return "is a link to nothing" if is_link and not file.exists() else None

    def _leave_out(self, path: str, cause: str) -> None:
        self.left_out.append(f"{path!r} was left out, because it {cause}")


def is_inside(file: Path, folder: Path) -> bool:
    """Whether a path leads into a resolved folder once its links have been followed."""
    return Path(os.path.realpath(file)).is_relative_to(folder)


def at_most(found: Iterable[Found]) -> list[Found]:
    """List the files once each, and refuse too many before any is read."""
    listed = {}
    for each in found:
        listed[each.path] = each
        if len(listed) > MOST_FILES:
            raise too_many_files()
    return list(listed.values())
