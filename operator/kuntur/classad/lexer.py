"""Cuts text into tokens."""

import re
from typing import NamedTuple

from kuntur.classad.syntax import ExpressionError
from kuntur.classad.values import ERROR, MAX_STRING_BYTES, UNDEFINED, Value, from_bytes, to_bytes

ESCAPES = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}

_CONSTANTS: dict[str, Value] = {"true": True, "false": False, "undefined": UNDEFINED, "error": ERROR}
_WORD_OPERATORS = {"and": "&&", "or": "||", "not": "not", "is": "=?=", "isnt": "=!="}
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_TOKEN = re.compile(
    rf"""
      (?P<space>  \s+ | //[^\n]* | /\*.*?\*/ )
    | (?P<number> (?: \d*\.\d+ | \d+ ) (?: [eE][-+]?\d+ )? )
    | (?P<word>   {_NAME.pattern} )
    | (?P<quoted> "(?: [^"\\] | \\. )*+" | '(?: [^'\\] | \\. )*+' )
    | (?P<symbol> =\?= | =!= | >>> | << | >> | [<>=!]= | && | \|\| | \?\s*: | /(?!\*)
                | [-+*%<>=!~&|^?:;,.(){{}}\[\]] )
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ESCAPE = re.compile(rb"\\(?:([0-3][0-7]{0,2}|[4-7][0-7]?)|(.))", re.DOTALL)
_CURLY_QUOTES = "\u2018\u2019\u201c\u201d\u201e"
_UNITS_MEND = "numbers take no unit; memory is in MiB, disk in KiB and time in seconds, so 4 GiB is 4 * 1024"


class Token(NamedTuple):
    """`kind` is `literal`, `string`, `name`, `end`, or the usual spelling of a symbol."""

    kind: str
    start: int
    end: int
    value: Value = UNDEFINED


def is_plain_name(name: str) -> bool:
    """Whether an attribute of this lower-case name can be written without quotes."""
    return bool(_NAME.fullmatch(name)) and name not in _CONSTANTS and name not in _WORD_OPERATORS


def tokenize(text: str) -> list[Token]:
    tokens = []
    position = 0
    while position < len(text):
        match = _TOKEN.match(text, position)
        if match is None:
            raise ExpressionError(position + 1, _describe_stray(text[position]))
        if match.lastgroup != "space":
            tokens.append(_token(match))
        position = match.end()
    last = tokens[-1].end if tokens else 0
    return [*tokens, Token("end", last, last)]


def _token(match: re.Match[str]) -> Token:
    source = match[0]
    start, end = match.span()
    if match.lastgroup == "number":
        return Token("literal", start, end, _number(match))
    if match.lastgroup == "quoted":
        content = _unescape(source[1:-1], start + 1)
        if source[0] == "'":
            return Token("name", start, end, content.lower())
        return Token("string", start, end, content)
    if match.lastgroup == "symbol":
        return Token("".join(source.split()), start, end)
    word = source.lower()
    if word in _CONSTANTS:
        return Token("literal", start, end, _CONSTANTS[word])
    return Token(_WORD_OPERATORS.get(word, "name"), start, end, word)


def _number(match: re.Match[str]) -> int | float:
    source, column = match[0], match.start() + 1
    suffix = _NAME.match(match.string, match.end())
    if suffix and suffix[0].lower() not in _WORD_OPERATORS:
        if source == "0" and suffix[0][0] in "xX":
            raise ExpressionError(column, "hexadecimal is not supported; write the number in decimal")
        raise ExpressionError(suffix.start() + 1, _UNITS_MEND)
    if match.string.startswith(".", match.end()):
        raise ExpressionError(match.end() + 1, "a number has at most one point, with digits after it")
    if not source.isdigit():
        return float(source)
    if source[0] == "0" and source != "0":
        raise ExpressionError(column, "an integer cannot start with 0; drop the leading zeros")
    # The parser checks the range, once it knows the sign. Twenty digits are out of range already,
    # and Python refuses to convert thousands.
    return int(source[:20])


def _unescape(content: str, column: int) -> str:
    data = _ESCAPE.sub(_escaped_byte, to_bytes(content))
    if b"\0" in data:
        raise ExpressionError(column, "a string cannot hold the character 0")
    if len(data) > MAX_STRING_BYTES:
        raise ExpressionError(column, f"the string is longer than {MAX_STRING_BYTES} bytes")
    return from_bytes(data)


def _escaped_byte(match: re.Match[bytes]) -> bytes:
    if match[1]:
        return bytes([int(match[1], 8)])
    letter = match[2].decode("latin-1")
    return ESCAPES.get(letter, letter).encode("latin-1")


def _describe_stray(character: str) -> str:
    if character in "\"'":
        return f"this {character} is never closed"
    if character == "/":
        return "this comment is never closed"
    if character in _CURLY_QUOTES:
        return 'found a curly quote; write a straight one (")'
    if character == "$":
        return 'found "$"; macros are not expanded, so write the value or an attribute\'s name'
    if "\udc80" <= character <= "\udcff":
        return "found a byte that is not UTF-8; save the text as UTF-8"
    shown = f'"{character}"' if character.isprintable() else f"U+{ord(character):04X}"
    return f"unexpected character {shown}"
