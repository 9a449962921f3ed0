"""Which attempt of which task a pod is."""

from __future__ import annotations

from dataclasses import dataclass

from kuntur.api import names
from kuntur.api.fields.gang import Gang
from kuntur.api.fields.items import expand
from kuntur.api.files import Input
from kuntur.api.metadata.ownership import owner_of
from kuntur.gateway.callers import Task
from kuntur.gateway.refusals import RefusalError
from kuntur.gateway.spool.owners import Owner, creation_time, lasting_uid
from kuntur.gateway.spool.places import Place, place_of
from kuntur.kube.client import Client, Object, path
from kuntur.scheduling.dag.steps import Run

_REMEMBERED = 2000


@dataclass(frozen=True, slots=True)
class Work:
    """What the spool needs of a Job. None of it can change."""

    uid: str
    original_uid: str
    place: Place
    run: int
    """How many Jobs the step had before this one."""
    created: float
    inputs: tuple[Input, ...]
    gang: Gang | None = None

    @classmethod
    def of(cls, job: Object, place: Place) -> Work:
        run = Run.parse(job["metadata"].get("annotations", {}).get(names.RUN_ANNOTATION, ""))
        inputs = tuple(map(Input.model_validate, job["spec"].get("inputs") or ()))
        gang = Gang.model_validate(job["spec"]["gang"]) if "gang" in job["spec"] else None
        number = run.number if run else 0
        return cls(job["metadata"]["uid"], lasting_uid(job), place, number, creation_time(job), inputs, gang)

    @property
    def owner(self) -> Owner:
        return self.place.owner

    @property
    def step(self) -> str:
        return self.place.step


@dataclass(frozen=True, slots=True)
class Attempt:
    work: Work
    index: int
    number: int
    pod_uid: str
    variables: dict[str, str]

    @property
    def namespace(self) -> str:
        return self.work.owner.namespace


class Attempts:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._attempts: dict[str, Attempt] = {}
        self._jobs: dict[tuple[str, str], Work] = {}

    async def of_task(self, task: Task) -> Attempt:
        """The attempt whose pod is calling. Any other pod is refused."""
        if attempt := self._attempts.get(task.uid):
            return attempt
        pod = await self._client.find(path("pods", task.namespace, task.pod))
        if not pod or pod["metadata"]["uid"] != task.uid:
            raise _no_task(task.pod)
        return await self.of_pod(pod)

    async def of_pod(self, pod: Object) -> Attempt:
        metadata = pod["metadata"]
        try:
            index = int(metadata["labels"][names.INDEX_LABEL])
            number = int(metadata["annotations"][names.ATTEMPT_ANNOTATION])
            work = await self._work(metadata["namespace"], owner_of(metadata, "Job"))
        except (LookupError, ValueError):
            raise _no_task(metadata["name"]) from None
        attempt = Attempt(work, index, number, metadata["uid"], _variables(pod))
        if len(self._attempts) >= _REMEMBERED:
            self._attempts, self._jobs = {}, {}
        self._attempts[attempt.pod_uid] = attempt
        return attempt

    async def _work(self, namespace: str, reference: Object) -> Work:
        if work := self._jobs.get((namespace, reference["uid"])):
            return work
        job = await self._client.find(path("jobs", namespace, reference["name"], group=names.API_VERSION))
        if not job or (job["metadata"]["namespace"], job["metadata"]["uid"]) != (namespace, reference["uid"]):
            raise LookupError(reference["name"])
        work = Work.of(job, await place_of(self._client, job))
        return self._jobs.setdefault((namespace, reference["uid"]), work)


def _no_task(pod: str) -> RefusalError:
    return RefusalError(403, f"pod {pod} is not a task of an existing Kuntur Job", "Forbidden")


def _variables(pod: Object) -> dict[str, str]:
    """The variables that are written out in the task's first container."""
    own = pod["metadata"]["annotations"].get(names.CONTAINERS_ANNOTATION, "").split(",")
    containers = pod["spec"]["containers"]
    variables: dict[str, str] = {}
    for each in next((each for each in containers if each["name"] in own), containers[0]).get("env", ()):
        if "valueFrom" not in each:
            variables[each["name"]] = expand(each.get("value", ""), variables)
    return variables
