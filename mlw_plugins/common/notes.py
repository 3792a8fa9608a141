"""Warnings and errors as data, so that each door can name an option in its own terms."""

from ast import literal_eval
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from string import Formatter
from typing import Any, NamedTuple

from mlw_plugins.common.privacy import hidden


class Setting(NamedTuple):
    """An option that a note mentions. Its ``value`` is None where only its name is, and ``...`` for any value."""

    name: str
    value: Any = ...

    def __str__(self) -> str:
        shown = "" if self.value is ... else f"{self.value:g}" if isinstance(self.value, float) else repr(self.value)
        return self.name if self.value is None else f"{self.name}={shown}"


class _InPython(str):
    """Advice that only Python can follow."""


Parts = tuple[str | Setting, ...]
_PART_TYPES = {"text": str, "python": _InPython, "option": Setting}  # These tags are in users' files.


class Note(str):
    """Its own text in Python's terms. Other doors use `worded`. ``fields`` are its values, as they are written."""

    code: str
    cause: Parts
    cure: Parts
    fields: dict[str, str]


def note(code: str, cause: str, cure: str = "", /, **values: Any) -> Note:
    """Return the note that fills two templates, which must not be made from users' text.

    A field that ``values`` lacks is an option: ``{groups}`` reads "groups=", and ``{groups:name}`` reads "groups".
    ``{header=False}`` is an option with that value, and ``{alpha=}`` one whose value is in ``values``.
    A value may be a `Setting` or another note. Text between ``[[`` and ``]]`` is for Python alone.
    """
    fields = {name: str(value) for name, value in values.items()}
    return _assembled(code, _parts(cause, values), _parts(cure, values), fields)


def prefixed(prefix: str, text: str) -> str:
    """Return ``text`` after the plain ``prefix``. A note keeps its code and its cure."""
    if not isinstance(text, Note):
        return prefix + text
    return _assembled(text.code, (prefix, *text.cause), text.cure, text.fields)


def joined(texts: Iterable[str]) -> Note:
    """Return the texts with spaces between them, their options still being data."""
    return _assembled("several", [part for text in texts for part in (" ", *_whole(text))][1:], (), {})


def worded(text: str, spell: Callable[[Setting], str] | None) -> str:
    """Return a note with each option as ``spell`` writes it. Plain text, or any without ``spell``, stays as it is."""
    if spell is None:
        return text
    parts = (part for part in _whole(text) if not isinstance(part, _InPython))
    return "".join(spell(part) if isinstance(part, Setting) else part for part in parts)


def split_note(whole: Note) -> list[Any]:
    """Return a note as plain values, from which `join_note` makes it again."""

    def tagged(part: str | Setting) -> list[Any]:
        if isinstance(part, Setting):
            return ["option", *(item for item in part if item is not ...)]
        return ["python" if isinstance(part, _InPython) else "text", str(part)]

    return [whole.code, list(map(tagged, whole.cause)), list(map(tagged, whole.cure)), whole.fields]


def join_note(code: str, cause: list[Any], cure: list[Any], fields: dict[str, str]) -> Note:
    """Return the note that `split_note` took apart."""
    halves = [[_PART_TYPES[tag](*rest) for tag, *rest in half] for half in (cause, cure)]
    return _assembled(str(code), halves[0], halves[1], dict(fields))


def _assembled(code: str, cause: Iterable[Any], cure: Iterable[Any], fields: dict[str, str]) -> Note:
    halves = _screened(cause), _screened(cure)
    made = Note(" ".join("".join(map(str, half)) for half in halves if half))
    made.code, (made.cause, made.cure), made.fields = code, halves, {key: hidden(text) for key, text in fields.items()}
    return made


def _screened(parts: Iterable[Any]) -> Parts:
    return tuple(hidden(part) if isinstance(part, str) else part for part in parts if part)


def _whole(text: str) -> Parts:
    return (*text.cause, " " * bool(text.cause and text.cure), *text.cure) if isinstance(text, Note) else (text,)


def _parts(template: str, values: dict[str, Any]) -> Iterator[str | Setting]:
    for at, piece in enumerate(template.replace("]]", "[[").split("[[")):
        if at % 2:
            yield _InPython("".join(map(str, _parts(piece, values))))
            continue
        for text, name, spec, conversion in Formatter().parse(piece):
            yield text
            if name is None:
                continue
            option, equals, literal = name.partition("=")
            if equals:
                yield Setting(option, literal_eval(literal) if literal else values[option])
            elif spec == "name":
                yield Setting(name, None)
            elif isinstance(value := values.get(name, Setting(name)), Setting | Note):
                yield from _whole(value) if isinstance(value, Note) else [value]
            else:
                yield format(repr(value) if conversion else value, spec or "")


@dataclass(frozen=True)
class Notes:
    """What the steps of one comparison have to tell its user."""

    warnings: list[str] = field(default_factory=list)
    approximations: list[str] = field(default_factory=list)
