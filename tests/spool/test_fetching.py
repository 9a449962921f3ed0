"""A fetch can be repeated and interrupted, stays in its folder, and loses nobody's file."""

import time

import pytest

from kuntur.kube.client import ApiError
from kuntur.spool.tree import PIECE_BYTES, SpoolError, digest_of
from tests.spool.desk import contents, write

pytestmark = pytest.mark.live


def test_files_that_differ_under_one_name_are_all_kept(desk):
    job, folder = desk.job("j"), desk.folder()
    desk.task(job, 0).run({"out.tar.gz": "0", "same": "s", "either": "file"})
    desk.task(job, 1).run({"out.tar.gz": "1", "same": "s", "either/inside": "i"})
    expected = {
        "out.task-0.tar.gz": "0",
        "out.task-1.tar.gz": "1",
        "same": "s",
        "either.task-0": "file",
        "either/inside": "i",
    }
    first, again = desk.fetch("j", folder), desk.fetch("j", folder)
    assert contents(folder) == expected
    assert (len(first.written), again.written, len(again.unchanged)) == (5, [], 5)
    assert again.remarks == first.remarks
    assert "'out.tar.gz', so they are in 'out.task-0.tar.gz', 'out.task-1.tar.gz'" in first.remarks[1]


def test_only_what_the_user_has_not_touched_since_submitting_is_replaced(desk):
    folder = desk.folder({"input": "0", "edited-input": "0"})
    digest = desk.upload(folder)
    write(folder, {"old-result": "0", "edited-input": "mine"})
    aside = desk.folder({"old": "mine"})
    submitted = time.time()
    names = ("input", "edited-input", "old-result", "written", "moved")
    desk.task(desk.job("j", {"spooled": digest})).run(dict.fromkeys(names, "new"))
    write(folder, {"written": "mine"})
    (aside / "old").rename(folder / "moved")
    kept = ("edited-input", "written", "moved")
    expected = (
        dict.fromkeys(names, "new") | dict.fromkeys(kept, "mine") | {f"{each}.j": "new" for each in kept}
    )
    for _ in range(2):
        assert len(desk.fetch("j", folder, submitted=submitted).remarks) == 3
        assert contents(folder) == expected
    write(folder, {"written.j": "mine too"})
    desk.fetch("j", folder)
    assert contents(folder) == expected | {"written.j": "mine too", "written.j-2": "new"}


def test_a_file_that_appears_during_the_download_is_kept(desk):
    desk.task(desk.job("j")).run({"out": "task's"})
    folder = desk.folder()
    desk.fetch("j", folder, progress=lambda *_: write(folder, {"out": "mine"}))
    assert contents(folder) == {"out": "mine", "out.j": "task's"}


