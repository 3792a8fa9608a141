"""Two columns that changed places."""

from collections.abc import Iterator

import numpy as np

from mlw_plugins.common.words import abridged
from mlw_plugins.explain.diagnoses.faults import Fault, Found, Kind, marked, translated
from mlw_plugins.explain.diagnoses.leads import Leads
from mlw_plugins.explain.diagnoses.measures import apart, chance_apart
from mlw_plugins.explain.diagnoses.scope import SURE, Scope, locate, weighed
from mlw_plugins.explain.diagnoses.table import FEWEST_ROWS, Table, Where
from mlw_plugins.explain.diagnoses.usual import Numbers

_GLANCED_ROWS = 128
_RATES = np.array([0.1, 0.999])[:, None]
_ORDERED = 0.9  # How surely one column must exceed the other for a reversal to count.
_LEAP, _SCATTERED_LEAP = 2.0, 4.0  # Log likelihood ratios for each broken row.


def _propose(table: Table, at: int, leads: Leads) -> Iterator[Found]:
    own, n = table.cells[at], table.n_reference
    if table.given[at].is_calendar or len(own.known) < 2:
        return
    partners = [
        k
        for k in table.suspects
        if table.columns[k].name != own.column.name
        and table.columns[k].form == own.column.form
        and (own.is_number or not own.column.places.keys().isdisjoint(table.columns[k].places))
        and not table.given[k].is_calendar
        and len(table.cells[k].known) > 1
    ]
    scores = np.zeros(len(table.columns))
    for place in leads.places if partners else ():
        rows = n + np.flatnonzero(place.rows[n:])
        some = rows[:: 1 + len(rows) // _GLANCED_ROWS]
        if not _is_disturbed(table, at, place):
            continue
        # Most partners' cells are no likelier here than the column's own, and need no second look.
        for k, gains in zip(partners, _gains(table, at, partners, some), strict=True):
            if (
                np.count_nonzero(gains > 0.5) * len(rows) / len(some) >= FEWEST_ROWS
                and weighed(gains, _RATES).sum(axis=1).max() > 0
            ):
                odds = gains + _gains(table, k, [at], some)[0] + _reversals(table, at, k, some)
                scores[k] = max(scores[k], weighed(odds, _RATES).sum(axis=1).max() * len(rows) / len(some))
    for other in sorted((k for k in partners if scores[k] > 15), key=lambda k: -scores[k])[:2]:
        if table.remember((own, table.cells[other]), lambda: at) != at:  # The pair was weighed from the other side.
            continue
        table.remember((table.cells[other], own), lambda: at)
        gains = np.vstack([_gains(table, a, [b], None) for a, b in ((at, other), (other, at))])
        order = _reversals(table, at, other, np.s_[:])
        scope = locate(table, (at, other), gains.sum(axis=0) + order, in_part=True)
        if scope and _is_fault(table, (at, other), gains, order, scope):
            yield marked(
                Found(
                    Fault("swapped", (min(at, other), max(at, other)), is_reversible=True), scope.where, scope.evidence
                ),
                scope,
                table,
            )


def _is_disturbed(table: Table, at: int, place: Where) -> bool:
    """Whether the column's cells are less likely than they used to be, on the whole or in some rows."""
    surprise, (before, now) = table.usual(at).surprise, table.cells[at].counts(place.rows)
    usual = table.cells[at].counts()[0] @ surprise / table.n_reference
    is_odd = surprise > usual + 3
    odd, expected = now @ is_odd, now.sum() * (before @ is_odd + 1) / (before.sum() + 1)
    return bool(
        odd > FEWEST_ROWS + 2 * expected
        or now @ surprise / max(1, now.sum()) > 0.15 + before @ surprise / max(1, before.sum())
    )


def _gains(table: Table, at: int, others: list[int], rows: np.ndarray | None) -> np.ndarray:
    """For each other column and each row, the log of how much likelier this column finds that cell than its own."""
    own, usual = table.cells[at], table.usual(at)
    partners = [table.cells[k] for k in others]
    # None is all the rows, of one other column, whose distinct values are each weighed once.
    cells = [partner.values if rows is None else partner.readings[rows] for partner in partners]
    values = np.array([translated(each, table.columns[k], own.column) for each, k in zip(cells, others, strict=True)])
    if isinstance(usual, Numbers):
        chances = usual.chance(values)
    else:
        codes = np.minimum(np.searchsorted(own.values, values), own.gap)
        is_known = (own.values[codes] == values) | np.isnan(values)
        chances = np.where(is_known, -usual.surprise[codes], np.log(usual.newcomer / own.n_reference))
    if rows is None:
        return chances[:, partners[0].codes] + usual.surprise[own.codes]
    return chances + usual.surprise[own.codes[rows]]


def _reversals(table: Table, at: int, other: int, rows: np.ndarray | slice) -> np.ndarray:
    """The odds from one column's lying below the other, if it nearly always lies above."""
    first, second, n = table.cells[at], table.cells[other], table.n_reference
    is_above, is_below = first.readings > second.readings, first.readings < second.readings
    above, below = np.count_nonzero(is_above[:n]), np.count_nonzero(is_below[:n])
    signs, lean = is_above[rows].astype(np.float64) - is_below[rows], (above - below) / max(1, above + below)
    # A flag that is seldom set lies below any other column.
    is_ordered = first.is_number and min(len(first.known), len(second.known)) > 2 and abs(lean) > _ORDERED
    return -3.0 * signs * np.sign(lean) * is_ordered


def _is_fault(table: Table, pair: tuple[int, int], gains: np.ndarray, order: np.ndarray, scope: Scope) -> bool:
    rows = scope.chances > 0.5
    both = [table.cells[at] for at in pair]
    rows &= both[0].readings != both[1].readings
    if rows.sum() < FEWEST_ROWS:
        return False
    variety = [len(np.unique(cells.codes[rows])) for cells in both]
    each, reversed_ = np.clip(gains[:, rows], -SURE, SURE).mean(axis=1), order[rows].mean()
    # One value in place of many is a stuck column, and flags that both flip are a holiday.
    if any(
        size == 1 and cells.counts(scope.where.rows)[0].max() < 0.8 * table.sizes(scope.where.rows)[0]
        for size, cells in zip(variety, both, strict=True)
    ):
        return False
    if max(variety) < 3 and rows.sum() * min(cells.pace for cells in both) < 4 * FEWEST_ROWS:
        return False
    gain = each.sum() + reversed_ / 2
    if gain > (_LEAP if scope.is_whole else _SCATTERED_LEAP) and each.min() + reversed_ / 4 > 0.1 * gain:
        return True
    if not (scope.is_whole and both[0].is_number):
        return False
    (a, now_a), (b, now_b) = (cells.ordered(scope.where.rows) for cells in both)
    if min(map(len, (a, b, now_a, now_b))) < FEWEST_ROWS:
        return False
    kept, crossed = np.array([apart(a, now_a), apart(b, now_b)]), apart(a, now_b) + apart(b, now_a)
    chance = chance_apart(len(a), len(now_a))
    is_calm = all(isinstance(usual := table.usual(at), Numbers) and usual.restlessness < 1 for at in pair)
    return is_calm and kept.min() > 0.08 + 1.5 * chance and crossed < 0.25 * kept.sum() + chance


KIND = Kind(
    names=("swapped",),
    hints=("pair", "range", "form"),
    propose=_propose,
    claim=lambda words: f"{words.name} and {abridged(words.columns[words.fault.at[1]].label)} have changed places",
    parameters=lambda _: {},
    lost=lambda _: "only some rows are broken, and their values cannot be told from right ones",
)
