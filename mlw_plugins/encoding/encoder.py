"""From readings in the user's units to the centred float32 matrix on which distances are taken."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.notes import note
from mlw_plugins.common.words import quoted
from mlw_plugins.encoding.columns import OWN_COORDINATE_LEVELS, Column
from mlw_plugins.encoding.precision import ROUNDING
from mlw_plugins.encoding.schema import ArraySchema, Schema, TableSchema
from mlw_plugins.encoding.spaces import Space
from mlw_plugins.runtime.jit import compiled
from mlw_plugins.sources.names import match_names
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

_SCALING_CELLS = 2**20
_CENTRE_CELLS = 2**16  # Centring only protects precision, so a few rows give a good enough median.
_LINEAR_SPREADS = 3.0  # Scaled values grow logarithmically beyond this, so that no outlier dominates.
_LARGEST_COORDINATE = 1e15  # Squares must stay finite in float32.
FEWEST_COORDINATES = 16  # Of an embedding in which a direction, and not a place, says what a row is like.
# Ratios of an array's widest column to its narrowest, beyond which they cannot be in one unit. Pixels reach 255, and
# among the many units of a network some are nearly idle.
_UNLIKE, _UNLIKE_IF_WIDE, _WIDE = 300, 1e4, 64
_FILLED = "Missing values in {names} are filled with the median, and being missing is compared too."


@stored("encoder")
@dataclass(frozen=True, eq=False)
class Encoder:
    """The matrix has a coordinate for each number, then one for each gappy column, then one for each level.

    Those of the ``spaces`` follow. They come from cells, and not from readings, so no rule can name one.
    """

    schema: Schema
    scaled: bool
    unit: float  # The length, in the user's units, of one encoded unit; 1 if columns are scaled one by one.
    centres: np.ndarray  # For every column.
    spreads: np.ndarray  # For every column.
    numbers: np.ndarray  # The columns that get a numeric coordinate.
    gappy: np.ndarray  # The columns that get a coordinate for being missing.
    categories: np.ndarray  # The columns that get a coordinate for each common level.
    # The columns that get none, and only serve as conditions in rules.
    contexts: np.ndarray = field(default_factory=partial(np.zeros, 0, np.int64))
    spaces: tuple[Space, ...] = ()

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return self.schema.columns

    @property
    def used(self) -> np.ndarray:
        """The columns that vary, and that mean something alone."""
        return np.setdiff1d(np.concatenate([self.numbers, self.gappy, self.categories]), self.embedding)

    @cached_property
    def embedding(self) -> np.ndarray:
        """The columns of the user's own embedding."""
        return np.flatnonzero([column.content == "embedding" for column in self.columns])

    @cached_property
    def vector_blocks(self) -> dict[int | None, np.ndarray]:
        """The coordinates of each column of text or images, and under None those of the user's own embedding."""
        blocks: dict[int | None, np.ndarray] = {}
        if len(own := np.flatnonzero(np.isin(self.numbers, self.embedding))) >= FEWEST_COORDINATES:
            blocks[None] = own
        start = self.width - sum(space.width for space in self.spaces)
        for space in self.spaces:
            blocks[space.column], start = np.arange(start, start + space.width), start + space.width
        return blocks

    @cached_property
    def is_only_vectors(self) -> bool:
        """Whether nothing but text, images or an embedding is compared."""
        return bool(self.vector_blocks) and all(self.columns[at].has_space for at in self.used)

    @property
    def used_or_given(self) -> np.ndarray:
        """The columns that vary, and the contexts."""
        return np.union1d(self.used, self.contexts)

    @property
    def width(self) -> int:
        flags = len(self.gappy) + sum(map(self.n_levels, self.categories))
        return max(1, len(self.numbers) + flags + sum(space.width for space in self.spaces))

    def encode(self, readings: np.ndarray, vectors: Sequence[np.ndarray] = ()) -> np.ndarray:
        """``vectors`` are the rows' own, for each space."""
        matrix = np.zeros((len(readings), self.width), dtype=np.float32)
        at = self.numbers
        _standardise(readings, at, self.centres[at], 1 / self.spreads[at], self.scaled, matrix)
        start = len(self.numbers) + len(self.gappy)
        matrix[:, len(self.numbers) : start] = ~np.isfinite(readings[:, self.gappy]) * np.float32(np.sqrt(2))
        for column in self.categories:
            rows = np.flatnonzero(np.isfinite(readings[:, column]))
            levels = np.minimum(readings[rows, column].astype(np.int64), self.n_levels(column) - 1)
            matrix[rows, start + levels] = 1
            start += self.n_levels(column)
        for space, own in zip(self.spaces, vectors, strict=True):
            matrix[:, start : (start := start + space.width)] = space.encode(own)
        return matrix

    def restore(self, matrix: np.ndarray) -> np.ndarray:
        """Float64 rows in the geometry that the user knows: unscaled numbers get their origin and unit back."""
        if self.scaled:
            return matrix.astype(np.float64)
        numeric = np.setdiff1d(np.arange(len(self.centres)), np.append(self.categories, self.contexts))
        rows = np.tile(self.centres[numeric], (len(matrix), 1))
        rows[:, np.searchsorted(numeric, self.numbers)] += matrix[:, : len(self.numbers)].astype(np.float64) * self.unit
        flags = (
            matrix[:, len(self.numbers) :]
            if len(self.gappy) + len(self.categories) + len(self.spaces)
            else matrix[:, :0]
        )
        return np.hstack([rows, flags.astype(np.float64) * self.unit])

    def n_levels(self, column: int) -> int:
        """The coordinates of a category: one for each common level, and one for all the rest."""
        return min(len(self.columns[column].levels), OWN_COORDINATE_LEVELS) + 1

    def _facts(self) -> checks.Facts:
        schema = self.schema  # An array's columns are counted, since naming millions of them is slow.
        n = len(schema.kept or range(math.prod(schema.shape))) if isinstance(schema, ArraySchema) else len(self.columns)
        yield "centres", n and checks.is_array(self.centres, np.float64, n)
        yield "spreads", checks.is_array(self.spreads, np.float64, n, finite=False) and (self.spreads > 0).all()
        yield "unit", 0 < self.unit < math.inf
        for name in ("numbers", "gappy", "categories", "contexts"):
            yield name, checks.are_indices(at := getattr(self, name), n) and len(np.unique(at)) == len(at)
        yield "categories", all(self.columns[at].form == "category" for at in self.categories)
        yield "spaces", all(0 <= space.column < n and self.columns[space.column].has_space for space in self.spaces)


