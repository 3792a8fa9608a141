"""What an alarm is about: the row that shows it, and the columns that moved."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlw_plugins.methods.online.features import Views
from mlw_plugins.methods.online.statistic import Gauge
from mlw_plugins.sources.base import label_and_values
from mlw_plugins.sources.samples import Sample

_N_EXEMPLARS = 200
_LEAST_COLUMN_SCORE = 3.0


@dataclass(frozen=True, eq=False)
class Exemplars:
    """Random reference rows, among which the landmark is sought when a kind of row has become scarce."""

    views: np.ndarray
    positions: np.ndarray
    labels: list[Any]
    values: list[Any]


def choose_exemplars(sample: Sample, positions: np.ndarray, views: np.ndarray, include_values: bool) -> Exemplars:
    """The first of the rows at ``positions``, which are in random order and have these views."""
    chosen = np.argsort(positions[:_N_EXEMPLARS])
    given = sample.given.take(positions[chosen])
    pairs = [
        label_and_values(given, at, position) if include_values else (None, None)
        for at, position in enumerate(positions[chosen].tolist())
    ]
    return Exemplars(views[chosen], positions[chosen], [pair[0] for pair in pairs], [copy(pair[1]) for pair in pairs])


def locate(deviations: np.ndarray, gauge: Gauge, arrived: np.ndarray, exemplars: np.ndarray) -> tuple[str, int, float]:
    """The landmark's direction; its place in ``arrived`` if "over", or else in ``exemplars``; and its score.

    Rows are ordered along the way in which the window has moved, and cut where window and reference differ most.
    Then the window has more rows on one side and fewer on the other. The side that was the smaller is the news.
    """
    n = gauge.n_local
    way = deviations[:n] ** 3 * gauge.weights[:n]  # The cube lets the views that moved most lead.
    new, old = arrived[:, :n] @ way, exemplars[:, :n] @ way
    cuts = np.sort(new)
    inside = (len(new) - np.searchsorted(cuts, cuts)) / len(new)
    usual = (len(old) - np.searchsorted(np.sort(old), cuts) + 0.5) / (len(old) + 1)
    outside = np.maximum(1 - inside, 1e-12)
    evidence = len(new) * (inside * np.log(inside / usual) + outside * np.log(outside / (1 - usual)))
    best = int(np.argmax(np.where(inside > usual, evidence, 0)))
    scarce, plentiful = np.flatnonzero(old < cuts[best]), np.flatnonzero(new >= cuts[best])
    if usual[best] > 0.5 and len(scarce):
        return "under", _typical(scarce, -old), float(evidence[best])
    return "over", _typical(plentiful, new), float(evidence[best])


def _typical(members: np.ndarray, heights: np.ndarray) -> int:
    """A member well inside its side of the cut, yet not the outermost, which may be a stray."""
    return int(members[np.argsort(heights[members], kind="stable")[(3 * len(members) - 1) // 4]])


def moved_columns(deviations: np.ndarray, views: Views) -> dict[str, float]:
    """The columns whose own mean, level shares or gaps have moved, in standard errors, the furthest first."""
    scores = np.abs(deviations[views.n_local - len(views.columns) : views.n_local])
    moved: dict[str, float] = {}
    for at in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= _LEAST_COLUMN_SCORE)]:
        moved.setdefault(views.encoder.columns[views.columns[at]].name, float(scores[at]))
    return moved
