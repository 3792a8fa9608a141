"""What the kinds of evidence are computed from."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mlw_plugins.compute.kernels import Kernel
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.runtime.budget import WIDE_COLUMNS
from mlw_plugins.scans.centres import RingedRows, Surroundings
from mlw_plugins.scans.clumps import Clumps, tightest_balls
from mlw_plugins.scans.graph import Graph, pool_graph
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.residuals import ResidualScan, scan_residuals
from mlw_plugins.scans.shared_balls import map_candidates
from mlw_plugins.scans.smoothing import Smoothed, smooth_labels
from mlw_plugins.scans.subgroups import SubgroupScan, scan_subgroups


class AroundCandidates(NamedTuple):
    observed: np.ndarray  # Transport costs by candidate.
    largest: np.ndarray  # By labelling.
    clumps: Clumps | None  # Only where rings are counted.


@dataclass(frozen=True, eq=False)
class Inputs:
    """Work that several share is done once."""

    pool: Pool
    candidates: Rows
    kernel: Kernel

    @cached_property
    def signs(self) -> np.ndarray:
        return np.where(self.candidates.ids >= self.pool.source.n_reference, 1, -1)

    @cached_property
    def around_candidates(self) -> AroundCandidates:
        records = np.zeros(self.pool.n_labellings)

        def measure(around: Surroundings) -> tuple[np.ndarray, ...]:
            distances = around.quick_wasserstein(self.kernel, records)
            clumps = tightest_balls(around) if isinstance(around, RingedRows) else ()
            return distances[:, 0].copy(), distances.max(axis=0)[None], *clumps

        tiles = map_candidates(self.pool, self.candidates.matrix, measure, self.kernel.metric)
        observed, largest, *clumps = map(np.concatenate, zip(*tiles, strict=True))
        return AroundCandidates(observed, largest.max(axis=0), Clumps(*clumps) if clumps else None)

    @property
    def graph(self) -> Graph:
        return pool_graph(self.pool, self.kernel.metric)

    @cached_property
    def smoothed(self) -> Smoothed:
        graph, rows = self.graph, self.pool.sketch.matrix
        if (rows[1] == rows[0]).all() and (rows == rows[0]).all():  # Among equal rows the graph is pure noise.
            zeros = np.zeros(self.pool.n_labellings)
            return Smoothed(zeros, zeros, np.zeros(len(graph.neighbours)))
        return smooth_labels(self.pool, graph)

    @cached_property
    def subgroups(self) -> SubgroupScan | None:
        return scan_subgroups(self.pool)

    @cached_property
    def residuals(self) -> ResidualScan | None:
        scan = self.subgroups
        return scan_residuals(self.pool, scan.features) if scan and len(scan.features.ranks) else None

    @cached_property
    def subgroup_scores(self) -> list[np.ndarray]:
        """By view and candidate."""
        words = self.pool.labellings.words[:, self.places]
        return self.subgroups.row_scores(self.candidates, words) if self.subgroups else []

    @property
    def is_wide(self) -> bool:
        """Whether the numbers are so many that they are pixels or the like."""
        return len(self.pool.source.encoder.numbers) >= WIDE_COLUMNS

    @property
    def places(self) -> np.ndarray:
        """The candidates' places in the pool."""
        return self.pool.places(self.candidates.ids)
