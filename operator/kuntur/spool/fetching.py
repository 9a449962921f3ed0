"""Downloading the outputs of a Job or a Workflow into a user's folder."""

import asyncio
import os
import stat
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from kuntur.api.notations.paths import OUTSIDE, PathSet, is_outside
from kuntur.kube.gateway import Link
from kuntur.remarks import counted
from kuntur.spool.channel import USER_PATIENCE, Channel, Progress
from kuntur.spool.downloading import Download, Failures, download
from kuntur.spool.merging import Merged, labelled
from kuntur.spool.receipts import Receipt, find_receipt
from kuntur.spool.scanning import Found, is_inside, naming_the_file
from kuntur.spool.standing import of_folder, of_tasks
from kuntur.spool.tree import SpoolError, decode, encode, parents

_EDITED = "has changed here since the work was submitted, or is not a plain file"
_FAILED = "differs from what a failed task returned"


@dataclass(slots=True)
class Fetched:
    """What a fetch did."""

    tasks: int = 0
    """The number of tasks whose outputs the spool has."""
    written: list[Path] = field(default_factory=list)
    """The files that this fetch wrote."""
    unchanged: list[Path] = field(default_factory=list)
    """The files that were already in place."""
    remarks: list[str] = field(default_factory=list)
    """A sentence for each output that is not under its own name. Show these to the user."""


async def fetch(
    link: Link,
    namespace: str,
    job: str,
    folder: Path | None,
    *,
    kind: str | None = None,
    submitted: float | None = None,
    progress: Progress | None = None,
    patience: float = USER_PATIENCE,
) -> Fetched:
    """Download the outputs of the finished tasks of a Job or a Workflow, which may have been deleted.

    `kind` is `jobs` or `workflows`. Without it, the name is a Job's if there is such a Job. `submitted` is
    this computer's `time.time()` when it created the Job. Without it, that moment is known only to the
    second. Without a `folder`, the outputs go where the work's receipt says, or else into the current folder.
    """
    channel, asked = Channel(link, patience), time.time()
    route, about, lines = await _list(channel, namespace, job, kind)
    standing = await asyncio.to_thread(of_folder if about.get("folder") else of_tasks, lines)
    receipt = find_receipt(about["uid"])
    folder = folder or Path(receipt.home if receipt else "")
    since = submitted or asked - about["age"]
    destination = _Destination(folder, job, since, Fetched(standing.tasks), receipt)
    files = await asyncio.to_thread(destination.plan, standing.outputs)
    async with aclosing(download(channel, f"{route}/pieces", files, progress, destination.failures)) as whole:
        async for each in whole:
            destination.finish(each)
    destination.failures.check()
    destination.mention(standing.deleted)
    if failed := standing.failed:
        tasks = counted(failed, "failed task")
        destination.fetched.remarks.append(f"the outputs of {tasks} are included, and may be incomplete")
    if about["fingerprints"]:
        await channel.call("PUT", f"{route}/fetched", encode(about["fingerprints"]))
    return destination.fetched


async def discard(link: Link, namespace: str, job: str, *, kind: str | None = None) -> None:
    """Count the outputs as fetched without downloading them, so that they do not outlast their Job."""
    channel = Channel(link, USER_PATIENCE)
    route, about, _ = await _list(channel, namespace, job, kind)
    if not decode(await channel.call("PUT", f"{route}/fetched", encode(about["fingerprints"])))["counted"]:
        raise SpoolError(f"you cannot delete Jobs in namespace {namespace}, so you cannot discard outputs")


async def _list(
    channel: Channel, namespace: str, job: str, kind: str | None
) -> tuple[str, Any, Iterator[Any]]:
    route = f"/v1/namespaces/{namespace}/outputs"
    lines = map(decode, (await channel.call("GET", route, name=job, kind=kind or "")).splitlines())
    about = next(lines)
    return f"{route}/{about['uid']}", about, lines


