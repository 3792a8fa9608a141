"""One score that stands for many numeric contexts: rows with the same odds of being current have the same mix of them.

That is the balancing property of Rosenbaum and Rubin's (1983) propensity score.
"""

import numpy as np
from scipy import special

from mlw_plugins.runtime.workers import steps

_MOST_CROSSED, _MOST_AXES = 8, 64
_MOST_ROWS, _ROWS_PER_TERM = 50_000, 20
_REACH = 4.0  # Standard deviations.


def propensity(numbers: np.ndarray, is_current: np.ndarray) -> np.ndarray:
    """Log odds from a logistic regression on the numbers and, as far as the rows allow, their squares and products."""
    values = ((numbers - numbers.mean(axis=0)) / np.maximum(numbers.std(axis=0), 1e-300)).clip(-_REACH, _REACH)
    step = -(-len(values) // _MOST_ROWS)
    if values.shape[1] > _MOST_AXES:
        values = values @ np.linalg.eigh(values[::step].T @ values[::step])[1][:, -_MOST_AXES:]
        values /= np.maximum(values.std(axis=0), 1e-300)
    width, room = values.shape[1], min(is_current.sum(), (~is_current).sum()) // _ROWS_PER_TERM
    pairs = (
        np.triu_indices(width)
        if width <= _MOST_CROSSED and width * (width + 3) // 2 <= room
        else (np.arange(width),) * 2
    )

    def terms(rows: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones(len(rows)), rows, rows[:, pairs[0]] * rows[:, pairs[1]] / 4])

    seen, labels = terms(values[::step]), is_current[::step]
    weights = np.zeros(seen.shape[1])
    for _ in range(12):  # Newton's method, with a ridge that keeps it finite where the samples part.
        chances = special.expit(seen @ weights)
        curvature = (seen.T * (chances * (1 - chances))) @ seen + np.eye(len(weights))
        weights += np.linalg.solve(curvature, seen.T @ (labels - chances) - weights)
    return np.concatenate([terms(values[part]) @ weights for part in steps(len(values), _MOST_ROWS)])
