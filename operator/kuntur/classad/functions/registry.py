"""The table of functions."""

import inspect
import sys
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from kuntur.classad.values import Value

Apply = TypeVar("Apply", bound=Callable[..., Value])


class Function(NamedTuple):
    """`apply` takes the context, then the values of `least` to `most` arguments."""

    name: str
    apply: Callable[..., Value]
    least: int
    most: int

    def takes(self, count: int) -> bool:
        return self.least <= count <= self.most


FUNCTIONS: dict[str, Function] = {}


def builtin(name: str) -> Callable[[Apply], Apply]:
    """Register a function. Its Python signature says how many arguments it takes."""

    def register(apply: Apply) -> Apply:
        _, *parameters = inspect.signature(apply).parameters.values()
        named = [parameter for parameter in parameters if parameter.kind is not parameter.VAR_POSITIONAL]
        least = sum(parameter.default is parameter.empty for parameter in named)
        most = len(named) if named == parameters else sys.maxsize
        FUNCTIONS[name.lower()] = Function(name, apply, least, most)
        return apply

    return register
