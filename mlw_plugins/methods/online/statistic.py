"""The statistic of a window, from the sums of its rows' features."""

import math
from typing import Any, NamedTuple

import numpy as np

from mlw_plugins.methods.online.features import LIMIT
from mlw_plugins.runtime.jit import compiled
from mlw_plugins.storage import checks

_START_TRIES = 3


class WindowTest(NamedTuple):
    """The statistic, and the level at which it raises an alarm. Compiled code can take a named tuple whole."""

    n_local: int
    centres: np.ndarray  # What each feature sums to over a typical window.
    weights: np.ndarray  # One over the spread of that sum.
    null_scales: np.ndarray  # For the local and the joint part: where its scale has 0, and the length of its unit.
    threshold: float
    dither: float  # The width of the band over which the threshold moves; 0 unless many rows are identical.

    def statistic(self, sums: np.ndarray) -> float:
        return statistic(sums, self.centres, self.weights, self.n_local, self.null_scales)

    def threshold_at(self, time: int) -> float:
        return self.threshold + self.dither * dither_offset(time) if self.dither else self.threshold

    def initial_window(self, rng: np.random.Generator, features: np.ndarray, window_size: int) -> np.ndarray:
        """The reference rows that fill a new window: the best of a few draws, so that it does not start in alarm."""
        windows = draw_windows(rng, len(features), window_size, _START_TRIES)
        return min(windows, key=lambda window: self.statistic(window_sums(features, window)))

    def facts(self, n_local: int, n_joint: int) -> checks.Facts:
        yield "test", self.n_local == n_local and math.isfinite(self.threshold + self.dither)
        yield "weights", all(checks.is_array(a, checks.FLOATS, n_local + n_joint) for a in (self.centres, self.weights))
        yield "scales", checks.is_array(self.null_scales, checks.FLOATS, 2, 2) and (self.null_scales[:, 1] > 0).all()


class WindowSums:
    """The state of the window on one stream: the sums of its ``features``."""

    def __init__(self, test: WindowTest, features: np.ndarray) -> None:
        self._test, self._size, self._sums = test, len(features), features.sum(axis=0, dtype=np.int32)

    def take(self, features: np.ndarray, n_new: int, time: int) -> np.ndarray:
        """The statistic after each of the last ``n_new`` rows. A whole window must come before them."""
        statistics, test = np.empty(n_new), self._test
        _slide(features, self._size, self._sums, test.centres, test.weights, test.n_local, test.null_scales, statistics)
        return statistics

    def get_state(self) -> dict[str, Any] | None:
        """Nothing that the features do not give."""
        return None

    def facts(self) -> checks.Facts:
        yield from ()


def moments(features: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Means, variances and margins for each reference, which is a row of ``members`` with a 1 for each of its rows."""
    values = features.astype(np.float64)
    counts = members.sum(axis=1, keepdims=True)
    first, second, third = (members @ power / counts for power in (values, values * values, values * values * values))
    variances = np.maximum(second - first**2, 0)
    skews = np.abs(third - 3 * first * second + 2 * first**3)
    # A skewed feature has a long tail that few rows vouch for, so it must move further. One imagined row at the
    # limit stands for what the reference was too small to show.
    return first, variances, (skews + LIMIT**3 / len(features)) / (variances + LIMIT**2 / len(features))


def standardise(
    features: np.ndarray, members: np.ndarray, n_local: int, window_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """The centres and weights of a window's sums, for each reference among ``members``."""
    first, variances, margins = moments(features, members)
    spreads = np.sqrt(window_size * variances) + margins
    spreads[:, n_local:] = np.sqrt(window_size * (variances[:, n_local:].sum(axis=1, keepdims=True) + 1))
    return (window_size * first).astype(np.float32), (1 / spreads).astype(np.float32)


@compiled
def dither_offset(time: int) -> float:
    """Multiples of the golden ratio, which cover -0.5 to 0.5 evenly and need no random state."""
    return (time * 0.6180339887498949) % 1.0 - 0.5


@compiled
def local_and_joint(sums: np.ndarray, centres: np.ndarray, weights: np.ndarray, n_local: int) -> tuple[float, float]:
    """The largest standardised local feature, and the length of the joint ones."""
    largest, total = np.int32(0), np.float32(0)
    for k in range(n_local):
        # Floats of one sign order as their bits do, and a maximum of integers vectorises.
        deviation = np.float32(abs((np.float32(sums[k]) - centres[k]) * weights[k]))
        largest = np.int32(max(largest, deviation.view(np.int32)))
    joint_sums, joint_centres, joint_weights = sums[n_local:], centres[n_local:], weights[n_local:]
    for k in range(len(joint_sums)):
        deviation = (np.float32(joint_sums[k]) - joint_centres[k]) * joint_weights[k]
        total += deviation * deviation
    return np.int32(largest).view(np.float32), np.sqrt(total)  # type: ignore[return-value]


@compiled
def statistic(sums: np.ndarray, centres: np.ndarray, weights: np.ndarray, n_local: int, scales: np.ndarray) -> float:
    """The larger of the two parts, on scales where each is near 0 at its median and 1 at its 99th centile."""
    local, joint = local_and_joint(sums, centres, weights, n_local)
    return max((local - scales[0, 0]) / scales[0, 1], (joint - scales[1, 0]) / scales[1, 1])


@compiled
def _slide(
    features: np.ndarray,
    size: int,
    sums: np.ndarray,
    centres: np.ndarray,
    weights: np.ndarray,
    n_local: int,
    scales: np.ndarray,
    statistics: np.ndarray,
) -> None:
    first = len(features) - len(statistics)
    for i in range(len(statistics)):
        new, old = features[first + i], features[first + i - size]
        for k in range(len(sums)):
            sums[k] += new[k] - old[k]
        statistics[i] = statistic(sums, centres, weights, n_local, scales)


def draw_windows(rng: np.random.Generator, n_rows: int, window_size: int, count: int) -> list[np.ndarray]:
    return [rng.choice(n_rows, window_size, replace=False) for _ in range(count)]


@compiled
def window_sums(features: np.ndarray, window: np.ndarray) -> np.ndarray:
    sums = np.zeros(features.shape[1], np.int32)
    for position in window:
        row = features[position]
        for k in range(len(sums)):
            sums[k] += row[k]
    return sums
