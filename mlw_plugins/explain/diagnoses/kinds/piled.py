"""One value in place of many: a column that is stuck, that became gaps, or that holds a placeholder."""

import re
from collections.abc import Iterator

import numpy as np

from mlw_plugins.explain.diagnoses.cells import Cells
from mlw_plugins.explain.diagnoses.faults import Fault, Found, Kind, Words
from mlw_plugins.explain.diagnoses.leads import Leads
from mlw_plugins.explain.diagnoses.likeness import are_narrowed, likeness
from mlw_plugins.explain.diagnoses.measures import excess
from mlw_plugins.explain.diagnoses.scope import Scope, locate
from mlw_plugins.explain.diagnoses.table import FEWEST_ROWS, Table, Where
from mlw_plugins.sources.spelling import is_gap_word

_BEYOND_CHANCE = 25.0  # A log likelihood ratio. Rows are seldom independent, so it is far above what chance needs.
_PLACEHOLDER_TEXT = re.compile(
    r"(?i)[\W_]*(|unk|unknown|undefined|unspecified|unassigned|unset|default|placeholder|dummy|empty|blank|nil|tb[acd]"
    r"|no[\W_]?(data|value)|not[\W_]?(set|given|available|provided|specified|known)"
    r"|object object|x{3,}|0+|-1|9{3,})[\W_]*"
)
_PLACEHOLDER_NUMBER = re.compile(r"0|-1|-9+(\.9+)?|9{3,}(\.9+)?|-?(3276[78]|65535|214748364[78]|4294967295)")
_PLACEHOLDER_YEARS = ("0001", "1753", "1899", "1900", "1970", "9999")
_PREFERENCE = 2.0  # A placeholder is a plainer account than a new name.
_LOST = {"emptied": "what the gaps held is lost"}


def _propose(table: Table, at: int, leads: Leads) -> Iterator[Found]:
    cells = table.cells[at]
    # A column of numbers and text is read as text too, which tells a gap from a word.
    is_twice = any(k > at and table.columns[k].name == cells.column.name for k in table.given)
    for code in leads.grown:
        is_gap, is_default = code == cells.gap, is_placeholder(cells, code)
        if not cells.is_named(code) or (is_gap and is_twice):
            continue
        if table.given[at].is_calendar and not (is_gap or (is_default and not cells.counts()[0][code])):
            continue
        in_part = is_gap or is_default or _is_filler(table, at, code)
        if not (in_part or any(_is_nearly_all(cells, code, place) for place in leads.places)):
            continue
        odds = np.append(np.full(cells.gap, -np.inf), 0)
        odds[code] = table.usual(at).surprise[code]
        if not (scope := locate(table, (at,), odds[cells.codes], in_part=in_part)):
            continue
        is_whole = scope.is_whole and _is_whole(table, at, code, scope.where, is_default)
        if is_gap:
            kind = "emptied" if _are_new_gaps(table, at, scope, is_whole) else None
        elif is_whole and not (is_default and scope.where.parts):
            kind = "stuck"
        else:
            # A limit piles up the rows of one tail, which a related column may happen to select.
            is_spike = (is_default or (in_part and not scope.where.parts)) and _is_spike(table, at, code, scope.where)
            kind = "defaulted" if is_whole or (is_spike and not _blends_in(cells, code)) else None
        if kind:
            fault = Fault(kind, (at,), new=(float(cells.values[code]),), is_partial=not scope.is_whole)
            yield Found(fault, scope.where, scope.evidence * (_PREFERENCE if is_default and not cells.is_number else 1))


def is_placeholder(cells: Cells, code: int) -> bool:
    """Whether a value is one that programs write for want of a real one."""
    if code == cells.gap:
        return False
    if cells.column.form == "category":
        text = cells.texts[code]
        return text is not None and (is_gap_word(text) or bool(_PLACEHOLDER_TEXT.fullmatch(text)))
    if cells.column.form == "date":
        return str(cells.column.show(cells.values[code])).startswith(_PLACEHOLDER_YEARS)
    return (
        cells.is_number and len(cells.known) > 2 and bool(_PLACEHOLDER_NUMBER.fullmatch(f"{cells.values[code]:.12g}"))
    )


def _blends_in(cells: Cells, code: int) -> bool:
    """Whether a number such as 999 has close neighbours that are nearly as common, as a true reading does."""
    now, values = cells.counts()[1][:-1], cells.values[:-1]
    if not cells.is_number or not values[code]:
        return False
    is_near = np.abs(values - values[code]) <= min(1, 0.5 * abs(values[code]))
    return bool(now[is_near].sum() >= 1.5 * now[code])


def _is_nearly_all(cells: Cells, code: int, place: Where) -> bool:
    """Whether the value took most of the rows that the others used to have."""
    usual, others = (1 - counts[code] / max(1, counts[:-1].sum()) for counts in cells.counts(place.rows))
    return bool(others <= 0.4 * usual)


def _is_filler(table: Table, at: int, code: int) -> bool:
    """Whether one measurement now recurs, as a mean that fills gaps does, where none used to."""
    cells = table.cells[at]
    now, windows = cells.counts()[1], cells.window_counts()[:, :-1]
    most = (windows.max(axis=1) / np.maximum(windows.sum(axis=1), 1)).max()
    is_alone = np.count_nonzero(now[:-1] > now[code] / 4) == 1
    return cells.is_number and not cells.has_levels and is_alone and now[code] / table.n_current > 4 * most


