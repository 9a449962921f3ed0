"""How a task starts when its files go through the gateway.

The working folder of such a task is HTCondor's scratch folder. For a job that expects a shared file system,
it is a copy of the user's folder instead.
"""

import os
import posixpath
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from kuntur.api.job import MOST_TRANSFERS
from kuntur.api.notations.paths import EVERYTHING, OUTSIDE, is_outside
from kuntur.api.notations.urls import SCHEMES, resolve_url, split_url
from kuntur.condor.macros.formulas import MARK, NeedsValue, known, needs_shell
from kuntur.condor.macros.values import unquoted
from kuntur.condor.sources.causes import shown
from kuntur.condor.sources.reading import Reading
from kuntur.condor.tasks.cargo import STREAMS, Cargo, Moved, matching
from kuntur.condor.tasks.file_lists import (
    NO_FILE,
    Asked,
    arrives_as,
    is_url,
    names_in,
    read_asked,
    remaps_in,
    returns_as,
)
from kuntur.condor.tasks.paths import NEEDS_EXECUTABLE
from kuntur.condor.tasks.programs import SYSTEM_FOLDERS, Program
from kuntur.condor.tasks.script_files import named_by_script
from kuntur.condor.tasks.settings import Settings
from kuntur.errors import UserError

_STREAM_FOLDER = ".condor"
_NOT_THE_USERS = (*SYSTEM_FOLDERS, "/dev/", "/etc/", "/proc/", "/usr/")
_OWN_STREAMS = ("/dev/stdout", "/dev/stderr")


class Spooled(NamedTuple):
    cargo: Cargo
    program: str
    """The path by which the task starts its executable, or nothing if the image has it."""
    folder: str = ""
    """The folder in which the program starts, if it is not the working folder."""
    input: str = ""
    output: str = ""
    error: str = ""


def read_spooled(
    reading: Reading, settings: Settings, program: Program, folder: str, arguments: list[str], *, few: bool
) -> Spooled:
    """`folder` is the node's. `few` says that each task can afford a copy of the DAG's folder."""
    return _Reader(reading, settings, program, folder).read(arguments, few=few)


def whole_folder(reading: Reading) -> tuple[Moved, Moved]:
    """Return the input and the output of a task that works in a copy of the user's folder."""
    in_dag = reading.local.in_dag
    return (
        Moved(EVERYTHING, EVERYTHING, ("folder",) * in_dag),
        Moved(EVERYTHING, EVERYTHING, ("mirror",) * in_dag),
    )


def program_from(folder: str, stored: str) -> str:
    """Return the word that starts a program in a copy of the user's folder, from one of its folders."""
    path = posixpath.relpath(f"/{stored}", f"/{folder}")
    return path if path.startswith("../") else f"./{path}"


