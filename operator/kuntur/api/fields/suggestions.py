"""Guessing which name a misspelt one was meant to be."""

import difflib
from collections.abc import Iterable

CLOSE = 0.7
"""The likeness, from 0 to 1, above which a name is probably a misspelling of another."""
VERY_CLOSE = 0.8
"""The same, where a name that is only similar may well be meant, as JobSet is beside Job."""


def nearest(name: str, known: Iterable[str], likeness: float = 0.5) -> str | None:
    spelling = {each.lower(): each for each in sorted(known)}
    close = difflib.get_close_matches(name.lower()[:253], spelling, 1, likeness)
    return spelling[close[0]] if close else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name, which is empty if no known name is near."""
    return f"; did you mean {near}?" if (near := nearest(name, known, CLOSE)) else ""
