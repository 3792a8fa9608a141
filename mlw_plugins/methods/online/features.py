"""The online detector's features of a row: small whole numbers, whose sums over a window are exact.

A row has *local* features, each watched alone: its kernel value at the first landmarks at three bandwidths, and
its own coordinates. It also has *joint* features, watched together: its coordinates in the span of all the landmarks,
partly whitened, in which the distance between two means is a regularised Fisher discriminant.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlw_plugins.compute.kernels import CustomKernel, Kernel
from mlw_plugins.encoding.encoder import Encoder
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.methods.nystroem import kernel_matrix, principal_axes
from mlw_plugins.runtime.jit import compiled

N_BANDWIDTHS = 3
LIMIT = 4096  # The largest feature.
LIMIT_IN_SPREADS = 4.0  # No one row, however wild, can raise an alarm.
_BLOCK_ROWS = 256
_MOST_WATCHED = 64  # Landmarks with local features.
_RIDGE = 0.005  # The share of the total variance below which a direction is not magnified further.
_MOST_COORDINATES = {True: 1024, False: 128}  # For scaled columns, and for raw ones such as pixels.
_LEAST_KERNEL_SPREAD = 1e-7
_LEAST_COORDINATE_SPREAD = 1e-3  # Rounding a constant column differently is not drift.


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """The order is: kernel values, coordinates, gaps that have no coordinate, and then the joint features."""

    encoder: Encoder
    kernel: Kernel
    landmarks: np.ndarray
    basis: np.ndarray  # From kernel values to joint features.
    origins: np.ndarray
    gains: np.ndarray
    has_level_gaps: bool = False  # Release 0.1 had no feature for a category's gaps.

    @cached_property
    def n_coordinates(self) -> int:
        return self.encoder.width if self.encoder.width <= _MOST_COORDINATES[self.encoder.scaled] else 0

    @cached_property
    def gapless(self) -> np.ndarray:
        """The columns with no coordinate for a gap: numbers that had none in the reference, and categories."""
        numbers = np.setdiff1d(self.encoder.numbers, self.encoder.gappy)
        return np.append(numbers, self.encoder.categories) if self.has_level_gaps and self.n_coordinates else numbers

    @cached_property
    def n_kernel(self) -> int:
        return N_BANDWIDTHS * min(len(self.landmarks), _MOST_WATCHED)

    @cached_property
    def n_local(self) -> int:
        n_gaps = len(self.gapless) if self.n_coordinates else 1
        return self.n_kernel + self.n_coordinates + n_gaps

    @cached_property
    def columns(self) -> np.ndarray:
        """The column behind each local feature after the kernel values; none if the rows are too wide for that."""
        if not self.n_coordinates:
            return np.zeros(0, dtype=np.int64)
        encoder = self.encoder
        levels = np.repeat(encoder.categories, [encoder.n_levels(column) for column in encoder.categories])
        return np.concatenate([encoder.numbers, encoder.gappy, levels, self.gapless]).astype(np.int64)

    def of(self, rows: Rows) -> np.ndarray:
        """A row's features are the same alone and among others."""
        step = 1 if isinstance(self.kernel, CustomKernel) else _BLOCK_ROWS  # A user's function may round by shape.
        if len(rows) <= step:
            return _rounded(self._measure(rows), self.origins, self.gains)
        return np.concatenate([self.of(rows[start : start + step]) for start in range(0, len(rows), step)])

    def _measure(self, rows: Rows) -> np.ndarray:
        values = _kernel_values(self.kernel, self.landmarks, rows.matrix)
        return _lay_out(values, rows.matrix, rows.readings, self.n_coordinates, self.gapless, self.n_local, self.basis)


def fit_feature_map(encoder: Encoder, kernel: Kernel, landmarks: np.ndarray, rows: Rows) -> FeatureMap:
    """``rows`` must not include the landmarks, since no new row lies as close to a landmark as itself."""
    eigenvalues, vectors = principal_axes(_kernel_values(kernel, landmarks, landmarks))
    # Unwhitened, a few loud directions drown the rest. The variances are the landmarks' own, since any that came
    # from ``rows`` would make those rows look tamer than new ones.
    variances = eigenvalues * vectors.var(axis=0)
    variances = variances + _RIDGE * variances.sum() + _LEAST_KERNEL_SPREAD**2
    basis = np.ascontiguousarray((vectors * np.sqrt(variances.min() / variances / eigenvalues)).T)
    draft = FeatureMap(encoder, kernel, landmarks, basis, np.zeros(0), np.zeros(0), has_level_gaps=True)
    measures = draft._measure(rows)
    spreads, n_kernel = np.maximum(measures.std(axis=0), _LEAST_KERNEL_SPREAD), draft.n_kernel
    spreads[n_kernel : draft.n_local] = np.maximum(spreads[n_kernel : draft.n_local], _LEAST_COORDINATE_SPREAD)
    spreads[draft.n_local :] = spreads[draft.n_local :].max()  # One scale keeps their geometry.
    return replace(draft, origins=measures.mean(axis=0), gains=LIMIT / LIMIT_IN_SPREADS / spreads)


def _kernel_values(kernel: Kernel, landmarks: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Like `kernel_matrix`, whose matrix product would round a row differently alone and among others."""
    if isinstance(kernel, CustomKernel):
        return kernel_matrix(kernel, landmarks, matrix)
    squared = np.empty((len(matrix), len(landmarks)))
    _squared_distances(np.ascontiguousarray(matrix), landmarks, squared)
    return kernel.values(squared)


@compiled
def _squared_distances(matrix: np.ndarray, landmarks: np.ndarray, squared: np.ndarray) -> None:
    for i in range(len(matrix)):
        for landmark in range(len(landmarks)):
            total = np.float32(0)
            for k in range(matrix.shape[1]):
                step = matrix[i, k] - landmarks[landmark, k]
                total += step * step
            squared[i, landmark] = total


@compiled
def _lay_out(
    values: np.ndarray,
    matrix: np.ndarray,
    readings: np.ndarray,
    n_coordinates: int,
    gapless: np.ndarray,
    n_local: int,
    basis: np.ndarray,
) -> np.ndarray:
    n_landmarks = values.shape[1]
    n_watched = min(n_landmarks, _MOST_WATCHED)
    measures = np.zeros((len(values), n_local + len(basis)))
    for i in range(len(values)):
        for landmark in range(n_watched):
            value = values[i, landmark]
            for bandwidth in range(N_BANDWIDTHS):
                measures[i, bandwidth * n_watched + landmark] = value
                value = value**4 if value > 1e-15 else 0.0  # The fourth power halves a Gaussian's bandwidth.
        start = N_BANDWIDTHS * n_watched
        for k in range(n_coordinates):
            measures[i, start + k] = matrix[i, k]
        for k in range(len(gapless)):
            if not np.isfinite(readings[i, gapless[k]]):
                measures[i, min(start + n_coordinates + k, n_local - 1)] = 1.0
        for k in range(len(basis)):
            total = 0.0
            for landmark in range(n_landmarks):
                total += basis[k, landmark] * values[i, landmark]
            measures[i, n_local + k] = total
    return measures


@compiled
def _rounded(measures: np.ndarray, origins: np.ndarray, gains: np.ndarray) -> np.ndarray:
    features = np.empty(measures.shape, np.int16)
    for i in range(len(measures)):
        for k in range(measures.shape[1]):
            features[i, k] = np.rint(min(max((measures[i, k] - origins[k]) * gains[k], -LIMIT), LIMIT))
    return features
