"""The routes of a user: uploading needs the right to create work, and fetching the right to get it."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from itertools import islice

from aiohttp import web

from kuntur import clock
from kuntur.api.names import API_VERSION
from kuntur.api.notations.indexes import IndexSet
from kuntur.client.cluster.access import KINDS
from kuntur.gateway.callers import may, require
from kuntur.gateway.context import CLIENT
from kuntur.gateway.refusals import RefusalError
from kuntur.gateway.spool.outputs import fingerprints, folder_fingerprints, shared_part
from kuntur.gateway.spool.owners import Owner, creation_time, folder_of
from kuntur.gateway.spool.parts import SPOOL
from kuntur.gateway.spool.places import Place, place_of
from kuntur.gateway.spool.retention import PLURALS
from kuntur.gateway.spool.streams import names_in, send, send_pack, store_pack, tree_in
from kuntur.gateway.spool.uploads import PIECES
from kuntur.kube.client import Object, path
from kuntur.spool.layers import Layers
from kuntur.spool.merging import NO_STEP
from kuntur.spool.standing import describe
from kuntur.spool.tree import DIGEST, decode, digest_of, encode, safe_path

_IN_NAMESPACE = "/v1/namespaces/{namespace:[a-z0-9-]{1,63}}"
_OF_OWNER = _IN_NAMESPACE + "/outputs/{uid:[0-9a-f-]{36}}"
_NAME = re.compile(r"[a-z0-9][a-z0-9.-]{0,252}")
_STEP = re.compile(r"[\w][\w.-]{0,62}", re.ASCII)
_LINES_AT_ONCE = 1000
_PIECE = re.compile(rf"{_STEP.pattern}/[0-9]{{1,7}}/{DIGEST.pattern}", re.ASCII)

routes = web.RouteTableDef()


async def _namespace(request: web.Request, verb: str) -> str:
    """The request's namespace, if the caller may do this with its Jobs or with its Workflows."""
    namespace = request.match_info["namespace"]
    if not await may(request, verb, "jobs", namespace) and not await may(
        request, verb, "workflows", namespace
    ):
        await require(request, verb, "jobs", namespace)
    return namespace


@routes.post(_IN_NAMESPACE + "/uploads")
async def _announce_upload(request: web.Request) -> web.Response:
    namespace = await _namespace(request, "create")
    missing = await request.app[SPOOL].admit(namespace, await tree_in(request))
    return web.json_response({"missing": missing})


@routes.put(_IN_NAMESPACE + "/uploads/pieces")
async def _write_upload(request: web.Request) -> web.Response:
    namespace = await _namespace(request, "create")
    if not await request.app[SPOOL].uploads.continues(namespace, request.query.get("tree", "")):
        raise RefusalError(409, "the upload was idle for so long that it has been deleted; send it again")
    return await store_pack(request, namespace, PIECES)


@dataclass(frozen=True, slots=True)
class _Subject:
    """What a fetch is about."""

    owner: Owner
    step: str | None
    created: float
    has_failed: Callable[[str, int], bool]


@routes.get(_IN_NAMESPACE + "/outputs")
async def _list_outputs(request: web.Request) -> web.StreamResponse:
    subject, outputs = await _find(request), request.app[SPOOL].outputs
    # The record remembers when restored work was first submitted, so a fetch spares later edits.
    record = await request.app[SPOOL].owners.read(subject.owner)
    age = clock.now() - min(subject.created, (record or subject).created)
    about = {"uid": subject.owner.uid, "age": age}
    if not subject.step and await request.app[SPOOL].folders.moment(subject.owner):
        return await send(request, _folder_lines(await request.app[SPOOL].folders.of(subject.owner), about))
    listed = await outputs.listed(subject.owner, subject.step, subject.has_failed)

    async def lines() -> AsyncIterator[bytes]:
        yield encode({**about, "fingerprints": fingerprints(listed)}) + b"\n"
        async for each in outputs.results(subject.owner, listed):
            tree = each.tree if subject.step or each.step == NO_STEP else shared_part(each.tree)
            line = {"step": each.step, "index": each.index, "failed": each.failed, "files": tree.plain()}
            yield encode({**line, "superseded": sorted(each.superseded)}) + b"\n"

    return await send(request, lines())


async def _folder_lines(layers: Layers, about: Object) -> AsyncIterator[bytes]:
    moment = layers.moment
    yield encode({**about, "fingerprints": folder_fingerprints(moment), "folder": True}) + b"\n"
    lines = (encode(each) + b"\n" for each in describe(layers, moment))
    while chunk := await asyncio.to_thread(lambda: b"".join(islice(lines, _LINES_AT_ONCE))):
        yield chunk


