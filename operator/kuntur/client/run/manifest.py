"""The Job of a run. Its inputs still name local files, as those of a manifest may."""

# ruff: noqa: PTH110
# Unlike pathlib, os.path takes any text as a path, and makes one absolute without following its links.

import os
import re
import secrets
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import orjson

from kuntur.api.fields.items import INLINE_BYTES, in_pages, parse_item
from kuntur.api.names import API_VERSION
from kuntur.api.notations.paths import EVERYTHING
from kuntur.client.run.options import Run
from kuntur.client.run.sweeps import ITEM, Sweep, below, literal
from kuntur.client.submit.amounts import cpu_quantity, duration, memory_quantity
from kuntur.client.submit.checking import problems_in
from kuntur.client.submit.dependencies import parse_after
from kuntur.client.submit.drafts import Draft
from kuntur.condor.manifests.store import plain_name
from kuntur.errors import UserError, blaming
from kuntur.kube import Object

CONTAINER = "task"
_GPU = "nvidia.com/gpu"
_SHELL = ("sh", "-c", "command -v bash >/dev/null && exec bash; exec sh")
_OPTIONS = (
    ("metadata.name", "--name"),
    ("spec.after", "--after"),
    ("spec.gang.topology.preferred", "--prefer-topology"),
    ("spec.gang.topology.required", "--topology"),
    ("spec.gang", "--nodes"),
    ("spec.growMemory.max", "--grow-memory"),
    ("spec.inputs", "--input"),
    ("spec.outputs", "--output"),
    ("spec.requirements", "--requirements"),
    ("spec.jobClass", "--job-class"),
    ("spec.maxRuntime", "--time"),
    ("spec.retries", "--retries"),
    ("spec.template.spec.containers[0].envFrom", "--secret"),
    ("spec.template.spec.containers[0].image", "--image"),
    ("spec.template.spec.containers[0].volumeMounts", "--volume"),
    ("spec.template.spec.volumes", "--volume"),
)


def build_drafts(run: Run, sweep: Sweep, image: str, *, spooled: bool) -> list[Draft]:
    """The Job, after the ConfigMaps of its items if it needs any.

    If the Job can be `spooled`, it brings its new files back even when it has no inputs.
    """
    name = run.name or f"{_stem(run)}-{secrets.token_hex(3)}"
    size, config_maps = _size(sweep, name)
    spec: Object = {**size, **_gang(run), "template": {"spec": _pod(run, sweep, image)}}
    if inputs := list(_inputs(run, sweep)):
        spec["inputs"] = inputs
    if run.outputs or inputs or spooled:
        spec["outputs"] = [
            {"path": sweep.fill(_inside("--output", each))} for each in run.outputs or [EVERYTHING]
        ]
    if run.time is not None:
        with blaming("--time"):
            spec["maxRuntime"] = duration(run.time)
    if run.job_class is not None:
        spec["jobClass"] = run.job_class
    if run.after:
        spec["after"] = parse_after(run.after)
    if run.grow_memory is not None:
        if run.memory is None:
            raise UserError("--grow-memory: give --memory too, which is the amount that a task starts with")
        with blaming("--grow-memory"):
            spec["growMemory"] = {"factor": 2, "max": memory_quantity(run.grow_memory)}
    if run.retries:
        spec["retries"] = run.retries
    if run.requirements is not None:
        spec["requirements"] = run.requirements
    job = {"apiVersion": API_VERSION, "kind": "Job", "metadata": {"name": name}, "spec": spec}
    owned = frozenset(each["metadata"]["name"] for each in config_maps)
    draft = Draft(job, owns=owned, options=_OPTIONS)
    if problems := list(problems_in(job)):
        raise UserError(*map(draft.blame, problems))
    return [*map(Draft, config_maps), draft]


def _stem(run: Run) -> str:
    """A name after the script, as `fit` for `python fit.py`, or else after the program."""
    scripts = (
        word for word in run.command[:3] if re.fullmatch(r"[-./\w]+\.(py|R|r|sh|jl|pl|m|js|jar)", word)
    )
    return plain_name(PurePosixPath(next(scripts, [*run.command, "shell"][0])).stem, 30) or "run"