class _Destination:
    """Chooses a name for each output, so that nothing of the user's is lost and no write leaves the folder.

    The choice depends only on what is in the folder, so a repeated fetch finds its own files again. The
    folders that a receipt names are the only others to which it writes.
    """

    def __init__(
        self, folder: Path, job: str, submitted: float, fetched: Fetched, receipt: Receipt | None
    ) -> None:
        self._root = folder.resolve()
        self._streams = receipt.streams if receipt else PathSet()
        self._read_early = receipt.read_early if receipt else PathSet()
        self._receipt = receipt if receipt and Path(receipt.home).resolve() == self._root else None
        self._label = job[:63]
        self._submitted = submitted
        self.fetched = fetched
        self._folders = {("", ""): self._root}
        """The place of each folder, by the receipt's folder that it is in and by its own path."""
        self._reserved: set[Path] = set()
        self._planned: dict[str, Merged] = {}
        self.failures = Failures()

    def plan(self, outputs: Iterable[Merged]) -> list[Download]:
        """Make the folders, and return the files that are not yet in place."""
        with naming_the_file("create", self._root):
            self._root.mkdir(parents=True, exist_ok=True)
        files, clashes = [], defaultdict(list)
        for each in outputs:
            self._planned[each.entry.path] = each
            if each.clashed:
                clashes[each.clashed].append(each.entry.path)
            with self.failures.noted(self._root / each.entry.path):
                if each.entry.folder:
                    self._folder(each.entry.path, each)
                elif target := self._choose(each):
                    files.append(Download(each.entry, target, each.result.shelf))
        if stale := [each.entry.path for each in files if each.entry.path in self._read_early]:
            self.fetched.remarks.append(
                f"warning: tasks rewrote {_some(stale)}, but the DAG ran the version from its submission;"
                " delete such a file before you submit, so that it is read when its node starts"
            )
        if ("", OUTSIDE) in self._folders:
            self.fetched.remarks.append(
                f"outputs that belong outside the folder are in {OUTSIDE!r}, under their absolute paths"
            )
        for path, names in clashes.items():
            self.fetched.remarks.append(
                f"tasks returned different files as {path!r}, so they are in {_some(names)}"
            )
        return files

    def finish(self, file: Download) -> None:
        """Give a complete file its name. The user may have taken that name during the download."""
        output = self._planned[file.entry.path]
        with self.failures.noted(file.target):
            target: Path | None = file.target
            if not self._may_replace(file.target, output):
                target = self._choose(output)
            if target:
                self.fetched.written.append(file.partial.replace(target))
            else:
                file.partial.unlink()

    def mention(self, deleted: Iterable[str]) -> None:
        """Say which of the files that tasks deleted are still here. A fetch deletes nothing."""
        if kept := [path for path in deleted if os.path.isfile(self._root / path)]:  # noqa: PTH113
            self.fetched.remarks.append(
                f"tasks deleted {_some(kept)} from the Workflow's folder, but not from yours"
            )

    def _choose(self, output: Merged) -> Path | None:
        """Where to write a file, or None if it is already there."""
        entry = output.entry
        parent, _, name = entry.path.rpartition("/")
        folder = self._folder(parent, output)
        for each in chain([name], labelled(name, self._label)):
            target = folder / each
            if target in self._reserved:
                continue
            present = self._content(target, entry.size) == entry.digest
            if present or (self._may_replace(target, output) if each == name else _is_free(target)):
                break
        self._reserved.add(target)
        if each != name:
            self._say(entry.path, _FAILED if self._is_doubtful(output) else _EDITED, target)
        if present:
            self.fetched.unchanged.append(target)
        return None if present else target

    def _may_replace(self, target: Path, output: Merged) -> bool:
        if _is_free(target):
            return True
        status = target.lstat()
        if not stat.S_ISREG(status.st_mode) or self._is_doubtful(output):
            return False
        versions = [each for each in (output.earlier, output.result.superseded) if each]
        digest = self._content(target, status.st_size) if versions else None
        if any(digest in each for each in versions):
            return True
        # Moving a file keeps its time of modification, but not its time of change.
        return not output.from_outside and max(status.st_mtime, status.st_ctime) < self._submitted

    def _is_doubtful(self, output: Merged) -> bool:
        """A failed task's files may be incomplete. Its output and error are what the user wants to read."""
        return output.result.failed and output.entry.path not in self._streams

    def _content(self, target: Path, size: int) -> str | None:
        """The digest of a plain file of this size."""
        if _is_free(target) or not stat.S_ISREG((status := target.lstat()).st_mode) or status.st_size != size:
            return None
        return Found(target.name, target, status).read().digest

    def _folder(self, path: str, output: Merged) -> Path:
        """Make the folder that is an output, or that holds one."""
        named = self._receipt.folder_named_for(output.clashed or output.entry.path) if self._receipt else ""
        if self._receipt and (named, named) not in self._folders:
            (place := self._receipt.place_of(named)).mkdir(parents=True, exist_ok=True)
            self._folders[named, named] = place.resolve()
        for each in reversed([path, *parents(path)]):
            if len(each) > len(named) and (named, each) not in self._folders:
                self._folders[named, each] = self._make_folder(named, each)
        return self._folders[named, path]

    def _make_folder(self, named: str, path: str) -> Path:
        above, _, name = path.rpartition("/")
        parent = self._folders[named, above]
        for each in chain([name], labelled(name, self._label)):
            folder = parent / each
            if _is_free(folder) and folder not in self._reserved:
                folder.mkdir(exist_ok=True)
            if is_inside(folder, self._folders[named, named]) and folder.is_dir():
                break
        if each != name:
            self._say(path, "is a file here, or a link that leads out of this folder", folder)
        return folder.resolve()

    def _say(self, path: str, cause: str, instead: Path) -> None:
        other = (
            instead.relative_to(self._root) if instead.is_relative_to(self._root) else instead
        ).as_posix()
        path = path.removeprefix(OUTSIDE) if self._receipt and is_outside(path) else path
        self.fetched.remarks.append(f"{path!r} {cause}, so it was kept and the output is in {other!r}")


def _some(names: list[str]) -> str:
    return ", ".join(map(repr, names[:2])) + (f" and {len(names) - 2:,} more" if names[2:] else "")


def _is_free(target: Path) -> bool:
    return not target.is_symlink() and not target.exists()
