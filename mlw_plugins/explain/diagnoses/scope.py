"""Which rows a fault covers: under which condition, from when, and all of them or only some.

Every kind hands in the same thing, each row's ``odds``: the log of how much likelier its cells are if it is broken.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from mlw_plugins.explain.diagnoses.cells import Cells
from mlw_plugins.explain.diagnoses.table import FEWEST_ROWS, Part, Table, Where
from mlw_plugins.runtime.jit import compiled

SURE = 12.0  # Odds beyond this add nothing, since no model of a column is that good.
_RATES = np.array([0.005, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.22, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.96, 0.999])
# What a condition, and a rate below 1, must gain over the simpler account, as log likelihood ratios.
_CONDITION_COST, _RATE_COST = 7.0, 3.0
_LEAST_EVIDENCE = 15.0
_LARGE_PART = 0.35
_DOUBT = 0.02  # The most right rows that a repair may be expected to change.


@dataclass(frozen=True, eq=False)
class Scope:
    """``rate`` is the share of the condition's rows that are broken, and ``chances`` each row's of being so."""

    where: Where
    rate: float
    evidence: float
    chances: np.ndarray

    @property
    def is_whole(self) -> bool:
        return self.rate == _RATES[-1]


def weighed(odds: np.ndarray, rate: float | np.ndarray) -> np.ndarray:
    """The log likelihood ratio of rows with these odds, if that share of them is broken."""
    return np.log1p(rate * np.expm1(np.clip(odds, -SURE, SURE)))


_BY_RATE = weighed(np.linspace(-SURE, SURE, round(20 * SURE) + 1), _RATES[:, None])  # For odds in tenths.


def locate(table: Table, columns: tuple[int, ...], odds: np.ndarray, *, in_part: bool = False) -> Scope | None:
    """The likeliest scope, unless it is weak or the reference shows the same. ``in_part`` allows a rate below 1."""
    n, rates = table.n_reference, _RATES if in_part else _RATES[-1:]
    if np.minimum(odds[n:], SURE).clip(min=0).sum() < _LEAST_EVIDENCE:
        return None
    codes = np.round((np.clip(odds, -SURE, SURE) + SURE) * 10).astype(np.int64)
    distinct, by_rate = _BY_RATE[0], _BY_RATE
    usual = -0.8 * table.n_current / n * np.maximum(by_rate, 0)  # A condition earns nothing for what it always had.

    @cache
    def fitted(where: Where) -> tuple[float, int, float]:
        before, now = (np.bincount(codes[side], where.rows[side], len(distinct)) for side in np.s_[:n, n:])
        evidence = (by_rate @ now)[-len(rates) :] - _RATE_COST * (rates < rates[-1])
        k = int(evidence.argmax()) - len(rates)
        score = evidence[k] + usual[k] @ before
        # Numbers that the reference never had are a fault's own doing, but a new level may be a new source.
        if before.sum() < FEWEST_ROWS and any(table.given[part.column].is_number for part in where.parts):
            score = -np.inf
        return (score - _CONDITION_COST * len(where.parts)) * 0.98 ** len(where.parts), k, float(evidence[k])

    def narrowed(where: Where, k: int) -> Where:
        weights = np.concatenate([usual[k].take(codes[:n]), by_rate[k].take(codes[n:])]) * where.rows
        found = best_condition(table, (*columns, *(part.column for part in where.parts)), weights, _CONDITION_COST / 2)
        return table.where(*where.parts, *found.parts)

    overall = int((by_rate @ np.bincount(codes[n:], minlength=len(distinct))).argmax())
    tried: dict[tuple[Part, ...], Where] = {(): table.everywhere}
    for k in dict.fromkeys([-1, min(overall + 4, len(_RATES) - 4)]):
        where = tried.setdefault((found := narrowed(table.everywhere, k)).parts, found)
        if k != -1 and where.parts:  # A rate within a condition may be a second condition, such as an onset.
            tried.setdefault((found := narrowed(where, -1)).parts, found)
    where = max(tried.values(), key=lambda where: fitted(where)[0])
    score, k, evidence = fitted(where)
    if k != -1 and len((own := [*tried.values()][min(1, len(tried) - 1)]).parts) == 1:
        # A fault in two sources is told for each, so one that is wholly broken comes before "some rows".
        of_own, (part,) = fitted(own), own.parts
        if of_own[1] == -1 and of_own[0] > _LARGE_PART * score and table.columns[part.column].form == "category":
            where, (score, k, evidence) = own, of_own
    if score < _LEAST_EVIDENCE or _was_seen(table, where, codes, by_rate, _RATES[k]):
        return None
    logit = np.log(_RATES[k] / (1 - _RATES[k]))
    chances = where.rows * table.is_current / (1 + np.exp(-np.clip(odds + logit, -40, 40)))
    return Scope(where, float(_RATES[k]), evidence - _CONDITION_COST * len(where.parts), chances)


def _was_seen(table: Table, where: Where, codes: np.ndarray, by_rate: np.ndarray, rate: float) -> bool:
    """Whether, under this condition, the reference or one of its windows seems broken nearly as often."""
    rows, size = np.flatnonzero(where.rows[: table.n_reference]), by_rate.shape[1]
    counts = np.bincount(table.windows[rows] * size + codes[rows], minlength=size * (table.windows.max() + 1))
    counts = np.vstack([counts.reshape(-1, size), np.bincount(codes[rows], minlength=size)])
    evidence = counts[counts.sum(axis=1) >= FEWEST_ROWS] @ by_rate.T
    is_near = _RATES[evidence.argmax(axis=1)] >= (0.8 if rate == _RATES[-1] else 0.4 * rate)
    return bool((is_near & (evidence.max(axis=1) > _RATE_COST)).any())


def sure_values(cells: Cells, scope: Scope, table: Table) -> np.ndarray:
    """The codes of the values that mark a row of the condition as broken, beyond reasonable doubt."""
    rows = np.flatnonzero(scope.where.rows & table.is_current)
    doubts = np.bincount(cells.codes[rows], 1 - scope.chances[rows], len(cells.values))
    before, now = cells.counts(scope.where.rows)
    codes = np.flatnonzero((now > 0) & (before == 0))
    codes = codes[np.argsort(doubts[codes] / now[codes], kind="stable")]
    return np.sort(codes[np.cumsum(doubts[codes]) <= _DOUBT])


def best_condition(table: Table, columns: tuple[int, ...], weights: np.ndarray, cost: float) -> Where:
    """The level or range of another column whose rows have the largest total weight, or all the rows."""
    best, score, rows = None, float(weights.sum()) + cost, np.flatnonzero(weights != 0)
    weights, n = weights[rows], int(np.searchsorted(rows, table.n_reference))
    if np.maximum(weights, 0).sum() <= score:
        return table.everywhere
    for at, cells in table.others(*columns).items():
        start = n * cells.is_calendar
        # A tail is the plainer account of a time, as is a level of anything else.
        costs = (cost, 0.0) if cells.column.form == "date" else (0.0, cost / 4)
        costs = (0.0, np.inf) if cells.column.form == "category" else costs
        sums = np.zeros(len(cells.values))
        gain, first, last = _best_stretch(cells.codes, rows[start:], weights[start:], cells.n_named, *costs, cost, sums)
        if (gain := gain + (weights[:n].sum() if start else 0)) > score + 1e-6:
            best, score = Part(at, first, last), gain
    return table.where(best) if best else table.everywhere


@compiled
def _best_stretch(
    codes: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    n_named: int,
    level_cost: float,
    tail_cost: float,
    range_cost: float,
    sums: np.ndarray,
) -> tuple[float, int, int]:
    """The gain, and the first and last code, of the best level, tail or range. Each is as narrow as it can be."""
    for i in range(len(rows)):
        sums[codes[rows[i]]] += weights[i]
    gap = len(sums) - 1
    best, first, last = sums[gap] - level_cost, gap, gap
    lower = upper = run = 0.0
    start = 0
    for code in range(n_named):
        if run <= 0:
            run, start = 0.0, code
        lower, upper, run = lower + sums[code], upper + sums[gap - 1 - code], run + sums[code]
        if sums[code] - level_cost > best:
            best, first, last = sums[code] - level_cost, code, code
        if code < gap - 1 and lower - tail_cost > best:
            best, first, last = lower - tail_cost, 0, code
        if code < gap - 1 and upper - tail_cost > best:
            best, first, last = upper - tail_cost, gap - 1 - code, gap - 1
        if start > 0 and code < gap - 1 and run - max(tail_cost, range_cost) > best:
            best, first, last = run - max(tail_cost, range_cost), start, code
    return best, first, last
