import io
import sys
from typing import NamedTuple

import pytest

from kuntur.cli.main import main


class Outcome(NamedTuple):
    code: int
    out: list[str]
    err: list[str]


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["kuntur", "eval", *arguments])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        return Outcome(stopped.value.code, out.splitlines(), err.splitlines())

    return run


def test_prints_one_literal_a_line(run):
    outcome = run("1 + 1", '"a\\nb"', "{1.5, x}", "1 / 0", '"[red]é[/red]\\033[2J"')
    assert outcome == (0, ["2", '"a\\nb"', "{ 1.5,undefined }", "error", '"[red]é[/red]\\033[2J"'], [])


def test_an_expression_may_start_with_a_minus(run):
    assert run("-7/2", "-Memory", "--my", "Memory = 2", "-1 - -h", "--1").out == [
        "-3",
        "-2",
        "undefined",
        "1",
    ]


def test_a_mistyped_option_is_not_evaluated(run):
    assert run("a", "--traget", "[a = 1]") == (
        1,
        [],
        ["kuntur: no such option: --traget; eval takes --my and --target"],
    )


@pytest.mark.parametrize("stdin", [b"1\n2 + x\n", b"\xef\xbb\xbf1\r\n\r\n  \r\n2 + x", b"\n1\n\n2 + x\n\n"])
def test_reads_stdin(run, stdin):
    assert run("0", "-", "--my", "x = 1", stdin=stdin) == (0, ["0", "1", "3"], [])


@pytest.mark.parametrize(
    "ad",
    [
        "[Memory = 4096; Big = Memory > TARGET.Need]",
        "Memory = 4096; Big = Memory > Need",
        'Name = "a;b"\r\nMemory = 4096\r\nBig = Memory >\r\n Need\r\n\r\n',
        '{"Memory": 4096, "Big": true}',
    ],
)
def test_an_ad_is_given_inline_or_in_a_file(run, tmp_path, ad):
    file = tmp_path / "site=a.ad"
    file.write_bytes(ad.encode("utf-8-sig"))
    for argument in (ad, str(file)):
        outcome = run("TARGET.Memory", "Big", "--target", argument, "--my", "Need = 1024")
        assert outcome == (0, ["4096", "true"], [])


def test_an_inline_ad_may_be_longer_than_a_file_name(run):
    assert run("size(a)", "--my", f'a = "{"x" * 9000}"').out == ["9000"]


def test_a_syntax_error_is_one_line(run):
    assert run("(1 + 2") == (1, ["error"], ['kuntur: column 7: expected ")" but found the end'])


def test_a_bad_expression_does_not_stop_the_others(run):
    assert run("1 +", "-", stdin=b"1\n\n2 \xff\n3\n") == (
        1,
        ["error", "1", "error", "3"],
        [
            "kuntur: expression 1, column 4: expected a value but found the end",
            "kuntur: line 3, column 3: found a byte that is not UTF-8; save the text as UTF-8",
        ],
    )


@pytest.mark.parametrize(
    ("ad", "message"),
    [
        ("[a = ]", '--my: column 6: expected a value but found "]"'),
        ("a = 1\nb = 2 2", '--my: line 2, column 7: expected ";" or a new line but found "2"'),
        ('{"a": }', "--my: column 7: invalid JSON"),
        ('{"a":' * 5000, "--my: column 1: the JSON is nested too deeply"),
        ("absent.ad", "--my 'absent.ad': No such file or directory"),
        (".", "--my '.': Is a directory"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_ad_is_one_line(run, ad, message):
    code, out, (line,) = run("1", "--my", ad)
    assert (code, out) == (1, [])
    assert line.startswith(f"kuntur: {message}")
