"""Writes values as ClassAd text."""

import math
from collections.abc import Callable

from kuntur.classad.lexer import ESCAPES, is_plain_name
from kuntur.classad.values import Special, Value, to_bytes

_ESCAPED = {character: "\\" + letter for letter, character in ESCAPES.items()}


def format_value(value: Value) -> str:
    """A one-line literal that reads back as the same value."""
    return _format(value, repr)


def format_as_htcondor(value: Value) -> str:
    """What `string()` gives: the same, but with reals in HTCondor's exponent form."""
    return _format(value, lambda real: f"{real:.15E}" if real else repr(real))


def _format(value: Value, format_real: Callable[[float], str]) -> str:
    if isinstance(value, Special):
        return value.value
    if isinstance(value, int):
        return str(value).lower()
    if isinstance(value, float):
        if math.isfinite(value):
            return format_real(value)
        return 'real("NaN")' if math.isnan(value) else 'real("INF")' if value > 0 else 'real("-INF")'
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, tuple):
        return "{ " + ",".join([_format(item, format_real) for item in value]) + " }"
    attributes = [f"{_format_name(name)} = {_format(value[name], format_real)}" for name in sorted(value)]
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
