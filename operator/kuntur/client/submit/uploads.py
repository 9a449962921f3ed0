"""Uploading the inputs that name files on this computer, and pointing those inputs at the upload."""

# ruff: noqa: PTH110, PTH111, PTH112
# Unlike pathlib, os.path takes any text as a path, and makes one absolute without following its links.

import os
import posixpath
import re
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import takewhile
from operator import getitem
from pathlib import Path
from typing import NamedTuple

from kuntur.api.fields.items import Item, config_map_lines, expand, parse_item, parse_line
from kuntur.api.files import Input, WrittenFile
from kuntur.api.job import JobSpec
from kuntur.api.names import GANG_RANK_VARIABLE, GANG_SIZE_VARIABLE, INDEX_VARIABLE
from kuntur.api.notations.paths import EVERYTHING, PathSet
from kuntur.api.plan import Plan
from kuntur.api.step_parts import parts_of
from kuntur.api.workflow import WorkflowSpec
from kuntur.client.cluster.access import Cluster
from kuntur.client.queue.outputs import NO_GATEWAY
from kuntur.client.queue.progress import Progress, in_bytes
from kuntur.client.submit.drafts import Draft
from kuntur.errors import UserError
from kuntur.kube.client import Object
from kuntur.remarks import tell
from kuntur.spool.receipts import Receipt
from kuntur.spool.tree import MOST_FILES, safe_path, too_many_files
from kuntur.spool.uploading import upload

_MOST_MISSING = 5


class _Job(NamedTuple):
    """A Job in a manifest: the manifest itself, or a part of a step."""

    where: str
    """The field in which the inputs are written."""
    inputs: list[Object]
    spec: JobSpec
    variables: Item
    """Those of the step."""
    reads: Sequence[WrittenFile]
    """The files that the operator reads for the step."""


@dataclass
class LocalInput:
    """An input that has no source yet. Several steps of a Workflow may share it through a template."""

    draft: Draft
    where: str
    written: Object
    files: dict[str, Path] = field(default_factory=dict)

    @property
    def path(self) -> str:
        return str(self.written.get("path") or EVERYTHING)

    @property
    def spooled_path(self) -> str:
        """The path in the upload, which cannot start outside the upload as a local path can."""
        return re.sub(r"^(/|~/|\.\.(/|$))+", "", posixpath.normpath(self.path)) or EVERYTHING

    def include(self, variables: Mapping[str, str]) -> None:
        """Add the file that a task with these variables gets."""
        if not (path := expand(self.path, variables)) and self.written.get("optional"):
            return
        if path == EVERYTHING and self.draft.local and self.draft.local.uploads:
            self.files |= self.draft.local.uploads
            return
        file = self.draft.folder / os.path.expanduser(path)
        if not self.written.get("optional") or os.path.exists(file):
            self._add(expand(self.spooled_path, variables), file)

    def _add(self, path: str, file: Path) -> None:
        self.files[safe_path(path)] = file
        if len(self.files) > MOST_FILES:
            raise too_many_files()

    def problems(self) -> Iterator[str]:
        missing = [file for file in self.files.values() if not os.path.exists(file)]
        for file in missing[:_MOST_MISSING]:
            yield self.draft.blame(f"{self.where}: there is no file or folder {file}")
        if missing[_MOST_MISSING:]:
            yield self.draft.blame(f"{self.where}: {len(missing) - _MOST_MISSING:,} more are missing")

    def point_at(self, digest: str) -> None:
        if self.spooled_path != posixpath.normpath(self.path):
            self.written["to"] = self.written.get("to") or posixpath.basename(self.spooled_path)
        self.written |= {"path": self.spooled_path, "spooled": digest}


class LocalFolder(LocalInput):
    """A Workflow's `folder` that has not been uploaded yet."""

    @property
    def root(self) -> Path:
        return self.draft.folder / os.path.expanduser(self.path)

    def offer(self, path: str) -> None:
        """Add a file that a step takes from the folder. If it is not here, an earlier step may write it."""
        if path and os.path.exists(file := self.root / safe_path(path)):
            self._add(path, file)

    def problems(self) -> Iterator[str]:
        if not os.path.isdir(self.root):
            yield self.draft.blame(f"{self.where}: there is no folder {self.root}")

    def point_at(self, digest: str) -> None:
        self.written["spooled"] = digest
        if not self.draft.receipt:  # so that the outputs come back to the folder that was sent
            self.draft.receipt = Receipt(str(self.root.resolve()), PathSet(), PathSet(), PathSet())


