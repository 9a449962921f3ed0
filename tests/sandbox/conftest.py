from collections.abc import Iterator
from pathlib import Path

import pytest

from kuntur.sandbox.folder import Folder
from kuntur.sandbox.processes import Processes
from tests.sandbox.shell import Shell


@pytest.fixture
def shell(tmp_path: Path) -> Iterator[Shell]:
    yield Shell(tmp_path)
    for pids in [*tmp_path.rglob("pids")]:
        Processes(Folder(pids.parent)).stop_all()
