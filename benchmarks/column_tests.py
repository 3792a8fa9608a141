"""The column tests' false alarms, and their power beside Kolmogorov-Smirnov or chi-squared tests."""

from pathlib import Path

import numpy as np

from benchmarks import peers, timing, tiny
from benchmarks.real_problems import real_problems
from mlw_plugins import detect

ALPHA = 0.05


def power(folder: Path, trials: int) -> None:
    table = []
    for number, problem in enumerate(real_problems(folder)):
        flags = []
        for trial in range(trials):
            pair = problem.draw(np.random.default_rng([number, trial]))
            drifted = detect(*pair, seed=trial, n_jobs=1).column_tests.drifted
            flags.append([bool(drifted), peers.by_column(*pair) < ALPHA])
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
            labels = (groups[:m], groups[m:]) if size > 1 else None
            drifted = detect(rows[:m], rows[m:], groups=labels, seed=trial, n_jobs=1).column_tests.drifted
            flags.append(["0" in drifted, bool(set(drifted) - {"0"})])
        table.append([case, *(f"{share:.1%}" for share in np.mean(flags, axis=0))])
    timing.print_table(["case", "the drifted column is flagged", "an unchanged one is"], table)


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("part", choices=["level", "power"])
    parser.add_argument("--trials", type=int, default=400)
    arguments = tiny.parse(parser, trials=1)
    if arguments.part == "level":
        false_alarms(arguments.trials)
    else:
        power(arguments.data, arguments.trials)


if __name__ == "__main__":
    main()