def _size(sweep: Sweep, name: str) -> tuple[Object, list[Object]]:
    if not sweep.variables:
        return {"count": sweep.size}, []
    pages = list(in_pages(map(orjson.dumps, sweep.items())))
    if len(pages) == 1 and len(pages[0]) < INLINE_BYTES:
        return {"items": [*map(orjson.loads, pages[0].splitlines())]}, []
    config_maps: list[Object] = [
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": f"{name}-items-{number}"},
            "immutable": True,
            "data": {"items.jsonl": page.decode()},
        }
        for number, page in enumerate(pages, 1)
    ]
    return {"itemsFrom": [{"name": each["metadata"]["name"]} for each in config_maps]}, config_maps


def _gang(run: Run) -> Object:
    labels = {"required": run.topology, "preferred": run.prefer_topology}
    topology = {field: label for field, label in labels.items() if label is not None}
    if run.nodes is None:
        if topology:
            option = "--topology" if "required" in topology else "--prefer-topology"
            raise UserError(f"{option}: give --nodes too, since only the members of a gang are kept together")
        return {}
    return {
        "gang": {"size": run.nodes, "onePerMachine": True, **({"topology": topology} if topology else {})}
    }


def _pod(run: Run, sweep: Sweep, image: str) -> Object:
    if any(re.search("[\0\ud800-\udfff]", word) for word in run.command):
        raise UserError("the command is not UTF-8 text")
    container: Object = {
        "name": CONTAINER,
        "image": image,
        "command": [*map(sweep.fill, run.command or _SHELL)],
    }
    container["resources"] = _resources(run)
    with blaming("--env"):
        if taken := run.env.keys() & sweep.variables:
            raise ValueError(f"{min(taken)} has another value for each task; choose another name")
        variables = [
            {"name": key, "value": literal(value)} for key, value in parse_item(dict(run.env)).items()
        ]
    volumes, mounts = _volumes(run)
    optional = {
        "env": variables,
        "envFrom": [{"secretRef": {"name": each}} for each in run.secrets],
        "volumeMounts": mounts,
        "stdin": run.interactive,
        # The task's input then ends with the connection, even if the client is killed.
        "stdinOnce": run.interactive,
        "tty": run.terminal,
    }
    container |= {field: value for field, value in optional.items() if value}
    return {"containers": [container], **({"volumes": volumes} if volumes else {})}


def _resources(run: Run) -> Object:
    with blaming("--cpus"):
        cpus = {"cpu": cpu_quantity(1 if run.cpus is None else run.cpus)}
    limits = {}
    if run.memory is not None:
        with blaming("--memory"):
            limits["memory"] = memory_quantity(run.memory)
    if run.gpus:
        limits[_GPU] = str(run.gpus)
    return {"requests": cpus | limits, **({"limits": limits} if limits else {})}


def _volumes(run: Run) -> tuple[list[Object], list[Object]]:
    claims: dict[str, str] = {}
    mounts: list[Object] = []
    for written in run.volumes:
        if not (match := re.fullmatch(r"([^:/]+):(/[^:]*)(?::(ro|rw))?", written)):
            raise UserError(f"--volume cannot be {written!r}; write a claim and a path, like scratch:/work")
        name = claims.setdefault(match[1], f"volume-{len(claims) + 1}")
        mounts.append(
            {"name": name, "mountPath": match[2], **({"readOnly": True} if match[3] == "ro" else {})}
        )
    volumes: list[Object] = [
        {"name": name, "persistentVolumeClaim": {"claimName": claim}} for claim, name in claims.items()
    ]
    if run.gpus:
        # A container's own /dev/shm has 64 MiB. This one may fill the task's memory.
        volumes.append({"name": "shm", "emptyDir": {"medium": "Memory"}})
        mounts.append({"name": "shm", "mountPath": "/dev/shm"})
    return volumes, mounts


def _inputs(run: Run, sweep: Sweep) -> Iterator[Object]:
    for written in run.inputs:
        path = _inside("--input", written)
        filled = sweep.fill(path)
        if filled == literal(path) and not os.path.exists(path):
            hint = "; it takes no pattern, so name a folder or repeat the option" * ("*" in written)
            raise UserError(f"--input: there is no file or folder {written}{hint}")
        yield {"path": filled}
    if sweep.folder == Path.cwd():
        yield {"path": f"$({ITEM})"}
    elif sweep.folder:
        yield {"path": f"{literal(sweep.folder.as_posix()).rstrip('/')}/$({ITEM})", "to": f"$({ITEM})"}


def _inside(option: str, written: str) -> str:
    if not written or not (path := below(written, Path.cwd())):
        raise UserError(
            f"{option}: {written!r} is not inside the current folder, so it has no place in a task's working"
            " folder; run the command from a folder that holds it"
        )
    return path
