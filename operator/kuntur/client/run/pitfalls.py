"""Warnings about a command that can be submitted, but will probably not do what its user means."""

# ruff: noqa: PTH113, PTH117
# Unlike pathlib, os.path takes any text as a path.

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from kuntur.api.names import INDEX_VARIABLE
from kuntur.client.run.options import Run
from kuntur.client.run.sweeps import ITEM, Sweep, below


def pitfalls(run: Run, sweep: Sweep) -> Iterator[str]:
    yield from _unsent_files(run, sweep)
    yield from _variables_in_outputs(run, sweep)
    line = run.command[0] if len(run.command) == 1 else ""
    if " " in line and not (os.path.isabs(line) or os.path.isfile(line)):
        yield f"the whole command is taken as a program's name; for a shell, write sh -c {shlex.quote(line)}"
    if run.grid and "{}" in run.command and sweep.fill("{}") == "{}":
        yield f"{{}} stays as it is; write a variable of the grid by its name, as {{{next(iter(run.grid))}}}"
    meant = {name.lower(): name for name in run.grid}
    for name in dict.fromkeys(re.findall(r"(?<![{$])\{(\w+)\}", " ".join(run.command))):
        if name not in run.grid and name.lower() in meant:
            yield f"{{{name}}} stays as it is; the grid's variable is written {{{meant[name.lower()]}}}"


def _variables_in_outputs(run: Run, sweep: Sweep) -> Iterator[str]:
    for name in dict.fromkeys(re.findall(r"\$[({]?(\w+)", " ".join(run.outputs))):
        if name in sweep.variables or (name == INDEX_VARIABLE and run.count):
            placeholder = f"{{{name}}}" if name in run.grid else "{}"
            yield f"--output: no shell reads the path, so ${name} stays as it is; write {placeholder}"


def _unsent_files(run: Run, sweep: Sweep) -> Iterator[str]:
    """Name each file of the current folder that the first task's command names, and the task will not get."""
    here = Path.cwd()
    sent = [below(sweep.for_first_task(each), here) for each in run.inputs]
    if sweep.folder:
        sent.append(next(sweep.items())[ITEM])
    written = {below(sweep.for_first_task(each), here) for each in run.outputs}
    for word in dict.fromkeys(run.command):
        file = sweep.for_first_task(word)
        if os.path.isabs(file) or not os.path.isfile(file) or not (path := below(file, here)):
            continue
        if path not in written and not any(
            each and PurePosixPath(path).is_relative_to(each) for each in sent
        ):
            yield f"the command names {file}, which is not sent; to send it, add --input {shlex.quote(word)}"
