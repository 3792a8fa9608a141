"""Hashes of rows, by which a job knows that they have changed."""

import numpy as np
import pandas as pd
from pandas.util import hash_array

from mlw_plugins.sources.spelling import parse_numbers


def row_hashes(rows: pd.DataFrame) -> np.ndarray:
    """Their sum stands for a set of rows. It is blind to gaps and to the type that a file's other rows lead to."""
    total = np.zeros(len(rows), dtype=np.uint64)
    for name, cells in rows.items():
        weight = hash_array(np.array([str(name)], dtype=object)) | np.uint64(1)
        total += np.where(cells.isna(), np.uint64(0), _cell_hashes(cells) * weight)
    return hash_array(total)


def _cell_hashes(cells: pd.Series) -> np.ndarray:
    if cells.dtype.kind in "biuf":
        return hash_array(cells.to_numpy(np.float64, na_value=np.nan) + 0.5)  # Zero would hash as a gap does.
    if cells.dtype.kind == "M":
        return hash_array(pd.DatetimeIndex(cells).as_unit("us").asi8)
    codes, values = pd.factorize(cells.astype(str))
    texts = np.array(["", *values], dtype=object)
    numbers = parse_numbers(texts)
    return np.where(np.isnan(numbers), hash_array(texts, categorize=False), hash_array(numbers + 0.5))[codes + 1]
