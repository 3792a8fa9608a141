"""From a pool to its diagnoses: find the likeliest fault, take it out of the table, and look again."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlw_plugins.encoding.rows import Rows
from mlw_plugins.encoding.schema import TableSchema
from mlw_plugins.explain.diagnoses.cells import Cells
from mlw_plugins.explain.diagnoses.faults import Fault, Found, are_among, translated
from mlw_plugins.explain.diagnoses.grids import are_multiples
from mlw_plugins.explain.diagnoses.kinds import KINDS, kind_of
from mlw_plugins.explain.diagnoses.leads import Leads, Screen
from mlw_plugins.explain.diagnoses.measures import divergence
from mlw_plugins.explain.diagnoses.reading import read_table
from mlw_plugins.explain.diagnoses.record import Diagnosis, make_diagnosis
from mlw_plugins.explain.diagnoses.repairs import Damage
from mlw_plugins.explain.diagnoses.table import FEWEST_ROWS, Table
from mlw_plugins.explain.diagnoses.usual import Numbers
from mlw_plugins.explain.filters.cells import FilterMaker
from mlw_plugins.explain.filters.filter import Filter
from mlw_plugins.explain.regions import NewLevels, Rule
from mlw_plugins.scans.pool import Pool

_MOST_DIAGNOSES = 12
_LEAST_EXPLAINED, _LEAST_EXPLAINED_BY_GUESS = 0.01, 0.5  # Of a column's drift.
_HINTED = 1.25  # The weight of a kind that the alarm points to.
_ROWS = -1  # In place of a column, for the faults of whole rows.


@dataclass(frozen=True, eq=False)
class _Weighed:
    found: Found
    mended: dict[int, np.ndarray]  # Its columns' readings, with the fault taken out.
    explained: float


def diagnose(
    pool: Pool,
    suspects: Mapping[str, Collection[str]] | None = None,
    *,
    windows: np.ndarray | None = None,
    include_values: bool = True,
    is_preprocessed: bool = False,
) -> list[Diagnosis]:
    """The faults that account for drift, strongest first.

    ``suspects`` are the columns in which to look, the likeliest first, each with the hints of the families that
    alarmed on it. ``windows`` numbers the window of each reference row: what one of those shows is no fault.
    """
    table = read_table(pool, suspects, windows)
    if table is None or not (faults := _find_all(table)):
        return []
    damages = [_damage(table, weighed.found) for weighed in faults]
    return [
        make_diagnosis(
            damage, w.found, share, w.explained, _filter(pool, damage, is_preprocessed) if include_values else None
        )
        for w, damage, share in zip(faults, damages, _shares(table, [w.found for w in faults]), strict=True)
        if share  # A fault found among mended values may touch no row as it was given.
    ]


def _find_all(table: Table) -> list[_Weighed]:
    screen = Screen(table)
    accepted: list[_Weighed] = []
    candidates: dict[int, _Weighed] = {}
    stale: set[int] = set()

    def judge(columns: Iterable[int]) -> None:
        for at in columns:
            stale.discard(at)
            if weighed := _find_one(table, screen, at, accepted):
                candidates[at] = weighed
            else:
                candidates.pop(at, None)

    judge([*table.suspects, _ROWS])
    while candidates and len(accepted) < _MOST_DIAGNOSES:
        # Under a condition on a broken column, sound columns look broken too, but less so than that column.
        if (first := max(candidates, key=lambda at: _rank(candidates[at]))) in stale:
            judge([first])  # A fault that has been taken out since may have been all that spoke for it.
            continue
        accepted.append(best := candidates[first])
        for at, readings in best.mended.items():
            table.rewrite(at, readings)
        names = {table.columns[at].name for at in best.mended}
        table.spoilt.update(names)
        for twin in [at for at in candidates if at != _ROWS and table.columns[at].name in names]:
            del candidates[twin]
        stale.update(candidates)
        judge(best.mended)
    return accepted


def _rank(weighed: _Weighed) -> tuple[bool, float]:
    """Rows seem to have vanished where their cells were changed, so that is asked last."""
    return weighed.found.fault.kind != "vanished", weighed.found.evidence


def _find_one(table: Table, screen: Screen, at: int, accepted: list[_Weighed]) -> _Weighed | None:
    for cells in (*table.given.values(), *table.cells.values()):
        cells.forget_counts()
    leads = Leads([], []) if at == _ROWS else screen.leads(at)
    proposed = [found for kind in KINDS if kind.is_of_rows == (at == _ROWS) for found in kind.propose(table, at, leads)]
    for found in sorted(proposed, key=lambda found: -found.evidence * _weight(table, found)):
        if table.is_ranged(found.where) and not _is_unnatural(found.fault):
            continue
        if any(_repeats(found, earlier.found) for earlier in accepted):
            continue
        weighed = _weigh(table, found) if found.explained is None else _Weighed(found, {}, found.explained)
        # Among so many conditions, some group's natural change will look like a factor that nothing confirms.
        is_guess = found.is_estimate and found.where.parts and not found.unit
        if weighed.explained > (_LEAST_EXPLAINED_BY_GUESS if is_guess else _LEAST_EXPLAINED):
            return weighed
    return None


def _is_unnatural(fault: Fault) -> bool:
    """Whether no weather could do it."""
    return fault.kind in ("respelt", "duplicated", "rounded") or abs(np.log10(abs(fault.factor))) >= 2


def _weight(table: Table, found: Found) -> float:
    names = [table.columns[at].name for at in found.fault.at] or [""]
    hints = {hint for name in names for hint in table.hints.get(name, ())}
    return _HINTED if hints & set(kind_of(found.fault).hints) else 1.0


def _repeats(found: Found, earlier: Found) -> bool:
    """Whether it is an earlier fault again: in another column's words, or what taking that out left behind."""
    shared = np.count_nonzero(found.where.rows & earlier.where.rows) / np.count_nonzero(found.where.rows)
    if not (found.fault.at or earlier.fault.at):
        return shared > 0.5
    if found.fault.old and earlier.fault.old and found.fault.at == earlier.fault.at:
        return shared > 0.5 and not {*found.fault.new}.isdisjoint({*earlier.fault.new, *earlier.fault.old})
    is_left = (
        kind_of(found.fault) is kind_of(earlier.fault) or not earlier.fault.is_reversible or earlier.fault.is_partial
    )
    return bool({*found.fault.at} & {*earlier.fault.at} and shared > 0.5 and is_left)


