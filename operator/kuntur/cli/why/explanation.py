"""The findings of `kuntur why` as readable text."""

from collections.abc import Callable, Iterator
from typing import Any

from kuntur.api.metadata import external_jobs
from kuntur.cli.queue import starts
from kuntur.cli.render.amounts import figure, in_words
from kuntur.cli.render.tables import format_table
from kuntur.client.pool.standings import AMOUNTS
from kuntur.kube.client import Object
from kuntur.remarks import counted
from kuntur.scheduling.model.costs import CORES
from kuntur.scheduling.reports.amounts import is_gpu

_ANSWERS = {"Yes": "Yes", "Perhaps": "Perhaps", "No": "Not as things are"}
_CLAUSES_SHOWN = 10
_GROUPS_NAMED = 5
_HINTS = {
    ("Job", "Failed"): (
        "`kuntur q {name}` shows the failures, and `kuntur rerun {name} --failed` tries again."
    ),
    ("Workflow", "Failed"): "`kuntur q {name}` shows the steps, and `kuntur resume {outermost}` goes on.",
    (external_jobs.KIND, external_jobs.INACTIVE): (
        "None of its pods waits or runs. Its own controller knows whether it has finished."
    ),
}


def paragraphs(found: Object, *, wide: bool = False) -> Iterator[list[str]]:
    yield list(_state(found))
    if "step" in found:
        yield from paragraphs(found["step"], wide=wide)
    if "machines" in found:
        parts = _causes, _clauses, _machine_clauses, _unknown, _obstacles, _gang, _room, _limits, _standing
        for part in (*parts, *[_weights] * wide):
            if lines := list(part(found)):
                yield lines
    if found.get("start"):
        yield list(starts.paragraph(found["start"]))
    if "missingRight" in found:
        yield [f"That is the Job's own status. A fuller analysis is left out, since {found['missingRight']}."]
    if "canStart" in found:
        yield [f"Can it ever start? {_ANSWERS[found['canStart']]}: {found['verdict']}."]


def _state(found: Object) -> Iterator[str]:
    is_external = found["kind"] == external_jobs.KIND
    title = found["name"] if is_external else f"{found['kind']} {found['name'].rstrip('/')}"
    if "phase" not in found:
        yield f"{title} has no status yet. If none appears, no operator is running."
        return
    counts = ", ".join(
        f"{found[each]:,} {each}" for each in ("idle", "running", "succeeded", "failed") if found[each]
    )
    yield f"{title}: {found['phase']} ({counts or ('no pods' if is_external else 'not counted yet')})"
    if "reason" in found:
        yield f"{found['reason']}: {found['message']}"
    if len(sets := found.get("waiting", ())) > 1:
        yield "Its waiting pods differ:"
        for each in sets:
            is_other = each.get("message") not in (None, found.get("message"))
            cause = f": {each['reason']}: {each['message']}" if is_other else ""
            examined = " (examined below)" * (each["id"] == found.get("examined"))
            yield f"  {counted(each['count'], 'pod')} like {each['pod']}{examined}{cause}"
    if hint := _HINTS.get((found["kind"], found["phase"])):
        yield hint.format(name=found["name"].rstrip("/"), outermost=found["name"].partition("/")[0])


def _listed(amounts: dict[str, str]) -> str:
    return ", ".join(f"{amount} {name}" for name, amount in amounts.items())


def _table(heading: str, rows: list[Object], field: str) -> Iterator[str]:
    cells = ([f"{each['rejects']:,}", f"{each['left']:,}", each[field]] for each in rows)
    return (f"  {line}" for line in format_table(["rejects", "left", heading], cells)) if rows else iter(())


def _causes(found: Object) -> Iterator[str]:
    pool = counted(found["machines"], "machine")
    yield f"A task asks for {_listed(found['requests'])}. Of {pool}, {found['matching']:,} could run one."
    yield from _table("machines that are", found["causes"], "message")


def _clauses(found: Object) -> Iterator[str]:
    return _table("clause of spec.requirements", found["clauses"], "text")


def _machine_clauses(found: Object) -> Iterator[str]:
    def worded(clause: Object) -> str:
        value = "true" if clause["field"] == "preempt" else "undefined" if clause["undefined"] else "not true"
        return f"{clause['field']}: {clause['text']} is {value}"

    if rows := found["machineClauses"]:
        cells = ([f"{each['rejects']:,}", each["example"], worded(each)] for each in rows[:_CLAUSES_SHOWN])
        table = format_table(["rejects", "such as", "clause of the machine's own terms"], cells)
        yield from (f"  {line}" for line in table)
    if len(rows) > _CLAUSES_SHOWN:
        yield f"  ... and {len(rows) - _CLAUSES_SHOWN:,} more, which -o json lists"


