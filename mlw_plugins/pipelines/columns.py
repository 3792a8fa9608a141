"""A comparison's column tests and diagnoses. They need no outcome, so another thread starts them during the test."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

import numpy as np

from mlw_plugins.explain.column_tests import ColumnTests, compare_columns
from mlw_plugins.explain.diagnoses import Diagnosis, diagnose
from mlw_plugins.explain.features import BEYOND_CHANCE, column_scores
from mlw_plugins.pipelines.options import Options
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.rules import scan_rules


@contextmanager
def studying_ahead(pool: Pool, options: Options) -> Iterator[Callable[[Pool], object]]:
    """Yield a function that starts the work on a look at this pool, if a thread can be spared."""

    def study(look: Pool) -> None:
        if column_tests_of(look, options).drifted:
            diagnoses_of_suspects(look, options)

    with pool.aside() as start:
        is_wanted = options.explain and pool.has_spare_thread
        yield lambda look: start(partial(study, look)) if is_wanted else None


def column_tests_of(pool: Pool, options: Options) -> ColumnTests:
    compare = partial(compare_columns, pool.whole or pool, float(options.min_effect), options.include_values)
    return pool.remember("column tests", compare)


def diagnoses_of_suspects(pool: Pool, options: Options) -> list[Diagnosis]:
    def find() -> list[Diagnosis]:
        # A fault under a condition may not show in its column alone.
        scores = column_scores(pool, scan_rules(pool.tested), ())
        suspects = [*column_tests_of(pool, options).drifted, *(name for name in scores if scores[name] > BEYOND_CHANCE)]
        return diagnoses_of(pool, dict.fromkeys(suspects, ()), options)

    return pool.remember("diagnoses", find)


def diagnoses_of(
    pool: Pool, suspects: Mapping[str, Collection[str]], options: Options, windows: np.ndarray | None = None
) -> list[Diagnosis]:
    is_preprocessed = options.preprocess is not None
    return diagnose(
        pool, suspects, windows=windows, include_values=options.include_values, is_preprocessed=is_preprocessed
    )
