"""How often the findings are the planted ones, and how close the effect size comes to the planted share."""

from collections.abc import Iterator

import numpy as np
from tqdm import tqdm

from benchmarks import timing, tiny
from mlw_plugins import DriftResult, detect

WIDTH = 10


def with_clusters(rows: int, clusters: int, size: int, trials: int, jobs: int | None) -> Iterator[DriftResult]:
    """Normal rows; the first current ones move to clusters of sd 0.5, each 8 away in a random direction."""
    for trial in tqdm(range(trials), disable=None):
        rng = np.random.default_rng([rows, clusters, size, trial])
        reference, current = rng.normal(size=(2, rows, WIDTH))
        centres = 8 * np.linalg.qr(rng.normal(size=(WIDTH, WIDTH)))[0][:clusters]
        current[: clusters * size] = 0.5 * current[: clusters * size] + centres.repeat(size, axis=0)
        yield detect(reference, current, seed=trial, n_jobs=jobs)


def clusters_found(result: DriftResult, size: int) -> list[int]:
    return sorted(found.position // size if found.sample == "current" else -1 for found in result.findings)


def main() -> None:
    parser = timing.parser(__doc__, needs_data=False)
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--jobs", type=int)
    arguments = tiny.parse(parser, trials=1)
    trials, jobs, table = arguments.trials, arguments.jobs, []

    def report(case: str, measure: str, values: list[float]) -> None:
        table.append([case, measure, len(values), f"{np.mean(values):.3f}"])

    few, many = (200, 400) if arguments.tiny else (1000, 10_000)
    size = 6 * few // 100
    right = [clusters_found(result, size) == [0, 1, 2] for result in with_clusters(2 * few, 3, size, trials, jobs)]
    report(f"three clusters of 3%, {2 * few:,} rows", "exactly one finding in each", right)
    for rows in (few, many):
        case, results = f"one cluster of 10%, {rows:,} rows", list(with_clusters(rows, 1, rows // 10, trials, jobs))
        report(case, "a finding elsewhere", [any(clusters_found(result, rows // 10)) for result in results])
        report(case, "mean effect size", [result.effect_size for result in results])
    results = list(with_clusters(few, 0, 0, 4 * trials, jobs))
    report(f"no drift, {few:,} rows", "any finding", [bool(result.findings) for result in results])
    report(f"no drift, {few:,} rows", "mean effect size", [result.effect_size for result in results])
    timing.print_table(["case", "measure", "trials", "value"], table)


if __name__ == "__main__":
    main()
