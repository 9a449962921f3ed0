"""Draws random expressions and ads. It steers clear of the differences that docs/expressions.md lists."""

import random
import re

SCALAR_NAMES = ["a", "b", "c", "d", "e"]


def _choices(text):
    return [choice for line in text.strip().splitlines() for choice in re.split(r"\s{2,}", line.strip())]


# Each choice is a template, and two spaces part them. `<kind>` is filled with another draw, and a choice
# that is listed twice is twice as likely.
_LEAVES = {
    "integer": "0  1  2  3  5  7  10  64  100  4096  (-1)  (-2)  (-7)  9223372036854775807  9007199254740993",
    "small": "0  1  2  3  4  (-1)  (-2)  (-5)",
    "index": "<small>  <small>  <small>  <real>  <text>  <odd>",
    "real": "0.0  0.5  1.0  1.5  2.5  3.5  (-0.5)  (-2.5)  0.1  1e3  1e-9  1e308  .25  123456.789",
    "text": r"""
        ""  "a"  "A"  "abc"  "ABC"  "abcb"  "a b"  "x86_64"  "1"  "12"  "-3"  "2.5"  "1e2"  " 7x"  "0x1F"
        "true"  "FALSE"  "me@host"  "a@b@c"  "é"  "_"  "q\"\\"  "\t\101"  "a" "b"  <items>  <version>
    """,
    "items": '"a,b"  "a, b,,c"  " a ;B; c"  ",a, ,b,"  "1,2,3"  "4, 2.5"  "b"  "A b"  "a;,;b"  ""  " , "',
    "separators": '","  ";"  ", "  " "  ";,"  ""  "b"',
    "version": '"1.2"  "1.10"  "1.9"  "1.02"  "1.002"  "1.2a"  "10"  "9"  "1.0"  "1.00"  "1."  "v09"  "v010"',
    "pattern": r"""
        "a"  "^a"  "b$"  "a.c"  "(a)(b)"  "(a)|(b)"  "[a-c]+"  "\\d+"  "^\\w+@"  "B"  "a b"  "b{1,2}"  "("
        "(?i)abc"  "^.{2}$"  "x*"
    """,
    "options": '""  "i"  "I"  "ms"  "x"  "f"  "g"  "ig"',
    "template": r'"x"  ""  "<\\0>"  "\\1"  "\\2\\1"  "\\n"',
    "relation": '"<"  "<="  "=="  "!="  ">"  ">="  "is"  "isnt"  "=?="  "x"',
    "odd": "undefined  undefined  error  true  false  TRUE  Undefined  missing",
    "scope": "MY.  TARGET.  my.  Target.  self.  other.",
    "reference": "<name>  <name>  <name>  <scope><name>  <scope><name>  <holder>[<key>]  <ad>.<field>",
    "holder": "MY  TARGET  <ad>",
    "ad": "n  MY.n  TARGET.n",
    "field": "p  q  P",
    "key": '"<name>"  "<field>"',
    "row": "l  MY.l  TARGET.l",
    "arithmetic": "+  -  *  /  %  +  -  *",
    "bits": "&  |  ^  <<  >>  >>>",
    "comparison": "==  !=  <  <=  >  >=  =?=  =!=  is  isnt",
    "logic": "&&  ||",
    "operator": "<arithmetic>  <bits>  <comparison>  <logic>",
    "test": "isUndefined  isError  isBoolean  isInteger  isReal  isString  isList  isClassAd",
    "rounding": "int  real  floor  ceiling  round",
    "summary": "sum  avg  min  max",
    "versionTest": "versionLT  versionLE  versionEQ  versionGE  versionGT",
    "inclusion": """
        stringListMember  stringListIMember  stringListSubsetMatch  stringListISubsetMatch
        stringListsIntersect
    """,
    "listSummary": "stringListSize  stringListSum  stringListAvg",
    "substitute": "regexps  replace  replaceAll",
}

