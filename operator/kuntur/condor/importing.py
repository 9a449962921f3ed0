"""From a file to manifests."""

import gc
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kuntur.condor.manifests.jobs import build_jobs
from kuntur.condor.manifests.late_workflows import build_late
from kuntur.condor.manifests.store import Manifest, Store
from kuntur.condor.manifests.workflows import build_workflow
from kuntur.condor.sources.causes import Refusal
from kuntur.condor.sources.files import Files
from kuntur.condor.sources.late_request import LateSettings, LateSubject
from kuntur.condor.sources.local_files import LocalFiles
from kuntur.condor.sources.options import Late, Options
from kuntur.condor.sources.reading import Reading
from kuntur.condor.syntax.dag_file import COMMANDS

_FIRST_LINE = re.compile(r"^[^\S\n]*([^#\s].*)", re.M)
_MANIFEST = re.compile(r"""[-{\[%]|(?!(include|error|warning)\b)["']?\w+["']?\s*:""", re.I)
_SUBMIT_LINE = re.compile(r"^[ \t]*(queue(?!\S)|include[ \t]*:|\+?[\w.]+[ \t]*=)", re.I | re.M)
_QUEUE_LINE = re.compile(r"^[ \t]*queue(?!\S)", re.I | re.M)
_DAG_LINE = re.compile(rf"^[ \t]*({'|'.join(COMMANDS)})[ \t]+(?!(ifexist|command)\b.*:)[^\s=:@]", re.I | re.M)


@dataclass(frozen=True)
class Imported:
    manifests: list[Manifest]
    """The manifests to apply, with the ConfigMaps and Secrets first."""
    warnings: list[str]
    files: LocalFiles | None = None
    """What to upload, and where outputs go, if the files go through the gateway."""


def is_condor(text: str) -> bool:
    text = text.removeprefix("\ufeff").replace("\r", "\n")
    return not _MANIFEST.match(_first_line(text)) and (_is_dag(text) or bool(_SUBMIT_LINE.search(text)))


def import_file(path: Path, options: Options) -> Imported:
    """Convert a submit file or a DAG file to manifests. Raise UserError with every problem found."""
    # A large DAG is millions of objects that all live to the end, and scanning them would double the time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return _import(Reading(path, options))
    finally:
        if was_collecting:
            gc.enable()


def import_late(settings: LateSettings, subject: LateSubject, retry: int) -> Imported:
    """Convert a node that is about to start. The current folder is the working folder of a task."""
    options = Options(
        image=settings.image,
        volume=settings.volume,
        folder=Path(settings.home) if settings.volume else Path(),
        name="late",
        cluster=settings.cluster,
        policy=lambda: settings.policy,
        environment={name: value for name, value in settings.environment.items() if value is not None},
        late=Late(settings.home, settings.environment),
    )
    return _import(
        Reading(options.folder / subject.dag, options),
        lambda reading, store: [build_late(reading, store, subject, settings.data_classes, retry)],
    )


def _build(reading: Reading, store: Store) -> list[Manifest]:
    is_dag = _is_dag(Files(reading.causes).text(reading.path, reading.start))
    if is_dag and reading.options.assignments:
        raise Refusal(reading.start, "name=value arguments are for submit files; in a DAG, use VARS")
    return [build_workflow(reading, store)] if is_dag else build_jobs(reading, store)


def _import(reading: Reading, build: Callable[[Reading, Store], list[Manifest]] = _build) -> Imported:
    store = Store(reading)
    try:
        work = build(reading, store)
    except Refusal as refusal:
        reading.causes.stop(refusal.place, refusal.cause)
    reading.local.refuse_missing(reading.causes)
    reading.causes.check()
    reading.local.warn_of_left_out(reading.causes, reading.files.seen)
    manifests = [*store.config_maps, *store.secrets, *work]
    return Imported(manifests, reading.causes.warnings, reading.local if reading.spools else None)


def _first_line(text: str) -> str:
    return match[1] if (match := _FIRST_LINE.search(text)) else ""


def _is_dag(text: str) -> bool:
    """Whether the text is a DAG file rather than a submit file.

    One line cannot decide this: a DAG may hold submit descriptions, and a submit file's rows may start with
    any word.
    """
    return bool(
        _DAG_LINE.match(_first_line(text)) or (not _QUEUE_LINE.search(text) and _DAG_LINE.search(text))
    )
