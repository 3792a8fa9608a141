"""Warnings and errors as data, so that each door can name an option in its own terms."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from string import Formatter
from typing import Any, NamedTuple


class Setting(NamedTuple):
    """An option that a note mentions. Its ``value`` is None where only its name is, and ``...`` for any value."""

    name: str
    value: Any = ...

    def __str__(self) -> str:
        shown = "" if self.value is ... else f"{self.value:g}" if isinstance(self.value, float) else repr(self.value)
        return self.name if self.value is None else f"{self.name}={shown}"


class _InPython(str):
    """Advice that only Python can follow."""


class Note(str):
    """Its own text in Python's terms. Other doors use `worded`."""

    code: str
    cause: tuple[str | Setting, ...]
    cure: tuple[str | Setting, ...]


def note(code: str, cause: str, cure: str = "", /, **values: Any) -> Note:
    """Fill two templates, which must not be made from users' text.

    A field that ``values`` lacks is an option: ``{groups}`` reads "groups=", and ``{groups:name}`` reads "groups".
    A value may be a `Setting` or another note. Text between ``[[`` and ``]]`` is for Python alone.
    """
    parts = tuple(_parts(cause, values)), tuple(_parts(cure, values))
    made = Note(" ".join(filter(None, ("".join(map(str, half)) for half in parts))))
    made.code, made.cause, made.cure = code, *parts
    return made


def worded(text: str, spell: Callable[[Setting], str]) -> str:
    """A note for a door that spells options otherwise. Plain text stays as it is."""
    parts = (part for part in _whole(text) if not isinstance(part, _InPython))
    return "".join(spell(part) if isinstance(part, Setting) else part for part in parts)


def _whole(text: str) -> tuple[str | Setting, ...]:
    return (*text.cause, " " * bool(text.cure), *text.cure) if isinstance(text, Note) else (text,)


def _parts(template: str, values: dict[str, Any]) -> Iterator[str | Setting]:
    for at, piece in enumerate(template.replace("]]", "[[").split("[[")):
        if at % 2:
            yield _InPython("".join(map(str, _parts(piece, values))))
            continue
        for text, name, spec, conversion in Formatter().parse(piece):
            yield text
            if name is None:
                continue
            value = values.get(name, Setting(name, None if spec else ...))
            if isinstance(value, Setting | Note):
                yield from _whole(value) if isinstance(value, Note) else [value]
            else:
                yield format(repr(value) if conversion else value, spec or "")


@dataclass(frozen=True)
class Notes:
    """What the steps of one comparison have to tell its user."""

    warnings: list[str] = field(default_factory=list)
    approximations: list[str] = field(default_factory=list)
