"""Each stage of the default call on one core, beside a floor: the least that such a stage must do."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import default_speed, timing, tiny
from mlw_plugins import Fused, Options
from mlw_plugins.compute.counting import count_current
from mlw_plugins.permutation.labellings import unpack
from mlw_plugins.pipelines.assembly import assemble
from mlw_plugins.pipelines.columns import column_tests_of, diagnoses_of_suspects
from mlw_plugins.pipelines.pooling import make_pool
from mlw_plugins.runtime.workers import single_blas_thread
from mlw_plugins.scans.candidates import choose_candidates
from mlw_plugins.scans.centres import candidate_rings
from mlw_plugins.scans.graph import pool_graph
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.rules import scan_rules
from mlw_plugins.sources.samples import open_sample

OPTIONS = Options(n_jobs=1)


def stages(pair: tuple[Any, Any]) -> Iterator[Pool]:
    """Yield after each stage. A pool keeps its work, so no later stage repeats an earlier one's."""
    pool = make_pool((open_sample(pair[0], "x", None), open_sample(pair[1], "y", None)), OPTIONS)
    yield pool
    pool_graph(pool)
    yield pool
    candidate_rings(pool, choose_candidates(pool).matrix)
    yield pool
    scan_rules(pool)
    yield pool
    outcome = Fused().test(pool)
    yield pool
    column_tests_of(pool, OPTIONS)
    yield pool
    if outcome.statistics.argmax() == 0:
        diagnoses_of_suspects(pool, OPTIONS)
    yield pool
    assemble(pool, Fused(), outcome, (), None, OPTIONS)
    yield pool


def floors(pool: Pool) -> dict[tuple[str, str], Callable[[], object]]:
    matrix, readings, words = pool.sketch.matrix, pool.sketch.readings, pool.labellings.words
    centres, labels = choose_candidates(pool).matrix.copy(), unpack(words, pool.n_labellings)
    order, columns = np.tile(np.arange(len(pool), dtype=np.int32), len(centres)), np.nan_to_num(readings.T.copy())
    halves = np.array_split(matrix[: len(pool) // 2].copy(), -(-len(pool) // 512))
    return {
        ("types and encoding", "a copy of the readings"): readings.copy,
        ("neighbours", "half the product of all rows"): lambda: [len(part @ matrix.T) for part in halves],
        ("rings", "the candidates' product"): lambda: centres @ matrix.T,
        ("rules", "a sort of each column"): lambda: np.sort(columns),
        ("other evidence", "each candidate's labels read, and one product with them"): lambda: (
            count_current(words, order, np.array([len(order)])),
            matrix.T @ labels,
        ),
        ("column tests", "each column's labels read"): lambda: count_current(
            words, np.resize(order, columns.size), np.array([columns.size])
        ),
        ("diagnoses", "each column coded"): lambda: [pd.factorize(column) for column in columns[:32]],
        ("regions and effect size", "the product with 128 anchors"): lambda: centres[:128] @ matrix.T,
    }


@single_blas_thread()
def main() -> None:
    parser = timing.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=9)
    arguments = tiny.parse(parser, repeats=1)
    scale = 0.1 if arguments.tiny else 1
    cases = [*default_speed.images(arguments.data, scale), next(default_speed.flights(arguments.data, scale))]
    found = {}
    for name, _, _, ours, _ in (case for case in cases if case[2]):
        rounds = []
        for _ in range(arguments.repeats + 1):
            started = time.perf_counter()
            ends, pools = zip(*((time.perf_counter(), pool) for pool in stages(ours.args)), strict=True)
            rounds.append(np.diff([started, *ends]))
        least = floors(pools[0])
        needed = timing.median_seconds({stage: call for (stage, _), call in least.items()}, arguments.repeats).values()
        found[name] = [
            f"{1000 * a:.0f} / {1000 * b:.1f}" for a, b in zip(np.median(rounds[1:], axis=0), needed, strict=True)
        ]
    print(timing.machine(), "\n")
    rows = [[*names, *cells] for names, *cells in zip(least, *found.values(), strict=True)]
    timing.print_table(["stage", "floor", *(f"{name}, ms / floor's" for name in found)], rows)


if __name__ == "__main__":
    main()
