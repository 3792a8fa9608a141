"""What the other columns say a number should be."""

from dataclasses import dataclass

import numpy as np

from mlw_plugins.explain.diagnoses.measures import middle
from mlw_plugins.explain.diagnoses.table import Table

_FITTED_ROWS = 1500
_MOST_PREDICTORS = 3  # A relation of many columns breaks whenever any of them drifts.
_TIGHT = 0.45  # The largest typical error, as a share of the column's own spread.


@dataclass(frozen=True, eq=False)
class Relation:
    """``expected`` is NaN in rows where a predictor is missing. ``error`` is the reference's median error."""

    expected: np.ndarray
    error: float

    def restored(self, readings: np.ndarray, undone: np.ndarray) -> np.ndarray:
        """For each row, about the log of how much better the undone reading fits."""
        missed, left = (np.log1p(((own - self.expected) / (2 * self.error)) ** 2) for own in (readings, undone))
        return np.clip(np.nan_to_num(missed - left), -3, 3)


def fit_relation(table: Table, at: int) -> Relation | None:
    """A line through the few other numbers that predict this one best in the reference, if they predict it well."""
    numbers = [table.cells[k] for k, cells in table.others(at).items() if cells.is_number and not cells.is_calendar]
    own, stride = table.cells[at], 1 + table.n_reference // _FITTED_ROWS
    matrix = np.array([cells.reference[::stride] for cells in [*numbers, own]])
    matrix = matrix[:, ~np.isnan(matrix[-1])]
    usable = np.flatnonzero(np.isnan(matrix[:-1]).sum(axis=1) <= 0.1 * matrix.shape[1])
    matrix = matrix[[*usable, -1]]
    matrix = matrix[:, ~np.isnan(matrix).any(axis=0)]
    if not len(usable) or matrix.shape[1] < 30:
        return None
    means = matrix.mean(axis=1)
    matrix -= means[:, None]
    covariance = matrix @ matrix.T
    chosen = _forward_selection(covariance)
    if not chosen:
        return None
    slopes = np.linalg.solve(covariance[np.ix_(chosen, chosen)], covariance[chosen, -1])
    spread = middle(np.abs(matrix[-1] - middle(matrix[-1])))
    error = middle(np.abs(matrix[-1] - slopes @ matrix[chosen]))
    if not error < _TIGHT * spread:
        return None
    predictors = np.array([numbers[usable[k]].readings - means[k] for k in chosen])
    return Relation(means[-1] + slopes @ predictors, max(error, 0.01 * spread))


def _forward_selection(covariance: np.ndarray) -> list[int]:
    """Predictors of the last variable, each of which explains a fifth or more of what was left."""
    left, chosen = covariance.copy(), []
    for _ in range(_MOST_PREDICTORS):
        variances = np.diag(left)[:-1]
        is_free = variances > 1e-8 * np.diag(covariance)[:-1]
        gains = np.where(is_free, left[-1, :-1] / np.where(is_free, variances, 1) * left[-1, :-1], 0)
        best = int(gains.argmax())
        if gains[best] <= max(0.2 * left[-1, -1], 1e-8 * covariance[-1, -1]):
            break
        chosen.append(best)
        left -= np.outer(left[best] / left[best, best], left[best])
    return chosen
