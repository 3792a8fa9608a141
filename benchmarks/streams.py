"""Long real tables cut into windows, and the faults of data pipelines to plant in them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

MOST_ROWS = 1500  # Larger windows are thinned, so that a benchmark takes minutes.
FEWEST_ROWS = 50
Windows = list[tuple[pd.Timestamp, pd.DataFrame]]


@dataclass(frozen=True)
class Stream:
    """A table in the data folder. No incident is known from ``first`` until ``last``."""

    file: str
    time: str | list[str]
    period: str
    first: str
    last: str
    left_out: Sequence[str] = ()

    def read(self, folder: Path) -> pd.DataFrame:
        """The rows of that span, with their times in the column ``time``."""
        path = folder / self.file
        rows = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
        times = pd.to_datetime(rows[self.time])
        rows = rows.drop(columns=[*np.atleast_1d(self.time), *self.left_out]).assign(time=times)
        return rows[(times >= self.first) & (times < self.last)]

    def windows(self, folder: Path, most: int = MOST_ROWS, fewest: int = FEWEST_ROWS) -> Windows:
        """Each window's start and its rows, without their times."""
        rows = self.read(folder)
        starts = rows.pop("time").dt.to_period(self.period).dt.start_time
        return [
            (start, part.sample(min(len(part), most), random_state=0).sort_index().reset_index(drop=True))
            for start, part in rows.groupby(starts)
            if len(part) >= fewest
        ]


_HOTEL_CALENDAR = "arrival_date_num", "near_christmas", "near_new_years", "historical_adr"
STREAMS = {
    "flights": Stream("nyc_flights.csv.gz", ["year", "month", "day"], "D", "2013", "2014", ["time_hour"]),
    "trips": Stream("bay_bike_trips.parquet", "start_date", "D", "2014-04-11", "2015"),
    "retail": Stream("online_retail.parquet", "InvoiceDate", "D", "2011-01-04", "2011-12-09", ["InvoiceNo"]),
    "air": Stream("beijing_air.parquet", "time", "D", "2015", "2016-09"),
    "streetcars": Stream("ttc_streetcar_delays.parquet", "date", "W", "2014-01-06", "2020-03", ["sheet", "time"]),
    "hotel": Stream("hotel_rates.csv.gz", "arrival_date", "W", "2016-07-04", "2017-08-28", _HOTEL_CALENDAR),
}


@dataclass(frozen=True, eq=False)
class Fault:
    """A broken window. ``scope`` is "all", "segment" or "tenth"; ``changed`` is by the clean window's rows."""

    kind: str
    rows: pd.DataFrame
    columns: list[str]
    scope: str
    changed: np.ndarray


def _any_cell(cells: pd.Series, rng: np.random.Generator) -> object:
    return cells.dropna().sample(1, random_state=rng).iloc[0]


def _mistype(text: str, rng: np.random.Generator) -> str:
    if not text:
        return text
    at = rng.integers(len(text))
    return text[:at] + rng.choice(list("qzxkw")) + text[at + 1 :]


Change = Callable[[pd.Series, np.random.Generator], pd.Series]
OF_NUMBERS: dict[str, Change] = {
    "rescaled": lambda x, rng: x * rng.choice([100, 0.01, 1.609, 2.2046, 60, 1000]),
    "negated": lambda x, _: -x,
    "shifted": lambda x, rng: x + np.round(x.std() * rng.choice([-3, 3, 5]), 1 - int(np.log10(x.std()))),
    "noisy": lambda x, rng: x + rng.normal(0, x.std(), len(x)),
    "sentinel": lambda x, rng: x * 0 + rng.choice([0, -1, 99999]),
    "clipped": lambda x, _: x.clip(upper=x.quantile(0.8, interpolation="nearest")),
    "rounded": lambda x, _: x.round(-int(np.round(np.log10(x.std() / 2)))),
}
OF_TEXT: dict[str, Change] = {
    "recased": lambda x, _: x.str.lower() if x.str.isupper().mean() > 0.5 else x.str.upper(),
    "affixed": lambda x, rng: x + rng.choice([" ", "_v2", ".0"]),
    "truncated": lambda x, _: x.str[: max(1, int(x.str.len().median() * 0.6))],
    "mistyped": lambda x, rng: x.map(lambda text: _mistype(text, rng), na_action="ignore"),
    "placeholder": lambda x, rng: x.where(x.isna(), rng.choice(["NONE", "unknown", "default"])),
    "renamed": lambda x, rng: x.replace(_any_cell(x, rng), "other thing"),
}
OF_EITHER: dict[str, Change] = {
    "emptied": lambda x, _: x.where(np.zeros(len(x), bool)),
    "stuck": lambda x, rng: pd.Series(_any_cell(x, rng), x.index),
}
KINDS = [*OF_NUMBERS, *OF_TEXT, *OF_EITHER, "swapped", "duplicated", "vanished"]
_NEVER_SCATTERED = "stuck", "duplicated", "renamed", "clipped", "rounded"
_ATTEMPTS = 40


