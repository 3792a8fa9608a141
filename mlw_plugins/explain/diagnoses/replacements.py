"""One value written in place of another: a filled gap, a renamed level, or a value that became a gap."""

from dataclasses import dataclass

import numpy as np

from mlw_plugins.explain.diagnoses.cells import FEW_VALUES, Cells
from mlw_plugins.explain.diagnoses.faults import Fault, Found
from mlw_plugins.explain.diagnoses.leads import Leads
from mlw_plugins.explain.diagnoses.measures import excess
from mlw_plugins.explain.diagnoses.piles import is_nameable, pile_condition
from mlw_plugins.explain.diagnoses.table import Table
from mlw_plugins.explain.diagnoses.where import Where

_FEWEST = 5
_FEW_ARRIVALS = 4
_MOST_RENAMED = 64
_RARE = 0.02  # A value is new if the reference has it at most this often, relative to the current data.


@dataclass(frozen=True, eq=False)
class _Pair:
    old: int  # Codes.
    new: int
    where: Where
    is_new: bool  # Whether every cell with the new value is one that was replaced.
    evidence: float


def find_replacement(table: Table, at: int, leads: Leads) -> Found | None:
    cells = table.cells[at]
    has_levels = not table.given[at].is_calendar and (cells.column.form == "category" or len(cells.known) <= FEW_VALUES)
    before, now = cells.counts()
    if not (has_levels or before[-1] or now[-1]):
        return None
    arrived = np.flatnonzero((before == 0) & (now >= _FEWEST))
    arrived = arrived[np.argsort(-now[arrived], kind="stable")]
    if len(arrived) > _FEW_ARRIVALS and now[arrived].sum() < 0.5 * now.sum():  # Such a column is always changing.
        arrived = arrived[now[arrived] > 4 * now[arrived[_FEW_ARRIVALS]]]
    news = arrived[: _MOST_RENAMED if has_levels else 1].tolist()
    news += [
        code for code in leads.grown if before[code] and excess(now[code], now.sum(), before[code], before.sum()) > 2
    ]
    pairs: list[_Pair] = []
    for rank, new in enumerate(news):
        if not is_nameable(cells, new) or (rank > _FEW_ARRIVALS and not (pairs or before[new])):
            continue
        olds = [old for old in _sources(table, at, new, leads, has_levels) if all(old != p.old for p in pairs)]
        tried = [pair for old in olds if (pair := _pair(table, at, old, new))]
        pairs += [max(tried, key=lambda pair: pair.evidence)] if tried else []
    pairs = [pair for pair in pairs if pair.old == cells.gap or _stands_out(cells, pair, pairs)]
    if not pairs:
        return None

    def kind(pair: _Pair) -> str:
        return "filled" if pair.old == cells.gap else "emptied" if pair.new == cells.gap else "renamed"

    best = max(pairs, key=lambda pair: pair.evidence)
    alike = [
        p for p in pairs if kind(p) == kind(best) and p.is_new == best.is_new and _shares_condition(cells, p, best)
    ]
    old, new = (tuple(cells.values[codes].tolist()) for codes in ([p.old for p in alike], [p.new for p in alike]))
    return Found(Fault(kind(best), (at,), old=old, new=new, is_reversible=best.is_new), best.where)


def _stands_out(cells: Cells, pair: _Pair, pairs: list[_Pair]) -> bool:
    """Levels come and go in some columns, such as agents, and there one may well start as another stops."""
    before, now = cells.counts()
    size, expected = cells.counts(pair.where.rows)[1][pair.new], before * now.sum() / before.sum()
    turnover = np.where(before * now == 0, expected + now, 0)
    turnover[[code for other in pairs for code in (other.old, other.new)]] = 0
    return np.count_nonzero(turnover > max(_FEWEST, size / 4)) <= 1 + len(pairs) // 4


def _shares_condition(cells: Cells, pair: _Pair, best: _Pair) -> bool:
    inside = cells.counts(best.where.rows)[1]
    return pair is best or (not inside[pair.old] and inside[pair.new] == cells.counts(pair.where.rows)[1][pair.new])


def _sources(table: Table, at: int, new: int, leads: Leads, has_levels: bool) -> list[int]:
    """The few values that lost about as many rows as this one gained."""
    cells, sources = table.cells[at], []
    is_new = _is_new(*cells.counts(), new)
    for lead in leads.places:
        before, now = cells.counts(lead.rows)
        if not (before.any() and now[new]):
            continue
        expected = before * now.sum() / before.sum()
        lost, added = expected - now, now[new] - expected[new]
        if added < (_FEWEST - 1 if is_new else 15 + 3 * np.sqrt(expected[new])):
            continue
        # Under a condition that is still to be found, a value loses only some of its rows.
        is_gone = (now <= 0.05 * expected) & (lost > added / (3 if is_new else 1.7)) & (lost < 4 * added)
        is_large = is_new and lead.column is None and added >= 20
        fits = is_gone | (is_large & (lost > added / 2) & (lost > 2 * np.sqrt(expected)))
        if not (has_levels or new == cells.gap):
            fits[:-1] = False
        codes = np.flatnonzero(fits & (before >= _FEWEST))
        order = np.argsort(np.abs(np.log(lost[codes] / added)) - 2 * is_gone[codes], kind="stable")
        sources += codes[order[:3]].tolist()
        if (
            is_new
            and lead.column is None
            and before[-1] >= _FEWEST
            and new != cells.gap
            and (added >= 10 or not now[-1])
        ):
            sources.append(cells.gap)  # The share of gaps varies so much that a loss may not show.
    return [old for old in dict.fromkeys(sources) if old != new and is_nameable(cells, old)]


