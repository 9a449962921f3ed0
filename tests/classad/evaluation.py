"""Evaluates text against ads that are written as text."""

from kuntur.classad import Context, compile_expression, format_value, pair_ads, read_ad

NOW = 1_700_000_000.75


def value_of(text, my="", target=""):
    context = Context(NOW)
    return compile_expression(text).evaluate(*pair_ads(read_ad(my), read_ad(target), context), context)


def printed(text, my="", target=""):
    """The value as a literal, which unlike Python's `==` tells 1, 1.0 and true apart."""
    return format_value(value_of(text, my, target))


def rows(table):
    """The cases of a table that has `input  ->  outcome` on each line."""
    return [
        tuple(part.strip() for part in line.split("  ->  ")) for line in table.splitlines() if line.strip()
    ]
