"""How one column is cut into tokens. That is fixed by the first windows, so that every window is counted alike."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlw_plugins.encoding.columns import Column, factorize, holds_numbers
from mlw_plugins.history import cells
from mlw_plugins.sources import spelling
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

N_GROUPS = 16  # A column's coarse view, which pairs are made of. Group 0 is a gap.
NUMBER_VIEWS = {"value": None, "range": cells.N_RANGES, "digits": cells.N_DIGITS, "sign": cells.N_SIGNS}
TEXT_VIEWS = {"level": None, "length": cells.N_LENGTHS, "shape": cells.N_SHAPES, "alphabet": cells.N_ALPHABETS}
_OFF_CENTRE = 1 / (20 * np.pi)  # In spreads. The centre and the borders are then no cell's value.
_LARGEST_GROUP, _UNSEEN_SHARE = 0.1, 0.3  # Some groups are kept for ranges that a season may bring.


class Tokens(NamedTuple):
    """Of one column: each cell's hash, and its tokens by view and row."""

    hashes: np.ndarray
    views: np.ndarray


@stored("history/field")
@dataclass(frozen=True, eq=False)
class Field:
    """A column of numbers has a ``reader``, and any other is text. It holds no cell.

    ``is_bookkeeping`` marks ids, counters and times, which move on in every window.
    """

    name: str
    n_values: int
    reader: Column | None
    is_bookkeeping: bool
    holds_dates: bool
    centre: float
    spread: float
    groups: np.ndarray  # By a number's range, or a text's level.

    def tokens(self, column: pd.Series | np.ndarray) -> Tokens:
        if self.reader is None:
            return self._text_tokens(pd.Series(column) if isinstance(column, np.ndarray) else column)
        found = Tokens(np.empty(len(column), np.uint64), np.empty((4, len(column)), np.uint16))
        values = self.numbers(column)
        cells.number_tokens(values, self.centre, self.spread, self.n_values, *found)
        if isinstance(column, pd.Series) and column.dtype.kind in "OU" and self.reader.content != "image":
            codes, texts = factorize(column[unread := np.isnan(values)])
            is_word = np.array([*(not spelling.is_gap_word(text) for text in texts), False])
            found.views[3, np.flatnonzero(unread)[is_word[codes]]] = cells.NOT_A_NUMBER
        return found

    def numbers(self, column: pd.Series | np.ndarray) -> np.ndarray:
        assert self.reader is not None
        # A writable copy, or numba would compile once more for pandas' read-only arrays.
        return np.array(column if isinstance(column, np.ndarray) else self.reader.read(column), np.float64)

    def group(self, found: Tokens) -> np.ndarray:
        return self.groups[found.views[0 if self.reader is None else 1]]

    def form(self, found: Tokens) -> np.ndarray:
        """A code below 16 for how each cell is written."""
        if self.reader is not None:
            return found.views[2].astype(np.uint8)
        return np.where(found.views[3] > 0, 1 + (7 * found.views[2] + found.views[3]) % 15, 0).astype(np.uint8)

    def _text_tokens(self, column: pd.Series) -> Tokens:
        codes, texts = factorize(column)
        gaps = spelling.NULL_MARKS if spelling.is_untyped(column) else ()
        encoded = [b"" if text in gaps else text.encode(errors="surrogatepass") for text in [*texts.tolist(), ""]]
        starts = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        hashes, views = np.empty(len(encoded), np.uint64), np.empty((4, len(encoded)), np.uint16)
        cells.text_tokens(np.frombuffer(b"".join(encoded), np.uint8), starts, self.n_values, hashes, views)
        return Tokens(hashes[codes], views.take(codes, axis=1))

    def _facts(self) -> checks.Facts:
        yield "n_values", 2 <= self.n_values < 2**16
        yield "spread", 0 < self.spread < np.inf and np.isfinite(self.centre)
        size = self.n_values if self.reader is None else cells.N_RANGES
        yield "groups", checks.is_array(self.groups, np.uint8, size) and self.groups.max() < N_GROUPS


def fit_field(column: Column, sample: pd.Series | np.ndarray, n_values: int) -> Field:
    """``column`` is what the encoder makes of these cells."""
    is_typed = isinstance(sample, np.ndarray) or holds_numbers(sample) or sample.dtype.kind == "M"
    is_bookkeeping = (column.rest == "form" and not column.has_space) or column.form == "date"
    reader: Column | None = None
    if column.form != "category" or column.content == "image":
        reader = replace(column, precision="float64")
    elif is_bookkeeping and is_typed:
        reader = Column(column.name, "date" if sample.dtype.kind == "M" else "number")
    if isinstance(sample, pd.Series) and sample.isna().all() and column.content is None:
        reader = None  # Whatever comes later can be read as text.
    holds_dates = reader is None and is_bookkeeping and spelling.are_dates(factorize(sample)[1])
    field = Field(column.name, n_values, reader, is_bookkeeping, holds_dates, 0.0, 1.0, np.zeros(0, np.uint8))
    if reader is None:
        return replace(field, groups=_level_groups(np.bincount(field.tokens(sample).views[0], minlength=n_values)))
    centre, spread = _scale(field.numbers(sample))
    field = replace(field, centre=centre, spread=spread)
    return replace(field, groups=_range_groups(np.bincount(field.tokens(sample).views[1], minlength=cells.N_RANGES)))


def _scale(values: np.ndarray) -> tuple[float, float]:
    values = values[np.isfinite(values)].clip(-1e150, 1e150)
    low, centre, high = np.quantile(values, [0.1, 0.5, 0.9]) if len(values) else (0, 0, 0)
    others = np.abs(values - centre)[values != centre]
    spread = float((high - low) / 2 or (np.median(others) if len(others) else abs(centre)) or 1) * (1 + _OFF_CENTRE)
    return float(centre - _OFF_CENTRE * spread), max(spread, 1e-150)


def _range_groups(counts: np.ndarray) -> np.ndarray:
    """Runs of ranges with about equal shares."""
    seen = np.minimum(counts[1:] / max(1, counts[1:].sum()), _LARGEST_GROUP)
    near = 1 / (1 + (np.abs(np.arange(1, len(counts)) - (len(counts) - 1) / 2) / 40) ** 4)
    shares = (1 - _UNSEEN_SHARE) * seen / max(seen.sum(), 1e-9) + _UNSEEN_SHARE * near / near.sum()
    middles = (np.cumsum(shares) - shares / 2) / shares.sum()
    return np.append(0, 1 + np.floor(middles * (N_GROUPS - 1))).astype(np.uint8)


def _level_groups(counts: np.ndarray) -> np.ndarray:
    """Each level joins the smallest group, the commonest first. Unseen levels share the groups that stay empty."""
    groups, sizes = np.zeros(len(counts), np.uint8), np.zeros(N_GROUPS - 1)
    order = 1 + np.argsort(-counts[1:], kind="stable")
    seen, unseen = np.split(order, [np.count_nonzero(counts[1:])])
    for level in seen:
        groups[level] = 1 + (smallest := sizes.argmin())
        sizes[smallest] += counts[level]
    free = np.arange(len(sizes)) if sizes.all() else np.flatnonzero(sizes == 0)
    groups[unseen] = 1 + free[unseen % len(free)]
    return groups
