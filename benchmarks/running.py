"""Running named cases, each in a process of its own so that none finds another's caches warm."""

import os
import subprocess
import sys

_WIDTH = 78


def report(what, value, unit, goal=None):
    print(f"{what:<{_WIDTH}}{value:>10.3g} {unit:<4}" + (f" (goal {goal})" if goal else ""), flush=True)


def first_figure(module, case, source):
    """Run a case from the source in this folder, and return the first figure that it reports."""
    paths = {**os.environ, "PYTHONPATH": str(source / "operator")}
    command = [sys.executable, "-m", module, case]
    printed = subprocess.run(command, cwd=source, env=paths, check=True, stdout=subprocess.PIPE, text=True)
    return float(printed.stdout[_WIDTH:].split()[0])


def main(module, cases):
    """With no argument, run every case."""
    by_name = {case.__name__: case for case in cases}
    names = sys.argv[1:] or list(by_name)
    if unknown := set(names) - by_name.keys():
        sys.exit(f"no case is named {', '.join(sorted(unknown))}; there are {', '.join(by_name)}")
    if len(names) == 1:
        by_name[names[0]]()
        return
    for name in names:
        subprocess.run([sys.executable, "-m", module, name], check=True)
