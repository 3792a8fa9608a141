"""Conditions on single columns, such as "age is at least 60", cut without regard to sample."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlw_plugins.compute.simd import STRIDE, aligned, bits_between
from mlw_plugins.encoding.encoder import Encoder
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.runtime.jit import compiled, inner
from mlw_plugins.scans.limits import short_limits
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

# A threshold falls in the widest gap between each two of these shares of a tail.
_TAIL_SHARES = np.array([0.002, 0.006, 0.016, 0.04, 0.1, 0.22, 0.38, 0.5])
_SPIKES = 3  # How many often repeated values of a numeric column get a condition of their own.
_LEVELS = 256
_LARGEST = np.finfo(np.float64).max


@stored("conditions")
@dataclass(frozen=True, eq=False)
class Conditions:
    """Each says ``low <= reading <= high`` of one column or, where ``low`` is NaN, that it is missing."""

    column: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def __len__(self) -> int:
        return len(self.column)

    def __getitem__(self, which: np.ndarray) -> "Conditions":
        return Conditions(self.column[which], self.low[which], self.high[which])

    @staticmethod
    def joined(parts: Sequence["Conditions"]) -> "Conditions":
        return Conditions(*map(np.concatenate, zip(*((p.column, p.low, p.high) for p in parts), strict=True)))

    def bits(self, readings: np.ndarray) -> np.ndarray:
        """For each condition, the rows that meet it, 64 to a word."""
        bits = np.empty((len(self), -(-len(readings) // 64)), np.uint64)
        # A gap is read as infinity, which no limit then reaches.
        is_gap = np.isnan(self.low)
        lows, highs = np.where(is_gap, np.inf, self.low), np.where(is_gap, np.inf, np.minimum(self.high, _LARGEST))
        _fill_bits(readings, self.column, lows, highs, aligned((STRIDE,), np.float64), bits)
        return bits

    def bits_of(self, rows: Rows) -> np.ndarray:
        """Like `bits`. The rows keep the result, since several parts of the explanation ask for it."""
        return rows.keep(self, lambda: self.bits(rows.readings))

    def met_by(self, readings: np.ndarray) -> np.ndarray:
        """Whether each row meets all the conditions."""
        bits = np.bitwise_and.reduce(self.bits(readings)).view(np.uint8)
        return np.unpackbits(bits, count=len(readings), bitorder="little").view(bool)

    def _facts(self) -> checks.Facts:
        yield "column", checks.are_indices(self.column, np.inf)
        for name in ("low", "high"):
            yield name, checks.is_array(getattr(self, name), np.float64, len(self.column), finite=False)


def cut_conditions(encoder: Encoder, sorted_columns: np.ndarray) -> tuple[Conditions, np.ndarray]:
    """Conditions for every column that varies or is a context, and each one's grade.

    Grade 0 is a column's coarsest description, and each higher grade is finer.
    """
    used = encoder.used_or_given
    ordered = sorted_columns[used]
    is_category = np.isin(used, encoder.categories)
    is_category[np.searchsorted(used, encoder.contexts)] = [
        encoder.columns[at].form == "category" for at in encoder.contexts
    ]
    found = np.empty((len(used) * (2 * len(_TAIL_SHARES) + _SPIKES + 1) + _LEVELS * is_category.sum(), 5))
    runs = np.empty((2, ordered.shape[1]), np.int64)
    n_found = _cut_all(ordered, is_category, encoder.spreads[used], _TAIL_SHARES, runs, found, 0)
    place, low, high, beyond, grade = found[:n_found].T
    column = used[place.astype(np.int64)]
    return Conditions(column, *short_limits(encoder.columns, column, low, high, beyond)), grade.astype(np.int64)


@compiled
def _cut_all(
    ordered: np.ndarray,
    is_category: np.ndarray,
    spreads: np.ndarray,
    shares: np.ndarray,
    runs: np.ndarray,
    found: np.ndarray,
    n_found: int,
) -> int:
    for j in range(len(ordered)):
        size = ordered.shape[1]
        while size and ordered[j, size - 1] == np.inf:
            size -= 1
        values, tolerance = ordered[j, :size], 1e-6 * spreads[j]
        n_found = _note(found, n_found, j, np.nan, np.nan, np.nan, _grade(1 - size / ordered.shape[1]))
        if is_category[j]:
            tolerance = 0.25
        elif size:
            for sign in range(1, -2, -2):
                n_found = _cut_tail(values, sign, tolerance, shares, found, n_found, j)
        n_found = _cut_levels(values, tolerance, is_category[j], runs, found, n_found, j)
    return n_found


@inner
def _note(found: np.ndarray, at: int, column: int, low: float, high: float, beyond: float, grade: int) -> int:
    """``low`` and ``high`` are the outermost values that are held, and ``beyond`` is the next after a tail."""
    found[at, 0], found[at, 1], found[at, 2], found[at, 3], found[at, 4] = column, low, high, beyond, grade
    return at + 1


@inner
def _grade(share: float) -> int:
    return 0 if share >= 0.1 else 1 if share >= 0.03 else 2 if share >= 0.015 else 3


@inner
def _cut_tail(
    values: np.ndarray, sign: int, tolerance: float, shares: np.ndarray, found: np.ndarray, n_found: int, column: int
) -> int:
    """Thresholds for the lower tail of ascending values, or for the upper one if ``sign`` is -1."""
    size, cut = len(values), 0
    first = 0 if sign == 1 else size - 1
    for k in range(len(shares) - 1):
        widest, at = tolerance, 0
        for i in range(max(cut + 1, int(shares[k] * size)), size):
            # Past a run of ties the next gap serves, unless it would leave most rows in the tail.
            if i > shares[k + 1] * size and (at or i > 0.6 * size):
                break
            gap = sign * (values[first + sign * i] - values[first + sign * (i - 1)])
            if gap > 1.001 * widest:  # Among evenly spaced values, rounding must not pick the gap.
                widest, at = gap, i
        if at:
            cut, last = at, values[first + sign * (at - 1)]
            share = cut / size
            grade = 0 if k == 5 or (share > 0.22 and k < 5) else 1 if 0.1 < share <= 0.22 else 2 if share > 0.04 else 3
            low, high = (-np.inf, last) if sign == 1 else (last, np.inf)
            n_found = _note(found, n_found, column, low, high, values[first + sign * at], grade)
    if cut == 0 and values[0] == values[size - 1]:  # Constant here, though not in all the rows.
        last = values[0] - sign * 2 * tolerance * (values[0] != np.floor(values[0]))  # A fraction may be rounded.
        low, high = (-np.inf, last) if sign == 1 else (last, np.inf)
        n_found = _note(found, n_found, column, low, high, values[0], _grade(0.0))
    return n_found


@inner
def _cut_levels(
    values: np.ndarray,
    tolerance: float,
    is_category: bool,
    runs: np.ndarray,
    found: np.ndarray,
    n_found: int,
    column: int,
) -> int:
    """A category's commonest levels, or a number's often repeated values other than its extremes."""
    size, n_runs, start = len(values), 0, 0
    fewest, most = (1, _LEVELS) if is_category else (max(5, size // 100), _SPIKES)
    starts, lengths = runs[0], runs[1]
    for i in range(1, size + 1):
        if i == size or values[i] > values[start] + tolerance:
            if i - start >= fewest and (is_category or (start > 0 and i < size)):
                starts[n_runs], lengths[n_runs] = start, i - start
                n_runs += 1
            start = i
    for _ in range(min(most, n_runs)):
        best = 0
        for run in range(n_runs):
            best = run if lengths[run] > lengths[best] else best
        low, high = values[starts[best]], values[starts[best] + lengths[best] - 1]
        grade = _grade(lengths[best] / size)
        n_found = _note(found, n_found, column, low, high, np.nan, grade if is_category else max(2, grade))
        lengths[best] = 0
    return n_found


@compiled
def _fill_bits(
    readings: np.ndarray, columns: np.ndarray, lows: np.ndarray, highs: np.ndarray, cells: np.ndarray, bits: np.ndarray
) -> None:
    for word in range(bits.shape[1]):
        rows, loaded = readings[STRIDE * word : STRIDE * (word + 1)], -1
        for i in range(len(cells)):
            cells[i] = np.nan
        for k in range(len(columns)):
            if columns[k] != loaded:
                loaded = columns[k]
                for i in range(len(rows)):
                    value = rows[i, np.uint64(loaded)]
                    cells[i] = value if abs(value) < np.inf else np.inf
            bits[k, word] = bits_between(cells, lows[k], highs[k])
