"""Tables in the manner of kubectl: aligned columns that are never cut short, so that they can be piped."""

from collections.abc import Iterable, Sequence


def plain(text: object) -> str:
    """Users' text with nothing in it that a terminal would act on."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(text))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [[heading.upper() for heading in headings], *([plain(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("   ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
