"""Rows a second of the online detectors, and OnlineDetector's memory over a long stream."""

import resource
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import datasets, timing, tiny
from mlw_plugins import OnlineDetector

ERT, WINDOW, N_REFERENCE = 200, 20, 1000
MODES = {"ert": {"ert": ERT, "window_size": WINDOW}, "alpha": {"alpha": 0.01}}


def feed(take: Any, rows: Any) -> None:
    for row in rows:
        take(row)


def afresh(reset: Any, take: Any, rows: Any) -> None:
    """Rows that came twice would be drift."""
    reset()
    take(rows)


def samples(folder: Path, size: int) -> dict[str, Any]:
    rng, images = np.random.default_rng(0), datasets.mnist(folder)[0]
    return {
        "Gaussian, 20 columns": rng.normal(size=(size, 20)).astype(np.float32),
        "MNIST": (images[rng.choice(len(images), size, replace=False)] / 255).astype(np.float32),
        "Adult": datasets.adult(folder).sample(size, random_state=0),
    }


def speed_rows(folder: Path, n_reference: int, n_rows: int) -> Iterator[tuple]:
    """A table's single rows are dicts, which MMDDriftOnline cannot take."""
    from alibi_detect.cd import MMDDriftOnline

    from mlw_alibi import MLWDriftOnline

    for name, rows in samples(folder, n_reference + n_rows).items():
        reference, stream, is_table = rows[:n_reference], rows[n_reference:], hasattr(rows, "to_dict")
        singles = stream.to_dict("records") if is_table else stream
        calls = {}
        if not is_table:
            peer = MMDDriftOnline(reference, ERT, WINDOW, "pytorch", device="cpu", verbose=False)
            calls["peer"] = partial(feed, peer.predict, singles)
        for mode, settings in MODES.items():
            adapter, core = MLWDriftOnline(reference, verbose=False, **settings), OnlineDetector(reference, **settings)
            calls[mode, 0] = partial(afresh, adapter.reset_state, partial(feed, adapter.predict), singles)
            calls[mode, 1] = partial(afresh, core.reset, partial(feed, core.update), singles)
            calls[mode, 2] = partial(afresh, core.reset, core.update_many, stream)
        rates = {key: n_rows / seconds for key, seconds in timing.median_seconds(calls, repeats=3).items()}
        for mode in MODES:
            peer_cells = ("n/a", "n/a") if is_table else (f"{rates['peer']:,.0f}", rates[mode, 0] / rates["peer"])
            yield name, mode, *(f"{rates[mode, way]:,.0f}" for way in (1, 2, 0)), *peer_cells


def alarm_rows(folder: Path, n_reference: int, n_rows: int) -> Iterator[tuple]:
    """Adult, with every age in months."""
    rows = datasets.adult(folder).sample(n_reference + n_rows, random_state=0)
    reference, stream = rows[:n_reference], rows[n_reference:].assign(age=lambda table: 12 * table["age"])
    records = stream.to_dict("records")
    for mode, settings in MODES.items():
        detector = OnlineDetector(reference, **settings)
        takes = {"update": detector.update, "explained": lambda row, update=detector.update: update(row).explanation}
        calls = {name: partial(afresh, detector.reset, partial(feed, take), records) for name, take in takes.items()}
        seconds = timing.median_seconds(calls | {"start": partial(OnlineDetector, reference, **settings)}, repeats=3)
        yield mode, seconds["start"], *(f"{n_rows / seconds[name]:,.0f}" for name in takes)


def resident_mib() -> float:
    """The present size, on Linux. The peak would hide any growth below what calibration used."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def memory_rows(n_rows: int) -> Iterator[tuple]:
    rng = np.random.default_rng(0)
    detectors = [OnlineDetector(rng.normal(size=(N_REFERENCE, 20)), **settings) for settings in MODES.values()]
    for block in range(1, 101):
        for detector in detectors:
            for rows in np.array_split(rng.normal(size=(n_rows // 100, 20)), 10):
                detector.update_many(rows)
        if block in (1, 10, 50, 100):
            yield f"{detectors[0].time:,}", resident_mib()


def main() -> None:
    parser = timing.parser(__doc__, needs_data=False)
    parser.add_argument("--data", type=Path, help="the folder described in docs/benchmarks.md")
    parser.add_argument("--rows", type=int, default=3000, help="rows in each timed pass")
    parser.add_argument("--memory", type=int, metavar="ROWS", help="instead, follow memory over this many rows")
    given = tiny.parse(parser, rows=5)
    if not (given.data or given.memory):
        parser.error("give --data or --memory")
    print(timing.machine(), end="\n\n")
    if given.memory:
        timing.print_table(("rows", "resident MiB, with a detector of each mode"), memory_rows(given.memory))
        return
    sizes = given.data, 300 if given.tiny else N_REFERENCE, given.rows
    header = "rows", "mode", "update", "update_many", "MLWDriftOnline", "MMDDriftOnline", "ratio of the two"
    timing.print_table(header, speed_rows(*sizes))
    header = "mode", "seconds to start", "rows a second in an alarm", "with each row's explanation"
    timing.print_table(header, alarm_rows(*sizes))


if __name__ == "__main__":
    main()