def fit_encoder(
    schema: Schema,
    shuffled: np.ndarray,
    scale: bool | None,
    complete: bool,
    contexts: Collection[str] = (),
    *,
    keeps_geometry: bool,
) -> tuple[Encoder, list[str]]:
    """Return the encoder and its warnings, from pooled readings in random order: all the rows, if ``complete``.

    By default an array is scaled only if its columns are plainly in different units, and not if it ``keeps_geometry``.
    """
    is_table = isinstance(schema, TableSchema)
    lowest, highest, n_missing, n_infinite = column_ranges(shuffled)
    may_scale = not (keeps_geometry or getattr(schema, "is_embedding", False))
    scaled = (is_table or (may_scale and _are_unlike(highest - lowest))) if scale is None else scale
    is_category = np.array([column.form == "category" for column in schema.columns] if is_table else False)
    if (n_missing == len(shuffled)).all():
        raise InputError("There is no usable column: every value is missing in both samples. Check how they were read.")

    # A column that is constant in a subsample may still vary elsewhere.
    is_context = np.zeros(shuffled.shape[1], dtype=bool)
    if contexts and is_table:
        names = [column.name for column in schema.columns]
        is_context = np.isin(names, list(match_names(contexts, dict.fromkeys(names)).values()))
    varies = ((lowest < highest) | (not complete)) & ~is_context
    gappy = (n_missing > 0) & ((n_missing < len(shuffled)) | (not complete)) & ~is_context
    numbers = np.flatnonzero(varies & ~is_category)
    head = shuffled[: max(101, (_SCALING_CELLS if scaled else _CENTRE_CELLS) // shuffled.shape[1])]
    centres = _medians(head, np.where(np.isfinite(lowest), lowest, 0))
    if scaled:
        unit, spreads = 1.0, np.ones(len(centres))
        spreads[numbers] = [_spread(head[:, at], centres[at], lowest[at], highest[at]) for at in numbers]
    else:
        unit = _unit(head[:, numbers] - centres[numbers], np.maximum(highest - centres, centres - lowest)[numbers])
        spreads = np.full(len(centres), unit)
    categories = np.flatnonzero(is_category & (varies | gappy))
    flagged, given = np.flatnonzero(gappy & ~is_category), np.flatnonzero(is_context)
    encoder = Encoder(schema, scaled, unit, centres, spreads, numbers, flagged, categories, given)

    is_constant = ~varies & (n_missing == 0)
    is_coordinate = np.isin(np.arange(len(centres)), encoder.embedding)  # A network's unit may well be idle.
    notes = [
        ("infinite", "Infinite values are treated as missing in {names}.", n_infinite > 0),
        ("filled", _FILLED, gappy & ~is_category),
        ("empty", "Left out for being missing in every row of both samples: {names}.", ~gappy & ~varies & ~is_constant),
        ("constant", "Left out for being constant in both samples: {names}.", is_constant & ~is_coordinate),
    ]
    has_values = np.array([c.rest != "form" and not c.has_space for c in schema.columns] if is_table else True)
    has_values = has_values & ~is_context

    def listed(which: np.ndarray) -> str:
        own = [encoder.columns[at].name for at in np.setdiff1d(np.flatnonzero(which), encoder.embedding)]
        return " and ".join([quoted(own)] * bool(own) + ["the embedding"] * bool(which[encoder.embedding].any()))

    return encoder, [
        note(code, text, names=listed(which & has_values)) for code, text, which in notes if (which & has_values).any()
    ]


def _are_unlike(ranges: np.ndarray) -> bool:
    ranges = ranges[ranges > ROUNDING * min(1.0, ranges.max())]  # Rounding alone is no range.
    return len(ranges) > 1 and ranges.max() > (_UNLIKE_IF_WIDE if len(ranges) > _WIDE else _UNLIKE) * ranges.min()


def _medians(head: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    """Each column's median over its finite values, or its fallback where it has none."""
    finite = np.isfinite(head)
    ordered = np.sort(np.where(finite, head, np.inf), axis=0)
    counts, columns = finite.sum(axis=0), np.arange(head.shape[1])
    medians = ordered[(counts - 1) // 2, columns] / 2 + ordered[counts // 2, columns] / 2
    return np.where(counts > 0, medians, fallback)


def _spread(values: np.ndarray, centre: float, lowest: float, highest: float) -> float:
    """The standard deviation of normal data, but robust, and positive even where most values are tied."""
    values = values[np.isfinite(values)]
    # Near 0, rounding is relative to the numbers that were subtracted, such as 0.3 from 0.1 + 0.2.
    noise = ROUNDING / 10 * max(abs(centre), min(1.0, highest - lowest))
    if not highest - lowest > noise:
        return abs(centre) or 1.0
    if ((values == lowest) | (values == highest)).all():
        return (highest - lowest) / np.sqrt(2)  # Two values lie as far apart as two categories.
    deviations = np.abs(values - centre)
    deviations = deviations[deviations > noise]
    return 1.4826 * float(np.median(deviations)) if len(deviations) else highest - lowest


def _unit(deviations: np.ndarray, reaches: np.ndarray) -> float:
    """A power of two, which rescales without rounding, near a typical row's largest deviation."""
    largest = np.where(np.isfinite(deviations), np.abs(deviations), 0).max(axis=1, initial=0)
    typical = np.median(largest[largest > 0]) if largest.any() else reaches.max(initial=0)
    return float(2 ** np.round(np.log2(typical))) if typical > 0 else 1.0


def column_ranges(readings: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each column's least and greatest finite value, its values that are not finite, and its infinite ones."""
    width = readings.shape[1]
    found = np.full(width, np.inf), np.full(width, -np.inf), *np.zeros((2, width), np.int64)
    _column_ranges(readings, *found)
    return found


@compiled
def _column_ranges(
    readings: np.ndarray, lowest: np.ndarray, highest: np.ndarray, n_missing: np.ndarray, n_infinite: np.ndarray
) -> None:
    for i in range(len(readings)):
        row = readings[i]
        for j in range(len(row)):
            value, low, high = row[j], lowest[j], highest[j]
            finite = abs(value) < np.inf
            lowest[j], highest[j] = min(low, value if finite else low), max(high, value if finite else high)
        for j in range(len(row)):
            n_missing[j] += not abs(row[j]) < np.inf
            n_infinite[j] += abs(row[j]) == np.inf


@compiled
def _standardise(
    readings: np.ndarray, columns: np.ndarray, centres: np.ndarray, scales: np.ndarray, soften: bool, matrix: np.ndarray
) -> None:
    limit = _LINEAR_SPREADS if soften else _LARGEST_COORDINATE
    for i in range(len(readings)):
        for k in range(len(columns)):
            reading = readings[i, np.uint64(columns[k])]
            value = (reading - centres[k]) * scales[k]
            if not abs(value) <= limit:
                if not np.isfinite(reading):
                    value = 0.0
                elif soften:
                    value = np.copysign(limit + np.log1p(min(abs(value), _LARGEST_COORDINATE) - limit), value)
                else:
                    value = np.copysign(limit, value)
            matrix[i, k] = value
