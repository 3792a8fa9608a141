"""Hashes of rows, by which a job knows that they have changed."""

import numpy as np
import pandas as pd
from pandas.util import hash_array

from mlw_plugins.sources.spelling import parse_numbers


def row_hashes(rows: pd.DataFrame) -> np.ndarray:
    """Their sum stands for a set of rows. It is blind to gaps and to the type that a file's other rows lead to."""
    return hash_array(cell_sums(rows))


def cell_sums(rows: pd.DataFrame) -> np.ndarray:
    """Those of some columns and of the others add up to those of all."""
    total = np.zeros(len(rows), dtype=np.uint64)
    weights = hash_array(np.array(list(map(str, rows.columns)), dtype=object), categorize=False) | np.uint64(1)
    for (_, cells), weight in zip(rows.items(), weights, strict=True):
        hashes = _cell_hashes(cells)
        hashes[pd.isna(cells.array)] = 0
        total += np.multiply(hashes, weight, out=hashes)
    return total


def _cell_hashes(cells: pd.Series) -> np.ndarray:
    if cells.dtype.kind in "biuf":
        return hash_array(cells.to_numpy(np.float64, na_value=np.nan) + 0.5)  # Zero would hash as a gap does.
    if cells.dtype.kind == "M":
        return hash_array(pd.DatetimeIndex(cells).as_unit("us").asi8)
    codes, values = pd.factorize(cells.astype(str))
    texts = np.append(np.array([""], dtype=object), np.asarray(values, dtype=object))
    numbers = parse_numbers(texts)
    return np.where(np.isnan(numbers), hash_array(texts, categorize=False), hash_array(numbers + 0.5))[codes + 1]
