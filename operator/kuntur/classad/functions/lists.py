"""Functions of lists."""

from collections.abc import Callable, Mapping

from kuntur.classad.context import Context
from kuntur.classad.functions.registry import builtin
from kuntur.classad.functions.types import string_bytes
from kuntur.classad.operators import BINARY
from kuntur.classad.values import ERROR, UNDEFINED, Special, Value

_COMPARISONS = {name: BINARY[name] for name in ("<", "<=", "==", "!=", ">", ">=")} | {
    "is": BINARY["=?="],
    "isnt": BINARY["=!="],
}


@builtin("size")
def _size(context: Context, value: Value) -> Value:
    if isinstance(value, str):
        return len(string_bytes(context, value))
    if isinstance(value, (tuple, Mapping)):
        return len(value)
    return UNDEFINED if value is UNDEFINED else ERROR


def _numbers(context: Context, items: Value) -> list[float] | Special:
    """The items of a list of numbers, less any that are undefined."""
    if not isinstance(items, tuple):
        return UNDEFINED if items is UNDEFINED else ERROR
    context.charge(len(items))
    numbers = [item for item in items if isinstance(item, (int, float))]
    return numbers if len(numbers) + items.count(UNDEFINED) == len(items) else ERROR


def _add_up(context: Context, numbers: list[float]) -> Value:
    total: Value = numbers[0] if numbers else 0
    for number in numbers[1:]:
        total = BINARY["+"](total, number, context)
    return total


@builtin("sum")
def _sum(context: Context, items: Value) -> Value:
    numbers = _numbers(context, items)
    return numbers if isinstance(numbers, Special) else _add_up(context, numbers)


@builtin("avg")
def _avg(context: Context, items: Value) -> Value:
    numbers = _numbers(context, items)
    if isinstance(numbers, Special):
        return numbers
    return BINARY["/"](_add_up(context, numbers), float(len(numbers)), context) if numbers else 0


def _extreme(pick: Callable[[list[float]], float]) -> Callable[[Context, Value], Value]:
    def apply(context: Context, items: Value) -> Value:
        numbers = _numbers(context, items)
        if isinstance(numbers, Special):
            return numbers
        if len(numbers) < 2:
            return numbers[0] if numbers else UNDEFINED
        return float(pick(numbers)) if float in map(type, numbers) else int(pick(numbers))

    return apply


builtin("min")(_extreme(min))
builtin("max")(_extreme(max))


def _contains(context: Context, items: Value, value: Value, operator: str) -> Value:
    if not isinstance(items, tuple) or isinstance(value, (tuple, Mapping)):
        return UNDEFINED if items is UNDEFINED else ERROR
    context.charge(len(items))
    equal = BINARY[operator]
    return any(equal(item, value, context) is True for item in items)


@builtin("member")
def _member(context: Context, value: Value, items: Value) -> Value:
    if value is UNDEFINED or items is UNDEFINED:
        return UNDEFINED
    return ERROR if value is ERROR else _contains(context, items, value, "==")


@builtin("identicalMember")
def _identical_member(context: Context, value: Value, items: Value) -> Value:
    return _contains(context, items, value, "=?=")


def _quantifier(*, decisive: bool) -> Callable[[Context, Value, Value, Value], Value]:
    def apply(context: Context, operator: Value, items: Value, value: Value) -> Value:
        if not isinstance(operator, str) or operator not in _COMPARISONS:
            return UNDEFINED if operator is UNDEFINED else ERROR
        if not isinstance(items, tuple):
            return UNDEFINED if items is UNDEFINED else ERROR
        context.charge(len(items))
        for item in items:
            outcome = _COMPARISONS[operator](item, value, context)
            if outcome is UNDEFINED:
                return False
            if outcome is ERROR or outcome is decisive:
                return outcome
        return not decisive

    return apply


builtin("anyCompare")(_quantifier(decisive=True))
builtin("allCompare")(_quantifier(decisive=False))
