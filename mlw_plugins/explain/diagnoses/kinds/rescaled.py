"""Numbers that were multiplied, or had a constant added.

Seasons and growth do that too, so a good fit is not enough. It takes something that nature does not give: values
that return to the column's grid or to its very values, a leap far beyond the column's own moves, or a close fit in a
table where nothing else moved.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mlw_plugins.common.words import value_text
from mlw_plugins.explain.diagnoses.faults import Fault, Found, Kind, Words, marked
from mlw_plugins.explain.diagnoses.grids import decimals_of
from mlw_plugins.explain.diagnoses.leads import Leads
from mlw_plugins.explain.diagnoses.lines import Line, Lines
from mlw_plugins.explain.diagnoses.measures import apart, chance_apart
from mlw_plugins.explain.diagnoses.scope import SURE, Scope, locate
from mlw_plugins.explain.diagnoses.table import FEWEST_ROWS, Table
from mlw_plugins.explain.diagnoses.units import unit_of
from mlw_plugins.explain.diagnoses.usual import Numbers

# Log likelihood ratios: of the witness over all distinct values, and of a leap for each broken row.
_WITNESS = 18.0
_LEAP, _SCATTERED_LEAP = 2.0, 3.0


def _propose(table: Table, at: int, leads: Leads) -> Iterator[Found]:
    if not isinstance(usual := table.usual(at), Numbers):
        return
    cells, tried = table.cells[at], set()
    for place in leads.places:
        lines = Lines(table, at, usual, place)
        for line in lines.best():
            if line in tried:
                continue
            tried.add(line)
            if not (scope := locate(table, (at,), lines.odds(line), in_part=True)):
                continue
            if not line.is_exact and scope.is_whole:
                line = Lines(table, at, usual, scope.where).refitted(line)
            if not _is_fault(table, at, lines, line, scope):
                continue
            if (unit := unit_of(line.factor, line.offset, line.doubt)) and not line.is_exact:
                line = line._replace(factor=unit.factor, offset=unit.offset)
            # Any change of a measure can be fitted by some line, in some of its rows.
            if not scope.is_whole and not (unit or abs(line.offset) > 3 * usual.spread or _is_round(line.factor)):
                continue
            if not (line.is_exact or unit or line.factor == 1) and scope.where.parts and 1 / 3 < abs(line.factor) < 3:
                continue
            fault = Fault("rescaled", (at,), line.factor, line.offset, is_reversible=True)
            if line.factor == 1:
                fault = replace(fault, kind="shifted")
            if line.is_exact or (line.factor == 1 and cells.grid):
                fault = replace(fault, decimals=decimals_of(cells.known, cells.column.precision))
            found = Found(fault, scope.where, scope.evidence, unit and unit.words, not line.is_exact)
            yield marked(found, scope, table)


def _is_round(factor: float) -> bool:
    return factor != 1 and abs(np.log10(abs(factor)) % 1) < 1e-9


def _is_fault(table: Table, at: int, lines: Lines, line: Line, scope: Scope) -> bool:
    cells, n = table.cells[at], table.n_reference
    broken = np.bincount(cells.codes[n:], scope.chances[n:], len(cells.values))[:-1]
    codes = np.flatnonzero((broken > 0.5 * cells.counts(scope.where.rows)[1][:-1]) & (broken > 0))
    codes = codes[line.undo(cells.values[codes]) != cells.values[codes]]
    values, counts = cells.values[codes], np.ceil(broken[codes]).astype(np.int64)
    if counts.sum() < FEWEST_ROWS or len(values) < 3 - (len(cells.known) == 3 and line.is_exact):
        return False
    before = cells.ordered(scope.where.rows)[0]
    has_past = len(before) >= FEWEST_ROWS
    before = before if has_past else cells.ordered(None)[0]
    now = cells.ordered(scope.where.rows)[1] if scope.is_whole else np.repeat(values, counts)
    before = before if scope.is_whole or line.offset or not before.any() else before[before != 0]
    chance, moved = chance_apart(len(before), len(now)), apart(before, now)
    left = apart(before, np.sort(line.undo(now)), 0.499 * lines.usual.step)
    witness = np.minimum(lines.witness(line, values), 6) if line.is_exact else np.zeros(1)
    gain = float(np.clip(lines.gain(line, values, scope), -SURE, SURE) @ counts / counts.sum())
    if witness.sum() > _WITNESS and (scope.is_whole or witness.mean() > 1.5):
        return gain > 0 or (witness.mean() > 2 and gain > -2)
    if table.given[at].is_calendar or not has_past or len(values) < 4:
        return False
    if not scope.is_whole or len(scope.where.parts) > 1:
        return gain > _SCATTERED_LEAP and left < 0.25 + chance
    if gain > _LEAP and left < min(0.6 * moved, 0.45 + chance):
        return True
    if line.offset:  # Within one level a column may be narrow, as a route's flying time is, and any wind large.
        is_code = cells.has_levels and counts @ lines.usual.is_odd[codes] > 0.05 * counts.sum()
        is_large = is_code or (moved > 0.5 and abs(line.offset) > lines.usual.spread)
    else:
        is_large = not 0.8 < line.factor < 1.25
    is_close = left < min(0.02 + chance, 0.3 * moved) and moved > max(0.2, 1.6 * chance)
    return is_large and is_close and lines.usual.restlessness < 0.5 and table.is_calm((at,), scope.where)


def _undo(fault: Fault, readings: np.ndarray) -> np.ndarray:
    numbers = (readings - fault.offset) / fault.factor
    return (numbers if fault.decimals is None else np.round(numbers, fault.decimals)) + 0.0


def _claim(words: Words) -> str:
    fault = words.fault
    offset = value_text(abs(fault.offset), 5) if words.shown else "a constant"
    if fault.kind == "shifted":
        return f"{words.name} is {offset} {'above' if fault.offset > 0 else 'below'} its usual value"
    added = f" {'plus' if fault.offset > 0 else 'minus'} {offset}" if fault.offset else ""
    return f"{words.name} is {value_text(fault.factor)} times its usual value{added}"


KIND = Kind(
    names=("rescaled", "shifted"),
    hints=("range", "form", "pair"),
    propose=_propose,
    claim=_claim,
    parameters=lambda words: (
        ({"factor": words.fault.factor} if words.fault.kind == "rescaled" else {}) | {"offset": words.fault.offset}
    ),
    lost=lambda _: "only some rows are broken, and their values cannot be told from right ones",
    undo=_undo,
)
