"""`kuntur history` and `kuntur usage`. They ask the gateway, or the database if they are given its URL."""

import time
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from kuntur.cli.options import AllNamespaces, Context, HistoryUrl, Kubeconfig, Target
from kuntur.cli.reports.history import Output, print_attempts, print_jobs, print_usage
from kuntur.errors import UserError
from kuntur.remarks import tell

if TYPE_CHECKING:
    from kuntur.history.rows import AttemptRow, JobRow
    from kuntur.history.selection import Filter, Period
    from kuntur.history.tally import Usage

_R = TypeVar("_R", "AttemptRow", "JobRow")

_TIMES = "Give a date or a time, which is in UTC unless it has a zone, or how long ago, such as 7d."
_From = Annotated[
    str | None, typer.Option("--from", metavar="TIME", help=f"The start of the period. {_TIMES}")
]
_To = Annotated[
    str | None, typer.Option("--to", metavar="TIME", help="The end of the period, which is not included.")
]
_User = Annotated[str | None, typer.Option(help="Include only Jobs with this spec.user.")]
_Submitter = Annotated[str | None, typer.Option(help="Include only this submitter's Jobs.")]
_Group = Annotated[str | None, typer.Option(help="Include only this accounting group's Jobs.")]
_Machine = Annotated[str | None, typer.Option(help="Include only attempts on this machine.")]
_Workflow = Annotated[str | None, typer.Option(help="Include only this Workflow's Jobs.")]
_Outcome = Annotated[str | None, typer.Option(help="Include only this outcome, such as Failed or Evicted.")]
_Output = Annotated[Output, typer.Option("--output", "-o", case_sensitive=False, help="The output format.")]

_USAGE_KEYS = {
    "group": "group_name",
    "user": "user_name",
    **{name: name for name in ("submitter", "namespace", "workflow", "job", "machine", "outcome", "month")},
}


def history(
    job: Annotated[
        str | None,
        typer.Argument(help="A Job, a Workflow, WORKFLOW/STEP or job.batch/NAME. It may have been removed."),
    ] = None,
    jobs: Annotated[bool, typer.Option("--jobs", help="List finished jobs instead of attempts.")] = False,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace",
            "-n",
            help="The namespace. Default: that of the context, or all without a kubeconfig.",
        ),
    ] = None,
    all_namespaces: AllNamespaces = False,
    index: Annotated[
        int | None, typer.Option(min=0, max=2**31 - 1, help="Include only the task with this index.")
    ] = None,
    user: _User = None,
    submitter: _Submitter = None,
    group: _Group = None,
    machine: _Machine = None,
    outcome: _Outcome = None,
    workflow: _Workflow = None,
    start: _From = None,
    end: _To = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="Show at most this many rows.")] = 100,
    output: _Output = Output.TABLE,
    url: HistoryUrl = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """List past attempts, or finished jobs, starting with the latest.

    The command asks the gateway, which shows the namespaces whose Jobs you may list. With --history, it reads
    the database instead.

    \b
    Examples:
      kuntur history sweep --index 8412
      kuntur history --jobs --from 7d
    """
    from kuntur.history.rows import AttemptRow, JobRow
    from kuntur.history.selection import Filter

    if jobs and (index is not None or machine is not None):
        raise UserError("--index and --machine select attempts, so they do not go with --jobs")
    target, period = Target(kubeconfig, context, namespace), _period(start, end)
    namespace = None if all_namespaces else namespace or _own_namespace(kubeconfig, context)
    wanted = Filter(
        namespace=namespace,
        workflow=workflow,
        task_index=index,
        user_name=user,
        submitter=submitter,
        group_name=group,
        machine=machine,
        outcome=_outcome(outcome, of_jobs=jobs),
    )
    meanings = _meanings(job, wanted) if job else [wanted]

    def latest(kind: type[_R]) -> list[_R]:
        return next(
            filter(None, (_latest(url, target, kind, each, period, limit + 1) for each in meanings)), []
        )

    if jobs:
        found = len(finished := latest(JobRow))
        print_jobs(finished[:limit], output, namespaces=namespace is None)
    else:
        found = len(attempts := latest(AttemptRow))
        print_attempts(attempts[:limit], output, namespaces=namespace is None)
    if found > limit:
        tell(f"these are the latest {limit:,}; raise --limit for more")
    elif not found:
        where = f" in the namespace {namespace!r}; -A looks in all" if namespace else ""
        tell(f"the history has none{where}")


