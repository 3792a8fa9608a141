"""The threshold at which false alarms come, on average, after the expected run time.

The reference stands in for the world, and streams are drawn from it. A detector that is standardised on
those very rows would know its world exactly, which the real one does not, and its threshold would be too
low. So each simulated detector is standardised on a random half of the rows. A half errs about the whole
just as the whole errs about the world, and the mean run time is then right over references too.
"""

import math
from collections.abc import Iterator

import numpy as np

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.notes import note
from mlw_plugins.methods.online.statistic import (
    WindowTest,
    dither_offset,
    draw_windows,
    local_and_joint,
    standardise,
    statistic,
    window_sums,
)
from mlw_plugins.permutation.labellings import mix
from mlw_plugins.runtime.jit import compiled
from mlw_plugins.runtime.workers import Progress, with_progress

FEWEST_RUNS = 200
_MOST_RUNS = 1000
_USUAL_STEPS = 4_000_000
_N_HALVES = 100
_PILOT_WINDOWS = 2000
_LEAST_SCALE = 0.1
_LOCAL_HANDICAP = 0.1  # The joint part sees most changes first, so it gets more of the false alarms.
_RISE = 0.01  # Of the trial threshold, on the statistic's scale.
_STEPS_AT_ONCE = 2**19  # Between chances to interrupt.
_LONGEST_RUN = 30  # In expected run times; a run that lasts longer may never end.
_COMMON_TIES = 0.1
_FEWEST_UNUSUAL_ROWS = 50
_MOST_SPREAD = 1.5  # The run times' standard deviation over their mean, which is 1 for a perfect reference.


def calibrate(
    rng: np.random.Generator,
    features: np.ndarray,
    n_local: int,
    ert: float,
    window_size: int,
    n_runs: int | None,
    progress: Progress,
) -> WindowTest:
    """Return the test for the reference whose rows have these features."""
    distinct, counts = np.unique(features, axis=0, return_counts=True)
    if len(features) - counts.max() < _FEWEST_UNUSUAL_ROWS:
        raise InputError(
            f"Nearly all the reference's rows are identical, and calibration needs {_FEWEST_UNUSUAL_ROWS} or more "
            "that differ from the commonest one. Use a larger reference, or more columns."
        )
    (centres,), (weights,) = standardise(features, np.ones((1, len(features))), n_local, window_size)
    pilot = (window_sums(features, window) for window in draw_windows(rng, len(features), window_size, _PILOT_WINDOWS))
    medians, tops = np.quantile([local_and_joint(sums, centres, weights, n_local) for sums in pilot], [0.5, 0.99], 0)
    scales = np.column_stack([medians, np.maximum(tops - medians, _LEAST_SCALE)])
    scales[0, 0] += _LOCAL_HANDICAP * scales[0, 1]
    test = WindowTest(n_local, centres, weights, scales, threshold=math.nan, dither=0.0)
    test = test._replace(dither=_dither(distinct, counts, test))

    count = int(n_runs or np.clip(_USUAL_STEPS / ert, FEWEST_RUNS, _MOST_RUNS))
    runs = _Runs(rng, features, test, ert, window_size, count)
    for _ in with_progress(runs.extend(), 100, "Calibrating", progress):
        pass
    if runs.times.std() > _MOST_SPREAD * runs.times.mean():
        cause = (
            "This reference cannot be calibrated to {ert=}: false alarms would hinge on a few rare rows, and "
            "another reference like it would give a very different run time."
        )
        raise InputError(note("rare-rows", cause, "Use a larger reference or a smaller {ert:name}.", ert=ert))
    return test._replace(threshold=runs.threshold)


def _dither(distinct: np.ndarray, counts: np.ndarray, test: WindowTest) -> float:
    """Where many rows are identical the statistic moves in steps, and no fixed threshold gives the right rate.

    The threshold then varies over one step, as a randomised test's would.
    """
    if counts.max() < _COMMON_TIES * counts.sum():
        return 0.0
    commonest, second = distinct[np.argsort(-counts, kind="stable")[:2]].astype(np.int32)
    step = local_and_joint(second - commonest, np.zeros_like(test.centres), test.weights, test.n_local)
    return float(np.max(step / test.null_scales[:, 1]))


