import pytest

from kuntur.classad import (
    ERROR,
    MAX_DEPTH,
    MAX_STEPS,
    MAX_STRING_BYTES,
    MAX_TEXT_BYTES,
    Context,
    ExpressionError,
    check_expression,
    compile_expression,
)
from tests.classad.evaluation import value_of

LARGE = {"text": "a" * MAX_STRING_BYTES, "items": "1," * 30_000, "row": tuple(range(5000))}


def test_text_is_limited_in_bytes():
    fits = '"' + "é" * (MAX_TEXT_BYTES // 2 - 1) + '"'
    assert value_of(fits) == fits[1:-1]
    with pytest.raises(ExpressionError, match="longer than 8192 bytes"):
        compile_expression(fits + " ")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("(", ")"),
        ("-", ""),
        ("not ", ""),
        ("{", "}"),
        ("int(", ")"),
        ("1+(", ")"),
        ("0?0:", ""),
        ("[a=", "]"),
    ],
)
def test_depth_is_limited(before, after):
    deepest = check_expression(before * MAX_DEPTH + "x" + after * MAX_DEPTH)
    assert deepest.evaluate({"x": 1}, {}, Context(0)) is not ERROR
    assert deepest.signature({"x": 1}, Context(0)) != deepest.signature({"x": 0}, Context(0))
    for depth in (MAX_DEPTH + 1, 1500):
        with pytest.raises(ExpressionError, match="nested more than 100 deep"):
            compile_expression(before * depth + "x" + after * depth)


@pytest.mark.parametrize(
    "text", ["a" + ".a" * 2000, "a" + "[0]" * 2000, "1||1&&1==1+1*(" * 90 + "1" + ")" * 90]
)
def test_depth_counts_more_than_brackets(text):
    with pytest.raises(ExpressionError, match="nested more than 100 deep"):
        compile_expression(text)


def test_a_long_chain_is_not_deep():
    assert value_of(" || ".join(f"Id == {n}" for n in range(500)), "Id = 499") is True
    assert value_of("+".join(["1"] * 4096)) == 4096
    assert value_of("x ?: " * 1000 + "7") == 7


def test_references_are_limited_in_depth():
    ad = "a0 = 0;" + "".join(f"a{n + 1} = a{n} + 1;" for n in range(2000))
    assert value_of("a99", ad) == 99
    assert value_of("a2000", ad) is ERROR
    assert value_of("[me = MY]") is ERROR


def test_strings_are_limited():
    def size(text):
        return compile_expression(f"size({text})").evaluate(LARGE, {}, Context(0))

    assert size('strcat(Text, "")') == MAX_STRING_BYTES
    assert size('strcat(Text, "a")') is ERROR
    assert size("join(Text, 1, 2)") is ERROR
    assert size('replace("a", "ab", Text)') is ERROR


@pytest.mark.parametrize(
    "costly",
    [
        "[a0 = 1;" + "".join(f"a{n + 1} = a{n} + a{n};" for n in range(60)) + "].a60",
        "+".join(["sum(Row)"] * 5),
        "+".join(["(Text == Text)"] * 50),
        "+".join(["stringListSize(Items)"] * 5),
        "split(Items)",
        "string({Row, Row, Row})",
        'regexp("a[ab]{200}c", Text)',
        'replaceAll("a", Text, "")',
        'regexp("' + ".{999}" * 100 + '", "a")',
    ],
    ids=lambda text: text[:24],
)
def test_running_out_of_steps_is_an_error_that_cannot_be_caught(costly):
    context = Context(0)
    assert compile_expression(f"isError({costly})").evaluate(LARGE, {}, context) is ERROR
    assert context.steps == MAX_STEPS


def test_each_evaluation_has_its_own_budget_and_adds_to_the_total():
    expression, context = compile_expression("sum(Row)"), Context(0)
    assert [expression.holds(LARGE, {}, context) for _ in range(10)] == [True] * 10
    assert context.steps > 10 * len(LARGE["row"])


def test_a_cached_pattern_costs_what_a_new_one_does():
    expression, first, second = compile_expression('regexp("seen (only) here", "a")'), Context(0), Context(0)
    expression.evaluate({}, {}, first)
    expression.evaluate({}, {}, second)
    assert first.steps == second.steps


def test_a_pattern_that_would_backtrack_for_ever_is_answered():
    assert value_of('regexp("^(a+)+$", "' + "a" * 5000 + 'b")') is False
