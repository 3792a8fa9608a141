"""MLW on MNIST, beside the paper's algorithm, MMDDrift and the bare distance product."""

from functools import partial

import numba
import numpy as np
from scipy.spatial.distance import pdist, squareform

from benchmarks import datasets, peers, timing, tiny
from mlw_plugins import MLW, detect


@numba.njit(parallel=True, fastmath=True)
def _largest_by_labelling(ascending: np.ndarray, order: np.ndarray, labellings: np.ndarray) -> np.ndarray:
    largest = np.zeros(len(labellings))
    for b in numba.prange(len(labellings)):
        for c in range(len(order)):
            in_x = labellings[b][order[c]]
            largest[b] = max(largest[b], np.mean((ascending[c][in_x] - ascending[c][~in_x]) ** 2))
    return np.sqrt(largest)


def papers_algorithm(x: np.ndarray, y: np.ndarray, n_permutations: int) -> np.ndarray:
    """The observed statistic and its null, from the whole kernel matrix, sorted once. For equal sizes."""
    distances = pdist(np.vstack([x, y]))
    kernel = np.exp(-(squareform(distances) ** 2) / (2 * np.median(distances) ** 2))
    order, rng, in_x = np.argsort(kernel, axis=1), np.random.default_rng(0), np.arange(len(kernel)) < len(x)
    labellings = np.array([in_x, *(rng.permutation(in_x) for _ in range(n_permutations))])
    return _largest_by_labelling(np.take_along_axis(kernel, order, axis=1), order, labellings)


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = tiny.parse(parser, repeats=1)
    size = 200 if arguments.tiny else 2000
    images = datasets.mnist(arguments.data)[0]
    rows = images[np.random.default_rng(0).choice(len(images), 2 * size, replace=False)] / 255
    x, y, single = rows[:size], rows[size:], rows.astype(np.float32)
    mlw = partial(detect, method=MLW(n_candidates=None), n_permutations=100, explain=False)
    np.testing.assert_allclose(mlw(x[:200], y[:200]).statistic, papers_algorithm(x[:200], y[:200], 1)[0], rtol=1e-4)

    other = single.T.copy()  # Given one array twice, NumPy would compute only half of the product.
    times = timing.median_seconds(
        {
            "the paper's algorithm": lambda: papers_algorithm(x, y, 100),
            "MMDDrift": lambda: peers.mmd_drift(x, y, 100),
            "the distance product alone": lambda: single @ other,
            "MLW, three quarters of the rows against one": lambda: mlw(rows[: size * 3 // 2], rows[size * 3 // 2 :]),
            "MLW": lambda: mlw(x, y),
        },
        arguments.repeats,
    )
    print(timing.machine(), "\n")
    ratios = [[name, f"{time:.3f}", time / times["MLW"], times["MMDDrift"] / time] for name, time in times.items()]
    timing.print_table(
        [f"{size:,} rows a side, 100 permutations", "seconds", "time over MLW's", "MMDDrift's time over it"], ratios
    )


if __name__ == "__main__":
    main()
