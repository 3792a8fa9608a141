"""From each row's context to strata, within which labels trade places, and segments, which get a verdict each."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import input_error
from mlw_plugins.common.words import abridged, level_text, quoted, spread_of, value_text
from mlw_plugins.encoding.columns import Column, factorize
from mlw_plugins.encoding.inference import infer_column
from mlw_plugins.permutation.propensity import propensity
from mlw_plugins.sources.names import match_columns

MATCHED_NUMBERS = 2  # In more, no rows are close.
_REPEATS = 4  # Whole numbers with this many rows for each value are codes, such as months or shops.
_RANGES = {1: 4, 2: 3}  # By the count of numeric contexts: the ranges into which segments cut each.
_RANGE_ROWS = 50
_NEAR_ROWS = 8  # Of a stratum in several numbers, if the samples are equally large.


@dataclass(frozen=True, eq=False)
class ContextColumn:
    """``codes`` are a category's levels or a number's ranges, by row id. -1 is a gap."""

    column: Column
    codes: np.ndarray
    values: Sequence[Any]  # By code: a level, or a range's least and greatest value.
    numbers: np.ndarray | None = None

    def text(self, code: int) -> str:
        name = abridged(self.column.label)
        if code < 0:
            return f"{name} is missing"
        if self.numbers is None:
            return f"{name} is {level_text(str(self.values[code]))}"
        low, high = (value_text(end, spread=spread_of(self.numbers[:4096])) for end in self.values[code])
        return f"{name} is {low}" if low == high else f"{name} is from {low} to {high}"


@dataclass(frozen=True, eq=False)
class Contexts:
    """``strata`` and ``segments`` have a code for each row id. Every stratum lies within one segment."""

    columns: Sequence[ContextColumn]
    strata: np.ndarray
    segments: np.ndarray
    members: np.ndarray  # By segment, the id of one of its rows.

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(each.column.name for each in self.columns)

    @property
    def n_numbers(self) -> int:
        return sum(each.numbers is not None for each in self.columns)

    @property
    def types(self) -> dict[str, str]:
        return {each.column.name: "categorical" if each.numbers is None else "numeric" for each in self.columns}

    def text(self, segment: int) -> str:
        return " and ".join(each.text(code) for each, code in self._parts(segment))

    def values(self, segment: int) -> dict[str, Any]:
        return {each.column.name: None if code < 0 else each.values[code] for each, code in self._parts(segment)}

    def _parts(self, segment: int) -> list[tuple[ContextColumn, int]]:
        cut = [each for each in self.columns if each.numbers is None or len(each.values) > 1 or each.codes.min() < 0]
        return [(each, int(each.codes[self.members[segment]])) for each in cut or self.columns]


def make_contexts(
    tables: Sequence[pd.DataFrame], types: Mapping[Hashable, str], groups: np.ndarray | None = None
) -> Contexts:
    """Return the contexts of both samples' rows, found from nothing but the contexts.

    Each of the ``groups`` is kept in one stratum.
    """
    names = list(tables[0].columns)
    if None in (twins := match_columns(tables[1], names)) or len(names) != tables[1].shape[1]:
        cause = f"The samples' contexts differ: {quoted(names)} against {quoted(tables[1].columns)}."
        raise input_error(cause, "Give both the same columns in {given}.")
    stated = dict(zip(match_columns(names, list(types)), types.values(), strict=True))
    pairs = [[tables[0][name], tables[1][twin]] for name, twin in zip(names, twins, strict=True)]
    read = [read_context(name, parts, stated.get(name)) for name, parts in zip(names, pairs, strict=True)]
    n_numbers = sum(not is_category for *_, is_category in read)
    n_ranges = min(_RANGES.get(n_numbers, 1), max(1, len(read[0][1]) // _RANGE_ROWS))
    columns = [
        _category(column, readings, parts) if is_category else _number(column, readings, n_ranges)
        for (column, readings, is_category), parts in zip(read, pairs, strict=True)
    ]
    segments = crossed(*(each.codes for each in columns))
    numbers = [np.nan_to_num(each.numbers, nan=0, posinf=0, neginf=0) for each in columns if each.numbers is not None]
    leaders = slice(None) if groups is None else _leaders(groups, [segments, *numbers], names)
    strata = segments[leaders]
    if numbers:
        values, is_current = np.column_stack(numbers)[leaders], (np.arange(len(segments)) >= len(tables[0]))[leaders]
        values = values / np.maximum(np.abs(values).max(axis=0), 1e-300)  # Squares must stay finite.
        if len(numbers) > MATCHED_NUMBERS:
            values = propensity(values, is_current)[:, None]
        strata = _nearby(strata, values, float(np.clip(is_current.mean(), 1e-9, 1 - 1e-9)))
    members = np.unique(segments, return_index=True)[1]
    return Contexts(columns, strata if groups is None else strata[groups], segments, members)


def crossed(*codes: np.ndarray) -> np.ndarray:
    """A code from 0 for each combination, in their sorted order."""
    combined = np.zeros(len(codes[0]), np.int64)
    for each in codes:
        combined = np.unique(combined * (int(each.max()) + 2) + each, return_inverse=True)[1]
    return combined


def read_context(name: str, parts: Sequence[pd.Series], stated: str | None) -> tuple[Column, np.ndarray, bool]:
    """The column, its readings, and whether each value is a context of its own."""
    column = infer_column(name, parts, stated, keep=True, sampled=1.0)[0]
    readings = np.concatenate([column.read(part) for part in parts])
    known = readings[np.isfinite(readings)]
    if column.form in ("category", "boolean"):
        return column, readings, True
    repeats = _REPEATS * len(np.unique(known)) <= len(known) and (known == np.round(known)).all()
    return column, readings, stated != "numeric" and bool(repeats)


def _category(column: Column, readings: np.ndarray, parts: Sequence[pd.Series]) -> ContextColumn:
    codes, distinct = pd.factorize(np.where(np.isfinite(readings), readings, np.nan), sort=True)
    if column.form != "category":
        shown = map(column.show, distinct)
        return ContextColumn(column, codes, [int(value) if isinstance(value, float) else value for value in shown])
    # Each level as the user's own cell, which also names those that the column knows only by their hashes.
    cells = pd.concat([part.astype(object) for part in parts], ignore_index=True)
    firsts = np.unique(codes, return_index=True)[1][int(codes.min() < 0) :]
    texts = factorize(cells.iloc[firsts])
    values = [
        cell if isinstance(cell, int | bool) else text
        for cell, text in zip(cells.iloc[firsts].tolist(), texts[1][texts[0]].tolist(), strict=True)
    ]
    return ContextColumn(column, codes, values)


def _number(column: Column, readings: np.ndarray, n_ranges: int) -> ContextColumn:
    known = np.isfinite(readings)
    ordered = np.sort(readings[known])
    starts = np.unique(ordered[np.arange(n_ranges * bool(len(ordered))) * len(ordered) // n_ranges])
    ends = ordered[np.append(np.searchsorted(ordered, starts[1:]), len(ordered))[: len(starts)] - 1]
    ranges = [(column.show(low), column.show(high)) for low, high in zip(starts, ends, strict=True)]
    return ContextColumn(
        column, np.where(known, np.searchsorted(starts, readings, side="right") - 1, -1), ranges, readings
    )


def _leaders(groups: np.ndarray, values: Sequence[np.ndarray], names: Sequence[str]) -> np.ndarray:
    """One row of each group."""
    leaders = np.unique(groups, return_index=True)[1]
    differs = np.any([each != each[leaders][groups] for each in values], axis=0)
    if differs.any():
        raise input_error(
            f"In {len(np.unique(groups[differs])):,} groups, the rows differ in {quoted(names)}, and a group can only "
            "trade places within one context.",
            "Name in {given:name} only what is constant in each group, or use {usual_variation:name}, "
            "which needs no groups.",
        )
    return leaders


def _nearby(cells: np.ndarray, numbers: np.ndarray, share: float) -> np.ndarray:
    """Halve each cell along its widest number until it is small. Equal rows stay together.

    Within a stratum the context still varies, and the bias from that falls with the square of its width. Small strata
    cost power instead, since one row's worth of each is spent on its mean.
    """
    most = (
        _NEAR_ROWS if numbers.shape[1] > 1 else max(_NEAR_ROWS, 2 * (4 * share * (1 - share) * len(cells)) ** (1 / 3))
    )
    most /= 2 * min(share, 1 - share)
    numbers = numbers / np.maximum(numbers.std(axis=0), 1e-300)
    while True:
        sizes, by_cell = np.bincount(cells), pd.DataFrame(numbers).groupby(cells)
        widest = (by_cell.max() - by_cell.min()).to_numpy().argmax(axis=1)
        values = numbers[np.arange(len(cells)), widest[cells]]
        ordered, stops = values[np.lexsort([values, cells])], np.cumsum(sizes)
        middle, least = ordered[stops - 1 - (sizes - 1) // 2][cells], ordered[stops - sizes][cells]
        is_upper = np.where(middle > least, values >= middle, values > least) & (sizes > most)[cells]
        if not is_upper.any():
            return cells
        cells = crossed(cells, is_upper)
