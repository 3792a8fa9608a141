"""How many of the top witness rows belong to a dropped or an under-represented MNIST digit: Bures beside MMD."""

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import rbf_kernel
from tqdm import trange

from benchmarks import problems, tiny
from benchmarks.timing import parser, print_table
from mlw_plugins import max_sliced_bures

SHARES = {"dropped": 0.0, "a quarter left": 0.025, "half left": 0.05}
TOP = 10


def witnesses(reference: np.ndarray, current: np.ndarray, seed: int, n_jobs: int | None) -> dict[str, np.ndarray]:
    """Each witness at the reference's rows, signed so that high means lacking in the current sample."""
    median = float(np.median(pdist(np.vstack([reference[:150], current[:150]]))))

    def bures(**options: object) -> np.ndarray:
        return max_sliced_bures(reference, current, side="under", seed=seed, n_jobs=n_jobs, **options).x_scores

    def mmd(sigma: float) -> np.ndarray:
        own, other = (rbf_kernel(reference, rows, gamma=0.5 / sigma**2).mean(axis=1) for rows in (reference, current))
        return own - other

    return {
        "Bures, linear": bures(),
        "Bures, Gaussian kernel": bures(kernel="gaussian", sigma=median),
        "Bures, 512 Fourier features": bures(kernel="gaussian", sigma=median, n_fourier_features=512),
        "MMD": mmd(median),
        "Bures, Gaussian kernel, half the bandwidth": bures(kernel="gaussian", sigma=median / 2),
        "MMD, half the bandwidth": mmd(median / 2),
    }


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--trials", type=int, default=30, help="the digit cycles by trial")
    options.add_argument("--rows", type=int, default=500)
    options.add_argument("--jobs", type=int, help="threads; by default, one for each core")
    arguments = tiny.parse(options, trials=1, rows=60)

    cells: dict[str, list[str]] = {}
    for setting, (name, share) in enumerate(SHARES.items()):
        precisions: dict[str, list[float]] = {}
        for trial in trange(arguments.trials, desc=name, leave=False, disable=None):
            rng = np.random.default_rng([setting, trial])
            drawn = problems.mnist_share(rng, trial, arguments.data, rows=arguments.rows, share=share)
            for method, scores in witnesses(drawn.reference, drawn.current, trial, arguments.jobs).items():
                precisions.setdefault(method, []).append(drawn.in_drift["reference"][np.argsort(-scores)[:TOP]].mean())
        for method, values in precisions.items():
            cells.setdefault(method, []).append(f"{np.mean(values):.2f} ± {np.std(values) / len(values) ** 0.5:.2f}")
    print(
        f"Precision of the top {TOP} reference rows, with its standard error; chance gives 0.1. "
        f"{arguments.rows:,} rows in each sample, {arguments.trials} trials.\n"
    )
    print_table(["witness", *SHARES], [[method, *row] for method, row in cells.items()])


if __name__ == "__main__":
    main()
