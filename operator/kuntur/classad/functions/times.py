"""The time, and spans of it."""

from kuntur.classad.context import Context
from kuntur.classad.functions.registry import builtin
from kuntur.classad.functions.types import to_integer
from kuntur.classad.values import ERROR, Special, Value

builtin("time")(lambda context: int(context.now))


@builtin("interval")
def _interval(context: Context, value: Value) -> Value:
    """Seconds as `days+hh:mm:ss`, less the leading fields that are zero."""
    total = to_integer(context, value)
    if isinstance(total, Special):
        return ERROR
    minutes, seconds = divmod(abs(total), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    text = f"{days}+{hours:02}:{minutes:02}:{seconds:02}".lstrip("0+:") or "0"
    return "-" + text if total < 0 else text
