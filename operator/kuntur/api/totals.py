"""The format of the saved totals, from which `kuntur q --totals` sums up a long queue without listing it."""

from typing import NamedTuple

TOTALS = "totals"
LONG_QUEUE = 2000
"""The number of Jobs from which the totals are saved and read."""
COUNTS = ("succeeded", "running", "idle", "failed")


class Sum(NamedTuple):
    """The Jobs of one namespace that are in one phase, and the sums of the counts in their statuses."""

    namespace: str
    phase: str
    jobs: int
    succeeded: int
    running: int
    idle: int
    failed: int
