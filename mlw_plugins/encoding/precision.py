"""The precision at which both samples are read, so that rounding alone is never drift."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mlw_plugins.encoding.columns import rounded

ROUNDING = 1e-13  # The relative error that arithmetic, or a spreadsheet's 15 digits, can leave.


def narrowest_float(dtypes: Sequence[Any]) -> str:
    """The name of the narrowest float among the types. At any wider, 0.1 as float32 would drift from 0.1."""
    sizes = [getattr(dtype, "itemsize", 8) for dtype in dtypes if getattr(dtype, "kind", "") == "f"]
    return f"float{8 * min([8, *sizes])}"


def common_precision(dtypes: Sequence[Any], values: np.ndarray) -> str:
    """The narrowest type, or float32 if that unites pooled ``values`` that differ by rounding, and few others."""
    precision, distinct = narrowest_float(dtypes), np.unique(values[np.isfinite(values)])
    single = rounded(distinct, "float32")
    if precision != "float64" or not np.isfinite(single).all() or not (united := single[1:] == single[:-1]).any():
        return precision
    # Measured from the lowest of a united run, since in dense data each value is close to its neighbour.
    lowest = distinct[np.searchsorted(single, single[1:][united])]
    low, high, single = distinct[:-1][united], distinct[1:][united], single[1:][united]
    is_whole = (low == np.round(low)) & (high == np.round(high))
    by_rounding = (high - lowest <= ROUNDING * np.abs(high)) | (single == low) | (single == high)
    n_copies = np.count_nonzero(by_rounding & ~is_whole & (single != 0))
    return "float32" if n_copies and len(low) - n_copies < 0.05 * len(distinct) else precision
