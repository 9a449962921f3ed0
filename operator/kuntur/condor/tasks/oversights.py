"""Warnings about lines of a submit file that HTCondor accepts, but that do not do what they seem to."""

from kuntur.condor.sources.causes import Causes, comment_hint
from kuntur.condor.syntax.description import Description
from kuntur.condor.syntax.statements import Assignment, Directive
from kuntur.condor.tasks.keywords import LAUNCH, layout_of

_TAKES_COMMENTS = "shell"


def warn_of_oversights(causes: Causes, description: Description, *, is_included: bool) -> None:
    for each in description.statements:
        if isinstance(each, Assignment) and (hint := comment_hint(each.line.text)):
            for keyword in layout_of((each.name,)).names.keys() & set(LAUNCH) - {_TAKES_COMMENTS}:
                causes.warn(each.line.place, f"the # and what follows are part of {keyword}{hint}")
    if is_included or not description.queues:
        return
    for each in reversed(description.statements):
        if isinstance(each, Directive) and each.word != "include":
            continue
        if not isinstance(each, Assignment):
            break
        layout = layout_of((each.name,))
        if layout.launch or layout.shape:
            cause = f"{each.name} is ignored, because it comes after the last queue statement; move it up"
            causes.warn(each.line.place, cause)
