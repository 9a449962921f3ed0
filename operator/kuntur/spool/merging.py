"""Putting the outputs of many tasks into one folder, so that none is lost."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

from kuntur.spool.tree import Entry, Tree, parents

NO_STEP = "_"
"""Stands in for the step of a Job that belongs to no Workflow."""
_LONGEST_NAME = 255


@dataclass(frozen=True, slots=True)
class Result:
    """What one task returned."""

    step: str
    index: int
    tree: Tree
    failed: bool = False
    superseded: frozenset[str] = frozenset()
    """The digests of the files that the task returned before its step was retried or resumed."""

    @property
    def shelf(self) -> str:
        """Where the task's pieces are, among those of its Job or Workflow."""
        return f"{self.step}/{self.index}/"

    @property
    def label(self) -> str:
        return f"{'task' if self.step == NO_STEP else self.step}-{self.index}"


@dataclass(frozen=True, slots=True)
class Merged:
    entry: Entry
    result: Result
    clashed: str | None = None
    """The path that the task gave the file, if it had to get another."""
    earlier: frozenset[str] = frozenset()
    """The digests that the file had before tasks changed it."""
    from_outside: bool = False
    """Whether the first of those versions came from outside this Job or Workflow."""


def labelled(path: str, label: str) -> Iterator[str]:
    """Other names for a path: `out.LABEL.csv`, then `out.LABEL-2.csv`, and so on."""
    folder, slash, name = path.rpartition("/")
    dot = name.find(".", 1)
    stem, suffix = (name[:dot], name[dot:]) if dot > 0 and len(name) - dot <= 20 else (name, "")
    for number in count(1):
        ending = f".{label}{f'-{number}' if number > 1 else ''}{suffix}"
        while len(os.fsencode(stem + ending)) > _LONGEST_NAME:
            stem = stem[:-1]
        yield folder + slash + stem + ending


def merge(results: Iterable[Result]) -> Iterator[Merged]:
    """Yield each file once. If tasks disagree about a path, each task's file gets that task's label."""
    versions: dict[str, list[Merged]] = defaultdict(list)
    for result in sorted(results, key=lambda each: (each.step, each.index)):
        for entry in result.tree:
            versions[entry.path].append(Merged(entry, result))
    folders = {parent for path in versions for parent in parents(path)}
    taken = folders | versions.keys()
    for path, found in versions.items():
        files = _latest([each for each in found if not each.entry.folder])
        if empty := next((each for each in found if each.entry.folder), None):
            yield empty
        if not empty and path not in folders and len({each.entry.pieces for each in files}) == 1:
            earlier = frozenset(each.entry.replaces for each in found if each.entry.replaces)
            made = {each.entry.digest for each in found if each.entry.digest != each.entry.replaces}
            yield replace(files[0], earlier=earlier, from_outside=bool(earlier - made))
            continue
        for each in files:
            name = next(name for name in labelled(path, each.result.label) if name not in taken)
            taken.add(name)
            yield Merged(replace(each.entry, path=name, replaces=None), each.result, path)


def _latest(files: Sequence[Merged]) -> list[Merged]:
    """Leave out each version that another step took as an input and changed."""
    changed_by: dict[str | None, set[str]] = defaultdict(set)
    for each in files:
        if each.entry.replaces != each.entry.digest and not each.result.failed:
            changed_by[each.entry.replaces].add(each.result.step)
    return [each for each in files if not changed_by[each.entry.digest] - {each.result.step}] or list(files)
