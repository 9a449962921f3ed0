"""How one task starts: its words, its environment and its files, with paths as the task sees them."""

import posixpath
import re
from collections.abc import Hashable
from typing import NamedTuple

from kuntur.api.items import Item, parse_item
from kuntur.condor.causes import shown
from kuntur.condor.formulas import MARK, known
from kuntur.condor.programs import Program, Script
from kuntur.condor.reading import Reading
from kuntur.condor.settings import Settings
from kuntur.condor.values import boolean, unquoted
from kuntur.condor.words import split_arguments, split_environment

OWN_PREFIX = "CONDOR_TASK_"
"""Of the variables that carry what differs from task to task."""

_TRANSFERS = frozenset(("transfer_input_files", "transfer_output_files", "transfer_output_remaps"))
_NO_FILE = ("/dev/null", "NUL")
_NEEDS_VOLUME = "it needs --volume PVC:PATH, a volume that holds this folder's files"


class Transfer(NamedTuple):
    """A task that transfers files runs in a folder of its own. The lists alternate: source, destination."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    new_files: bool
    """Every file that the task made or changed goes back too."""
    kept: str
    """For a task that checkpoints: its folder, on the volume."""


class Launch(NamedTuple):
    arguments: tuple[str, ...]
    """With the program first, unless that is the image's entrypoint."""
    entrypoint: bool
    script: Script | None
    environment: dict[str, str]
    folder: str = ""
    input: str = ""
    output: str = ""
    error: str = ""
    transfer: Transfer | None = None

    def form(self) -> Hashable:
        """Launches of one form can share a command, with an item for the words that differ."""
        transfer = self.transfer
        lists = [self.arguments, (self.folder, self.input, self.output, self.error)]
        if transfer:
            lists += transfer.inputs, transfer.outputs, (transfer.kept,)
        # An item holds plain text, so a formula has to be in the command.
        formulas = tuple(
            (place, *(word * (MARK in word) for word in words))
            for place, words in enumerate(lists)
            if MARK in "".join(words)
        )
        return (
            (self.script, bool(self.input), bool(self.output), bool(self.error), self.output == self.error),
            transfer and (transfer.new_files, bool(transfer.kept)),
            self.entrypoint and (len(self.arguments), self.folder),  # no shell can come before it
            formulas,
            (self.environment and frozenset(each for each in self.environment.items() if MARK in each[1]))
            or None,
        )


def read_launch(reading: Reading, settings: Settings, program: Program, folder: str) -> Launch:
    """`folder` is the node's, from that of the submitted file."""
    arguments = (*program.words, *settings.read("arguments", split_arguments, ()))
    environment = settings.read("environment", _environment, Item())
    files = _Files(reading, settings, folder, wrapped=bool(program.words))
    if not program.words:
        known("".join((*arguments, *environment.values(), files.folder)))
    streams = settings.read("input", files.input, ""), files.stream("output"), files.stream("error")
    if (transfer := files.transfer()) and program.script:
        # It joins its inputs, as scripts that look beside themselves expect.
        mounted, copy = program.words[-1], f"./{program.script.name}"
        pairs = zip(transfer.inputs[::2], transfer.inputs[1::2], strict=True)
        others = (word for pair in pairs if pair[1] != copy for word in pair)
        transfer = transfer._replace(inputs=(mounted, copy, *others))
        arguments = (*program.words[:-1], copy, *arguments[len(program.words) :])
    return Launch(arguments, not program.words, program.script, environment, files.folder, *streams, transfer)


def _environment(text: str) -> dict[str, str]:
    variables = parse_item(split_environment(text))
    if taken := [name for name in variables if name.startswith(OWN_PREFIX)]:
        raise ValueError(f"{taken[0]} starts with {OWN_PREFIX}, which is the importer's")
    return variables