# What each kind falls back to once the depth is spent, and what it expands to before that.
_BRANCHES = {
    "number": (
        "<integer>  <small>  <real>  <reference>",
        """
        <number> <arithmetic> <number>  (<number> <arithmetic> <number>)  (<integer> <bits> <number>)
        -(<number>)  +<number>  ~<number>  <rounding>(<scalar>)  pow(<real>, <number>)  pow(<small>, <real>)
        pow(3, <small>)  quantize(<number>, <number>)  quantize(<number>, <numbers>)  size(<any>)
        <summary>(<numbers>)  strcmp(<string>, <string>)  stricmp(<string>, <string>)
        versioncmp(<version>, <version>)  versioncmp(<string>, <string>)  <listSummary>(<string>)
        <listSummary>(<items>, <separators>)  stringListMax("1, 7,2")  stringListMin(<items>)
        (<boolean> ? <number> : <number>)
        """,
    ),
    "boolean": (
        "true  false  <reference>",
        """
        <boolean> <logic> <boolean>  (<boolean> <logic> <boolean>)  !<boolean>  bool(<scalar>)
        <number> <comparison> <number>  <string> <comparison> <string>
        (<any> <comparison> (<scalar>))  ((<scalar>) <comparison> <any>)  {} <comparison> {1}
        <test>(<any>)  member(<any>, <list>)  identicalMember(<any>, <list>)
        anyCompare(<relation>, <list>, <scalar>)  allCompare(<relation>, <list>, <scalar>)
        <versionTest>(<version>, <string>)  version_in_range(<string>, <version>, <string>)
        regexp(<pattern>, <string>)  regexp(<pattern>, <string>, <options>)  regexpMember(<pattern>, <list>)
        regexpMember(<pattern>, <list>, <options>)  stringList_regexpMember(<pattern>, <string>)
        stringList_regexpMember(<pattern>, <items>, <separators>, <options>)  <inclusion>(<string>, <string>)
        <inclusion>(<items>, <items>, <separators>)
        """,
    ),
    "string": (
        "<text>  <text>  <text>  <reference>",
        """
        strcat(<scalar>, <scalar>)  string(<scalar>)  string({1, <text>, 2.5})  toUpper(<string>)
        toLower(<string>)  substr(<string>, <small>)  substr(<string>, <small>, <index>)  join(<list>)
        join(<string>, <list>)  join(<separators>, <scalar>, <scalar>)  interval(<small> * <small> * 4567)
        <substitute>(<pattern>, <string>, <template>)  ifThenElse(<boolean>, <string>, <string>)
        <substitute>(<pattern>, <string>, <template>, <options>)
        """,
    ),
    "numbers": ("{}  {<number>}  <row>", "{<number>, <number>}  {<number>, <number>, <number>}"),
    "list": (
        "{}  <row>  {<text>, <text>}  <odd>",
        """
        <numbers>  {<scalar>, <scalar>, <scalar>}  {<string>, <string>}  split(<string>)
        split(<string>, <separators>)  splitUserName(<string>)  splitSlotName(<string>)
        {[p = <scalar>], [p = <scalar>; q = p]}.<field>
        """,
    ),
    "scalar": (
        "<integer>  <real>  <text>  <odd>  <reference>",
        """
        <number>  <boolean>  <string>  <number>  <boolean>  <string>  <scalar> <operator> <scalar>
        <scalar> <operator> <scalar> <operator> <scalar>  <scalar> ? <scalar> : <scalar>
        <scalar> ?: (<scalar>)  <odd> ?: <reference> <operator> <scalar>  (<list>)[<small>]  <row>[<index>]
        [p = <scalar>; q = p].<field>  [p = <scalar>; r = [p = 1; q = parent.p]].r.q  [p = <scalar>].<name>
        <holder>[strcat(<key>)]  noSuchFunction(<scalar>)  size(<scalar>, <scalar>)
        """,
    ),
    "any": ("<scalar>", "<scalar>  <scalar>  <scalar>  <list>  <ad>  [p = <scalar>]"),
}

_TYPED = ("number", "boolean", "string")
_PLACEHOLDER = re.compile(r"<([a-z]\w+)>")
_RULES = {kind: (_choices(text),) * 2 for kind, text in _LEAVES.items()} | {
    kind: (_choices(leaves), _choices(branches)) for kind, (leaves, branches) in _BRANCHES.items()
}


class Grammar:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def draw(self, kind, depth, names=SCALAR_NAMES):
        """Text of one kind, which refers to no scalar attribute but `names`."""
        if kind == "name":
            return self.random.choice([*names, "missing"])
        if kind in _TYPED and self.random.random() < 0.08:
            return f"({self.draw(self.random.choice(['scalar', 'odd']), depth - 1, names)})"
        leaves, branches = _RULES[kind]
        template = self.random.choice(branches if depth > 0 and self.random.random() < 0.85 else leaves)
        return _PLACEHOLDER.sub(lambda match: self.draw(match[1], depth - 1, names), template)

    def expression(self):
        return self.draw(self.random.choice(["any", *_TYPED]), self.random.randint(1, 4))

    def constant(self):
        return self.draw(self.random.choice(["integer", "small", "real", "text", "odd"]), 0)

    def ad(self):
        """An ad with expressions in it. Each refers only to earlier names, so none is circular."""
        attributes = {
            name: self.draw("scalar", 2, SCALAR_NAMES[:position]) if self._chance(0.4) else self.constant()
            for position, name in enumerate(SCALAR_NAMES)
        }
        attributes["l"] = f"{{{self.constant()}, {self.constant()}}}"
        attributes["n"] = f"[p = {self.constant()}; q = {self.random.choice(['p', 'p + 1', '2'])}]"
        return (
            "["
            + "; ".join(f"{name} = {text}" for name, text in attributes.items() if self._chance(0.7))
            + "]"
        )

    def _chance(self, probability):
        return self.random.random() < probability
