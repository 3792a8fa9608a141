"""A small histogram of each column, for both samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlw_plugins.encoding.columns import OTHER, Column
from mlw_plugins.scans.columns import Binning, Counts
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

MOST_LEVELS = 24
_LEVEL_FORMS = ("category", "boolean")
_LATEST_SECOND = 2.0**62


@stored("histogram")
@dataclass(frozen=True, kw_only=True)
class Histogram:
    """One column's rows in both samples. With ``include_values=False`` it has neither edges nor levels.

    Attributes
    ----------
    reference, current
        The rows in each bar.
    edges
        For numbers and times, one more than there are bars. A bar holds its lower edge, and the last one both.
    levels
        For a category, each bar's level: the 24 with the largest share of either sample, then "(other)".
    reference_missing, current_missing
        The rows with a gap, which are in no bar.
    new_levels, n_new_rows
        Those of ``levels`` that the reference lacks; and the current rows with any level that it lacks.
    """

    reference: tuple[int, ...]
    current: tuple[int, ...]
    edges: tuple[float | str, ...] | None = None
    levels: tuple[str, ...] | None = None
    reference_missing: int = 0
    current_missing: int = 0
    new_levels: tuple[str, ...] = ()
    n_new_rows: int = 0

    def _facts(self) -> checks.Facts:
        yield "current", len(self.current) == len(self.reference)
        yield "edges", self.edges is None or len(self.edges) == len(self.reference) + 1
        yield "levels", self.levels is None or len(self.levels) == len(self.reference)


@stored("histograms")
@dataclass(frozen=True, eq=False)
class Histograms:
    """The histograms of many columns, as arrays."""

    heights: np.ndarray  # By column, bar and side, padded with zeros.
    n_bars: np.ndarray
    missing: np.ndarray  # By column and side.
    n_new_rows: np.ndarray
    ranges: np.ndarray  # By column, the outermost edges; NaN where there are none to show.
    levels: dict[int, tuple[str, ...]]
    time_forms: dict[int, str]

    def __getitem__(self, at: int) -> Histogram:
        reference, current = map(tuple, self.heights[at, : self.n_bars[at]].T.tolist())
        levels = self.levels.get(at)
        return Histogram(
            reference=reference,
            current=current,
            edges=self._edges(at),
            levels=levels,
            reference_missing=int(self.missing[at, 0]),
            current_missing=int(self.missing[at, 1]),
            new_levels=tuple(
                level for level, n in zip(levels or (), reference, strict=False) if not n and level != OTHER
            ),
            n_new_rows=int(self.n_new_rows[at]),
        )

    def _edges(self, at: int) -> tuple[Any, ...] | None:
        (low, high), n_bars = self.ranges[at].tolist(), int(self.n_bars[at])
        if np.isnan(low):
            return None
        edges = low, *(k * ((high - low) / n_bars) + low for k in range(1, n_bars)), high
        return tuple(map(Column("", self.time_forms.get(at, "number")).show, edges))

    def _facts(self) -> checks.Facts:
        yield "heights", checks.is_array(self.heights, np.int32, None, None, 2)
        n, width = self.heights.shape[:2]
        yield "n_bars", checks.are_indices(self.n_bars, width + 1, n)
        yield "missing", checks.is_array(self.missing, np.int64, n, 2)
        yield "n_new_rows", checks.is_array(self.n_new_rows, np.int64, n)
        yield "ranges", checks.is_array(self.ranges, np.float64, n, 2, finite=False)
        yield "levels", all(0 <= at < n and len(names) == self.n_bars[at] for at, names in self.levels.items())
        times = self.time_forms
        yield "time_forms", all(0 <= at < n and (np.abs(self.ranges[at]) < _LATEST_SECOND).all() for at in times)

    @staticmethod
    def of(columns: Sequence[Column], grid: Binning, counts: Counts, include_values: bool) -> "Histograms":
        """For one batch, with the dictionaries keyed by place among all the ``columns``."""
        heights = np.zeros((len(grid.columns), max(grid.bars.shape[1], MOST_LEVELS + 1), 2), np.int32)
        heights[:, : grid.bars.shape[1]] = counts.heights[:, :-1]
        has_values = counts.heights[:, :-1].any(axis=(1, 2))
        n_bars, n_new_rows = np.isfinite(grid.bars).sum(axis=1) * has_values, np.zeros(len(heights), np.int64)
        ranges = np.column_stack([grid.points[grid.starts[:-1]], grid.points[grid.starts[1:] - 1]])
        ranges[~(has_values & include_values)] = np.nan
        levels, time_forms = {}, {}
        for j, at in enumerate(grid.columns.tolist()):
            if columns[at].form in _LEVEL_FORMS:
                own = slice(grid.starts[j], grid.starts[j + 1])
                names, bars = _level_bars(columns[at], grid.points[own], cells := counts.cells[..., own])
                heights[j], ranges[j], n_bars[j] = 0, np.nan, len(names)
                heights[j, : len(names)], n_new_rows[j] = bars, cells[1][cells[0] == 0].sum()
                levels[at] = names
            elif columns[at].form != "number" and not np.isnan(ranges[j, 0]):
                time_forms[at] = columns[at].form
        shown = levels if include_values else {}
        return Histograms(heights, n_bars, counts.heights[:, -1].copy(), n_new_rows, ranges, shown, time_forms)

    @staticmethod
    def joined(batches: Sequence["Histograms"]) -> "Histograms":
        width = max(int(batch.n_bars.max()) for batch in batches)
        heights = [
            np.pad(b.heights[:, :width], [(0, 0), (0, max(0, width - b.heights.shape[1])), (0, 0)]) for b in batches
        ]
        arrays = ([getattr(batch, name) for batch in batches] for name in ("n_bars", "missing", "n_new_rows", "ranges"))
        n_bars, missing, n_new_rows, ranges = map(np.concatenate, arrays)
        levels = {at: names for batch in batches for at, names in batch.levels.items()}
        time_forms = {at: form for batch in batches for at, form in batch.time_forms.items()}
        return Histograms(np.concatenate(heights), n_bars, missing, n_new_rows, ranges, levels, time_forms)


def _level_bars(column: Column, points: np.ndarray, cells: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
    """The names of the bars, and their rows by bar and side."""
    rows, totals = cells[:, 0].T, cells.sum(axis=(1, 2))
    has_name = (points < len(column.levels)) | (column.form == "boolean")
    shares = (rows / np.maximum(totals, 1)).max(axis=1) * has_name
    shown = np.argsort(-shares, kind="stable")[: min(MOST_LEVELS, np.count_nonzero(shares))]
    names, rest = tuple(str(column.show(point)) for point in points[shown]), totals - rows[shown].sum(axis=0)
    return ((*names, OTHER), np.vstack([rows[shown], rest])) if rest.any() else (names, rows[shown])
