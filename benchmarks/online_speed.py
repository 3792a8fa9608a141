"""Rows a second of the online detectors, and OnlineDetector's memory over a long stream."""

import resource
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import timing, tiny
from mlw_plugins import OnlineDetector

ERT, WINDOW = 200, 20
CASES = [(1000, 20), (2500, 20), (1000, 784)]  # Reference rows and columns.


def feed(take: Any, rows: np.ndarray) -> None:
    for row in rows:
        take(row)


def speed_rows(n_rows: int, cases: list[tuple[int, int]]):
    from alibi_detect.cd import MMDDriftOnline

    from mlw_alibi import MLWDriftOnline

    for n_reference, width in cases:
        rows = np.random.default_rng(0).normal(size=(n_reference + n_rows, width)).astype(np.float32)
        reference, stream = rows[:n_reference], rows[n_reference:]
        takes = {
            "peer": MMDDriftOnline(reference, ERT, WINDOW, "pytorch", device="cpu", verbose=False).predict,
            "adapter": MLWDriftOnline(reference, ERT, WINDOW, verbose=False).predict,
            "core": OnlineDetector(reference, ert=ERT, window_size=WINDOW).update,
        }
        seconds = timing.median_seconds({name: partial(feed, take, stream) for name, take in takes.items()}, repeats=3)
        rates = [f"{n_rows / seconds[name]:,.0f}" for name in takes]
        yield n_reference, width, *rates, seconds["peer"] / seconds["adapter"], seconds["peer"] / seconds["core"]


def resident_mib() -> float:
    """The present size, on Linux. The peak would hide any growth below what calibration used."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def memory_rows(n_rows: int):
    rng = np.random.default_rng(0)
    detector = OnlineDetector(rng.normal(size=(1000, 20)), ert=ERT, window_size=WINDOW)
    for block in range(1, 1001):
        feed(detector.update, rng.normal(size=(n_rows // 1000, 20)))
        if block in (10, 100, 500, 1000):
            yield f"{detector.time:,}", resident_mib()


def main() -> None:
    parser = timing.parser(__doc__, needs_data=False)
    parser.add_argument("--rows", type=int, default=1000, help="rows in each timed pass")
    parser.add_argument("--memory", type=int, metavar="ROWS", help="instead, follow memory over this many rows")
    given = tiny.parse(parser, rows=20)
    print(timing.machine(), end="\n\n")
    if given.memory:
        timing.print_table(("rows", "resident MiB"), memory_rows(given.memory))
    else:
        names = "MMDDriftOnline", "MLWDriftOnline", "OnlineDetector"
        header = "reference", "columns", *(f"{name} rows/s" for name in names), *(f"{name} gain" for name in names[1:])
        timing.print_table(header, speed_rows(given.rows, [(300, 3)] if given.tiny else CASES))


if __name__ == "__main__":
    main()
