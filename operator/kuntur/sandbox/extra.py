"""The sandbox's optional dependencies."""

from importlib.util import find_spec

from kuntur.errors import UserError, needs_extra


def require() -> None:
    if not all(find_spec(module) for module in ("psutil", "rattler", "trustme")):
        raise UserError(needs_extra("this", "sandbox"))
