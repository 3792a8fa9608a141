"""Two columns that changed places."""

from typing import NamedTuple

import numpy as np

from mlw_plugins.explain.diagnoses.cells import Cells
from mlw_plugins.explain.diagnoses.faults import Fault, Found, translated
from mlw_plugins.explain.diagnoses.leads import Leads
from mlw_plugins.explain.diagnoses.measures import apart, chance_apart, log_density
from mlw_plugins.explain.diagnoses.table import Table
from mlw_plugins.explain.diagnoses.where import FEWEST_ROWS, Where, best_condition

_GLANCED_ROWS = 128
_OUTLINE_SHARES = np.linspace(0.02, 0.98, 17)


class _Misfit(NamedTuple):
    """How badly some values suit a column."""

    distance: float
    foreign: float  # The share of values that the column does not take.


def find_swap(table: Table, at: int, leads: Leads) -> Found | None:
    if table.given[at].is_calendar:
        return None
    best, most = None, 0.0
    for lead in leads.places:
        for other in _partners(table, at, lead):
            if not _gain(table, (at, other), Where(lead.rows), 0.8):
                continue
            pair = (min(at, other), max(at, other))
            refined = best_condition(table, pair, _weights(table, pair, lead))
            if refined.column is not None and _gain(table, pair, Where(~refined.rows), 0.7):
                refined = Where(table.everyone)
            for where, margin in ((refined, 1.25), (lead, 1.0)):
                if where.column not in pair and (gain := margin * _gain(table, pair, where, 0.5)) > most:
                    best, most = Found(Fault("swapped", pair, is_reversible=True), where), gain
        if best and best.where.column is None:
            break
    return best


def _partners(table: Table, at: int, lead: Where) -> list[int]:
    """Up to two columns whose usual values this one now seems to hold, and the other way round."""
    own, rows = table.cells[at], lead.rows
    before, now = own.counts(rows)
    if min(before.sum(), now.sum()) < FEWEST_ROWS:
        return []
    foreign = now @ own.foreign / now.sum()
    moved = np.abs(np.cumsum(before / before.sum() - now / now.sum())).max()
    least = (0.08 if lead.column is None else 0.2) + chance_apart(before.sum(), now.sum())
    if foreign < 0.15 and (own.column.form == "category" or moved < least):
        return []
    others = [k for k, c in table.given.items() if k != at and c.column.form == own.column.form and not c.is_calendar]
    if own.column.form == "category":
        strangers = own.values[(now > 0) & (before == 0) & (own.values < len(own.column.levels))].astype(int)
        names = [own.column.levels[level] for level in strangers[:20]]
        return [k for k in others if 2 * sum(name in table.cells[k].column.places for name in names) > len(names)][:2]
    if not others:
        return []
    taken = [side[:: 1 + len(side) // _GLANCED_ROWS] for side in np.split(np.flatnonzero(rows), [before.sum()])]
    first, second = (_outline(np.array([table.cells[k].readings[side] for k in (at, *others)])) for side in taken)
    kept = np.abs(first - second).sum(axis=1)
    crossed = np.abs(first[0] - second[1:]).sum(axis=1) + np.abs(first[1:] - second[0]).sum(axis=1)
    ratios = crossed / (kept[0] + kept[1:] + 1e-300)
    # Under a season, like columns such as two temperatures are told apart only by the values that each takes.
    return [others[k] for k in np.argsort(ratios, kind="stable")[:2] if ratios[k] < (1.5 if foreign > 0.5 else 0.65)]


def _outline(matrix: np.ndarray) -> np.ndarray:
    """Each row's quantiles, on a scale on which no long tail decides."""
    ascending = np.sort(matrix, axis=1)
    known = np.count_nonzero(~np.isnan(matrix), axis=1)
    places = (np.maximum(known - 1, 0)[:, None] * _OUTLINE_SHARES).astype(np.int64)
    return np.cbrt(np.where(known[:, None] > 0, ascending[np.arange(len(matrix))[:, None], places], 0))


def _misfit(cells: Cells, before: np.ndarray, values: np.ndarray) -> _Misfit:
    values = np.sort(values[~np.isnan(values)])
    if not (len(values) and len(before)):
        return _Misfit(1.0, 0.0)
    foreign = float(cells.is_foreign(values[:: 1 + len(values) // 500]).mean())
    return _Misfit(apart(before, values) if cells.is_number else foreign, foreign)


def _gain(table: Table, pair: tuple[int, int], where: Where, most_left: float) -> float:
    """What exchanging wins; 0 unless it leaves at most that share of the misfit, and helps both columns."""
    (n, m), rows = table.sizes(where.rows), where.rows & table.is_current
    if m < FEWEST_ROWS:
        return 0.0
    kept, crossed = [], []
    for own, other in ((table.cells[a], table.cells[b]) for a, b in (pair, pair[::-1])):
        before = own.ordered(where.rows if n >= FEWEST_ROWS else None)[0]
        kept.append(_misfit(own, before, own.readings[rows]))
        crossed.append(_misfit(own, before, translated(other.readings[rows], other.column, own.column)))
    before, after = np.array(kept), np.array(crossed)
    (distance, foreign), (left, still_foreign) = before.sum(axis=0), after.sum(axis=0)
    chance = chance_apart(max(n, FEWEST_ROWS), m)
    if foreign > 0.6 and still_foreign < 0.6 * most_left * foreign and left < distance + 0.2:
        is_swap = before[:, 1].min() > 0.15 or (after[:, 0] < before[:, 0]).all()
    else:
        is_swap = left < most_left * distance and before[:, 0].min() > 1.3 * chance + 0.03
        is_swap = is_swap and still_foreign <= foreign + 0.03 and (after[:, 0] < (most_left + 0.2) * before[:, 0]).all()
        is_swap = is_swap and (where.column is None or _stands_out(table, pair, where, before[:, 0], after[:, 0]))
    return max(0.0, m * float(distance - left + foreign - still_foreign)) if is_swap else 0.0


def _stands_out(table: Table, pair: tuple[int, int], where: Where, before: np.ndarray, after: np.ndarray) -> bool:
    """Among thousands of conditions some look swapped by nature, so one needs a close fit and calm around it."""
    n, m = table.sizes(where.rows)
    if n < FEWEST_ROWS or after.sum() > 0.25 * before.sum() + chance_apart(n, m):
        return False
    outside = [table.cells[at].ordered(~where.rows) for at in pair]
    if not all(len(side) for sides in outside for side in sides):
        return False
    is_calm = sum(apart(*sides) - chance_apart(*map(len, sides)) for sides in outside) < 0.3 * before.sum()
    return is_calm and before.min() > 0.1 + 1.5 * chance_apart(n, m)


def _weights(table: Table, pair: tuple[int, int], lead: Where) -> np.ndarray:
    """For each row, about the log likelihood ratio of its two cells having been exchanged."""
    ratios = np.zeros(len(table.is_current))
    for own, other in ((table.cells[a], table.cells[b]) for a, b in (pair, pair[::-1])):
        usual = own.ordered(lead.rows if table.sizes(lead.rows)[0] >= 200 else None)[0]
        for cells, sign in ((other, 1), (own, -1)):
            values = translated(cells.values, cells.column, own.column)
            scores = -3.0 * own.is_foreign(values)
            if own.is_number and len(usual):
                scores += log_density(usual, values, own.grid.step if own.grid else 0.0)
            ratios += sign * scores[cells.codes]
    return np.clip(np.nan_to_num(ratios), -3, 3) * table.is_current
