"""What a job notes of some rows, so as to know later whether they, or their columns, have changed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlw_plugins.sources.checksums import row_hashes
from mlw_plugins.sources.spelling import cell_text, parse_numbers

_MOSTLY = 0.9  # A few odd cells are for the test to judge.
_GLANCED_ROWS = 5000


@dataclass(frozen=True)
class Profile:
    """``content`` is a hash of all but the times; None if rows repeat so much that two windows could share it."""

    kinds: dict[str, str | None]  # None for a column that is empty, or of several kinds.
    filled: dict[str, float]
    content: str | None


def make_profile(rows: pd.DataFrame, time: str | None, is_typed: bool) -> Profile:
    """``is_typed`` is whether the source stores types, unlike CSV, where one word makes a whole column text."""
    others = rows.drop(columns=[time] if time else [])
    hashes = row_hashes(others)
    columns = {str(name): cells for name, cells in others.items()}
    return Profile(
        kinds={name: _kind(cells.dropna(), is_typed) for name, cells in columns.items()},
        filled={name: round(float(cells.notna().mean()), 6) for name, cells in columns.items()},
        content=f"{hashes.sum():x}" if 2 * len(np.unique(hashes)) > len(hashes) > 1 else None,
    )


def _kind(cells: pd.Series, is_typed: bool) -> str | None:
    if cells.empty:
        return None
    cells = cells.iloc[:: 1 + len(cells) // _GLANCED_ROWS].astype(object)
    found = pd.api.types.infer_dtype(cells)
    if found in ("datetime", "datetime64", "date"):
        return "times"
    if found in ("integer", "floating", "mixed-integer-float", "decimal", "boolean"):
        return "numbers"
    share = np.mean(~np.isnan(parse_numbers(np.array(list(map(cell_text, cells)), dtype=object))))
    if share == 1 and is_typed and found == "string":
        return "numbers as text"
    return "numbers" if share >= _MOSTLY else "text" if share <= 1 - _MOSTLY else None
