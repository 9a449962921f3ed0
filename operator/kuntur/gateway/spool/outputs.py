"""What tasks have returned.

Each task has a shelf of pieces of its own, so that a task's tree can name only content that the task sent.
It has at most one record for each outcome, which is that of the latest attempt with that outcome.
In a Workflow that has a folder, the pieces of earlier attempts stay too, because the folder may name them.

A member stores its outputs before its gang's fate is known. A step with gangs therefore also has an empty
object `SIZE.ENDSWITH`, from which a listing can tell whose successes count.
"""

from __future__ import annotations

import asyncio
import re
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import get_args
from weakref import WeakValueDictionary

from kuntur.api.names import GANG_SIZE_VARIABLE, STEP_FOLDER
from kuntur.gateway.spool.attempts import Attempt
from kuntur.gateway.spool.folders import Folders
from kuntur.gateway.spool.objects import Objects, Stored, in_order, weight
from kuntur.gateway.spool.owners import Owner, Owners
from kuntur.spool.layers import Writer
from kuntur.spool.merging import NO_STEP, Result
from kuntur.spool.tree import MOST_FILES, Outcome, Tree, decode, digest_of, encode


@dataclass(frozen=True, slots=True)
class Listed:
    """A task's record that has not been read yet."""

    step: str
    index: int
    failed: bool
    stored: Stored


@dataclass(frozen=True, slots=True)
class _Record:
    order: list[int]
    tree: Tree
    size: int
    laid: list[str]
    """The pieces that this attempt and earlier ones have laid over the Workflow's folder."""
    superseded: list[str]
    """The digests of the files that the task returned in the step's earlier Jobs, newest first."""


def shelf_of(attempt: Attempt) -> str:
    return shelf_in(attempt.work.owner, attempt.work.step, attempt.index)


def shared_part(tree: Tree) -> Tree:
    """Return a step's outputs without those that stay with the step."""
    return Tree((each for each in tree if each.path.partition("/")[0] != STEP_FOLDER), tree.deleted)


def shelf_in(owner: Owner, step: str, index: int) -> str:
    return f"{owner.folder}/pieces/{step}/{index}"


def folder_fingerprints(moment: int) -> dict[str, str]:
    """A Workflow's folder is fetched as a whole, so it has one fingerprint for all of its steps."""
    return {NO_STEP: digest_of(encode(moment))}


def fingerprints(listed: Iterable[Listed]) -> dict[str, str]:
    """For each step, a digest that changes whenever the step's records do."""
    versions = defaultdict(list)
    for each in listed:
        versions[each.step].append((each.stored.key, each.stored.version))
    return {step: digest_of(encode(sorted(found))) for step, found in versions.items()}


