"""Filters for the rows of some windows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime
from typing import Any

import pandas as pd

from mlw_plugins.explain.filters.comparison import Comparison, Constant
from mlw_plugins.explain.filters.filter import Filter
from mlw_plugins.sources.origin import origin_of
from mlw_plugins.sources.windows.times import EPOCH_UNITS

_SORTABLE = "%Y%m%d%H%M%S"


def during(cells: pd.Series, spans: Iterable[tuple[Any, Any]], time_format: str | None = None) -> Filter:
    """The rows whose time lies in one of these half-open spans. ``cells`` show how their column writes a time."""
    like = next(iter(cells.dropna()[:1].tolist()), datetime.min)
    like = like.start_time if isinstance(like, pd.Period) else like
    like = int(like) if isinstance(like, float) and like.is_integer() else like
    codes = "".join(f"%{part[:1]}" for part in (time_format or "").split("%")[1:])
    # Text such as 31/01/2024 does not sort. It is in a file, whose database will hold it as times.
    if time_format not in EPOCH_UNITS and (isinstance(like, date) or not _SORTABLE.startswith(codes)):
        like, time_format = like if isinstance(like, date) else datetime.min, None
    bounds = [_bound(time, like, time_format) for span in spans for time in span]
    is_time = time_format is None and isinstance(like, date | str)
    # As text, times with several offsets would not sort in order.
    is_zoned_text = is_time and isinstance(like, str) and pd.Timestamp(like).tz is not None
    within = Comparison(
        str(cells.name), "within", _merged(bounds), "text" if is_zoned_text else None, held="time" if is_time else None
    )
    return Filter(((within,),), dialect=origin_of(cells).dialect)


def windows(filters: Sequence[Filter]) -> Filter:
    """The rows of any of these, which `during` made for one column."""
    bounds = [bound for each in filters for bound in each.clauses[0][0].values]
    return replace(filters[-1], clauses=((replace(filters[-1].clauses[0][0], values=_merged(bounds)),),))


def _merged(bounds: Sequence[Any]) -> tuple[Constant, ...]:
    merged: list[Any] = []
    for start, end in sorted(zip(bounds[::2], bounds[1::2], strict=True)):
        if merged and start <= merged[-1]:
            merged[-1] = max(merged[-1], end)
        else:
            merged += [start, end]
    return tuple(merged)


def _bound(time: Any, like: Any, time_format: str | None) -> Constant:
    if not isinstance(time, pd.Timestamp):
        return time.item() if hasattr(time, "item") else time
    if time_format in EPOCH_UNITS:
        return int(time.timestamp()) * 1000 ** EPOCH_UNITS.index(time_format)
    wall = time.tz_localize(None)
    utc = time.tz_convert(None) if time.tz else time  # Times without a zone are read as UTC, but a date has none.
    if time_format:
        text = (utc if "%H" in time_format else wall.ceil("D")).strftime(time_format)
        return text if isinstance(like, str) else int(text)
    written = like.isoformat(" ") if isinstance(like, datetime) else str(like).strip()
    if len(written) <= len("2024-01-31"):
        return str(wall.ceil("D").date())
    if (zone := pd.Timestamp(like).tz if isinstance(like, str) else like.tzinfo) is not None:
        return utc.tz_localize("UTC").tz_convert(zone if isinstance(like, str) else "UTC").isoformat(written[10])
    has_seconds = len(written) > len("2024-01-31 09:30") or utc.second
    return (
        str(utc.date()) if utc == utc.normalize() else utc.isoformat(written[10], "auto" if has_seconds else "minutes")
    )
