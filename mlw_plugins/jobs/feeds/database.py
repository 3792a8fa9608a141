"""Rows in a database, which counts, hashes and samples them itself, so that only those to test are sent."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, timezone
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd
from sqlglot import exp

from mlw_plugins.common.errors import InputError, input_error
from mlw_plugins.jobs.feeds import sampling
from mlw_plugins.jobs.feeds.base import (
    NO_TIME,
    Period,
    Survey,
    as_dates,
    local_midnights,
    slice_seconds,
    spans,
    stored_seconds,
)
from mlw_plugins.jobs.feeds.statements import HASHES, KEY, TESTED, Expression, Statements, column
from mlw_plugins.sources.databases.connections import Database
from mlw_plugins.sources.databases.queries import bare_query
from mlw_plugins.sources.names import find_columns
from mlw_plugins.sources.windows.clock import Clock
from mlw_plugins.sources.windows.times import EPOCH_UNITS

_SORTABLE = "%Y%m%d%H%M%S"
_DAY = 86_400
_SLACK = _DAY  # Text sorts as time does, and a date begins, only to within an offset from UTC.
_DUCKDB_MEMORY = "600MB"  # It would keep every page that it reads, up to most of the machine's memory.


class DatabaseFeed:
    is_typed, is_dated, scans_rows = True, False, True

    def __init__(self, database: Database, query: str, clock: Clock) -> None:
        self._database, self._clock, dialect = database, clock, database.dialect
        if dialect not in HASHES:
            raise InputError(f"A job cannot read {dialect}. Use one of {', '.join(HASHES)}, or export to files.")
        self.warnings = [f"The SQL for {dialect} has not been tested on that engine."] * (dialect not in TESTED)
        query = bare_query(query, dialect)
        types = database.types(Statements(dialect, query, {}).nothing())
        self._sql = Statements(dialect, query, types, database.version)
        self._time = str(find_columns(pd.DataFrame(columns=[*types]), [clock.time], "the query")[0])
        if dialect == "sqlite":
            database.add_function("row_hash", _row_hash)
            database.add_function("row_seconds", _row_seconds)
        elif dialect == "duckdb":
            database.cells(f"SET memory_limit = '{_DUCKDB_MEMORY}'")

    def survey(self, skipped: Sequence[Period] = (), is_hashed: bool = True) -> Survey:
        condition = self._outside(skipped) if skipped and self._example is not None else None
        found = self._database.cells(self._sql.survey(self._slice(), condition, is_hashed))
        slices, counts, sums = list(zip(*found, strict=True)) or [(), (), ()]
        cells = pd.Series(slices, dtype=object)
        if self._is_sliced:
            steps = cells.to_numpy(float, na_value=np.nan) * slice_seconds(self._clock)
            seconds = np.where(abs(steps) < 9e9, steps, NO_TIME).astype(np.int64)  # Every pandas reaches 2255.
            self.is_dated = self._clock.timezone != "UTC" and self._are_dates(seconds)
        else:
            seconds, self.is_dated = stored_seconds(cells.infer_objects(), self._clock)
        seconds = local_midnights(seconds, self._clock) if self.is_dated else seconds
        checksums = np.array([int(total) % 2**64 for total in sums], dtype=np.uint64)
        return Survey(seconds, np.array(counts, dtype=np.int64), checksums)

    def fetch(self, periods: Sequence[Period]) -> pd.DataFrame:
        return self._rows(self._sql.rows(self._within(periods)))

    def sample(self, period: Period, size: int, seed: int) -> pd.DataFrame:
        limit = sampling.key_limit(period.n_rows, size)
        for is_lumpy in (False, True):  # Numbering each row's copies takes a sort of the whole window.
            rows = self._rows(self._sql.sample(self._within([period]), self._time, seed, limit, size, is_lumpy))
            keys = rows.pop(KEY).to_numpy(np.int64)
            if not sampling.is_lumpy(keys, size):
                break
        return rows.iloc[: sampling.n_whole(keys, size)]

    def _rows(self, statement: str) -> pd.DataFrame:
        source = self._database.rows(statement)
        return source.take(np.arange(source.n_rows))

    def _are_dates(self, slices: np.ndarray) -> bool:
        """Whether the times have no zone, and all are midnights. A slice hides the minutes after one."""
        if (slices[slices != NO_TIME] % _DAY).any() or not self._may_be_date:
            return False
        return (
            type(self._example) is date or len({*self._first(self._sql.distinct(self._seconds(), self._slice()))}) == 1
        )

    def _first(self, statement: str) -> Sequence[Any]:
        return next(iter(self._database.cells(statement)), [None])

    @cached_property
    def _example(self) -> Any:
        """One of the times, which shows how a bound must be written."""
        (value,) = self._first(self._sql.example(self._time))
        if value is not None and not isinstance(value, date):
            stored_seconds(pd.Series([value]), self._clock)  # It says what is wrong with a time that cannot be read.
            form = self._clock.time_format
            codes = "".join(f"%{part[:1]}" for part in (form or "").split("%")[1:])
            if form not in (None, *EPOCH_UNITS) and not _SORTABLE.startswith(codes):
                cause = f"Times written as {form!r} do not sort in order, so the database cannot pick a window's rows."
                raise input_error(cause, "Turn them into timestamps in the query, and leave {time_format} out.")
        return value

    @cached_property
    def _may_be_date(self) -> bool:
        return stored_seconds(pd.Series([self._example]), self._clock)[1]

    @property
    def _is_sliced(self) -> bool:
        """Whether the database can put the times in slices. Otherwise each distinct time is one."""
        return self._is_iso_text or isinstance(self._example, date) or self._clock.time_format in EPOCH_UNITS

    @property
    def _is_iso_text(self) -> bool:
        is_text = isinstance(self._example, str) and self._clock.time_format is None
        return is_text and self._example[4:5] == self._example[7:8] == "-"

    def _seconds(self) -> Expression:
        if not isinstance(self._example, date) and self._clock.time_format in EPOCH_UNITS:
            return exp.cast(column(self._time), "DOUBLE") / 1000 ** EPOCH_UNITS.index(self._clock.time_format)
        return self._sql.seconds(self._time, self._example)

    def _slice(self) -> Expression:
        return self._sql.floor(self._seconds(), slice_seconds(self._clock)) if self._is_sliced else column(self._time)

    def _within(self, periods: Sequence[Period]) -> Expression:
        periods = as_dates(periods, self._clock) if self.is_dated else periods
        return exp.or_(*(self._between(start, end) for start, end in spans(periods)), copy=False)

    def _outside(self, periods: Sequence[Period]) -> Expression:
        """As ranges, so that an index serves. Whether the times are dates is not known yet."""
        slack = _SLACK * (self._clock.timezone != "UTC" and self._may_be_date)
        edges = [None, *(edge for start, end in spans(periods) for edge in (start + slack, end - slack)), None]
        ranges = (self._between(*pair, is_exact=False) for pair in zip(edges[::2], edges[1::2], strict=True))
        return exp.or_(column(self._time).is_(exp.null()), *ranges, copy=False)

    def _between(self, start: int | None, end: int | None, is_exact: bool = True) -> Expression:
        """The column stands bare in the bounds, so that its index is used."""
        bounds = [] if start is None else [column(self._time) >= self._sql.literal(self._bound(start, -1))]
        bounds += [] if end is None else [column(self._time) < self._sql.literal(self._bound(end, 1))]
        exact = [self._seconds() >= start, self._seconds() < end] if is_exact and self._is_iso_text else []
        return exp.and_(*bounds, *exact, copy=False)

    def _bound(self, seconds: int, side: int) -> Any:
        """A value like the column's. Where it cannot be exact, it errs to ``side``."""
        example, form = self._example, self._clock.time_format
        time = pd.Timestamp(seconds, unit="s")
        if isinstance(example, datetime):
            return time.tz_localize("UTC" if example.tzinfo else None).to_pydatetime()
        if isinstance(example, date):
            return time.ceil("D").date()
        if form in EPOCH_UNITS:
            return type(example)(seconds * 1000 ** EPOCH_UNITS.index(form))
        if form is None:
            if not self._is_iso_text:
                raise input_error("The query's times are not written like 2024-01-31.", "Give their {time_format}.")
            return (time + pd.Timedelta(seconds=side * _SLACK + _SLACK * (side > 0))).strftime("%Y-%m-%d")
        text = time.strftime(form)
        if side > 0 and pd.Timestamp(datetime.strptime(text, form)) < time:
            text = (time + pd.Timedelta(days=1 if "%d" in form else 31 if "%m" in form else 366)).strftime(form)
        return type(example)(text)


def _row_hash(*cells: Any) -> int:
    """Four bytes, since SQLite's sum refuses to overflow."""
    return int.from_bytes(blake2b(repr(cells).encode(), digest_size=4).digest(), "big")


def _row_seconds(text: Any) -> int | None:
    """SQLite reads an offset only with a colon in it."""
    with suppress(ValueError, TypeError, OverflowError):
        time = pd.to_datetime(text, format="ISO8601")
        return int((time if time.tz else time.tz_localize(timezone.utc)).timestamp()) if text else None
    return None
