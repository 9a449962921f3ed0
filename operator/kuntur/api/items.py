"""Items: the environment variables that tell one task of an array from another."""

import re
from collections.abc import Iterator, Sequence

import orjson

from kuntur.api.fields import as_text

Item = dict[str, str]
INLINE_BYTES = 200 * 1024


def parse_item(written: object) -> Item:
    if not isinstance(written, dict):
        raise ValueError('must be a map of environment variables, such as {"SEED": "1"}')
    item = {}
    for name, value in written.items():
        if not re.fullmatch(r"[A-Za-z_][-.\w]*", name, re.ASCII):
            raise ValueError(f"{name[:40]!r} cannot name an environment variable")
        if name.startswith("KUNTUR_"):
            raise ValueError(f"{name} starts with KUNTUR_, which is Kuntur's")
        if not isinstance(text := as_text("" if value is None else value), str):
            raise ValueError(f"the value of {name} must be text, a number or a boolean")
        item[name] = text
    return item


def check_inline_items(items: Sequence[object] | None) -> None:
    for index, item in enumerate(items or ()):
        try:
            parse_item(item)
        except ValueError as error:
            raise ValueError(f"item {index}: {error}") from None
    if len(orjson.dumps(items, default=str)) > INLINE_BYTES:
        raise ValueError(f"they take more than {INLINE_BYTES // 1024} KB; use itemsFrom")


def item_lines(text: str) -> Iterator[str]:
    """The lines that hold an item, each checked. They stay text, which takes far less memory."""
    for number, line in enumerate(text.removeprefix("\ufeff").split("\n"), 1):
        if line := line.strip():
            try:
                parse_item(orjson.loads(line))
            except orjson.JSONDecodeError as error:
                raise ValueError(f"line {number}, column {error.colno}: not JSON: {error.msg}") from None
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from None
            yield line
