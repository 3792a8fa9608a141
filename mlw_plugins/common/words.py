"""Users' text, values and shares as they are printed."""

import math
import re
from collections.abc import Hashable, Iterable

import numpy as np

LONGEST_NAME = 80  # Of a column or a level, in a sentence.
LONGEST_CELL = 60  # Of the same in a table.
_READS_AS_A_RULE = re.compile(r'^(missing$|(above|below|at least|at most|from) |")| and .* is ')


def printable(text: object) -> str:
    """Users' text with control characters spelt out, so that it cannot drive a terminal or forge a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def abridged(text: str, longest: int = LONGEST_NAME) -> str:
    """The middle is cut out, since long names often differ only at the end."""
    return text if len(text) <= longest else f"{text[: longest - longest // 3 - 1]}…{text[-(longest // 3) :]}"


def shortened(text: object, longest: int) -> str:
    """Users' text on one short line."""
    return abridged(printable(text), longest)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def level_text(level: str) -> str:
    """A category's level, in quotes if it could be taken for our own words."""
    level = abridged(level)
    return f'"{level}"' if _READS_AS_A_RULE.search(level) else level


def share_text(share: float) -> str:
    """A share as a percentage, which reads 0% or 100% only if it is."""
    if share == 0:
        return "0%"
    nearest_end = min(share, 1 - share)
    return f"{share:.{-2 - math.floor(math.log10(nearest_end)) if 0 < nearest_end < 0.001 else 1}%}"


def beside(value: float, limit: float) -> str:
    """Two digits, or as many as leave the value on its own side of the limit."""
    texts = (f"{value:.{digits}g}" for digits in range(2, 18))
    return next(text for text in texts if (float(text) > limit, float(text) < limit) == (value > limit, value < limit))


def value_text(value: object, digits: int = 3, *, spread: float | None = None) -> str:
    """A value as one would say it: a few significant digits, but a whole number in full.

    With the ``spread`` of its column, it gets enough digits to tell values a tenth of that apart.
    """
    if not isinstance(value, float):
        return str(value)
    if spread and value and math.isfinite(value) and math.isfinite(spread):
        digits = max(digits, min(17, math.floor(math.log10(abs(value))) - math.floor(math.log10(spread)) + 2))
    return f"{value:.0f}" if 10**digits - 0.5 <= abs(value) < 1e15 else f"{value:.{digits}g}"


def exact_text(value: float, precision: str = "float64") -> str:
    """The shortest decimal that reads as exactly this number in a column of that precision."""
    with np.errstate(over="ignore"):
        narrow = np.dtype(precision).type(value)
    return repr(float(str(narrow) if float(narrow) == value else value) + 0.0).removesuffix(".0")


def spread_of(values: np.ndarray) -> float:
    """The median distance from the median, of the values that are neither there nor missing; 0 if none is."""
    known = values[np.isfinite(values)]
    distances = np.abs(known - np.median(known)) if len(known) else known
    return float(np.median(distances[distances > 0])) if distances.any() else 0.0


def quoted(names: Iterable[Hashable], most: int = 8) -> str:
    """Return the first ``most`` names in quotes, and a count of the others."""
    texts = [repr(str(name)) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")
