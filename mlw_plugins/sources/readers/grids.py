"""CSV files and sheets as rows of text."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

import pyarrow as pa
import pyarrow.csv

from mlw_plugins.common.errors import input_error, require
from mlw_plugins.common.words import quoted
from mlw_plugins.sources import limits
from mlw_plugins.sources.arrow import reading
from mlw_plugins.sources.readers.cells import TextFormat
from mlw_plugins.sources.readers.stores import Location
from mlw_plugins.sources.spelling import cell_text

Row = tuple[int, list[str]]  # The line at which it starts, and its cells.

_SNIFFED_LINES, _SNIFFED_LETTERS = 40, 8000
_HINT = re.compile(rb'"?sep=(.)"?[,;\t]*\s*\n').match
_ESCAPED = re.compile(rb'\\"[^"\r\n,;\t|]').search  # As Spark writes a quote. No other CSV has this.
_QUOTED = re.compile(rb'"((?:[^"\\]+|\\.)*)"?', re.DOTALL).sub
_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?r="([A-Z]+)(\d+)"[^>/]*>')


def csv_separator(content: bytes, path: Location, form: TextFormat, is_named: bool) -> str:
    """``is_named`` says whether the file's suffix is one for text."""
    if hint := _HINT(content):
        return form.separator or hint[1].decode()
    lines = [line for line in islice(_lines(content), form.skip_rows, form.skip_rows + _SNIFFED_LINES) if line.strip()]
    limits.check_columns(
        max((line.count(own) for line in lines if '"' not in line for own in ",;\t|"), default=0), path
    )
    sample = "".join(lines)[:_SNIFFED_LETTERS].replace("\0", "")
    if form.separator or len(present := [own for own in ",;\t|" if own in sample]) == 1:
        return form.separator or present[0]
    if present:
        import clevercsv  # It takes a tenth of a second.

        if (found := clevercsv.Detector().detect(sample, delimiters=present)) and found.delimiter:
            return str(found.delimiter)
    is_number = bool(lines and re.fullmatch(r"[-+.\deE\s]+", lines[-1]))
    if len(lines) > 2 and is_number and len({len(line.split()) for line in lines}) == 1 < len(lines[0].split()):
        raise input_error(
            f"Spaces seem to divide {path}.", "Set {separator=' '}, or {separator=','} if it has one column."
        )
    if len(lines) > 2 and not (is_named or is_number):  # Any text at all would pass for one column.
        raise input_error(f"{path} is in an unknown format.", "If it is a table of one column, set {separator=','}.")
    return ","


def unescaped(content: bytes) -> bytes:
    """With doubled quotes, where it has backslashes before them."""

    def doubled(cell: re.Match[bytes]) -> bytes:
        return b'"%s"' % re.sub(rb'\\(["\\])', lambda own: own[1].replace(b'"', b'""'), cell[1])

    return _QUOTED(doubled, content) if _ESCAPED(content) else content


def even_columns(content: bytes, separator: str, first: int, width: int) -> list[pa.ChunkedArray] | None:
    """From line ``first`` on, five times as fast as by rows; but Arrow takes no uneven row, and cannot name a line."""
    names = list(map(str, range(width)))
    with suppress(pa.ArrowException):
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(content + b"\n\n"),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=first - 1, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        ).columns
        last = [cells[-1].as_py() for cells in columns]
        if any(last[1:]) and not (last[-1].endswith("\n\n") or _is_padded(content, separator)):
            return list(columns)
    return None


def _is_padded(content: bytes, separator: str) -> bool:
    return separator == " " or (b' "' in content and any(f'{own} "'.encode() in content for own in separator + "\n "))


def csv_rows(content: bytes, path: Location, separator: str, skip_rows: int) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MOST_CELL_BYTES))
    skip_rows = max(skip_rows, bool(_HINT(content)))
    lines, line = islice(chain(_lines(content), "\n\n"), skip_rows, None), skip_rows + 1
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=_is_padded(content, separator))
    with reading(
        path, "read as CSV", f"Look for an unclosed quote; a cell may hold {limits.MOST_CELL_BYTES:,} letters."
    ):
        for cells in reader:
            if cells and cells[-1].endswith("\n\n") and not next(lines, ""):  # The quote has swallowed the last two.
                raise ValueError(f"line {line} never ends")
            yield line, cells
            line = skip_rows + reader.line_num + 1


def _lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8")


def sheet_rows(content: bytes, path: Location, form: TextFormat) -> Iterator[Row]:
    """Those of the chosen sheet."""
    calamine = require("python_calamine", "excel")
    with reading(path, "read as Excel"):
        _check_extents(content, path)
        book = calamine.load_workbook(io.BytesIO(content))
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
        sizes = {name: sheet.height * sheet.width for name, sheet in sheets.items()}
        tables = [name for name in sheets if 10 * sizes[name] >= max(sizes.values())]  # The others hold notes.
        if form.sheet not in sheets and (form.sheet is not None or len(tables) > 1):
            raise input_error(f"{path} has the sheets {quoted(sheets)}.", "Name one, as in {sheet=}.", sheet=tables[0])
        values = sheets[form.sheet or tables[0]].to_python(skip_empty_area=False)
    for line, cells in enumerate(values[form.skip_rows :], form.skip_rows + 1):
        yield line, [cell_text(cell).replace(".", form.decimal_mark if type(cell) is float else ".") for cell in cells]


def _check_extents(content: bytes, path: Location) -> None:
    """calamine lays out every cell up to the farthest, and aborts the process if they do not fit."""
    archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
    for name in archive.namelist() if archive else ():
        if archive and re.search(r"worksheets/[^/]*\.xml$", name):
            n_filled, n_rows, last = 0, 0, (0, b"")
            for cell in _CELL.finditer(archive.read(name)):
                n_filled, n_rows, last = n_filled + 1, max(n_rows, int(cell[2])), max(last, (len(cell[1]), cell[1]))
            n_columns = sum((letter - 64) * 26**at for at, letter in enumerate(reversed(last[1])))
            limits.check_cells(
                n_rows, n_columns, n_filled, f"A sheet of {path}", "Delete the stray cells at its far ends."
            )
