"""How often a job with `init`'s settings pages on real tables, and whether two overlapping faults each page once.

python -m benchmarks.incidents --data FOLDER
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import timing, tiny
from benchmarks.history import GROWN
from benchmarks.streams import FEWEST_ROWS, OF_EITHER, OF_NUMBERS, OF_TEXT, STREAMS, Windows, plant
from mlw_plugins import Incident, Job, draft_job, monitor

PERIODS = {"D": "day", "W": "week"}
_LASTS, _APART = 5, 2


def joined(windows: Windows) -> pd.DataFrame:
    return pd.concat([rows.assign(time=start) for start, rows in windows], ignore_index=True)


def as_a_job(name: str, data: Path, most: int | None) -> list[object]:
    """The untouched table, with all its rows."""
    rows, period = joined(STREAMS[name].windows(data, 10**7, 1)[:most]), PERIODS[STREAMS[name].period]
    with TemporaryDirectory() as folder:
        rows.to_parquet(Path(folder, "rows.parquet"))
        path = Path(folder, "job.toml")
        path.write_text(draft_job(path, rows, {"path": "rows.parquet"}, time="time", window=period))
        now = rows["time"].max() + pd.Timedelta(1, STREAMS[name].period)
        with Job(path) as job:
            timeline = job.run(now, False)
    judged = sum(not window.is_reference for window in timeline.windows)
    of_load = sum(each.kind in ("missing", "small", "large") for each in timeline.incidents)
    counts = len(timeline.incidents), of_load, sum(window.is_drift for window in timeline.windows)
    return [name, judged, *(100 * count / judged for count in counts)]


def pages(windows: Windows, period: str, faults: list[tuple[int, str, int]]) -> list[tuple[list[str], list[Incident]]]:
    """For each fault, given as its first window, its kind and its seed: its columns, and the incidents on those."""
    windows, columns = list(windows), []
    for first, kind, seed in faults:
        own = [plant(rows, kind, np.random.default_rng(seed)) for _, rows in windows[first : first + _LASTS]]
        if None in own or len({(*each.columns, each.scope) for each in own}) > 1 or own[0].scope == "segment":
            return []
        windows[first : first + _LASTS] = [(windows[first + k][0], each.rows) for k, each in enumerate(own)]
        columns.append(own[0].columns)
    timeline = monitor(joined(windows), time="time", window=period, usual_variation=True, alpha=0.01, progress=False)
    late = [each for each in timeline.incidents if each.opened >= str(windows[GROWN][0].date())]
    return [(own, [each for each in late if {*own} & {*each.columns[:1]}]) for own in columns]


def overlaps(name: str, windows: Windows, count: int) -> Iterator[bool]:
    """Of faults in two columns, in all rows or a tenth, that are each caught alone."""
    rng, period, n_done = np.random.default_rng(len(name)), PERIODS[STREAMS[name].period], 0
    for _ in range(100 * count):
        own = windows[(start := rng.integers(max(1, len(windows) - GROWN - 10))) : start + GROWN + 10]
        kinds = rng.choice([*OF_NUMBERS, *OF_TEXT, *OF_EITHER], 2).tolist()
        faults = [(GROWN + k * _APART, kind, int(rng.integers(2**31))) for k, kind in enumerate(kinds)]
        if n_done == count or not (both := pages(own, period, faults)) or both[0][0] == both[1][0]:
            continue
        if (is_right := all(len(found) == 1 for _, found in both)) or all(
            any(found for _, found in pages(own, period, [fault])) for fault in faults
        ):
            n_done += 1
            yield is_right


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--tables", nargs="+", choices=STREAMS, default=[*STREAMS])
    parser.add_argument("--most", type=int, help="untouched windows of each table")
    parser.add_argument("--trials", type=int, default=8, help="pairs of faults for each table")
    parser.add_argument("--fewest", type=int, default=FEWEST_ROWS, help="rows of a window")
    arguments = tiny.parse(parser, tables=["hotel"], most=9, trials=1, fewest=5)
    lines = [as_a_job(name, arguments.data, arguments.most) for name in arguments.tables]
    lines.append(["mean", "", *np.mean([line[2:] for line in lines], axis=0)])
    timing.print_table(
        ["table", "windows", "incidents in 100", "of those, of the load", "windows in 100 with drift"], lines
    )
    found = {
        name: [*overlaps(name, STREAMS[name].windows(arguments.data, fewest=arguments.fewest), arguments.trials)]
        for name in arguments.tables
    }
    timing.print_table(["", *found], [["both page once", *(f"{sum(own)} of {len(own)}" for own in found.values())]])


if __name__ == "__main__":
    main()
