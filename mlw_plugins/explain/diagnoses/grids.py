"""The even spacing that recorded numbers have: whole minutes, cents, fiftieths."""

from dataclasses import dataclass

import numpy as np

_DIVISORS = np.arange(1, 49)[:, None]
_NEAR = 2e-3  # Of a step.


@dataclass(frozen=True)
class Grid:
    origin: float
    step: float
    noise: float  # How far floating point may have moved a value.

    def nearest(self, values: np.ndarray) -> np.ndarray:
        return self.origin + self.step * np.round((values - self.origin) / self.step)

    def holds(self, values: np.ndarray) -> np.ndarray:
        return np.abs(values - self.nearest(values)) <= max(_NEAR * self.step, self.noise)


def noise_of(ascending: np.ndarray, precision: str) -> float:
    """What a few roundings can do to the largest of these values."""
    return 4 * float(np.finfo(precision).eps) * float(max(-ascending[0], ascending[-1])) if len(ascending) else 0.0


def find_grid(distinct: np.ndarray, precision: str) -> Grid | None:
    """The coarsest grid under nearly all of these ascending values, if it is well above their noise."""
    noise = noise_of(distinct, precision)
    gaps = np.sort(np.diff(distinct))
    gaps = gaps[gaps > 4 * noise]
    if not len(gaps):
        return None
    # The step divides every gap, and so every difference of gaps, which is soon as small as the step itself.
    finer = np.diff(gaps)
    smallest = min(gaps[0], finer[finer > 8 * noise].min(initial=np.inf))
    multiples = gaps[: 32 : 1 + len(gaps) // 64] * _DIVISORS / smallest
    for k in np.flatnonzero((np.abs(multiples - np.round(multiples)) < 0.05).all(axis=1))[:2]:
        step = smallest / (k + 1)
        if step < 16 * noise:
            break
        for length in (gaps[len(gaps) // 2], gaps[-1], distinct[-1] - distinct[0]):  # Longer ones give more digits.
            step = length / np.round(length / step)
        grid = Grid(float(distinct[len(distinct) // 2]), float(step), noise)
        if grid.holds(distinct).mean() >= 0.98:
            return grid
    return None


def decimals_of(distinct: np.ndarray, precision: str) -> int | None:
    """How many decimals these ascending values are written with, or None if they use all that a float has."""
    noise = noise_of(distinct, precision)
    for decimals in range(13):
        if 10.0**-decimals < 16 * noise and decimals:
            break
        if (np.abs(distinct - np.round(distinct, decimals)) <= noise).all():
            return decimals
    return None


def are_multiples(values: np.ndarray, step: float | np.ndarray, precision: str) -> np.ndarray:
    ratios = values / step
    return np.abs(ratios - np.round(ratios)) <= 4 * float(np.finfo(precision).eps) * np.abs(ratios)
