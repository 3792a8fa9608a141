"""OnlineDetector at alpha = 0.01 on real tables in their own order, and on rare faults in independent rows.

python -m benchmarks.online_streams --data FOLDER [real | peers | rare]
"""

from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import timing, tiny
from benchmarks.streams import STREAMS
from mlw_plugins import OnlineDetector

ALPHA, WITHIN = 0.01, 300


def pieces(
    name: str, data: Path, count: int, n_reference: int, n_rows: int
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    rows = STREAMS[name].read(data).sort_values("time", kind="stable").drop(columns="time").reset_index(drop=True)
    rows = (
        rows if len(rows) >= n_reference + n_rows else rows.sample(n_reference + n_rows, replace=True, random_state=0)
    )
    for start in np.linspace(0, len(rows) - n_reference - n_rows, count).astype(int):
        yield rows[start : start + n_reference], rows[start + n_reference : start + n_reference + n_rows]


def faults(rows: pd.DataFrame, first: int, rng: np.random.Generator) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each from row ``first`` on, in a random column that it changes in most rows."""
    changes = {
        "rescaled": (rows.select_dtypes("number"), lambda cells: cells * 100),
        "emptied": (rows, lambda cells: cells.where(cells.isna())),
        "respelt": (rows.select_dtypes(exclude=["number", "bool", "datetime"]), lambda cells: "x_" + cells),
    }
    for kind, (table, change) in changes.items():
        changed = {name: change(cells[first:]) for name, cells in table.items() if cells[first:].notna().mean() > 0.5}
        if names := [name for name, own in changed.items() if (own != rows[name][first:]).mean() > 0.5]:
            name = names[rng.integers(len(names))]
            yield (
                kind,
                rows.assign(**{name: pd.concat([rows[name][:first].astype(object), changed[name].astype(object)])}),
            )


def real(streams: list[tuple[pd.DataFrame, pd.DataFrame]]) -> list[str]:
    rng, quiet, caught = np.random.default_rng(0), [], {"rescaled": [], "emptied": [], "respelt": []}
    for reference, rows in streams:
        detector, first = OnlineDetector(reference, alpha=ALPHA, progress=False), int(rng.integers(len(rows) // 2))
        quiet.append(detector.update_many(rows)[-1].is_drift)
        for kind, broken in faults(rows.reset_index(drop=True), first, rng):
            detector.reset()
            if not (results := detector.update_many(broken[: first + WITHIN]))[first].is_drift:
                caught[kind].append(results[-1].is_drift)
    return [f"{sum(own)} of {len(own)}" for own in (quiet, *caught.values())]


def peers(streams: list[tuple[pd.DataFrame, pd.DataFrame]]) -> list[str]:
    """On standardised numbers. MMD's run time is five streams, as a longer one takes too long to calibrate."""
    from alibi_detect.cd import MMDDriftOnline
    from river.drift import ADWIN

    of_mmd, of_adwin = [], []
    for reference, rows in streams:
        numbers = reference.select_dtypes("number")
        x, y = (
            ((own[numbers.columns] - numbers.mean()) / numbers.std()).fillna(0).clip(-9, 9).to_numpy()
            for own in (reference, rows)
        )
        mmd = MMDDriftOnline(
            x[:: len(x) // 300].astype("f4"), 5 * len(y), 10, "pytorch", n_bootstraps=6 * len(y), verbose=False
        )
        of_mmd.append(any(mmd.predict(row)["data"]["is_drift"] for row in y.astype("f4")))
        alarms = []
        for column in np.vstack([x, y]).T:
            adwin = ADWIN()
            alarms += [adwin.update(value) or adwin.drift_detected for value in column.tolist()][len(x) :]
        of_adwin.append(any(alarms))
    return [f"{sum(own)} of {len(own)}" for own in (of_mmd, of_adwin)]


def orders(rng: np.random.Generator, n: int) -> pd.DataFrame:
    cities = rng.choice(["Oslo", "Lima", "Pune", "Kobe"], n).astype(object)
    return pd.DataFrame({"price": rng.lognormal(3, 0.5, n), "items": rng.poisson(3, n), "city": cities})


def rare(n_reference: int, n_streams: int) -> list[object]:
    caught = []
    for rng in map(np.random.default_rng, range(n_streams)):
        detector, rows = OnlineDetector(orders(rng, n_reference), alpha=ALPHA), orders(rng, 2000)
        draws = rng.random(len(rows))
        streams = (
            rows.assign(price=rows["price"] * np.where(draws < 0.01, 1000, 1)),
            rows.assign(city=rows["city"].mask(draws < 0.02, "Graz")),
        )
        caught.append([deepcopy(detector).update_many(own)[-1].is_drift for own in (rows, *streams)])
    return [f"{n_reference:,}", *np.mean(caught, axis=0)]


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("part", nargs="?", choices=["real", "peers", "rare"], default="real")
    parser.add_argument("--tables", nargs="+", choices=STREAMS, default=[*STREAMS])
    parser.add_argument("--streams", type=int, default=10, help="of each table; ten times as many for rare faults")
    parser.add_argument("--reference", type=int, default=8000)
    parser.add_argument("--rows", type=int, default=1000)
    given = tiny.parse(parser, tables=["hotel"], streams=1, reference=500, rows=100)
    if given.part == "rare":
        lines = [rare(size, 10 * given.streams) for size in (1000, 2000, 5000)]
        return timing.print_table(["reference", "untouched", "1% times 1,000", "a new level in 2%"], lines)
    run = {"real": real, "peers": peers}[given.part]
    lines = [
        [name, *run([*pieces(name, given.data, given.streams, given.reference, given.rows)])] for name in given.tables
    ]
    header = ["untouched", "rescaled", "emptied", "respelt"] if run is real else ["MMDDriftOnline", "ADWIN"]
    return timing.print_table(["table", *header], lines)


if __name__ == "__main__":
    main()
