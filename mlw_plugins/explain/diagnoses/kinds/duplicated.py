"""Rows that were loaded more than once."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mlw_plugins.encoding.rows import Rows
from mlw_plugins.explain.diagnoses.faults import Fault, Found, Kind, Words
from mlw_plugins.explain.diagnoses.leads import Leads
from mlw_plugins.explain.diagnoses.scope import locate
from mlw_plugins.explain.diagnoses.table import FEWEST_ROWS, Table

_RARE = 0.1  # Copies in some of the rows count only if this share of them is usual.


def _propose(table: Table, _: int, leads: Leads) -> Iterator[Found]:
    n = table.n_reference
    if (copies := _copies(table)) is None or np.count_nonzero(copies[n:] > 1) < 2 * FEWEST_ROWS:
        return
    for times in {2, int(np.bincount(copies[n:][copies[n:] > 1]).argmax())}:
        is_multiple = copies % times == 0
        usual = ((is_multiple / copies)[:n].sum() + 1) / ((1 / copies[:n]).sum() + 2)
        # A larger sample has more copies by chance.
        largest = np.bincount(table.windows).max() if table.has_windows else n
        usual = min(usual * max(1, table.n_current / largest / times), max(usual, 1 / times))
        in_part = usual < _RARE * np.mean(is_multiple[n:]) / times
        odds = np.where(is_multiple, -np.log(usual) / copies, -np.inf)
        if (scope := locate(table, (), odds, in_part=in_part)) and scope.evidence > 25:
            rows = scope.where.rows & is_multiple & table.is_current
            fault = Fault(
                "duplicated",
                (),
                float(times),
                is_partial=not scope.is_whole,
                is_reversible=_is_sure(table, rows[n:], scope.is_whole),
            )
            share = rows.sum() * (1 - 1 / times) / table.n_current
            yield Found(
                fault, scope.where, scope.evidence, share=share, explained=rows.sum() / np.count_nonzero(copies[n:] > 1)
            )


def _copies(table: Table) -> np.ndarray | None:
    """For each row, how many its window has that read the same. A subsample parts copies, so all rows are counted."""
    pool, n = table.pool, table.n_reference
    keys = _hashes(np.column_stack([cells.readings for cells in table.given.values()])) if table.given else None
    if keys is None:
        return None
    groups = np.append(table.windows * table.has_windows, np.full(table.n_current, -1))
    copies = _counted(keys + groups.astype(np.uint64))
    if len(table.ids) == len(pool):
        return copies
    if np.count_nonzero(copies[n:] > 1) < FEWEST_ROWS + 1.2 * np.mean(copies[:n] > 1) * table.n_current:
        return None
    keys = _hash_rows(pool.sketch) if pool.exact else np.concatenate(list(pool.map(_hash_rows, "Copies")))
    return _counted(keys + pool.is_current.astype(np.uint64))[pool.places(table.ids)]


def _hash_rows(rows: Rows) -> np.ndarray:
    return _hashes(rows.readings)


def _hashes(readings: np.ndarray) -> np.ndarray:
    return pd.util.hash_pandas_object(pd.DataFrame(readings), index=False, categorize=False).to_numpy()


def _counted(keys: np.ndarray) -> np.ndarray:
    codes = pd.factorize(keys)[0]
    return np.bincount(codes)[codes]


def _is_sure(table: Table, rows: np.ndarray, is_whole: bool) -> bool:
    """Whether the copies are equal in every cell, and can be told from rows that are equal by right."""
    if not table.frames:
        return is_whole
    before, now = (group_rows(frame) for frame in table.frames)
    is_complete = table.n_current == np.count_nonzero(table.pool.is_current)
    is_exact = np.mean(np.bincount(now)[now][rows] > 1) > (0.99 if is_complete else 0)
    return bool(is_exact and (is_whole or before.max() + 1 == len(before)))


def group_rows(frame: pd.DataFrame) -> np.ndarray:
    """For each row, a number that it shares with its exact copies."""
    return pd.factorize(pd.util.hash_pandas_object(frame.astype(str), index=False))[0]


def surplus(fault: Fault, frame: pd.DataFrame) -> np.ndarray:
    """The later copies of each row. Rows that are equal by right keep their number."""
    groups = group_rows(frame)
    sizes, times = np.bincount(groups)[groups], round(fault.factor)
    return (sizes % times == 0) & (pd.Series(groups).groupby(groups).cumcount().to_numpy() >= sizes // times)


def _claim(words: Words) -> str:
    times = "twice" if words.fault.factor == 2 else f"{words.fault.factor:.0f} times"
    return f"{'Some rows' if words.fault.is_partial else 'The rows'} came {times}"


KIND = Kind(
    names=("duplicated",),
    hints=("copies",),
    propose=_propose,
    claim=_claim,
    parameters=lambda words: {"copies": round(words.fault.factor)},
    lost=lambda _: "the copies cannot be told from right rows, as they differ in some cell or the table has equal rows",
    is_of_rows=True,
)
