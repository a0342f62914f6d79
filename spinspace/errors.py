"""The errors that bad input raises."""

import importlib
from collections.abc import Collection
from types import ModuleType


class InputError(ValueError):
    """A file or an argument that cannot be used. The message is one line that names the cause."""


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not one of `choices`, and list them."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"unknown {name} {value!r}: choose from {', '.join(choices)}")


def require_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{module} is not installed: in the Spinspace checkout, run pip install '.[{extra}]'"
        ) from error
