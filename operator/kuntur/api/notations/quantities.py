"""Kubernetes quantities, such as 500m and 4Gi."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache

Amounts = dict[str, int]
"""Resource names to whole amounts: millicores for cpu, and bytes or pieces for the rest."""

_BINARY = {f"{prefix}i": 1024**power for power, prefix in enumerate("KMGTPE", 1)}
_DECIMAL = {prefix: Decimal(1000) ** power for power, prefix in enumerate([*"num", "", *"kMGTPE"], -3)}
_QUANTITY = re.compile(r"\+?((?:[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?)(\w*)")
_VAST = re.compile(r"[1-9][0-9]*e[1-9][0-9]{2,}|[1-9][0-9]{30,}[kMGTPE]?")
"""The API server stores numbers of any size, and a pod that has one must still be read. It counts as 1e99."""


def parse_quantity(written: object) -> Decimal:
    text = str(written).strip()
    match = _QUANTITY.fullmatch(text)
    factor = match and (_BINARY.get(match[2]) or _DECIMAL.get(match[2]))
    if not match or not factor:
        raise ValueError(f"{text[:40]!r} is not a quantity; write it like 2, 500m or 4Gi")
    return Decimal(match[1]) * factor


def parse_amounts(written: Mapping[str, object] | None) -> Amounts:
    return {name: _amount(name == "cpu", str(each)) for name, each in (written or {}).items()}


@lru_cache(maxsize=4096)
def _amount(in_thousandths: bool, text: str) -> int:
    amount = parse_quantity("1e99" if _VAST.fullmatch(text) else text)
    return math.ceil(amount * (1000 if in_thousandths else 1))


def format_amount(name: str, amount: int) -> str:
    if name == "cpu":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    for suffix, factor in reversed(_BINARY.items()):
        if amount and amount % factor == 0:
            return f"{amount // factor}{suffix}"
    return str(amount)
