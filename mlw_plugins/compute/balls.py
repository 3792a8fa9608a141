"""The search for balls around candidates in which one sample outnumbers the other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlw_plugins.compute.likelihood import entropy_table, log_ratio, raise_records
from mlw_plugins.permutation.labellings import WORD, Labellings
from mlw_plugins.runtime.jit import compiled, inner

OVER, UNDER = 0, 1
_LARGEST_SHARE = 0.55  # A larger ball is better told by what lies outside it.
_EVIDENCE, _SQUARED_RADIUS, _INSIDE = range(3)


@dataclass(frozen=True, eq=False)
class BallScan:
    """Each centre's best ball in each direction, and each labelling's best ball of all."""

    best: np.ndarray  # By centre, direction and field.
    records: np.ndarray

    @property
    def evidence(self) -> np.ndarray:
        return self.best[:, :, _EVIDENCE]

    @property
    def squared_radii(self) -> np.ndarray:
        return self.best[:, :, _SQUARED_RADIUS]

    @property
    def n_inside(self) -> np.ndarray:
        return self.best[:, :, _INSIDE]

    @staticmethod
    def joined(scans: Sequence["BallScan"]) -> "BallScan":
        return BallScan(np.concatenate([scan.best for scan in scans]), np.max([scan.records for scan in scans], axis=0))


def scan_counted(
    edges: np.ndarray, inside: np.ndarray, current: np.ndarray, labellings: Labellings, known: np.ndarray | None
) -> BallScan:
    """Records that are ``known`` from other centres let most balls be passed over. They are updated."""
    best, records = _empty(len(edges), labellings)
    size, known = labellings.n_rows, records if known is None else known
    records = known.copy()  # Other threads share them. A stale one only skips less.
    _scan_counted(edges, inside, current, size, labellings.n_current, entropy_table(size), best, records)
    np.maximum(known, records, out=known)
    return BallScan(best, records[: labellings.count])


def _empty(n_centres: int, labellings: Labellings) -> tuple[np.ndarray, np.ndarray]:
    """Until something better is found, a centre's ball holds every row, which is no evidence at all."""
    everything = [0, np.inf, labellings.n_rows]
    return np.tile(everything, (n_centres, 2, 1)), np.zeros(len(labellings.n_current))


@compiled
def _scan_counted(
    edges: np.ndarray,
    inside: np.ndarray,
    current: np.ndarray,
    size: int,
    n_current: np.ndarray,
    table: np.ndarray,
    best: np.ndarray,
    records: np.ndarray,
) -> None:
    for c in range(len(edges)):
        for w in range(current.shape[1]):
            _score_word(edges[c], inside[c], current[c, w], w, size, n_current, table, best[c], records)


@inner
def _score_word(
    edges: np.ndarray,
    inside: np.ndarray,
    counts: np.ndarray,
    w: int,
    size: int,
    n_current: np.ndarray,
    table: np.ndarray,
    best: np.ndarray,
    records: np.ndarray,
) -> None:
    sizes, own_records = n_current[w * WORD : (w + 1) * WORD], records[w * WORD : (w + 1) * WORD]
    for r in range(len(inside)):
        if r and inside[r] > _LARGEST_SHARE * size:
            break
        raise_records(inside[r], counts[r], size, sizes, table, own_records)
        if w == 0:
            observed, total = np.int64(counts[r, 0]), np.int64(sizes[0])
            ratio = log_ratio(inside[r], observed, size, total, table)  # type: ignore[arg-type]
            side = OVER if observed * size >= inside[r] * total else UNDER
            if ratio > best[side, _EVIDENCE] + 1e-9:
                best[side, _EVIDENCE], best[side, _SQUARED_RADIUS] = ratio, edges[r]
                best[side, _INSIDE] = inside[r]
