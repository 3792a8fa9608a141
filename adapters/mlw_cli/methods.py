"""Methods by name, with settings taken from their dataclass fields."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

from mlw_plugins import InputError, Method, Options
from mlw_plugins.hosting import METHODS

_WORDS = {"none": None, "true": True, "false": False}


def make_method(name: str | None, settings: Mapping[str, str]) -> Method:
    """Return the named method, or the default one, with settings that are given as text."""
    kind: Any = type(Options().method) if name is None else METHODS.get(name.lower())
    if kind is None:
        raise InputError(f"There is no method {name!r}. Choose among {', '.join(METHODS)}.")
    known = [item.name for item in fields(kind)]
    values = {key.strip().replace("-", "_"): _value(text) for key, text in settings.items()}
    if unknown := sorted(values.keys() - known):
        raise InputError(f"The method {kind.name} has no setting {unknown[0]!r}. Choose among {', '.join(known)}.")
    return kind(**values)


def _value(text: str) -> Any:
    if "," in text:
        return tuple(map(_value, text.split(",")))
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return _WORDS.get(text.lower(), text)


def list_methods() -> str:
    """Return the text that lists each method with its default settings."""
    lines = []
    for name, kind in METHODS.items():
        defaults: Any = kind()
        settings = [f"{key}={value}" for key, value in asdict(defaults).items()]
        lines += [f"{name}: {(kind.__doc__ or '').strip().splitlines()[0]}", f"  {' '.join(settings)}", ""]
    return "\n".join([*lines, "Choose with --method NAME, and change a setting with --set NAME=VALUE."])
