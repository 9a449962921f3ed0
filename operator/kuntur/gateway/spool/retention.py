"""Deleting the files of Jobs and Workflows that are gone."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator

from kuntur import clock
from kuntur.api.names import API_VERSION
from kuntur.api.restores import original_uid
from kuntur.errors import UserError
from kuntur.gateway.refusals import RefusalError
from kuntur.gateway.spool.folders import Folders
from kuntur.gateway.spool.objects import Objects, Stored
from kuntur.gateway.spool.outputs import Outputs
from kuntur.gateway.spool.owners import Owner, Owners, creation_time
from kuntur.gateway.spool.uploads import Uploads
from kuntur.kube.client import ApiError, Client, path

PLURALS = ("jobs", "workflows")
UPLOAD_SECONDS = 3600
"""How long an upload that nothing names is kept, so that it can be continued or named by a new Job."""
HURRIED_UPLOAD_SECONDS = 120
"""The same, once the namespace's quota is in the way."""
RESTORE_SECONDS = 86400
"""How long all of a namespace's files wait for a restore, once the namespace is lost or made anew."""
_SWEEP_SECONDS = 60
_SECONDS_PER_OBJECT = 0.02
"""A sweep lists the namespace's Jobs, which is costly for the API server if there are many."""
_SWEEPS_PER_COUNT = 60

log = logging.getLogger(__name__)


class Retention:
    def __init__(
        self,
        client: Client,
        objects: Objects,
        owners: Owners,
        uploads: Uploads,
        outputs: Outputs,
        folders: Folders,
        keep: float,
    ) -> None:
        self._client = client
        self._objects = objects
        self._owners = owners
        self._uploads = uploads
        self._outputs = outputs
        self._folders = folders
        self._keep = keep
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._holders: dict[str, dict[str, str]] = defaultdict(dict)
        """For each namespace and upload, the UID of a resource that named it. This saves reading specs."""
        self._kept_until: dict[Owner, float] = {}
        self._restored: dict[Owner, str] = {}
        """The UID that each restored owner has now. This saves reading statuses."""
        self._missing_since: dict[str, float] = {}
        self._next_sweep: dict[str, float] = {}

    async def keep_sweeping(self) -> None:
        sweeps = 0
        while True:
            try:
                for namespace in await self._objects.namespaces():
                    await self._sweep_or_warn(namespace, recount=sweeps % _SWEEPS_PER_COUNT == 0)
            except RefusalError as error:
                log.warning("old files could not be deleted: %s", error)
            self._folders.release_idle()
            sweeps += 1
            await asyncio.sleep(_SWEEP_SECONDS)

    async def sweep(self, namespace: str, upload_seconds: float = UPLOAD_SECONDS) -> None:
        async with self._locks[namespace]:
            # The spool is listed first, so that a Job made meanwhile is not taken for a deleted one.
            idle_since = clock.now() - upload_seconds
            owners = await self._owners.listed(namespace)
            idle = await self._uploads.idle_since(namespace, idle_since)
            if not owners and not idle:
                return
            alive = await self._alive(namespace)
            self._next_sweep[namespace] = clock.now() + len(alive) * _SECONDS_PER_OBJECT
            uids = set(alive.values())
            gone = [each for each in owners if not await self._lives(each, alive)]
            due = [each for each in gone if self._kept_until.get(each, 0) <= clock.now()]
            unheld = any(self._holders[namespace].get(digest) not in uids for digest in idle)
            if not (due or unheld) or await self._awaits_restore(namespace, due):
                return
            for owner in due:
                await self._retire(owner, owners[owner])
            if unheld:
                self._holders[namespace] = await self._named_uploads(namespace)
                if unnamed := idle - self._holders[namespace].keys():
                    await self._uploads.delete(namespace, unnamed, idle_since)

    def reconsider(self, uid: str) -> None:
        """Look at an owner again in the next sweep, because its outputs have been fetched."""
        self._kept_until = {owner: until for owner, until in self._kept_until.items() if owner.uid != uid}

    async def _sweep_or_warn(self, namespace: str, *, recount: bool) -> None:
        try:
            if clock.now() >= self._next_sweep.get(namespace, 0):
                await self.sweep(namespace)
            await self._objects.count(namespace, again=recount)
        except (ApiError, RefusalError, UserError, ValueError, TypeError, KeyError) as error:
            log.warning("old files of namespace %s could not be deleted: %s", namespace, error)

    async def _lives(self, owner: Owner, alive: dict[tuple[str, str], str]) -> bool:
        """Whether the resource that has the owner's name is that owner, or may be its restored self."""
        if (uid := alive.get((owner.plural, owner.name))) is None:
            return False
        if uid in (owner.uid, self._restored.get(owner)):
            return True
        found = await self._client.find(path(owner.plural, owner.namespace, owner.name, group=API_VERSION))
        if not found or (original := original_uid(found)) not in (owner.uid, None):
            return False
        if original:
            await self._owners.note_back(owner)
            self._kept_until.pop(owner, None)
            self._restored[owner] = found["metadata"]["uid"]
        return True

    async def _awaits_restore(self, namespace: str, gone: Iterable[Owner]) -> bool:
        """Whether the work was lately lost with its namespace or its cluster, and so may be restored."""
        if not (found := await self._client.find(path("namespaces", name=namespace))) or (
            "deletionTimestamp" in found["metadata"]
        ):
            return clock.now() < self._missing_since.setdefault(namespace, clock.now()) + RESTORE_SECONDS
        self._missing_since.pop(namespace, None)
        if clock.now() >= (created := creation_time(found)) + RESTORE_SECONDS:
            return False
        for owner in gone:
            if (record := await self._owners.read(owner)) and record.created < created:
                return True
        return bool(await self._uploads.idle_since(namespace, created))

    async def _retire(self, owner: Owner, stored: Stored) -> None:
        self._restored.pop(owner, None)
        if not (record := await self._owners.read(owner)):
            return
        until = (record.gone or clock.now()) + self._keep
        if clock.now() < until and await self._outputs.has_unfetched(owner):
            if not record.gone:
                await self._delete(owner, f"{owner.folder}/logs")
                await self._owners.note_gone(record)
            self._kept_until[owner] = until
        else:
            await self._delete(owner, owner.folder)
            self._folders.forget(owner)
            await self._owners.forget(owner, stored)
            self._kept_until.pop(owner, None)

    async def _delete(self, owner: Owner, folder: str) -> None:
        await self._objects.delete(owner.namespace, await self._objects.all_under(owner.namespace, folder))

    async def _alive(self, namespace: str) -> dict[tuple[str, str], str]:
        """The UID of each Job and Workflow, by its plural and its name."""
        urls = {plural: path(plural, namespace, group=API_VERSION) for plural in PLURALS}
        return {
            (plural, each["metadata"]["name"]): each["metadata"]["uid"]
            for plural, url in urls.items()
            async for each in self._client.items(url, metadata_only=True)
        }

    async def _named_uploads(self, namespace: str) -> dict[str, str]:
        return {
            digest: each["metadata"]["uid"]
            for plural in PLURALS
            async for each in self._client.items(path(plural, namespace, group=API_VERSION))
            for digest in _uploads_in(each["spec"])
        }


def _uploads_in(spec: object) -> Iterator[str]:
    """The digests that a Job's or a Workflow's spec names, however deep. Its parts have not been checked."""
    waiting = [spec]
    while waiting:
        match waiting.pop():
            case {"spooled": str(digest)}:
                yield digest
            case dict() as fields:
                waiting += fields.values()
            case list() as parts:
                waiting += parts
