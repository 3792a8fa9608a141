"""The rule of up to three conditions whose rows are most nearly those of a ball."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlw_plugins.encoding.columns import OTHER, Column
from mlw_plugins.explain.regions import MOST_CONDITIONS, Rule, count_among, pack_rows, pool_bits, unpack_rows
from mlw_plugins.scans.conditions import Conditions
from mlw_plugins.scans.limits import short_limits
from mlw_plugins.scans.pool import Pool
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

_TAILS = np.array([0, 0.02, 0.07, 0.2])  # Of the ball's rows, which a limit may leave out.
_MOST_ROWS = 2000  # Inside the ball, and as many outside.
_BEAM = 4
_GAIN = 0.01  # In F1, which each further condition must bring.


@stored("closest-rule")
@dataclass(frozen=True)
class ClosestRule:
    """The words that come closest to a ball. Both shares count the rows of both samples.

    Attributes
    ----------
    rule
        Up to three conditions.
    precision, recall
        The share of the rule's rows that lie in the ball, and of the ball's rows that meet the rule.
    """

    rule: str
    precision: float
    recall: float

    def _facts(self) -> checks.Facts:
        yield from checks.shares(self, "precision", "recall")


def closest_rule(
    pool: Pool, bits: np.ndarray, inside: np.ndarray, tried: Sequence[int]
) -> tuple[Rule, ClosestRule] | None:
    """``bits`` are the ball's rows, ``inside`` the readings of some of them, and ``tried`` the columns to try."""
    columns, in_ball = pool.source.encoder.columns, unpack_rows(bits, len(pool))
    in_sketch = in_ball if pool.exact else in_ball[pool.places(pool.sketch.ids)]
    within, outside = (np.flatnonzero(side)[:_MOST_ROWS] for side in (in_sketch, ~in_sketch))
    if not (len(tried) and len(outside)):
        return None
    at = np.array(tried)
    held = pool.sketch.readings[np.ix_(within, at)] if len(within) >= len(inside) else inside[:, at]
    readings = np.vstack([held, pool.sketch.readings[np.ix_(outside, at)]])
    conditions = _conditions([columns[j] for j in at], readings, len(held))
    if not len(conditions):
        return None
    stray_weight = (~in_ball).sum() / len(outside) * len(held) / in_ball.sum()
    chosen = conditions[_best(conditions, readings, len(held), stray_weight)]
    rule = Rule(Conditions(at[chosen.column], chosen.low, chosen.high))
    (size,), (shared,) = count_among(pool_bits(pool, [rule]), pack_rows(np.ones(len(pool), bool)), bits)
    return rule, ClosestRule(rule.text(columns), float(shared / max(size, 1)), float(shared / in_ball.sum()))


def _conditions(columns: Sequence[Column], readings: np.ndarray, n_inside: int) -> Conditions:
    """For each column: its gaps; and its commonest level in the ball, or ranges that hold most of the ball."""
    found: list[tuple[int, float, float]] = []
    for j, column in enumerate(columns):
        own = readings[:n_inside, j]
        values, counts = np.unique(own[np.isfinite(own)], return_counts=True)
        if 2 * counts.sum() < n_inside:
            found.append((j, np.nan, np.nan))
        elif column.form in ("category", "boolean"):
            level = values[counts.argmax()]
            found += [(j, level, level)] * (column.show(level) != OTHER)
        else:
            ends = np.searchsorted(np.cumsum(counts), [_TAILS * counts.sum(), (1 - _TAILS) * counts.sum()])
            lows, highs = _limits(
                column, values[ends[0]], values[ends[1]], np.unique(readings[np.isfinite(readings[:, j]), j])
            )
            found += [(j, low, high) for low in lows for high in highs if np.isfinite([low, high]).any()]
    at, low, high = np.array(found).reshape(-1, 3).T.copy()
    return Conditions(at.astype(np.int64), low, high)


def _limits(column: Column, lows: np.ndarray, highs: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Short limits in the gaps beyond these values, with an infinite one first on each side."""
    lows, highs = np.unique(lows[lows > values[0]]), np.unique(highs[highs < values[-1]])
    beyond = values[np.concatenate([np.searchsorted(values, lows) - 1, np.searchsorted(values, highs) + 1])]
    low, high = np.append(lows, np.full(len(highs), -np.inf)), np.append(np.full(len(lows), np.inf), highs)
    low, high = short_limits([column], np.zeros(len(low), np.int64), low, high, beyond)
    return np.append(-np.inf, low[: len(lows)]), np.append(np.inf, high[len(lows) :])


def _best(conditions: Conditions, readings: np.ndarray, n_inside: int, stray_weight: float) -> np.ndarray:
    """A beam search for the highest F1, where the first rows are the ball's and each other one counts for several."""
    met, is_inside = conditions.bits(readings), pack_rows(np.arange(len(readings)) < n_inside)
    cost = _GAIN / 4 * (np.isfinite(conditions.low) & np.isfinite(conditions.high))  # One limit reads more easily.
    beam: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    best = beam[0]
    for _ in range(MOST_CONDITIONS):
        longer = []
        for _, chosen in beam:
            sizes, hits = count_among(met, np.bitwise_and.reduce(met[list(chosen)]), is_inside)
            scores = 2 * hits / (n_inside + hits + stray_weight * (sizes - hits)) - cost - cost[list(chosen)].sum()
            scores[np.isin(conditions.column, conditions.column[list(chosen)])] = -np.inf
            longer += [(float(scores[k]), (*chosen, int(k))) for k in np.argsort(-scores, kind="stable")[:_BEAM]]
        beam = sorted(longer, key=lambda option: -option[0])[:_BEAM]
        if best[1] and beam[0][0] < best[0] + _GAIN:
            break
        best = beam[0]
    return np.array(best[1])
