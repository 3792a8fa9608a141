"""A CSV file as a DataFrame, with its numbers and dates read as the user said they are written."""

import bz2
import csv
import gzip
import lzma
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from mlw_plugins.data.csv_layout import CsvFormat, CsvText, Layout, find_layout
from mlw_plugins.errors import InputError

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_POINTED = r"[-+]?\d*\.\d+"
_MOST = 0.8
# Before pandas 3.1 a float can be a bit off, and then a value in this file would drift from itself in another format.
_EXACT_FLOATS = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}


def read_csv(path: Path, csv_format: CsvFormat) -> pd.DataFrame:
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            text = CsvText(path, file.read(), csv_format)
        layout = find_layout(text)
        table = pd.read_csv(
            text.lines(),
            sep=layout.separator,
            header=None,
            names=range(layout.width),
            skiprows=layout.skipped,
            skip_blank_lines=False,
            skipinitialspace=True,
            decimal=csv_format.decimal_mark,
            low_memory=False,
            **_EXACT_FLOATS,
        )
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {csv_format.encoding.removesuffix('-sig')} text. Name its encoding: "
            "encoding='cp1252' and encoding='utf-16' are common for files saved on Windows."
        ) from error
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"{path} cannot be read as CSV ({str(error).strip()}). Look for an unclosed quote.") from error
    except (EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path} cannot be unpacked ({error}). Check that it was written whole.") from error
    table = _named(_respelt(table, text, layout), layout)
    return table if csv_format.date_format is None else _with_dates(table, csv_format.date_format)


def _named(table: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    given = dict(enumerate(layout.names or ()))
    unnamed = [at for at in table.columns if not given.get(at, "").strip()]
    if layout.names is None:
        return table.set_axis(pd.RangeIndex(table.shape[1]), axis=1)
    table = table.drop(columns=[at for at in unnamed if table[at].isna().all()])
    if 0 in unnamed and 0 in table:
        table = table.set_index(0).rename_axis(None)
    return table.set_axis([f"Unnamed: {at}" if at in unnamed else given[at].strip() for at in table.columns], axis=1)


def _text_columns(table: pd.DataFrame) -> list[int]:
    return [at for at in range(table.shape[1]) if pd.api.types.infer_dtype(table.iloc[:, at]) == "string"]


def _respelt(table: pd.DataFrame, text: CsvText, layout: Layout) -> pd.DataFrame:
    """Apply the number marks cell by cell: pandas skips a column with one word in it, and reads 1.2.2024 as 122024."""
    decimal, thousands = text.format.decimal_mark, text.format.thousands
    if text.format.decimal is None and thousands is None:
        if layout.separator == ";":
            _refuse_ambiguous_points(text, layout)
        return table
    gap = {None: "(?!)", " ": r"\s", "'": "['\u2019]"}.get(thousands) or re.escape(thousands or "")
    number = re.compile(rf"[-+\u2212(]?(\d{{1,3}}({gap}\d{{3}})+|\d+)({re.escape(decimal)}\d+)?([eE][-+]?\d+)?[-)]?")
    for at in _text_columns(table):
        cells = table[at].dropna().astype(object).str.strip()
        fits = cells.map(number.fullmatch).notna()
        pointed = ~fits & cells.str.fullmatch(_POINTED)
        if decimal == "," and pointed.any() and (fits | pointed).mean() >= _MOST:
            raise InputError(
                f"{_place(text, layout, at)} has points in its numbers, but the decimal mark is a comma. "
                "If they group thousands, set thousands='.'; if they are decimal points, set decimal='.'."
            )
        if fits.any() and (fits.mean() >= _MOST or cells[fits].nunique() > cells[~fits].nunique()):
            cells[fits] = [re.sub(gap, "", cell).replace(decimal, ".") for cell in cells[fits]]
            table[at] = cells
            numbers = pd.to_numeric(table[at], errors="coerce")
            if numbers.count() == len(cells):
                table[at] = numbers if numbers.dtype.kind in "iu" else table[at].astype(float)
    return table


def _refuse_ambiguous_points(text: CsvText, layout: Layout) -> None:
    """Semicolons often mean a locale in which 1.234 is a whole number."""
    pointed = [
        (at, cell) for cells in layout.head for at, cell in enumerate(cells) if re.fullmatch(_POINTED, cell.strip())
    ]
    if pointed and all(re.fullmatch(r"[-+]?[1-9]\d{0,2}\.\d{3}", cell.strip()) for _, cell in pointed):
        raise InputError(
            f"{_place(text, layout, pointed[0][0])} has numbers like 1.234, which can be read in two ways. "
            "Set decimal='.' if the point is a decimal mark, or thousands='.' if it groups thousands."
        )


def _place(text: CsvText, layout: Layout, at: int) -> str:
    return f"Column {dict(enumerate(layout.names or ())).get(at, at)!r} of {text.path}"


def _with_dates(table: pd.DataFrame, date_format: str) -> pd.DataFrame:
    for at, (name, cells) in enumerate(list(table.items())):
        if cells.dtype.kind not in "Oi":
            continue
        texts = cells.astype("string").str.strip()
        try:
            dates = pd.to_datetime(texts, format=date_format, errors="coerce", utc="%z" in date_format)
        except (ValueError, re.error) as error:
            raise InputError(f"date_format is {date_format!r} ({error}). Use a form such as '%d/%m/%Y'.") from error
        if cells.dtype.kind == "i":  # Only 20240201 and the like; "%Y" alone would fit many counts.
            fits = dates.count() == cells.count() and cells.min() > 10**7
        elif (fits := dates.count() > 0) and dates.count() < cells.count():
            raise InputError(
                f"date_format={date_format!r} fits only {dates.count()} of the {cells.count()} values in column "
                f"{name!r}. Check the order of day and month."
            )
        if fits:
            table.isetitem(at, dates)
    return table
