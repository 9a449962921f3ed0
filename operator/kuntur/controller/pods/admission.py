"""Checking whether the cluster accepts a Job's pods, and holding the Job while it does not."""

from collections.abc import Iterator
from functools import partial
from weakref import WeakValueDictionary

from kuntur.api.fields.base import MOST_BYTES
from kuntur.api.fields.items import config_map_lines
from kuntur.api.job import JobSpec
from kuntur.backoff import backoff
from kuntur.controller.pods.dry_runs import DryRuns
from kuntur.controller.pods.gang_services import provide_names
from kuntur.controller.pods.quotas import Quotas
from kuntur.controller.pods.sources import obstacle_to_files
from kuntur.controller.pods.vetting import Vetting
from kuntur.controller.pool.terms import Terms
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.tracking.pod_trouble import CONFIG_TROUBLE, IMAGE_TROUBLE, START_TIMEOUT
from kuntur.controller.tracking.records import JobRecord
from kuntur.controller.tracking.status import room_for_status
from kuntur.kube.client import ApiError, path
from kuntur.scheduling.model import reasons
from kuntur.scheduling.model.reasons import QUOTA_EXCEEDED, Wait
from kuntur.translation import jobs
from kuntur.translation.progress import most_bytes_written
from kuntur.translation.storage import CLAIM_WORD

PURPOSE = "admission"

_POD_TOO_LARGE = "PodTooLarge"
_FOUND_BY_TRIAL = (IMAGE_TROUBLE, CONFIG_TROUBLE, START_TIMEOUT, _POD_TOO_LARGE)
"""The hold reasons that a dry run cannot detect. Only a real pod, called a trial, shows them."""
_TOO_LARGE_TO_STORE = ("request is too large", "message larger than max")
"""Error messages of etcd and of its client, which the API server passes on as an internal error."""
_OTHER_STATUS_BYTES = 80 * 1024
_LONGEST_PAUSE = 30


def _is_too_large(error: ApiError) -> bool:
    return error.status == 413 or any(words in str(error) for words in _TOO_LARGE_TO_STORE)


def refusal_in(error: ApiError) -> Wait | None:
    """Return the hold that a failed create calls for, or None if the request should just be retried."""
    if _is_too_large(error):
        # The message leaves out the size, so that the hold is the same for every pod of the Job.
        return Wait(
            _POD_TOO_LARGE,
            "the cluster refuses it as too large; shorten the template or the variables,"
            " of which each container gets a copy",
        )
    if not error.is_refusal:
        return None
    # The message leaves out the pod's name, so that the hold is the same for every pod of the Job.
    return Wait(QUOTA_EXCEEDED if "exceeded quota" in str(error) else "PodRefused", error.cause)


