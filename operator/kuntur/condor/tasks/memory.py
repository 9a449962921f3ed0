"""Translates the ways in which a submit file asks for more memory at a later start into `growMemory`."""

import math
import re
from contextlib import suppress
from typing import Any

from kuntur.api.pods.growth import LARGEST_FACTOR, SMALLEST_FACTOR, GrowMemory, format_memory, parse_memory
from kuntur.classad import Ad
from kuntur.condor.macros.values import mebibytes
from kuntur.condor.sources.causes import shown
from kuntur.condor.tasks.job_policy import MEMORY_HOLD
from kuntur.condor.tasks.settings import Settings

_LIST, _INCREASE, _MAX = "retry_request_memory", "retry_request_memory_increase", "retry_request_memory_max"
_MIB = 2**20
_MOST_STEPS = 10
"""How often a task may grow if its file sets no end to that."""


def reads_use(text: str) -> bool:
    """Whether a request depends on what the job has used, or on how often it has run."""
    return bool(re.search("usage|numjobstarts", text, re.I))


def split_sizes(text: str) -> list[str]:
    """Split a list of sizes. The last may be an expression, which can have commas of its own."""
    if re.match(r"\s*(?:[0-9]{1,2},[0-9]|[0-9]{3},0)", text):
        raise ValueError(f"a comma separates sizes, so {shown(text)} is a list; write it like 1.5GB or 4096")
    listed = re.match(r"(?:\s*[0-9.]+\s*[A-Za-z]{0,3}\s*,)*", text)
    assert listed is not None
    return [each.strip() for each in (*listed[0].split(",")[:-1], text[listed.end() :])]


def read_growth(settings: Settings, ad: Ad, first: int) -> dict[str, Any] | None:
    """Return `growMemory` for a job whose first request is this many MiB, or None if it does not grow."""
    keyword, sizes = _later_sizes(settings, ad, first)
    most = format_memory(max(sizes, default=0) * _MIB)
    if not sizes or not settings.read(keyword, lambda _: parse_memory(most), 0):
        return None
    factor = min(max(sizes[0] / first, SMALLEST_FACTOR), LARGEST_FACTOR)
    terms = GrowMemory(factor=math.ceil(round(factor * 100, 6)) / 100, max=most)
    if len(sizes) > 1 and any(
        abs(terms.after(before * _MIB) / (after * _MIB) - 1) > 0.01
        for before, after in zip((first, *sizes), sizes, strict=False)
    ):
        cause = f"a task's memory grows by a factor of {terms.factor:g} up to {terms.max}, not in these steps"
        settings.warn(keyword, cause)
    return {"factor": terms.factor, "max": terms.max}


def _later_sizes(settings: Settings, ad: Ad, first: int) -> tuple[str, list[int]]:
    """Return the keyword that decides the later requests, and those requests in MiB."""
    values, request = settings.values, settings.values["request_memory"]
    if later := settings.read("request_memory", split_sizes, list[str]())[1:]:
        return "request_memory", settings.read("request_memory", lambda _: _listed(later, ad, first), [])
    if reads_use(request):
        return "request_memory", settings.read("request_memory", lambda text: _repeated(text, ad, first), [])
    if _LIST in values or _INCREASE not in values:
        keyword = _LIST if _LIST in values else _MAX
        return keyword, settings.read(keyword, lambda text: _listed(split_sizes(text), ad, first), [])
    most = settings.read(_MAX, lambda text: _listed([text], ad, first)[0], 0)
    return _INCREASE, settings.read(_INCREASE, lambda text: _increased(text, ad, first, most), [])


def _next_size(text: str, ad: Ad, sizes: list[int]) -> int:
    """Evaluate a request for a job that has outgrown each of these sizes."""
    used = dict.fromkeys(("requestmemory", "memoryusage", "memoryprovisioned"), sizes[-1])
    counts = dict.fromkeys(("numjobstarts", "numholds"), len(sizes))
    return mebibytes(text, {**ad, **used, **counts, "lastholdreasoncode": MEMORY_HOLD})


def _listed(texts: list[str], ad: Ad, first: int) -> list[int]:
    sizes = [first]
    for text in texts:
        if (size := _next_size(text, ad, sizes)) <= sizes[-1]:
            raise ValueError(f"{size} MB is not more than the {sizes[-1]} MB that the task has before it")
        sizes.append(size)
    return sizes[1:]


def _repeated(text: str, ad: Ad, first: int) -> list[int]:
    sizes = [first]
    with suppress(ValueError):  # it reads an attribute that only HTCondor has
        while len(sizes) <= _MOST_STEPS and (size := _next_size(text, ad, sizes)) > sizes[-1]:
            sizes.append(size)
    return sizes[1:]


def _increased(text: str, ad: Ad, first: int, most: int) -> list[int]:
    """A size is added each time, and an expression gives the next request. With no `most`, only once."""
    sizes = [first]
    while len(sizes) == 1 or (sizes[-1] < most and len(sizes) <= _MOST_STEPS):
        size = _next_size(text, ad, sizes) + (0 if "requestmemory" in text.lower() else sizes[-1])
        if size <= sizes[-1]:
            raise ValueError("it must be a size, or an expression that raises RequestMemory")
        sizes.append(min(size, most or size))
    return [*sizes[1:], most] if sizes[-1] < most else sizes[1:]
