"""The last release, from this repository's git history."""

import subprocess
import sys

from tests.stories import ROOT

RELEASE = "790a15d39a8ff822d94df0ac476bebca71ed2964"


def unpack_release(folder):
    """Returns the new folder that holds the source."""
    archive = ["git", "-C", ROOT, "archive", "--prefix=source/", RELEASE]
    packed = subprocess.run(archive, check=True, stdout=subprocess.PIPE).stdout
    subprocess.run(["tar", "-x"], input=packed, cwd=folder, check=True)
    return folder / "source"


def install_release(folder):
    """Returns its source, and the Python of a new environment with the dependencies that it pins."""
    source, python = unpack_release(folder), folder / "venv" / "bin" / "python"
    for command in (
        [sys.executable, "-m", "venv", "--without-pip", "venv"],
        [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile", source],
    ):
        subprocess.run(command, cwd=folder, check=True, timeout=500)
    return source, python
