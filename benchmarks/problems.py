"""The nine drift problems on which power is compared."""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import datasets


class Draw(NamedTuple):
    """Two samples and, where the drift has a place, which rows of each lie in it and which columns changed."""

    reference: Any
    current: Any
    in_drift: dict[str, np.ndarray] | None = None
    columns: tuple[str, ...] = ()


Problem = Callable[[np.random.Generator, int, Path], Draw]


def draw(problems: dict[str, Problem], name: str, trial: int, folder: Path) -> Draw:
    """The draw depends on the problem and the trial alone, so every method sees the same rows."""
    return problems[name](np.random.default_rng([zlib.crc32(name.encode()), trial]), trial, folder)


def mnist_share(rng: np.random.Generator, trial: int, folder: Path, *, rows: int, share: float) -> Draw:
    images, digits = datasets.mnist(folder)
    digit = trial % 10
    first = datasets.draw_by_class(rng, digits, np.full(10, 0.1), rows)
    second = datasets.draw_by_class(rng, digits, datasets.class_shares(digit, share), rows, taken=first)
    in_drift = {"reference": digits[first] == digit, "current": digits[second] == digit}
    return Draw(images[first] / 255, images[second] / 255, in_drift)


def planted(reference: Any, current: Any, changed: np.ndarray) -> Draw:
    return Draw(reference, current, {"reference": np.zeros(len(reference), dtype=bool), "current": changed})


def outlier_modes(rng: np.random.Generator, trial: int, folder: Path, *, rows: int = 120, share: float = 0.1) -> Draw:
    reference, current = rng.normal(size=(2, rows, 1))
    moved = rng.random(rows) < share
    current[moved, 0] += rng.choice([-4, 4], moved.sum())
    return planted(reference, current, moved)


def small_cluster(rng: np.random.Generator, trial: int, folder: Path, *, rows: int = 400, size: int = 12) -> Draw:
    reference, current = rng.normal(size=(2, rows, 20))
    moved = rng.permutation(rows) < size
    current[moved] = rng.normal(scale=0.8, size=20) + 0.35 * current[moved]
    return planted(reference, current, moved)


def mean(rng: np.random.Generator, trial: int, folder: Path, *, rows: int = 200, shift: float = 0.085) -> Draw:
    reference, current = rng.normal(size=(2, rows, 20))
    return Draw(reference, current + shift)


def spread(rng: np.random.Generator, trial: int, folder: Path, *, rows: int = 200, factor: float = 1.05) -> Draw:
    reference, current = rng.normal(size=(2, rows, 20))
    return Draw(reference, current * factor)


def correlate(rows: np.ndarray, rho: float) -> np.ndarray:
    """Give the first two standard normal columns correlation ``rho``, keeping their marginals."""
    rows = rows.copy()
    rows[:, 1] = rho * rows[:, 0] + np.sqrt(1 - rho**2) * rows[:, 1]
    return rows


def correlation(rng: np.random.Generator, trial: int, folder: Path, *, rows: int = 300, rho: float = 0.45) -> Draw:
    reference, current = rng.normal(size=(2, rows, 6))
    return Draw(reference, correlate(current, rho))


def blobs(rng: np.random.Generator, trial: int, folder: Path, *, rows: int = 300, rho: float = 0.7) -> Draw:
    centres, noise = rng.integers(3, size=(2, rows, 2)), rng.normal(size=(2, rows, 2))
    return Draw(centres[0] + 0.17 * noise[0], centres[1] + 0.17 * correlate(noise[1], rho))


def higgs(rng: np.random.Generator, trial: int, folder: Path, *, rows: int = 2000) -> Draw:
    background, signal = datasets.higgs(folder)
    return Draw(rng.choice(background, rows, replace=False), rng.choice(signal, rows, replace=False))


NINE: dict[str, Problem] = {
    "mnist-over": partial(mnist_share, rows=300, share=0.235),
    "mnist-under": partial(mnist_share, rows=500, share=0.025),
    "outlier-modes": outlier_modes,
    "small-cluster": small_cluster,
    "mean": mean,
    "spread": spread,
    "correlation": correlation,
    "blobs": blobs,
    "higgs": higgs,
}
