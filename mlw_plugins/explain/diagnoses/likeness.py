"""What the rest of a row says of it: whether some current rows are the ones that the reference had."""

import numpy as np

from mlw_plugins.explain.diagnoses.cells import Cells
from mlw_plugins.explain.diagnoses.table import Table, Where


def _traits(table: Table, at: int, where: Where) -> list[np.ndarray]:
    """The other columns, as levels or as bins."""

    def traits(cells: Cells) -> np.ndarray:
        return cells.codes if cells.has_levels or cells.novelty < 0.01 else cells.bins

    others = table.others(at, *(part.column for part in where.parts))
    return [traits(cells) for cells in others.values() if not cells.is_calendar]


def likenesses(
    table: Table, at: int, olds: np.ndarray, news: np.ndarray, where: Where
) -> tuple[np.ndarray, np.ndarray]:
    """How far each group of current rows has the traits of each group of reference rows.

    ``olds`` and ``news`` give each row's group, from 0, or -1. Returns, by old and new group, the mean log likelihood
    ratio of a new row; and what the old group's own rows would score. Both are relative to any row of the condition.
    """
    n, shape = table.n_reference, (olds.max() + 1, news.max() + 1)
    old_rows, new_rows = np.flatnonzero(olds >= 0), np.flatnonzero(news >= 0)
    rest, seen, own = np.flatnonzero(where.rows[:n]), np.zeros(shape), np.zeros(shape[0])
    for traits in _traits(table, at, where):
        size = int(traits.max()) + 1
        was, now = (
            np.bincount(groups[rows] * size + traits[rows], minlength=count * size).reshape(count, size)
            for groups, rows, count in ((olds, old_rows, shape[0]), (news, new_rows, shape[1]))
        )
        usual = np.bincount(traits[rest], minlength=size) + 0.5
        usual, sizes = usual / usual.sum(), was.sum(axis=1, keepdims=True)
        prior = (8 + sizes / 10) * usual
        scores = np.log((was + prior) / (8 + 1.1 * sizes) / usual)
        # Each of the old rows is scored without itself, as the new ones are.
        unaided = np.log((np.maximum(was - 1, 0) + prior) / (7 + 1.1 * sizes) / usual)
        base = scores @ usual
        own += (was * unaided).sum(axis=1) / np.maximum(sizes[:, 0], 1) - base
        seen += scores @ now.T / np.maximum(now.sum(axis=1), 1) - base[:, None]
    return seen, own


def likeness(table: Table, at: int, now: np.ndarray, before: np.ndarray, where: Where) -> float:
    """From 0 if the rows ``now`` are like any, to 1 if they are like those ``before``. NaN if those have no traits."""
    seen, own = likenesses(table, at, before - 1, now - 1, where)
    return float(seen[0, 0] / own[0]) if own[0] > 0.01 + 10 / min(before.sum(), now.sum()) else np.nan


def are_narrowed(table: Table, at: int, where: Where) -> bool:
    """Whether another column narrowed in these rows too, as it does for one party's bookings or one route."""
    for cells in table.others(at, *(part.column for part in where.parts)).values():
        if where.parts and not cells.is_calendar:
            (before, now), overall = cells.bin_counts(where.rows), cells.bin_counts(None)[1]
            top = int(now.argmax())
            if now[top] / now.sum() > max(0.75, 0.35 + before[top] / before.sum(), 0.2 + overall[top] / overall.sum()):
                return True
    return False