class _Reader:
    def __init__(self, reading: Reading, settings: Settings, program: Program, folder: str) -> None:
        self._reading, self._local, self._settings, self._program = reading, reading.local, settings, program
        self._folder = posixpath.join(folder, unquoted(settings.values.get("initialdir", "")))
        self._home = settings.read("initialdir", lambda _: self._stored(""), self._local.stored(folder, ""))
        self._inputs: dict[object, Moved] = {}
        self._outputs: list[Moved] = []
        self._discarded: list[str] = []
        self._folders: list[str] = []

    def read(self, arguments: list[str], *, few: bool) -> Spooled:
        settings, asked = self._settings, read_asked(self._settings)
        on_access_point = settings.values.get("universe", "").lower() in ("local", "scheduler")
        shares = on_access_point or bool(asked and asked.in_place)
        if shares and self._take_all("universe" if on_access_point else "should_transfer_files"):
            return self._in_place([])
        if asked and not shares:
            return self._in_scratch(asked)
        if not shares and MARK not in self._home:
            self._local.expect_shared(self._home, settings.queue)
        if self._local.in_dag and self._program.words and not is_outside(self._home):
            if few:
                return self._in_place(arguments)
            cause = "these tasks are too many to get a copy of the DAG's folder each"
            settings.warn("", f"{cause}; list the files that they read in transfer_input_files")
        self._take_named(arguments, "")
        self._outputs.append(Moved(EVERYTHING, self._home))
        return self._finish(resumes=False)

    def _take_all(self, keyword: str) -> bool:
        """Take the whole folder for a job that expects a shared file system, and say whether that worked."""
        try:
            if is_outside(self._home) or not self._program.words:
                raise ValueError("initialdir is outside it" if self._program.words else NEEDS_EXECUTABLE)
            self._local.take_all()
        except ValueError as error:
            cause = f"this job expects a shared file system, but this folder is not uploaded, since {error}"
            self._settings.warn(
                keyword, f"{cause}; tasks get only the files that they name, unless you pass --volume"
            )
            return False
        cause = (
            "without --volume, each task runs in a copy of this folder, and returns the files that it changes"
        )
        self._settings.warn(keyword, cause)
        return True

    def _in_place(self, arguments: list[str]) -> Spooled:
        everything, changes = whole_folder(self._reading)
        self._inputs[None] = everything
        self._outputs.append(changes)
        self._take_named(arguments, self._home)
        return self._finish(resumes=False, folder=self._home)

    def _in_scratch(self, asked: Asked) -> Spooled:
        settings = self._settings
        settings.read("transfer_input_files", self._list_inputs, None)
        flags = ("onSuccess",) * (asked.when == "ON_SUCCESS")
        remaps = settings.read("transfer_output_remaps", remaps_in, dict[str, str]())
        if "transfer_output_files" in settings.values:
            settings.read("transfer_output_files", partial(self._list_outputs, remaps, flags), None)
            folders = tuple(f"{each.path}/" for each in self._outputs)
            remaps = {name: path for name, path in remaps.items() if name.startswith(folders)}
        else:
            self._outputs.append(Moved(EVERYTHING, self._home, ("topOnly", *flags)))
        settings.read("transfer_output_remaps", lambda _: self._remap(remaps, ("optional", *flags)), None)
        return self._finish(resumes=asked.resumes)

    def _finish(self, *, resumes: bool, folder: str = "") -> Spooled:
        """Add the executable and the standard streams. With a `folder`, files keep their stored paths."""
        settings, started = self._settings, ""
        stdin = settings.read("input", partial(self._stdin, bool(folder)), "")
        if stored := self._program.stored:
            arrival = stored if folder else posixpath.basename(stored)
            self._take(stored, arrival, "executable", "executable")
            started = program_from(folder, arrival)
        elif len(self._program.words) == 1 and "/" not in (name := self._program.words[0]):
            started = f"./{name}" if name in self._inputs else ""
        output, error = (settings.read(each, partial(self._stream, each), "") for each in STREAMS)
        for keyword, files in (
            ("transfer_input_files", self._inputs),
            ("transfer_output_files", self._outputs),
        ):
            if len(files) > MOST_TRANSFERS:
                settings.refuse(
                    keyword, f"a task moves at most {MOST_TRANSFERS} files and folders; name their folder"
                )
        inputs, outputs = (*self._inputs.values(),), (*self._outputs,)
        cargo = Cargo(inputs, outputs, resumes, (*self._discarded,), (*self._folders,))
        return Spooled(cargo, started, folder * (folder != EVERYTHING), stdin, output, error)

    def _list_inputs(self, text: str) -> None:
        for name in names_in(text):
            arrival = arrives_as(self._settings, name)
            if is_url(name):
                self._download(name, arrival)
            else:
                self._take(self._stored(name), arrival, "transfer_input_files")

    def _take_named(self, arguments: list[str], folder: str) -> None:
        """Take the files that the arguments and the script name, as a shared file system would have them."""
        self._take_for_script(arguments, in_place=bool(folder))
        for word in arguments:
            name = posixpath.normpath(word.rpartition("=")[2])
            if name in (".", "..") or name.startswith(_NOT_THE_USERS):
                continue
            if MARK in (stored := self._local.stored(self._folder, name)):
                if matching(self._local, stored):
                    raise NeedsValue
            elif os.path.exists(self._local.file(stored)):  # noqa: PTH110 (a word may be any text)
                self._take_argument(name, stored, in_place=bool(folder))
                continue
            self._expect_folder(posixpath.dirname(name))

    def _take_for_script(self, arguments: list[str], *, in_place: bool) -> None:
        for name in named_by_script(self._local, self._program, self._folder, arguments):
            if (stored := self._stored(name)) != self._program.stored:
                self._take_argument(name, stored, in_place=in_place)

    def _expect_folder(self, name: str) -> None:
        """An argument that names a new file in a folder of the user's is probably an output."""
        if name.partition("/")[0] in ("", "..") or not self._program.words or f"./{name}" in self._folders:
            return
        if MARK in (stored := self._local.stored(self._folder, name)):
            if matching(self._local, stored):
                raise NeedsValue
        elif os.path.isdir(self._local.file(stored)):  # noqa: PTH112 (a word may be any text)
            self._folders.append(f"./{name}")

    def _take_argument(self, name: str, stored: str, *, in_place: bool) -> None:
        is_beyond = is_outside(stored) if in_place else name.startswith("../")
        if is_beyond or name.startswith("/") or not self._local.is_modest(stored):
            cause = f"tasks do not get {shown(name)}, which their arguments name"
            self._settings.warn("arguments", f"{cause}; list it in transfer_input_files, or pass --volume")
        elif in_place:
            self._local.uploads[stored] = Path(self._local.file(stored))
        else:
            self._take(stored, name, "arguments")

    def _download(self, url: str, arrival: str) -> None:
        if split_url(url)[0] not in SCHEMES:
            with suppress(UserError):  # if the Policy cannot be read now, the task finds out
                resolve_url(url, self._reading.options.policy().url_schemes)
        self._inputs[arrival] = Moved(_plain(url), arrival, ("url",))

    def _take(self, stored: str, arrival: str, keyword: str, *flags: str) -> None:
        if self._local.in_dag:
            flags += ("folder",)
        elif is_outside(stored):
            stored, flags = stored.removeprefix(f"{OUTSIDE}/"), (*flags, "absolute")
        self._inputs[(stored,) if arrival == EVERYTHING else arrival] = Moved(stored, arrival, flags, keyword)

    def _list_outputs(self, remaps: dict[str, str], flags: tuple[str, ...], text: str) -> None:
        for name in names_in(text):
            if "*" in name:
                mend = "name each file or a folder, or leave this line out to get every new file"
                raise ValueError(f"{shown(name)} is a pattern, which is not expanded; {mend}")
            if (to := returns_as(self._settings, name, remaps)) not in NO_FILE:
                self._outputs.append(Moved(_in_scratch(name), self._stored(to), flags))

    def _remap(self, remaps: dict[str, str], flags: tuple[str, ...]) -> None:
        for name, to in remaps.items():
            if to in NO_FILE:
                self._discarded += [f"./{_in_scratch(name)}"] * bool(self._program.words)
            else:
                self._outputs.append(Moved(_in_scratch(name), self._stored(to), flags))

    def _stdin(self, in_place: bool, text: str) -> str:
        if (name := unquoted(text)) in NO_FILE:
            return ""
        if not self._program.words:
            raise ValueError(NEEDS_EXECUTABLE)
        arrival = arrives_as(self._settings, name)
        if is_url(name):
            self._download(name, arrival)
        else:
            stored = self._stored(name)
            self._take(stored, arrival := stored if in_place else arrival, "input")
        return f"./{arrival}"

    def _stream(self, keyword: str, text: str) -> str:
        """Return the file in the working folder that takes a standard stream, and have it returned."""
        if (name := unquoted(text)) in NO_FILE or name in _OWN_STREAMS:
            return ""
        stored = self._stored(name)
        if not self._program.words:
            cause = "goes to the task's log, which `kuntur logs` shows: redirecting it needs an `executable`"
            self._settings.warn(keyword, f"{keyword} {cause}")
            return ""
        last = self._outputs[-1] if self._outputs else None
        if last and last.keyword in STREAMS and last.to == stored:
            return last.path
        self._outputs.append(Moved(f"{_STREAM_FOLDER}/{keyword}", stored, ("optional",), keyword))
        return self._outputs[-1].path

    def _stored(self, name: str) -> str:
        if is_url(name):
            raise ValueError(f"{shown(name)} is a URL, but only an input can be one")
        if name.endswith("|"):
            raise ValueError("the importer runs no command")
        return _plain(self._local.stored(self._folder, name))


def _plain(path: str) -> str:
    """The gateway replaces variables in a path, but does no arithmetic."""
    return known(path) if MARK in path and needs_shell(path) else path


def _in_scratch(name: str) -> str:
    if (path := posixpath.normpath(name)).partition("/")[0] in ("", ".."):
        raise ValueError(f"{shown(name)} is outside the scratch folder; have the job copy it there")
    return _plain(path)
