"""From conditions on readings back to the cells that the user's tables hold.

Many cells share one reading: "web" and " Web", or a gap and "n/a". So a filter lists the spellings that were seen.
"""

from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.words import exact_text
from mlw_plugins.encoding.columns import Column, as_numbers
from mlw_plugins.encoding.schema import ArraySchema
from mlw_plugins.explain.filters.comparison import Comparison, Constant
from mlw_plugins.explain.filters.filter import Clauses, Filter
from mlw_plugins.explain.regions import NewLevels, Rule
from mlw_plugins.scans.pool import Pool
from mlw_plugins.sources import spelling
from mlw_plugins.sources.base import InMemory, as_features
from mlw_plugins.sources.names import match_columns
from mlw_plugins.sources.origin import Origin, origin_of

Compare = Callable[..., Comparison]  # From an operator and its values, on one column.

_MOST_LISTED = 10_000
_FEW = 12  # Numbers that are held as text are listed up to here, and otherwise cast.


class FilterMaker:
    """Reads each column's distinct cells at most once, and only if its type does not say enough."""

    def __init__(self, pool: Pool, is_preprocessed: bool, columns: Sequence[Column] = ()) -> None:
        """``columns`` may add other readings of the table to the encoder's."""
        self._pool, self._is_preprocessed = pool, is_preprocessed
        self._columns = columns or pool.source.encoder.columns
        self._distinct: dict[int, tuple[list[Any], np.ndarray, bool]] = {}
        self._gaps: dict[int, tuple[bool, list[float]]] = {}

    def make(self, rule: Rule | NewLevels | None) -> Filter:
        """Without a rule, all the rows."""
        whole = Filter(dialect=self._origin.dialect)
        for part in rule.parts if rule else ():
            whole &= self._filter(part.columns[0], partial(self._clauses, part))
        return whole

    def cells(self, at: int, test: Callable[[Any], bool]) -> Filter:
        """The rows whose cell in that column, as the table holds it, passes the test."""
        return self._filter(at, lambda: self._listed(at, list(filter(test, self._distinct_cells(at)[0]))))

    def _filter(self, at: int, build: Callable[[], Clauses | None]) -> Filter:
        if self._is_preprocessed:
            return Filter(obstacle="This rule is on what preprocess returned, and not on the table's own columns.")
        name, schema = self._columns[at].name, self._pool.source.encoder.schema
        if schema.is_nested(name):
            return Filter(obstacle=f"This rule is on {name!r}, which is a part of a nested column.")
        if not (clauses := build()):
            return Filter(obstacle=f"This rule would have to list over {_MOST_LISTED:,} cells of {name!r}.")
        return Filter(clauses, dialect=self._origin.dialect)

    def _clauses(self, part: Rule | NewLevels) -> Clauses | None:
        column = self._columns[at := part.columns[0]]
        is_gap = bool(part.holds(np.array([np.nan]))[0])
        if column.content == "image":
            return ((Comparison(column.name, "missing"),),) if is_gap else None
        dtypes = [table[label].dtype for table, label in self._labelled(column)] or [np.dtype(float)]
        kinds, compare = {dtype.kind for dtype in dtypes}, self._comparer(column)
        if isinstance(part, Rule) and kinds <= set({"number": "iufm", "date": "M"}.get(column.form, "")):
            has_gaps, infinities = self._not_finite(at) if "f" in kinds else (False, [])
            compare = partial(compare, held="float") if has_gaps and self._may_be_nan(column) else compare
            return _range(column, part, compare, infinities, bool(getattr(dtypes[0], "tz", None)))

        cells, readings, _ = self._distinct_cells(at)
        inside = [cell for cell, held in zip(cells, part.holds(readings), strict=True) if held]
        if isinstance(part, Rule) and column.form == "number" and not is_gap and len(inside) > _FEW:
            skipped = tuple(str(cell) for cell, value in zip(cells, readings, strict=True) if not np.isfinite(value))
            is_text = self._origin.types.get(column.name) != "binary"
            if is_text and len(skipped) <= _MOST_LISTED and all(map(_is_plain_number, cells, readings)):
                return _range(column, part, partial(compare, cast="number", skipped=skipped), [], False)
        return self._listed(at, inside, is_gap)

    def _listed(self, at: int, inside: list[Any], is_gap: bool = False) -> Clauses | None:
        if len(inside) > _MOST_LISTED:
            return None
        column, (cells, _, has_gaps) = self._columns[at], self._distinct_cells(at)
        compare = self._comparer(column)
        if is_gap and any(spelling.is_untyped(table[label]) for table, label in self._labelled(column)):
            # In the exported table, a blank may have been empty text, and NA may have been null.
            is_text = all(isinstance(cell, str) for cell in cells)
            inside, has_gaps = list({*inside, ""}) if has_gaps and is_text else inside, True
        either = [_one_of(compare, inside, cells)] if inside else []
        if is_gap and (has_gaps or not inside):
            may_be_nan = self._may_be_nan(column) and all(isinstance(cell, float) for cell in cells)
            either.append(compare("missing", **{"held": "float"} if may_be_nan and cells else {}))
        return (tuple(either),) if either else None

    def _comparer(self, column: Column) -> Compare:
        held, kinds = self._origin.types.get(column.name), {t[label].dtype.kind for t, label in self._labelled(column)}
        if kinds == {"m"}:
            return partial(Comparison, column.name, cast="seconds", held="interval")
        held = "time" if kinds == {"M"} else None if held in ("float", "whole") else held
        return partial(Comparison, column.name, held=held)

    def _may_be_nan(self, column: Column) -> bool:
        return self._origin.types.get(column.name, "float") == "float"

    @cached_property
    def _tables(self) -> list[pd.DataFrame]:
        """Each sample, or the first row of one that is not in memory. Arrays give none."""
        if isinstance(schema := self._pool.source.encoder.schema, ArraySchema):
            return []
        sources = [sample.features for sample in self._pool.source.samples]
        raws = [s.raw if isinstance(s, InMemory) else as_features(s.take(np.arange(1)), "") for s in sources]
        return list(map(schema.as_table, raws))

    @cached_property
    def _origin(self) -> Origin:
        """The current data's, where users will look for the rows."""
        return origin_of(self._pool.source.samples[1].first_row())

    def _labelled(self, column: Column) -> Iterator[tuple[pd.DataFrame, Any]]:
        return ((table, match_columns(table, [column.name])[0]) for table in self._tables)

    def _whole_columns(self, column: Column) -> Iterator[pd.Series]:
        if not self._tables:
            yield pd.Series(self._pool.sketch.readings[:, self._columns.index(column)])
            return
        for sample, (table, label) in zip(self._pool.source.samples, self._labelled(column), strict=True):
            if len(table) == sample.n_rows:
                yield table[label]
            elif isinstance(sample.first_row(), pd.DataFrame):
                yield sample.features.columns([label])[label]
            else:
                yield as_features(sample.given.take(np.arange(sample.n_rows)), "").iloc[:, 0]  # type: ignore[union-attr]

    def _not_finite(self, at: int) -> tuple[bool, list[float]]:
        """Whether a column of floats has gaps, and which infinities it has."""
        if at not in self._gaps:
            parts = map(as_numbers, self._whole_columns(self._columns[at])) if self._tables else ()
            values = np.concatenate([v[~np.isfinite(v)] for v in (*parts, self._pool.sketch.readings[:, at])])
            self._gaps[at] = bool(np.isnan(values).any()), np.unique(values[np.isinf(values)]).tolist()
        return self._gaps[at]

    def _distinct_cells(self, at: int) -> tuple[list[Any], np.ndarray, bool]:
        """The distinct cells of both samples, their readings, and whether any is null."""
        if at not in self._distinct:
            column, has_gaps = self._columns[at], False
            seen: dict[Any, Any] = {}
            for cells in self._whole_columns(column):
                codes = spelling.distinct(cells)[0]
                places = np.unique(codes, return_index=True)[1]
                has_gaps, distinct = has_gaps or bool((codes < 0).any()), cells.iloc[places[codes[places] >= 0]]
                seen |= dict(zip(distinct.tolist(), column.read(distinct).tolist(), strict=True))
            self._distinct[at] = list(seen), np.array(list(seen.values())), has_gaps
        return self._distinct[at]


def _is_plain_number(cell: Any, reading: float) -> bool:
    """Whether a cast would read the cell as we do, if we read it at all."""
    try:
        return not np.isfinite(reading) or (str(cell).isascii() and bool(np.isclose(float(cell), reading, 1e-3, 0)))
    except (TypeError, ValueError):
        return False


def _one_of(compare: Compare, inside: list[Any], cells: list[Any]) -> Comparison:
    """A column of several types, or of one that has no constants, is compared as text."""

    def are(kinds: Any) -> bool:
        return all(isinstance(cell, kinds) for cell in cells)

    if are(str) or are(int | float):
        return compare("in", tuple(sorted(map(_whole, inside))))
    if are(bytes):
        return compare("in", tuple(sorted(cell.hex() for cell in inside)), cast="hex", held="binary")
    if are(timedelta):
        return compare("in", tuple(sorted(cell.total_seconds() for cell in inside)), cast="seconds", held="interval")
    return compare("in", tuple(sorted(set(map(str, inside)))), cast="text")


def _whole(value: Constant) -> Constant:
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _range(column: Column, rule: Rule, compare: Compare, infinities: list[float], has_zone: bool) -> Clauses:
    """For numbers and times. An infinite cell reads as a gap, so it lies in no range."""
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
