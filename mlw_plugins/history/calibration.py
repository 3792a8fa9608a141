"""From a window's score to its p-value.

Scores of real tables have about one law once they are divided by a scale, which falls as the history grows and follows
the table's own recent scores. That law was fitted to real tables, so a p-value is approximate.
"""

import math
from collections.abc import Sequence

import numpy as np

_RECENT, _PULL, _FARTHEST = 28, 0.6, 2.0  # How many scores set a table's scale, how far, and the most that one counts.
_BODY, _TAIL = 1.85, 0.7  # The exponents of two log-logistic laws.
_TAIL_PART, _YOUNG_TAIL_PART = 0.02, 0.05


def typical_score(n_windows: int) -> float:
    return 0.4 + 5 * (7 / n_windows) ** 1.5


class Calibration:
    """``past`` are the table's latest scores, each over the typical one of its time."""

    def __init__(self, past: Sequence[float], n_windows: int) -> None:
        logs = np.log(np.maximum(past[-_RECENT:], 1e-9)).clip(-_FARTHEST, _FARTHEST)
        self._own = float(np.exp(_PULL * logs.mean()))
        self._past, self._tail = past, _TAIL_PART + _YOUNG_TAIL_PART * min(1, (14 / n_windows) ** 2)
        self.scale = self._own * typical_score(n_windows)

    @property
    def past_statistics(self) -> np.ndarray:
        return np.array(self._past) / self._own

    def p_value(self, statistic: float) -> float:
        """A statistic is a score over the `scale`."""
        statistic = min(statistic, 1e30)
        return float((1 - self._tail) / (1 + statistic**_BODY) + self._tail / (1 + statistic**_TAIL))

    def threshold(self, alpha: float) -> float:
        low, high = -60.0, 69.0
        for _ in range(60):  # Importing scipy.optimize would take longer than judging a window.
            middle = (low + high) / 2
            low, high = (middle, high) if self.p_value(math.exp(middle)) > alpha else (low, middle)
        return math.exp(high)
