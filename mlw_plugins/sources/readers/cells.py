"""Text as numbers and dates. Arrow converts them, since pandas 2 rounds long codes and crashes on some hex ids."""

import io
import re
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlw_plugins.common.checks import check_choice, check_count
from mlw_plugins.common.errors import InputError, bad_value, input_error
from mlw_plugins.common.notes import note
from mlw_plugins.sources.arrow import from_arrow
from mlw_plugins.sources.dates import parse_dates
from mlw_plugins.sources.notation import MARKS, ORDERS, notations, number_pattern, rewritten, share, with_notations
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

    @property
    def gap(self) -> str | None:
        """A pattern for the mark between thousands, if it is given."""
        return self.thousands and {" ": r"\pZ", "'": "['\u2019]"}.get(self.thousands, f"[{self.thousands}]")


def infer_types(table: pa.Table, path: Location, form: TextFormat) -> pd.DataFrame:
    """Return a table of text as a DataFrame of numbers, booleans, dates and text."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    texts = {name: _bare(cells) for name, cells in columns.items() if cells.type == pa.large_string()}  # No partition.
    settled = _settled(texts, path, form)
    for name, bare in texts.items():
        own = settled.get(name)
        columns[name] = _typed(
            columns[name], bare, rewritten(bare, own, form.gap if own in MARKS else None) if own else bare, form
        )
    frame = from_arrow(pa.table(columns), path)
    if form.header is False:
        frame = frame.rename(columns=lambda name: int(name) if name.isdecimal() else name)
    frame = with_dates(frame.set_index("").rename_axis(None) if "" in frame else frame, form.date_format)
    frame = with_notations(frame, settled)
    frame.attrs[UNTYPED] = True
    return frame


def with_iso_dates(table: pa.Table, path: Location, form: TextFormat) -> pd.DataFrame:
    """For JSON, which has numbers of its own, and no dates."""
    texts = {name: _bare(table[name]) for name in table.column_names if pa.types.is_string(table[name].type)}
    settled = {
        name: own
        for name, own in _settled(texts, path, replace(form, decimal=None, thousands=None)).items()
        if own not in MARKS
    }
    for name, order in filter(all, settled.items()):
        table = table.set_column(table.column_names.index(name), name, rewritten(texts[name], order))
    return with_notations(with_dates(from_arrow(table, path), form.date_format), settled)


def _bare(written: pa.ChunkedArray) -> pa.ChunkedArray:
    bare = pc.utf8_trim_whitespace(written)
    return pc.if_else(pc.is_in(bare, pa.array(NULL_MARKS, bare.type)), None, bare)


def _settled(texts: dict[str, pa.ChunkedArray], path: Location, form: TextFormat) -> dict[str, str]:
    """Each column's notation: the one that is given, the only one that fits it, or that of the file's other columns."""
    fitting = {name: notations(cells) - set(ORDERS if form.date_format else ()) for name, cells in texts.items()}
    usual = {notation for own in fitting.values() if len(own) == 1 for notation in own}
    settled = {}
    for name, own in fitting.items():
        cells, own = texts[name], own & usual if len(own & usual) == 1 else own
        if (form.decimal or form.thousands) and own.isdisjoint(ORDERS):
            if form.decimal_mark == "," and not form.thousands and fitting[name] and share(cells, r".*\d\.\d.*"):
                raise input_error(
                    f"Column {name!r} of {path} has points in its numbers, but the decimal mark is a comma.",
                    "If they group thousands, set {thousands='.'}; if they are decimal points, set {decimal='.'}.",
                )
            number = number_pattern(form.decimal_mark, form.gap)
            own = {form.decimal_mark} if share(cells, number) >= 0.8 or share(cells.unique(), number) > 0.5 else set()
        elif own == {*MARKS} and not share(cells, ".*,.*"):
            if form.separator == ";" and share(cells, r".*\..*"):  # A sign of a locale in which 1.234 is whole.
                raise input_error(
                    f"{path} has numbers like 1.234, which can be read in two ways.",
                    "Set {decimal='.'} if the point is a decimal mark, or {thousands='.'} if it groups thousands.",
                )
            own = {"."}
        if own:
            settled[name] = own.pop() if len(own) == 1 else ""
    return settled


def _typed(
    written: pa.ChunkedArray, bare: pa.ChunkedArray, plain: pa.ChunkedArray, form: TextFormat
) -> pa.ChunkedArray:
    """Text stays as it is written. So does a null's mark among levels, where it may be one, as NA is Namibia."""
    cells, is_null = _converted(plain), bare.is_null()
    if cells.type != bare.type or not cells.equals(bare):
        return cells
    levels = bare.drop_null().unique()
    are_levels = 2 * len(levels) <= len(bare) and not are_dates(np.array(levels[:200].to_pylist(), dtype=object))
    is_kept = pc.and_(pc.is_in(written, pa.array(NULL_MARKS[1:], bare.type)), are_levels and not form.date_format)
    return pc.if_else(pc.and_not(is_null, is_kept), None, written)


def _converted(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    def are(pattern: str) -> bool:
        return share(cells.drop_null()[:100], pattern) == 1 == share(cells, pattern)

    is_whole = are(r"[-+]?\d+")  # Those beyond 64 bits stay text, which is exact.
    if share(cells, r"0\d+"):  # A leading zero is part of a code.
        return cells
    for kind in ("int64", "uint64") if is_whole else ("bool",) if are("(?i)true|false") else ("float64",):
        with suppress(pa.ArrowInvalid):
            return (pc.utf8_ltrim(cells, "+") if is_whole else cells).cast(kind)
    return cells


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
