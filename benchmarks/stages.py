"""Each stage of exact MLW on one core, beside a floor: the least that such a stage must do."""

import numpy as np

from benchmarks import datasets, timing, tiny
from mlw_plugins import Options
from mlw_plugins.compute.counting import count_current
from mlw_plugins.compute.distances import MirroredPoints
from mlw_plugins.compute.sorting import sort_rows
from mlw_plugins.compute.transport import wasserstein
from mlw_plugins.methods.base import pool_kernel
from mlw_plugins.pipelines.pooling import make_pool
from mlw_plugins.runtime.workers import single_blas_thread
from mlw_plugins.sources.samples import open_sample

TILE = 256


@single_blas_thread()
def main() -> None:
    arguments = tiny.parse(timing.parser(__doc__))
    images, size = datasets.mnist(arguments.data)[0], 2 * TILE if arguments.tiny else 2000
    rows = images[np.random.default_rng(0).choice(len(images), 2 * size, replace=False)] / 255
    samples = open_sample(rows[:size], "x", None), open_sample(rows[size:], "y", None)

    def prepare():
        pool = make_pool(samples, Options(n_permutations=100, n_jobs=1))
        kernel = pool_kernel(pool, "gaussian", None)
        return pool.sketch.matrix, pool.labellings, kernel, kernel.metric(pool.sketch.matrix)

    matrix, labellings, kernel, measure_from = prepare()
    ascending = measure_from(matrix[: len(matrix) // 2])
    order = sort_rows(ascending)
    # A tile half-way through the search meets the records of those before it.
    records = wasserstein(kernel.values(ascending[TILE:]), order[TILE:], labellings, 2).max(axis=0)
    squared, values, order = measure_from(matrix[:TILE]), kernel.values(ascending[:TILE]), order[:TILE]
    tiles, everything = len(matrix) / TILE, np.array([len(matrix)])
    spans = [slice(start, min(start + TILE, len(matrix))) for start in range(0, len(matrix), TILE)]
    stages = [
        ("shuffle, encode, bandwidth", prepare, "one shuffled float32 copy", lambda: rows[::-1].astype(np.float32), 1),
        (
            "distances",
            lambda: sum(map(len, map(MirroredPoints(matrix, spans).squared_from_tile, spans))),
            "half of the matrix product",
            lambda: matrix[: len(matrix) // 2] @ matrix.T,
            1,
        ),
        (
            "sorting",
            lambda: sort_rows(squared.copy()),
            "one gather in sorted order",
            lambda: [row.take(places) for row, places in zip(squared, order, strict=True)],
            tiles,
        ),
        ("kernel values", lambda: kernel.values(squared), "one multiplication", lambda: squared * 2, tiles),
        (
            "permutations",
            lambda: wasserstein(values, order, labellings, 2, records.copy()),
            "reading each label once",
            lambda: count_current(labellings.words, order.ravel(), everything * TILE),
            tiles,
        ),
        ("permutations, none skipped", lambda: wasserstein(values, order, labellings, 2), "the same", None, tiles),
    ]
    table, least = [], None
    for name, stage, floor_name, floor, count in stages:
        least = floor or least
        taken, needed = (1000 * count * time for time in timing.median_seconds({"a": stage, "b": least}, 9).values())
        table.append([name, f"{taken:.0f}", floor_name, f"{needed:.0f}", f"{taken / needed:.1f}"])
    print(timing.machine(), "\n")
    timing.print_table(["stage", "ms", "floor", "ms", "ratio"], table)


if __name__ == "__main__":
    main()
