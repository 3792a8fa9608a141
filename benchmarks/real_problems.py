"""Seven drifts in real tables: a share of the current rows comes from another population."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.problems import Draw, Problem, planted


@dataclass(frozen=True, eq=False)
class RealProblem:
    name: str
    usual: pd.DataFrame
    other: pd.DataFrame
    rows: int
    share: float

    def draw(self, rng: np.random.Generator, share: float | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A reference and a current sample with no row in common. With ``share=0`` there is no drift."""
        return self.mix(rng, self.share if share is None else share)[:2]

    def mix(self, rng: np.random.Generator, share: float) -> Draw:
        """The same, and which rows were mixed in."""
        n_other = round(self.rows * share)
        usual = self.usual.iloc[rng.choice(len(self.usual), 2 * self.rows - n_other, replace=False)]
        other = self.other.iloc[rng.choice(len(self.other), n_other, replace=False)]
        order = rng.permutation(self.rows)
        current = pd.concat([usual.iloc[self.rows :], other]).iloc[order].reset_index(drop=True)
        return planted(usual.iloc[: self.rows].reset_index(drop=True), current, order >= self.rows - n_other)


def real_problems(folder: Path) -> Iterator[RealProblem]:
    def problem(
        name: str, table: pd.DataFrame, usual: str, other: str, left_out: list[str], rows: int, share: float
    ) -> RealProblem:
        first, second = (table.query(query).drop(columns=left_out) for query in (usual, other))
        return RealProblem(name, first, second, min(rows, len(first) // 2), share)  # The stand-ins are small.

    census = pd.read_csv(folder / "acs_employment_ma.csv.gz")
    unused = ["id", "year", "partition", "employed", "prediction", "predicted_probability"]
    yield problem("census, employed", census, "year == 2015", "year == 2018 and employed == 1", unused, 500, 0.3)
    unused = [*unused, "NATIVITY", "CIT"]
    yield problem("census, born abroad", census, "year == 2015", "year == 2018 and NATIVITY == 2", unused, 500, 0.22)

    flights, unused = pd.read_csv(folder / "nyc_flights.csv.gz"), ["year", "time_hour", "tailnum"]
    yield problem("flights, July", flights, "month == 5", "month == 7", [*unused, "month", "day"], 500, 0.5)
    yield problem("flights, LGA", flights, "origin == 'EWR'", "origin == 'LGA'", [*unused, "origin"], 500, 0.07)

    hotel = pd.read_csv(folder / "hotel_rates.csv.gz")
    early, late = "arrival_date < '2016-09-01'", "arrival_date >= '2017-07-01'"
    yield problem("hotel", hotel, early, late, list(hotel.columns[-5:]), 400, 0.25)

    gas = pd.read_csv(folder / "gas_sensor.csv.gz")
    yield problem("gas", gas, "batch == 2", "batch == 3", ["gas", "concentration", "batch"], 300, 0.08)

    electricity = pd.read_csv(folder / "elec2.csv.gz").rename(columns={"class": "up"})
    yield problem("electricity", electricity, "up == 0", "up == 1", ["date", "up"], 400, 0.12)


@cache
def _by_name(folder: Path) -> dict[str, RealProblem]:
    return {problem.name: problem for problem in real_problems(folder)}


def _draw(name: str, rng: np.random.Generator, trial: int, folder: Path) -> Draw:
    problem = _by_name(folder)[name]
    return problem.mix(rng, problem.share)


_NAMES = "census, employed", "census, born abroad", "flights, July", "flights, LGA", "hotel", "gas", "electricity"
REAL: dict[str, Problem] = {name: partial(_draw, name) for name in _NAMES}
