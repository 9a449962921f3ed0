"""`kuntur submit`."""

from typing import Annotated

import typer

from kuntur.cli.options import Context, Kubeconfig, Namespace, Target, complete_jobs
from kuntur.cli.render.output import Format, Output
from kuntur.errors import UserError

Wait = Annotated[
    bool, typer.Option("--wait", help="Show progress until the work ends. Exit with status 3 if it fails.")
]
After = Annotated[
    list[str] | None,
    typer.Option(
        "--after",
        metavar="JOB",
        autocompletion=complete_jobs,
        show_default=False,
        help="Start only once this Job has succeeded. JOB:Failed and JOB:Finished work too. Repeatable.",
    ),
]


def submit(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE",
            help="Manifests, or HTCondor submit and DAG files. Use - for stdin."
            " An argument NAME=VALUE defines a macro for a submit file.",
        ),
    ],
    image: Annotated[
        str | None,
        typer.Option(
            "--image",
            metavar="IMAGE",
            help="The image for HTCondor files that name none. Default: the Policy's defaultImage.",
        ),
    ] = None,
    volume: Annotated[
        str | None,
        typer.Option(
            metavar="PVC:PATH",
            help="For HTCondor files: the volume claim that holds their folder, and where to mount it.",
        ),
    ] = None,
    max_jobs: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="For HTCondor files: the most DAG nodes, or tasks, to run at once."
        ),
    ] = None,
    getenv: Annotated[
        bool,
        typer.Option(
            "--getenv", help="For HTCondor files: let `getenv = true` copy your environment to a Secret."
        ),
    ] = False,
    proxy: Annotated[
        bool,
        typer.Option("--proxy", help="For HTCondor files: let `x509userproxy` copy your proxy to a Secret."),
    ] = False,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Submit the Job or Workflow under this name.")
    ] = None,
    after: After = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only check and print the manifests. This needs no cluster.")
    ] = False,
    wait: Wait = False,
    output: Output = Format.TABLE,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Submit Jobs and Workflows.

    The command checks all the files first. If it finds mistakes, it lists each with its file and line, and
    submits nothing. It sets `spec.user` to your user name, unless the manifest sets it.

    \b
    Examples:
      kuntur submit sweep.yaml --wait
      kuntur submit walk.sub --image python:3.13 --wait
      kuntur submit big.dag --image busybox --max-jobs 2000 --dry-run
    """
    from kuntur.cli.submit.previews import has_gateway, policy_of, print_drafts
    from kuntur.client.submit.reading import Request, read_drafts

    target = Target(kubeconfig, context, namespace)
    request = Request(
        image,
        volume,
        max_jobs,
        name,
        namespace,
        policy=lambda: policy_of(target, dry_run),
        has_gateway=lambda: has_gateway(target, dry_run),
        copy_environment=getenv,
        copy_proxy=proxy,
        after=after or (),
    )
    drafts, problems = read_drafts(files, request)
    if dry_run:
        if problems:
            raise UserError(*problems)
        print_drafts(drafts, output)
        return

    from kuntur.cli.submit.previews import further_problems
    from kuntur.cli.submit.receipts import send

    if problems:
        raise UserError(*problems, *(further_problems(target, drafts) if drafts else ()))
    target.run(lambda cluster: send(cluster, drafts, output, wait=wait))
