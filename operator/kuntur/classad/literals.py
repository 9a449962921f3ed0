"""Writes values as ClassAd text."""

import math

from kuntur.classad.lexer import ESCAPES, is_plain_name
from kuntur.classad.values import Special, Value, to_bytes

_ESCAPED = {character: "\\" + letter for letter, character in ESCAPES.items()}


def format_value(value: Value, *, as_htcondor: bool = False) -> str:
    """A one-line literal that reads back as the same value.

    `as_htcondor` is for `string()`: reals take the exponent form, and all but ASCII is escaped.
    """
    if isinstance(value, Special):
        return value.value
    if isinstance(value, int):
        return str(value).lower()
    if isinstance(value, float):
        if math.isfinite(value):
            return f"{value:.15E}" if as_htcondor and value else repr(value)
        return 'real("NaN")' if math.isnan(value) else 'real("INF")' if value > 0 else 'real("-INF")'
    if isinstance(value, str):
        # Decoded as ASCII, every other byte becomes a surrogate, which is not printable.
        return quote(to_bytes(value).decode("ascii", "surrogateescape") if as_htcondor else value)
    if isinstance(value, tuple):
        return "{ " + ",".join([format_value(item, as_htcondor=as_htcondor) for item in value]) + " }"
    attributes = [
        f"{_format_name(name)} = {format_value(value[name], as_htcondor=as_htcondor)}"
        for name in sorted(value)
    ]
    return "[ " + "; ".join(attributes) + " ]"


def _format_name(name: str) -> str:
    return name if is_plain_name(name) else quote(name, "'")


def quote(text: str, mark: str = '"') -> str:
    if not text.isprintable() or mark in text or "\\" in text:
        text = "".join([_escape(character, mark) for character in text])
    return mark + text + mark


def _escape(character: str, mark: str) -> str:
    if character in (mark, "\\"):
        return "\\" + character
    if character.isprintable():
        return character
    return _ESCAPED.get(character) or "".join([f"\\{byte:03o}" for byte in to_bytes(character)])
