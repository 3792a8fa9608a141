"""The effect size and its interval, from sets of rows that were learnt without the rows that they are measured on."""

from typing import NamedTuple

import numpy as np
from scipy import special

from mlw_plugins.explain.levels import level_effect_size
from mlw_plugins.scans.pool import Pool


class Effect(NamedTuple):
    size: float
    low: float
    margin: float  # From the size up to the interval's high end.

    @property
    def interval(self) -> tuple[float, float]:
        return self.low, min(1.0, self.size + self.margin)

    def at_least(self, gap: float) -> "Effect":
        """A set that was chosen for its gap raises the estimate. It proves nothing, so the low end stays."""
        return self._replace(size=max(self.size, gap))


def measure_effect(pool: Pool, selected: np.ndarray, fold_of: np.ndarray) -> Effect:
    """``selected[k]`` marks the set that was learnt without the rows of fold k.

    Total variation is the largest gap between the samples' shares of any set, so a bound below one gap is below it too.
    """
    is_current, held_out = pool.is_current, selected[fold_of, np.arange(len(pool))]
    cells, n_cells = 2 * fold_of + is_current, 2 * len(selected)
    sizes, inside = (np.bincount(cells, pool.weights * rows, n_cells).reshape(-1, 2) for rows in (1, held_out))
    has_both = sizes.all(axis=1)
    gap = float(np.mean(inside[has_both] / sizes[has_both] @ [-1, 1])) if has_both.any() else 0.0
    level_gap = level_effect_size(pool)
    size = max(0.0, gap, level_gap)

    units = pool.design.scheme.units(pool.ids)
    by_unit, n_units = np.zeros(units.max() + 1), np.empty(2)
    for side, rows in enumerate((~is_current, is_current)):
        own, is_held = pool.weights[rows], held_out[rows]
        weights = np.bincount(units[rows], own, len(by_unit))
        n_units[side] = 1 / (weights @ weights)  # A few large groups count for little more than their number.
        deviations = np.bincount(units[rows], own * (is_held - own @ is_held), len(by_unit))
        by_unit += deviations if side else -deviations
    if (freedom := n_units.min() - 1) < 0.5:
        return Effect(size, 0.0, 1.0)

    # The second term is one more unit inside the set and one outside, so that a share of 0 or 1 is not certain.
    variance = by_unit @ by_unit * (freedom + 1) / freedom + np.sum(1 / (n_units + 2) ** 2)
    error, widest = np.sqrt(variance * _overlap_factor(selected)), np.sqrt(np.sum(0.25 / n_units))
    quantile = special.stdtrit(freedom, 1 - pool.design.alpha / 2)
    # Rows vote on each other's levels, so each pair counts twice in the variance of that estimate.
    low = max(0.0, gap - quantile * error, level_gap - quantile * widest * np.sqrt(2))
    return Effect(size, float(low), float(quantile * max(error, widest)))


def _overlap_factor(selected: np.ndarray) -> float:
    """How much the variance grows because each fold's rows helped to choose the other folds' sets.

    It doubles where the sets are pure noise. They then agree only through their shared training rows, with a
    correlation of about a half. Where all folds find one set, it does not grow.
    """
    shares = selected.mean(axis=1)
    disagreement = np.mean(selected != np.roll(selected, 1, axis=0))
    by_chance = 2 * shares.mean() * (1 - shares.mean())
    return 1 + min(1.0, 2 * float(disagreement / by_chance)) if by_chance else 1.0
