"""The Job resource: an array of tasks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

from kuntur.api.fields.attributes import check_attributes
from kuntur.api.fields.base import (
    ATOMIC,
    Conditions,
    Duration,
    ExpressionText,
    FreeForm,
    HostName,
    Instant,
    Licences,
    Model,
    Name,
    PositiveDuration,
    Time,
    as_text,
    immutable,
    keyed_by,
    open_map,
    rule,
)
from kuntur.api.fields.dependencies import MOST_DEPENDENCIES, Dependency, End, each_job_once
from kuntur.api.fields.exit_codes import ExitCodes
from kuntur.api.fields.gang import SIZE_RULES, Gang
from kuntur.api.fields.groups import GroupName
from kuntur.api.fields.items import VARIABLES_SCHEMA, Variables, check_inline_items
from kuntur.api.fields.job_classes import ClassName
from kuntur.api.fields.volume_reach import VolumeReach
from kuntur.api.files import Input, Output, WrittenFile, path_problems, pod_problems
from kuntur.api.notations.indexes import INDEXES_PATTERN, IndexSet
from kuntur.api.pods.growth import GrowMemory
from kuntur.api.pods.template import TEMPLATE_SCHEMA, PodTemplate, template_problems
from kuntur.api.pods.wiring import member_problems
from kuntur.classad import check_expression

MOST_TASKS = 1_000_000
MOST_RUNNING = 20_000
MOST_FAILURES = 10_000
MOST_RETRIES = 1000
MOST_TRANSFERS = 256
"""The most inputs, and the most outputs, that a Job may list."""
RECENT_FAILURES = 10
LONGEST_CANCEL = 8000

Phase = Literal["Idle", "Running", "Held", "Succeeded", "Failed"]

IMMUTABLE = (
    "template",
    "count",
    "items",
    "itemsFrom",
    "indexes",
    "gang",
    "user",
    "accountingGroup",
    "dedicatedHost",
    "dataClasses",
    "inputs",
    "outputs",
    "keepLogs",
)
_ONE_SOURCE = "set only one of count, items and itemsFrom"

_Indexes = Annotated[
    str,
    BeforeValidator(as_text),
    WithJsonSchema({"x-kubernetes-int-or-string": True, "maxLength": 200_000, "pattern": INDEXES_PATTERN}),
]
_Cancelled = Annotated[
    str,
    Field(max_length=LONGEST_CANCEL),
    BeforeValidator(as_text),
    AfterValidator(lambda text: str(IndexSet.parse(text))),
    WithJsonSchema(
        {"x-kubernetes-int-or-string": True, "maxLength": LONGEST_CANCEL, "pattern": INDEXES_PATTERN}
    ),
]


PartialJobSpec = Annotated[
    FreeForm,
    WithJsonSchema(
        open_map(
            template={**TEMPLATE_SCHEMA, "description": "The pod template, as in a Job's `spec.template`."},
            items={
                "type": "array",
                "items": VARIABLES_SCHEMA,
                "description": "One map of environment variables for each task, as in a Job's `spec.items`.",
            },
        )
    ),
]
"""Some of the fields of a Job's spec, as a Workflow holds them."""


class KeepPods(Model):
    succeeded: int = Field(10, ge=0, le=MOST_RUNNING)
    """How many of the Job's most recent succeeded pods to keep. Defaults to 10."""
    failed: int = Field(100, ge=0, le=MOST_RUNNING)
    """How many of the Job's most recent failed pods to keep. Defaults to 100."""


