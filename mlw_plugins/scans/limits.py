"""Limits that can be written down: a condition's limit is the very decimal, or whole second, that its words give."""

from collections.abc import Sequence

import numpy as np

from mlw_plugins.encoding.columns import Column, rounded

TIME_FORMS = ("date", "clock")
_TIME_STEPS = (1.0, 60.0, 3600.0, 86_400.0)
_OFF_CENTRE = 0.3  # Of the gap. A limit keeps clear of the values, which may be rounded another way next time.


def short_limits(
    columns: Sequence[Column], at: np.ndarray, low: np.ndarray, high: np.ndarray, beyond: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Move each tail's limit from its last value into the gap before the value ``beyond``.

    Limits are inclusive, so "below 0.51" is held as the float just under 0.51.
    """
    is_time = np.array([column.form in TIME_FORMS for column in columns])[at]
    precisions = np.array([column.precision for column in columns])
    coarse = {precision: (precisions == precision)[at] for precision in set(precisions.tolist()) - {"float64"}}
    is_lower, is_upper = np.isinf(low), np.isinf(high)
    last, inwards = np.where(is_lower, high, low), np.where(is_lower, -np.inf, np.inf)
    with np.errstate(all="ignore"):
        middle, gap = last / 2 + beyond / 2, np.abs(beyond - last)
        limits = np.where(is_time, np.round(middle), last)
        exponent = np.floor(np.log10(gap)) - 2
        for step in _TIME_STEPS:  # Each is rounder than the one before.
            # Whole powers of ten are exact, and tenths are not.
            up, down = 10 ** np.maximum(exponent, 0), 10 ** np.maximum(-exponent, 0)
            short = np.where(is_time, np.round(middle / step) * step, np.round(middle * down / up) * up / down)
            for precision, is_own in coarse.items():
                short = np.where(is_own, rounded(short, precision), short)
            limits = np.where(np.abs(short - middle) <= _OFF_CENTRE * gap, np.nextafter(short, inwards), limits)
            unit = np.where(is_time, step, 1)
            limits = np.where((gap == unit) & (last % unit == 0), last, limits)  # "At most 1", not "below 1.5".
            exponent += 1
    limits = np.where((gap == 0) & (last == np.round(last)), np.nextafter(last, inwards), limits)
    low, high = np.where(is_time, np.floor(low), low), np.where(is_time, np.ceil(high), high)
    return np.where(is_upper, limits, low), np.where(is_lower, limits, high)
