"""Requests that Kubernetes would take, but that nobody means, such as 4096 bytes of memory."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from kuntur.api.fields.suggestions import CLOSE, VERY_CLOSE, nearest
from kuntur.api.names import ATTEMPT_VARIABLE, INDEX_VARIABLE
from kuntur.api.notations.quantities import parse_quantity

_STANDARD = ("cpu", "memory", "ephemeral-storage")
_OTHER_WORDS = {"cores": "cpu", "mem": "memory", "ram": "memory", "disk": "ephemeral-storage"}
_GPU = re.compile(r"(?:(nvidia|amd)(?:\.com)?[/.])?gpus?", re.IGNORECASE)
_VARIABLE = re.compile(r"\$(?:\$|\((?P<name>[^)]*)\)|\{(?P<braced>\w+)\}|(?P<bare>\w+))")
_UNSEEN = ""
"""Stands for the variables that the manifest does not list: those of a gang, or of items from elsewhere."""
_LEAST_BYTES = 2**20
_MOST_GIBIBYTES = 128
"""A bare number below this was probably meant as gibibytes, and a larger one as mebibytes."""


def slips_in(spec: object) -> Iterator[str]:
    """The slips in the resources and outputs of a Job or Workflow, which may have other mistakes too."""
    return _slips_in(spec, "spec", cache(lambda: {INDEX_VARIABLE, ATTEMPT_VARIABLE, *_variables_in(spec)}))


def _slips_in(value: object, field: str, variables: Callable[[], set[str]]) -> Iterator[str]:
    if isinstance(value, list):
        for place, each in enumerate(value):
            yield from _slips_in(each, f"{field}[{place}]", variables)
    elif isinstance(value, dict):
        for key, each in value.items():
            if key in ("requests", "limits") and field.endswith(".resources") and isinstance(each, dict):
                for name, amount in each.items():
                    if slip := _in_name(name) or _in_amount(name, str(amount).strip()):
                        yield f"{field}.{key}.{name}: {slip}"
            elif key in ("path", "to") and re.search(r"\.outputs\[[0-9]+\]$", field):
                if key == "path" and "*" in str(each):
                    yield (
                        f"{field}.path: {str(each)[:200]} is a pattern, which is not expanded; name a file or"
                        " a folder, or write . for every new or changed file"
                    )
                elif slip := _in_variables(str(each), variables):
                    yield f"{field}.{key}: {slip}"
            elif key not in ("items", "attributes", "vars", "volumes") or field == "spec.templates":
                yield from _slips_in(each, f"{field}.{key}", variables)


def _variables_in(value: object, key: str = "") -> Iterator[str]:
    """The names of the variables that any part of a manifest sets."""
    if isinstance(value, list):
        for each in value:
            yield from _variables_in(each, key)
    elif isinstance(value, dict) and key in ("items", "vars"):
        yield from value
    elif isinstance(value, dict) and key in ("env", "itemsFrom", "gang"):
        yield str(value.get("name")) if key == "env" else _UNSEEN
    elif isinstance(value, dict):
        for inner, each in value.items():
            yield from _variables_in(each, inner)


def _in_variables(path: str, variables: Callable[[], set[str]]) -> str | None:
    """A task that does not write an output under the very name loses its work, so name this in advance."""
    for found in _VARIABLE.finditer(path):
        if (name := found["braced"] or found["bare"]) and name in variables():
            return f"no shell reads this path, so {found[0]} is not replaced; write $({name})"
        name = found["name"]
        if not name or not variables().isdisjoint((name, _UNSEEN)):
            continue
        if near := nearest(name, variables(), VERY_CLOSE):
            return f"no task has the variable {name}; did you mean $({near})?"
    return None


def _in_name(name: str) -> str | None:
    if gpu := _GPU.fullmatch(name):
        meant: str | None = f"{(gpu[1] or 'nvidia').lower()}.com/gpu"
    else:
        meant = None if "/" in name else _OTHER_WORDS.get(name.lower()) or nearest(name, _STANDARD, CLOSE)
    return f"there is no such resource; write {meant}" if meant and meant != name else None


def _in_amount(name: str, text: str) -> str | None:
    if not (written := re.fullmatch(r"([0-9]{1,20}(?:\.[0-9]{1,9})?)(m|Mi?|Gi?)?", text)):
        return None
    number, unit, amount = written[1], written[2], parse_quantity(text)
    if name == "cpu" and unit not in (None, "m") and amount >= 100_000:
        return f"{text} is {amount:,.0f} cores; write a number of cores, or thousandths as {number}m"
    if name not in ("memory", "ephemeral-storage") or not 0 < amount < _LEAST_BYTES:
        return None
    if unit == "m":
        return f"{text} is {amount:f} bytes, since m means thousandths; write {number}Mi"
    if unit is None:
        meant = "Gi" if amount < _MOST_GIBIBYTES else "Mi"
        return f"{text} is a number of bytes; write it with a unit, such as {number}{meant}"
    return None
