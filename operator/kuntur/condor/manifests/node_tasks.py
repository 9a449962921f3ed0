"""The tasks of each of a DAG's nodes, in its first try and in its retries."""

from collections import Counter

from kuntur.condor.manifests.arrays import group_arrays
from kuntur.condor.manifests.late_nodes import LateNodes
from kuntur.condor.manifests.limits import check_failure_limits
from kuntur.condor.sources.reading import Reading
from kuntur.condor.syntax.description import Descriptions
from kuntur.condor.syntax.nodes import Dag, Node
from kuntur.condor.tasks.node_macros import node_macros
from kuntur.condor.tasks.task import Span, Submission, Tasks


class NodeTasks:
    def __init__(
        self, reading: Reading, dag: Dag, tasks: Tasks, descriptions: Descriptions, late: LateNodes
    ) -> None:
        self._reading, self._dag, self._tasks = reading, dag, tasks
        nodes = [node for node in dag.nodes if node.kind == "job" and not node.is_dag]
        for node in nodes:
            if node.file and not node.description:
                with late.watching(node):
                    node.description = descriptions.of(node.file, node.place)
        self._users = Counter(node.description for node in nodes)
        self.arrays: dict[Node, list[list[Span]]] = {}
        self.retried: dict[Node, list[list[Span]]] = {}
        """The one array of each retry, for the nodes that $(RETRY) changes. The last holds from then on."""
        for node in nodes:
            node.cluster = tasks.cluster
            if node.description:
                with late.watching(node):
                    self.arrays[node] = self._read(node, 0)
                    check_failure_limits(reading, self.arrays[node])
            tasks.cluster = max(tasks.cluster, node.cluster + 1)
        if "retry" in reading.mentioned and not reading.causes.found:
            for node in self.arrays:
                with late.watching(node):
                    self._read_retries(node)
            tasks.cluster = max(tasks.cluster, *(node.cluster + 1 for node in nodes), 0)
        tasks.check_keywords()

    def _read(self, node: Node, retry: int) -> list[list[Span]]:
        assert node.description is not None
        given, sharers = node_macros(self._reading, self._dag, node, retry), self._users[node.description]
        label = f"node {node.name}" + (f", retry {retry}" if retry else "")
        self._tasks.cluster = node.cluster
        spans = self._tasks.of(
            Submission(node.description, node.folder, label, given, node.before, node.after, sharers)
        )
        return [spans] if len(spans) == 1 else group_arrays(spans)

    def _read_retries(self, node: Node) -> None:
        tries = [self.arrays[node], *(self._read(node, retry) for retry in range(1, node.retries + 1))]
        while len(tries) > 1 and tries[-1] == tries[-2]:
            tries.pop()
        if len(tries) == 1:
            return
        if any(len(arrays) != 1 for arrays in tries):
            cause = f"$(RETRY) cannot be used in node {node.name}, since its tasks differ in resources"
            self._reading.causes.refuse(node.place, f"{cause}; split the node")
            return
        self.retried[node] = retried = [array for (array,) in tries[1:]]
        is_regular = all(len(array) == len(tries[0][0]) and array[0].size == 1 for array in retried)
        node.retry_forms = tuple((array[0].shape, array[0].form) for array in retried) if is_regular else node
