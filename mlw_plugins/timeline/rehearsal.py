"""Faults planted in copies of a table's own windows, to learn what its settings would catch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.results.backtest import Trial
from mlw_plugins.timeline.inventory import column_outages, table_of, take_inventory
from mlw_plugins.timeline.plan import Plan
from mlw_plugins.timeline.reference import Reference
from mlw_plugins.timeline.rows import Batch

Fault = Callable[[pd.Series], object]
# In the order in which they are tried: what it does, to which share of the rows, and how.
_OF_NUMBERS: list[tuple[str, float, Fault]] = [
    ("times 100", 0.1, lambda cells: 100 * cells),
    ("emptied", 0.1, lambda cells: np.nan),
    ("stuck", 1, lambda cells: cells.dropna().sort_values().iloc[cells.count() // 2]),
    ("set to -999", 0.03, lambda cells: -999),
    ("times 1.6", 1, lambda cells: 1.6 * cells),
    ("set to 0", 0.1, lambda cells: 0),
]
_OF_OTHERS: list[tuple[str, float, Fault]] = [
    ("in another case", 0.1, lambda cells: cells.map(lambda cell: cell.swapcase() if isinstance(cell, str) else cell)),
    ("emptied", 0.1, lambda cells: None),
    ("stuck", 1, lambda cells: cells.mode().iloc[0]),
    ("set to 'unknown'", 0.03, lambda cells: cells.map(lambda cell: "unknown" if isinstance(cell, str) else cell)),
    (
        "cut short",
        1,
        lambda cells: cells.map(lambda cell: cell[: len(cell) // 2 or 1] if isinstance(cell, str) else cell),
    ),
]


def rehearse(plan: Plan, reference: Reference, batch: Batch, label: str, count: int, is_typed: bool) -> Iterator[Trial]:
    """Up to ``count`` faults for each column, in a window that the reference does not yet hold."""
    rows, rng = batch.rows, np.random.default_rng(list(label.encode()))
    assert isinstance(rows, pd.DataFrame)
    for name in plan.watched(name for name in rows if name != plan.clock.time):
        for words, broken in islice(_broken(rows[name], rng), count):
            table = rows.copy()
            table[name] = broken
            inventory = take_inventory(table_of(table, plan), is_typed)
            try:
                is_caught = (
                    any(column_outages(inventory, reference.inventories[-1], plan))
                    or reference.trial(replace(batch, rows=table), inventory).is_alarm
                )
            except InputError:  # A window that cannot be tested is an alarm.
                is_caught = True
            yield Trial(label, name, words, is_caught)


def _broken(cells: pd.Series, rng: np.random.Generator) -> Iterator[tuple[str, pd.Series]]:
    """Faults that would change next to nothing are left out."""
    is_number = cells.dtype.kind in "iuf"
    faults: Sequence[tuple[str, float, Fault]] = _OF_NUMBERS if is_number else _OF_OTHERS
    cells = cells.astype(float) if is_number else cells if cells.dtype.kind == "M" else cells.astype(object)
    for words, share, fault in faults if cells.count() else ():
        broken = cells.mask(rng.permutation(len(cells)) < share * len(cells), fault(cells))
        if (broken.astype(str) != cells.astype(str))[cells.notna()].sum() >= share * len(cells) / 5:
            yield f"{words} in {'all' if share == 1 else f'{share:.0%} of the'} rows", broken
