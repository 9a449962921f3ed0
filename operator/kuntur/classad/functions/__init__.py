"""The built-in functions. Importing a module registers those that it defines."""

from kuntur.classad.functions import lists, numbers, patterns, stringlists, strings, times, types, versions
from kuntur.classad.functions.registry import FUNCTIONS

__all__ = [
    "FUNCTIONS",
    "lists",
    "numbers",
    "patterns",
    "stringlists",
    "strings",
    "times",
    "types",
    "versions",
]
