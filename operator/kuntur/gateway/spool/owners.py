"""The Jobs and Workflows that have files in the spool. Their records outlast them."""

from __future__ import annotations

from dataclasses import dataclass

from kuntur import clock
from kuntur.api.notations.times import parse_time
from kuntur.api.restores import original_uid
from kuntur.gateway.refusals import RefusalError
from kuntur.gateway.spool.objects import Objects, Stored
from kuntur.kube.client import Object
from kuntur.spool.tree import decode, encode


@dataclass(frozen=True, slots=True)
class Owner:
    """A Workflow, or a Job that is no step of one."""

    namespace: str
    plural: str
    name: str
    uid: str
    """The original UID, which a restore from a backup does not change."""

    @classmethod
    def of(cls, plural: str, resource: Object) -> Owner:
        metadata = resource["metadata"]
        return cls(metadata["namespace"], plural, metadata["name"], lasting_uid(resource))

    @property
    def folder(self) -> str:
        return folder_of(self.uid)

    @property
    def key(self) -> str:
        return f"owners/{self.plural}/{self.name}/{self.uid}"


def folder_of(uid: str) -> str:
    return f"work/{uid}"


def lasting_uid(resource: Object) -> str:
    """The UID under which a Job's or a Workflow's files are kept. Callers wait until that is known."""
    if (uid := original_uid(resource)) is None:
        name = resource["metadata"]["name"]
        raise RefusalError(503, f"{name} is held as Restoring; run kuntur restore on its backup", "Restoring")
    return uid


def creation_time(resource: Object) -> float:
    return parse_time(resource["metadata"]["creationTimestamp"])


@dataclass(frozen=True, slots=True)
class Record:
    owner: Owner
    created: float
    gone: float | None
    """When the gateway noticed that the owner had been deleted."""


class Owners:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._registered: set[Owner] = set()

    async def register(self, owner: Owner, created: float) -> None:
        """Call this before writing any of an owner's files, so that they are found when it is gone."""
        if owner not in self._registered:
            if await self._objects.size(owner.namespace, owner.key) is None:
                await self._write(Record(owner, created, None))
            self._registered.add(owner)

    async def listed(self, namespace: str, *narrowed: str) -> dict[Owner, Stored]:
        """The owners in a namespace. A plural and then a name narrow the list."""
        found = await self._objects.all_under(namespace, "/".join(("owners", *narrowed)))
        return {Owner(namespace, *each.key.split("/")[1:]): each for each in found}

    async def read(self, owner: Owner) -> Record | None:
        content = await self._objects.get(owner.namespace, owner.key)
        return Record(owner, **decode(content)) if content else None

    async def note_gone(self, record: Record) -> None:
        await self._write(Record(record.owner, record.created, clock.now()))

    async def note_back(self, owner: Owner) -> None:
        if (record := await self.read(owner)) and record.gone:
            await self._write(Record(owner, record.created, None))

    async def forget(self, owner: Owner, stored: Stored) -> None:
        self._registered.discard(owner)
        await self._objects.delete(owner.namespace, [stored])

    async def _write(self, record: Record) -> None:
        content = encode({"created": record.created, "gone": record.gone})
        await self._objects.put(record.owner.namespace, record.owner.key, content, despite_quota=True)
