"""Faults that pile rows up on one value or on a few: stuck, emptied, clipped and rounded."""

from collections.abc import Iterator

import numpy as np

from mlw_plugins.explain.diagnoses.cells import Cells, Counts
from mlw_plugins.explain.diagnoses.faults import Fault, Found
from mlw_plugins.explain.diagnoses.grids import are_multiples
from mlw_plugins.explain.diagnoses.leads import Leads
from mlw_plugins.explain.diagnoses.measures import excess, quantiles
from mlw_plugins.explain.diagnoses.table import Table
from mlw_plugins.explain.diagnoses.where import FEWEST_ROWS, Where, best_condition

_BEYOND_CHANCE = 25.0  # A log likelihood ratio. Rows are seldom independent, so it is far above what chance needs.
_STEPS = np.array(sorted({15.0, 30.0, 60.0, *(float(f"{m}e{e}") for m in (1, 2.5, 5) for e in range(-8, 9))}))


def pile_condition(table: Table, at: int, piled: np.ndarray, spared: np.ndarray) -> Where:
    """Where there are more ``piled`` values than in the reference, and no ``spared`` ones. Both go by code."""
    if not table.cells[at].counts()[1] @ spared:
        return Where(table.everyone)
    codes, n = table.cells[at].codes, table.n_reference
    usual = -0.8 * table.n_current / n * piled
    return best_condition(table, (at,), np.concatenate([usual[codes[:n]], (piled - 6.0 * spared)[codes[n:]]]))


def find_pile(table: Table, at: int, leads: Leads) -> Found | None:
    """A column that is stuck or emptied."""
    cells = table.cells[at]
    for code in leads.grown:
        is_gap, piled = code == cells.gap, np.arange(len(cells.values)) == code
        if not is_gap and (table.given[at].is_calendar or not is_nameable(cells, code)):
            continue
        spared = ~piled & ~np.isnan(cells.values)
        if any(_is_nearly_all(cells.counts(lead.rows), code, spared) for lead in leads.places):
            where = pile_condition(table, at, piled, spared)
            if _is_total(table, at, code, spared, where):
                return Found(Fault("emptied" if is_gap else "stuck", (at,), new=(float(cells.values[code]),)), where)
    return None


def is_nameable(cells: Cells, code: int) -> bool:
    """A form, or a level with no name, is not one value."""
    return cells.column.form != "category" or not cells.values[code] >= len(cells.column.places)


def _is_nearly_all(counts: Counts, code: int, spared: np.ndarray) -> bool:
    """Whether the value took most of the rows that the others used to have."""
    before, now = counts
    others, usual = (side @ spared / max(1, side[code] + side @ spared) for side in (now, before))
    return bool(now[code] >= FEWEST_ROWS and others <= 0.3 * usual)


def _is_total(table: Table, at: int, code: int, spared: np.ndarray, where: Where) -> bool:
    """Whether one value took every row, where that is far from usual and the rows are otherwise the same."""
    cells = table.cells[at]
    before, now = cells.counts(where.rows)
    n = before[code] + before @ spared
    if now @ spared > 0.002 * now[code] or n < FEWEST_ROWS:
        return False
    usual = (before[code] + 1) / (n + 1)
    if usual > 0.85 or min(now[code] * cells.pace, 3 * n) * -np.log(usual) < _BEYOND_CHANCE:
        return False
    if where.column is None:
        return code == cells.gap or not (before[code] and len(cells.known) <= 12 and table.follows_calendar(at))
    if code == cells.gap:
        return _shows_in_all(table, at, code, now[code] * (1 - usual))
    if not cells.counts()[0][code] and before.max() > 0.8 * before.sum():
        return False  # One value gave way to a new one, which is a renaming.
    return usual < 0.7 and _shows_in_all(table, at, code, now[code] * (1 - usual)) and not _are_alike(table, at, where)


def _shows_in_all(table: Table, at: int, code: int, added: float) -> bool:
    """If the value is no commoner in the whole column, it is the condition that now selects other rows."""
    before, now = table.cells[at].counts()
    expected = before[code] * table.n_current / table.n_reference
    return bool(now[code] - expected > 0.5 * added - 2 * np.sqrt(expected))


