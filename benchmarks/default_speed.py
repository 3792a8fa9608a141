"""The default call, with its explanation, beside the peers' default calls: with drift, and without."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import datasets, peers, timing, tiny
from mlw_plugins import Detector, detect, monitor
from mlw_plugins.runtime.workers import Workers

Case = tuple[str, str, bool, Callable[[], object], Callable[[], object]]  # Name, peer, drift, our call, the peer's.


def images(folder: Path, scale: float) -> Iterator[Case]:
    pixels, digits = datasets.mnist(folder)
    for rows in (round(200 * scale), round(2000 * scale)):
        for share in (0.3, 0.1):
            rng = np.random.default_rng(0)
            first = datasets.draw_by_class(rng, digits, np.full(10, 0.1), rows)
            second = datasets.draw_by_class(rng, digits, datasets.class_shares(4, share), rows, taken=first)
            x, y = (pixels[at].astype(np.float32) / 255 for at in (first, second))
            calls = partial(detect, x, y), partial(peers.mmd_drift, x, y, 100)
            yield f"{rows:,} MNIST images a side", "MMDDrift", share > 0.1, *calls


def flights(folder: Path, scale: float) -> Iterator[Case]:
    table = datasets.flights(folder)
    spring, summer = (table[table["month"].between(*months)] for months in ((3, 5), (6, 8)))
    for rows in (round(5000 * scale), round(25_000 * scale**2)):
        pair = pd.concat([season.sample(rows, random_state=0) for season in (spring, summer)], ignore_index=True)
        pair = pair.drop(columns=["year", "month", "day", "time_hour", "tailnum"])
        for drift, both in ((True, pair), (False, pair.sample(frac=1, random_state=0))):
            samples = both[:rows], both[rows:]
            calls = partial(detect, *samples), partial(peers.data_drift_preset, *samples)
            yield f"{rows:,} flights a side", "DataDriftPreset", drift, *calls


def threads(folder: Path, scale: float) -> Iterator[Case]:
    """The last case is the most that the machine allows: sorting that needs no GIL and shares nothing."""
    for name, _, drift, ours, _ in list(flights(folder, scale))[2:]:
        yield f"{name}, two threads", "one thread", drift, partial(ours, n_jobs=2), partial(ours, n_jobs=1)
    parts = list(np.random.default_rng(0).random((round(40 * scale), 500_000)))
    calls = (lambda count=count: sum(map(len, Workers(count).map(np.sort, parts, "Sorting"))) for count in (2, 1))
    yield "NumPy's sort, two threads", "one thread", False, *calls


def batches(folder: Path, scale: float) -> Iterator[Case]:
    table = datasets.flights(folder).sample(frac=1, random_state=0)
    reference, batch = table[: round(2000 * scale)], table[-100:]
    (detector := Detector(reference)).detect(table[-200:-100])
    calls = partial(detector.detect, batch), partial(detect, reference, batch)
    yield f"a Detector of {len(reference):,} flights, 100 more", "detect", False, *calls


def bikes(folder: Path, scale: float) -> Iterator[Case]:
    table = pd.read_csv(folder / "bike_hour.csv")
    shuffled = table.sample(frac=1, random_state=0, ignore_index=True).assign(dteday=table["dteday"])
    for drift, rows in ((True, table), (False, shuffled)):
        first, *later = (month.drop(columns="dteday") for _, month in rows.groupby(rows["dteday"].str[:7]))

        def in_a_loop(first: pd.DataFrame = first, later: list[pd.DataFrame] = later) -> object:
            return [peers.data_drift_preset(first, month) for month in later]

        ours = partial(monitor, rows, time="dteday", window="month")
        yield "monitor, bike rentals by month", "DataDriftPreset", drift, ours, in_a_loop


def column(folder: Path, scale: float) -> Iterator[Case]:
    """Time should not fall where the linear form takes over, at 12,000 rows."""
    values = np.random.default_rng(0).normal(size=(13_000, 1))
    for shift in (0.3, 0.0):
        sizes = round(1000 * scale), round(1300 * scale)
        calls = (partial(detect, values[:rows] + shift, values[rows : 10 * rows]) for rows in sizes)
        yield "one column, 1,000 rows against 9,000", "1,300 against 11,700", shift > 0, *calls


GROUPS = {group.__name__: group for group in (images, flights, threads, batches, bikes, column)}


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = tiny.parse(parser, repeats=1, only=["images", "flights", "threads", "batches", "column"])
    rows = []
    for group in arguments.only:
        for name, peer, drift, ours, theirs in GROUPS[group](arguments.data, 0.1 if arguments.tiny else 1):
            repeats = arguments.repeats * (7 if not arguments.tiny and timing.seconds(theirs) < 0.3 else 1)
            own, other = timing.median_seconds({"ours": ours, "theirs": theirs}, repeats).values()
            rows.append([name, "yes" if drift else "no", f"{own:.3f}", peer, f"{other:.3f}", other / own])
    print(timing.machine(), "\n")
    timing.print_table(["the default call", "drift", "seconds", "peer", "seconds", "times as fast"], rows)


if __name__ == "__main__":
    main()
