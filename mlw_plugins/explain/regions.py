"""The kinds of region. Each gives its ``members``, its ``text`` and the ``columns`` that the text names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlw_plugins.common.words import abridged, exact_text, level_text
from mlw_plugins.compute.distances import squared_to
from mlw_plugins.compute.likelihood import entropy_table, signed_log_ratios
from mlw_plugins.compute.simd import count_ones
from mlw_plugins.encoding.columns import Column
from mlw_plugins.encoding.encoder import Encoder
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.runtime.jit import compiled
from mlw_plugins.scans.conditions import Conditions
from mlw_plugins.scans.limits import TIME_FORMS
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.smoother import Smoother
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

MOST_CONDITIONS = 3


@stored("ball")
@dataclass(frozen=True, eq=False)
class Ball:
    """The rows within a distance of a centre, in all the encoded columns."""

    centre: np.ndarray
    squared_radius: float

    def members(self, rows: Rows) -> np.ndarray:
        return squared_to(self.centre, rows.matrix) <= self.squared_radius

    @property
    def columns(self) -> tuple[int, ...]:
        return ()

    def text(self, columns: Sequence[Column]) -> None:
        """No words define a ball."""

    def _facts(self) -> checks.Facts:
        yield "centre", checks.is_array(self.centre, np.float32, None) and self.squared_radius >= 0


@stored("topic")
@dataclass(frozen=True, eq=False)
class Topic(Ball):
    """A ball in one column of text or images, or in the user's own embedding, once each row is smoothed."""

    smoother: Smoother
    column: int | None

    def members(self, rows: Rows) -> np.ndarray:
        return squared_to(self.centre, self.smoother.of(rows)) <= self.squared_radius

    def _facts(self) -> checks.Facts:
        yield "centre", checks.is_array(self.centre, np.float32, len(self.smoother.coordinates))


@stored("rule")
@dataclass(frozen=True, eq=False)
class Rule:
    """The rows that meet a condition on each of up to three columns, and perhaps on one value of a fourth."""

    conditions: Conditions

    @staticmethod
    def between(column: int, low: float, high: float) -> "Rule":
        return Rule(Conditions(np.array([column], np.int64), np.array([low], float), np.array([high], float)))

    def members(self, rows: Rows) -> np.ndarray:
        return self.conditions.met_by(rows.readings)

    @property
    def parts(self) -> list["Rule"]:
        """A rule for each condition."""
        return [Rule(self.conditions[np.array([k])]) for k in range(len(self.conditions))]

    def holds(self, readings: np.ndarray) -> np.ndarray:
        """For a rule on one column, whether each of that column's readings meets it."""
        return replace(self.conditions, column=np.zeros(1, np.int64)).met_by(readings.reshape(-1, 1))

    @property
    def names_one_value(self) -> bool:
        """Whether the rule is a single category, repeated number or gap, rather than a range or a pair."""
        return len(self.conditions) == 1 and not np.isinf([self.conditions.low, self.conditions.high]).any()

    @property
    def is_one_reading(self) -> bool:
        """Whether it is one value to the last digit."""
        return self.names_one_value and not self.conditions.low[0] < self.conditions.high[0]

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(self.conditions.column.tolist())

    def text(self, columns: Sequence[Column]) -> str:
        parts = zip(self.columns, self.conditions.low.tolist(), self.conditions.high.tolist(), strict=True)
        return " and ".join(
            f"{abridged(columns[at].label)} is {_values_text(columns[at], *ends)}" for at, *ends in parts
        )

    def _facts(self) -> checks.Facts:
        yield "conditions", len(self.conditions)


@stored("new-levels")
@dataclass(frozen=True, eq=False)
class NewLevels:
    """The rows with a level that the reference lacks, and that the current data has ``least`` times or more."""

    column: int
    readings: np.ndarray  # Ascending, so the commonest come first.
    least: int

    def members(self, rows: Rows) -> np.ndarray:
        return self.holds(rows.readings[:, self.column])

    @property
    def parts(self) -> list["NewLevels"]:
        return [self]

    def holds(self, readings: np.ndarray) -> np.ndarray:
        return np.isin(readings, self.readings)

    @property
    def columns(self) -> tuple[int, ...]:
        return (self.column,)

    def text(self, columns: Sequence[Column]) -> str:
        column = columns[self.column]
        often = f" and the current data has at least {self.least} times" if self.least > 1 else ""
        named = [level_text(column.show(level)) for level in self.readings[:2] if level < len(column.levels)]
        examples = f", such as {' and '.join(named)}" if named else ""
        count = f"{len(self.readings):,} values"
        return f"{abridged(column.label)} is one of the {count} that the reference lacks{often}{examples}"

    def _facts(self) -> checks.Facts:
        yield "readings", checks.is_array(self.readings, np.float64, None)


Region = Ball | Rule | NewLevels


