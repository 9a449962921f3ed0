"""The outputs of a Job or a Workflow as they stand, in the lines that the gateway sends to a fetch."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from kuntur.spool.layers import Layers
from kuntur.spool.merging import Merged, Result, merge
from kuntur.spool.tree import Entry, Tree, safe_path


class Standing(NamedTuple):
    outputs: list[Merged]
    tasks: int
    failed: int
    """The number of tasks whose outputs are those of a failed attempt."""
    deleted: Sequence[str] = ()
    """The paths that tasks deleted from the Workflow's folder."""


def of_tasks(lines: Iterable[Any]) -> Standing:
    """Read one line for each task."""
    results = [
        Result(
            each["step"],
            each["index"],
            Tree.checked(each["files"]),
            each["failed"],
            frozenset(each.get("superseded", ())),
        )
        for each in lines
    ]
    return Standing(list(merge(results)), len(results), sum(each.failed for each in results if each.tree))


def describe(layers: Layers, moment: int) -> Iterator[dict[str, Any]]:
    """Yield one line for each path that tasks have written in a Workflow's folder."""
    for path, version in layers.versions(moment):
        if not version.entry:
            yield {"deleted": path}
            continue
        entries = [each.entry for each in version.history() if each.entry]
        earlier = {each.digest for each in entries[1:]} | {each.replaces for each in entries if each.replaces}
        yield {
            "writer": version.writer,
            "entry": version.entry.plain(),
            "earlier": sorted(earlier),
            "fromOutside": bool(entries[-1].replaces),
        }


def of_folder(lines: Iterable[Any]) -> Standing:
    """Read what `describe` wrote. Here a failed task's file is as good as any other."""
    outputs, deleted, nothing = [], [], Tree()
    tasks: dict[tuple[str, int], bool] = {}
    for line in lines:
        if "deleted" in line:
            deleted.append(safe_path(line["deleted"]))
            continue
        step, index, failed = line["writer"]
        tasks[step, index] = failed or tasks.get((step, index), False)
        entry, result = Entry.checked(line["entry"]), Result(step, index, nothing)
        outputs.append(Merged(entry, result, None, frozenset(line["earlier"]), line["fromOutside"]))
    outputs.sort(key=lambda each: each.entry.path)
    return Standing(outputs, len(tasks), sum(tasks.values()), sorted(deleted))
