"""Translates the keywords that retry, hold and remove a job into `retries`, `exitCodes` and `maxRuntime`."""

import re
from dataclasses import dataclass, field
from functools import lru_cache, partial

from kuntur.api.pods.growth import KILLED
from kuntur.classad import Ad, Expression, ExpressionError, Value, check_expression, compile_expression
from kuntur.condor.macros.values import BOOLEANS
from kuntur.condor.sources.causes import shown
from kuntur.condor.tasks.job_policy import (
    BY_POLICY,
    FOREVER,
    IDLE,
    KNOWN,
    MEMORY_HOLD,
    MOST_RUNS,
    RUNNING,
    JobPolicy,
)
from kuntur.condor.tasks.keywords import POLICY
from kuntur.condor.tasks.settings import Settings

_CODES = range(1, 256)
_SIGNALLED = range(129, 160)
"""A container that signal N kills has the exit code 128 + N."""
_TRANSFER_AND_TIME_HOLDS = (12, 13, 46, 47)
_RUNS_AFTER_SYSTEM_HOLDS = 10
_PERIODIC = ("periodic_remove", "periodic_hold")


@dataclass
class Retries:
    retries: int = 0
    no_retry: list[int] = field(default_factory=list)
    requeue: list[int] = field(default_factory=list)
    max_runtime: int | None = None
    warnings: list[tuple[str, str]] = field(default_factory=list)
    """Each is a keyword and a message."""


class _Untranslatable(Exception):
    """Its arguments are the cause, and then the keywords that may be to blame."""


def read_retries(settings: Settings, ad: Ad, max_retries: int | None, success: int) -> Retries | None:
    """Return what the job's expressions mean, or None if it has none or they are refused."""
    if (memory := ad.get("requestmemory")) and isinstance(memory, int):
        ad = {**ad, "memoryusage": memory, "residentsetsize": 1024 * memory}  # the limit allows no more
    found = {
        each: settings.read(each, partial(_expression, ad), None)
        for each in POLICY
        if each in settings.values
    }
    if not found or None in found.values():
        return None
    texts = {keyword: each.text for keyword, each in found.items() if each}
    if max_retries is not None:
        until = texts.pop("retry_until", "false")
        ends = (
            f"NumJobCompletions > {max_retries} || ExitCode =?= {success}",
            f"ExitCode =?= {until}" if until.isdecimal() else until,
            texts.get("on_exit_remove", "false"),
        )
        texts["on_exit_remove"] = " || ".join(f"({each})" for each in ends)
    read = {path[0] for each in found.values() if each for path in each.my_reads if path}
    try:
        retries = _translate(
            tuple(texts.items()), tuple(each for each in ad.items() if each[0] in read), success
        )
    except _Untranslatable as error:
        cause, *suspects = error.args
        settings.refuse(next(each for each in (*suspects, *found) if each in found), cause)
        return None
    for keyword, warning in retries.warnings:
        settings.warn(keyword if keyword in found else next(iter(found)), warning)
    return retries


def _expression(ad: Ad, text: str) -> Expression:
    expression = check_expression(str(BOOLEANS.get(text.lower(), text)))
    read = {path[0] if path else "" for path in (*expression.my_reads, *expression.target_reads)}
    if unknown := read - KNOWN - ad.keys():
        name = next((word for word in re.findall(r"\w+", text) if word.lower() in unknown), text)
        raise ValueError(
            f"Kuntur cannot act on {shown(name)}, only on the exit code, the starts and the run time"
        )
    return expression