def _is_new(before: np.ndarray, now: np.ndarray, code: int) -> bool:
    return bool(before[code] / before.sum() <= _RARE * now[code] / now.sum())


def _pair(table: Table, at: int, old: int, new: int) -> _Pair | None:
    cells = table.cells[at]
    places, (all_before, all_now) = np.arange(len(cells.values)), cells.counts()
    where = pile_condition(table, at, places == new, places == old)
    before, now = cells.counts(where.rows)
    n, m = before.sum(), now.sum()
    if before[old] < _FEWEST or now[new] < _FEWEST or now[old] > 0.01 * now[new]:
        return None
    if cells.is_number and cells.gap not in (old, new) and _is_passing(cells, old, where):
        return None
    lost, added, is_new = before[old] * m / n, now[new] - before[new] * m / n, _is_new(before, now, new)
    is_sentinel = cells.is_number and is_new and old == cells.gap and _is_sentinel(cells, new)
    # Where levels come and go, a match in numbers alone may be luck.
    comers = np.count_nonzero((all_before[:-1] == 0) != (all_now[:-1] == 0))
    is_steady = comers <= 4 or not (all_before * all_now)[:-1].any()
    slack = 20 if is_sentinel else 1.5 if not is_new else 6 if is_steady and added >= 50 else 2.5
    if not lost / slack < added < lost * slack:
        return None
    if is_new and now[new] < 0.9 * all_now[new] and _is_new(all_before, all_now, new):
        return None  # A value that is new elsewhere too has some other cause.
    # The log likelihood ratio of the two values' counts, had they kept their proportions.
    pooled = (before[old] + now[old]) / (before[old] + before[new] + now[old] + now[new])
    evidence = -now[new] * np.log1p(-pooled) - before[old] * np.log(pooled)
    evidence -= before[new] * np.log1p(-pooled) - sum(
        c * np.log(c / before[[old, new]].sum()) for c in before[[old, new]] if c
    )
    is_conditional = where.column is not None
    if is_sentinel:
        return _Pair(old, new, where, True, evidence) if evidence > 8 + 6 * is_conditional else None
    if evidence * max(cells.pace, 0.2 * is_new) < (15 if is_new else 30) + 10 * is_conditional:
        return None
    if not is_new and excess(now[new], m, before[new], n) < 4:
        return None
    likeness = _likeness(table, at, old, new, where, before[new] / n * m / now[new])
    least = 0.1 if is_new and (is_steady or evidence > 200) else 0.6
    if likeness < least or (np.isnan(likeness) and not (is_steady or old == cells.gap or evidence > 200)):
        return None
    return _Pair(old, new, where, is_new, evidence * (1 + np.nan_to_num(min(likeness, 1.0))) ** 2)


def _is_passing(cells: Cells, code: int, where: Where) -> bool:
    """Whether a value came or went within the reference, as a price does, so that its successor is no new name."""
    has_it = cells.codes[: cells.n_reference][where.rows[: cells.n_reference]] == code
    places = np.flatnonzero(has_it)
    # At random, about one of its rows' worth of the reference would lie beyond each end.
    return bool((1 - (np.ptp(places) + 1) / len(has_it)) * len(places) > 20)


def _is_sentinel(cells: Cells, code: int) -> bool:
    """Whether a new number is one that no measurement would give, such as 0 for a duration, or a mean's decimals."""
    value, known, now = cells.values[code], cells.known, cells.counts()[1]
    if not len(known):
        return False
    is_apart = not known[0] <= value <= known[-1] or (cells.grid and not cells.grid.holds(np.array(value)))
    return bool(is_apart and 2 * now[code] > now[:-1] @ (cells.counts()[0][:-1] == 0) * (cells.novelty < 0.005))


def _likeness(table: Table, at: int, old: int, new: int, where: Where, genuine: float) -> float:
    """How far the new value's rows have the old one's traits in the other columns, from 0 for any row to 1.

    It is NaN if the old value's rows have no traits. ``genuine`` is the share of the new value's rows that it
    would have had anyway.
    """
    codes, n = table.cells[at].codes, table.n_reference
    olds, kept = (np.flatnonzero((codes[:n] == code) & where.rows[:n]) for code in (old, new))
    news, rest = n + np.flatnonzero((codes[n:] == new) & where.rows[n:]), np.flatnonzero(where.rows[:n])
    beside = n + np.flatnonzero(where.rows[n:])
    own = seen = 0.0
    for k, cells in table.others(at).items():
        if cells.is_calendar or k == where.column:
            continue
        was, now, usual, real, around = (
            np.bincount(cells.bins[rows], minlength=cells.n_bins) for rows in (olds, news, rest, kept, beside)
        )
        usual = (usual + 0.5) / (usual + 0.5).sum()
        now = (now / len(news) - genuine * real / max(1, len(kept))) / (1 - genuine)
        scores = np.log((was + 8 * usual) / (len(olds) + 8) / usual)
        # Each of the old rows is scored without itself, as the new ones are.
        unaided = np.log((np.maximum(was - 1, 0) + 8 * usual) / (len(olds) + 7) / usual)
        own, seen = own + (was @ unaided / len(olds) - usual @ scores), seen + (now - around / len(beside)) @ scores
    return seen / own if own > 0.3 + 10 / min(len(olds), len(news)) else np.nan
