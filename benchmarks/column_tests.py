"""The column tests' false alarms, their power beside Kolmogorov-Smirnov or chi-squared tests, and their CPU time."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks import datasets, timing
from benchmarks.real_problems import real_problems
from mlw_plugins import Options
from mlw_plugins.explain.column_tests import compare_columns
from mlw_plugins.pipelines.pooling import make_pool
from mlw_plugins.scans.levels import scan_levels
from mlw_plugins.scans.pool import Pool
from mlw_plugins.sources.samples import open_sample

ALPHA = 0.05


def pool_of(reference: Any, current: Any, groups: np.ndarray | None = None, **options: Any) -> Pool:
    """The rows and their labellings, without the cost of an overall test."""
    samples = open_sample(reference, "the reference", None), open_sample(current, "the current data", None)
    return make_pool(samples, groups, (), Options(n_jobs=1, **options))


def bonferroni_flags(reference: pd.DataFrame, current: pd.DataFrame) -> bool:
    """As alibi-detect's TabularDrift, with gaps dropped."""
    p_values = []
    for name in reference:
        first, second = reference[name].dropna().to_numpy(), current[name].dropna().to_numpy()
        if first.dtype.kind in "iuf":
            p_values.append(stats.ks_2samp(first, second, method="asymp").pvalue)
        else:
            codes, levels = pd.factorize(np.concatenate([first, second]))
            table = [np.bincount(part, minlength=len(levels)) for part in np.split(codes, [len(first)])]
            p_values.append(stats.chi2_contingency(table).pvalue)
    return bool(min(p_values) < ALPHA / len(p_values))


def power(folder: Path, trials: int) -> None:
    table = []
    for number, problem in enumerate(real_problems(folder)):
        flags = []
        for trial in range(trials):
            pair = problem.draw(np.random.default_rng([number, trial]))
            flags.append([bool(compare_columns(pool_of(*pair, seed=trial)).drifted), bonferroni_flags(*pair)])
        table.append([problem.name, *np.mean(flags, axis=0).tolist()])
    timing.print_table(["problem", "column_tests", "Bonferroni"], table)


def false_alarms(trials: int) -> None:
    """30 correlated columns, of which ten are skewed and ten have few values. The first is shifted."""
    table = []
    for case, m, n, size in (
        ("500 rows a side", 500, 500, 1),
        ("2,000 and 100", 2000, 100, 1),
        ("groups of 10", 600, 600, 10),
    ):
        flags = []
        for trial in range(trials):
            rng, groups = np.random.default_rng([m, trial]), np.arange(m + n) // size
            rows = rng.normal(size=(m + n, 30)) + rng.normal(size=(m + n, 30))[groups] + rng.normal(size=(m + n, 1))
            rows[m:, 0] += 1
            rows[:, 10:20], rows[:, 20:] = np.exp(rows[:, 10:20]), np.round(rows[:, 20:] / 3)
            drifted = compare_columns(pool_of(rows[:m], rows[m:], groups if size > 1 else None, seed=trial)).drifted
            flags.append(["0" in drifted, bool(set(drifted) - {"0"})])
        table.append([case, *(f"{share:.1%}" for share in np.mean(flags, axis=0))])
    timing.print_table(["case", "the drifted column is flagged", "an unchanged one is"], table)


def speed(folder: Path) -> None:
    flights, images = next(p for p in real_problems(folder) if p.name == "flights, July"), datasets.mnist(folder)[0]
    cases = {
        "5,000 flights": (flights.usual.sample(5000, random_state=0), flights.other.sample(5000, random_state=0)),
        **{f"{n:,} MNIST images": (images[:n], images[n : 2 * n]) for n in (200, 2000)},
    }
    table = []
    for case, pair in cases.items():
        pool, times = pool_of(*pair), []
        scan_levels(pool)  # The overall test has done this, and drawn the labellings.
        for _ in range(8):
            started = time.process_time()
            compare_columns(pool)
            times.append(time.process_time() - started)
        table.append([case, round(1000 * float(np.median(times[1:])))])
    print(timing.machine())
    timing.print_table(["rows a side", "CPU milliseconds"], table)


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("part", choices=["level", "power", "speed"])
    parser.add_argument("--trials", type=int, default=400)
    arguments = parser.parse_args()
    if arguments.part == "level":
        false_alarms(arguments.trials)
    elif arguments.part == "power":
        power(arguments.data, arguments.trials)
    else:
        speed(arguments.data)


if __name__ == "__main__":
    main()
