"""What it costs to compare a table's free text by default, and what it finds."""

import zlib
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from tqdm import trange

from benchmarks import datasets, problems, tiny
from benchmarks.new_topics import draw
from benchmarks.real_problems import real_problems
from benchmarks.timing import parser, print_table
from mlw_plugins import detect

Tables = tuple[pd.DataFrame, pd.DataFrame]
Maker = Callable[[np.random.Generator], Tables]
_SYNTHETIC = "outlier-modes", "small-cluster", "mean", "correlation", "blobs"
_ROWS = 500


def with_text(rng: np.random.Generator, tables: Tables, arguments: Namespace, share: float = 0) -> Tables:
    """A column of random queries. In the current table, ``share`` of them have an intent that the reference lacks."""
    texts, labels = datasets.banking(arguments.data)
    tables = tuple(pd.DataFrame(table)[: arguments.most].rename(columns=str) for table in tables)
    each = round(share * len(tables[1]))
    positions = draw(rng, labels, rng.choice(np.unique(labels), int(each > 0)), each, tuple(map(len, tables)))
    return tuple(table.assign(message=texts[own]) for table, own in zip(tables, positions, strict=True))


def halves(rng: np.random.Generator, table: pd.DataFrame, arguments: Namespace) -> Tables:
    rows = table.iloc[rng.permutation(len(table))[: 2 * min(_ROWS, arguments.most)]]
    return rows[::2], rows[1::2]


def drifts(arguments: Namespace) -> Iterator[tuple[str, Maker]]:
    def synthetic(name: str, rng: np.random.Generator) -> Tables:
        return with_text(rng, problems.NINE[name](rng, 0, arguments.data)[:2], arguments)

    yield from ((name, partial(synthetic, name)) for name in _SYNTHETIC)
    for problem in real_problems(arguments.data):
        yield problem.name, lambda rng, problem=problem: with_text(rng, problem.draw(rng), arguments)


def rates(name: str, make: Maker, column: str, trials: int) -> list[float]:
    """How often there is an alarm with the text left out, and with the default, on the same draws."""
    alarms = np.zeros(2)
    for trial in trange(trials, desc=name, leave=False, disable=None):
        tables = make(np.random.default_rng([zlib.crc32(name.encode()), trial]))
        for at, types in enumerate(({column: "form"}, None)):
            alarms[at] += detect(*tables, column_types=types, explain=False, n_jobs=1).is_drift
    return (alarms / trials).tolist()


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--trials", type=int, default=50, help="for each drift; there are five times as many of none")
    options.add_argument("--most", type=int, default=1000, help="rows in each sample")
    arguments = tiny.parse(options, trials=1, most=40)
    header, trials = ["text left out", "text compared"], arguments.trials

    rows = [[name, *rates(name, make, "message", trials)] for name, make in drifts(arguments)]
    print(f"Power for a drift in the other columns, beside text that does not drift; {trials} trials.\n")
    print_table(["problem", *header], [*rows, ["mean", *(f"{m:.3f}" for m in np.mean([r[1:] for r in rows], axis=0))]])

    adult, rescues = datasets.adult(arguments.data), pd.read_csv(arguments.data / "london_animal_rescues.csv")

    def census(share: float, rng: np.random.Generator) -> Tables:
        return with_text(rng, halves(rng, adult, arguments), arguments, share)

    others = {
        "no drift: Adult with queries": (partial(census, 0), "message", 5 * trials),
        "no drift: animal rescues": (lambda rng: halves(rng, rescues, arguments), "final description", 5 * trials),
        "Adult with a new intent in 6% of the queries": (partial(census, 0.06), "message", trials),
    }
    rows = [[name, case[2], *(f"{rate:.3f}" for rate in rates(name, *case))] for name, case in others.items()]
    print_table(["alarms", "trials", *header], rows)


if __name__ == "__main__":
    main()
