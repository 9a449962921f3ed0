"""Items: the environment variables that tell one task of an array from another."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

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


def config_map_lines(config_map: Mapping[str, Any] | None, name: str, key: str | None) -> list[str]:
    """The items in one entry of `itemsFrom`."""
    if config_map is None:
        raise ValueError(f"there is no ConfigMap {name}")
    if config_map.get("immutable") is not True:
        raise ValueError(f"ConfigMap {name} needs `immutable: true`, so that an index keeps its item")
    data = config_map.get("data") or {}
    if key is not None and key not in data:
        raise ValueError(f"ConfigMap {name} has no key {key}")
    lines: list[str] = []
    for each in sorted(data) if key is None else [key]:
        try:
            lines += _item_lines(data[each])
        except ValueError as error:
            raise ValueError(f"ConfigMap {name}, key {each}, {error}") from None
    if not lines:
        raise ValueError(f"ConfigMap {name} holds no items")
    return lines


def _item_lines(text: str) -> Iterator[str]:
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
