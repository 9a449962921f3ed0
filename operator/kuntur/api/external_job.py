"""The ExternalJob resource: the operator's report on another controller's job."""

from typing import Literal

from pydantic import Field

from kuntur.api.fields.base import Instant, Model
from kuntur.api.fields.gang import Gang
from kuntur.api.fields.volume_reach import VolumeReach

MOST_WAITING = 16


class ExternalJobSpec(Model):
    """Which job the report is about."""

    job: str
    """The name that Kuntur's commands show and accept, such as job.batch/train."""
    selector: str | None = None
    """The label selector of the job's pods, if Kuntur knows one."""
    priority: int = 0
    """The highest value of the setting `priority` among the job's pods."""


class WaitingPods(Model):
    id: str
    """Identifies the set for as long as its pods keep their needs and settings."""
    pod: str
    """The name of one of the pods. `kuntur why` reads their needs and settings from that pod."""
    count: int
    """The number of pods in the set."""
    held: bool = False
    """Whether the pods are held."""
    reason: str | None = None
    """One word that says why the pods wait or are held."""
    message: str | None = None
    """A readable explanation of `reason`."""
    volumes: list[VolumeReach] | None = None
    """The limits that the pods' volumes put on their nodes."""


class PodGang(Model):
    sets: list[str]
    """The `id` of each set of alike pods in the gang, whether the pods wait or run."""
    size: int
    """The number of members that start together, without those whose pods are only created later."""
    succeeded: int = 0
    """How many of those members have already succeeded, so that the gang does not wait for them."""
    started: bool = False
    """Whether the gang runs. Its further pods then join it one by one."""
    terms: Gang = Gang()
    """The rules for the gang, from its pods' setting `gang`."""


class ExternalJobStatus(Model):
    """The state of the job's pods. No decision of the operator depends on it."""

    phase: Literal["Idle", "Running", "Held", "Inactive"] = "Idle"
    """The phase of the job: Idle, Running, Held, or Inactive if none of its pods waits or runs. Only the
    job's own controller knows whether the job has finished."""
    reason: str | None = None
    """One word that says why pods are waiting or held."""
    message: str | None = None
    """A readable explanation of `reason`, and how to fix the problem."""
    idle: int = 0
    """The number of pods that wait for a machine."""
    running: int = 0
    """The number of pods that have a machine, and are starting, running or stopping."""
    succeeded: int = 0
    """The number of pods that have succeeded since the report was created."""
    failed: int = 0
    """The number of pods that have failed since the report was created."""
    evictions: int = 0
    """The number of pods that were stopped through no fault of their own since the report was created."""
    gang_size: int | None = None
    """The number of pods that must start together, if the job is a gang."""
    gangs: list[PodGang] | None = Field(None, max_length=MOST_WAITING)
    """The job's gangs, for `kuntur why` and start estimates. Only a JobSet in stages has more than one."""
    job_class: str | None = None
    """The job class of the job's pods. If they differ, this is the class of the first."""
    expected_start: Instant | None = None
    """The time by which the job's next pod should start. It is set only if room on a machine is being freed
    or is reserved for the pod."""
    waiting: list[WaitingPods] | None = Field(None, max_length=MOST_WAITING)
    """The waiting pods, in sets that have the same needs and settings. Held sets come first."""