class Outputs:
    def __init__(self, objects: Objects, owners: Owners, folders: Folders) -> None:
        self._folders = folders
        self._objects = objects
        self._owners = owners
        self._locks = WeakValueDictionary[tuple[str, str], asyncio.Lock]()

    async def commit(self, attempt: Attempt, outcome: Outcome, tree: Tree) -> list[str]:
        """Return the pieces that are missing. If there are none, make the tree the attempt's outputs."""
        # A restored Job counts attempts from the backup again, yet its attempts are later than any before.
        namespace, order = attempt.namespace, [int(attempt.work.created), attempt.work.run, attempt.number]
        await self._owners.register(attempt.work.owner, attempt.work.created)
        async with self._locks.setdefault((namespace, shelf_of(attempt)), asyncio.Lock()):
            shelf = await self._objects.all_under(namespace, shelf_of(attempt))
            present, pieces = {each.name: each.size for each in shelf}, tree.pieces()
            if missing := [each for each, size in pieces.items() if present.get(each) != size]:
                await self._objects.check_room(namespace, sum(weight(pieces[each]) for each in missing))
                return missing
            records = await self._records(attempt)
            if any(each.order > order for each in records.values()):
                return []  # a later attempt has taken over
            is_layer = attempt.work.place.folder is not None and outcome != "saved"
            laid = {piece for each in records.values() for piece in each.laid}.union(
                pieces if is_layer else ()
            )
            noted = {"order": order, "laid": sorted(laid), "superseded": _superseded(records, order)}
            content = await asyncio.to_thread(lambda: encode({**noted, "files": tree.plain()}))
            await self._objects.flush(namespace, (each.key for each in shelf if each.name in pieces))
            if outcome == "succeeded" and (shape := _shape_key(attempt)):
                await self._objects.put(namespace, shape, b"", despite_quota=True)
                await self._objects.flush(namespace, [shape])
            await self._objects.put(namespace, _key(attempt, outcome), content)
            await self._objects.flush(namespace, [_key(attempt, outcome)])
            if is_layer and (tree or tree.deleted):
                writer = Writer(attempt.work.step, attempt.index, outcome == "failed")
                await self._folders.lay(attempt.work.owner, writer, shared_part(tree))
            pieces |= dict.fromkeys(laid, 0)
            records.pop(outcome, None)
            if outdated := [name for name in records if _outdates(attempt, outcome, name)]:
                stored = [Stored(_key(attempt, name), records.pop(name).size, 0, "") for name in outdated]
                await self._objects.delete(namespace, stored)
            pieces |= {piece: 0 for each in records.values() for piece in each.tree.pieces()}
            await self._objects.delete(namespace, [each for each in shelf if each.name not in pieces])
        return []

    async def saved(self, attempt: Attempt) -> Tree:
        """What the task's earlier attempts have saved."""
        if attempt.number == attempt.work.run == 0:
            return Tree()
        record = await self._read(attempt.namespace, _key(attempt, "saved"))
        return record.tree if record else Tree()

    async def listed(
        self, owner: Owner, step: str | None, has_failed: Callable[[str, int], bool]
    ) -> list[Listed]:
        """Each task's succeeded record, or else its failed one if the task `has_failed` for good.

        The success of a member whose gang has not succeeded counts as a failure.
        """
        tasks: dict[tuple[str, int], Listed] = {}
        shapes: dict[str, tuple[int, bool]] = {}
        async for each in self._objects.under(owner.namespace, f"{owner.folder}/outputs/{step or ''}"):
            index, _, outcome = each.name.partition(".")
            task = each.key.split("/")[-2], int(index)
            if outcome == "succeeded":
                tasks[task] = Listed(*task, False, each)
            elif outcome == "failed" and has_failed(*task):
                tasks.setdefault(task, Listed(*task, True, each))
            elif outcome in ("all", "leader"):
                shapes[task[0]] = task[1], outcome == "leader"
        for each_task in _let_down(tasks, shapes) if shapes else ():
            if has_failed(*each_task):
                tasks[each_task] = replace(tasks[each_task], failed=True)
            else:
                del tasks[each_task]
        return list(tasks.values())

    async def results(self, owner: Owner, listed: Iterable[Listed]) -> AsyncIterator[Result]:
        async def read(each: Listed) -> Result | None:
            record = await self._read(owner.namespace, each.stored.key)
            if not record:
                return None
            return Result(each.step, each.index, record.tree, each.failed, frozenset(record.superseded))

        async for result in in_order(read, listed):
            if result:
                yield result

    async def note_fetched(self, namespace: str, folder: str, step: str, fingerprint: str) -> None:
        records = f"{folder}/outputs/{'' if step == NO_STEP else step}"
        async for _ in self._objects.under(namespace, records):  # only if the step has any
            await self._objects.put(namespace, _mark(folder, step), fingerprint.encode(), despite_quota=True)
            break

    async def has_unfetched(self, owner: Owner) -> bool:
        """Whether an owner that is gone has a file that no fetch has taken."""
        if moment := await self._folders.moment(owner):
            return not await self._was_fetched(owner, *folder_fingerprints(moment).popitem())
        listed = await self.listed(owner, None, lambda *_: True)
        for step, fingerprint in fingerprints(listed).items():
            if not await self._was_fetched(owner, step, fingerprint):
                async for result in self.results(owner, (each for each in listed if each.step == step)):
                    if result.tree:
                        return True
        return False

    async def _was_fetched(self, owner: Owner, step: str, fingerprint: str) -> bool:
        return await self._objects.get(owner.namespace, _mark(owner.folder, step)) == fingerprint.encode()

    async def _records(self, attempt: Attempt) -> dict[Outcome, _Record]:
        outcomes = get_args(Outcome)
        found = await asyncio.gather(
            *(self._read(attempt.namespace, _key(attempt, each)) for each in outcomes)
        )
        return {outcome: record for outcome, record in zip(outcomes, found, strict=True) if record}

    async def _read(self, namespace: str, key: str) -> _Record | None:
        content = await self._objects.get(namespace, key)
        return await asyncio.to_thread(_parse, content) if content else None


def _outdates(attempt: Attempt, outcome: Outcome, earlier: Outcome) -> bool:
    """A success is a task's last word, except in a gang, where a member may have to run again."""
    if attempt.work.gang and earlier != "failed":
        return earlier == "succeeded"
    return outcome == "succeeded"


def _superseded(records: Mapping[Outcome, _Record], order: list[int]) -> list[str]:
    """What a user may have fetched from the task's earlier Jobs. An attempt that is retried is not shown."""
    ended = (each for outcome, each in records.items() if outcome != "saved" and each.order[:2] != order[:2])
    digests = [entry.digest for each in ended for entry in each.tree if not entry.folder]
    digests += (digest for each in records.values() for digest in each.superseded)
    return [*dict.fromkeys(digests)][:MOST_FILES]


def _let_down(
    tasks: Mapping[tuple[str, int], Listed], shapes: Mapping[str, tuple[int, bool]]
) -> list[tuple[str, int]]:
    """Return the members that have succeeded, but whose leader, or one of whose peers, has not."""
    succeeded = {task for task, each in tasks.items() if not each.failed and each.step in shapes}
    leaders = {(step, index): (step, index - index % shapes[step][0]) for step, index in succeeded}
    members = Counter(leaders.values())

    def has_succeeded(leader: tuple[str, int]) -> bool:
        size, leader_decides = shapes[leader[0]]
        return leader in succeeded if leader_decides else members[leader] == size

    return [task for task, leader in leaders.items() if not has_succeeded(leader)]


def _shape_key(attempt: Attempt) -> str | None:
    if (gang := attempt.work.gang) is None:
        return None
    size = str(gang.size or attempt.variables.get(GANG_SIZE_VARIABLE))
    if not re.fullmatch("[1-9][0-9]{0,5}", size):  # the template has put something else in the variable
        return None
    return f"{attempt.work.owner.folder}/outputs/{attempt.work.step}/{size}.{gang.ends_with.lower()}"


def _parse(content: bytes) -> _Record:
    plain = decode(content)
    tree = Tree.checked(plain["files"])
    return _Record(plain["order"], tree, len(content), plain.get("laid", []), plain.get("superseded", []))


def _mark(folder: str, step: str) -> str:
    return f"{folder}/fetched/{step}"


def _key(attempt: Attempt, outcome: Outcome) -> str:
    return f"{attempt.work.owner.folder}/outputs/{attempt.work.step}/{attempt.index}.{outcome}"