class ItemSource(WrittenFile):
    name: Name = ""
    """The name of a ConfigMap in the Job's namespace. The ConfigMap must be immutable. A step of a Workflow
    can give `path` instead, to take its items from a file that an earlier step has written."""
    key: str | None = Field(None, max_length=253)
    """The key of the ConfigMap that holds the JSON lines. By default, all keys are read in sorted order."""
    uid: str | None = Field(None, max_length=64)
    """The UID that the ConfigMap must have. Defaults to the UID that the ConfigMap has when Kuntur first
    reads it."""

    @property
    def is_file(self) -> bool:
        return bool(self.path or self.step or self.folder)

    def problem(self) -> str | None:
        if not self.is_file:
            return None if self.name else "give the name of a ConfigMap"
        return "name either a ConfigMap or a file" if self.name or self.key or self.uid else super().problem()


class JobSpec(Model):
    """The tasks that the Job runs, and how to schedule them.

    The model makes the same checks as the CRD. `problems` finds the other mistakes, for which a stored Job is
    held.
    """

    model_config = ConfigDict(
        json_schema_extra={
            "x-kubernetes-validations": [
                rule(
                    "[has(self.count), has(dyn(self).items), has(self.itemsFrom)].filter(x, x).size() <= 1",
                    _ONE_SOURCE,
                ),
                *SIZE_RULES,
                *immutable("Job", *IMMUTABLE),
            ]
        }
    )

    template: PodTemplate
    """The pod template from which the pod of every task is made."""
    count: int = Field(1, ge=1, le=MOST_TASKS)
    """The number of tasks. Each task gets its index in the environment variable KUNTUR_INDEX and the number
    of its attempt in KUNTUR_ATTEMPT. Both count from 0. Defaults to 1."""
    items: list[Variables] | None = Field(None, min_length=1, max_length=70_000)
    """A list of maps of environment variables, to use instead of `count`. The Job runs one task for each map.
    The list may take up to 200 KiB. Every value is a string, so if you use kubectl, put numbers and words
    such as NO in quotes."""
    items_from: list[ItemSource] | None = Field(None, min_length=1, max_length=256)
    """A list of ConfigMaps, to use instead of `count` or `items`. Each line in them is a JSON map of
    environment variables, and the Job runs one task for each line."""
    indexes: _Indexes | None = None
    """The indexes of the tasks to run, written as ranges such as 0-17,19. By default, all tasks run."""
    gang: Gang | None = None
    """Makes gangs of consecutive tasks. The members of a gang start together or not at all, and if one of
    them fails or is evicted, all run again. By default, each task runs by itself."""
    inputs: list[Input] | None = Field(None, max_length=MOST_TRANSFERS)
    """The files that the gateway puts in each task's working folder before the task starts."""
    outputs: list[Output] | None = Field(None, max_length=MOST_TRANSFERS)
    """The files that the gateway stores when a task ends. For a Job that has `inputs`, the default is every
    new or changed file."""
    keep_logs: bool = False
    """If true, the gateway keeps the log of every attempt. It always does so for a Job that has `inputs` or
    `outputs`. Defaults to false."""
    after: Annotated[
        list[Dependency], keyed_by("job", most=MOST_DEPENDENCIES), AfterValidator(each_job_once)
    ] = Field(default_factory=list)
    """The Jobs of the same namespace that must end before any task starts, such as
    [{job: prepare, when: Succeeded}]. If one of them does not exist or ends in another way, the Job is
    held."""
    not_before: Time | None = None
    """The time before which no task starts, such as 2027-03-02T18:00:00Z."""
    max_running: int = Field(MOST_RUNNING, ge=0, le=MOST_RUNNING)
    """The maximum number of the Job's tasks that may have a pod at the same time. Lowering it evicts nothing,
    so 0 pauses the Job and lets its running tasks finish. Defaults to 20000."""
    priority: int = Field(0, ge=-(2**31), le=2**31 - 1)
    """The Job's priority among the Jobs of the same submitter and user. A Job with a higher value goes
    first. The value has no effect between users or submitters. Defaults to 0."""
    requirements: ExpressionText = "true"
    """A ClassAd expression that must be true of a machine for the Job's tasks to run there. Defaults to
    true."""
    rank: ExpressionText = "0"
    """A ClassAd expression that says which machines the Job prefers. Among the matching machines that have
    room, a task takes the one with the highest value, unless another of them ranks the Job higher. Defaults
    to 0."""
    attributes: FreeForm = Field(default_factory=dict)
    """Custom attributes for the Job's ad, which is the set of attributes that ClassAd expressions can read. A
    value is a string, a number, a boolean or a list of those. The names of built-in attributes are
    refused."""
    user: str | None = Field(None, min_length=1, max_length=253)
    """The name of the user who creates the Job. It is required when the Policy's `fairShare.submitter` is
    User. The users of one submitter share its room equally."""
    accounting_group: GroupName | None = None
    """The group of the Policy that is charged for the Job's tasks. The group must list the Job's namespace.
    Defaults to the first group that lists the namespace."""
    job_class: ClassName | None = None
    """The class, among the Policy's `jobClasses`, whose run times and limits apply to the Job. Letter case
    is ignored. A change applies to the attempts that start afterwards. Defaults to the Policy's default
    class, if it has one."""
    concurrency_limits: Licences = Field(default_factory=dict)
    """How much of each of the Policy's `concurrencyLimits` one task takes, such as {matlab: 1}. A task starts
    only when it can take all of these amounts."""
    dedicated_host: HostName | None = None
    """Restricts the Job to the machines whose `dedicated` field has this value."""
    data_classes: list[Name] = Field(default_factory=list, max_length=64)
    """The kinds of data that the tasks handle. The tasks never run on a machine that denies one of them. Each
    must be declared in the Policy's `dataClasses`."""
    expected_runtime: PositiveDuration | None = None
    """An estimate of how long one task runs. On a machine that has `windows`, a task starts only if the
    window stays open this long. Reservations use the estimate too. Defaults to `maxRuntime`."""
    resumable: bool = False
    """Set this to true if the tasks save checkpoints and can continue from them. A task may then start in a
    window of any length, and is requeued instead of failed when it reaches `maxRuntime`. Defaults to
    false."""
    retirement_time: Duration | None = None
    """A shorter retirement time for the Job's tasks. The retirement time is how long a machine lets a task
    run before the task may be preempted. The lower of this value and the machine's `retirementTime`
    applies."""
    max_runtime: PositiveDuration | None = None
    """The longest that one attempt of a task may run. An attempt that runs longer is stopped and fails,
    unless the Job is `resumable`. A higher value also applies to running attempts, except those that got
    their place because of the earlier value. A lower value never cuts the time with which an attempt
    started."""
    retries: int = Field(0, ge=0, le=MOST_RETRIES)
    """How many times each task may run again after a failure. A retry avoids the machines where the task has
    failed. Defaults to 0."""
    retry_delay: Duration = 0
    """How long a failed task waits before its first retry. The wait doubles with each further retry of the
    task. Defaults to 0."""
    grow_memory: GrowMemory | None = None
    """Runs a task again with more memory when it is killed for using too much. That uses no retry, and the
    other tasks keep their size. By default, such a task fails like any other."""
    exit_codes: ExitCodes = Field(default_factory=ExitCodes)
    """The exit codes that requeue a task, and those that fail it without a retry."""
    max_failures: int = Field(MOST_FAILURES, ge=0, le=MOST_FAILURES)
    """The number of failed tasks that the Job tolerates. When more tasks than this have failed, the Job stops
    and fails. Defaults to 10000."""
    suspend: bool = False
    """If true, the Job's running tasks are evicted at once and no more tasks start. Defaults to false."""
    cancel: _Cancelled | None = None
    """The indexes of the tasks to cancel, written as ranges such as 7,20-29 in up to 8,000 characters. Those
    that have not ended are stopped and count as failed, but are not retried and do not count toward
    `maxFailures`. `kuntur rm --tasks` adds to this field."""
    keep_pods: KeepPods = Field(default_factory=KeepPods)
    """How many finished pods to keep, so that their logs can still be read."""
    ttl_after_finished: Duration | None = None
    """How long after the Job succeeds or fails it is deleted. By default, it is never deleted."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if len(self.model_fields_set & {"count", "items", "items_from"}) > 1:
            raise ValueError(_ONE_SOURCE)
        return self

    @property
    def size(self) -> int:
        """The number of tasks in the array. It is not valid for a Job that uses `itemsFrom`."""
        return len(self.items or ()) or self.count

    @property
    def has_files(self) -> bool:
        """Whether the tasks run in a working folder that the gateway fills and empties."""
        return bool(self.inputs or self.outputs)

    @property
    def uses_gateway(self) -> bool:
        return self.has_files or self.keep_logs

    @property
    def item_files(self) -> list[ItemSource]:
        """The entries of `itemsFrom` that a Workflow turns into ConfigMaps before it creates the Job."""
        return [each for each in self.items_from or () if each.is_file]

    def problems(self, *, of_step: bool = False) -> Iterator[str]:
        """Yield the mistakes in the spec that keep the Job from running on any cluster."""
        for place, source in enumerate(self.items_from or ()):
            if source.is_file and not of_step:
                yield f"spec.itemsFrom[{place}]: only a step of a Workflow can take its items from a file"
            elif problem := source.problem():
                yield f"spec.itemsFrom[{place}]: {problem}"
        checks: dict[str, Any] = {
            "requirements": check_expression,
            "rank": check_expression,
            "attributes": check_attributes,
            "items": check_inline_items,
            "indexes": lambda _: self.items_from or self.selected(self.size),
            "gang": self._check_gang,
        }
        for field, check in checks.items():
            try:
                check(getattr(self, field))
            except ValueError as error:
                yield f"spec.{field}: {error}"
        yield from path_problems(self.inputs or (), self.outputs or ())
        yield from (in_template := template_problems(self.template))
        if self.grow_memory and not in_template:
            yield from self.grow_memory.problems(self.template["spec"])
        if self.gang and not in_template:
            yield from member_problems(self.template["spec"])
        if self.uses_gateway and not in_template:
            yield from pod_problems(self.template["spec"], has_files=self.has_files)

    def _check_gang(self, gang: Gang | None) -> None:
        if gang and not self.items_from:
            try:
                selected = self.selected(self.size)
            except ValueError:  # this is reported as a mistake in `indexes`
                selected = IndexSet()
            gang.check(self.size, selected)

    def gang_size(self, item_count: int | None = None) -> int:
        """How many tasks start together. For a Job that uses `itemsFrom`, give the number of its items."""
        return self.gang.members(item_count or self.size) if self.gang else 1

    def selected(self, size: int) -> IndexSet:
        """The tasks to run, out of an array of this size."""
        if size > MOST_TASKS:
            raise ValueError(f"the array has more than {MOST_TASKS:,} tasks")
        indexes = IndexSet.parse(self.indexes) if self.indexes else IndexSet.below(size)
        if indexes.stop > size:
            raise ValueError(f"there is no task {indexes.stop - 1}; the last is {size - 1}")
        return indexes


class Failure(Model):
    index: int
    """The index of the task."""
    attempt: int
    """The number of the attempt that failed, counted from 0."""
    machine: str
    """The machine on which the attempt ran."""
    exit_code: int | None = None
    """The exit code of the first container that failed."""
    reason: str
    """The cause of the failure in one word, such as Error, OOMKilled or MaxRuntime."""
    log_tail: str = ""
    """The end of the container's log, or its termination message."""
    item: str | None = None
    """The task's item on one line, shortened to 200 characters."""


