"""The Workflow resource: a DAG of Jobs."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, WithJsonSchema

from kuntur.api.fields.base import (
    ATOMIC,
    NAME_PATTERN,
    Conditions,
    Duration,
    Instant,
    Model,
    Name,
    check_nesting,
    immutable,
    open_map,
    rule,
)
from kuntur.api.fields.groups import GroupName
from kuntur.api.fields.items import Variables
from kuntur.api.files import Folder, WrittenFile
from kuntur.api.job import MOST_RETRIES, PartialJobSpec, Phase
from kuntur.api.step_rules import AbortOn, ExitCode, FailureCode, Post, Pre, Stage, StepJob

MOST_STEPS = 5000
MOST_CHAINS = 150_000
"""The most tasks in a step that has `afterEach`. They can end in any order, and its status must list them."""
MOST_DEPTH = 10
"""How many Workflows may lie around a nested one."""
INHERITED = ("user", "accountingGroup", "dataClasses")

StepName = Annotated[str, Field(pattern=NAME_PATTERN, max_length=63)]
StepPhase = Literal["Idle", "Running", "Succeeded", "Failed"]
_Limit = Annotated[int, Field(ge=0, le=2**31 - 1)]

_DEEPEST_NESTED = 80
_FOLDER_STAYS = rule(
    "has(self.folder) == has(oldSelf.folder)", "folder cannot be added or removed; submit a new Workflow"
)


def _shallow(spec: dict[str, Any]) -> dict[str, Any]:
    check_nesting(spec, _DEEPEST_NESTED)
    return spec


_NestedSpec = Annotated[dict[str, Any], AfterValidator(_shallow), WithJsonSchema(open_map())]


class Step(Model):
    name: StepName
    """The name of the step. It must be unique in the Workflow."""
    after: list[StepName] = Field(default_factory=list, max_length=MOST_STEPS)
    """The names of the steps that must succeed before this step starts."""
    after_each: list[StepName] = Field(default_factory=list, max_length=MOST_STEPS)
    """The names of the steps that this step follows task by task. Each of its tasks starts once the task with
    the same index has succeeded in all of those steps, and does not wait for their other tasks."""
    template_name: str | None = Field(None, max_length=253)
    """The name of the entry in `spec.templates` on which the step's Job is based."""
    job: PartialJobSpec = Field(default_factory=dict)
    """The spec of the step's Job. If the step also has a `templateName`, each field that is set here replaces
    the same field of that template."""
    vars: Variables = Field(default_factory=dict)
    """Environment variables to set in every container of the step's tasks."""
    workflow: _NestedSpec | None = None
    """The spec of a Workflow that the step runs in place of a Job. It inherits the user, the group, the data
    classes and the folder. Its steps and scripts get this step's `vars`, and can use `spec.templates`."""
    workflow_from: WrittenFile | None = None
    """Like `workflow`, but the spec is in a YAML or JSON file that an earlier step has written."""
    retries: int = Field(0, ge=0, le=MOST_RETRIES)
    """How many times the step is retried when its Job fails. Each retry is a new Job for the tasks that have
    not succeeded and were not cancelled. If this is above 0, the tasks get the number of the retry in the
    environment variable KUNTUR_RETRY. Defaults to 0."""
    retry_all: bool = False
    """If true, the tasks that have succeeded also run again when the step is retried or resumed. They always
    do in a step that has a `post` script. Defaults to false."""
    on_retry: list[StepJob] = Field(default_factory=list, max_length=MOST_RETRIES)
    """Changes for the step's retries, such as more memory. The fields of the first entry replace the step's
    own in the first retry, and so on. The last entry also applies to all later retries."""
    unless_exit: FailureCode | None = None
    """The step is not retried if it fails with this exit code."""
    abort_on: AbortOn | None = None
    """Stops the whole Workflow when the step exits with a certain code. Only the final step still runs."""
    pre: Pre | None = None
    """A script, which is a small Job, that runs before the step's Job in every try. If it fails, so does the
    try."""
    post: Post | None = None
    """A script that runs after the step's Job, whether or not that Job has succeeded, and decides the step's
    result. It gets the Job's exit code in the environment variable KUNTUR_EXIT_CODE."""
    on_hold: StepJob | None = None
    """A script that runs once if the step's Job is held. Its result has no effect on the Workflow."""
    noop: bool = False
    """If true, the step has no Job of its own and runs only its scripts. Defaults to false."""
    progress_vars: bool = False
    """If true, the step's tasks and scripts get environment variables that say how the Workflow stands, such
    as KUNTUR_STEPS_FAILED. Defaults to false."""
    category: str | None = Field(None, max_length=253)
    """The name of the entry in `spec.categories` whose limit applies to the step."""
    final: bool = False
    """If true, the step runs last, whether or not the other steps succeeded. Its tasks get the environment
    variable KUNTUR_WORKFLOW_FAILED, which is 1 if a step failed and 0 otherwise."""
    decides_result: bool = False
    """If true, the Workflow succeeds whenever this step does. Only the final step may set it. Defaults to
    false."""
    passes_exit_code: bool = False
    """If true, a nested Workflow in which this step fails has the step's exit code in place of 1. Defaults to
    false."""

    @property
    def nests(self) -> bool:
        """Whether the step runs a Workflow in place of a Job."""
        return self.workflow is not None or self.workflow_from is not None


