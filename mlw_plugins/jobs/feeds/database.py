"""Rows in a database, which counts and hashes them itself, so that only the windows to test are sent."""

from collections.abc import Sequence
from datetime import date, datetime
from functools import cached_property
from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from mlw_plugins.common.errors import InputError, input_error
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
from mlw_plugins.sources.names import find_columns
from mlw_plugins.sources.sql import column_names, read_rows, statement
from mlw_plugins.sources.windows.clock import Clock
from mlw_plugins.sources.windows.times import EPOCH_UNITS

_SORTABLE = "%Y%m%d%H%M%S"
_DAY = 86_400
_SLACK = _DAY  # Text sorts as time does, and a date begins, only to within an offset from UTC.
_MOST_ARGUMENTS = 100


class DatabaseFeed:
    is_typed, is_dated = True, False

    def __init__(self, connection: Any, query: str, clock: Clock) -> None:
        self._connection, self._clock, self._dialect = connection, clock, connection.dialect.name
        if self._dialect not in ("sqlite", "duckdb", "postgresql"):
            raise InputError(
                f"A job cannot read {self._dialect}. Use SQLite, DuckDB or PostgreSQL, or export to files."
            )
        self._rows = statement(query).columns().subquery("q")
        with connection.execute(self._select(sa.text("*")).where(sa.false())) as result:
            self._names = column_names(result)
        self._time: Any = sa.column(
            sa.quoted_name(str(find_columns(pd.DataFrame(columns=self._names), [clock.time], "the query")[0]), True)
        )
        if self._dialect == "sqlite":
            connection.connection.driver_connection.create_function("row_hash", -1, _row_hash, deterministic=True)
        else:
            connection.exec_driver_sql("SET TimeZone = 'UTC'")

    def survey(self, since: int | None) -> Survey:
        key = self._slice().label("slice")
        select = self._select(key, sa.func.count(), sa.func.sum(self._hash())).group_by(sa.text("1"))
        if since is not None and self._example is not None:
            select = select.where(self._time >= self._bound(since - _SLACK, -1))
        slices, counts, sums = list(zip(*self._connection.execute(select), strict=True)) or [(), (), ()]
        cells = pd.Series(slices, dtype=object)
        if self._is_sliced:
            whole = pd.to_datetime(cells.astype(float) * slice_seconds(self._clock), unit="s", errors="coerce")
            seconds = pd.DatetimeIndex(whole).as_unit("s").asi8
            self.is_dated = self._clock.timezone != "UTC" and self._are_dates(seconds)
        else:
            seconds, self.is_dated = stored_seconds(cells.infer_objects(), self._clock)
        seconds = local_midnights(seconds, self._clock) if self.is_dated else seconds
        checksums = np.array([int(total) % 2**64 for total in sums], dtype=np.uint64)
        return Survey(seconds, np.array(counts, dtype=np.int64), checksums, self._names)

    def fetch(self, periods: Sequence[Period]) -> pd.DataFrame:
        periods = as_dates(periods, self._clock) if self.is_dated else periods
        ranges = [self._between(start, end) for start, end in spans(periods)]
        source = read_rows(self._connection, self._select(sa.text("*")).where(sa.or_(*ranges)))
        return source.take(np.arange(source.n_rows))

    def _are_dates(self, slices: np.ndarray) -> bool:
        """Whether the times have no zone, and all are midnights. A slice hides the minutes after one."""
        if (slices[slices != NO_TIME] % _DAY).any() or not stored_seconds(pd.Series([self._example]), self._clock)[1]:
            return False
        if type(self._example) is date:
            return True
        n_times = self._connection.scalar(self._select(sa.func.count(sa.distinct(self._seconds()))))
        return n_times == self._connection.scalar(self._select(sa.func.count(sa.distinct(self._slice()))))

    def _select(self, *columns: Any) -> Any:
        return sa.select(*columns).select_from(self._rows)

    @cached_property
    def _example(self) -> Any:
        """One of the times, which shows how a bound must be written."""
        value = self._connection.scalar(self._select(self._time).where(self._time.is_not(None)).limit(1))
        if value is not None and not isinstance(value, date):
            stored_seconds(pd.Series([value]), self._clock)  # It says what is wrong with a time that cannot be read.
            form = self._clock.time_format
            codes = "".join(f"%{part[:1]}" for part in (form or "").split("%")[1:])
            if form not in (None, *EPOCH_UNITS) and not _SORTABLE.startswith(codes):
                cause = f"Times written as {form!r} do not sort in order, so the database cannot pick a window's rows."
                raise input_error(cause, "Turn them into timestamps in the query, and leave {time_format} out.")
        return value

    @property
    def _is_sliced(self) -> bool:
        """Whether the database can put the times in slices. Otherwise each distinct time is one."""
        return self._is_iso_text or isinstance(self._example, date) or self._clock.time_format in EPOCH_UNITS

    @property
    def _is_iso_text(self) -> bool:
        is_text = isinstance(self._example, str) and self._clock.time_format is None
        return is_text and self._example[4:5] == self._example[7:8] == "-"

    def _seconds(self) -> Any:
        if not isinstance(self._example, date) and self._clock.time_format in EPOCH_UNITS:
            return sa.cast(self._time, sa.Double) / _constant(1000 ** EPOCH_UNITS.index(self._clock.time_format))
        if self._dialect == "sqlite":
            return sa.cast(sa.func.strftime(sa.literal_column("'%s'"), self._time), sa.Integer)
        time = sa.cast(self._time, sa.TIMESTAMP(timezone=True)) if self._is_iso_text else self._time
        return sa.func.date_part(sa.literal_column("'epoch'"), time, type_=sa.Double)

    def _slice(self) -> Any:
        if not self._is_sliced:
            return self._time
        steps = self._seconds().op("/")(_constant(slice_seconds(self._clock)))
        return sa.cast(steps, sa.Integer) if self._dialect == "sqlite" else sa.func.floor(steps)  # It may lack floor.

    def _between(self, start: int, end: int) -> Any:
        """The column stands bare in the bounds, so that its index is used."""
        bounds = [self._time >= self._bound(start, -1), self._time < self._bound(end, 1)]
        return sa.and_(*bounds, *([self._seconds() >= start, self._seconds() < end] if self._is_iso_text else ()))

    def _bound(self, seconds: int, side: int) -> Any:
        """A value like the column's. Where it cannot be exact, it errs to ``side``."""
        example, form = self._example, self._clock.time_format
        time = pd.Timestamp(seconds, unit="s")
        if isinstance(example, date):
            return time.tz_localize("UTC" if isinstance(example, datetime) and example.tzinfo else None).to_pydatetime()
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

    def _hash(self) -> Any:
        if self._dialect == "postgresql":
            return sa.literal_column("hashtextextended(CAST(ROW(q.*) AS TEXT), 0)")
        columns: list[Any] = [sa.column(sa.quoted_name(name, True)) for name in self._names]
        if self._dialect == "duckdb":
            return sa.func.hash(*columns)
        starts = range(0, len(columns), _MOST_ARGUMENTS)
        parts = [sa.func.row_hash(*columns[at : at + _MOST_ARGUMENTS]) for at in starts]
        return parts[0] if len(parts) == 1 else sa.func.row_hash(*parts)


def _constant(number: int) -> Any:
    return sa.literal_column(str(int(number)), sa.Integer)


def _row_hash(*cells: Any) -> int:
    """Four bytes, since SQLite's sum refuses to overflow."""
    return int.from_bytes(blake2b(repr(cells).encode(), digest_size=4).digest(), "big")
