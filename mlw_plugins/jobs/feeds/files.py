"""Rows in a file or a folder. A part is read again only if it has changed, or holds a window that is needed."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.hashes import short_hash
from mlw_plugins.common.notes import prefixed
from mlw_plugins.jobs.config import Location
from mlw_plugins.jobs.feeds.base import (
    NO_TIME,
    Period,
    Survey,
    as_dates,
    local_midnights,
    slice_seconds,
    stored_seconds,
    within,
)
from mlw_plugins.jobs.state import State
from mlw_plugins.runtime.workers import Progress, steps, with_progress
from mlw_plugins.sources.base import Source
from mlw_plugins.sources.checksums import row_hashes
from mlw_plugins.sources.names import find_columns
from mlw_plugins.sources.parts import Part, list_parts
from mlw_plugins.sources.windows.clock import Clock

_BLOCK_ROWS = 100_000
_OPEN_PARTS = 4


class FileFeed:
    def __init__(self, location: Location, clock: Clock, state: State, progress: Progress) -> None:
        self._clock, self._state, self._progress = clock, state, progress
        self._root = str(location.path)
        self._parts = list_parts(self._root, **location.file_format)
        self._reading = [location.file_format, clock.time, clock.time_format, slice_seconds(clock)]
        self._slices: dict[Part, np.ndarray] = {}
        self._open: Callable[[Part], tuple[Source, np.ndarray, bool]] = lru_cache(_OPEN_PARTS)(self._read)
        self.is_typed = all(part.is_typed for part in self._parts)
        self.is_dated = False

    def survey(self, since: int | None) -> Survey:
        known, tallies = self._state.records("part"), []
        for part in with_progress(self._parts, len(self._parts), "Files", self._progress):
            name, stamp = short_hash(part.name.removeprefix(self._root)), short_hash([part.stamp, self._reading])
            if (tally := known.pop(name, {})).get("stamp") != stamp or "is_dated" not in tally:
                tally = {"stamp": stamp, **self._tally(part)}
                self._state.put("part", name, tally)
            self._slices[part] = np.array(tally["seconds"], dtype=np.int64)
            tallies.append(tally)
        for name in known:
            self._state.forget("part", name)
        seconds, counts, checksums, columns = (
            [value for tally in tallies for value in tally[key]]
            for key in ("seconds", "counts", "checksums", "columns")
        )
        arrays = np.array(seconds, np.int64), np.array(counts, np.int64), np.array(checksums, np.uint64)
        self.is_dated = all(tally["is_dated"] for tally in tallies)
        times = local_midnights(arrays[0], self._clock) if self.is_dated else arrays[0]
        return Survey(times, *arrays[1:], list(dict.fromkeys(columns)))

    def fetch(self, periods: Sequence[Period]) -> pd.DataFrame:
        periods = as_dates(periods, self._clock) if self.is_dated else periods
        opened = (self._open(part) for part, slices in self._slices.items() if within(slices, periods).any())
        tables = [source.take(np.flatnonzero(within(seconds, periods))) for source, seconds, _ in opened]
        if len(tables) == 1:
            return tables[0]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame({self._clock.time: []})

    def _read(self, part: Part) -> tuple[Source, np.ndarray, bool]:
        source = part.open()
        if not source.n_rows:
            return source, np.zeros(0, dtype=np.int64), True
        if not isinstance(head := source.take(np.arange(1)), pd.DataFrame):
            raise InputError(f"{part.name} is an array, which has no column of times. Save it as a table.")
        time = find_columns(head, [self._clock.time], part.name)
        try:
            return source, *stored_seconds(source.columns(time).iloc[:, 0], self._clock)
        except InputError as error:
            raise InputError(prefixed(f"In {part.name}: ", error.args[0])) from error

    def _tally(self, part: Part) -> dict[str, Any]:
        (source, seconds, is_dated), step = self._open(part), slice_seconds(self._clock)
        slices, places = np.unique(np.where(seconds == NO_TIME, NO_TIME, seconds // step * step), return_inverse=True)
        checksums, columns = np.zeros(len(slices), dtype=np.uint64), list[str]()
        for span, rows in blocks(source):
            np.add.at(checksums, places[span], row_hashes(rows))
            columns = list(map(str, rows.columns))
        counts = np.bincount(places, minlength=len(slices))
        return {
            "seconds": slices.tolist(),
            "counts": counts.tolist(),
            "checksums": checksums.tolist(),
            "columns": columns,
            "is_dated": is_dated,
        }


def blocks(source: Source) -> Iterator[tuple[slice, pd.DataFrame]]:
    return ((span, source.piece(span.start, span.stop)()) for span in steps(source.n_rows, _BLOCK_ROWS))
