"""How users name their work: `sweep`, the Workflow `pipeline` or `pipeline/`, its step `pipeline/extract`.

Another controller's job, such as `job.batch/train`, is meant only if the name fits none of those.
"""

from collections.abc import Iterable

from kuntur.api import names
from kuntur.api.metadata import external_jobs
from kuntur.api.metadata.ownership import owner_of
from kuntur.client.cluster.access import Cluster, for_each
from kuntur.client.cluster.external import reports_named, shown_name, use_kubectl
from kuntur.errors import UserError
from kuntur.kube.client import ApiError, Object, path

WORK = ("jobs", "workflows")
QUEUE = (*WORK, external_jobs.PLURAL)
"""What the commands that only read can name."""
_PREFIXES = {"kjob": "jobs", "kflow": "workflows"} | {
    f"{kind}.{names.GROUP}": f"{kind}s" for kind in ("job", "workflow")
}


def workflow_of(job: Object) -> str | None:
    """The outermost Workflow of a step's Job or of a nested Workflow."""
    metadata = job["metadata"]
    owned = owner_of(metadata, "Workflow")
    labels = metadata.get("labels") or {}
    return labels.get(names.WORKFLOW_LABEL) if owned and names.STEP_LABEL in labels else None


def name_of(body: Object) -> str:
    """The object's name in the form that `q` shows and every command accepts."""
    if body["kind"] == external_jobs.KIND:
        return shown_name(body)
    if workflow := workflow_of(body):
        return f"{workflow}/{body['metadata']['labels'][names.STEP_LABEL]}"
    return f"{body['metadata']['name']}{'/' if body['kind'] == 'Workflow' else ''}"


def steps_selector(workflow: Object) -> str:
    """The label selector of a Workflow's steps. For a nested Workflow it selects more; see `is_inside`."""
    return f"{names.WORKFLOW_LABEL}={workflow_of(workflow) or workflow['metadata']['name']}"


def inner_prefix(name: str) -> str:
    """How the names of a Workflow's steps start: `pipeline/`, or `pipeline/fit.` for a nested one."""
    return name if name.endswith("/") else f"{name}."


def is_inside(body: Object, workflow: Object) -> bool:
    """Whether a Job or a nested Workflow is part of the Workflow, at any depth."""
    return bool(workflow_of(body)) and name_of(body).startswith(inner_prefix(name_of(workflow)))


def title(body: Object) -> str:
    return f"{'Step' if workflow_of(body) else body['kind']} {name_of(body).rstrip('/')}"


def by_run(jobs: Iterable[Object]) -> list[Object]:
    """Sort the Jobs of one step from the first run to the latest."""

    def run(job: Object) -> int:
        number = job["metadata"].get("annotations", {}).get(names.RUN_ANNOTATION, "").split("/")[1:2]
        return int(number[0]) if number and number[0].isdecimal() else 0

    return sorted(jobs, key=run)


async def matches(cluster: Cluster, name: str, plurals: tuple[str, ...] = WORK) -> list[Object]:
    """The summaries of all the objects that the name may refer to. For a step, these are its runs."""
    own = await _own_matches(cluster, name, tuple(each for each in plurals if each in WORK))
    return own or (await reports_named(cluster, name) if external_jobs.PLURAL in plurals else [])


def split_kind(name: str) -> tuple[str, str | None]:
    """Take off what says which kind is meant: `kjob/sweep` gives `sweep` and `jobs`."""
    first, slash, rest = name.partition("/")
    if rest and first in _PREFIXES:
        return rest, _PREFIXES[first]
    return (first, "workflows") if slash and not rest else (name, None)


async def _own_matches(cluster: Cluster, name: str, plurals: tuple[str, ...]) -> list[Object]:
    name, meant = split_kind(name)
    workflow, _, step = name.partition("/")
    if step and not meant:
        labels = f"{names.WORKFLOW_LABEL}={workflow},{names.STEP_LABEL}={step}"
        try:
            return by_run([each for plural in plurals for each in await cluster.summaries(plural, labels)])
        except ApiError as error:
            if error.status != 400:  # no label can have that value
                raise
            return []
    plurals = tuple(each for each in plurals if meant in (None, each))
    return [each for plural in plurals for each in await cluster.summaries(plural, name=name)]


async def find(cluster: Cluster, name: str, plurals: tuple[str, ...] = WORK) -> Object:
    """The summary of the one Job or Workflow of that name, or of a step's latest Job."""
    found = await matches(cluster, name, plurals)
    if not found:
        if external_jobs.PLURAL not in plurals and (reports := await reports_named(cluster, name)):
            raise UserError(use_kubectl(await cluster.client.get(cluster.url_of(reports[-1]))))
        raise UserError(missing(cluster, name, plurals))
    if len(spaces := sorted({each["metadata"]["namespace"] for each in found})) > 1:
        raise UserError(f"{name} is in the namespaces {', '.join(spaces)}; choose one with -n")
    if len({each["kind"] for each in found}) > 1:
        raise UserError(f"{name} is both a Job and a Workflow; write kjob/{name} or kflow/{name}")
    if len(meant := sorted(set(map(name_of, found)))) > 1:
        raise UserError(f"{name} may mean {' or '.join(meant)}; write one of those")
    return found[-1]


async def find_job(cluster: Cluster, name: str) -> Object:
    """Like `find`, for the commands that are about tasks, which only a Job has."""
    if (found := await find(cluster, name))["kind"] == "Workflow":
        name, prefix = name_of(found).rstrip("/"), inner_prefix(name_of(found))
        raise UserError(f"{name} is a Workflow; write {prefix}STEP, with a step from kuntur q {name}")
    return found


async def find_all(cluster: Cluster, wanted: Iterable[str], plurals: tuple[str, ...] = WORK) -> list[Object]:
    """Find each named object once. If any name fails, raise one error that lists every cause."""
    problems: list[str] = []

    async def one(name: str) -> Object:
        try:
            return await find(cluster, name, plurals)
        except UserError as error:
            problems.extend(error.args)
            return {}

    found = await for_each(wanted, one)
    if problems:
        raise UserError(*sorted(problems))
    return list({each["metadata"]["uid"]: each for each in found}.values())


async def require_namespace(cluster: Cluster) -> None:
    """Refuse a namespace that does not exist, since a list of its objects is merely empty."""
    if cluster.everywhere:
        return
    try:
        await cluster.client.get(path("namespaces", name=cluster.namespace))
    except ApiError as error:
        if error.status == 404:
            raise UserError(f"there is no namespace {cluster.namespace}") from None
        if error.status != 403:
            raise


def missing(cluster: Cluster, name: str, plurals: tuple[str, ...] = WORK) -> str:
    first, _, rest = name.partition("/")
    if rest and first not in _PREFIXES and "jobs" in plurals:
        step = f"there is no Job for step {rest!r} of a Workflow {first!r} {cluster.where}"
        if "." in first or first in ("job", "jobset", "pod", "podgroup"):
            return f"{step}, and Kuntur has no report of waiting or running pods of {name!r}"
        return step
    kinds = " or ".join(plural[:-1].capitalize() for plural in plurals if plural in WORK)
    return f"there is no {kinds} {name!r} {cluster.where}"
