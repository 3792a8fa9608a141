"""A verdict for each column, from the same permutations as the overall one."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from mlw_plugins.common.plain import to_plain
from mlw_plugins.explain.column_distances import order_distances, share_distances, total_variation
from mlw_plugins.explain.column_statistics import column_statistics, level_statistics
from mlw_plugins.explain.histograms import Histogram, Histograms
from mlw_plugins.explain.topics import topic_effect, topic_statistics
from mlw_plugins.permutation.schemes import Free
from mlw_plugins.permutation.step_down import step_down
from mlw_plugins.scans.columns import WIDE, Binning, Counts, map_columns
from mlw_plugins.scans.levels import scan_levels
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.topics import scan_topics
from mlw_plugins.sources.nested import whole_of
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

DISTANCES = "psi", "jensen_shannon", "wasserstein"
_LISTED_IF_WIDE = 32


@stored("column-test")
@dataclass(frozen=True, kw_only=True)
class ColumnTest:
    """Whether one column changed, and by how much.

    Attributes
    ----------
    p_value
        Adjusted for all the columns, so that the chance of flagging any unchanged one is at most alpha.
    is_drift
        ``p_value`` is at most alpha, and ``effect_size`` at least ``min_effect``. The overall verdict plays no part.
    effect_size
        From 0 to 1, an estimate of this column's total variation, gaps included.
    distances
        "psi", "jensen_shannon" and "wasserstein", as Evidently defines them; None where one does not apply.
    unadjusted_p_value
        As if this were the only column. It is never below 1 / (1 + the number of permutations).
    ks_distance
        Kolmogorov and Smirnov's: the largest gap between the distribution functions. None for a category.
    histogram
        Both samples' counts, with gaps and new levels.
    """

    p_value: float
    is_drift: bool
    effect_size: float
    distances: dict[str, float | None]
    unadjusted_p_value: float = field(repr=False)
    ks_distance: float | None = field(repr=False)
    histogram: Histogram = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values."""
        return to_plain(self)

    def _facts(self) -> checks.Facts:
        yield from checks.shares(self, "p_value", "unadjusted_p_value", "effect_size", "ks_distance")


