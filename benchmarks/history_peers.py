"""Other ways to judge a window by those before it. Each gives a score, and has a ``LIMIT`` above which it alarms."""

from collections import deque
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.spatial import distance
from scipy.special import kl_div

_BUCKETS = 4096


class Counts:
    """Poisson's surprise at a token's count beyond twice the most, or half the least, of 56 windows."""

    LIMIT = 2.67

    def __init__(self, first: pd.DataFrame) -> None:
        ends = first.select_dtypes("number").dropna(axis=1, how="all").quantile([0.1, 0.5, 0.9])
        self._scales = {name: (own[0.5], (own[0.9] - own[0.1]) / 2 or 1) for name, own in ends.items()}
        self._shares: deque[np.ndarray] = deque(maxlen=56)
        self._sums: list[np.ndarray] = []
        self._least = self._most = np.zeros(1)

    def _views(self, cells: pd.Series) -> list[np.ndarray]:
        """The last is the coarse one for pairs."""
        if cells.name not in self._scales:
            texts = cells.astype(str).where(cells.notna(), "")
            shapes = texts.replace({"[A-Z]+": "A", "[a-z]+": "a", "[0-9]+": "9"}, regex=True)
            return [own.to_numpy(object) for own in (texts, shapes, texts.str.len(), texts)]
        values, (centre, spread) = pd.to_numeric(cells, errors="coerce").to_numpy(float), self._scales[cells.name]
        away, scaled = np.arcsinh((values - centre) / spread), values * 10.0 ** np.arange(-2, 5)[:, None]
        is_end = (values == np.fmax.reduce(values)) - 1.0 * (values == np.fmin.reduce(values))
        digits = (np.abs(scaled - scaled.round()) > 1e-6).sum(axis=0)
        return [values, np.floor(3 * away), digits, np.sign(values), is_end, np.floor(2 * away)]

    def _count(self, rows: pd.DataFrame) -> np.ndarray:
        views = [[pd.util.hash_array(view) for view in self._views(cells)] for _, cells in rows.items()]
        families = [view for own in views for view in own[:-1]]
        families += [a[-1] * np.uint64(31) + b[-1] for a, b in combinations(views, 2)]
        families.append(rows.groupby(pd.util.hash_pandas_object(rows, index=False).to_numpy()).transform("size"))
        return np.array([np.bincount(np.int64(own % _BUCKETS), minlength=_BUCKETS) for own in families], np.float32)

    def _evidence(self, counts: np.ndarray, n: int) -> np.ndarray:
        high, low = 2 * n * self._most + 1, n * self._least / 2
        over, under = kl_div(np.maximum(counts, high), high), kl_div(np.minimum(counts, low), low)
        return np.array(
            [over.sum(axis=1), over.max(axis=1), (counts * (self._most == 0)).sum(axis=1), under.max(axis=1)]
        )

    def score(self, rows: pd.DataFrame) -> float:
        bars = np.array([8, 8, 8, 2])[:, None] + 4 * np.max(self._sums[3:][-365:], axis=0)
        return float(np.max(self._evidence(self._count(rows), len(rows)) / bars))

    def add(self, rows: pd.DataFrame) -> None:
        self._sums.append(self._evidence(counts := self._count(rows), len(rows)))
        self._shares.append(counts / len(rows))
        self._least, self._most = np.min(self._shares, axis=0), np.max(self._shares, axis=0)


class Deviations:
    """Each column's summary statistics against their mean and deviation in 28 windows, as observability tools do."""

    LIMIT = 3.0

    def __init__(self, first: pd.DataFrame) -> None:
        self._numbers, self._past = first.select_dtypes("number").columns, []

    def _statistics(self, rows: pd.DataFrame) -> np.ndarray:
        numbers, texts = rows[self._numbers].apply(pd.to_numeric, errors="coerce"), rows.drop(columns=self._numbers)
        lengths = [cells.astype(str).str.len().mean() for _, cells in texts.items()]
        parts = rows.isna().mean(), rows.nunique() / len(rows), numbers.agg(["mean", "std", "min", "max"]), lengths
        return np.nan_to_num(np.concatenate([np.ravel(part) for part in parts]).astype(float))

    def score(self, rows: pd.DataFrame) -> float:
        past = np.array(self._past[-28:])
        return float(np.max(np.abs(self._statistics(rows) - past.mean(axis=0)) / (past.std(axis=0) + 1e-9)))

    def add(self, rows: pd.DataFrame) -> None:
        self._past.append(self._statistics(rows))


class Neighbours(Deviations):
    """The mean distance to the five nearest past windows, over its 99th percentile (Redyuk et al., 2021)."""

    LIMIT = 1.0

    def score(self, rows: pd.DataFrame) -> float:
        past = np.array(self._past)
        points = (np.vstack([past, self._statistics(rows)]) - past.min(axis=0)) / (np.ptp(past, axis=0) + 1e-9)
        apart = np.sort(distance.cdist(points, points[:-1]), axis=1)
        return float(apart[-1, :5].mean() / np.quantile(apart[:-1, 1:6].mean(axis=1), 0.99))


PEERS = {"counts of tokens": Counts, "three deviations": Deviations, "nearest neighbours": Neighbours}
