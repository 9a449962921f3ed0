"""One container for many launches, and for each an item with the words in which they differ.

Arguments are split here, so the kubelet's $(VARIABLE) never adds or removes a word. A shell comes in only
for what the kubelet cannot do, and gets the user's text only in quotes.
"""

import shlex
from collections.abc import Sequence
from typing import Any

from kuntur.api.items import Item
from kuntur.condor.formulas import MARK, for_kubelet, for_shell, needs_shell, variable
from kuntur.condor.launches import OWN_PREFIX, Launch, Transfer
from kuntur.condor.programs import SHELL

# `command -p` finds the system's tools whatever PATH the task sets.
_COPY = """\
condor_copy() {
  if [ -d "$1" ]; then command -p mkdir -p "$2" && command -p cp -fRL "$1/." "$2"
  else command -p mkdir -p "${2%/*}/" && command -p cp -f "$1" "$2"; fi
}
condor_home=$PWD"""
_FETCH = """\
if [ ! -e .condor-inputs ]; then
  while [ $# -gt 0 ]; do condor_copy "$1" "$2"; shift 2; done
  : >.condor-inputs
  command -p touch -c -t 200001010000 .condor-inputs ./*
fi"""
# The shell outlives the program, so it has to pass SIGTERM on. A signal ends `wait` early.
_RUN = """\
set +e
exec 3<&0
"$@" <&3 3<&- &
condor_pid=$!
trap 'condor_signal=1; kill -TERM $condor_pid' TERM
while condor_signal=; wait $condor_pid; condor_code=$?; [ -n "$condor_signal" ]; do :; done
condor_lost=0"""
_DELIVER = """\
while [ $# -gt 0 ]; do
  {guard}condor_copy "$1" "$2" || condor_lost=1
  {after}shift 2
done"""
_DELIVER_NEW = """\
for condor_file in *; do
  [ -f "$condor_file" ] || continue
  if [ "$condor_file" -nt .condor-inputs ] || [ "$condor_file" -ot .condor-inputs ]
  then condor_copy "./$condor_file" "$condor_home/$condor_file" || condor_lost=1; fi
done"""
_END = """\
[ $condor_code = 0 ] || exit $condor_code
[ $condor_lost = 0 ] || exit 1
cd "$condor_home" && command -p rm -rf "$condor_scratch\""""


class Command:
    def __init__(self, launches: Sequence[Launch], *, append: bool) -> None:
        """The launches are of one form. `append` keeps what earlier attempts wrote to output and error."""
        self._launches, self._first = launches, launches[0]
        self.items: list[Item] = [{} for _ in launches]
        self.container: dict[str, Any] = {}
        """The fields that say what to run."""
        self._lines: list[str] = []
        self._environment()
        self._folder()
        self._streams(">>" if append else ">")
        self._program()

    def _environment(self) -> None:
        shared = dict(self._first.environment)
        for launch in self._launches:
            if shared and launch.environment != shared:
                shared = {name: each for name, each in shared.items() if launch.environment.get(name) == each}
        for launch, item in zip(self._launches, self.items, strict=True):
            if launch.environment:
                item.update(each for each in launch.environment.items() if each[0] not in shared)
        for name, value in shared.items():
            if needs_shell(value):
                self._lines.append(f"export {name}={for_shell(value)}")
            else:
                self.container.setdefault("env", []).append({"name": name, "value": for_kubelet(value)})

    def _folder(self) -> None:
        folder = self._word("FOLDER", [each.folder for each in self._launches])
        if MARK in folder:
            self._lines.append(f"cd {for_shell(folder)}")
        elif folder:
            self.container["workingDir"] = folder

    def _streams(self, write: str) -> None:
        first = self._first
        if first.input:
            self._lines.append(
                f"exec <{for_shell(self._word('INPUT', [each.input for each in self._launches]))}"
            )
        merged = bool(first.output) and first.output == first.error
        for descriptor, name in enumerate(("output",) if merged else ("output", "error"), 1):
            if getattr(first, name):
                path = for_shell(self._word(name.upper(), [getattr(each, name) for each in self._launches]))
                self._lines.append(
                    f'set -- {path}; command -p mkdir -p "${{1%/*}}/"; exec {descriptor}{write}"$1"'
                )
        if merged:
            self._lines.append("exec 2>&1")

    def _program(self) -> None:
        words = self._words("ARG", [each.arguments for each in self._launches])
        if transfers := [each.transfer for each in self._launches if each.transfer]:
            self._in_scratch(_set(words), transfers)
        elif self._lines or isinstance(words, str) or any(map(needs_shell, words)):
            self._lines += _set(words), 'exec "$@"'
        else:
            if words:
                self.container["args" if self._first.entrypoint else "command"] = [*map(for_kubelet, words)]
            return
        self.container["command"] = [SHELL, "-c", for_kubelet("\n".join(("set -e", *self._lines)))]

    def _in_scratch(self, set_arguments: str, transfers: list[Transfer]) -> None:
        first = transfers[0]
        kept = self._word("SCRATCH", [each.kept for each in transfers])
        scratch = for_shell(kept) if kept else "$(command -p mktemp -d)"
        self._lines += _COPY, f"condor_scratch={scratch}"
        self._lines.append('command -p mkdir -p "$condor_scratch"; cd "$condor_scratch"')
        self._lines += (
            _set(self._words("IN", [each.inputs for each in transfers])),
            _FETCH,
            set_arguments,
            _RUN,
        )
        self._lines.append(_set(self._words("OUT", [each.outputs for each in transfers])))
        if first.new_files:  # the list is of remaps: such a file need not exist, and must not go back twice
            after = '[ ! -f "$1" ] || command -p touch -r .condor-inputs "$1"; '
            self._lines += _DELIVER.format(guard='[ ! -e "$1" ] || ', after=after), _DELIVER_NEW
        else:
            self._lines.append(_DELIVER.format(guard="", after=""))
        self._lines.append(_END)

    def _word(self, name: str, column: Sequence[str]) -> str:
        if column.count(column[0]) == len(column):
            return column[0]
        name = OWN_PREFIX + name
        for item, value in zip(self.items, column, strict=True):
            item[name] = value
        return variable(name)

    def _words(self, name: str, lists: Sequence[tuple[str, ...]]) -> list[str] | str:
        """Lists of different lengths become one variable each, with the words quoted for the shell."""
        if len(set(map(len, lists))) > 1:
            return self._word(f"{name}S", [shlex.join(each) for each in lists])
        return [self._word(f"{name}{place}", column) for place, column in enumerate(zip(*lists, strict=True))]


def _set(words: list[str] | str) -> str:
    if isinstance(words, str):
        return f"eval {for_shell(f'set -- {words}')}"
    return " ".join(("set --", *map(for_shell, words)))
