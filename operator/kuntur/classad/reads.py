"""Which attributes of two literal ads an expression may read."""

from typing import NamedTuple

from kuntur.classad.keys import Path
from kuntur.classad.scopes import CURRENT_TIME
from kuntur.classad.syntax import Call, Literal, Name, Node, Record, Scope, Select, Subscript


class Reads(NamedTuple):
    my: frozenset[Path]
    target: frozenset[Path]
    time: bool


def find_reads(tree: Node) -> Reads:
    my: set[Path] = set()
    target: set[Path] = set()
    pending = [tree]
    while pending:
        base, path = _split_path(pending.pop())
        if isinstance(base, Name):
            my.add((base.name, *path))
            target.add((base.name, *path))
        elif isinstance(base, Scope):
            (target if base.role == "target" else my).add(path)
        else:
            pending.extend(base.children)
    if has_ad_literal(tree):
        # A name that is selected from an ad literal, and is not in it, is sought outwards as far as MY.
        my.update((node.name,) for node in tree.walk() if isinstance(node, Select))
    return Reads(frozenset(my), frozenset(target), any(map(_reads_time, tree.walk())))


def has_ad_literal(tree: Node) -> bool:
    return any(isinstance(node, Record) for node in tree.walk())


def _split_path(node: Node) -> tuple[Node, Path]:
    """Split `base.a["b"]` into its base and its constant keys."""
    path: Path = ()
    while True:
        match node:
            case Select(children=(base,), name=key) | Subscript(children=(base, Literal(value=str(key)))):
                node, path = base, (key.lower(), *path)
            case _:
                return node, path


def _reads_time(node: Node) -> bool:
    if isinstance(node, Call):
        return node.name == "time"
    return isinstance(node, Name | Select) and node.name == CURRENT_TIME
