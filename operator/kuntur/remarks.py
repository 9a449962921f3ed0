"""Formats text for people, and prints remarks to stderr, so that they stay out of a pipe."""

import re
import sys


def plain(text: object) -> str:
    """Make text from users safe to print, so that a terminal does not act on its control characters."""
    if (written := str(text)).isprintable():
        return written
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in written)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def naturally(name: str) -> list[str]:
    """A sort key that puts node-2 before node-10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"([0-9]+)", name)]


def tell(remark: object) -> None:
    sys.stdout.flush()  # where both go to one file, they keep their order
    print(f"kuntur: {plain(remark)}", file=sys.stderr)