def _weigh(table: Table, found: Found) -> _Weighed:
    """Undo the fault in the current rows or, where that cannot be done, do it to the reference too."""
    fault, kind, rows, mended = found.fault, kind_of(found.fault), found.where.rows, {}
    broken = rows & table.is_current & fault.touched({at: table.cells[at].readings for at in fault.at})
    for at, partner in zip(fault.at, fault.at[::-1], strict=True):
        own, other = table.cells[at], table.cells[partner]
        if at != partner:
            mended[at] = np.where(broken, translated(other.readings, other.column, own.column), own.readings)
        elif kind.undo and (fault.is_reversible or not (kind.do or fault.spelling)):
            mended[at] = np.where(broken, kind.undo(fault, own.readings), own.readings)
        elif kind.do and not fault.is_partial:
            mended[at] = np.where(rows & ~table.is_current, kind.do(fault, own.readings), own.readings)
        else:
            mended[at] = _refilled(own, broken, rows)
        if fault.spelling and fault.is_reversible:  # Not every spelling has an old reading.
            mended[at] = _refilled(replace(own, readings=mended[at]), broken & (mended[at] == own.readings), rows)
    drift, left = (
        sum(_drift(table, table.cells[at], readings[at], found) for at in fault.at)
        for readings in ({at: table.cells[at].readings for at in fault.at}, mended)
    )
    return _Weighed(found, mended, 1 - left / drift if drift else 0.0)


