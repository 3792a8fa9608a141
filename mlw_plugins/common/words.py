"""Users' text, values and shares as they are printed."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from os.path import commonprefix

import numpy as np

LONGEST_NAME = 80  # Of a column or a level that is cut, in a sentence.
LONGEST_CELL = 60  # Of the same in a table.
_READS_AS_A_RULE = re.compile(r'^(missing$|(above|below|at least|at most|from) |["\s])| and .* is |\s$')


def printable(text: object) -> str:
    """Users' text with control characters spelt out, so that it cannot drive a terminal or forge a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def abridged(text: str, longest: int | None = None) -> str:
    """The middle is cut out, since long names often differ only at the end.

    Without ``longest``, only what is far too long for a name is cut: a sentence has room, and cannot tell where its
    name differs from the others.
    """
    if longest is None:
        return text if len(text) <= 2 * LONGEST_NAME else abridged(text, LONGEST_NAME)
    return text if len(text) <= longest else f"{text[: longest - longest // 3 - 1]}…{text[-(longest // 3) :]}"


def shortened(text: object, longest: int) -> str:
    """Users' text on one short line."""
    return abridged(printable(text), longest)


def told_apart(texts: Iterable[str], longest: int) -> Callable[[object], str]:
    """Return a function that puts users' text on one short line, on which no two of ``texts`` read alike."""
    labels: dict[str, str] = {}
    long = sorted({printable(text) for text in texts if len(text) > longest or not text.isprintable()})
    for twins in _alike({text: abridged(text, longest) for text in long}):
        for at, text in enumerate(twins):
            neighbours = [*twins[max(at - 1, 0) : at], *twins[at + 1 : at + 2]]
            shared = max(len(commonprefix([text, other])) for other in neighbours)  # noqa: RUF071 (these are no paths)
            # From the start of the word in which they part, if that is near.
            word = re.search(rf"[^\W_]{{0,{longest // 8}}}$", text[max(shared - longest, 0) : shared])
            head, rest = text[: longest // 4], text[shared - len(word[0] if word else "") :]
            labels[text] = f"{head}…{abridged(rest, longest - len(head) - 1)}"
    for twins in _alike(labels):
        labels |= {text: f"{abridged(labels[text], longest - 5)} ({n})" for n, text in enumerate(twins, start=1)}
    return lambda text: labels.get(printable(text)) or shortened(text, longest)


def _alike(labels: dict[str, str]) -> list[list[str]]:
    """The groups of texts that share a label."""
    groups = defaultdict(list)
    for text, label in labels.items():
        groups[label].append(text)
    return [group for group in groups.values() if len(group) > 1]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(shown: Sequence[str], total: int) -> str:
    """The names that are shown, and a count of the rest of ``total``."""
    return ", ".join(shown) + (f" and {total - len(shown):,} more" if total > len(shown) else "")


def level_text(level: str) -> str:
    """A category's level, in quotes if it is padded or could be taken for our own words."""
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


def interval_text(alpha: float, low: str, high: str) -> str:
    """A corrected ``alpha``, such as 0.05 / 23, is given to one figure."""
    rounded = alpha if round(alpha, 3) == alpha else float(f"{alpha:.1g}")
    return f"{100 * (1 - rounded):.10g}% interval {low} to {high}"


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
