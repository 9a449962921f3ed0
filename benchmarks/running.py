"""Running named cases, each in a process of its own so that none finds another's caches warm."""

import subprocess
import sys


def report(what, value, unit, goal=None):
    print(f"{what:<78}{value:>10.3g} {unit:<4}" + (f" (goal {goal})" if goal else ""), flush=True)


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
