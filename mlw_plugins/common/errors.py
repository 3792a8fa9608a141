"""The errors that a user can cause and cure."""

from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """Data or options that cannot be used. The message names the cause and the cure."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed. The message names the extra that provides it."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or raise an error that names its extra."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed. Install the '{extra}' extra of mlw-plugins: "
            f'pip install ".[{extra}]" in its source folder.'
        ) from error
