"""The CPU time of the command in a new process, against that of importing the libraries that it cannot do without."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import timing, tiny


def cpu_seconds(arguments: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)
    if done.returncode > 1 or done.stderr:  # 1 means drift.
        raise RuntimeError(done.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def write_table(path: Path, n_rows: int, shift: float, seed: int) -> str:
    rng = np.random.default_rng(seed)
    numbers = {"x": rng.normal(shift, size=n_rows), "y": rng.exponential(size=n_rows), "n": rng.poisson(4, n_rows)}
    pd.DataFrame(numbers).assign(kind=rng.choice(list("abcd"), n_rows)).to_csv(path, index=False)
    return str(path)


def main() -> None:
    parser = timing.parser(__doc__, needs_data=False)
    parser.add_argument("--repeats", type=int, default=7, help="the fastest counts, so the first may compile")
    given = tiny.parse(parser, repeats=1)
    with tempfile.TemporaryDirectory() as folder:
        reference, same, drifted = (
            write_table(Path(folder, f"{seed}.csv"), 1000, shift, seed) for seed, shift in enumerate((0, 0, 0.5))
        )
        cases = [
            ("--help", ["--help"], "import pandas"),
            ("compare, with drift", ["compare", reference, drifted], "import pandas, numba"),
            ("compare, without drift", ["compare", reference, same], "import pandas, numba"),
        ]
        rows = []
        for name, arguments, imports in cases[: 1 if given.tiny else None]:
            turns = [
                (cpu_seconds(["-m", "mlw_cli", *arguments]), cpu_seconds(["-c", imports])) for _ in range(given.repeats)
            ]
            own, floor = np.min(turns, axis=0).tolist()
            rows.append([name, own, imports, floor, own / floor])
    timing.print_table(["command", "CPU seconds", "against", "CPU seconds", "ratio"], rows)


if __name__ == "__main__":
    main()
