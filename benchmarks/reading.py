"""How the time and memory to read a file grow with it, beside pandas.

python -m benchmarks.reading
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import timing, tiny

CHILD = """
from benchmarks.timing import peak_mib
import time, pandas, clevercsv, mlw_plugins, mlw_plugins.sources.readers.formats
before, start = peak_mib(), time.perf_counter()
{}
print([time.perf_counter() - start, peak_mib() - before])
"""
FORMS = {
    "plain.csv": (lambda rows, path: rows.to_csv(path, index=False), "read_csv({!r})"),
    "german.csv": (
        lambda rows, path: rows.to_csv(path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M"),
        "read_csv({!r}, sep=';', decimal=',', parse_dates=['time'], dayfirst=True)",
    ),
    "lines.jsonl": (
        lambda rows, path: rows.to_json(path, orient="records", lines=True, date_format="iso"),
        "read_json({!r}, lines=True)",
    ),
}


def table(n_rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    numbers = {f"x{at}": rng.normal(500, 300, n_rows).round(2) for at in range(6)}
    levels = {f"c{at}": rng.choice([f"level {own}" for own in range(30)], n_rows) for at in range(3)}
    return pd.DataFrame({"time": pd.date_range("2024-01-13", periods=n_rows, freq="7s"), **numbers, **levels})


def cost(call: str) -> list[float]:
    return json.loads(subprocess.check_output([sys.executable, "-c", CHILD.format(call)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=[*FORMS])
    arguments, lines = tiny.parse(parser, rows=[50], forms=["german.csv"]), []
    with TemporaryDirectory() as folder:
        for name in arguments.forms:
            for n_rows in arguments.rows:
                FORMS[name][0](table(n_rows), path := str(Path(folder, name)))
                own, peer = cost(f"mlw_plugins.open_file({path!r})"), cost("pandas." + FORMS[name][1].format(path))
                lines.append([name, f"{n_rows:,}", Path(path).stat().st_size / 2**20, *own, own[0] / peer[0]])
    timing.print_table(["file", "rows", "MiB on disk", "seconds", "MiB in memory", "times pandas' time"], lines)


if __name__ == "__main__":
    main()
