"""A tree: the names and contents of some files, as the spool describes them.

A file's content is cut into pieces, and each piece is named by its SHA-256 digest. A piece is the unit that
is sent, checked and stored, so memory stays small and an interrupted transfer loses little.
"""

from __future__ import annotations

import hashlib
import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from kuntur.api.notations.paths import EVERYTHING
from kuntur.errors import UserError

VERSION = 1
PIECE_BYTES = 4 * 2**20
MOST_FILES = 200_000
MOST_TREE_BYTES = 64 * 2**20
DIGEST = re.compile(r"[0-9a-f]{64}")

Outcome = Literal["succeeded", "failed", "saved"]
"""How an attempt ended. The files of a `saved` attempt are given to the task's next attempt."""


class SpoolError(UserError):
    """A transfer that cannot succeed, however often it is tried."""


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def safe_path(written: str) -> str:
    """Return a relative path in its plain form, such as `a/b` for `./a//b/`.

    Refuse a path that could lead out of its folder.
    """
    parts = [part for part in written.split("/") if part not in ("", ".")]
    if not written or written.startswith("/") or ".." in parts or "\0" in written:
        raise SpoolError(f"{written[:200]!r} is not a path inside the working folder, such as data/a.csv")
    return "/".join(parts) or EVERYTHING


def safe_destination(written: str) -> str:
    """Like `safe_path`, but keep a slash at the end, which puts a file into the folder of that name."""
    path = safe_path(written)
    return f"{path}/" if written.endswith("/") and path != EVERYTHING else path


def joined(folder: str, name: str) -> str:
    return "/".join(part for part in (folder, name) if part != EVERYTHING) or EVERYTHING


def moved(path: str, source: str, to: str, *, folder: bool = False) -> str:
    """Where a path ends up when `source`, which is that path or a folder above it, is moved to `to`."""
    place = to.removesuffix("/")
    if path == source:
        keeps_its_name = to == EVERYTHING or (to != place and not folder)
        return joined(place, path.rpartition("/")[2]) if keeps_its_name else place
    return joined(place, path if source == EVERYTHING else path[len(source) + 1 :])


def parents(path: str) -> Iterator[str]:
    """The folders that lead to a path, innermost first."""
    while path := path.rpartition("/")[0]:
        yield path


@dataclass(frozen=True, slots=True)
class Entry:
    """A file, or an empty folder."""

    path: str
    size: int = 0
    pieces: tuple[str, ...] = ()
    executable: bool = False
    folder: bool = False
    replaces: str | None = None
    """For an output, the digest of the input that the task found at this path."""

    @property
    def digest(self) -> str:
        return digest_of("".join(self.pieces).encode())

    def moved(self, source: str, to: str) -> Entry:
        return replace(self, path=moved(self.path, source, to, folder=self.folder))

    def sized_pieces(self) -> Iterator[tuple[str, int]]:
        for number, piece in enumerate(self.pieces):
            yield piece, min(PIECE_BYTES, self.size - number * PIECE_BYTES)

    def plain(self) -> dict[str, Any]:
        return {name: value for name in self.__dataclass_fields__ if (value := getattr(self, name))}

    @classmethod
    def checked(cls, plain: dict[str, Any]) -> Entry:
        entry = cls(**{**plain, "pieces": tuple(plain.get("pieces", ()))})
        _plain_path(entry.path)
        digests = (*entry.pieces, *([entry.replaces] if entry.replaces else ()))
        whole = type(entry.size) is int and entry.size >= 0 and not (entry.folder and entry.size)
        if not whole or len(entry.pieces) != -(-entry.size // PIECE_BYTES):
            raise ValueError(f"the size of {entry.path[:200]!r} does not match its pieces")
        if not all(DIGEST.fullmatch(each) for each in digests):
            raise ValueError(f"{entry.path[:200]!r} has a malformed digest")
        return entry


def _plain_path(path: str) -> str:
    if safe_path(path) != path or path == EVERYTHING:
        raise ValueError(f"{path[:200]!r} is not a plain path")
    return path


class Tree:
    """Entries in the order of their paths. Of two entries with one path, the later is kept."""

    def __init__(self, entries: Iterable[Entry] = (), deleted: Iterable[str] = ()) -> None:
        by_path = {entry.path: entry for entry in entries}
        self.deleted = sorted(set(deleted))
        """The paths that a task's outputs delete from its Workflow's folder."""
        if max(len(by_path), len(self.deleted)) > MOST_FILES:
            raise too_many_files()
        for folder in {parent for path in by_path for parent in parents(path)} & by_path.keys():
            if not by_path.pop(folder).folder:
                raise SpoolError(f"{folder!r} cannot be both a file and a folder")
        self._paths = sorted(by_path)
        self.entries = [by_path[path] for path in self._paths]

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def pieces(self) -> dict[str, int]:
        """The size of each distinct piece."""
        return {piece: size for entry in self for piece, size in entry.sized_pieces()}

    def under(self, path: str) -> list[Entry]:
        """The file at `path`, or all that is in the folder at `path`."""
        if path == EVERYTHING:
            return self.entries
        place = bisect_left(self._paths, path)
        if self._paths[place : place + 1] == [path]:
            return [self.entries[place]]
        # "0" is the character after "/".
        return self.entries[bisect_left(self._paths, f"{path}/") : bisect_left(self._paths, f"{path}0")]

    def select(self, path: str, to: str) -> list[Entry]:
        """What is under `path`, moved to `to`."""
        return [entry.moved(path, to) for entry in self.under(path)]

    def plain(self) -> dict[str, Any]:
        deleted = {"deleted": self.deleted} if self.deleted else {}
        return {"version": VERSION, "entries": [entry.plain() for entry in self], **deleted}

    @classmethod
    def checked(cls, plain: Any) -> Tree:
        try:
            if plain["version"] != VERSION:
                raise ValueError(f"it has version {plain['version']}, and this Kuntur reads {VERSION}")
            return cls(map(Entry.checked, plain["entries"]), map(_plain_path, plain.get("deleted", ())))
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise SpoolError(f"the list of files cannot be read: {error}") from error

    @classmethod
    def decode(cls, encoded: bytes) -> Tree:
        return cls.checked(decode(encoded))

    def encode(self) -> bytes:
        """The tree's one encoding, whose digest names an upload."""
        return encode(self.plain())


def too_many_files() -> SpoolError:
    return SpoolError(f"one transfer may have at most {MOST_FILES:,} files; put them in an archive")


def encode(plain: object) -> bytes:
    # orjson would refuse a file name that is not UTF-8.
    return json.dumps(plain, separators=(",", ":"), sort_keys=True).encode()


def decode(encoded: bytes) -> Any:
    try:
        return json.loads(encoded)
    except (ValueError, RecursionError) as error:
        raise SpoolError(f"the message is not JSON: {error}") from error
