"""Bundles of nodes as the steps of a Workflow."""

import itertools
import os
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson

from kuntur.api.fields.items import INLINE_BYTES, Item
from kuntur.api.job import MOST_RUNNING
from kuntur.api.step_labels import SCRIPTS
from kuntur.condor.manifests.arrays import shared_spec, size_fields, take_owner
from kuntur.condor.manifests.folding import Bundle
from kuntur.condor.manifests.limits import Part, share_limits, task_count
from kuntur.condor.manifests.node_fields import merged_fields, own_fields, reads_progress
from kuntur.condor.manifests.node_scripts import NodeScripts
from kuntur.condor.manifests.node_tasks import NodeTasks
from kuntur.condor.manifests.store import NODES_LABEL, Store, plain_name
from kuntur.condor.sources.reading import Reading
from kuntur.condor.tasks.task import Span

_LONGEST_STEM = 56
_LONGEST_WITH_SCRIPT = _LONGEST_STEM - len(".post")
_MOST_NAMED = 20
_MOST_OWN_TEMPLATES = 200
STEPS_INLINE_BYTES = 300 * 1024
"""The most bytes that the inline items of all steps may take together."""


@dataclass(eq=False, slots=True)
class _Step:
    bundle: Bundle
    spans: list[Span]
    name: str = ""
    template: str = ""
    items: list[Item] = field(default_factory=list)
    retried: list["_Step"] = field(default_factory=list)
    """The step as it is in each retry, if $(RETRY) changes it."""

    @property
    def folded(self) -> bool:
        return len(self.bundle.nodes) > 1


