"""The observed statistic against its values under permutation."""

from typing import TYPE_CHECKING

import numpy as np

from mlw_plugins.common.words import value_text
from mlw_plugins.present.plots.style import FAINT, INK, TEXT_SIZE, tidy
from mlw_plugins.present.view import COLOURS, Series

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BINS = 25
_FAR = 1.0  # A statistic this many of the null's ranges beyond it would squash the histogram.


def draw_null(axes: "Axes", series: Series) -> None:
    from matplotlib.ticker import MaxNLocator

    ((name, null),), mark, threshold = series.values.items(), series.marks["observed"], series.marks["threshold"]
    observed, is_significant = mark.value, mark.tone == "alarm"
    low, high = float(null.min()), float(null.max())
    if np.isclose(low, high, rtol=1e-6, atol=0):
        margin = abs(observed - high) if is_significant else abs(high) or 1
        low, high = low - margin, high + margin
    span = high - low
    is_far = observed > high + _FAR * span
    place = high + 0.4 * span if is_far else observed
    limits = min(low, place) - 0.06 * span, max(high, place) + 0.1 * span

    counts, _, _ = axes.hist(null, _BINS, range=(low, high), color="#bdbdbd", rwidth=0.9, label=name)
    axes.axvline(threshold.value, 0, 0.76, color=INK, linestyle="--", linewidth=1, label=threshold.text)
    axes.axvline(place, 0, 0.76, color=COLOURS["current"] if is_significant else INK, linewidth=2, label=mark.text)
    axes.set(xlim=limits, ylim=(0, np.max(counts) / 0.74), yticks=[])
    axes.set_xlabel(series.axis, color=FAINT, size=TEXT_SIZE - 1)
    axes.legend(loc="upper left", frameon=False, fontsize=TEXT_SIZE - 1, labelcolor=INK, borderaxespad=0, borderpad=0)
    tidy(axes, keep=("bottom",))

    ticks = np.asarray(MaxNLocator(5).tick_values(*limits))
    ticks = ticks[(ticks >= limits[0]) & (ticks <= (high + 0.1 * span if is_far else limits[1]))]
    labels = {tick: f"{tick:g}" for tick in ticks}
    if is_far:
        labels[place] = value_text(observed)
        _break_axis(axes, high + 0.2 * span)
    axes.set_xticks(list(labels), labels.values())


def _break_axis(axes: "Axes", at: float) -> None:
    gap = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    style = {"ha": "center", "va": "center", "color": FAINT, "size": TEXT_SIZE + 1, "bbox": gap}
    axes.text(at, 0, "//", style, transform=axes.get_xaxis_transform())
