"""Receipts: notes on the submitter's computer of where the outputs of submitted work belong.

A submit file may send outputs anywhere, such as to `../results`. A fetch writes outside its folder only where
a receipt says so, and never because the gateway does.
"""

import os
import posixpath
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import orjson

from kuntur.api.notations.paths import EVERYTHING, PathSet, file_of
from kuntur.remarks import tell
from kuntur.spool.tree import digest_of

KEPT_DAYS = 365
"""How long a receipt is kept after its last use. Work can wait and run for months."""

_VERSION = 1
_SETS = ("destinations", "landings", "streams", "read_early")


@dataclass(frozen=True)
class Receipt:
    home: str
    """Where an imported file was submitted, or a Workflow's folder. The others are paths in the spool."""
    destinations: PathSet
    """The files and folders that tasks return by name."""
    landings: PathSet
    """The folders to whose top tasks return their new files."""
    streams: PathSet
    """The files that take a task's standard output or error."""
    read_early: PathSet = field(default_factory=PathSet)
    """The submit files that were read at submission, although DAGMan would have read them later."""

    def folder_named_for(self, path: str) -> str:
        """Return the folder above an output that the user chose, or nothing if the user chose none."""
        parent = posixpath.dirname(path)
        if named := self.destinations.covering(path):
            return parent if named == path else named * (named != EVERYTHING)
        return parent if parent in self.landings else ""

    def place_of(self, folder: str) -> Path:
        return Path(file_of(self.home, folder))


def keep_receipt(uid: str, receipt: Receipt) -> None:
    """The work has been submitted by now, so a failure is only reported."""
    try:
        (file := _file(uid)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        paths = {each: sorted(getattr(receipt, each)) for each in _SETS}
        file.write_bytes(orjson.dumps({"version": _VERSION, "home": receipt.home, **paths}))
    except (OSError, TypeError) as error:
        tell(f"warning: no receipt was kept, so a fetch will put all outputs inside its folder: {error}")


def find_receipt(uid: str) -> Receipt | None:
    try:
        kept = orjson.loads((file := _file(uid)).read_bytes())
        if kept["version"] != _VERSION:
            raise ValueError("a newer Kuntur wrote it")
        with suppress(OSError):
            os.utime(file)
        return Receipt(kept["home"], *(PathSet(kept[each]) for each in _SETS))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, KeyError, TypeError) as error:
        tell(f"warning: the receipt {file} cannot be read, so all outputs go inside one folder: {error}")
        return None


def prune_receipts() -> None:
    """Delete the receipts that have not been used for KEPT_DAYS."""
    oldest = time.time() - KEPT_DAYS * 86_400
    with suppress(OSError):  # the next submission tries again
        for file in _file("").parent.glob("*.json"):
            if file.stat().st_mtime < oldest:
                file.unlink()


def _file(uid: str) -> Path:
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(state, "kuntur", "receipts", f"{digest_of(uid.encode())[:32]}.json")
