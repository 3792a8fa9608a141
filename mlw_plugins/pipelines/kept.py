"""The few rows that are kept of each recent window, against which an alarm is explained."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.pipelines.options import Options
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.results.landmark import Landmark
from mlw_plugins.sources.base import (
    Raw,
    concatenate,
    count_rows,
    label_and_values,
    own_copy,
    rows_from_state,
    rows_state,
)
from mlw_plugins.sources.samples import Sample, open_sample
from mlw_plugins.storage import Storable, checks

KEPT_WINDOWS = 14
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 100, 2000, 2**16  # Of one window.


@dataclass(frozen=True, eq=False)
class Kept(Storable, kind="history/kept"):
    """``positions`` count in all the history's rows. ``contexts`` are the rows' own, unless columns hold them."""

    rows: Raw
    positions: np.ndarray
    contexts: pd.DataFrame | None

    @staticmethod
    def of(sample: Sample, positions: np.ndarray, contexts: pd.DataFrame | None, seed: int | None) -> "Kept":
        """Random rows among those at the ascending ``positions``."""
        first = sample.first_row()
        width = np.size(first[0]) if isinstance(first, list) else math.prod(first.shape)
        size = int(np.clip(_MOST_CELLS // max(1, width), _FEWEST_ROWS, _MOST_ROWS))
        if len(positions) > size:
            # Windows that list the same things in one order must not all lose the same ones.
            own = zlib.crc32(
                repr(label_and_values(sample.given.take(positions[-1:]), 0, 0)[1]).encode(errors="replace")
            )
            rng = np.random.default_rng(None if seed is None else [seed, own])
            positions = np.sort(rng.choice(positions, size, replace=False))
        rows = own_copy(sample.given.take(positions))
        return Kept(rows, positions, None if contexts is None else contexts.iloc[positions])

    def after(self, n_rows: int) -> "Kept":
        return replace(self, positions=self.positions + n_rows)

    def _get_state(self) -> dict[str, Any]:
        return {**rows_state(self.rows), "positions": self.positions, "contexts": self.contexts}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> "Kept":
        return cls(rows_from_state(state), state["positions"], state["contexts"])

    def _facts(self) -> checks.Facts:
        yield "positions", checks.are_indices(self.positions, np.inf, count_rows(self.rows))


def joined(kept: Sequence[Kept], options: Options) -> tuple[Sample, Any]:
    """All their rows as one sample, and its ``given``."""
    rows = concatenate(*(each.rows for each in kept))
    given = options.given if kept[0].contexts is None else pd.concat([each.contexts for each in kept])
    return open_sample(rows, "the reference", options.preprocess, images=options.embeds_images), given


def in_history(result: DriftResult, kept: Sequence[Kept]) -> DriftResult:
    """The result with its reference rows at their positions in the history, and not among the kept rows."""
    positions = np.concatenate([each.positions for each in kept])
    has_index = isinstance(kept[0].rows, pd.DataFrame | pd.Series)

    def moved(row: Any) -> Any:
        return replace(row, position=int(positions[row.position])) if row.sample == "reference" else row

    def placed(landmark: Landmark) -> Landmark:
        own = moved(landmark)
        return replace(
            own,
            row_id=own.row_id if has_index or own.row_id is None else own.position,
            reference_neighbours=positions[own.reference_neighbours].tolist(),
            examples=list(map(moved, own.examples)),
        )

    impact = result.impact and replace(result.impact, findings=list(map(placed, result.impact.findings)))
    return replace(result, findings=list(map(placed, result.findings)), impact=impact)
