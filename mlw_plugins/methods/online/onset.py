"""When a change probably began: the start of the latest stretch of rows that differs most from the reference."""

import math
from typing import NamedTuple

import numpy as np

from mlw_plugins.methods.online.features import LIMIT
from mlw_plugins.methods.online.statistic import moments
from mlw_plugins.runtime.jit import compiled, inner
from mlw_plugins.storage import checks

# Without these limits, the last of a few scattered odd rows would stand for them all.
_FEWEST_ROWS = 3
_LONGEST_ROW = 1.5  # In the joint features, as a multiple of the usual length.


class ReferenceMoments(NamedTuple):
    """The reference's features. Each array has a row for them, and one for their squares, which show a spread."""

    n_rows: int
    n_local: int
    means: np.ndarray
    variances: np.ndarray
    margins: np.ndarray
    freedom: float  # The effective number of joint features.

    def deviations(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The local features' sums over these rows in standard errors, and the weights that made them so."""
        size, local = len(features), slice(self.n_local)
        spreads = np.sqrt(size * (1 + size / self.n_rows) * self.variances[0, local]) + self.margins[0, local]
        return (features[:, local].sum(axis=0) - size * self.means[0, local]) / spreads, 1 / spreads

    def changed_rows(self, features: np.ndarray) -> int:
        """How many of these rows, counting back from the last, probably follow the change."""
        return _changed_rows(features, *self)

    def facts(self, n_local: int, n_joint: int) -> checks.Facts:
        arrays = self.means, self.variances, self.margins
        yield "baseline", all(checks.is_array(array, np.float64, 2, n_local + n_joint) for array in arrays)
        yield "baseline", 0 < self.n_rows < 2**62 and self.n_local == n_local and 0 < self.freedom <= n_joint + 1
        yield "baseline", (abs(self.means) <= LIMIT).all() and (self.variances >= 0).all() and (self.margins > 1).all()


def fit_baseline(features: np.ndarray, n_local: int) -> ReferenceMoments:
    every = np.ones((1, len(features)))
    both = moments(features, every), moments(features.astype(np.float64) ** 2 / LIMIT, every)
    means, variances, margins = map(np.vstack, zip(*both, strict=True))
    joint = features[:, n_local:] - means[0, n_local:]
    covariance = joint.T @ joint / len(joint) + np.eye(joint.shape[1])
    freedom = float(np.trace(covariance) ** 2 / (covariance**2).sum())
    return ReferenceMoments(len(features), n_local, means, variances, margins, freedom)


@compiled
def _changed_rows(
    features: np.ndarray,
    n_rows: int,
    n_local: int,
    means: np.ndarray,
    variances: np.ndarray,
    margins: np.ndarray,
    freedom: float,
) -> int:
    """Each length is judged by a log likelihood ratio, less its own logarithm: alarms mostly follow a change soon."""
    sums, squares, joint_sums = np.zeros(n_local), np.zeros(n_local), np.zeros(features.shape[1] - n_local)
    spreads, trace, best, most = np.sqrt(variances), 1.0 + variances[0, n_local:].sum(), 1, -np.inf
    for size in range(1, len(features) + 1):
        row, root = features[len(features) - size], math.sqrt(size * (1 + size / n_rows))
        for k in range(n_local):
            sums[k] += row[k] - means[0, k]
            squares[k] += float(row[k]) * row[k] / LIMIT - means[1, k]
        largest = max(
            _largest(sums, root, spreads[0], margins[0], n_local),
            _largest(squares, root, spreads[1], margins[1], n_local),
        )
        ratio = max(_add_joint(joint_sums, row[n_local:], means[0, n_local:], trace) / (root * root * trace), 1.0)
        evidence = max(largest * largest / 2 - math.log(2 * n_local), freedom / 2 * (ratio - 1 - math.log(ratio)))
        if size <= _FEWEST_ROWS or evidence - math.log(size) > most:
            best, most = size, evidence - math.log(size)
    return best


@inner
def _add_joint(sums: np.ndarray, row: np.ndarray, means: np.ndarray, trace: float) -> float:
    """Add a row, shortened if it is long, and return the sums' squared length."""
    own = total = 0.0
    for k in range(len(sums)):
        own += (row[k] - means[k]) * (row[k] - means[k])
    share = 1 / max(1.0, math.sqrt(own / trace) / _LONGEST_ROW)
    for k in range(len(sums)):
        sums[k] += share * (row[k] - means[k])
        total += sums[k] * sums[k]
    return total


@inner
def _largest(sums: np.ndarray, root: float, spreads: np.ndarray, margins: np.ndarray, count: int) -> float:
    largest = np.int32(0)
    for k in range(count):  # As in `local_and_joint`, floats are compared by their bits.
        deviation = np.float32(abs(sums[k]) / (root * spreads[k] + margins[k]))
        largest = np.int32(max(largest, deviation.view(np.int32)))
    return float(np.int32(largest).view(np.float32))
