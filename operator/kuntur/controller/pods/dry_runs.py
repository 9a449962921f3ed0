"""Finding out what a Job's pods need once the cluster has admitted them, by creating one as a dry run.

A full ResourceQuota refuses the dry run too. The Job then waits with a guess, which is replaced before its
first pod is created.
"""

from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakValueDictionary

import orjson

from kuntur import clock
from kuntur.api.job import JobSpec
from kuntur.api.pods.binding import is_plain
from kuntur.api.pods.needs import Needs, pod_needs
from kuntur.api.pods.template import requests_cpu
from kuntur.controller.pods.quotas import Excess, Quotas
from kuntur.controller.pods.spec import build_trial_pod
from kuntur.controller.pods.transfers import demanded_by
from kuntur.controller.runtime.context import Runtime, Transfers
from kuntur.controller.tracking.records import JobRecord
from kuntur.kube.client import STRICT, ApiError, Client, Object, path
from kuntur.scheduling.model.job import Job
from kuntur.translation import jobs

_WANTS_REQUEST = ("must specify", "No request is specified", "limited: pods=0")
"""Refusals that a CPU request may end. The last is that of a quota which bans BestEffort pods."""
_REMEMBER_SECONDS = 10


class Admitted(NamedTuple):
    needs: Needs
    one_cpu: bool
    """Whether Kuntur had to add a CPU request."""
    transfers: Transfers | None
    is_plain: bool
    """Whether the pod could skip kube-scheduler."""


class DryRuns:
    def __init__(self, runtime: Runtime, quotas: Quotas) -> None:
        self._runtime = runtime
        self._quotas = quotas
        self._recent: dict[tuple[str, bytes], Admitted] = {}
        self._recent_excess: dict[tuple[str, bytes], Excess] = {}
        self._recent_until = 0.0
        self._guessed = WeakValueDictionary[tuple[str, bytes], OrderedDict[JobRecord, None]]()
        self._stranded: dict[str, JobRecord] = {}
        """For each namespace, a Job that cannot start with its guessed needs."""

    def forget(self) -> None:
        """Discard the recent results, because admission has changed."""
        self._recent.clear()

    async def learn_needs(self, record: JobRecord) -> None:
        """Tell the pool what the Job's pods need. Raise ApiError if anything but a full quota refuses them.

        Jobs that arrive together in one namespace with the same template share one dry run.
        """
        if clock.monotonic() > self._recent_until:
            self._recent, self._recent_excess = {}, {}
            self._recent_until = clock.monotonic() + _REMEMBER_SECONDS
        key, is_held = _template_key(record), record.job.holds.admission_error is not None
        excess = None if is_held else self._recent_excess.get(key)
        if excess is None:
            try:
                await self._admit(record, None if is_held else self._recent.get(key))
            except ApiError as error:
                if (excess := self._quotas.excess_in(error, record.job.owner.namespace)) is None:
                    raise
                self._recent_excess[key] = excess
        if excess:
            self._guess(record, excess)

    async def try_grown(self, record: JobRecord) -> None:
        """Raise ApiError if anything but a full quota refuses the pod of the grown task that is next."""
        job, namespace = record.job, record.job.owner.namespace
        if not job.tasks.memory or record.guessed_with is not None:
            return
        pod = build_trial_pod(
            job,
            record.spec,
            one_cpu=record.needs_one_cpu,
            transfers=record.transfers,
            memory=job.tasks.memory,
        )
        try:
            await self._runtime.client.create(path("pods", namespace), pod, {"dryRun": "All"})
        except ApiError as error:
            if self._quotas.excess_in(error, namespace) is None:
                raise

    async def confirm(self, record: JobRecord) -> None:
        """Replace the Job's guessed needs with those of a dry run, now that the quota should have room.

        Raise ApiError if the pod is refused.
        """
        if (stranded := self._stranded.pop(record.job.owner.namespace, None)) and not stranded.gone:
            with suppress(ApiError):  # a busy namespace has room under its quota only at such moments
                await self._admit(stranded)
        if record.guessed_with is None:
            return
        try:
            await self._admit(record)
        except ApiError as error:
            if excess := self._quotas.excess_in(error, record.job.owner.namespace):
                self._guess(record, excess)
            raise

    async def _admit(self, record: JobRecord, admitted: Admitted | None = None) -> None:
        key = _template_key(record)
        admitted = admitted or await try_pod(
            self._runtime.client, record.job, record.spec, transfers=self._runtime.transfers
        )
        needs = admitted.needs
        self._recent_excess.pop(key, None)
        alike = [record]
        if needs.neighbours is None:  # what a selector picks may depend on the Job's name
            self._recent[key] = admitted
            alike += (each for each in self._guessed.pop(key, ()) if each.job in self._runtime.pool.jobs)
        for each in alike:
            each.guessed_with, each.transfers = None, admitted.transfers
            each.needs_one_cpu, each.has_plain_pods = admitted.one_cpu, admitted.is_plain
            self._runtime.pool.jobs.admit(each.job, needs)
            self._runtime.storage.follow(each.job)
        self._runtime.pool_changed.set()

    def _guess(self, record: JobRecord, excess: Excess) -> None:
        """Let a Job wait for its quota with the needs that its template states.

        Quotas are the last step of admission, so the cluster has nothing else against the pod.
        """
        job = record.job
        record.guessed_with = self._guessed.setdefault(_template_key(record), OrderedDict())
        record.guessed_with[record] = None
        one_cpu = not requests_cpu(record.spec.template["spec"])
        needs = job.workload.pod.needs or _needs_of(
            build_trial_pod(job, record.spec, one_cpu=one_cpu, transfers=self._runtime.transfers),
            job,
            record.spec,
        )
        self._runtime.pool.jobs.admit(job, excess.correct(needs))
        self._runtime.storage.follow(job)
        if job.holds.policy_violation or (job.wait and job.wait.reason == "NoMatchingMachine"):
            self._stranded[job.owner.namespace] = record


