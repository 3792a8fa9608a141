"""Rows in files, read in blocks. A part is read again only if it has changed, or holds a window that is needed."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.util import hash_array

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.hashes import short_hash
from mlw_plugins.common.notes import prefixed
from mlw_plugins.jobs.config import Location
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
    within,
)
from mlw_plugins.runtime.workers import Progress, steps, with_progress
from mlw_plugins.sources.base import InMemory, Source
from mlw_plugins.sources.checksums import cell_sums
from mlw_plugins.sources.names import find_columns
from mlw_plugins.sources.notation import notations_of, open_columns, read_alike
from mlw_plugins.sources.parts import Part, list_parts
from mlw_plugins.sources.windows.clock import Clock
from mlw_plugins.timeline.store import Store

_BLOCK_ROWS = 100_000
_OPEN_PARTS, _MARKED_ROWS = 4, 2**23


class _Marks(NamedTuple):
    """By row of a block: its time, and a hash of its other cells."""

    seconds: np.ndarray
    hashes: np.ndarray


class FileFeed:
    is_dated, scans_rows = False, False

    def __init__(self, location: Location, clock: Clock, store: Store, progress: Progress) -> None:
        self._clock, self._store, self._progress = clock, store, progress
        self._root = str(location.path)
        self._parts = list_parts(self._root, **location.file_format)
        self._reading = [location.file_format, clock.time, clock.time_format, slice_seconds(clock), _BLOCK_ROWS]
        self._tallies: dict[Part, dict[str, Any]] = {}
        self._open: Callable[[Part], Source] = lru_cache(_OPEN_PARTS)(self._opened)
        self._notations: dict[str, str] = store.record("job", "notations", {})
        self._marked: OrderedDict[tuple[Part, int], _Marks] = OrderedDict()
        self._n_marked, self._unseen = 0, [*self._parts]
        self.is_typed = all(part.is_typed for part in self._parts)
        self.warnings: list[str] = []

    def survey(self, skipped: Sequence[Period] = (), is_hashed: bool = True) -> Survey:
        known = self._store.records("part")
        for part in with_progress(self._parts, len(self._parts), "Files", self._progress):
            name, stamp = (
                short_hash(part.name.removeprefix(self._root)),
                short_hash([part.stamp, self._reading, is_hashed]),
            )
            if (tally := known.pop(name, {})).get("stamp") != stamp:
                tally = {"stamp": stamp, **self._tally(part, is_hashed)}
                self._store.put("part", name, tally)
            self._tallies[part] = tally
        for name in known:
            self._store.forget("part", name)
        tallies = self._tallies.values()
        seconds, counts, checksums = (
            np.array([value for tally in tallies for value in tally[name]], dtype=kind)
            for name, kind in (("seconds", np.int64), ("counts", np.int64), ("checksums", np.uint64))
        )
        self.is_dated = all(tally["is_dated"] for tally in tallies)
        return Survey(local_midnights(seconds, self._clock) if self.is_dated else seconds, counts, checksums)

    def fetch(self, periods: Sequence[Period]) -> pd.DataFrame:
        return self._taken([(part, positions) for part, positions, _ in self._located(periods)])

    def sample(self, period: Period, size: int, seed: int) -> pd.DataFrame:
        found = [*self._located([period])]
        hashes = np.concatenate([np.zeros(0, np.uint64), *(own for *_, own in found)])
        chosen = sampling.chosen(hashes, size, seed) if len(hashes) > size else np.arange(len(hashes))
        starts = np.cumsum([0, *(len(positions) for _, positions, _ in found)])
        shares = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
        return self._taken(
            [(part, at[own - start]) for (part, at, _), own, start in zip(found, shares, starts, strict=False)]
        )

    def _opened(self, part: Part) -> Source:
        """A day's file may not show the order of day and month, so the first part that does settles it for all."""
        source = part.open()
        if not (isinstance(source, InMemory) or part.is_typed):
            source = InMemory(source.take(np.arange(source.n_rows)))
        if not isinstance(source, InMemory):
            return source
        known = self._notations = notations_of(source.raw) | self._notations
        if unsettled := open_columns(source.raw) - {*known}:
            while self._unseen and not unsettled <= {*known}:
                other = self._unseen.pop().open()
                known = self._notations = notations_of(other.take(np.arange(min(1, other.n_rows)))) | known
        if known:
            self._store.put("job", "notations", known)
        return InMemory(read_alike(source.raw, known))

    def _taken(self, found: Sequence[tuple[Part, np.ndarray]]) -> pd.DataFrame:
        tables = [self._open(part).take(positions) for part, positions in found if len(positions)]
        if len(tables) == 1:
            return tables[0]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame({self._clock.time: []})

    def _located(self, periods: Sequence[Period]) -> Iterator[tuple[Part, np.ndarray, np.ndarray]]:
        """Each part that has rows in the periods, with their positions and hashes."""
        periods = as_dates(periods, self._clock) if self.is_dated else periods
        ranges = spans(periods)
        for part, tally in self._tallies.items():
            found = []
            for start, first, last in tally["blocks"]:
                if any(first < end and begin <= last for begin, end in ranges):
                    marks = self._marked.get((part, start)) or self._read(part, start)[0]
                    inside = np.flatnonzero(within(marks.seconds, periods))
                    found.append((start + inside, marks.hashes[inside]))
            if found:
                yield part, np.concatenate([at for at, _ in found]), np.concatenate([own for _, own in found])

    def _read(self, part: Part, start: int, is_hashed: bool = True) -> tuple[_Marks, np.ndarray, bool]:
        """A block's marks, each whole row's hash, and whether its times are dates."""
        source = self._open(part)
        rows = source.piece(start, min(start + _BLOCK_ROWS, source.n_rows))()
        if not isinstance(rows, pd.DataFrame):
            raise InputError(f"{part.name} is an array, which has no column of times. Save it as a table.")
        time = find_columns(rows, [self._clock.time], part.name)
        try:
            seconds, is_dated = stored_seconds(rows[time[0]], self._clock)
        except InputError as error:
            place = f"In {part.name}{f', counting from row {start}' * bool(start)}: "
            raise InputError(prefixed(place, error.args[0])) from error
        if not is_hashed:
            return _Marks(seconds, none := np.zeros(len(rows), np.uint64)), none, is_dated
        marks = self._marked[part, start] = _Marks(seconds, cell_sums(rows.drop(columns=time)))
        self._n_marked += len(rows)
        while self._n_marked > _MARKED_ROWS and len(self._marked) > 1:
            self._n_marked -= len(self._marked.popitem(last=False)[1].seconds)
        return marks, hash_array(marks.hashes + cell_sums(rows[time])), is_dated

    def _tally(self, part: Part, is_hashed: bool) -> dict[str, Any]:
        step, totals = slice_seconds(self._clock), dict[int, tuple[int, int]]()
        tally: dict[str, Any] = {"is_dated": True, "blocks": []}
        for block in steps(self._open(part).n_rows, _BLOCK_ROWS):
            (seconds, _), hashes, is_dated = self._read(part, block.start, is_hashed)
            places, slices = pd.factorize(np.where(seconds == NO_TIME, NO_TIME, seconds // step * step))
            np.add.at(sums := np.zeros(len(slices), dtype=np.uint64), places, hashes)
            for own, count, total in zip(slices.tolist(), np.bincount(places).tolist(), sums.tolist(), strict=True):
                before = totals.get(own, (0, 0))
                totals[own] = before[0] + count, (before[1] + total) % 2**64
            if len(known := seconds[seconds != NO_TIME]):
                tally["blocks"].append([block.start, int(known.min()), int(known.max())])
            tally["is_dated"] &= is_dated
        counts, checksums = ([own[at] for own in totals.values()] for at in (0, 1))
        return tally | {"seconds": [*totals], "counts": counts, "checksums": checksums}


def blocks(source: Source) -> Iterator[pd.DataFrame]:
    return (source.piece(span.start, span.stop)() for span in steps(source.n_rows, _BLOCK_ROWS))
