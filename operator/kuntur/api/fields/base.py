"""The base of every model, and the field types that the resources share."""

import json
from collections.abc import Callable, Iterator
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo
from pydantic_core import CoreSchema

from kuntur.api.fields.suggestions import suggestion
from kuntur.api.notations.quantities import parse_quantity
from kuntur.api.notations.times import DURATION_PATTERN, LONGEST_SECONDS, parse_duration, parse_time
from kuntur.classad import MAX_TEXT_BYTES, check_expression

ANYTHING = {"x-kubernetes-preserve-unknown-fields": True}
ATOMIC: dict[str, Any] = {"x-kubernetes-map-type": "atomic"}
"""Makes the API server record one owner for a whole map, and not one for each key."""
NAME_PATTERN = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"
LABEL_KEY_PATTERN = r"^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$"
LABEL_VALUE_PATTERN = r"^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$"
DEEPEST = 32
"""The maximum depth of maps and lists in a field that may hold anything."""
MOST_BYTES = 1400 * 1024
"""The maximum size of an object, including its status."""


M = TypeVar("M", bound="Model")
_T = TypeVar("_T")


class Model(BaseModel):
    """The base of every API model. A field's docstring is its description in `kubectl explain`."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, written: Any) -> Any:
        """Treat a null field as absent, as the API server does."""
        if isinstance(written, dict):
            return {key: value for key, value in written.items() if value is not None}
        return written


class Excerpt(Model):
    """A model of only those fields of a document that Kuntur reads. It ignores the others."""

    model_config = ConfigDict(extra="ignore")


def as_text(written: object) -> object:
    """Turn a boolean or a number back into text, since YAML converts an unquoted `true` or `0`."""
    if isinstance(written, bool):
        return str(written).lower()
    return str(written) if isinstance(written, int | float) else written


def _in_any_case(literal: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    spelling = {word.lower(): word for word in get_args(literal)}
    listed = ", ".join(f"'{word}'" for word in spelling)
    valid = rule(f"self.lowerAscii() in [{listed}]", f"must be one of {', '.join(spelling.values())}")
    return handler.generate_schema(
        Annotated[
            literal,
            BeforeValidator(lambda written: spelling.get(str(written).lower(), written)),
            WithJsonSchema({"type": "string", "maxLength": 32, "x-kubernetes-validations": [valid]}),
        ]
    )


def rule(cel: str, message: str) -> dict[str, Any]:
    return {"rule": cel, "message": message}


def refusing(schema: dict[str, Any], wanted: str) -> dict[str, Any]:
    """Return a schema that rejects the values that match `schema`, with `wanted` as the explanation.

    The API server prints `wanted` as the only supported value. A CEL rule has a message too, but cannot be
    used everywhere: Kubernetes 1.30 applies a new rule to every write of a stored object's status, and it
    overestimates the cost of a rule on an int-or-string.
    """
    return {"anyOf": [{"enum": [wanted]}, {"not": schema}]}


def immutable(kind: str, *fields: str) -> list[Any]:
    # CEL reaches a field whose values have no type only through dyn(). The brackets bound the rule's cost.
    return [
        rule(
            f"has(dyn(self).{name}) == has(dyn(oldSelf).{name})"
            f" && (!has(dyn(self).{name}) || [dyn(self).{name}] == [dyn(oldSelf).{name}])",
            f"{name} cannot be changed, added or removed; submit a new {kind}",
        )
        for name in fields
    ]


def keyed_by(key: str, *, most: int) -> FieldInfo:
    extra: dict[str, Any] = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key]}
    field: FieldInfo = Field(max_length=most, json_schema_extra=extra)
    return field


def _unique_names(entries: list[Any]) -> list[Any]:
    seen = set()
    for entry in entries:
        if entry.name in seen:
            raise ValueError(f"{entry.name} is listed twice")
        seen.add(entry.name)
    return entries


def _compiles(text: str) -> str:
    check_expression(text)
    return text


def _quantity_text(written: object) -> str:
    parse_quantity(written)
    return str(written)


def _positive(seconds: float) -> float:
    if seconds <= 0:
        raise ValueError("must be longer than 0")
    return seconds


def _near_time(written: object) -> float:
    at = parse_time(str(written))
    if not 0 < at < 2 * LONGEST_SECONDS:
        raise ValueError(f"{written} is not between the years 1970 and 2169")
    return at


def _duration_schema(*, least: int) -> WithJsonSchema:
    valid: dict[str, Any] = {"pattern": DURATION_PATTERN, "minimum": least}
    if least:
        valid["allOf"] = [{"pattern": "[1-9]"}]
    wanted = f"a duration{' longer than 0' if least else ''}; write 90s, 1h30m, 2d or whole seconds"
    return WithJsonSchema(
        {"x-kubernetes-int-or-string": True, "maxLength": 64, **refusing({"not": valid}, wanted)}
    )


def check_nesting(value: object, deepest: int = DEEPEST) -> None:
    """Raise ValueError if a value is nested too deeply. This uses no recursion, so any depth is safe."""
    level = [value]
    for _ in range(deepest + 1):
        containers = [each for each in level if isinstance(each, dict | list)]
        if not containers:
            return
        level = [
            inner for each in containers for inner in (each.values() if isinstance(each, dict) else each)
        ]
    raise ValueError(f"it is nested more than {deepest} levels deep; flatten it")


def check_free_form(value: _T) -> _T:
    check_nesting(value)
    # Unlike orjson, this takes whatever YAML can hold, such as a number of any size.
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str, skipkeys=True)
    if len(text.encode(errors="replace")) > MOST_BYTES:
        raise ValueError(f"it takes more than {MOST_BYTES // 1024:,} KiB; shorten it")
    return value


def open_map(**fields: dict[str, Any]) -> dict[str, Any]:
    """The schema of a map that may hold anything, in which the API server checks only these fields."""
    return {"type": "object", **ANYTHING, **({"properties": fields} if fields else {})}


def _lower_keys(amounts: dict[str, float]) -> dict[str, float]:
    lowered = {name.lower(): amount for name, amount in amounts.items()}
    if len(lowered) < len(amounts):
        raise ValueError("two names differ only in letter case, which is ignored")
    return lowered


Licences = Annotated[
    dict[str, Annotated[float, Field(ge=0, le=1e12)]], Field(max_length=1000), AfterValidator(_lower_keys)
]
UniqueNames = AfterValidator(_unique_names)
AnyCase = GetPydanticSchema(_in_any_case)
"""Lets a Literal accept its words in any letter case, and normalises their spelling."""
Name = Annotated[str, Field(pattern=NAME_PATTERN, max_length=253)]
HostName = Annotated[str, Field(pattern=LABEL_VALUE_PATTERN, max_length=63)]
"""The name of a dedicated host. It must be valid as the value of a taint."""
Duration = Annotated[float, BeforeValidator(parse_duration), _duration_schema(least=0)]
PositiveDuration = Annotated[
    float, BeforeValidator(parse_duration), AfterValidator(_positive), _duration_schema(least=1)
]
Time = Annotated[float, BeforeValidator(_near_time), WithJsonSchema({"type": "string"})]
Quantity = Annotated[str, BeforeValidator(_quantity_text), WithJsonSchema(ANYTHING)]
Instant = Annotated[str, WithJsonSchema({"type": "string", "format": "date-time"})]
FreeForm = Annotated[dict[str, Any], AfterValidator(check_free_form), WithJsonSchema(open_map())]
ONLY_STRINGS = {
    **ANYTHING,
    "nullable": True,
    # No string has such a length, and every other value fits because it has no length to check.
    **refusing({"minLength": 1, "maxLength": 0}, "a string; put the value in quotes"),
}
"""The schema of a value that kubectl may have respelled. With `type: string` instead, an object that was
stored with a number there would refuse every server-side apply."""
ExpressionText = Annotated[
    str, BeforeValidator(as_text), WithJsonSchema({**ANYTHING, "maxLength": MAX_TEXT_BYTES})
]
CheckedExpression = Annotated[ExpressionText, AfterValidator(_compiles)]


class Condition(Model):
    type: str
    """The name of the condition, such as Complete or Valid."""
    status: Literal["True", "False", "Unknown"]
    """Whether the condition holds: True, False or Unknown."""
    reason: str
    """One word that says why the condition has this status."""
    message: str = ""
    """A readable explanation of `reason`."""
    last_transition_time: Instant
    """The time at which `status` last changed."""
    observed_generation: int | None = None
    """The generation of the spec that this condition describes."""


Conditions = Annotated[list[Condition], keyed_by("type", most=64)]

_PATTERN_WORDING = {
    NAME_PATTERN: "a name has only lower-case letters and digits, with dashes or dots between them",
    LABEL_KEY_PATTERN: "must be the key of a label, such as topology.example.org/rack, without its value",
}
_WORDING: dict[str, Callable[[Any], str]] = {
    "extra_forbidden": lambda _: "unknown field",
    "missing": lambda _: "required",
    "model_type": lambda _: "must be a map of fields",
    "string_pattern_mismatch": lambda error: _PATTERN_WORDING.get(error["ctx"]["pattern"], error["msg"]),
    "value_error": lambda error: str(error["ctx"]["error"]),
}


@cache
def fields_of(model: type[Model]) -> dict[str, type[Model] | None]:
    """Each field's name in JSON, with the model of its value or of its entries, if there is one."""
    return {
        field.alias or name: next(_models_in(field.annotation), None)
        for name, field in model.model_fields.items()
    }


