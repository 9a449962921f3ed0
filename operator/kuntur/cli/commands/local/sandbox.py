"""`kuntur sandbox`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from kuntur.sandbox import extra
from kuntur.sandbox.versions import MINORS, parse_version

app = typer.Typer(no_args_is_help=True)

_EMULATED_NOTE = "Emulated nodes run no containers: a pod only reports that it ran."
_LOCAL_NOTE = (
    "A local node runs each task's command as you, in a scratch folder, with the programs on your PATH.\n"
    "It ignores the image, so --image is optional here."
)

Directory = Annotated[
    Path | None,
    typer.Option(
        "--dir", help="The sandbox's own folder.", show_default="kuntur/sandbox under XDG_STATE_HOME"
    ),
]


@app.callback()
def sandbox() -> None:
    """Run a real Kubernetes control plane on this computer. With --local, it really runs tasks.

    \b
    Examples:
      kuntur sandbox up --nodes 100
      kuntur sandbox down
    """


@app.command()
def up(
    local: Annotated[
        bool,
        typer.Option("--local", help="Add a node that runs each task's command as you, and a gateway."),
    ] = False,
    local_nodes: Annotated[
        int | None, typer.Option(min=1, max=100, help="Like --local, but with this many local nodes.")
    ] = None,
    nodes: Annotated[
        int | None,
        typer.Option(
            min=0, max=10_000, help="How many nodes to emulate.", show_default="10, or 0 with --local"
        ),
    ] = None,
    cpu: Annotated[
        str | None,
        typer.Option(help="The number of CPUs on each node.", show_default="4, or this computer's if local"),
    ] = None,
    memory: Annotated[
        str | None,
        typer.Option(help="The memory of each node.", show_default="16Gi, or this computer's if local"),
    ] = None,
    operator: Annotated[bool, typer.Option(help="Whether to run Kuntur's operator.")] = True,
    kubernetes: Annotated[
        str | None,
        typer.Option(
            metavar="VERSION",
            help=f"The version of Kubernetes: one of {', '.join(MINORS)}.",
            show_default="the newest, for a new sandbox",
        ),
    ] = None,
    directory: Directory = None,
) -> None:
    """Start the sandbox and leave it running. It needs neither root nor Docker."""
    version = None if kubernetes is None else parse_version(kubernetes)
    extra.require()
    from kuntur import interrupts
    from kuntur.sandbox import lifecycle
    from kuntur.sandbox.folder import Folder
    from kuntur.sandbox.nodes import build_local_nodes, build_nodes

    folder = Folder.at(directory)
    local_nodes = local_nodes or int(local)
    if nodes is None:
        nodes = 0 if local_nodes or folder.is_local() else 10
    manifests = build_nodes("node", nodes, cpu=cpu or "4", memory=memory or "16Gi")
    if local_nodes:
        manifests += build_local_nodes(local_nodes, cpu=cpu, memory=memory)
    programs = interrupts.run(
        lifecycle.up(folder, manifests, version=version, operator=operator, say=typer.echo)
    )
    where = f" --dir {shlex.quote(str(folder.root))}" if directory else ""
    typer.echo(
        f"{_LOCAL_NOTE if folder.is_local() else _EMULATED_NOTE}\n"
        "Your own kubeconfig is untouched. To point kubectl and kuntur at the sandbox:\n\n"
        f"  export KUBECONFIG={shlex.quote(str(folder.kubeconfig()))}\n"
        f"  export KUNTUR_HISTORY={shlex.quote(folder.history_url)}\n"
        f'  export PATH="$PATH":{shlex.quote(str(programs))}\n\n'
        f"You need the last line only if you have no kubectl. To stop: kuntur sandbox down{where}"
    )


@app.command()
def down(directory: Directory = None) -> None:
    """Stop the sandbox and delete all its data."""
    extra.require()
    from kuntur.sandbox import lifecycle
    from kuntur.sandbox.folder import Folder

    lifecycle.down(Folder.at(directory), say=typer.echo)
