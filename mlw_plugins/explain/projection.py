"""A two-dimensional map of both samples, turned so that the findings show."""

from dataclasses import dataclass

import numpy as np

from mlw_plugins.scans.pool import Pool
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

_MAP_ROWS = 800  # From each sample.
_NEW_DIRECTION = 0.3  # The least part of a direction that must be new for it to become an axis.


@stored("projection")
@dataclass(frozen=True, eq=False)
class Projection:
    """Map coordinates, in no unit, for some random rows of each sample, and those rows' positions."""

    reference: np.ndarray
    current: np.ndarray
    reference_positions: np.ndarray
    current_positions: np.ndarray

    def _facts(self) -> checks.Facts:
        for name in ("reference", "current"):
            yield name, checks.is_array(points := getattr(self, name), checks.FLOATS, None, 2)
            yield f"{name}_positions", checks.are_indices(getattr(self, f"{name}_positions"), np.inf, len(points))


def project(pool: Pool, towards: list[np.ndarray], landmarks: np.ndarray) -> tuple[Projection, np.ndarray]:
    """The map and the landmarks' places on it.

    The axes point from the middle of the data ``towards`` the first findings, and then along the
    principal components, which by themselves would hide a small cluster.
    """
    rng = pool.rng("map")
    sides = pool.ids[~pool.is_current], pool.ids[pool.is_current]
    ids = [np.sort(rng.choice(side, min(len(side), _MAP_ROWS), replace=False)) for side in sides]
    encoder, gains = pool.source.encoder, np.ones(landmarks.shape[1], np.float32)
    for space in encoder.spaces:  # However faint text is in distances, a topic must show.
        gains[encoder.vector_blocks[space.column]] = 1 / space.weight
    matrix, landmarks = pool.rows(np.concatenate(ids)).matrix * gains, landmarks * gains
    towards = [point * gains for point in towards]
    # One wild row must not set the axes or the range.
    limit = 4 * np.quantile(np.abs(matrix).max(axis=1), 0.99) + 1e-9
    limit = max([limit, *(2 * np.abs(point).max() for point in towards)])
    matrix = matrix.clip(-limit, limit)
    middle = matrix.mean(axis=0)
    matrix -= middle

    sketch = rng.standard_normal((matrix.shape[1], min(6, matrix.shape[1]))).astype(np.float32)
    for _ in range(4):
        sketch = np.linalg.qr(matrix.T @ (matrix @ sketch / np.float32(limit) / np.float32(limit)))[0]
    axes: list[np.ndarray] = []
    for direction in [*(point - middle for point in towards), *sketch.T]:
        new = direction - sum(axis * (axis @ direction) for axis in axes)
        if len(axes) < 2 and np.linalg.norm(new) > _NEW_DIRECTION * np.linalg.norm(direction):
            axes.append(new / np.linalg.norm(new))

    points = np.concatenate([matrix, landmarks.clip(-limit, limit) - middle]) @ np.array(axes).T
    points = points.astype(np.float64) / (points.std() or 1)
    if len(axes) == 1:  # Rows on a line are spread out at random, to be seen.
        points = np.column_stack([points, rng.uniform(-1, 1, len(points))])
    reference, current, places = np.split(points, [len(ids[0]), len(matrix)])
    return Projection(reference, current, ids[0], ids[1] - pool.source.n_reference), places
