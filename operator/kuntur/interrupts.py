"""Run a command so that Ctrl-C, SIGTERM and a closed terminal all let it clean up."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import TypeVar

_T = TypeVar("_T")


def run(command: Coroutine[object, object, _T]) -> _T:
    """Run a command.

    A signal cancels it at its next `await`, so clean-up that never awaits always completes.
    """
    received: list[int] = []

    def interrupt(number: int) -> None:
        received.append(number)
        task.cancel()

    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        task = loop.create_task(command)
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):  # Windows lacks the third, and adds the last
            if number := getattr(signal, name, None):
                try:
                    loop.add_signal_handler(number, interrupt, number)
                except NotImplementedError:  # on Windows
                    signal.signal(number, lambda got, _: loop.call_soon_threadsafe(interrupt, got))
        try:
            return loop.run_until_complete(task)
        except asyncio.CancelledError:
            raise SystemExit(128 + received[0]) from None
