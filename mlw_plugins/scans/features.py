"""A table's rows as features in which a subgroup stands out. They are fitted without regard to sample."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from mlw_plugins.encoding.encoder import Encoder
from mlw_plugins.encoding.rows import Rows

FITTED_ROWS = 4096
_MOST_NUMBERS, _MOST_FLAGS = 160, 256  # Fitting takes the cube of the width.
_NOISE = 1e-5  # In encoded units. A smaller difference is rounding, and must not be magnified.
_LINEAR_SPREADS = 3.0
_CELLS, _CELLS_A_SPREAD = 2048, 128  # Ranks are looked up on a grid, which is many times quicker than a search.
_RESIDUAL_RIDGE = 0.003
_RARE_FLAG = 0.03  # Added to a flag's variance, so that a level of a few rows is not scaled up to a column's weight.
_FEWEST_VALUES, _MOST_DISTINCT = 33, 0.9  # With fewer values, rules see each one; with more, all are rare.
_RARE_COUNT = 5
# The kinds of feature in their order, and the standard deviation that each is given.
WEIGHTS = {"rank": 0.7, "value": 0.7, "flag": 1.0, "spread": 0.5, "residual": 0.5, "misfit": 0.5, "rarity": 0.7}


@dataclass(frozen=True, eq=False)
class Numbers:
    """The numeric coordinates, each on a robust scale of its own."""

    coordinates: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray
    are_tamed: bool  # Whether the encoder has pulled in far values already.

    def of(self, matrix: np.ndarray) -> np.ndarray:
        values = (matrix[:, self.coordinates] - self.centres) / self.spreads
        if not self.are_tamed:
            far = np.abs(values) > _LINEAR_SPREADS
            values[far] = np.copysign(_LINEAR_SPREADS + np.log1p(np.abs(values[far]) - _LINEAR_SPREADS), values[far])
        return values


@dataclass(frozen=True, eq=False)
class Residuals:
    """What is left of each number once the others have predicted it, on a robust scale."""

    means: np.ndarray
    precision: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray

    def of(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The residuals, and each row's Mahalanobis distance."""
        centred = values - self.means
        raw = centred @ self.precision
        return (raw - self.centres) / self.spreads, np.sqrt(np.einsum("ij,ij->i", raw, centred).clip(0))


@dataclass(frozen=True, eq=False)
class Rarity:
    """How seldom each value of a column occurs. A new source of rows brings its own prices, routes and codes."""

    column: int
    step: float  # Values within a step of each other differ only by rounding.
    values: np.ndarray
    rarities: np.ndarray  # The last is that of any other value.

    def of(self, readings: np.ndarray) -> np.ndarray:
        # Hashing is several times as quick as a search. The known values come first, and so keep their places.
        codes = pd.factorize(np.append(self.values, _keys(readings[:, self.column], self.step)))[0]
        return self.rarities.take(codes[len(self.values) :], mode="clip")


