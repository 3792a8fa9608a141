"""Numbers that lost digits."""

from collections.abc import Iterator

import numpy as np

from mlw_plugins.common.words import exact_text
from mlw_plugins.explain.diagnoses.cells import Cells
from mlw_plugins.explain.diagnoses.faults import Fault, Found, Kind
from mlw_plugins.explain.diagnoses.grids import are_multiples
from mlw_plugins.explain.diagnoses.leads import Leads
from mlw_plugins.explain.diagnoses.likeness import are_narrowed
from mlw_plugins.explain.diagnoses.measures import excess
from mlw_plugins.explain.diagnoses.scope import locate
from mlw_plugins.explain.diagnoses.table import FEWEST_ROWS, Table
from mlw_plugins.explain.diagnoses.usual import Numbers

_BEYOND_CHANCE = 22.0  # A log likelihood ratio. Rows are seldom independent, so it is far above what chance needs.
_STEPS = np.array(sorted({15.0, 30.0, 60.0, *(float(f"{m}e{e}") for m in (1, 2.5, 5) for e in range(-8, 9))}))


def _propose(table: Table, at: int, leads: Leads) -> Iterator[Found]:
    cells, usual = table.cells[at], table.usual(at)
    if not isinstance(usual, Numbers) or table.given[at].is_calendar or len(cells.known) < 5:
        return
    for step in _coarser_steps(cells, leads):
        is_round, values = are_multiples(cells.values, step, cells.column.precision), cells.values[:-1]
        ends = np.searchsorted(cells.ordered(None)[0], [values - step / 2, values + step / 2])
        mass = 0.7 * (ends[1] - ends[0]) / table.n_reference + 0.3 * np.minimum(
            np.exp(usual.nature.density(values)) * step, 1
        )
        odds = np.append(np.where(is_round[:-1], np.maximum(np.log(mass) + usual.surprise[:-1], -1), -np.inf), 0)
        if not (scope := locate(table, (at,), odds[cells.codes])):
            continue
        before, now = (counts[:-1] for counts in cells.counts(scope.where.rows))
        n, m = before.sum(), now.sum()
        share = (before @ is_round[:-1] + 1) / (n + 1)
        if now @ ~is_round[:-1] > 0.002 * m or n < FEWEST_ROWS or share > 0.7:
            continue
        # All at one value is a stuck column, unless nearly all the usual values round to it.
        is_coarse = (before[np.abs(values - values[now.argmax()]) <= step / 2].sum() > 0.8 * n) and step > usual.spread
        is_varied = np.count_nonzero(now) > 1 and (now.max() < 0.9 * m or is_coarse)
        is_sure = min(m * cells.pace, 3 * n) * -np.log(share) > _BEYOND_CHANCE
        if is_sure and is_varied and (step > usual.spread or not are_narrowed(table, at, scope.where)):
            yield Found(Fault("rounded", (at,), step=step), scope.where, scope.evidence)


def _coarser_steps(cells: Cells, leads: Leads) -> list[float]:
    """The steps whose multiples grew the most."""
    finest = cells.grid.step if cells.grid else 1e-5 * np.ptp(cells.known)
    steps = _STEPS[(1.5 * finest < _STEPS) & (np.abs(cells.known).max() * 2 >= _STEPS)]
    # Continuous values are many, and nearly none is a multiple even of the finest steps.
    values, scores = cells.values, np.zeros(len(steps))
    kept = np.flatnonzero(
        np.logical_or.reduce(are_multiples(values, steps[:3, None], cells.column.precision)) | (cells.gap < 500)
    )
    is_round = are_multiples(values[kept], steps[:, None], cells.column.precision)
    for lead in leads.places:
        before, now = cells.counts(lead.rows)
        if (n := before[:-1].sum()) and (m := now[:-1].sum()):
            rounds = is_round @ now[kept]
            grown = excess(rounds, m, is_round @ before[kept], n)
            scores = np.maximum(scores, grown * (not lead.parts or rounds > 0.8 * m))
    return [float(steps[k]) for k in np.argsort(-scores, kind="stable")[:3] if scores[k] > 3]


def _do(fault: Fault, readings: np.ndarray) -> np.ndarray:
    assert fault.step
    decimals = 3 - int(np.floor(np.log10(fault.step)))  # Three times 0.1 must equal the column's 0.3.
    return np.round(np.round(readings / fault.step) * fault.step, decimals)


KIND = Kind(
    names=("rounded",),
    hints=("form",),
    propose=_propose,
    claim=lambda words: (
        f"{words.name} is rounded" + f" to multiples of {exact_text(words.fault.step or 0)}" * words.shown
    ),
    parameters=lambda words: {"step": words.fault.step},
    lost=lambda _: "the digits that were rounded off are lost",
    do=_do,
)
