"""Faults planted in real tables, whose two samples come from different periods and so drift anyway."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.datasets import adult

KINDS = ("rescaled", "shifted", "filled", "emptied", "renamed", "swapped", "clipped", "rounded", "stuck")
FACTORS = (1.609344, 0.621371, 2.20462, 0.3048, 100, 0.01, 1000, 60, 1 / 60, -1, 2, 0.5, 1.37, 10)
WEEK_COLUMNS = ["dep_delay", "arr_delay", "air_time", "distance", "hour", "carrier", "origin", "dest"]
FEWEST_CHANGED = 30
# Time moves these on, so no fault is planted in them, and none under a condition on them.
CALENDAR = {"year", "month", "day", "time_hour", "instant", "dteday", "season", "yr", "mnth", "date", "batch", "id"}
CALENDAR |= {"arrival_date", "arrival_date_num", "near_christmas", "near_new_years", "cal_year", "fin year"}
CALENDAR |= {"pickup", "dropoff", "date_time of call", "partition"}

Pair = tuple[pd.DataFrame, pd.DataFrame]


@dataclass(frozen=True, eq=False)
class Planted:
    """``rows`` meet the condition, and ``changed`` are those of them in which a cell differs."""

    kind: str
    columns: tuple[str, ...]
    where_column: str | None
    rows: np.ndarray
    changed: np.ndarray
    broken: pd.DataFrame
    words: str


@cache
def _read(folder: Path, name: str, separator: str = ",") -> pd.DataFrame:
    return pd.read_csv(folder / name, sep=separator)


def _periods(table: pd.DataFrame, rng: np.random.Generator, span: int, size: int) -> Pair:
    """Two stretches of ``span`` rows, up to one span apart, each thinned to ``size`` rows."""
    span = min(max(span, size), 2 * len(table) // 5)  # Short enough for pairs to differ.
    pause = int(rng.integers(min(span, len(table) - 2 * span) + 1))
    start = int(rng.integers(len(table) - 2 * span - pause + 1))
    first, second = (
        table.iloc[at + np.sort(rng.choice(span, min(size, span), replace=False))].reset_index(drop=True)
        for at in (start, start + span + pause)
    )
    return first, second


@cache
def _flights(folder: Path) -> pd.DataFrame:
    return _read(folder, "nyc_flights.csv.gz").sort_values(["month", "day"], kind="stable")


def _census(folder: Path, rng: np.random.Generator, size: int) -> Pair:
    table = _read(folder, "acs_employment_ma.csv.gz")
    first, second = (table[table.year == year] for year in np.sort(rng.choice(table.year.unique(), 2, replace=False)))
    return first.sample(min(size, len(first)), random_state=rng), second.sample(
        min(size, len(second)), random_state=rng
    )


def _rescues(folder: Path, rng: np.random.Generator, size: int) -> Pair:
    """Without the incident number, which really is emptied in the later years, so that no pair would be unbroken."""
    return _periods(_read(folder, "london_animal_rescues.csv").drop(columns="INCIDENT_NUMBER"), rng, 2000, size)


def _file(name: str, span: int, separator: str = ",") -> Callable[[Path, np.random.Generator, int], Pair]:
    return lambda folder, rng, size: _periods(_read(folder, name, separator), rng, span, size)


TABLES: dict[str, Callable[[Path, np.random.Generator, int], Pair]] = {
    "flights": lambda folder, rng, size: _periods(_flights(folder), rng, 9000, size),
    "census": _census,
    "hotel": _file("hotel_rates.csv.gz", 3000),
    "bike": _file("bike_hour.csv", 730),
    "electricity": _file("elec2.csv.gz", 3000),
    "adult": lambda folder, rng, size: _periods(adult(folder), rng, 3000, size),
    "taxis": lambda folder, rng, size: _periods(_read(folder, "nyc_taxis.csv").sort_values("pickup"), rng, 3000, size),
    "wine": _file("winequality-white.csv", 2000, ";"),
    "rescues": _rescues,
    "gas": _file("gas_sensor.csv.gz", 2000),
}


def plant(
    reference: pd.DataFrame, current: pd.DataFrame, kind: str, is_conditional: bool, rng: np.random.Generator
) -> Planted | None:
    """One fault, in a column and under a condition that are drawn at random; None if the table has no room for it."""
    names = [name for name in current if name not in CALENDAR and current[name].nunique() > 1]
    names = [name for name in names if current[name].dtype.kind in "if" or current[name].nunique() <= 200]
    both, size = pd.concat([current, reference], ignore_index=True), len(current)
    for _ in range(60):
        columns = tuple(str(name) for name in rng.choice(names, 1 + (kind == "swapped"), replace=False))
        condition = _condition(both, size, str(rng.choice(names)), rng) if is_conditional else None
        if not _suits(current, kind, columns) or (is_conditional and (not condition or condition[0] in columns)):
            continue
        where_column, rows, where = condition or (None, np.ones(len(both), dtype=bool), "")
        cells, words = _broken_cells(both, size, kind, columns, rng)
        cells = [new.where(rows, both[name]) for name, new in zip(columns, cells, strict=True)]
        was, now = both[columns[0]], cells[0]
        changed, usual = np.split(((was != now) & (was.notna() | now.notna())).to_numpy(), [size])
        if changed.sum() < FEWEST_CHANGED or usual.sum() < FEWEST_CHANGED / 3:
            continue
        # A fault on a constant is any of several kinds, and so is one that leaves a constant.
        was, now = was[:size][rows[:size]], now[:size][rows[:size]]
        is_varied = was.nunique() > 1 and was.value_counts(normalize=True).iloc[0] < 0.8
        if kind in ("filled", "emptied") or (
            (is_varied or kind == "renamed") and (now.nunique() > 1 or kind == "stuck")
        ):
            broken = current.assign(**{name: new[:size].array for name, new in zip(columns, cells, strict=True)})
            return Planted(kind, columns, where_column, rows[:size], changed, broken, f"{columns} {words} {where}")
    return None


def _suits(table: pd.DataFrame, kind: str, columns: tuple[str, ...]) -> bool:
    cells = table[columns[0]]
    if kind in ("rescaled", "shifted", "clipped", "rounded", "swapped"):
        return all(table[name].dtype.kind in "if" and table[name].nunique() >= 10 for name in columns)
    if kind == "renamed":
        return cells.dtype.kind not in "if" or cells.nunique() < 10
    return kind != "filled" or bool(cells.isna().any())


def _condition(
    table: pd.DataFrame, size: int, name: str, rng: np.random.Generator
) -> tuple[str, np.ndarray, str] | None:
    """A level, or a range of a number, that holds from 3% to 50% of the first ``size`` rows."""
    cells = table[name][:size]
    if cells.dtype.kind in "if" and cells.nunique() > 12:
        low, high = np.sort(cells.dropna().sample(2, random_state=rng))
        low, high = ((-np.inf, high), (low, np.inf), (low, high))[rng.integers(3)]
        rows, words = table[name].between(low, high), f"from {low} to {high}"
    else:
        level = cells.dropna().sample(1, random_state=rng).iloc[0]
        rows, words = table[name] == level, str(level)
    return (name, rows.to_numpy(), f"where {name} is {words}") if 0.03 <= rows[:size].mean() <= 0.5 else None


def _broken_cells(
    table: pd.DataFrame, size: int, kind: str, columns: tuple[str, ...], rng: np.random.Generator
) -> tuple[list[pd.Series], str]:
    """The whole columns once broken. The fault's numbers are drawn from the first ``size`` rows."""
    cells, own = table[columns[0]], table[columns[0]][:size]
    is_number, some = cells.dtype.kind in "if", own.dropna().sample(1, random_state=rng).iloc[0]
    match kind:
        case "rescaled":
            factor = FACTORS[rng.integers(len(FACTORS))]
            return [cells * factor], f"times {factor:.6g}"
        case "shifted":
            offset = float(f"{own.std() * rng.choice([-10, -3, 2, 3, 5, 10]):.2g}")
            return [cells + offset], f"plus {offset:g}"
        case "filled":
            value = rng.choice([0, -1, -999, own.mean(), own.median()]) if is_number else "not given"
            return [cells.fillna(value)], f"filled with {value}"
        case "emptied":
            return [cells.where(np.zeros(len(cells), dtype=bool))], "emptied"
        case "renamed":
            return [cells.mask(cells == some, cells.max() + 90 if is_number else f"{some}_2")], f"{some} renamed"
        case "swapped":
            return [table[columns[1]], cells], "swapped"
        case "clipped":
            share = rng.choice([0.1, 0.2, 0.7, 0.8, 0.9, 0.95])
            limit = own.quantile(share, interpolation="nearest")
            return [cells.clip(lower=limit) if share < 0.5 else cells.clip(upper=limit)], f"clipped at {limit:g}"
        case "rounded":
            step = 10.0 ** np.round(np.log10(own.std() / 2)) * rng.choice([1, 1, 0.5])
            return [((cells / step).round() * step).round(10)], f"rounded to {step:g}"
    value = 0 if is_number and rng.random() < 0.3 else some
    return [pd.Series(value, cells.index)], f"stuck at {value}"


