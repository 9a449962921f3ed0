"""The nodes whose step runs a Workflow: SUBDAG nodes, and those that are imported when they start."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from kuntur.api.workflow import MOST_DEPTH
from kuntur.condor.manifests.arrays import OWNER_FIELDS, take_owner
from kuntur.condor.manifests.late_nodes import LateNodes
from kuntur.condor.manifests.late_steps import IMPORTER, importer_template, late_fields
from kuntur.condor.manifests.node_tasks import NodeTasks
from kuntur.condor.sources.causes import Refusal
from kuntur.condor.sources.files import entered
from kuntur.condor.sources.reading import Reading
from kuntur.condor.syntax.description import Descriptions
from kuntur.condor.syntax.nodes import Dag, Node
from kuntur.condor.tasks.shapes import Shape, script_shape

Spec = dict[str, Any]


class DagFile(NamedTuple):
    path: Path
    place: str
    """The line that names the file."""
    folder: str = ""
    around: tuple[Path, ...] = ()
    """The DAGs that have this one as a sub-DAG, from the outermost on."""
    follows: bool = False
    """Whether something runs before this DAG does."""
    data_classes: frozenset[str] = frozenset()
    """Those of the DAGs around it, with which it shares the folder."""


class NestedNodes:
    def __init__(self, reading: Reading, file: DagFile, dag: Dag, late: LateNodes) -> None:
        self._reading, self._file, self._dag, self._late = reading, file, dag, late
        self._specs: dict[Node, Spec] = {}
        self._late_nodes: list[Node] = []
        self._owners: list[Shape] = []
        self.data_classes = file.data_classes

    def read(self, tasks: NodeTasks, spec_of: Callable[[DagFile], Spec]) -> None:
        """Read the sub-DAGs, and choose the late nodes.

        What exists of a late node is read now too, so that its mistakes are found at once.
        """
        shapes = {array[0].shape for own in tasks.arrays.values() for array in own}
        self.data_classes |= {name for shape in shapes for name in shape.fields.get("dataClasses", ())}
        for node in self._dag.nodes:
            if node.is_dag and node.kind == "job":
                node.cluster = self._reading.dice.randrange(10**7, 10**8)
                with self._late.watching(node):
                    self._read_dag(node, spec_of)
        self._late_nodes = self._late.choose(tasks.arrays)
        for node in self._late_nodes:
            self._specs.pop(node, None)
        for node in (*self._specs, *self._late_nodes):
            self._owners += (array[0].shape for array in tasks.arrays.get(node, ()))
            if node.is_dag and node.rules.hold:
                self._reading.causes.warn(node.rules.hold.place, "a HOLD script never runs for a SUBDAG node")
            if self._specs.get(node, {}).get("steps") == []:
                node.kind = "jobless"
            else:
                node.nests = True
            node.rules = node.rules._replace(hold=None)  # a late node's Workflow has it

    def remove_tasks(self, tasks: NodeTasks) -> None:
        """Give each node that runs a Workflow one step with no tasks."""
        for node in (*self._specs, *self._late_nodes):
            if node.nests:
                tasks.arrays[node] = [[]]
                tasks.retried.pop(node, None)

    def complete(self, spec: Spec, steps: dict[Node, Spec], descriptions: Descriptions) -> None:
        """Give the steps of these nodes their Workflows."""
        reading = self._reading
        for node, inner in self._specs.items():
            if node.nests:
                steps[node]["workflow"] = inner
        for node in self._late_nodes:
            fields = late_fields(reading, self._dag, node, steps[node]["name"])
            steps[node] |= {name: each for name, each in fields.items() if each}
        if self._late_nodes:
            spec["templates"][IMPORTER] = importer_template(
                reading, self._statements(descriptions), self.data_classes
            )
        if self._owners:
            spec |= take_owner(reading, [_owner_in(spec, self._file.place), *self._owners], ())

    def _read_dag(self, node: Node, spec_of: Callable[[DagFile], Spec]) -> None:
        assert node.file is not None
        files, may_wait = self._reading.files, self._late.may_wait(node)
        files.note_dag(node.file, node.place)
        around = entered((*self._file.around, self._file.path), node.file, node.place)[:-1]
        if len(around) > MOST_DEPTH:
            raise Refusal(node.place, f"sub-DAGs are nested more than {MOST_DEPTH} deep")
        with files.expecting(writers=False):
            spec = spec_of(DagFile(node.file, node.place, node.folder, around, may_wait, self.data_classes))
        self._owners.append(_owner_in(spec, node.place))
        self._specs[node] = {name: each for name, each in spec.items() if name not in OWNER_FIELDS}

    def _statements(self, descriptions: Descriptions) -> Iterator[tuple[str, str]]:
        for description in {*descriptions, *(node.description for node in self._late_nodes)}:
            yield from description.texts() if description else ()
        for node in self._late_nodes:
            yield from ((each.name, each.line.text) for each in (*node.before, *node.after))


def _owner_in(spec: Spec, place: str) -> Shape:
    return replace(
        script_shape(place, ""), fields={name: spec[name] for name in OWNER_FIELDS if name in spec}
    )