class _Runs:
    """Simulated streams, each paused at its first alarm and resumed when the trial threshold rises."""

    def __init__(
        self, rng: np.random.Generator, features: np.ndarray, test: WindowTest, ert: float, window_size: int, count: int
    ) -> None:
        n_rows = len(features)
        halves = rng.permuted(np.tile(np.arange(n_rows) % 2.0, (_N_HALVES, 1)), axis=1)
        centres, weights = standardise(features, halves, test.n_local, window_size)
        # A simulated row helped to set the spreads that it is measured by, which thins the tails as much as
        # Student's t thickens them. To first order, undoing that takes (z * z - 3) / 2 times the variance of
        # the log spread, at a threshold z standard errors high; that is about 0.7 log(ert).
        weights = weights * np.exp(np.log(weights).var(axis=0) * np.float32(0.7 * math.log(ert)))
        # A row is never in a window twice, as real rows are not. That narrows the sums, and this undoes it.
        widening = math.sqrt((n_rows - 1) / (n_rows - window_size))
        self.errors, self.weights = (centres - test.centres) / np.float32(widening), weights * np.float32(widening)
        self.ert = ert / widening**2  # It widens each step too, so a simulated stream crosses a level that much sooner.
        self.features, self.test = features, test
        self.windows = np.array([test.initial_window(rng, features, window_size) for _ in range(count)])
        self.sums = np.array([window_sums(features, window) for window in self.windows])
        self.keys = rng.integers(2**62, size=count).astype(np.uint64)
        self.times, self.maxima = np.zeros(count, np.int64), np.full(count, -np.inf)
        self.threshold = math.nan

    def extend(self) -> Iterator[None]:
        """Raise the threshold until the mean run time is ``ert``, and yield at each hundredth of the way."""
        ert, level, before, reported = self.ert, -1.0, 1.0, 0
        runs = self.errors, self.weights, self.keys, self.windows, self.sums, self.times, self.maxima
        while True:
            while _advance(self.features, self.test, runs, level, int(_LONGEST_RUN * ert)):
                reached = min(100, int(100 * self.times.mean() / ert))
                yield from [None] * (reached - reported)
                reported = reached
            if (mean := float(self.times.mean())) >= ert:
                self.threshold = level - _RISE * math.log(mean / ert) / math.log(mean / before)
                return
            level, before = level + _RISE, mean


@compiled
def _advance(features: np.ndarray, test: WindowTest, runs: tuple, level: float, longest: int) -> int:
    """Feed rows to the runs that have not passed ``level``, for a bounded number of steps, and return that number."""
    errors, weights, keys, windows, sums, times, maxima = runs
    centres, n_local, scales, dither = test.centres, test.n_local, test.null_scales, test.dither
    size, steps = windows.shape[1], 0
    is_held, assumed = np.zeros(len(features), np.bool_), np.empty_like(centres)
    for run in range(len(times)):
        if maxima[run] > level or times[run] >= longest:
            continue
        window, total, error, weight = windows[run], sums[run], errors[run % len(errors)], weights[run % len(errors)]
        for row in window:
            is_held[row] = True
        time = first = times[run]
        while maxima[run] <= level and time < longest and steps < _STEPS_AT_ONCE:
            leaving, draw = window[time % size], mix(keys[run] + np.uint64(time))
            is_held[leaving] = False
            while is_held[draw % np.uint64(len(features))]:
                draw = mix(draw + np.uint64(1))
            entering = np.int64(draw % np.uint64(len(features)))
            window[time % size], is_held[entering] = entering, True
            new, old = features[entering], features[leaving]
            for k in range(len(total)):
                total[k] += new[k] - old[k]
            if time < size or time == first:  # The rows that a window starts with carry none of the reference's error.
                share = np.float32(min(time + 1, size) / size)
                for k in range(len(total)):
                    assumed[k] = centres[k] + share * error[k]
            time, steps = time + 1, steps + 1
            value = statistic(total, assumed, weight, n_local, scales) - dither * dither_offset(time)
            maxima[run] = max(maxima[run], value)
        times[run] = time
        for row in window:
            is_held[row] = False
    return steps