def are_values(conditions: Conditions, columns: Sequence[Column]) -> np.ndarray:
    """Whether each names one value, as opposed to a range."""
    return (conditions.low == conditions.high) | np.array(
        [columns[at].form == "boolean" for at in conditions.column], bool
    )


def suits(region: Region, encoder: Encoder) -> bool:
    """Whether a loaded region is of the rows that this encoder gives."""
    if isinstance(region, Topic):
        return np.array_equal(region.smoother.coordinates, encoder.vector_blocks.get(region.column, ()))
    if isinstance(region, Ball):
        return region.centre.shape == (encoder.width,)
    return all(0 <= column < len(encoder.centres) for column in region.columns)


@dataclass(frozen=True, eq=False)
class Located:
    region: Region
    bits: np.ndarray  # Its rows in the pool, packed.
    evidence: float
    side: int


def _values_text(column: Column, low: float, high: float) -> str:
    if np.isnan(low):
        return column.missing_text
    if column.form == "boolean":
        return str(high >= 1)
    if column.form == "category":
        return level_text(column.show(low))

    def text(limit: float) -> str:
        return str(column.show(limit)) if column.form in TIME_FORMS else exact_text(limit, column.precision)

    def side(closed: str, strict: str, limit: float, outwards: float) -> str:
        # The last float inside and the first outside say the same thing, and the shorter is the one that was meant.
        ends = {closed: limit, strict: float(np.nextafter(limit, outwards))}
        relation = min(ends, key=lambda name: len(exact_text(ends[name], column.precision)))
        return f"{relation} {text(ends[relation])}"

    if np.isfinite(low) and np.isfinite(high):
        if low == high:
            return text(low)
        ends = [side("at least", "above", low, -np.inf), side("at most", "below", high, np.inf)]
        is_closed = all(end.startswith("at ") for end in ends)
        return f"from {text(low)} to {text(high)}" if is_closed else " but ".join(ends)
    return side("at most", "below", high, np.inf) if np.isinf(low) else side("at least", "above", low, -np.inf)


def pack_rows(masks: np.ndarray) -> np.ndarray:
    """Boolean masks over rows, 64 rows to a word."""
    packed = np.zeros((*masks.shape[:-1], -(-masks.shape[-1] // 64) * 8), np.uint8)
    packed[..., : -(-masks.shape[-1] // 8)] = np.packbits(masks, axis=-1, bitorder="little")
    return packed.view(np.uint64)


def unpack_rows(bits: np.ndarray, size: int) -> np.ndarray:
    return np.unpackbits(bits.view(np.uint8), axis=-1, count=size, bitorder="little").view(bool)


def pool_bits(pool: Pool, regions: Sequence[Region]) -> np.ndarray:
    """For each region, its rows in the whole pool, packed."""
    if pool.exact:
        return _block_bits(regions, pool.sketch)[1]
    blocks = list(pool.map(partial(_block_bits, regions), "Regions"))
    masks = (np.concatenate([unpack_rows(bits[k], size) for size, bits in blocks]) for k in range(len(regions)))
    return np.array([pack_rows(mask) for mask in masks])


def _block_bits(regions: Sequence[Region], rows: Rows) -> tuple[int, np.ndarray]:
    """All the rules' conditions are met in one pass over the readings."""
    rules = {at: region.conditions for at, region in enumerate(regions) if isinstance(region, Rule)}
    bits = np.empty((len(regions), -(-len(rows) // 64)), np.uint64)
    if rules:
        joined = Conditions.joined(list(rules.values()))
        order, starts = np.argsort(joined.column), np.cumsum([0, *map(len, rules.values())])[:-1]
        bits[list(rules)] = np.bitwise_and.reduceat(joined[order].bits(rows.readings)[np.argsort(order)], starts)
    for at, region in enumerate(regions):
        if at not in rules:
            bits[at] = pack_rows(region.members(rows))
    return len(rows), bits


def evidence_among(bits: np.ndarray, considered: np.ndarray, is_current: np.ndarray) -> np.ndarray:
    """Each region's signed log likelihood ratio when only the ``considered`` rows exist. All are packed."""
    inside, current = count_among(bits, considered, is_current)
    size, n_current = count_among(considered[None], considered, is_current)
    return signed_log_ratios(inside, current, size[0], n_current[0], entropy_table(64 * len(considered)))


def count_among(bits: np.ndarray, considered: np.ndarray, is_current: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many of the considered rows each region holds, and how many of those are current."""
    inside, current = np.empty((2, len(bits)), np.int64)
    _count_all(bits, considered, is_current, inside, current)
    return inside, current


@compiled
def _count_all(
    bits: np.ndarray, considered: np.ndarray, is_current: np.ndarray, inside: np.ndarray, current: np.ndarray
) -> None:
    for k in range(len(bits)):
        n_inside = n_current = 0
        for word in range(len(considered)):
            held = bits[k, word] & considered[word]
            n_inside += count_ones(held)
            n_current += count_ones(held & is_current[word])
        inside[k], current[k] = n_inside, n_current
