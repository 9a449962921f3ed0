"""`-o json|yaml|wide`, and remarks that keep out of a pipe."""

import re
import sys
from enum import StrEnum
from typing import Annotated

import typer

from kuntur.cli.tables import plain


class Format(StrEnum):
    TABLE = "table"
    WIDE = "wide"
    JSON = "json"
    YAML = "yaml"

    @property
    def is_data(self) -> bool:
        return self in (Format.JSON, Format.YAML)


Output = Annotated[
    Format,
    typer.Option("--output", "-o", case_sensitive=False, metavar="FORMAT", help="table, wide, json or yaml."),
]


def print_data(data: object, output: Format) -> None:
    """As JSON if that is asked for, else as YAML."""
    if output is Format.JSON:
        import orjson

        text = orjson.dumps(data, option=orjson.OPT_INDENT_2 | orjson.OPT_NON_STR_KEYS).decode()
        # JSON may hold these control characters as they are, and a terminal would act on them.
        print(re.sub("[\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", text))
    else:
        import yaml

        print(yaml.dump(data, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True), end="")


def print_objects(objects: list[dict[str, object]], output: Format) -> None:
    """As a List, which kubectl reads."""
    print_data({"apiVersion": "v1", "kind": "List", "items": objects}, output)


def tell(remark: object) -> None:
    print(f"kuntur: {plain(remark)}", file=sys.stderr)
