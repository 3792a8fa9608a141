"""Finding the tables of a database or a folder, and each one's time and window, for a first file."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError, input_error
from mlw_plugins.common.words import quoted
from mlw_plugins.jobs.config import Location
from mlw_plugins.jobs.draft import MIN_ROWS, Draft, drafted, job_text, period, spans_of, tables_text, zone_of
from mlw_plugins.jobs.feeds.base import Feed, Period, seconds_of
from mlw_plugins.jobs.keys import FILE_FORMAT
from mlw_plugins.jobs.rows import open_feed
from mlw_plugins.runtime.workers import Progress, with_progress
from mlw_plugins.sources.databases.connections import Connections
from mlw_plugins.sources.databases.queries import bare_query
from mlw_plugins.sources.names import find_columns
from mlw_plugins.sources.parts import list_parts, table_names
from mlw_plugins.sources.samples import open_sample
from mlw_plugins.sources.windows.clock import Clock
from mlw_plugins.sources.windows.cutting import cut_rows
from mlw_plugins.sources.windows.strays import find_strays
from mlw_plugins.sources.windows.times import read_times
from mlw_plugins.timeline.rows import Span
from mlw_plugins.timeline.store import Store

_FIRST_ROWS, _SAMPLE_ROWS, _SAMPLED_WINDOWS = 1000, 20_000, 100
_MOST_HASHED, _FEW_WINDOWS = 2_000_000, 5
_WINDOWS, _ENOUGH_ROWS = ("day", "week", "month"), 50
_CHANGING = re.compile(r"(?i)updat|modif|chang|delet|last|expir|birth|dob|due|clos|end")  # A row's must stay put.
_TELLING = re.compile(r"(?i)creat|event|insert|load|ingest|^(day|date|time|timestamp|ts)$")


def draft_from(
    path: Path,
    source: dict[str, Any],
    place: str,
    windows: Mapping[str, str | None],
    tables: Sequence[str] = (),
    progress: Progress = False,
) -> tuple[str, list[str], dict[str, Any]]:
    """Return a file to be saved at ``path``, the names of its tables, and why each other one was skipped.

    ``source`` is the file's way to say ``place``, which may hold secrets. ``windows`` are the keys that were given.
    """
    file_format, is_file = {key: source[key] for key in FILE_FORMAT if key in source}, "path" in source
    whole = Location(
        place if is_file else None, None if is_file else place, source.get("query", ""), file_format, Path()
    )
    with Connections() as connections:
        finder = _Finder(connections, windows)
        found = {} if whole.query else finder.tables(whole)
        if not found:
            return job_text(path, source, finder.draft(whole)), [], {}
        if unknown := [name for name in tables if name not in found]:
            raise InputError(f"There is no table {quoted(unknown)}. Choose among {quoted(found, 20)}.")
        drafts, skipped = {}, {}
        for name in with_progress(tables or found, len(tables or found), "Tables", progress):
            own = found[name]
            keys = {"path": source["path"].rstrip("/") + own.path.removeprefix(place.rstrip("/"))} if own.path else {}
            try:
                drafts[name] = keys or {"query": own.query}, finder.draft(own)
            except InputError as error:
                skipped[name] = error.args[0]
    if not drafts:
        name, cause = next(iter(skipped.items()))
        raise input_error(f"No table can be watched. For {name}:", "{reason}", reason=cause)
    return (
        tables_text(path, {key: own for key, own in source.items() if key != "path"}, drafts, skipped),
        [*drafts],
        skipped,
    )


@dataclass(frozen=True)
class _Finder:
    connections: Connections
    given: Mapping[str, str | None]

    def tables(self, whole: Location) -> dict[str, Location]:
        """None, if it is one table."""
        if whole.path is None:
            from mlw_plugins.jobs.feeds.statements import whole_table

            with self.connections.open(str(whole.url)) as database:
                queries = {
                    ".".join(filter(None, own)): whole_table(*own, database.dialect) for own in database.tables()
                }
            if not queries:
                raise InputError("The database has no table that this login may see. Check the URL.")
            return {name: replace(whole, query=query) for name, query in queries.items()}
        found = {
            name: replace(whole, path=f"{whole.path.rstrip('/')}/{own}")
            for name, own in table_names(whole.path).items()
        }
        with suppress(InputError):  # Parts may be named in any way, but have the same columns.
            if (
                self.given["time"]
                and self.given["window"]
                and len({(*self._head(own),) for own in found.values()}) == 1
            ):
                return {}
        return found

    def draft(self, location: Location) -> Draft:
        """Of several columns of times, one that stays put is chosen, and then the fullest."""
        head, errors = self._head(location), []
        if time := self.given["time"]:
            names = [str(find_columns(head, [time], "the table")[0])]
        elif not (names := [str(name) for name, cells in head.items() if self._holds_times(cells)]):
            raise input_error("It has no column of times.", "If one holds them, give {time} and {time_format}.")
        names.sort(key=lambda n: (bool(_CHANGING.search(n)), -round(head[n].notna().mean(), 1), not _TELLING.search(n)))
        for name in names:
            try:
                return self._draft(location, name, self.given["timezone"] or zone_of(head[name]) * bool(location.path))
            except InputError as error:
                errors.append(error)
        raise errors[0]

    def _holds_times(self, cells: pd.Series) -> bool:
        form, known = self.given["time_format"], cells.dropna().reset_index(drop=True)
        is_dated = cells.dtype.kind == "M" or known.astype(str).str.match(r"\s*\d{4}-\d\d-\d\d").all()
        with suppress(InputError):
            if len(known) and (is_dated or (form and "%" in form)):
                return isinstance(read_times(known, form, None, False)[0], pd.DatetimeIndex)
        return False

    def _head(self, location: Location) -> pd.DataFrame:
        if location.path:
            parts = (part.open() for part in reversed(list_parts(location.path, **location.file_format)))
            source = next((own for own in parts if own.n_rows), None)
        else:
            from mlw_plugins.jobs.feeds.statements import Statements

            with self.connections.open(str(location.url)) as database:
                query = bare_query(location.query, database.dialect)
                source = database.rows(Statements(database.dialect, query, {}).first(_FIRST_ROWS))
        if not (source and source.n_rows):
            raise InputError("It has no rows. Load some first.")
        if not isinstance(head := source.take(np.arange(min(source.n_rows, _FIRST_ROWS))), pd.DataFrame):
            raise InputError("It is an array, which has no column of times. Save it as a table.")
        return head

    def _draft(self, location: Location, time: str, zone: str | None) -> Draft:
        words = [self.given["window"]] if self.given["window"] else _WINDOWS
        clock = Clock(period(str(words[0])), time, self.given["time_format"], zone or "UTC", MIN_ROWS, True)
        with open_feed(location, clock, Store(), self.connections, False) as feed:
            cut = _cutter(feed, clock)
            choices = ((str(word), cut(str(word))) for word in words)
            word, spans = next((own for own in choices if _are_full(own[1])), None) or (
                str(words[-1]),
                cut(str(words[-1])),
            )
            rows = _some_rows(feed, spans[-_SAMPLED_WINDOWS:])
            times = _times(seconds_of(rows[time], clock, feed.is_dated), clock)
        keys = {"time": time, "window": word, "time_format": clock.time_format, "timezone": zone or None}
        return drafted(keys, spans, open_sample(rows, "the data", None), times)


def _cutter(feed: Feed, clock: Clock) -> Callable[[str], list[Span]]:
    """From a window's word to the windows, by the engine's counts."""
    survey = feed.survey(is_hashed=False)
    repeats = np.minimum(survey.counts, clock.min_rows)  # As many as it takes to tell a stray from a window.
    times, weights = _times(survey.seconds.repeat(repeats), clock), (survey.counts / repeats).repeat(repeats)
    times = times.where((times.year < 9999) & ~find_strays(times, clock.length, clock.min_rows))
    return lambda word: spans_of(cut_rows(len(times), times, period(word), False), weights)


def _some_rows(feed: Feed, spans: Sequence[Span]) -> pd.DataFrame:
    """Random ones of all the windows or, if those are too many to hash, of a few that lie far apart."""
    periods = [Period(int(span.start.timestamp()), int(span.end.timestamp()), span.n_rows) for span in spans]
    if (n_rows := sum(span.n_rows for span in spans)) <= _MOST_HASHED:
        periods = [Period(periods[0].start, periods[-1].end, n_rows)]
    periods = [own for own in periods if own.n_rows][:: -(-len(periods) // _FEW_WINDOWS)]
    size = _SAMPLE_ROWS // len(periods)
    return pd.concat(feed.sample(own, size, 0) if own.n_rows > size else feed.fetch([own]) for own in periods)


def _times(seconds: np.ndarray, clock: Clock) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(seconds.astype("M8[s]")).tz_localize("UTC").tz_convert(clock.timezone)


def _are_full(spans: Sequence[Span]) -> bool:
    return bool(np.median([span.n_rows for span in spans[-_SAMPLED_WINDOWS:]]) >= _ENOUGH_ROWS)
