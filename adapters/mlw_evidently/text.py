"""Users' names and cells, made safe for each place in a report where they appear."""

import html
import re

import numpy as np
import pandas as pd

from mlw_plugins import printable, value_text

MISSING = "(missing)"


def plain(text: object, longest: int = 60) -> str:
    """For tables, titles and counters, which show text as it is.

    Evidently writes its data unescaped into a script element, which ``</script>`` would close and
    ``<!--`` would swallow. A zero-width space breaks both up, unseen.
    """
    return re.sub("<(?=[/!])", "<\u200b", _shortened(text, longest))


def plot_text(text: object, longest: int = 30) -> str:
    """For Plotly, which interprets tags and entities."""
    return html.escape(_shortened(text, longest), quote=False)


def cell_text(value: object, spread: float | None = None) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return MISSING
    return value_text(float(value), 4, spread=spread) if isinstance(value, float | np.floating) else str(value)


def _shortened(text: object, longest: int) -> str:
    line = printable(" ".join(str(text)[: 4 * longest].split()))
    return line if len(line) <= longest else f"{line[: longest - 1]}…"
