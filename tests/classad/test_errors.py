import random

import pytest

from kuntur.classad import Context, ExpressionError, check_expression, compile_expression, format_value
from tests.classad.evaluation import rows
from tests.classad.grammar import Grammar

BAD_SYNTAX = r"""
    (Memory > 1  ->  column 12: expected ")" but found the end
    Memory >  ->  column 9: expected a value but found the end
    // nothing  ->  column 1: expected a value but found the end
    a b  ->  column 3: expected an operator or the end but found "b"
    a ? b  ->  column 6: expected ":" but found the end
    {1, }  ->  column 5: expected a value but found "}"
    Cpus = 4  ->  column 6: expected an operator or the end but found "="; write "==" to compare
    a => 4  ->  column 3: expected an operator or the end but found "="; write ">="
    a <> 4  ->  column 4: expected a value but found ">"; write "!="
    a in {1}  ->  column 3: expected an operator or the end but found "in"; write member(
    member(a, [1, 2])  ->  column 12: expected an attribute's name but found "1"; a list is written {a, b}
    Memory > 4GB  ->  column 11: numbers take no unit
    2K  ->  column 2: numbers take no unit
    010  ->  column 1: an integer cannot start with 0
    0x10  ->  column 1: hexadecimal is not supported
    1.  ->  column 2: a number has at most one point
    9223372036854775808  ->  column 1: the integer needs more than 64 bits
    a == "b  ->  column 6: this " is never closed
    1 /* x  ->  column 3: this comment is never closed
    "\0"  ->  column 1: a string cannot hold the character 0
    a == “b”  ->  column 6: found a curly quote
    $(Memory)  ->  column 1: found "$"; macros are not expanded
    "é" # 1  ->  column 5: unexpected character "#"
"""

MISTAKES = r"""
    1 + regex("a", b)  ->  column 5: unknown function "regex"; did you mean regexp?
    substr("a")  ->  column 1: substr takes 2 to 3 arguments, not 1
    size()  ->  column 1: size takes 1 argument, not 0
    ifThenElse(a, b)  ->  column 1: ifThenElse takes 3 arguments, not 2
    regexp("(", Name)  ->  column 8: invalid regular expression: missing )
    replace("(?=a)", Name, "", "i")  ->  column 9: invalid regular expression: invalid perl operator
    regexp("\\pL", Name)  ->  column 8: invalid regular expression: Unicode classes such as \pL
    Arch == 'X86_64'  ->  column 9: single quotes name an attribute
    Labels['zone'] == "a"  ->  column 8: single quotes name an attribute
    member(Arch, {'a'})  ->  column 15: single quotes name an attribute
"""


@pytest.mark.parametrize(("text", "message"), rows(BAD_SYNTAX))
def test_bad_syntax(text, message):
    with pytest.raises(ExpressionError) as caught:
        compile_expression(text)
    assert str(caught.value).startswith(message)
    assert message.startswith(f"column {caught.value.column}:")


@pytest.mark.parametrize(("text", "message"), rows(MISTAKES))
def test_a_mistake_compiles_but_fails_the_check(text, message, capfd):
    assert not compile_expression(text).holds({}, {}, Context(0))
    with pytest.raises(ExpressionError) as caught:
        check_expression(text)
    assert str(caught.value).startswith(message)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "text",
    [
        "'my-tier' == 2",
        "Arch == MY.'my-arch'",
        "isUndefined('a b')",
        'regexp(P, "a")',
        'regexp("a #(", N, "x")',
    ],
)
def test_the_check_passes_sound_expressions(text):
    assert check_expression(text).text == text


def test_damaged_text_gives_a_value_or_one_line_with_a_column():
    grammar, dice = Grammar(0), random.Random(0)
    debris = [*"()[]{}\"'\\.,;?:=-09e\n\0é\udcff\ud800", " not ", "/*", "MY", ""]
    for _ in range(4000):
        text = grammar.expression()
        at = dice.randrange(len(text))
        text = text[:at] + dice.choice(debris) + text[at + dice.randrange(3) :]
        try:
            outcome = format_value(compile_expression(text).evaluate({}, {}, Context(0)))
            check_expression(text)
            column = 1
        except ExpressionError as error:
            outcome, column = str(error), error.column
        assert outcome.isprintable(), text
        assert 1 <= column <= len(text) + 1, text
