"""The columns' ranks within each stratum, summed over each segment's current rows under every labelling."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from mlw_plugins.common.notes import note
from mlw_plugins.compute.laws import normal_scores
from mlw_plugins.encoding.encoder import Encoder
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.permutation.labellings import WORD, unpack
from mlw_plugins.permutation.matching import places_within
from mlw_plugins.runtime.workers import steps
from mlw_plugins.scans.graph import main_axes
from mlw_plugins.scans.pool import Pool

_MOST_SEGMENTS = 2000
_MOST_NUMBERS, _MOST_FLAGS, _MOST_OF_SPACES = 128, 64, 8
_HELD_CELLS = 2**23
_ROWS_AT_ONCE = 4096
_TOO_MANY = "Only the {most:,} largest of {total:,} segments get a verdict of their own. All are in the overall test."


@dataclass(frozen=True, eq=False)
class SegmentFeatures:
    """Some of the pool's rows, sorted by segment. Each feature has a mean of 0 in each stratum."""

    places: np.ndarray
    values: np.ndarray
    owners: np.ndarray  # Each feature's column, or -1 for a mix of many.
    codes: np.ndarray  # The segments that get a verdict.
    spans: list[slice]  # Their rows.


@dataclass(frozen=True, eq=False)
class SegmentScan:
    features: SegmentFeatures
    statistics: np.ndarray  # By segment and labelling, on one scale.
    squares: np.ndarray  # By segment and feature: the observed squared standard score.
    overall: np.ndarray  # By labelling, for all the segments together.

    @property
    def codes(self) -> np.ndarray:
        return self.features.codes


def scan_segments(pool: Pool) -> SegmentScan:
    return pool.remember("segments", partial(_scan, pool))


