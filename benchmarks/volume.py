"""How often the check of a window's number of rows alarms on real tables: untouched, doubled, and cut to 40%.

python -m benchmarks.volume --data FOLDER
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import tiny
from benchmarks.streams import STREAMS, Stream
from mlw_plugins.sources.windows.cutting import read_length
from mlw_plugins.timeline.schedule import read_holidays
from mlw_plugins.timeline.volume import Volume

FACTORS = {"untouched": 1, "doubled": 2, "cut to 40%": 0.4}
FIRST_JUDGED = 28
COUNTRIES = {"flights": "US", "trips": "US", "retail": "GB", "air": "CN", "streetcars": "CA-ON", "hotel": "PT"}


def row_counts(stream: Stream, folder: Path) -> pd.Series:
    """For every period, empty ones too."""
    periods = stream.read(folder)["time"].dt.to_period(stream.period)
    return periods.value_counts().reindex(pd.period_range(periods.min(), periods.max()), fill_value=0)


def own_alarms(counts: pd.Series, n_reference: int, country: str | None) -> Iterator[list[bool]]:
    """A verdict for each factor. As in a job, a window that alarms does not become usual."""
    volume = Volume(read_length(counts.index.freqstr[0]), holidays=read_holidays(country))
    for at, (period, n_rows) in enumerate(counts.items()):
        span = period.start_time, (period + 1).start_time
        if at >= FIRST_JUDGED and n_rows:
            yield [volume.judge(*span, round(factor * n_rows)) is not None for factor in FACTORS.values()]
        volume.add(*span, n_rows, "reference" if at < n_reference else None)


def elementary_alarms(counts: pd.Series) -> Iterator[list[bool]]:
    """Three deviations from the mean of the last 14 windows that have rows."""
    for at in FIRST_JUDGED + np.flatnonzero(counts.iloc[FIRST_JUDGED:]):
        before = counts.iloc[:at][lambda rows: rows > 0].iloc[-14:]
        yield [abs(round(factor * counts.iloc[at]) - before.mean()) > 3 * before.std() for factor in FACTORS.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--tables", nargs="+", choices=STREAMS, default=[*STREAMS])
    arguments = tiny.parse(parser, tables=["flights", "hotel"])
    counts = {name: row_counts(STREAMS[name], arguments.data) for name in arguments.tables}
    rules = {
        "ours": lambda name: own_alarms(counts[name], FIRST_JUDGED, None),
        "ours, from a reference of 7 windows": lambda name: own_alarms(counts[name], 7, None),
        "ours, with holidays": lambda name: own_alarms(counts[name], FIRST_JUDGED, COUNTRIES[name]),
        "Elementary's rule": lambda name: elementary_alarms(counts[name]),
    }
    print(f"| rule | % that alarm, of the windows with rows | {' | '.join(counts)} | mean |")
    print("| --- " * (len(counts) + 3) + "|")
    for title, alarms in rules.items():
        rates = 100 * np.transpose([np.mean([*alarms(name)], axis=0) for name in counts])
        for load, row in zip(FACTORS, rates, strict=True):
            print(f"| {title} | {load} | {' | '.join(f'{rate:.1f}' for rate in row)} | {row.mean():.2f} |")


if __name__ == "__main__":
    main()
