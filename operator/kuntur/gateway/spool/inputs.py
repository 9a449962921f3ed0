"""Working out which files an attempt starts with, and where their pieces are."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from kuntur.api.fields.items import expand
from kuntur.api.files import Input
from kuntur.api.names import API_VERSION
from kuntur.api.notations.paths import EVERYTHING
from kuntur.gateway.refusals import RefusalError
from kuntur.gateway.spool.attempts import Attempt, Work
from kuntur.gateway.spool.folders import Folders
from kuntur.gateway.spool.outputs import Outputs, shelf_in, shelf_of
from kuntur.gateway.spool.places import Place, place_of
from kuntur.gateway.spool.recent import Recent
from kuntur.gateway.spool.uploads import PIECES, Uploads
from kuntur.kube.client import Client, path
from kuntur.spool.merging import merge
from kuntur.spool.remotes import Remote
from kuntur.spool.tree import MOST_FILES, Entry, Tree, safe_destination, safe_path


@dataclass(frozen=True, slots=True)
class Files:
    tree: Tree
    places: dict[str, str]
    """The folder that holds each piece. An attempt may read no other piece."""
    saved: dict[str, str | None]
    """For each path that an earlier attempt saved, the digest of the input that it covers."""

    def __len__(self) -> int:
        return len(self.tree) + len(self.places)


class Chosen(NamedTuple):
    entries: list[Entry]
    places: dict[str, str]


def remotes_of(attempt: Attempt) -> list[Remote]:
    """The inputs that the task downloads by itself."""
    return [
        Remote(url, expand(each.to or "", attempt.variables), each.optional, each.executable)
        for each in attempt.work.inputs
        if each.url and ((url := expand(each.url, attempt.variables)) or not each.optional)
    ]


class Inputs:
    def __init__(self, client: Client, uploads: Uploads, outputs: Outputs, folders: Folders) -> None:
        self._client = client
        self._uploads = uploads
        self._outputs = outputs
        self._folders = folders
        self._of_attempts = Recent[Files](MOST_FILES // 2)
        self._of_sources = Recent[Files](MOST_FILES)

    async def moment(self, work: Work) -> int:
        """The present moment of the Workflow's folder, if the Job reads that."""
        return (await self._folders.of(work.owner)).moment if any(each.folder for each in work.inputs) else 0

    async def of(self, attempt: Attempt, moment: int) -> Files:
        """An attempt names the moment at which it started, so its files stay the same while it reads them."""
        return await self._of_attempts.get((attempt.pod_uid, moment), partial(self._gather, attempt, moment))

    async def written(self, workflow: Place, step: str | None, wanted: str) -> Chosen:
        """One file of a Workflow's folder, or of the outputs of one of its steps."""
        if step:
            chosen = _select(await self._merged_outputs(workflow.at(step)), wanted, wanted)
        else:
            chosen = await self._in_folder(workflow, wanted, wanted, None)
        if [(each.path, each.folder) for each in chosen.entries] != [(wanted, False)]:
            where = _among(Input(step=step, folder=not step))
            raise RefusalError(404, f"the file {wanted!r} is not {where}", "InputMissing")
        return chosen

    async def _gather(self, attempt: Attempt, moment: int) -> Files:
        entries: dict[str, Entry] = {}
        places: dict[str, str] = {}
        for each in attempt.work.inputs:
            if each.url or (not (written := expand(each.path, attempt.variables)) and each.optional):
                continue
            wanted = safe_path(written)
            to = safe_destination(expand(each.to, attempt.variables)) if each.to else wanted
            if each.folder:
                chosen = await self._in_folder(attempt.work.place, wanted, to, moment)
            else:
                chosen = _select(await self._source(attempt.work, each), wanted, to)
            if not chosen.entries and wanted != EVERYTHING and not each.optional:
                raise RefusalError(404, f"the input {wanted!r} is not {_among(each)}", "InputMissing")
            entries |= {
                entry.path: replace(entry, executable=True) if each.executable else entry
                for entry in chosen.entries
            }
            places |= chosen.places
        saved = await self._outputs.saved(attempt)
        covered = {each.path: entries[each.path].digest if each.path in entries else None for each in saved}
        places |= dict.fromkeys(saved.pieces(), shelf_of(attempt))
        return Files(await asyncio.to_thread(Tree, [*entries.values(), *saved]), places, covered)

    async def _in_folder(self, place: Place, wanted: str, to: str, moment: int | None) -> Chosen:
        owner = place.owner
        if place.folder is None:
            raise RefusalError(
                404, f"{owner.name} is no Workflow with a folder; give it spec.folder", "InputMissing"
            )
        upload = (
            await self._uploads.tree(owner.namespace, place.folder.spooled)
            if place.folder.spooled
            else Tree()
        )
        layers = await self._folders.of(owner)
        found = await asyncio.to_thread(
            layers.select, upload, wanted, to, layers.moment if moment is None else moment
        )
        shelves = ((entry, shelf_in(owner, by.step, by.task) if by else PIECES) for entry, by in found)
        return Chosen(
            [entry for entry, _ in found], {piece: at for entry, at in shelves for piece in entry.pieces}
        )

    async def _source(self, work: Work, given: Input) -> Files:
        if given.spooled:
            return Files(await self._uploads.tree(work.owner.namespace, given.spooled), {}, {})
        # A Job's tasks start only after their sources have ended, so one reading serves them all.
        key = work.uid, given.job, given.step
        return await self._of_sources.get(key, partial(self._earlier_outputs, work, given))

    async def _earlier_outputs(self, work: Work, given: Input) -> Files:
        if given.job:
            job = await self._client.find(path("jobs", work.owner.namespace, given.job, group=API_VERSION))
            if not job:
                raise RefusalError(404, f"there is no Job {given.job} to take inputs from", "InputMissing")
            return await self._merged_outputs(await place_of(self._client, job))
        if given.step:
            return await self._merged_outputs(work.place.at(given.step))
        raise RefusalError(404, f"the input {given.path!r} was never uploaded", "InputMissing")

    async def _merged_outputs(self, place: Place) -> Files:
        listed = await self._outputs.listed(place.owner, place.step, lambda *_: False)
        results = [each async for each in self._outputs.results(place.owner, listed)]
        merged = await asyncio.to_thread(lambda: list(merge(results)))
        places = {
            piece: shelf_in(place.owner, each.result.step, each.result.index)
            for each in merged
            for piece in each.entry.pieces
        }
        return Files(await asyncio.to_thread(Tree, (each.entry for each in merged)), places, {})


def _select(source: Files, wanted: str, to: str) -> Chosen:
    entries = source.tree.select(wanted, to)
    return Chosen(
        entries, {piece: source.places.get(piece, PIECES) for each in entries for piece in each.pieces}
    )


def _among(given: Input) -> str:
    if given.spooled:
        return "among the files that were uploaded"
    if given.folder:
        return "in the Workflow's folder"
    return f"among the outputs of {f'Job {given.job}' if given.job else f'step {given.step}'}"