class _Files:
    __slots__ = ("_reading", "_settings", "_wrapped", "folder")

    def __init__(self, reading: Reading, settings: Settings, folder: str, *, wrapped: bool) -> None:
        self._reading, self._settings, self._wrapped = reading, settings, wrapped
        self.folder = reading.home if reading.options.volume else ""
        if folder and self.folder:
            try:
                self.folder = self._located(folder)
            except ValueError as error:
                settings.refuse("DIR", str(error))
        if settings.values.get("initialdir", ".") not in (".", "./"):
            self.folder = settings.read("initialdir", self._located, self.folder)

    def input(self, name: str) -> str:
        return "" if name in _NO_FILE else self._for_wrapper(name)

    def stream(self, keyword: str) -> str:
        name = self._settings.values.get(keyword, "")
        if not name or name in _NO_FILE:
            return ""
        if "://" in name or name.endswith("|"):
            return self._settings.read(keyword, self._located, "")
        if not self.folder:
            why = "pass --volume to keep it in a file"
        elif not self._wrapped:
            why = "redirecting it needs an `executable`"
        elif path := self._reading.on_volume(self.folder, unquoted(name)):
            return path
        else:
            why = "its file is not on the volume"
        self._settings.warn(keyword, f"{keyword} goes to the pod's log (`kuntur logs`): {why}")
        return ""

    def transfer(self) -> Transfer | None:
        settings = self._settings
        if _TRANSFERS.isdisjoint(settings.values):
            return None
        inputs = settings.read("transfer_input_files", self._inputs, ())
        if not self.folder:
            for keyword in sorted(_TRANSFERS & settings.values.keys()):
                if _names(settings.values[keyword]):
                    settings.warn(keyword, f"{keyword} is ignored: without --volume, files go with the pod")
            return None
        if settings.values.get("should_transfer_files", "").lower() == "no":
            return None
        remaps = settings.read("transfer_output_remaps", self._remaps, dict[str, str]())
        outputs = settings.read("transfer_output_files", lambda text: self._outputs(text, remaps), None)
        moved = tuple(word for name, path in remaps.items() for word in (f"./{name}", path))
        kept = ""
        if "checkpoint_exit_code" in settings.values:
            kept = f"{self.folder}/.checkpoint-{settings.macros.value('jobid')}"
        return (
            Transfer(inputs, moved if outputs is None else outputs, outputs is None, kept)
            if self._wrapped
            else None
        )

    def _inputs(self, text: str) -> tuple[str, ...]:
        return tuple(
            word for name in _names(text) for word in (self._for_wrapper(name), f"./{self._arrives_as(name)}")
        )

    def _outputs(self, text: str, remaps: dict[str, str]) -> tuple[str, ...]:
        words: list[str] = []
        for name in _names(text):
            arrival = self._arrives_as(name)
            if remaps and arrival not in remaps:
                known(name + "".join(remaps))  # which file is remapped may depend on the index
            source = name if name.startswith("/") else f"./{name}"
            words += source, remaps.get(arrival) or remaps.get(name) or self._for_wrapper(arrival or ".")
        return tuple(words)

    def _remaps(self, text: str) -> dict[str, str]:
        remaps = {}
        for entry in filter(str.strip, re.split(r"(?<!\\);", unquoted(text))):
            sides = [
                re.sub(r"\\([;=])", r"\1", each.strip()) for each in re.split(r"(?<!\\)=", entry, maxsplit=1)
            ]
            if len(sides) < 2 or not all(sides):
                raise ValueError(f'{shown(entry)} is not a remap; write "name = path; name = path"')
            remaps[sides[0]] = self._for_wrapper(sides[1])
        return remaps

    def _arrives_as(self, name: str) -> str:
        """Nothing for `folder/`, which means what is in it."""
        whole = self._settings.read("preserve_relative_paths", boolean, False)
        return name if whole and not name.startswith(("/", "..")) else posixpath.basename(name)

    def _for_wrapper(self, name: str) -> str:
        if not self._wrapped:
            raise ValueError("it needs an `executable`, since nothing can run before the image's entrypoint")
        return self._located(name)

    def _located(self, name: str) -> str:
        if "://" in name:
            raise ValueError("URLs are not supported; put the file on the --volume")
        if name.endswith("|"):
            raise ValueError("the importer runs no command")
        if not self.folder:
            raise ValueError(_NEEDS_VOLUME)
        if not (path := self._reading.on_volume(self.folder, unquoted(name))):
            raise ValueError(f"{shown(name)} is outside the volume; mount it at a folder above both")
        return path


def _names(text: str) -> list[str]:
    return [name for each in unquoted(text).split(",") if (name := each.strip())]
