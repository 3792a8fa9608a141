"""Text as numbers and dates. Arrow converts them, since pandas 2 rounds long codes and crashes on some hex ids."""

import io
import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlw_plugins.common.checks import check_choice, check_count
from mlw_plugins.common.errors import InputError, bad_value, input_error
from mlw_plugins.common.notes import note
from mlw_plugins.sources.arrow import from_arrow
from mlw_plugins.sources.dates import parse_dates
from mlw_plugins.sources.readers.stores import Location
from mlw_plugins.sources.spelling import NULL_MARKS, UNTYPED, are_dates


@dataclass(frozen=True)
class TextFormat:
    """The keywords of `open_file`."""

    separator: str | None
    decimal: str | None
    thousands: str | None
    date_format: str | None
    encoding: str
    skip_rows: int
    header: bool | None
    sheet: str | None

    def __post_init__(self) -> None:
        if self.separator is not None and not re.fullmatch(r"[\t !#-~]", str(self.separator)):
            raise bad_value("separator", self.separator, "Use one ASCII character, such as ';'.")
        check_choice("decimal", self.decimal, (None, ".", ","))
        check_choice("thousands", self.thousands, (None, ",", ".", " ", "'"))
        check_choice("header", self.header, (None, True, False))
        check_count("skip_rows", self.skip_rows, least=0)
        if self.thousands == self.decimal_mark:
            cause = "{decimal:name} and {thousands:name} are both {mark!r}."
            raise InputError(note("conflict", cause, "Give two different marks.", mark=self.thousands))
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "")
        except (LookupError, TypeError) as error:
            raise bad_value("encoding", self.encoding, "Use a name such as 'cp1252' or 'utf-16'.") from error

    @property
    def decimal_mark(self) -> str:
        return self.decimal or ("," if self.thousands == "." else ".")


def infer_types(table: pa.Table, path: Location, form: TextFormat) -> pd.DataFrame:
    """Return a table of text as a DataFrame of numbers, booleans, dates and text."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    for name, cells in columns.items():
        if cells.type == pa.large_string():  # Not a partition.
            columns[name] = _typed(cells, f"Column {name!r} of {path}", form)
    frame = from_arrow(pa.table(columns), path)
    if form.header is False:
        frame = frame.rename(columns=lambda name: int(name) if name.isdecimal() else name)
    frame = with_dates(frame.set_index("").rename_axis(None) if "" in frame else frame, form.date_format)
    frame = frame.copy(deep=False)  # pandas 2 keeps the columns that it has handed out, with their attrs.
    frame.attrs[UNTYPED] = True
    return frame


def _typed(written: pa.ChunkedArray, place: str, form: TextFormat) -> pa.ChunkedArray:
    """Text stays as it is written. So does a null's mark among levels, where it may be one, as NA is Namibia."""
    bare = pc.utf8_trim_whitespace(written)
    is_null = pc.is_in(bare, pa.array(NULL_MARKS, bare.type))
    bare = pc.if_else(is_null, None, bare)
    cells = _converted(_without_marks(bare, place, form) if form.thousands or form.decimal == "," else bare)
    if cells.type != bare.type or not cells.equals(bare):
        return cells
    levels = bare.drop_null().unique()
    are_levels = 2 * len(levels) <= len(bare) and not are_dates(np.array(levels[:200].to_pylist(), dtype=object))
    is_kept = pc.and_(pc.is_in(written, pa.array(NULL_MARKS[1:], bare.type)), are_levels and not form.date_format)
    return pc.if_else(pc.and_not(is_null, is_kept), None, written)


def _share(cells: pa.ChunkedArray, pattern: str) -> float:
    return pc.mean(pc.match_substring_regex(cells, f"^({pattern})$")).as_py() or 0


def _converted(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    def are(pattern: str) -> bool:
        return _share(cells.drop_null()[:100], pattern) == 1 == _share(cells, pattern)

    is_whole = are(r"[-+]?\d+")  # Those beyond 64 bits stay text, which is exact.
    if _share(cells, r"0\d+"):  # A leading zero is part of a code.
        return cells
    for kind in ("int64", "uint64") if is_whole else ("bool",) if are("(?i)true|false") else ("float64",):
        with suppress(pa.ArrowInvalid):
            return (pc.utf8_ltrim(cells, "+") if is_whole else cells).cast(kind)
    return cells


def _without_marks(cells: pa.ChunkedArray, place: str, form: TextFormat) -> pa.ChunkedArray:
    """Apply the marks cell by cell, so that a word does not stop them and 1.2.2024 is left alone."""
    gap = {None: "\0", " ": r"\pZ", "'": "['\u2019]"}.get(form.thousands) or f"[{form.thousands}]"
    number = rf"[-+{chr(0x2212)}(]?(\d{{1,3}}({gap}\d{{3}})+|\d*)([{form.decimal_mark}]\d+)?([eE][-+]?\d+)?[-)]?"
    share = _share(cells, number)
    if form.decimal_mark == "," and _share(cells, rf"{number}|[-+]?\d*\.\d+") > max(share, 0.79):
        raise input_error(
            f"{place} has points in its numbers, but the decimal mark is a comma.",
            "If they group thousands, set {thousands='.'}; if they are decimal points, set {decimal='.'}.",
        )
    if share < 0.8 and _share(cells.unique(), number) <= 0.5:
        return cells
    plain = pc.replace_substring(pc.replace_substring_regex(cells, gap, ""), form.decimal_mark, ".")
    return pc.if_else(pc.match_substring_regex(cells, f"^({number})$"), plain, cells)


def with_dates(frame: pd.DataFrame, date_format: str | None) -> pd.DataFrame:
    """Return the table, with dates in each column that is written in the format."""
    for name, cells in list(frame.items()):
        # Of whole numbers, only 20240201 and the like: "%Y" alone would fit many counts.
        if not date_format or not (cells.dtype.kind == "O" or (cells.dtype.kind == "i" and cells.min() > 10**7)):
            continue
        texts = cells.astype("string").str.strip().replace("", None)
        try:
            dates = parse_dates(texts, date_format)
        except (ValueError, re.error) as error:
            cause, cure = "{date_format:name} is {given!r} ({error}).", "Use a form such as '%d/%m/%Y'."
            raise InputError(note("bad-value", cause, cure, given=date_format, error=error)) from error
        if 0 < dates.count() == texts.count():
            frame[name] = dates.dt.as_unit("us").dt.tz_convert("UTC" if "%z" in date_format.lower() else None).array
        elif dates.count() and cells.dtype.kind != "i":
            fit = f"{dates.count()} of the {texts.count()} values in column {name!r}"
            cause, cure = "{date_format=} fits only {fit}.", "Check the order of day and month."
            raise InputError(note("unread-dates", cause, cure, date_format=date_format, fit=fit))
    return frame
