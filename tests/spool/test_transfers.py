"""Files on their way from a user to tasks, between steps, and back."""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from kuntur.kube.client import ApiError
from kuntur.spool.tree import PIECE_BYTES, SpoolError
from tests.spool.desk import contents, write

pytestmark = pytest.mark.live

ODD = {
    'a b/it\'s "x".csv': "1",
    "ñandú/$(HOME) %2e #1?.txt": "2",
    "-rf\n": "3",
    "nothing": "",
    "hollow": None,
}


def large(pieces):
    return random.Random(pieces).randbytes(pieces * PIECE_BYTES - 7)


def test_files_with_any_name_arrive_and_only_changes_come_back(desk):
    source = desk.folder({**ODD, "run.sh": "#!", "edited": "old", "rewritten": "same"})
    (source / "run.sh").chmod(0o700)
    task = desk.task(desk.job("j", {"spooled": desk.upload(source)}))
    assert task.start() == contents(source)
    assert [(task.folder / name).stat().st_mode & 0o777 for name in ("run.sh", "edited", "a b")] == [
        0o777,
        0o666,
        0o777,
    ]
    made = {f"out/{name}": content for name, content in ODD.items()} | {"edited": "new"}
    write(task.folder, {**made, "rewritten": "same", "lib/__pycache__/a.pyc": "cache"})
    task.end()
    assert desk.fetched("j") == made


def test_each_task_gets_only_the_file_that_its_item_names(desk):
    digest = desk.upload({"data/$(a) b": "1", "data/c": "2", "lib/x/y": "3", "lib0": "4"})
    job = desk.job("j", {"spooled": digest, "path": "$(ITEM)"}, {"spooled": digest, "path": "lib", "to": "."})
    assert desk.task(job, ITEM="./data/$(a) b").start() == {"data/$(a) b": "1", "x/y": "3"}
    with pytest.raises(ApiError, match="the input 'data/d' is not among the files that were uploaded"):
        desk.task(job, 1, ITEM="data/d").start()
    with pytest.raises(ApiError, match="not a path inside the working folder"):
        desk.task(job, 2, ITEM="../data/c").start()


def test_content_that_the_namespace_has_is_not_sent_again(desk):
    folder, sent = desk.folder({"big": large(2)}), []
    digest = desk.upload(folder)
    assert desk.upload(folder, progress=lambda *told: sent.append(told)) == digest
    assert sent == []
    (folder / "big").rename(folder / "renamed")
    desk.upload(write(folder, {"small": "12345"}), progress=lambda *told: sent.append(told))
    assert sent[-1] == (5, 5)


def test_transfers_outlast_the_gateway(desk):
    def restart_once():
        pending = [desk.gateway.restart]

        def progress(done, _):
            if done and pending:
                with ThreadPoolExecutor() as threads:
                    threads.submit(pending.pop()).result()

        return progress

    content = large(8)
    task = desk.task(desk.job("j", {"spooled": desk.upload({"in": content}, progress=restart_once())}))
    task.start(progress=restart_once())
    (task.folder / "in").rename(task.folder / "out")
    task.end(progress=restart_once())
    desk.fetch("j", folder := desk.folder())
    assert (folder / "out").read_bytes() == content


def test_a_file_that_changes_while_it_is_sent_is_refused(desk):
    folder = desk.folder({"a": "before"})
    with pytest.raises(SpoolError, match="changed while it was being sent"):
        desk.upload(folder, progress=lambda *_: write(folder, {"a": "after!"}))


def test_named_outputs_come_back_and_what_cannot_is_reported(desk):
    task = desk.task(desk.job("j"))
    task.start()
    write(task.folder, {"out/a": "1", "scratch": "2"})
    (task.folder / "out/inside").symlink_to("a")
    (task.folder / "out/outside").symlink_to(elsewhere := desk.folder({"private": "3"}))
    (task.folder / "door").symlink_to(elsewhere)
    os.mkfifo(task.folder / "out/pipe")
    left_out = task.end(paths=["out/", "absent", "door/private"])
    assert desk.fetched("j") == {"out/a": "1", "out/inside": "1"}
    assert sorted(each.split("'")[1] for each in left_out) == [
        "door/private",
        "out/outside",
        "out/pipe",
    ]


def test_saved_files_reach_the_next_attempt_and_stay_among_the_outputs(desk):
    job = desk.job("j", {"spooled": desk.upload({"in": "0", "state": "0"})})
    desk.task(job).run({"state": "1", "part-1": "a"}, "saved")
    assert desk.fetched("j") == {}
    assert desk.task(job, index=1, attempt=1).start() == {"in": "0", "state": "0"}
    desk.task(job, attempt=1).run({"part-2": "b"}, "saved")
    last = desk.task(job, attempt=2)
    assert last.start() == {"in": "0", "state": "1", "part-1": "a", "part-2": "b"}
    last.end()
    assert desk.fetched("j") == {"state": "1", "part-1": "a", "part-2": "b"}


def test_a_failed_evicted_or_late_attempt_never_replaces_good_outputs(desk):
    job = desk.job("j")
    desk.task(job, attempt=1).run({"out": "good"})
    desk.task(job, attempt=0).run({"out": "late"})
    desk.task(job, attempt=2).run({"out": "evicted"}, "saved")
    desk.task(job, attempt=3).run({"out": "failed"}, "failed")
    assert desk.fetched("j") == {"out": "good"}


def test_a_step_takes_the_outputs_of_all_the_jobs_of_an_earlier_step(desk):
    workflow = desk.create("Workflow", {"name": "w"}, {"steps": [{"name": "map"}]})
    desk.task(first := desk.step_job(workflow, "map")).run({"a": "1", "sum": "1"})
    desk.task(first, 1).run({"b": "broken"}, "failed")
    desk.cluster.delete(desk.url("jobs", "map-0"))
    desk.task(desk.step_job(workflow, "map", run=1), 1).run({"b": "2", "sum": "2"})
    reduce = desk.task(desk.step_job(workflow, "reduce", {"step": "map"}))
    mapped = {"a": "1", "b": "2", "sum.map-0": "1", "sum.map-1": "2"}
    assert reduce.start() == mapped
    write(reduce.folder, {"total": "3", "a": "improved"})
    reduce.end()
    assert desk.fetched("w") == mapped | {"total": "3", "a": "improved"}
    assert desk.task(desk.job("later", {"job": "reduce-0", "path": "total", "to": "t"})).start() == {"t": "3"}
    assert desk.task(desk.job("last", {"job": "reduce-0", "path": "total", "to": "t/"})).start() == {
        "t/total": "3"
    }
