"""`kuntur logs`."""

from typing import Annotated

import typer

from kuntur.cli.options import Context, HistoryUrl, Kubeconfig, Namespace, Target, complete_jobs


def logs(
    job: Annotated[
        str, typer.Argument(metavar="JOB", autocompletion=complete_jobs, help="A Job, or WORKFLOW/STEP.")
    ],
    index: Annotated[
        int | None,
        typer.Argument(
            min=0,
            max=10**7,
            metavar="INDEX",
            help="The task's index. Default: the latest task to fail, or else the first. Of a gang that"
            " failed, it is the member that failed first.",
        ),
    ] = None,
    follow: Annotated[
        bool,
        typer.Option("--follow", "-f", help="Wait for the task to start, and print its log until it ends."),
    ] = False,
    attempt: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="The attempt, counted from 0. Default: the latest.")
    ] = None,
    container: Annotated[
        str | None,
        typer.Option(
            "--container",
            "-c",
            metavar="NAME",
            help="The container. Default: the one that failed, or else the first.",
        ),
    ] = None,
    tail: Annotated[int | None, typer.Option(min=1, metavar="N", help="Print only the last N lines.")] = None,
    history: HistoryUrl = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Print a task's log, and how it ended.

    If the log is unavailable, the command prints its last lines, which are stored when an attempt fails. It
    looks for them in the pod's status, the Job's status and the history.

    \b
    Examples:
      kuntur logs sweep 8412
      kuntur logs sweep 8412 --attempt 0
      kuntur logs pipeline/extract --follow
    """
    from kuntur.cli.render.logs import log_writer
    from kuntur.client.logs.reading import read_log
    from kuntur.client.logs.traces import Wanted
    from kuntur.remarks import tell

    wanted = Wanted(job, index, attempt, container, history, tail, follow)
    Target(kubeconfig, context, namespace).run(lambda cluster: read_log(cluster, wanted, log_writer(), tell))
