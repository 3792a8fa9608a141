"""The search for a subgroup that has grown: rows which lie far along the direction in which the samples differ."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from mlw_plugins.encoding.rows import Rows
from mlw_plugins.permutation.labellings import Dense
from mlw_plugins.runtime.workers import steps
from mlw_plugins.scans.features import FITTED_ROWS, Features, fit_features
from mlw_plugins.scans.pool import Pool

# The last kind of feature used, and the ridge. A large ridge looks where the rows vary, and a small one everywhere.
_VIEWS = (("rarity", 1.5), ("flag", 0.05))
_HINGE = 0.3  # In standard deviations of the scores under chance.
_FEATURE_ROWS = 2048
_CELLS = 2**17  # Of the labels and scores at hand, which then stay in cache.


class Ridge(NamedTuple):
    """A ridge regression of the labels on the first features, scaled so that chance gives scores of unit variance."""

    whitening: np.ndarray

    @property
    def width(self) -> int:
        return len(self.whitening)

    def leverages(self, features: np.ndarray) -> np.ndarray:
        whitened = features[:, : self.width] @ self.whitening
        return np.einsum("ij,ij->i", whitened, whitened)[:, None]

    def scores(self, features: np.ndarray, leverages: np.ndarray, labels: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """Each row's score from the labels of all the other rows, by row and labelling."""
        scores = features[:, : self.width] @ slopes
        scores -= leverages * labels
        return scores


@dataclass(frozen=True, eq=False)
class Regressors:
    """Rows' features and leverages. Where they ``are_kept``, a block in memory has them for its later passes."""

    features: Features
    views: tuple[Ridge, ...]
    are_kept: bool

    def of(self, rows: Rows, part: slice) -> np.ndarray:
        return self._kept(rows, part.start, lambda: self.features.of(rows[part]))

    def leverages(self, rows: Rows, part: slice, features: np.ndarray) -> np.ndarray:
        """By view and row."""
        return self._kept(rows, (part.start,), lambda: np.array([view.leverages(features) for view in self.views]))

    def _kept(self, rows: Rows, key: object, make: Callable[[], np.ndarray]) -> np.ndarray:
        return rows.keep((self.features, key), make) if self.are_kept else make()


@dataclass(frozen=True, eq=False)
class Labels:
    """Turns words into labels that sum to 0, and whose squares sum to 1."""

    dense: Dense
    shares: np.ndarray
    scales: np.ndarray

    def __call__(self, words: np.ndarray) -> np.ndarray:
        labels = self.dense(words)
        labels -= self.shares
        labels *= self.scales
        return labels


@dataclass(frozen=True, eq=False)
class SubgroupScan:
    features: Features
    gaps: np.ndarray  # By feature and labelling: the current mean less the reference mean, in standard errors.
    statistics: np.ndarray  # By view and labelling.
    views: tuple[Ridge, ...]
    slopes: list[np.ndarray]
    labels: Labels

    def row_scores(self, rows: Rows, words: np.ndarray) -> list[np.ndarray]:
        """For each view, the rows' scores under the observed labelling."""
        features, labels = self.features.of(rows), self.labels(words)[:, :1]
        return [
            view.scores(features, view.leverages(features), labels, own[:, :1])[:, 0]
            for view, own in zip(self.views, self.slopes, strict=True)
        ]


def pool_features(pool: Pool) -> Features | None:
    return pool.keep("features", lambda: fit_features(pool.source.encoder, pool.sketch))


def scan_subgroups(pool: Pool) -> SubgroupScan | None:
    """Rows are scored by a regression on the other rows' labels. The statistic is how current the high scorers are.

    Without the hinge it would be Hotelling's. With it, the many rows that a grown subgroup leaves alone add no noise.
    """
    if (features := pool_features(pool)) is None:
        return None
    views, spreads = pool.keep("views", partial(_fit_views, features, pool.sketch[:FITTED_ROWS]))
    m, n = pool.labellings.sizes
    labels = Labels(pool.labellings.dense, *np.array([n / len(pool), np.sqrt(len(pool) / m / n)], np.float32))
    regressors = Regressors(features, views, 4 * len(pool) * len(features.means) <= pool.resources.budget.for_rows // 4)
    (sums,) = pool.fold(partial(_sum_block, regressors, labels), "Features")
    slopes = [(view.whitening @ (view.whitening.T @ sums[: view.width])).astype(np.float32) for view in views]
    (statistics,) = pool.fold(partial(_score_block, regressors, labels, slopes), "Subgroups")
    return SubgroupScan(features, sums / np.maximum(spreads, 1e-9)[:, None], statistics, views, slopes, labels)


def _fit_views(features: Features, head: Rows) -> tuple[tuple[Ridge, ...], np.ndarray]:
    """The views, and each feature's standard deviation."""
    matrix, views = features.of(head), []
    covariance = (matrix.T @ matrix).astype(np.float64) / len(head)
    for last, ridge in _VIEWS:
        width = features.spans[last].stop
        lower = np.linalg.cholesky(covariance[:width, :width] + ridge * np.eye(width))
        whitening = linalg.lapack.dtrtri(lower, lower=True)[0].T.astype(np.float32)
        # The whitened features' covariance is I - ridge W'W, and its norm is the scores' spread.
        spread = np.linalg.norm(np.eye(width, dtype=np.float32) - np.float32(ridge) * (whitening.T @ whitening))
        views.append(Ridge(whitening / np.float32(np.sqrt(max(float(spread), 1e-3)))))
    return tuple(views), np.sqrt(np.diag(covariance))


def _sum_block(regressors: Regressors, labels: Labels, rows: Rows, words: np.ndarray) -> tuple[np.ndarray]:
    sums = np.zeros((len(regressors.features.means), labels.dense.count))
    for part in steps(len(rows), _FEATURE_ROWS):
        own = regressors.of(rows, part)
        for tile, signs in _tiles(labels, words[:, part]):
            sums += own[tile].T @ signs
    return (sums,)


def _score_block(
    regressors: Regressors, labels: Labels, slopes: list[np.ndarray], rows: Rows, words: np.ndarray
) -> tuple[np.ndarray]:
    totals = np.zeros((len(slopes), labels.dense.count))
    for part in steps(len(rows), _FEATURE_ROWS):
        leverages = regressors.leverages(rows, part, own := regressors.of(rows, part))
        for tile, signs in _tiles(labels, words[:, part]):
            for total, view, leverage, slope in zip(totals, regressors.views, leverages, slopes, strict=True):
                scores = view.scores(own[tile], leverage[tile], signs, slope)
                scores -= np.float32(_HINGE)
                total += np.einsum("ij,ij->j", np.maximum(scores, 0, out=scores), signs)
    return (totals,)


def _tiles(labels: Labels, words: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """The labels of a few rows at a time."""
    for tile in steps(words.shape[1], max(256, _CELLS // labels.dense.count)):
        yield tile, labels(words[:, tile])
