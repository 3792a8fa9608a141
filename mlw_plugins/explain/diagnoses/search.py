"""From a pool to its diagnoses: find the strongest fault, take it out of the table, and look again."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlw_plugins.encoding.rows import Rows
from mlw_plugins.explain.diagnoses.cells import Cells
from mlw_plugins.explain.diagnoses.faults import Fault, Found, is_value, translated
from mlw_plugins.explain.diagnoses.grids import are_multiples
from mlw_plugins.explain.diagnoses.leads import Screen
from mlw_plugins.explain.diagnoses.measures import divergence
from mlw_plugins.explain.diagnoses.piles import find_clip, find_gaps, find_pile, find_rounding
from mlw_plugins.explain.diagnoses.record import Diagnosis, make_diagnosis
from mlw_plugins.explain.diagnoses.repairs import touched_rows
from mlw_plugins.explain.diagnoses.replacements import find_replacement
from mlw_plugins.explain.diagnoses.scalings import find_scaling
from mlw_plugins.explain.diagnoses.swaps import find_swap
from mlw_plugins.explain.diagnoses.table import Table, read_table
from mlw_plugins.explain.diagnoses.where import FEWEST_ROWS
from mlw_plugins.explain.regions import Rule
from mlw_plugins.scans.pool import Pool

_MOST_DIAGNOSES = 12
_LEAST_EXPLAINED, _LEAST_EXPLAINED_BY_GUESS = 0.01, 0.5  # Of a column's drift.
# A fault of an earlier kind can pass for a later one: a swap for two factors, a factor of 10 for rounding.
_FINDERS = (find_swap, find_scaling, find_pile, find_replacement, find_clip, find_rounding, find_gaps)


@dataclass(frozen=True, eq=False)
class _Weighed:
    found: Found
    mended: dict[int, np.ndarray]  # Its columns' readings, with the fault taken out.
    drift: float
    left: float

    @property
    def removed(self) -> float:
        return self.drift - self.left


def diagnose(pool: Pool, columns: Collection[str] | None = None, include_values: bool = True) -> list[Diagnosis]:
    """The faults that account for drift, strongest first. ``columns`` names those in which to look for one."""
    table = read_table(pool, columns)
    if table is None or min(table.n_reference, table.n_current) < 2 * FEWEST_ROWS:
        return []
    faults = sorted(_find_all(table), key=lambda weighed: -weighed.removed)
    if not faults:
        return []
    rules = [weighed.found.where.rule(table) for weighed in faults]
    shares = _shares(pool, [(weighed.found.fault, rule) for weighed, rule in zip(faults, rules, strict=True)])
    schema = pool.source.encoder.schema
    return [
        make_diagnosis(w.found.fault, rule, schema, w.found.unit, share, w.removed / w.drift, include_values)
        for w, rule, share in zip(faults, rules, shares, strict=True)
        if share  # A fault found among mended values may touch no row as it was given.
    ]


def _find_all(table: Table) -> list[_Weighed]:
    screen = Screen(table)
    accepted: list[_Weighed] = []
    suspects = table.suspects
    while suspects and len(accepted) < _MOST_DIAGNOSES:
        candidates = {at: weighed for at in suspects if (weighed := _find_one(table, screen, at))}
        if not candidates:
            break
        # Under a condition on a broken column, sound columns look broken too, so that column comes first.
        # If each is under a condition on the other, the fault is the one that accounts for more.
        free = [w for w in candidates.values() if w.found.where.column not in candidates]
        best = max(free or candidates.values(), key=lambda w: w.removed / (1 if free else w.drift))
        accepted.append(best)
        for at, readings in best.mended.items():
            table.rewrite(at, readings)
        if best.found.where.column is not None or best.found.fault.kind in ("rescaled", "shifted", "swapped", "stuck"):
            table.spoilt.update(best.mended)
        # The others are judged anew, since this fault may have been all that spoke for them.
        suspects = sorted({*candidates, *best.mended})
    return accepted


def _find_one(table: Table, screen: Screen, at: int) -> _Weighed | None:
    for cells in (*table.given.values(), *table.cells.values()):
        cells.forget_counts()
    leads = screen.leads(at)
    for finder in _FINDERS:
        if not (found := finder(table, at, leads)):
            continue
        # A limit piles up the rows of one tail, which a related column may happen to select.
        if found.where.column is not None and found.fault.kind in ("stuck", "shifted", "renamed"):
            clip = find_clip(table, at, leads._replace(places=leads.places[:1]))
            found = clip if clip and clip.where.column is None else found
        # Among so many conditions, some group's natural change will look like a factor that nothing confirms.
        is_guess = found.is_estimate and found.where.column is not None and not found.unit
        least = _LEAST_EXPLAINED_BY_GUESS if is_guess else _LEAST_EXPLAINED
        if (weighed := _weigh(table, found)).removed > least * weighed.drift:
            return weighed
    return None


def _weigh(table: Table, found: Found) -> _Weighed:
    """Undo the fault in the current rows or, where that cannot be done, do it to the reference too."""
    fault, rows = found.fault, found.where.rows
    mended = {}
    for at, partner in zip(fault.at, fault.at[::-1], strict=True):
        own, other = table.cells[at], table.cells[partner]
        if fault.kind == "swapped":
            changed = translated(other.readings, other.column, own.column)
        else:
            changed = fault.undone(own.readings) if fault.is_reversible else fault.done(own.readings)
        mended[at] = np.where(rows & (table.is_current == fault.is_reversible), changed, own.readings)
        if fault.kind == "emptied" and not fault.old:
            mended[at] = _equally_empty(own, rows)
    drift, left = (
        sum(_drift(table.cells[at], readings[at], found) for at in fault.at)
        for readings in ({at: table.cells[at].readings for at in fault.at}, mended)
    )
    return _Weighed(found, mended, drift, left)


def _equally_empty(cells: Cells, rows: np.ndarray) -> np.ndarray:
    """The readings, with as large a share of gaps among the reference's rows as among the current ones."""
    before, now = cells.counts(rows)
    filled = np.flatnonzero(rows[: cells.n_reference] & ~np.isnan(cells.reference))
    count = max(0, round(now[-1] / now.sum() * before.sum()) - before[-1])
    readings = cells.readings.copy()
    readings[filled[np.linspace(0, len(filled) - 1, count).round().astype(np.int64)]] = np.nan
    return readings


