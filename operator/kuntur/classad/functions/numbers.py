"""Rounding and powers."""

import math
from collections.abc import Callable

from kuntur.classad.context import Context
from kuntur.classad.functions.registry import builtin
from kuntur.classad.functions.types import to_real, truncate
from kuntur.classad.operators import quotient
from kuntur.classad.values import ERROR, MAX_INTEGER, MIN_INTEGER, Special, Value, wrap

_NEGLIGIBLE_QUANTUM = 1e-8


def _rounding(to_whole: Callable[[float], int]) -> Callable[[Context, Value], Value]:
    def apply(context: Context, value: Value) -> Value:
        if type(value) is int:
            return value
        real = to_real(context, value)
        if isinstance(real, Special):
            return ERROR
        return truncate(to_whole(real) if math.isfinite(real) else real)

    return apply


builtin("floor")(_rounding(math.floor))
builtin("ceiling")(_rounding(math.ceil))
builtin("ceil")(_rounding(math.ceil))
builtin("round")(_rounding(round))


@builtin("pow")
def _pow(context: Context, base: Value, exponent: Value) -> Value:
    if type(base) is int and type(exponent) is int and exponent >= 0:
        if abs(base) > 1 and exponent >= 64:
            return MIN_INTEGER
        power: int = base**exponent
        return power if abs(power) <= MAX_INTEGER else MIN_INTEGER
    base, exponent = to_real(context, base), to_real(context, exponent)
    if isinstance(base, Special) or isinstance(exponent, Special):
        return ERROR
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        # Python raises where C returns NaN or an infinity.
        if base < 0 and not exponent.is_integer():
            return math.nan
        return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf


@builtin("quantize")
def _quantize(context: Context, value: Value, quanta: Value) -> Value:
    """The first of `quanta` that is large enough, or else the next multiple of the last."""
    real = to_real(context, value)
    if isinstance(real, Special):
        return ERROR
    if not isinstance(quanta, tuple):
        return _next_multiple(context, value, real, quanta)
    context.charge(len(quanta))
    for quantum in quanta:
        size = to_real(context, quantum)
        if isinstance(size, Special):
            return ERROR
        if size >= real:
            return quantum
    return _next_multiple(context, value, real, quanta[-1]) if quanta else value


def _next_multiple(context: Context, value: Value, real: float, quantum: Value) -> Value:
    size = to_real(context, quantum)
    if isinstance(size, Special):
        return ERROR
    if abs(size) <= _NEGLIGIBLE_QUANTUM:
        return value
    if type(value) is int and type(quantum) is int:
        return wrap(quotient(wrap(value + quantum - 1), quantum) * quantum)
    ratio = real / size
    return (math.copysign(math.ceil(ratio), ratio) if math.isfinite(ratio) else ratio) * size
