"""The step of a late node: a task imports the node's files, and the step runs the Workflow that results."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kuntur.api.names import OWN_IMAGE
from kuntur.api.notations.paths import EVERYTHING
from kuntur.api.policy import PolicySpec
from kuntur.api.step_labels import script_name
from kuntur.condor.macros.formulas import for_kubelet
from kuntur.condor.manifests.late_nodes import as_named
from kuntur.condor.sources import late_request
from kuntur.condor.sources.late_request import LateSettings, LateSubject
from kuntur.condor.sources.local_files import Need
from kuntur.condor.sources.reading import Reading
from kuntur.condor.syntax.nodes import Dag, Node
from kuntur.condor.tasks.environments import variables_named
from kuntur.errors import UserError

IMPORTER = "kuntur.importer"
"""The name of the importing task's template. No node's step has such a name."""

_INNER = "run"
_OF_THE_JOBS = re.compile(r"\$(EXIT_CODE\w*|JOB_COUNT|JOB_ABORT_COUNT|JOBID)", re.I)
_POLICY_FIELDS = {"default_image", "images", "url_schemes"}


def late_fields(reading: Reading, dag: Dag, node: Node, step: str) -> dict[str, Any]:
    """Return the fields that make a late node's step import the node and run it."""
    if node.is_dag:
        assert node.file is not None
        subject = LateSubject(dag=_path_in_task(reading, node.file), folder=node.folder, cluster=node.cluster)
    else:
        path = _path_in_task(reading, dag.path)
        subject = LateSubject(dag=path, folder=dag.folder, node=node.name, cluster=node.cluster)
    if reading.spools:  # it is not known which files the node returns
        reading.local.destinations.add(EVERYTHING)
    variables = {late_request.SUBJECT_VARIABLE: subject.model_dump_json(exclude_none=True)}
    importer, rules = {"templateName": IMPORTER, "vars": variables}, node.rules
    # Under DAGMan, a retry runs all of a node's jobs again, but only what is left of a sub-DAG.
    fields: dict[str, Any] = {"retryAll": not node.is_dag}
    if not (rules.pre or rules.post):
        return fields | _importing(step, importer)
    words = (word for script in rules.scripts.values() for word in script.words if not node.is_dag)
    for word in filter(_OF_THE_JOBS.fullmatch, words):
        cause = f"node {node.name} is read when it starts, so {word} does not describe its jobs"
        reading.causes.warn(node.place, cause)
    inner = {"name": _INNER, **_importing(_INNER, importer), "passesExitCode": True}
    retries = range(1, 1 if node.is_dag else node.retries + 1)
    changes = [{"vars": {late_request.OUTER_RETRY_VARIABLE: str(retry)}} for retry in retries]
    return fields | {"workflow": {"steps": [inner]}, "onRetry": changes}


def importer_template(
    reading: Reading, lines: Iterable[tuple[str, str]], classes: Iterable[str]
) -> dict[str, Any]:
    """Return the Job of the importing task. `lines` has the name and the text of each submit statement."""
    options, late = reading.options, reading.options.late
    for file, place in reading.files.seen.items() if reading.spools else ():  # some lie outside the folder
        reading.local.take(reading.local.stored("", as_named(reading, file)), Need(place, "the DAG", ""))
    settings = LateSettings(
        version=1,
        home=reading.home,
        cluster=reading.cluster,
        image=options.image,
        volume=options.volume,
        dataClasses=sorted(classes),
        policy=_policy(reading),
        environment=dict(late.environment) if late else variables_named(lines, options),
    )
    variables = {
        "PYTHONSAFEPATH": "1",  # or a user's json.py would be imported in place of Python's module
        late_request.SETTINGS_VARIABLE: for_kubelet(
            settings.model_dump_json(by_alias=True, exclude_defaults=True)
        ),
    }
    container: dict[str, Any] = {
        "name": "task",
        "image": OWN_IMAGE,
        "command": ["python3", "-m", "kuntur.condor"],
        "env": [{"name": name, "value": value} for name, value in variables.items()],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
        # The inputs then belong to the image's user, who can therefore read the private ones.
        "securityContext": {"runAsNonRoot": True},
    }
    pod: dict[str, Any] = {"containers": [container]}
    job: dict[str, Any] = {"template": {"spec": pod}, "outputs": [{"path": late_request.RESULT}]}
    if settings.data_classes:  # the task gets the files of every node
        job["dataClasses"] = settings.data_classes
    if not options.volume:
        return {**job, "inputs": [{"folder": True, "optional": True}]}
    container["volumeMounts"] = [{"name": "files", "mountPath": options.volume.path}]
    pod["volumes"] = [{"name": "files", "persistentVolumeClaim": {"claimName": options.volume.claim}}]
    return job


def _importing(step: str, importer: dict[str, Any]) -> dict[str, Any]:
    return {"pre": importer, "workflowFrom": {"step": script_name(step, "pre"), "path": late_request.RESULT}}


def _path_in_task(reading: Reading, file: Path) -> str:
    name = as_named(reading, file)
    return reading.on_volume(reading.home, name) or name


def _policy(reading: Reading) -> PolicySpec:
    try:
        written = reading.options.policy().model_dump(include=_POLICY_FIELDS, by_alias=True)
    except UserError:  # a dry run needs no cluster
        return PolicySpec()
    return PolicySpec.model_validate(written)
