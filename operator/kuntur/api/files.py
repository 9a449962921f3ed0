"""The files that a Job's tasks receive and return."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import Field

from kuntur.api import names
from kuntur.api.fields.base import Model, Name
from kuntur.api.notations.paths import EVERYTHING
from kuntur.api.notations.urls import file_name_in, split_url

_RESERVED = (
    names.INPUTS_CONTAINER,
    names.OUTPUTS_CONTAINER,
    names.WORK_VOLUME,
    names.TOKEN_VOLUME,
    names.LEDGER_VOLUME,
)

RelativePath = Annotated[str, Field(min_length=1, max_length=4096)]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$", max_length=64)]


class Input(Model):
    path: RelativePath = EVERYTHING
    """The file or folder to take from the source. `$(NAME)` stands for the task's variable of that name, so
    each task can get a file of its own. Defaults to all of the source's files."""
    to: RelativePath | None = None
    """Where to put the file or folder, relative to the task's working folder. With a final slash, a file
    keeps its name and goes into that folder. Defaults to `path`."""
    spooled: Digest | None = None
    """Takes the files from an upload with this digest. For an input that has no source, `kuntur submit`
    uploads `path` from your computer and fills this field in."""
    job: Name | None = None
    """Takes the files from the outputs of this Job, which must be in the same namespace. The tasks wait until
    that Job has succeeded."""
    step: Name | None = None
    """Takes the files from the outputs of this earlier step of the same Workflow."""
    folder: bool = False
    """If true, takes the files from the Workflow's `folder`, as that is when the attempt starts."""
    url: str | None = Field(None, min_length=1, max_length=8192)
    """Has the task download one file from this `http`, `https`, `s3` or `file` URL, or from a URL whose
    scheme is in the Policy's `urlSchemes`. `$(NAME)` works here too. Such an input takes no `path`, and its
    `to` defaults to the last part of the URL's path."""
    optional: bool = False
    """If true, the task starts even if the source lacks the file or folder. Defaults to false."""
    executable: bool = False
    """If true, the task may run the files as programs, whatever mode they have in the source. Defaults to
    false."""

    @property
    def sources(self) -> list[str]:
        """The names of the source fields that are set."""
        return [field for field in ("spooled", "job", "step", "folder", "url") if getattr(self, field)]


class Output(Model):
    path: RelativePath
    """The file or folder to bring back, relative to the task's working folder. `$(NAME)` stands for the
    task's variable of that name. A single dot means every new or changed file that no other output
    names."""
    to: RelativePath | None = None
    """The path under which the file or folder is stored. `$(NAME)` works here too. With a single dot, a file
    keeps only its name, and a folder gives only its contents. With a final slash, a file keeps its name and
    goes into that folder. Defaults to `path`."""
    optional: bool = False
    """If true, the task may succeed without having written the file or folder. Defaults to false."""
    on_success: bool = False
    """If true, the output is not stored from an attempt that fails. Defaults to false."""
    top_only: bool = False
    """If true, the output `.` leaves out all folders and what is in them. Defaults to false."""
    mirror: bool = False
    """If true, the output `.` also carries the task's other changes to the Workflow's `folder`: an input that
    the task deleted is deleted there, and one that it made executable becomes so. Defaults to false."""


class WrittenFile(Model):
    path: RelativePath | None = None
    """The file to read when the step starts. It needs either `step` or `folder`."""
    step: Name | None = None
    """Takes the file from the outputs of this earlier step of the same Workflow."""
    folder: bool = False
    """If true, takes the file from the Workflow's `folder`."""

    def problem(self) -> str | None:
        if not self.path or bool(self.step) == self.folder:
            return "name a file with path, and say where it is with either step or folder"
        return f"path: {_outside(self.path)}" if _leaves(self.path) else None


class Folder(Model):
    path: RelativePath | None = None
    """The folder on your computer that `kuntur submit` uploads as the first content. Without it, the
    Workflow's folder starts empty."""
    only_inputs: bool = False
    """If true, `kuntur submit` uploads only those files in `path` that the steps' inputs name. Defaults to
    false."""
    spooled: Digest | None = None
    """The digest of the upload. `kuntur submit` fills this field in."""


def path_problems(inputs: Sequence[Input], outputs: Sequence[Output]) -> Iterator[str]:
    paths = {f"outputs[{place}].path": each.path for place, each in enumerate(outputs)}
    for place, output in enumerate(outputs):
        if output.to:
            paths[f"outputs[{place}].to"] = output.to
        if (output.top_only or output.mirror) and PurePosixPath(output.path).parts:
            yield f"spec.outputs[{place}]: topOnly and mirror apply only to an output whose path is ."
    for place, each in enumerate(inputs):
        yield from (f"spec.inputs[{place}].{problem}" for problem in _url_problems(each))
        if len(each.sources) > 1:
            yield f"spec.inputs[{place}]: set only one of {' and '.join(each.sources)}"
        if each.sources:  # otherwise the path is one on the user's computer, and may be anywhere
            paths[f"inputs[{place}].path"] = each.path
        if each.to:
            paths[f"inputs[{place}].to"] = each.to
    for field, path in paths.items():
        if _leaves(path):
            yield f"spec.{field}: {_outside(path)}"


def problems_outside_workflow(inputs: Sequence[Input]) -> Iterator[str]:
    """Yield the inputs that only a step of a Workflow can have."""
    for place, each in enumerate(inputs):
        if each.step:
            yield f"spec.inputs[{place}].step: this Job is no step of a Workflow; use job instead"
        if each.folder:
            yield f"spec.inputs[{place}].folder: only a step of a Workflow has a folder; remove this field"


def _url_problems(given: Input) -> Iterator[str]:
    if given.url and given.path != EVERYTHING:
        yield "path: a url names one file; use `to` to say where it goes"
    if given.url and "$(" not in given.url:
        try:
            (split_url if given.to and not given.to.endswith("/") else file_name_in)(given.url)
        except ValueError as error:
            yield f"url: {error}"


def _leaves(path: str) -> bool:
    return path.startswith("/") or ".." in path.split("/")


def _outside(path: str) -> str:
    return f"{path[:200]} leaves the working folder; use a relative path without .."


def pod_problems(spec: Mapping[str, Any], *, has_files: bool) -> Iterator[str]:
    """Yield what keeps Kuntur from adding its transfer containers and the working folder to a pod spec."""
    for key in ("containers", "initContainers", "volumes"):
        for place, each in enumerate(spec.get(key) or ()):
            where = f"spec.template.spec.{key}[{place}]"
            if each["name"] in _RESERVED:
                yield f"{where}.name: {each['name']} is Kuntur's; choose another name"
            if has_files and key != "volumes" and _is_taken(folder := working_folder(each), each):
                yield (
                    f"{where}.workingDir: the task's inputs and outputs need a folder of their own,"
                    f" so they cannot be at {folder}; remove workingDir, or choose another folder"
                )


def working_folder(container: Mapping[str, Any]) -> str:
    """Where the container has the task's working folder. A sidecar's `workingDir` is its own business."""
    return str((not is_sidecar(container) and container.get("workingDir")) or names.WORK_FOLDER)


def is_sidecar(container: Mapping[str, Any]) -> bool:
    return container.get("restartPolicy") == "Always"


def _is_taken(folder: str, container: Mapping[str, Any]) -> bool:
    match container.get("volumeMounts"):
        case [*mounts]:
            taken = [str(each.get("mountPath")) for each in mounts if isinstance(each, dict)]
        case _:
            taken = []
    return PurePosixPath(folder) in map(PurePosixPath, ("/", *taken))
