"""Reading YAML files as kubectl does, and remembering where each document stands."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from kuntur.errors import UserError


class Document(NamedTuple):
    place: str
    """File and line."""
    body: Any


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value} is set twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _keep_text(loader: _Loader, node: yaml.ScalarNode) -> str:
    return str(node.value)


def _refuse_tag(loader: _Loader, node: yaml.Node) -> None:
    problem = f"YAML takes {node.tag} for a tag; put the value in quotes"
    raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


# To kubectl, dates and an unquoted 18:00 are text. PyYAML would make a datetime, and the number 1080.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _keep_text)
_Loader.yaml_implicit_resolvers = {
    first: [("tag:yaml.org,2002:str", re.compile(r"[-+]?[0-9_]+:")), *resolvers]
    for first, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
}
_Loader.add_constructor(None, _refuse_tag)


def read_files(paths: Iterable[Path]) -> list[Document]:
    documents: list[Document] = []
    problems: list[str] = []
    for path in paths:
        try:
            documents += read_documents(path)
        except UserError as error:
            problems += error.args
    if problems:
        raise UserError(*problems)
    return documents


def read_documents(path: Path) -> Iterator[Document]:
    try:
        return parse_documents(path.read_bytes(), str(path))
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def parse_documents(content: bytes, path: str) -> Iterator[Document]:
    try:
        loader = _Loader(content)
        while loader.check_node():
            node = loader.get_node()
            assert node is not None
            if (body := loader.construct_document(node)) is not None:
                yield Document(f"{path}:{node.start_mark.line + 1}", body)
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line if error.problem_mark else 0
        # Quoted with escapes, a tab or a no-break space shows. The cause is often in the line before.
        near = b"\n".join(content.splitlines()[max(0, number - 1) : number + 1]).decode(errors="replace")
        raise UserError(f"{path}:{number + 1}: {error.problem}, near {near[:120]!r}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{path}: not YAML in UTF-8: {str(error).splitlines()[0]}") from None
