"""The Job of Kubernetes itself, whether a user, a CronJob or another controller has made it."""

from kuntur.api.fields.gang import Gang
from kuntur.api.notations.indexes import IndexSet
from kuntur.translation.kinds.kind import (
    Body,
    Eviction,
    Kind,
    Lookup,
    Membership,
    OwnerNotFoundError,
    Resource,
    Roster,
    controller_of,
)


def pods_wanted(job: Body) -> int:
    """Return how many pods the Job controller runs at once for what is left of this Job."""
    spec, status = job.get("spec") or {}, job.get("status") or {}
    ends = (each for each in status.get("conditions") or () if each["type"] in ("Complete", "Failed"))
    if any(each["status"] == "True" for each in ends):
        return 0
    # Nothing has checked a JobSet's template, and a negative count would offset another past every limit.
    parallelism: int = 1 if spec.get("parallelism") is None else max(0, spec["parallelism"])
    done: int = status.get("succeeded", 0) + IndexSet.parse(status.get("failedIndexes") or "").size
    if spec.get("completions") is None:  # the first success ends such a Job's work
        return 0 if done else parallelism
    return max(0, min(parallelism, int(spec["completions"]) - done))


def _essence(job: Body) -> Body:
    metadata = job["metadata"]
    parent = controller_of(metadata)
    restarts = (metadata.get("labels") or {}).get(RESTARTS_LABEL, "")
    return {"uid": metadata["uid"], "parent": parent, "restarts": restarts, "wanted": pods_wanted(job)}


RESTARTS_LABEL = "jobset.sigs.k8s.io/restart-attempt"
"""How often the JobSet that made a Job or a pod had been restarted by then."""
JOBS = Resource("batch/v1", "jobs", _essence)


class BatchJobs(Kind):
    def claim(self, metadata: Body) -> Membership | None:
        owner = controller_of(metadata)
        if owner is None or (owner.group, owner.kind) != ("batch", "Job"):
            return None
        return self.member_of(owner, metadata, is_recreated=True, eviction=Eviction.UNTRACK)

    def selector(self, member: Membership) -> str:
        return f"batch.kubernetes.io/job-name={member.short_name}"

    def gang(self, member: Membership, asked: Gang | None, find: Lookup) -> Roster | None:
        if asked is None or member.owner is None:
            return None
        job = find(JOBS, member.owner.name)
        if job is None or job["uid"] != member.owner.uid:
            raise OwnerNotFoundError(member)
        return Roster(max(1, min(job["wanted"], asked.size or job["wanted"])), counts_succeeded=False)
