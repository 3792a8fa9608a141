"""MLW and the default method on MNIST, beside the paper's algorithm, MMDDrift and the bare distance product."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numba
import numpy as np
from scipy.spatial.distance import pdist, squareform

from benchmarks import datasets, peers, timing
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


START_UP = """
import time
started = time.perf_counter()
import mlw_plugins, numpy
imported = time.perf_counter()
x, y = numpy.random.default_rng(0).normal(size=(2, 200, 3))
y[:30] += 5
mlw_plugins.detect(x, y)
print(imported - started, time.perf_counter() - imported)
"""


def start_up() -> None:
    with tempfile.TemporaryDirectory() as cache:
        run = partial(
            subprocess.check_output, [sys.executable, "-c", START_UP], env=os.environ | {"NUMBA_CACHE_DIR": cache}
        )
        rows = [[name, *map(float, run().split())] for name in ("first on a machine", "later")]
    timing.print_table(["process", "import, s", "first default call, s"], rows)


def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    images = datasets.mnist(arguments.data)[0]
    rows = images[np.random.default_rng(0).choice(len(images), 4000, replace=False)] / 255
    x, y, single = rows[:2000], rows[2000:], rows.astype(np.float32)
    mlw = partial(detect, method=MLW(n_candidates=None), n_permutations=100, explain=False)
    np.testing.assert_allclose(mlw(x[:300], y[:300]).statistic, papers_algorithm(x[:300], y[:300], 1)[0], rtol=1e-4)

    other = single.T.copy()  # Given one array twice, NumPy would compute only half of the product.
    census = datasets.adult(arguments.data)
    few = census.sample(4000, random_state=0)
    adult = {"2,000 a side": (few[:2000], few[2000:].assign(age=few["age"][2000:].mask(np.arange(2000) < 200)))}
    adult["all rows"] = census, datasets.adult(arguments.data, "adult.test").assign(race="Other")
    times = timing.median_seconds(
        {
            "the paper's algorithm": lambda: papers_algorithm(x, y, 100),
            "MMDDrift": lambda: peers.mmd_drift(x, y, 100),
            "the distance product alone": lambda: single @ other,
            "MLW, 3,000 + 1,000 rows": lambda: mlw(rows[:3000], rows[3000:]),
            "MLW": lambda: mlw(x, y),
            "the default call, explained": lambda: detect(x, y, n_permutations=100),
        },
        arguments.repeats,
    )
    print(timing.machine(), "\n")
    ratios = [[name, f"{time:.3f}", time / times["MLW"], times["MMDDrift"] / time] for name, time in times.items()]
    timing.print_table(
        ["2,000 + 2,000 rows, 100 permutations", "seconds", "time over MLW's", "MMDDrift's time over it"], ratios
    )

    costs = []
    for name, pair in adult.items():
        # The bare test gets the same matrix, ready made, so the difference is encoding and explanation.
        reader = detect(*pair)._reader
        encoded = [np.concatenate([block.matrix for block in reader.blocks(part)]) for part in pair]
        calls = {"bare": partial(detect, *encoded, explain=False), "whole": partial(detect, *pair)}
        bare, whole = timing.median_seconds(calls, arguments.repeats).values()
        costs.append([name, bare, whole, f"{whole / bare - 1:.0%}"])
    timing.print_table(["Adult", "the test alone, s", "encoded and explained, s", "added"], costs)
    start_up()


if __name__ == "__main__":
    main()
