"""Rows that break the relations among the numbers: the tails of each residual, and of the Mahalanobis distance."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlw_plugins.compute.likelihood import entropy_table, labelled_log_ratios
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.scans.conditions import Conditions
from mlw_plugins.scans.features import FITTED_ROWS, Features
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.rules import count_rules, whole_counts

_RESIDUAL_TAILS = np.array([0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.5])
_FEWEST_OUTLIERS, _OUTLIER_TAILS = 4, 12
_MARGIN = (
    0.003  # A threshold stays clear of tied values, which a matrix product rounds differently from block to block.
)


@dataclass(frozen=True, eq=False)
class ResidualScan:
    """Conditions on `misfits`, and their signed log likelihood ratios by condition and labelling."""

    features: Features
    conditions: Conditions
    ratios: np.ndarray

    @property
    def is_distance(self) -> np.ndarray:
        """By condition."""
        return self.conditions.column == len(self.features.ranks)

    def meet(self, condition: int, rows: Rows) -> np.ndarray:
        return self.conditions[np.array([condition])].met_by(misfits(self.features, rows))


def misfits(features: Features, rows: Rows) -> np.ndarray:
    """Each row's residuals, and last its Mahalanobis distance."""
    return np.column_stack(features.residuals.of(features.numbers.of(rows.matrix))).astype(np.float64)


def scan_residuals(pool: Pool, features: Features) -> ResidualScan:
    conditions, labellings = pool.keep("misfits", partial(_cut, features, pool.sketch[:FITTED_ROWS])), pool.labellings
    inside, current = pool.fold(partial(_count_block, features, conditions), "Residuals")
    current = whole_counts(labellings, inside, current)[:, : labellings.count]
    ratios = labelled_log_ratios(inside, current, len(pool), labellings.sizes[1], entropy_table(len(pool)))
    return ResidualScan(features, conditions, ratios)


def _cut(features: Features, head: Rows) -> Conditions:
    ordered = np.sort(misfits(features, head).T, axis=1)
    counts = np.unique((_RESIDUAL_TAILS * len(head)).astype(int).clip(1))
    fewest = min(_FEWEST_OUTLIERS, len(head) / 3)
    far = np.unique(np.geomspace(fewest, len(head) / 3, _OUTLIER_TAILS).astype(int))
    highs, lows = ordered[:-1, counts].ravel() - _MARGIN, ordered[:-1, -1 - counts].ravel() + _MARGIN
    columns = np.arange(len(ordered) - 1).repeat(len(counts))
    return Conditions(
        np.concatenate([columns, columns, np.full(len(far), len(ordered) - 1)]),
        np.concatenate([np.full(len(highs), -np.inf), lows, ordered[-1, -1 - far] + _MARGIN]),
        np.concatenate([highs, np.full(len(lows) + len(far), np.inf)]),
    )


def _count_block(features: Features, conditions: Conditions, rows: Rows, words: np.ndarray) -> tuple[np.ndarray, ...]:
    singles = np.arange(len(conditions)).repeat(2).reshape(-1, 2)
    return count_rules(conditions, singles, misfits(features, rows), words)
