"""From conditions on readings back to the cells that the user's tables hold.

Many cells share one reading: "web" and " Web", or a gap and "n/a". So a filter lists the spellings that were seen.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.words import exact_text
from mlw_plugins.encoding.columns import Column
from mlw_plugins.encoding.schema import ArraySchema
from mlw_plugins.explain.filters.writing import Clauses, Comparison, Constant, Filter
from mlw_plugins.explain.regions import NewLevels, Rule
from mlw_plugins.scans.pool import Pool
from mlw_plugins.sources.base import InMemory, as_features
from mlw_plugins.sources.names import match_columns

_MOST_LISTED = 10_000
_FEW = 12  # Numbers that are held as text are listed up to here, and otherwise cast.


class FilterMaker:
    """Reads each column's distinct cells at most once, and only if its type does not say enough."""

    def __init__(self, pool: Pool, is_preprocessed: bool) -> None:
        self._pool, self._is_preprocessed, self._columns = pool, is_preprocessed, pool.source.encoder.columns
        self._tables: list[Any] = []
        self._distinct: dict[int, tuple[list[Any], np.ndarray, bool]] = {}

    def make(self, rule: Rule | NewLevels) -> Filter:
        if self._is_preprocessed:
            return Filter(obstacle="This rule is on what preprocess returned, and not on the table's own columns.")
        clauses: list[tuple[Comparison, ...]] = []
        for part in rule.parts:
            if not (found := self._clauses(part)):
                name = self._columns[part.columns[0]].name
                return Filter(obstacle=f"This rule would have to list over {_MOST_LISTED:,} cells of {name!r}.")
            clauses += found
        return Filter(tuple(clauses))

    def _clauses(self, part: Rule | NewLevels) -> Clauses | None:
        column = self._columns[at := part.columns[0]]
        if column.content == "image":
            return ((Comparison(column.name, "missing"),),) if part.holds(np.array([np.nan]))[0] else None
        is_array = isinstance(self._pool.source.encoder.schema, ArraySchema)
        dtypes = [np.dtype(float)] if is_array else [table[label].dtype for table, label in self._labelled(column)]
        kinds = {dtype.kind for dtype in dtypes}
        if isinstance(part, Rule) and kinds <= set({"number": "iuf", "date": "M"}.get(column.form, "")):
            readings, has_zone = self._pool.sketch.readings[:, at], bool(getattr(dtypes[0], "tz", None))
            return _range(column, part, np.unique(readings[np.isinf(readings)]).tolist(), has_zone)

        cells, readings, has_gaps = self._distinct_cells(at)
        holds = part.holds(readings)
        inside = [cell for cell, held in zip(cells, holds, strict=True) if held]
        is_gap = bool(part.holds(np.array([np.nan]))[0])
        if isinstance(part, Rule) and column.form == "number" and not is_gap and len(inside) > _FEW:
            skipped = tuple(str(cell) for cell, value in zip(cells, readings, strict=True) if not np.isfinite(value))
            if len(skipped) <= _MOST_LISTED and all(map(_is_plain_number, cells, readings)):
                return _range(column, part, [], False, cast="number", skipped=skipped)
        if len(inside) > _MOST_LISTED:
            return None
        listed = [_one_of(column.name, inside, cells)] if inside else []
        return ((*listed, *[Comparison(column.name, "missing")] * (is_gap and (has_gaps or not inside))),)

    def _labelled(self, column: Column) -> Iterator[tuple[pd.DataFrame, Any]]:
        """Each sample, or the first row of one that is not in memory, with its label for the column."""
        if not self._tables:
            schema = self._pool.source.encoder.schema
            assert not isinstance(schema, ArraySchema)
            sources = [sample.features for sample in self._pool.source.samples]
            raws = [s.raw if isinstance(s, InMemory) else as_features(s.take(np.arange(1)), "") for s in sources]
            self._tables = list(map(schema.as_table, raws))
        return ((table, match_columns(table, [column.name])[0]) for table in self._tables)

    def _distinct_cells(self, at: int) -> tuple[list[Any], np.ndarray, bool]:
        """The distinct cells of both samples, their readings, and whether any is null."""
        if at not in self._distinct:
            column, has_gaps = self._columns[at], False
            seen: dict[Any, Any] = {}
            for sample, (table, label) in zip(self._pool.source.samples, self._labelled(column), strict=True):
                whole = table if len(table) == sample.n_rows else sample.features.columns([label])
                distinct = pd.Series(whole[label].unique(), dtype=whole[label].dtype)
                has_gaps, distinct = has_gaps or bool(distinct.isna().any()), distinct.dropna()
                seen |= dict(zip(distinct.tolist(), column.read(distinct).tolist(), strict=True))
            self._distinct[at] = list(seen), np.array(list(seen.values())), has_gaps
        return self._distinct[at]


