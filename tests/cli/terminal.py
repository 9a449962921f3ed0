"""Runs `kuntur` as one user, in this process where it can: starting Python costs a second."""

import io
import json
import os
import select
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

import pytest

from kuntur.cli.main import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        """The first table, as a dict for each line, by the heading in lower case."""
        heading, *lines = self.out.partition("\n\n")[0].splitlines()
        columns = heading.lower().split()
        return [dict(zip(columns, line.split(maxsplit=len(columns) - 1), strict=False)) for line in lines]


class Terminal:
    def __init__(self, kubeconfig=os.devnull, user=None):
        self.kubeconfig = kubeconfig
        self.user = user

    def __call__(self, *arguments, stdin="", code=0):
        """Asserts the exit status, unless `code` is None."""
        __tracebackhide__ = True
        out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
        with (
            mock.patch.dict(os.environ, KUBECONFIG=str(self.kubeconfig)),
            mock.patch.object(sys, "argv", ["kuntur", *map(str, arguments)]),
            mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()))),
            redirect_stdout(out),
            redirect_stderr(err),
            pytest.raises(SystemExit) as stopped,
        ):
            main()
        texts = (each.buffer.getvalue().decode(errors="surrogateescape") for each in (out, err))
        outcome = Outcome(stopped.value.code or 0, *texts)
        assert code in (None, outcome.code), outcome
        return outcome

    @contextmanager
    def start(self, *arguments, **streams):
        """As a process of its own, for a command that the test acts on while it runs."""
        with subprocess.Popen(
            [sys.executable, "-m", "kuntur", *map(str, arguments)],
            env={**os.environ, "KUBECONFIG": str(self.kubeconfig)},
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams},
        ) as process:
            try:
                yield process
            finally:
                process.kill()


def read_until(stream, text, timeout=30):
    """What a pipe or a terminal gives, up to the piece that holds the text."""
    seen = b""
    while text.encode() not in seen:
        assert select.select([stream], [], [], timeout)[0], seen
        piece = os.read(stream.fileno(), 65536)
        assert piece, seen
        seen += piece
    return seen.decode()
