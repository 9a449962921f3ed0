"""Durations and instants as users and Kubernetes write them. Both are seconds inside the program."""

import re
from datetime import UTC, datetime

_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_AMOUNT = r"[0-9]{1,9}(\.[0-9]{1,9})?"
DURATION_PATTERN = rf"^ *([0-9]{{1,9}}|({_AMOUNT} *[dhmsDHMS] *){{1,4}}) *$"
LONGEST_SECONDS = 100 * 365 * 86_400


def parse_duration(written: object) -> float:
    text = str(written)
    if not re.fullmatch(DURATION_PATTERN, text):
        raise ValueError(f"{text[:40]!r} is not a duration; write 90s, 1h30m, 2d or whole seconds")
    parts = re.findall(r"([0-9.]+) *([dhms]?)", text.lower())
    seconds = sum(float(amount) * _SECONDS[unit or "s"] for amount, unit in parts)
    if seconds > LONGEST_SECONDS:
        raise ValueError(f"{text} is longer than 100 years")
    return seconds


def format_duration(seconds: float) -> str:
    rest, parts = round(seconds), []
    for unit, size in _SECONDS.items():
        amount, rest = divmod(rest, size)
        if amount:
            parts.append(f"{amount}{unit}")
    return "".join(parts) or "0s"


def parse_time(text: str) -> float:
    try:
        instant = datetime.fromisoformat(text.upper())
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a time; write it like 2026-03-02T09:00:00Z") from None
    if instant.tzinfo is None:
        example = "" if ":" in text else f" after a time of day, as in {instant.isoformat()}Z"
        raise ValueError(f"{text} has no time zone; add Z or an offset such as +01:00{example}")
    return instant.timestamp()


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def format_micro_time(seconds: float) -> str:
    """Format a time with microseconds, as a Lease requires."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
