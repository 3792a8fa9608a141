"""Users' names and cells, made safe for each place in a report where they appear."""

import html
import re
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from mlw_plugins.hosting import told_apart, value_text

MISSING = "(missing)"
_END = 4000


def plain(text: object, longest: int = 60) -> str:
    """For tables, titles and counters, which show text as it is.

    Evidently writes its data unescaped into a script element, which ``</script>`` would close and
    ``<!--`` would swallow. A zero-width space breaks both up, unseen.
    """
    return re.sub("<(?=[/!])", "<\u200b", _shortened(text, longest))


def breakable(text: str, run: int = 20) -> str:
    """For prose, in which one long name would make the page wider than a phone. A zero-width space lets it wrap."""
    return re.sub(rf"\S{{{run + 1},}}", lambda word: "\u200b".join(re.findall(f".{{1,{run // 2}}}", word[0])), text)


def labels(texts: Iterable[object], longest: int) -> Callable[[object], str]:
    """Return a function that shortens text, and leaves no two of ``texts`` alike. It escapes nothing."""
    label = told_apart(map(_line, texts), longest)
    return lambda text: label(_line(text))


def plot_text(text: object, longest: int = 30) -> str:
    """For Plotly, which interprets tags and entities."""
    return html.escape(_shortened(text, longest), quote=False)


def cell_text(value: object, spread: float | None = None) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return MISSING
    return value_text(float(value), 4, spread=spread) if isinstance(value, float | np.floating) else str(value)


def _shortened(text: object, longest: int) -> str:
    return labels([], longest)(text)


def _line(text: object) -> str:
    """Only the ends of a very long text can be shown."""
    whole = str(text)
    return " ".join((whole if len(whole) <= 2 * _END else whole[:_END] + whole[-_END:]).split())
