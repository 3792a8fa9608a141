"""False alarms of the default method on pairs of samples with no drift."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from benchmarks import datasets, timing, tiny
from mlw_plugins import detect

Rows = Callable[[np.random.Generator, int, Path], Any]


def census(rng: np.random.Generator, size: int, folder: Path) -> Any:
    return datasets.adult(folder).sample(size, random_state=rng)


# How the pooled rows are drawn, the two sizes, and whether the linear form is forced.
KINDS: dict[str, tuple[Rows, int, int, bool]] = {
    "normal, 100 + 100": (lambda rng, size, _: rng.normal(size=(size, 5)), 100, 100, False),
    "three values a column, 120 + 80": (lambda rng, size, _: rng.integers(3, size=(size, 2)), 120, 80, False),
    "sparse binary, 100 + 100": (lambda rng, size, _: rng.random((size, 8)) < 0.05, 100, 100, False),
    "Cauchy, 400 + 10": (lambda rng, size, _: rng.standard_cauchy((size, 3)), 400, 10, False),
    "census table, 15 + 200": (census, 15, 200, False),
    "linear form, tied, 150 + 50": (lambda rng, size, _: rng.poisson(1, size=(size, 3)), 150, 50, True),
}


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--trials", type=int, default=400, help="for each kind")
    arguments = tiny.parse(parser, trials=2)
    p_values = np.empty((len(KINDS), arguments.trials))
    for k, (make, m, n, linear) in enumerate(KINDS.values()):
        for trial in tqdm(range(arguments.trials), disable=None):
            rows = make(np.random.default_rng([k, trial]), m + n, arguments.data)
            p_values[k, trial] = detect(
                rows[:m], rows[m:], seed=trial, explain=False, approximate=linear, n_jobs=1
            ).p_value
    named = [*zip(KINDS, p_values, strict=True), ("all", p_values.ravel())]
    rates = [
        [name, len(values), *(f"{np.mean(values <= alpha):.3f}" for alpha in (0.05, 0.01))] for name, values in named
    ]
    timing.print_table(["rows", "pairs", "false alarms at 0.05", "at 0.01"], rates)


if __name__ == "__main__":
    main()