def flight_weeks(folder: Path) -> Iterator[Pair]:
    """Each week of the second half-year, with the 26 before it as its reference."""
    table = _flights(folder)
    week = (pd.to_datetime(table[["year", "month", "day"]]).dt.dayofyear - 1) // 7
    for k in range(26, 52):
        yield table.loc[week.between(k - 26, k - 1), WEEK_COLUMNS], table.loc[week == k, WEEK_COLUMNS]


def broken_weeks(week: pd.DataFrame) -> list[Planted]:
    """Four faults of a week of flights."""
    is_wn, is_lga, everyone = week.carrier == "WN", week.origin == "LGA", np.ones(len(week), dtype=bool)
    kilometres = week.assign(distance=week.distance.mask(is_wn, week.distance * 1.609))
    exchanged = week.assign(
        air_time=week.air_time.mask(is_lga, week.distance), distance=week.distance.mask(is_lga, week.air_time)
    )
    filled, renamed = week.fillna({"air_time": 0}), week.replace({"carrier": {"VX": "VRD"}})
    is_wn, is_lga, gaps, is_vx = (r.to_numpy() for r in (is_wn, is_lga, week.air_time.isna(), week.carrier == "VX"))
    return [
        Planted("rescaled", ("distance",), "carrier", is_wn, is_wn, kilometres, "distance times 1.609 for WN"),
        Planted("filled", ("air_time",), None, everyone, gaps, filled, "gaps in air_time become 0"),
        Planted("renamed", ("carrier",), None, everyone, is_vx, renamed, "VX becomes VRD"),
        Planted("swapped", ("air_time", "distance"), "origin", is_lga, is_lga, exchanged, "a swap at LGA"),
    ]
