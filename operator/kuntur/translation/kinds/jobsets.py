"""The JobSet, whose replicated Jobs run as one gang."""

from collections.abc import Iterator, Sequence

from kuntur.api.fields.gang import MOST_MEMBERS, Gang
from kuntur.translation.kinds.batch_jobs import JOBS, RESTARTS_LABEL, pods_wanted
from kuntur.translation.kinds.kind import (
    Body,
    Eviction,
    Kind,
    Lookup,
    Membership,
    OwnerNotFoundError,
    Reference,
    Resource,
    Role,
    Roster,
    controller_of,
    label,
)

_PREFIX = "jobset.sigs.k8s.io"


def _essence(jobset: Body) -> Body:
    spec = jobset.get("spec") or {}
    return {
        "uid": jobset["metadata"]["uid"],
        "in_order": (spec.get("startupPolicy") or {}).get("startupPolicyOrder") == "InOrder",
        "parts": spec.get("replicatedJobs") or [],
    }


JOBSETS = Resource("jobset.x-k8s.io/v1alpha2", "jobsets", _essence)


class JobSets(Kind):
    suspends = JOBSETS
    is_always_gang = True

    def claim(self, metadata: Body) -> Membership | None:
        name = label(metadata, f"{_PREFIX}/jobset-name")
        if not name or controller_of(metadata) is None:
            return None
        owner = Reference(JOBSETS.api_version, "JobSet", name, label(metadata, f"{_PREFIX}/jobset-uid"))
        return self.member_of(owner, metadata, is_recreated=True, eviction=Eviction.SUSPEND)._replace(
            role=label(metadata, f"{_PREFIX}/replicatedjob-name"), detail=label(metadata, RESTARTS_LABEL)
        )

    def selector(self, member: Membership) -> str:
        return f"{_PREFIX}/jobset-name={member.short_name}"

    def gang(self, member: Membership, asked: Gang | None, find: Lookup) -> Roster:
        assert member.owner is not None
        jobset = find(JOBSETS, member.owner.name)
        if jobset is None or member.owner.uid not in ("", jobset["uid"]):
            raise OwnerNotFoundError(member)
        for stage in _stages(jobset["parts"]):
            if member.role in (names := [part["name"] for part in stage]):
                break
        else:
            raise ValueError(f"{member.name} has no replicated Job named {member.role!r}")
        if sum(max(0, part.get("replicas", 1)) for part in stage) > MOST_MEMBERS:
            raise ValueError(f"a gang may have {MOST_MEMBERS:,} members, and {member.name} has more Jobs")
        roles: list[Role] = []
        for part in stage:
            if size := _pods_left(part, member, jobset["uid"], find):
                awaited = {each["name"] for each in part.get("dependsOn") or ()}
                is_late = any(jobset["in_order"] or each.name in awaited for each in roles)
                roles.append(Role(part["name"], size, part["template"]["spec"]["template"], is_late))
        size = max(1, sum(role.size for role in roles))
        return Roster(size, tuple(roles), f"{member.detail}/{names[0]}", counts_succeeded=False)


def _stages(parts: Sequence[Body]) -> Iterator[Sequence[Body]]:
    """Cut the list of replicated Jobs wherever all the later ones wait for all the earlier ones to complete.

    Stages never run at the same time, so each can be a gang of its own. `dependsOn` names only earlier Jobs.
    """
    over: dict[str, set[str]] = {}
    for part in parts:
        before = over[part["name"]] = set()
        for each in part.get("dependsOn") or ():
            before |= over.get(each["name"], set())
            if each["status"] == "Complete":
                before.add(each["name"])
    over_for_the_rest, end = set(over), len(parts)
    for start in reversed(range(len(parts))):
        over_for_the_rest &= over[parts[start]["name"]]
        if len(over_for_the_rest) >= start:
            yield parts[start:end]
            end = start


def _pods_left(part: Body, member: Membership, uid: str, find: Lookup) -> int:
    """Count the pods of a replicated Job. A JobSet that is resumed does not repeat what has succeeded."""
    assert member.owner is not None
    count, at_first = 0, pods_wanted({"spec": part["template"]["spec"]})
    for index in range(part.get("replicas", 1)):
        job = find(JOBS, f"{member.owner.name}-{part['name']}-{index}")
        is_current = job and job["parent"] and (job["parent"].uid, job["restarts"]) == (uid, member.detail)
        count += job["wanted"] if job and is_current else at_first
    return count
