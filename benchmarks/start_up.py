"""How soon the command answers, beside the imports that it cannot do without; and the first run's compilation."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import datasets, timing, tiny


def python(*arguments: object, **variables: str) -> None:
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, env=os.environ | variables)
    if done.returncode not in (0, 1) or b"Traceback" in done.stderr:  # The command gives 1 for drift.
        raise RuntimeError(done.stderr.decode())


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=7)
    arguments = tiny.parse(parser, repeats=1)
    with TemporaryDirectory() as folder:
        files, census = [Path(folder, name) for name in ("old.csv", "new.csv")], datasets.adult(arguments.data)
        census[:1000].to_csv(files[0], index=False)
        census[census["age"] > 30][-1000:].to_csv(files[1], index=False)
        compare = partial(python, "-m", "mlw_cli", "compare", *files)
        pairs = {
            "--help": (partial(python, "-m", "mlw_cli", "--help"), "import pandas"),
            "compare, 1,000 rows a side": (compare, "import pandas, numba"),
        }
        rows = []
        for name, (call, floor) in pairs.items():
            calls = {"ours": call, "floor": partial(python, "-c", floor)}
            own, least = timing.median_seconds(calls, arguments.repeats).values()
            rows.append([name, own, floor, least, own / least])
        if not arguments.tiny:
            first = timing.seconds(partial(compare, NUMBA_CACHE_DIR=folder))
            rows.append(["the same, before anything is compiled", first, floor, least, first / least])
    print(timing.machine(), "\n")
    timing.print_table(["mlw-drift", "seconds", "floor", "seconds", "ratio"], rows)


if __name__ == "__main__":
    main()
