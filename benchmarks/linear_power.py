"""The default method's three forms, at 5,000 rows a side, on the same draws."""

from functools import partial

import numpy as np
from tqdm import tqdm

from benchmarks import problems, timing, tiny
from mlw_plugins import detect

# The nine problems' kinds of drift, weakened until neither form is sure to find them at 5,000 rows.
HARD: dict[str, problems.Problem] = {
    "mean": partial(problems.mean, shift=0.019),
    "spread": partial(problems.spread, factor=1.009),
    "correlation": partial(problems.correlation, rho=0.11),
    "blobs": partial(problems.blobs, rho=0.25),
    "small-cluster": partial(problems.small_cluster, size=14),
}


def no_drift(rng: np.random.Generator, trial: int, rows: int) -> np.ndarray:
    """Continuous and tied rows by turns."""
    return rng.normal(size=(2, rows, 3)) if trial % 2 else rng.poisson(1, size=(2, rows, 3))


def main() -> None:
    parser = timing.parser(__doc__, needs_data=False)
    parser.add_argument("--trials", type=int, default=60)
    parser.add_argument("--rows", type=int, default=5000, help="in each sample")
    parser.add_argument("--jobs", type=int)
    arguments = tiny.parse(parser, trials=1, rows=150)
    hard = {name: partial(problem, rows=arguments.rows) for name, problem in HARD.items()}
    test = partial(detect, explain=False, n_jobs=arguments.jobs)

    rows = []
    for name in hard:
        draws = (problems.draw(hard, name, trial, None) for trial in tqdm(range(arguments.trials), disable=None))
        found = [
            [test(*draw[:2], seed=k, approximate=flag).is_drift for flag in (False, None, True)]
            for k, draw in enumerate(draws)
        ]
        rows.append([name, *np.mean(found, axis=0).tolist()])
    means = np.mean([row[1:] for row in rows], axis=0).tolist()
    timing.print_table(["problem", "exact", "rings", "linear"], [*rows, ["mean", *means]])

    trials = range(3 * arguments.trials)
    alarms = sum(
        test(*no_drift(np.random.default_rng(k), k, arguments.rows), seed=k, approximate=True).is_drift
        for k in tqdm(trials, disable=None)
    )
    print(
        f"{arguments.trials} trials a problem. With no drift, the linear form raised {alarms} alarms in {len(trials)}."
    )


if __name__ == "__main__":
    main()