def _changed(rows: pd.DataFrame, kind: str, columns: list[str], inside: np.ndarray, rng: np.random.Generator) -> tuple:
    """The broken rows, and which of the clean ones the fault touched."""
    if kind == "duplicated":
        return pd.concat([rows, rows[inside]]), inside
    if kind == "vanished":
        return rows[~inside], inside
    cells = rows[columns[0]]
    new = [rows[columns[1]], cells] if kind == "swapped" else [(OF_NUMBERS | OF_TEXT | OF_EITHER)[kind](cells, rng)]
    broken = rows.assign(**{name: values.where(inside, rows[name]) for name, values in zip(columns, new, strict=True)})
    after = broken[columns[0]]
    return broken, ((after != cells) & (after.notna() | cells.notna())).to_numpy()


def plant(rows: pd.DataFrame, kind: str, rng: np.random.Generator) -> Fault | None:
    """One fault in all rows, a segment of 5% to 40%, or a random tenth. None if it cannot change 20 rows and 3%."""
    numbers = [name for name in rows if rows[name].dtype.kind in "if" and rows[name].nunique() >= 12]
    texts = [name for name in rows if rows[name].dtype.kind == "O" and rows[name].nunique() >= 2]
    segmenting = [name for name in rows if 2 <= rows[name].nunique() <= 120]
    names = texts if kind in OF_TEXT else numbers if kind in (*OF_NUMBERS, "swapped") else numbers + texts
    scopes = ["all", "segment"] + ["tenth"] * (kind not in _NEVER_SCATTERED)
    scope, n_columns = "segment" if kind == "vanished" else str(rng.choice(scopes)), 2 if kind == "swapped" else 1
    for _ in range(_ATTEMPTS if len(names) >= n_columns and segmenting else 0):
        columns, by = [str(name) for name in rng.choice(names, n_columns, replace=False)], str(rng.choice(segmenting))
        inside = (rows[by] == _any_cell(rows[by], rng)).to_numpy()
        if scope != "segment":
            inside = rng.random(len(rows)) < (1 if scope == "all" else 0.1)
        elif by in columns or not 0.05 <= inside.mean() <= 0.4:
            continue
        broken, changed = _changed(rows, kind, columns, inside, rng)
        if kind in ("duplicated", "vanished"):
            columns = [by] if scope == "segment" else []
        if changed.sum() >= max(20, 0.03 * len(rows)):
            return Fault(kind, broken.reset_index(drop=True), columns, scope, changed)
    return None


def planted(
    name: str, windows: Windows, count: int = 40, each: int = 3, skip: int = 28, kinds: Sequence[str] = KINDS
) -> Iterator[tuple[int, Fault]]:
    """``each`` broken copies of ``count`` windows spread over the table, with the windows' numbers."""
    for at in np.unique(np.linspace(skip, len(windows) - 1, count).round().astype(int)).tolist():
        rng = np.random.default_rng([len(name), at])
        faults = filter(None, (plant(windows[at][1], str(kind), rng) for kind in rng.permutation(kinds)))
        yield from ((at, fault) for _, fault in zip(range(each), faults, strict=False))