def test_a_fetch_follows_no_link_out_of_its_folder(desk):
    folder, outside = desk.folder({"real": None, "plain": "mine"}), desk.folder({"file": "mine"})
    links = {"dir": outside, "file": outside / "file", "dangling": outside / "new", "near": folder / "real"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    desk.task(desk.job("j")).run(dict.fromkeys(("dir/file", "file", "dangling", "near/a", "plain/a"), "x"))
    desk.fetch("j", folder)
    assert contents(outside) == {"file": "mine"}
    written = ("dir.j/file", "file.j", "dangling.j", "real/a", "plain.j/a")
    assert contents(folder) == {"plain": "mine", **dict.fromkeys(written, "x")}


def test_an_interrupted_fetch_shows_no_half_file_and_continues(desk):
    content = "a" * PIECE_BYTES + "b" * PIECE_BYTES + "end"
    desk.task(desk.job("j")).run({"out": content})
    folder, told = desk.folder(), []

    def interrupt(done, _):
        if done > PIECE_BYTES:
            raise InterruptError

    with pytest.raises(InterruptError):
        desk.fetch("j", folder, progress=interrupt)
    assert not (folder / "out").exists()
    desk.fetch("j", folder, progress=lambda *amounts: told.append(amounts))
    assert told[-1] == (3, 3)
    assert contents(folder) == {"out": content}


class InterruptError(Exception):
    pass


def test_a_failed_task_s_files_come_once_it_has_no_retry_left_and_replace_nothing(desk):
    folder = desk.folder({"data": "whole"})
    desk.task(desk.job("j", {"spooled": desk.upload(folder)})).run({"data": "cut", "core": "!"}, "failed")
    assert desk.fetch("j", folder).tasks == 0
    desk.cluster.patch(desk.url("jobs", "j/status"), {"status": {"failedIndexes": "0"}})
    assert "1 failed task are included" in desk.fetch("j", folder).remarks[-1]
    assert contents(folder) == {"data": "whole", "data.j": "cut", "core": "!"}


def test_a_file_that_steps_change_in_turn_replaces_the_user_s_original(desk):
    folder, workflow = (
        desk.folder({"f": "0"}),
        desk.create("Workflow", {"name": "w"}, {"steps": [{"name": "a"}]}),
    )
    desk.task(desk.step_job(workflow, "b", {"spooled": desk.upload(folder)})).run({"f": "1"})
    desk.task(desk.step_job(workflow, "a", {"step": "b"})).run({"f": "2"})
    assert desk.fetch("w", folder).remarks == []
    assert contents(folder) == {"f": "2"}


def test_what_stays_with_a_step_comes_only_with_a_fetch_of_that_step(desk):
    workflow = desk.create("Workflow", {"name": "w"}, {"steps": [{"name": "a"}]})
    desk.task(desk.step_job(workflow, "a")).run({"f": "1", ".kuntur-step/own": "2"})
    assert desk.fetched("w") == {"f": "1"}
    assert desk.fetched("a-0") == {"f": "1", ".kuntur-step/own": "2"}


def test_a_damaged_file_is_named_and_the_rest_arrive(desk):
    desk.task(desk.job("j")).run({"a": "first", "b": "second", "c": "third"})
    (piece,) = (desk.gateway.spool / "v1" / desk.namespace).rglob(digest_of(b"second"))
    piece.write_text("SECOND")
    with pytest.raises(SpoolError, match=r"^the spool has lost or damaged part of 'b'$"):
        desk.fetch("j", folder := desk.folder())
    assert {name: text for name, text in contents(folder).items() if text} == {"a": "first", "c": "third"}


def test_a_name_that_was_used_again_means_the_latest_job(desk):
    desk.task(desk.job("j")).run({"out": "old"})
    desk.cluster.delete(desk.url("jobs", "j"))
    assert desk.fetched("j") == {"out": "old"}
    desk.job("j")
    assert desk.fetched("j") == {}
    with pytest.raises(ApiError, match="no Job or Workflow 'other'"):
        desk.fetched("other")


def test_a_resumed_step_replaces_what_was_fetched_from_its_earlier_runs(desk):
    flow, folder = desk.workflow("w"), desk.folder()
    desk.task(desk.step_job(flow, "fit")).run({"out": "half", "edited": "half"}, "failed")
    desk.task(desk.step_job(flow, "final")).run({"report": "bad"})
    desk.cluster.patch(
        desk.url("workflows", "w/status"), {"status": {"steps": [{"name": "fit", "phase": "Failed"}]}}
    )
    desk.fetch("w", folder)
    assert contents(folder) == {"out": "half", "edited": "half", "report": "bad"}
    write(folder, {"edited": "mine"})
    again = desk.step_job(flow, "fit", run=1)
    desk.task(again).run({"out": "less"}, "failed")
    desk.task(again, attempt=1).run({"out": "whole", "edited": "whole"})
    desk.task(desk.step_job(flow, "final", run=1)).run({"report": "good"})
    assert len(desk.fetch("w", folder).remarks) == 1
    assert contents(folder) == {"out": "whole", "report": "good", "edited": "mine", "edited.w": "whole"}
