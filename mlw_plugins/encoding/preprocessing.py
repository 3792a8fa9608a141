"""Noticing a ``preprocess`` that is fitted to each batch, and so erases the drift that it should carry."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.notes import note
from mlw_plugins.sources.base import Raw, as_features, dense, select
from mlw_plugins.sources.samples import Sample, open_sample

_ROWS, _CELLS = 512, 2**21
_CLEAR = 5.0  # Standard errors.
ERASED_DRIFT = note(
    "erased-drift",
    "The raw rows differ, and what {preprocess:name} returns for a row depends on the rest of its batch, which can "
    "erase drift.",
    "Fit any scaler or vectoriser once, on the reference, and only apply it in {preprocess:name}.",
)


def erases_drift(reference: Sample, current: Sample, preprocess: Callable[[Any], Any]) -> bool:
    """Whether the raw rows clearly differ, and what the function makes of a row depends on the other rows."""
    rng = np.random.default_rng(0)
    width = np.prod(getattr(current.first_row(), "shape", (1,)))
    most = int(np.clip(_CELLS // max(1, width), 64, _ROWS))
    before, after = (np.sort(rng.choice(s.n_rows, min(s.n_rows, most), replace=False)) for s in (reference, current))
    raw = current.given.take(after)
    try:
        if not _differ(_numbers(reference.given.take(before)), _numbers(raw)):
            return False
        few = slice(max(2, len(after) // 16))
        alone = _numbers(open_sample(select(raw, few), current.name, preprocess).features.take(np.arange(few.stop)))
    except Exception:  # Rows that are not numbers, or a function that takes only whole samples, cannot be judged.
        return False
    together = _numbers(current.features.take(after))[few]
    if alone.shape != together.shape:
        return True
    return not np.allclose(alone, together, rtol=1e-2, atol=1e-2 * together.abs().mean().mean(), equal_nan=True)


def _numbers(raw: Raw) -> pd.DataFrame:
    rows = as_features(raw, "the rows")
    if not isinstance(rows, pd.DataFrame):
        rows = pd.DataFrame(dense(rows).reshape(rows.shape[0], -1))
    return rows.select_dtypes(["number", "bool"], exclude="timedelta").astype(float).reset_index(drop=True)


def _differ(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    """In any column's ranks, or in their distance from the middle, which shows a change of scale."""
    ranks = pd.concat([first, second], join="inner", ignore_index=True).rank(pct=True)
    for values in (ranks, (ranks - 0.5).abs()):
        gaps = values[: len(first)].mean() - values[len(first) :].mean()
        if (gaps.abs() > _CLEAR * values.std() * np.sqrt(1 / len(first) + 1 / len(second)) + 1e-9).any():
            return True
    return False
