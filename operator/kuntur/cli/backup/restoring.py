"""Creating a backup's objects again, with their statuses and with the links between them.

A Job or a Workflow is created with a label that holds it, and loses the label once it is complete. So the
operator may run meanwhile, and a restore that was interrupted can be repeated.
"""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

from kuntur.api.names import RUN_ANNOTATION
from kuntur.api.plan import job_name
from kuntur.api.restores import LAST_APPLIED, MARKS, RESTORING_LABEL, missing_part
from kuntur.api.step_parts import written_jobs
from kuntur.cli.backup.reading import Backup
from kuntur.client.cluster.access import Cluster, explain, plural_of
from kuntur.controller.tracking.status import replace_status
from kuntur.errors import UserError
from kuntur.kube.client import ApiError, Object
from kuntur.remarks import plain, tell
from kuntur.scheduling.dag.steps import Run

_KEPT = ("name", "namespace", "labels", "annotations", "finalizers")


class Restorer:
    def __init__(self, cluster: Cluster, backup: Backup) -> None:
        self._cluster, self._client, self._backup = cluster, cluster.client, backup
        self._uids: dict[str, str] = {}
        """The UID that each restored object has now, by the one that it has in the backup."""
        self._problems: list[str] = []

    async def run(self) -> None:
        for old in (*self._backup.config_maps, *self._backup.rules):
            with self._blaming(old):
                await self._restore_plain(old)
        for old in self._backup.work:
            with self._blaming(old):
                await self._restore_work(old)
        for old in self._backup.config_maps:
            if old["metadata"]["uid"] in self._uids and (owners := self._owners(old)):
                with self._blaming(old):
                    change = {"metadata": {"ownerReferences": owners}}
                    await self._client.patch(self._cluster.url_of(old), change, "strategic")
        if self._problems:
            raise UserError(*self._problems)

    async def _restore_plain(self, old: Object) -> None:
        if (found := await self._client.find(self._cluster.url_of(old))) is None:
            found = await self._create(self._manifest(old))
            if status := old.get("status"):
                await replace_status(self._client, self._cluster.url_of(old), status)
            print(f"{_title(old)} restored")
        elif any((found.get(part) or {}) != (old.get(part) or {}) for part in ("spec", "data", "binaryData")):
            tell(
                f"{_title(old)} differs from the backup and was left as it is; to restore it, delete it first"
            )
            return
        self._uids[old["metadata"]["uid"]] = found["metadata"]["uid"]

    async def _restore_work(self, old: Object) -> None:
        if missing_part(old):
            raise UserError("it was still being restored when this backup was made; use an earlier backup")
        url, old_uid = self._cluster.url_of(old), old["metadata"]["uid"]
        found, mark = await self._client.find(url), {RESTORING_LABEL: "true"}
        if found is None:
            body = self._manifest(old)
            body["metadata"]["labels"] = body["metadata"].get("labels", {}) | mark
            found = await self._create(body)
        elif missing_part(found):
            await self._client.patch(url, {"metadata": {"labels": mark}})
        else:
            self._uids[old_uid] = found["metadata"]["uid"]
            print(f"{_title(old)} is already there")
            return
        self._uids[old_uid] = found["metadata"]["uid"]
        for job in self._backup.steps.get(old_uid, ()):
            await self._restore_step(job, found["metadata"])
        await replace_status(self._client, url, self._status(old, found["metadata"]))
        released = {"labels": dict.fromkeys(MARKS), "annotations": {LAST_APPLIED: None}}
        await self._client.patch(url, {"metadata": released})
        print(f"{_title(old)} restored")

    async def _restore_step(self, old: Object, workflow: Object) -> None:
        """Restore the Job of a step under a new name, because the name depends on the Workflow's UID."""
        metadata = old["metadata"]
        if run := Run.parse(metadata.get("annotations", {}).get(RUN_ANNOTATION, "")):
            name = job_name(workflow["name"], workflow["uid"], run.step, run.number)
            # Velero or kubectl may have created the Job under its old name, which the Workflow does not know.
            stray = name != metadata["name"] and await self._client.find(self._cluster.url_of(old))
            if stray and missing_part(stray):
                options = {"preconditions": {"uid": stray["metadata"]["uid"]}}
                await self._client.delete(self._cluster.url_of(old), options)
            metadata = metadata | {"name": name}
        await self._restore_work(old | {"metadata": metadata})

    def _manifest(self, old: Object) -> Object:
        body = copy.deepcopy({part: each for part, each in old.items() if part != "status"})
        body["metadata"] = {field: each for field, each in body["metadata"].items() if field in _KEPT}
        if owners := self._owners(old):
            body["metadata"]["ownerReferences"] = owners
        for source in _item_sources(body.get("spec")):
            if "uid" in source:
                source["uid"] = self._uids.get(source["uid"], source["uid"])
        return body

    def _status(self, old: Object, new: Object) -> Object:
        status: Object = copy.deepcopy(old.get("status") or {})
        status.setdefault("originalUid", old["metadata"]["uid"])
        if uids := status.get("itemSources"):
            status["itemSources"] = [self._uids.get(uid, uid) for uid in uids]
        for step in status.get("steps", ()):
            if "job" in step:
                step["job"] = job_name(new["name"], new["uid"], step["name"], step.get("runs", 0))
        return status

    def _owners(self, old: Object) -> list[Object]:
        """The owners that were restored. An object that named any other would be deleted as garbage."""
        owners = old["metadata"].get("ownerReferences", ())
        return [each | {"uid": self._uids[each["uid"]]} for each in owners if each["uid"] in self._uids]

    async def _create(self, body: Object) -> Object:
        url = self._cluster.url(plural_of(body), namespace=body["metadata"].get("namespace"))
        return await self._client.create(url, body)

    @contextmanager
    def _blaming(self, old: Object) -> Iterator[None]:
        """Note that an object could not be restored, and go on with the others."""
        try:
            yield
        except ApiError as error:
            if error.status in (0, 401):
                raise
            self._problems.append(f"{_title(old)}: {explain(error, self._client.connection)}")
        except UserError as error:
            self._problems.append(f"{_title(old)}: {error}")


def _item_sources(spec: object) -> Iterator[Object]:
    """The entries of `itemsFrom` in a Job's spec, or in those of a Workflow's steps and templates."""
    if isinstance(spec, dict):
        yield from spec.get("itemsFrom", ())
        for job in (
            *(job for step in spec.get("steps", ()) for job in (*written_jobs(step), step.get("workflow"))),
            *spec.get("templates", {}).values(),
        ):
            yield from _item_sources(job)


def _title(body: Object) -> str:
    metadata = body["metadata"]
    return plain(f"{body['kind']} " + "/".join(filter(None, (metadata.get("namespace"), metadata["name"]))))