def _is_whole(table: Table, at: int, code: int, where: Where, is_default: bool) -> bool:
    """Whether one value took every row, where that is far from usual and the rows are otherwise the same."""
    cells, is_gap = table.cells[at], code == table.cells[at].gap
    before, now = (counts[: cells.gap + is_gap] for counts in cells.counts(where.rows))
    if now.sum() - now[code] > 0.002 * now[code] or now[code] < FEWEST_ROWS:
        return False
    if is_default and not cells.counts()[0][code]:
        return True
    usual = (before[code] + 1) / ((n := before.sum()) + 1)
    if n < FEWEST_ROWS or usual > 0.9 or min(now[code] * cells.pace, 3 * n) * -np.log(usual) < _BEYOND_CHANCE:
        return False
    if is_gap:
        return True
    windows = cells.window_counts(where.rows)[:, :-1]
    windows = windows[windows.sum(axis=1) >= 2 * FEWEST_ROWS]
    if (windows.max(axis=1, initial=0) >= 0.97 * windows.sum(axis=1)).any():
        return False  # It has been constant before, or one value gave way to a new one, which is a renaming.
    if before[code] and len(cells.known) <= 12 and table.follows_calendar(at):
        return False
    # If the rows have the traits that go with the value, it is the other rows that are gone.
    held = where.rows & (cells.codes == code)
    if (
        before[code] >= FEWEST_ROWS
        and likeness(table, at, held & table.is_current, held & ~table.is_current, where) > 0.6
    ):
        return False
    if not where.parts:
        return True
    if before.max() > 0.8 * n:
        return False
    return (
        usual < 0.7 and _shows_in_all(table, at, code, now[code] * (1 - usual)) and not are_narrowed(table, at, where)
    )


def _shows_in_all(table: Table, at: int, code: int, added: float) -> bool:
    """If the value is no commoner in the whole column, it is the condition that now selects other rows."""
    before, now = table.cells[at].counts()
    expected = before[code] * table.n_current / table.n_reference
    return bool(now[code] - expected > 0.5 * added - 2 * np.sqrt(expected))


def _most_before(table: Table, at: int, code: int, rows: np.ndarray | None) -> float:
    """The value's largest share of these rows in any of the reference's windows."""
    windows = table.cells[at].window_counts(rows)
    return float((windows[:, code] / np.maximum(windows.sum(axis=1), FEWEST_ROWS)).max())


def _is_spike(table: Table, at: int, code: int, where: Where) -> bool:
    """Whether the value is far commoner than in any window. A season swells a number's neighbours too."""
    cells = table.cells[at]
    before, now = cells.counts(where.rows)
    n, m = before.sum(), now.sum()
    if now[code] < max(FEWEST_ROWS, 1.8 * m * _most_before(table, at, code, where.rows)):
        return False
    if not cells.counts()[0][code] and (
        not cells.is_number or now[code] > 3 * now[max(0, code - 3) : code + 4].sum() - 3 * now[code]
    ):
        return True
    if (
        n < FEWEST_ROWS
        or excess(now[code], m, before[code], n) < 4.5
        or not _shows_in_all(table, at, code, now[code] / 2)
    ):
        return False
    if not cells.is_number:
        return True
    near = [k for k in range(max(0, code - 3), min(code + 4, cells.gap)) if k != code]
    return bool(
        excess(now[code], now[code] + now[near].sum(), before[code] + 0.1, before[code] + before[near].sum() + 1) > 3
    )


def _are_new_gaps(table: Table, at: int, scope: Scope, is_whole: bool) -> bool:
    """Gaps far beyond any window's, and not those that the column has always shared with others."""
    cells, n = table.cells[at], table.n_reference
    before, now = (counts[-1] for counts in cells.counts())
    if is_whole and not scope.where.parts:
        return True
    most = _most_before(table, at, cells.gap, None) * table.n_current
    if (
        now < max(FEWEST_ROWS, 0.02 * table.n_current, (1 if is_whole else 1.5) * most)
        or excess(now, table.n_current, before, n) < 4
    ):
        return False
    gaps = (cells.codes == cells.gap) & (scope.where.rows | ~table.is_current)
    for other in table.others(at).values():
        shared = gaps & (other.codes == other.gap)
        if before and shared[:n].any() and shared[n:].sum() > 0.5 * gaps[n:].sum() and other.counts()[1][-1] < 3 * now:
            return False
    return True


def _claim(words: Words) -> str:
    value = words.value(words.fault.new[0])
    claims = {"stuck": f"is stuck at {value}", "emptied": f"is {words.column.missing_text}"}
    return f"{words.name} {claims.get(words.fault.kind, f'has defaulted to {value}')}"


KIND = Kind(
    names=("stuck", "defaulted", "emptied"),
    hints=("value", "gaps"),
    propose=_propose,
    claim=_claim,
    parameters=lambda words: {} if words.fault.kind == "emptied" else {"value": words.plain(words.fault.new)[0]},
    lost=lambda fault: _LOST.get(fault.kind, "the values that it should have had are lost"),
    do=lambda fault, readings: np.where(np.isnan(readings), np.nan, fault.new[0]),
)
