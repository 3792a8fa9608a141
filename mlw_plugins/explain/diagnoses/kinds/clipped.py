"""Numbers that are cut off at a limit."""

from collections.abc import Iterator

import numpy as np

from mlw_plugins.explain.diagnoses.cells import Cells
from mlw_plugins.explain.diagnoses.faults import Fault, Found, Kind, Words
from mlw_plugins.explain.diagnoses.leads import Leads
from mlw_plugins.explain.diagnoses.likeness import are_narrowed
from mlw_plugins.explain.diagnoses.measures import excess
from mlw_plugins.explain.diagnoses.scope import Scope, locate
from mlw_plugins.explain.diagnoses.table import FEWEST_ROWS, Table, Where


def _propose(table: Table, at: int, leads: Leads) -> Iterator[Found]:
    cells = table.cells[at]
    if not cells.is_number or table.given[at].is_calendar or len(cells.known) < 4:
        return
    places, found = np.arange(len(cells.values)), dict[str, tuple[float, Scope]]()
    ends = [
        present[k]
        for place in leads.places
        if len(present := np.flatnonzero(cells.counts(place.rows)[1][:-1]))
        for k in (0, -1)
    ]
    for code in dict.fromkeys(
        code for code in (*leads.grown, *ends) if code != cells.gap and cells.counts()[1][code] >= FEWEST_ROWS
    ):
        for side, beyond in (("low", places < code), ("high", (places > code) & (places < cells.gap))):
            if side in found or not _may_be_limit(cells, code, beyond, leads):
                continue
            tail = cells.counts()[0] @ beyond / table.n_reference
            # Where nature has taken the column past the reference's end, the pile stands for the tail.
            tail = max(tail, min(0.3, cells.counts()[1][code] / table.n_current) * (tail < 0.05))
            odds = np.where(beyond, -np.inf, 0)
            odds[code] = np.logaddexp(0, np.log(tail) + table.usual(at).surprise[code])
            if (scope := locate(table, (at,), odds[cells.codes])) and _is_limit(table, at, code, beyond, scope.where):
                found[side] = float(cells.values[code]), scope
    if found:
        scope = max((scope for _, scope in found.values()), key=lambda scope: scope.evidence)
        now = cells.ordered(scope.where.rows)[1]
        limits = {side: limit for side, (limit, _) in found.items() if limit == now[0 if side == "low" else -1]}
        fault = Fault(
            "clipped", (at,), new=tuple(sorted(limits.values())), low=limits.get("low"), high=limits.get("high")
        )
        yield Found(fault, scope.where, scope.evidence)


def _may_be_limit(cells: Cells, code: int, beyond: np.ndarray, leads: Leads) -> bool:
    """Whether the value is the last under some lead, or stands so far above its neighbours that a search is due."""
    for lead in leads.places:
        before, now = cells.counts(lead.rows)
        is_grown = now[code] * before.sum() > 1.3 * before[code] * now.sum() and now[code] >= 0.6 * now[:-1].max() * (
            not cells.has_levels
        )
        if (
            is_grown
            and 5 <= now[code] < 0.9 * now.sum()
            and now @ beyond <= 0.05 * now[code]
            and (before @ beyond or not before[code])
        ):
            return True
    before, now = cells.counts()
    if before @ beyond < 3 or before @ beyond > before.sum() / 2 or code not in leads.grown:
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
    # A season thins a tail and swells all that is left. A limit swells one value alone.
    inner = np.flatnonzero(within & (before + now > 0))
    inner = inner if beyond[:code].any() or code == 0 else inner[::-1]
    inner = inner[: 1 + np.searchsorted(np.cumsum(now[inner]), 0.5 * now[code])]
    swelling = excess(now[code], now[code] + now[inner].sum(), before[code], before[code] + before[inner].sum() + 1e-9)
    is_pile = now[code] >= 4 * now[within].max() and now[code] > 6 * (before[code] + 0.5) * m / n
    gone = before @ beyond / n * min(m * cells.pace, n)
    if _has_piled(cells, beyond, code) > 0.5 * now[code] / m and not gone >= 12:
        return False
    is_swollen = gone >= 6 and swelling > 4 + bool(where.parts) and 0.3 * tail < added < 4 * tail
    # On a value that was always common, a whole tail makes little swelling.
    is_moved = gone >= 15 and swelling > 1 and 0.6 * tail < added < 1.6 * tail
    if not (is_pile or is_swollen or is_moved):
        return False
    # Timetables and price lists change in lumps, of which this would be only one.
    growth = excess(now[:-1], m, before[:-1], n)
    if growth[within[:-1]].max() > max(3.0, (0.35 if where.parts else 0.7) * growth[code]):
        return False
    return not are_narrowed(table, at, where) and (is_pile or np.count_nonzero(before * beyond) >= 2)


def _has_piled(cells: Cells, beyond: np.ndarray, code: int) -> float:
    """The largest share that any window had at its own end on this side, as at an instrument's floor."""
    windows = cells.window_counts()[:, :-1]
    windows = windows if beyond[:code].any() or code == 0 else windows[:, ::-1]
    ends = windows[np.arange(len(windows)), (windows > 0).argmax(axis=1)]
    return float((ends / np.maximum(windows.sum(axis=1), 1)).max())


def _claim(words: Words) -> str:
    limits = {"below": words.fault.low, "above": words.fault.high}
    cuts = [f"from {side}" + f" at {words.value(at)}" * words.shown for side, at in limits.items() if at is not None]
    return f"{words.name} is clipped {' and '.join(cuts)}"


KIND = Kind(
    names=("clipped",),
    hints=("value", "lack", "range"),
    propose=_propose,
    claim=_claim,
    parameters=lambda words: {"low": words.fault.low, "high": words.fault.high},
    lost=lambda _: "the values beyond the limit are lost",
    do=lambda fault, readings: np.clip(readings, fault.low, fault.high),
)