@lru_cache(maxsize=256)
def _translate(
    texts: tuple[tuple[str, str], ...], ad: tuple[tuple[str, Value], ...], success: int
) -> Retries:
    try:
        policy = JobPolicy({keyword: compile_expression(text) for keyword, text in texts}, dict(ad))
    except ExpressionError as error:  # each was within the limits until they were joined
        cause = f"together with max_retries, {error.problem}"
        raise _Untranslatable(cause, "retry_until", "on_exit_remove") from None
    if not policy.completes(success):
        cause = f"a task that exits with {success} has succeeded, so Kuntur cannot hold it or run it again"
        raise _Untranslatable(cause, "on_exit_remove", "on_exit_hold")
    result = Retries()
    # The task's shell exchanges the exit codes 0 and `success`.
    runs = {code: policy.runs_after_exit(0 if code == success else code) for code in _CODES}
    written = " ".join(text for _, text in texts).lower()
    if "signal" in written:
        # Such a code may also be a script's own. It stands for the signal if the file asks which signal came.
        for code in _SIGNALLED:
            runs[code] = max(
                policy.runs_after_signal(code - 128), 1 if "exitsignal" in written else runs[code]
            )
    overrun = _limit_runtime(policy, result)
    _count_retries(policy, runs, overrun, result)
    if overrun and min(overrun, MOST_RUNS) != result.retries + 1:
        warning = f"a task that runs too long gets the same {result.retries:,} retries as one that fails"
        result.warnings.append(("periodic_remove", warning))
    if policy.holds_for_good:
        warning = "a task that HTCondor would leave held fails instead; `kuntur rerun --failed` runs it again"
        result.warnings.append(("on_exit_hold", warning))
    if result.requeue:
        warning = "a task that is requeued does not return its files; to keep them, use checkpoint_exit_code"
        result.warnings.append(("on_exit_remove", warning))
    if policy.delays_release and (result.retries or result.requeue):
        result.warnings.append(
            ("periodic_release", "a retry does not wait for the delay in periodic_release; see +RetryDelay")
        )
    return result


def _limit_runtime(policy: JobPolicy, result: Retries) -> float | None:
    """Set the longest run. Return how many times a job runs if it always exceeds that."""
    seconds, keyword = min((policy.seconds_until(each, RUNNING), each) for each in reversed(_PERIODIC))
    if not seconds:
        raise _Untranslatable(
            "this would stop a task that has not failed and is within its requests", keyword
        )
    if policy.seconds_until(keyword, RUNNING, runs=2) not in (0, seconds):
        raise _Untranslatable("every attempt of a task has the same time limit", keyword)
    for each in _PERIODIC:
        if policy.seconds_until(each, IDLE, runs=0) < FOREVER:
            if seconds == FOREVER:
                raise _Untranslatable(
                    "Kuntur has no limit on how long a task may wait; remove this line", each
                )
            result.warnings.append((each, f"{each} limits only how long a task runs, not how long it waits"))
    if seconds == FOREVER:
        return None
    # `> 3600` first holds at 3601.
    result.max_runtime = int(seconds - 1 if seconds % 10 == 1 and seconds > 1 else seconds)
    return 1 if keyword == "periodic_remove" else policy.runs_after_hold(BY_POLICY, "periodic_hold_subcode")


def _count_retries(policy: JobPolicy, runs: dict[int, float], overrun: float | None, result: Retries) -> None:
    """Set the fields that give each exit code its number of runs."""
    limits = set(runs.values()) - {1, FOREVER}
    if len(limits) > 1:
        cause = "exit codes cannot have different numbers of retries, unless the number is 0 or has no limit"
        raise _Untranslatable(cause, "periodic_release", "on_exit_remove", "retry_until")
    endless = [code for code, each in runs.items() if each == FOREVER]
    after_memory = policy.runs_after_hold(MEMORY_HOLD)
    if limits:
        most = limits.pop()
    elif len(endless) > len(runs) / 2:
        # Retries avoid the machines where a task has failed, and requeues do not.
        most, endless = MOST_RUNS, []
    else:
        most = max(overrun or 1, after_memory, *map(policy.runs_after_hold, _TRANSFER_AND_TIME_HOLDS))
        if most == FOREVER:
            most = _RUNS_AFTER_SYSTEM_HOLDS
            result.warnings.append(
                ("periodic_release", f"periodic_release starts a task at most {most} times")
            )
    result.retries, result.requeue = int(most) - 1, endless
    if result.retries:
        released = {KILLED} if after_memory > 1 else set()
        result.no_retry = [code for code, each in runs.items() if each == 1 and code not in released]
