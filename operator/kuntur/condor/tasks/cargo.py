"""A task's cargo: the files that the gateway moves for it, which become the Job's `inputs` and `outputs`."""

import glob
import re
from collections.abc import Hashable
from typing import NamedTuple

from kuntur.api.names import INDEX_VARIABLE
from kuntur.api.notations.paths import EVERYTHING, NUMBER
from kuntur.condor.macros.formulas import MARK, variable
from kuntur.condor.sources.local_files import LocalFiles, Need
from kuntur.condor.tasks.settings import Settings

STREAMS = ("output", "error")

_FORMULA = re.compile(f"{MARK}[^{MARK}]*{MARK}")
_INDEX = variable(INDEX_VARIABLE)


class Moved(NamedTuple):
    """One input or output. Its end on the user's computer is a stored path, or else a URL."""

    path: str
    to: str
    flags: tuple[str, ...] = ()
    """The fields of the input or output that are true, and `url` or `absolute` for such a path."""
    keyword: str = ""


class Cargo(NamedTuple):
    inputs: tuple[Moved, ...]
    outputs: tuple[Moved, ...] = ()
    resumes: bool = False
    discarded: tuple[str, ...] = ()
    """Files that the task deletes at its end, so that they do not return."""
    folders: tuple[str, ...] = ()
    """Folders that the task makes at its start, because the program expects to write in them."""

    def form(self) -> Hashable:
        return (
            tuple(map(_form, self.inputs)),
            tuple(map(_form, self.outputs)),
            self.resumes,
            self.discarded,
            bool(self.folders),
        )


def note_cargo(local: LocalFiles, cargo: Cargo, settings: Settings, indexes: range) -> None:
    """Tell `local` which files the tasks with these indexes take and return."""
    for each in cargo.inputs:
        if each.keyword and "url" not in each.flags:
            need = Need(settings.line(each.keyword).place, each.keyword, settings.task)
            stored = local.stored("/", each.path) if "absolute" in each.flags else each.path
            for index in indexes if _INDEX in stored else indexes[:1]:
                if MARK in (path := stored.replace(_INDEX, str(index))):
                    for file in matching(local, path):
                        local.take(local.stored("", file), need)
                else:
                    local.take(path, need)
    for each in cargo.outputs:
        to = _FORMULA.sub(NUMBER, each.to)
        (local.landings if "topOnly" in each.flags else local.destinations).add(to)
        if each.keyword in STREAMS:
            local.streams.add(to)


def matching(local: LocalFiles, stored: str) -> list[str]:
    """Return the files that a path may stand for once its formulas have values."""
    return glob.glob(_FORMULA.sub("[0-9]*", glob.escape(local.file(stored))))  # noqa: PTH207


def _form(moved: Moved) -> Hashable:
    # An item holds plain text, so a formula has to be in the Job's spec.
    path, to = moved.path, moved.to
    return moved.flags, path * (MARK in path or path == EVERYTHING), to * (MARK in to)