class Steps:
    def __init__(
        self,
        reading: Reading,
        bundles: list[Bundle],
        tasks: NodeTasks,
        limits: dict[str, int],
        max_jobs: int | None,
    ) -> None:
        self._reading, self._arrays, self._limits = reading, tasks.arrays, limits
        self._max_jobs = max_jobs
        self._of = {bundle: [_Step(bundle, spans) for spans in self._spans(bundle)] for bundle in bundles}
        self._steps = [step for steps in self._of.values() for step in steps]
        self._room = STEPS_INLINE_BYTES
        self._name_steps()
        for step in self._steps:
            tries = zip(*(tasks.retried.get(node, ()) for node in step.bundle.nodes), strict=True)
            step.retried = [
                _Step(step.bundle, _joined(arrays), f"{step.name}.{retry}")
                for retry, arrays in enumerate(tries, 1)
            ]

    def write(self, store: Store, scripts: NodeScripts) -> dict[str, Any]:
        """The Workflow's spec."""
        templates = self._templates(store)
        written = {step: self._step(step, templates, store) for step in self._steps}
        of_scripts, calls = scripts.write(store, {step.bundle.nodes[0]: step.name for step in self._steps})
        templates |= of_scripts
        for step, fields in written.items():
            fields |= calls.get(step.bundle.nodes[0], {})
        readers = {name for name, template in templates.items() if reads_progress(template)}
        for fields in written.values() if readers else ():
            jobs = fields, *map(fields.get, SCRIPTS.values()), *fields.get("onRetry", ())
            if any(job and job.get("templateName") in readers for job in jobs):
                fields["progressVars"] = True
        categories = self._categories()
        for bundle, steps in self._of.items():
            if len(steps) > 1:
                parts = [Part(step.spans, written[step]) for step in steps]
                share_limits(self._reading, f"node {bundle.nodes[0].name}", parts, categories)
        if any(step.folded for step in self._steps):
            store.node_table(self._node_lines())
            label = f"kubectl get configmap -l {NODES_LABEL}={store.name()} -o yaml"
            self._reading.causes.warn(
                self._reading.start,
                f"similar nodes are merged into arrays; `{label}` lists each node's step and index",
            )
        owner = take_owner(
            self._reading, [step.spans[0].shape for step in self._with_tasks()], templates.values()
        )
        spec = {**self._maximum(), **({"categories": categories} if categories else {}), **owner}
        return {**spec, "templates": templates, "steps": [*written.values()]}

    def _spans(self, bundle: Bundle) -> list[list[Span]]:
        if len(bundle.nodes) == 1:
            return self._arrays.get(bundle.nodes[0], [[]])
        return [_joined([self._arrays[node][0] for node in bundle.nodes])]

    def _with_tasks(self) -> list[_Step]:
        return [each for step in self._steps if step.spans for each in (step, *step.retried)]

    def _name_steps(self) -> None:
        """Give each step a unique name. A node whose name is already valid gets first claim to it."""
        chained = {each for bundle in self._of if bundle.after_each for each in (bundle, *bundle.after_each)}
        wanted = {step: _wanted_name(step.bundle, chained=step.bundle in chained) for step in self._steps}
        taken: set[str] = set()
        reserved, numbers = set(wanted.values()), Counter[str]()
        for step in sorted(self._steps, key=lambda step: wanted[step] != step.bundle.nodes[0].name):
            step.name = stem = wanted[step]
            while step.name in taken or (step.name != stem and step.name in reserved):
                numbers[stem] += 1
                step.name = f"{stem}-{numbers[stem] + 1}"
            taken.add(step.name)
        renamed = [each for each in self._steps if each.name != wanted[each] and not each.folded]
        for step in renamed[:_MOST_NAMED]:
            node = step.bundle.nodes[0]
            what = "part of node" if len(self._of[step.bundle]) > 1 else "node"
            self._reading.causes.warn(node.place, f"{what} {node.name} is step {step.name}")

    def _templates(self, store: Store) -> dict[str, dict[str, Any]]:
        """Build the templates. Steps of one submit file, shape and form share one, to keep a long DAG small.

        Steps share across submit files too if they need the long command that copies files on a volume, or
        if the DAG has very many such files.
        """
        families: dict[Hashable, list[_Step]] = {}
        many = len({step.bundle.nodes[0].description for step in self._steps}) > _MOST_OWN_TEMPLATES
        for step in self._with_tasks():
            first, file = step.spans[0], step.bundle.nodes[0].description
            key = None if many or first.launch.transfer else file, first.shape, first.form
            families.setdefault(key, []).append(step)
        templates = {}
        for family in families.values():
            spec, items = shared_spec(self._reading, store, [span for step in family for span in step.spans])
            templates[family[0].name], rest = spec, iter(items)
            for step in family:
                step.template, step.items = family[0].name, [*itertools.islice(rest, len(step.spans))]
        return templates

    def _step(self, step: _Step, templates: dict[str, dict[str, Any]], store: Store) -> dict[str, Any]:
        node = step.bundle.nodes[0]
        limit = self._limits.get(node.category or "")
        first, rules = self._try(step, templates, store)
        retries = [self._try(each, templates, store)[0] for each in step.retried]
        written = {
            "name": step.name,
            "after": [each.name for parent in step.bundle.after for each in self._of[parent]],
            "afterEach": [self._of[leader][0].name for leader in step.bundle.after_each],
            **first,
            **rules,
            "onRetry": [
                {name: each for name, each in retry.items() if each != first[name]} for retry in retries
            ],
            "category": node.category if limit is not None else None,
            "final": node.final,
        }
        return {name: each for name, each in written.items() if each}

    def _try(
        self, step: _Step, templates: dict[str, dict[str, Any]], store: Store
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the fields that make up the step's Job, and those that say what follows when it ends."""
        node, template = step.bundle.nodes[0], templates.get(step.template, {})
        variables, job = self._sized(step, store) if step.spans else ({}, {})
        if node.priority:
            job["priority"] = node.priority
        if not step.folded:
            rules, more = own_fields(node, task_count(step.spans), template)
        else:
            rules, more = merged_fields(node, template)
            most = self._most_running(step, template, self._limits.get(node.category or ""))
            if most is not None:
                more["maxRunning"] = most
        return {"templateName": step.template, "vars": variables, "job": job | more}, rules

    def _most_running(self, step: _Step, template: dict[str, Any], limit: int | None) -> int | None:
        """Return the step's `maxRunning`, or None if the template's value is right.

        The template's limit was meant for one node, so it stays only if it restricts some node.
        """
        own: int = template.get("maxRunning", MOST_RUNNING)
        binds = any(len(self._arrays[node][0]) > own for node in step.bundle.nodes)
        most = min(own if binds else MOST_RUNNING, MOST_RUNNING if limit is None else limit)
        return None if most == own else most

    def _sized(self, step: _Step, store: Store) -> tuple[Item, dict[str, Any]]:
        """Return the step's `vars`, and the fields of its Job that say which tasks there are."""
        variables, items = {}, step.items
        if len(items) == 1 and (step.spans[0].size > 1 or len(orjson.dumps(items)) <= self._room):
            variables, items = items[0], [{}]
        job = size_fields(step.spans, items, store, min(self._room, INLINE_BYTES))
        self._room -= len(orjson.dumps(job.get("items", variables)))
        return variables, {} if job == {"count": 1} else job

    def _node_lines(self) -> Iterator[str]:
        for step in self._steps:
            start = 0
            for node in step.bundle.nodes if step.folded else ():
                size = len(self._arrays[node][0])
                yield f"{node.name} {step.name} {start}" + f"-{start + size - 1}" * (size > 1)
                start += size
            if not step.folded:
                yield f"{step.bundle.nodes[0].name} {step.name} all"

    def _maximum(self) -> dict[str, int]:
        if not (most := self._max_jobs):
            return {}
        if any(bundle.after_each for bundle in self._of) and all(
            task_count(*own) == 1 for own in self._arrays.values()
        ):
            return {"maxRunning": most}  # with maxJobs, the end of each chain could wait for a whole array
        folds = any(step.folded for step in self._steps) and most < len(self._arrays)
        if not folds:
            return {"maxJobs": most}
        for step in self._with_tasks():
            if step.spans[0].shape.is_gang and len(step.spans) > most:
                node = step.bundle.nodes[0]
                cause = f"nodes are merged, so --max-jobs counts tasks, and node {node.name} could not start"
                self._reading.causes.refuse(node.place, f"{cause}; raise it to {len(step.spans)}")
        return {"maxJobs": most, "maxRunning": most}

    def _categories(self) -> dict[str, int]:
        """Return the categories' limits. An array may use a whole limit, so its category gets at most 1."""
        shared = {step.bundle.nodes[0].category for step in self._steps if step.folded}
        return {name: min(limit, 1) if name in shared else limit for name, limit in self._limits.items()}


def _joined(arrays: Sequence[list[Span]]) -> list[Span]:
    """Return the tasks of one node as they are, and those of merged nodes with new indexes."""
    if len(arrays) == 1:
        return arrays[0]
    return [Span(index, *span[1:]) for index, span in enumerate(itertools.chain(*arrays))]


def _wanted_name(bundle: Bundle, *, chained: bool) -> str:
    first = bundle.nodes[0]
    if len(bundle.nodes) == 1:
        return (
            plain_name(first.name, _LONGEST_WITH_SCRIPT if first.rules.scripts else _LONGEST_STEM) or "node"
        )
    assert first.description is not None
    common = os.path.commonprefix([node.name for node in bundle.nodes])  # noqa: RUF071 (names are no paths)
    # In a chain, names such as s1_align and s1_sort differ only in their ends.
    ending = os.path.commonprefix([node.name[::-1] for node in bundle.nodes])[::-1] if chained else ""  # noqa: RUF071
    return (
        plain_name(common.rstrip("0123456789") + ending.lstrip("0123456789"), _LONGEST_STEM)
        or plain_name(first.description.path.stem, _LONGEST_STEM)
        or "nodes"
    )
