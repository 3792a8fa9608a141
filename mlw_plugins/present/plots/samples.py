"""The map of both samples, with the findings numbered on it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mlw_plugins.present.plots.style import FAINT, INK, TEXT_SIZE, badge, tidy
from mlw_plugins.present.view import COLOURS, Finding, Series

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TIE_SPREAD = 0.015  # Of the map's extent.
_BADGE_DISTANCES = (0.35, 0.6)  # In inches, like the clearance.
_BADGE_CLEARANCE = 0.3


def draw_map(axes: "Axes", series: Series, findings: Sequence[Finding]) -> None:
    samples, rng = [series.values[name] for name in COLOURS], np.random.default_rng(0)
    points = _spread_ties(np.concatenate(samples), rng)
    colours = np.repeat(list(COLOURS.values()), list(map(len, samples)))
    order = rng.permutation(len(points))  # The sample drawn last would seem to be everywhere.
    across, up = points[order].T
    axes.scatter(across, up, c=colours[order], s=10 if len(points) > 300 else 20, alpha=0.5, linewidths=0)

    places = np.array([finding.map_point for finding in findings]).reshape(-1, 2)
    axes.scatter(places[:, 0], places[:, 1], s=70, facecolors="none", edgecolors=INK, linewidths=1.2)
    axes.margins(0.08)
    axes.autoscale_view()
    _number(axes, places, points)

    axes.set(xticks=[], yticks=[])
    tidy(axes, keep=("left", "right", "top", "bottom"))
    axes.set_xlabel(series.axis, color=FAINT, size=TEXT_SIZE - 1, loc="left")
    for name, colour in COLOURS.items():
        axes.scatter([], [], color=colour, s=20, label=name.title())
    style = {"frameon": False, "fontsize": TEXT_SIZE, "labelcolor": INK, "handletextpad": 0, "columnspacing": 1}
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0.4, **style)


def _spread_ties(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Categories put hundreds of rows on one spot, where only the last would show."""
    _, spot, counts = np.unique(points.round(4), axis=0, return_inverse=True, return_counts=True)
    crowd = np.sqrt((counts[spot.ravel()] - 1) / 100).clip(max=2)
    extent = np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    return points + _TIE_SPREAD * extent * crowd[:, None] * rng.standard_normal(points.shape)


def _number(axes: "Axes", places: np.ndarray, points: np.ndarray) -> None:
    """Each number goes near its finding, where it is clear of the others and hides the fewest rows."""
    to_inches = axes.transData - axes.figure.dpi_scale_trans
    frame = axes.bbox.transformed(axes.figure.dpi_scale_trans.inverted()).padded(-_BADGE_CLEARANCE / 2)
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False) + np.pi / 4
    offsets = np.concatenate([far * np.column_stack([np.cos(angles), np.sin(angles)]) for far in _BADGE_DISTANCES])
    rows, taken = to_inches.transform(points), to_inches.transform(places)
    for number, place in enumerate(places, start=1):
        spots = taken[number - 1] + offsets
        outside = [not frame.contains(*spot) for spot in spots]
        clashes = (np.linalg.norm(spots[:, None] - taken, axis=2) < _BADGE_CLEARANCE).sum(axis=1)
        hidden = (np.linalg.norm(spots[:, None] - rows, axis=2) < _BADGE_CLEARANCE / 2).sum(axis=1)
        best = np.lexsort((hidden + 10 * np.linalg.norm(offsets, axis=1).round(2), clashes, outside))[0]
        taken = np.vstack([taken, spots[best]])
        line = {"arrowstyle": "-", "color": INK, "linewidth": 0.8, "shrinkA": 0, "shrinkB": 4}
        axes.annotate(str(number), place, 72 * offsets[best], textcoords="offset points", arrowprops=line, **badge())
