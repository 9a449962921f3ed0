"""Folds (merges) a DAG's similar nodes into bundles, and puts the bundles in order.

Nodes fold only if they have the same parents and the same children, or the same place in `lanes` that are
alike. A failure then stops exactly the nodes that it would have stopped, and no node waits for one that it
did not wait for.
"""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from kuntur.condor.manifests.lanes import Lanes
from kuntur.condor.sources.causes import Causes
from kuntur.condor.syntax.nodes import Dag, Node
from kuntur.condor.tasks.task import Span

Arrays = Mapping[Node, list[list[Span]]]

_EDGE_WORK = 50


@dataclass(eq=False, slots=True)
class Bundle:
    """One node, or several whose tasks are one array."""

    nodes: list[Node]
    after: list["Bundle"] = field(default_factory=list)
    """The bundles that this one waits for. A parent that runs nothing is replaced by its own parents."""
    after_each: list["Bundle"] = field(default_factory=list)
    """The bundles in which each node of this one waits only for the node at its own place."""


class Folding:
    def __init__(self, dag: Dag, arrays: Arrays, causes: Causes) -> None:
        self._dag, self._arrays, self._causes = dag, arrays, causes
        self._sets: dict[frozenset[Node], frozenset[Node]] = {}
        self._unions: dict[tuple[int, ...], frozenset[Node]] = {}
        self._parents = {node: self._union(node.as_child, 0) for node in dag.nodes}
        self._children = {node: self._union(node.as_parent, 1) for node in dag.nodes}
        sizes = Counter(node.category for node in arrays)
        self.limits = {name: limit for name, limit in dag.limits.items() if limit < sizes[name]}
        """The limits of the categories that have more nodes than may run at once."""
        self._single = {
            node for node, own in arrays.items() if sum(span.size for spans in own for span in spans) == 1
        }
        numbers: dict[Hashable, int] = {}
        kinds = ((node, self._kind(node)) for node in dag.nodes)
        self._kinds = {node: numbers.setdefault(kind, len(numbers)) for node, kind in kinds if kind}
        """For each node that may fold, a number that it shares with the nodes that fit in the same array."""

    def exact(self, max_jobs: int | None) -> list[Bundle]:
        """Fold only the nodes for which every limit keeps its meaning.

        A DAG's limit counts nodes, but inside an array only tasks can be counted. So under --max-jobs, nodes
        fold only if each is one task. In a category, they fold only if the category makes one array.
        """
        if max_jobs and max_jobs < len(self._arrays) and len(self._single) < len(self._arrays):
            return self._bundles(set(self._arrays))
        apart = {node for node in self._arrays if node.loses_if_merged}
        split = {node.category for node in self._arrays if node not in self._single} & self.limits.keys()
        while True:  # splitting one category can break the lanes that another needs
            apart |= {node for node in self._arrays if node.category in split}
            bundles = self._bundles(apart)
            arrays = Counter(each.nodes[0].category for each in bundles if each.nodes[0].has_step)
            folded = {
                each.nodes[0].category for each in bundles if each.nodes[0] in self._kinds and each.nodes[1:]
            }
            if not (split := {name for name in folded & self.limits.keys() if arrays[name] > 1}):
                return bundles
            self._causes.spend(bundles[0].nodes[0].place, _EDGE_WORK * len(self._dag.nodes))

    def tight(self) -> list[Bundle]:
        """Fold as many nodes as possible, even if limits then count tasks instead of nodes."""
        return self._bundles(set())

    def graph(self, bundles: list[Bundle]) -> dict[Bundle, list[Bundle]]:
        """Return the parents of each bundle."""
        places = {node: place for place, bundle in enumerate(bundles) for node in bundle.nodes}
        parents = [self._parents[bundle.nodes[0]] for bundle in bundles]
        found = {
            each: [bundles[place] for place in sorted({places[node] for node in each})]
            for each in set(parents)
        }
        return {bundle: found[each] for bundle, each in zip(bundles, parents, strict=True)}

    def order(self, bundles: list[Bundle]) -> list[Bundle]:
        """Fill in each bundle's `after`, and return the bundles that run something."""
        places = {bundle: place for place, bundle in enumerate(bundles)}
        graph = self.graph(bundles)
        self._causes.spend(bundles[0].nodes[0].place, _EDGE_WORK * 4 * sum(map(len, graph.values())))
        try:
            for bundle in TopologicalSorter(graph).static_order():
                if bundle.nodes[0].kind != "done":  # what is done holds nothing up
                    whole = set(graph[bundle]).difference(bundle.after_each)
                    bridged = {each for p in whole for each in ([p] if p.nodes[0].has_step else p.after)}
                    bundle.after = sorted(bridged, key=places.__getitem__)
                    self._causes.spend(bundle.nodes[0].place, _EDGE_WORK * len(bundle.after))
        except CycleError as error:
            self._refuse_cycle([bundle.nodes[0] for bundle in error.args[1]])
        return [bundle for bundle in bundles if bundle.nodes[0].has_step]

    def _refuse_cycle(self, cycle: list[Node]) -> None:
        links = (self._dag.links[number] for number in cycle[-1].as_child)
        names = " → ".join(node.name for node in cycle[:20]) + " → …" * (len(cycle) > 20)
        self._causes.refuse(
            next(each.place for each in links if cycle[-2] in each.parents),
            f"the nodes form a cycle: {names}",
        )

    def _union(self, links: list[int], side: int) -> frozenset[Node]:
        """Return the children, or for `side` 0 the parents, of these links.

        Equal sets are one object, which makes them quick to compare.
        """
        if (key := (side, *links)) not in self._unions:
            found = [self._dag.links[number] for number in links]
            sets = [each.children if side else each.parents for each in found]
            if len(sets) > 1:
                self._causes.spend(found[-1].place, _EDGE_WORK * sum(map(len, sets)))
            union = sets[0] if len(sets) == 1 else frozenset[Node]().union(*sets)
            self._unions[key] = self._sets.setdefault(union, union)
        return self._unions[key]

    def _key(self, node: Node) -> Hashable:
        if node.has_step and node not in self._kinds:
            return node
        return self._parents[node], self._children[node], node.kind, self._kinds.get(node)

    def _kind(self, node: Node) -> Hashable:
        """Return what the nodes of one array have in common, or None if the node cannot be in an array."""
        if not node.has_step:
            return None
        arrays = self._arrays.get(node, [])
        if node.stands_alone or len(arrays) != 1 or (span := arrays[0][0]).size > 1:
            return None
        if "maxFailures" in span.shape.fields:  # one node's failures must not stop another
            return None
        if span.shape.is_gang:  # all the tasks of the array would be one gang
            return None
        category = node.category if node.category in self.limits else None
        retries = node.retries, node.rules.unless_exit, node.retry_forms
        return node.description, span.shape, span.form, retries, node.priority, category

    def _bundles(self, apart: set[Node]) -> list[Bundle]:
        chained, groups = self._chained(apart), dict[Hashable, Bundle]()
        for node in self._dag.nodes:
            if bundle := chained.get(node):
                groups[bundle] = bundle
            elif (key := node if node in apart else self._key(node)) in groups:
                groups[key].nodes.append(node)
            else:
                groups[key] = Bundle([node])
        return [*groups.values()]

    def _chained(self, apart: set[Node]) -> dict[Node, Bundle]:
        """Fold the lanes that repeat. Only a node of one task can stand for one index."""
        kinds = {
            node: kind
            for node, kind in self._kinds.items()
            if (node.as_child or node.as_parent) and node in self._single and node not in apart
        }
        columns = {Bundle(each.nodes): each for each in Lanes(self._parents, self._children, kinds).columns()}
        bundles = {node: bundle for bundle in columns for node in bundle.nodes}
        for bundle, column in columns.items():
            bundle.after_each = [bundles[node] for node in column.follows]
        return bundles
