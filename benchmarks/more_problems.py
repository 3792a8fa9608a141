"""Drifts planted in the census table, and a second set of problems."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import datasets
from benchmarks.problems import Draw, Problem, correlate, planted


def two_draws(rng: np.random.Generator, table: pd.DataFrame, m: int, n: int) -> list[pd.DataFrame]:
    """Two samples, and the rows that are in neither."""
    order = rng.permutation(len(table))
    return [table.iloc[part].reset_index(drop=True) for part in np.split(order, [m, m + n])]


def swap_in(rng: np.random.Generator, current: pd.DataFrame, others: pd.DataFrame, size: int) -> pd.DataFrame:
    """Replace the first ``size`` rows with some of ``others``."""
    return pd.concat([others.iloc[rng.choice(len(others), size, replace=False)], current[size:]], ignore_index=True)


def first_rows(reference: pd.DataFrame, current: pd.DataFrame, size: int, *columns: str) -> Draw:
    return planted(reference, current, np.arange(len(current)) < size)._replace(columns=columns)


def adult_segment(rng: np.random.Generator, trial: int, folder: Path) -> Draw:
    """A random pair of values, in two of the columns, that about 2% of the rows have."""
    first, second, a, b = _segments(folder)[rng.integers(len(_segments(folder)))]
    reference, current, rest = two_draws(rng, datasets.adult(folder), 2000, 2000)

    def inside(table: pd.DataFrame) -> np.ndarray:
        return ((table[first] == a) & (table[second] == b)).to_numpy()

    current = swap_in(rng, current, rest[inside(rest)], 102)
    return Draw(reference, current, {"reference": inside(reference), "current": inside(current)}, (first, second))


@cache
def _segments(folder: Path) -> list[tuple[str, str, object, object]]:
    """Neither value may be rare by itself, or one column would define the segment."""
    table, found = datasets.adult(folder), []
    names = ["work_class", "education", "marital_status", "occupation", "race", "sex"]
    for k, first in enumerate(names):
        for second in names[:k]:
            for (a, b), share in (table.value_counts([first, second]) / len(table)).items():
                if 0.017 < share < 0.023 and min((table[first] == a).mean(), (table[second] == b).mean()) > 0.06:
                    found.append((first, second, a, b))
    return found


def adult_unit(rng: np.random.Generator, trial: int, folder: Path) -> Draw:
    """Years become months, or hours a week become hours a day or minutes."""
    column, factor = [("age", 12), ("hours_per_week", 1 / 7), ("hours_per_week", 60), ("fnlgwt", 1e-3)][trial % 4]
    reference, current, _ = two_draws(rng, datasets.adult(folder).astype({column: float}), 2000, 2000)
    current.loc[:59, column] *= factor
    return first_rows(reference, current, 60, column)


def adult_category(rng: np.random.Generator, trial: int, folder: Path) -> Draw:
    column = ["work_class", "occupation", "native_country", "sex", "education"][trial % 5]
    reference, current, _ = two_draws(rng, datasets.adult(folder), 2000, 2000)
    current.loc[:59, column] = "New"
    return first_rows(reference, current, 60, column)


def adult_missing(rng: np.random.Generator, trial: int, folder: Path) -> Draw:
    reference, current, _ = two_draws(rng, datasets.adult(folder), 2000, 2000)
    column = reference.columns[trial % reference.shape[1]]
    current[column] = current[column].mask(current.index < 200)
    return first_rows(reference, current, 200, column)


ADULT: dict[str, Problem] = {
    "grown-segment": adult_segment,
    "unit-change": adult_unit,
    "new-category": adult_category,
    "missing": adult_missing,
}


@cache
def _table(folder: Path, name: str, separator: str = ",") -> pd.DataFrame:
    return pd.read_csv(folder / name, sep=separator)


def red_among_white(rng: np.random.Generator, trial: int, folder: Path) -> Draw:
    reference, current, _ = two_draws(rng, _table(folder, "winequality-white.csv", ";"), 300, 300)
    return first_rows(reference, swap_in(rng, current, _table(folder, "winequality-red.csv", ";"), 9), 9)


def dearer_fares(rng: np.random.Generator, trial: int, folder: Path) -> Draw:
    """Every fare is 10% higher for the same distance."""
    trips = _table(folder, "nyc_taxis.csv")[
        ["passengers", "distance", "fare", "tip", "color", "payment", "pickup_borough"]
    ]
    reference, current, _ = two_draws(rng, trips, 300, 300)
    return Draw(reference, current.assign(fare=(current["fare"] * 2.2).round() / 2))


def older_small_batch(rng: np.random.Generator, trial: int, folder: Path) -> Draw:
    """A batch of 40 people, 10 of whom were drawn from those over 55."""
    reference, current, rest = two_draws(rng, datasets.adult(folder), 600, 40)
    return Draw(reference, swap_in(rng, current, rest[rest["age"] > 55], 10))


def heavy_shift(rng: np.random.Generator, trial: int, folder: Path) -> Draw:
    reference, current = rng.standard_cauchy((2, 250, 5))
    return Draw(reference, current + 0.25)


def heavier_tails(rng: np.random.Generator, trial: int, folder: Path) -> Draw:
    """Student's t with 5 degrees of freedom, at the reference's variance."""
    return Draw(rng.normal(size=(200, 4)), rng.standard_t(5, (200, 4)) * np.sqrt(3 / 5))


def skewed_scale(rng: np.random.Generator, trial: int, folder: Path) -> Draw:
    reference, current = rng.lognormal(sigma=1.5, size=(2, 300, 6))
    current[:, :2] *= 1.4
    return Draw(reference, current)


def wider_among_many(rng: np.random.Generator, trial: int, folder: Path) -> Draw:
    reference, current = rng.normal(size=(2, 300, 100))
    current[:, 0] *= 1.5
    return Draw(reference, current)


def relation_among_many(rng: np.random.Generator, trial: int, folder: Path) -> Draw:
    reference, current = rng.normal(size=(2, 300, 40))
    return Draw(correlate(reference, 0.4), correlate(current, -0.4))


def shifted_small_batch(rng: np.random.Generator, trial: int, folder: Path) -> Draw:
    return Draw(rng.normal(size=(600, 10)), rng.normal(size=(25, 10)) + 0.22)


SECOND: dict[str, Problem] = {
    "red-among-white": red_among_white,
    "dearer-fares": dearer_fares,
    "older-small-batch": older_small_batch,
    "heavy-shift": heavy_shift,
    "heavier-tails": heavier_tails,
    "skewed-scale": skewed_scale,
    "wider-among-many": wider_among_many,
    "relation-among-many": relation_among_many,
    "shifted-small-batch": shifted_small_batch,
}