def _scan(pool: Pool) -> SegmentScan:
    features, contexts = pool.keep("segment features", partial(_features, pool)), pool.design.contexts
    words, count = pool.labellings.words[: -(-pool.n_labellings // WORD), features.places], pool.n_labellings
    of_row = pool.design.scheme.chances(pool.ids, pool.is_current).astype(np.float32)[features.places, None]

    def test(span: slice) -> tuple[np.ndarray, np.ndarray]:
        values, own = features.values[span], of_row[span]
        sums = np.zeros((3, values.shape[1], count))  # Of the labels, and their second and third cumulants.
        for part in steps(len(values), _ROWS_AT_ONCE):
            chances, held = own[part], values[part].T
            sums[0] += held @ (unpack(words[:, span][:, part], count) - chances)
            sums[1] += np.square(held) @ (chances * (1 - chances))
            sums[2] += (np.square(held) * np.abs(held)) @ (chances * (1 - chances) * np.abs(1 - 2 * chances))
        scales = (sums[1] > 1e-6) / np.sqrt(np.maximum(sums[1], 1e-6))
        scores = sums[0] * scales
        # Bernstein's term keeps one row of a small sample from looking like a miracle.
        damped = np.square(scores) / (1 + np.abs(scores) * sums[2] * scales**3 / 3)
        by_sum = normal_scores(
            np.square(scores).sum(axis=0), *_law(values * scales[:, 0].astype(np.float32), own[:, 0])
        )
        excess = damped.max(axis=0) - 2 * np.log(max(1, np.count_nonzero(scales[:, 0])))
        return np.maximum(by_sum, np.sign(excess) * np.sqrt(np.abs(excess))), damped[:, 0]

    overall = test(slice(None))
    each = [overall] if len(contexts.members) == 1 else list(map(test, features.spans))  # type: ignore[union-attr]
    statistics, squares = map(np.array, zip(*each, strict=True))
    return SegmentScan(features, statistics, squares, overall[0])


def _law(values: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, spread and skewness of a sum of squared scores. Each row's product with itself hardly varies."""
    variances, lengths = chances * (1 - chances), np.einsum("ij,ij->i", values, values)
    covariance = ((values.T * variances) @ values).astype(np.float64)
    whole = 2 * np.sum(covariance**2)
    variance = whole - 2 * np.sum((variances * lengths) ** 2)
    variance += np.sum(variances * (1 - 4 * variances) * (lengths - lengths.mean()) ** 2)
    skewness = 8 * np.sum(covariance @ covariance * covariance) / max(whole, 1e-12) ** 1.5
    return np.trace(covariance), np.sqrt(max(variance, whole / 8, 1e-12)), np.clip(skewness, 0.1, 8**0.5)


def _features(pool: Pool) -> SegmentFeatures:
    assert pool.design.contexts is not None
    segments, strata = pool.design.contexts.segments[pool.ids], pool.strata
    reading, n_numbers, owners = _coordinates(pool)
    sizes = np.bincount(segments)
    most = _most_rows(sizes, _HELD_CELLS // (n_numbers + len(owners)))
    places = np.flatnonzero(places_within(segments, pool.rng("segments")) < most)
    if len(places) < len(pool):
        pool.notes.approximations.append(f"Each segment was judged by at most {most:,} random rows.")
    values = np.concatenate(list(pool.map(partial(_read, reading, np.sort(pool.ids[places])), "Segments")))
    order = np.argsort(segments[places], kind="stable")
    places, values = places[order], values[order]

    ranks = pd.DataFrame(values[:, :n_numbers]).groupby(strata[places]).rank().to_numpy(np.float32)
    ranks = (2 * ranks - 1) / np.bincount(strata[places])[strata[places], None].astype(np.float32) - 1
    # Stretching the ends makes ranks about as good as values for normal data, and lets a tail count.
    ranks = np.arctanh(ranks * np.float32(0.9))
    table = pd.DataFrame(np.hstack([ranks, values[:, n_numbers:], np.square(ranks)]))
    values = (table - table.groupby(strata[places]).transform("mean")).to_numpy(np.float32)

    codes, starts, counts = np.unique(segments[places], return_index=True, return_counts=True)
    kept = np.sort(np.argsort(-sizes[codes], kind="stable")[:_MOST_SEGMENTS])
    if len(kept) < len(codes):
        pool.notes.warnings.append(note("many-segments", _TOO_MANY, most=_MOST_SEGMENTS, total=len(codes)))
    spans = [slice(start, start + count) for start, count in zip(starts[kept], counts[kept], strict=True)]
    return SegmentFeatures(
        places, np.ascontiguousarray(values), np.append(owners, owners[:n_numbers]), codes[kept], spans
    )


def _coordinates(pool: Pool) -> tuple[np.ndarray, int, np.ndarray]:
    """The encoded coordinates to read, or axes to project on; how many are numbers; and each one's column."""
    encoder, matrix = pool.source.encoder, pool.sketch.matrix
    if (n_numbers := len(encoder.numbers)) > _MOST_NUMBERS or encoder.is_only_vectors:
        axes = main_axes(matrix, pool.rng("axes"))
        return axes.T, len(axes), np.full(len(axes), -1)
    spreads = matrix[:, n_numbers:].var(axis=0)
    n_plain = len(spreads) - sum(space.width for space in encoder.spaces)
    flags = [np.argsort(-spreads[:n_plain], kind="stable")[:_MOST_FLAGS]]
    flags.append(n_plain + np.argsort(-spreads[n_plain:], kind="stable")[:_MOST_OF_SPACES])
    kept = np.append(np.arange(n_numbers), n_numbers + np.sort(np.concatenate(flags)))
    return kept, n_numbers, _owners(encoder)[kept]


def _owners(encoder: Encoder) -> np.ndarray:
    levels = encoder.categories.repeat([encoder.n_levels(at) for at in encoder.categories])
    spaces = [np.full(space.width, space.column) for space in encoder.spaces]
    owners = np.concatenate([encoder.numbers, encoder.gappy, levels, *spaces, [-1]]).astype(np.int64)
    return np.where(np.isin(owners, encoder.embedding), -1, owners)


def _most_rows(sizes: np.ndarray, room: int) -> int:
    """The largest cap on each segment's rows under which all of them fit."""
    ascending = np.sort(sizes)
    caps = (room - np.cumsum(ascending) + ascending) // np.arange(len(sizes), 0, -1)
    return int(max(2, caps[np.argmax(caps < ascending)])) if sizes.sum() > room else int(ascending[-1])


def _read(reading: np.ndarray, ids: np.ndarray, rows: Rows) -> np.ndarray:
    matrix = rows.matrix[ids[np.searchsorted(ids, rows.ids) % len(ids)] == rows.ids]
    return matrix[:, reading] if reading.ndim == 1 else matrix @ reading