def _models_in(annotation: object) -> Iterator[type[Model]]:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        yield annotation
    for each in get_args(annotation):
        yield from _models_in(each)


def _suggestion(model: type[Model], place: tuple[int | str, ...]) -> str:
    for step in place[:-1]:  # a step that is no field is an index or a key
        model = fields_of(model).get(str(step)) or model
    return suggestion(str(place[-1]), fields_of(model))


def causes(error: ValidationError, root: str = "spec", model: type[Model] | None = None) -> list[str]:
    """Return one line for each mistake. Each line starts with the field's path.

    Given the model that raised the error, a line about an unknown field suggests the nearest name.
    """
    lines = []
    for each in error.errors():
        field = root + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in each["loc"])
        word = _WORDING.get(each["type"], lambda error: str(error["msg"]).replace("Input should", "must"))
        hint = _suggestion(model, each["loc"]) if model and each["type"] == "extra_forbidden" else ""
        lines.append(f"{field.lstrip('.')}: {word(each)}{hint}")
    return lines


def salvage(model: type[M], written: dict[str, Any], stand_ins: dict[str, Any]) -> tuple[M, list[str]]:
    """Return the valid part of a spec, and a message for each mistake in the rest.

    A faulty field takes its value from `stand_ins`, or else its default.
    """
    try:
        return model.model_validate(written), []
    except ValidationError as error:
        faulty = {each["loc"][0] for each in error.errors() if each["loc"]} or set(written)
        rest = {field: stand_ins.get(field) if field in faulty else each for field, each in written.items()}
        return model.model_validate(rest), causes(error, model=model)
