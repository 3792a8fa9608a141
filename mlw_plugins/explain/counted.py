"""Each column's histogram and distances from counts of tokens, where a history has no rows."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from mlw_plugins.encoding.columns import OTHER, factorize
from mlw_plugins.explain.column_distances import divergences
from mlw_plugins.explain.histograms import MOST_LEVELS, Histograms
from mlw_plugins.history.cells import range_middles
from mlw_plugins.history.fields import Field
from mlw_plugins.history.tokens import Block, Tokenizer

_BARS = 20


def counted_columns(
    tokenizer: Tokenizer, totals: Sequence[np.ndarray], naming: Sequence[Block] | None
) -> tuple[Histograms, np.ndarray]:
    """By field: the histograms, and the KS distance, PSI, Jensen-Shannon's and Wasserstein's.

    ``totals`` are the history's and the window's. Levels are named after the cells of ``naming``, if they may be.
    """
    n = len(tokenizer.fields) + 1  # The last stays empty, for a column of embeddings.
    heights, n_bars, missing = np.zeros((n, MOST_LEVELS + 1, 2)), np.zeros(n, np.int64), np.zeros((n, 2), np.int64)
    n_new_rows, ranges, figures = np.zeros(n, np.int64), np.full((n, 2), np.nan), np.full((n, 4), np.nan)
    levels, time_forms, cells = dict[int, tuple[str, ...]](), dict[int, str](), []
    sides = [tokenizer.split(total) for total in totals]
    for own_view in ("range", "level"):
        for member, at in enumerate(tokenizer.members[own_view].tolist()):
            field = tokenizer.fields[at]
            view = "value" if field.reader and field.reader.form == "boolean" else own_view
            counts = np.array([side[view][member] for side in sides])
            missing[at], counts[:, 0] = counts[:, 0], 0
            tokens = np.flatnonzero(counts.any(axis=0))
            counts = counts[:, tokens]
            if not len(tokens) or field.is_bookkeeping:
                continue
            if view == "range":
                points = field.centre + field.spread * range_middles(tokens)
                counts, figures[at, [0, 3]] = _bars(points, counts), _order_distances(points, counts)
                bars = counts.T
                if naming is not None:
                    ranges[at] = points[0], points[-1]
                    time_forms |= {at: field.reader.form} if field.reader and field.reader.form != "number" else {}
            else:
                names, bars = _level_bars(tokens, counts, _names(at, field, naming) if naming is not None else None)
                levels |= {at: names} if naming is not None else {}
                n_new_rows[at] = counts[1, counts[0] == 0].sum()
            heights[at, : len(bars)], n_bars[at] = bars, len(bars)
            if counts.any(axis=1).all():
                cells.append((np.full(counts.shape[1], at), counts / counts.sum(axis=1, keepdims=True)))
    if cells:
        owners, shares = map(np.hstack, zip(*cells, strict=True))
        figures[owners, 1:3] = np.column_stack(divergences(shares, owners, n))[owners]
    heights = np.rint(heights / np.maximum(1, heights.max(axis=(0, 1), initial=0) / 2e9)).astype(np.int32)
    return Histograms(heights, n_bars, missing, n_new_rows, ranges, levels, time_forms), figures


def _bars(points: np.ndarray, counts: np.ndarray) -> np.ndarray:
    n_bars = _BARS if len(points) > 1 else 1
    places = ((points - points[0]) / (np.ptp(points) or 1) * n_bars).astype(np.int64).clip(0, n_bars - 1)
    return np.array([np.bincount(places, side, n_bars) for side in counts])


def _order_distances(points: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    if not counts.any(axis=1).all():
        return np.nan, np.nan
    shares, points = counts / counts.sum(axis=1, keepdims=True), points / max(np.abs(points).max(), 1e-300)
    leads, spread = np.abs(np.cumsum(shares[0] - shares[1])), np.sqrt(shares[0] @ (points - shares[0] @ points) ** 2)
    return min(1.0, leads.max()), leads[:-1] @ np.diff(points) / spread if spread > 1e-12 else np.nan


def _names(at: int, field: Field, blocks: Sequence[Block]) -> dict[int, str]:
    """Levels that share a token are named after the commonest."""
    names: dict[int, str] = {}
    for block in reversed(blocks):
        codes, texts = factorize(pd.Series(block.cells(field.name)))
        _, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
        rows = firsts[np.argsort(counts, kind="stable")][-4 * MOST_LEVELS :]
        tokens = block.of_field(at).views[0]
        names |= {int(tokens[row]): str(texts[codes[row]]) for row in rows if codes[row] >= 0}
    return names


def _level_bars(
    tokens: np.ndarray, counts: np.ndarray, names: Mapping[int, str] | None
) -> tuple[tuple[str, ...], np.ndarray]:
    shares = (counts / counts.sum(axis=1, keepdims=True).clip(1)).max(axis=0)
    shares *= True if names is None else np.isin(tokens, list(names))
    shown = np.argsort(-shares, kind="stable")[: min(MOST_LEVELS, np.count_nonzero(shares))]
    labels = tuple(names[token] for token in tokens[shown].tolist()) if names else ()
    bars, rest = counts[:, shown].T, counts.sum(axis=1) - counts[:, shown].sum(axis=1)
    return ((*labels, OTHER), np.vstack([bars, rest])) if rest.any() else (labels, bars)
