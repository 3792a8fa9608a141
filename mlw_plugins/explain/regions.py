"""The two kinds of region, and which rows lie in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mlw_plugins.data.columns import Column
from mlw_plugins.data.rows import Rows
from mlw_plugins.engine.conditions import Conditions
from mlw_plugins.engine.distances import squared_to
from mlw_plugins.engine.evidence import entropy_table, signed_log_ratios
from mlw_plugins.engine.pool import Pool
from mlw_plugins.engine.simd import count_ones
from mlw_plugins.jit import compiled


@dataclass(frozen=True, eq=False)
class Ball:
    """The rows within a distance of a centre, in all the encoded columns."""

    centre: np.ndarray
    squared_radius: float

    def members(self, rows: Rows) -> np.ndarray:
        return squared_to(self.centre, rows.matrix) <= self.squared_radius


@dataclass(frozen=True, eq=False)
class Rule:
    """The rows that meet a condition on one column, or on each of two."""

    conditions: Conditions

    def members(self, rows: Rows) -> np.ndarray:
        return self.conditions.met_by(rows.readings)

    @property
    def names_one_value(self) -> bool:
        """Whether the rule is a single category, repeated number or gap, rather than a range or a pair."""
        return len(self.conditions) == 1 and not np.isinf([self.conditions.low, self.conditions.high]).any()

    def text(self, columns: Sequence[Column]) -> str:
        parts = zip(self.conditions.column, self.conditions.low, self.conditions.high, strict=True)
        return " and ".join(_condition_text(columns[at], low, high) for at, low, high in parts)


Region = Ball | Rule


def _condition_text(column: Column, low: float, high: float) -> str:
    if np.isnan(low):
        return f"{column.label} is missing"
    if column.form == "boolean":
        return f"{column.label} is {high >= 1}"
    if np.isfinite(low) and np.isfinite(high):
        return f"{column.label} is {value_text(column.show((low + high) / 2))}"
    relation, limit = ("above", low) if np.isfinite(low) else ("below", high)
    return f"{column.label} is {relation} {value_text(column.show(limit), digits=5)}"


def value_text(value: object, digits: int = 3) -> str:
    """A value as one would say it: a few significant digits, but a whole number in full."""
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:.{digits}g}"


def pack_rows(masks: np.ndarray) -> np.ndarray:
    """Boolean masks over rows, 64 rows to a word."""
    packed = np.zeros((*masks.shape[:-1], -(-masks.shape[-1] // 64) * 8), np.uint8)
    packed[..., : -(-masks.shape[-1] // 8)] = np.packbits(masks, axis=-1, bitorder="little")
    return packed.view(np.uint64)


def unpack_rows(bits: np.ndarray, size: int) -> np.ndarray:
    return np.unpackbits(bits.view(np.uint8), count=size, bitorder="little").view(bool)


def pool_bits(pool: Pool, regions: Sequence[Region]) -> np.ndarray:
    """For each region, its rows in the whole pool, packed."""
    if pool.exact:
        return _block_bits(regions, pool.sketch)[1]
    blocks = list(pool.map(partial(_block_bits, regions), "Regions"))
    masks = (np.concatenate([unpack_rows(bits[k], size) for size, bits in blocks]) for k in range(len(regions)))
    return np.array([pack_rows(mask) for mask in masks])


def _block_bits(regions: Sequence[Region], rows: Rows) -> tuple[int, np.ndarray]:
    return len(rows), np.array([pack_rows(region.members(rows)) for region in regions])


def evidence_among(bits: np.ndarray, considered: np.ndarray, is_current: np.ndarray) -> np.ndarray:
    """Each region's signed log likelihood ratio when only the ``considered`` rows exist. All are packed."""
    inside, current = count_among(bits, considered, is_current)
    size, n_current = count_among(considered[None], considered, is_current)
    return signed_log_ratios(inside, current, size[0], n_current[0], entropy_table(64 * len(considered)))


@compiled
def count_among(bits: np.ndarray, considered: np.ndarray, is_current: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many of the considered rows each region holds, and how many of those are current."""
    inside, current = np.empty(len(bits), np.int64), np.empty(len(bits), np.int64)
    for k in range(len(bits)):
        n_inside = n_current = 0
        for word in range(len(considered)):
            held = bits[k, word] & considered[word]
            n_inside += count_ones(held)
            n_current += count_ones(held & is_current[word])
        inside[k], current[k] = n_inside, n_current
    return inside, current