def _unknown(found: Object) -> Iterator[str]:
    for each in found["unknownAttributes"]:
        hint = f"; did you mean {each['nearest']}?" if each["nearest"] else "."
        yield f"spec.{each['field']} reads {each['name']}, which no machine has{hint}"


def _obstacles(found: Object) -> Iterator[str]:
    if found["matching"]:
        yield f"Of those, {found['available']:,} could take a task now."
        yield from _table("machines that are", found["obstacles"], "message")


def _gang(found: Object) -> Iterator[str]:
    if not (gang := found.get("gang")) or not found["matching"] or found.get("idle") == 0:
        return
    size, now, most = gang["size"], gang["fitNow"], gang["fitWhenEmpty"]
    if most < size:
        yield f"Of a gang's {size:,} members, {now:,} would fit now. Even the empty pool takes only {most:,}."
    elif now < size:
        yield f"Of a gang's {size:,} members, {now:,} would fit now. The rest wait for {gang['restWaitFor']}."
        if now and (best := gang["roomiest"]):
            yield f"The most room is on the machines with {best['label']}={best['value']}."
    else:
        yield f"All {size:,} members of a gang would fit in the room that is free now."


def _room(found: Object) -> Iterator[str]:
    for words, field in (("room on offer", "largestRoom"), ("machine that would do", "largestMachine")):
        if room := found[field]:
            yield f"The largest {words}: {_listed(room['amounts'])}, on {room['machine']}."
    if window := found["nextWindow"]:
        yield f"The next window that is long enough opens at {window['opens']}, on {window['machine']}."


def _limits(found: Object) -> Iterator[str]:
    if job_class := found["jobClass"]:
        runtime = f", and a task may run for {found['maxRuntime']}" if found["maxRuntime"] else ""
        yield f"The Job is in class {job_class}{runtime}."
    for each in found["limits"]:
        taken = f"; in use: {each['taken']}" if each["taken"] else ""
        yield f"A task counts as {each['needs']} toward {each['limit']}{taken}."
    for each in found["resourceQuotas"]:
        taken = f"{each['taken']} of {each['most']} are taken"
        yield f"ResourceQuota {each['name']}: a task needs {each['needs']} {each['resource']}, and {taken}."
    for each in found["concurrencyLimits"]:
        taken = f"{figure(each['taken'])} of {figure(each['most'])} are taken"
        end = ":" if each["holders"] else "."
        yield f"{each['name']}: a task needs {figure(each['needs'])}, and {taken}{end}"
        yield from (f"  {figure(amount)} by {job}" for job, amount in each["holders"].items())


def _share(amounts: Object, say: Callable[[Any], str]) -> str:
    return "holds {}; it is due {}; it wants {}".format(*(say(amounts[field]) for field in AMOUNTS))


def _standing(found: Object) -> Iterator[str]:
    if own := found["submitter"]:
        yield f"Submitter {own['name']} {_share(own['amounts'], in_words)}."
        yield from _place(own)
        yield from (f"It is under {limit}." for limit in own["limits"])
    if group := found["group"]:
        yield f"Group {group['name']} {_share(group['amounts'], in_words)}."
        yield f"The group's quota is {in_words(group['amounts']['quota'])}."


def _place(own: Object) -> Iterator[str]:
    wanted = "cores" if own["resource"] == CORES else "GPUs" if is_gpu(own["resource"]) else own["resource"]
    wanted += " in an express class" * own["express"]
    if own["place"] and own["waiting"] == 1:
        yield f"No other submitter waits for {wanted}{' outside the express classes' * own['expressAhead']}."
    elif own["place"]:
        yield f"It is number {own['place']:,} of the {own['waiting']:,} submitters that wait for {wanted}."
    if own["place"] and own["expressAhead"]:
        yield "Tasks of an express class are waiting too, and they go first."
    if ahead := [f"group {name}" if name else "work in no group" for name in own["groupsAhead"]]:
        more = [f"{len(ahead) - _GROUPS_NAMED:,} more"] * (len(ahead) > _GROUPS_NAMED)
        yield f"The groups' quotas put these ahead of it: {', '.join(ahead[:_GROUPS_NAMED] + more)}."


def _weights(found: Object) -> Iterator[str]:
    if own := found["submitter"]:
        yield f"In weight, submitter {own['name']} {_share(own, figure)}."
        yield f"Its effective priority is {figure(own['effectivePriority'])}."
    if group := found["group"]:
        quota = figure(group["quota"])
        yield f"In weight, group {group['name']} {_share(group, figure)}; its quota is {quota}."