class WorkflowSpec(Model):
    """The steps of the Workflow, and the settings that they share.

    The model makes the same checks as the CRD. `api.plan` finds the other mistakes, for which a stored
    Workflow is held.
    """

    model_config = ConfigDict(
        json_schema_extra={"x-kubernetes-validations": [*immutable("Workflow", *INHERITED), _FOLDER_STAYS]}
    )

    # Not a keyed list: the API server would record an owner for each field of each step, which doubles
    # the size of the object.
    steps: list[Step] = Field(min_length=1, max_length=MOST_STEPS)
    """The steps of the Workflow. Each step becomes a Job when the steps in its `after` have succeeded. An
    edit applies only to the Jobs that are created afterwards."""
    templates: dict[str, PartialJobSpec] = Field(default_factory=dict, max_length=MOST_STEPS)
    """Named Job specs that steps can share. A step refers to one with `templateName`."""
    folder: Folder | None = None
    """Gives the steps one folder to share. It starts as an upload, and the outputs of each task that ends are
    laid over it. A step reads it with an input that has `folder: true`. A nested Workflow shares the folder
    of the outermost one."""
    max_jobs: _Limit | None = None
    """The maximum number of steps that may have an unfinished Job at the same time. By default, there is no
    limit."""
    max_running: _Limit | None = None
    """The maximum number of tasks, over all steps, that may have a pod at the same time. Lowering it evicts
    nothing. By default, there is no limit."""
    categories: dict[str, _Limit] = Field(default_factory=dict, max_length=MOST_STEPS)
    """Limits for categories of steps. Each key names a category, and its value is the maximum number of that
    category's steps that may have an unfinished Job at the same time."""
    attempt: _Limit = 0
    """Raise this number to resume the Workflow after a failure. Only the tasks that have not succeeded run
    again."""
    user: str | None = Field(None, min_length=1, max_length=253)
    """The name of the user who creates the Workflow. The Workflow's Jobs inherit it."""
    accounting_group: GroupName | None = None
    """The group of the Policy that is charged for the Workflow's Jobs."""
    data_classes: list[Name] = Field(default_factory=list, max_length=64)
    """The kinds of data that every step handles. A step's Job may add more."""
    priority: int = Field(0, ge=-(2**31), le=2**31 - 1)
    """The Workflow's priority among the Jobs of the same submitter and user, where the whole Workflow counts
    as one Job. A higher value goes first. A priority in a step's Job only orders that step among the other
    steps. Defaults to 0."""
    suspend: bool = False
    """If true, the Workflow's running tasks are evicted at once and no more tasks start. Defaults to
    false."""
    ttl_after_finished: Duration | None = None
    """How long after the Workflow succeeds or fails it is deleted, together with its Jobs. By default, it is
    never deleted."""


class StepStatus(Model):
    name: str
    """The name of the step."""
    phase: StepPhase
    """The phase of the step: Idle, Running, Succeeded or Failed."""
    job: str | None = None
    """The name of the step's Job or nested Workflow, while the step is running."""
    runs: int | None = None
    """The number of the step's Jobs that have ended."""
    failures: int | None = None
    """The number of the step's Jobs that have failed since `spec.attempt` was last raised."""
    reason: str | None = None
    """Why the step's last Job failed."""
    message: str | None = None
    """What was wrong, if the step failed because of a file with its items or its Workflow."""
    succeeded_indexes: str | None = None
    """The indexes of the step's tasks that have succeeded and need not run again, as ranges."""
    cancelled_indexes: str | None = None
    """The indexes of the step's tasks that were cancelled, as ranges. The step's retries leave them out."""
    item_count: int | None = None
    """The number of items, one on each line, in the ConfigMaps of the step's `itemsFrom`."""
    stage: Stage | None = None
    """The stage that a step with scripts has reached: job after its `pre` script, and post after its Job."""
    not_before: Instant | None = None
    """The time at which a script that was deferred runs again."""
    pre_exit_code: int | None = None
    """The exit code of the `pre` script, if it has failed and the `post` script is still to decide."""
    exit_code: int | None = None
    """The exit code of the step's Job, if it has failed and the `post` script is still to decide. Also that
    of a failed step with `passesExitCode`."""
    exit_codes: dict[str, ExitCode] | None = Field(None, json_schema_extra=ATOMIC)
    """The exit codes of that Job's failed tasks, by index."""
    item_digest: str | None = None
    """A digest of the files from which the step took its items. If a retry finds others, all tasks run."""


class WorkflowStatus(Model):
    """The progress of the Workflow's steps. A restarted operator continues from this record."""

    observed_generation: int = 0
    """The generation of the spec that this status describes."""
    record_of: str | None = None
    """The Workflow's namespace and name, which tell a restored Workflow from a copy under a new name."""
    original_uid: str | None = None
    """The UID that the Workflow had before any restore. The spool keeps its files under this UID."""
    attempt: int = 0
    """The value of `spec.attempt` that this status describes."""
    phase: Phase = "Idle"
    """The phase of the Workflow: Idle, Running, Held, Succeeded or Failed."""
    reason: str | None = None
    """One word that says why the Workflow is waiting, why it is held, or why it failed."""
    message: str | None = None
    """A readable explanation of `reason`, and how to fix the problem."""
    idle: int = 0
    """The number of steps that are waiting. After a failure, this includes the steps that will not run."""
    running: int = 0
    """The number of steps that have an unfinished Job."""
    succeeded: int = 0
    """The number of steps that have succeeded."""
    failed: int = 0
    """The number of steps that have failed and have no retry left."""
    aborted_by: str | None = None
    """The name of the step whose `abortOn` has stopped the Workflow."""
    succeeded_steps: list[str] | None = None
    """The names of the steps that have succeeded, except for the final step."""
    steps: list[StepStatus] | None = None
    """The status of each step that has had a Job and is not listed in `succeededSteps`."""
    completion_time: Instant | None = None
    """The time at which the Workflow succeeded or failed."""
    conditions: Conditions | None = None
    """The conditions Complete and Failed, which you can wait for with `kubectl wait`."""
