"""What all the files of one import share."""

import os
import posixpath
import secrets
from datetime import datetime
from pathlib import Path
from random import Random

from kuntur.condor.sources.causes import Causes
from kuntur.condor.sources.files import Files
from kuntur.condor.sources.local_files import LocalFiles
from kuntur.condor.sources.options import Options


class Reading:
    def __init__(self, path: Path, options: Options) -> None:
        self.path, self.options = path, options
        self.start = f"{path}:1"
        self.causes = Causes()
        self.start_at(10**7 + secrets.randbelow(9 * 10**7) if options.cluster is None else options.cluster)
        self.mentioned: dict[str, str] = {}
        """The place of each word that may name a macro. An unmentioned macro may be a misspelt keyword."""
        self.empty_references: set[str] = set()
        """The references to macros that gave no text, and whose spelling has been checked."""
        self.spellings: dict[str, str] = {}
        """How each +Attribute was written, by its name in lower case."""

        self.folder = options.folder
        here = Path(os.path.normpath(self.folder.absolute())).as_posix()
        self._local = options.late.home if options.late else here
        self._mount = posixpath.normpath(options.volume.path) if options.volume else self._local
        self.home = self._local if _within(self._local, self._mount) else self._mount
        """Where tasks find the current folder."""
        self.spools = not options.volume and options.has_gateway()
        """Whether the tasks' files go through the gateway."""
        in_copy = self.spools and options.late
        self.local = local = LocalFiles(self._local, here if in_copy else None)
        self.files = (
            Files(self.causes, lambda path: Path(local.file(local.stored("", str(path)))))
            if in_copy
            else Files(self.causes, hint=self._hint_of_folder)
        )

        now = datetime.now().astimezone()
        self.given = {
            "dollar": "$",
            "arch": "X86_64",
            "opsys": "LINUX",
            "islinux": "true",
            "iswindows": "false",
            "submit_time": str(int(now.timestamp())),
            "year": f"{now:%Y}",
            "month": f"{now:%m}",
            "day": f"{now:%d}",
        }

    def _hint_of_folder(self, missing: Path) -> str:
        """Say so if a missing file lies beside the submitted one. It is never read from there."""
        if not os.path.exists(self.path.parent / os.path.relpath(missing, self.folder)):  # noqa: PTH110
            return ""
        return f"; relative paths start at the current folder, so change to {self.path.parent} first"

    def start_at(self, cluster: int) -> None:
        """Set the first $(Cluster), which also seeds the random macros."""
        self.cluster, self.dice = cluster, Random(cluster)

    def on_volume(self, folder: str, name: str) -> str | None:
        """Return a file's path as tasks see it, or None if it is not on the volume.

        `folder` is also a path as tasks see it.
        """
        if not self.options.volume:
            return None
        is_absolute = name.startswith("/")
        if _within(path := posixpath.normpath(name if is_absolute else f"{folder}/{name}"), self._mount):
            return path
        return (
            self.home + path.removeprefix(self._local) if is_absolute and _within(path, self._local) else None
        )


def _within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")