@dataclass(frozen=True, eq=False)
class Features:
    """Each number's rank, value, distance from the middle rank and residual; flags for levels and gaps; rarities."""

    numbers: Numbers
    ranks: np.ndarray  # By number and cell of the grid: a score for the place, and one for the spread.
    normal_scores: np.ndarray  # By number and cell.
    residuals: Residuals
    flags: np.ndarray
    rarities: tuple[Rarity, ...]
    means: np.ndarray
    scales: np.ndarray

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each kind of feature lies."""
        others = {"flag": len(self.flags), "rarity": len(self.rarities)}
        stops = np.cumsum([others.get(kind, len(self.ranks)) for kind in WEIGHTS]).tolist()
        return dict(zip(WEIGHTS, map(slice, [0, *stops], stops), strict=False))

    def normal_scores_of(self, rows: Rows) -> np.ndarray:
        return self.normal_scores.take(_cells(self.numbers.of(rows.matrix)))

    def of(self, rows: Rows) -> np.ndarray:
        """Centred and weighted, by row and feature."""
        values = self.numbers.of(rows.matrix)
        ranks, (residuals, _) = self.ranks.reshape(-1, 2).take(_cells(values), axis=0), self.residuals.of(values)
        sizes, rarities = np.abs(residuals), (rarity.of(rows.readings)[:, None] for rarity in self.rarities)
        parts = (
            ranks[..., 0],
            values,
            rows.matrix[:, self.flags],
            ranks[..., 1],
            residuals / (1.5 + sizes),
            np.log1p(sizes),
        )
        features = np.concatenate([*parts, *rarities], axis=1)
        features -= self.means
        features *= self.scales
        return features


def fit_features(encoder: Encoder, shuffled: Rows) -> Features | None:
    """None where no column means anything alone, or where there are too many."""
    coordinates = np.flatnonzero(~np.isin(encoder.numbers, encoder.embedding))
    if encoder.is_only_vectors or len(coordinates) > _MOST_NUMBERS:
        return None
    head = shuffled[:FITTED_ROWS]
    numbers = _fit_numbers(head.matrix, coordinates, encoder.scaled)
    values, flags = numbers.of(head.matrix), _choose_flags(encoder, head.matrix)
    if not values.shape[1] + len(flags):
        return None
    columns = encoder.numbers[numbers.coordinates]
    steps = dict(zip(columns.tolist(), (_NOISE * encoder.spreads[columns] * numbers.spreads).tolist(), strict=True))
    steps |= dict.fromkeys(encoder.categories.tolist(), 1.0)
    rarities = tuple(filter(None, (_fit_rarity(shuffled.readings, *each) for each in steps.items())))
    zero, one = np.zeros(1, np.float32), np.ones(1, np.float32)
    plain = Features(numbers, *_fit_ranks(values), _fit_residuals(values), flags, rarities, zero, one)
    features, scales = plain.of(head), []
    means, variances = features.mean(axis=0, dtype=np.float64), features.var(axis=0, dtype=np.float64)
    for kind, span in plain.spans.items():
        softened = variances[span] + (_RARE_FLAG if kind == "flag" else _NOISE**2)
        scales.append(WEIGHTS[kind] * (variances[span] > 100 * _NOISE**2) / np.sqrt(softened))
    return replace(plain, means=means.astype(np.float32), scales=np.concatenate(scales).astype(np.float32))


def _fit_numbers(head: np.ndarray, coordinates: np.ndarray, are_tamed: bool) -> Numbers:
    ordered = np.sort(head.T[coordinates], axis=1)
    varies = ordered[:, -1] - ordered[:, 0] > _NOISE
    centres = ordered[varies, len(head) // 2]
    if are_tamed:
        return Numbers(coordinates[varies], centres, np.ones_like(centres), True)
    deviations = np.sort(np.abs(ordered[varies] - centres[:, None]), axis=1)
    middles = (np.count_nonzero(deviations <= _NOISE / 2, axis=1) + len(head) - 1) // 2
    return Numbers(
        coordinates[varies], centres, np.float32(1.4826) * deviations[np.arange(len(centres)), middles], False
    )


def _cells(values: np.ndarray) -> np.ndarray:
    """Places in the flattened table of ranks. The median, which is often tied, lies in the middle of its cell."""
    cells = (values * np.float32(_CELLS_A_SPREAD) + np.float32(_CELLS / 2 + 0.5)).clip(0, _CELLS - 1).astype(np.intp)
    return cells + _CELLS * np.arange(values.shape[1])


def _fit_ranks(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ranks are the best scores for a shift under logistic tails, and a whole sine wave of them under Cauchy's."""
    counts = np.bincount(_cells(values).ravel(), minlength=_CELLS * values.shape[1]).reshape(-1, _CELLS)
    ranks = ((counts.cumsum(axis=1) - counts / 2) / len(values) - 0.5).astype(np.float32)
    low, high = (np.count_nonzero(ranks < limit, axis=1, keepdims=True) - _CELLS / 2 for limit in (-0.45, 0.45))
    lighter_tail = np.minimum(-low, high) / _CELLS_A_SPREAD  # 1.6 for a normal law, and 3.8 for Cauchy's.
    waves = np.sqrt(np.clip((lighter_tail - 1.7) / 2, 0.01, 1)).astype(np.float32)
    normal_scores = special.ndtri(0.5 + ranks * np.float32(len(values) / (len(values) + 1)))
    return np.stack([np.sin(2 * np.pi * waves * ranks), ranks * ranks], axis=2), normal_scores


def _fit_residuals(values: np.ndarray) -> Residuals:
    means = values.mean(axis=0, dtype=np.float64)
    covariance = (values - means).T @ (values - means) / len(values)
    precision = np.linalg.inv(covariance + _RESIDUAL_RIDGE * np.diag(np.diag(covariance)))
    raw = np.sort(precision @ (values - means).T, axis=1)
    centres = raw[:, len(values) // 2]
    spreads = np.maximum(np.sort(np.abs(raw - centres[:, None]), axis=1)[:, len(values) // 2], 0.05 * raw.std(axis=1))
    return Residuals(*(part.astype(np.float32) for part in (means, precision, centres, spreads)))


def _choose_flags(encoder: Encoder, head: np.ndarray) -> np.ndarray:
    """The coordinates of the gaps and levels that vary most."""
    first, stop = len(encoder.numbers), encoder.width - sum(space.width for space in encoder.spaces)
    counts = np.count_nonzero(head[:, first:stop], axis=0)
    counts = np.minimum(counts, len(head) - counts)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_FLAGS]
    return first + np.sort(commonest[counts[commonest] >= 3])


def _keys(readings: np.ndarray, step: float) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.where(np.isfinite(readings), np.rint(readings / step), np.inf)


def _fit_rarity(shuffled: np.ndarray, column: int, step: float) -> Rarity | None:
    values, counts = np.unique(_keys(shuffled[:, column], step), return_counts=True)
    if not _FEWEST_VALUES <= len(values) < _MOST_DISTINCT * len(shuffled):
        return None
    return Rarity(column, step, values, (1 / (np.append(counts, 1) + _RARE_COUNT)).astype(np.float32))
