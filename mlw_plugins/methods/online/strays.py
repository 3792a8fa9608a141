"""A bet on *strays*: rows with a value far beyond the reference's range, or with a new level.

The bets on ranks cap each value and spread their stakes thinly, so they miss a gross fault in one row of a hundred.
This e-value is the chance of the strays so far if their rate has jumped at some time, over their chance at the one
rate that fits best. That is below the same ratio at the true rate, which is a martingale (Wasserman, Ramdas and
Balakrishnan, Universal inference). So Ville's inequality holds for it too.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mlw_plugins.encoding.encoder import Encoder
from mlw_plugins.runtime.jit import compiled, inner
from mlw_plugins.storage import checks

STAKE = 0.3
_RATES, _WEIGHTS = (0.004, 0.012, 0.04), (0.15, 0.6, 0.25)  # After a jump.
_PATIENCE = 300.0  # Half of the stake is for a jump within so many rows.
_PRIOR_STRAYS, _PRIOR_ROWS = 0.03, 10.0  # Before it.
_RANGES, _FACTOR = 3.0, 30.0  # How far is far: in widths of the range or, towards zero, as a factor.
_MOST_LEVELS, _WIDE = 64, 128
_LONGEST_GAP = 700  # Rows between the strays of one fault.
_N_ROWS, _N_STRAYS, _LOG_CHANCE, _FIRST, _LAST, _COLUMN, _WEALTH = range(7)  # The state's places.


class Strays(NamedTuple):
    """What the reference fixes, by column. ``levels`` are padded with NaN; ``start`` is the state at time 0."""

    low: np.ndarray
    high: np.ndarray
    levels: np.ndarray
    start: np.ndarray

    def facts(self, n_columns: int) -> checks.Facts:
        yield "limits", all(checks.is_array(own, np.float64, n_columns, finite=False) for own in self[:2])
        yield "levels", checks.is_array(self.levels, np.float64, n_columns, _MOST_LEVELS, finite=False)
        yield "start", is_state(self.start)


def is_state(state: Any) -> bool:
    return checks.is_array(state, np.float64, _WEALTH + len(_RATES)) and 0 <= state[_N_STRAYS] <= state[_N_ROWS]


def fit_strays(encoder: Encoder, training: np.ndarray, held_out: np.ndarray) -> Strays:
    """Both are readings. A column whose levels are still turning up in ``training`` is left to the other bets."""
    (low, high), levels = np.full((2, training.shape[1]), [[-np.inf], [np.inf]]), {}
    known = np.where(np.isfinite(training), training, np.nan)[:, encoder.numbers]
    least, most = np.fmin.reduce(known), np.fmax.reduce(known)
    with np.errstate(over="ignore"):
        width = _RANGES * (most - least)
    is_watched = width > 0 if len(encoder.numbers) > _WIDE else width >= 0
    low[encoder.numbers] = np.where(
        is_watched, np.where(least > 0, np.maximum(least - width, least / _FACTOR), least - width), -np.inf
    )
    high[encoder.numbers] = np.where(is_watched, most + width, np.inf)
    for at in encoder.categories:
        values, counts = np.unique(training[np.isfinite(training[:, at]), at], return_counts=True)
        if 0 < len(values) <= _MOST_LEVELS and counts.min() > 1:
            levels[at] = values
    padded = np.full((len(low), _MOST_LEVELS), np.nan)
    for at, values in levels.items():
        padded[at, : len(values)] = values
    strays = Strays(low, high, padded, np.zeros(_WEALTH + len(_RATES)))
    bet_on_strays(np.ascontiguousarray(held_out), -1, np.inf, np.zeros(len(held_out)), *strays)
    strays.start[_FIRST : _COLUMN + 1] = -_LONGEST_GAP - 1
    return strays


def latest_strays(state: np.ndarray) -> tuple[int, int, int]:
    """The positions of the first and the last of the latest run of strays, and the last one's column."""
    return int(state[_FIRST]), int(state[_LAST]), int(state[_COLUMN])


@inner
def _stray_column(row: np.ndarray, low: np.ndarray, high: np.ndarray, levels: np.ndarray) -> int:
    for k in range(len(row)):
        if not np.isfinite(row[k]):
            continue
        is_stray = row[k] < low[k] or row[k] > high[k] or np.isfinite(levels[k, 0])
        for level in range(levels.shape[1] if is_stray else 0):
            is_stray = is_stray and levels[k, level] != row[k]
        if is_stray:
            return k
    return -1


@compiled
def bet_on_strays(
    readings: np.ndarray,
    time: int,
    threshold: float,
    e_values: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    levels: np.ndarray,
    state: np.ndarray,
) -> int:
    """Scale the other bets' ``e_values`` by their stake, and raise each to this one's. Stop at the first alarm.

    Returns that row's place if the alarm is this bet's, and otherwise -1. A ``time`` of -1 only counts the rows.
    """
    for i in range(len(readings)):
        column = _stray_column(readings[i], low, high, levels)
        usual = (state[_N_STRAYS] + _PRIOR_STRAYS) / (state[_N_ROWS] + _PRIOR_ROWS)
        chance = usual if column >= 0 else 1 - usual
        state[_N_ROWS] += 1
        state[_LOG_CHANCE] += math.log(chance)
        if column >= 0:
            state[_N_STRAYS] += 1
            if time + i - state[_LAST] > _LONGEST_GAP:
                state[_FIRST] = time + i
            state[_LAST], state[_COLUMN] = time + i, column
        if time < 0:
            continue
        fresh, wealth = _PATIENCE / ((time + i + _PATIENCE) * (time + i + 1 + _PATIENCE)), 0.0
        for k in range(len(_RATES)):
            gain = (_RATES[k] if column >= 0 else 1 - _RATES[k]) / chance
            state[_WEALTH + k] = min((state[_WEALTH + k] + fresh * _WEIGHTS[k]) * gain, 1e200)
            wealth += state[_WEALTH + k]
        own, n, n_strays = 0.0, state[_N_ROWS], state[_N_STRAYS]
        if 0 < n_strays < n and column >= 0:  # Only a stray can raise it.
            best = n_strays * math.log(n_strays / n) + (n - n_strays) * math.log(1 - n_strays / n)
            own = STAKE * wealth * math.exp(state[_LOG_CHANCE] - best)
        others = (1 - STAKE) * e_values[i]
        e_values[i] = max(others, own)
        if e_values[i] > threshold:
            for later in range(i + 1, len(e_values)):
                e_values[later] = e_values[i]
            return i if own > others else -1
    return -1