def _are_alike(table: Table, at: int, where: Where) -> bool:
    """Whether another column narrowed in these rows too, as it does for one party's bookings or one route."""
    for k, cells in table.others(at).items():
        if k != where.column and not cells.is_calendar:
            (before, now), overall = cells.bin_counts(where.rows), cells.bin_counts(None)[1]
            top = int(now.argmax())
            if now[top] / now.sum() > max(0.75, 0.35 + before[top] / before.sum(), 0.2 + overall[top] / overall.sum()):
                return True
    return False


def find_gaps(table: Table, at: int, leads: Leads) -> Found | None:
    """Gaps in some rows of a column that had next to none, and not those that it shares with other columns."""
    cells = table.cells[at]
    before, now = (counts[-1] for counts in cells.counts())
    usual, share = before / table.n_reference, now / table.n_current
    if share < max(0.02, 5 * usual, 0.15 * (before > 0)) or excess(now, table.n_current, before, table.n_reference) < 6:
        return None
    gaps, n = cells.codes == cells.gap, table.n_reference
    for other in table.others(at).values():
        shared = gaps & (other.codes == other.gap)
        if (
            before
            and shared[:n].sum() > 0.5 * before
            and shared[n:].sum() > 0.5 * now
            and other.counts()[1][-1] < 3 * now
        ):
            return None
    # Within a condition, gaps count for more the rarer they are outside it.
    where = best_condition(table, (at,), np.where(gaps, 1.0, -share / (1.01 - share)) * table.is_current)
    inside = cells.counts(where.rows)[1]
    is_confined = inside[-1] >= 0.95 * (now - usual * table.n_current) and inside.sum() < 0.7 * table.n_current
    return Found(Fault("emptied", (at,), new=(np.nan,)), where if is_confined else Where(table.everyone))


def find_clip(table: Table, at: int, leads: Leads) -> Found | None:
    cells = table.cells[at]
    if not cells.is_number or table.given[at].is_calendar or cells.gap < 4:
        return None
    places, found = np.arange(len(cells.values)), {}
    for code in (code for code in leads.grown if code != cells.gap):
        for name, beyond in (("low", places < code), ("high", (places > code) & (places < cells.gap))):
            if name in found or not _may_be_limit(cells, code, beyond, leads):
                continue
            where = pile_condition(table, at, places == code, beyond)
            if _is_limit(table, at, code, beyond, where):
                found[name] = float(cells.values[code]), where
    if not found:
        return None
    where = max((where for _, where in found.values()), key=lambda where: where.rows.sum())
    now = cells.ordered(where.rows)[1]
    limits = {name: limit for name, (limit, _) in found.items() if limit == now[0 if name == "low" else -1]}
    fault = Fault("clipped", (at,), new=tuple(sorted(limits.values())), low=limits.get("low"), high=limits.get("high"))
    return Found(fault, where) if limits else None


def _may_be_limit(cells: Cells, code: int, beyond: np.ndarray, leads: Leads) -> bool:
    """Whether the value is the last under some lead, or stands so far above its neighbours that a search is due."""
    for lead in leads.places:
        before, now = cells.counts(lead.rows)
        tail = before @ beyond * now.sum() / max(1, before.sum())
        if now[code] >= 5 and tail >= 5 and now @ beyond <= 0.05 * min(tail, now[code]) and now[code] < 0.9 * now.sum():
            return True
    before, now = cells.counts()
    if before @ beyond < 3 or now[code] < 1.5 * before[code] * now.sum() / before.sum():
        return False
    growth = excess(now, now.sum(), before, before.sum())
    return bool(np.count_nonzero(growth > 0.7 * growth[code]) <= 2)