class Admission:
    def __init__(self, runtime: Runtime, terms: Terms, quotas: Quotas) -> None:
        self._terms = terms
        self._runtime = runtime
        self.dry_runs = DryRuns(runtime, quotas)
        self._vetting = Vetting(runtime)
        self._faultless = WeakValueDictionary[int, JobSpec]()
        """By `id`. Jobs with equal specs share one object."""

    def check(self, record: JobRecord, delay: float = 0) -> None:
        lane = record.lane(PURPOSE)._replace(width=4)
        self._runtime.work_queue.submit(lane, (record, PURPOSE), partial(self._check, record), delay)

    def check_again(self, record: JobRecord) -> None:
        """Repeat the dry run, because one of the Job's pods came out differently from the last dry run."""
        self.dry_runs.forget()
        self.check(record)

    def hold(self, record: JobRecord, refusal: Wait) -> None:
        """Hold the Job, and schedule a check of whether the cause is gone."""
        known, by_trial = record.job.holds.admission_error, refusal.reason in _FOUND_BY_TRIAL
        first, longest = (10, 300) if by_trial else (0.5, _LONGEST_PAUSE)
        self.check(record, backoff(record.refusals, first=first, longest=longest))
        if not (by_trial and known and known.reason == refusal.reason):
            self._set(record, refusal)

    def pause(self, record: JobRecord, refusal: Wait) -> None:
        """Hold the Job for a while, because of a refusal whose end a dry run may never show."""
        self._set(record, refusal)
        self.check(record, _LONGEST_PAUSE)

    def restore_hold(self, record: JobRecord) -> None:
        """Restore from the Job's stored status a hold that only a real pod can detect.

        Otherwise a restarted operator would create all the Job's pods just to find the same cause again.
        """
        status = record.status
        is_about_a_claim = status.get("message", "").startswith(CLAIM_WORD)  # the claims are read again
        by_trial = status.get("reason") in _FOUND_BY_TRIAL and not is_about_a_claim
        self._set(record, Wait(status["reason"], status.get("message", "")) if by_trial else None)

    def pod_ran(self, record: JobRecord, despite: Wait | None) -> None:
        record.refusals = 0
        record.stuck_on.clear()
        if despite is not None and despite is record.job.holds.admission_error:
            self._set(record, None)

    def pod_ended(self, record: JobRecord) -> None:
        if record.job.holds.admission_error and record.job.holds.admission_error.reason == QUOTA_EXCEEDED:
            record.refusals = 0
            self.check(record, 0.2)

    def _set(self, record: JobRecord, refusal: Wait | None, *, trial: bool = False) -> None:
        hold = record.unreadable or refusal
        self._runtime.pool.jobs.refuse(record.job, hold, trial=trial and hold is refusal)
        self._runtime.pool_changed.set()

    def _problems(self, spec: JobSpec) -> Iterator[str]:
        if id(spec) not in self._faultless:
            problem = None
            for problem in spec.problems():
                yield problem
            if problem is None:
                self._faultless[id(spec)] = spec

    async def _check(self, record: JobRecord) -> None:
        job = record.job
        await self._vetting.vet(job, lambda: self._problems(record.spec))  # the spec may be edited meanwhile
        if record.gone or job.finished_at is not None or job.holds.spec_error or record.unreadable:
            return
        if job.demand.needs is None:
            await self._terms.reread_policy(record.seen_at)  # a new Policy may give it a data class
        refusal = (
            await obstacle_to_files(self._runtime, record)
            or await self._read_items(record)
            or _too_large(record)
            or await self._dry_run(record)
            or await self._try_service(record)
        )
        if refusal:
            record.refusals += 1
            self.hold(record, refusal)
        elif (known := job.holds.admission_error) and known.reason in _FOUND_BY_TRIAL:
            record.refusals += 1
            on_trial = any(each.attempt and each.despite is known for each in record.pods)
            self._set(record, known, trial=not on_trial)
            self.hold(record, known)  # the trial may be lost to something else, such as an eviction
        else:
            self._set(record, None)

    async def _read_items(self, record: JobRecord) -> Wait | None:
        job, sources = record.job, record.spec.items_from
        if not sources or record.item_lines is not None:
            return None
        lines, uids = [], []
        try:
            for place, source in enumerate(sources):
                found = await self._runtime.client.find(path("configmaps", job.owner.namespace, source.name))
                lines += config_map_lines(found, source.name, source.key)
                assert found is not None
                uids.append(found["metadata"]["uid"])
                if uids[-1] != (record.item_uids[place] if record.item_uids else source.uid or uids[-1]):
                    raise ValueError(f"ConfigMap {source.name} was replaced; submit the Job again")
            jobs.set_size(self._runtime.pool, job, record.spec, len(lines))
        except ValueError as error:
            return reasons.bad_items(error)
        except ApiError as error:
            if error.transient:
                raise
            return reasons.bad_items(error)
        record.item_lines, record.item_uids, record.item_count = lines, uids, len(lines)
        return None

    async def _dry_run(self, record: JobRecord) -> Wait | None:
        try:
            await self.dry_runs.learn_needs(record)
            await self.dry_runs.try_grown(record)
        except ApiError as error:
            if refusal := refusal_in(error):
                return refusal
            raise
        if record.guessed_with is not None:
            self.check(record, _LONGEST_PAUSE)
        return None

    async def _try_service(self, record: JobRecord) -> Wait | None:
        if record.spec.gang is None:
            return None
        leader = record.job.tasks.next_gang()[0] if record.job.tasks.ready else 0
        return await provide_names(self._runtime.client, record.job, leader, dry_run=True)


def _too_large(record: JobRecord) -> Wait | None:
    grows, delays = record.spec.grow_memory is not None, bool(record.spec.retry_delay)
    needed = most_bytes_written(record.job.tasks.selected, grows=grows, delays=delays) + _OTHER_STATUS_BYTES
    if needed <= room_for_status(record.size) or record.pods:
        return None
    most = record.size + needed
    return Wait(
        "TooLarge",
        f"with its status the Job could grow to {most // 1024} KiB, but the limit is"
        f" {MOST_BYTES // 1024} KiB; shorten the template or the indexes, or split the Job",
    )
