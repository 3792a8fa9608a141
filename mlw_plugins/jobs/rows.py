"""The rows that a run needs, fetched once and in the form that `monitor`'s steps take."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.jobs.config import Config, Location, short_hash
from mlw_plugins.jobs.feeds.base import Feed, Period, seconds_of
from mlw_plugins.jobs.feeds.files import blocks
from mlw_plugins.jobs.profiles import Profile, make_profile
from mlw_plugins.pipelines.window_plan import Reference, Side
from mlw_plugins.sources.base import Source
from mlw_plugins.sources.checksums import row_hashes
from mlw_plugins.sources.contexts import context_cells, needs_times
from mlw_plugins.sources.files import open_file
from mlw_plugins.sources.names import find_columns, match_columns
from mlw_plugins.sources.parts import list_parts
from mlw_plugins.sources.samples import Sample, open_sample
from mlw_plugins.sources.sql import connect, read_rows, statement
from mlw_plugins.sources.windows.cutting import Cut, cut_rows


class ExpiredError(InputError):
    """The source no longer has rows that it once had."""


class Rows:
    def __init__(self, feed: Feed, closed: Collection[int], config: Config) -> None:
        self._feed, self._closed, self._config = feed, closed, config
        self._held: dict[int, pd.DataFrame] = {}  # By start.

    def profile(self, period: Period) -> Profile:
        (table,) = self._tables([period])
        return make_profile(table, self._time(table), self._feed.is_typed)

    def side(self, periods: Sequence[Period]) -> Side:
        tables = self._tables(periods)
        stops = np.cumsum([len(table) for table in tables])
        cuts = [
            Cut(period.label, period.start, period.end, np.arange(stop - len(table), stop))
            for period, table, stop in zip(periods, tables, stops, strict=True)
        ]
        whole = pd.concat([table for table in tables if len(table)] or tables)
        # Plain row numbers would only say where a row stood in one fetch.
        whole = whole.reset_index(drop=True) if whole.index.name is None and whole.index.dtype.kind in "iu" else whole
        return _side(open_sample(whole, "the data", None), cuts, self._config)

    def keep_only(self, periods: Sequence[Period]) -> None:
        self._held = {period.start: self._held[period.start] for period in periods if period.start in self._held}

    def _time(self, table: pd.DataFrame) -> str:
        return str(find_columns(table, [self._config.clock.time], "the source")[0])

    def _tables(self, periods: Sequence[Period]) -> list[pd.DataFrame]:
        if wanted := [period for period in periods if period.start not in self._held]:
            table = self._feed.fetch(wanted)
            seconds = seconds_of(table[self._time(table)], self._config.clock) if len(table) else np.zeros(0)
            order = np.argsort(seconds, kind="stable")
            for period in wanted:
                rows = table.iloc[order[slice(*np.searchsorted(seconds[order], [period.start, period.end]))]]
                if period.start in self._closed and len(rows) < period.n_rows:
                    raise ExpiredError(
                        f"The source has {len(rows):,} of the {period.n_rows:,} rows of {period.label}, which the "
                        "reference needs. Keep them longer, let the reference roll, or give it a path of its own."
                    )
                self._held[period.start] = rows
        return [self._held[period.start] for period in periods]


@dataclass(frozen=True, eq=False)
class SeparateReference:
    """Rows of their own, such as a model's training data."""

    source: Source
    version: str
    profile: Profile
    config: Config

    @classmethod
    def read(cls, location: Location, config: Config) -> "SeparateReference":
        if location.path:
            source = open_file(location.path, **location.file_format)
            is_typed = all(part.is_typed for part in list_parts(location.path))
        else:
            with connect(str(location.url), location.folder) as connection:
                source, is_typed = read_rows(connection, statement(location.query)), True
        sample = open_sample(source, "the reference", None)
        if not isinstance(head := sample.first_row(), pd.DataFrame):
            raise InputError("The reference is an array. Save it as a table, with the source's column names.")
        version = short_hash(sum(int(row_hashes(rows).sum()) for _, rows in blocks(source)) % 2**64)
        time = match_columns(head, [config.clock.time])[0]
        return cls(source, version, make_profile(next(blocks(source))[1], time and str(time), is_typed), config)  # type: ignore[arg-type]

    @cached_property
    def members(self) -> Reference:
        sample, clock = open_sample(self.source, "the reference", None), self.config.clock
        cuts = [Cut("the reference", 0, sample.n_rows, np.arange(sample.n_rows))]
        if self.config.options.is_usual:
            cuts = cut_rows(sample.n_rows, clock.read(sample)[0], clock.length, False)
            cuts = [cut for cut in cuts if len(cut.positions) >= clock.min_rows]
        side = _side(sample, cuts, self.config)
        return [(side, cut) for cut in cuts]


def _side(sample: Sample, cuts: Sequence[Cut], config: Config) -> Side:
    if not (given := config.options.given):
        return Side(sample, cuts)
    times = config.clock.read(sample)[0] if needs_times(sample, given) else None
    return Side(sample, cuts, None, context_cells(sample, given, times)[0])