async def find_local_inputs(cluster: Cluster, drafts: list[Draft]) -> tuple[list[LocalInput], list[str]]:
    """Return the inputs to upload with the files of each, and the mistakes that were found."""
    found: dict[int, LocalInput] = {}
    problems: list[str] = []
    for draft in drafts:
        if folder := _local_folder(draft):
            found[id(folder.written)] = folder
        if folder and draft.local:  # the importer has already listed the files
            folder.files = draft.local.uploads
            continue
        named = folder if folder and folder.written.get("onlyInputs") else None
        if folder and not named:
            folder.offer(EVERYTHING)
        for job in _jobs_in(draft.body):
            tasks = partial(_tasks, cluster, drafts, draft, job)
            for place, (given, written) in enumerate(zip(job.spec.inputs or (), job.inputs, strict=True)):
                where = f"{job.where}.inputs[{place}].path"
                try:
                    if not given.sources:
                        local = found.setdefault(id(written), LocalInput(draft, where, written))
                        async for variables in tasks(given):
                            local.include(variables)
                    elif given.folder and named and job.spec.item_files:
                        named.offer(_fixed_part(given.path))
                    elif given.folder and named:
                        async for variables in tasks(given):
                            named.offer(expand(given.path, variables))
                except (ValueError, UserError) as error:
                    problems.append(draft.blame(f"{where}: {error}"))
            for file in job.reads:
                if named and file.folder and file.path:
                    named.offer(file.path)
    if found and not await cluster.gateway():
        problems.append(NO_GATEWAY)
    return list(found.values()), problems + [cause for each in found.values() for cause in each.problems()]


async def upload_inputs(cluster: Cluster, inputs: list[LocalInput], progress: Progress) -> None:
    if not inputs or not (link := await cluster.gateway()):
        return
    digests: dict[object, str] = {}
    with in_bytes(progress, "uploaded") as moved:
        for each in inputs:
            namespace = each.draft.body["metadata"]["namespace"]
            if (key := (namespace, *each.files.items())) not in digests:
                digests[key] = await upload(link, namespace, each.files, progress=moved, remark=tell)
            each.point_at(digests[key])


def _local_folder(draft: Draft) -> LocalFolder | None:
    written = draft.body.get("spec", {}).get("folder") or {}
    if written.get("path") and not written.get("spooled"):
        return LocalFolder(draft, "spec.folder.path", written)
    return None


def _fixed_part(path: str) -> str:
    """The part of a path that is the same for every task, down to a whole file or folder."""
    fixed = takewhile(lambda part: not _has_variables(part), path.split("/"))
    return expand("/".join(fixed), {}) or EVERYTHING


def _has_variables(text: str) -> bool:
    return "$(" in text.replace("$$", "")


def _jobs_in(body: Object) -> Iterator[_Job]:
    spec = body.get("spec", {})
    if body["kind"] == "Job" and spec.get("inputs"):
        yield _Job("spec", spec["inputs"], JobSpec.model_validate(spec), {}, ())
    elif body["kind"] == "Workflow":
        yield from _jobs_of_steps(Plan(WorkflowSpec.model_validate(spec)), "spec", spec, {})


def _jobs_of_steps(
    plan: Plan, field: str, written: Object, outer: Mapping[str, tuple[str, Object]]
) -> Iterator[_Job]:
    """`outer` has the templates of the Workflows around this one, each with its field."""
    own = written.get("templates") or {}
    templates = {**outer, **{name: (f"{field}.templates.{name}", each) for name, each in own.items()}}
    for place, (step, manifest) in enumerate(zip(plan.spec.steps, written["steps"], strict=True)):
        at = f"{field}.steps[{place}]"
        if inner := plan.nested.get(step.name):
            yield from _jobs_of_steps(inner, f"{at}.workflow", manifest["workflow"], templates)
        for part in parts_of(step):
            job = plan.job_spec(part.step)
            where, holder = f"{at}.{part.prefix}job", reduce(getitem, part.path, manifest).get("job")
            if job.inputs and not part.step.job.get("inputs"):
                where, holder = templates[part.step.template_name or ""]
            reads = (*job.item_files, *filter(None, [part.step.workflow_from]))
            yield _Job(where, holder["inputs"] if job.inputs else [], job, parse_item(part.step.vars), reads)


def _own_variables(spec: JobSpec) -> Item:
    written = spec.template["spec"]["containers"][0].get("env") or ()
    return {each["name"]: expand(str(each["value"]), {}) for each in written if "value" in each}


async def _tasks(
    cluster: Cluster, drafts: list[Draft], draft: Draft, job: _Job, given: Input
) -> AsyncIterator[Item]:
    """The variables of each of a Job's tasks, or of only one if the input is the same for all."""
    if not _has_variables(given.path):
        yield {}
        return
    if (spec := job.spec).item_files:
        raise ValueError("an earlier step writes the items, so they are not known yet; upload a whole folder")
    shared = {**_own_variables(spec), **job.variables}
    namespace = draft.body["metadata"]["namespace"]
    made = {
        (each.body["metadata"]["namespace"], each.body["metadata"]["name"]): each.body
        for each in drafts
        if not each.is_work
    }
    lines: list[str] = []
    for source in spec.items_from or ():
        url = cluster.url("configmaps", source.name, namespace)
        config_map = made.get((namespace, source.name)) or await cluster.client.find(url)
        lines += config_map_lines(config_map, source.name, source.key)
    size = spec.gang_size(len(lines))
    for index in spec.selected(len(lines) or spec.size):
        place = {GANG_RANK_VARIABLE: str(index % size), GANG_SIZE_VARIABLE: str(size)} if spec.gang else {}
        item = parse_line(lines[index]) if lines else parse_item(spec.items[index]) if spec.items else {}
        yield {**place, **shared, INDEX_VARIABLE: str(index), **item}
