"""Public data sets, read from a folder that the user supplies (see docs/benchmarks.md)."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd


@cache
def mnist(folder: Path, part: str = "train") -> tuple[np.ndarray, np.ndarray]:
    """Flattened uint8 images and their digits, from the "train" or the "test" part."""
    with np.load(folder / "mnist.npz") as file:
        wanted = file["is_test"].astype(bool) == (part == "test")
        return file["images"][wanted].reshape(-1, 784), file["labels"][wanted]


@cache
def cifar(folder: Path, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The first images, as uint8 arrays, and their classes."""
    with np.load(folder / "cifar10.npz") as file:
        return file["images"][:count], file["labels"][:count]


@cache
def banking(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Customers' queries, and their intents' places in alphabetical order."""
    table = pd.read_csv(folder / "banking77_train.csv")
    return table["text"].str.strip().to_numpy(dtype=object), pd.factorize(table["category"], sort=True)[0]


@cache
def higgs(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Background rows and signal rows, in the four jet angle columns."""
    with np.load(folder / "higgs.npz") as file:
        angles, is_signal = file["X"][:, file["jet_phi_idx"]], file["y"] == 1
    return angles[~is_signal], angles[is_signal]


@cache
def adult(folder: Path, name: str = "adult.data") -> pd.DataFrame:
    """The census table without its target."""
    return pd.read_csv(folder / name, skipinitialspace=True, na_values="?").drop(columns="target")


@cache
def flights(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / "nyc_flights.csv.gz")


def draw_by_class(
    rng: np.random.Generator, labels: np.ndarray, shares: np.ndarray, size: int, taken: np.ndarray | None = None
) -> np.ndarray:
    """Positions of ``size`` distinct rows whose classes follow ``shares``, avoiding ``taken``."""
    free = np.ones(len(labels), dtype=bool)
    if taken is not None:
        free[taken] = False
    counts = rng.multinomial(size, shares)
    picks = [rng.choice(np.flatnonzero(free & (labels == c)), n, replace=False) for c, n in enumerate(counts)]
    return rng.permutation(np.concatenate(picks))


def class_shares(changed: int, share: float) -> np.ndarray:
    """Shares of ten classes, one of which has ``share`` while the others are equal."""
    shares = np.full(10, (1 - share) / 9)
    shares[changed] = share
    return shares
