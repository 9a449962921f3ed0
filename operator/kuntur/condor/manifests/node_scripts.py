"""The PRE, POST and HOLD scripts of a DAG's nodes, as small Jobs that run in the DAG's folder."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

from kuntur.api.step_labels import SCRIPTS, script_name
from kuntur.condor.manifests.arrays import shared_spec
from kuntur.condor.manifests.folding import Arrays
from kuntur.condor.manifests.limits import task_count
from kuntur.condor.manifests.store import Store
from kuntur.condor.sources.files import is_file
from kuntur.condor.sources.reading import Reading
from kuntur.condor.syntax.node_rules import NodeScript
from kuntur.condor.syntax.nodes import Dag, Node
from kuntur.condor.tasks.folder_launches import script_launch
from kuntur.condor.tasks.images import Images
from kuntur.condor.tasks.launches import Launch
from kuntur.condor.tasks.programs import SHELL, SYSTEM_FOLDERS
from kuntur.condor.tasks.script_macros import script_arguments
from kuntur.condor.tasks.shapes import Shape, script_shape
from kuntur.condor.tasks.task import Span

_REDIRECTIONS = {"STDOUT": "", "STDERR": "2>&1 >&3", "ALL": "2>&1"}
# One write adds the heading and the output, so that scripts which share the file do not mix their lines.
_DEBUG = r"""file=$1 title=$2; shift 2
{{ said=$("$@" {redirection}; code=$?; echo .; exit $code); }} 3>&1; code=$?
printf "*** %s Status=%s Completion=%s Cmd='%s'\n%s" "$title" $code "$(date +%s)" "$*" "${{said%.}}" >>"$file"
exit $code"""


class _Script(NamedTuple):
    node: Node
    kind: str
    span: Span
    rules: dict[str, Any]


class NodeScripts:
    def __init__(self, reading: Reading, dag: Dag, arrays: Arrays) -> None:
        self._reading, self._dag, self._arrays = reading, dag, arrays
        self._images = Images(reading)
        self._programs: dict[tuple[str, str], Launch] = {}
        self._shapes: dict[str, Shape] = {}
        self._templates: dict[str, dict[str, Any]] = {}
        self._first_image = next((array[0].shape.image for own in arrays.values() for array in own), "")
        self._scripts = [script for node in dag.nodes if node.has_step for script in self._read(node)]

    def write(
        self, store: Store, steps: Mapping[Node, str]
    ) -> tuple[dict[str, dict[str, Any]], dict[Node, dict[str, Any]]]:
        """Given the name of each node's step, return the scripts' templates and the fields of those steps."""
        families: dict[Hashable, list[_Script]] = {}
        for script in self._scripts:
            families.setdefault((script.span.shape, script.span.form), []).append(script)
        templates, fields = self._templates, dict[Node, dict[str, Any]]()
        for family in families.values():
            name = script_name(steps[family[0].node], family[0].kind)
            templates[name], items = shared_spec(self._reading, store, [each.span for each in family])
            for script, item in zip(family, items, strict=True):
                written = {"templateName": name, **({"vars": item} if item else {}), **script.rules}
                fields.setdefault(script.node, {})[SCRIPTS[script.kind]] = written
        return templates, fields

    def restrict(self, data_classes: set[str]) -> None:
        """Give the written templates the data classes of every node, since a script can read all files."""
        for template in self._templates.values() if data_classes else ():
            template["dataClasses"] = sorted(data_classes)

    def _read(self, node: Node) -> Iterator[_Script]:
        for kind, script in node.rules.scripts.items():
            if kind != "hold" or node in self._arrays:
                launch = self._launch(node, kind, script)
                span = Span(0, 1, self._shape(node, script.place), launch, launch.form())
                yield _Script(node, kind, span, self._rules(node, kind, script))

    def _launch(self, node: Node, kind: str, script: NodeScript) -> Launch:
        if (key := (node.folder, script.words[0])) not in self._programs:
            self._programs[key] = script_launch(self._reading, script.words[:1], node.folder, script.place)
            self._check_exists(node, kind, script)
        program, tasks = self._programs[key], task_count(*self._arrays.get(node, ()))
        words = *program.arguments, *script_arguments(self._reading, self._dag, node, kind, script, tasks)
        if script.debug:
            file, streams = script.debug
            wrapper = _DEBUG.format(redirection=_REDIRECTIONS[streams])
            words = SHELL, "-c", wrapper, "sh", file, f"Node={node.name} Type={kind.upper()}", *words
        return program._replace(arguments=words)

    def _check_exists(self, node: Node, kind: str, script: NodeScript) -> None:
        program, causes = script.words[0], self._reading.causes
        if not self._reading.spools or program.startswith(SYSTEM_FOLDERS):
            return
        if not is_file(file := self._reading.folder / node.folder / program):
            if kind == "pre" and not (node.as_child or node.final):
                causes.refuse(script.place, f"the script {file} does not exist")
            else:
                causes.warn(
                    script.place, f"the script {file} does not exist, so an earlier task must write it"
                )

    def _shape(self, node: Node, place: str) -> Shape:
        """DAGMan runs a script outside its node's container, so that image is only the second choice."""
        own = (array[0].shape.image for array in self._arrays.get(node, ()))
        image = self._images.default(place, next(own, self._first_image))
        if image not in self._shapes:
            self._shapes[image] = script_shape(place, image)
            self._warn(place, image)
        return self._shapes[image]

    def _warn(self, place: str, image: str) -> None:
        cause = f"scripts run as tasks in {image}, without HTCondor's commands and log files"
        if self._reading.spools:
            cause += "; if two change the same file at the same time, only the later one's change is kept"
        self._reading.causes.warn(place, cause)

    def _rules(self, node: Node, kind: str, script: NodeScript) -> dict[str, Any]:
        rules: dict[str, Any] = {}
        if script.defer and kind == "hold":
            self._reading.causes.warn(script.place, "DEFER is ignored for a HOLD script")
        elif script.defer:
            code, seconds = script.defer
            rules["defer"] = {"exitCode": code, "delay": f"{max(seconds, 1)}s"}
        if kind == "pre" and node.rules.pre_skip:
            rules["skipOn"] = node.rules.pre_skip
        if kind == "post" and self._dag.always_post:
            rules["always"] = True
        return rules