class JobStatus(Model):
    """The progress of the Job's tasks. A restarted operator continues from this record."""

    observed_generation: int = 0
    """The generation of the spec that this status describes."""
    record_of: str | None = None
    """The Job's namespace and name, which tell a restored Job from a copy under a new name."""
    original_uid: str | None = None
    """The UID that the Job had before any restore. The spool keeps its files under this UID."""
    phase: Phase = "Idle"
    """The phase of the Job: Idle, Running, Held, Succeeded or Failed."""
    reason: str | None = None
    """One word that says why tasks are waiting, why the Job is held, or why it failed."""
    message: str | None = None
    """A readable explanation of `reason`, and how to fix the problem."""
    idle: int = 0
    """The number of tasks that are waiting to start. If `maxFailures` stopped the Job, this is the number of
    tasks that will not run."""
    running: int = 0
    """The number of tasks whose pod is starting, running or stopping."""
    succeeded: int = 0
    """The number of tasks that have succeeded."""
    failed: int = 0
    """The number of tasks that have failed and have no retry left."""
    evictions: int = 0
    """The number of attempts that were stopped through no fault of their own."""
    gang_size: int | None = None
    """The number of members in each gang, if the Job has gangs. The other counts are still of tasks."""
    succeeded_indexes: str = ""
    """The indexes of the tasks that have succeeded, as ranges such as 0-17,19."""
    failed_indexes: str = ""
    """The indexes of the tasks that have failed, as ranges such as 0-17,19."""
    cancelled_indexes: str | None = None
    """The indexes of the failed tasks that `spec.cancel` cancelled, as ranges such as 0-17,19."""
    attempts: dict[str, str] | None = Field(None, json_schema_extra=ATOMIC)
    """The attempts that unfinished tasks have made. Each key is two counts, and its value lists the tasks
    that have those counts. For example, "2/1": "0-3" means that tasks 0 to 3 have each ended two attempts, of
    which one failed."""
    failed_on: dict[str, str] | None = Field(None, json_schema_extra=ATOMIC)
    """The machines on which unfinished tasks have failed. Each key is a machine's name, and its value lists
    the tasks as ranges. A retry avoids the machines where its task has failed."""
    retry_times: dict[str, str] | None = Field(None, json_schema_extra=ATOMIC)
    """The failed tasks that wait for `spec.retryDelay`. Each key is a time, and its value is ranges of tasks.
    Those of the tasks that have failed and are idle may run again from that time."""
    dependencies: dict[str, End] | None = Field(None, json_schema_extra=ATOMIC)
    """How each Job in `spec.after` has ended, if it has: Succeeded or Failed. The entry stays when that Job
    is deleted."""
    grown_memory: dict[str, str] | None = Field(None, json_schema_extra=ATOMIC)
    """The unfinished tasks that `spec.growMemory` has given more memory. Each key is an amount, and its value
    lists the tasks as ranges."""
    next_memory: str | None = None
    """The memory of the task that is next to start, if that task has grown."""
    failures: list[Failure] | None = None
    """The Job's last ten failed attempts, oldest first."""
    expected_start: Instant | None = None
    """The time by which the Job's next task should start. It is set only if room on a machine is being freed
    or is reserved for the task."""
    job_class: str | None = None
    """The job class that the Job is in, which is the default class if the Job names none."""
    default_runtime: str | None = None
    """The `maxRuntime` that the Job gets from its class. It is set only if the Job's spec has none."""
    learned_runtime: int | None = None
    """The longest time, in seconds, that one of the Job's tasks had before a closing window evicted it. The
    Job's tasks then wait for a window that stays open longer than this."""
    volumes: list[VolumeReach] | None = None
    """The limits that the Job's volumes put on its nodes. `kuntur why` reads them here, since most users may
    not read PersistentVolumes."""
    item_sources: list[str] | None = None
    """The UIDs of the ConfigMaps in `spec.itemsFrom`."""
    item_count: int | None = None
    """The number of items, one on each line, in the ConfigMaps of `spec.itemsFrom`."""
    completion_time: Instant | None = None
    """The time at which the Job succeeded or failed."""
    conditions: Conditions | None = None
    """The conditions Complete and Failed, which you can wait for with `kubectl wait`."""
