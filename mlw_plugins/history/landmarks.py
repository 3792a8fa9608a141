"""A row's nearest landmark, and its distance from it, as tokens. They watch many columns at once, text and images."""

from dataclasses import dataclass

import numpy as np

from mlw_plugins.encoding.embedding.embedder import Embedder
from mlw_plugins.encoding.embedding.ngrams import Ngrams
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

N_LANDMARKS, N_DISTANCES = 64, 128
_FEWEST_ROWS, _ROUNDS = 5, 4  # A landmark is the mean of several rows, so that it gives away none.
_FITTED_ROWS = 4096
_PER_OCTAVE = 16


@stored("history/landmarks")
@dataclass(frozen=True, eq=False)
class Landmarks:
    """Of one column of text or images, which has a ``source``; or of several ``columns`` of numbers.

    Numbers stand as they are if ``is_raw``, as an embedding's do, and otherwise by their range tokens.
    """

    columns: tuple[str, ...]
    source: Ngrams | Embedder | None
    is_raw: bool
    origin: np.ndarray
    centres: np.ndarray
    reach: float  # A usual squared distance from the nearest centre.
    shares: np.ndarray  # Of the rows that they were fitted to.

    def tokens(self, vectors: np.ndarray) -> np.ndarray:
        """By view and row. A row without a vector is a gap."""
        if not vectors.shape[1]:
            return np.zeros((2, len(vectors)), np.uint16)
        nearest, squared = _nearest(_moved(vectors, self.origin), self.centres)
        octaves = np.log2(np.maximum(squared / self.reach, 1e-9)) / 2
        distances = np.clip(N_DISTANCES / 2 + _PER_OCTAVE * octaves, 1, N_DISTANCES - 1)
        is_known = vectors.any(axis=1) if self.source else True
        return np.array([(1 + nearest) * is_known, distances * is_known], np.uint16)

    def _facts(self) -> checks.Facts:
        yield "origin", checks.is_array(self.origin, np.float32, None)
        yield "centres", checks.is_array(self.centres, np.float32, None, len(self.origin))
        yield "centres", 0 < len(self.centres) <= N_LANDMARKS and 0 < self.reach < np.inf
        yield "shares", checks.is_array(self.shares, np.float64, len(self.centres)) and (self.shares >= 0).all()
        yield "source", not isinstance(self.source, Embedder) or self.source.revision  # Or it could start a download.


def fit_landmarks(
    columns: tuple[str, ...],
    source: Ngrams | Embedder | None,
    is_raw: bool,
    vectors: np.ndarray,
    rng: np.random.Generator,
) -> Landmarks:
    """A few rounds of k-means from random rows."""
    vectors = vectors[rng.permutation(len(vectors))[:_FITTED_ROWS]]
    origin = _moved(vectors, np.zeros(vectors.shape[1], np.float32)).mean(axis=0)
    rows = _moved(vectors, origin)
    centres = rows[: np.clip(len(rows) // (3 * _FEWEST_ROWS), 1, N_LANDMARKS)]
    for _ in range(_ROUNDS):
        members = (_nearest(rows, centres)[0] == np.arange(len(centres))[:, None]).astype(np.float32)
        members = members[members.sum(axis=1) >= min(_FEWEST_ROWS, len(rows))]
        centres = members @ rows / members.sum(axis=1, keepdims=True)
    nearest, squared = _nearest(rows, centres)
    reach = max(float(squared.mean()), 1e-3 * float(np.square(rows).sum(axis=1).mean()), 1e-30)
    shares = np.bincount(nearest, minlength=len(centres)) / len(rows)
    return Landmarks(columns, source, is_raw, origin, centres, reach, shares)


def _moved(vectors: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """A gap lies at the origin, and squares stay finite in float32."""
    if vectors.dtype != np.float64:  # Tokens, or a model's vectors.
        return vectors - origin
    return np.nan_to_num(vectors.clip(-1e15, 1e15).astype(np.float32) - origin)


def _nearest(rows: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    partial = rows @ (-2 * centres.T)
    partial += np.square(centres).sum(axis=1)
    nearest = partial.argmin(axis=1)
    return nearest, partial[np.arange(len(rows)), nearest] + np.einsum("ij,ij->i", rows, rows)
