"""Finds what parses but cannot be what the author meant."""

import difflib
from collections.abc import Sequence

from kuntur.classad.functions import FUNCTIONS
from kuntur.classad.functions.patterns import PATTERN_OPTIONS_AT, describe_bad_pattern
from kuntur.classad.functions.registry import Function
from kuntur.classad.literals import quote
from kuntur.classad.parser import PRECEDENCE
from kuntur.classad.syntax import Call, Chain, ExpressionError, ListOf, Literal, Name, Node, Subscript

_SINGLE_QUOTES = (
    'single quotes name an attribute; write text in double quotes ("), or put MY. or TARGET. before the name'
)


def refuse_mistakes(tree: Node, text: str) -> None:
    for node in tree.walk():
        if isinstance(node, Call):
            _check_call(node)
        for operand in _likely_text(node):
            if isinstance(operand, Name) and text[operand.start] == "'":
                raise ExpressionError(operand.start + 1, _SINGLE_QUOTES)


def _likely_text(node: Node) -> Sequence[Node]:
    """The operands where a name in single quotes was probably meant as a string."""
    if isinstance(node, Chain) and PRECEDENCE.get(node.operators[0]) == PRECEDENCE["=="]:
        return () if any(isinstance(child, Literal) for child in node.children) else node.children
    if isinstance(node, Subscript):
        return node.children[1:]
    if isinstance(node, ListOf) or (isinstance(node, Call) and not node.name.startswith("is")):
        return node.children
    return ()


def _check_call(call: Call) -> None:
    function = FUNCTIONS.get(call.name)
    if function is None:
        nearest = difflib.get_close_matches(call.name, FUNCTIONS, n=1)
        mend = f"; did you mean {FUNCTIONS[nearest[0]].name}?" if nearest else ""
        raise ExpressionError(call.start + 1, f"unknown function {quote(call.name)}{mend}")
    if not function.takes(len(call.children)):
        problem = f"{function.name} takes {_describe_arity(function)}, not {len(call.children)}"
        raise ExpressionError(call.start + 1, problem)
    if call.name in PATTERN_OPTIONS_AT:
        _check_pattern(call.children[0], call.children[PATTERN_OPTIONS_AT[call.name] :])


def _describe_arity(function: Function) -> str:
    count = function.least if function.least == function.most else f"{function.least} to {function.most}"
    return f"{count} argument{'' if count == 1 else 's'}"


def _check_pattern(pattern: Node, options: Sequence[Node]) -> None:
    match (pattern, *options):
        case [Literal(value=str(source))]:
            problem = describe_bad_pattern(source, "")
        case [Literal(value=str(source)), Literal(value=str(letters))]:
            problem = describe_bad_pattern(source, letters)
        case _:
            return
    if problem:
        raise ExpressionError(pattern.start + 1, f"invalid regular expression: {problem}")
