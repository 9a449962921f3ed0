import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kuntur.spool import scanning
from kuntur.spool.merging import NO_STEP, Result, labelled, merge
from kuntur.spool.scanning import Scanner, at_most
from kuntur.spool.tree import Entry, SpoolError, Tree, digest_of, encode, safe_path
from tests.spool.desk import write


def file(path, content=b"x"):
    return Entry(path, len(content), (digest_of(content),))


@pytest.mark.parametrize("written", ["", "/etc/passwd", "..", "a/../../b", "a\0"])
def test_a_path_out_of_the_folder_is_refused(written):
    with pytest.raises(SpoolError, match="not a path inside the working folder"):
        safe_path(written)


@pytest.mark.parametrize(
    "entries",
    [
        [{"path": "a//b"}],
        [{"path": "."}],
        [{"path": 7}],
        [{"path": "a", "size": 1}],
        [{"path": "a", "size": -1}],
        [{"path": "a", "size": 1, "pieces": ["../x"]}],
        [{"path": "a", "mode": 0o4755}],
        [{"path": "a"}, {"path": "a/b"}],
        "text",
    ],
)
def test_a_malformed_tree_is_refused(entries):
    with pytest.raises(SpoolError):
        Tree.decode(encode({"version": 1, "entries": entries}))


def test_the_stored_format_is_version_1():
    assert Tree([Entry("b", folder=True), Entry("a", 1, ("0" * 64,), executable=True)]).encode() == (
        b'{"entries":[{"executable":true,"path":"a","pieces":["' + b"0" * 64 + b'"],"size":1},'
        b'{"folder":true,"path":"b"}],"version":1}'
    )
    with pytest.raises(SpoolError, match="version 2"):
        Tree.decode(encode({"version": 2, "entries": []}))


def test_a_name_that_is_not_utf_8_survives():
    tree = Tree([file(os.fsdecode(b"caf\xe9"))])
    assert Tree.decode(tree.encode()).entries == tree.entries


def test_a_user_s_links_are_followed_but_not_for_ever(tmp_path):
    folder = write(tmp_path / "in", {"sub/a": "1"})
    (folder / "data").symlink_to(write(tmp_path / "elsewhere", {"b": "2"}))
    (folder / "sub/loop").symlink_to(folder)
    (folder / "broken").symlink_to("absent")
    scanner = Scanner()
    assert sorted(each.path for each in scanner.walk(folder, "in")) == ["in/data/b", "in/sub/a"]
    assert sorted(each.split("'")[1] for each in scanner.left_out) == ["in/broken", "in/sub/loop"]


def test_too_many_files_and_missing_ones_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(scanning, "MOST_FILES", 1)
    with pytest.raises(SpoolError, match="put them in an archive"):
        at_most(Scanner().walk(write(tmp_path, {"a": "", "b": ""}), "."))
    with pytest.raises(SpoolError, match=r"cannot read .*absent': No such file"):
        at_most(Scanner().walk(tmp_path / "absent", "absent"))


def test_a_labelled_name_fits_in_a_file_system():
    name = next(labelled("dir/" + "ñ" * 125 + ".csv", "task-12"))
    assert name.endswith("ñ.task-12.csv")
    assert len(name.removeprefix("dir/").encode()) <= 255


_PATHS = st.sampled_from([["a", "a/b", "a/b/c"], ["a.task-0", "a.task-0/b"], ["a.task-1"]])
_TASK = st.lists(st.tuples(_PATHS.flatmap(st.sampled_from), st.binary(min_size=1, max_size=1)), max_size=3)


@given(st.lists(_TASK, max_size=4))
def test_merging_loses_no_file_and_gives_a_sound_tree(tasks):
    trees = [
        Tree({path.partition("/")[0]: file(path, text) for path, text in each}.values()) for each in tasks
    ]
    merged = list(merge(Result(NO_STEP, index, tree) for index, tree in enumerate(trees)))
    assert len(Tree(each.entry for each in merged)) == len(merged)
    assert {(each.clashed or each.entry.path, each.entry.pieces) for each in merged} == {
        (entry.path, entry.pieces) for tree in trees for entry in tree
    }


def test_a_task_s_side_imports_nothing_slow():
    code = (
        "import sys, kuntur.spool.task; print(*{'pydantic', 'rich', 'typer', 'obstore'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
