"""Paths in the spool that stand for paths on the user's computer."""

import posixpath
import re
from collections.abc import Iterable, Iterator

EVERYTHING = "."
"""The path that stands for a whole folder."""
OUTSIDE = "_outside"
"""The folder under which the spool has, by their absolute paths, the files outside the user's folder."""
NUMBER = "\0"
"""Stands in a path for a number that only the running task knows, such as its index."""

_NUMBERS = re.compile("([0-9\0]+)")


class PathSet:
    """A set of paths, in which a number that touches a NUMBER matches any number."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self._paths: set[str] = set()
        self._open_places: set[frozenset[int]] = set()
        for path in paths:
            self.add(path)

    def add(self, path: str) -> None:
        if NUMBER in path:
            pieces = _NUMBERS.split(path)
            places = frozenset(place for place, piece in enumerate(pieces) if NUMBER in piece)
            self._open_places.add(places)
            path = _opened(pieces, places)
        self._paths.add(path)

    def __contains__(self, path: str) -> bool:
        if path in self._paths:
            return True
        pieces = _NUMBERS.split(path)
        return any(_opened(pieces, places) in self._paths for places in self._open_places)

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def covering(self, path: str) -> str | None:
        """Return the path itself or the nearest folder above it that is in the set."""
        found = path
        while found and found not in self:
            found = found.rpartition("/")[0]
        return found or ("." if "." in self._paths and not is_outside(path) else None)


def is_outside(path: str) -> bool:
    return path.partition("/")[0] == OUTSIDE


def file_of(home: str, path: str) -> str:
    """Return the absolute path that a path in the spool stands for. `home` is the user's folder."""
    return (path.removeprefix(OUTSIDE) or "/") if is_outside(path) else posixpath.join(home, path)


def _opened(pieces: list[str], places: frozenset[int]) -> str:
    return "".join(NUMBER if place in places else piece for place, piece in enumerate(pieces))
