"""Putting statistics with different laws on one scale."""

import numpy as np


def normal_scores(statistics: np.ndarray, mean: np.ndarray, spread: np.ndarray, skewness: np.ndarray) -> np.ndarray:
    """Wilson and Hilferty's transform, which makes a gamma variable with these moments normal."""
    roots = np.cbrt(np.maximum(1 + (statistics - mean) * (skewness / 2 / spread), 0))
    return (roots - 1) * (6 / skewness) + skewness / 6
