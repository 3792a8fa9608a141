"""Changed correlations: the products of each two numbers' normal scores, once these are whitened."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlw_plugins.encoding.rows import Rows
from mlw_plugins.runtime.workers import steps
from mlw_plugins.scans.features import Features
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.sums import label_sums

_PRODUCTS = 2**24  # Of pairs and rows. With many numbers, fewer rows are used.
_PAIRS_AT_ONCE = 128
_RIDGE = 0.05
_CAP = 2.5  # On a whitened score, so that no product rests on a few rows.
_SOFTENING = 0.1  # Added to a product's variance, which is 1 for independent numbers and 0 for some tied ones.
_SHRINKAGE = 0.4  # The share of z squared in the log Bayes factor, if changes have twice the standard error.


@dataclass(frozen=True, eq=False)
class Whitened:
    """Of all whitenings, the symmetric one keeps each score nearest to its own column."""

    features: Features
    means: np.ndarray
    whitening: np.ndarray

    def of(self, rows: Rows) -> np.ndarray:
        """By number and row."""
        return (self.whitening @ (self.features.normal_scores_of(rows) - self.means).T).clip(-_CAP, _CAP)


@dataclass(frozen=True, eq=False)
class CorrelationScan:
    whitened: Whitened
    statistics: np.ndarray  # By labelling.
    best_pair: np.ndarray
    best_gap: float  # The current mean of that pair's product less the reference's, in standard errors.

    def row_scores(self, rows: Rows) -> np.ndarray:
        """Higher for rows that are more typical of the current data's correlation."""
        return np.sign(self.best_gap) * self.whitened.of(rows)[self.best_pair].prod(axis=0)


def scan_correlations(pool: Pool, features: Features) -> CorrelationScan:
    """The sketch's log Bayes factor for changes in the pairs, of which one is expected to change."""
    pairs = np.column_stack(np.triu_indices(len(features.ranks), 1))
    head = pool.sketch[: _PRODUCTS // len(pairs)]
    whitened, scores = pool.keep("whitened", partial(_whiten, features, head))
    labellings, (m, n) = pool.labellings, pool.labellings.sizes
    words = labellings.words[:, pool.places(head.ids)]
    per_error = 1 / np.sqrt(len(head) * (m / len(pool)) * (n / len(pool)))

    def measure(part: slice) -> tuple[np.ndarray, np.ndarray]:
        products = scores[pairs[part, 0]] * scores[pairs[part, 1]]
        products -= products.mean(axis=1, keepdims=True)
        variances = np.einsum("ij,ij->i", products, products)[:, None] / len(head)
        gaps = label_sums(products, words, labellings.dense) * per_error / np.sqrt(variances + _SOFTENING)
        return np.logaddexp(0, _SHRINKAGE * gaps**2 - np.log(len(pairs))).sum(axis=0), gaps[:, 0].copy()

    parts = list(steps(len(pairs), _PAIRS_AT_ONCE))
    sums, observed = zip(*pool.resources.workers.map(measure, parts, "Correlations"), strict=True)
    gaps = np.concatenate(observed)
    best = np.argmax(np.abs(gaps))
    return CorrelationScan(whitened, np.sum(sums, axis=0), pairs[best], float(gaps[best]))


def _whiten(features: Features, head: Rows) -> tuple[Whitened, np.ndarray]:
    scores = features.normal_scores_of(head).astype(np.float64)
    means, spreads = scores.mean(axis=0), scores.std(axis=0) + 1e-6
    standard = (scores - means) / spreads
    variances, axes = np.linalg.eigh(standard.T @ standard / len(head))
    whitening = axes / np.sqrt(variances.clip(0) + _RIDGE) @ axes.T
    whitening /= (standard @ whitening).std(axis=0)[:, None] + 1e-6
    whitened = Whitened(features, means.astype(np.float32), (whitening / spreads).astype(np.float32))
    return whitened, whitened.of(head)
