"""One value written in place of another: a renamed level, a filled gap, or a value that became a gap."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from mlw_plugins.explain.diagnoses.cells import Cells
from mlw_plugins.explain.diagnoses.faults import Fault, Found, Kind, Words, replaced
from mlw_plugins.explain.diagnoses.leads import Leads
from mlw_plugins.explain.diagnoses.likeness import likenesses
from mlw_plugins.explain.diagnoses.measures import excess
from mlw_plugins.explain.diagnoses.scope import locate
from mlw_plugins.explain.diagnoses.table import Table, Where
from mlw_plugins.sources.spelling import folded

_FEWEST, _MOST, _LISTED = 3, 64, 3
_RARE = 0.02  # A value is new if the reference has it at most this often, relative to the current data.
_ALIKE = 0.75  # The share of characters that two spellings of one name have in common.
_MARGIN = 4.0  # The log of the odds by which a pairing must beat any other, to be repaired.
_NEVER = -1e3
_FEW_LEVELS = 4


def _propose(table: Table, at: int, leads: Leads) -> Iterator[Found]:
    cells, tried = table.cells[at], set()
    is_twice = any(k > at and table.columns[k].name == cells.column.name for k in table.given)
    for place in leads.places if not is_twice else ():
        pairs = _pairs(table, at, place, leads.grown)
        for key in dict.fromkeys(key for key, *_ in pairs):
            olds, news, margins = zip(*(rest for own, *rest in pairs if own == key), strict=True)
            if (olds, news) in tried:
                continue
            tried.add((olds, news))
            surprise, odds = table.usual(at).surprise, np.zeros(len(cells.values))
            odds[list(olds)], odds[list(news)] = -np.inf, np.logaddexp(0, surprise[list(news)] - surprise[list(olds)])
            scope = locate(table, (at,), odds[cells.codes])
            if not scope:
                continue
            if scope.where.parts and not key[1] and key[0] == "renamed" and len(cells.known) <= _FEW_LEVELS:
                continue  # A flag that flips for some rows, as on a holiday.
            now = cells.counts(scope.where.rows)[1]
            if now[list(olds)].sum() > 0.01 * now[list(news)].sum():
                continue
            if key[1] and now[list(news)].sum() < 0.9 * cells.counts()[1][list(news)].sum():
                continue  # A value that is new elsewhere too has some other cause.
            old, new = (tuple(cells.values[list(codes)].tolist()) for codes in (olds, news))
            is_doubtful = min(margins) < _MARGIN
            fault = Fault(
                key[0], (at,), old=old, new=new, is_reversible=key[1] and not is_doubtful, is_doubtful=is_doubtful
            )
            yield Found(fault, scope.where, scope.evidence)


def _pairs(table: Table, at: int, place: Where, grown: list[int]) -> list[tuple[tuple[str, bool], int, int, float]]:
    """Each pair's kind and whether its value is new; its old and new code; and its margin over any other pairing."""
    cells = table.cells[at]
    before, now = cells.counts(place.rows)
    if not (before.any() and now.any()):
        return []
    expected, is_new = before * now.sum() / before.sum(), before / before.sum() <= _RARE * now / now.sum()
    has_levels = cells.has_levels and not table.given[at].is_calendar
    news: Any = np.flatnonzero(is_new & (now >= 1))
    news = news[now[news] >= _FEWEST * (not has_levels or now[news].sum() < _FEWEST or cells.novelty > 0.01)]
    merged = [
        code for code in grown if not is_new[code] and excess(now[code], now.sum(), before[code], before.sum()) > 4
    ]
    news = [*news[np.argsort(-now[news], kind="stable")][: _MOST if has_levels else 2].tolist(), *merged]
    # Under a condition that is still to be found, a value loses only some of its rows.
    olds: Any = np.flatnonzero((before >= 5) & (now <= 0.05 * expected) & (expected >= 0.5))
    olds = olds[np.argsort(-before[olds], kind="stable")][: 2 * _MOST].tolist()
    news, olds = ([code for code in codes if cells.is_named(code)] for codes in (news, olds))
    if not has_levels and cells.gap not in news:
        olds = [old for old in olds if old == cells.gap]
    if not (olds and news):
        return []
    # Where levels come and go, one may well start as another stops. So each must stand out from those of any window.
    turnover = _turnover(table, at, place) if has_levels else 0.0
    olds = [
        old
        for old, is_steady in zip(olds, _is_steady(cells, olds, place), strict=True)
        if is_steady or old == cells.gap
    ]
    news = [new for new in news if now[new] - expected[new] > 2 * turnover]
    if not (olds and news):
        return []

    lost, added = expected[olds][:, None], (now - expected)[news]
    groups = [np.full(len(now), -1), np.full(len(now), -1)]
    groups[0][olds], groups[1][news] = np.arange(len(olds)), np.arange(len(news))
    rows = [np.where(place.rows & (table.is_current == k), groups[k][cells.codes], -1) for k in (0, 1)]
    seen, own = likenesses(table, at, rows[0], rows[1], place)
    own, spelt = own[:, None], _spelt_alike(cells, olds, news)
    has_traits = own > 0.3 + 5 / np.minimum(before[olds][:, None], added)
    is_like, is_unlike = (
        has_traits & (seen > 0.6 * own * added / now[news]),
        has_traits & (seen < 0.25 * own * added / now[news]),
    )
    misfit = np.log(added / lost) ** 2 / (0.2 + 1 / lost + 1 / added) / 2  # Shares drift, and not only by chance.
    scores = 8 * spelt**2 + np.clip((seen - own / 2) * np.minimum(added, 10) / 2, -10, 10) - misfit

    is_filled = (np.array(olds) == cells.gap)[:, None] & is_new[news]
    is_plain = (added >= 15) & (lost >= 8) & (lost > 1.5 * turnover) & (misfit < 3) & ~is_unlike
    is_plain &= has_levels | (np.array(olds) == cells.gap)[:, None] | (np.array(news) == cells.gap)
    is_plain &= is_new[news] | ((added >= 25) & (np.abs(np.log(added / lost)) < 0.4) & ~(has_traits & ~is_like))
    is_respelt = (spelt >= _ALIKE) & is_new[news] & (misfit < 6) & ~is_unlike & (is_like | (added >= 8))
    if cells.is_number:
        is_plain |= (
            is_filled
            & (added >= 5)
            & (added > 4 * np.delete(now[:-1] * (before[:-1] == 0), news[0] % cells.gap).max(initial=0))
            & (misfit < 12)
        )
    scores = np.where(is_plain | is_respelt, scores, _NEVER)
    pairs = []
    for i, j in zip(*_assigned(scores), strict=True):
        if scores[i, j] > _NEVER:
            kind = "filled" if olds[i] == cells.gap else "emptied" if news[j] == cells.gap else "renamed"
            pairs.append(((kind, bool(is_new[news[j]])), olds[i], news[j], _margin(scores, i, j)))
    return sorted(pairs, key=lambda pair: -now[pair[2]])