def _drift(cells: Cells, readings: np.ndarray, found: Found) -> float:
    """The column's divergence, inside the condition and outside it, in bins that set the fault's marks apart."""
    fault, n = found.fault, cells.n_reference
    bins = cells.bin_of[np.minimum(np.searchsorted(cells.values, readings), cells.gap)]
    if fault.step is not None:
        marks = are_multiples(readings, fault.step, cells.column.precision).astype(np.int64)
    elif fault.new:
        marks = np.select(
            [is_value(readings, v) for v in (*fault.new, *fault.old)], range(1, len(fault.new + fault.old) + 1)
        )
    elif found.is_estimate:  # Undoing brings values near to the usual ones, and not onto them.
        marks = np.zeros(len(readings), dtype=np.int64)
    else:
        marks = cells.is_foreign(readings).astype(np.int64)
    bins, total = bins + cells.n_bins * marks, 0.0
    for rows in (found.where.rows, ~found.where.rows):
        usual = rows[:n] if rows[:n].sum() >= FEWEST_ROWS else slice(None)
        before, now = (np.bincount(part, minlength=bins.max() + 1) for part in (bins[:n][usual], bins[n:][rows[n:]]))
        total += rows[n:].mean() * divergence(before, now)
    return float(total)


def _shares(pool: Pool, faults: list[tuple[Fault, Rule | None]]) -> list[float]:
    """Each fault's share of all the current rows, and not only of those that were diagnosed."""
    count = partial(_count_touched, faults, pool.source.n_reference)
    counts = count(pool.sketch) if pool.exact else sum(pool.map(count, "Diagnoses"))
    return np.divide(counts, np.count_nonzero(pool.is_current)).tolist()


def _count_touched(faults: list[tuple[Fault, Rule | None]], n_reference: int, rows: Rows) -> np.ndarray:
    is_current = rows.ids >= n_reference
    return np.array([np.count_nonzero(touched_rows(*fault, rows.readings) & is_current) for fault in faults])
