"""From a survey of the source to the windows that are finished."""

import time
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import input_error
from mlw_plugins.jobs.config import Config
from mlw_plugins.jobs.feeds.base import NO_TIME, Survey
from mlw_plugins.sources.windows.cutting import check_span, period_borders
from mlw_plugins.sources.windows.strays import find_strays
from mlw_plugins.timeline.rows import Span
from mlw_plugins.timeline.store import Entry

_MOST_OVERDUE = 700  # Enough to span a week of quarter hours, in which some window must be expected to have rows.
_LONGEST_LEAD, _DAY = 2, 86_400  # Windows, and a day for the zone.


@dataclass(frozen=True)
class Calendar:
    """``overdue`` are finished, but later than every row."""

    spans: list[Span]
    overdue: list[Span]
    n_undated: int
    warnings: list[str]


def lay_out(
    survey: Survey, stored: Mapping[str, Entry], skipped: Container[str], now: pd.Timestamp, config: Config
) -> Calendar:
    """The first stored window fixes where all begin. Those that the survey ``skipped`` stay as they are stored."""
    entries = {int(name): entry for name, entry in stored.items()}
    first = min(entries, default=None if config.start is None else int(config.start.timestamp()))
    is_used, n_undated, warnings = _usable(survey, first, now, config)
    order = np.flatnonzero(is_used)[np.argsort(survey.seconds[is_used], kind="stable")]
    seconds = survey.seconds[order]
    if not (entries or len(seconds)):
        cause = " ".join(["The source has no rows with a time that has passed.", *warnings])
        raise input_error(cause, "Check the source, {time} and {start}.")
    first = int(seconds[0]) if first is None else first
    last = max([first, *seconds[-1:].tolist(), *entries])
    check_span(time_at(max(entries, default=first), config), time_at(last, config), config.clock.length)
    finished = int((now - config.delay).timestamp())
    farthest = max(last, min(finished, last + _MOST_OVERDUE * config.clock.length.seconds))
    borders = period_borders(time_at(first, config), time_at(farthest, config), config.clock.length)
    edges = borders.as_unit("s").asi8
    stops = np.searchsorted(seconds, edges)
    counts, checksums = (
        np.diff(np.insert(np.cumsum(values[order]), 0, 0)[stops]).tolist()
        for values in (survey.counts, survey.checksums)
    )
    spans, overdue, times = list[Span](), list[Span](), list(borders)
    labels = borders[:-1].strftime(config.clock.length.spelling)
    for at, (label, (start, end), n_rows, checksum) in enumerate(
        zip(labels, pairwise(edges.tolist()), counts, checksums, strict=True)
    ):
        span = Span(str(start), label, times[at], times[at + 1], n_rows, checksum)
        if entry := entries.get(start):
            # Many tables drop their oldest rows, which is no outage and must not undo a verdict.
            has_expired = n_rows < entry.n_rows and (not len(seconds) or start <= seconds[0])
            if has_expired or span.name in skipped:
                span = replace(span, n_rows=entry.n_rows, checksum=entry.checksum, is_closed=True)
        if end <= finished:
            (spans if start <= last else overdue).append(span)
    return Calendar(spans, overdue if config.stale else [], n_undated, warnings)


def time_at(seconds: int, config: Config) -> pd.Timestamp:
    return pd.Timestamp(seconds, unit="s", tz=config.clock.timezone)


def _usable(survey: Survey, first: int | None, now: pd.Timestamp, config: Config) -> tuple[np.ndarray, int, list[str]]:
    """Which slices count, and how many rows fall in no window, with warnings on them."""
    seconds, clock = survey.seconds, config.clock
    has_time = seconds != NO_TIME
    is_early = has_time & (seconds < (NO_TIME if first is None else first))
    is_used = has_time & ~is_early & (seconds <= now.timestamp())
    # Each slice stands for as many rows as it takes to tell a stray from a window.
    places = np.flatnonzero(is_used).repeat(np.minimum(survey.counts[is_used], clock.min_rows))
    is_stray = np.zeros(len(seconds), dtype=bool)
    is_stray[places] = find_strays(pd.DatetimeIndex(seconds[places].astype("M8[s]")), clock.length, clock.min_rows)
    if first is not None and (is_used & ~is_stray).any():  # Once the start is settled, only late rows can stray.
        is_stray &= seconds > seconds[is_used & ~is_stray].max()
    # In a replay, rows after ``now`` have only not come yet. Those long after the clock's time never will.
    is_future = seconds > max(now.timestamp(), time.time()) + _LONGEST_LEAD * clock.length.seconds + _DAY
    left_out = {
        ("has no time", "have no time"): ~has_time,
        ("is dated far from the others", "are dated far from the others"): is_stray | is_early & (config.start is None),
        ("is dated in the future", "are dated in the future"): is_future,
    }
    warnings: list[str] = []
    for (one, several), mask in left_out.items():
        if n := int(survey.counts[mask].sum()):
            warnings.append(f"1 row {one}, and is left out." if n == 1 else f"{n:,} rows {several}, and are left out.")
    return is_used & ~is_stray, sum(int(survey.counts[mask].sum()) for mask in left_out.values()), warnings
