"""The released Kuntur, installed from this repository's git history."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.release import RELEASE, install_release
from tests.stories import ROOT

_NO_SUCH_COMMIT = 1  # any other status means that git itself failed, which must not pass for a skip


@dataclass(frozen=True)
class Release:
    crds: Path
    kuntur: list[str]
    """The command. Python's isolated mode keeps PYTHONPATH, and so today's code, out of its reach."""


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    if not (ROOT / ".git").exists():
        pytest.skip("the upgrade test installs the release from the git history, and this source has none")
    found = subprocess.run(["git", "-C", ROOT, "rev-parse", "--verify", "--quiet", f"{RELEASE}^{{commit}}"])
    if found.returncode == _NO_SUCH_COMMIT:
        pytest.skip(f"the git history lacks the release {RELEASE[:7]}; run `git fetch --unshallow`")
    found.check_returncode()

    source, python = install_release(tmp_path_factory.mktemp("release"))
    return Release(source / "crds", [str(python), "-I", "-m", "kuntur"])