def _template_key(record: JobRecord) -> tuple[str, bytes]:
    spec = record.spec
    shape = [spec.template, spec.dedicated_host, spec.has_files, spec.uses_gateway]
    return record.job.owner.namespace, orjson.dumps(shape)


async def try_pod(
    client: Client,
    job: Job,
    written: JobSpec,
    dress: Callable[[Object], Object] = dict,
    transfers: Transfers | None = None,
) -> Admitted:
    """Create a pod as a dry run. Return its needs, and what Kuntur had to change to get it admitted.

    The pod is first tried as written, so that a LimitRange can supply the CPU request.
    """

    async def create(*, one_cpu: bool) -> Object:
        pod = dress(build_trial_pod(job, written, one_cpu=one_cpu, transfers=transfers))
        return await client.create(path("pods", job.owner.namespace), pod, {**STRICT, "dryRun": "All"})

    async def admitted(*, one_cpu: bool) -> Object:
        nonlocal transfers
        try:
            return await create(one_cpu=one_cpu)
        except ApiError as error:
            if not (transfers and written.uses_gateway and (demanded := demanded_by(str(error)))):
                raise
            transfers = transfers._replace(demanded=demanded)
        return await create(one_cpu=one_cpu)

    try:
        if requests_cpu((pod := await admitted(one_cpu=False))["spec"]):
            return Admitted(_needs_of(pod, job, written), False, transfers, is_plain(pod["spec"]))
    except ApiError as error:
        wants_request = any(words in str(error) for words in _WANTS_REQUEST)
        if not wants_request or requests_cpu(written.template["spec"]):
            raise
    pod = await admitted(one_cpu=True)
    return Admitted(_needs_of(pod, job, written), True, transfers, is_plain(pod["spec"]))


def _needs_of(pod: Object, job: Job, written: JobSpec) -> Needs:
    labels = jobs.pod_labels(job.owner, written) | pod["metadata"].get("labels", {})
    return pod_needs(pod["spec"], labels, job.owner.namespace)
