"""Each column's values, counted finely for both samples and coarsely under every labelling.

A column's *points* are the distinct values among rows of the sketch. Each has two *cells*: the point itself, and
the values between it and the next. Cells are grouped in a few *bins*, for the test. *Bars* have equal widths.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import special

from mlw_plugins.compute.binning import deal_columns
from mlw_plugins.compute.counting import count_current
from mlw_plugins.encoding.encoder import column_ranges
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.permutation.labellings import count_bits
from mlw_plugins.scans.pool import Pool

Result = TypeVar("Result")

WIDE = 256  # With more columns than this, rows are images or embeddings, where one column says little.
_BINS, _WIDE_BINS = 32, 6
_POINT_CELLS, _FEWEST_POINT_ROWS = 2**19, 512
_TAIL_ROWS = 3  # The bins narrow towards a tail of about this many rows.
_HELD_CELLS, _STREAMED_CELLS = 2**19, 2**22  # A small batch stays in cache, but each streamed one costs a pass.


class Ranges(NamedTuple):
    low: np.ndarray
    high: np.ndarray
    n_values: np.ndarray


@dataclass(frozen=True, eq=False)
class Binning:
    """How a batch of columns is cut, without regard to sample."""

    columns: np.ndarray
    is_ordered: np.ndarray
    points: np.ndarray  # Ascending within each column, from its least value to its greatest.
    starts: np.ndarray  # Where each column's points begin, and last their number.
    owners: np.ndarray  # Each point's column, as a place in the batch.
    usual: np.ndarray  # The point at each column's median.
    bins: np.ndarray  # By cell and point.
    n_bins: int  # Gaps have one more bin, the last.
    bars: np.ndarray  # Lower edges by column, padded with infinity.


class Counts(NamedTuple):
    """A side is 0 for the reference and 1 for the current data."""

    cells: np.ndarray  # By side, cell and point.
    offsets: np.ndarray  # By side and point: the sum of the distances up from the point.
    heights: np.ndarray  # By column, bar and side. The last bar holds the gaps.
    moments: np.ndarray  # By column: the reference's sums of deviations from the usual point, and of their squares.
    sizes: np.ndarray  # By column and bin.
    current: np.ndarray  # By column, bin and labelling.


def sorted_columns(pool: Pool) -> np.ndarray:
    """By column, the ascending readings of the sketch or of its first rows, with each gap as infinity."""

    def sort() -> np.ndarray:
        sample, n_columns = pool.sketch.readings, pool.sketch.readings.shape[1]
        if n_columns > WIDE or not pool.exact:
            sample = sample[: max(_FEWEST_POINT_ROWS, _POINT_CELLS // n_columns)]
        ordered = sample.T.copy()
        np.copyto(ordered, np.inf, where=~np.isfinite(ordered))  # NumPy's vector sort is much slower with NaN.
        ordered.sort(axis=1)
        return ordered

    return pool.keep("sorted columns", sort)


def map_columns(pool: Pool, measure: Callable[[Binning, Counts], Result]) -> Iterator[Result]:
    """Apply ``measure`` to each batch of columns, in order."""
    columns, labellings = pool.source.encoder.columns, pool.labellings
    is_ordered, is_wide = np.array([column.form != "category" for column in columns]), len(columns) > WIDE
    n_bins, sample = _WIDE_BINS if is_wide else _BINS, sorted_columns(pool)
    ranges = _ranges(pool.sketch) if pool.exact else pool.fold(_ranges, "Column ranges", _widest)
    sides = np.array([len(pool) - labellings.n_current[0], labellings.n_current[0]])
    totals = labellings.n_current if labellings.chances is None else count_bits(labellings.words)
    cuts = _cut_shares(n_bins, max(_TAIL_ROWS / len(pool), 1 / sample.shape[1]))

    def run_batch(batch: slice) -> Result:
        grid = _cut(sample, batch, is_ordered[batch], Ranges(*(part[batch] for part in ranges)), cuts)
        count = partial(_count_block, grid)
        counts = count(pool.sketch, labellings.words) if pool.exact else Counts(*pool.fold(count, "Column tests"))
        _add_usual(grid, counts, sides, totals)
        return measure(grid, counts)

    per_column = max((n_bins + 1) * len(totals), len(pool) if pool.exact else sample.shape[1])
    step = max(1, (_HELD_CELLS if pool.exact else _STREAMED_CELLS) // per_column)
    batches = [slice(start, min(start + step, len(columns))) for start in range(0, len(columns), step)]
    return pool.resources.workers.map(run_batch, batches, "Column tests") if pool.exact else map(run_batch, batches)


def _ranges(rows: Rows, words: np.ndarray | None = None) -> Ranges:
    low, high, n_missing, _ = column_ranges(rows.readings)
    return Ranges(low, high, len(rows) - n_missing)


def _widest(a: Ranges, b: Ranges) -> Ranges:
    return Ranges(np.minimum(a.low, b.low), np.maximum(a.high, b.high), a.n_values + b.n_values)


def _cut_shares(n_bins: int, tail: float) -> np.ndarray:
    """The shares of rows below the cuts between bins. They are evenly spaced as normal scores."""
    reach = -special.ndtri(min(tail, 0.05))
    return special.ndtr(np.linspace(-reach, reach, n_bins + 1)[1:-1])


def _cut(sample: np.ndarray, batch: slice, is_ordered: np.ndarray, ranges: Ranges, cuts: np.ndarray) -> Binning:
    low, high = (np.where(ranges.n_values > 0, end, 0) for end in ranges[:2])
    ordered = np.empty((len(low), sample.shape[1] + 2))
    ordered[:, 0], ordered[:, 1:-1], ordered[:, -1] = low, sample[batch], np.inf
    n_known = np.count_nonzero(ordered < np.inf, axis=1) + 1
    ordered[np.arange(len(low)), n_known - 1] = high

    is_first = ordered < np.inf
    is_first[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
    places, firsts = np.flatnonzero(is_first), np.arange(len(low) + 1) * ordered.shape[1]
    starts = np.searchsorted(places, firsts)
    owners = np.arange(len(low)).repeat(np.diff(starts))
    below = places - firsts[owners]
    up_to = np.append(below[1:], 0)
    up_to[starts[1:] - 1] = n_known

    # By its middle rank, a value that is often repeated gets a bin to itself. So does each of a few values, and each
    # of a category's commonest levels, which come first.
    by_rank = np.searchsorted(cuts, np.array([(below + up_to) / 2, up_to]) / n_known[owners])
    by_value = np.minimum(np.arange(len(places)) - starts[owners] + [[0], [1]], len(cuts))
    bins = np.where((is_ordered & (np.diff(starts) > len(cuts) + 1))[owners], by_rank, by_value)
    usual = np.searchsorted(places, firsts[:-1] + n_known // 2, side="right") - 1
    columns, bars = np.arange(batch.start, batch.stop), _sturges_bars(low, high, ranges.n_values)
    return Binning(columns, is_ordered, ordered.ravel()[places], starts, owners, usual, bins, len(cuts) + 1, bars)


def _sturges_bars(low: np.ndarray, high: np.ndarray, n_values: np.ndarray) -> np.ndarray:
    """As `numpy.histogram_bin_edges` has them, rounding included. A range of 0, or beyond floats, has one bar."""
    with np.errstate(all="ignore"):
        span = high - low
        n_bars = np.ceil(span / (span / (np.log2(np.maximum(n_values, 1)) + 1)))
    is_cut = np.isfinite(n_bars)
    span, n_bars = np.where(is_cut, span, 0)[:, None], np.where(is_cut, n_bars, 1)[:, None]
    bars = np.minimum(np.arange(n_bars.max()), n_bars)
    return np.where(bars < n_bars, bars * (span / n_bars) + low[:, None], np.inf)


def _count_block(grid: Binning, rows: Rows, words: np.ndarray) -> Counts:
    n_columns, n_points = len(grid.columns), len(grid.points)
    totals = (
        np.zeros((2, 2, n_points), np.int32),
        np.zeros((2, n_points)),
        np.zeros((n_columns, grid.bars.shape[1] + 1, 2), np.int64),
        np.zeros((n_columns, 2)),
        sizes := np.zeros((n_columns, grid.n_bins + 1), np.int64),
    )
    order, cut = np.empty(n_columns * len(rows), np.int32), (grid.starts, grid.points, grid.bins, grid.bars)
    deal_columns(rows.readings, words[0] & 1, grid.columns[0], grid.points[grid.usual], *cut, *totals, order)
    stops = np.append(0, np.cumsum(sizes))
    current = np.diff(count_current(words, order[: stops[-1]], stops), axis=0)
    return Counts(*totals, current.reshape(*sizes.shape, -1))


def _add_usual(grid: Binning, counts: Counts, sides: np.ndarray, n_current: np.ndarray) -> None:
    """The rows that were not counted have their column's usual value."""
    each, home = np.arange(len(grid.columns)), grid.bins[0, grid.usual]
    skipped = sides - counts.heights.sum(axis=1)
    counts.cells[:, 0, grid.usual] += skipped.T
    counts.heights[each, np.count_nonzero(grid.bars <= grid.points[grid.usual, None], axis=1) - 1] += skipped
    counts.sizes[each, home] += skipped.sum(axis=1)
    counts.current[each, home] += n_current - counts.current.sum(axis=1, dtype=np.int32)
