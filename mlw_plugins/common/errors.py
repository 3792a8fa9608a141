"""The errors that a user can cause and cure."""

from importlib import import_module
from types import ModuleType
from typing import Any

from mlw_plugins.common.notes import Setting, note
from mlw_plugins.common.privacy import hidden


class InputError(ValueError):
    """Data or options that cannot be used. The message names the cause and the cure."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*(hidden(each) if isinstance(each, str) else each for each in args))


class MissingExtraError(ImportError):
    """An optional dependency is not installed. The message names the extra that provides it."""


def input_error(cause: str, cure: str, /, **values: Any) -> InputError:
    """Return an error whose ``cause`` is any text, users' too, and whose ``cure`` is a template for `note`."""
    return InputError(note("input", "{cause}", cure, cause=cause, **values))


def bad_value(name: str, value: object, cure: str, /, **values: Any) -> InputError:
    """Return the error that says what an option is, or one item of it such as ``column_types['age']``."""
    option = name.partition("[")[0]
    named = {"option": Setting(option, None), "item": name.removeprefix(option), "value": repr(value)}
    return InputError(note("bad-value", "{option}[[{item}]] is {value}.", cure, **named, **values))


def unknown_columns(option: str, names: str) -> InputError:
    """Return the error for an option that names columns which are in neither sample."""
    cause = "{option} names {names}, which neither sample has."
    return InputError(note("unknown-column", cause, "Check the spelling.", option=Setting(option, None), names=names))


def require(module: str, extra: str) -> ModuleType:
    """Return an optional dependency, or raise an error that names its extra."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed. Install the '{extra}' extra of mlw-plugins: "
            f'pip install ".[{extra}]" in its source folder.'
        ) from error
