"""Which files of its working folder a task returns, and under which paths."""

import pytest

from kuntur.spool.collecting import Wanted, collect, missing, write_ledger
from kuntur.spool.scanning import Scanner
from kuntur.spool.tree import SpoolError
from tests.spool.desk import write

NEW = {"a": "1", ".hidden": "2", "sub/b": "3", "sub/deep/c": "4", "void": None}


@pytest.fixture
def returned(tmp_path):
    folder, ledger = write(tmp_path / "work", {"input": "0", "used": "0"}), tmp_path / "ledger"
    write_ledger(ledger, folder, [each.read() for each in Scanner().walk(folder, ".")], {})
    write(folder, NEW)
    (folder / "used").unlink()
    (folder / "input").chmod(0o755)
    return lambda *outputs, failed=False: collect(folder, outputs, ledger, failed=failed).tree


@pytest.mark.parametrize(
    ("outputs", "paths"),
    [
        ([Wanted(".")], list(NEW)),
        ([Wanted(".", "run/1", top_only=True)], ["run/1/.hidden", "run/1/a"]),
        (
            [Wanted("a", "logs/a.txt"), Wanted("sub", "s"), Wanted(".")],
            [".hidden", "logs/a.txt", "s/b", "s/deep/c", "void"],
        ),
        ([Wanted("sub/", "."), Wanted("void", ".")], ["b", "deep/c"]),
        ([Wanted("sub/deep/c", ".")], ["c"]),
        ([Wanted("a", "x"), Wanted("a", "y"), Wanted("absent", optional=True)], ["x", "y"]),
    ],
)
def test_outputs_are_stored_where_they_say(returned, outputs, paths):
    tree = returned(*outputs)
    assert ([each.path for each in tree], tree.deleted) == (sorted(paths), [])


def test_only_a_mirror_carries_deletions_and_modes(returned):
    tree = returned(Wanted(".", "dir", top_only=True, mirror=True))
    assert tree.deleted == ["dir/used"]
    assert [each.path for each in tree if each.executable] == ["dir/input"]


def test_an_output_for_success_does_not_return_from_a_failure_even_as_a_new_file(returned):
    outputs = Wanted("a", on_success=True), Wanted(".", top_only=True)
    assert [each.path for each in returned(*outputs, failed=True)] == [".hidden"]
    assert [each.path for each in returned(*outputs)] == [".hidden", "a"]


def test_a_variable_cannot_lead_an_output_outside(returned):
    with pytest.raises(SpoolError, match="not a path inside"):
        returned(Wanted("a", "../a"))


def test_only_an_output_that_is_not_optional_can_be_missing(tmp_path):
    assert missing(tmp_path, [Wanted("."), Wanted("a"), Wanted("b", optional=True)]) == ["a"]


def test_two_named_outputs_with_one_place_are_both_kept(tmp_path):
    files = {"a/fit.csv": "1", "b/fit.csv": "2", "a/same": "s", "b/same": "s"}
    folder, ledger = write(tmp_path / "work", files), tmp_path / "ledger"
    write_ledger(ledger, folder, [], {})
    found = collect(folder, [Wanted("a", "out"), Wanted("b", "out")], ledger, failed=False)
    assert {each.path: found.files[each.path].read_text() for each in found.tree} == {
        "out/fit.csv": "2",
        "out/fit.other.csv": "1",
        "out/same": "s",
    }


def test_a_final_slash_puts_a_file_into_the_folder_and_changes_nothing_for_a_folder(tmp_path):
    folder, ledger = write(tmp_path / "work", {"a/fit.csv": "1", "b/x": "2", "log": "3"}), tmp_path / "ledger"
    (folder / "empty").mkdir()
    write_ledger(ledger, folder, [], {})
    outputs = [Wanted("a/fit.csv", "res/"), Wanted("b", "res/"), Wanted("empty", "void/"), Wanted("log/")]
    found = collect(folder, outputs, ledger, failed=False)
    assert {each.path for each in found.tree} == {"res/fit.csv", "res/x", "void", "log"}
