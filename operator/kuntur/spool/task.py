"""A task's side of the spool: receiving its inputs, and returning its outputs.

Both wait for as long as the gateway is down. A `SpoolError` or an `ApiError` means that waiting cannot help.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from pathlib import Path

from kuntur.api.notations.paths import EVERYTHING
from kuntur.kube.gateway import Link
from kuntur.spool.channel import Channel, Progress
from kuntur.spool.collecting import Wanted, collect, write_ledger
from kuntur.spool.downloading import Download, Failures, download
from kuntur.spool.remotes import Remote, adopt_settings, download_remote
from kuntur.spool.scanning import PARTIAL, Found, naming_the_file
from kuntur.spool.tree import Entry, Outcome, Tree, decode, parents

_ANYONE = 0o777
"""The task may run as any user ID, and may change its inputs."""


async def receive_inputs(link: Link, folder: Path, *, ledger: Path, progress: Progress | None = None) -> None:
    """Fill the working folder with the task's inputs, and with what an earlier attempt saved."""
    channel = Channel(link, None)
    reply = decode(await channel.call("GET", "/v1/task/inputs"))
    tree = Tree.checked(reply["files"])
    _make_folders(folder, tree)
    files = [Download(entry, folder / entry.path) for entry in tree if not entry.folder]
    failures = Failures()
    route = f"/v1/task/inputs/{reply['moment']}/pieces"
    async with aclosing(download(channel, route, files, progress, failures)) as complete:
        async for each in complete:
            _publish(each, each.partial)
    failures.check()
    remotes = [
        each for each in (Remote(**plain) for plain in reply["urls"]) if each.path not in reply["saved"]
    ]
    downloaded = [each async for each in _receive_remotes(folder, remotes)]
    write_ledger(ledger, folder, [*tree, *downloaded], reply["saved"])


async def _receive_remotes(folder: Path, remotes: list[Remote]) -> AsyncIterator[Entry]:
    # A file's folders are made only once it has arrived, or an absent one would leave them as outputs.
    reach, partial = adopt_settings(), folder / f"{PARTIAL}url"
    for remote in remotes:
        file = Download(Entry(remote.path, executable=remote.executable), folder / remote.path)
        if await download_remote(remote, partial, reach):
            _make_folders(folder, Tree([file.entry]))
            _publish(file, partial)
            yield Found(remote.path, file.target, file.target.stat()).read()


def _publish(file: Download, partial: Path) -> None:
    with naming_the_file("write", file.target):
        partial.chmod(_ANYONE if file.entry.executable else _ANYONE & ~0o111)
        partial.replace(file.target)


async def return_outputs(
    link: Link,
    folder: Path,
    outputs: Sequence[Wanted],
    outcome: Outcome,
    *,
    ledger: Path,
    progress: Progress | None = None,
) -> list[str]:
    """Store this attempt's outputs, and return a sentence for each thing that was left out.

    The outcome `saved` stores every new or changed file where it is, because a checkpoint need not be among
    the outputs.
    """
    outputs = [Wanted(EVERYTHING)] if outcome == "saved" else outputs
    found = await asyncio.to_thread(collect, folder, outputs, ledger, failed=outcome == "failed")
    await Channel(link, None).send("/v1/task/outputs", found.tree, found.files, progress, outcome=outcome)
    return found.left_out


def _make_folders(root: Path, tree: Tree) -> None:
    needed = {parent for entry in tree for parent in parents(entry.path)}
    for path in sorted(needed | {entry.path for entry in tree if entry.folder}):
        with naming_the_file("create", path):
            if not (root / path).is_dir():
                (root / path).mkdir()
                (root / path).chmod(_ANYONE)