def _is_plain_number(cell: Any, reading: float) -> bool:
    """Whether a cast would read the cell as we do, if we read it at all."""
    try:
        return not np.isfinite(reading) or (str(cell).isascii() and bool(np.isclose(float(cell), reading, 1e-3, 0)))
    except (TypeError, ValueError):
        return False


def _one_of(name: str, inside: list[Any], cells: list[Any]) -> Comparison:
    """A column of several types, or of one that has no constants, is compared as text."""
    if any(all(isinstance(cell, kinds) for cell in cells) for kinds in (str, int | float)):
        return Comparison(name, "in", tuple(sorted(map(_whole, inside))))
    return Comparison(name, "in", tuple(sorted(set(map(str, inside)))), "text")


def _whole(value: Constant) -> Constant:
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _range(column: Column, rule: Rule, infinities: list[float], has_zone: bool, **casting: Any) -> Clauses:
    """For numbers and times. An infinite cell reads as a gap, so it lies in no range."""
    compare: Callable[..., Comparison] = partial(Comparison, column.name, **casting)
    low, high = rule.conditions.low.item(), rule.conditions.high.item()
    if np.isnan(low):
        largest = float(np.finfo(float).max)  # SQLite has no constant for infinity.
        beyond = (compare(">", (largest,)) if value > 0 else compare("<", (-largest,)) for value in infinities)
        return ((compare("missing"), *beyond),)
    if low == high and column.form == "number" and (column.precision == "float64" or low.is_integer()):
        return ((compare("in", (_whole(low),)),),)
    clauses = []
    for limit, outwards, sign in ((low, -np.inf, ">"), (high, np.inf, "<")):
        if np.isfinite(limit):
            find = partial(_time_limit, has_zone=has_zone) if column.form == "date" else partial(_limit, column)
            value, is_inside = find(limit, outwards)
            clauses.append((compare(sign + "=" * is_inside, (value,)),))
        elif limit in infinities:
            clauses.append((compare(sign + "=", (float(np.nextafter(limit, 0)),)),))
    return tuple(clauses)


def _limit(column: Column, limit: float, outwards: float) -> tuple[Constant, bool]:
    """The last value inside or the first outside, whichever is shorter, and whether it is the former.

    Both are floats of the column's own precision, written in full, so that no engine's rounding can move them.
    """
    narrow = np.dtype(column.precision).type
    with np.errstate(over="ignore"):
        inside = narrow(limit)
        if (float(inside) - limit) * np.sign(outwards) > 0:
            inside = np.nextafter(inside, narrow(-outwards))
        last, beyond = float(inside), float(np.nextafter(inside, narrow(outwards)))
    short = len(exact_text(last)) <= min(len(exact_text(beyond)), 30 if column.precision == "float64" else 9)
    return (_whole(last), True) if short or np.isinf(beyond) else (_whole(beyond), False)


def _time_limit(limit: float, outwards: float, has_zone: bool) -> tuple[Constant, bool]:
    moment = pd.Timestamp(np.datetime64(round(limit), "s"), tz="UTC" if has_zone else None)
    return str(moment), bool((round(limit) - limit) * np.sign(outwards) <= 0)
