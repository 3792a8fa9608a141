"""The two samples as the report reads them: a few rows at a time, whatever holds them."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlw_evidently.text import cell_text
from mlw_evidently.thumbnails import is_picture
from mlw_plugins import containers

_DRAWN_ROWS, _DRAWN_CELLS = 20_000, 4_000_000
_WORDS = r"[^\W\d]{2}.*\s|[^\x00-\x7f]"  # Letters and a space, or a script that may have no spaces.
_TIME = r"(\d{4}-\d\d-\d\d|\d\d?:\d\d)"


class DrawnNumbers(NamedTuple):
    """A column's drawn cells, with NaN for the missing. A "date" or a "clock" is in seconds."""

    parts: list[np.ndarray]
    form: str
    spread: float

    def text(self, number: float) -> str:
        if self.form == "number":
            return cell_text(number, self.spread)
        written = str(np.datetime64(round(number), "s"))
        return written[11:] if self.form == "clock" else written.removesuffix("T00:00:00").replace("T", " ")


class HostSample:
    """``image_column`` holds pictures or their files; without it, a column of pictures is looked for."""

    def __init__(self, name: str, data: Any, id_column: str | None = None, image_column: str | None = None) -> None:
        self.name, self._rows, self.id_column = name, containers.open_rows(_prepared(data), name), id_column
        self.n_rows, first = containers.count_rows(self._rows), containers.take(self._rows, [0])
        self.picture_shape = first.shape[1:] if isinstance(first, np.ndarray) and is_picture(first[0]) else None
        objects = [name for name, dtype in self.drawn.dtypes.items() if pd.api.types.is_object_dtype(dtype)]
        self.image_column = image_column or next((n for n in objects if is_picture(first_cell(self.drawn[n]))), None)

    @property
    def has_pictures(self) -> bool:
        return self.picture_shape is not None or self.image_column is not None

    @cached_property
    def drawn(self) -> pd.DataFrame:
        """Rows in random order, enough for distributions and typical values."""
        if self.picture_shape:
            return self.table([0])
        size = int(np.clip(_DRAWN_CELLS // max(1, self.table([0]).shape[1]), 500, _DRAWN_ROWS))
        return self.table(np.random.default_rng(0).choice(self.n_rows, min(size, self.n_rows), replace=False))

    def table(self, positions: Sequence[int] | np.ndarray) -> pd.DataFrame:
        """These rows, with text for column names. Rows that are pictures have no columns."""
        if self.picture_shape:
            return pd.DataFrame(index=positions)
        rows = containers.as_table(containers.take(self._rows, positions))
        return rows.set_axis([str(name) for name in rows.columns], axis=1)

    def pictures(self, positions: Sequence[int]) -> list[Any]:
        return list(
            containers.take(self._rows, positions) if self.picture_shape else self.table(positions)[self.image_column]
        )

    def labels(self, positions: Sequence[int]) -> list[str]:
        """Each row's position, as in the summary, and then what the user knows it by: its id or its index label."""
        if self.id_column in self.drawn:
            ids = self.table(positions)[self.id_column]
            return [f"row {at} (id {cell_text(value)})" for at, value in zip(positions, ids, strict=True)]
        index = self._rows.index[list(positions)] if isinstance(self._rows, pd.DataFrame) else positions
        return [
            f"row {at}" + f" (index {label})" * (str(label) != str(at))
            for at, label in zip(positions, index, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class HostSamples:
    """``embeddings`` maps each column of an embedding to its name; ``categories`` may hold numbers."""

    reference: HostSample
    current: HostSample
    embeddings: Mapping[str, str] = field(default_factory=dict)
    categories: Collection[str] = ()

    def __getitem__(self, name: str) -> HostSample:
        return self.reference if name == "reference" else self.current

    @property
    def has_pictures(self) -> bool:
        return self.reference.has_pictures and self.current.has_pictures

    @property
    def are_thinned(self) -> bool:
        """Whether distributions and typical values come from only some of the rows."""
        return any(s.drawn.shape[1] > 0 and len(s.drawn) < s.n_rows for s in (self.reference, self.current))

    @cached_property
    def columns(self) -> dict[str, str]:
        """The columns that mean something to a reader: each one's name in the reference and in the current data."""
        twins = containers.match_names(self.reference.drawn.columns, self.current.drawn.columns)
        hidden = {*self.embeddings, self.reference.image_column, self.reference.id_column}
        return {name: twin for name, twin in twins.items() if name not in hidden}

    def cells(self, name: str) -> tuple[pd.Series, pd.Series]:
        return self.reference.drawn[name], self.current.drawn[self.columns[name]]

    def table(self, sample: str, positions: Sequence[int], names: Sequence[str]) -> pd.DataFrame:
        own = [self.columns[name] for name in names] if sample == "current" else list(names)
        return self[sample].table(positions)[own].set_axis(list(names), axis=1).astype(object)

    def numbers(self, name: str) -> DrawnNumbers | None:
        """None if the column holds neither numbers nor times."""
        cells = self.cells(name)
        firsts = [first_cell(part) for part in cells]
        if name in self.categories or any(isinstance(first, bool | np.bool_ | list | np.ndarray) for first in firsts):
            return None
        for form in ("number", "date", "clock"):
            parts = [read_numbers(part, form) for part in cells]
            known = np.concatenate([part[np.isfinite(part)] for part in parts])
            if len(known) > 0.8 * sum(part.count() for part in cells):
                return DrawnNumbers(parts, form, float(np.ptp(np.quantile(known, [0.25, 0.75])) or np.ptp(known)))
        return None

    def sentences(self, tested: Collection[str]) -> list[str]:
        """The columns of free text. One that was compared is among them only if its cells seldom repeat."""
        heads = {name: self.reference.drawn[name].dropna().head(50) for name in self.columns}
        return [
            name
            for name, head in heads.items()
            if isinstance(first_cell(head), str)
            and (name not in tested or len(heads) == 1 or head.astype(str).nunique() > 0.9 * len(head))
            and head.astype(str).str.contains(_WORDS).mean() > 0.5
        ]


def read_numbers(cells: pd.Series, form: str) -> np.ndarray:
    """Cells as numbers or seconds, with NaN for those of another form."""
    if form == "number":  # pandas.to_numeric can crash the process on an id such as 4e3000000000a1f7.
        return np.array([_number(cell) for cell in cells], dtype=float)
    texts = cells.astype(object).map(str).astype(object).str.strip()
    texts = texts.where(texts.str.match(_TIME), "")
    if form == "clock":
        texts = ("1970-01-01 " + texts).where(texts != "", "")
    times = pd.to_datetime(texts, utc=True, format="ISO8601", errors="coerce")
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()


def _number(cell: Any) -> float:
    try:
        number = cell.total_seconds() if isinstance(cell, timedelta) else float(cell)
    except (TypeError, ValueError, OverflowError):
        return math.nan
    return number if math.isfinite(number) else math.nan


def first_cell(cells: pd.Series) -> Any:
    return next(iter(cells.dropna().head(1)), None)


def _prepared(data: Any) -> Any:
    if isinstance(data, list | tuple) and (isinstance(data[0], str) or is_picture(data[0])):  # Sizes may differ.
        return pd.Series(data, dtype=object, name="text" if isinstance(data[0], str) else "image")
    return data.compute() if hasattr(data, "compute") else data  # Dask would compute again for every few rows.
