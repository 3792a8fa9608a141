"""LandmarkDrift's verdict beside the stock DataDriftPreset's on the same tables, and the section's size."""

import numpy as np
import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset

from benchmarks import tiny
from benchmarks.timing import parser, print_table
from mlw_evidently import LandmarkDrift

NAMES = list("abcdefgh")


def table(rng: np.random.Generator, size: int, correlation: float = 0.8) -> pd.DataFrame:
    """Eight standard normal columns, of which the first two are correlated."""
    values = rng.normal(size=(size, len(NAMES)))
    values[:, 1] = correlation * values[:, 0] + np.sqrt(1 - correlation**2) * values[:, 1]
    return pd.DataFrame(values, columns=NAMES)


def flipped(rng: np.random.Generator, size: int) -> pd.DataFrame:
    return table(rng, size, correlation=-0.8)


def new_segment(rng: np.random.Generator, size: int) -> pd.DataFrame:
    """3% of the rows have c, d and e all near 2, a value that each column often takes by itself."""
    rows, segment = table(rng, size), rng.choice(size, round(0.03 * size), replace=False)
    rows.loc[segment, ["c", "d", "e"]] = rng.normal(2, 0.25, (len(segment), 3))
    return rows


PROBLEMS = {
    "no drift": (table, set()),
    "flipped correlation": (flipped, {"a", "b"}),
    "new segment, 3% of rows": (new_segment, {"c", "d", "e"}),
}


def verdicts(reference: pd.DataFrame, current: pd.DataFrame, changed: set[str]) -> list[bool]:
    """The stock preset's dataset drift and any of its columns' drift; our drift, and whether we explain it."""
    snapshot = Report([LandmarkDrift(n_jobs=1), DataDriftPreset()]).run(current, reference)
    ours, stock = snapshot.dict()["metrics"][:2]
    named = {feature["name"] for finding in ours["findings"][:1] for feature in finding["features"][: len(changed)]}
    explained = bool(changed) and named == changed
    return [stock["value"]["share"] >= 0.5, stock["value"]["count"] > 0, ours["is_drift"], explained]


def section_kb(reference: pd.DataFrame, current: pd.DataFrame) -> int:
    pages = (Report(metrics).run(current, reference).get_html_str(False) for metrics in ([LandmarkDrift()], []))
    ours, empty = (len(page.encode()) for page in pages)
    return round((ours - empty) / 1000)


def main() -> None:
    arguments = parser(__doc__, needs_data=False)
    arguments.add_argument("--trials", type=int, default=10)
    arguments.add_argument("--rows", type=int, default=2000, help="in each sample")
    options = tiny.parse(arguments, trials=1, rows=30)

    rows = []
    for name, (make, changed) in PROBLEMS.items():
        rngs = map(np.random.default_rng, range(options.trials))
        counts = np.sum([verdicts(table(rng, options.rows), make(rng, options.rows), changed) for rng in rngs], axis=0)
        rows.append([name, *(f"{count} of {options.trials}" for count in counts)])
    print_table(["data", "stock: dataset drift", "stock: any column", "ours: drift", "ours: right columns"], rows)

    rng = np.random.default_rng(0)
    sizes = [options.rows, 10 * options.rows, 100 * options.rows]
    print_table(["rows a side", "kB added"], [[n, section_kb(table(rng, n), flipped(rng, n))] for n in sizes])


if __name__ == "__main__":
    main()