@routes.get(_IN_NAMESPACE + "/workflows/{name:[a-z0-9][a-z0-9.-]*}/file")
async def _read_file(request: web.Request) -> web.StreamResponse:
    """One file of a Workflow's folder, or of the outputs of a `step`, if it has at `most` so many bytes."""
    namespace, spool, client = request.match_info["namespace"], request.app[SPOOL], request.app[CLIENT]
    await require(request, "get", "workflows", namespace)
    step, most = request.query.get("step") or None, request.query.get("most", "")
    if not re.fullmatch("[0-9]{1,15}", most) or (step and not _STEP.fullmatch(step)):
        raise RefusalError(400, "the request needs a path, a limit in bytes, and at most the name of a step")
    workflow = await client.get(path("workflows", namespace, request.match_info["name"], group=API_VERSION))
    wanted = safe_path(request.query.get("path", ""))
    (entry,), places = await spool.inputs.written(await place_of(client, workflow), step, wanted)
    if entry.size > int(most):
        raise RefusalError(
            413, f"the file {wanted!r} has {entry.size:,} bytes, and the limit is {int(most):,}"
        )

    async def pieces() -> AsyncIterator[bytes]:
        for piece in entry.pieces:
            content = await spool.objects.get(namespace, f"{places[piece]}/{piece}") or b""
            if digest_of(content) != piece:
                raise RefusalError(410, f"the spool has lost or damaged part of {wanted!r}")
            yield content

    return await send(request, pieces())


@routes.post(_OF_OWNER + "/pieces")
async def _read_outputs(request: web.Request) -> web.StreamResponse:
    namespace, folder = await _namespace(request, "get"), folder_of(request.match_info["uid"])
    keys = [f"{folder}/pieces/{each}" for each in await names_in(request, _PIECE)]
    return await send_pack(request, namespace, keys)


@routes.put(_OF_OWNER + "/fetched")
async def _note_fetched(request: web.Request) -> web.Response:
    namespace, uid, spool = await _namespace(request, "get"), request.match_info["uid"], request.app[SPOOL]
    fetched = decode(await request.read())
    if not isinstance(fetched, dict) or not all(
        _STEP.fullmatch(step) and DIGEST.fullmatch(str(each)) for step, each in fetched.items()
    ):
        raise RefusalError(400, "the request does not give a fingerprint for each step")
    # A viewer's fetch must not shorten the time for which the outputs wait for the person who made them.
    if counted := await may(request, "delete", "jobs", namespace):
        for step, fingerprint in fetched.items():
            await spool.outputs.note_fetched(namespace, folder_of(uid), step, str(fingerprint))
        spool.retention.reconsider(uid)
    return web.json_response({"counted": counted})


async def _find(request: web.Request) -> _Subject:
    namespace, name = await _namespace(request, "get"), request.query.get("name", "")
    meant = [each for each in PLURALS if request.query.get("kind") in (each, "", None)]
    plurals = [each for each in meant if _NAME.fullmatch(name) and await may(request, "get", each, namespace)]
    owners = request.app[SPOOL].owners
    for plural in plurals:
        if found := await request.app[CLIENT].find(path(plural, namespace, name, group=API_VERSION)):
            place = await place_of(request.app[CLIENT], found)
            return _of_job(found, place) if plural == "jobs" else _of_workflow(found, place)
    gone = [
        await owners.read(owner) for each in plurals for owner in await owners.listed(namespace, each, name)
    ]
    if latest := max(filter(None, gone), key=lambda record: record.created, default=None):
        return _Subject(latest.owner, None, latest.created, lambda *_: True)
    kinds = " or ".join(KINDS[each] for each in meant or PLURALS)
    message = f"namespace {namespace} has no {kinds} {name!r}, and no outputs of a deleted one"
    raise RefusalError(404, message, "NotFound")


def _of_job(job: Object, place: Place) -> _Subject:
    failed = IndexSet.parse(job.get("status", {}).get("failedIndexes", ""))
    return _Subject(place.owner, place.step, creation_time(job), lambda _, index: index in failed)


def _of_workflow(workflow: Object, place: Place) -> _Subject:
    steps = workflow.get("status", {}).get("steps") or ()
    failed = {step["name"] for step in steps if step["phase"] == "Failed"}
    return _Subject(place.owner, place.step, creation_time(workflow), lambda step, _: step in failed)
