"""One table column: what kind it is, and how its cells read as numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.data.bookkeeping import is_id_name, kind_of_numbers, kind_of_text
from mlw_plugins.data.spelling import BOOLEANS, are_dates, cell_text, folded, misspelt_numbers, parse_numbers
from mlw_plugins.errors import InputError

COLUMN_TYPES = ("numeric", "categorical")
MISSING, OTHER = "(missing)", "(other)"

_MOST_LEVELS = 255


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
            values = np.where(texts == "", np.nan, self._places(texts))
        else:
            values = rounded(parse_numbers(texts), self.precision)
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

    def _places(self, texts: np.ndarray) -> np.ndarray:
        places = pd.Index(self.levels, dtype=object).get_indexer(texts)
        if (unknown := places < 0).any():
            loose = {_level_key(level): at for at, level in reversed(list(enumerate(self.levels)))}
            places[unknown] = [loose.get(_level_key(text), len(self.levels)) for text in texts[unknown]]
        return places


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
    if stated == "categorical":
        return Column(name, "category", tuple(_pooled_levels(parts)[0][:_MOST_LEVELS])), None
    precision = narrowest_float([part.dtype for part in parts])
    if all(map(_holds_numbers, parts)):
        if any(part.dtype.kind == "b" for part in parts) and all(part.dropna().isin([0, 1]).all() for part in parts):
            return Column(name, "boolean"), None
        return _numeric(name, parts, np.concatenate([_numbers(part) for part in parts]), precision, keep, sampled)
    if any(part.dtype.kind == "M" for part in parts):
        return _timestamps(name, keep)

    texts, counts = _pooled_levels(parts)
    numbers = parse_numbers(texts)
    is_number = ~np.isnan(numbers)
    n_odd = int(counts[~is_number].sum())
    # One sample's dates may have become a spreadsheet's day numbers.
    if n_odd > 0.05 * counts.sum() and are_dates(texts[~is_number]):
        return _timestamps(name, keep)
    if not n_odd and set(numbers) <= {0, 1} and any(text.lower() in BOOLEANS for text in texts):
        return Column(name, "boolean"), None
    declared = stated is None and any(_is_unordered(part.dtype) for part in parts)
    if n_odd and not declared and not is_id_name(name):
        _refuse_misspelt_numbers(name, texts, is_number)
    # A few distinct words among many distinct numbers are marks for a gap, such as "?" or "n/a".
    if stated == "numeric" or (not declared and (not n_odd or is_number.sum() >= max(10, 4 * (~is_number).sum()))):
        if n_odd and not is_number.any():
            raise InputError(f"Column {name!r} is typed numeric but holds no number. Make it 'categorical'.")
        column, note = _numeric(name, parts, np.repeat(numbers, counts), precision, keep, sampled)
        if column and column.form == "number" and n_odd:
            note = f"Column {name!r} is read as numbers, and its {n_odd} other cells as missing. {_as_written(name)}"
        return column, note
    if not keep and (kind := kind_of_text(name, texts, counts)):
        return None, _left_out(name, kind, "categorical", "embed it with preprocess=, or " * (kind == "free text"))
    return _category(name, texts, counts)


def _is_unordered(dtype: Any) -> bool:
    return isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered


def _as_written(name: str) -> str:
    return f"To compare the cells as they are written, set column_types={{{name!r}: 'categorical'}}."


def _refuse_misspelt_numbers(name: str, texts: np.ndarray, is_number: np.ndarray) -> None:
    """As categories, ids or gaps, these would give a wrong answer without a sign."""
    if found := misspelt_numbers(texts, is_number):
        shape, has_unit = found
        cure = "Remove the unit" if has_unit else "Give the file's marks with decimal= and thousands=, or convert them"
        raise InputError(f"Column {name!r} holds numbers written like {shape!r}. {cure}. {_as_written(name)}")


def _level_key(text: str) -> str:
    return folded(text).removesuffix(".")


def _category(name: str, texts: np.ndarray, counts: np.ndarray) -> tuple[Column, str | None]:
    """Spellings of one word become one level, under the commonest."""
    spellings: dict[str, str] = {}
    tally: Counter[str] = Counter()
    for text, count in zip(texts.tolist(), counts.tolist(), strict=True):
        tally[spellings.setdefault(_level_key(text), text)] += count
    note = (
        f"In column {name!r}, values that differ only in letter case, spacing or a final full stop count as one. "
        f"{_as_written(name)}"
    )
    return Column(name, "category", tuple(_by_count(tally)[:_MOST_LEVELS])), note if len(tally) < len(texts) else None


def _left_out(name: str, kind: str, column_type: str, cure: str = "") -> str:
    return (
        f"Column {name!r} is left out: it looks like {kind}. "
        f"To include it, {cure}set column_types={{{name!r}: {column_type!r}}}."
    )


def _timestamps(name: str, keep: bool) -> tuple[Column | None, str | None]:
    return (Column(name, "date"), None) if keep else (None, _left_out(name, "a timestamp", "numeric"))


def _numeric(
    name: str, parts: Sequence[pd.Series], values: np.ndarray, precision: str, keep: bool, sampled: float
) -> tuple[Column | None, str | None]:
    if not keep:
        values = values[np.isfinite(values)]
        if kind := kind_of_numbers(name, values, sampled):
            return None, _left_out(name, kind, "numeric")
        if is_id_name(name) and len(values) and (values == np.round(values)).all():  # Store 7 is not near store 8.
            return _category(name, *_pooled_levels(parts))
    return Column(name, precision=precision), None


def _by_count(tally: Counter[str]) -> list[str]:
    """Ties go by spelling: order of appearance would reveal the sample."""
    return sorted(tally, key=lambda text: (-tally[text], text))


def _pooled_levels(parts: Sequence[pd.Series]) -> tuple[np.ndarray, np.ndarray]:
    """Distinct cells, the commonest first."""
    tally: Counter[str] = Counter()
    for part in parts:
        codes, texts = _factorize(part)
        for text, count in zip(texts, np.bincount(codes[codes >= 0], minlength=len(texts)).tolist(), strict=True):
            tally[text] += count
    del tally[""]
    levels = _by_count(tally)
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
        texts = cells.astype("string").str.strip()
        times = pd.to_datetime(texts, utc=True, format="ISO8601", errors="coerce")
        if texts[times.isna().to_numpy()].str.contains(r"\d").any():
            raise InputError(
                f"Column {cells.name!r} has dates that are not written year first (2024-02-01), so their order is "
                "ambiguous. Give the file's date_format=, convert it with pandas.to_datetime, or leave it out."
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
    # As a Python float, a float32 0.1 would be spelt 0.10000000149.
    values = values.to_numpy() if values.dtype == np.float32 else values.tolist()
    return codes, np.array([cell_text(value) for value in values], dtype=object)
