"""Ads that are written as text, whose attributes may be expressions."""

import json
from dataclasses import dataclass
from typing import TypeAlias

from kuntur.classad.compiler import compile_formulas
from kuntur.classad.context import Context
from kuntur.classad.parser import parse_ad
from kuntur.classad.scopes import Formula, LazyAd
from kuntur.classad.syntax import ExpressionError
from kuntur.classad.values import Ad, make_ad


@dataclass(frozen=True, slots=True)
class _WrittenAd:
    formulas: dict[str, Formula]


AdSource: TypeAlias = Ad | _WrittenAd


def read_ad(text: str) -> AdSource:
    """Read a JSON object, a ClassAd literal or lines of `Name = expression`. Raise `ExpressionError`."""
    if not text.lstrip().startswith("{"):
        return _WrittenAd(compile_formulas(parse_ad(text), nested=False))
    try:
        return make_ad(json.loads(text))
    except json.JSONDecodeError as error:
        raise ExpressionError(error.pos + 1, f"invalid JSON: {error.msg}") from None
    except (ValueError, RecursionError):
        raise ExpressionError(1, "the JSON is nested too deeply or has too long a number") from None


def pair_ads(my: AdSource, target: AdSource, context: Context) -> tuple[Ad, Ad]:
    """Make each ad the other's TARGET, for evaluations with this context."""
    first, second = (
        LazyAd(source.formulas, None, {}, context) if isinstance(source, _WrittenAd) else source
        for source in (my, target)
    )
    for ad, other in ((first, second), (second, first)):
        if isinstance(ad, LazyAd):
            ad.target = other
    return first, second
