"""A segment whose rows are missing."""

from collections.abc import Iterator

import numpy as np

from mlw_plugins.explain.diagnoses.faults import Fault, Found, Kind
from mlw_plugins.explain.diagnoses.leads import Leads
from mlw_plugins.explain.diagnoses.table import FEWEST_ROWS, Part, Table

_BEYOND_CHANCE = 9.0  # Minus the log of the chance that any one level is absent, by its own ups and downs.
_MOST_GONE = 3  # More than this many at once is a column whose levels are being replaced.
_STRAGGLERS = 0.03


def _propose(table: Table, _: int, leads: Leads) -> Iterator[Found]:
    for at, given in table.others().items():
        cells = table.cells[at]
        if (
            given.is_calendar
            or cells is not given
            or len(cells.known) < 2
            or not (cells.has_levels or cells.novelty < 0.02)
        ):
            continue
        before, now = (counts[:-1] for counts in cells.counts())
        expected = before * table.n_current / table.n_reference
        is_gone = (now <= _STRAGGLERS * expected) & (expected >= FEWEST_ROWS)
        if not is_gone.any() or not now.any() or table.follows_calendar(at):
            continue
        is_hinted = table.is_hinted(at, "lack")
        spans = _spans(is_gone, now <= _STRAGGLERS * expected, cells.is_number)
        # Rows that went to new levels, or to gaps, are still there.
        arrived = (
            now @ (before == 0)
            - 2 * cells.novelty * table.n_current
            + max(0, cells.counts()[1][-1] - 2 * cells.counts()[0][-1] * table.n_current / table.n_reference)
        )
        windows = cells.window_counts()[:, :-1]
        sizes = windows.sum(axis=1, keepdims=True)
        spread = max(
            _dispersion(windows, sizes * before / before.sum()),
            _dispersion(now[~is_gone], expected[~is_gone] * now[~is_gone].sum() / max(expected[~is_gone].sum(), 1e-9)),
        )
        for first, last in spans if len(spans) <= max(_MOST_GONE, len(cells.known) // 8) else ():
            count, share = expected[first : last + 1].sum(), before[first : last + 1].sum() / before.sum()
            seen, usual = windows[:, first : last + 1].sum(axis=1), sizes[:, 0] * share
            # A history that alarmed on a lack has already excused a window that lacked the same.
            lapses = np.count_nonzero((seen < 0.2 * usual) & (usual >= 4)) - is_hinted
            own = max(spread, _dispersion(seen[seen > 0], usual[seen > 0]) / (1 - share + 1e-9), 1 / cells.pace, 1.01)
            evidence = count * np.log(own) / (own - 1)
            if (
                lapses <= len(seen) // 10
                and (first == last or not cells.is_measure)
                and arrived < count / 3
                and evidence > _BEYOND_CHANCE / (1 + is_hinted / 2)
                and cells.is_named(first)
            ):
                left = (expected * now.sum() / max(expected[~is_gone].sum(), 1e-9) - now)[~is_gone]
                explained = count / (count + np.maximum(np.abs(left) - 2 * np.sqrt(expected[~is_gone]), 0).sum() / 2)
                share = float(count / table.n_current)
                yield Found(
                    Fault("vanished", ()), table.where(Part(at, first, last)), count, share=share, explained=explained
                )


def _spans(is_gone: np.ndarray, is_empty: np.ndarray, is_ordered: bool) -> list[tuple[int, int]]:
    """The first and last code of each level that is gone, or of each run of such numbers."""
    spans: list[tuple[int, int]] = []
    for code in np.flatnonzero(is_gone).tolist():
        is_next = is_ordered and spans and is_empty[spans[-1][1] : code].all()
        spans.append((spans.pop()[0] if is_next else code, code))
    return spans


def _dispersion(counts: np.ndarray, expected: np.ndarray) -> float:
    """Pearson's, over the counts that are large enough to show it."""
    is_large = expected >= 3
    return float(np.mean((counts - expected)[is_large] ** 2 / expected[is_large])) if is_large.any() else 1.0


KIND = Kind(
    names=("vanished",),
    hints=("lack",),
    propose=_propose,
    claim=lambda _: "The rows are missing",
    parameters=lambda _: {},
    lost=lambda _: "its rows are not there",
    is_of_rows=True,
)
