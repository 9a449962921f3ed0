"""Running programs that mount things and start others, so that they leave nothing behind."""

import subprocess

from tests.programs import system_program


def run(*command, **options):
    """Returns the output."""
    __tracebackhide__ = True
    words = [str(each) for each in command]
    done = subprocess.run(words, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, f"{' '.join(words)}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
    return done.stdout


def contained(*command):
    """In namespaces of its own: when it ends, the kernel ends all that it started and drops its mounts."""
    unshare = [system_program("unshare"), "--mount", "--pid", "--mount-proc", "--kill-child"]
    return [str(each) for each in (*unshare, *command)]
