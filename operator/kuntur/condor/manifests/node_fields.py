"""The fields by which a step fails, is retried and aborts as its nodes would under DAGMan."""

from collections.abc import Iterable
from typing import Any

import orjson

from kuntur.api import names
from kuntur.api.job import MOST_RETRIES
from kuntur.condor.manifests.folding import Arrays, Bundle
from kuntur.condor.manifests.limits import task_count
from kuntur.condor.sources.reading import Reading
from kuntur.condor.syntax.nodes import Dag, Node
from kuntur.condor.tasks.script_macros import COUNTS

_PROGRESS_VARIABLES = (
    names.STATUS_VARIABLE,
    names.RUNNING_STEPS_VARIABLE,
    names.SUCCEEDED_STEPS_VARIABLE,
    names.FAILED_STEPS_VARIABLE,
    names.BLOCKED_STEPS_VARIABLE,
)
_COUNTED_AS_ONE = "FAILED_COUNT and the other counts of nodes count steps, and some steps are not one node"
_TASKS_GO_ON = "in merged nodes a failed task does not remove its node's other tasks, and is retried alone"


def prepare_nodes(reading: Reading, dag: Dag, arrays: Arrays) -> None:
    """Decide which nodes need a step of their own, and refuse the rules that a step cannot keep."""
    scripts = (script for rules in {node.rules for node in dag.nodes} for script in rules.scripts.values())
    words = {word.upper() for script in scripts for word in script.words}
    is_counted = "failed_count" in reading.mentioned or not words.isdisjoint(COUNTS)
    for node in dag.nodes:
        rules = node.rules
        if node.kind == "noop" and (is_counted or node.final or rules.pre or rules.post or rules.abort_on):
            node.kind = "jobless"
        own = arrays.get(node, ())
        if len(own) > 1:
            _check_split(reading, node, len(own), is_counted)
        if is_counted:
            node.loses_if_merged = _COUNTED_AS_ONE
        elif task_count(*own) > 1:
            node.loses_if_merged = _TASKS_GO_ON
        if rules.unless_exit and own and (node.retry_forms or "retries" in own[0][0].shape.fields):
            node.retry_forms = node  # an array has one list of exit codes for both kinds of retry


def _check_split(reading: Reading, node: Node, steps: int, is_counted: bool) -> None:
    split = f"the tasks of node {node.name} differ in resources, so it becomes {steps} steps"
    if node.rules.pre or node.rules.post:
        reading.causes.refuse(node.place, f"{split}, which cannot share a script; split the node")
    elif node.retries:
        reading.causes.warn(node.place, f"{split}, each of which is retried by itself")
    if is_counted:
        reading.causes.warn(reading.start, _COUNTED_AS_ONE)


def warn_of_merging(reading: Reading, bundles: Iterable[Bundle]) -> None:
    for loss in {bundle.nodes[0].loses_if_merged: None for bundle in bundles if len(bundle.nodes) > 1}:
        if loss:
            reading.causes.warn(reading.start, f"nodes are merged to fit a Workflow, so {loss}")


def own_fields(node: Node, tasks: int, template: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the fields of a step that is one node or part of one, and those of its Job."""
    rules = node.rules
    step: dict[str, Any] = {
        "noop": node.kind == "jobless",
        "retries": node.retries,
        "retryAll": tasks > 1,
        "unlessExit": rules.unless_exit,
        "decidesResult": node.final,
    }
    if rules.abort_on:
        code, result = rules.abort_on
        step["abortOn"] = {"exitCode": code}
        if not result:
            step["abortOn"]["succeed"] = True
        elif result != code:
            step["abortOn"]["exitWith"] = result
    return step, {"maxFailures": 0} if tasks > 1 and "maxFailures" not in template else {}


def merged_fields(node: Node, template: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the same for a step in which each task is a node like this one."""
    if node.retry_forms:  # only a retry of the step can change the tasks
        return {"retries": node.retries}, {}
    job: dict[str, Any] = {}
    if node.retries:  # on the step, a retry would wait for the whole array
        job["retries"] = min((template.get("retries", 0) + 1) * (node.retries + 1) - 1, MOST_RETRIES)
        codes = template.get("exitCodes", {})
        if (code := node.rules.unless_exit) and code not in codes.get("requeue", ()):
            job["exitCodes"] = {**codes, "noRetry": [*codes.get("noRetry", ()), code]}
    return {}, job


def reads_progress(template: dict[str, Any]) -> bool:
    """Whether a template needs the variables of `progressVars`."""
    text = orjson.dumps(template).decode()
    return any(name in text for name in _PROGRESS_VARIABLES)
