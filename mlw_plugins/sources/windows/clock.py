"""The settings by which rows get their times and their windows."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from mlw_plugins.common.notes import note
from mlw_plugins.sources.samples import Sample
from mlw_plugins.sources.windows.cutting import Length
from mlw_plugins.sources.windows.strays import find_strays, name_strays
from mlw_plugins.sources.windows.times import read_times, time_cells


@dataclass(frozen=True)
class Clock:
    """How a sample's times are read."""

    length: Length
    time: Any
    time_format: str | None
    timezone: str | None
    min_rows: int
    include_values: bool

    def read(self, sample: Sample) -> tuple[pd.Index | None, list[str]]:
        """Each row's time, if windows depend on it, and warnings on the rows that have none."""
        if self.time is None and self.length.unit == "rows" and not (self.time_format or self.timezone):
            return None, []
        cells, warnings = time_cells(sample, self.time), list[str]()
        times, beyond = read_times(cells, self.time_format, self.timezone, self.include_values)
        if missing := int(times.isna().sum() - beyond.sum()):
            warnings.append(note("missing-times", "{n:,} rows have no time, and are left out.", n=missing))
        if (strays := beyond | find_strays(times, self.length, self.min_rows)).any():
            warnings.append(name_strays(cells, strays, self.include_values))
            times = times.where(~strays)
        return times, warnings
