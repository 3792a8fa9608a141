"""The length of the blocks in which a time series is permuted, when the user has given none."""

from collections.abc import Sequence
from math import comb

import numpy as np
import pandas as pd

from mlw_plugins.permutation.groups import looks_serial

_MOST_ROWS, _MOST_COLUMNS = 5000, 50
_FADED = 0.1  # The autocorrelation at which a series' memory ends.
_CLOCKLIKE = 0.9  # The correlation with the rows' order above which a column only runs through each window.
_MARGIN = 4  # The arrangements of the blocks must allow a p-value this many times below the level.


def memory(tables: Sequence[pd.DataFrame]) -> int:
    """For how many rows the longest-lasting column resembles itself; 0 if consecutive rows are not alike."""
    numbers = [table.select_dtypes("number").iloc[:_MOST_ROWS, :_MOST_COLUMNS].astype(float) for table in tables]
    orders = pd.DataFrame([_order(table) for table in numbers[-10:]]).median()
    ranks = pd.concat(numbers).iloc[-_MOST_ROWS:][orders.index[~(orders > _CLOCKLIKE)]].rank()
    matrix = (ranks - ranks.mean()).fillna(0).to_numpy()
    lags = [0]
    for column in matrix.T:
        if looks_serial(column[:, None]):
            from scipy.signal import correlate  # It imports scipy.stats, which is slow.

            products = correlate(column, column)[len(column) - 1 :]
            lags.append(int(np.argmax(products < _FADED * products[0])))
    return max(lags)


def _order(table: pd.DataFrame) -> pd.Series:
    ranks = table.rank() - table.rank().mean()
    places = np.arange(len(table)) - (len(table) - 1) / 2
    return ranks.mul(places, axis=0).sum().abs() / np.sqrt((ranks**2).sum() * (places**2).sum())


def block_length(lag: int, n_reference: int, n_rows: int, level: float) -> int | None:
    """Twice the memory, or as near to that as leaves enough blocks to reach the level."""
    for length in range(min(2 * lag, n_rows), 1, -1):
        n_blocks = n_rows // length
        if comb(max(n_reference // length, 1) + n_blocks, min(n_blocks, 20)) * level >= 2 * _MARGIN:
            return length
    return None