@stored("column-tests")
@dataclass(frozen=True, eq=False, repr=False)
class ColumnTests(Mapping[str, ColumnTest]):
    """Column name to `ColumnTest`, the most drifted first. Each is made on access, as an image has thousands."""

    _names: tuple[str, ...] = ()
    _is_drift: np.ndarray = field(default_factory=partial(np.zeros, 0, bool))
    # By name: both p-values, the effect size, Kolmogorov and Smirnov's distance, and the DISTANCES.
    _figures: np.ndarray = field(default_factory=partial(np.zeros, (0, 7)))
    _columns: np.ndarray = field(default_factory=partial(np.zeros, 0, np.int64))  # Places among the histograms.
    _histograms: Histograms | None = None
    _coordinates: "ColumnTests | None" = None

    def __getitem__(self, name: str) -> ColumnTest:
        at = self._places[name]
        assert self._histograms is not None
        p_value, alone, effect_size = self._figures[at, :3].tolist()
        gap, *distances = (value if math.isfinite(value) else None for value in self._figures[at, 3:].tolist())
        return ColumnTest(
            p_value=p_value,
            is_drift=bool(self._is_drift[at]),
            effect_size=effect_size,
            distances=dict(zip(DISTANCES, distances, strict=True)),
            unadjusted_p_value=alone,
            ks_distance=gap,
            histogram=self._histograms[int(self._columns[at])],
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<tests of {len(self)} columns, {len(self.drifted)} drifted>"

    @property
    def drifted(self) -> list[str]:
        """The names of the columns that drifted."""
        return [self._names[at] for at in np.flatnonzero(self._is_drift)]

    @property
    def coordinates(self) -> "ColumnTests":
        """The tests of an embedding's coordinates. They mean nothing to a reader, so no output lists them."""
        return ColumnTests() if self._coordinates is None else self._coordinates

    @property
    def listed(self) -> list[str]:
        """The names that outputs list: all, or the first 32 of more than 256."""
        return list(self._names[: _LISTED_IF_WIDE if len(self) > WIDE else None])

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values, for the `listed` columns."""
        return {name: self[name].to_dict() for name in self.listed}

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self._names)}

    def _facts(self) -> checks.Facts:
        yield "coordinates", isinstance(self.coordinates, ColumnTests)
        yield "names", len(self._places) == (n := len(self))
        yield "is_drift", checks.is_array(self._is_drift, np.bool_, n)
        yield "figures", checks.is_array(self._figures, np.float64, n, 7, finite=False)
        yield "figures", ((self._figures[:, :3] >= 0) & (self._figures[:, :3] <= 1)).all()
        yield "columns", checks.are_indices(self._columns, len(self._histograms.n_bars) if self._histograms else 0, n)


class _Batch(NamedTuple):
    statistics: np.ndarray
    figures: np.ndarray
    histograms: Histograms


def compare_columns(pool: Pool, min_effect: float = 0.0, include_values: bool = True) -> ColumnTests:
    """P-values rest on the tested rows. Sizes, distances and histograms count every matched row."""
    encoder, tested, independent = pool.source.encoder, pool.tested, isinstance(pool.design.scheme, Free)
    columns = encoder.columns
    test = partial(column_statistics, labellings=tested.labellings, independent=independent)

    def describe(grid: Binning, counts: Counts, statistics: np.ndarray, inflation: np.ndarray) -> _Batch:
        wasserstein, gap = order_distances(grid, counts)
        figures = np.column_stack(
            [total_variation(counts, inflation), gap, *share_distances(grid, counts), wasserstein]
        )
        return _Batch(statistics, figures, Histograms.of(columns, grid, counts, include_values))

    if tested is pool.matched:
        batches = list(map_columns(pool, lambda grid, counts: describe(grid, counts, *test(grid, counts))))
    else:
        known = [*map(np.concatenate, zip(*map_columns(tested, test), strict=True))]
        batches = list(
            map_columns(pool.matched, lambda grid, counts: describe(grid, counts, *(a[grid.columns] for a in known)))
        )
    statistics, figures = np.concatenate([b.statistics for b in batches]), np.concatenate([b.figures for b in batches])
    for scan in scan_levels(tested):
        statistics[scan.column] = np.maximum(statistics[scan.column], level_statistics(scan, independent))
    for topics in scan_topics(tested):
        if (at := topics.column) is not None:
            statistics[at] = np.maximum(statistics[at], topic_statistics(topics))
            figures[at] = [max(figures[at, 0], topic_effect(pool, topics)), *[np.nan] * (figures.shape[1] - 1)]

    # A column of numbers beside text is followed by one for its forms, under the same name.
    is_first = np.array([not at or column.name != columns[at - 1].name for at, column in enumerate(columns)])
    for at in np.flatnonzero(~is_first):
        statistics[at - 1] = np.maximum(statistics[at - 1], statistics[at])
        figures[at - 1, 0] = max(figures[at - 1, 0], figures[at, 0])
    firsts = np.setdiff1d(np.flatnonzero(is_first), encoder.contexts)
    statistics, figures = statistics[firsts], figures[firsts]

    adjusted, alone = step_down(statistics)
    figures = np.column_stack([adjusted, alone, figures])
    is_drift = (adjusted <= pool.design.alpha) & (figures[:, 2] >= min_effect)
    order = np.lexsort([-statistics[:, 0], -figures[:, 2] * is_drift, adjusted, ~is_drift])
    histograms = Histograms.joined([batch.histograms for batch in batches])

    def tests(kept: np.ndarray, hidden: ColumnTests | None = None) -> ColumnTests:
        names = tuple(wholes.get(at, columns[at].name) if hidden else columns[at].name for at in firsts[kept].tolist())
        return ColumnTests(names, is_drift[kept], figures[kept], firsts[kept], histograms, hidden)

    is_hidden = np.isin(firsts[order], encoder.embedding)
    # A column of embeddings has the test of its most drifted coordinate, whose p-value is adjusted for them all.
    leading = {whole: at for at in firsts[order[is_hidden]][::-1].tolist() if (whole := whole_of(columns[at].name))}
    wholes = {at: whole for whole, at in leading.items()}
    return tests(
        order[~is_hidden | np.isin(firsts[order], [*wholes])], tests(order[is_hidden]) if is_hidden.any() else None
    )