def usage(
    start: _From = None,
    end: _To = None,
    by: Annotated[
        str, typer.Option(help=f"What to group by, separated by commas: {', '.join(_USAGE_KEYS)}.")
    ] = "group,user",
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="The namespace. Default: all that you may read.")
    ] = None,
    all_namespaces: AllNamespaces = False,
    user: _User = None,
    submitter: _Submitter = None,
    group: _Group = None,
    machine: _Machine = None,
    outcome: _Outcome = None,
    workflow: _Workflow = None,
    running: Annotated[bool, typer.Option(help="Count the tasks that are still running, up to now.")] = True,
    output: _Output = Output.TABLE,
    url: HistoryUrl = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Add up the CPU, GPU and memory hours of a period. Memory is in GiB, and months are in UTC.

    \b
    Examples:
      kuntur usage --by month
      kuntur usage --from 30d --by user,job -o csv
    """
    from kuntur.history.selection import Filter

    keys = [key.strip().lower() for key in by.split(",")]
    if unknown := [key for key in keys if key not in _USAGE_KEYS]:
        raise UserError(f"--by cannot be {unknown[0][:40]!r}; choose among {', '.join(_USAGE_KEYS)}")
    if {"job", "workflow"}.intersection(keys) and "namespace" not in keys:  # unique only in a namespace
        keys.insert(0, "namespace")
    keys = list(dict.fromkeys(keys))
    wanted = Filter(
        namespace=None if all_namespaces else namespace,
        workflow=workflow,
        user_name=user,
        submitter=submitter,
        group_name=group,
        machine=machine,
        outcome=_outcome(outcome, of_jobs=False, running=True),
    )
    target, columns = Target(kubeconfig, context, namespace), [_USAGE_KEYS[key] for key in keys]
    found = _usage(url, target, wanted, _period(start, end), columns, running=running)
    print_usage(keys, found, output)
    if not found:
        tell("the history has none")


def _meanings(name: str, wanted: "Filter") -> "list[Filter]":
    """Narrow the filter to each thing that the name can mean, with the most likely first."""
    from kuntur.client.cluster.naming import split_kind

    name, plural = split_kind(name)
    workflow, _, step = name.partition("/")
    as_job, as_workflow = replace(wanted, job=name), replace(wanted, workflow=workflow, step=step or None)
    if plural == "jobs" or wanted.workflow not in (None, workflow):
        return [as_job]
    if plural == "workflows":
        return [as_workflow]
    return [as_workflow, as_job] if step else [as_job, as_workflow]  # job.batch/NAME looks like a step


def _latest(
    url: str | None, target: Target, kind: type[_R], wanted: "Filter", period: "Period", limit: int
) -> list[_R]:
    if url:
        from kuntur.history.database import Database
        from kuntur.history.queries import latest

        return latest(Database(url), kind, wanted, period, limit)
    from kuntur.client.history import asking

    return target.run(lambda cluster: asking.latest(cluster, kind, wanted, period, limit))


def _usage(
    url: str | None, target: Target, wanted: "Filter", period: "Period", by: list[str], *, running: bool
) -> "list[Usage]":
    if not url:
        from kuntur.client.history import asking

        return target.run(lambda cluster: asking.usage(cluster, wanted, period, by, running=running))
    from kuntur.history.database import Database
    from kuntur.history.usage import usage

    ended = usage(Database(url), wanted, period, by)
    if running and _own_namespace(target.kubeconfig, target.context):
        from kuntur.client.history.running import with_running

        try:
            return target.run(lambda cluster: with_running(cluster, ended, wanted, period, by))
        except UserError as error:
            tell(f"running tasks are left out, as with --no-running: {error}")
    return ended


def _own_namespace(kubeconfig: Path | None, context: str | None) -> str | None:
    from kuntur.kube.connection import connect

    try:
        return connect(kubeconfig=kubeconfig, context=context).namespace
    except UserError:
        if kubeconfig or context:
            raise
        return None  # someone who only reads the history may have no cluster at all


def _outcome(written: str | None, *, of_jobs: bool, running: bool = False) -> str | None:
    if written is None:
        return None
    from kuntur.history.rows import ABANDONED
    from kuntur.history.tally import RUNNING
    from kuntur.scheduling.pool.outcomes import Outcome

    known = ["Succeeded", "Failed"] if of_jobs else [*(each.name.capitalize() for each in Outcome), ABANDONED]
    known += [RUNNING] * running
    if written.capitalize() not in known:
        raise UserError(f"--outcome cannot be {written[:40]!r}; choose among {', '.join(known)}")
    return written.capitalize()


def _period(start: str | None, end: str | None) -> "Period":
    from kuntur.history.selection import Period

    period = Period(_instant("--from", start), _instant("--to", end))
    if period.start is not None and period.end is not None and period.start >= period.end:
        raise UserError("--to must be later than --from; a date stands for the start of its day")
    return period


def _instant(option: str, written: str | None) -> int | None:
    from kuntur.api.notations.times import parse_duration

    if written is None:
        return None
    try:
        if written.lower().endswith(("d", "h", "m", "s")):
            return int(time.time() - parse_duration(written))
        instant = datetime.fromisoformat(written.upper())
        return int(instant.replace(tzinfo=instant.tzinfo or UTC).astimezone(UTC).timestamp())
    except (ValueError, OverflowError):
        forms = "2026-03-02, 2026-03-02T09:00+01:00, or 7d for a week ago"
        raise UserError(f"{option} cannot be {written[:40]!r}; write {forms}") from None
