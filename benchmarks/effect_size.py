"""How close the effect size comes to a known total variation, and how often its interval's low end is above it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, stats

from benchmarks import timing, tiny
from mlw_plugins import detect

TRUTH = 0.1
SHIFT = 2 * stats.norm.ppf((1 + TRUTH) / 2)

Change = Callable[[np.random.Generator, np.ndarray], np.ndarray]


def scale_for(width: int) -> float:
    """The factor on ``width`` normal columns at which the total variation is TRUTH."""

    def total_variation(scale: float) -> float:
        crossing = 2 * width * np.log(scale) / (1 - scale**-2)
        return float(stats.chi2.cdf(crossing, width) - stats.chi2.cdf(crossing / scale**2, width))

    return float(optimize.brentq(lambda scale: total_variation(scale) - TRUTH, 1.0001, 3))


def _direction(rng: np.random.Generator, width: int) -> np.ndarray:
    vector = rng.normal(size=width)
    return vector / np.linalg.norm(vector)


def _cluster(rng: np.random.Generator, rows: np.ndarray) -> np.ndarray:
    return np.where(rng.random((len(rows), 1)) < TRUTH, rows / 2 + 8 * _direction(rng, rows.shape[1]), rows)


def _is_first(rows: np.ndarray) -> np.ndarray:
    return np.arange(rows.shape[1]) == 0


CHANGES: dict[str, Change] = {
    "none": lambda rng, rows: rows,
    "shift of one column": lambda rng, rows: rows + SHIFT * _is_first(rows),
    "shift of all": lambda rng, rows: rows + SHIFT * _direction(rng, rows.shape[1]),
    "scale of one column": lambda rng, rows: rows * scale_for(1) ** _is_first(rows),
    "scale of all": lambda rng, rows: rows * scale_for(rows.shape[1]),
    "cluster": _cluster,
    "new level": lambda rng, rows: rows,
}


def draw(rng: np.random.Generator, change: str, rows: int, width: int, mixed: bool) -> list[Any]:
    """Normal columns. A mixed table has every other one lognormal, and two categories and a column with gaps too."""
    pair = [rng.normal(size=(rows, width)), CHANGES[change](rng, rng.normal(size=(rows, width)))]
    if not (mixed or change == "new level"):
        return pair
    for side, values in enumerate(pair):
        values[:, ::2] = np.exp(values[:, ::2] / 2) if mixed else values[:, ::2]
        table = (
            pd.DataFrame(values).add_prefix("x").assign(plan=rng.choice(list("abcd"), rows, p=[0.5, 0.3, 0.15, 0.05]))
        )
        table.loc[rng.random(rows) < TRUTH * (side and change == "new level"), "plan"] = "new"
        if mixed:
            table["city"] = rng.choice([f"city {letter}" for letter in "abcdefghijklmnopqrst"], rows)
            table["age"] = np.where(rng.random(rows) < 0.1, np.nan, rng.integers(18, 80, rows))
        pair[side] = table
    return pair


def accuracy(trials: int, widths: list[int], rows: int) -> None:
    shapes, table = [*((width, False) for width in widths), (6, True)], []
    for number, change in enumerate(CHANGES):
        cells = []
        for width, mixed in shapes:
            pairs = (draw(np.random.default_rng([number, width, k]), change, rows, width, mixed) for k in range(trials))
            sizes = np.array([detect(*pair).effect_size for pair in pairs])
            cells.append(f"{sizes.mean():.3f} ({sizes.min():.3f} to {sizes.max():.3f})")
        table.append([change, *cells])
    timing.print_table(["change", *(f"{width} columns" for width in widths), "mixed table"], table)


def coverage(trials: int) -> None:
    """Rows of a group share half of their variance. Each row is still standard normal, so the truth is the same."""
    table = []
    for case, m, n, size in (
        ("500 rows a side", 500, 500, 1),
        ("1,000 and 50", 1000, 50, 1),
        ("25 groups of 20", 500, 500, 20),
    ):
        cells = []
        for shift in (0, 1):
            truth, misses = 2 * stats.norm.cdf(shift / 2) - 1, []
            for trial in range(trials):
                rng, groups = np.random.default_rng([m, size, shift, trial]), np.arange(m + n) // size
                rows = (rng.normal(size=(m + n, 3)) + rng.normal(size=(m + n, 3))[groups]) / np.sqrt(2)
                rows[m:, 0] += shift
                labels = (groups[:m], groups[m:]) if size > 1 else None
                low, high = detect(rows[:m], rows[m:], groups=labels, seed=trial, n_jobs=1).effect_interval
                misses.append([low > truth, high < truth])
            cells += [f"{share:.1%}" for share in np.mean(misses, axis=0)[: 1 + shift]]
        table.append([case, *cells])
    timing.print_table(["case", "no drift: low is above 0", "shift: low is above", "shift: high is below"], table)


def main() -> None:
    parser = timing.parser(__doc__, needs_data=False)
    parser.add_argument("part", choices=["accuracy", "coverage"])
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--widths", type=int, nargs="*", default=[1, 10, 50])
    parser.add_argument("--rows", type=int, default=20_000)
    arguments = tiny.parse(parser, trials=1, widths=[2], rows=200)
    if arguments.part == "accuracy":
        accuracy(arguments.trials, arguments.widths, arguments.rows)
    else:
        coverage(arguments.trials)


if __name__ == "__main__":
    main()
