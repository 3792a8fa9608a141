"""Whether `false_pages_per_week` holds on untouched real tables, and what it costs in faults caught.

python -m benchmarks.budget --data FOLDER

Each table runs as a job with the share of one page a week that it would have among so many daily tables.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import timing, tiny
from benchmarks.history import GROWN
from benchmarks.incidents import PERIODS, joined
from benchmarks.streams import FEWEST_ROWS, OF_EITHER, OF_NUMBERS, OF_TEXT, STREAMS, Windows, plant
from mlw_plugins import Detector, Job

HOLIDAYS = {"flights": "US", "trips": "US", "retail": "GB", "air": "CN", "streetcars": "CA", "hotel": "PT"}
JOB = """
false_pages_per_week = {budget}
source.path = "rows.parquet"
windows = {{ time = "time", window = "{period}", holidays = "{holidays}" }}
options.usual_variation = true
"""


def pages(name: str, rows: pd.DataFrame, n_tables: int) -> tuple[int, int, int, float]:
    """The judged windows, their incidents, those of the load among them, and the job's alpha."""
    step = pd.Timedelta(1, STREAMS[name].period)
    with TemporaryDirectory() as folder:
        rows.to_parquet(Path(folder, "rows.parquet"))
        budget, path = 1 / n_tables / step.days, Path(folder, "job.toml")
        path.write_text(JOB.format(budget=budget, period=PERIODS[STREAMS[name].period], holidays=HOLIDAYS[name]))
        with Job(path) as job:
            timeline = job.run(rows["time"].max() + step, False)
    for each in timeline.incidents:
        print(f"  {name}, {n_tables}: {each.opened} {each.summary()[:130]}", flush=True)
    of_load = sum(each.kind in ("missing", "small", "large") for each in timeline.incidents)
    return sum(not window.is_reference for window in timeline.windows), len(timeline.incidents), of_load, timeline.alpha


def planted(windows: Windows, count: int) -> list[float]:
    """The p-values of faults in the last windows, each judged against the history before them."""
    rng, first = np.random.default_rng(len(windows)), max(min(GROWN, len(windows) - 1), len(windows) - 10)
    detector = Detector(joined(windows[:first]), usual_variation="time", explain=False, progress=False)
    kinds = rng.choice([*OF_NUMBERS, *OF_TEXT, *OF_EITHER], count)
    faults = (plant(windows[rng.integers(first, len(windows))][1], str(kind), rng) for kind in kinds)
    return [detector.detect(fault.rows).p_value for fault in faults if fault]


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--tables", nargs="+", choices=STREAMS, default=[*STREAMS])
    parser.add_argument("--sizes", nargs="+", type=int, default=[10, 100], help="tables that share one page a week")
    parser.add_argument("--most", type=int, help="untouched windows of each table")
    parser.add_argument("--faults", type=int, default=80, help="for each table")
    parser.add_argument("--fewest", type=int, default=FEWEST_ROWS, help="rows of a window with a fault")
    arguments = tiny.parse(parser, tables=["hotel"], sizes=[10], most=9, faults=12, fewest=5)
    streams = {name: STREAMS[name] for name in arguments.tables}
    rows = {name: joined(own.windows(arguments.data, 10**7, 1)[: arguments.most]) for name, own in streams.items()}
    p_values = [
        planted(own.windows(arguments.data, fewest=arguments.fewest), arguments.faults) for own in streams.values()
    ]
    lines = []
    for size in arguments.sizes:
        found = np.array([pages(name, own, size) for name, own in rows.items()])
        (judged, n_pages, of_load), alpha = found[:, :3].sum(axis=0), found[0, 3]
        caught = [np.mean([np.mean(np.array(own) <= level) for own in p_values]) for level in (alpha, 0.01)]
        lines.append(
            [size, f"{alpha:.2g}", int(judged), int(n_pages), int(of_load), 7 * size * n_pages / judged, *caught]
        )
    header = ["tables", "alpha", "windows", "pages", "of the load", "pages a week", "faults caught", "at 0.01"]
    timing.print_table(header, lines)


if __name__ == "__main__":
    main()
