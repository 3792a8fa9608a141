"""The time and the space that a history takes.

python -m benchmarks.history_speed --data FOLDER
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import timing, tiny
from benchmarks.history import FIRST, GROWN, detector_of
from benchmarks.streams import STREAMS
from mlw_plugins import Detector, detect, save


def mib(detector: Detector, folder: Path) -> float:
    save(detector, folder / "detector.mlw")
    return (folder / "detector.mlw").stat().st_size / 2**20


def grown(tables: list[pd.DataFrame], count: int) -> Detector:
    """A table with too few windows gives them again."""
    detector = detector_of(tables[:FIRST])
    for at in range(FIRST, count):
        detector.add_window(tables[at % len(tables)])
    return detector


def real_table(name: str, data: Path, count: int, folder: Path) -> list[object]:
    tables = [rows for _, rows in STREAMS[name].windows(data, fewest=10)]
    detector, past = grown(tables, count), pd.concat(tables[-GROWN - 1 : -1])
    quiet = next(rows for rows in tables[::-1] if not detector.detect(rows).is_drift)
    calls = {"judge": lambda: detector.detect(quiet), "compare": lambda: detect(past, quiet)}
    seconds = timing.median_seconds(calls)
    return [name, 1000 * seconds["judge"], seconds["judge"] / seconds["compare"], mib(detector, folder)]


def generated(rng: np.random.Generator, n_rows: int, n_columns: int, n_levels: int) -> pd.DataFrame:
    """A quarter of the columns are text."""
    levels = np.array([f"level {at}" for at in range(n_levels)], dtype=object)
    return pd.DataFrame(
        {
            f"c{at}": levels[rng.zipf(1.2, n_rows) % n_levels]
            if at % 4 == 0
            else rng.gamma(3, 10, n_rows).round(at % 4)
            for at in range(n_columns)
        }
    )


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--tables", nargs="+", choices=STREAMS, default=[*STREAMS])
    parser.add_argument("--windows", type=int, default=365)
    parser.add_argument("--rows", type=int, default=10**6)
    parser.add_argument("--columns", type=int, default=1000)
    arguments = tiny.parse(parser, tables=["flights"], windows=8, rows=2000, columns=8)
    rng, count = np.random.default_rng(0), arguments.windows
    print(timing.machine(), end="\n\n")
    with TemporaryDirectory() as name:
        folder = Path(name)
        timing.print_table(
            ["table", f"ms for a quiet window after {count}", f"over `detect` on the last {GROWN}", "MiB stored"],
            (real_table(table, arguments.data, count, folder) for table in arguments.tables),
        )
        generated(rng, arguments.rows, 20, 50).to_parquet(path := folder / "window.parquet")
        detector, rows = grown([generated(rng, 1000, 20, 50) for _ in range(FIRST)], FIRST), pd.read_parquet(path)
        seconds = timing.median_seconds(
            {"add": lambda: detector.add_window(rows), "read": lambda: pd.read_parquet(path)}
        )
        timing.print_table(
            ["rows of 20 columns", "seconds for `add_window`", "over reading them from Parquet"],
            [[f"{arguments.rows:,}", seconds["add"], seconds["add"] / seconds["read"]]],
        )
        shapes = {
            f"{arguments.columns:,} columns": (500, arguments.columns, 50),
            "a million levels": (arguments.rows // 10, 4, 10**6),
        }
        sizes = []
        for title, shape in shapes.items():
            tables = [generated(rng, *shape) for _ in range(min(count, 60))]
            sizes.append([title, *(mib(grown(tables, own), folder) for own in (len(tables), 2 * len(tables)))])
        timing.print_table(["table", f"MiB after {len(tables)} windows", "after twice as many"], sizes)


if __name__ == "__main__":
    main()