def _refilled(cells: Cells, broken: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The readings, with usual values in the broken rows, but for as many as show the fault's marks by right."""
    usual = rows[: cells.n_reference] if rows[: cells.n_reference].sum() >= FEWEST_ROWS else np.s_[:]
    donors, readings = np.sort(cells.reference[usual]), cells.readings.copy()
    is_mark = are_among(donors, tuple(np.unique(readings[broken])))
    places = np.flatnonzero(broken)[round(is_mark.mean() * rows[cells.n_reference :].sum()) :]
    donors = donors if is_mark.all() else donors[~is_mark]
    readings[places] = donors[((np.arange(len(places)) + 0.5) * len(donors) / max(1, len(places))).astype(np.int64)]
    return readings


def _drift(table: Table, cells: Cells, readings: np.ndarray, found: Found) -> float:
    """The column's divergence, inside the condition and outside it, in bins that set the fault's marks apart."""
    fault, n = found.fault, cells.n_reference
    bins = cells.bin_of[np.minimum(np.searchsorted(cells.values, readings), cells.gap)]
    if fault.step is not None:
        marks = are_multiples(readings, fault.step, cells.column.precision)
    elif fault.kind in ("rescaled", "shifted", "swapped"):
        usual = table.usual(next(at for at in fault.at if table.cells[at] is cells))
        # An estimate brings values near to the usual ones, and not onto them.
        marks = usual.is_off_grid(readings) & (not found.is_estimate) if isinstance(usual, Numbers) else 0 * bins
    else:
        marks = are_among(readings, fault.new) + 2 * are_among(readings, fault.old)
    bins, total = bins + cells.n_bins * marks, 0.0
    for rows in (found.where.rows, ~found.where.rows):
        usual_rows = rows[:n] if rows[:n].sum() >= FEWEST_ROWS else slice(None)
        sides = bins[:n][usual_rows], bins[n:][rows[n:]]
        total += rows[n:].mean() * divergence(*(np.bincount(side, minlength=bins.max() + 1) for side in sides))
    return float(total)


def _damage(table: Table, found: Found) -> Damage:
    """With a schema that keeps, of the columns read as text, only the levels that the fault names."""
    fault, schema, columns = found.fault, table.pool.source.encoder.schema, list(table.columns)
    for at in (at for at in range(len(schema.columns), len(columns)) if columns[at].form == "category"):
        named = dict.fromkeys(value for value in (*fault.old, *fault.new) if at == fault.at[0] and not np.isnan(value))
        columns[at] = replace(columns[at], levels=tuple(columns[at].levels[int(value)] for value in named))
        if places := {value: float(place) for place, value in enumerate(named)}:
            old, new = (tuple(places.get(value, np.nan) for value in values) for values in (fault.old, fault.new))
            fault = replace(fault, old=old, new=new)
    if isinstance(schema, TableSchema):
        schema = replace(schema, columns=tuple(columns))
    return Damage(fault, table.rule(found.where), schema)


def _filter(pool: Pool, damage: Damage, is_preprocessed: bool) -> Filter:
    """The condition, and the values that mark the fault's rows if not all of the condition's show it."""
    fault, maker = damage.fault, FilterMaker(pool, is_preprocessed, damage.schema.columns)
    marks: Rule | NewLevels | None = None
    if fault.span:
        marks = Rule.between(fault.at[0], *fault.span)
    elif len(fault.new) == 1:
        marks = Rule.between(fault.at[0], fault.new[0], fault.new[0])
    elif fault.new:
        marks = NewLevels(fault.at[0], np.sort(fault.new), 1)
    return maker.make(damage.rule) & maker.make(marks)


def _shares(table: Table, faults: list[Found]) -> list[float]:
    """Each fault's share of all the current rows, and not only of those that were diagnosed, where readings tell it."""
    pool, width = table.pool, len(table.pool.source.encoder.columns)
    readings = {at: cells.readings for at, cells in table.given.items()}
    shares = [f.share or np.mean((f.where.rows & f.fault.touched(readings))[table.n_reference :]) for f in faults]
    countable = {
        k: (found.fault, table.rule(found.where))
        for k, found in enumerate(faults)
        if found.share is None and max(*found.fault.at, *(part.column for part in found.where.parts), 0) < width
    }
    if countable and table.n_current < (n_current := np.count_nonzero(pool.is_current)):
        count = partial(_count_touched, list(countable.values()), pool.source.n_reference)
        for k, total in zip(
            countable,
            count(pool.sketch) if pool.exact else np.sum([*pool.map(count, "Diagnoses")], axis=0),
            strict=True,
        ):
            shares[k] = total / n_current
    return list(map(float, shares))


def _count_touched(faults: list[tuple[Fault, Rule | None]], n_reference: int, rows: Rows) -> np.ndarray:
    is_current = rows.ids >= n_reference
    return np.array(
        [
            np.count_nonzero(f.touched(rows.readings.T) & (r.members(rows) if r else True) & is_current)
            for f, r in faults
        ]
    )
