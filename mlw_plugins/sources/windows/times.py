"""A column of times, however it is spelt, as something that can be sorted and cut."""

from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError, bad_value, input_error
from mlw_plugins.common.notes import Setting, note
from mlw_plugins.sources.dates import parse_dates
from mlw_plugins.sources.notation import ORDERS, notations_of
from mlw_plugins.sources.samples import Sample
from mlw_plugins.sources.spelling import parse_numbers
from mlw_plugins.sources.windows.cutting import on_local_clock

EPOCH_UNITS = ("s", "ms", "us", "ns")
_CURE = "Correct them, or give {time_format}, such as '%d/%m/%Y %H:%M', '%m/%d/%Y', or 's' for seconds since 1970."
_ENDS_IN_ZONE = r"\d[T ]\d[\d:.,]* ?(?:Z|[+-]\d\d(?::?\d\d)?)$"


def time_cells(sample: Sample, time: Any) -> pd.Series:
    """Return the cells that ``time`` names or holds; with None, the table's index."""
    if time is None:
        index = getattr(getattr(sample.given, "raw", None), "index", None)
        if not isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
            cure = "Name their column with {time}, or cut by count, as in {window=1000}."
            raise input_error("The rows have no times.", cure)
        return pd.Series(index)
    if np.isscalar(time):
        return sample.columns([time], "time").iloc[:, 0].reset_index(drop=True)
    if np.ndim(time) != 1 or len(time) != sample.n_rows:
        raise InputError(f"time has shape {np.shape(time)} for {sample.n_rows} rows. Give one time a row.")
    return pd.Series(time).reset_index(drop=True)


def read_times(
    cells: pd.Series, time_format: str | None, timezone: str | None, quote: bool
) -> tuple[pd.Index, np.ndarray]:
    """Return a DatetimeIndex or, for numbers without a format, the numbers. Also a mask of the rows at
    the ends of the calendar, such as 9999-12-31, which are given no time. ``quote`` lets an error show a cell.
    """
    beyond = np.zeros(len(cells), dtype=bool)
    time_format = None if notations_of(cells).get(str(cells.name)) in ORDERS else time_format  # They are ISO by now.
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    if cells.dtype.kind == "M":
        times = pd.DatetimeIndex(cells)
    elif cells.dtype.kind in "iuf" and time_format is None and timezone is None:
        return pd.Index(cells), beyond
    else:
        times, beyond = _parse(cells, time_format, quote)
    years = (times.tz_convert(None) if times.tz else times).year
    beyond = beyond | (years <= 1) | (years >= 9999)
    if time_format in EPOCH_UNITS and 2 * beyond.sum() > len(cells):
        raise input_error(
            f"{beyond.sum():,} of {len(cells):,} times lie beyond the calendar, the first in row {beyond.argmax()}.",
            "Correct them, or check the unit in {time_format}.",
        )
    return _in_zone(times.where(~beyond), timezone), beyond


def are_dates(times: pd.Index) -> bool:
    """Whether these are plain dates, which have no zone. pandas and most files keep those as midnights."""
    return isinstance(times, pd.DatetimeIndex) and times.tz is None and times.dropna().is_normalized


def _in_zone(times: pd.DatetimeIndex, timezone: str | None) -> pd.DatetimeIndex:
    if timezone is None:
        return times
    try:
        if are_dates(times):
            return on_local_clock(times, timezone)
        return (times.tz_localize("UTC") if times.tz is None else times).tz_convert(timezone)
    except (KeyError, ValueError, TypeError) as error:
        raise bad_value("timezone", timezone, "Use an IANA name, such as 'Europe/London'.") from error


def _parse(cells: pd.Series, time_format: str | None, quote: bool) -> tuple[pd.DatetimeIndex, np.ndarray]:
    if cells.dtype.kind == "f" and time_format not in EPOCH_UNITS and (cells.dropna() % 1 == 0).all():
        cells = cells.astype("Int64")  # One gap turns 20240131 into 20240131.0.
    texts = cells.astype("string").str.strip()
    given = texts.fillna("").ne("").to_numpy(dtype=bool)
    if time_format in EPOCH_UNITS:
        codes, distinct = pd.factorize(texts.fillna(""))
        numbers = pd.Series(parse_numbers(np.asarray(distinct, dtype=object))[codes])
        fits = numbers.abs() < 9e9 * 1000 ** EPOCH_UNITS.index(time_format)  # Every pandas reaches the year 2255.
        times, zoned = pd.to_datetime(numbers.where(fits), unit=time_format, utc=True), True
        beyond = (np.isfinite(numbers) & ~fits).to_numpy()
    else:
        zoned = _has_zone(texts[given], time_format)
        try:
            times, beyond = parse_dates(texts, time_format), np.zeros(len(texts), dtype=bool)
        except ValueError as error:
            cause, cure = "{time_format:name} is {given!r}: {error}.", "Use one like '%d/%m/%Y %H:%M'."
            raise InputError(note("bad-value", cause, cure, given=time_format, error=error)) from error
    if len(unread := np.flatnonzero(times.isna().to_numpy() & given & ~beyond)):
        example = f" ({texts.iloc[unread[0]][:40]!r})" if quote else ""
        fault = "do not fit {given}" if time_format else "are not written like 2024-01-31 09:30"
        cause = f"{len(unread):,} times {fault}, the first in row {unread[0]}{{example}}."
        raise InputError(note("unread-dates", cause, _CURE, given=Setting("time_format", time_format), example=example))
    return pd.DatetimeIndex(times) if zoned else pd.DatetimeIndex(times).tz_localize(None), beyond


def _has_zone(texts: pd.Series, time_format: str | None) -> bool:
    if time_format is not None:
        return "%z" in time_format.lower()
    zoned = texts.str.contains(_ENDS_IN_ZONE)
    if zoned.any() and not zoned.all():
        raise InputError(
            f"Some times have a UTC offset and others, such as row {zoned.idxmin()}, have none, so their order "
            "is unknown. Write them all alike."
        )
    return bool(zoned.any())
