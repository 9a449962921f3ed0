"""What the commands that speak to a cluster share: their options, and how they run."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from kuntur.errors import UserError

if TYPE_CHECKING:
    from kuntur.client.cluster.access import Cluster

_T = TypeVar("_T")

Context = Annotated[
    str | None, typer.Option("--context", metavar="NAME", help="The kubeconfig context to use.")
]
Kubeconfig = Annotated[
    Path | None,
    typer.Option(
        "--kubeconfig", metavar="FILE", help="The kubeconfig file. Default: KUBECONFIG, or ~/.kube/config."
    ),
]
Namespace = Annotated[
    str | None,
    typer.Option("--namespace", "-n", metavar="NAME", help="The namespace. Default: that of the context."),
]
AllNamespaces = Annotated[bool, typer.Option("--all-namespaces", "-A", help="Look in every namespace.")]
Selector = Annotated[
    str | None,
    typer.Option("--selector", "-l", metavar="LABELS", help="Select by labels, such as study=walks."),
]
HistoryUrl = Annotated[
    str | None,
    typer.Option(
        "--history",
        envvar="KUNTUR_HISTORY",
        metavar="URL",
        help="The history's database: postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE.",
    ),
]


@dataclass(frozen=True)
class Target:
    """The cluster and the namespace that a command works on, as the options above give them."""

    kubeconfig: Path | None = None
    context: str | None = None
    namespace: str | None = None
    all_namespaces: bool = False

    def run(self, command: "Callable[[Cluster], Awaitable[_T]]") -> _T:
        """Connect and run the command, turning a failed request into a `UserError`.

        Ctrl-C cancels the command, and the program then exits quietly.
        """
        from kuntur import interrupts
        from kuntur.client.cluster.access import open_cluster
        from kuntur.kube.connection import connect

        connection = connect(kubeconfig=self.kubeconfig, context=self.context)
        namespace = self.namespace or connection.namespace

        async def connected() -> _T:
            async with open_cluster(connection, namespace, everywhere=self.all_namespaces) as cluster:
                return await command(cluster)

        return interrupts.run(connected())


def completing(*plurals: str) -> Callable[[typer.Context, str], list[str]]:
    """Make the `autocompletion` function for an argument that names objects of these kinds."""

    def complete(ctx: typer.Context, incomplete: str) -> list[str]:
        async def names(cluster: "Cluster") -> list[str]:
            found = [each for plural in plurals for each in await cluster.summaries(plural)]
            return sorted({each["metadata"]["name"] for each in found})

        given = ctx.params.get
        target = Target(given("kubeconfig"), given("context"), given("namespace"))
        try:
            return [name for name in target.run(names) if name.startswith(incomplete)]
        except UserError:  # a complaint would garble the line that is being typed
            return []

    return complete


complete_jobs = completing("jobs")
complete_work = completing("jobs", "workflows")
