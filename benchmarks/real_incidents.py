"""Faults that nobody planted, each judged against the windows before it.

python -m benchmarks.real_incidents --data FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import tiny
from benchmarks.history import FIRST, GROWN, detector_of
from benchmarks.streams import Stream
from benchmarks.timing import print_table

_JHU_LEFT_OUT = "Incident_Rate", "Incidence_Rate", "Case-Fatality_Ratio", "UID", "ISO3"
_CASES = Stream("jhu_daily_first.parquet", "day", "D", "2020", "2021", _JHU_LEFT_OUT)
_TRIPS = Stream("bay_bike_trips.parquet", "start_date", "D", "2014", "2014-04")
_DELAYS = Stream("ttc_streetcar_delays.parquet", "date", "W", "2019", "2026", ["sheet", "time"])
INCIDENTS = [
    (_CASES, "2020-06-24", "Iowa's rows are missing"),
    (_CASES, "2020-06-26", "they are missing again"),
    (_TRIPS, "2014-03-01", "Kearney becomes Kearny"),
    (_DELAYS, "2020-08-03", "directions are recoded"),
    (_DELAYS, "2024-12-30", "routes get names"),
]


def incidents(folder: Path, count: int) -> None:
    for stream, start, cause in INCIDENTS[:count]:
        windows = dict(stream.windows(folder, most=10**6, fewest=10))
        before = [rows for own, rows in windows.items() if own < pd.Timestamp(start)][-GROWN:]
        result = detector_of(before, alpha=0.05).detect(windows[pd.Timestamp(start)])
        print(f"## {start}: {cause}", *result.summary().splitlines()[:4], "", sep="\n")


def dirty_flights(folder: Path) -> None:
    """Redyuk and others (2021) judge each clean and each dirty day against the clean days before it."""
    clean, dirty = (
        [
            rows.drop(columns=["RowId", "date"])
            for _, rows in pd.read_parquet(folder / f"flightstatus_{name}.parquet").groupby("date")
        ]
        for name in ("clean", "dirty")
    )
    detector, alarms = detector_of(clean[:FIRST], explain=False), []
    for pair in zip(clean[FIRST:], dirty[FIRST:], strict=True):
        alarms.append([detector.detect(rows).is_drift for rows in pair])
        detector.add_window(pair[0])
    print_table(["days", "clean ones that alarm", "dirty ones that alarm"], [[len(alarms), *np.sum(alarms, axis=0)]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--count", type=int, default=len(INCIDENTS))
    arguments = tiny.parse(parser, count=1)
    dirty_flights(arguments.data)
    incidents(arguments.data, arguments.count)


if __name__ == "__main__":
    main()
