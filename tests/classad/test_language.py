import pytest

from kuntur.classad import ERROR, UNDEFINED, Context, compile_expression, format_value, make_ad
from tests.classad.evaluation import printed, rows, value_of

OPERATORS = r"""
    1 + 2 * 3 - 4  ->  3
    TRUE && tRue  ->  true
    "abc" == "ABC"  ->  true
    "a" < "B"  ->  true
    "é" == "É"  ->  false
    "abc" =?= "ABC"  ->  false
    1 =?= 1.0  ->  false
    1 isnt true  ->  true
    undefined is undefined  ->  true
    1 == 1.0  ->  true
    true == 1  ->  true
    9007199254740993 == 9007199254740992.0  ->  true
    "1" == 1  ->  error
    {1} == {1}  ->  error
    {1} =?= {1}  ->  error
    undefined == 1  ->  undefined
    undefined && false  ->  false
    undefined && true  ->  undefined
    undefined || true  ->  true
    error || true  ->  error
    true || error  ->  true
    2.5 && 1  ->  true
    "a" && true  ->  error
    9223372036854775807 + 1  ->  -9223372036854775808
    -9223372036854775808 / -1  ->  9223372036854775807
    -7 / 2  ->  -3
    -7 % 2  ->  -1
    7.5 % 2  ->  error
    1 / 0  ->  error
    1.0 / 0  ->  error
    -1.0 / 0  ->  real("-INF")
    0.0 / 0  ->  real("NaN")
    6 & 3 | 8 ^ 1  ->  11
    -8 >> 1  ->  -4
    -8 >>> 60  ->  15
    ~0  ->  -1
    1 ?: 2 + 3  ->  4
    undefined ?: undefined ?: 2  ->  2
    error ?: 2  ->  error
    undefined ? 1 : 2  ->  undefined
    false ? 1 : true ? 2 : 3  ->  2
    1 < 2 < 3  ->  true
    3 > 2 > 1  ->  false
    {1, 2}[1]  ->  2
    {1, 2}[2]  ->  error
    {1, 2}[-1]  ->  error
    {[a = 1], [a = 2]}.a  ->  { 1,2 }
    [a = 1; B = a + 1]  ->  [ a = 1; b = 2 ]
    ['a b' = 1]["A B"]  ->  1
    "a" "b" /* one string */  ->  "ab"
    "\101\t\"" // escapes  ->  "A\t\""
    true AND false Or true  ->  true
    not 3 > 5  ->  true
    not true and false  ->  false
    not false or error  ->  true
    true == not not true  ->  true
"""

FUNCTIONS = r"""
    noSuchFunction(1)  ->  error
    size(1, 2)  ->  error
    ifThenElse(1, "a", error)  ->  "a"
    isError(1 / 0) && isUndefined(x) && isClassAd([]) && !isInteger(true)  ->  true
    int("12.9x")  ->  12
    real("0x10")  ->  16.0
    bool("yes")  ->  undefined
    string(1.5)  ->  "1.500000000000000E+00"
    floor(undefined)  ->  error
    ceiling(1.2)  ->  2
    round(2.5)  ->  2
    pow(2, -1)  ->  0.5
    quantize(1500, 1024)  ->  2048
    quantize(9, {1, 4})  ->  12
    size("é")  ->  2
    sum({1, undefined, 2})  ->  3
    avg({1, 2})  ->  1.5
    max({1, 2.0, 3})  ->  3.0
    member("a", {"A"})  ->  true
    identicalMember("a", {"A"})  ->  false
    anyCompare("<", {3, 1}, 2)  ->  true
    allCompare("<", {3, 1}, 2)  ->  false
    strcat("a", undefined)  ->  undefined
    strcat("a", 1, true)  ->  "a1true"
    join("-", {1, "a"})  ->  "1-a"
    split("a, b c")  ->  { "a","b","c" }
    substr("abcd", -3, 2)  ->  "bc"
    substr("é", 1)  ->  "\251"
    strcat(substr("é", 0, 1), substr("é", 1))  ->  "é"
    toUpper("aé")  ->  "Aé"
    stricmp("a", "B")  ->  -1
    versionGT("1.10", "1.9")  ->  true
    version_in_range("2", "1", "2")  ->  true
    regexp("b", "abc")  ->  true
    regexp("B", "abc")  ->  false
    regexp("B", "abc", "i")  ->  true
    regexp("^b.c$", "a\nb\nc", "ms")  ->  true
    regexp("a [ ]b # why", "a b", "x")  ->  true
    regexpMember("^b", {"a", "bc"})  ->  true
    regexps("(\\w+)@", "me@host", "<\\1>")  ->  "<me>"
    replace("b", "abcb", "x")  ->  "axcb"
    replaceAll("b", "abcb", "x")  ->  "axcx"
    stringListMember("a", "A, b")  ->  false
    stringListIMember("a", "A, b")  ->  true
    stringListSum("1; 2", ";")  ->  3
    splitUserName("me")  ->  { "me","" }
    splitSlotName("slot1@host")  ->  { "slot1","host" }
    interval(100000)  ->  "1+03:46:40"
    time()  ->  1700000000
    CurrentTime  ->  1700000000
"""

