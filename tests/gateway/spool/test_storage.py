"""Quotas, logs and retention, in a folder and in a bucket."""

import asyncio
import random
import time
from contextlib import ExitStack
from types import SimpleNamespace
from unittest import mock

import pytest

from kuntur import clock
from kuntur.api.restores import RESTORING_LABEL
from kuntur.gateway.context import Settings
from kuntur.gateway.spool.logs import HEAD_BYTES, TAIL_BYTES
from kuntur.gateway.spool.objects import QuotaError
from kuntur.gateway.spool.parts import Spool
from kuntur.kube.client import ApiError, path
from kuntur.spool.fetching import discard
from kuntur.spool.tree import PIECE_BYTES, Entry, Tree, digest_of
from tests.cluster import eventually
from tests.gateway.process import running_gateway
from tests.spool import bucket
from tests.spool.desk import Desk, contents

pytestmark = pytest.mark.live

HOUR, DAY = 3600, 86400
QUOTA = 20 * 2**20


@pytest.fixture(scope="module", params=["folder", "bucket"])
def gateway(request, cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    with ExitStack() as stack:
        location = str(folder / "spool")
        if request.param == "bucket":
            location, patch = bucket.URL, stack.enter_context(pytest.MonkeyPatch.context())
            for name, value in stack.enter_context(
                bucket.running_bucket(tmp_path_factory.mktemp("s3"))
            ).items():
                patch.setenv(name, value)
        started = stack.enter_context(
            running_gateway(cluster, folder, f"--spool={location}", f"--quota={QUOTA}")
        )
        started.settings = Settings("kuntur-system", location, None, QUOTA, {}, keep_unfetched=7 * DAY)
        yield started


@pytest.fixture
def desk(gateway, tmp_path):
    return Desk(gateway, tmp_path)


def with_spool(desk, action, later=0):
    """Act on the gateway's storage as a gateway would that started this many seconds from now."""

    async def run():
        clock.current.set(SimpleNamespace(time=lambda: time.time() + later, monotonic=time.monotonic))
        async with desk.cluster.plane.client() as client:
            return await action(Spool(client, desk.gateway.settings))

    return asyncio.run(run())


def left_after_sweep(desk, later=0):
    """The kinds of thing that the namespace still has."""

    async def sweep(spool):
        await spool.retention.sweep(desk.namespace)
        keys = [each.key.split("/") for each in await spool.objects.all_under(desk.namespace, "")]
        return {key[2] if key[0] == "work" else key[0] for key in keys}

    return with_spool(desk, sweep, later)


def keep_log(desk, task, *chunks):
    async def log():
        for chunk in chunks:
            yield chunk

    async def keep(spool):
        await spool.logs.keep(await spool.attempts.of_pod(task.pod), "main", log())

    with_spool(desk, keep)


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def test_many_small_files_and_a_large_one_go_in_and_out(desk):
    source = desk.folder(
        {f"ñ {number}": str(number) for number in range(250)} | {"big": noise(PIECE_BYTES + 1)}
    )
    digest, sent = desk.upload(source), []
    assert desk.upload(source, progress=lambda *told: sent.append(told)) == digest
    assert sent == []
    task = desk.task(desk.job("j", {"spooled": digest}))
    assert task.start() == contents(source)
    task.end(paths=["big", "ñ 7"])
    assert desk.fetched("j") == {name: contents(source)[name] for name in ("big", "ñ 7")}


def test_a_namespace_cannot_pass_its_quota_and_others_do_not_notice(desk):
    job, sent = desk.job("j", {"spooled": desk.upload({"a": noise(QUOTA // 2)})}), []
    desk.gateway.restart()
    with pytest.raises(
        ApiError, match=r"uses 10.0 MiB of its 20.0 MiB in the spool, and this needs 10.0 MiB"
    ):
        desk.upload({"b": noise(QUOTA // 2, 1)}, progress=lambda *told: sent.append(told))
    assert sent == []
    with pytest.raises(ApiError) as refused:
        desk.task(job).run({"out": noise(QUOTA // 2, 2)})
    assert refused.value.reason == "SpoolQuotaExceeded"
    Desk(desk.gateway, desk.scratch).upload({"b": noise(QUOTA // 2, 1)})


def test_a_full_quota_hastens_the_deletion_of_only_the_uploads_that_nothing_names(desk):
    def admit(size, later):
        pieces = tuple(digest_of(noise(9, seed)) for seed in range(size // PIECE_BYTES))
        upload = Tree([Entry("new", size, pieces)])
        return len(with_spool(desk, lambda spool: spool.admit(desk.namespace, upload), later))

    def stored():
        found = with_spool(desk, lambda spool: spool.objects.all_under(desk.namespace, "uploads/trees"))
        return {each.name for each in found}

    named, abandoned = (desk.upload({"in": noise(QUOTA // 3, seed)}) for seed in range(2))
    job = desk.job("j", {"spooled": named})
    with pytest.raises(QuotaError):
        admit(2 * PIECE_BYTES, later=0)
    assert admit(PIECE_BYTES, later=150) == 1
    assert {named, abandoned} < stored()
    assert admit(2 * PIECE_BYTES, later=150) == 2
    assert stored() & {named, abandoned} == {named}
    with pytest.raises(QuotaError, match=r"uses 6.7 MiB"):
        admit(4 * PIECE_BYTES, later=150)
    assert desk.task(job).start() == {"in": noise(QUOTA // 3).decode("latin-1")}


def restored(desk, old, *inputs):
    desk.job(name := old["metadata"]["name"], *inputs)
    status = {"observedGeneration": 1, "originalUid": old["metadata"]["uid"]}
    return desk.cluster.patch(desk.url("jobs", f"{name}/status"), {"status": status})


def test_files_wait_for_a_restore_when_their_namespace_is_lost(desk):
    everything, digest = (
        {"uploads", "owners", "outputs", "pieces", "logs", "fetched"},
        desk.upload({"a": "1"}),
    )
    task = desk.task(old := desk.job("j", {"spooled": digest}), attempt=2)
    task.run({"out": "failed after the backup"}, "failed")
    keep_log(desk, task, b"undone")
    desk.task(old, 1).run({"done": "1"})
    desk.cluster.patch(desk.url("jobs", "j/status"), {"status": {"failedIndexes": "0"}})
    desk.fetched("j")
    desk.cluster.delete(namespace := path("namespaces", name=desk.namespace))
    eventually(lambda: not desk.cluster.kubectl("get", "--raw", namespace, check=False).stdout, timeout=120)
    assert left_after_sweep(desk, 2 * HOUR) == everything
    desk.cluster.run(desk.cluster.plane.add_namespace(desk.namespace))
    assert left_after_sweep(desk, 2 * HOUR) == everything

    desk.job("j", {"spooled": digest}, labels={RESTORING_LABEL: "true"})
    assert left_after_sweep(desk, 400 * DAY) == everything
    with pytest.raises(ApiError, match="held as Restoring"):
        desk.fetch("j", desk.folder(), patience=0)
    desk.cluster.delete(desk.url("jobs", "j"))

    task = desk.task(job := restored(desk, old, {"spooled": digest}))
    task.run({"out": "good"})
    keep_log(desk, task, b"again")
    assert left_after_sweep(desk, 400 * DAY) == everything
    assert with_spool(desk, lambda spool: spool.logs.kept(job, 0)) == [(0, "main")]
    assert desk.fetched("j") == {"out": "good", "done": "1"}
    desk.cluster.delete(desk.url("jobs", "j"))
    assert left_after_sweep(desk, 2 * DAY) == set()


def test_the_original_uid_reaches_no_other_namespace_and_the_name_alone_reaches_nothing(desk):
    task = desk.task(old := desk.job("j"))
    task.run({"out": "1"})
    keep_log(desk, task, b"log")
    other = Desk(desk.gateway, desk.scratch)
    copy = restored(other, old)
    assert other.fetched("j") == {}
    assert with_spool(other, lambda spool: spool.logs.kept(copy, 0)) == []
    desk.cluster.delete(desk.url("jobs", "j"))
    namesake = desk.job("j")
    assert desk.fetched("j") == {}
    assert with_spool(desk, lambda spool: spool.logs.kept(namesake, 0)) == []
    assert left_after_sweep(desk) == {"owners", "outputs", "pieces"}


def test_a_new_checkpoint_frees_the_room_of_the_last(desk):
    job = desk.job("j")
    for attempt in range(3):
        desk.task(job, attempt=attempt).run({"state": noise(QUOTA * 2 // 5, attempt)}, "saved")
    assert desk.task(job, attempt=3).start() == {"state": noise(QUOTA * 2 // 5, 2).decode("latin-1")}


def test_a_long_log_keeps_its_beginning_and_its_end(desk):
    job = desk.job("j")
    keep_log(desk, desk.task(job, 3, 10), b"a" * HEAD_BYTES, b"b" * 1000, b"c" * TAIL_BYTES)
    keep_log(desk, desk.task(job, 3, 9))
    keep_log(desk, desk.task(job, 30), b"another task")
    assert with_spool(desk, lambda spool: spool.logs.kept(job, 3)) == [(9, "main"), (10, "main")]
    assert with_spool(desk, lambda spool: spool.logs.read(job, 3, 9, "main")) == b""
    assert with_spool(desk, lambda spool: spool.logs.read(job, 3, 10, "main")) == (
        b"a" * HEAD_BYTES + b"\n[kuntur: 1,000 bytes are left out here]\n" + b"c" * TAIL_BYTES
    )


def test_outputs_that_were_never_fetched_outlast_their_job_by_a_week(desk):
    task = desk.task(desk.job("j", {"spooled": desk.upload({"in": "1"})}))
    task.run({"out": "2"})
    keep_log(desk, task, b"log")
    assert left_after_sweep(desk, 400 * DAY) == {"uploads", "owners", "outputs", "pieces", "logs"}
    desk.cluster.delete(desk.url("jobs", "j"))
    assert left_after_sweep(desk, 2 * HOUR) == {"owners", "outputs", "pieces"}
    assert left_after_sweep(desk, 7 * DAY) == {"owners", "outputs", "pieces"}
    assert left_after_sweep(desk, 7 * DAY + 3 * HOUR) == set()


def test_fetched_or_discarded_outputs_go_with_their_job(desk):
    for name in ("fetched", "discarded", "partly"):
        desk.task(job := desk.job(name)).run({"first": name})
    desk.task(desk.job("empty")).run({})
    desk.fetched("fetched"), desk.fetched("partly")
    desk.as_user(lambda link: discard(link, desk.namespace, "discarded"))
    desk.task(job, 1).run({"second": "2"})
    desk.cluster.delete(desk.url("jobs"))
    left_after_sweep(desk)
    for name in ("fetched", "discarded", "empty"):
        with pytest.raises(ApiError, match="no outputs of a deleted one"):
            desk.fetched(name)
    assert desk.fetched("partly") == {"first": "partly", "second": "2"}
    assert left_after_sweep(desk) == set()


def test_an_upload_lasts_while_any_job_or_workflow_names_it(desk):
    shared, later = desk.upload({"a": "both", "b": "1"}), desk.upload({"a": "both", "c": "2"})
    assert left_after_sweep(desk, HOUR / 2) == {"uploads"}
    desk.job("first", {"spooled": shared})
    rerun = desk.job("rerun", {"spooled": shared})
    step = {"name": "s", "job": {"inputs": [{"spooled": later}]}}
    workflow = desk.create("Workflow", {"name": "w"}, {"steps": [step]})
    desk.cluster.delete(desk.url("jobs", "first"))
    left_after_sweep(desk, 2 * HOUR)
    assert desk.task(rerun).start() == {"a": "both", "b": "1"}
    desk.cluster.delete(desk.url("jobs", "rerun"))
    left_after_sweep(desk, 2 * HOUR)
    assert desk.task(desk.step_job(workflow, "s", {"spooled": later})).start() == {"a": "both", "c": "2"}
    desk.cluster.delete(desk.url("jobs"))
    desk.cluster.delete(desk.url("workflows"))
    assert left_after_sweep(desk, 2 * HOUR) == set()


@pytest.mark.parametrize(("seconds_per_job", "lists"), [(0, 2), (HOUR, 1)])
def test_the_sweeps_of_a_namespace_are_spaced_by_its_number_of_jobs(
    desk, monkeypatch, seconds_per_job, lists
):
    desk.task(desk.job("j", {"spooled": desk.upload({"a": "1"})})).run({"out": "2"})
    monkeypatch.setattr("kuntur.gateway.spool.retention._SECONDS_PER_OBJECT", seconds_per_job)

    async def sweep_twice(spool):
        with mock.patch.object(spool.retention, "_alive", wraps=spool.retention._alive) as listing:
            for _ in range(2):
                await spool.retention._sweep_or_warn(desk.namespace, recount=False)
        return listing.call_count

    assert with_spool(desk, sweep_twice) == lists
