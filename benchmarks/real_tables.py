"""Split every table in the data folder at random in two, save the halves as CSV, and compare them with no options.

No drift is the right verdict, apart from one table in twenty by chance.
"""

import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import parser, print_table
from mlw_plugins import detect, open_file

TABLES = (".csv", ".data", ".test")


def compare_halves(path: Path, folder: Path) -> list[object]:
    source = open_file(path)
    table = source.take(np.arange(source.n_rows))
    halves = folder / "reference.csv", folder / "current.csv"
    for half, positions in zip(
        halves, np.array_split(np.random.default_rng(0).permutation(len(table)), 2), strict=True
    ):
        table.iloc[positions].to_csv(half, index=False)
    result = detect(*halves)
    return [path.name, f"{len(table):,}", table.shape[1], result.p_value, left_out(result.warnings)]


def left_out(warnings: Sequence[Any]) -> str:
    kinds = defaultdict(list)
    for warning in warnings:
        if warning.code == "form-only":
            kinds[warning.fields["kind"]].append(warning.fields["name"])
        elif warning.code in ("constant", "empty"):
            kinds[warning.code].append(warning.fields["names"].replace("'", ""))
    return "; ".join(f"{', '.join(names)} ({kind})" for kind, names in kinds.items())


def main() -> None:
    paths = [path for path in sorted(parser(__doc__).parse_args().data.iterdir()) if path.suffix in TABLES]
    with tempfile.TemporaryDirectory() as folder:
        rows = [compare_halves(path, Path(folder)) for path in paths]
    print_table(["table", "rows", "columns", "p", "values left out"], rows)


if __name__ == "__main__":
    main()
