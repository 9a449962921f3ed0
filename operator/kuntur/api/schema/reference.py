"""The field reference, docs/fields.md, written from the schemas of the CRDs."""

import sys
from collections.abc import Iterator
from pathlib import Path

from pydantic import TypeAdapter

from kuntur.api.fields.base import NAME_PATTERN, ONLY_STRINGS, ExpressionText
from kuntur.api.schema.crds import Schema, definitions

_INTRODUCTION = """\
<!-- Generated from operator/kuntur/api by `make crds`. -->
# Fields

This page lists every field of Kuntur's resources, with the description that `kubectl explain` shows.
[Concepts](concepts.md) defines words such as task and submitter, and [Resources](resources.md) says how the
resources behave. The tables use the following terms.

| Term | Meaning |
|---|---|
| `[]` | Each entry of a list |
| duration | `90s`, `1h30m`, `2d` or whole seconds |
| expression | [ClassAd text](expressions.md) |
| name | Lower-case letters, digits, `-` and `.`, with a letter or a digit at both ends |
| time | Such as `2026-03-02T09:00:00Z` |
| fixed | The field cannot be changed, added or removed after the object is created |
"""
_BOUNDS = (
    ("minimum", "maximum", ""),
    ("minLength", "maxLength", " characters"),
    ("minItems", "maxItems", " entries"),
    ("minProperties", "maxProperties", " entries"),
)
_REFUSALS = "The API server also checks the fields together, and can refuse them with these messages:\n"
_FIXED = " cannot be changed"
_A_DURATION = "a duration"

_Described = list[tuple[Schema, str]]
"""The sets of fields that the page has listed so far, and where."""


def page() -> str:
    lines = [_INTRODUCTION]
    described: _Described = []
    for definition in definitions():
        spec = definition["spec"]
        kind, schema = spec["names"]["kind"], spec["versions"][0]["schema"]["openAPIV3Schema"]
        scope = "namespaced" if spec["scope"] == "Namespaced" else "cluster-wide"
        short = "".join(
            f", and its short name is `{each}`" for each in spec["names"].get("shortNames", [])[:1]
        )
        facts = [schema["description"], f"The resource is {scope}{short}."]
        lines += [f"## {kind}\n", " ".join([*facts, *_sentences(schema)]) + "\n"]
        for part, fields in schema["properties"].items():
            lines.append(f"### {kind} {part}\n")
            if refusals := _sentences(fields):
                lines += [_REFUSALS, *(f"- {each}" for each in refusals), ""]
            lines += ["| Path | Type | Limits | Description |", "|---|---|---|---|"]
            lines += [*_rows(kind, part, fields, described), ""]
    return "\n".join(lines)


def _rows(kind: str, path: str, parent: Schema, described: _Described) -> Iterator[str]:
    described.append((parent["properties"], f"`{path}` of [{kind}](#{kind.lower()})"))
    for name, schema in parent["properties"].items():
        inner_path, inner = _innermost(f"{path}.{name}", schema)
        # A set of fields that recurs, such as a condition's, is listed once.
        earlier = next((place for fields, place in described if fields == inner.get("properties")), None)
        limits = [
            *["required"] * (name in parent.get("required", ())),
            *["fixed"] * any(each.startswith(name + _FIXED) for each in _messages(parent)),
            *_limits(schema),
        ]
        words = [schema.get("description", ""), *[f"Its fields are as in {earlier}."] * bool(earlier)]
        cells = f"`{path}.{name}`", _type(schema), "; ".join(limits), " ".join(words).strip()
        yield f"| {' | '.join(map(_escaped, cells))} |"
        if "properties" in inner and not earlier:
            yield from _rows(kind, inner_path, inner, described)


def _innermost(path: str, schema: Schema) -> tuple[str, Schema]:
    if "items" in schema:
        return _innermost(f"{path}[]", schema["items"])
    if "additionalProperties" in schema:
        return _innermost(f"{path}.*", schema["additionalProperties"])
    return path, schema


def _type(schema: Schema) -> str:
    if "items" in schema:
        return f"list of {_type(schema['items'])}"
    if "additionalProperties" in schema:
        return f"map of {_type(schema['additionalProperties'])}"
    if schema == ONLY_STRINGS:
        return "string"
    if _wanted(schema).startswith(_A_DURATION):
        return "duration"
    if schema.get("x-kubernetes-int-or-string"):
        return "integer or string"
    if schema.get("pattern") == NAME_PATTERN:
        return "name"
    if schema.get("format") == "date-time":
        return "time"
    if "properties" in schema:
        return "object"
    return str(schema.get("type") or ("expression" if _is_expression(schema) else "any"))


def _is_expression(schema: Schema) -> bool:
    return schema == {**schema, **TypeAdapter(ExpressionText).json_schema()}


def _limits(schema: Schema) -> Iterator[str]:
    if (wanted := _wanted(schema).partition(";")[0]).startswith(_A_DURATION):
        yield from filter(None, [wanted.removeprefix(_A_DURATION).strip()])
        return
    words = _messages(schema)
    # Where a rule says what the text may be, its length is there only to bound the rule's cost.
    ruled_text = "maxLength" in schema and words
    for low, high, unit in () if ruled_text else _BOUNDS:
        if bounds := _bounds(schema.get(low), schema.get(high), above=schema.get("exclusiveMinimum", False)):
            yield bounds + unit
    if "enum" in schema:
        yield f"one of {', '.join(schema['enum'])}"
    yield from (each.removeprefix("must be ") for each in words)
    if keys := schema.get("x-kubernetes-list-map-keys"):
        yield f"one for each `{keys[0]}`"
    if inner := schema.get("items") or schema.get("additionalProperties"):
        yield from (f"each: {each}" for each in _limits(inner))


def _bounds(low: float | None, high: float | None, *, above: bool) -> str:
    least, most = (f"{each or 0:,}".removesuffix(".0") for each in (low, high))
    if low is None:
        return "" if high is None else f"up to {most}"
    if above:
        return f"above {least}" if high is None else f"above {least}, up to {most}"
    return f"at least {least}" if high is None else f"{least} to {most}"


def _messages(schema: Schema) -> list[str]:
    return [each["message"] for each in schema.get("x-kubernetes-validations", ())]


def _wanted(schema: Schema) -> str:
    """Return the explanation from a schema that `refusing` has made, or an empty string."""
    return str(schema["anyOf"][0]["enum"][0]) if "anyOf" in schema else ""


def _sentences(schema: Schema) -> list[str]:
    return [f"{each[0].upper()}{each[1:]}." for each in _messages(schema) if _FIXED not in each]


def _escaped(cell: str) -> str:
    return cell.replace("|", r"\|").replace("<", "&lt;")


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(page(), encoding="utf-8")
