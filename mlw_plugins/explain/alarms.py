"""What an alarm is about: the row that shows it, and the columns that moved."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mlw_plugins.encoding.single_rows import labels_and_values
from mlw_plugins.methods.online.features import FeatureMap
from mlw_plugins.sources.samples import Sample

_N_EXEMPLARS = 200
_LEAST_COLUMN_SCORE = 3.0


@dataclass(frozen=True, eq=False)
class Exemplars:
    """Random reference rows, among which the landmark is sought when a kind of row has become scarce."""

    features: np.ndarray
    positions: np.ndarray
    labels: list[Any]
    values: list[Any]


_APART = 0.05  # Of the reference's range.


def choose_exemplars(sample: Sample, positions: np.ndarray, features: np.ndarray, include_values: bool) -> Exemplars:
    """The first of the rows at ``positions``, which are in random order and have these features."""
    chosen = np.argsort(positions[:_N_EXEMPLARS])
    kept = positions[chosen]
    pairs = labels_and_values(sample.given.take(kept), kept.tolist()) if include_values else [(None, None)] * len(kept)
    return Exemplars(features[chosen], kept, [label for label, _ in pairs], [values for _, values in pairs])


def locate(
    deviations: np.ndarray, weights: np.ndarray, window: np.ndarray, exemplars: np.ndarray
) -> tuple[str, int, float]:
    """The landmark's direction; its place in ``window`` if "over", or else in ``exemplars``; and its score.

    ``deviations`` are the local features' sums over the window, standardised by ``weights``.
    Rows are ordered along the axis on which the window has moved, and cut where window and reference differ most.
    Then the window has more rows on one side and fewer on the other. The side that was the smaller is reported,
    unless the window has rows beyond all of the reference's, which are then what took the others' place.
    """
    n = len(deviations)
    axis = deviations**3 * weights  # The cube lets the features that moved most lead.
    new, old = window[:, :n] @ axis, exemplars[:, :n] @ axis
    cuts = np.sort(new)
    inside = (len(new) - np.searchsorted(cuts, cuts)) / len(new)
    usual = (len(old) - np.searchsorted(np.sort(old), cuts) + 0.5) / (len(old) + 1)
    outside = np.maximum(1 - inside, 1e-12)
    evidence = len(new) * (inside * np.log(inside / usual) + outside * np.log(outside / (1 - usual)))
    best = int(np.argmax(np.where(inside > usual, evidence, 0)))
    scarce, plentiful = np.flatnonzero(old < cuts[best]), np.flatnonzero(new >= cuts[best])
    if usual[best] > 0.5 and len(scarce):
        if len(novel := np.flatnonzero(new > old.max() + _APART * np.ptp(old))):
            return "over", _typical(novel, new), float(evidence[best])
        return "under", _typical(scarce, -old), float(evidence[best])
    return "over", _typical(plentiful, new), float(evidence[best])


def _typical(members: np.ndarray, projections: np.ndarray) -> int:
    """A member well inside its side of the cut, yet not the outermost, which may be a stray."""
    return int(members[np.argsort(projections[members], kind="stable")[(3 * len(members) - 1) // 4]])


def moved_columns(deviations: np.ndarray, mapping: FeatureMap) -> dict[str, float]:
    """The columns whose own mean, level shares or gaps have moved, in standard errors, the furthest first."""
    scores = np.abs(deviations[mapping.n_local - len(mapping.columns) : mapping.n_local])
    moved: dict[str, float] = {}
    for at in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= _LEAST_COLUMN_SCORE)]:
        if (column := mapping.encoder.columns[mapping.columns[at]]).content != "embedding":
            moved.setdefault(column.name, float(scores[at]))
    return moved