def _assigned(scores: np.ndarray) -> tuple[np.ndarray, ...]:
    from scipy.optimize import linear_sum_assignment  # It would add a fifth to every import of the package.

    return tuple(linear_sum_assignment(scores, maximize=True))


def _margin(scores: np.ndarray, i: int, j: int) -> float:
    """How much better the best assignment is than the best without this pair."""
    others = scores.copy()
    others[i, j] = _NEVER
    return float(np.subtract(*(part[_assigned(part)].sum() for part in (scores, others))))


def _spelt_alike(cells: Cells, olds: list[int], news: list[int]) -> np.ndarray:
    """From 0 to 1 for each pair. A short name, such as N for north, counts as half alike."""
    if cells.column.form != "category":
        return np.zeros((len(olds), len(news)))
    was, now = ([folded(cells.texts[code] or "")[:60] for code in codes] for codes in (olds, news))

    def alike(old: str, new: str) -> float:
        matcher = SequenceMatcher(None, old, new)
        is_short = bool(old and new) and (old.startswith(new) or new.startswith(old))
        return max(matcher.ratio() if old and matcher.quick_ratio() > 0.5 else 0.0, 0.74 * is_short)

    return np.array([[alike(old, new) for new in now] for old in was])


def _turnover(table: Table, at: int, place: Where) -> float:
    """The most rows, at the current size, of a level that few of the reference's windows have."""
    windows = table.cells[at].window_counts(place.rows)[:, :-1]
    is_passing = np.count_nonzero(windows, axis=0) <= len(windows) // 3
    shares = windows[:, is_passing].max(axis=1, initial=0) / np.maximum(windows.sum(axis=1), 20)
    return float(shares.max() * table.sizes(place.rows)[1])


def _is_steady(cells: Cells, codes: list[int], place: Where) -> np.ndarray:
    """Whether each value is in all the windows that are large enough. A price that moves on has no new name."""
    windows = cells.window_counts(place.rows)
    expected = windows.sum(axis=1, keepdims=True) * windows[:, codes].sum(axis=0) / windows.sum()
    return np.count_nonzero((windows[:, codes] == 0) & (expected > 8), axis=0) <= len(windows) // 10


def _claim(words: Words) -> str:
    fault, name = words.fault, words.name
    if fault.kind == "filled":
        return f"{name} is {words.value(fault.new[0])} in place of its gaps"
    if fault.kind == "emptied":
        return f"{name} is {words.column.missing_text} in place of {words.value(fault.old[0])}"
    if not words.shown:
        return f"{name} has another name for {len(fault.old)} of its values"
    old, new = ([words.value(value) for value in values[:_LISTED]] for values in (fault.old, fault.new))
    unlisted = len(fault.new) - len(new)
    more = f", and has {unlisted} more new name{'s' * (unlisted > 1)}" if unlisted else ""
    if fault.is_doubtful:
        names = f"the new name{'s' * (len(new) > 1)} {' and '.join(new)}{more}"
        return f"{name} has {names}, for old ones such as {' and '.join(sorted(old))}"
    return f"{name} is {' and '.join(f'{now} in place of {was}' for was, now in zip(old, new, strict=True))}{more}"


def _lost(fault: Fault) -> str:
    if fault.is_doubtful:
        return "it is in doubt which old name each new one stands for"
    return {
        "filled": "the filler is also a usual value, so the filled cells cannot be told from the others",
        "renamed": "the new name was already in use, so the renamed cells cannot be told from the others",
    }.get(fault.kind, "what the gaps held is lost")


KIND = Kind(
    names=("renamed", "filled", "emptied"),
    hints=("value", "lack", "gaps"),
    propose=_propose,
    claim=_claim,
    parameters=lambda words: {"old": words.plain(words.fault.old), "new": words.plain(words.fault.new)},
    lost=_lost,
    undo=lambda fault, readings: replaced(readings, fault.new, fault.old),
    do=lambda fault, readings: replaced(readings, fault.old, fault.new),
)
