"""Which columns some rows have, how full they are and of what kind; and the outages that follow from that."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.words import quoted, share_text
from mlw_plugins.results.window import Outage
from mlw_plugins.sources.checksums import row_hashes
from mlw_plugins.sources.names import match_names
from mlw_plugins.sources.spelling import cell_text, parse_numbers
from mlw_plugins.timeline.plan import Plan

_MOSTLY = 0.9  # A few odd cells are for the test to judge.
_GLANCED_ROWS = 1000
_WELL_FILLED = 0.5  # A sparser column may be empty for a window by chance.


@dataclass(frozen=True)
class Inventory:
    """It leaves out the column of times, and is empty for anything but a table."""

    kinds: dict[str, str | None]  # None for a column that is empty, or of several kinds.
    filled: dict[str, float]
    content: str | None = None  # The checksum, unless rows repeat so much that two windows could share it.
    checksum: str | None = None


def table_of(rows: Any, plan: Plan) -> pd.DataFrame:
    """The columns that an inventory lists. With ``preprocess``, which chooses its own, there are none."""
    if not isinstance(rows, pd.DataFrame) or plan.options.preprocess:
        return pd.DataFrame()
    times = match_names([plan.clock.time] if np.isscalar(plan.clock.time) else [], rows.columns)
    return rows.drop(columns=[*times.values()]).rename(columns=str)


def take_inventory(table: pd.DataFrame, is_typed: bool) -> Inventory:
    hashes, columns = row_hashes(table), dict(table.items())
    return Inventory(
        kinds={str(name): _kind(cells.dropna(), is_typed) for name, cells in columns.items()},
        filled={str(name): round(float(cells.notna().mean()), 6) for name, cells in columns.items()},
        content=f"{hashes.sum():x}" if 2 * len(np.unique(hashes)) > len(hashes) > 1 else None,
        checksum=f"{hashes.sum():x}",
    )


def _kind(cells: pd.Series, is_typed: bool) -> str | None:
    if cells.empty:
        return None
    if cells.dtype.kind in "biuf":
        return "numbers"
    cells = cells.iloc[:: 1 + len(cells) // _GLANCED_ROWS].astype(object)
    found = pd.api.types.infer_dtype(cells)
    if found in ("datetime", "datetime64", "date"):
        return "times"
    if found in ("integer", "floating", "mixed-integer-float", "decimal", "boolean"):
        return "numbers"
    if not found.startswith("string") and not all(map(np.isscalar, cells)):  # Images or lists.
        return None
    share = np.mean(~np.isnan(parse_numbers(np.array(list(map(cell_text, cells)), dtype=object))))
    if share >= _MOSTLY:
        return "numbers as text" if is_typed and found == "string" else "numbers"
    return "text" if share <= 1 - _MOSTLY else None


def copied(own: Inventory, earlier: Inventory | None, label: str) -> Outage | None:
    if own.content is None or earlier is None or own.content != earlier.content:
        return None
    return Outage(kind="stale", message=f"Apart from their times, the window's rows are a copy of those of {label}.")


def column_outages(own: Inventory, usual: Inventory, plan: Plan) -> Iterator[Outage]:
    faults = column_faults(own, usual)
    for name in plan.watched([*usual.kinds, *(name for name in faults if name not in usual.kinds)]) if faults else ():
        if fault := faults.get(name):
            yield Outage(kind=fault[0], column=name, message=f"Column {quoted([name])} {fault[1]}.")


def column_faults(own: Inventory, usual: Inventory) -> dict[str, tuple[str, str] | None]:
    """The columns that cannot be compared, each with the kind and the words of its outage, if it is one."""
    if not (own.kinds and usual.kinds):
        return {}
    shared = match_names(usual.kinds, own.kinds)
    known = {*shared.values()}
    faults: dict[str, tuple[str, str] | None] = {}
    for name, before in usual.filled.items():
        if name not in shared:
            faults[name] = ("lost", "is gone") if before else None
        elif fault := _fault(before, own.filled[shared[name]], usual.kinds[name], own.kinds[shared[name]]):
            faults[name] = fault
    return faults | {name: ("new", "is new") if now else None for name, now in own.filled.items() if name not in known}


def _fault(before: float, now: float, old_kind: str | None, kind: str | None) -> tuple[str, str] | None:
    """``before`` and ``now`` are the shares of cells that are filled."""
    if not now and before >= _WELL_FILLED:
        return "lost", f"is empty, where {share_text(before)} of its cells were filled"
    if not before and now >= _WELL_FILLED:
        return "new", f"is new: it was empty, and {share_text(now)} of its cells are now filled"
    return ("retyped", f"holds {kind}, where it held {old_kind}") if kind and old_kind and kind != old_kind else None