UNLIKE_HTCONDOR = r"""
    pow(-3, 3)  ->  -27
    pow(3, 39)  ->  4052555153018976267
    stringListMax("-1, -2")  ->  -1
    stringListMin("1e300")  ->  1e+300
    {1, 2}[4294967297]  ->  error
    interval(1099511627776)  ->  "12725829+00:36:16"
    string({1 + 1})  ->  "{ 2 }"
    split("a") =?= {"a"}  ->  error
    regexp("(a)\\1", "aa")  ->  error
    regexp("\\pL", "a")  ->  error
    regexp("a$", "a\n")  ->  false
    [target = [a = 1]; b = TARGET.a].b  ->  undefined
    random(5)  ->  error
"""

MY = (
    "[Both = 1; Mine = 2; Unset = undefined; Far = Theirs; Loop = TARGET.Loop; Inner = [Both = 3; Up = Mine]]"
)
TARGET = "[Both = 10; Theirs = 20; Unset = 5; Own = Both; Back = TARGET.Both; Loop = TARGET.Loop]"
SCOPING = """
    bOTH  ->  1
    Theirs  ->  20
    Unset  ->  undefined
    Nowhere  ->  undefined
    MY.Theirs  ->  undefined
    TARGET.Mine  ->  undefined
    TARGET.Both  ->  10
    other.Both + self.Both  ->  11
    TARGET[strcat("Bo", "th")]  ->  10
    Far  ->  20
    Own  ->  10
    Back  ->  1
    Loop  ->  undefined
    Inner.Both  ->  3
    Inner.Up  ->  2
    Inner.Mine  ->  2
    Inner["Mine"]  ->  undefined
    [Both = 4; a = parent.Both].a  ->  1
    [Both = 4; a = [b = .Both + root.Both]].a.b  ->  2
    [a = Theirs].a  ->  undefined
    [a = TARGET.Theirs].a  ->  20
    [a = a].a  ->  undefined
"""


@pytest.mark.parametrize(("text", "expected"), rows(OPERATORS + FUNCTIONS + UNLIKE_HTCONDOR))
def test_value(text, expected):
    assert printed(text) == expected


@pytest.mark.parametrize(("text", "expected"), rows(SCOPING))
def test_scoping(text, expected):
    assert printed(text, MY, TARGET) == expected


def test_a_missing_label_is_not_sought_in_the_machine():
    machine = '{"Zone": "b", "Labels": {"topology.kubernetes.io/Zone": "a"}}'
    assert printed('{Labels["topology.kubernetes.io/zone"], Labels.Zone}', machine) == '{ "a",undefined }'


def test_line_breaks_are_white_space():
    assert value_of("1 +\r\n 2 // two\r\n + 3\n") == 6


@pytest.mark.parametrize(
    ("text", "holds", "number"),
    [
        ("true", True, 1.0),
        ("false", False, 0.0),
        ("2.5", True, 2.5),
        ("-3", True, -3.0),
        ("0", False, 0.0),
        ('"true"', False, 0.0),
        ("{1}", False, 0.0),
        ("Missing", False, 0.0),
        ("error", False, 0.0),
        ("0.0 / 0", True, 0.0),
    ],
)
def test_as_requirement_and_as_rank(text, holds, number):
    expression = compile_expression(text)
    assert expression.holds({}, {}, Context(0)) is holds
    assert repr(expression.number({}, {}, Context(0))) == repr(number)


def test_make_ad():
    ad = make_ad({"A": [1, {"B": None}], "Huge": 2**64, "Long": "x" * 70_000})
    assert ad == {"a": (1, {"b": UNDEFINED}), "huge": ERROR, "long": ERROR}


@pytest.mark.parametrize(
    "value",
    [
        -(2**63),
        1e100,
        1e-7,
        -0.0,
        float("inf"),
        'q"\\\n\x1b1é\u202e',
        "\udcff",
        (),
        {"a b": (1,), "true": {}},
    ],
)
def test_a_formatted_value_is_printable_and_reads_back(value):
    assert format_value(value).isprintable()
    assert repr(value_of(format_value(value))) == repr(value)
