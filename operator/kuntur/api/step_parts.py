"""The different Jobs that one step can have: its own, those of its retries, and those of its scripts.

Each is described as a plain step, so that all are checked and written in the same way.
"""

from collections.abc import Container, Iterator, Mapping
from typing import Any, NamedTuple

from kuntur.api.step_labels import LONGEST_LABEL, SCRIPTS, script_name
from kuntur.api.step_rules import StepJob
from kuntur.api.workflow import Step


class Part(NamedTuple):
    step: Step
    path: tuple[str | int, ...]
    """Where the part's `job` is written in the step's manifest."""
    follows: Mapping[str, Step]
    """The parts of the same step that run before this one, by name. Their outputs can be its inputs."""

    @property
    def prefix(self) -> str:
        """The path as the start of a field's name, such as `pre.` or `onRetry[0].`."""
        return "".join(f"{each}." if isinstance(each, str) else f"[{each}]." for each in self.path).replace(
            ".[", "["
        )


def parts_of(step: Step) -> Iterator[Part]:
    follows: dict[str, Step] = {}
    if pre := script_of(step, "pre"):
        yield Part(pre, ("pre",), {})
        follows = {pre.name: pre}
    yield Part(step, (), follows)
    for place, changes in enumerate(step.on_retry):
        path = ("onRetry", place) if "job" in changes.model_fields_set else ()
        yield Part(as_retried(step, place + 1), path, follows)
    if post := script_of(step, "post"):
        yield Part(post, ("post",), {**follows, step.name: step})
    if hold := script_of(step, "hold"):
        yield Part(hold, ("onHold",), follows)


def script_of(step: Step, script: str) -> Step | None:
    """Return the step's script, one of `SCRIPTS`, or None if the step does not have it."""
    found: StepJob | None = step.on_hold if script == "hold" else getattr(step, script)
    if found is None:
        return None
    name = script_name(step.name, script)
    return Step.model_construct(name=name, template_name=found.template_name, job=found.job, vars=found.vars)


def as_retried(step: Step, retry: int) -> Step:
    """Return the step with the changes that `onRetry` makes for this retry. The first try is retry 0."""
    if not (retry and step.on_retry):
        return step
    changes = step.on_retry[min(retry, len(step.on_retry)) - 1]
    return step.model_copy(update={field: getattr(changes, field) for field in changes.model_fields_set})


def written_jobs(step: Mapping[str, Any]) -> Iterator[Any]:
    """Yield every partial Job spec in the manifest of a step, which may not have been checked."""
    retries = step.get("onRetry")
    for holder in (step, *map(step.get, SCRIPTS.values()), *(retries if isinstance(retries, list) else ())):
        if isinstance(holder, dict) and holder.get("job"):
            yield holder["job"]


def rule_problems(step: Step, names: Container[str], inner_names: Container[str]) -> Iterator[str]:
    """Yield the mistakes in a step's own rules, given the names of all steps and of its nested ones."""
    if step.decides_result and not step.final:
        yield "decidesResult: only the final step can decide the result"
    if step.abort_on and step.final:
        yield "abortOn: nothing is left to abort after the final step"
    if step.noop and (step.job.keys() - {"priority"} or step.template_name or step.nests):
        yield "noop: such a step takes no templateName or Workflow, and its job may set only priority"
    changes_job = any(each.model_fields_set - {"vars"} for each in step.on_retry)
    if (step.noop and step.on_retry) or ((step.noop or step.nests) and (changes_job or step.on_hold)):
        yield "onRetry and onHold are only for a step that runs a Job, but a Workflow's vars may change"
    for script, field in SCRIPTS.items():
        if part := script_of(step, script):
            if len(part.name) > LONGEST_LABEL:
                yield f"{field}: the script's name {part.name} is over {LONGEST_LABEL} characters long"
            elif part.name in names or script in inner_names:
                yield f"{field}: the script's name {part.name} is also a step's; rename that step"
