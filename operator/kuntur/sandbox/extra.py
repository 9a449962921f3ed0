"""The sandbox's optional dependencies."""

from importlib.util import find_spec

from kuntur.errors import UserError


def require() -> None:
    if not all(find_spec(module) for module in ("psutil", "rattler", "trustme")):
        raise UserError("this needs the sandbox extra; in Kuntur's source folder: pip install '.[sandbox]'")
