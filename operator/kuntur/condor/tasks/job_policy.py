"""What HTCondor's on_exit_* and periodic_* expressions do with a job that ends in the same way every time.

The expressions are evaluated, not matched against patterns, so every way of writing a rule gives the same
answer.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping
from functools import partial

from kuntur.api.job import MOST_RETRIES
from kuntur.classad import UNDEFINED, Ad, Context, Expression, Value

MOST_RUNS = MOST_RETRIES + 1
FOREVER = math.inf
IDLE, RUNNING, HELD = 1, 2, 5
"""The values of JobStatus."""
BY_POLICY = 3
"""The HoldReasonCode of a job that its own expressions held."""
MEMORY_HOLD = 34
"""The HoldReasonCode of a job that used more memory than it requested."""

_RUNS_TRIED_ONE_BY_ONE = 20
_START = 1_700_000_000
_LONGEST = 10 * 365 * 86_400
_COUNTERS = ("numjobstarts", "numshadowstarts", "jobruncount")
_DATES = ("qdate", "jobstartdate", "jobcurrentstartdate", "jobcurrentstartexecutingdate", "shadowbday")
_OF_AN_END = ("exitcode", "exitstatus", "exitbysignal", "exitsignal", "holdreasoncode", "holdreasonsubcode")
_NEVER_COUNTED = ("numrestarts", "numshadowexceptions", "numjobreconnects", "cumulativesuspensiontime")
KNOWN = frozenset(
    (
        *(*_COUNTERS, *_DATES, *_OF_AN_END, "numjobcompletions", "numholds", "numsystemholds", "jobstatus"),
        *("enteredcurrentstatus", "currenttime", "remotewallclocktime", *_NEVER_COUNTED),
    )
)
"""The attributes of a job's history that the expressions may read."""


class JobPolicy:
    def __init__(self, expressions: Mapping[str, Expression], ad: Ad) -> None:
        """`expressions` are by keyword, and `ad` has the job's own attributes."""
        self._expressions = expressions
        self._ad = {**ad, **dict.fromkeys((*_DATES, "enteredcurrentstatus"), _START)}
        self.holds_for_good = False
        """Whether one of the ends that were asked about leaves the job held by its own expressions."""
        self.delays_release = False
        """Whether one of those ends makes the job wait before it is released."""

    def runs_after_exit(self, code: int) -> float:
        """How many times the job runs if it always exits with this code."""
        return self._runs(
            partial(self._stays_out, {"exitcode": code, "exitstatus": code, "exitbysignal": False})
        )

    def runs_after_signal(self, signal: int) -> float:
        return self._runs(partial(self._stays_out, {"exitsignal": signal, "exitbysignal": True}))

    def runs_after_hold(self, code: int, subcode_keyword: str = "") -> float:
        return self._runs(lambda runs: self._stays_held({}, code, subcode_keyword, runs))

    def completes(self, code: int) -> bool:
        """Whether a job that exits with this code is over at once, and is not held."""
        ad = self._job(RUNNING, 1, {"exitcode": code, "exitstatus": code, "exitbysignal": False})
        return not self._fires("on_exit_hold", ad) and self._leaves(ad)

    def seconds_until(self, keyword: str, status: int, runs: int = 1) -> float:
        """How long a job may be idle or running before a periodic expression fires."""
        return self._seconds_until(keyword, self._job(status, runs, {}))

    def _runs(self, is_last: Callable[[int], bool]) -> float:
        for runs in range(1, _RUNS_TRIED_ONE_BY_ONE):
            if is_last(runs):
                return runs
        if not is_last(MOST_RUNS):
            return FOREVER
        return bisect_left(range(MOST_RUNS), True, _RUNS_TRIED_ONE_BY_ONE, key=is_last)

    def _stays_out(self, end: Ad, runs: int) -> bool:
        ad = self._job(RUNNING, runs, end)
        if self._fires("periodic_hold", ad):
            return self._stays_held(end, BY_POLICY, "periodic_hold_subcode", runs)
        if self._fires("periodic_remove", ad):
            return True
        if self._fires("on_exit_hold", ad):
            return self._stays_held(end, BY_POLICY, "on_exit_hold_subcode", runs)
        return self._leaves(ad) or self._cannot_restart(end, runs)

    def _leaves(self, ad: Ad) -> bool:
        return self._value("on_exit_remove", ad) not in (False, 0)

    def _stays_held(self, end: Ad, code: int, subcode_keyword: str, runs: int) -> bool:
        ad = self._job(HELD, runs, end)
        subcode = self._value(subcode_keyword, ad)
        ad |= {"holdreasoncode": code, "holdreasonsubcode": 0 if subcode is UNDEFINED else subcode}
        ad |= {"numholds": runs, "numsystemholds": runs * (code != BY_POLICY)}
        if not (at_once := self._fires("periodic_release", ad)) and not self._fires(
            "periodic_release", ad, _LONGEST
        ):
            self.holds_for_good |= code == BY_POLICY and not self._fires("periodic_remove", ad, _LONGEST)
            return True
        until = partial(self._seconds_until, ad=ad)
        if (
            not at_once
            and (removal := until("periodic_remove")) < FOREVER
            and removal < until("periodic_release")
        ):
            return True
        self.delays_release |= not at_once
        return self._cannot_restart(end, runs)

    def _cannot_restart(self, end: Ad, runs: int) -> bool:
        return any(
            self._fires(keyword, self._job(status, starts, end))
            for keyword in ("periodic_remove", "periodic_hold")
            if keyword in self._expressions
            for status, starts in ((IDLE, runs), (RUNNING, runs + 1))
        )

    def _job(self, status: int, runs: int, end: Ad) -> dict[str, Value]:
        counts = {**dict.fromkeys(_COUNTERS, runs), "numjobcompletions": runs if end else 0}
        zeros = dict.fromkeys(("numholds", "numsystemholds", *_NEVER_COUNTED), 0)
        return {**self._ad, **zeros, **counts, **end, "jobstatus": status}

    def _seconds_until(self, keyword: str, ad: Ad) -> float:
        if self._fires(keyword, ad):
            return 0
        if not self._fires(keyword, ad, _LONGEST):
            return FOREVER
        return bisect_left(range(_LONGEST), True, key=partial(self._fires, keyword, ad))

    def _fires(self, keyword: str, ad: Ad, seconds: int = 0) -> bool:
        value = self._value(keyword, ad, seconds)
        return isinstance(value, int | float) and bool(value)

    def _value(self, keyword: str, ad: Ad, seconds: int = 0) -> Value:
        if not (expression := self._expressions.get(keyword)):
            return UNDEFINED
        ran = seconds if ad["jobstatus"] == RUNNING else 0
        return expression.evaluate({**ad, "remotewallclocktime": ran}, {}, Context(_START + seconds))
