"""Drawing each text or image towards its neighbours, so that a topic becomes a tight cluster."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mlw_plugins.compute.kernels import Distances, euclidean
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.runtime.workers import Workers, steps
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

_NEIGHBOURS = 7  # An anchor is the first of its own.
_STEPS = 2
_OWN_WEIGHT = 0.1  # Keeps apart rows that have the same neighbours.
_LENGTH = 1024  # Vectors are whole numbers of this length, so their products are exact in any batch.
_ROWS_AT_ONCE = 512


@stored("smoother")
@dataclass(frozen=True, eq=False)
class Smoother:
    """Maps a row to the mean of the ``targets`` of its nearest ``anchors``, in some ``coordinates`` of the matrix."""

    coordinates: np.ndarray
    anchors: np.ndarray
    targets: np.ndarray

    def of(self, rows: Rows) -> np.ndarray:
        """Like `smooth`. The rows keep the result, since many regions ask for it."""
        return rows.keep(self, lambda: self.smooth(rows.matrix))

    def smooth(self, matrix: np.ndarray) -> np.ndarray:
        """Vectors of length 1."""
        anchors, targets = self.anchors.astype(np.float32), self.targets.astype(np.float32)
        smoothed = np.empty((len(matrix), len(self.coordinates)), np.float32)
        for part in steps(len(matrix), _ROWS_AT_ONCE):
            own = _whole(matrix[part][:, self.coordinates])
            smoothed[part] = _unit(targets[_nearest(own, anchors)].mean(axis=1) + np.float32(_OWN_WEIGHT) * own)
        return smoothed

    def metric(self, matrix: np.ndarray) -> Distances:
        """From centres that are smoothed already."""
        return euclidean(self.smooth(matrix))

    def _facts(self) -> checks.Facts:
        yield "coordinates", checks.are_indices(self.coordinates, np.inf) and (n := len(self.coordinates))
        yield "anchors", checks.is_array(self.anchors, np.int16, None, n) and len(self.anchors)
        yield "targets", checks.is_array(self.targets, np.int16, *self.anchors.shape)


def fit_smoother(shuffled: np.ndarray, coordinates: np.ndarray, workers: Workers) -> Smoother:
    """The distinct rows are the anchors. Their targets come from a few steps of averaging on their neighbour graph."""
    anchors = _whole(shuffled[:, coordinates])
    anchors = anchors[sorted({row.tobytes(): at for at, row in enumerate(anchors + np.float32(0))}.values())]
    parts = list(steps(len(anchors), _ROWS_AT_ONCE))
    nearest = np.concatenate(list(workers.map(lambda part: _nearest(anchors[part], anchors), parts, "Topics")))
    starts = np.arange(len(anchors)).repeat(nearest.shape[1])
    links = sparse.csr_matrix((np.ones(nearest.size, np.float32), (starts, nearest.ravel())), (len(anchors),) * 2)
    links, targets = links + links.T, anchors
    for _ in range(_STEPS):
        targets = links @ targets / np.asarray(links.sum(axis=1))
    return Smoother(coordinates, anchors.astype(np.int16), np.rint(targets).astype(np.int16))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), np.float32(1e-12))


def _whole(vectors: np.ndarray) -> np.ndarray:
    return np.rint(_unit(np.ascontiguousarray(vectors)) * _LENGTH)


def _nearest(rows: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """A few passes for the largest product are quicker than a partition, and break ties alike on every machine."""
    products, each = rows @ anchors.T, np.arange(len(rows))
    nearest = np.empty((len(rows), int(np.clip(len(anchors) // 8, 1, _NEIGHBOURS))), np.int64)
    for column in nearest.T:
        column[:] = products.argmax(axis=1)
        products[each, column] = -np.inf
    return nearest
