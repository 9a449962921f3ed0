"""Stops a short-lived sandbox when the program that uses it ends, even by SIGKILL."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kuntur.sandbox.folder import Folder
from kuntur.sandbox.processes import Processes


@contextmanager
def guarded(folder: Folder) -> Iterator[None]:
    """The guard waits on a pipe, which the system closes when this process is gone."""
    command = [sys.executable, "-P", "-m", __name__, str(folder.root)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True):
        yield


if __name__ == "__main__":
    sys.stdin.read()
    abandoned = Folder(Path(sys.argv[1]))
    Processes(abandoned).stop_all()
    abandoned.remove_all_but_logs()
