"""MMLW on Higgs against a blocked NumPy version of it, and linear Bures on MNIST against alibi-detect's MMDDrift."""

from functools import partial

import numpy as np
from scipy.spatial.distance import cdist, pdist

from benchmarks import peers, problems, tiny
from benchmarks.timing import machine, median_seconds, parser, print_table
from mlw_plugins import MMLW, detect

N_LANDMARKS = 13
N_PERMUTATIONS = 199
BLOCK = 256


def gaussian(centres: np.ndarray, rows: np.ndarray, sigma: float) -> np.ndarray:
    return np.exp(cdist(centres, rows, "sqeuclidean") / (-2 * sigma**2))


def sorted_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean((a - b) ** 2, axis=1))


def numpy_mmlw(x: np.ndarray, y: np.ndarray) -> float:
    """The p-value for samples of equal size: every training row is a candidate, and the test sorts once."""
    rng, half = np.random.default_rng(0), len(x) // 2
    x, y = rng.permutation(x), rng.permutation(y)
    candidates, held_out = np.vstack([x[:half], y[:half]]), np.vstack([x[half:], y[half:]])
    sigma = np.median(pdist(rng.permutation(candidates)[:1000]))
    distances = np.concatenate(
        [
            sorted_distances(*(np.sort(gaussian(block, sample[:half], sigma)) for sample in (x, y)))
            for block in np.split(candidates, np.arange(BLOCK, len(candidates), BLOCK))
        ]
    )

    chosen, factor = [], np.empty((0, len(candidates)))
    for _ in range(N_LANDMARKS):
        residuals = np.maximum(1 - np.sum(factor**2, axis=0), 1e-300)
        chosen.append(best := np.argmax(distances + np.log(residuals)))
        column = gaussian(candidates[[best]], candidates, sigma)[0] - factor[:, best] @ factor
        factor = np.vstack([factor, column / np.sqrt(residuals[best])])

    values = gaussian(candidates[chosen], held_out, sigma)
    order, values = np.argsort(values), np.sort(values)
    labels, statistics = np.arange(len(held_out)) < len(held_out) // 2, []
    for _ in range(N_PERMUTATIONS + 1):
        dealt = labels[order]
        statistics.append(sorted_distances(*(values[side].reshape(N_LANDMARKS, -1) for side in (dealt, ~dealt))).sum())
        labels = rng.permutation(labels)
    return float(np.mean(np.array(statistics) >= statistics[0]))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--higgs-rows", type=int, default=10_000)
    options.add_argument("--mnist-rows", type=int, default=2000)
    options.add_argument("--repeats", type=int, default=5)
    arguments = tiny.parse(options, higgs_rows=100, mnist_rows=60, repeats=1)
    rng = np.random.default_rng(0)
    higgs = problems.higgs(rng, 0, arguments.data, rows=arguments.higgs_rows)[:2]
    mnist = problems.mnist_share(rng, 0, arguments.data, rows=arguments.mnist_rows, share=0.05)[:2]
    test = partial(detect, n_permutations=N_PERMUTATIONS, explain=False)

    contests = {
        f"Higgs, {arguments.higgs_rows:,} rows in each sample": {
            "blocked NumPy MMLW": partial(numpy_mmlw, *higgs),
            "MMLW, every candidate": partial(test, *higgs, method=MMLW(N_LANDMARKS, n_candidates=None)),
            "MMLW, linear form": partial(test, *higgs, method=MMLW(N_LANDMARKS), approximate=True),
        },
        f"MNIST, {arguments.mnist_rows:,} rows in each sample": {
            "MMDDrift": partial(peers.mmd_drift, *mnist, N_PERMUTATIONS),
            "linear Bures": partial(test, *mnist, method="bures"),
            "linear Bures, explained": partial(test, *mnist, method="bures", explain=True),
        },
    }
    rows = []
    for data, calls in contests.items():
        times = median_seconds(calls, arguments.repeats)
        peer = next(iter(times.values()))
        rows += [[data, name, time, f"{peer / time:.1f}"] for name, time in times.items()]
    print(f"{machine()}; {N_PERMUTATIONS} permutations, median of {arguments.repeats} runs.\n")
    print_table(["data", "test", "seconds", "times faster"], rows)


if __name__ == "__main__":
    main()
