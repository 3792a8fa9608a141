"""Category columns with many levels, where each level alone is too rare to show anything."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlw_plugins.compute.counting import count_current
from mlw_plugins.encoding.columns import Column
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.permutation.labellings import Labellings
from mlw_plugins.scans.pool import Pool

LEAST_COUNTS = np.array([1, 2, 3, 5, 8, 20])  # A new level is one that only current rows have, at least this many.
_COUNT_CELLS = 2**20
_FEWEST_LEVELS = 8


@dataclass(frozen=True, eq=False)
class LevelScan:
    """One column's levels, in ascending order of their readings."""

    column: int
    readings: np.ndarray
    sizes: np.ndarray
    n_current: np.ndarray
    chi_squares: np.ndarray  # By labelling, less their mean under chance.
    spread: float  # Their standard deviation under chance.
    new_rows: np.ndarray  # By least count and labelling: the rows in new levels.
    effect_size: float


def scan_levels(pool: Pool) -> list[LevelScan]:
    """A scan of each column whose levels do not all have a coordinate."""
    return _scans(pool, lambda column: column.has_many_levels)


def scan_categories(pool: Pool) -> list[LevelScan]:
    """A scan of each column with more levels than its rules can tell apart."""
    others = _scans(pool, lambda column: len(column.levels) >= _FEWEST_LEVELS and not column.has_many_levels)
    return [*scan_levels(pool), *others]


def _scans(pool: Pool, is_wanted: Callable[[Column], bool]) -> list[LevelScan]:
    def scan_all() -> list[LevelScan]:
        readings = np.concatenate(list(pool.map(partial(_columns, chosen), "Levels"))).T
        return [
            _scan(at, np.nan_to_num(own, nan=-1), pool.labellings) for at, own in zip(chosen, readings, strict=True)
        ]

    encoder = pool.source.encoder
    chosen = [int(at) for at in encoder.categories if is_wanted(encoder.columns[at])]
    return pool.remember(("levels", *chosen), scan_all) if chosen else []


def _columns(places: list[int], rows: Rows) -> np.ndarray:
    return rows.readings[:, places]


def _scan(column: int, readings: np.ndarray, labellings: Labellings) -> LevelScan:
    levels, codes, sizes = np.unique(readings, return_inverse=True, return_counts=True)
    n_current = np.bincount(codes, labellings.words[0] & 1).astype(np.int64)
    # Values that occur once say nothing apart, so they are counted as one more level, the first.
    order = np.argsort(np.where(sizes[codes] > 1, codes, -1), kind="stable")
    masses = np.append(np.count_nonzero(sizes == 1), sizes[sizes > 1])
    stops, (m, n) = np.cumsum(masses), labellings.sizes
    share, step = (n / (m + n)).astype(np.float32), max(1, _COUNT_CELLS // labellings.count)
    chi_squares, new_rows, votes = np.zeros(len(n)), np.zeros((len(LEAST_COUNTS), len(n))), np.zeros(min(len(n), 32))
    for first in range(0, len(masses), step):
        part, start = slice(first, first + step), stops[first] - masses[first]
        counts = count_current(labellings.words, order[start : stops[part][-1]], stops[part] - start)
        every, mass = np.diff(counts, axis=0, prepend=0), masses[part, None].astype(np.float32)
        counts = every[:, : len(n)].astype(np.float32)
        centred = counts if labellings.chances is None else labellings.centred(every, masses[part]).astype(np.float32)
        # Each row's product with itself is left out, as it is noise where one sample is much the smaller.
        products = np.square(centred - mass * share) - centred * (1 - 2 * share) - mass * share**2
        chi_squares += (products / np.maximum(mass, 1)).sum(axis=0, dtype=np.float64) / (share * (1 - share))
        new = np.where(counts == mass, counts, 0)
        if not first:
            new_rows[0], new[0] = counts[0], 0
        new_rows += (masses[part] >= LEAST_COUNTS[:, None]).astype(np.float32) @ new
        votes += _left_out_votes(counts[:, :32], mass, m[:32], n[:32])
    # Rows of one group vouch for each other, and as much under the permutations.
    chance = max(0.0, float(votes[1:].mean())) if len(votes) > 1 else 0.0
    spread = float(np.sqrt(2 * np.sum(1 - 1 / np.maximum(masses, 1)))) or 1.0
    effect_size = max(0.0, float(votes[0]) - chance) / max(1 - chance, 0.5)
    return LevelScan(column, levels, sizes, n_current, chi_squares, spread, new_rows, effect_size)


def _left_out_votes(current: np.ndarray, mass: np.ndarray, m: np.ndarray, n: np.ndarray) -> np.ndarray:
    """A lower estimate of total variation: each row's sample is guessed from the other rows of its level."""
    reference = mass - current
    for_current = np.sign((current - 1) * m - reference * n)
    for_reference = np.sign((reference - 1) * n - current * m)
    return ((current * for_current).sum(axis=0) / n + (reference * for_reference).sum(axis=0) / m) / 2
