"""Uploading a user's files, for Jobs to take as inputs."""

import asyncio
from collections.abc import Callable, Mapping
from pathlib import Path

from kuntur.kube.gateway import Link
from kuntur.spool.channel import USER_PATIENCE, Channel, Progress
from kuntur.spool.scanning import Scanner, at_most
from kuntur.spool.tree import Tree, digest_of, safe_path


async def upload(
    link: Link,
    namespace: str,
    files: Mapping[str, Path],
    *,
    progress: Progress | None = None,
    remark: Callable[[str], None] | None = None,
    patience: float = USER_PATIENCE,
) -> str:
    """Store files in the spool, and return the digest for an input's `spooled` field.

    `files` maps each path in the upload to a file or a folder on this computer. Content that the namespace
    already has is not sent again. `remark` is told about each thing that is left out, such as a broken link.
    """
    tree, sources = await asyncio.to_thread(_scan, files, remark)
    await Channel(link, patience).send(f"/v1/namespaces/{namespace}/uploads", tree, sources, progress)
    return digest_of(tree.encode())


def _scan(files: Mapping[str, Path], remark: Callable[[str], None] | None) -> tuple[Tree, dict[str, Path]]:
    scanner = Scanner()
    found = at_most(each for path, file in files.items() for each in scanner.walk(file, safe_path(path)))
    if remark:
        for sentence in scanner.left_out:
            remark(sentence)
    return Tree(each.read() for each in found), {each.path: each.file for each in found}
