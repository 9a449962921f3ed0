"""What the commands that run until they are stopped have in common."""

import logging
from typing import Annotated

import typer

from kuntur.errors import UserError

Listen = Annotated[
    str, typer.Option(metavar="HOST:PORT", help="Where to listen. An empty host means all addresses.")
]


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("kuntur").setLevel(logging.INFO)
    # Our own watches report an outage in a line; kopf's would repeat it every second, at length.
    logging.getLogger("kopf._cogs.clients").setLevel(logging.CRITICAL)


def host_and_port(listen: str) -> tuple[str, int]:
    host, colon, port = listen.rpartition(":")
    if not (colon and port.isdecimal() and 0 < int(port) < 2**16):
        raise UserError(f"--listen: write {listen!r} as a host and a port, such as 127.0.0.1:8470")
    return host.strip("[]"), int(port)