def _is_limit(table: Table, at: int, code: int, beyond: np.ndarray, where: Where) -> bool:
    """Whether the tail is gone, and about as many rows now sit at its start."""
    cells = table.cells[at]
    before, now = cells.counts(where.rows)
    n, m, within = before[:-1].sum(), now[:-1].sum(), ~beyond
    within[[code, -1]] = False
    if now @ beyond or n < FEWEST_ROWS or now @ within < max(5, 0.1 * m):
        return False
    tail, added = before @ beyond * m / n, now[code] - before[code] * m / n
    if before @ beyond / n * min(m * cells.pace, n) < 6 or not 0.1 * tail < added < 12 * tail:
        return False
    # A season thins a tail and swells all that is left. A limit swells one value alone.
    inner = np.flatnonzero(within & (before + now > 0))
    inner = inner if beyond[0] else inner[::-1]
    inner = inner[: 1 + np.searchsorted(np.cumsum(now[inner]), 0.5 * now[code])]
    swelling = excess(now[code], now[code] + now[inner].sum(), before[code], before[code] + before[inner].sum() + 1e-9)
    is_pile = now[code] >= 8 * now[inner].max() and now[code] > 8 * (before[code] + 0.5) * m / n
    is_swollen = swelling > 4 + (where.column is not None) and 0.3 * tail < added < 4 * tail
    # On a value that was always common, a whole tail makes little swelling.
    is_moved = before @ beyond / n * min(m * cells.pace, n) >= 30 and swelling > 1 and 0.6 * tail < added < 1.6 * tail
    if not (is_pile or is_swollen or is_moved):
        return False
    # Timetables and price lists change in lumps, of which this would be only one.
    growth = excess(now[:-1], m, before[:-1], n)
    if growth[within[:-1]].max() > max(3.0, (0.7 if where.column is None else 0.35) * growth[code]):
        return False
    is_own = where.column is None or (_shows_in_all(table, at, code, added) and not _are_alike(table, at, where))
    return is_own and np.count_nonzero(before * beyond) >= 2


def find_rounding(table: Table, at: int, leads: Leads) -> Found | None:
    cells = table.cells[at]
    if not cells.is_number or table.given[at].is_calendar or len(cells.known) < 5:
        return None
    for step, is_round in _coarser_steps(cells, leads):
        is_plain = np.isnan(cells.values) | (cells.values == 0)  # Zero is on every grid.
        where = pile_condition(table, at, is_round & ~is_plain, ~is_round & ~is_plain)
        before, now = cells.counts(where.rows)
        n, m = before @ ~is_plain, now @ ~is_plain
        if now @ (~is_round & ~is_plain) > 0.002 * m or n < FEWEST_ROWS or np.count_nonzero(now[:-1]) < 2:
            continue
        usual = (before @ (is_round & ~is_plain) + 1) / (n + 1)
        if usual > 0.7 or min(m * cells.pace, 3 * n) * -np.log(usual) < _BEYOND_CHANCE:
            continue
        old, new = (quantiles(side) for side in cells.ordered(where.rows))
        is_in_place = np.abs(new - old).mean() < step + 2 * np.abs(old - old.mean()).mean()
        is_varied = now[:-1].max() < 0.9 * now[:-1].sum() or step > old.std()
        if is_in_place and is_varied and (where.column is None or not _are_alike(table, at, where) or step > old.std()):
            return Found(Fault("rounded", (at,), step=step), where)
    return None


def _coarser_steps(cells: Cells, leads: Leads) -> Iterator[tuple[float, np.ndarray]]:
    """The two steps whose multiples grew the most, each with whether each value is one."""
    finest = cells.grid.step if cells.grid else 1e-5 * np.ptp(cells.known)
    steps = _STEPS[(1.5 * finest < _STEPS) & (np.abs(cells.known).max() * 2 >= _STEPS)]
    # Continuous values are many, and nearly none is a multiple even of the finest steps.
    values, scores = cells.values, np.zeros(len(steps))
    kept = np.flatnonzero(
        np.logical_or.reduce(are_multiples(values, steps[:3, None], cells.column.precision)) | (cells.gap < 500)
    )
    is_round = are_multiples(values[kept], steps[:, None], cells.column.precision) & (values[kept] != 0)
    for lead in leads.places:
        before, now = cells.counts(lead.rows)
        n, m = (counts[:-1] @ (values[:-1] != 0) for counts in (before, now))
        if n and m:
            rounds = is_round @ now[kept]
            grown = excess(rounds, m, is_round @ before[kept], n)
            scores = np.maximum(scores, grown * (lead.column is None or rounds > 0.8 * m))
    for k in sorted(np.argsort(-scores, kind="stable")[:2], reverse=True):
        if scores[k] > 3.5:
            yield float(steps[k]), are_multiples(values, steps[k], cells.column.precision)
