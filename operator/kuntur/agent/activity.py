"""When somebody last used this machine: its keyboards and mice, or a terminal."""

import os
import struct
import time
from contextlib import suppress
from pathlib import Path

from kuntur.errors import UserError

_INPUT_EVENT = struct.Struct("llHHi")
# Keys, buttons and touches, and mouse movement. Absolute axes are left out: sensors send those all day.
_BY_A_PERSON = (1, 2)


class Activity:
    """Of an input event only its type is looked at, never which key it was."""

    def __init__(self, dev: Path, *, inputs: bool, active_at: float) -> None:
        if not (dev / "pts").is_dir():
            raise UserError(f"{dev} has no pts folder; --dev must be the host's /dev")
        self._dev = dev
        self._inputs = inputs
        self._devices: dict[Path, int] = {}
        self._active_at = active_at

    def last_active(self) -> float:
        now = time.time()
        if self._inputs and self._touched():
            self._active_at = now
        # Typing moves a terminal's access time; output does not. It is kept, since a logout removes it.
        for terminal in (*self._dev.glob("pts/[0-9]*"), *self._dev.glob("tty[0-9]*")):
            with suppress(FileNotFoundError):
                self._active_at = max(self._active_at, terminal.stat().st_atime)
        return min(self._active_at, now)

    def close(self) -> None:
        while self._devices:
            os.close(self._devices.popitem()[1])

    def _touched(self) -> bool:
        touched = False
        for path in {*self._dev.glob("input/event*"), *self._devices}:
            try:
                if path not in self._devices:
                    self._devices[path] = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
                while data := os.read(self._devices[path], 256 * _INPUT_EVENT.size):
                    touched |= any(event[2] in _BY_A_PERSON for event in _INPUT_EVENT.iter_unpack(data))
            except BlockingIOError:
                continue
            except PermissionError:
                # Going on would lend out a machine at which somebody is typing.
                raise UserError(
                    f"cannot read {path}; run as root or in the group input, or pass --terminals-only"
                ) from None
            except OSError:  # it was unplugged
                if path in self._devices:
                    os.close(self._devices.pop(path))
        return touched
