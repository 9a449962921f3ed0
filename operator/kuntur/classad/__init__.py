"""HTCondor's ClassAd expression language, bounded in time and memory. See docs/expressions.md."""

from kuntur.classad.ads import AdSource, pair_ads, read_ad
from kuntur.classad.context import MAX_STEPS, Context
from kuntur.classad.expression import Expression, check_expression, compile_expression
from kuntur.classad.keys import project
from kuntur.classad.literals import format_value
from kuntur.classad.parser import MAX_TEXT_BYTES
from kuntur.classad.syntax import ExpressionError
from kuntur.classad.values import ERROR, MAX_DEPTH, MAX_STRING_BYTES, UNDEFINED, Ad, Value, make_ad

__all__ = [
    "ERROR",
    "MAX_DEPTH",
    "MAX_STEPS",
    "MAX_STRING_BYTES",
    "MAX_TEXT_BYTES",
    "UNDEFINED",
    "Ad",
    "AdSource",
    "Context",
    "Expression",
    "ExpressionError",
    "Value",
    "check_expression",
    "compile_expression",
    "format_value",
    "make_ad",
    "pair_ads",
    "project",
    "read_ad",
]
