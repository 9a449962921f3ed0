"""What it means for one piece of work to come after another. Jobs and the steps of a Workflow share this."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Literal, get_args

from pydantic import Field

from kuntur.api.fields.base import NAME_PATTERN, AnyCase, Model, Name

End = Literal["Succeeded", "Failed"]
When = Literal["Succeeded", "Failed", "Finished"]
MOST_DEPENDENCIES = 256


class Dependency(Model):
    job: Name = Field(max_length=63)
    """The name of a Job in the same namespace."""
    when: Annotated[When, AnyCase] = "Succeeded"
    """How that Job must end: Succeeded, Failed, or Finished for either of them. Defaults to Succeeded."""


def parse_dependencies(text: str) -> list[dict[str, str]]:
    """Read a list such as `prepare, check:Failed` as the entries of `spec.after`."""
    entries = []
    for entry in text.split(","):
        name, colon, when = (part.strip() for part in entry.partition(":"))
        when = when.title() if colon else "Succeeded"
        if not re.fullmatch(NAME_PATTERN, name) or when not in get_args(When):
            raise ValueError(f"{entry.strip()[:80]!r} is not of the form JOB, JOB:Failed or JOB:Finished")
        entries.append({"job": name, "when": when})
    return entries


def each_job_once(after: list[Dependency]) -> list[Dependency]:
    for name, times in Counter(each.job for each in after).items():
        if times > 1:
            raise ValueError(f"{name} is listed {times} times; to accept either end, use `when: Finished`")
    return after


def meets(end: str | None, when: When) -> bool:
    """Whether work that has ended in this way, or with None has not ended, lets the work after it start."""
    return end == when or (when == "Finished" and end is not None)


def format_cycle(names: Sequence[str]) -> str:
    """Format the names of work that waits in a circle. The first name is also the last."""
    return " → ".join(names if len(names) <= 20 else [*names[:10], "…", *names[-5:]])
