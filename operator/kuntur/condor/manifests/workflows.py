"""A DAG file as a Workflow."""

import orjson
from pydantic import ValidationError

from kuntur.api.fields.base import causes
from kuntur.api.notations.paths import EVERYTHING
from kuntur.api.plan import Plan
from kuntur.api.workflow import MOST_STEPS, WorkflowSpec
from kuntur.condor.manifests.folding import Arrays, Bundle, Folding
from kuntur.condor.manifests.late_nodes import LateNodes
from kuntur.condor.manifests.nested_nodes import DagFile, NestedNodes
from kuntur.condor.manifests.node_fields import prepare_nodes, warn_of_merging
from kuntur.condor.manifests.node_scripts import NodeScripts
from kuntur.condor.manifests.node_tasks import NodeTasks
from kuntur.condor.manifests.steps import Steps
from kuntur.condor.manifests.store import Manifest, Store
from kuntur.condor.sources.reading import Reading
from kuntur.condor.syntax.dag_file import read_dag
from kuntur.condor.syntax.description import Descriptions
from kuntur.condor.syntax.nodes import Dag
from kuntur.condor.tasks.task import Tasks

MOST_WORKFLOW_BYTES = 2**20  # its status needs the rest of what the API server stores
MOST_EXACT_STEPS = 2000
_MOST_EXACT_EDGES = 20_000


def build_workflow(reading: Reading, store: Store) -> Manifest:
    spec = Dags(reading, store).spec_of(DagFile(reading.path, reading.start))
    if not spec["steps"]:
        reading.causes.stop(reading.start, "the DAG has no node to run")
    if reading.spools:
        spec = {"folder": {"path": EVERYTHING, "onlyInputs": True}, **spec}
    check_workflow(reading, spec)
    return store.manifest("Workflow", spec)


class Dags:
    """Turns a DAG and its sub-DAGs into the specs of Workflows."""

    def __init__(self, reading: Reading, store: Store) -> None:
        self._reading, self._store = reading, store
        self._descriptions = Descriptions(reading)
        self.tasks = Tasks(reading, self._descriptions)
        self._scripts: list[NodeScripts] = []
        self._data_classes: set[str] = set()
        reading.local.in_dag = True

    def read(self, file: DagFile) -> Dag:
        return read_dag(self._reading, self._descriptions, Dag(file.path, file.folder), file.place)

    def spec_of(self, file: DagFile, dag: Dag | None = None, *, at_once: bool = False) -> Manifest:
        """Return the spec, which may have no steps. `dag` is the file's content, if that has been read.

        With `at_once`, no node is left to be imported later.
        """
        reading, dag = self._reading, dag or self.read(file)
        late = LateNodes(reading, dag, follows=file.follows, at_once=at_once)
        tasks = NodeTasks(reading, dag, self.tasks, self._descriptions, late)
        nested, arrays = NestedNodes(reading, file, dag, late), tasks.arrays
        nested.read(tasks, self.spec_of)
        prepare_nodes(reading, dag, arrays)
        self._scripts.append(scripts := NodeScripts(reading, dag, arrays))
        self._data_classes |= nested.data_classes
        nested.remove_tasks(tasks)
        _check_final(reading, dag, arrays)
        if not any(node.has_step for node in dag.nodes):
            reading.causes.check()
            return {"steps": []}
        max_jobs = (None if file.around else reading.options.max_jobs) or dag.max_jobs
        folding = Folding(dag, arrays, reading.causes)
        bundles = folding.order(_fold(reading, folding, arrays, max_jobs))
        warn_of_merging(reading, bundles)
        node_of_step = [each.nodes[0] for each in bundles for _ in arrays.get(each.nodes[0]) or [[]]]
        if (count := len(node_of_step)) > MOST_STEPS:
            cause = f"after folding the DAG has {count:,} steps, but the limit is {MOST_STEPS:,}; split it"
            reading.causes.refuse(file.place, cause)
        reading.causes.check()
        spec = Steps(reading, bundles, tasks, folding.limits, max_jobs).write(self._store, scripts)
        nested.complete(spec, dict(zip(node_of_step, spec["steps"], strict=True)), self._descriptions)
        for each in () if file.around else self._scripts:
            each.restrict(self._data_classes)
        reading.causes.check()
        return spec


def _check_final(reading: Reading, dag: Dag, arrays: Arrays) -> None:
    for number, node in enumerate(node for node in dag.nodes if node.final):
        if number:
            reading.causes.refuse(node.place, "a DAG has at most one FINAL node")
        if len(arrays.get(node, ())) > 1:
            reading.causes.refuse(node.place, "the tasks of a FINAL node must not differ in resources")


def _fold(reading: Reading, folding: Folding, arrays: Arrays, max_jobs: int | None) -> list[Bundle]:
    exact = folding.exact(max_jobs)
    edges = sum(map(len, folding.graph(exact).values()))
    if len(exact) <= MOST_EXACT_STEPS and edges <= _MOST_EXACT_EDGES:
        return exact
    if len(tight := folding.tight()) >= len(exact):
        return exact
    limited = any(each and "maxRunning" in each[0].shape.fields for own in arrays.values() for each in own)
    if max_jobs or folding.limits or limited:
        cause = "limits count tasks and not nodes, so fewer may run at once than under DAGMan"
        reading.causes.warn(reading.start, f"to fit a Workflow, {cause}")
    return tight


def check_workflow(reading: Reading, spec: Manifest) -> None:
    if (size := len(orjson.dumps(spec))) > MOST_WORKFLOW_BYTES:
        cause = f"the Workflow takes {size // 1024:,} KiB; the limit is {MOST_WORKFLOW_BYTES // 1024:,} KiB"
        reading.causes.stop(reading.start, f"{cause}; split the file")
    try:
        Plan(WorkflowSpec.model_validate(spec))
    except ValueError as error:
        for problem in causes(error) if isinstance(error, ValidationError) else error.args:
            reading.causes.refuse(reading.start, problem)
