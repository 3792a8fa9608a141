"""The rows on which a model is assessed, with all that is learnt of each."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from mlw_plugins.encoding.rows import Rows
from mlw_plugins.explain.impact.learners import (
    N_FOLDS,
    Coverage,
    Table,
    expected_classes,
    expected_losses,
    find_coverage,
)
from mlw_plugins.explain.impact.metrics import Cases
from mlw_plugins.explain.impact.outputs import Outputs
from mlw_plugins.permutation.matching import places_within
from mlw_plugins.scans.graph import main_axes
from mlw_plugins.scans.pool import Pool

_MOST_ROWS = 25_000  # Of the reference, of the labelled current rows, and of the others.
_MOST_CELLS = 2**23
_MOST_COLUMNS, _MOST_SCORES = 256, 16
_VECTOR_AXES = 16  # For each column of text or images.
_MOST_LEVELS = 64


@dataclass(frozen=True, eq=False)
class Study:
    """Reference rows, then current ones. Each sample's weights add up to 1."""

    rows: Rows
    places: np.ndarray  # In the pool.
    table: Table
    units: np.ndarray
    is_labelled: np.ndarray
    observed: Cases
    expected: Cases
    coverage: Coverage

    @property
    def is_current(self) -> np.ndarray:
        return self.table.is_current

    def variance(self, terms: np.ndarray) -> float:
        """Of a sum of centred terms, where the rows of one unit depend on each other."""
        sums = np.bincount(self.units, terms)
        return float(sums @ sums)

    def quantile(self, alpha: float) -> float:
        freedom = min(len(np.unique(self.units[side])) for side in (self.is_current, ~self.is_current)) - 1
        return float(special.stdtrit(max(freedom, 1), 1 - alpha / 2))


def make_study(pool: Pool, outputs: Outputs) -> Study:
    places, weights = _draw(pool, outputs)
    rows, is_current = pool.rows(pool.ids[places]), pool.is_current[places]
    units = np.unique(pool.design.scheme.units(pool.ids)[places], return_inverse=True)[1]
    folds = places_within((np.bincount(units, is_current) > 0).astype(np.int64), pool.rng("model folds")) % N_FOLDS
    observed, is_labelled = outputs.cases(rows.ids, weights), np.isfinite(outputs.truth[rows.ids])
    table = Table(*_features(pool, rows, observed), is_current, folds[units], pool.resources.workers)
    if not is_labelled.any():
        outcomes = observed.scores
    else:
        outcomes = (expected_losses if outputs.metric.power else expected_classes)(table, observed)
    expected = replace(observed, outcomes=outcomes)
    return Study(rows, places, table, units, is_labelled, observed, expected, find_coverage(table, observed))


def _draw(pool: Pool, outputs: Outputs) -> tuple[np.ndarray, np.ndarray]:
    """Places in the pool, and weights. Labelled current rows are drawn apart, as they may be few."""
    encoder, rng = pool.source.encoder, pool.rng("model rows")
    usable, is_labelled = outputs.is_predicted[pool.ids], np.isfinite(outputs.truth[pool.ids])
    most = int(
        np.clip(_MOST_CELLS // max(encoder.width, len(encoder.centres), outputs.scores.shape[1]), 2000, _MOST_ROWS)
    )
    reference, current = usable & ~pool.is_current & (is_labelled | ~is_labelled.any()), usable & pool.is_current
    places, weights = [], []
    for part, sample in ((reference, reference), (current & is_labelled, current), (current & ~is_labelled, current)):
        places.append(drawn := rng.choice(np.flatnonzero(part), min(most, part.sum()), replace=False))
        weights.append(np.full(len(drawn), part.sum() / sample.sum() / max(1, len(drawn))))
    if sum(map(len, places)) < reference.sum() + current.sum():
        pool.notes.approximations.append(
            f"The model's metric was estimated from {sum(map(len, places)):,} random rows."
        )
    return np.concatenate(places), np.concatenate(weights)


def _features(pool: Pool, rows: Rows, cases: Cases) -> tuple[np.ndarray, np.ndarray]:
    """The columns and then the model's output, and which are categories."""
    encoder = pool.source.encoder
    used = encoder.used_or_given
    if len(used) > _MOST_COLUMNS or encoder.is_only_vectors:
        values = (rows.matrix @ main_axes(pool.sketch.matrix, pool.rng("axes")).T).astype(np.float64)
        is_category = np.zeros(values.shape[1], dtype=bool)
    else:
        values = np.where(np.isfinite(rows.readings[:, used]), rows.readings[:, used].clip(-1e150, 1e150), np.nan)
        is_category = np.array([encoder.columns[at].form == "category" for at in used], dtype=bool)
        values[:, is_category] = np.minimum(values[:, is_category], _MOST_LEVELS)  # The commonest come first.
        for at in encoder.vector_blocks.values():
            axes = main_axes(pool.sketch.matrix[:, at], pool.rng("axes"))[:_VECTOR_AXES]
            values = np.hstack([values, rows.matrix[:, at] @ axes.T])
        is_category = np.append(is_category, np.zeros(values.shape[1] - len(used), dtype=bool))
    scores = cases.scores[:, -1:]
    if cases.scores.shape[1] > 2:
        scores = np.column_stack([cases.scores[:, :_MOST_SCORES], cases.decided, cases.scores.max(axis=1)])
    return np.hstack([values, scores]), np.append(is_category, np.zeros(scores.shape[1], dtype=bool))
