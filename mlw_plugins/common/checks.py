"""Checks on single option values, with uniform messages."""

import math
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Integral, Real

from mlw_plugins.common.errors import bad_value


def check_count(name: str, value: object, *, also: Collection[str | None] = (), least: int = 1) -> None:
    """Accept a whole number of at least ``least``, or one of the words in ``also``."""
    if isinstance(value, str | None) and value in also:
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        others = "".join("[[ or None]]" if word is None else f" or {word!r}" for word in also)
        raise bad_value(name, value, f"Use a whole number of at least {least}{others}.")


def check_share(name: str, value: object) -> None:
    """Accept a number strictly between 0 and 1."""
    if not is_number(value) or not 0 < value < 1:  # type: ignore[operator]
        raise bad_value(name, value, "Use a number strictly between 0 and 1.")


def check_choice(name: str, value: object, choices: Collection[str | bool | None]) -> None:
    if not isinstance(value, str | bool | None) or value not in choices:
        raise bad_value(name, value, f"Use one of {', '.join(map(repr, choices))}.".replace("None, ", "[[None, ]]"))


def check_keywords(
    names: Iterable[str],
    known: Collection[str],
    complaint: str,
    cure: str = "A method's own settings go in it, as in MLW(p=1).",
) -> None:
    """Raise a TypeError for an unknown keyword: ``complaint``, its name, and a known one like it or else ``cure``."""
    for name in names:
        if name not in known:
            guesses = get_close_matches(name, known, n=1)
            raise TypeError(f"{complaint} {name!r}. " + (f"Did you mean {guesses[0]!r}?" if guesses else cure))


def is_number(value: object) -> bool:
    """Whether a value is a finite number, and not a boolean."""
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
