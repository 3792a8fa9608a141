"""One table column: what kind it is, and how its cells read as numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.errors import InputError

COLUMN_TYPES = ("numeric", "categorical")
MISSING, OTHER = "(missing)", "(other)"

_MOST_LEVELS = 255
_BOOLEANS = {"true": 1.0, "false": 0.0}
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|uuid|guid|key|index|idx)$|[a-z](Id|ID)$|^(?i:id)[\W_]|^Unnamed: \d+$")
_TIME_NAME = re.compile(r"(?i)time|date|epoch|(^|[\W_])(ts|at|day)$")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?i)(?:[a-z]{{3,9}},? )?(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d{{2,4}}|\d\d?\.\d\d?\.\d{{2,4}}"
    rf"|\d\d?\.?[- ]{_MONTH},?[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(?:[ T,].*)?$"
)


@dataclass(frozen=True)
class Column:
    """``form`` is "number", "boolean", "date" or "category"; a category reads as its place in ``levels``."""

    name: str
    form: str = "number"
    levels: tuple[str, ...] = ()
    precision: str = "float64"

    @property
    def label(self) -> str:
        return column_label(self.name)

    def read(self, cells: pd.Series) -> np.ndarray:
        """The cells as float64, with NaN for the missing ones."""
        if self.form == "date":
            return _seconds(cells)
        if self.form != "category" and _holds_numbers(cells):
            return rounded(_numbers(cells), self.precision)
        codes, texts = _factorize(cells)
        if self.form == "category":
            places = pd.Index(self.levels, dtype=object).get_indexer(texts)
            values = np.where(texts == "", np.nan, np.where(places < 0, len(self.levels), places))
        else:
            values = rounded(_parse(texts), self.precision)
        return np.append(values, np.nan)[codes]

    def show(self, reading: float) -> Any:
        """A reading as the user would write it."""
        if not np.isfinite(reading):
            return MISSING
        if self.form == "category":
            return (*self.levels, OTHER)[int(reading)]
        if self.form == "date":
            return pd.Timestamp(round(reading), unit="s").isoformat()
        return bool(reading) if self.form == "boolean" else float(reading)


def column_label(name: str) -> str:
    """A name for use in a sentence, where a bare position would read as a value."""
    return f"column {name}" if name.replace(",", "").isdigit() else name


def narrowest_float(dtypes: Sequence[Any]) -> str:
    """Both samples are rounded alike, or 0.1 as float32 would drift from 0.1 as float64."""
    sizes = [getattr(dtype, "itemsize", 8) for dtype in dtypes if getattr(dtype, "kind", "") == "f"]
    return f"float{8 * min([8, *sizes])}"


def rounded(values: np.ndarray, precision: str) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(values.astype(precision, copy=False), dtype=np.float64)


def infer_column(
    name: str, parts: Sequence[pd.Series], stated: str | None, keep: bool, sampled: float
) -> tuple[Column | None, str | None]:
    """Decide a column's kind from its pooled cells alone, and say what was assumed or why it is left out.

    ``stated`` is the user's type for it, ``keep`` is whether the user named it, and ``sampled`` is the
    share of all rows that ``parts`` hold.
    """
    keep = keep or stated is not None
    precision = narrowest_float([part.dtype for part in parts])
    if stated != "categorical" and all(map(_holds_numbers, parts)):
        if any(part.dtype.kind == "b" for part in parts) and all(part.dropna().isin([0, 1]).all() for part in parts):
            return Column(name, "boolean"), None
        return _numeric(name, np.concatenate([_numbers(part) for part in parts]), precision, keep, sampled)
    if stated != "categorical" and any(part.dtype.kind == "M" for part in parts):
        return _timestamps(name, keep)

    texts, counts = _pooled_levels(parts)
    numbers = _parse(texts)
    is_number = ~np.isnan(numbers)
    n_odd = int(counts[~is_number].sum())
    if stated != "categorical":
        if len(texts) and not n_odd and set(numbers) <= {0, 1} and any(text.lower() in _BOOLEANS for text in texts):
            return Column(name, "boolean"), None
        if len(texts) and np.mean([bool(_DATE.match(text)) for text in texts[:200]]) >= 0.9:
            return _timestamps(name, keep)
        # A few distinct words among many distinct numbers are marks for a gap, such as "?" or "n/a".
        if stated == "numeric" or not n_odd or is_number.sum() >= max(10, 4 * (~is_number).sum()):
            if n_odd and not is_number.any():
                raise InputError(f"Column {name!r} is typed numeric but holds no number. Make it 'categorical'.")
            column, note = _numeric(name, np.repeat(numbers, counts), precision, keep, sampled)
            if column and n_odd:
                note = (
                    f"Column {name!r} is read as numbers, and its {n_odd} other cells as missing. "
                    f"To compare them as they are, set column_types={{{name!r}: 'categorical'}}."
                )
            return column, note
    if not keep and (kind := _unique_text(name, texts, counts)):
        cure = "embed it with preprocess=, or " if kind == "free text" else ""
        return None, _left_out(name, kind, "categorical", cure)
    return Column(name, "category", tuple(texts[:_MOST_LEVELS])), None


def _left_out(name: str, kind: str, column_type: str, cure: str = "") -> str:
    return (
        f"Column {name!r} is left out: it looks like {kind}. "
        f"To include it, {cure}set column_types={{{name!r}: {column_type!r}}}."
    )


def _timestamps(name: str, keep: bool) -> tuple[Column | None, str | None]:
    return (Column(name, "date"), None) if keep else (None, _left_out(name, "a timestamp", "numeric"))


def _numeric(
    name: str, values: np.ndarray, precision: str, keep: bool, sampled: float
) -> tuple[Column | None, str | None]:
    kind = None if keep else _bookkeeping(name, values[np.isfinite(values)], sampled)
    return (None, _left_out(name, kind, "numeric")) if kind else (Column(name, precision=precision), None)


def _bookkeeping(name: str, values: np.ndarray, sampled: float) -> str | None:
    """Whether numbers are ids, a row counter or times, which differ between any two samples."""
    if len(values) < 20:
        return None
    if _TIME_NAME.search(name):
        low, high = values.min(), values.max()
        epochs = any(5e8 * unit < low and high < 4e9 * unit for unit in (1, 1e3, 1e6, 1e9))
        if epochs or (low > 19000101 and high < 21001231):
            return "a timestamp"
    if (values != np.round(values)).any():
        return None
    distinct, counts = np.unique(values, return_counts=True)
    if _ID_NAME.search(name) and len(distinct) > max(20, len(values) / 20):
        return "an id"
    if counts.max() > 2:  # A counter may restart in the second sample.
        return None
    steps = np.diff(distinct)
    consecutive = np.mean(steps == 1) >= 0.9
    dense = len(values) >= 100 and np.median(steps) <= 3 / sampled and (counts.max() == 1 or sampled < 0.5)
    return "a row counter" if consecutive or dense else None


def _unique_text(name: str, texts: np.ndarray, counts: np.ndarray) -> str | None:
    total = counts.sum()
    if len(texts) < 20:
        return None
    if len(texts) > 0.3 * total and np.mean([len(text.split()) for text in texts[:500]]) >= 4:
        return "free text"
    scattered = len(texts) > 0.5 * total and counts[0] <= max(3, 0.004 * total)
    return "an id" if scattered or (_ID_NAME.search(name) and len(texts) > total / 20) else None


def _pooled_levels(parts: Sequence[pd.Series]) -> tuple[np.ndarray, np.ndarray]:
    """Distinct cells, the commonest first. Ties go by spelling: order of appearance would reveal the sample."""
    tally: Counter[str] = Counter()
    for part in parts:
        codes, texts = _factorize(part)
        for text, count in zip(texts, np.bincount(codes[codes >= 0], minlength=len(texts)).tolist(), strict=True):
            tally[text] += count
    del tally[""]
    levels = sorted(tally, key=lambda text: (-tally[text], text))
    return np.array(levels, dtype=object), np.array([tally[text] for text in levels], dtype=np.int64)


def _holds_numbers(cells: pd.Series) -> bool:
    return cells.dtype.kind in "biufm"


def _numbers(cells: pd.Series) -> np.ndarray:
    if cells.dtype.kind == "m":
        cells = cells.dt.total_seconds()
    return cells.to_numpy(dtype=np.float64, na_value=np.nan)


def _seconds(cells: pd.Series) -> np.ndarray:
    if cells.dtype.kind == "M":
        times = pd.to_datetime(cells, utc=True)
    else:
        # Only ISO 8601 is safe: 01/02/2024 could be read one way in each sample.
        times = pd.to_datetime(cells, utc=True, format="ISO8601", errors="coerce")
        if (times.isna() & cells.notna()).any():
            raise InputError(
                f"Column {cells.name!r} has dates that are not written year first (2024-02-01), so their order is "
                "ambiguous. Convert it with pandas.to_datetime and a format, or leave it out."
            )
    return _numbers(times - pd.Timestamp(0, tz="UTC"))


def _factorize(cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    try:
        codes, values = pd.factorize(cells)
    except (TypeError, NotImplementedError) as error:
        raise InputError(
            f"Column {cells.name!r} holds lists or other containers. Spread it over several columns, "
            f"or leave it out with exclude=[{cells.name!r}]."
        ) from error
    return codes, np.array([cell_text(value) for value in values.tolist()], dtype=object)


def cell_text(value: Any) -> str:
    """One spelling for a cell, however its sample happened to be typed: 1, 1.0 and " 1" are alike."""
    if isinstance(value, float | np.floating):
        return str(int(value)) if float(value).is_integer() else str(value)
    return str(value).strip()


def _parse(texts: np.ndarray) -> np.ndarray:
    numbers = np.array(pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce"), dtype=np.float64)
    for at in np.flatnonzero(np.isnan(numbers)):
        numbers[at] = _BOOLEANS.get(texts[at].lower(), np.nan)
    return numbers
