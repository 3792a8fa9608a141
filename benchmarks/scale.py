"""Time and memory against the number of rows, beside the peers. Each case runs in a process of its own."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks import peers, timing, tiny
from mlw_plugins import MLW, detect

CLUSTER_SHARE = 0.005
CASES = [
    *(("default", rows, 32) for rows in (1000, 3000, 10_000, 100_000, 1_000_000)),
    *(("default", rows, 64) for rows in (20_000, 200_000)),
    ("default, all rows", 1_000_000, 32),
    ("MLW, every candidate", 10_000, 784),
    *(("KSDrift", rows, 32) for rows in (1000, 10_000, 100_000, 1_000_000)),
    *(("MMDDrift", rows, 32) for rows in (1000, 3000, 10_000)),
]


def samples(rows: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Normal rows, with a tight cluster planted inside the bulk of the current ones."""
    rng = np.random.default_rng([rows, width])
    reference, current = rng.standard_normal((2, rows, width), dtype=np.float32)
    size = round(CLUSTER_SHARE * rows)
    current[:size] = 0.35 * current[:size] + rng.normal(scale=0.8, size=width)
    return reference, current


def measure(name: str, rows: int, width: int) -> list[object]:
    results = []
    run = {
        "default": lambda x, y: results.append(detect(x, y)),
        "default, all rows": lambda x, y: results.append(detect(x, y, n_permutations=199)),
        "MLW, every candidate": lambda x, y: results.append(detect(x, y, method=MLW(n_candidates=None))),
        "KSDrift": peers.ks_drift,
        "MMDDrift": lambda x, y: peers.mmd_drift(x, y, n_permutations=100),
    }[name]
    run(
        *samples(6500 if name.startswith("default") and rows > 6000 else 200, 2)
    )  # Imports and compilation are not measured.
    pair = samples(rows, width)
    seconds, input_mib = timing.seconds(lambda: run(*pair)), 2 * pair[0].nbytes / 2**20
    first = results[-1].landmarks[0] if results else None
    placed = (
        "" if first is None else "yes" if first.sample == "current" and first.position < CLUSTER_SHARE * rows else "no"
    )
    return [name, rows, width, seconds, round(input_mib), round(timing.peak_mib()), placed]


def plot(table: list[list[object]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    lines = {
        "default": ("mlw-plugins, explained", "#ed0400"),
        "MMDDrift": ("MMDDrift", "#4d4d4d"),
        "KSDrift": ("KSDrift (one column at a time)", "#a0a0a0"),
    }
    for name, (label, colour) in lines.items():
        axes.loglog(
            *zip(*((row[1], row[3]) for row in table if row[0] == name and row[2] == 32), strict=True),
            "o-",
            color=colour,
            label=label,
        )
    axes.set(xlabel="rows a side, 32 columns", ylabel="seconds")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = timing.parser(__doc__, needs_data=False)
    parser.add_argument("--plot", type=Path)
    arguments = tiny.parse(parser)
    if arguments.tiny:  # Starting a process would take longer than its case.
        table = [measure(name, 200, 32) for name in dict.fromkeys(case[0] for case in CASES)]
    else:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as process:
            table = [process.submit(measure, *case).result() for case in CASES]
    print(timing.machine(), "\n")
    timing.print_table(
        ["test", "rows a side", "columns", "seconds", "input, MiB", "peak, MiB", "landmark in the cluster"], table
    )
    if arguments.plot:
        plot(table, arguments.plot)


if __name__ == "__main__":
    main()
